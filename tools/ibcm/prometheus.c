// SPDX-License-Identifier: GPL-2.0
/* The statistics in Prometheus's text format. */

#include "prometheus.h"

/* Up to the last label, which the caller adds and closes */
void start_sample(const char *metric, json_object *port)
{
	printf("ibcm_%s{device=\"", metric);
	for (const char *at = string(port, "device"); *at; at++)
		printf(*at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
	putchar('"');
	if (member(port, "port"))
		printf(",port=\"%s\"", string(port, "port"));
}

void start_metric(const char *metric, const char *type, const char *help)
{
	printf("# HELP ibcm_%s %s\n# TYPE ibcm_%s %s\n", metric, help, metric, type);
}

/* Returns false unless ours is loaded. */
bool export_module(void)
{
	json_object *loaded = loaded_module();
	bool ours = is(loaded, "module", "ours");

	start_metric("up", "gauge", "Whether the ib_cm that is loaded is ours.");
	printf("ibcm_up{module=\"%s\"} %d\n", string(loaded, "module"), ours);
	json_object_put(loaded);
	return ours;
}

static void export_counters(json_object *ports)
{
	static const char *const metrics[][3] = {
		{ "tx_msgs", "message", "CM messages sent, with repeats." },
		{ "tx_retries", "message", "Repeats and answers to duplicates." },
		{ "rx_msgs", "message", "CM messages received." },
		{ "rx_duplicates", "message", "Messages received more than once." },
		{ "rx_errors", "cause", "Received messages that were dropped or refused." },
		{ "failures", "cause", "Timeouts, rejects and failed sends." },
		{ "tx_rejects", "reason", "REJs sent." },
		{ "rx_rejects", "reason", "REJs received." },
	};

	for (size_t m = 0; m < ARRAY_SIZE(metrics); m++) {
		struct words metric = words("%s_total", metrics[m][0]);

		start_metric(metric.text, "counter", metrics[m][2]);
		for (size_t i = 0; i < length(ports); i++) {
			json_object *group = member(member(element(ports, i), "counters"),
						    metrics[m][0]);

			json_object_object_foreach(group, name, count) {
				start_sample(metric.text, element(ports, i));
				printf(",%s=\"%s\"} %s\n", metrics[m][1], name,
				       json_object_get_string(count));
			}
		}
	}
	start_metric("pkey_violations", "gauge", "The HCA's count of packets with a wrong P_Key.");
	for (size_t i = 0; i < length(ports); i++) {
		if (!member(element(ports, i), "pkey_violations"))
			continue;
		start_sample("pkey_violations", element(ports, i));
		printf("} %s\n", string(element(ports, i), "pkey_violations"));
	}
}

/* Every scrape has the same bounds: powers of two, from 64 us to 134 s. */
static void export_histogram(json_object *port, const char *role, json_object *times)
{
	json_object *buckets = member(times, "buckets");
	uint64_t so_far = 0;
	size_t next = 0;

	for (uint64_t bound = 1 << 6; bound <= 1 << 27; bound *= 2) {
		for (; next < length(buckets) &&
		       number(element(buckets, next), "below_us") <= bound; next++)
			so_far += number(element(buckets, next), "count");
		start_sample("connect_seconds_bucket", port);
		printf(",role=\"%s\",le=\"%.6f\"} %" PRIu64 "\n", role, bound / 1e6, so_far);
	}
	start_sample("connect_seconds_bucket", port);
	printf(",role=\"%s\",le=\"+Inf\"} %s\n", role, string(times, "count"));
	start_sample("connect_seconds_sum", port);
	printf(",role=\"%s\"} %.6f\n", role, number(times, "sum_us") / 1e6);
	start_sample("connect_seconds_count", port);
	printf(",role=\"%s\"} %s\n", role, string(times, "count"));
}

static void export_percentiles(json_object *port, const char *role, json_object *times)
{
	for (size_t i = 0; number(times, "count") && i < PERCENTILES; i++) {
		start_sample("connect_percentile_seconds", port);
		printf(",role=\"%s\",percentile=\"%u\"} %.6f\n", role, percentiles[i].percent,
		       number(times, percentiles[i].name) / 1e6);
	}
}

static void export_times(json_object *ports,
			 void (*export)(json_object *port, const char *role, json_object *times))
{
	for (size_t i = 0; i < length(ports); i++) {
		json_object_object_foreach(member(element(ports, i), "connect_times"), role, times)
			export(element(ports, i), role, times);
	}
}

void print_prometheus(json_object *ports)
{
	export_counters(ports);
	start_metric("connect_seconds", "histogram", "From the REQ until established.");
	export_times(ports, export_histogram);
	start_metric("connect_percentile_seconds", "gauge",
		     "Percentiles of that time, since the port or the module came.");
	export_times(ports, export_percentiles);
	export_ids(ports);
	export_peers(ports);
}
