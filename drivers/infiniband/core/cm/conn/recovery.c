// SPDX-License-Identifier: GPL-2.0
/*
 * Each peer has one precise timer for all its unanswered requests, which it keeps in the
 * order of their latest copies. Every step of such a request holds the peer's lock, so that
 * lock is enough to read its connection.
 */

#include "engine.h"
#include "params.h"
#include "peer/peer.h"
#include "port/device.h"
#include "recovery.h"

void cm_recovery_relist(struct cm_id *id, struct cm_peer *peer)
{
	const struct cm_retry *retry = &id->conn.retry;
	struct list_head *list = &peer->connections;

	lockdep_assert_held(&id->lock);
	lockdep_assert_held(&peer->lock);

	if (retry->watch == CM_WATCH_FIRST)
		list = &peer->firsts[retry->lane];
	else if (retry->watch == CM_WATCH_REPEATED)
		list = &peer->repeated[retry->lane];
	cm_peer_list(peer, &id->on_peer, list);
}

static const struct cm_conn *conn_at(struct list_head *link, struct list_head *list)
{
	return link == list ? NULL : &list_entry(link, struct cm_id, on_peer)->conn;
}

static struct cm_due next_due(struct cm_peer *peer, u64 now)
{
	struct cm_settings settings = cm_read_settings();
	struct cm_due due = { .at = CM_NEVER };
	int lane;

	lockdep_assert_held(&peer->lock);

	for (lane = 0; lane < CM_LANES; lane++) {
		struct list_head *firsts = &peer->firsts[lane], *repeated = &peer->repeated[lane];
		struct cm_lane_ends ends;

		if (list_empty(firsts) && list_empty(repeated))
			continue;
		ends.oldest[CM_WATCH_FIRST] = conn_at(firsts->next, firsts);
		ends.newest[CM_WATCH_FIRST] = conn_at(firsts->prev, firsts);
		ends.oldest[CM_WATCH_REPEATED] = conn_at(repeated->next, repeated);
		ends.newest[CM_WATCH_REPEATED] = conn_at(repeated->prev, repeated);
		cm_recovery_next(&peer->recovery, &ends, &settings, now, &due);
	}
	/* A count that is a moment old will do. */
	cm_recovery_postpone(&due, data_race(peer->key.port->intake.nr_packets), now);
	return due;
}

/* A timer that would fire too soon is moved only when half its time is up, as that is costly. */
static void set_timer(struct cm_peer *peer, u64 at, u64 now)
{
	if (at == CM_NEVER || (peer->timer_at <= at && peer->timer_at > now + (at - now) / 2))
		return;
	peer->timer_at = at;
	hrtimer_start(&peer->timer, ns_to_ktime(at), HRTIMER_MODE_ABS);
}

/* The peer's state has changed, or its timer has fired. */
void cm_recovery_schedule(struct cm_peer *peer, u64 now)
{
	u64 at;

	/* The worker looks again after each step. */
	if (current_work() == &peer->work)
		return;
	at = next_due(peer, now).at;
	if (at <= now)
		queue_work(cm_wq, &peer->work);
	else
		set_timer(peer, at, now);
}

enum hrtimer_restart cm_recovery_timer(struct hrtimer *timer)
{
	struct cm_peer *peer = container_of(timer, struct cm_peer, timer);
	unsigned long flags;

	spin_lock_irqsave(&peer->lock, flags);
	peer->timer_at = 0;
	cm_recovery_schedule(peer, ktime_get_ns());
	spin_unlock_irqrestore(&peer->lock, flags);
	return HRTIMER_NORESTART;
}

/* Returns a reference, or else sets the timer and returns NULL. */
static struct cm_id *take_due_id(struct cm_peer *peer)
{
	struct cm_id *id = NULL;
	struct cm_due due;
	u64 now;

	spin_lock_irq(&peer->lock);
	now = ktime_get_ns();
	due = next_due(peer, now);
	if (due.at <= now) {
		id = container_of((struct cm_conn *)due.conn, struct cm_id, conn);
		cm_id_get(id);
	} else {
		set_timer(peer, due.at, now);
	}
	spin_unlock_irq(&peer->lock);
	return id;
}

/* A step fails only if the device has stopped. */
void cm_recovery_work(struct work_struct *work)
{
	struct cm_peer *peer = container_of(work, struct cm_peer, work);
	struct cm_id *id;
	int err = 0;

	while (!err && (id = take_due_id(peer))) {
		err = cm_id_call(id, CM_IN_RECOVER, NULL);
		cm_id_put(id);
		cond_resched();
	}
}
