// SPDX-License-Identifier: GPL-2.0
/* Judging a received REQ or SIDR_REQ, and making an id for a new one. */

#include <rdma/ib_cache.h>

#include "id.h"

/* Returns false, with @pkt refused, if a path is of no use to us. */
static bool init_req_paths(struct cm_packet *pkt, struct cm_job *job)
{
	struct cm_device *dev = pkt->port->dev;
	struct sa_path_rec rec;
	union ib_gid gid;
	int err;

	err = cm_path_init_from_req(job->path, pkt);
	if (err) {
		bool readable = !rdma_query_gid(dev->ibdev, pkt->port->num, 0,
						&gid);

		cm_rx_refuse(pkt,
			     err == -ENOENT ? CM_CAUSE_BAD_PKEY : CM_CAUSE_BAD_GID,
			     readable ? &gid : NULL);
		return false;
	}
	if (!pkt->msg.alternate.present)
		return true;

	cm_path_rec_alternate(pkt, &rec);
	job->alt_path = pkt->port->roce ? ERR_PTR(-EOPNOTSUPP) :
					  cm_path_alloc(dev, &rec);
	if (!IS_ERR(job->alt_path))
		return true;

	err = PTR_ERR(job->alt_path);
	job->alt_path = NULL;
	cm_path_rec_primary(pkt, &rec);
	cm_rx_refuse(pkt,
		     err == -ENOMEM ? CM_CAUSE_NO_MEMORY : CM_CAUSE_BAD_ALT_PATH,
		     &rec.sgid);
	return false;
}

/* Returns NULL if the request is refused or dropped. */
static struct cm_id *make_child(struct cm_job *job)
{
	struct cm_packet *pkt = job->pkt;
	struct cm_device *dev = pkt->port->dev;
	struct cm_id *child;

	if (pkt->msg.type == CM_MSG_SIDR_REQ)
		cm_path_init_from_reply(job->path, pkt);
	else if (!init_req_paths(pkt, job))
		return NULL;

	child = cm_id_create(dev->ibdev, dev);
	if (!child) {
		cm_packet_note(pkt, CM_CAUSE_NO_MEMORY);
		return NULL;
	}
	/* The listener will say when its turn has come. */
	spin_lock_irq(&child->lock);
	child->delivering = true;
	spin_unlock_irq(&child->lock);
	if (!cm_id_run(child, job))
		return child;

	/* Another port has just admitted its rival. A repeat will settle it. */
	cm_packet_note(pkt, job->fx.cause);
	cm_id_destroy(child, 0);
	return NULL;
}

static bool admit_new(struct cm_packet *pkt, u32 digest)
{
	bool sidr = pkt->msg.type == CM_MSG_SIDR_REQ;
	struct cm_path path = {};
	struct cm_job job = {
		.in.type = sidr ? CM_IN_NEW_SIDR_REQ : CM_IN_NEW_REQ,
		.in.msg = &pkt->msg,
		.in.digest = digest,
		.pkt = pkt,
		.path = &path,
	};
	struct cm_listener *listener;
	struct cm_id *child = NULL;

	listener = cm_listener_get(pkt->port->dev->ibdev, pkt->msg.service_id);
	if (!listener) {
		cm_rx_refuse(pkt, CM_CAUSE_NO_LISTENER, NULL);
		return false;
	}
	if (cm_listener_is_full(listener) || cm_tx_is_full(pkt->port))
		cm_packet_note(pkt, CM_CAUSE_BACKLOG_FULL);
	else
		child = make_child(&job);
	cm_path_release(&path);
	cm_path_free(job.alt_path);

	if (child)
		cm_listener_add_child(listener, child);
	else
		cm_listener_put(listener);
	return child;
}

/* Puts @id, whose peer-to-peer REQ has crossed with @pkt. */
static bool admit_rival(struct cm_packet *pkt, u32 digest, struct cm_id *id)
{
	struct cm_path path = {};
	struct cm_job job = {
		.in = { .type = CM_IN_RIVAL_REQ, .msg = &pkt->msg, .digest = digest },
		.pkt = pkt,
		.path = &path,
	};

	if (init_req_paths(pkt, &job)) {
		cm_id_run(id, &job);
		if (job.pkt)
			cm_packet_note(pkt, job.fx.cause);
	}
	cm_path_release(&path);
	cm_path_free(job.alt_path);
	cm_id_put(id);
	return !job.pkt;
}

/* @pkt has its reply address. Returns true if it has become an event. */
bool cm_admit(struct cm_packet *pkt)
{
	u32 digest = cm_packet_digest(pkt);
	struct cm_msg *msg = &pkt->msg;
	struct cm_id *known;

	if (cm_remote_recall(pkt, digest, &known)) {
		if (known)
			return cm_rx_to_id(pkt, known);
		cm_packet_note(pkt, CM_CAUSE_DUPLICATE);
		return false;
	}
	if (msg->type == CM_MSG_REQ) {
		if (cm_rx_refuse_stale(pkt, msg->qpn))
			return false;
		known = cm_suitor_find(pkt);
	}
	return known ? admit_rival(pkt, digest, known) : admit_new(pkt, digest);
}
