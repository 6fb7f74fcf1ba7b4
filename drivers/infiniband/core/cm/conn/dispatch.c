// SPDX-License-Identifier: GPL-2.0
/* A received message goes to its id, gets a new id, or is refused. */

#include <rdma/ib_cache.h>

#include "dispatch.h"
#include "engine.h"
#include "listen.h"
#include "p2p.h"
#include "params.h"
#include "port/device.h"
#include "port/path_rec.h"
#include "port/record.h"
#include "remote_ids.h"
#include "stock_trace.h"

/* No id takes @pkt. @ari goes into the REJ, if that is the answer. */
static void refuse_packet(struct cm_packet *pkt, enum cm_cause cause, const union ib_gid *ari)
{
	struct cm_settings settings = cm_read_settings();
	struct cm_effects fx;

	cm_refuse(&pkt->msg, cause, &settings, &fx);
	if (cm_is_observed())
		cm_stock_trace_refusal(&pkt->msg, cause, &fx);
	cm_record_packet(pkt, fx.cause, fx.send ? &fx.msg : NULL);
	if (ari) {
		fx.msg.info = ari;
		fx.msg.info_len = sizeof(*ari);
	}
	if (fx.send)
		cm_packet_answer(pkt, &fx.msg, fx.cause);
}

/* The sender has lost the connection @old, whose QP is in its REQ or REP. */
static noinline_for_stack void close_stale_connection(struct cm_packet *pkt, struct cm_id *old)
{
	struct cm_id_input input = { .in.type = CM_IN_STALE, .pkt = pkt };
	struct cm_id_result result;

	cm_id_step(old, &input, &result);
	/* The peer's old address may be dead. At the new one it confirms at once. */
	if (result.superseded && result.fx.send == CM_SEND_REQUEST && pkt->msg.type == CM_MSG_REQ) {
		cm_packet_answer(pkt, &result.fx.msg, CM_CAUSE_DUPLICATE);
		cm_packet_send_answer(pkt);
	}
}

static void refuse_stale(struct cm_packet *pkt, struct cm_id *old)
{
	close_stale_connection(pkt, old);
	refuse_packet(pkt, CM_CAUSE_STALE, NULL);
}

static void record_result(struct cm_packet *pkt, const struct cm_id_result *result)
{
	const struct cm_effects *fx = &result->fx;

	if (result->recorded)
		cm_count_cause(&pkt->port->counters, pkt->msg.type, fx->cause);
	else
		cm_record_packet(pkt, fx->cause, fx->send == CM_SEND_ANSWER ? &fx->msg : NULL);
}

/* A LAP gives only what may differ between the paths of a connection. */
static struct cm_path *path_from_lap(struct cm_packet *pkt, struct cm_id *id)
{
	struct sa_path_rec rec;

	if (pkt->port->dev != id->dev)
		return ERR_PTR(-EINVAL);
	spin_lock_irq(&id->lock);
	pkt->msg.service_id = id->conn.service_id;
	pkt->msg.pkey = id->conn.pkey;
	pkt->msg.mtu = id->conn.mtu;
	spin_unlock_irq(&id->lock);

	cm_path_rec_alternate(pkt, &rec);
	return cm_path_alloc(id->dev, &rec);
}

/* The protocol itself refuses a LAP without a path, if it is for this connection. */
static enum cm_cause prepare_lap(struct cm_id *id, struct cm_id_input *input)
{
	struct cm_packet *pkt = input->pkt;
	struct cm_path *path;

	/* Each LAP draws an APR, and one connection can take any number. */
	if (cm_tx_is_full(pkt->port))
		return CM_CAUSE_BACKLOG_FULL;
	path = path_from_lap(pkt, id);
	if (path == ERR_PTR(-ENOMEM))
		return CM_CAUSE_NO_MEMORY;
	pkt->msg.alternate.present = !IS_ERR(path);
	input->alt_path = IS_ERR(path) ? NULL : path;
	input->in.digest = cm_packet_digest(pkt);
	return CM_CAUSE_NONE;
}

static noinline_for_stack void give_to_id(struct cm_packet *pkt, struct cm_id *id)
{
	struct cm_id_input input = {
		.in = { .type = CM_IN_MESSAGE, .msg = &pkt->msg },
		.pkt = pkt,
	};
	enum cm_cause cause = pkt->msg.type == CM_MSG_LAP ? prepare_lap(id, &input) : 0;
	struct cm_id_result result;
	struct cm_id *old;

	if (cause) {
		cm_record_packet(pkt, cause, NULL);
		return;
	}
	cm_id_step(id, &input, &result);
	cm_path_free(input.alt_path);
	if (result.fx.cause != CM_CAUSE_STALE) {
		record_result(pkt, &result);
		return;
	}
	old = cm_remote_find_qpn(&pkt->msg, result.stale_qpn);
	if (old) {
		refuse_stale(pkt, old);
		cm_id_put(old);
	}
}

/* Returns false, with @pkt refused, if a path is of no use to us. */
static bool init_req_paths(struct cm_packet *pkt, struct cm_id_input *input)
{
	struct cm_device *dev = pkt->port->dev;
	struct sa_path_rec rec;
	union ib_gid gid;
	int err;

	err = cm_path_init_from_req(input->path, pkt);
	if (err) {
		bool readable = !rdma_query_gid(dev->ibdev, pkt->port->num, 0, &gid);

		refuse_packet(pkt,
			      err == -ENOENT ? CM_CAUSE_BAD_PKEY : CM_CAUSE_BAD_GID,
			      readable ? &gid : NULL);
		return false;
	}
	if (!pkt->msg.alternate.present)
		return true;

	cm_path_rec_alternate(pkt, &rec);
	input->alt_path = pkt->port->roce ? ERR_PTR(-EOPNOTSUPP) :
					  cm_path_alloc(dev, &rec);
	if (!IS_ERR(input->alt_path))
		return true;

	err = PTR_ERR(input->alt_path);
	input->alt_path = NULL;
	cm_path_rec_primary(pkt, &rec);
	refuse_packet(pkt,
		      err == -ENOMEM ? CM_CAUSE_NO_MEMORY : CM_CAUSE_BAD_ALT_PATH,
		      &rec.sgid);
	return false;
}

/* The child takes a reference to @listener, until its first event is handled. */
static void make_child(struct cm_listener *listener, struct cm_id_input *input)
{
	struct cm_packet *pkt = input->pkt;
	struct cm_device *dev = pkt->port->dev;
	struct cm_id *child = cm_id_create(dev->ibdev, dev);
	struct cm_id_result result;

	if (!child) {
		cm_record_packet(pkt, CM_CAUSE_NO_MEMORY, NULL);
		return;
	}
	/* The backlog will say when its turn has come. */
	spin_lock_irq(&child->lock);
	child->delivering = true;
	child->owner = cm_owner_get(listener->unclaimed);
	spin_unlock_irq(&child->lock);
	if (cm_id_step(child, input, &result)) {
		/* Another port has just admitted a copy. A repeat will settle it. */
		record_result(pkt, &result);
		cm_id_destroy(child, 0);
		return;
	}
	cm_id_get(listener->id);
	child->parent = listener;
	cm_backlog_add(&listener->backlog, child);
}

static noinline_for_stack void give_to_p2p_id(struct cm_id *p2p, struct cm_id_input *input)
{
	struct cm_id_result result;

	cm_id_step(p2p, input, &result);
	record_result(input->pkt, &result);
}

static noinline_for_stack void admit_request(struct cm_packet *pkt, u32 digest)
{
	struct cm_path path = {};
	struct cm_id_input input = {
		.in = { .msg = &pkt->msg, .digest = digest },
		.pkt = pkt,
		.path = &path,
	};
	struct cm_id *p2p = pkt->msg.type == CM_MSG_REQ ? cm_p2p_find(pkt) : NULL;
	struct cm_listener *listener = cm_listener_get(pkt->port->dev->ibdev, pkt->msg.service_id);
	struct cm_receivers receivers = {
		.p2p = p2p,
		.listener = listener,
		.listener_is_full = listener && (cm_backlog_is_full(&listener->backlog) ||
						 cm_tx_is_full(pkt->port)),
	};
	enum cm_cause cause = cm_admit(&receivers, &input.in);

	if (cause) {
		refuse_packet(pkt, cause, NULL);
	} else if (pkt->msg.type == CM_MSG_SIDR_REQ) {
		cm_path_init_from_reply(&path, pkt);
		make_child(listener, &input);
	} else if (init_req_paths(pkt, &input)) {
		if (p2p)
			give_to_p2p_id(p2p, &input);
		else
			make_child(listener, &input);
	}
	cm_path_release(&path);
	cm_path_free(input.alt_path);
	if (listener)
		cm_id_put(listener->id);
	if (p2p)
		cm_id_put(p2p);
}

/* The port calls this for each message. A REQ or SIDR_REQ already has its reply address. */
void cm_dispatch(struct cm_packet *pkt)
{
	const struct cm_msg *msg = &pkt->msg;
	u32 digest = cm_msg_is_opening(msg) ? cm_packet_digest(pkt) : 0;
	enum cm_match_kind match = CM_MATCH_NONE;
	struct cm_id *id;

	if (msg->type == CM_MSG_LAP && pkt->port->roce) {
		cm_record_packet(pkt, CM_CAUSE_UNSUPPORTED, NULL);
		return;
	}
	if (cm_msg_names_sender(msg))
		match = cm_remote_match(pkt, digest, &id);
	else
		id = cm_id_find(cm_msg_addressee(msg));

	if (match == CM_MATCH_REPLAY)
		cm_record_packet(pkt, CM_CAUSE_DUPLICATE, NULL);
	else if (match == CM_MATCH_STALE)
		refuse_stale(pkt, id);
	else if (id)
		give_to_id(pkt, id);
	else if (cm_msg_is_opening(msg))
		admit_request(pkt, digest);
	else
		refuse_packet(pkt, CM_CAUSE_NO_CONNECTION, NULL);
	if (id)
		cm_id_put(id);
}
