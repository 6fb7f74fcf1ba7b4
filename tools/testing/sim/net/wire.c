// SPDX-License-Identifier: GPL-2.0
/* The network, and the receive queue at its far end. */

#include <stdlib.h>

#include "net.h"

static void process(void *packet, u32 unused)
{
	node_receive(packet);
	free(packet);
}

static void arrive(void *object, u32 unused)
{
	const struct weather *weather = &world.weather;
	struct packet *packet = object;
	struct node *node = packet->to;
	u64 wait = max_t(u64, node->busy_until, world.now) - world.now;

	if (wait >= weather->receive_slots * weather->time_per_packet) {
		totals.overruns++;
		packet->attempt->disturbed = true;
		ladder_note(node, packet->attempt, "no receive slot for a %s",
			    cm_msg_names[cm_mad_type(&packet->mad)]);
		free(packet);
		return;
	}
	node->busy_until = world.now + wait + weather->time_per_packet;
	after(node->busy_until - world.now, process, packet, 0);
}

static void carry(const struct packet *packet, const char *mishap)
{
	const struct weather *weather = &world.weather;
	struct packet *copy = allocate(sizeof(*copy));
	u64 delay = weather->latency + weather->jitter * below(1024) / 1024;

	if (chance(weather->long_delay))
		delay += about(MS, 60 * SECOND);
	*copy = *packet;
	ladder_arrow(packet, delay, mishap);
	after(delay, arrive, copy, 0);
}

void wire_send(const struct packet *packet)
{
	const struct weather *weather = &world.weather;

	totals.packets++;
	if (chance(weather->loss) || weather->cut_off == packet->from ||
	    weather->cut_off == packet->to) {
		totals.lost++;
		packet->attempt->disturbed = true;
		ladder_arrow(packet, 0, "lost");
		return;
	}
	carry(packet, "");
	if (chance(weather->duplication)) {
		totals.duplicated++;
		carry(packet, "duplicated, ");
	}
}
