/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_TX_H
#define CM_PORT_TX_H

#include "proto/conn.h"
#include "upcalls.h"

/* This result means that a message was not posted, and counts as lost on the wire. */
#define CM_TX_LOST	1

struct cm_tx {
	atomic_t nr_pending;		/* sends that have begun */
	unsigned int nr_completed;
	unsigned long timed_out_at;	/* when making a handle last did, in jiffies, or 0 */
	/* A completion clears these three. */
	bool stalled;			/* A destroy has waited in vain. */
	int stuck_reported;
	unsigned long stuck_since;	/* in jiffies */
};

int cm_tx_post(struct ib_mad_send_buf *buf, struct cm_sender *sender, enum cm_copy_kind copy);
void cm_tx_begin(struct ib_mad_send_buf *buf, struct cm_sender *sender, enum cm_queue_kind kind);
int cm_tx_prepare(struct ib_mad_send_buf *buf, bool extra);
int cm_tx_submit(struct ib_mad_send_buf *buf);
void cm_tx_resume(struct ib_mad_send_buf *buf);
void cm_tx_abort(struct ib_mad_send_buf *buf, int err);
void cm_tx_count(struct cm_port *port, enum cm_msg_type type, enum cm_copy_kind copy);
void cm_tx_wait(struct cm_sender *sender, struct cm_port *port);
bool cm_tx_note_stuck(struct cm_port *port);
bool cm_tx_is_paused(const struct cm_port *port);
bool cm_tx_is_full(const struct cm_port *port);
void cm_tx_completed(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc);

#endif /* CM_PORT_TX_H */
