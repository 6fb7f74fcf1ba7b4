// SPDX-License-Identifier: GPL-2.0
/* A step classifies its input, finds the rule for it, and applies that. */

#include <linux/errno.h>

#include "linger.h"
#include "recovery.h"
#include "retry.h"
#include "timing.h"

#define MAX_LAP_AGE	256

/* The first answer to a request comes from an id that we do not know yet. */
static bool is_first_answer(const struct cm_conn *conn, const struct cm_msg *msg)
{
	switch (msg->type) {
	case CM_MSG_MRA:
	case CM_MSG_REJ:
		return msg->about == CM_ABOUT_REQ;
	case CM_MSG_REP:
		return !conn->remote_id;
	default:
		return msg->type == CM_MSG_SIDR_REP;
	}
}

/* Peers need not echo transaction ids, so only our own old ones disqualify. */
static bool answers_earlier_attempt(const struct cm_conn *conn, const struct cm_msg *msg)
{
	u32 attempt = (u32)msg->tid - conn->local_id;

	return attempt && attempt < conn->attempts;
}

static bool answers_lap(const struct cm_msg *msg)
{
	return msg->type == CM_MSG_APR ||
	       (msg->type == CM_MSG_MRA && msg->about == CM_ABOUT_OTHER);
}

/*
 * A delayed LAP must not undo a later one. Our peers count their transaction
 * ids up; those of other CMs are most unlikely to seem to have gone just back.
 */
static bool is_overtaken_lap(const struct cm_conn *conn, const struct cm_msg *msg)
{
	u32 age = conn->tid - msg->tid;

	return conn->has_peer_lap && age && age < MAX_LAP_AGE;
}

/* The second proof counts only after the first. */
static bool answers_our_check(const struct cm_conn *conn, const struct cm_msg *msg)
{
	return msg->tid == cm_check_tid(cm_check_kind(msg), conn->attempts, conn->local_id) &&
	       (msg->type != CM_MSG_DREP || (conn->disowned && msg->local_id == conn->remote_id));
}

/* Returns true if the ids in @msg name this connection. */
bool cm_msg_is_for(const struct cm_conn *conn, const struct cm_msg *msg)
{
	if (cm_msg_names_sender(msg))
		return cm_conn_knows_peer(conn) &&
		       cm_msg_sender(msg) == conn->remote_guid &&
		       msg->local_id == conn->remote_id;
	if (cm_msg_addressee(msg) != conn->local_id)
		return false;
	if (cm_msg_answers_fence(msg))
		return true;
	if (cm_msg_answers_check(msg))
		return answers_our_check(conn, msg);
	return is_first_answer(conn, msg) ? !conn->remote_id :
					    msg->local_id == conn->remote_id;
}

static enum cm_cause check_message(const struct cm_conn *conn, const struct cm_msg *msg)
{
	bool lap = msg->type == CM_MSG_LAP && BIT(conn->state) & S_ESTABLISHED;

	if (!cm_msg_is_for(conn, msg))
		return CM_CAUSE_NO_CONNECTION;
	if (cm_msg_answers_check(msg))
		return CM_CAUSE_NONE;
	if ((is_first_answer(conn, msg) || answers_lap(msg)) &&
	    answers_earlier_attempt(conn, msg))
		return CM_CAUSE_OLD_TRANSACTION;
	/* This may be the real REP. If it outlasts a scheduled copy, the query was accepted. */
	if (msg->type == CM_MSG_REP && !conn->remote_id && cm_msg_answers_query(msg))
		return cm_conn_sent_extra(conn) ? CM_CAUSE_PEER_NOT_READY :
						  CM_CAUSE_OLD_TRANSACTION;
	if ((lap || msg->type == CM_MSG_DREQ) && msg->qpn != conn->local_qpn)
		return CM_CAUSE_WRONG_QPN;
	if (lap && is_overtaken_lap(conn, msg))
		return CM_CAUSE_OLD_TRANSACTION;
	return CM_CAUSE_NONE;
}

/* A peer has echoed the transaction id of a fence, and yet may not echo that of a query. */
static bool may_answer_query(const struct cm_conn *conn, const struct cm_msg *rej)
{
	return conn->has_queried && BIT(conn->state) & S_REQ_OUT && rej->tid != conn->tid &&
	       rej->reason != CM_REJ_CONSUMER_DEFINED && conn->retry.last_copy != CM_COPY_REPEAT;
}

static enum cm_input_type classify_rej(const struct cm_conn *conn, const struct cm_input *in)
{
	bool stale = in->msg->reason == CM_REJ_STALE_CONN;

	if (cm_msg_answers_query(in->msg))
		return CM_IN_RX_QUERY_REJ;
	if (may_answer_query(conn, in->msg))
		return CM_IN_RX_REJ_TOO_SOON;
	if (stale && cm_retry_may_await_drep(conn, in))
		return CM_IN_RX_REJ_QPN_BUSY;
	/* An early copy may have overtaken the repeat of the old connection's DREQ. */
	if (stale)
		return cm_retry_came_too_soon(conn) ? CM_IN_RX_REJ_TOO_SOON : CM_IN_RX_REJ_STALE;
	/* The peer may be about to listen, or to make its own call. */
	if (in->msg->reason == CM_REJ_INVALID_SERVICE_ID &&
	    (cm_conn_may_cross(conn) || cm_retry_came_too_soon(conn)))
		return CM_IN_RX_REJ_TOO_SOON;
	return CM_IN_RX_REJ;
}

/* The larger CA GUID stays active, or on one CA the larger QPN. */
static enum cm_input_type classify_crossing_req(const struct cm_conn *conn,
						const struct cm_input *in)
{
	const struct cm_msg *req = in->msg;
	bool wins = req->ca_guid > in->local->ca_guid;

	if (req->ca_guid == in->local->ca_guid) {
		if (req->local_id == conn->local_id)
			return CM_IN_RX_OWN_REQ;
		/* Cloned machines can have the same QPN as well. */
		wins = req->qpn == conn->local_qpn ? req->local_id > conn->local_id :
						     req->qpn > conn->local_qpn;
	}
	/* The id may have been used for another REQ since it was looked up. */
	return wins && conn->peer_to_peer ? CM_IN_RX_WINNING_REQ :
					    CM_IN_RX_LOSING_REQ;
}

/* A peer that has missed the RTU may take a check for a copy of the REQ. */
static bool repeats_rep(const struct cm_conn *conn, const struct cm_msg *msg)
{
	return msg->type == CM_MSG_REP && !conn->passive && msg->local_id == conn->remote_id &&
	       msg->remote_id == conn->local_id;
}

static enum cm_input_type classify_message(const struct cm_conn *conn, const struct cm_input *in)
{
	const struct cm_msg *msg = in->msg;

	if (cm_msg_answers_check(msg) && !repeats_rep(conn, msg))
		return msg->type == CM_MSG_DREP ? CM_IN_RX_FORGOTTEN : CM_IN_RX_CHECK_ANSWER;
	switch (msg->type) {
	case CM_MSG_REQ:
		return CM_IN_RX_DUP_REQ;
	case CM_MSG_MRA:
		if (msg->about == CM_ABOUT_REQ)
			return CM_IN_RX_MRA_REQ;
		return msg->about == CM_ABOUT_REP ? CM_IN_RX_MRA_REP :
						    CM_IN_RX_MRA_LAP;
	case CM_MSG_REJ:
		return classify_rej(conn, in);
	case CM_MSG_REP:
		return CM_IN_RX_REP;
	case CM_MSG_RTU:
		return CM_IN_RX_RTU;
	case CM_MSG_DREQ:
		return CM_IN_RX_DREQ;
	case CM_MSG_DREP:
		return cm_msg_answers_fence(msg) ? CM_IN_RX_FENCE_DREP : CM_IN_RX_DREP;
	case CM_MSG_SIDR_REQ:
		return CM_IN_RX_DUP_SIDR_REQ;
	case CM_MSG_SIDR_REP:
		return CM_IN_RX_SIDR_REP;
	case CM_MSG_LAP:
		if (conn->has_peer_lap && in->digest == conn->lap_digest)
			return CM_IN_RX_DUP_LAP;
		return msg->alternate.present ? CM_IN_RX_LAP : CM_IN_RX_BAD_LAP;
	case CM_MSG_APR:
	case CM_MSG_TYPES:
		/* There is no default, so that the compiler asks about a new type. */
		break;
	}
	return CM_IN_RX_APR;
}

/* fx->msg is large, and most steps send nothing. */
static void no_effects(struct cm_effects *fx)
{
	fx->error = 0;
	fx->cause = CM_CAUSE_NONE;
	fx->event = CM_EV_NONE;
	fx->send = CM_SEND_NOTHING;
	fx->twice = false;
	fx->paths = CM_PATHS_STAY;
	fx->remember_ms = 0;
}

static bool sends_final_answer(const struct cm_effects *fx)
{
	return fx->send == CM_SEND_ONCE &&
	       (fx->msg.type == CM_MSG_REJ || fx->msg.type == CM_MSG_SIDR_REP);
}

/*
 * A requester that has missed our REP ignores the REJ that follows it, and asks
 * again. A stock listener would then take it afresh, so we do too.
 */
static bool is_finished(enum cm_state before, const struct cm_input *in)
{
	return BIT(before) & S_REP_OUT ? in->type == CM_IN_MESSAGE :
					 in->type != CM_IN_FORGET;
}

/* No other function changes the state. */
static void enter_state(struct cm_conn *conn, enum cm_state state,
			const struct cm_input *in, struct cm_effects *fx)
{
	bool knew_requester = conn->passive && cm_conn_knows_peer(conn);
	bool waited = cm_conn_awaits_answer(conn);
	enum cm_state before = conn->state;

	conn->state = state;
	if (knew_requester && !cm_conn_knows_peer(conn) &&
	    is_finished(before, in) && in->settings.replay)
		fx->remember_ms = before == CM_SIDR_REQ_RCVD ?
				  CM_SIDR_REMEMBER_MS :
				  cm_remember_ms(conn, sends_final_answer(fx));

	if (waited && (!cm_conn_awaits_answer(conn) || fx->send == CM_SEND_REQUEST))
		cm_retry_stop(conn, in);
	if (fx->send == CM_SEND_REQUEST)
		cm_retry_start(conn, in, fx);
	else if (state == CM_TIMEWAIT)
		cm_timewait_start(conn, in->now);
	else if (before == CM_TIMEWAIT)
		conn->deadline = 0;
}

/* These inputs count as an answer if they change the state of a connection that is waiting. */
static bool is_answer(enum cm_input_type type)
{
	return BIT_ULL(type) &
	       (BIT_ULL(CM_IN_RX_MRA_REQ) | BIT_ULL(CM_IN_RX_MRA_REP) |
		BIT_ULL(CM_IN_RX_MRA_LAP) | BIT_ULL(CM_IN_RX_REJ) |
		BIT_ULL(CM_IN_RX_REJ_STALE) | BIT_ULL(CM_IN_RX_REP) |
		BIT_ULL(CM_IN_RX_RTU) | BIT_ULL(CM_IN_RX_DREP) |
		BIT_ULL(CM_IN_RX_SIDR_REP) | BIT_ULL(CM_IN_RX_APR));
}

static void start_msg(const struct cm_conn *conn, const struct cm_msg *draft,
		      enum cm_msg_type type, struct cm_msg *msg)
{
	if (draft)
		*msg = *draft;
	else
		*msg = (struct cm_msg){ .type = type };
	msg->tid = conn->tid;
	msg->service_id = conn->service_id;
	msg->local_id = conn->local_id;
	msg->remote_id = conn->remote_id;
}

static void apply_rule(struct cm_conn *conn, enum cm_input_type type,
		       const struct cm_input *in, struct cm_effects *fx)
{
	const struct cm_msg *draft = type <= CM_IN_DESTROY ? in->msg : NULL;
	const struct cm_rule *rule = cm_rules[type];

	while (rule->states && !(rule->states & BIT(conn->state)))
		rule++;
	if (!rule->states || (draft && !cm_msg_fits(draft))) {
		fx->error = -EINVAL;
		return;
	}

	fx->error = rule->error;
	fx->cause = rule->cause;
	fx->event = rule->event;
	fx->send = rule->send;
	if (fx->send == CM_SEND_ONCE || fx->send == CM_SEND_REQUEST ||
	    fx->send == CM_SEND_ANSWER)
		start_msg(conn, draft, rule->msg, &fx->msg);
	if (rule->next != CM_SAME_STATE && is_answer(type) &&
	    cm_conn_awaits_answer(conn)) {
		cm_retry_answered(conn, in);
		if (!(BIT(rule->next) & S_WAITING))
			cm_recovery_answered(conn, in);
	}
	if (rule->act)
		rule->act(conn, in, fx);

	if (fx->error)
		fx->send = CM_SEND_NOTHING;
	else if (rule->next != CM_SAME_STATE)
		enter_state(conn, rule->next, in, fx);
}

/* A step updates @conn for @in, and leaves in @fx what the caller is to carry out. */
void cm_step(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	enum cm_input_type type = in->type;

	no_effects(fx);
	if (type == CM_IN_MESSAGE) {
		enum cm_cause cause = check_message(conn, in->msg);

		if (cause) {
			cm_refuse(in->msg, cause, &in->settings, fx);
			return;
		}
		type = classify_message(conn, in);
	} else if (type == CM_IN_CROSSING_REQ) {
		type = classify_crossing_req(conn, in);
	} else if (type == CM_IN_TIMER) {
		if (!conn->deadline || in->now < conn->deadline)
			return;
		type = cm_conn_awaits_answer(conn) ? cm_retry_due(conn, in) :
						     CM_IN_EXPIRE;
	} else if (type == CM_IN_DESTROY && cm_linger_is_due(conn, in)) {
		type = CM_IN_LINGER;
	}
	apply_rule(conn, type, in, fx);
}

/*
 * The message of the step that gave @conn and @fx could not be sent. Returns
 * true if the step stands all the same, and false if it must be discarded.
 */
bool cm_step_unsent(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	/* What kept a REJ from leaving may be all that the consumer had against the request. */
	if (sends_final_answer(fx))
		fx->remember_ms = 0;
	/* A consumer that is ending a connection cannot be asked to retry. */
	if (conn->state == CM_DREQ_SENT) {
		fx->send = CM_SEND_NOTHING;
		enter_state(conn, CM_TIMEWAIT, in, fx);
		return true;
	}
	return BIT(conn->state) & S_GONE || fx->msg.type == CM_MSG_REJ ||
	       fx->msg.type == CM_MSG_DREP;
}

static u16 reject_reason(enum cm_cause cause, const struct cm_settings *settings)
{
	switch (cause) {
	case CM_CAUSE_NO_CONNECTION:
	case CM_CAUSE_OLD_TRANSACTION:
		/* An early REQ may have left a stock listener a second id. */
		return settings->early_repeats ? CM_REJ_INVALID_COMM_ID : 0;
	case CM_CAUSE_STALE:
		return CM_REJ_STALE_CONN;
	case CM_CAUSE_NO_LISTENER:
		return CM_REJ_INVALID_SERVICE_ID;
	case CM_CAUSE_BAD_GID:
	case CM_CAUSE_BAD_PKEY:		/* IBA has no reason for this */
		return CM_REJ_INVALID_GID;
	case CM_CAUSE_BAD_ALT_PATH:
		return CM_REJ_INVALID_ALT_GID;
	default:
		return 0;		/* the sender's repeat may fare better */
	}
}

static u16 apr_status(enum cm_cause cause)
{
	switch (cause) {
	case CM_CAUSE_NO_CONNECTION:
		return CM_APR_INVALID_COMM_ID;
	case CM_CAUSE_WRONG_QPN:
		return CM_APR_INVALID_QPN;
	default:
		return 0;
	}
}

/* No connection takes @msg, because of @cause. @fx gets the answer, if there is to be one. */
void cm_refuse(const struct cm_msg *msg, enum cm_cause cause,
	       const struct cm_settings *settings, struct cm_effects *fx)
{
	struct cm_msg *answer = &fx->msg;

	no_effects(fx);
	fx->cause = cause;
	*answer = (struct cm_msg){
		.tid = msg->tid,
		.local_id = msg->remote_id,
		.remote_id = msg->local_id,
	};

	switch (msg->type) {
	case CM_MSG_REQ:
	case CM_MSG_REP:
		answer->type = CM_MSG_REJ;
		answer->reason = reject_reason(cause, settings);
		answer->about = msg->type == CM_MSG_REQ ? CM_ABOUT_REQ :
							  CM_ABOUT_REP;
		if (answer->reason)
			fx->send = CM_SEND_ANSWER;
		/* A query is no failure. */
		if (cause == CM_CAUSE_NO_LISTENER && cm_msg_is_query(msg))
			fx->cause = CM_CAUSE_DUPLICATE;
		break;
	case CM_MSG_SIDR_REQ:
		answer->type = CM_MSG_SIDR_REP;
		answer->reason = CM_SIDR_UNSUPPORTED;
		answer->service_id = msg->service_id;
		if (cause == CM_CAUSE_NO_LISTENER)
			fx->send = CM_SEND_ANSWER;
		if (cause == CM_CAUSE_NO_LISTENER && msg->service_id == CM_PING_SERVICE_ID)
			fx->cause = CM_CAUSE_NONE;
		break;
	case CM_MSG_DREQ:
		/* Most likely our DREP was lost, and the id has gone since. */
		answer->type = CM_MSG_DREP;
		if (cause == CM_CAUSE_NO_CONNECTION) {
			fx->cause = CM_CAUSE_DUPLICATE;
			fx->send = CM_SEND_ANSWER;
		}
		if (cm_msg_is_fence(msg))
			cm_answer_fence(answer, settings);
		break;
	case CM_MSG_DREP:
	case CM_MSG_REJ:
		/* An id need not wait for the answer to its probe. */
		if (cm_msg_answers_probe(msg))
			fx->cause = CM_CAUSE_NONE;
		break;
	case CM_MSG_LAP:
		answer->type = CM_MSG_APR;
		answer->reason = apr_status(cause);
		if (answer->reason)
			fx->send = CM_SEND_ANSWER;
		break;
	default:
		break;
	}
}

/* Returns what a late copy of the request draws, or NULL. @fx->remember_ms must be set. */
const struct cm_msg *cm_answer_to_remember(const struct cm_effects *fx)
{
	return sends_final_answer(fx) ? &fx->msg : NULL;
}
