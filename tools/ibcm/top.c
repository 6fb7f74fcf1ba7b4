// SPDX-License-Identifier: GPL-2.0
/* ibcm top: the peers again and again, with what has happened since the last time. */

#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "peers.h"

/* A line that wrapped would push the worst peers off the screen. */
#define BEGIN_SCREEN	"\033[H\033[J\033[?7l"
#define END_SCREEN	"\033[?7h"
/* These are the summary, the titles and the cursor's line. */
#define OTHER_LINES	3
#define DEFAULT_LINES	24

/* The worst come first. */
static const char *const counters[] = { "timeouts", "failures", "repeated", "requests", NULL };

static uint64_t now_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * US_PER_SECOND + now.tv_nsec / 1000;
}

/* Returns a name that @known lacks, for the caller to free. */
static char *new_key(json_object *peer, json_object *known)
{
	json_object *local = member(peer, "local"), *remote = member(peer, "remote");
	char *key;

	/* Two may look alike, as with RoCE v1 and v2. Each dump has them in the same order. */
	for (unsigned int twin = 0;; twin++) {
		if (asprintf(&key, "%s %s %s %s %s %s %s %u", place(peer).text, string(peer, "pkey"),
			     string(peer, "netns"), string(local, "gid"), string(local, "lid"),
			     string(remote, "gid"), string(remote, "lid"), twin) < 0)
			errx(EXIT_FAILURE, "out of memory");
		if (!member(known, key))
			return key;
		free(key);
	}
}

/* A peer that is new, or has been forgotten and come back, has counted from zero. */
static void add_changes(json_object *peer, json_object *before)
{
	json_object *recent = child(peer, "recent", json_type_object);

	for (const char *const *name = counters; *name; name++)
		if (number(before, *name) > number(peer, *name))
			before = NULL;
	for (const char *const *name = counters; *name; name++)
		set_number(recent, *name, number(peer, *name) - number(before, *name));
}

/* Returns the peers by name, in place of @earlier, which is NULL at first. */
static json_object *compare_with(json_object *peers, json_object *earlier)
{
	json_object *known = new_object();

	for (size_t i = 0; i < length(peers); i++) {
		json_object *peer = element(peers, i);
		char *key = new_key(peer, known);

		if (earlier)
			add_changes(peer, member(earlier, key));
		set(known, key, json_object_get(peer));
		free(key);
	}
	json_object_put(earlier);
	return known;
}

static int compare_recent(const void *one, const void *other)
{
	json_object *const *first = one, *const *second = other;

	return compare_health(*first, *second) ?:
	       compare_numbers(member(*first, "recent"), member(*second, "recent"), counters) ?:
	       compare_peers(one, other);
}

static void add_rate(struct table *table, json_object *peer, const char *name, uint64_t us)
{
	double rate = us ? 1e6 * number(member(peer, "recent"), name) / us : 0;

	add_cell(table, us ? words("%.*f", rate > 0 && rate < 10, rate).text : "");
}

static void print_summary(json_object *frame, size_t rows)
{
	json_object *peers = member(frame, "peers");
	uint64_t connections = 0;
	size_t sick = 0;

	for (size_t i = 0; i < length(peers); i++) {
		connections += number(element(peers, i), "connections");
		sick += !is(element(peers, i), "health", health_names[HEALTH_OK]);
	}
	printf("%s  peers: %zu, sick: %zu, connections: %" PRIu64,
	       clock_time(number(frame, "time_us"), false).text, length(peers), sick, connections);
	if (rows < length(peers))
		printf("; the worst %zu are shown", rows);
	putchar('\n');
}

static void print_frame(json_object *frame, size_t rows)
{
	static const char *const titles[] = {
		"Peer", "Health", "Device", "Local", "Conns", "RTT", "Req/s", "Fail/s", "Repeat/s",
		"Lately", "Queue", "Liveness", NULL
	};
	json_object *peers = member(frame, "peers");
	uint64_t us = number(frame, "interval_us");
	struct table table;

	print_summary(frame, rows);
	begin_table(&table, titles);
	for (size_t i = 0; i < length(peers) && i < rows; i++) {
		json_object *peer = element(peers, i);

		begin_peer_row(&table, peer);
		add_rate(&table, peer, "requests", us);
		add_rate(&table, peer, "failures", us);
		add_rate(&table, peer, "repeated", us);
		end_peer_row(&table, peer);
	}
	print_table(&table);
}

/* Returns 0 unless the output is a terminal that can be drawn on. */
static size_t rows_on_screen(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !strcmp(getenv("TERM") ?: "dumb", "dumb"))
		return 0;
	size.ws_row = size.ws_row ?: DEFAULT_LINES;
	return size.ws_row > OTHER_LINES ? size.ws_row - OTHER_LINES : 1;
}

static void show(json_object *frame)
{
	size_t rows = rows_on_screen();

	if (options.json) {
		print_json(frame);
	} else if (rows) {
		fputs(BEGIN_SCREEN, stdout);
		print_frame(frame, rows);
		fputs(END_SCREEN, stdout);
	} else {
		if (member(frame, "interval_us"))
			putchar('\n');
		print_frame(frame, SIZE_MAX);
	}
	if (fflush(stdout))
		err(EXIT_FAILURE, "cannot write");
}

/* Returns false if a signal has said to stop. */
static bool sleep_until(uint64_t us)
{
	struct timespec end = { us / US_PER_SECOND, us % US_PER_SECOND * 1000 };

	if (!is_interrupted())
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
	return !is_interrupted();
}

int run_top(void)
{
	uint64_t frames = 0, latest = 0;
	json_object *known = NULL;

	/* A screen that is written line by line flickers. */
	setvbuf(stdout, NULL, _IOFBF, 0);
	catch_interrupts();
	do {
		uint64_t now = now_us(CLOCK_MONOTONIC);
		json_object *frame = new_object(), *peers = get_peers();

		set_number(frame, "time_us", now_us(CLOCK_REALTIME));
		if (known)
			set_number(frame, "interval_us", now - latest);
		latest = now;
		known = compare_with(peers, known);
		json_object_array_sort(peers, compare_recent);
		set(frame, "peers", peers);
		show(frame);
		json_object_put(frame);
	} while (++frames != options.count && sleep_until(latest + options.interval_us));
	json_object_put(known);
	return EXIT_SUCCESS;
}
