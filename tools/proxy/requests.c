// SPDX-License-Identifier: GPL-2.0
/* A client's handles, and its requests as calls of librdmacm. */

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon.h"

#define MAX_TIMEOUT_MS	3600000

struct rdma_event_channel *channel;

static void *links;
static unsigned int nr_links;

static int compare(const void *left, const void *right)
{
	const struct link *a = left, *b = right;

	return (a->handle > b->handle) - (a->handle < b->handle);
}

static struct link *link_find(uint32_t handle)
{
	struct link **found = tfind(&(struct link){ handle }, &links, compare);

	return found ? *found : NULL;
}

/* Returns NULL if the client has as many as it may. */
static struct link *link_add(uint32_t handle)
{
	struct link *link;

	if (nr_links >= options.max_handles)
		return NULL;
	link = calloc(1, sizeof(*link));
	if (link)
		link->handle = handle;
	if (!link || !tsearch(link, &links, compare))
		cut_off(ENOMEM, "the daemon is out of memory");
	nr_links++;
	return link;
}

/* The kernel's own backlog ends when we read the event, so it is kept here. */
struct link *link_add_request(struct link *listener)
{
	static uint32_t count;
	struct link *link;
	uint32_t handle;

	do
		handle = ++count | (IBCM_PROXY_MAX_HANDLE + 1U);
	while (link_find(handle));
	link = listener->nr_waiting < listener->backlog ? link_add(handle) : NULL;
	if (link) {
		link->passive = true;
		link->offer_due = true;
		link->listener = listener;
		listener->nr_waiting++;
	}
	return link;
}

static void free_if_unused(struct link *link)
{
	if (link->released && !link->nr_waiting)
		free(link);
}

static void note_answer(struct link *link)
{
	link->offer_due = false;
	if (!link->listener)
		return;
	link->listener->nr_waiting--;
	free_if_unused(link->listener);
	link->listener = NULL;
}

/* Even a handle that was refused, so that the client can treat them all alike */
static void serve_release(uint32_t handle)
{
	struct link *link = link_find(handle);

	if (link) {
		if (link->id)
			rdma_destroy_id(link->id);
		tdelete(link, &links, compare);
		note_answer(link);
		link->released = true;
		free_if_unused(link);
		nr_links--;
	}
	tell(&(struct message){ .is = { IBCM_PROXY_RELEASED, handle } });
}

static int resolve(struct link *link, struct message *request)
{
	struct sockaddr *local = (struct sockaddr *)&request->is.local;

	link->timeout_ms = MIN(request->timeout_ms, MAX_TIMEOUT_MS);
	return rdma_resolve_addr(link->id, local->sa_family ? local : NULL,
				 (struct sockaddr *)&request->is.remote, link->timeout_ms);
}

static int start_listening(struct link *link, struct message *request)
{
	struct message listening = { .is = { IBCM_PROXY_LISTENING, link->handle } };

	link->backlog = request->backlog ?: options.max_handles;
	if (rdma_bind_addr(link->id, (struct sockaddr *)&request->is.local) ||
	    rdma_listen(link->id, 0))
		return -1;
	listening.is.local = link->id->route.addr.src_storage;
	tell(&listening);
	return 0;
}

static void open_link(struct message *request)
{
	/* It is in the same place in both families. A server may trust a caller for it. */
	unsigned int port = ntohs(((struct sockaddr_in *)&request->is.local)->sin_port);
	bool listens = request->is.type == LISTEN;
	uint32_t handle = request->is.handle;
	struct link *link;

	if (!handle || handle > IBCM_PROXY_MAX_HANDLE || link_find(handle))
		cut_off(EINVAL, "handle %u is in use, or not the client's to name", handle);
	if (port && port < IPPORT_RESERVED && !options.allowed_ports[port]) {
		tell_failure(handle, EACCES, "port %u needs the daemon's --allow-port", port);
		return;
	}
	link = link_add(handle);
	if (!link)
		tell_failure(handle, EMFILE, "a client may have %u handles", options.max_handles);
	else if (rdma_create_id(channel, &link->id, link, RDMA_PS_TCP) ||
		 (listens ? start_listening(link, request) : resolve(link, request)))
		tell_failure(handle, errno, "cannot %s: %m", listens ? "listen" : "resolve");
}

static void serve_offer(struct link *link, struct message *request)
{
	struct ibcm_proxy_terms *terms = &request->is.terms;
	struct rdma_conn_param param = {
		.private_data = terms->data,
		.private_data_len = terms->data_len,
		.responder_resources = terms->responder_resources,
		.initiator_depth = terms->initiator_depth,
		.flow_control = 1,
		.retry_count = terms->retry_count,
		.rnr_retry_count = terms->rnr_retry_count,
		.srq = !!request->srq,
		.qp_num = request->qpn,
	};
	bool accepts = request->is.type == ACCEPT;

	if (!link->offer_due || accepts != link->passive)
		tell_failure(link->handle, EINVAL, "the handle has no %s to answer",
			     accepts ? "REQUEST" : "RESOLVED");
	else if (!owner_has_qp(link->id, request->qpn))
		tell_failure(link->handle, EPERM,
			     "QP %u is not an RC QP of the client's process, in INIT or later on %s port %u",
			     request->qpn, ibv_get_device_name(link->id->verbs->device),
			     link->id->port_num);
	else if ((terms->ece.vendor_id && rdma_set_local_ece(link->id, &terms->ece)) ||
		 (accepts ? rdma_accept(link->id, &param) : rdma_connect(link->id, &param)))
		tell_failure(link->handle, errno, "cannot %s: %m", accepts ? "accept" : "connect");
	else
		link->has_offered = true;
	if (link->has_offered)
		note_answer(link);
}

static void serve_reject(struct link *link, const struct ibcm_proxy_terms *terms)
{
	if (rdma_reject(link->id, terms->data, terms->data_len))
		tell_failure(link->handle, errno, "cannot reject: %m");
	else
		note_answer(link);
}

static void serve_establish(struct link *link)
{
	/* The kernel reports it to the passive side only. */
	if (link->passive ? rdma_notify(link->id, IBV_EVENT_COMM_EST) && errno != EISCONN :
			    rdma_establish(link->id))
		tell_failure(link->handle, errno, "cannot establish: %m");
	else if (!link->passive)
		tell(&(struct message){ .is = { IBCM_PROXY_ESTABLISHED, link->handle } });
}

void serve_request(struct message *request)
{
	uint32_t handle = request->is.handle;
	struct link *link = link_find(handle);
	uint16_t type = request->is.type;

	if (type < RESOLVE || type > ACCEPT)
		cut_off(EBADMSG, "message %#x is not a request", type);
	if (!handle)
		cut_off(EINVAL, "0 is not a handle");

	if (type == RESOLVE || type == LISTEN)
		open_link(request);
	else if (type == RELEASE)
		serve_release(handle);
	else if (!link || !link->id || !link->id->verbs)
		tell_failure(handle, EBADF, "handle %u is no connection", handle);
	else if (type == CONNECT || type == ACCEPT)
		serve_offer(link, request);
	else if (type == REJECT)
		serve_reject(link, &request->is.terms);
	else if (!link->has_offered)
		tell_failure(handle, ENOTCONN, "handle %u has neither connected nor accepted", handle);
	else if (type == ESTABLISH)
		serve_establish(link);
	else if (rdma_disconnect(link->id))
		tell_failure(handle, errno, "cannot disconnect: %m");
}
