// SPDX-License-Identifier: GPL-2.0
/* ibcm selftest serve is the other end of another host's test. */

#include <errno.h>
#include <infiniband/ib.h>

#include "answer.h"
#include "caller.h"
#include "selftest.h"

#define MAX_GUESTS	256

/* A request that has been accepted */
struct guest {
	struct ibv_cq *cq;
	bool talks;
};

static unsigned int nr_guests;

/* A @port of 0 lets the kernel choose. Returns the port. */
static uint16_t listen_on(struct rdma_event_channel *channel, enum rdma_port_space space,
			  sa_family_t family, uint16_t port)
{
	struct sockaddr_storage any = { .ss_family = family };
	struct rdma_cm_id *id;
	int only = 1;

	if (family == AF_IB)
		((struct sockaddr_ib *)&any)->sib_sid_mask =
			htobe64(port ? UINT64_MAX : RDMA_IB_IP_PS_MASK);
	set_port(&any, space, port);
	if (rdma_create_id(channel, &id, NULL, space) ||
	    rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &only, sizeof(only)) ||
	    rdma_bind_addr(id, (struct sockaddr *)&any) || rdma_listen(id, MAX_GUESTS))
		errx(EXIT_FAILURE, "cannot listen on port %u: %s", port,
		     errno == EADDRNOTAVAIL ? "it is taken" : strerror(errno));
	return be16toh(rdma_get_src_port(id));
}

static void dismiss(struct rdma_cm_id *id)
{
	struct guest *guest = id->context;

	if (id->qp)
		ibv_destroy_qp(id->qp);
	if (guest && guest->cq)
		ibv_destroy_cq(guest->cq);
	nr_guests -= !!guest;
	free(guest);
	rdma_destroy_id(id);
}

static bool prepare(struct rdma_cm_id *id, enum listener listener)
{
	struct guest *guest = calloc(1, sizeof(*guest));

	if (!guest)
		return false;
	id->context = guest;
	nr_guests++;
	guest->talks = listener == TALKS;
	guest->cq = ibv_create_cq(id->verbs, 2, NULL, NULL, 0);
	return guest->cq && !make_qp(id, NULL, guest->cq, listener);
}

/* Returns whether there is now a connection. */
static bool take_request(const struct rdma_cm_event *event)
{
	struct rdma_cm_id *id = event->id;
	struct data request;
	bool connects;

	if (!read_request(event, &request) || nr_guests == MAX_GUESTS)
		return false;
	connects = id->ps == RDMA_PS_TCP && request.listener != REJECTS;
	if ((!connects || prepare(id, request.listener)) && !answer_request(id, request))
		return connects;
	warn("cannot answer a request");
	return false;
}

/* Returns whether the event's id stays. */
static bool take_event(const struct rdma_cm_event *event)
{
	const struct guest *guest = event->id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return take_request(event);
	if (!guest)
		return true;
	if (event->event == RDMA_CM_EVENT_ESTABLISHED)
		return !guest->talks || !send_empty_message(event->id->qp);
	if (event->event == RDMA_CM_EVENT_DISCONNECTED)
		rdma_disconnect(event->id);
	return false;
}

int serve_selftest(void)
{
	/* The last is asked first, and the one for AF_IB would also take requests by IP. */
	static const sa_family_t families[] = { AF_IB, AF_INET6, AF_INET };
	const struct filter *filter = &options.filter;
	struct rdma_event_channel *channel;
	uint16_t port = filter->port;
	struct rdma_cm_event *event;

	if (options.peer_name || filter->device || filter->local.count)
		errx(EXIT_USAGE, "\"selftest serve\" listens everywhere, and takes only a port");
	channel = open_channel(EXIT_FAILURE);
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		port = listen_on(channel, RDMA_PS_TCP, families[i], port);
		if (families[i] != AF_IB)
			listen_on(channel, RDMA_PS_UDP, families[i], SIDR_PORT(port));
	}
	warnx("on the other host, run \"ibcm selftest THIS-HOST port %u\". Ctrl-C ends this.", port);
	while (!rdma_get_cm_event(channel, &event)) {
		struct rdma_cm_id *id = event->id;
		bool stays = take_event(event);

		rdma_ack_cm_event(event);
		if (!stays)
			dismiss(id);
	}
	err(EXIT_FAILURE, "cannot read rdma_cm");
}
