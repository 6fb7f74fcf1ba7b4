// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "marks.h"
#include "meter.h"

#define SENT_PACKETS	"/sys/class/infiniband/rxe*/ports/1/hw_counters/sent_pkts"

struct instant {
	long long ns;
	long long idle_ns;
};

#define LONGEST_REPEAT_SECONDS	7

unsigned int meter_quiet_packets;
unsigned int meter_quiet_seconds;

static struct instant start, stop;
static long long start_packets, start_switches;

/* Returns -1 if the file lacks the label. */
static long long find_number(const char *path, const char *label)
{
	FILE *file = fopen(path, "r");
	char line[256];

	if (!file)
		err(1, "%s", path);
	while (fgets(line, sizeof(line), file)) {
		const char *found = strstr(line, label);

		if (found) {
			fclose(file);
			return atoll(found + strcspn(found, "0123456789"));
		}
	}
	fclose(file);
	return -1;
}

long long read_number(const char *path, const char *label)
{
	long long number = find_number(path, label);

	if (number < 0)
		errx(1, "%s: no '%s'", path, label);
	return number;
}

long long meter_packets(void)
{
	static glob_t counters;
	long long sum = 0;

	if (!counters.gl_pathc && glob(SENT_PACKETS, 0, NULL, &counters))
		errx(1, "no %s", SENT_PACKETS);
	for (size_t i = 0; i < counters.gl_pathc; i++)
		sum += read_number(counters.gl_pathv[i], "");
	return sum;
}

static long long switches(void)
{
	return read_number("/proc/stat", "ctxt");
}

long long meter_clock_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static struct instant now(void)
{
	struct instant instant = { .ns = meter_clock_ns() };

	/* The newest kernels have this only in /proc/stat, where 10 ms is too coarse. */
	instant.idle_ns = find_number("/proc/timer_list", ".idle_sleeptime");
	if (instant.idle_ns >= 0)
		instant.idle_ns += read_number("/proc/timer_list", ".iowait_sleeptime");
	return instant;
}

static void settle_for(unsigned int seconds)
{
	long long before, after = meter_packets();

	do {
		before = after;
		sleep(seconds);
		after = meter_packets();
	} while (after - before > meter_quiet_packets);
}

void meter_settle(void)
{
	settle_for(meter_quiet_seconds);
}

void meter_start(void)
{
	/* Counted time races ahead while a page comes from the host. */
	if (mlockall(MCL_CURRENT) || munlockall())
		err(1, "mlockall");
	/* What the set-up deferred is not this run's work. */
	meter_settle();
	start_packets = meter_packets();
	start_switches = switches();
	mark(MARK_START);
	start = now();
}

void meter_stop(void)
{
	stop = now();
}

void meter_figure(const char *phase, const char *name, long long value)
{
	printf("%s.%s %lld\n", phase, name, value);
}

void meter_report(const char *phase, unsigned int connections)
{
	struct instant end;

	/* A peer with connections is probed, so there is no long silence after a phase. */
	settle_for(meter_quiet_seconds < LONGEST_REPEAT_SECONDS ? meter_quiet_seconds :
								  LONGEST_REPEAT_SECONDS);
	end = now();
	mark(MARK_END);
	meter_figure(phase, "connections", connections);
	meter_figure(phase, "elapsed_ns", stop.ns - start.ns);
	if (start.idle_ns >= 0) {
		meter_figure(phase, "idle_ns", stop.idle_ns - start.idle_ns);
		meter_figure(phase, "instructions",
			     (end.ns - start.ns) - (end.idle_ns - start.idle_ns));
	}
	meter_figure(phase, "switches", switches() - start_switches);
	meter_figure(phase, "packets", meter_packets() - start_packets);
}

void meter_end_run(void)
{
	putchar('\n');
	fflush(stdout);
}

unsigned int parse_count(const char *text)
{
	char *end;
	long count = strtol(text, &end, 10);

	if (*end || count < 1 || count > INT_MAX)
		errx(2, "'%s' is not a positive number", text);
	return count;
}
