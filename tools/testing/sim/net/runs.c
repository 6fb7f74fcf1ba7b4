// SPDX-License-Identifier: GPL-2.0
/* What happens in a seed's run: mishaps, in bad weather that clears. */

#include "net.h"

#define MAX_HOSTS	8
#define BURSTS		12
#define LARGEST_BURST	200
#define PROBES		3
/* ib_core's default, and about what a host with a fast CPU takes for a message */
#define RECEIVE_SLOTS	512
#define TIME_PER_PACKET	(20 * US)

const struct weather calm = {
	.latency = 5 * US, .time_per_packet = TIME_PER_PACKET, .receive_slots = RECEIVE_SLOTS,
};

static struct node *some_node(void)
{
	return &world.nodes[below(world.nr_nodes)];
}

static void configure_at_random(struct node *node)
{
	u32 kind = below(10);

	node_use_defaults(node);
	if (kind < 3) {
		node_use_stock_timing(node);
		node->quirk = chance(500) ? below(QUIRKS) : NO_QUIRK;
	}
	if (kind < 7)
		return;
	node->settings = (struct cm_settings){
		.window = below(9),
		.early_repeats = below(CM_MAX_EARLY_REPEATS + 1),
		.early_repeat_ms = about(1, 1000),
		.connect_timeout_ms = chance(300) ? about(100, 10000) : 0,
		.replay = chance(500),
	};
	node->settings.max_closings = chance(500) ? about(1, 1000) : 0;
	node->settings.keepalive_ms = chance(700) ? about(2000, 60000) : 0;
	node->settings.keepalive_timeout_ms = chance(300) ? about(1000, 60000) : 0;
}

static u32 sometimes(u32 most)
{
	return chance(700) ? about(1, most) : 0;
}

static struct weather random_weather(void)
{
	struct weather weather = {};

	weather.loss = sometimes(400);
	weather.duplication = sometimes(200);
	weather.long_delay = sometimes(100);
	weather.send_failure = chance(300) ? about(1, 30) : 0;
	weather.latency = about(US, 50 * MS);
	weather.jitter = chance(700) ? about(US, 200 * MS) : 0;
	weather.time_per_packet = about(US, MS);
	weather.receive_slots = about(16, RECEIVE_SLOTS);
	return weather;
}

static void start_one(void *from, u32 to)
{
	u32 kind = below(20);

	if (kind == 0)
		consumer_look_up(from, &world.nodes[to]);
	else if (kind == 1)
		consumers_call_each_other(from, &world.nodes[to]);
	else
		consumer_dial(from, &world.nodes[to]);
}

static void plan_burst(u64 span)
{
	struct node *from = some_node();
	u32 to = (from->index + 1 + below(world.nr_nodes - 1)) % world.nr_nodes;
	u64 start = span * below(1024) / 1024, pace = about(US, 50 * MS);

	for (u32 left = about(1, LARGEST_BURST); left; left--)
		after(start + left * pace, start_one, from, to);
}

static void kill_job(void *node, u32 unused)
{
	ladder_note(node, NULL, "its consumers are killed");
	for (u32 i = 0; i < world.nr_endpoints; i++)
		if (world.endpoints[i]->node == node && world.endpoints[i]->attempt)
			consumer_destroy(world.endpoints[i]);
}

static void reboot(void *node, u32 unused)
{
	node_reboot(node);
}

static void cut_off(void *node, u32 unused)
{
	world.weather.cut_off = node;
}

static void heal(void *unused, u32 unused_too)
{
	world.weather = calm;
	ladder_note(world.nodes, NULL, "the network heals");
}

/* Whatever has happened, any host can reach any other again. */
static void probe(void)
{
	u64 established = totals.established;

	for (struct node *from = world.nodes; from < world.nodes + world.nr_nodes; from++)
		for (u32 i = 0; i < PROBES; i++)
			for (u32 to = 0; to < world.nr_nodes; to++)
				if (to != from->index)
					consumer_dial_orderly(from, &world.nodes[to],
							      LISTENED_SERVICE);
	world_run();
	if (totals.established - established != PROBES * world.nr_nodes * (world.nr_nodes - 1))
		violation(NULL, "a connect fails on the healed network");
}

void run_clear_up(void)
{
	judge_rest();
	for (u32 i = 0; i < world.nr_endpoints; i++)
		if (world.endpoints[i]->attempt)
			consumer_destroy(world.endpoints[i]);
	world_run();
	judge_remains();
}

void run_mishaps(u64 seed)
{
	static action * const mishaps[] = { kill_job, reboot, cut_off };
	u64 span, end;

	world_begin(seed, 2 + seed % (MAX_HOSTS - 1));
	for (u32 i = 0; i < world.nr_nodes; i++)
		configure_at_random(&world.nodes[i]);
	world.weather = random_weather();
	ladder_head();

	span = about(10 * MS, 60 * SECOND);
	end = span + about(MS, 60 * SECOND);
	for (int i = 0; i < BURSTS; i++)
		plan_burst(span);
	for (int left = below(5); left; left--) {
		action *mishap = mishaps[below(ARRAY_SIZE(mishaps))];
		u64 when = span * below(1024) / 1024;

		after(when, mishap, some_node(), 0);
		/* Some outages last until the end, and long enough for liveness to notice. */
		if (mishap == cut_off && chance(300))
			end = span + 90 * SECOND;
		else if (mishap == cut_off)
			after(when + about(MS, 30 * SECOND), cut_off, NULL, 0);
	}
	after(end, heal, NULL, 0);
	world.keepalive_until = end + 90 * SECOND;
	world_run();
	judge_rest();

	probe();
	run_clear_up();
	world_end();
}
