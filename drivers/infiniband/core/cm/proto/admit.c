// SPDX-License-Identifier: GPL-2.0
/* Admission decides who gets a message that does not carry our communication id. */

#include <linux/kernel.h>

#include "admit.h"

/* If the QP of a REQ or REP is in one of our connections, the peer has lost that one. */
struct cm_match cm_match_qpn(const struct rb_root *table, const struct cm_msg *msg, u32 qpn)
{
	struct cm_key *key = cm_key_find(table, CM_KEY_REMOTE_QPN, cm_msg_sender(msg), qpn);

	return (struct cm_match){ key ? CM_MATCH_STALE : CM_MATCH_NONE, cm_remote_ids_of(key) };
}

/*
 * A stock peer that reuses an id keeps even the transaction id, so only the digest of
 * all its bytes tells a new request from a finished one. A listener that has started
 * since may not refuse it as the old one did.
 */
static bool is_copy_of(const struct cm_replay *replay, u32 digest, u32 nr_listens)
{
	return replay->digest == digest && (!replay->answer || replay->nr_listens == nr_listens);
}

/* @msg satisfies cm_msg_names_sender(). The match is valid while @table is unchanged. */
struct cm_match cm_match_sender(const struct rb_root *table, const struct cm_msg *msg,
				u32 digest, u32 nr_listens)
{
	enum cm_key_kind kind = msg->type == CM_MSG_SIDR_REQ ? CM_KEY_SIDR_ID : CM_KEY_COMM_ID;
	struct cm_key *key = cm_key_find(table, kind, cm_msg_sender(msg), msg->local_id);
	const struct cm_replay *replay;

	if (key && !key->finished)
		return (struct cm_match){ CM_MATCH_CONNECTION, cm_remote_ids_of(key) };
	if (key && cm_msg_is_opening(msg)) {
		replay = container_of(key, struct cm_replay, key);
		if (is_copy_of(replay, digest, nr_listens))
			return (struct cm_match){ CM_MATCH_REPLAY, .answer = replay->answer };
	}
	if (msg->type == CM_MSG_REQ)
		return cm_match_qpn(table, msg, msg->qpn);
	return (struct cm_match){ CM_MATCH_NONE };
}

/*
 * @in->msg is a new REQ or SIDR_REQ. Returns the cause for cm_refuse(), or else sets
 * the type of @in for the peer-to-peer id or for a new child of the listener.
 */
enum cm_cause cm_admit(const struct cm_receivers *receivers, struct cm_input *in)
{
	/* A listener with a wide mask must not hear of it. */
	if (cm_msg_is_query(in->msg))
		return CM_CAUSE_NO_LISTENER;
	if (receivers->p2p) {
		in->type = CM_IN_CROSSING_REQ;
		return CM_CAUSE_NONE;
	}
	in->type = in->msg->type == CM_MSG_REQ ? CM_IN_NEW_REQ : CM_IN_NEW_SIDR_REQ;
	if (!receivers->listener)
		return CM_CAUSE_NO_LISTENER;
	return receivers->listener_is_full ? CM_CAUSE_BACKLOG_FULL : CM_CAUSE_NONE;
}
