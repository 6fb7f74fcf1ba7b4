// SPDX-License-Identifier: GPL-2.0
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "loop.h"
#include "meter.h"

#define PORT		7471
#define RESOLVE_MS	2000
/* Just short of the stock module's first repeat */
#define STALL_NS	(4 * NS_PER_SECOND)
/* Longer than all its repeats */
#define PATIENCE_SECONDS	120

#define MAX_LATENCIES		16384

struct tally loop_tally;
unsigned int loop_hosts;
bool loop_has_qps;
long long loop_clock_offset_ns;

static struct rdma_event_channel *channel;
static struct sockaddr_in source, destination;
static LIST_HEAD(, end) servers;
static int population[STAGES];
static long long tally_start_ns, latencies[MAX_LATENCIES];
static _Atomic bool out_of_patience;

struct sockaddr_in loop_address(const char *text)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(PORT),
	};

	if (inet_pton(AF_INET, text, &address.sin_addr) != 1)
		errx(2, "'%s' is not an IPv4 address", text);
	return address;
}

static struct rdma_cm_id *bound_id(struct sockaddr_in address)
{
	struct rdma_cm_id *id;

	if (!channel)
		channel = rdma_create_event_channel();
	if (!channel)
		err(1, "rdma_create_event_channel");
	must(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	must(rdma_bind_addr(id, (struct sockaddr *)&address));
	return id;
}

void loop_open_client(const char *client_address, const char *server_address)
{
	source = loop_address(client_address);
	source.sin_port = 0;
	destination = loop_address(server_address);
	/* Or librdmacm would make a new PD whenever the last client is gone. */
	bound_id(source);
}

void loop_open_server(const char *server_address)
{
	must(rdma_listen(bound_id(loop_address(server_address)), 0));
}

void loop_start_tally(void)
{
	loop_tally = (struct tally){};
	tally_start_ns = meter_clock_ns();
}

static int compare_times(const void *a, const void *b)
{
	return (*(long long *)a > *(long long *)b) - (*(long long *)a < *(long long *)b);
}

struct latency loop_latency(void)
{
	unsigned int count = loop_tally.established;
	long long sum = 0;

	if (!count || count > MAX_LATENCIES)
		errx(1, "%u connects cannot be timed", count);
	qsort(latencies, count, sizeof(*latencies), compare_times);
	for (unsigned int i = 0; i < count; i++)
		sum += latencies[i];
	return (struct latency){
		sum / count, latencies[count / 2], latencies[count * 99 / 100], latencies[count - 1]
	};
}

static void note_established(const struct end *end)
{
	long long now = meter_clock_ns();

	latencies[loop_tally.established++ % MAX_LATENCIES] = now - end->began_ns;
	loop_tally.stalled += now - tally_start_ns >= STALL_NS;
}

/* A QPN that is still in use would make the connection look stale. */
static struct rdma_conn_param *fresh_param(void)
{
	static struct rdma_conn_param param = {
		.qp_num = 0x100,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};

	param.qp_num++;
	return &param;
}

/* It is the smallest there is, and all of a device share a CQ. */
static void add_qp(struct rdma_cm_id *id, bool is_server)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	static struct ibv_cq *cqs[2];

	if (!loop_has_qps)
		return;
	cqs[is_server] = cqs[is_server] ?: ibv_create_cq(id->verbs, 1, NULL, NULL, 0);
	attr.send_cq = cqs[is_server];
	attr.recv_cq = cqs[is_server];
	must(!attr.send_cq || rdma_create_qp(id, NULL, &attr));
}

static void move(struct end *end, enum stage stage)
{
	population[end->stage]--;
	population[stage]++;
	end->stage = stage;
}

static bool is_server(const struct end *end)
{
	return end->stage >= ACCEPTING;
}

static void destroy(struct end *end)
{
	bool server = is_server(end);

	if (end->id->qp)
		rdma_destroy_qp(end->id);
	must(rdma_destroy_id(end->id));
	move(end, GONE);
	if (server) {
		LIST_REMOVE(end, servers);
		free(end);
	}
}

static void accept_request(struct rdma_cm_id *id, long long began_ns)
{
	struct end *end = calloc(1, sizeof(*end));

	if (!end)
		err(1, "calloc");
	end->id = id;
	end->began_ns = began_ns;
	id->context = end;
	LIST_INSERT_HEAD(&servers, end, servers);
	move(end, ACCEPTING);
	add_qp(id, true);
	/* The client may have given up meanwhile. */
	if (rdma_accept(id, fresh_param()))
		destroy(end);
}

static void dispatch(struct rdma_cm_id *id, enum rdma_cm_event_type type,
		     int status, long long began_ns)
{
	struct end *end = id->context;

	switch (type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		must(rdma_resolve_route(id, RESOLVE_MS));
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		add_qp(id, false);
		move(end, RESOLVED);
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		accept_request(id, began_ns);
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		move(end, CONNECTED);
		if (rdma_establish(id))
			destroy(end);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		/* With a QP, librdmacm confirms a client's connection by itself. */
		move(end, is_server(end) ? ACCEPTED : CONNECTED);
		if (is_server(end))
			note_established(end);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		if (status)
			loop_tally.unanswered++;
		else if (is_server(end))
			must(rdma_disconnect(id));
		destroy(end);
		break;
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_REJECTED:
	case RDMA_CM_EVENT_CONNECT_ERROR:
		destroy(end);
		break;
	default:
		errx(1, "unexpected %s, status %d", rdma_event_str(type), status);
	}
}

/* Wait for an event and handle it, unless a signal comes first. */
static void handle_event(void)
{
	enum rdma_cm_event_type type;
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;
	long long began_ns = 0;
	int status;

	if (rdma_get_cm_event(channel, &event)) {
		if (errno != EINTR)
			err(1, "rdma_get_cm_event");
		return;
	}
	id = event->id;
	type = event->event;
	status = event->status;
	if (type == RDMA_CM_EVENT_CONNECT_REQUEST)
		memcpy(&began_ns, event->param.conn.private_data, sizeof(began_ns));
	must(rdma_ack_cm_event(event));
	dispatch(id, type, status, began_ns);
}

void loop_wait(enum stage stage)
{
	while (population[stage])
		handle_event();
}

void loop_wait_until(long long ns)
{
	struct pollfd file = { .fd = channel->fd, .events = POLLIN };
	long long left;

	while ((left = ns - meter_clock_ns()) > 0) {
		struct timespec time = { left / NS_PER_SECOND, left % NS_PER_SECOND };

		must(ppoll(&file, 1, &time, NULL) < 0);
		if (file.revents)
			handle_event();
	}
}

void loop_wait_readable(int fd)
{
	struct pollfd files[] = {
		{ .fd = fd, .events = POLLIN },
		{ .fd = channel->fd, .events = POLLIN },
	};

	for (;;) {
		must(poll(files, 2, -1) < 0);
		if (files[0].revents)
			return;
		handle_event();
	}
}

static void lose_patience(int number)
{
	out_of_patience = true;
}

/* Unlike poll(), a timer adds no work to each event. */
static timer_t start_patience(void)
{
	struct sigevent event = {
		.sigev_notify = SIGEV_SIGNAL,
		.sigev_signo = SIGUSR1,
	};
	/* It repeats, in case the signal came just before the loop slept. */
	struct itimerspec when = {
		.it_value.tv_sec = PATIENCE_SECONDS,
		.it_interval.tv_sec = 1,
	};
	struct sigaction action = { .sa_handler = lose_patience };
	timer_t timer;

	out_of_patience = false;
	must(sigaction(SIGUSR1, &action, NULL));
	must(timer_create(CLOCK_MONOTONIC, &event, &timer));
	must(timer_settime(timer, 0, &when, NULL));
	return timer;
}

void loop_wait_servers_closed(void)
{
	timer_t timer;

	if (LIST_EMPTY(&servers))
		return;
	timer = start_patience();
	while (!LIST_EMPTY(&servers) && !out_of_patience)
		handle_event();
	must(timer_delete(timer));
	for (; !LIST_EMPTY(&servers); loop_tally.kept++)
		destroy(LIST_FIRST(&servers));
}

void loop_resolve(struct end *clients, unsigned int count)
{
	for (struct end *end = clients; end < clients + count; end++) {
		struct sockaddr_in from = source;

		from.sin_addr.s_addr = htonl(ntohl(from.sin_addr.s_addr) +
					     (end - clients) % loop_hosts);
		must(rdma_create_id(channel, &end->id, end, RDMA_PS_TCP));
		must(rdma_resolve_addr(end->id, (struct sockaddr *)&from,
				       (struct sockaddr *)&destination,
				       RESOLVE_MS));
		move(end, RESOLVING);
	}
}

void loop_connect(struct end *clients, unsigned int count)
{
	for (struct end *end = clients; end < clients + count; end++) {
		long long began_ns = meter_clock_ns() + loop_clock_offset_ns;
		struct rdma_conn_param param = *fresh_param();

		param.private_data = &began_ns;
		param.private_data_len = sizeof(began_ns);
		move(end, CONNECTING);
		if (rdma_connect(end->id, &param))
			destroy(end);
	}
}

void loop_disconnect(struct end *clients, unsigned int count)
{
	for (struct end *end = clients; end < clients + count; end++) {
		if (end->stage != CONNECTED)
			continue;
		must(rdma_disconnect(end->id));
		move(end, DISCONNECTING);
	}
}
