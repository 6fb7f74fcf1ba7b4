// SPDX-License-Identifier: GPL-2.0
/* Prometheus's gauges of connections and listeners. */

#include "prometheus.h"

/* Filters know these groups of states by the same names. */
static const char *const states[] = { "connecting", "established", "closing" };

/* Listeners are counted for their device, and all others for their port. */
static void count_id(json_object *id, void *counts)
{
	json_object *count;

	if (is(id, "state", "listen")) {
		count = child(child(counts, "devices", json_type_object), string(id, "device"),
			      json_type_object);
		add_number(count, "listeners", 1);
		add_number(count, "queued_requests", number(id, "backlog"));
		return;
	}
	count = child(child(counts, "ports", json_type_object), place(id).text, json_type_object);
	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		options.filter.state = states[i];
		add_number(count, states[i], passes_filter(id));
	}
	options.filter.state = NULL;
}

/* A listener is on all ports of its device, and those come one after another. */
static void export_listeners(json_object *ports, json_object *counts, const char *metric,
			     const char *help)
{
	const char *previous = "";

	start_metric(metric, "gauge", help);
	for (size_t i = 0; i < length(ports); i++) {
		const char *name = string(element(ports, i), "device");
		json_object *device;

		if (!strcmp(name, previous))
			continue;
		previous = name;
		device = new_object();
		set_string(device, "device", name);
		start_sample(metric, device);
		printf("} %" PRIu64 "\n", number(member(counts, name), metric));
		json_object_put(device);
	}
}

void export_ids(json_object *ports)
{
	json_object *counts = new_object();

	dump(IB_CM_NL_CMD_GET_CONNECTION, count_id, counts);
	start_metric("connections", "gauge", "Connections and lookups, by group of states.");
	for (size_t i = 0; i < length(ports); i++) {
		json_object *port = element(ports, i);
		json_object *count = member(member(counts, "ports"), place(port).text);

		for (size_t s = 0; s < ARRAY_SIZE(states); s++) {
			start_sample("connections", port);
			printf(",state=\"%s\"} %" PRIu64 "\n", states[s], number(count, states[s]));
		}
	}
	export_listeners(ports, member(counts, "devices"), "listeners", "Ids that listen.");
	export_listeners(ports, member(counts, "devices"), "queued_requests",
			 "Requests that wait for a listener's handler.");
	json_object_put(counts);
}
