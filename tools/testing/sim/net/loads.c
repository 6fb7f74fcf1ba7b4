// SPDX-License-Identifier: GPL-2.0
/* Loads of orderly connects, which are measured. Host 0 is the one that the others share. */

#include <err.h>
#include <stdlib.h>

#include "net.h"

#define MAX_CONNECTS	2000000
/* The mishap comes when the connects are long over. */
#define MISHAP_TIME	(100 * SECOND)
/* A port of ours posts so many REQs at once. The MAD layer limits a stock one. */
#define OUR_SEND_SLOTS		64
#define STOCK_SEND_SLOTS	128

static struct {
	u64 hosts, each, gap_us, loss, rtt_us, drain_us, backlog, seed, warm_up, lose;
	u64 slow, slow_ms, rejects, dead_ms, quirk, clump_ms, duplication, jitter_ms;
	u64 idle_s, outage_s, reboot, again;
} the = { .hosts = 1, .each = 1, .gap_us = 20, .rtt_us = 10, .backlog = 16384 };

static const struct option {
	const char *name;
	u64 *value, least, most;
} options[] = {
	{ "hosts", &the.hosts, 1, 4000 },
	{ "each", &the.each, 0, MAX_CONNECTS },
	{ "gap_us", &the.gap_us, 0, 60000000 },
	{ "loss", &the.loss, 0, 1000 },
	{ "rtt_us", &the.rtt_us, 2, 1000000 },
	{ "drain_us", &the.drain_us, 0, 20 },
	{ "backlog", &the.backlog, 1, 1 << 24 },
	{ "seed", &the.seed, 0, UINT32_MAX },
	{ "warm_up", &the.warm_up, 0, 1 },
	{ "lose", &the.lose, 0, UINT32_MAX },
	{ "slow", &the.slow, 0, MAX_CONNECTS },
	{ "slow_ms", &the.slow_ms, 0, 60000 },
	{ "rejects", &the.rejects, 0, 1 },
	{ "dead_ms", &the.dead_ms, 0, 3600000 },
	{ "clump_ms", &the.clump_ms, 0, 1000 },
	{ "duplication", &the.duplication, 0, 1000 },
	{ "jitter_ms", &the.jitter_ms, 0, 10000 },
	{ "idle_s", &the.idle_s, 0, 36000 },
	{ "outage_s", &the.outage_s, 0, 36000 },
	{ "reboot", &the.reboot, 0, 1 },
	{ "again", &the.again, 0, 1 },
	{ "quirk", &the.quirk, 0, QUIRKS - 1 },
	{}
};

static bool fans_out;

static void set_option(char *word)
{
	const char *name = strsep(&word, "=");

	for (const struct option *option = options; option->name; option++) {
		if (word && !strcmp(option->name, name)) {
			*option->value = to_number(word, option->least, option->most);
			return;
		}
	}
	errx(2, "'%s' is not an option with a value", name);
}

static struct attempt *dial(struct node *other, u64 service_id)
{
	return fans_out ? consumer_dial_orderly(world.nodes, other, service_id) :
			  consumer_dial_orderly(other, world.nodes, service_id);
}

static void dial_healthy(void *other, u32 left)
{
	dial(other, LISTENED_SERVICE);
	if (left > 1)
		after(the.gap_us * US, dial_healthy, other, left - 1);
}

static void dial_slow(void *other, u32 left)
{
	dial(other, SLOW_SERVICE);
	if (left > 1)
		after(the.gap_us * US, dial_slow, other, left - 1);
}

static void revive(void *unused, u32 unused_too)
{
	world.weather.cut_off = NULL;
}

static void end_mishap(void *unused, u32 unused_too)
{
	world.weather.cut_off = NULL;
	for (u32 i = 1; i <= the.hosts && the.again; i++)
		dial_healthy(&world.nodes[i], the.each);
}

static void begin_mishap(void *unused, u32 unused_too)
{
	if (the.reboot)
		node_reboot(world.nodes);
	world.weather.cut_off = world.nodes;
	after(the.outage_s * SECOND, end_mishap, NULL, 0);
}

static void configure(const char *sides)
{
	bool client = !strncmp(sides, "ours/", 5), server = strstr(sides, "/ours");

	if (strcmp(sides, "ours/ours") && strcmp(sides, "ours/stock") &&
	    strcmp(sides, "stock/ours") && strcmp(sides, "stock/stock"))
		errx(2, "'%s' is not CLIENT/SERVER, with ours or stock for each", sides);
	for (struct node *node = world.nodes; node < world.nodes + world.nr_nodes; node++) {
		bool serves = fans_out == (node != world.nodes);

		if (serves ? server : client)
			node_use_defaults(node);
		else
			node_use_stock_timing(node);
		node->quirk = serves ? the.quirk : NO_QUIRK;
	}
	world.weather = calm;
	world.weather.latency = the.rtt_us * US / 2;
	world.weather.time_to_drain = the.drain_us * US;
	world.weather.clump = the.clump_ms * MS;
	world.max_backlog = server ? the.backlog : UINT32_MAX;
	world.answer_time = the.slow_ms * MS;
	world.reuses_ids = the.again;
	world.rejects = the.rejects;
	if (fans_out)
		world.weather.send_slots = client ? OUR_SEND_SLOTS : STOCK_SEND_SLOTS;
}

static int compare_times(const void *a, const void *b)
{
	return (*(u64 *)a > *(u64 *)b) - (*(u64 *)a < *(u64 *)b);
}

/* The times are those of the healthy service. */
static void report(u64 start)
{
	u64 *times = allocate((world.nr_attempts + 1) * sizeof(*times)), sum = 0, events = 0;
	u64 back = start + MISHAP_TIME + the.outage_s * SECOND;
	const struct attempt *attempt;
	size_t count = 0;

	SLIST_FOREACH(attempt, &world.attempts, in_world) {
		if (attempt->began < start)
			continue;
		events += attempt->events;
		if (attempt->took && attempt->request.service_id == LISTENED_SERVICE) {
			times[count++] = attempt->took;
			sum += attempt->took;
		}
	}
	qsort(times, count, sizeof(*times), compare_times);
	printf("connect.connections %lu\n", totals.connections);
	printf("connect.failed %lu\n", totals.connections - totals.established);
	printf("connect.elapsed_ns %lu\n", max_t(u64, world.last_established, start) - start);
	printf("connect.mean_ns %lu\n", count ? sum / count : 0);
	printf("connect.median_ns %lu\n", times[count / 2]);
	printf("connect.p99_ns %lu\n", times[count * 99 / 100]);
	printf("connect.worst_ns %lu\n", times[count - !!count]);
	printf("connect.packets %lu\n", totals.packets);
	printf("connect.fences %lu\n", totals.fences);
	printf("connect.queries %lu\n", totals.queries);
	printf("connect.requests_heard %lu\n", events);
	printf("connect.overruns %lu\n", world.nodes->overruns);
	printf("idle.probes %lu\n", totals.keepalives);
	printf("idle.unreachable %lu\n", totals.unreachable);
	printf("idle.forgotten %lu\n", totals.forgotten);
	printf("idle.half_open %u\n", judge_half_open());
	printf("idle.found_ns %lu\n", max_t(u64, world.last_forgotten, back) - back);
	free(times);
}

/* In a crowd all hosts start to call host 0 within 10 ms. In a fan it calls them all at once. */
void measure_load(const char *load, const char *sides, int argc, char **argv)
{
	u64 start;

	fans_out = !strcmp(load, "fan");
	if (!fans_out && strcmp(load, "crowd"))
		errx(2, "'%s' is neither crowd nor fan", load);
	while (argc--)
		set_option(*argv++);
	if (the.hosts * (the.each + the.slow) > MAX_CONNECTS)
		errx(2, "that is more than %d connects", MAX_CONNECTS);

	world_begin(the.seed, the.hosts + 1);
	configure(sides);
	for (u32 i = 1; i <= the.hosts && the.warm_up; i++)
		after(i * MS, dial_healthy, &world.nodes[i], 1);
	world_run();

	start = world.now + SECOND;
	world.now = start;
	totals = (struct totals){};
	world.weather.loss = the.loss;
	world.weather.duplication = the.duplication;
	world.weather.jitter = the.jitter_ms * MS;
	world.keepalive_until = start + the.idle_s * SECOND;
	if (the.reboot || the.outage_s)
		after(MISHAP_TIME, begin_mishap, NULL, 0);
	world.weather.lose_packet = the.lose;
	world.weather.cut_off = the.dead_ms ? world.nodes : NULL;
	after(the.dead_ms * MS, revive, NULL, 0);
	for (u32 i = 1; i <= the.hosts; i++) {
		u64 delay = fans_out || the.hosts == 1 ? 0 : below(10000) * US;

		if (the.slow)
			after(delay, dial_slow, &world.nodes[i], the.slow);
		if (the.each)
			after(delay, dial_healthy, &world.nodes[i], the.each);
	}
	world_run();
	report(start);
	world.weather = calm;
	run_clear_up();
	world_end();
}
