// SPDX-License-Identifier: GPL-2.0
/* ibcm peers: a line for each peer, worst first. */

#include <sys/wait.h>
#include <unistd.h>

#include "peers.h"

/* One or two repeats, such as a slow consumer draws, stay below this. */
#define LOSSY_PERCENT	5
#define MAX_REMARKS	3

const char *const health_names[HEALTHS] = { "ok", "lossy", "silent", "unreachable" };

enum health health_of(json_object *peer)
{
	bool repeats_much = number(peer, "repeat_percent") >= LOSSY_PERCENT;

	if (is(peer, "liveness", "unreachable"))
		return HEALTH_UNREACHABLE;
	if (is(peer, "liveness", "silent"))
		return HEALTH_SILENT;
	/* Only a connected peer is probed, so liveness misses one that has never answered. */
	if (!member(peer, "rtt_us") && !number(peer, "connections") &&
	    (repeats_much || number(peer, "timeouts")))
		return HEALTH_SILENT;
	return repeats_much ? HEALTH_LOSSY : HEALTH_OK;
}

static void collect(json_object *peer, void *peers)
{
	set_string(peer, "health", health_names[health_of(peer)]);
	json_object_array_add(peers, json_object_get(peer));
}

/* Returns an array of those that pass the filter, oldest first. */
json_object *get_peers(void)
{
	json_object *peers = json_object_new_array();

	dump(IB_CM_NL_CMD_GET_PEER, collect, peers);
	return peers;
}

int compare_health(json_object *one, json_object *other)
{
	return (int)health_of(other) - (int)health_of(one);
}

/* The greater comes first, by the first of @names in which they differ. @names ends with NULL. */
int compare_numbers(json_object *one, json_object *other, const char *const *names)
{
	for (; *names; names++) {
		uint64_t first = number(one, *names), second = number(other, *names);

		if (first != second)
			return first > second ? -1 : 1;
	}
	return 0;
}

/* This and the next are for json_object_array_sort(). */
int compare_troubles(const void *one, const void *other)
{
	static const char *const names[] = { "repeat_percent", "held", "timeouts", "failures", NULL };
	json_object *const *first = one, *const *second = other;

	return compare_health(*first, *second) ?: compare_numbers(*first, *second, names);
}

int compare_peers(const void *one, const void *other)
{
	static const char *const names[] = { "rtt_us", "connections", NULL };
	json_object *const *first = one, *const *second = other;

	return compare_troubles(one, other) ?: compare_numbers(*first, *second, names);
}

static enum colour colour_of(json_object *peer)
{
	static const enum colour colours[HEALTHS] = { GREEN, YELLOW, RED, RED };

	return colours[health_of(peer)];
}

void begin_peer_row(struct table *table, json_object *peer)
{
	add_cell(table, host(member(peer, "remote")).text);
	add_coloured_cell(table, colour_of(peer), string(peer, "health"));
	add_cell(table, place(peer).text);
	add_cell(table, host(member(peer, "local")).text);
	add_cell(table, string(peer, "connections"));
	add_cell(table, member(peer, "rtt_us") ? duration(number(peer, "rtt_us")).text : "");
}

void end_peer_row(struct table *table, json_object *peer)
{
	add_cell(table, words("%s%%", string(peer, "repeat_percent")).text);
	add_cell(table, string(peer, "held"));
	add_cell(table, string(peer, "liveness"));
}

static void print_peers(json_object *peers)
{
	static const char *const titles[] = {
		"Peer", "Health", "Device", "Local", "Conns", "RTT", "Requests", "Failures",
		"Repeats", "Lately", "Queue", "Liveness", NULL
	};
	struct table table;

	begin_table(&table, titles);
	for (size_t i = 0; i < length(peers); i++) {
		json_object *peer = element(peers, i);

		begin_peer_row(&table, peer);
		add_cell(&table, string(peer, "requests"));
		add_cell(&table, string(peer, "failures"));
		add_cell(&table, string(peer, "repeated"));
		end_peer_row(&table, peer);
	}
	print_table(&table);
}

int run_peers(void)
{
	json_object *peers = get_peers();

	json_object_array_sort(peers, compare_peers);
	if (options.json)
		print_json(peers);
	else
		print_peers(peers);
	json_object_put(peers);
	return EXIT_SUCCESS;
}

static void remark_on(json_object *peer)
{
	printf("%sPeer %s on %s is %s", paint(colour_of(peer)), host(member(peer, "remote")).text,
	       place(peer).text, string(peer, "health"));
	if (health_of(peer) == HEALTH_LOSSY)
		printf(": %s repeats for each 100 requests lately", string(peer, "repeat_percent"));
	printf(".%s\n", paint(PLAIN));
}

static void print_remarks(void)
{
	const struct filter asked = options.filter;
	json_object *peers;
	size_t sick = 0;

	/* A peer has no port, id or cause, and may still be the reason for what is asked about. */
	options.filter = (struct filter){
		.device = asked.device, .device_port = asked.device_port, .local = asked.local,
		.local_guid = asked.local_guid, .local_lid = asked.local_lid,
		.peer = asked.peer, .guid = asked.guid, .lid = asked.lid,
	};
	options.filter.local.port = 0;
	options.filter.peer.port = 0;
	peers = get_peers();
	json_object_array_sort(peers, compare_peers);
	for (; sick < length(peers) && health_of(element(peers, sick)) != HEALTH_OK; sick++)
		if (sick < MAX_REMARKS)
			remark_on(element(peers, sick));
	if (sick > MAX_REMARKS)
		printf("\"ibcm peers\" shows these and %zu more.\n", sick - MAX_REMARKS);
	else if (sick)
		puts("\"ibcm peers\" shows more.");
	json_object_put(peers);
}

/* A dump that is refused, or that an older module lacks, ends its process. So a mute child asks. */
void remark_on_sick_peers(void)
{
	pid_t child;

	if (options.json || fflush(stdout))
		return;
	child = fork();
	if (child > 0)
		waitpid(child, NULL, 0);
	if (child)
		return;
	if (freopen("/dev/null", "w", stderr))
		print_remarks();
	exit(EXIT_SUCCESS);
}
