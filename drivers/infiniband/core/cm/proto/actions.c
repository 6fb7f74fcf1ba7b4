// SPDX-License-Identifier: GPL-2.0
/* An action does what a rule of the state table needs beyond a change of state. */

#include <linux/errno.h>
#include <linux/minmax.h>

#include "linger.h"
#include "liveness.h"
#include "retry.h"
#include "timing.h"

/* A consumer's values count as the peer will see them. */
#define QPN_MASK	GENMASK(23, 0)
#define PSN_MASK	GENMASK(23, 0)
#define TIMEOUT_MASK	GENMASK(4, 0)
#define RETRY_MASK	GENMASK(2, 0)

/*
 * Each attempt on an id has its own transaction id, so that a late answer to
 * an earlier one can be told from an answer to this one.
 */
static u64 own_tid(const struct cm_conn *conn, const struct cm_input *in)
{
	return (u64)in->local->hi_tid << 32 |
	       (u32)(conn->local_id + conn->attempts);
}

static void forget_attempt(struct cm_conn *conn)
{
	*conn = (struct cm_conn){
		.state = conn->state,
		.local_id = conn->local_id,
		.attempts = conn->attempts,
		.has_queried = conn->has_queried,
		.retry = conn->retry,
	};
}

static void start_attempt(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	forget_attempt(conn);
	conn->attempts++;
	conn->service_id = in->msg->service_id;
	conn->pkey = in->msg->pkey;
	conn->max_retries = in->msg->max_retries;
	conn->tid = own_tid(conn, in);
	fx->msg.tid = conn->tid;
	fx->msg.service_id = conn->service_id;
	fx->msg.remote_id = 0;
	fx->paths = CM_PATHS_NEW;
}

/* Our QP's values come from the REQ or REP that we send. */
static void set_local_qp(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	conn->local_qpn = in->msg->qpn & QPN_MASK;
	conn->local_psn = in->msg->psn & PSN_MASK;
	conn->responder_resources = in->msg->responder_resources;
	conn->initiator_depth = in->msg->initiator_depth;
	fx->msg.ca_guid = in->local->ca_guid;
}

/* The remote QP's values come from the peer's REQ or REP. */
static void set_remote_qp(struct cm_conn *conn, const struct cm_msg *msg)
{
	conn->remote_id = msg->local_id;
	conn->remote_guid = cm_msg_sender(msg);
	conn->has_guid = msg->ca_guid;
	conn->remote_qpn = msg->qpn;
	conn->remote_psn = msg->psn;
	conn->responder_resources = msg->initiator_depth;
	conn->initiator_depth = msg->responder_resources;
	conn->rnr_retry_count = msg->rnr_retry_count;
}

/* Returns the path's timeout until a REP tells the peer's ACK delay. */
static u8 set_path_timeout(struct cm_wire_path *path, const struct cm_local *local)
{
	u8 timeout = cm_path_timeout(path->packet_life_time);

	if (!path->present)
		return 0;
	path->ack_timeout = cm_ack_timeout(local->ack_delay, timeout);
	return timeout;
}

static u8 path_timeout_of(const struct cm_wire_path *path)
{
	return path->present ? cm_path_timeout(path->packet_life_time) : 0;
}

void cm_act_send_req(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	struct cm_msg *req = &fx->msg;

	start_attempt(conn, in, fx);
	conn->peer_to_peer = in->peer_to_peer;
	conn->reuses_qpn = in->closings && cm_linger_has_qpn(in->closings, req->qpn & QPN_MASK);
	conn->transport = req->transport;
	conn->mtu = req->mtu;
	conn->retry_count = req->retry_count & RETRY_MASK;
	conn->ack_timeout = set_path_timeout(&req->primary, in->local);
	conn->alt_ack_timeout = set_path_timeout(&req->alternate, in->local);
	conn->own_timeout = req->remote_timeout & TIMEOUT_MASK;
	conn->interval_ms = 2 * cm_timeout_ms(req->primary.packet_life_time) +
			    cm_timeout_ms(conn->own_timeout);
	set_local_qp(conn, in, fx);

	/* An XRC initiator has no responder. */
	if (conn->transport == CM_TRANSPORT_XRC) {
		req->responder_resources = 0;
		req->retry_count = 0;
		req->rnr_retry_count = 0;
		req->srq = 0;
	}
}

void cm_act_new_req(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	const struct cm_msg *req = in->msg;

	set_remote_qp(conn, req);
	conn->passive = true;
	conn->tid = req->tid;
	conn->service_id = req->service_id;
	conn->pkey = req->pkey;
	conn->transport = req->transport;
	conn->mtu = req->mtu;
	conn->retry_count = req->retry_count;
	conn->ack_timeout = path_timeout_of(&req->primary);
	conn->alt_ack_timeout = path_timeout_of(&req->alternate);
	conn->peer_timeout = req->remote_timeout;
	conn->own_timeout = req->local_timeout;
	conn->interval_ms = cm_timeout_ms(conn->own_timeout);
	conn->max_retries = req->max_retries;
	conn->request_digest = in->digest;
	fx->paths = CM_PATHS_NEW;
}

/* Our peer-to-peer REQ has lost: nothing of it remains. */
void cm_act_yield(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	forget_attempt(conn);
	cm_act_new_req(conn, in, fx);
}

void cm_act_send_rep(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	struct cm_msg *rep = &fx->msg;

	set_local_qp(conn, in, fx);
	rep->ack_delay = in->local->ack_delay;
	/* No message tells us the active side's ACK delay, so we take it to be like ours. */
	conn->peer_ack_delay = rep->ack_delay;

	/* An XRC target has no requester. */
	if (conn->transport == CM_TRANSPORT_XRC) {
		rep->eecn = rep->qpn;
		rep->qpn = 0;
		rep->initiator_depth = 0;
		rep->flow_control = 0;
		rep->srq = 1;
	}
}

void cm_act_rx_rep(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	const struct cm_msg *rep = in->msg;

	set_remote_qp(conn, rep);
	if (conn->transport == CM_TRANSPORT_XRC)
		conn->remote_qpn = rep->eecn;
	cm_liveness_connected(conn, in, fx);
	conn->doubles_rtu = cm_recovery_doubles_rtu(conn, in);
	conn->peer_ack_delay = rep->ack_delay;
	conn->ack_timeout = cm_ack_timeout(rep->ack_delay, conn->ack_timeout);
	if (conn->alt_ack_timeout)
		conn->alt_ack_timeout = cm_ack_timeout(rep->ack_delay, conn->alt_ack_timeout);
}

/* Nothing answers an MRA, RTU, DREP or APR: a duplicate shows its loss. */
void cm_act_save(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	conn->saved_type = fx->msg.type;
	conn->saved = in->saved;
}

void cm_act_send_rtu(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	cm_act_save(conn, in, fx);
	fx->twice = conn->doubles_rtu;
}

static enum cm_subject awaited_subject(const struct cm_conn *conn)
{
	if (BIT(conn->state) & S_REQ_IN)
		return CM_ABOUT_REQ;
	if (BIT(conn->state) & S_REP_IN)
		return CM_ABOUT_REP;
	return CM_ABOUT_OTHER;
}

void cm_act_resend_saved(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	const struct cm_saved *saved = conn->saved;
	struct cm_msg *msg = &fx->msg;

	if (msg->type == CM_MSG_MRA) {
		msg->about = awaited_subject(conn);
		msg->service_timeout = conn->service_timeout;
	} else if (msg->type == CM_MSG_APR) {
		msg->reason = conn->apr_status;
	}
	if (saved && msg->type == conn->saved_type) {
		msg->data = saved->bytes;
		msg->data_len = saved->data_len;
		msg->info = saved->bytes + saved->data_len;
		msg->info_len = saved->info_len;
	}
}

void cm_act_send_mra(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	cm_act_save(conn, in, fx);
	conn->service_timeout = fx->msg.service_timeout;
	fx->msg.about = awaited_subject(conn);
	if (in->delay)
		fx->send = CM_SEND_NOTHING;
}

void cm_act_send_rej(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	fx->msg.about = awaited_subject(conn);
	/* No message has told the peer our id yet. */
	if (conn->state == CM_REQ_RCVD)
		fx->msg.local_id = 0;
	/* The peer has never heard of a held request. */
	if (cm_conn_awaits_slot(conn))
		fx->send = CM_SEND_NOTHING;
}

/* Our REP was lost, or the peer would not be repeating its REQ. */
void cm_act_replay_rep(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	if (in->settings.replay)
		cm_retry_extra(conn, in, fx);
	else
		fx->send = CM_SEND_NOTHING;
}

void cm_act_stray_answer(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	cm_refuse(in->msg, CM_CAUSE_NO_CONNECTION, &in->settings, fx);
}

void cm_act_give_up(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	cm_act_send_rej(conn, in, fx);
	fx->msg.reason = CM_REJ_TIMEOUT;
	fx->msg.ca_guid = in->local->ca_guid;
	fx->msg.info_len = sizeof(fx->msg.ca_guid);
}

void cm_act_refuse(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	cm_act_send_rej(conn, in, fx);
	fx->msg.reason = CM_REJ_CONSUMER_DEFINED;
}

void cm_act_send_dreq(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	fx->msg.tid = own_tid(conn, in);
	fx->msg.qpn = conn->remote_qpn;
}

void cm_act_last_dreq(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	if (cm_conn_is_xrc_target(conn))
		fx->send = CM_SEND_NOTHING;
	else
		cm_act_send_dreq(conn, in, fx);
}

void cm_act_rx_dreq(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	conn->tid = in->msg->tid;
}

void cm_act_late_dreq(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	cm_act_resend_saved(conn, in, fx);
	fx->msg.tid = in->msg->tid;
}

void cm_act_send_sidr_req(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	start_attempt(conn, in, fx);
	conn->interval_ms = in->timeout_ms ?: CM_SIDR_DEFAULT_MS;
}

void cm_act_new_sidr_req(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	conn->passive = true;
	conn->tid = in->msg->tid;
	conn->service_id = in->msg->service_id;
	conn->remote_id = in->msg->local_id;
	conn->remote_guid = cm_msg_sender(in->msg);
	conn->request_digest = in->digest;
	fx->paths = CM_PATHS_NEW;
}

void cm_act_refuse_sidr(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	fx->msg.reason = CM_SIDR_REJECT;
}

static void propose_path(struct cm_conn *conn, u8 ack_timeout, struct cm_effects *fx)
{
	conn->new_ack_timeout = ack_timeout;
	conn->proposal_reported = false;
	conn->proposal_loaded = false;
	fx->paths = CM_PATHS_PROPOSE;
}

/* A stock peer never answers a LAP, so the old alternate stays until an APR says success. */
static void conclude_lap(struct cm_conn *conn, u8 status, struct cm_effects *fx)
{
	if (status == CM_APR_SUCCESS && conn->new_ack_timeout) {
		conn->alt_ack_timeout = conn->new_ack_timeout;
		fx->paths = CM_PATHS_AGREE;
	}
	conn->proposal_loaded = false;
}

void cm_act_send_lap(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	struct cm_msg *lap = &fx->msg;
	u8 timeout;

	/* A LAP carries no P_Key and no MTU, so the QP keeps its own. */
	if ((lap->pkey ^ conn->pkey) & CM_PARTITION_MASK || lap->mtu < conn->mtu) {
		fx->error = -EINVAL;
		return;
	}
	timeout = set_path_timeout(&lap->alternate, in->local);
	propose_path(conn, cm_ack_timeout(conn->peer_ack_delay, timeout), fx);
	conn->rearms = true;
	conn->attempts++;
	lap->tid = own_tid(conn, in);
	lap->qpn = conn->remote_qpn;
	lap->remote_timeout = conn->own_timeout;
}

static void record_lap(struct cm_conn *conn, const struct cm_input *in)
{
	conn->tid = in->msg->tid;
	conn->lap_digest = in->digest;
	conn->has_peer_lap = true;
}

void cm_act_rx_lap(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	record_lap(conn, in);
	propose_path(conn, path_timeout_of(&in->msg->alternate), fx);
}

/* Duplicates of a refused LAP are refused too, even if the reason has gone by then. */
static void refuse_lap(struct cm_conn *conn, const struct cm_input *in,
		       u8 status, struct cm_effects *fx)
{
	record_lap(conn, in);
	cm_act_save(conn, in, fx);
	conn->apr_status = status;
	fx->msg.reason = status;
	fx->msg.tid = conn->tid;
}

void cm_act_bad_lap(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	refuse_lap(conn, in, CM_APR_INVALID_GID, fx);
}

/*
 * Both sides must load the same path, so the active side's LAP wins. The passive side
 * ignores it until its own is refused, and then needs it again.
 */
void cm_act_crossed_lap(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	if (conn->passive) {
		fx->send = CM_SEND_NOTHING;
		return;
	}
	refuse_lap(conn, in, CM_APR_REJECT, fx);
	cm_retry_soon(conn, in);
}

void cm_act_send_apr(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	cm_act_save(conn, in, fx);
	conn->apr_status = fx->msg.reason;
	conclude_lap(conn, conn->apr_status, fx);
}

void cm_act_rx_apr(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	conclude_lap(conn, in->msg->reason, fx);
}

/* The proposal shows only in its own event: an earlier handler may be taking the QP to RTS. */
void cm_act_lap_delivered(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	conn->rearms = true;
	conn->proposal_reported = true;
}

/* Once the QP has the proposed path, a migration can only be to that. */
void cm_act_lap_loaded(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	conn->proposal_loaded = cm_conn_has_proposal(conn);
}

void cm_act_migrate(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	if (conn->proposal_loaded) {
		conn->ack_timeout = conn->new_ack_timeout;
		conn->new_ack_timeout = 0;
		conn->proposal_loaded = false;
		fx->paths = CM_PATHS_MIGRATE_EARLY;
	} else if (conn->alt_ack_timeout) {
		conn->ack_timeout = conn->alt_ack_timeout;
		fx->paths = CM_PATHS_MIGRATE;
	} else {
		fx->error = -EINVAL;
		return;
	}
	conn->alt_ack_timeout = 0;
	conn->rearms = true;
	/* A LAP on the failed path is lost, and the new path has another peer. */
	cm_recovery_stop(conn, in);
	conn->retry.first_number = 0;
	cm_retry_soon(conn, in);
}
