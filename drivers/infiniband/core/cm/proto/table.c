// SPDX-License-Identifier: GPL-2.0
/*
 * The state table (IBA 12.9.7) has no default: each input names every state, and the tests
 * fail on a cell that has no rule or two.
 */

#include <linux/errno.h>

#include "liveness.h"
#include "retry.h"

#define RULES(...)	((const struct cm_rule[]){ __VA_ARGS__, {} })

#define GO(from, to, ...) \
	{ .states = (from), .next = CM_##to, __VA_ARGS__ }
#define STAY(from, ...)		GO(from, SAME_STATE, __VA_ARGS__)
#define REFUSE(from)		STAY(from, .error = -EINVAL)
#define IGNORE(from, why)	STAY(from, .cause = CM_CAUSE_##why)

#define S_NOT_ESTABLISHED	(S_UNUSED | S_SIDR | S_REQ | S_REP | S_DISCONNECT)

static const char mra_may_wait[] = "sends nothing if delayed";
static const char mra_stretches[] = "stretches the intervals, unless an extra copy drew it";
static const char mra_again[] = "stretches the intervals, if no MRA has yet";
static const char success_loads[] = "success replaces the alternate path";

const struct cm_rule *const cm_rules[CM_INPUTS] = {
	[CM_IN_LISTEN] = RULES(
		GO(S_IDLE, LISTEN),
		REFUSE(S_LISTEN | S_GONE | S_SIDR | S_CONNECTION)),

	[CM_IN_SEND_REQ] = RULES(
		GO(S_IDLE, REQ_SENT, .act = cm_act_send_req,
		   .send = CM_SEND_REQUEST, .msg = CM_MSG_REQ),
		REFUSE(S_LISTEN | S_GONE | S_SIDR | S_CONNECTION)),

	[CM_IN_SEND_REP] = RULES(
		GO(S_REQ_IN, REP_SENT, .act = cm_act_send_rep,
		   .send = CM_SEND_REQUEST, .msg = CM_MSG_REP),
		REFUSE(S_UNUSED | S_SIDR | S_REQ_OUT | S_REP | S_ESTABLISHED |
		       S_DISCONNECT)),

	[CM_IN_SEND_RTU] = RULES(
		GO(S_REP_IN, ESTABLISHED, .act = cm_act_send_rtu,
		   .send = CM_SEND_ONCE, .msg = CM_MSG_RTU,
		   .note = "twice on a lossy path to a stock peer"),
		REFUSE(S_UNUSED | S_SIDR | S_REQ | S_REP_OUT | S_ESTABLISHED |
		       S_DISCONNECT)),

	[CM_IN_SEND_MRA] = RULES(
		GO(BIT(CM_REQ_RCVD), MRA_REQ_SENT, .act = cm_act_send_mra,
		   .send = CM_SEND_ONCE, .msg = CM_MSG_MRA,
		   .note = mra_may_wait),
		GO(BIT(CM_REP_RCVD), MRA_REP_SENT, .act = cm_act_send_mra,
		   .send = CM_SEND_ONCE, .msg = CM_MSG_MRA,
		   .note = mra_may_wait),
		GO(BIT(CM_LAP_RCVD), MRA_LAP_SENT, .act = cm_act_send_mra,
		   .send = CM_SEND_ONCE, .msg = CM_MSG_MRA,
		   .note = mra_may_wait),
		REFUSE(S_UNUSED | S_SIDR | S_REQ_OUT | S_REP_OUT | S_STEADY |
		       S_LAP_OUT | S_DISCONNECT | BIT(CM_MRA_REQ_SENT) |
		       BIT(CM_MRA_REP_SENT) | BIT(CM_MRA_LAP_SENT))),

	[CM_IN_SEND_REJ] = RULES(
		GO(S_REQ | S_REP_IN, IDLE, .act = cm_act_send_rej,
		   .send = CM_SEND_ONCE, .msg = CM_MSG_REJ),
		GO(S_REP_OUT, TIMEWAIT, .act = cm_act_send_rej,
		   .send = CM_SEND_ONCE, .msg = CM_MSG_REJ),
		REFUSE(S_UNUSED | S_SIDR | S_ESTABLISHED | S_DISCONNECT)),

	[CM_IN_SEND_DREQ] = RULES(
		GO(S_ESTABLISHED, DREQ_SENT, .act = cm_act_send_dreq,
		   .send = CM_SEND_REQUEST, .msg = CM_MSG_DREQ),
		REFUSE(S_NOT_ESTABLISHED)),

	[CM_IN_SEND_DREP] = RULES(
		GO(S_DREQ_IN, TIMEWAIT, .act = cm_act_save,
		   .send = CM_SEND_ONCE, .msg = CM_MSG_DREP),
		GO(BIT(CM_ABORT_SENT), LAST_ACK),
		REFUSE(S_UNUSED | S_SIDR | S_REQ | S_REP | S_ESTABLISHED |
		       BIT(CM_DREQ_SENT) | BIT(CM_LAST_ACK) | S_TIMEWAIT)),

	[CM_IN_SEND_SIDR_REQ] = RULES(
		GO(S_IDLE, SIDR_REQ_SENT, .act = cm_act_send_sidr_req,
		   .send = CM_SEND_REQUEST, .msg = CM_MSG_SIDR_REQ),
		REFUSE(S_LISTEN | S_GONE | S_SIDR | S_CONNECTION)),

	[CM_IN_SEND_SIDR_REP] = RULES(
		GO(S_SIDR_IN, IDLE,
		   .send = CM_SEND_ONCE, .msg = CM_MSG_SIDR_REP),
		REFUSE(S_UNUSED | S_SIDR_OUT | S_CONNECTION)),

	[CM_IN_SEND_LAP] = RULES(
		GO(S_STEADY, LAP_SENT, .act = cm_act_send_lap,
		   .send = CM_SEND_REQUEST, .msg = CM_MSG_LAP,
		   .note = "only in the same partition, with room for the MTU"),
		REFUSE(S_UNUSED | S_SIDR | S_REQ | S_REP | S_LAP | S_DISCONNECT)),

	[CM_IN_SEND_APR] = RULES(
		GO(S_LAP_IN, ESTABLISHED, .act = cm_act_send_apr,
		   .send = CM_SEND_ONCE, .msg = CM_MSG_APR,
		   .note = success_loads),
		REFUSE(S_UNUSED | S_SIDR | S_REQ | S_REP | S_STEADY |
		       S_LAP_OUT | S_DISCONNECT)),

	[CM_IN_ESTABLISH] = RULES(
		GO(S_REP_OUT, ESTABLISHED, .act = cm_liveness_connected,
		   .event = CM_EV_USER_ESTABLISHED),
		STAY(S_ESTABLISHED, .error = -EISCONN),
		REFUSE(S_UNUSED | S_SIDR | S_REQ | S_REP_IN | S_DISCONNECT)),

	[CM_IN_MIGRATE] = RULES(
		STAY(S_ESTABLISHED, .act = cm_act_migrate,
		     .note = "only with an alternate path; our LAP is repeated on it"),
		REFUSE(S_NOT_ESTABLISHED)),

	[CM_IN_FORGET] = RULES(
		GO(BIT(CM_REQ_RCVD), IDLE,
		   .note = "the peer's next copy of the REQ counts as new"),
		REFUSE(S_UNUSED | S_SIDR | S_REQ_OUT | BIT(CM_MRA_REQ_SENT) |
		       S_REP | S_ESTABLISHED | S_DISCONNECT)),

	[CM_IN_LINGER] = RULES(
		GO(S_ESTABLISHED, LINGERING, .act = cm_act_send_dreq,
		   .send = CM_SEND_REQUEST, .msg = CM_MSG_DREQ),
		GO(S_DREQ_OUT, LINGERING),
		REFUSE(S_UNUSED | S_SIDR | S_REQ | S_REP | S_DREQ_IN | S_TIMEWAIT)),

	[CM_IN_DESTROY] = RULES(
		GO(S_REQ_OUT, DESTROYED, .act = cm_act_give_up,
		   .send = CM_SEND_ONCE, .msg = CM_MSG_REJ,
		   .note = "reason 4; nothing if the REQ is held"),
		GO(S_REQ_IN | S_REP, DESTROYED, .act = cm_act_refuse,
		   .send = CM_SEND_ONCE, .msg = CM_MSG_REJ, .note = "reason 28"),
		GO(S_ESTABLISHED, DESTROYED, .act = cm_act_last_dreq,
		   .send = CM_SEND_ONCE, .msg = CM_MSG_DREQ,
		   .note = "sends nothing for an XRC target"),
		GO(S_DREQ_IN, DESTROYED,
		   .send = CM_SEND_ONCE, .msg = CM_MSG_DREP),
		GO(S_SIDR_IN, DESTROYED, .act = cm_act_refuse_sidr,
		   .send = CM_SEND_ONCE, .msg = CM_MSG_SIDR_REP,
		   .note = "status 2"),
		GO(S_IDLE | S_LISTEN | S_DREQ_OUT | S_TIMEWAIT | S_SIDR_OUT,
		   DESTROYED),
		REFUSE(S_GONE)),

	[CM_IN_LAP_DELIVERED] = RULES(
		STAY(S_UNUSED | S_SIDR | S_CONNECTION, .act = cm_act_lap_delivered,
		     .note = "the QP's attributes now have the proposed path")),

	[CM_IN_LAP_LOADED] = RULES(
		STAY(S_UNUSED | S_SIDR | S_CONNECTION, .act = cm_act_lap_loaded,
		     .note = "a migration before the APR is to the proposed path")),

	[CM_IN_NEW_REQ] = RULES(
		GO(S_IDLE, REQ_RCVD, .act = cm_act_new_req,
		   .event = CM_EV_REQ_RECEIVED),
		IGNORE(S_LISTEN | S_GONE | S_SIDR | S_CONNECTION,
		       WRONG_STATE)),

	[CM_IN_NEW_SIDR_REQ] = RULES(
		GO(S_IDLE, SIDR_REQ_RCVD, .act = cm_act_new_sidr_req,
		   .event = CM_EV_SIDR_REQ_RECEIVED),
		IGNORE(S_LISTEN | S_GONE | S_SIDR | S_CONNECTION,
		       WRONG_STATE)),

	[CM_IN_STALE] = RULES(
		GO(S_ESTABLISHED, DREQ_SENT, .act = cm_act_send_dreq,
		   .send = CM_SEND_REQUEST, .msg = CM_MSG_DREQ),
		IGNORE(S_NOT_ESTABLISHED, WRONG_STATE)),

	[CM_IN_SENT_LATE] = RULES(
		STAY(S_WAITING, .act = cm_retry_sent_late,
		     .note = "the interval starts anew, unless the copy was extra"),
		IGNORE(S_NOT_WAITING | S_TIMEWAIT, WRONG_STATE)),

	[CM_IN_SEND_FAILED] = RULES(
		GO(S_REQ_OUT, IDLE, .event = CM_EV_REQ_ERROR),
		GO(S_REP_OUT, IDLE, .event = CM_EV_REP_ERROR),
		GO(S_LAP_OUT, ESTABLISHED, .event = CM_EV_LAP_ERROR),
		GO(BIT(CM_DREQ_SENT), TIMEWAIT, .event = CM_EV_DREQ_ERROR),
		GO(BIT(CM_ABORT_SENT), DREQ_RCVD),
		GO(BIT(CM_LAST_ACK), TIMEWAIT),
		GO(S_SIDR_OUT, IDLE, .event = CM_EV_SIDR_REQ_ERROR),
		GO(S_LINGERING, DESTROYED),
		IGNORE(S_NOT_WAITING | S_TIMEWAIT, WRONG_STATE)),

	[CM_IN_RELEASE] = RULES(
		STAY(S_PACED, .act = cm_retry_release, .send = CM_SEND_HELD),
		IGNORE(S_NOT_WAITING | S_REP_OUT | S_LAP_OUT | S_DREQ_OUT |
		       S_LINGERING | S_TIMEWAIT, WRONG_STATE)),

	[CM_IN_RECOVER] = RULES(
		STAY(S_WAITING, .act = cm_retry_recover, .send = CM_SEND_REPEAT,
		     .note = "or a fence, a query or nothing"),
		IGNORE(S_NOT_WAITING | S_TIMEWAIT, WRONG_STATE)),

	[CM_IN_DEVICE_GONE] = RULES(
		GO(S_LINGERING, DESTROYED, .act = cm_retry_extra,
		   .send = CM_SEND_REPEAT),
		STAY(S_PACED, .act = cm_retry_release, .send = CM_SEND_HELD,
		     .note = "the port has stopped, and drops it"),
		IGNORE(S_NOT_WAITING | S_REP_OUT | S_LAP_OUT | S_DREQ_OUT |
		       S_TIMEWAIT, WRONG_STATE)),

	[CM_IN_FENCE] = RULES(
		STAY(S_ESTABLISHED, .act = cm_liveness_send_fence, .note = "sends a fence"),
		REFUSE(S_NOT_ESTABLISHED)),

	[CM_IN_TEST] = RULES(
		STAY(S_ESTABLISHED, .act = cm_liveness_send_test,
		     .note = "sends a fence, a query or a control"),
		REFUSE(S_NOT_ESTABLISHED)),

	[CM_IN_CHECK] = RULES(
		STAY(S_ESTABLISHED, .act = cm_liveness_send_check,
		     .note = "sends a query, if the peer has passed its test"),
		REFUSE(S_NOT_ESTABLISHED)),

	[CM_IN_ABORT] = RULES(
		GO(S_ESTABLISHED, DREQ_RCVD, .event = CM_EV_DREQ_RECEIVED),
		REFUSE(S_NOT_ESTABLISHED)),

	/* The consumer knows nothing of this DREQ, and so hears nothing of its end. */
	[CM_IN_ABORT_PEER] = RULES(
		GO(S_DREQ_IN, ABORT_SENT, .act = cm_act_send_dreq,
		   .send = CM_SEND_REQUEST, .msg = CM_MSG_DREQ),
		REFUSE(S_UNUSED | S_SIDR | S_REQ | S_REP | S_ESTABLISHED | S_DREQ_OUT |
		       S_TIMEWAIT)),

	[CM_IN_RX_DUP_REQ] = RULES(
		STAY(BIT(CM_MRA_REQ_SENT), .cause = CM_CAUSE_DUPLICATE,
		     .act = cm_act_resend_saved,
		     .send = CM_SEND_ANSWER, .msg = CM_MSG_MRA),
		STAY(BIT(CM_REP_SENT), .cause = CM_CAUSE_DUPLICATE,
		     .act = cm_act_replay_rep, .send = CM_SEND_REPEAT,
		     .note = "with `replay`, up to the retry count"),
		IGNORE(S_UNUSED | S_SIDR | S_REQ_OUT | BIT(CM_REQ_RCVD) |
		       BIT(CM_MRA_REP_RCVD) | S_REP_IN | S_ESTABLISHED |
		       S_DISCONNECT, DUPLICATE)),

	[CM_IN_RX_MRA_REQ] = RULES(
		GO(BIT(CM_REQ_SENT), MRA_REQ_RCVD, .act = cm_retry_extend,
		   .event = CM_EV_MRA_RECEIVED, .note = mra_stretches),
		STAY(BIT(CM_MRA_REQ_RCVD), .cause = CM_CAUSE_DUPLICATE,
		     .act = cm_retry_extend, .note = mra_again),
		IGNORE(S_UNUSED | S_SIDR | S_REQ_IN | S_REP | S_ESTABLISHED |
		       S_DISCONNECT, WRONG_STATE)),

	[CM_IN_RX_MRA_REP] = RULES(
		GO(BIT(CM_REP_SENT), MRA_REP_RCVD, .act = cm_retry_extend,
		   .event = CM_EV_MRA_RECEIVED, .note = mra_stretches),
		STAY(BIT(CM_MRA_REP_RCVD), .cause = CM_CAUSE_DUPLICATE,
		     .act = cm_retry_extend, .note = mra_again),
		IGNORE(S_UNUSED | S_SIDR | S_REQ | S_REP_IN | S_ESTABLISHED |
		       S_DISCONNECT, WRONG_STATE)),

	[CM_IN_RX_MRA_LAP] = RULES(
		GO(BIT(CM_LAP_SENT), MRA_LAP_RCVD, .act = cm_retry_extend,
		   .event = CM_EV_MRA_RECEIVED, .note = mra_stretches),
		STAY(BIT(CM_MRA_LAP_RCVD), .cause = CM_CAUSE_DUPLICATE,
		     .act = cm_retry_extend, .note = mra_again),
		IGNORE(S_UNUSED | S_SIDR | S_REQ | S_REP | S_STEADY | S_LAP_IN |
		       S_DISCONNECT, WRONG_STATE)),

	[CM_IN_RX_REJ] = RULES(
		GO(S_REQ | S_REP_OUT, IDLE, .event = CM_EV_REJ_RECEIVED),
		GO(S_REP_IN | S_ESTABLISHED | BIT(CM_DREQ_SENT), TIMEWAIT,
		   .event = CM_EV_REJ_RECEIVED),
		GO(BIT(CM_ABORT_SENT), DREQ_RCVD),
		GO(BIT(CM_LAST_ACK), TIMEWAIT),
		GO(S_LINGERING, DESTROYED),
		IGNORE(S_INERT | S_SIDR | S_DREQ_IN | S_TIMEWAIT, WRONG_STATE)),

	[CM_IN_RX_REJ_STALE] = RULES(
		GO(S_REQ | S_REP | S_ESTABLISHED | BIT(CM_DREQ_SENT), TIMEWAIT,
		   .event = CM_EV_REJ_RECEIVED),
		GO(BIT(CM_ABORT_SENT), DREQ_RCVD),
		GO(BIT(CM_LAST_ACK), TIMEWAIT),
		GO(S_LINGERING, DESTROYED),
		IGNORE(S_INERT | S_SIDR | S_DREQ_IN | S_TIMEWAIT, WRONG_STATE)),

	[CM_IN_RX_REJ_TOO_SOON] = RULES(
		STAY(S_REQ_OUT, .cause = CM_CAUSE_PEER_NOT_READY,
		     .act = cm_retry_await_interval, .note = "a later copy will ask again"),
		IGNORE(S_UNUSED | S_SIDR | S_REQ_IN | S_REP | S_ESTABLISHED |
		       S_DISCONNECT, PEER_NOT_READY)),

	[CM_IN_RX_REJ_QPN_BUSY] = RULES(
		STAY(BIT(CM_REQ_SENT), .cause = CM_CAUSE_PEER_NOT_READY,
		     .act = cm_retry_await_drep, .note = "asks again in a moment"),
		IGNORE(S_UNUSED | S_SIDR | BIT(CM_MRA_REQ_RCVD) | S_REQ_IN | S_REP |
		       S_ESTABLISHED | S_DISCONNECT, PEER_NOT_READY)),

	[CM_IN_RX_QUERY_REJ] = RULES(
		STAY(BIT(CM_REQ_SENT), .act = cm_retry_query_refused, .send = CM_SEND_REPEAT,
		     .note = "if a query is unanswered"),
		IGNORE(S_UNUSED | S_SIDR | BIT(CM_MRA_REQ_RCVD) | S_REQ_IN | S_REP |
		       S_ESTABLISHED | S_DISCONNECT, DUPLICATE)),

	[CM_IN_RX_CHECK_ANSWER] = RULES(
		STAY(S_ESTABLISHED, .act = cm_liveness_query_answered,
		     .note = "scores the test, or asks for the second proof"),
		STAY(S_NOT_ESTABLISHED, .act = cm_act_stray_answer,
		     .note = "a REP draws reason 6, with `early_repeats`")),

	[CM_IN_RX_FORGOTTEN] = RULES(
		GO(S_ESTABLISHED, DREQ_RCVD, .act = cm_liveness_forgotten,
		   .event = CM_EV_DREQ_RECEIVED),
		IGNORE(S_NOT_ESTABLISHED, DUPLICATE)),

	[CM_IN_RX_REP] = RULES(
		GO(S_REQ_OUT, REP_RCVD, .act = cm_act_rx_rep,
		   .event = CM_EV_REP_RECEIVED),
		STAY(BIT(CM_MRA_REP_SENT), .cause = CM_CAUSE_DUPLICATE,
		     .act = cm_act_resend_saved,
		     .send = CM_SEND_ANSWER, .msg = CM_MSG_MRA),
		STAY(S_ESTABLISHED, .cause = CM_CAUSE_DUPLICATE,
		     .act = cm_act_resend_saved,
		     .send = CM_SEND_ANSWER, .msg = CM_MSG_RTU),
		STAY(S_INERT, .cause = CM_CAUSE_NO_CONNECTION,
		     .act = cm_act_stray_answer,
		     .send = CM_SEND_ANSWER, .msg = CM_MSG_REJ,
		     .note = "reason 6, with `early_repeats`"),
		IGNORE(BIT(CM_REP_RCVD) | S_DISCONNECT | S_LINGERING, DUPLICATE),
		IGNORE(S_SIDR | S_REQ_IN | S_REP_OUT, WRONG_STATE)),

	[CM_IN_RX_RTU] = RULES(
		GO(S_REP_OUT, ESTABLISHED, .act = cm_liveness_connected,
		   .event = CM_EV_RTU_RECEIVED),
		IGNORE(S_UNUSED | S_SIDR | S_REQ | S_REP_IN | S_ESTABLISHED |
		       S_DISCONNECT, DUPLICATE)),

	[CM_IN_RX_DREQ] = RULES(
		GO(S_REP_OUT | S_ESTABLISHED | BIT(CM_DREQ_SENT), DREQ_RCVD,
		   .act = cm_act_rx_dreq, .event = CM_EV_DREQ_RECEIVED),
		GO(BIT(CM_ABORT_SENT), DREQ_RCVD, .act = cm_act_rx_dreq),
		GO(BIT(CM_LAST_ACK), TIMEWAIT, .act = cm_act_late_dreq,
		   .send = CM_SEND_ANSWER, .msg = CM_MSG_DREP),
		GO(S_LINGERING, DESTROYED, .act = cm_act_late_dreq,
		   .send = CM_SEND_ANSWER, .msg = CM_MSG_DREP),
		STAY(S_INERT | S_TIMEWAIT, .cause = CM_CAUSE_DUPLICATE,
		     .act = cm_act_late_dreq,
		     .send = CM_SEND_ANSWER, .msg = CM_MSG_DREP),
		IGNORE(S_DREQ_IN, DUPLICATE),
		IGNORE(S_SIDR | S_REQ | S_REP_IN, WRONG_STATE)),

	[CM_IN_RX_DREP] = RULES(
		GO(BIT(CM_DREQ_SENT) | S_DREQ_IN, TIMEWAIT,
		   .event = CM_EV_DREP_RECEIVED),
		GO(BIT(CM_ABORT_SENT), DREQ_RCVD),
		GO(BIT(CM_LAST_ACK), TIMEWAIT),
		GO(S_LINGERING, DESTROYED),
		IGNORE(S_INERT | S_SIDR | S_REQ | S_REP | S_ESTABLISHED |
		       S_TIMEWAIT, WRONG_STATE)),

	[CM_IN_RX_FENCE_DREP] = RULES(
		STAY(S_UNUSED | S_SIDR | S_CONNECTION, .act = cm_retry_fence_answered,
		     .note = "shows that the peer is there, and how long its queue is")),

	[CM_IN_RX_DUP_SIDR_REQ] = RULES(
		IGNORE(S_UNUSED | S_SIDR | S_CONNECTION, DUPLICATE)),

	[CM_IN_RX_SIDR_REP] = RULES(
		GO(S_SIDR_OUT, IDLE, .event = CM_EV_SIDR_REP_RECEIVED),
		IGNORE(S_UNUSED | S_SIDR_IN | S_CONNECTION, WRONG_STATE)),

	[CM_IN_RX_LAP] = RULES(
		GO(S_STEADY, LAP_RCVD, .act = cm_act_rx_lap,
		   .event = CM_EV_LAP_RECEIVED),
		STAY(S_LAP_OUT, .cause = CM_CAUSE_CROSSED,
		     .act = cm_act_crossed_lap,
		     .send = CM_SEND_ANSWER, .msg = CM_MSG_APR,
		     .note = "only the active side answers, with status 3"),
		IGNORE(S_LAP_IN, DUPLICATE),
		IGNORE(S_NOT_ESTABLISHED, WRONG_STATE)),

	[CM_IN_RX_DUP_LAP] = RULES(
		STAY(S_STEADY | S_LAP_OUT, .cause = CM_CAUSE_DUPLICATE,
		     .act = cm_act_resend_saved,
		     .send = CM_SEND_ANSWER, .msg = CM_MSG_APR),
		STAY(BIT(CM_MRA_LAP_SENT), .cause = CM_CAUSE_DUPLICATE,
		     .act = cm_act_resend_saved,
		     .send = CM_SEND_ANSWER, .msg = CM_MSG_MRA),
		IGNORE(S_UNUSED | S_SIDR | S_REQ | S_REP | BIT(CM_LAP_RCVD) |
		       S_DISCONNECT, DUPLICATE)),

	[CM_IN_RX_BAD_LAP] = RULES(
		STAY(S_STEADY | S_LAP_OUT, .cause = CM_CAUSE_BAD_ALT_PATH,
		     .act = cm_act_bad_lap,
		     .send = CM_SEND_ANSWER, .msg = CM_MSG_APR, .note = "status 8"),
		IGNORE(S_UNUSED | S_SIDR | S_REQ | S_REP | S_LAP_IN | S_DISCONNECT,
		       BAD_ALT_PATH)),

	[CM_IN_RX_APR] = RULES(
		GO(S_LAP_OUT, ESTABLISHED, .act = cm_act_rx_apr,
		   .event = CM_EV_APR_RECEIVED, .note = success_loads),
		IGNORE(S_UNUSED | S_SIDR | S_REQ | S_REP | S_STEADY | S_LAP_IN |
		       S_DISCONNECT, WRONG_STATE)),

	[CM_IN_RX_WINNING_REQ] = RULES(
		GO(BIT(CM_REQ_SENT), REQ_RCVD, .act = cm_act_yield,
		   .event = CM_EV_REQ_RECEIVED),
		IGNORE(S_UNUSED | S_SIDR | BIT(CM_MRA_REQ_RCVD) | S_REQ_IN |
		       S_REP | S_ESTABLISHED | S_DISCONNECT, CROSSED)),

	[CM_IN_RX_LOSING_REQ] = RULES(
		STAY(BIT(CM_REQ_SENT), .cause = CM_CAUSE_CROSSED,
		     .act = cm_retry_extra, .send = CM_SEND_REPEAT,
		     .note = "up to the retry count"),
		IGNORE(S_UNUSED | S_SIDR | BIT(CM_MRA_REQ_RCVD) | S_REQ_IN |
		       S_REP | S_ESTABLISHED | S_DISCONNECT, CROSSED)),

	[CM_IN_RX_OWN_REQ] = RULES(
		IGNORE(S_UNUSED | S_SIDR | S_CONNECTION, PEER_NOT_READY)),

	[CM_IN_WAIT] = RULES(
		STAY(S_WAITING, .act = cm_retry_wait,
		     .note = "looks again later"),
		IGNORE(S_NOT_WAITING | S_TIMEWAIT, WRONG_STATE)),

	[CM_IN_EARLY_RETRY] = RULES(
		STAY(S_REQ_OUT, .act = cm_retry_early, .send = CM_SEND_REPEAT,
		     .note = "after RX_REJ_QPN_BUSY"),
		IGNORE(S_NOT_WAITING | S_REP_OUT | S_LAP_OUT | S_DREQ_OUT | S_LINGERING |
		       S_SIDR_OUT | S_TIMEWAIT, WRONG_STATE)),

	[CM_IN_RETRY] = RULES(
		STAY(S_WAITING, .act = cm_retry_repeat, .send = CM_SEND_REPEAT),
		IGNORE(S_NOT_WAITING | S_TIMEWAIT, WRONG_STATE)),

	[CM_IN_EXPIRE] = RULES(
		GO(S_REQ_OUT, IDLE, .event = CM_EV_REQ_ERROR),
		GO(S_REP_OUT, IDLE, .event = CM_EV_REP_ERROR),
		GO(S_LAP_OUT, ESTABLISHED, .event = CM_EV_LAP_ERROR),
		GO(BIT(CM_DREQ_SENT), TIMEWAIT, .event = CM_EV_DREQ_ERROR),
		GO(BIT(CM_ABORT_SENT), DREQ_RCVD),
		GO(BIT(CM_LAST_ACK), TIMEWAIT),
		GO(S_SIDR_OUT, IDLE, .event = CM_EV_SIDR_REQ_ERROR),
		GO(S_LINGERING, DESTROYED),
		GO(S_TIMEWAIT, IDLE, .event = CM_EV_TIMEWAIT_EXIT),
		IGNORE(S_NOT_WAITING, WRONG_STATE)),
};
