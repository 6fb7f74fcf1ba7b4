// SPDX-License-Identifier: GPL-2.0
/*
 * Handing messages to the MAD layer. They go with timeout 0, so that it only
 * sends them: its timers would cost a search of all sends for each answer.
 *
 * A port's messages leave in the order they were given. Most are posted at
 * once. A worker posts those from interrupts and timers, and those in a burst,
 * which would otherwise cost an interrupt and several wake-ups each.
 */

#include "id.h"
#include "params.h"

#define POSTS_PER_RESCHED	64

/* The id that may repeat the message */
static void **keeper_of(struct ib_mad_send_buf *buf)
{
	return &buf->context[1];
}

static void finish(struct ib_mad_send_buf *buf, enum ib_wc_status status)
{
	struct cm_port *port = cm_buffer_ah(buf)->port;
	struct cm_id *keeper = *keeper_of(buf);

	atomic_dec(&port->tx.nr_pending);
	if (keeper) {
		cm_id_request_done(keeper, buf, status);
		cm_id_put(keeper);
	} else {
		cm_buffer_put(buf);
	}
	cm_ah_cache_reap(port);
}

void cm_tx_completed(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	finish(wc->send_buf, wc->status);
}

static int post(struct ib_mad_send_buf *buf)
{
	buf->next = NULL;
	return ib_post_send_mad(buf, NULL);
}

static void post_deferred(struct work_struct *work)
{
	struct cm_tx_queue *tx = container_of(work, struct cm_tx_queue, work);
	struct ib_mad_send_buf *buf, *next;
	int count = 0;

	spin_lock_irq(&tx->lock);
	buf = tx->first;
	tx->first = NULL;
	tx->end = &tx->first;
	spin_unlock_irq(&tx->lock);

	for (; buf; buf = next) {
		next = buf->next;
		if ((!buf->ah && cm_buffer_address(buf)) || post(buf))
			finish(buf, IB_WC_GENERAL_ERR);
		if (!(++count % POSTS_PER_RESCHED))
			cond_resched();
	}
	atomic_sub_return_release(count, &tx->nr_deferred);
}

/* On this CPU's pool, so behind the handlers that are ready to run there */
static void start_posting(struct cm_tx_queue *tx)
{
	queue_work(system_wq, &tx->work);
}

static enum hrtimer_restart end_gathering(struct hrtimer *timer)
{
	start_posting(container_of(timer, struct cm_tx_queue, gathering));
	return HRTIMER_NORESTART;
}

/* One event is the caller's own, and the next may be for the same id. */
static bool more_handlers_follow(const struct cm_port *port)
{
	return atomic_read(&port->nr_packets) > 2 && current_work();
}

/* Returns false if @buf is best posted at once, by the caller. */
static bool defer(struct cm_port *port, struct ib_mad_send_buf *buf,
		  bool request)
{
	u64 gather_ns = (u64)READ_ONCE(cm_gather_us) * NSEC_PER_USEC;
	struct cm_tx_queue *tx = &port->tx;
	bool deferred, gather;
	unsigned long flags;

	deferred = !in_task() || !buf->ah || more_handlers_follow(port) ||
		   atomic_read_acquire(&tx->nr_deferred);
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
		atomic_inc(&tx->nr_deferred);
		buf->next = NULL;
		*tx->end = buf;
		tx->end = &buf->next;
	}
	spin_unlock_irqrestore(&tx->lock, flags);
	return deferred || gather;
}

/*
 * Sends @buf. Any context. On success it is freed afterwards, or handed back to
 * @keeper through cm_id_request_done(). @again counts it as a repeat.
 */
int cm_tx_post(struct ib_mad_send_buf *buf, struct cm_id *keeper, bool again)
{
	enum cm_msg_type type = cm_mad_type(buf->mad);
	struct cm_port *port = cm_buffer_ah(buf)->port;
	int err = 0;

	*keeper_of(buf) = keeper;
	if (keeper)
		cm_id_get(keeper);
	atomic_inc(&port->tx.nr_pending);

	if (!defer(port, buf, keeper && type != CM_MSG_REP))
		err = post(buf);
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
