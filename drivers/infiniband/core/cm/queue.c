// SPDX-License-Identifier: GPL-2.0
/*
 * The sends that a port does not post at once. Each queue has its own share of
 * QP 1, so that none waits behind another, and subnet queries behind none.
 *
 * Sends and receives complete through one queue. So new requests, which wait for
 * the completion of earlier ones, go no faster than the port takes in answers,
 * however many peers there are.
 */

#include <linux/sched/rt.h>

#include "id.h"

/* Together they are QP 1's 128. */
#define MAX_FIRSTS	64
#define MAX_REPEATS	32
#define MAX_UNADDRESSED	32

static enum cm_queue_kind kind_of(const struct cm_queue *queue)
{
	return queue - queue->port->tx.queues;
}

static bool is_full(const struct cm_queue *queue)
{
	return atomic_read(&queue->nr_posted) >= queue->limit ||
	       cm_soft_roce_is_stopped(queue->port);
}

/* A race can only cost a run that finds nothing, or that the timer would make. */
static bool is_due(const struct cm_queue *queue)
{
	struct cm_tx *tx = &queue->port->tx;

	if (atomic_read(&queue->nr_posted) > queue->limit / 2 ||
	    cm_soft_roce_is_stopped(queue->port))
		return false;
	if (kind_of(queue) == CM_QUEUE_FIRSTS && hrtimer_is_queued(&tx->gathering))
		return false;
	return !list_empty(&queue->ids) ||
	       (kind_of(queue) == CM_QUEUE_UNADDRESSED && READ_ONCE(tx->first));
}

static void start_if_due(struct cm_queue *queue)
{
	/* Pairs with cm_queue_credit(): it sees the new entry, or we see its room. */
	smp_mb();
	if (is_due(queue))
		queue_work(cm_wq, &queue->work);
}

/* Returns false if there is none. It stays in the queue until it is locked. */
static bool serve_id(struct cm_queue *queue)
{
	struct cm_tx *tx = &queue->port->tx;
	unsigned long flags;
	struct cm_id *id;

	spin_lock_irqsave(&tx->lock, flags);
	id = list_first_entry_or_null(&queue->ids, struct cm_id, in_queue);
	if (id)
		cm_id_get(id);
	spin_unlock_irqrestore(&tx->lock, flags);
	if (!id)
		return false;
	cm_request_serve(id, queue, kind_of(queue));
	cm_id_put(id);
	return true;
}

/* Returns false if there is none. */
static bool serve_buffer(struct cm_tx *tx)
{
	struct ib_mad_send_buf *buf;

	spin_lock_irq(&tx->lock);
	buf = tx->first;
	if (buf)
		WRITE_ONCE(tx->first, buf->next);
	if (!tx->first)
		tx->end = &tx->first;
	spin_unlock_irq(&tx->lock);
	if (buf)
		cm_tx_resume(buf);
	return buf;
}

static void serve_queue(struct work_struct *work)
{
	struct cm_queue *queue = container_of(work, struct cm_queue, work);

	while (!is_full(queue) &&
	       ((kind_of(queue) == CM_QUEUE_UNADDRESSED && serve_buffer(&queue->port->tx)) ||
		serve_id(queue)))
		cond_resched();
}

/* They have their handles, so this works in any context, and needs no worker's CPU. */
static void serve_firsts(struct cm_queue *queue)
{
	int count = queue->limit;

	while (count-- && !is_full(queue) && serve_id(queue))
		;
	start_if_due(queue);
}

static enum hrtimer_restart end_gathering(struct hrtimer *timer)
{
	serve_firsts(&container_of(timer, struct cm_tx, gathering)->queues[CM_QUEUE_FIRSTS]);
	return HRTIMER_NORESTART;
}

/* One of the queue's sends has ended. With @may_post, no id is locked. */
void cm_queue_credit(struct cm_queue *queue, bool may_post)
{
	/* The full barrier pairs with start_if_due(). */
	atomic_dec_return(&queue->nr_posted);
	if (!is_due(queue))
		return;
	if (may_post && kind_of(queue) == CM_QUEUE_FIRSTS)
		serve_firsts(queue);
	else
		queue_work(cm_wq, &queue->work);
}

static void add_id(struct cm_queue *queue, struct cm_id *id)
{
	lockdep_assert_held(&id->lock);
	lockdep_assert_held(&queue->port->tx.lock);

	id->queue = queue;
	list_add_tail(&id->in_queue, &queue->ids);
}

/* Has cm_request_serve() called for @id, which is in no queue. */
void cm_queue_add(struct cm_queue *queue, struct cm_id *id)
{
	spin_lock(&queue->port->tx.lock);
	add_id(queue, id);
	spin_unlock(&queue->port->tx.lock);
	start_if_due(queue);
}

/*
 * The same for a new REQ or SIDR_REQ, unless it is best posted at once. One
 * interrupt and one round of wake-ups serve a burst that is posted together.
 */
bool cm_queue_takes_first(struct cm_port *port, struct cm_id *id)
{
	u64 gather_ns = rt_task(current) ? 0 : (u64)READ_ONCE(cm_gather_us) * NSEC_PER_USEC;
	struct cm_queue *queue = &port->tx.queues[CM_QUEUE_FIRSTS];
	struct cm_tx *tx = &port->tx;
	bool behind, gather;

	spin_lock(&tx->lock);
	behind = !list_empty(&queue->ids);
	gather = cm_burst_holds(&tx->burst, ktime_get_ns(), gather_ns, behind);
	if (gather && !behind)
		hrtimer_start(&tx->gathering, gather_ns, HRTIMER_MODE_REL_SOFT);
	if (gather || behind || is_full(queue))
		add_id(queue, id);
	spin_unlock(&tx->lock);
	if (id->queue)
		start_if_due(queue);
	return id->queue;
}

/* The id need not be in a queue. */
void cm_queue_remove(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);

	if (!id->queue)
		return;
	spin_lock(&id->queue->port->tx.lock);
	list_del_init(&id->in_queue);
	spin_unlock(&id->queue->port->tx.lock);
	id->queue = NULL;
}

/* Has a worker call cm_tx_resume() for a send that has begun. Any context. */
void cm_queue_buffer(struct ib_mad_send_buf *buf)
{
	struct cm_tx *tx = &cm_buffer_ah(buf)->port->tx;
	unsigned long flags;

	buf->next = NULL;
	spin_lock_irqsave(&tx->lock, flags);
	WRITE_ONCE(*tx->end, buf);
	tx->end = &buf->next;
	/* Under the lock, since the port may go as soon as the send has ended. */
	start_if_due(&tx->queues[CM_QUEUE_UNADDRESSED]);
	spin_unlock_irqrestore(&tx->lock, flags);
}

void cm_queues_init(struct cm_port *port)
{
	struct cm_tx *tx = &port->tx;
	struct cm_queue *queue;

	spin_lock_init(&tx->lock);
	tx->end = &tx->first;
	hrtimer_init(&tx->gathering, CLOCK_MONOTONIC, HRTIMER_MODE_REL_SOFT);
	tx->gathering.function = end_gathering;
	for (queue = tx->queues; queue < tx->queues + CM_QUEUES; queue++) {
		queue->port = port;
		INIT_LIST_HEAD(&queue->ids);
		INIT_WORK(&queue->work, serve_queue);
	}
	tx->queues[CM_QUEUE_FIRSTS].limit = MAX_FIRSTS;
	tx->queues[CM_QUEUE_REPEATS].limit = MAX_REPEATS;
	tx->queues[CM_QUEUE_UNADDRESSED].limit = clamp_t(u32, port->ahs.share, 1, MAX_UNADDRESSED);
}

void cm_queues_start(struct cm_port *port)
{
	int kind;

	for (kind = 0; kind < CM_QUEUES; kind++)
		start_if_due(&port->tx.queues[kind]);
}

/* No message is left. */
void cm_queues_stop(struct cm_port *port)
{
	int kind;

	hrtimer_cancel(&port->tx.gathering);
	for (kind = 0; kind < CM_QUEUES; kind++)
		cancel_work_sync(&port->tx.queues[kind].work);
}
