// SPDX-License-Identifier: GPL-2.0
/* A client's handles, and its requests as calls of librdmacm. */

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "link.h"

#define MAX_TIMEOUT_MS	3600000

struct rdma_event_channel *channel;

static void *links;

bool has_links(void)
{
	return links;
}

static struct link *link_find(uint32_t handle)
{
	return node_find(&links, handle);
}

/* Returns NULL if the client has as many as it may. */
static struct link *link_add(uint32_t handle)
{
	return take_handle() ? node_add(&links, handle, sizeof(struct link)) : NULL;
}

/* The kernel's own backlog ends when we read the event, so it is kept here. */
struct link *link_add_request(struct link *listener, struct rdma_cm_id *id)
{
	static uint32_t count;
	bool counted = false;
	struct link *link;
	uint32_t handle;

	/* The policy may have changed since the listener began. */
	if (listener->nr_waiting >= listener->backlog || !policy_lets_listen(rdma_get_local_addr(id)) ||
	    !policy_count_connection(&counted, rdma_get_peer_addr(id)))
		return NULL;
	do
		handle = ++count | (IBCM_PROXY_MAX_HANDLE + 1U);
	while (link_find(handle));
	link = link_add(handle);
	if (!link) {
		policy_end_connection(&counted);
		return NULL;
	}
	*link = (struct link){
		handle, id, .listener = listener, .passive = true, .offer_due = true, .counted = true,
	};
	id->context = link;
	listener->nr_waiting++;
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
		policy_end_connection(&link->counted);
		node_remove(&links, link);
		note_answer(link);
		link->released = true;
		free_if_unused(link);
		return_handle();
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
	    !policy_lets_listen(rdma_get_local_addr(link->id)) || rdma_listen(link->id, 0))
		return -1;
	listening.is.local = link->id->route.addr.src_storage;
	tell(&listening);
	return 0;
}

static void tell_why_not(uint32_t handle, const char *action)
{
	if (*refusal)
		tell_failure(handle, errno, "%s", refusal);
	else
		tell_failure(handle, errno, "cannot %s: %m", action);
}

static void open_link(struct message *request)
{
	bool listens = request->is.type == LISTEN;
	uint32_t handle = request->is.handle;
	struct link *link = NULL;

	if (handle > IBCM_PROXY_MAX_HANDLE || link_find(handle))
		cut_off(EINVAL, "handle %u is in use, or not the client's to name", handle);
	if ((listens || policy_lets_connect(&request->is.remote)) &&
	    policy_lets_bind(&request->is.local))
		link = link_add(handle);
	if (!link || rdma_create_id(channel, &link->id, link, RDMA_PS_TCP) ||
	    (listens ? start_listening(link, request) : resolve(link, request)))
		tell_why_not(handle, listens ? "listen" : "resolve");
}

static bool may_offer(struct link *link, uint32_t qpn)
{
	struct rdma_cm_id *id = link->id;

	return (link->passive ? policy_lets_listen(rdma_get_local_addr(id)) :
				policy_lets_connect(rdma_get_peer_addr(id))) &&
	       owner_has_qp(ibv_get_device_index(id->verbs->device), id->port_num, qpn, true) &&
	       policy_count_connection(&link->counted, rdma_get_peer_addr(id));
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
	else if (!may_offer(link, request->qpn) ||
		 (terms->ece.vendor_id && rdma_set_local_ece(link->id, &terms->ece)) ||
		 (accepts ? rdma_accept(link->id, &param) : rdma_connect(link->id, &param)))
		tell_why_not(link->handle, accepts ? "accept" : "connect");
	else
		link->has_offered = true;
	if (link->has_offered)
		note_answer(link);
	else if (!link->passive)
		policy_end_connection(&link->counted);
}

static void serve_reject(struct link *link, const struct ibcm_proxy_terms *terms)
{
	if (rdma_reject(link->id, terms->data, terms->data_len)) {
		tell_failure(link->handle, errno, "cannot reject: %m");
		return;
	}
	note_answer(link);
	policy_end_connection(&link->counted);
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

	*refusal = '\0';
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
