// SPDX-License-Identifier: GPL-2.0
/*
 * Scheduling ids that have events. Each has a work item of its own, but in a burst
 * that costs as much as the event: then one runner takes the ids in turn.
 *
 * A handler may sleep, and must hold up no other. So a runner calls one only with
 * a second runner queued behind it, which the workqueue starts if it sleeps. If
 * there is no second, the ids get their own work items after all.
 */

#include "id.h"

#define RUNNERS		2
/* Then other work on this CPU has its turn. */
#define BATCH		64

struct runner {
	struct work_struct work;
	struct queue *queue;
	bool busy;			/* queued or running */
};

struct queue {
	/* Guards this struct. It nests in id->lock. */
	spinlock_t lock;
	struct list_head ids;
	bool runner_queued;		/* always, unless @ids is empty */
	struct runner runners[RUNNERS];
};

/*
 * Per CPU, so that one worker runs a burst of handlers and others are woken only
 * if it sleeps. No WQ_MEM_RECLAIM: handlers allocate and wait for anything.
 */
static struct workqueue_struct *handler_wq;
static struct workqueue_struct *error_wq;
static DEFINE_PER_CPU(struct queue, queues);

/* Returns false if none is queued, and none can be. */
static bool queue_runner(struct queue *queue)
{
	struct runner *runner = queue->runners;

	lockdep_assert_held(&queue->lock);

	for (; !queue->runner_queued && runner < queue->runners + RUNNERS; runner++) {
		if (runner->busy)
			continue;
		runner->busy = true;
		queue->runner_queued = true;
		queue_work(handler_wq, &runner->work);
	}
	return queue->runner_queued;
}

static void run_alone(struct work_struct *work)
{
	cm_deliver(container_of(work, struct cm_id, work));
}

/* The item may still be running, but has no more use for its memory. */
static void queue_alone(struct cm_id *id, struct workqueue_struct *wq)
{
	INIT_WORK(&id->work, run_alone);
	queue_work(wq, &id->work);
}

static struct cm_id *take_first(struct queue *queue)
{
	struct cm_id *id = list_first_entry_or_null(&queue->ids, struct cm_id,
						    in_batch);

	if (id)
		list_del(&id->in_batch);
	return id;
}

static void run(struct work_struct *work)
{
	struct runner *runner = container_of(work, struct runner, work);
	struct queue *queue = runner->queue;
	struct cm_id *id, *other;
	int count;

	spin_lock_irq(&queue->lock);
	queue->runner_queued = false;
	for (count = 0; count < BATCH && (id = take_first(queue)); count++) {
		if (!list_empty(&queue->ids) && !queue_runner(queue))
			while ((other = take_first(queue)))
				queue_alone(other, handler_wq);
		spin_unlock_irq(&queue->lock);
		cm_deliver(id);
		cond_resched();
		spin_lock_irq(&queue->lock);
	}
	runner->busy = false;
	spin_unlock_irq(&queue->lock);
}

/* Has cm_deliver() called for @id. Any context. */
void cm_batch_add(struct cm_id *id, bool in_burst)
{
	/* Any CPU's will do, if we are moved meanwhile. */
	struct queue *queue = raw_cpu_ptr(&queues);
	unsigned long flags;

	if (in_burst) {
		spin_lock_irqsave(&queue->lock, flags);
		in_burst = queue_runner(queue);
		if (in_burst)
			list_add_tail(&id->in_batch, &queue->ids);
		spin_unlock_irqrestore(&queue->lock, flags);
	}
	if (!in_burst)
		queue_alone(id, handler_wq);
}

/* The same from a timer, whose CPU a real-time thread may be keeping to itself */
void cm_batch_add_anywhere(struct cm_id *id)
{
	queue_alone(id, error_wq);
}

int cm_batch_init(void)
{
	int cpu, i;

	for_each_possible_cpu(cpu) {
		struct queue *queue = per_cpu_ptr(&queues, cpu);

		spin_lock_init(&queue->lock);
		INIT_LIST_HEAD(&queue->ids);
		for (i = 0; i < RUNNERS; i++) {
			INIT_WORK(&queue->runners[i].work, run);
			queue->runners[i].queue = queue;
		}
	}
	handler_wq = alloc_workqueue("ib_cm", 0, WQ_MAX_ACTIVE);
	if (!handler_wq)
		return -ENOMEM;
	error_wq = alloc_workqueue("ib_cm_error", WQ_UNBOUND, 0);
	if (!error_wq)
		destroy_workqueue(handler_wq);
	return error_wq ? 0 : -ENOMEM;
}

void cm_batch_exit(void)
{
	destroy_workqueue(error_wq);
	destroy_workqueue(handler_wq);
}
