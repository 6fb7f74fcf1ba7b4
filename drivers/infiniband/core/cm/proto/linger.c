// SPDX-License-Identifier: GPL-2.0
/*
 * A connection that is destroyed before it is closed lingers: it has no consumer
 * and raises no event, but repeats its DREQ until that is answered.
 *
 * Each peer has a table of its closings, by our QPN. It is NULL without a peer.
 */

#include <linux/string.h>

#include "linger.h"
#include "table.h"

/* Returns true if CM_IN_DESTROY is to become CM_IN_LINGER. */
bool cm_linger_is_due(const struct cm_conn *conn, const struct cm_input *in)
{
	return in->nr_closings < in->settings.max_closings &&
	       (BIT(conn->state) & S_DREQ_OUT ||
		(BIT(conn->state) & S_ESTABLISHED && !cm_conn_is_xrc_target(conn)));
}

/* @closing must be zeroed. @request is the DREQ, or NULL if the step could not send it. */
void cm_linger_begin(struct rb_root *closings, struct cm_closing *closing,
		     const struct cm_conn *conn, const void *request, const struct cm_effects *fx)
{
	if (request)
		memcpy(closing->dreq, request, CM_MAD_SIZE);
	else
		cm_msg_encode(&fx->msg, closing->dreq);

	/* An older closing gives way, since only the latest can be in a REQ's way. */
	closing->qpn.kind = CM_KEY_LOCAL_QPN;
	closing->qpn.number = conn->local_qpn;
	closing->qpn.finished = true;
	if (closings)
		cm_key_insert(closings, &closing->qpn);
}

void cm_linger_end(struct rb_root *closings, struct cm_closing *closing)
{
	cm_key_remove(closings, &closing->qpn);
}

/* Hardware reuses a QPN at once, so the peer may still have it in the old connection. */
bool cm_linger_has_qpn(const struct rb_root *closings, u32 qpn)
{
	return cm_key_find(closings, CM_KEY_LOCAL_QPN, 0, qpn);
}
