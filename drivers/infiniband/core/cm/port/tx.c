// SPDX-License-Identifier: GPL-2.0
/*
 * Messages go to the MAD layer with timeout 0, so that it only sends them. Its timers
 * would cost a search of all sends for each answer.
 */

#include <linux/wait_bit.h>

#include "ah.h"
#include "device.h"
#include "neighbour.h"
#include "diag/feed.h"
#include "gid.h"
#include "params.h"
#include "queue.h"
#include "record.h"
#include "soft_roce.h"

/* Soft-RoCE pauses for 3 s while it looks for a dead neighbour. */
#define STUCK_AFTER		(5 * HZ)
/* The closings' last DREQs may hold up the removal of a device for this long. */
#define LAST_DREQS_TIME		(2 * HZ)
/* No handle is made for an extra copy for so long after one has timed out. */
#define TIMEOUT_PAUSE		(10 * HZ)

/* A buffer's second context is its sender, with these in the low bits. */
#define QUEUE_BITS		GENMASK(1, 0)
#define WAS_FLUSHED		BIT(2)

static_assert(CM_QUEUE_NONE <= QUEUE_BITS && WAS_FLUSHED < __alignof__(struct cm_sender));

static struct cm_sender *sender_of(const struct ib_mad_send_buf *buf)
{
	return (struct cm_sender *)((unsigned long)buf->context[1] & ~(QUEUE_BITS | WAS_FLUSHED));
}

static enum cm_queue_kind queue_of(const struct ib_mad_send_buf *buf)
{
	return (unsigned long)buf->context[1] & QUEUE_BITS;
}

/* From now on @buf counts as one of @kind's posted sends. */
static void charge_queue(struct ib_mad_send_buf *buf, enum cm_queue_kind kind)
{
	buf->context[1] = (void *)(((unsigned long)buf->context[1] & ~QUEUE_BITS) | kind);
	if (kind != CM_QUEUE_NONE)
		cm_queue_charge(cm_buffer_ah(buf)->port, kind);
}

/* A send begins here, and ends with its completion or cm_tx_abort(). @sender may be NULL. */
void cm_tx_begin(struct ib_mad_send_buf *buf, struct cm_sender *sender, enum cm_queue_kind kind)
{
	buf->context[1] = sender;
	charge_queue(buf, kind);
	atomic_inc(&cm_buffer_ah(buf)->port->tx.nr_pending);
	if (sender) {
		cm_upcalls.get(sender);
		atomic_inc(&sender->nr_sends);
	}
}

static void release_sender(struct cm_sender *sender)
{
	/* The full barrier pairs with that of the waiter in cm_tx_wait(). */
	if (atomic_dec_and_test(&sender->nr_sends))
		wake_up_var(&sender->nr_sends);
	cm_upcalls.put(sender);
}

/* The caller must still hold @buf, since that keeps the port's workers in existence. */
static void end_send(struct ib_mad_send_buf *buf, bool may_post)
{
	struct cm_port *port = cm_buffer_ah(buf)->port;

	/* An overdue send may end without a completion. */
	if (atomic_dec_and_test(&port->tx.nr_pending) && READ_ONCE(port->tx.stuck_since))
		WRITE_ONCE(port->tx.stuck_since, 0);
	if (queue_of(buf) != CM_QUEUE_NONE)
		cm_queue_uncharge(port, queue_of(buf), may_post);
}

static void finish_send(struct ib_mad_send_buf *buf, enum ib_wc_status status, bool may_post)
{
	struct cm_sender *sender = sender_of(buf);

	end_send(buf, may_post);
	if (!sender || !cm_upcalls.send_done(sender, buf, status)) {
		if (status != IB_WC_SUCCESS)
			cm_record_lost_send(buf, -EIO);
		/* No destroy will come to take these out of the cache. */
		if (!sender || queue_of(buf) == CM_QUEUE_UNADDRESSED)
			cm_buffer_discard(buf);
		else
			cm_buffer_put(buf);
	}
	if (sender)
		release_sender(sender);
}

/*
 * @err has kept a send from being posted. The caller may be in any context, but holds no
 * id's lock.
 */
void cm_tx_abort(struct ib_mad_send_buf *buf, int err)
{
	finish_send(buf, err == CM_TX_LOST ? IB_WC_SUCCESS : IB_WC_GENERAL_ERR, false);
}

/* A worker takes over a send that has begun. The id's later sends will follow it there. */
static void defer_send(struct ib_mad_send_buf *buf)
{
	struct cm_port *port = cm_buffer_ah(buf)->port;

	if (queue_of(buf) != CM_QUEUE_NONE)
		cm_queue_uncharge(port, queue_of(buf), false);
	charge_queue(buf, CM_QUEUE_NONE);
	if (sender_of(buf))
		atomic_inc(&sender_of(buf)->nr_deferred);
	cm_queue_buffer(buf);
}

/*
 * A failed send has stopped Soft-RoCE's QP, and @buf goes once that runs again. The failed one
 * may be reported as flushed too, and would stop it for ever. So a second flush is a loss.
 */
static void handle_flush(struct ib_mad_send_buf *buf)
{
	if ((unsigned long)buf->context[1] & WAS_FLUSHED) {
		cm_record_lost_send(buf, -EIO);
		finish_send(buf, IB_WC_SUCCESS, true);
		return;
	}
	buf->context[1] = (void *)((unsigned long)buf->context[1] | WAS_FLUSHED);
	defer_send(buf);
}

void cm_tx_completed(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	struct cm_port *port = agent->context;
	struct cm_tx *tx = &port->tx;

	/* The MAD layer reports one completion of a port at a time. */
	WRITE_ONCE(tx->nr_completed, tx->nr_completed + 1);
	if (READ_ONCE(tx->stalled))
		WRITE_ONCE(tx->stalled, false);
	if (READ_ONCE(tx->stuck_since))
		WRITE_ONCE(tx->stuck_since, 0);
	if (READ_ONCE(tx->stuck_reported))
		WRITE_ONCE(tx->stuck_reported, false);
	if (port->soft_roce)
		cm_soft_roce_sent(port, wc->status);
	if (port->soft_roce && wc->status == IB_WC_WR_FLUSH_ERR)
		handle_flush(wc->send_buf);
	else
		finish_send(wc->send_buf, wc->status, true);
}

/* While its firmware is stalled, bnxt_re logs each handle that it is asked for. */
bool cm_tx_is_paused(const struct cm_port *port)
{
	unsigned long since = READ_ONCE(port->tx.timed_out_at);

	return since && time_in_range(jiffies, since - 1, since + TIMEOUT_PAUSE);
}

/* A worker gives @buf its handle. It may sleep, and it may refuse an @extra copy. */
int cm_tx_prepare(struct ib_mad_send_buf *buf, bool extra)
{
	struct cm_ah *ah = cm_buffer_ah(buf);
	int err;

	if (extra && ah->port->soft_roce && !cm_neighbour_is_resolved(&ah->attr))
		return CM_TX_LOST;
	if (extra && cm_tx_is_paused(ah->port) && !READ_ONCE(ah->handle))
		return CM_TX_LOST;
	err = cm_buffer_address(buf, true);
	if (err == -ETIMEDOUT)
		WRITE_ONCE(ah->port->tx.timed_out_at, jiffies | 1);
	return err;
}

/* The send must have begun, and @buf must have its handle. This works in any context. */
int cm_tx_submit(struct ib_mad_send_buf *buf)
{
	struct cm_ah *ah = cm_buffer_ah(buf);
	struct cm_port *port = ah->port;
	int err;

	if (cm_gid_is_deleted(port, &ah->attr))
		return -ENODEV;
	err = port->soft_roce ? cm_soft_roce_admit(port, &ah->attr) : 0;
	if (err == -EAGAIN) {
		defer_send(buf);
		return 0;
	}
	if (err)
		return err;
	if (cm_is_capturing())
		cm_capture_sent(buf);
	buf->next = NULL;
	err = ib_post_send_mad(buf, NULL);
	if (err && port->soft_roce)
		cm_soft_roce_sent(port, IB_WC_SUCCESS);
	/* qedr is only busy, and a repeat will do better. */
	return err == -EAGAIN ? CM_TX_LOST : err;
}

/* A worker calls this when the turn of a deferred send has come. It may sleep. */
void cm_tx_resume(struct ib_mad_send_buf *buf)
{
	struct cm_device *dev = cm_buffer_ah(buf)->port->dev;
	enum cm_msg_type type = cm_mad_type(buf->mad);
	struct cm_sender *sender = sender_of(buf);
	/* A request without a sender is a probe, or the last DREQ of a closing. */
	bool extra = !sender && (type == CM_MSG_DREQ || type == CM_MSG_REQ);
	int err = CM_TX_LOST;

	charge_queue(buf, CM_QUEUE_UNADDRESSED);
	if (sender)
		cm_upcalls.get(sender);
	if (sender || cm_device_running(dev) ||
	    time_before(jiffies, READ_ONCE(dev->stopped_at) + LAST_DREQS_TIME))
		err = cm_tx_prepare(buf, extra) ?: cm_tx_submit(buf);
	if (err)
		cm_tx_abort(buf, err);
	if (sender) {
		/* Pairs with the acquire in cm_tx_post(): this one is in the send queue. */
		atomic_dec_return_release(&sender->nr_deferred);
		cm_upcalls.put(sender);
	}
}

void cm_tx_count(struct cm_port *port, enum cm_msg_type type, enum cm_copy_kind copy)
{
	if (type == CM_MSG_TYPES)
		return;
	cm_count(&port->counters, CM_TX_MSGS, type);
	if (copy != CM_COPY_FIRST)
		cm_count(&port->counters, CM_TX_RETRIES, type);
}

/*
 * @buf is sent at once if it has its handle, and otherwise by a worker. On success it is
 * freed afterwards, or handed back to @sender through the upcall send_done(). This works in
 * any context.
 */
int cm_tx_post(struct ib_mad_send_buf *buf, struct cm_sender *sender, enum cm_copy_kind copy)
{
	enum cm_msg_type type = cm_mad_type(buf->mad);
	u16 reason = type == CM_MSG_REJ ? cm_mad_reject_reason(buf->mad) : 0;
	bool first = type == CM_MSG_REQ || type == CM_MSG_SIDR_REQ;
	struct cm_port *port = cm_buffer_ah(buf)->port;
	int err = CM_TX_LOST;

	cm_tx_begin(buf, sender, first ? CM_QUEUE_FIRSTS : CM_QUEUE_NONE);
	/* The acquire pairs with the release in cm_tx_resume(). */
	if (buf->ah && !(sender && atomic_read_acquire(&sender->nr_deferred)))
		err = cm_tx_submit(buf);
	if (err == CM_TX_LOST) {
		/* Even a lost send must end outside our caller's lock. */
		defer_send(buf);
	} else if (err) {
		end_send(buf, false);
		if (sender)
			release_sender(sender);
		return err;
	}
	cm_tx_count(port, type, copy);
	if (type == CM_MSG_REJ)
		cm_count_reject(&port->counters, true, reason);
	return 0;
}

/*
 * A destroy waits until the id's messages have left, since its address or the link may go
 * next. A port whose sends do not complete holds up one caller, not each.
 */
void cm_tx_wait(struct cm_sender *sender, struct cm_port *port)
{
	struct cm_tx *tx = &port->tx;

	while (!READ_ONCE(tx->stalled)) {
		unsigned int completed = READ_ONCE(tx->nr_completed);

		if (wait_var_event_timeout(&sender->nr_sends, !atomic_read(&sender->nr_sends),
					   STUCK_AFTER))
			return;
		if (READ_ONCE(tx->nr_completed) == completed)
			WRITE_ONCE(tx->stalled, true);
	}
}

/* A copy is overdue. Returns true if nothing has completed since another was. */
bool cm_tx_note_stuck(struct cm_port *port)
{
	unsigned long since;

	if (!atomic_read(&port->tx.nr_pending))
		return false;
	since = cmpxchg(&port->tx.stuck_since, 0, jiffies | 1);
	/* The last send may have just ended. Both sides have a full barrier in between. */
	if (!since && !atomic_read(&port->tx.nr_pending))
		WRITE_ONCE(port->tx.stuck_since, 0);
	if (since && time_after(jiffies, since + STUCK_AFTER) &&
	    !xchg(&port->tx.stuck_reported, true))
		ibdev_warn(port->dev->ibdev,
			   "port %u has completed no CM send for %u s; %d are waiting\n",
			   port->num, jiffies_to_msecs(jiffies - since) / 1000,
			   atomic_read(&port->tx.nr_pending));
	return since;
}

/* A full port answers no more peers, or they could fill our memory with unsent messages. */
bool cm_tx_is_full(const struct cm_port *port)
{
	return atomic_read(&port->tx.nr_pending) >= READ_ONCE(cm_max_backlog);
}
