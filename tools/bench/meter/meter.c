// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "marks.h"
#include "meter.h"

/* Outlasts timewait (2 s at most here), cache expiry and RCU callbacks. */
#define SETTLE_SECONDS	5

struct instant {
	long long ns;
	long long idle_ns;
};

static struct instant start, stop;
static long long start_packets, start_switches;

/* Return the number after the first occurrence of a label in a file. */
static long long read_number(const char *path, const char *label)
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
	errx(1, "%s: no '%s'", path, label);
}

static long long packets(void)
{
	return read_number("/sys/class/net/roce0/statistics/tx_packets", "") +
	       read_number("/sys/class/net/roce1/statistics/tx_packets", "");
}

static long long switches(void)
{
	return read_number("/proc/stat", "ctxt");
}

static struct instant now(void)
{
	struct instant instant;
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	instant.ns = time.tv_sec * 1000000000LL + time.tv_nsec;
	/* /proc/stat has the same figure, but only to 10 ms. */
	instant.idle_ns = read_number("/proc/timer_list", ".idle_sleeptime") +
			  read_number("/proc/timer_list", ".iowait_sleeptime");
	return instant;
}

void meter_start(void)
{
	/* What the set-up deferred is not this run's work. */
	sleep(SETTLE_SECONDS);
	start_packets = packets();
	start_switches = switches();
	mark(MARK_START);
	start = now();
}

void meter_stop(void)
{
	stop = now();
}

void meter_report(void)
{
	struct instant end;

	sleep(SETTLE_SECONDS);
	end = now();
	mark(MARK_END);
	printf("{\"elapsed_ns\": %lld, \"idle_ns\": %lld, ",
	       stop.ns - start.ns, stop.idle_ns - start.idle_ns);
	printf("\"instructions\": %lld, ",
	       (end.ns - start.ns) - (end.idle_ns - start.idle_ns));
	printf("\"switches\": %lld, ", switches() - start_switches);
	printf("\"packets\": %lld}\n", packets() - start_packets);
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
