// SPDX-License-Identifier: GPL-2.0
/* ibcm show: one connection, and its history as a ladder. */

#include "ibcm.h"

#define TIME_WIDTH	12
#define RUNG		"----------------------------------"
#define RUNG_WIDTH	((int)strlen(RUNG))
/* A handshake that is faster needs nobody to blame. */
#define SLOW_US		100000

/* Has the same message had to go again, or timed out, with nothing heard meanwhile? */
static bool went_unanswered(json_object *history, size_t index)
{
	const char *message = string(element(history, index), "message");

	while (++index < length(history)) {
		json_object *later = element(history, index);

		if (is(later, "event", "received") || is(later, "event", "omitted"))
			return false;
		if (is(later, "message", message))
			return is(later, "event", "repeated") || is(later, "event", "timed_out");
	}
	return false;
}

/* Each MRA answers a duplicate, so the copy before those had arrived. */
static bool drew_an_mra(json_object *history, size_t index)
{
	const char *message = string(element(history, index), "message");
	uint64_t copies = 0;

	while (++index < length(history)) {
		json_object *later = element(history, index);

		if (is(later, "event", "received"))
			return is(later, "message", "mra") && copies <= number(later, "count");
		if (is(later, "message", message))
			copies += number(later, "count");
	}
	return false;
}

/* Was it repeated only because the peer's consumer took its time? */
static bool was_kept_waiting(json_object *id, size_t index)
{
	json_object *history = member(id, "history");

	if (member(id, "parts") && !member(id, "delayed_by") &&
	    is(element(history, index), "message", is(id, "role", "passive") ? "rep" : "req"))
		return true;
	return drew_an_mra(history, index);
}

static void print_arrow(json_object *entry, char left, char right, enum colour colour,
			const char *remark)
{
	struct words name = upper(string(entry, "message"));
	struct words label = number(entry, "count") > 1 ?
			     words(" %s x%s ", name.text, string(entry, "count")) :
			     words(" %s ", name.text);
	int room = RUNG_WIDTH - 2 - strlen(label.text);

	printf("|%s%c%.*s%s%.*s%c%s|%s%s\n", paint(colour), left, room / 2, RUNG, label.text,
	       room - room / 2, RUNG, right, paint(PLAIN), *remark ? " " : "", remark);
}

static struct words note_for(json_object *entry)
{
	static const char *const notes[][2] = {
		{ "held", "%s held back" },
		{ "timed_out", "%s timed out" },
		{ "send_failed", "%s could not be sent" },
		{ "data_arrived", "data came before the RTU%s" },
		{ "migrated", "moved to the alternate path%s" },
		{ "stale", "the peer has reused its QP%s" },
		{ "aborted", "closed by the CM%s" },
		{ "destroyed", "id destroyed%s" },
	};

	if (is(entry, "event", "omitted"))
		return words("(%s steps left out)", string(entry, "count"));
	for (size_t i = 0; i < ARRAY_SIZE(notes); i++)
		if (is(entry, "event", notes[i][0]))
			return words(notes[i][1], upper(string(entry, "message")).text);
	return words("%s %s", upper(string(entry, "message")).text, string(entry, "event"));
}

static void print_rung(json_object *id, size_t index)
{
	json_object *history = member(id, "history"), *entry = element(history, index);
	bool repeat = is(entry, "event", "repeated"), ours = repeat || is(entry, "event", "sent");
	bool unanswered = ours && went_unanswered(history, index);
	uint64_t offset = number(entry, "offset_us");

	printf("%*s  ", TIME_WIDTH, offset < 1000ULL * US_PER_SECOND ?
	       words("%.3f ms", offset / 1e3).text : duration(offset).text);
	if (is(entry, "message", "query"))
		print_arrow(entry, '-', '>', YELLOW, "asks whether it has arrived");
	else if (unanswered && was_kept_waiting(id, index))
		print_arrow(entry, '-', '>', YELLOW, repeat ? "repeat" : "the peer's consumer was slow");
	else if (unanswered)
		print_arrow(entry, '-', 'x', RED,
			    repeat ? "repeat; unanswered" : "lost, or its answer was");
	else if (ours)
		print_arrow(entry, '-', '>', repeat ? YELLOW : PLAIN, repeat ? "repeat" : "");
	else if (is(entry, "event", "received"))
		print_arrow(entry, '<', '-', PLAIN, "");
	else if (is(entry, "event", "duplicate") || is(entry, "event", "dropped"))
		print_arrow(entry, '<', '-', YELLOW, string(entry, "event"));
	else
		printf("| %-*s|\n", RUNG_WIDTH - 1, note_for(entry).text);
}

static void print_end(const char *title, json_object *end)
{
	static const char *const details[] = { "id", "qpn", "lid", "gid", "guid" };

	printf("  %-6s %s", title, endpoint(end).text);
	for (size_t i = 0; i < ARRAY_SIZE(details); i++)
		if (member(end, details[i]))
			printf("  %s %s", details[i], string(end, details[i]));
	putchar('\n');
}

static void print_heading(json_object *id)
{
	const char *state = string(id, "state");
	struct words wanted = service(id);

	printf("%s%s%s on %s", paint(colour_of_state(state)), upper(state).text, paint(PLAIN),
	       place(id).text);
	if (*wanted.text)
		printf(", %s", wanted.text);
	if (member(id, "role"))
		printf(", %s side", string(id, "role"));
	if (*owner_name(id).text)
		printf(", owned by %s", owner_name(id).text);
	if (member(id, "age_us"))
		printf(", %s old", duration(number(id, "age_us")).text);
	putchar('\n');
}

static void print_owners(json_object *id)
{
	size_t users = length(member(id, "users"));

	if (!users && member(id, "netns")) {
		print_owner("  ", id);
		putchar('\n');
	}
	for (size_t i = 0; i < users; i++) {
		json_object *local = member(id, "local");

		choose_user(id, i);
		printf("  local %s", *host(local).text ? endpoint(local).text : "*");
		print_owner("  ", id);
		putchar('\n');
	}
}

static uint64_t part_us(json_object *id, const char *name)
{
	json_object *parts = member(id, "parts");

	for (size_t i = 0; i < length(parts); i++)
		if (is(element(parts, i), "name", name))
			return number(element(parts, i), "sum_us");
	return 0;
}

static void print_parts(json_object *id)
{
	static const char *const parts[][3] = {
		{ "queue", "our queue", "It waited in our queue." },
		{ "network", "the network", "The network was slow." },
		{ "remote_consumer", "the peer's consumer", "The peer's consumer was slow." },
		{ "local_consumer", "our consumer", "Our consumer was slow." },
	};
	uint64_t total = part_us(id, "total");

	printf("\nConnecting took %s", duration(total).text);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		printf("%s %s in %s", i ? "," : ":", duration(part_us(id, parts[i][0])).text,
		       parts[i][1]);
	puts(".");
	if (is(id, "delayed_by", "loss"))
		puts("A message was lost.");
	for (size_t i = 0; i < ARRAY_SIZE(parts) && total >= SLOW_US; i++)
		if (part_us(id, parts[i][0]) > total / 2 &&
		    !(member(id, "delayed_by") && !strcmp(parts[i][0], "network")))
			puts(parts[i][2]);
}

static void print_connection(json_object *id)
{
	json_object *history = member(id, "history"), *failure = member(id, "failure");

	print_heading(id);
	print_owners(id);
	if (!length(history))
		return;
	print_end("local", member(id, "local"));
	print_end("peer", member(id, "remote"));
	printf("\n%*s%*s\n", TIME_WIDTH + 5, "local", RUNG_WIDTH + 1, "peer");
	for (size_t i = 0; i < length(history); i++)
		print_rung(id, i);
	if (member(id, "parts"))
		print_parts(id);
	if (member(id, "waiting_for"))
		printf("\nWaiting for %s%s.\n", awaited(id).text, member(id, "retries_left") ?
		       words(", with %s retries left", string(id, "retries_left")).text : "");
	if (failure)
		printf("\n%s%s%s\n", paint(RED), string(failure, "text"), paint(PLAIN));
}

static void keep_latest(json_object *failure, void *context)
{
	json_object **latest = context;

	if (!member(failure, "history"))
		return;
	json_object_put(*latest);
	*latest = json_object_get(failure);
}

/* An id that has gone is known only from its failure. */
static json_object *remains_of(json_object *failure)
{
	static const char *const kept[] = {
		"device", "port", "service_id", "pkey", "port_space", "service_port", "local",
		"remote", "owner", "consumer", "process", "pid", "netns", "netns_name", "cgroup",
		"history",
	};
	json_object *id = new_object();

	set_string(id, "state", "destroyed");
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		copy_member(id, failure, kept[i]);
	return id;
}

int run_show(void)
{
	json_object *id, *failure = NULL;

	if (!options.filter.has_id)
		errx(EXIT_USAGE, "show needs an id, as \"ibcm list\" prints it");
	id = get_connection(options.filter.id);
	dump(IB_CM_NL_CMD_GET_FAILURE, keep_latest, &failure);
	if (!id && !failure)
		errx(EXIT_FAILURE,
		     "no connection or recent failure has the id 0x%08x: see \"ibcm list\"",
		     options.filter.id);
	if (failure) {
		explain(failure);
		id = id ?: remains_of(failure);
		set(id, "failure", failure);
	}
	if (options.json)
		print_json(id);
	else
		print_connection(id);
	json_object_put(id);
	return EXIT_SUCCESS;
}
