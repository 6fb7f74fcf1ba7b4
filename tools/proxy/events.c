// SPDX-License-Identifier: GPL-2.0
/* The events of librdmacm, as the client gets them. */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "link.h"

/* The protocol has no alternate path, so a peer's offer of one is passed over. */
#define ALTERNATE_PATH	(IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE)

bool begins_connection(uint32_t event)
{
	return event == RDMA_CM_EVENT_CONNECT_REQUEST;
}

/* UNREACHABLE also comes for a connection that lives on. */
bool ends_connection(uint32_t event)
{
	return event == RDMA_CM_EVENT_DISCONNECTED || event == RDMA_CM_EVENT_REJECTED ||
	       event == RDMA_CM_EVENT_CONNECT_ERROR || event == RDMA_CM_EVENT_DEVICE_REMOVAL;
}

int steps_after(uint32_t event)
{
	if (event == RDMA_CM_EVENT_CONNECT_REQUEST || event == RDMA_CM_EVENT_CONNECT_RESPONSE)
		return 3;
	return event == RDMA_CM_EVENT_ROUTE_RESOLVED ? 1 : event == RDMA_CM_EVENT_ADDR_RESOLVED ? 0 : -1;
}

static int get_attributes(struct rdma_cm_id *id, enum ibv_qp_state state,
			  struct ibv_qp_attr *attr, uint32_t *mask)
{
	int bits = 0, err;

	*attr = (struct ibv_qp_attr){ .qp_state = state };
	err = rdma_init_qp_attr(id, attr, &bits);
	*mask = bits & ~ALTERNATE_PATH;
	return err;
}

static int describe_ends(struct rdma_cm_id *id, struct ibcm_proxy_event *to)
{
	/* On iWARP the kernel drives the QP itself. */
	if (!id->verbs || id->verbs->device->transport_type != IBV_TRANSPORT_IB) {
		errno = id->verbs ? EOPNOTSUPP : ENODEV;
		return -1;
	}
	to->local = id->route.addr.src_storage;
	to->remote = id->route.addr.dst_storage;
	to->device_guid = ibv_get_device_guid(id->verbs->device);
	snprintf(to->text, sizeof(to->text), "%s", ibv_get_device_name(id->verbs->device));
	return get_attributes(id, IBV_QPS_INIT, &to->qp_attr, &to->init_mask);
}

static void copy_data(const struct rdma_conn_param *from, struct ibcm_proxy_terms *to)
{
	to->data_len = MIN(from->private_data_len, IBCM_PROXY_MAX_DATA);
	if (to->data_len)
		memcpy(to->data, from->private_data, to->data_len);
}

/* The three steps take different attributes, so one struct holds them all. */
static int describe_offer(const struct rdma_cm_event *event, struct ibcm_proxy_event *to)
{
	const struct rdma_conn_param *offer = &event->param.conn;
	struct ibv_qp_attr *attr = &to->qp_attr, init, rts;
	struct ibv_device_attr device;

	if (get_attributes(event->id, IBV_QPS_INIT, &init, &to->init_mask) ||
	    get_attributes(event->id, IBV_QPS_RTR, attr, &to->rtr_mask) ||
	    get_attributes(event->id, IBV_QPS_RTS, &rts, &to->rts_mask) ||
	    rdma_get_remote_ece(event->id, &to->terms.ece))
		return -1;
	errno = ibv_query_device(event->id->verbs, &device);
	if (errno)
		return -1;

	attr->qp_access_flags = init.qp_access_flags;
	attr->pkey_index = init.pkey_index;
	attr->port_num = init.port_num;
	attr->sq_psn = rts.sq_psn;
	attr->timeout = rts.timeout;
	attr->retry_cnt = rts.retry_cnt;
	attr->rnr_retry = rts.rnr_retry;
	attr->max_rd_atomic = MIN(rts.max_rd_atomic, device.max_qp_init_rd_atom);
	attr->max_dest_rd_atomic = MIN(attr->max_dest_rd_atomic, device.max_qp_rd_atom);

	to->terms.responder_resources = attr->max_dest_rd_atomic;
	to->terms.initiator_depth = attr->max_rd_atomic;
	to->terms.retry_count = offer->retry_count;
	to->terms.rnr_retry_count = offer->rnr_retry_count;
	copy_data(offer, &to->terms);
	return 0;
}

/* Returns false if the request is turned down, and its id is to go. */
static bool pass_on_request(const struct rdma_cm_event *event)
{
	struct link *listener = event->listen_id->context;
	struct message message = { .is = { IBCM_PROXY_REQUEST, .listener = listener->handle } };
	struct link *link = NULL;

	if (!describe_ends(event->id, &message.is) && !describe_offer(event, &message.is))
		link = link_add_request(listener, event->id);
	if (!link)
		return false;
	message.is.handle = link->handle;
	tell(&message);
	return true;
}

static const char *trouble(enum rdma_cm_event_type type)
{
	switch (type) {
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return "cannot resolve the address";
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return "cannot resolve the route";
	case RDMA_CM_EVENT_UNREACHABLE:
		return "the peer does not answer";
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return "the device has gone";
	default:
		return "cannot connect";
	}
}

/* Returns an errno, and leaves @to without a type if the client need not know. */
static int translate(const struct rdma_cm_event *event, struct link *link,
		     struct ibcm_proxy_event *to)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		/* librdmacm takes a node GUID of 0 for no device, and would then crash. */
		errno = ENODEV;
		return !event->id->verbs || rdma_resolve_route(event->id, link->timeout_ms) ? errno : 0;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		to->type = IBCM_PROXY_RESOLVED;
		link->offer_due = !describe_ends(event->id, to);
		return link->offer_due ? 0 : errno;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		to->type = IBCM_PROXY_RESPONSE;
		return describe_offer(event, to) ? errno : 0;
	case RDMA_CM_EVENT_ESTABLISHED:
		to->type = IBCM_PROXY_ESTABLISHED;
		return 0;
	case RDMA_CM_EVENT_REJECTED:
		to->type = IBCM_PROXY_REJECTED;
		to->status = event->status;
		copy_data(&event->param.conn, &to->terms);
		return 0;
	case RDMA_CM_EVENT_DISCONNECTED:
		to->type = IBCM_PROXY_DISCONNECTED;
		return 0;
	case RDMA_CM_EVENT_ADDR_CHANGE:
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		return 0;
	default:
		return abs(event->status) ?: ENODEV;
	}
}

static void pass_on(const struct rdma_cm_event *event)
{
	struct link *link = event->id->context;
	struct message message = { .is.handle = link->handle };
	int error = translate(event, link, &message.is);

	if (ends_connection(event->event))
		policy_end_connection(&link->counted);
	if (error)
		tell_failure(link->handle, error, "%s: %s", trouble(event->event), strerror(error));
	else if (message.is.type)
		tell(&message);
}

void serve_event(void)
{
	struct rdma_cm_id *unwanted = NULL;
	struct rdma_cm_event *event;

	if (rdma_get_cm_event(channel, &event)) {
		/* The request just served may have released the event's id. */
		if (errno == EAGAIN)
			return;
		cut_off(errno, "the daemon cannot read rdma_cm: %m");
	}
	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		pass_on(event);
	else if (!pass_on_request(event))
		unwanted = event->id;
	rdma_ack_cm_event(event);
	/* That rejects it. */
	if (unwanted)
		rdma_destroy_id(unwanted);
}
