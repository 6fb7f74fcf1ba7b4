// SPDX-License-Identifier: GPL-2.0
/*
 * Handing messages to the MAD layer. They go with timeout 0, so that it only
 * sends them: its timers would cost a search of all sends for each answer.
 */

#include <linux/wait_bit.h>

#include "diag/diag.h"

#define STUCK_AFTER		(5 * HZ)
/* Destroy waits no longer than this for the device. */
#define PATIENCE		HZ

/* A buffer's second context is its id, with its queue in the low bits. */
#define QUEUE_BITS		GENMASK(1, 0)

static_assert(CM_QUEUE_NONE <= QUEUE_BITS);

static struct cm_id *owner_of(const struct ib_mad_send_buf *buf)
{
	return (struct cm_id *)((unsigned long)buf->context[1] & ~QUEUE_BITS);
}

static enum cm_queue_kind queue_of(const struct ib_mad_send_buf *buf)
{
	return (unsigned long)buf->context[1] & QUEUE_BITS;
}

/* From now on @buf counts as one of @kind's posted sends. */
void cm_tx_charge(struct ib_mad_send_buf *buf, enum cm_queue_kind kind)
{
	buf->context[1] = (void *)((unsigned long)owner_of(buf) | kind);
	if (kind != CM_QUEUE_NONE)
		atomic_inc(&cm_buffer_ah(buf)->port->tx.queues[kind].nr_posted);
}

/* Begins a send, which its completion or cm_tx_abort() ends. @owner may be NULL. */
void cm_tx_begin(struct ib_mad_send_buf *buf, struct cm_id *owner,
		 enum cm_queue_kind kind)
{
	buf->context[1] = owner;
	cm_tx_charge(buf, kind);
	atomic_inc(&cm_buffer_ah(buf)->port->tx.nr_pending);
	if (owner) {
		cm_id_get(owner);
		atomic_inc(&owner->nr_sends);
	}
}

static void release_owner(struct cm_id *owner)
{
	/* The full barrier pairs with that of the waiter in cm_tx_wait(). */
	if (atomic_dec_and_test(&owner->nr_sends))
		wake_up_var(&owner->nr_sends);
	cm_id_put(owner);
}

/* The buffer goes last, since it keeps the port's workers in existence. */
static void end_send(struct ib_mad_send_buf *buf, bool may_post)
{
	struct cm_port *port = cm_buffer_ah(buf)->port;

	atomic_dec(&port->tx.nr_pending);
	if (queue_of(buf) != CM_QUEUE_NONE)
		cm_queue_credit(&port->tx.queues[queue_of(buf)], may_post);
}

static void finish(struct ib_mad_send_buf *buf, enum ib_wc_status status, bool may_post)
{
	struct cm_id *owner = owner_of(buf);

	end_send(buf, may_post);
	if (!owner || !cm_request_done(owner, buf, status)) {
		if (status != IB_WC_SUCCESS)
			cm_record_lost_send(buf, -EIO);
		/* No destroy will come to take these out of the cache. */
		if (!owner || queue_of(buf) == CM_QUEUE_UNADDRESSED)
			cm_buffer_discard(buf);
		else
			cm_buffer_put(buf);
	}
	if (owner)
		release_owner(owner);
}

/* Ends a send that was not posted, for @err. Any context, but with no id locked. */
void cm_tx_abort(struct ib_mad_send_buf *buf, int err)
{
	finish(buf, err == CM_TX_LOST ? IB_WC_SUCCESS : IB_WC_GENERAL_ERR, false);
}

void cm_tx_completed(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	struct cm_port *port = agent->context;
	struct cm_tx *tx = &port->tx;

	if (READ_ONCE(tx->stalled))
		WRITE_ONCE(tx->stalled, false);
	if (READ_ONCE(tx->stuck_since)) {
		WRITE_ONCE(tx->stuck_since, 0);
		WRITE_ONCE(tx->stuck_reported, false);
	}
	finish(wc->send_buf,
	       port->soft_roce ? cm_soft_roce_sent(port, wc->status) : wc->status, true);
}

/* Posts a send that has begun, and has its handle. Any context. */
int cm_tx_submit(struct ib_mad_send_buf *buf)
{
	struct cm_ah *ah = cm_buffer_ah(buf);
	struct cm_port *port = ah->port;
	int err;

	if (cm_gid_is_deleted(port, &ah->attr))
		return -ENODEV;
	if (port->soft_roce && !cm_soft_roce_admits(port, &ah->attr))
		return CM_TX_LOST;
	if (unlikely(READ_ONCE(cm_capturing)))
		cm_capture_sent(buf);
	buf->next = NULL;
	err = ib_post_send_mad(buf, NULL);
	if (err && port->soft_roce)
		cm_soft_roce_sent(port, IB_WC_SUCCESS);
	return err;
}

void cm_tx_count(struct cm_port *port, enum cm_msg_type type, enum cm_copy copy)
{
	cm_count(port, CM_TX_MSGS, type);
	if (copy == CM_COPY_REPEAT)
		cm_count(port, CM_TX_RETRIES, type);
}

/*
 * Sends @buf, now if it has its handle. Any context. On success it is freed
 * afterwards, or handed back to @owner through cm_request_done().
 */
int cm_tx_post(struct ib_mad_send_buf *buf, struct cm_id *owner, enum cm_copy copy)
{
	enum cm_msg_type type = cm_mad_type(buf->mad);
	u16 reason = type == CM_MSG_REJ ? cm_mad_reject_reason(buf->mad) : 0;
	bool first = type == CM_MSG_REQ || type == CM_MSG_SIDR_REQ;
	struct cm_port *port = cm_buffer_ah(buf)->port;
	int err = CM_TX_LOST;

	cm_tx_begin(buf, owner, first ? CM_QUEUE_FIRSTS : CM_QUEUE_NONE);
	if (buf->ah)
		err = cm_tx_submit(buf);
	if (err == CM_TX_LOST) {
		/* Even a lost one must end outside our caller's lock. */
		if (first)
			cm_queue_credit(&port->tx.queues[CM_QUEUE_FIRSTS], false);
		cm_queue_buffer(buf);
	} else if (err) {
		end_send(buf, false);
		if (owner)
			release_owner(owner);
		return err;
	}
	cm_tx_count(port, type, copy);
	if (type == CM_MSG_REJ)
		cm_count_reject(port, true, reason);
	return 0;
}

/*
 * Waits until the id's messages have left, since its address or the link may go
 * next. A port whose sends do not complete holds up one caller, not each.
 */
void cm_tx_wait(struct cm_id *id, struct cm_port *port)
{
	if (!READ_ONCE(port->tx.stalled) &&
	    !wait_var_event_timeout(&id->nr_sends, !atomic_read(&id->nr_sends), PATIENCE))
		WRITE_ONCE(port->tx.stalled, true);
}

/* A repeat was due, but the last copy has not completed. Says so once. */
void cm_tx_note_stuck(struct cm_port *port)
{
	unsigned long since;

	if (!atomic_read(&port->tx.nr_pending))
		return;
	since = cmpxchg(&port->tx.stuck_since, 0, jiffies | 1);
	if (since && time_after(jiffies, since + STUCK_AFTER) &&
	    !xchg(&port->tx.stuck_reported, true))
		ibdev_warn(port->dev->ibdev,
			   "port %u has completed no CM send for %u s; %d are waiting\n",
			   port->num, jiffies_to_msecs(jiffies - since) / 1000,
			   atomic_read(&port->tx.nr_pending));
}

/* If so, peers get nothing more sent: they could fill our memory with it. */
bool cm_tx_is_full(const struct cm_port *port)
{
	return atomic_read(&port->tx.nr_pending) >= READ_ONCE(cm_max_backlog);
}
