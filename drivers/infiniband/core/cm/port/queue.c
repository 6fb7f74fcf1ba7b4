// SPDX-License-Identifier: GPL-2.0
/*
 * Sends that a port does not post at once wait in its queues. Each queue has its own share
 * of QP 1, so that none waits behind another, and subnet queries wait behind none.
 *
 * Sends and receives complete through one CQ. So new requests, which wait for the
 * completion of earlier ones, go no faster than the port takes in answers, however many
 * peers there are.
 */

#include <linux/slab.h>

#include "ah.h"
#include "device.h"
#include "queue.h"
#include "soft_roce.h"

/* The shares add up to the 128 sends that QP 1 holds. */
#define MAX_FIRSTS	64
#define MAX_REPEATS	32
#define MAX_UNADDRESSED	32

struct cm_queue {
	struct list_head senders;	/* Each owes a copy of its request. */
	struct cm_port *port;
	enum cm_queue_kind kind;
	atomic_t nr_posted;
	int limit;
	struct work_struct work;
};

struct cm_queues {
	/* This lock guards @first, @end and each queue's senders. */
	spinlock_t lock;
	struct cm_queue of[CM_QUEUES];
	/* Deferred buffers, linked through "next", go ahead of CM_QUEUE_UNADDRESSED's senders. */
	struct ib_mad_send_buf *first, **end;
};

static bool queue_is_full(const struct cm_queue *queue)
{
	return atomic_read(&queue->nr_posted) >= queue->limit ||
	       cm_soft_roce_is_stopped(queue->port);
}

/* A race can only cost a run that finds nothing. */
static bool queue_is_due(const struct cm_queue *queue)
{
	if (atomic_read(&queue->nr_posted) > queue->limit / 2 ||
	    cm_soft_roce_is_stopped(queue->port))
		return false;
	return !list_empty(&queue->senders) ||
	       (queue->kind == CM_QUEUE_UNADDRESSED && READ_ONCE(queue->port->queues->first));
}

static void start_if_due(struct cm_queue *queue)
{
	/* Pairs with cm_queue_uncharge(): it sees the new entry, or we see its room. */
	smp_mb();
	if (queue_is_due(queue))
		queue_work(cm_wq, &queue->work);
}

/* Returns false if no sender waits. A sender stays in the queue until its id is locked. */
static bool serve_sender(struct cm_queue *queue)
{
	struct cm_queues *queues = queue->port->queues;
	struct cm_sender *sender;
	unsigned long flags;

	spin_lock_irqsave(&queues->lock, flags);
	sender = list_first_entry_or_null(&queue->senders, struct cm_sender, link);
	if (sender)
		cm_upcalls.get(sender);
	spin_unlock_irqrestore(&queues->lock, flags);
	if (!sender)
		return false;
	cm_upcalls.send_copy(sender, queue->port, queue->kind);
	cm_upcalls.put(sender);
	return true;
}

/* Returns false if no buffer waits. */
static bool serve_buffer(struct cm_queues *queues)
{
	struct ib_mad_send_buf *buf;

	spin_lock_irq(&queues->lock);
	buf = queues->first;
	if (buf)
		WRITE_ONCE(queues->first, buf->next);
	if (!queues->first)
		queues->end = &queues->first;
	spin_unlock_irq(&queues->lock);
	if (buf)
		cm_tx_resume(buf);
	return buf;
}

static void serve_queue(struct work_struct *work)
{
	struct cm_queue *queue = container_of(work, struct cm_queue, work);

	while (!queue_is_full(queue) &&
	       ((queue->kind == CM_QUEUE_UNADDRESSED && serve_buffer(queue->port->queues)) ||
		serve_sender(queue)))
		cond_resched();
}

/* First copies have their handles, so they can go in any context, without waiting for a worker. */
static void serve_first_copies(struct cm_queue *queue)
{
	int count = queue->limit;

	while (count-- && !queue_is_full(queue) && serve_sender(queue))
		;
	start_if_due(queue);
}

void cm_queue_charge(struct cm_port *port, enum cm_queue_kind kind)
{
	atomic_inc(&port->queues->of[kind].nr_posted);
}

/* One of the queue's sends has ended. With @may_post, no id is locked. */
void cm_queue_uncharge(struct cm_port *port, enum cm_queue_kind kind, bool may_post)
{
	struct cm_queue *queue = &port->queues->of[kind];

	/* The full barrier pairs with that in start_if_due(). */
	atomic_dec_return(&queue->nr_posted);
	if (!queue_is_due(queue))
		return;
	if (may_post && kind == CM_QUEUE_FIRSTS)
		serve_first_copies(queue);
	else
		queue_work(cm_wq, &queue->work);
}

/* Returns true if a message of that kind must wait its turn. */
bool cm_queue_is_busy(const struct cm_port *port, enum cm_queue_kind kind)
{
	const struct cm_queue *queue = &port->queues->of[kind];

	return !list_empty(&queue->senders) || queue_is_full(queue);
}

/* The upcall send_copy() follows in the sender's turn. The caller holds its id's lock. */
void cm_queue_add(struct cm_port *port, enum cm_queue_kind kind, struct cm_sender *sender)
{
	lockdep_assert_irqs_disabled();

	if (WARN_ON_ONCE(sender->queue))
		return;
	sender->queue = &port->queues->of[kind];
	spin_lock(&port->queues->lock);
	list_add_tail(&sender->link, &sender->queue->senders);
	spin_unlock(&port->queues->lock);
	start_if_due(sender->queue);
}

/* The caller holds the id's lock. The sender need not be in a queue. */
void cm_queue_remove(struct cm_sender *sender)
{
	lockdep_assert_irqs_disabled();

	if (!sender->queue)
		return;
	spin_lock(&sender->queue->port->queues->lock);
	list_del(&sender->link);
	spin_unlock(&sender->queue->port->queues->lock);
	sender->queue = NULL;
}

/* Returns false if the sender has left that queue since its turn came. */
bool cm_queue_take(struct cm_port *port, enum cm_queue_kind kind, struct cm_sender *sender)
{
	if (sender->queue != &port->queues->of[kind])
		return false;
	cm_queue_remove(sender);
	return true;
}

/* A worker will call cm_tx_resume() for @buf, whose send has begun. This works in any context. */
void cm_queue_buffer(struct ib_mad_send_buf *buf)
{
	struct cm_queues *queues = cm_buffer_ah(buf)->port->queues;
	unsigned long flags;

	buf->next = NULL;
	spin_lock_irqsave(&queues->lock, flags);
	WRITE_ONCE(*queues->end, buf);
	queues->end = &buf->next;
	/* We keep the lock, since the port may go as soon as the send has ended. */
	start_if_due(&queues->of[CM_QUEUE_UNADDRESSED]);
	spin_unlock_irqrestore(&queues->lock, flags);
}

int cm_queues_init(struct cm_port *port)
{
	struct cm_queues *queues = kzalloc(sizeof(*queues), GFP_KERNEL);
	int kind;

	if (!queues)
		return -ENOMEM;
	spin_lock_init(&queues->lock);
	queues->end = &queues->first;
	for (kind = 0; kind < CM_QUEUES; kind++) {
		queues->of[kind].port = port;
		queues->of[kind].kind = kind;
		INIT_LIST_HEAD(&queues->of[kind].senders);
		INIT_WORK(&queues->of[kind].work, serve_queue);
	}
	queues->of[CM_QUEUE_FIRSTS].limit = MAX_FIRSTS;
	queues->of[CM_QUEUE_REPEATS].limit = MAX_REPEATS;
	queues->of[CM_QUEUE_UNADDRESSED].limit =
		clamp_t(u32, cm_ah_share(port), 1, MAX_UNADDRESSED);
	port->queues = queues;
	return 0;
}

void cm_queues_start(struct cm_port *port)
{
	int kind;

	for (kind = 0; kind < CM_QUEUES; kind++)
		start_if_due(&port->queues->of[kind]);
}

/* The caller has waited for the port's last send. */
void cm_queues_stop(struct cm_port *port)
{
	int kind;

	for (kind = 0; kind < CM_QUEUES; kind++)
		cancel_work_sync(&port->queues->of[kind].work);
}
