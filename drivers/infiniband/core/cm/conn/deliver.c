// SPDX-License-Identifier: GPL-2.0
/* Workers run the consumers' handlers, in order for each id and independently of other ids. */

#include <linux/delay.h>
#include <linux/wait_bit.h>

#include "compat/kernel.h"
#include "deliver.h"
#include "engine.h"
#include "event.h"
#include "listen.h"
#include "owner.h"
#include "params.h"
#include "proto/timing.h"

/* A REQ is offered again, after a pause, to a consumer that has no room for it. */
#define FIRST_PAUSE_US	64
#define MAX_PAUSE_US	(32 * USEC_PER_MSEC)
#define MAX_OFFER_MS	1000

/*
 * This queue is per CPU, so that one worker runs a burst of handlers and others are woken
 * only if it sleeps. It lacks WQ_MEM_RECLAIM, since handlers allocate and wait for
 * anything.
 */
static struct workqueue_struct *handler_wq;
/* Errors come from a timer, whose CPU a real-time thread may be keeping to itself. */
static struct workqueue_struct *error_wq;

/* The previous handler has returned. Returns the next event, or NULL if there is none or @stop. */
static struct cm_event *next_event(struct cm_id *id, bool stop)
{
	struct cm_event *event = NULL;
	bool awaited;

	spin_lock_irq(&id->lock);
	if (!stop) {
		event = id->events;
		id->delivering = !!event;
	}
	if (event)
		id->events = event->next;
	if (event && event->type == CM_EV_REQ_RECEIVED)
		id->queued = cm_history_gap_of_age(&id->history, ktime_get_ns());
	if (event && event->type == CM_EV_LAP_RECEIVED)
		cm_id_notify_locked(id, CM_IN_LAP_DELIVERED, IB_WC_SUCCESS);
	awaited = id->in_handler && id->cancelled;
	id->in_handler = !!event;
	spin_unlock_irq(&id->lock);
	if (awaited)
		wake_up_var(id);
	return event;
}

/* The event is freed while in_handler is set, since device removal waits for its GID entry. */
static int deliver_event(struct cm_id *id, struct cm_event *event)
{
	/* Pairs with the release in set_filter(). */
	struct cm_event_filter *filter = smp_load_acquire(&id->filter);
	int ret = filter && filter->takes(id, event) ? 0 : cm_event_report(id, event);

	cm_event_free(event);
	return ret;
}

/* The listener has gone while the request waited for its turn. */
static noinline_for_stack void refuse_without_listener(struct cm_id *id)
{
	bool sidr = READ_ONCE(id->pub.state) == IB_CM_SIDR_REQ_RCVD;
	struct cm_msg answer = {
		.type = sidr ? CM_MSG_SIDR_REP : CM_MSG_REJ,
		.reason = sidr ? CM_SIDR_UNSUPPORTED : CM_REJ_INVALID_SERVICE_ID,
	};
	struct cm_id_input input = {
		.in.type = sidr ? CM_IN_SEND_SIDR_REP : CM_IN_SEND_REJ,
		.in.msg = &answer,
		.failure = CM_CAUSE_NO_LISTENER,
	};
	struct cm_id_result result;

	cm_id_step(id, &input, &result);
}

/* A full backlog is no refusal: the peer's repeat may find room. */
static noinline_for_stack void forget_request(struct cm_id *id)
{
	struct cm_id_input input = { .in.type = CM_IN_FORGET, .failure_error = -ENOMEM };
	struct cm_id_result result;

	cm_id_step(id, &input, &result);
}

/*
 * We hand over a burst of requests faster than the stock module, so they overflow
 * a small backlog where its do not, and so do their repeats. Hence we repeat them
 * ourselves, for no longer than the peer waits for an answer to one copy.
 */
static bool keep_for_another_offer(struct cm_id *id, struct cm_event *event)
{
	u64 limit_ms;
	bool keep;

	spin_lock_irq(&id->lock);
	limit_ms = min_t(u32, cm_timeout_ms(id->conn.peer_timeout), MAX_OFFER_MS);
	keep = cm_read_settings().early_repeats && !id->cancelled &&
	       id->conn.state == CM_REQ_RCVD &&
	       cm_history_age(&id->history, ktime_get_ns()) < limit_ms * NSEC_PER_MSEC;
	if (keep) {
		event->next = id->events;
		id->events = event;
		id->in_handler = false;
	}
	spin_unlock_irq(&id->lock);
	return keep;
}

/*
 * A listener's child gets its first event, and @ret the handler's result. Returns false if
 * the child has gone back to the listener's backlog.
 */
static bool deliver_request(struct cm_id *id, int *ret)
{
	struct cm_listener *listener = id->parent;
	unsigned long pause_us = FIRST_PAUSE_US;
	struct cm_event *event;
	bool entered;

	for (;; pause_us = min_t(unsigned long, 2 * pause_us, MAX_PAUSE_US)) {
		entered = cm_backlog_enter(&listener->backlog);
		cm_listener_lend_handler(listener, id);
		event = entered ? next_event(id, false) : NULL;
		*ret = event ? cm_event_report(id, event) : -ECANCELED;
		if (*ret != -ENOMEM || !keep_for_another_offer(id, event))
			break;
		if (cm_backlog_requeue(&listener->backlog, id))
			return false;
		usleep_range_idle(pause_us, 2 * pause_us);
	}
	if (!*ret)
		cm_child_own(id, listener);
	if (event)
		cm_event_free(event);
	id->parent = NULL;
	cm_backlog_leave(&listener->backlog, id, entered);
	cm_id_put(listener->id);
	if (!entered)
		refuse_without_listener(id);
	if (*ret == -ENOMEM)
		forget_request(id);
	return true;
}

static void deliver_events(struct work_struct *work)
{
	struct cm_id *id = container_of(work, struct cm_id, work);
	struct cm_event *event;
	int ret = 0;

	if (!id->parent || deliver_request(id, &ret)) {
		while ((event = next_event(id, ret)))
			ret = deliver_event(id, event);
		if (ret)
			cm_id_destroy(id, ret);
	}
	cm_id_put(id);
}

static void queue_delivery(struct cm_id *id, struct workqueue_struct *wq)
{
	cm_id_get(id);
	INIT_WORK(&id->work, deliver_events);
	queue_work(wq, &id->work);
}

/* A listener's child has its turn. It has had id->delivering set from the start. */
void cm_deliver_start(struct cm_id *id)
{
	queue_delivery(id, handler_wq);
}

void cm_deliver_queue(struct cm_id *id, struct cm_event *event, enum cm_event_type type,
		      enum ib_wc_status send_status)
{
	struct cm_event **end = &id->events;

	lockdep_assert_held(&id->lock);

	event->type = type;
	event->send_status = send_status;
	cm_event_capture(id, event);
	while (*end)
		end = &(*end)->next;
	*end = event;
	if (id->delivering)
		return;
	id->delivering = true;
	queue_delivery(id, send_status && type != CM_EV_TIMEWAIT_EXIT ? error_wq : handler_wq);
}

static bool cancel_and_check_quiet(struct cm_id *id)
{
	struct cm_event *event;
	bool quiet;

	spin_lock_irq(&id->lock);
	id->cancelled = true;
	while ((event = id->events)) {
		id->events = event->next;
		cm_event_free(event);
	}
	quiet = !id->in_handler;
	spin_unlock_irq(&id->lock);
	return quiet;
}

/*
 * We drop the waiting events and wait for a running handler. We must not flush the work:
 * consumers destroy ids from workqueues that reclaim depends on.
 */
void cm_deliver_cancel(struct cm_id *id)
{
	wait_var_event(id, cancel_and_check_quiet(id));
}

int cm_deliver_init(void)
{
	handler_wq = alloc_workqueue("ib_cm", WQ_PERCPU, WQ_MAX_ACTIVE);
	if (!handler_wq)
		return -ENOMEM;
	error_wq = alloc_workqueue("ib_cm_error", WQ_UNBOUND, 0);
	if (!error_wq)
		destroy_workqueue(handler_wq);
	return error_wq ? 0 : -ENOMEM;
}

void cm_deliver_exit(void)
{
	destroy_workqueue(error_wq);
	destroy_workqueue(handler_wq);
}
