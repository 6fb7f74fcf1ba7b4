// SPDX-License-Identifier: GPL-2.0
/* The results of ibcm selftest. Text is printed as it comes, and JSON at the end. */

#include "trial.h"

static const struct {
	const char *name, *label;
	enum colour colour;
} verdicts[VERDICTS] = {
	[PASSED] = { "passed", "ok", GREEN },
	[FAILED] = { "failed", "FAIL", RED },
	[WARNED] = { "warned", "warn", YELLOW },
	[SKIPPED] = { "skipped", "skip", FAINT },
};

static unsigned int counts[VERDICTS];
static json_object *results;

void record(const struct target *target, const char *check, enum verdict verdict,
	    struct words text)
{
	json_object *result = new_object();

	if (target)
		set_string(result, "device", words("%s", target->device).text);
	if (target && target->port)
		set_number(result, "port", target->port);
	if (target && *target->address.text)
		set_string(result, "address", target->address.text);
	set_string(result, "check", check);
	set_string(result, "result", verdicts[verdict].name);
	set_string(result, "text", text.text);
	results = results ?: new_object();
	json_object_array_add(child(results, "checks", json_type_array), result);
	counts[verdict]++;
	if (options.json)
		return;
	printf("%s%-4s%s  %-10s %-12s %s\n", paint(verdicts[verdict].colour),
	       verdicts[verdict].label, paint(PLAIN), target ? place(result).text : "host", check,
	       text.text);
	fflush(stdout);
}

/* Returns the exit status. A run that has tried no port is no success. */
int sum_up(bool has_talked)
{
	bool works = has_talked && !counts[FAILED];

	for (enum verdict verdict = 0; verdict < VERDICTS; verdict++)
		set_number(results, verdicts[verdict].name, counts[verdict]);
	set(results, "works", json_object_new_boolean(works));
	if (options.json)
		print_json(results);
	else
		printf("\n%u passed, %u failed, %u warned, %u skipped%s\n", counts[PASSED],
		       counts[FAILED], counts[WARNED], counts[SKIPPED],
		       has_talked ? "" : ": no port could be tested");
	json_object_put(results);
	return works ? EXIT_SUCCESS : EXIT_FAILURE;
}
