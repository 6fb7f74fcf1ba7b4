// SPDX-License-Identifier: GPL-2.0
/* The simulated network's command line, and its reports. */

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "net.h"

static void show_usage(void)
{
	fputs("usage: cm-net run FIRST_SEED CONNECTIONS   seeds until so many were established\n"
	      "       cm-net ladder SEED [ATTEMPT]        print one run, or one attempt's part\n"
	      "       cm-net load LOAD CLIENT/SERVER [NAME=NUMBER]...\n"
	      "                                           measure a crowd or a fan\n", stderr);
	exit(2);
}

u64 to_number(const char *text, u64 least, u64 most)
{
	char *ep;
	u64 value;

	errno = 0;
	value = strtoull(text, &ep, 10);
	if (!isdigit(*text) || *ep || errno || value < least || value > most) {
		fprintf(stderr, "cm-net: '%s' is not a number from %lu to %lu\n",
			text, least, most);
		exit(2);
	}
	return value;
}

static void run_seeds(u64 first, u64 connections)
{
	static const char *const outcomes[OUTCOMES] = {
		[ACCEPTED] = "accepted", [REJECTED] = "rejected", [FAILED] = "failed",
		[WITHDRAWN] = "withdrawn", [YIELDED] = "yielded", [LOOKED_UP] = "looked_up",
		[CRASHED] = "crashed",
	};
	u64 seed = first;

	while (totals.established < connections)
		run_mishaps(seed++);
	printf("seeds=%lu connects=%lu established=%lu\n", seed - first, totals.connections,
	       totals.established);
	for (int outcome = ACCEPTED; outcome < OUTCOMES; outcome++)
		printf("%s=%lu%c", outcomes[outcome], totals.outcomes[outcome],
		       outcome + 1 < OUTCOMES ? ' ' : '\n');
	printf("keepalives=%lu unreachable=%lu forgotten=%lu aborted=%lu\n", totals.keepalives,
	       totals.unreachable, totals.forgotten, totals.aborted);
	printf("packets=%lu lost=%lu overruns=%lu duplicated=%lu\n", totals.packets, totals.lost,
	       totals.overruns, totals.duplicated);
	printf("repeats=%lu held=%lu stale=%lu reboots=%lu\n", totals.repeats, totals.held,
	       totals.stale, totals.reboots);
	printf("fences=%lu queries=%lu\n", totals.fences, totals.queries);
}

int main(int argc, char **argv)
{
	const char *command = argc > 2 ? argv[1] : "";

	if (argc == 4 && !strcmp(command, "run")) {
		run_seeds(to_number(argv[2], 0, UINT32_MAX), to_number(argv[3], 1, UINT64_MAX));
	} else if (argc <= 4 && !strcmp(command, "ladder")) {
		ladder_show(argc == 4 ? to_number(argv[3], 0, UINT32_MAX) : 0);
		run_mishaps(to_number(argv[2], 0, UINT64_MAX));
	} else if (argc >= 4 && !strcmp(command, "load")) {
		measure_load(argv[2], argv[3], argc - 4, argv + 4);
	} else {
		show_usage();
	}
	return EXIT_SUCCESS;
}
