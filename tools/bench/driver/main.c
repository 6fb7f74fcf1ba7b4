// SPDX-License-Identifier: GPL-2.0
/* Loads that reach the CM through the module in ../direct. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "memory.h"
#include "meter.h"

#define CONTROL		"/sys/kernel/debug/ib_cm_bench"
/* Exponents: rdma_cm's, and one whose timewait of 30 s outlasts a close */
#define USUAL_LIFE_TIME	16
#define LONG_LIFE_TIME	22
#define LONG_TIMEWAIT_LIMIT_NS	(30 * NS_PER_SECOND)
#define LONG_TIMEWAIT_OVER_SECONDS	90
/* Each passes an object on: to RCU, to a work item, to the allocator. */
#define FREEING_ROUNDS	4

static const char *client_address, *server_address;
static unsigned int total, batch;
static int control;

#define command(...) do {					\
	if (dprintf(control, __VA_ARGS__) < 0)			\
		err(1, "%s: %s", CONTROL, #__VA_ARGS__);	\
} while (0)

static void set_up(unsigned int capacity, unsigned int life_time)
{
	command("create %s %s %u %u %u", client_address, server_address,
		capacity, batch, life_time);
}

static void run_cycles(void)
{
	set_up(batch, USUAL_LIFE_TIME);
	meter_start();
	command("cycles %u", total);
	meter_stop();
	meter_report("cycle", total);
}

static void hold(const char *phase, unsigned int count)
{
	meter_start();
	command("connect %u", count);
	command("close");
	meter_stop();
	meter_report(phase, count);
}

static void run_scale(void)
{
	set_up(total, USUAL_LIFE_TIME);
	/* Or the smaller phase alone would pay for starting workers. */
	command("cycles %u", batch);
	hold("tenth", total / 10);
	hold("all", total);
}

static long long memory_after_rcu(void)
{
	for (int i = 0; i < FREEING_ROUNDS; i++) {
		memory_flush();
		usleep(50000);
		command("barrier");
	}
	return memory_in_use();
}

/* Only a guest's first run can see a table grow that never shrinks. */
static void run_memory(void)
{
	long long before, closing_ns;

	set_up(total, LONG_LIFE_TIME);
	/* Workers, and what measuring allocates, are not a connection's cost. */
	command("cycles %u", batch);
	memory_after_rcu();
	sleep(LONG_TIMEWAIT_OVER_SECONDS);
	before = memory_after_rcu();

	command("connect %u", total);
	meter_figure("memory", "connections", total);
	meter_figure("memory", "established", memory_after_rcu() - before);
	closing_ns = meter_clock_ns();
	command("close");
	meter_figure("memory", "destroyed", memory_after_rcu() - before);
	if (meter_clock_ns() - closing_ns > LONG_TIMEWAIT_LIMIT_NS)
		errx(1, "timewait ended before the memory was measured");
}

int main(int argc, char **argv)
{
	void (*run)(void);

	if (argc != 8)
		errx(2, "usage: direct-load LOAD CLIENT SERVER TOTAL BATCH RUNS QUIET");
	client_address = argv[2];
	server_address = argv[3];
	total = parse_count(argv[4]);
	batch = parse_count(argv[5]);
	meter_quiet_seconds = parse_count(argv[7]);

	if (!strcmp(argv[1], "cycles"))
		run = run_cycles;
	else if (!strcmp(argv[1], "scale"))
		run = run_scale;
	else if (!strcmp(argv[1], "memory"))
		run = run_memory;
	else
		errx(2, "LOAD is cycles, scale or memory");

	control = open(CONTROL, O_WRONLY);
	if (control < 0)
		err(1, "%s", CONTROL);
	for (unsigned int runs = parse_count(argv[6]); runs; runs--) {
		run();
		meter_end_run();
	}
	return 0;
}
