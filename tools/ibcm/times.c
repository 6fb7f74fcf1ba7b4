// SPDX-License-Identifier: GPL-2.0
/* ibcm times: how long connects take for each service or peer, and where that time goes. */

#include <strings.h>

#include "peers.h"

/* They add up to the part "total". */
static const char *const parts[] = { "queue", "network", "remote_consumer", "local_consumer" };

static bool by_peer;

void parse_grouping(const char *text)
{
	by_peer = !strcasecmp(text, "peer");
	if (!by_peer && strcasecmp(text, "service"))
		errx(EXIT_USAGE, "'%s' is no grouping: give service or peer", words("%s", text).text);
}

static json_object *part_of(json_object *group, const char *name)
{
	return member(member(group, "parts"), name);
}

static struct words name_of(json_object *group)
{
	if (by_peer)
		return host(member(group, "remote"));
	if (member(group, "port_space"))
		return words("%s/%s", string(group, "port_space"), string(group, "service_port"));
	return words("%s", member(group, "service_id") ? string(group, "service_id") : "others");
}

/* Returns the group that @times belongs in, adding it if need be. */
static json_object *group_for(json_object *groups, json_object *times)
{
	static const char *const shared[][5] = {
		{ "service_id", "port_space", "service_port", "role" },
		{ "device", "port", "remote", "role" },
	};
	struct words key = words("%s %s %s", string(times, "role"), name_of(times).text,
				 by_peer ? place(times).text : "");
	json_object *group = child(groups, key.text, json_type_object);

	for (const char *const *name = shared[by_peer]; *name; name++)
		copy_member(group, times, *name);
	return group;
}

static uint64_t end_of(json_object *buckets, size_t index)
{
	return index < length(buckets) ? number(element(buckets, index), "below_us") : UINT64_MAX;
}

/* Both are in order and lack their empty buckets, and so does the result. */
static json_object *merged(json_object *ours, json_object *theirs)
{
	json_object *all = json_object_new_array(), *bucket;
	size_t i = 0, j = 0;

	while (i < length(ours) || j < length(theirs)) {
		uint64_t our_end = end_of(ours, i), their_end = end_of(theirs, j);

		bucket = our_end <= their_end ? element(ours, i++) : element(theirs, j++);
		if (our_end == their_end)
			add_number(bucket, "count", number(element(theirs, j++), "count"));
		json_object_array_add(all, json_object_get(bucket));
	}
	return all;
}

static void add_to_group(json_object *times, void *groups)
{
	json_object *sums = child(group_for(groups, times), "parts", json_type_object);
	json_object *sent = member(times, "parts");

	for (size_t i = 0; i < length(sent); i++) {
		json_object *part = element(sent, i);
		json_object *sum = child(sums, string(part, "name"), json_type_object);

		add_number(sum, "sum_us", number(part, "sum_us"));
		set(sum, "buckets", merged(member(sum, "buckets"), member(part, "buckets")));
	}
}

static void sum_up(json_object *group)
{
	const char *largest = parts[0];

	add_percentiles(part_of(group, "total"));
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		add_percentiles(part_of(group, parts[i]));
		if (number(part_of(group, parts[i]), "sum_us") >
		    number(part_of(group, largest), "sum_us"))
			largest = parts[i];
	}
	set_number(group, "count", number(part_of(group, "total"), "count"));
	set_string(group, "mostly", largest);
}

static int compare_groups(const void *one, const void *other)
{
	static const char *const names[] = { "p99_us", "p50_us", "sum_us", NULL };
	json_object *const *first = one, *const *second = other;

	return compare_numbers(part_of(*first, "total"), part_of(*second, "total"), names);
}

static void add_row(struct table *table, json_object *group)
{
	json_object *total = part_of(group, "total");
	uint64_t sum = number(total, "sum_us"), count = number(group, "count");
	uint64_t most = number(part_of(group, string(group, "mostly")), "sum_us");

	if (by_peer)
		add_cell(table, place(group).text);
	add_cell(table, name_of(group).text);
	add_cell(table, string(group, "role"));
	add_cell(table, string(group, "count"));
	add_cell(table, duration(sum / (count ?: 1)).text);
	add_cell(table, duration(number(total, "p50_us")).text);
	add_cell(table, duration(number(total, "p90_us")).text);
	add_cell(table, duration(number(total, "p99_us")).text);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		json_object *part = part_of(group, parts[i]);

		add_cell(table, words("%s/%s", duration(number(part, "p50_us")).text,
				      duration(number(part, "p99_us")).text).text);
	}
	add_cell(table, words("%s (%.0f%%)", string(group, "mostly"), 100.0 * most / (sum ?: 1)).text);
}

static void print_groups(json_object *groups)
{
	const char *const titles[] = {
		"Device", by_peer ? "Peer" : "Service", "Role", "Count", "Mean", "p50", "p90", "p99",
		"Queue", "Network", "Remote", "Local", "Mostly", NULL
	};
	struct table table;

	begin_table(&table, by_peer ? titles : titles + 1);
	for (size_t i = 0; i < length(groups); i++)
		add_row(&table, element(groups, i));
	print_table(&table);
	if (length(groups))
		printf("%sThe four parts are p50/p99. Remote and Local are the consumers.%s\n",
		       paint(FAINT), paint(PLAIN));
}

int run_times(void)
{
	json_object *by_key = new_object(), *groups = json_object_new_array();
	struct json_object_iter each;

	dump(IB_CM_NL_CMD_GET_TIMES, add_to_group, by_key);
	json_object_object_foreachC(by_key, each) {
		sum_up(each.val);
		json_object_array_add(groups, json_object_get(each.val));
	}
	json_object_put(by_key);
	json_object_array_sort(groups, compare_groups);
	if (options.json)
		print_json(groups);
	else
		print_groups(groups);
	json_object_put(groups);
	return EXIT_SUCCESS;
}
