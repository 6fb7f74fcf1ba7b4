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
	INIT_LIST_HEAD(&backlog->no_room);
}

bool cm_backlog_is_full(const struct cm_backlog *backlog)
{
	/* Ports that race can overshoot by one request each. */
	return data_race(backlog->nr_waiting) >= READ_ONCE(cm_max_backlog);
}

static void start_first_child(struct cm_backlog *backlog, struct list_head *list)
{
	struct cm_id *child = list_first_entry_or_null(list, struct cm_id, on_backlog);

	lockdep_assert_held(&backlog->lock);

	if (!child || backlog->nr_started >= MAX_HANDLERS)
		return;
	list_del(&child->on_backlog);
	backlog->nr_waiting--;
	backlog->nr_started++;
	cm_deliver_start(child);
}

/* A new child passes those that found no room, since applications can share a listener. */
void cm_backlog_add(struct cm_backlog *backlog, struct cm_id *child)
{
	spin_lock(&backlog->lock);
	list_add_tail(&child->on_backlog, &backlog->waiting);
	backlog->nr_waiting++;
	start_first_child(backlog, &backlog->waiting);
	spin_unlock(&backlog->lock);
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
 * it must wait for another turn, and false if it keeps this one to ask for them all.
 */
bool cm_backlog_requeue(struct cm_backlog *backlog, struct cm_id *child)
{
	bool waits;

	spin_lock(&backlog->lock);
	exit_handler(backlog);
	backlog->prober = backlog->prober ?: child;
	waits = backlog->prober != child;
	if (waits) {
		list_add_tail(&child->on_backlog, &backlog->no_room);
		backlog->nr_waiting++;
		backlog->nr_started--;
		start_first_child(backlog, &backlog->waiting);
	}
	spin_unlock(&backlog->lock);
	return waits;
}

/* While there is room, two that found none follow each that leaves, as in TCP's slow start. */
void cm_backlog_leave(struct cm_backlog *backlog, struct cm_id *child, bool entered)
{
	spin_lock(&backlog->lock);
	if (entered)
		exit_handler(backlog);
	backlog->nr_started--;
	if (backlog->prober == child)
		backlog->prober = NULL;
	if (!backlog->prober) {
		start_first_child(backlog, &backlog->no_room);
		start_first_child(backlog, &backlog->no_room);
	}
	start_first_child(backlog, &backlog->waiting);
	spin_unlock(&backlog->lock);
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
