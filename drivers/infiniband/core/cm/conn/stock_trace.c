// SPDX-License-Identifier: GPL-2.0
/* Scripts that trace the stock module keep working: its events fire where it was seen to. */

#include "stock_trace.h"

#define CREATE_TRACE_POINTS
#include "stock_events.h"

static void trace_refused_call(const struct ib_cm_id *id, const struct cm_input *in, int error)
{
	switch (in->type) {
	case CM_IN_SEND_REP:
		trace_icm_send_rep_err(id);
		break;
	case CM_IN_SEND_RTU:
		trace_icm_send_cm_rtu_err(id);
		break;
	case CM_IN_SEND_MRA:
		trace_icm_send_mra_unknown_err(id);
		trace_icm_prepare_mra_unknown_err(id);
		break;
	case CM_IN_SEND_REJ:
		trace_icm_send_rej(id, in->msg->reason);
		trace_icm_send_unknown_rej_err(id);
		break;
	case CM_IN_SEND_DREQ:
		trace_icm_dreq_skipped(id);
		break;
	case CM_IN_SEND_DREP:
		trace_icm_send_drep_err(id);
		break;
	case CM_IN_ESTABLISH:
		if (error == -EINVAL)
			trace_icm_establish_err(id);
		break;
	default:
		break;
	}
}

static void trace_send(const struct ib_cm_id *id, const struct cm_msg *msg)
{
	switch (msg->type) {
	case CM_MSG_REQ:
		trace_icm_send_req(id);
		break;
	case CM_MSG_MRA:
		trace_icm_send_mra(id);
		break;
	case CM_MSG_REJ:
		trace_icm_send_rej(id, msg->reason);
		break;
	case CM_MSG_REP:
		trace_icm_send_rep(id);
		break;
	case CM_MSG_RTU:
		trace_icm_send_rtu(id);
		break;
	case CM_MSG_DREQ:
		trace_icm_send_dreq(id);
		break;
	case CM_MSG_DREP:
		trace_icm_send_drep(id);
		break;
	case CM_MSG_SIDR_REQ:
		trace_icm_send_sidr_req(id);
		break;
	case CM_MSG_SIDR_REP:
		trace_icm_send_sidr_rep(id);
		break;
	default:
		break;
	}
}

static void trace_unusual_rep(const struct ib_cm_id *id, const struct cm_msg *rep,
			      const struct cm_id_result *result)
{
	if (result->error == -EEXIST && result->fx.cause == CM_CAUSE_STALE)
		trace_icm_staleconn_err(rep);
	else if (result->error == -EEXIST)
		trace_icm_insert_failed_err(rep);
	else if (!id->remote_id)
		trace_icm_rep_unknown_err(rep, id->state);
	else
		trace_icm_remote_no_priv_err(rep);
	if (result->fx.cause == CM_CAUSE_DUPLICATE && result->fx.send == CM_SEND_ANSWER)
		trace_icm_send_dup_rep(id);
}

static void trace_unusual_message(const struct ib_cm_id *id, const struct cm_msg *msg,
				  const struct cm_id_result *result)
{
	const struct cm_effects *fx = &result->fx;
	bool unexpected = fx->cause == CM_CAUSE_WRONG_STATE;

	if (msg->type == CM_MSG_REP)
		trace_unusual_rep(id, msg, result);
	else if (msg->type == CM_MSG_REQ && fx->send == CM_SEND_ANSWER)
		trace_icm_send_dup_req(id);
	else if (msg->type == CM_MSG_MRA && (unexpected || fx->cause == CM_CAUSE_DUPLICATE))
		trace_icm_mra_unknown_err(id);
	else if (msg->type == CM_MSG_REJ && unexpected)
		trace_icm_rej_unknown_err(id);
	else if (msg->type == CM_MSG_DREQ && unexpected)
		trace_icm_dreq_unknown_err(id);
	else if (msg->type == CM_MSG_DREQ && !cm_msg_is_fence(msg) &&
		 be32_to_cpu(id->remote_id) != msg->local_id)
		cm_stock_trace_refusal(msg, CM_CAUSE_NO_CONNECTION, fx);
}

/* The id's public state is still that from before the step. */
void cm_stock_trace_step(struct cm_id *id, const struct cm_id_input *input,
			 const struct cm_id_result *result)
{
	const struct cm_effects *fx = &result->fx;

	lockdep_assert_held(&id->lock);

	if (fx->error) {
		trace_refused_call(&id->pub, &input->in, fx->error);
	} else if (input->in.type == CM_IN_MESSAGE && fx->cause) {
		trace_unusual_message(&id->pub, input->in.msg, result);
	} else if (cm_sends_new_message(fx)) {
		/* Stock has entered timewait by the time that it sends a DREP. We are about to. */
		if (fx->msg.type == CM_MSG_DREP && !result->error)
			WRITE_ONCE(id->pub.state, IB_CM_TIMEWAIT);
		trace_send(&id->pub, &fx->msg);
	} else if (fx->event && input->send_status && fx->event != CM_EV_TIMEWAIT_EXIT) {
		trace_icm_mad_send_err(id->pub.state, input->send_status);
	}
}

/* No id has taken @msg. Stock has made one for a REQ that nobody listens for, and we have not. */
void cm_stock_trace_refusal(const struct cm_msg *msg, enum cm_cause cause,
			    const struct cm_effects *fx)
{
	struct ib_cm_id none = { .remote_id = cpu_to_be32(msg->local_id), .state = IB_CM_REQ_RCVD };

	if (msg->type == CM_MSG_DREQ) {
		trace_icm_issue_drep(msg);
		trace_icm_no_priv_err(msg);
	} else if (msg->type == CM_MSG_REP && cause == CM_CAUSE_NO_CONNECTION) {
		trace_icm_remote_no_priv_err(msg);
	} else if (fx->send && fx->msg.type == CM_MSG_REJ) {
		trace_icm_issue_rej(msg);
	}
	if (msg->type == CM_MSG_REQ && (cause == CM_CAUSE_NO_LISTENER || cause == CM_CAUSE_STALE))
		trace_icm_no_listener_err(&none);
}

void cm_stock_trace_qp_error(struct cm_id *id, enum ib_qp_state state)
{
	if (state == IB_QPS_INIT)
		trace_icm_qp_init_err(&id->pub);
	else if (state == IB_QPS_RTR)
		trace_icm_qp_rtr_err(&id->pub);
	else if (state == IB_QPS_RTS)
		trace_icm_qp_rts_err(&id->pub);
}
