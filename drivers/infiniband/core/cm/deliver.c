// SPDX-License-Identifier: GPL-2.0
/* Running consumers' handlers: in order for each id, independently of others. */

#include <linux/delay.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "id.h"
#include "proto/timing.h"

/* The pauses between the offers of a REQ to a consumer that has no room for it */
#define FIRST_PAUSE_US	64
#define MAX_PAUSE_US	(32 * USEC_PER_MSEC)
#define MAX_OFFER_MS	1000

static struct kmem_cache *event_slab;

/* For an event that comes without a message. Any context. */
struct cm_event *cm_event_alloc(void)
{
	return kmem_cache_zalloc(event_slab, GFP_ATOMIC | __GFP_NOWARN);
}

static void free_event(struct cm_event *event)
{
	if (event->pkt)
		cm_packet_free(event->pkt);
	else
		kmem_cache_free(event_slab, event);
}

/* id->delivering is set, and the id is not scheduled yet. */
void cm_deliver_start(struct cm_id *id)
{
	cm_id_get(id);
	cm_batch_add(id, cm_port_in_burst(id->path.port));
}

void cm_deliver_queue(struct cm_id *id, struct cm_event *event)
{
	struct cm_event **end = &id->events;

	lockdep_assert_held(&id->lock);

	cm_event_capture(id, event);
	while (*end)
		end = &(*end)->next;
	*end = event;
	if (id->delivering)
		return;
	id->delivering = true;
	if (!event->pkt && event->send_status && event->type != CM_EV_TIMEWAIT_EXIT) {
		cm_id_get(id);
		cm_batch_add_anywhere(id);
	} else {
		cm_deliver_start(id);
	}
}

/* Ends the handler's turn, and unless @stop begins the next event's, if any. */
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
	if (event && event->type == CM_EV_LAP_RECEIVED)
		cm_conn_report_lap(&id->conn);
	awaited = id->in_handler && id->cancelled;
	id->in_handler = !!event;
	spin_unlock_irq(&id->lock);
	if (awaited)
		wake_up_var(id);
	return event;
}

/* The event goes within the turn: device removal wants its GID entry back. */
static int handle_event(struct cm_id *id, struct cm_event *event)
{
	int ret = cm_event_report(id, event);

	free_event(event);
	return ret;
}

/* The listener has gone while the request waited for its turn. */
static noinline void refuse_orphan(struct cm_id *id)
{
	bool sidr = READ_ONCE(id->pub.state) == IB_CM_SIDR_REQ_RCVD;
	struct cm_msg answer = {
		.type = sidr ? CM_MSG_SIDR_REP : CM_MSG_REJ,
		.reason = sidr ? CM_SIDR_UNSUPPORTED : CM_REJ_INVALID_SERVICE_ID,
	};
	struct cm_job job = {
		.in.type = sidr ? CM_IN_SEND_SIDR_REP : CM_IN_SEND_REJ,
		.in.msg = &answer,
		.blame = CM_CAUSE_NO_LISTENER,
	};

	cm_id_run(id, &job);
}

/* A full backlog is no refusal: the peer's repeat may find room. */
static noinline void forget_request(struct cm_id *id)
{
	struct cm_job job = { .in.type = CM_IN_FORGET, .blamed_error = -ENOMEM };

	cm_id_run(id, &job);
}

/*
 * We hand over a burst of requests faster than the stock module, so they overflow
 * a small backlog where its do not, and so do their repeats. Hence we repeat them
 * ourselves, for no longer than the peer waits for an answer to one copy.
 */
static noinline bool keep_for_another_offer(struct cm_id *id, struct cm_event *event)
{
	u64 limit_ms;
	bool keep;

	spin_lock_irq(&id->lock);
	limit_ms = min_t(u32, cm_timeout_ms(id->conn.peer_timeout), MAX_OFFER_MS);
	keep = READ_ONCE(cm_settings.early_repeats) && !id->cancelled &&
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
 * Gives a listener's child its first event, and leaves the handler's verdict in
 * @ret. Returns false if the child has gone back to the listener's backlog.
 */
static bool handle_request(struct cm_id *id, int *ret)
{
	unsigned long pause_us = FIRST_PAUSE_US;
	struct cm_event *event;
	bool entered;

	for (;; pause_us = min_t(unsigned long, 2 * pause_us, MAX_PAUSE_US)) {
		entered = cm_listener_enter(id);
		event = entered ? next_event(id, false) : NULL;
		*ret = event ? cm_event_report(id, event) : -ECANCELED;
		if (*ret != -ENOMEM || !keep_for_another_offer(id, event))
			break;
		if (cm_listener_requeue(id))
			return false;
		usleep_idle_range(pause_us, 2 * pause_us);
	}
	if (event)
		free_event(event);
	cm_listener_leave(id, entered);
	if (!entered)
		refuse_orphan(id);
	if (*ret == -ENOMEM)
		forget_request(id);
	return true;
}

/* Handles the id's events, and drops the reference of cm_deliver_start(). */
void cm_deliver(struct cm_id *id)
{
	struct cm_event *event;
	int ret = 0;

	if (!id->parent || handle_request(id, &ret)) {
		while ((event = next_event(id, ret)))
			ret = handle_event(id, event);
		if (ret)
			cm_id_destroy(id, ret);
	}
	cm_id_put(id);
}

static bool cancel_and_check_quiet(struct cm_id *id)
{
	struct cm_event *event;
	bool quiet;

	spin_lock_irq(&id->lock);
	id->cancelled = true;
	while ((event = id->events)) {
		id->events = event->next;
		free_event(event);
	}
	quiet = !id->in_handler;
	spin_unlock_irq(&id->lock);
	return quiet;
}

/*
 * Drops the waiting events and waits for a running handler. It must not flush
 * the work: consumers destroy ids from workqueues that reclaim depends on.
 */
void cm_deliver_cancel(struct cm_id *id)
{
	wait_var_event(id, cancel_and_check_quiet(id));
}

int cm_deliver_init(void)
{
	event_slab = kmem_cache_create("ib_cm_event", sizeof(struct cm_event),
				       0, 0, NULL);
	return event_slab ? 0 : -ENOMEM;
}

void cm_deliver_exit(void)
{
	kmem_cache_destroy(event_slab);
}
