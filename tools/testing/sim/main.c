// SPDX-License-Identifier: GPL-2.0
/* The protocol as a user program. */

#include <stdlib.h>

#include "sim.h"

/* Leaves out an input's first rule, to show that the check can fail. */
static unsigned int check_damaged_table(enum cm_input_type input)
{
	const struct cm_rule *rules[CM_INPUTS];

	memcpy(rules, cm_rules, sizeof(rules));
	rules[input]++;
	return table_check(rules);
}

int main(int argc, char **argv)
{
	const char *command = argc > 1 ? argv[1] : "";

	if (argc == 3 && !strcmp(command, "run")) {
		script_run(argv[2]);
		return EXIT_SUCCESS;
	}
	if (argc == 2 && !strcmp(command, "print-table")) {
		table_print();
		return EXIT_SUCCESS;
	}
	if (argc == 2 && !strcmp(command, "check-window")) {
		window_check();
		return EXIT_SUCCESS;
	}
	if (argc == 2 && !strcmp(command, "check-trust")) {
		trust_check();
		return EXIT_SUCCESS;
	}
	if (argc == 2 && !strcmp(command, "check-history")) {
		history_check();
		return EXIT_SUCCESS;
	}
	if (argc == 2 && !strcmp(command, "check-refusals")) {
		refusals_check();
		return EXIT_SUCCESS;
	}
	if (argc == 2 && !strcmp(command, "check-cells")) {
		cells_check();
		return EXIT_SUCCESS;
	}
	if (argc == 2 && !strcmp(command, "check-table"))
		return !!table_check(cm_rules);
	if (argc == 2 && !strcmp(command, "check-damaged-table"))
		return !!check_damaged_table(CM_IN_RX_RTU);

	fprintf(stderr,
		"usage: %s run SCRIPT | print-table | check-{window,trust,history,refusals,cells,table,damaged-table}\n",
		argv[0]);
	return 2;
}
