// SPDX-License-Identifier: GPL-2.0
/* The network, and the receive queue at its far end. */

#include <stdlib.h>

#include "net.h"

static void receive(void *packet, u32 unused)
{
	node_receive(packet);
	free(packet);
}

static void work_later(struct node *node, action *fn, void *object, u32 argument)
{
	node->handlers_busy_until = max_t(u64, node->handlers_busy_until, world.now) +
				    world.weather.time_per_packet - world.weather.time_to_drain;
	after(node->handlers_busy_until - world.now, fn, object, argument);
}

/* Our module defers its handlers. */
void wire_defer(struct node *node, action *fn, void *object, u32 argument)
{
	if (world.weather.time_to_drain && !node_is_stock(node))
		work_later(node, fn, object, argument);
	else
		fn(object, argument);
}

/* The stock one defers all that it does for a packet. */
static void drain(void *object, u32 unused)
{
	struct packet *packet = object;

	if (world.weather.time_to_drain && node_is_stock(packet->to))
		work_later(packet->to, receive, packet, 0);
	else
		receive(packet, 0);
}

static u64 time_per_completion(void)
{
	return world.weather.time_to_drain ?: world.weather.time_per_packet;
}

u32 wire_nr_unread(const struct node *node)
{
	return node->busy_until > world.now ? (node->busy_until - world.now) / time_per_completion() :
					      0;
}

/* Receives and sends complete through one queue. */
static void complete(struct node *node, action *fn, void *object)
{
	node->busy_until = max_t(u64, node->busy_until, world.now) + time_per_completion();
	after(node->busy_until - world.now, fn, object, 0);
}

static void arrive(void *object, u32 unused)
{
	struct packet *packet = object;
	struct node *node = packet->to;

	if (node->busy_until < world.now + (world.weather.receive_slots + node->nr_posted) *
					   time_per_completion()) {
		complete(node, drain, packet);
		return;
	}
	totals.overruns++;
	node->overruns++;
	packet->attempt->disturbed = true;
	ladder_note(node, packet->attempt, "no receive slot for a %s",
		    cm_msg_names[cm_mad_type(&packet->mad)]);
	free(packet);
}

static void carry(const struct packet *packet, const char *mishap)
{
	const struct weather *weather = &world.weather;
	struct packet *copy = allocate(sizeof(*copy));
	u64 delay = weather->latency + weather->jitter * below(1024) / 1024;

	if (chance(weather->long_delay))
		delay += about(MS, 60 * SECOND);
	if (weather->clump && packet->to == world.nodes)
		delay += weather->clump - world.now % weather->clump;
	*copy = *packet;
	ladder_arrow(packet, delay, mishap);
	after(delay, arrive, copy, 0);
}

static void transmit(const struct packet *packet)
{
	const struct weather *weather = &world.weather;

	++*(packet->attempt == &world.keepalives ? &totals.keepalives : &totals.packets);
	if (chance(weather->loss) || weather->cut_off == packet->from ||
	    weather->cut_off == packet->to || totals.packets == weather->lose_packet) {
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

static void post_waiting(struct node *node);

static void send_completed(void *node, u32 unused)
{
	((struct node *)node)->nr_posted--;
	post_waiting(node);
}

static void post_waiting(struct node *node)
{
	struct packet *packet;

	while (node->nr_posted < world.weather.send_slots &&
	       (packet = STAILQ_FIRST(&node->unposted))) {
		STAILQ_REMOVE_HEAD(&node->unposted, in_unposted);
		node->nr_posted++;
		complete(node, send_completed, node);
		transmit(packet);
		free(packet);
	}
}

void wire_send(const struct packet *packet)
{
	struct packet *copy;

	if (!world.weather.send_slots || cm_mad_type(&packet->mad) != CM_MSG_REQ) {
		transmit(packet);
		return;
	}
	copy = allocate(sizeof(*copy));
	*copy = *packet;
	STAILQ_INSERT_TAIL(&packet->from->unposted, copy, in_unposted);
	post_waiting(packet->from);
}
