// SPDX-License-Identifier: GPL-2.0
/* The library's help with the client's own device and QP. */

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "ibcm_proxy.h"

/* Virtual functions may share a GUID, and a device may have been renamed. */
static struct ibv_device *find_device(struct ibv_device **list, const struct ibcm_proxy_event *event)
{
	struct ibv_device *found = NULL;

	for (; *list; list++)
		if (ibv_get_device_guid(*list) == event->device_guid &&
		    (!found || !strcmp(ibv_get_device_name(*list), event->text)))
			found = *list;
	return found;
}

struct ibv_context *ibcm_proxy_open_device(const struct ibcm_proxy_event *event)
{
	struct ibv_device **list = ibv_get_device_list(NULL), *device;
	struct ibv_context *context;
	int error;

	if (!list)
		return NULL;
	device = find_device(list, event);
	context = device ? ibv_open_device(device) : NULL;
	error = device ? errno : ENODEV;
	ibv_free_device_list(list);
	errno = error;
	return context;
}

static int move(struct ibv_qp *qp, struct ibv_qp_attr attr, enum ibv_qp_state state, int mask)
{
	attr.qp_state = state;
	errno = mask ? ibv_modify_qp(qp, &attr, mask) : EINVAL;
	return errno ? -1 : 0;
}

int ibcm_proxy_qp_to_init(struct ibv_qp *qp, const struct ibcm_proxy_event *event)
{
	return move(qp, event->qp_attr, IBV_QPS_INIT, event->init_mask);
}

int ibcm_proxy_qp_to_rts(struct ibv_qp *qp, const struct ibcm_proxy_event *event,
			 const struct ibcm_proxy_terms *terms)
{
	struct ibv_qp_attr attr = event->qp_attr;

	attr.max_rd_atomic = MIN(attr.max_rd_atomic, terms->initiator_depth);
	attr.max_dest_rd_atomic = MIN(attr.max_dest_rd_atomic, terms->responder_resources);
	if (!attr.max_dest_rd_atomic)
		attr.qp_access_flags &= ~(IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC);
	/* INIT again, since only now is it known which access the QP must grant. */
	return move(qp, attr, IBV_QPS_INIT, event->init_mask) ?:
	       move(qp, attr, IBV_QPS_RTR, event->rtr_mask) ?:
	       move(qp, attr, IBV_QPS_RTS, event->rts_mask);
}
