// SPDX-License-Identifier: GPL-2.0
/*
 * Handing messages to the MAD layer. They go with timeout 0, so that it only
 * sends them: its timers would cost a search of all sends for each answer.
 */

#include "id.h"

enum {
	CONTEXT_AH,
	CONTEXT_KEEPER,		/* the id that may repeat the message */
};

static struct cm_ah *ah_of(struct ib_mad_send_buf *buf)
{
	return buf->context[CONTEXT_AH];
}

/* Returns a zeroed MAD. It takes over the reference to @ah, even on error. */
struct ib_mad_send_buf *cm_tx_alloc(struct cm_ah *ah, u16 pkey_index, u32 qpn)
{
	struct ib_mad_send_buf *buf;

	buf = ib_create_send_mad(ah->port->agent, qpn, pkey_index, 0,
				 IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA,
				 GFP_ATOMIC | __GFP_NOWARN,
				 IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf))
		cm_ah_put(ah);
	else
		buf->context[CONTEXT_AH] = ah;
	return buf;
}

void cm_tx_free(struct ib_mad_send_buf *buf)
{
	struct cm_ah *ah = ah_of(buf);

	ib_free_send_mad(buf);
	cm_ah_put(ah);
}

static void finish(struct ib_mad_send_buf *buf, enum ib_wc_status status)
{
	struct cm_id *keeper = buf->context[CONTEXT_KEEPER];
	struct cm_port *port = ah_of(buf)->port;

	atomic_dec(&port->tx.nr_pending);
	if (keeper) {
		cm_id_request_done(keeper, buf, status);
		cm_id_put(keeper);
	} else {
		cm_tx_free(buf);
	}
	cm_ah_cache_reap(port);
}

void cm_tx_completed(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	finish(wc->send_buf, wc->status);
}

static int post_now(struct ib_mad_send_buf *buf)
{
	buf->ah = cm_ah_handle(ah_of(buf));
	buf->next = NULL;
	return ib_post_send_mad(buf, NULL);
}

static void post_deferred(struct work_struct *work)
{
	struct cm_tx_queue *tx = container_of(work, struct cm_tx_queue, work);
	struct ib_mad_send_buf *buf, *next;

	spin_lock_irq(&tx->lock);
	buf = tx->first;
	tx->first = NULL;
	tx->end = &tx->first;
	spin_unlock_irq(&tx->lock);

	for (; buf; buf = next) {
		next = buf->next;
		if (cm_ah_create(ah_of(buf)) || post_now(buf))
			finish(buf, IB_WC_GENERAL_ERR);
		atomic_dec_return_release(&tx->nr_deferred);
		cond_resched();
	}
}

static void defer(struct cm_tx_queue *tx, struct ib_mad_send_buf *buf)
{
	unsigned long flags;

	atomic_inc(&tx->nr_deferred);
	buf->next = NULL;
	spin_lock_irqsave(&tx->lock, flags);
	*tx->end = buf;
	tx->end = &buf->next;
	/* Under the lock, or the port could be gone by now. */
	queue_work(system_unbound_wq, &tx->work);
	spin_unlock_irqrestore(&tx->lock, flags);
}

/*
 * Sends @buf, whose address handle must have been created if we are in process
 * context. Interrupts and timers leave that and the posting to a worker, and
 * later messages queue up behind theirs.
 *
 * On success the buffer is freed after sending, or handed back to @keeper
 * through cm_id_request_done(). @again counts the message as a repeat.
 */
int cm_tx_post(struct ib_mad_send_buf *buf, struct cm_id *keeper, bool again)
{
	enum cm_msg_type type = cm_mad_type(buf->mad);
	struct cm_port *port = ah_of(buf)->port;
	int err = 0;

	buf->context[CONTEXT_KEEPER] = keeper;
	if (keeper)
		cm_id_get(keeper);
	atomic_inc(&port->tx.nr_pending);

	if (in_task() && !atomic_read_acquire(&port->tx.nr_deferred) &&
	    cm_ah_handle(ah_of(buf)))
		err = post_now(buf);
	else
		defer(&port->tx, buf);

	if (err) {
		atomic_dec(&port->tx.nr_pending);
		if (keeper)
			cm_id_put(keeper);
		return err;
	}
	cm_count(port, CM_TX_MSGS, type);
	if (again)
		cm_count(port, CM_TX_RETRIES, type);
	return 0;
}

void cm_tx_init(struct cm_port *port)
{
	spin_lock_init(&port->tx.lock);
	port->tx.end = &port->tx.first;
	INIT_WORK(&port->tx.work, post_deferred);
}
