// SPDX-License-Identifier: GPL-2.0
/*
 * ibcm ping: does a CM answer there, and how fast?
 *
 * A ping is a SIDR_REQ for UDP port 0, where nobody can listen. So the peer's CM refuses it by
 * itself. A Get of ClassPortInfo would not do: the MAD layer answers that without any CM.
 */

#include <errno.h>
#include <unistd.h>

#include "caller.h"

/* As with ping, 1 means that nothing has answered. */
#define EXIT_ERROR	2

struct summary {
	uint64_t sent, received, least_us, most_us, sum_us;
};

/* These mean that this host cannot even try. */
static void exit_if_local(int error)
{
	if (error == ENETUNREACH || error == ENODEV || error == EADDRNOTAVAIL || error == EINVAL)
		errx(EXIT_ERROR, "no RDMA device leads to %s (%s): see \"ip route get\" and \"rdma link\"",
		     options.peer_name, strerror(error));
}

static void check_device(const struct rdma_cm_id *id)
{
	const char *name = ibv_get_device_name(id->verbs->device);
	const struct filter *filter = &options.filter;

	if (filter->device && (strcmp(name, filter->device) ||
			       (filter->device_port && filter->device_port != id->port_num)))
		errx(EXIT_ERROR, "the route leaves by %s/%u: choose another with \"local ADDRESS\"",
		     words("%s", name).text, id->port_num);
}

/* Returns NULL if it is answered, and otherwise what has happened. */
static const char *ping_on(struct rdma_cm_id *id, const struct route *route, uint64_t *us)
{
	int error = resolve(id, route, 0, options.timeout_us / 1000);
	struct rdma_conn_param nothing = {};
	struct rdma_cm_event *event;
	uint64_t start;
	bool answered;

	/* The subnet manager's "no such path" comes as EINVAL. */
	if (!id->verbs)
		exit_if_local(error);
	if (error)
		return id->verbs ? "no path" : "the address does not resolve";
	check_device(id);
	start = now_us();
	if (rdma_connect(id, &nothing))
		return "cannot send";
	event = await_event(id->channel, start + options.timeout_us);
	*us = now_us() - start;
	answered = event && event->status >= 0;
	if (event)
		rdma_ack_cm_event(event);
	return answered ? NULL : "no answer";
}

static void print_ping(uint64_t sequence, const char *problem, uint64_t us)
{
	json_object *line = new_object();

	set_number(line, "sequence", sequence);
	if (problem)
		set_string(line, "problem", problem);
	else
		set_number(line, "time_us", us);
	if (options.json)
		print_json(line);
	else if (problem)
		printf("%s: seq=%" PRIu64 " %s\n", options.peer_name, sequence, problem);
	else
		printf("CM at %s: seq=%" PRIu64 " time=%.3f ms\n", options.peer_name, sequence,
		       us / 1e3);
	fflush(stdout);
	json_object_put(line);
}

static void ping_once(struct rdma_event_channel *channel, const struct route *route,
		      struct summary *summary)
{
	struct rdma_cm_id *id;
	const char *problem;
	uint64_t us = 0;

	if (rdma_create_id(channel, &id, NULL, RDMA_PS_UDP))
		err(EXIT_ERROR, "cannot create an id");
	problem = ping_on(id, route, &us);
	rdma_destroy_id(id);
	if (problem && is_interrupted())
		return;
	print_ping(++summary->sent, problem, us);
	if (problem)
		return;
	if (!summary->received++ || us < summary->least_us)
		summary->least_us = us;
	if (us > summary->most_us)
		summary->most_us = us;
	summary->sum_us += us;
}

static void print_summary(const struct summary *summary)
{
	uint64_t mean = summary->sum_us / (summary->received ?: 1);
	json_object *line = new_object();

	set_number(line, "sent", summary->sent);
	set_number(line, "received", summary->received);
	if (summary->received) {
		set_number(line, "min_us", summary->least_us);
		set_number(line, "mean_us", mean);
		set_number(line, "max_us", summary->most_us);
	}
	if (options.json)
		print_json(line);
	else
		printf("\n%" PRIu64 " sent, %" PRIu64 " answered, %.0f%% lost\n", summary->sent,
		       summary->received,
		       100.0 * (summary->sent - summary->received) / (summary->sent ?: 1));
	if (!options.json && summary->received)
		printf("rtt min/avg/max = %.3f/%.3f/%.3f ms\n", summary->least_us / 1e3, mean / 1e3,
		       summary->most_us / 1e3);
	json_object_put(line);
}

int run_ping(void)
{
	struct rdma_event_channel *channel;
	struct summary summary = {};
	struct route route;

	if (!options.peer_name)
		errx(EXIT_USAGE, "ping whom? Give a host, an IP address, a GID, a GUID or a LID");
	channel = open_channel(EXIT_ERROR);
	route = route_to_peer();
	catch_interrupts();
	while (!is_interrupted()) {
		uint64_t next = now_us() + options.interval_us, now;

		ping_once(channel, &route, &summary);
		if (summary.sent == options.count && options.count)
			break;
		now = now_us();
		if (now < next && !is_interrupted())
			usleep(next - now);
	}
	rdma_destroy_event_channel(channel);
	print_summary(&summary);
	return summary.received ? EXIT_SUCCESS : EXIT_FAILURE;
}
