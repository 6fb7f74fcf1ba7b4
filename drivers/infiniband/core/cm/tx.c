// SPDX-License-Identifier: GPL-2.0
/*
 * Handing messages to the MAD layer. They go with timeout 0, so that it only
 * sends them: its timers would cost a search of all sends for each answer.
 *
 * A port's messages leave in the order they were given. Most are posted at
 * once. A worker posts those from interrupts and timers, and those in a burst,
 * which would otherwise cost an interrupt and several wake-ups each.
 */

#include "diag/diag.h"

/* Half of QP1's send queue: subnet queries must not wait behind our storms. */
#define MAX_POSTED		64
#define STUCK_AFTER		(5 * HZ)

/* The id that may repeat the message */
static void **keeper_of(struct ib_mad_send_buf *buf)
{
	return &buf->context[1];
}

/* On this CPU's pool, so behind the handlers that are ready to run there */
static void start_posting(struct cm_tx_queue *tx)
{
	queue_work(system_wq, &tx->work);
}

static int room(const struct cm_tx_queue *tx)
{
	return MAX_POSTED - atomic_read(&tx->nr_pending) +
	       atomic_read(&tx->nr_deferred);
}

/* The caller has just changed a count, with a full barrier. */
static void unblock(struct cm_tx_queue *tx)
{
	if (READ_ONCE(tx->blocked) && room(tx) >= MAX_POSTED / 2)
		start_posting(tx);
}

static void finish(struct ib_mad_send_buf *buf, enum ib_wc_status status)
{
	struct cm_port *port = cm_buffer_ah(buf)->port;
	struct cm_id *keeper = *keeper_of(buf);

	atomic_dec_return(&port->tx.nr_pending);
	unblock(&port->tx);
	if (READ_ONCE(port->tx.stuck_since)) {
		WRITE_ONCE(port->tx.stuck_since, 0);
		WRITE_ONCE(port->tx.stuck_reported, false);
	}
	if (keeper) {
		cm_id_request_done(keeper, buf, status);
		cm_id_put(keeper);
	} else {
		if (status != IB_WC_SUCCESS)
			cm_record_lost_send(buf, -EIO);
		cm_buffer_put(buf);
	}
	if (!list_empty(&port->ahs.dead))
		cm_ah_cache_reap(port);
}

void cm_tx_completed(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	finish(wc->send_buf, wc->status);
}

static int post(struct ib_mad_send_buf *buf)
{
	if (unlikely(READ_ONCE(cm_capturing)))
		cm_capture_sent(buf);
	buf->next = NULL;
	return ib_post_send_mad(buf, NULL);
}

/* Takes as many of the deferred sends as there is room for. */
static struct ib_mad_send_buf *take_batch(struct cm_tx_queue *tx)
{
	struct ib_mad_send_buf *batch, **end = &batch;
	int count;

	spin_lock_irq(&tx->lock);
	batch = tx->first;
	for (count = room(tx); count > 0 && *end; count--)
		end = &(*end)->next;
	tx->first = *end;
	*end = NULL;
	if (!tx->first)
		tx->end = &tx->first;
	WRITE_ONCE(tx->blocked, tx->first);
	spin_unlock_irq(&tx->lock);
	return batch;
}

static void post_deferred(struct work_struct *work)
{
	struct cm_tx_queue *tx = container_of(work, struct cm_tx_queue, work);
	struct ib_mad_send_buf *buf, *next;
	int count = 0;

	for (buf = take_batch(tx); buf; buf = next, count++) {
		next = buf->next;
		if ((!buf->ah && cm_buffer_address(buf)) || post(buf))
			finish(buf, IB_WC_GENERAL_ERR);
	}
	atomic_sub_return(count, &tx->nr_deferred);
	unblock(tx);
}

static enum hrtimer_restart end_gathering(struct hrtimer *timer)
{
	start_posting(container_of(timer, struct cm_tx_queue, gathering));
	return HRTIMER_NORESTART;
}

static bool more_handlers_follow(const struct cm_port *port)
{
	return cm_port_in_burst(port) && current_work();
}

/* Returns false if @buf is best posted at once, by the caller. */
static bool defer(struct cm_port *port, struct ib_mad_send_buf *buf,
		  bool request, bool released)
{
	u64 gather_ns = (u64)READ_ONCE(cm_gather_us) * NSEC_PER_USEC;
	struct cm_tx_queue *tx = &port->tx;
	bool deferred, gather;
	unsigned long flags;

	deferred = released || !in_task() || !buf->ah ||
		   more_handlers_follow(port) ||
		   atomic_read_acquire(&tx->nr_deferred) ||
		   atomic_read(&tx->nr_pending) > MAX_POSTED;
	if (!deferred && !request)
		return false;

	spin_lock_irqsave(&tx->lock, flags);
	gather = request && cm_burst_holds(&tx->burst, ktime_get_ns(),
					   gather_ns, tx->first);
	if (gather && !tx->first)
		hrtimer_start(&tx->gathering, gather_ns, HRTIMER_MODE_REL);
	else if (deferred && !tx->first)
		start_posting(tx);
	if (deferred || gather) {
		/* Until now this one seemed to take up room. */
		atomic_inc_return(&tx->nr_deferred);
		unblock(tx);
		buf->next = NULL;
		*tx->end = buf;
		tx->end = &buf->next;
	}
	spin_unlock_irqrestore(&tx->lock, flags);
	return deferred || gather;
}

/*
 * Sends @buf. Any context. On success it is freed afterwards, or handed back to
 * @keeper through cm_id_request_done().
 */
int cm_tx_post(struct ib_mad_send_buf *buf, struct cm_id *keeper,
	       enum cm_copy copy)
{
	enum cm_msg_type type = cm_mad_type(buf->mad);
	u16 reason = type == CM_MSG_REJ ? cm_mad_reject_reason(buf->mad) : 0;
	struct cm_port *port = cm_buffer_ah(buf)->port;
	int err = 0;

	*keeper_of(buf) = keeper;
	if (keeper)
		cm_id_get(keeper);
	atomic_inc(&port->tx.nr_pending);

	if (!defer(port, buf, keeper && type != CM_MSG_REP && copy == CM_COPY_FIRST,
		   copy == CM_COPY_RELEASED))
		err = post(buf);
	if (err) {
		atomic_dec_return(&port->tx.nr_pending);
		unblock(&port->tx);
		if (keeper)
			cm_id_put(keeper);
		return err;
	}
	cm_count(port, CM_TX_MSGS, type);
	if (type == CM_MSG_REJ)
		cm_count_reject(port, true, reason);
	if (copy == CM_COPY_REPEAT)
		cm_count(port, CM_TX_RETRIES, type);
	return 0;
}

/* A repeat was due, but the last copy has not completed. Says so once. */
void cm_tx_note_stuck(struct cm_port *port)
{
	unsigned long since = cmpxchg(&port->tx.stuck_since, 0, jiffies | 1);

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

void cm_tx_init(struct cm_port *port)
{
	spin_lock_init(&port->tx.lock);
	port->tx.end = &port->tx.first;
	INIT_WORK(&port->tx.work, post_deferred);
	hrtimer_init(&port->tx.gathering, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	port->tx.gathering.function = end_gathering;
}

/* No message is left. */
void cm_tx_stop(struct cm_port *port)
{
	hrtimer_cancel(&port->tx.gathering);
	cancel_work_sync(&port->tx.work);
}
