// SPDX-License-Identifier: GPL-2.0
/* ibcm why: the recent failures, oldest first. */

#include "peers.h"

static void print_failure(json_object *failure, void *context)
{
	struct words time = clock_time(number(failure, "time_us"), false);
	uint64_t span = number(failure, "time_us") - number(failure, "first_time_us");

	++*(unsigned int *)context;
	explain(failure);
	if (options.json) {
		print_json_element(failure);
		return;
	}
	printf("%s  %s%s%s", time.text, paint(RED), string(failure, "text"), paint(PLAIN));
	/* The clock may have been set back. */
	if (number(failure, "count") > 1)
		printf(" [%s times in %s]", string(failure, "count"),
		       duration((int64_t)span > 0 ? span : 0).text);
	printf("\n%*s  %s\n", (int)strlen(time.text), "", string(failure, "check"));
	printf("%*s  %scause %s", (int)strlen(time.text), "", paint(FAINT), string(failure, "cause"));
	print_owner("  ", failure);
	printf("%s\n", paint(PLAIN));
}

static void print_violations(json_object *port, void *context)
{
	if (number(port, "pkey_violations"))
		printf("%s has dropped %s packets for their P_Key, before the CM could see them.\n",
		       place(port).text, string(port, "pkey_violations"));
}

int run_why(void)
{
	unsigned int count = 0;

	dump(IB_CM_NL_CMD_GET_FAILURE, print_failure, &count);
	if (options.json) {
		end_json_array();
		return EXIT_SUCCESS;
	}
	if (!count)
		printf("No such failure is on record%s. \"ibcm list state connecting\" shows attempts that still wait.\n",
		       sees_all() ? "" : " for this network namespace");
	if (!sees_all()) {
		puts("A request that has found no listener is nobody's: only root on the host sees it.");
		return EXIT_SUCCESS;
	}
	remark_on_sick_peers();
	/* The HCA does not say whose they were, so they may be what is asked for. */
	options.filter = (struct filter){ options.filter.device, options.filter.device_port };
	dump(IB_CM_NL_CMD_GET_PORT, print_violations, NULL);
	return EXIT_SUCCESS;
}
