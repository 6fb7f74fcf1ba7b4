// SPDX-License-Identifier: GPL-2.0
/* Each request makes a child of its listener, which waits here for its turn in the handler. */

#include <linux/wait_bit.h>

#include "backlog.h"
#include "deliver.h"
#include "params.h"

/*
 * rdma_cm handles one request of a listener at a time. Without this limit a
 * storm would park every worker on its mutex. Stock runs one on each CPU.
 */
#define MAX_HANDLERS	(64 + num_online_cpus())

void cm_backlog_init(struct cm_backlog *backlog)
{
	spin_lock_init(&backlog->lock);
	INIT_LIST_HEAD(&backlog->waiting);
}

bool cm_backlog_is_full(const struct cm_backlog *backlog)
{
	/* Ports that race can overshoot by one request each. */
	return data_race(backlog->nr_waiting) >= READ_ONCE(cm_max_backlog);
}

void cm_backlog_add(struct cm_backlog *backlog, struct cm_id *child)
{
	bool start;

	spin_lock(&backlog->lock);
	start = backlog->nr_started < MAX_HANDLERS && !backlog->nr_waiting;
	if (start) {
		backlog->nr_started++;
	} else {
		list_add_tail(&child->on_backlog, &backlog->waiting);
		backlog->nr_waiting++;
	}
	spin_unlock(&backlog->lock);
	if (start)
		cm_deliver_start(child);
}

/*
 * Returns true if the listener is open. Its consumer then stays until the child leaves or
 * requeues.
 */
bool cm_backlog_enter(struct cm_backlog *backlog)
{
	bool open;

	spin_lock(&backlog->lock);
	open = !backlog->closed;
	backlog->nr_in_handler += open;
	spin_unlock(&backlog->lock);
	return open;
}

static void exit_handler(struct cm_backlog *backlog)
{
	lockdep_assert_held(&backlog->lock);

	WARN_ON_ONCE(!backlog->nr_in_handler);
	backlog->nr_in_handler--;
	if (backlog->closed)
		wake_up_var(backlog);
}

/*
 * The consumer has had no room for @child, which is to enter again. Returns true if
 * it must wait for another turn. The last one keeps its turn, to ask for them all.
 */
bool cm_backlog_requeue(struct cm_backlog *backlog, struct cm_id *child)
{
	bool others;

	spin_lock(&backlog->lock);
	exit_handler(backlog);
	others = backlog->nr_started > 1;
	if (others) {
		list_add(&child->on_backlog, &backlog->waiting);
		backlog->nr_waiting++;
		backlog->nr_started--;
	}
	spin_unlock(&backlog->lock);
	return others;
}

static struct cm_id *take_from_backlog(struct cm_backlog *backlog)
{
	struct cm_id *child;

	lockdep_assert_held(&backlog->lock);

	if (!backlog->nr_waiting || backlog->nr_started >= MAX_HANDLERS)
		return NULL;
	child = list_first_entry(&backlog->waiting, struct cm_id, on_backlog);
	list_del(&child->on_backlog);
	backlog->nr_waiting--;
	backlog->nr_started++;
	return child;
}

/* A child's turn has ended. Two may follow it, to undo cm_backlog_requeue(). */
void cm_backlog_leave(struct cm_backlog *backlog, bool entered)
{
	struct cm_id *first, *second;

	spin_lock(&backlog->lock);
	if (entered)
		exit_handler(backlog);
	backlog->nr_started--;
	first = take_from_backlog(backlog);
	second = take_from_backlog(backlog);
	spin_unlock(&backlog->lock);

	if (first)
		cm_deliver_start(first);
	if (second)
		cm_deliver_start(second);
}

static bool close_and_check_quiet(struct cm_backlog *backlog)
{
	bool quiet;

	spin_lock(&backlog->lock);
	backlog->closed = true;
	quiet = !backlog->nr_in_handler;
	spin_unlock(&backlog->lock);
	return quiet;
}

/* Closing waits for running handlers. Each child that still waits is refused in its turn. */
void cm_backlog_close(struct cm_backlog *backlog)
{
	wait_var_event(backlog, close_and_check_quiet(backlog));
}
