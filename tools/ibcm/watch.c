// SPDX-License-Identifier: GPL-2.0
/* ibcm watch: a line for each event. */

#include "ibcm.h"

static struct words what_happened(json_object *event)
{
	struct words message = upper(string(event, "message"));

	if (is(event, "event", "state"))
		return words("%s -> %s", upper(string(event, "old_state")).text,
			     upper(string(event, "state")).text);
	if (is(event, "event", "dropped"))
		return words("%s dropped: %s", *message.text ? message.text : "message",
			     string(event, "cause"));
	return words("%s%s%s", message.text, *message.text ? " " : "", string(event, "event"));
}

static void print_event(json_object *event, void *context)
{
	json_object *local = member(event, "local");
	bool failed = is(event, "event", "failed");
	bool routine = is(event, "event", "sent") || is(event, "event", "received");

	if (failed)
		explain(event);
	if (options.json) {
		print_json(event);
		return;
	}
	printf("%s %s %-10s %s %s  %s%s%s", clock_time(number(event, "time_us"), true).text,
	       place(event).text, member(local, "id") ? string(local, "id") : "-",
	       endpoint(local).text, endpoint(member(event, "remote")).text,
	       paint(failed ? RED : routine ? PLAIN : member(event, "state") ? FAINT : YELLOW),
	       failed ? string(event, "text") : what_happened(event).text, paint(PLAIN));
	print_owner("  ", event);
	putchar('\n');
}

static void print_gap(uint64_t missed)
{
	json_object *gap = new_object();

	set_string(gap, "event", "missed");
	set_number(gap, "count", missed);
	if (options.json)
		print_json(gap);
	else
		printf("%s%" PRIu64 " events missed%s\n", paint(RED), missed, paint(PLAIN));
	json_object_put(gap);
}

int run_watch(void)
{
	struct tally tally;

	join(IB_CM_NL_GROUP_EVENTS);
	fputs("Watching; Ctrl-C stops.\n", stderr);
	tally = follow(print_event, print_gap, NULL);
	fflush(stdout);
	fprintf(stderr, "%" PRIu64 " events shown, %" PRIu64 " missed\n", tally.shown,
		tally.missed);
	return EXIT_SUCCESS;
}
