// SPDX-License-Identifier: GPL-2.0
/*
 * Runs a scenario: see Documentation/internals/testing.md for the language. It is strict:
 * each output must be expected, in order, at its exact time.
 */

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "sim.h"

#define MAX_NAMES	32
#define BLANKS		" \t\r\n"

/* An id, or a value that a $name took where it was first expected */
struct name {
	const char *text;
	struct sim_id *id;
	u64 value;
};

static struct host host;
static struct name names[MAX_NAMES];
static unsigned int nr_names;
static const char *script_path;
static unsigned int line_number;
/* The whole script stays in memory: names and private data point into it. */
static char *script;
static char *rest_of_line;

static void __attribute__((noreturn, format(printf, 1, 2)))
fail(const char *format, ...)
{
	va_list args;

	fprintf(stderr, "%s:%u: ", script_path, line_number);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	exit(EXIT_FAILURE);
}

static char *next_word(void)
{
	return strtok_r(NULL, BLANKS, &rest_of_line);
}

static char *need_word(const char *what)
{
	return next_word() ?: (fail("%s is missing", what), NULL);
}

static unsigned int need_one_of(const struct words *words, const char *what)
{
	const char *word = need_word(what);
	int value = word_value(words, word);

	if (value < 0)
		fail("'%s' is not %s", word, what);
	return value;
}

/* Splits the next "key=value". A bare key has the value "1". */
static bool next_pair(const char **key, const char **value)
{
	char *word = next_word();

	if (!word)
		return false;
	*key = strsep(&word, "=");
	*value = word ?: "1";
	return true;
}

static struct name *find_name(const char *text)
{
	unsigned int i;

	for (i = 0; i < nr_names; i++)
		if (!strcmp(names[i].text, text))
			return &names[i];
	return NULL;
}

static struct name *add_name(const char *text, struct sim_id *id, u64 value)
{
	if (nr_names == MAX_NAMES)
		fail("more than %d names", MAX_NAMES);
	names[nr_names] = (struct name){ text, id, value };
	return &names[nr_names++];
}

static struct name *name_id(const char *text, struct sim_id *id)
{
	return add_name(text, id, id->conn.local_id);
}

static u64 parse_value(const char *text, const struct words *words)
{
	struct name *name;
	char *end;
	u64 value;

	if (text[0] == '$') {
		name = find_name(text + 1);
		if (!name)
			fail("%s has no value yet", text);
		return name->value;
	}
	if (words && word_value(words, text) >= 0)
		return word_value(words, text);
	errno = 0;
	value = strtoull(text, &end, 0);
	if (errno || end == text || *end)
		fail("'%s' is not a value", text);
	return value;
}

static const struct field *need_field(const struct field *fields,
				      const char *key)
{
	return field_find(fields, key) ?: (fail("no field '%s'", key), NULL);
}

static void set_msg_field(struct cm_msg *msg, const char *key, const char *text)
{
	const struct field *field;

	if (!strcmp(key, "data")) {
		msg->data = text;
		msg->data_len = strlen(text);
	} else if (!strcmp(key, "info")) {
		msg->info = text;
		msg->info_len = strlen(text);
	} else {
		field = need_field(msg_fields, key);
		if (!field_set(field, msg, parse_value(text, field->words)))
			fail("%s does not fit in %s", text, key);
	}
}

/* A length without a text gets this. */
static void supply_filler(struct cm_msg *msg)
{
	static char filler[UINT8_MAX];

	memset(filler, 'x', sizeof(filler));
	if (!msg->data && msg->data_len)
		msg->data = filler;
	if (!msg->info && msg->info_len)
		msg->info = filler;
}

static void expect_field(const struct field *fields, const void *object,
			 const char *key, const char *text)
{
	const struct field *field = need_field(fields, key);
	u64 actual = field_get(field, object);
	bool differ = text[0] == '!';

	text += differ;
	if (!differ && text[0] == '$' && !find_name(text + 1))
		add_name(text + 1, NULL, actual);
	else if ((actual != parse_value(text, field->words)) != differ)
		fail("%s is %s%s%#" PRIx64, key,
		     field->words && actual < field->words->count ?
		     field->words->names[actual] : "",
		     field->words ? " " : "", actual);
}

/* The text must be followed by zeroes to the end of the field. */
static void expect_bytes(const char *key, const char *actual, size_t size,
			 const char *text)
{
	size_t i, len = strlen(text);

	for (i = 0; i < size || i < len; i++)
		if (i >= size || actual[i] != (i < len ? text[i] : 0))
			fail("%s differs at byte %zu", key, i);
}

static const char *describe(const struct output *out)
{
	switch (out->kind) {
	case OUT_EVENT:
		return event_words.names[out->what];
	case OUT_CAUSE:
		return cause_words.names[out->what];
	default:
		return msg_words.names[cm_mad_type(&out->mad)];
	}
}

static const char *const verbs[] = {
	[OUT_SENT] = ">", [OUT_ANSWERED] = ">>",
	[OUT_EVENT] = "event", [OUT_CAUSE] = "count",
};

static void __attribute__((noreturn)) unexpected(const struct output *out)
{
	fail("unexpected '%s %s', %" PRIu64 " ms before this line",
	     verbs[out->kind], describe(out),
	     (host.now - out->time) / NSEC_PER_MSEC);
}

static void expect_quiet(void)
{
	const struct output *out = host_take_output(&host);

	if (out)
		unexpected(out);
}

static const struct output *expect_output(enum output_kind kind)
{
	const struct output *out = host_take_output(&host);

	if (!out)
		fail("nothing happened");
	if (out->kind != kind || out->time != host.now)
		unexpected(out);
	return out;
}

static void expect_message(enum output_kind kind)
{
	const struct output *out = expect_output(kind);
	const char *key, *text;
	struct cm_msg msg;

	if (!cm_msg_decode(&msg, &out->mad, CM_MAD_SIZE))
		fail("the message is malformed");
	if (msg.type != need_one_of(&msg_words, "a message"))
		unexpected(out);
	while (next_pair(&key, &text)) {
		if (!strcmp(key, "data"))
			expect_bytes(key, msg.data, msg.data_len, text);
		else if (!strcmp(key, "info"))
			expect_bytes(key, msg.info, msg.info_len, text);
		else
			expect_field(msg_fields, &msg, key, text);
	}
}

static void do_sent(void)
{
	expect_message(OUT_SENT);
}

static void do_answered(void)
{
	expect_message(OUT_ANSWERED);
}

/* The first event of a listener's child names it. */
static void do_event(void)
{
	const struct output *out = expect_output(OUT_EVENT);
	const char *text = need_word("an id");
	struct name *name = find_name(text) ?: name_id(text, out->id);

	if (name->id != out->id)
		fail("the event is for another id");
	if (out->what != need_one_of(&event_words, "an event"))
		unexpected(out);
}

static void do_count(void)
{
	const struct output *out = expect_output(OUT_CAUSE);

	if (out->what != need_one_of(&cause_words, "a cause"))
		unexpected(out);
}

static void do_check(void)
{
	struct name *name = find_name(need_word("an id"));
	const char *key, *text;

	if (!name || !name->id)
		fail("no such id");
	while (next_pair(&key, &text))
		expect_field(id_fields, name->id, key, text);
}

static void do_set(void)
{
	const char *key, *text;

	while (next_pair(&key, &text))
		if (!field_set(need_field(host_fields, key), &host,
			       parse_value(text, NULL)))
			fail("%s does not fit in %s", text, key);
}

static void do_receive(void)
{
	struct cm_msg msg = { .type = need_one_of(&msg_words, "a message") };
	size_t len = CM_MAD_SIZE, offset;
	struct mad mad = {}, pokes = {};
	bool poked[CM_MAD_SIZE] = {};
	const char *key, *text;

	while (next_pair(&key, &text)) {
		if (!strcmp(key, "length")) {
			len = parse_value(text, NULL);
		} else if (key[0] == '@') {
			offset = parse_value(key + 1, NULL);
			if (offset >= CM_MAD_SIZE)
				fail("that does not fit in a MAD");
			pokes.bytes[offset] = parse_value(text, NULL);
			poked[offset] = true;
		} else {
			set_msg_field(&msg, key, text);
		}
	}
	supply_filler(&msg);
	if (!cm_msg_fits(&msg) || len > CM_MAD_SIZE)
		fail("that does not fit in a MAD");
	cm_msg_encode(&msg, &mad);
	for (offset = 0; offset < CM_MAD_SIZE; offset++)
		if (poked[offset])
			mad.bytes[offset] = pokes.bytes[offset];
	expect_quiet();
	host_receive(&host, &mad, len);
}

static int parse_error(const char *text)
{
	if (!strcmp(text, "EINVAL"))
		return -EINVAL;
	if (!strcmp(text, "EISCONN"))
		return -EISCONN;
	fail("unknown error '%s'", text);
}

/* The calls that bring a message are named SEND_<message>. */
static int message_of(enum cm_input_type type)
{
	const char *name = input_words.names[type];

	return strncmp(name, "SEND_", 5) ? -1 : word_value(&msg_words, name + 5);
}

/* The first call on an id names and creates it. */
static void do_call(void)
{
	const char *key, *text = need_word("an id");
	struct name *name = find_name(text) ?: name_id(text, host_new_id(&host));
	struct cm_input in = { .type = need_one_of(&input_words, "an input") };
	struct cm_msg msg = { .primary.present = true };
	int expected = 0, actual;

	if (!name->id)
		fail("'%s' is not an id", text);
	while (next_pair(&key, &text)) {
		if (!strcmp(key, "error"))
			expected = parse_error(text);
		else if (!strcmp(key, "unsent"))
			expected = -EIO;
		else if (!strcmp(key, "delay"))
			in.delay = true;
		else if (!strcmp(key, "peer_to_peer"))
			in.peer_to_peer = true;
		else if (!strcmp(key, "timeout_ms"))
			in.timeout_ms = parse_value(text, NULL);
		else
			set_msg_field(&msg, key, text);
	}
	if (message_of(in.type) >= 0) {
		msg.type = message_of(in.type);
		supply_filler(&msg);
		in.msg = &msg;
	}
	if (in.type == CM_IN_LISTEN)
		name->id->listens_on = msg.service_id;

	expect_quiet();
	actual = host_input(&host, name->id, &in, expected == -EIO);
	if (actual != expected)
		fail("the call returned %d, not %d", actual, expected);
}

static u64 parse_delay(const char *text)
{
	char *unit;
	u64 count = strtoull(text, &unit, 10);

	if (text[0] == '+' && unit != text) {
		if (!strcmp(unit, "s"))
			return count * 1000 * NSEC_PER_MSEC;
		if (!strcmp(unit, "ms") || (!count && !*unit))
			return count * NSEC_PER_MSEC;
	}
	fail("'%s' is not a delay such as +0, +5ms or +2s", text);
}

static void run_line(char *line)
{
	static const struct {
		const char *verb;
		void (*run)(void);
	} commands[] = {
		{ "call", do_call }, { "<", do_receive }, { ">", do_sent },
		{ ">>", do_answered }, { "event", do_event },
		{ "count", do_count }, { "check", do_check },
		{ "quiet", expect_quiet }, { "set", do_set }, {}
	}, *command;
	const char *word = strtok_r(strsep(&line, "#"), BLANKS, &rest_of_line);

	if (!word)
		return;
	host_advance(&host, host.now + parse_delay(word));
	word = need_word("a command");
	for (command = commands; command->verb; command++)
		if (!strcmp(command->verb, word))
			break;
	if (!command->verb)
		fail("'%s' is not a command", word);
	command->run();
	word = next_word();
	if (word)
		fail("what is '%s' for?", word);
}

/* Exits with a message unless the scenario holds. */
void script_run(const char *path)
{
	FILE *file = fopen(path, "r");
	size_t size = 0;
	char *lines;

	script_path = path;
	host_init(&host);
	if (!file || getdelim(&script, &size, '\0', file) < 0)
		fail("%s", file && feof(file) ? "empty file" : strerror(errno));
	fclose(file);

	for (lines = script; lines;) {
		line_number++;
		run_line(strsep(&lines, "\n"));
	}
	expect_quiet();
	if (!host.nr_ids && !host.nr_made)
		fail("the scenario does nothing");
}
