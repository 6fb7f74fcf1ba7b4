/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PROTO_TABLE_H
#define CM_PROTO_TABLE_H

#include "conn.h"

#define CM_SAME_STATE	CM_STATES

/*
 * An action records what the input says and completes fx->msg, which already
 * has the type, the ids and the consumer's part. It may refuse a call by
 * setting fx->error, before it changes anything.
 */
typedef void cm_action(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx);

/* A rule is the decision for one input in a set of states. */
struct cm_rule {
	u32 states;
	s16 error;
	u8 cause;		/* enum cm_cause */
	u8 send;		/* enum cm_send */
	u8 msg;			/* enum cm_msg_type */
	u8 event;		/* enum cm_event_type */
	u8 next;		/* enum cm_state, or CM_SAME_STATE */
	cm_action *act;
	const char *note;	/* for the manual: what the action may decide */
};

/* Each input has a list of rules that names every state once, and ends with an empty rule. */
extern const struct cm_rule *const cm_rules[CM_INPUTS];

/* An XRC target QP is shared, and outlives the id that connected it. */
static inline bool cm_conn_is_xrc_target(const struct cm_conn *conn)
{
	return conn->passive && conn->transport == CM_TRANSPORT_XRC;
}

cm_action cm_act_send_req, cm_act_new_req, cm_act_send_rep, cm_act_rx_rep;
cm_action cm_act_save, cm_act_resend_saved, cm_act_send_rtu, cm_act_send_mra;
cm_action cm_act_send_rej, cm_act_give_up, cm_act_refuse;
cm_action cm_act_send_dreq, cm_act_last_dreq, cm_act_rx_dreq, cm_act_late_dreq;
cm_action cm_act_send_sidr_req, cm_act_new_sidr_req, cm_act_refuse_sidr;
cm_action cm_act_send_lap, cm_act_rx_lap, cm_act_bad_lap, cm_act_crossed_lap;
cm_action cm_act_send_apr, cm_act_rx_apr, cm_act_migrate;
cm_action cm_act_lap_delivered, cm_act_lap_loaded;
cm_action cm_act_yield, cm_act_replay_rep, cm_act_stray_answer;

#endif /* CM_PROTO_TABLE_H */
