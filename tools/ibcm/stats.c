// SPDX-License-Identifier: GPL-2.0
/* ibcm stats: each port's counters and connect times. */

#include "prometheus.h"

#define GROUP_PREFIX	"cm_"

const struct percentile percentiles[PERCENTILES] = {
	{ "p50_us", 50 }, { "p90_us", 90 }, { "p99_us", 99 }, { "max_us", 100 },
};

/* A percentile is the upper end of its bucket, and so a little too high. */
void add_percentiles(json_object *times)
{
	json_object *buckets = child(times, "buckets", json_type_array);
	uint64_t total = 0, so_far = 0;
	size_t next = 0;

	for (size_t i = 0; i < length(buckets); i++)
		total += number(element(buckets, i), "count");
	set_number(times, "count", total);
	for (size_t i = 0; i < length(buckets); i++) {
		so_far += number(element(buckets, i), "count");
		for (; next < PERCENTILES &&
		       so_far * 100 >= total * percentiles[next].percent; next++)
			set_number(times, percentiles[next].name,
				   number(element(buckets, i), "below_us"));
	}
}

/* The kernel sends lists. People and programs want to look things up by name. */
static json_object *by_name(json_object *sent)
{
	json_object *counters = member(sent, "counters"), *times = member(sent, "connect_times");
	json_object *port = new_object(), *groups, *texts;

	set_string(port, "device", string(sent, "device"));
	set_number(port, "port", number(sent, "port"));
	groups = child(port, "counters", json_type_object);
	texts = child(port, "reason_texts", json_type_object);
	for (size_t i = 0; i < length(counters); i++) {
		json_object *counter = element(counters, i);
		const char *name = string(counter, member(counter, "name") ? "name" : "reason");

		set_number(child(groups, string(counter, "group") + strlen(GROUP_PREFIX),
				 json_type_object), name, number(counter, "count"));
		if (member(counter, "reason_text"))
			set_string(texts, name, string(counter, "reason_text"));
	}
	child(groups, "rx_rejects", json_type_object);
	child(groups, "tx_rejects", json_type_object);
	for (size_t i = 0; i < length(times); i++) {
		json_object *one = json_object_get(element(times, i));

		add_percentiles(one);
		set(child(port, "connect_times", json_type_object), string(one, "role"), one);
	}
	if (member(sent, "pkey_violations"))
		set_number(port, "pkey_violations", number(sent, "pkey_violations"));
	return port;
}

static void print_messages(json_object *groups)
{
	static const char *const columns[] = { "tx_msgs", "tx_retries", "rx_msgs", "rx_duplicates" };

	printf("  %-10s %12s %12s %12s %12s\n", "Message", "sent", "repeats", "received",
	       "duplicates");
	json_object_object_foreach(member(groups, "tx_msgs"), name, sent) {
		if (!json_object_get_uint64(sent) && !number(member(groups, "rx_msgs"), name))
			continue;
		printf("  %-10s", upper(name).text);
		for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
			printf(" %12s", string(member(groups, columns[i]), name));
		putchar('\n');
	}
}

static void print_causes(json_object *port, const char *group, const char *title)
{
	json_object *texts = member(port, "reason_texts");

	json_object_object_foreach(member(member(port, "counters"), group), name, count) {
		if (json_object_get_uint64(count))
			printf("  %s%s %s%s: %s%s\n", paint(YELLOW), title, name,
			       member(texts, name) ? words(" (%s)", string(texts, name)).text : "",
			       json_object_get_string(count), paint(PLAIN));
	}
}

static void print_times(json_object *times, const char *title)
{
	if (!number(times, "count"))
		return;
	printf("  %s: %s, within", title, string(times, "count"));
	for (size_t i = 0; i < PERCENTILES; i++)
		printf(" %s (%u%%)", duration(number(times, percentiles[i].name)).text,
		       percentiles[i].percent);
	putchar('\n');
}

static void print_port(json_object *port)
{
	json_object *times = member(port, "connect_times");

	printf("%s%s%s\n", paint(BOLD), place(port).text, paint(PLAIN));
	print_messages(member(port, "counters"));
	print_times(member(times, "active"), "Connects");
	print_times(member(times, "passive"), "Accepts");
	print_causes(port, "failures", "Failed,");
	print_causes(port, "rx_errors", "Dropped or refused,");
	print_causes(port, "tx_rejects", "Sent REJ");
	print_causes(port, "rx_rejects", "Received REJ");
	if (number(port, "pkey_violations"))
		printf("  Dropped by the HCA for their P_Key: %s\n", string(port, "pkey_violations"));
}

static void collect(json_object *sent, void *ports)
{
	json_object_array_add(ports, by_name(sent));
}

int run_stats(void)
{
	json_object *ports;

	if (options.json && options.prometheus)
		errx(EXIT_USAGE, "give -j or prometheus, not both");
	/* A scrape that failed would leave the old figures in place, and raise no alert. */
	if (options.prometheus && !export_module())
		return EXIT_SUCCESS;
	ports = json_object_new_array();
	dump(IB_CM_NL_CMD_GET_PORT, collect, ports);
	if (options.json) {
		print_json(ports);
	} else if (options.prometheus) {
		print_prometheus(ports);
	} else {
		for (size_t i = 0; i < length(ports); i++)
			print_port(element(ports, i));
		remark_on_sick_peers();
	}
	json_object_put(ports);
	return EXIT_SUCCESS;
}
