// SPDX-License-Identifier: GPL-2.0
/* Prometheus's series of peers. All are counted, but only the worst have series of their own. */

#include "prometheus.h"

#define MAX_PEERS	32

static const struct metric {
	const char *name, *type, *member;
	double unit;
	bool adds_up;		/* Otherwise the worst of the peers with one name speaks for all. */
	const char *help;
} metrics[] = {
	{ "peer_connections", "gauge", "connections", 1, true, "Established connections." },
	{ "peer_held_requests", "gauge", "held", 1, true, "Requests that wait for the window." },
	{ "peer_rtt_seconds", "gauge", "rtt_us", 1e-6, false, "The round trip." },
	{ "peer_repeat_ratio", "gauge", "repeat_percent", 1e-2, false,
	  "Repeats for each of the latest requests and fences." },
	{ "peer_requests_total", "counter", "requests", 1, true, "Requests sent, without repeats." },
	{ "peer_repeats_total", "counter", "repeated", 1, true, "Repeats of requests." },
	{ "peer_failures_total", "counter", "failures", 1, true, "Failures of any cause." },
	{ "peer_timeouts_total", "counter", "timeouts", 1, true, "Failures that are timeouts." },
	{ "peer_connects_total", "counter", "connects", 1, true, "Handshakes completed." },
};

static void export_healths(json_object *ports, json_object *peers)
{
	json_object *counts = new_object();

	for (size_t i = 0; i < length(peers); i++)
		add_number(child(counts, place(element(peers, i)).text, json_type_object),
			   string(element(peers, i), "health"), 1);
	start_metric("peers", "gauge", "All peers, by health.");
	for (size_t i = 0; i < length(ports); i++) {
		json_object *port = element(ports, i), *count = member(counts, place(port).text);

		for (enum health health = 0; health < HEALTHS; health++) {
			start_sample("peers", port);
			printf(",health=\"%s\"} %" PRIu64 "\n", health_names[health],
			       number(count, health_names[health]));
		}
	}
	json_object_put(counts);
}

static struct words labels_of(json_object *peer)
{
	return words("%s %s", place(peer).text, host(member(peer, "remote")).text);
}

/* Round trips have no say, or healthy peers would come and go with each scrape. */
static int compare_steadily(const void *one, const void *other)
{
	json_object *const *first = one, *const *second = other;

	return compare_troubles(one, other) ?: strcmp(labels_of(*first).text, labels_of(*second).text);
}

/* Returns them by their labels. Two series with the same labels would fail the whole scrape. */
static json_object *worst_of(json_object *peers)
{
	json_object *worst = new_object();

	json_object_array_sort(peers, compare_steadily);
	for (size_t i = 0; i < length(peers); i++) {
		json_object *peer = element(peers, i), *twin = member(worst, labels_of(peer).text);

		set_number(peer, "connects", 0);
		/* The sums below would change the verdict. */
		set_number(peer, "verdict", health_of(peer));
		if (!twin && json_object_object_length(worst) < MAX_PEERS)
			set(worst, labels_of(peer).text, json_object_get(peer));
		for (size_t m = 0; twin && m < ARRAY_SIZE(metrics); m++)
			if (metrics[m].adds_up)
				add_number(twin, metrics[m].member, number(peer, metrics[m].member));
	}
	return worst;
}

static void add_times(json_object *times, void *worst)
{
	json_object *peer = member(worst, labels_of(times).text), *parts = member(times, "parts");

	for (size_t i = 0; peer && i < length(parts); i++) {
		json_object *part = element(parts, i);

		if (is(part, "name", "total")) {
			add_percentiles(part);
			add_number(peer, "connects", number(part, "count"));
		} else {
			add_number(child(peer, "parts", json_type_object), string(part, "name"),
				   number(part, "sum_us"));
		}
	}
}

/* An address has nothing in it that needs escaping. */
static void start_peer_sample(const char *metric, json_object *peer)
{
	start_sample(metric, peer);
	printf(",peer=\"%s\"", host(member(peer, "remote")).text);
}

static void export_metric(json_object *worst, const struct metric *metric)
{
	struct json_object_iter peer;

	start_metric(metric->name, metric->type, metric->help);
	json_object_object_foreachC(worst, peer) {
		if (!member(peer.val, metric->member))
			continue;
		start_peer_sample(metric->name, peer.val);
		printf("} %.*f\n", metric->unit < 1 ? 6 : 0,
		       number(peer.val, metric->member) * metric->unit);
	}
}

static void export_each_health(json_object *worst)
{
	struct json_object_iter peer;

	start_metric("peer_health", "gauge", "0 is ok, 1 lossy, 2 silent and 3 unreachable.");
	json_object_object_foreachC(worst, peer) {
		start_peer_sample("peer_health", peer.val);
		printf("} %s\n", string(peer.val, "verdict"));
	}
}

static void export_parts(json_object *worst)
{
	struct json_object_iter peer;

	start_metric("peer_connect_seconds_total", "counter", "The time of handshakes, by part.");
	json_object_object_foreachC(worst, peer) {
		json_object_object_foreach(child(peer.val, "parts", json_type_object), part, us) {
			start_peer_sample("peer_connect_seconds_total", peer.val);
			printf(",part=\"%s\"} %.6f\n", part, json_object_get_uint64(us) / 1e6);
		}
	}
}

void export_peers(json_object *ports)
{
	json_object *peers = get_peers(), *worst;

	export_healths(ports, peers);
	worst = worst_of(peers);
	dump(IB_CM_NL_CMD_GET_TIMES, add_times, worst);
	export_each_health(worst);
	for (size_t m = 0; m < ARRAY_SIZE(metrics); m++)
		export_metric(worst, &metrics[m]);
	export_parts(worst);
	json_object_put(worst);
	json_object_put(peers);
}
