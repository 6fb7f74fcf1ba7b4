// SPDX-License-Identifier: GPL-2.0
/* Each peer has one worker that does what its liveness asks for, on any of its connections. */

#include <linux/random.h>

#include "engine.h"
#include "liveness.h"
#include "params.h"
#include "port/device.h"
#include "port/gid.h"
#include "port/neighbour.h"
#include "port/record.h"

/* The peer's liveness may have changed. */
void cm_liveness_schedule(struct cm_peer *peer, u64 now)
{
	u64 due = peer->liveness.due;

	lockdep_assert_held(&peer->lock);

	if (due == peer->keepalive_at || !due)
		return;
	peer->keepalive_at = due;
	/* We add a jiffy, because part of the present one has gone. */
	mod_delayed_work(cm_wq, &peer->keepalive,
			 due > now ? DIV_ROUND_UP_ULL(due - now, TICK_NSEC) + 1 : 0);
}

/* A connection has migrated to this peer. */
void cm_liveness_adopt(struct cm_peer *peer, u64 now)
{
	struct cm_settings settings = cm_read_settings();

	cm_liveness_start(&peer->liveness, &settings, now, get_random_u32());
	cm_liveness_schedule(peer, now);
}

/* The caller has locked an id, and no peer. */
void cm_liveness_note_message(struct cm_peer *peer, u64 now)
{
	lockdep_assert_irqs_disabled();

	/* A message that a new round just misses only costs a fence. */
	if (data_race(peer->liveness.heard))
		return;
	spin_lock(&peer->lock);
	cm_liveness_heard(&peer->liveness, now);
	cm_liveness_schedule(peer, now);
	spin_unlock(&peer->lock);
}

enum pick { OLDEST, NEWEST, IN_TURN };

/* Returns NULL if the list has no id. */
static struct cm_id *pick_id(struct cm_peer *peer, enum pick pick)
{
	struct list_head *list = &peer->connections, *link;

	lockdep_assert_held(&peer->lock);

	if (list_is_singular(list))
		return NULL;
	if (pick == OLDEST) {
		link = list->next == &peer->turn ? peer->turn.next : list->next;
	} else if (pick == NEWEST) {
		link = list->prev == &peer->turn ? peer->turn.prev : list->prev;
	} else {
		link = list_is_last(&peer->turn, list) ? list->next : peer->turn.next;
		list_move(&peer->turn, link);
	}
	return list_entry(link, struct cm_id, on_peer);
}

static bool is_connected(const struct cm_id *id)
{
	return BIT(READ_ONCE(id->pub.state)) & (S_REP_IN | S_ESTABLISHED);
}

/*
 * This may let go of the lock meanwhile. A step that connects an id holds the peer's lock and
 * lists it again, so one that is not connected can be dropped here.
 */
static struct cm_id *pick_connection(struct cm_peer *peer, enum pick pick)
	__must_hold(&peer->lock)
{
	struct cm_id *id;

	while ((id = pick_id(peer, pick)) && !is_connected(id)) {
		cm_peer_unlist(peer, &id->on_peer);
		spin_unlock_irq(&peer->lock);
		cond_resched();
		spin_lock_irq(&peer->lock);
	}
	return id;
}

/* Returns a reference, or NULL. */
static struct cm_id *take_connection(struct cm_peer *peer, enum cm_chore_kind kind)
{
	struct cm_id *id;

	spin_lock_irq(&peer->lock);
	id = pick_connection(peer, kind == CM_CHORE_OLDEST ? OLDEST : IN_TURN);
	if (id)
		cm_id_get(id);
	spin_unlock_irq(&peer->lock);
	return id;
}

static bool has_neighbour(const struct rdma_ah_attr *attr)
{
	return attr->type == RDMA_AH_ATTR_TYPE_ROCE && attr->grh.sgid_attr;
}

/*
 * Probes without a greeting may end a connection in an outage, so they need keepalive_timeout_ms.
 * Returns false if the oldest connection has lost its GID entry, or has an old MAC address.
 */
static bool decide_on_probes(struct cm_peer *peer)
{
	bool decided = false, is_current = true;
	struct cm_id *id;

	while (!decided && (id = take_connection(peer, CM_CHORE_OLDEST))) {
		const struct rdma_ah_attr *attr = &id->path.attr;

		spin_lock_irq(&id->lock);
		spin_lock(&peer->lock);
		decided = is_connected(id);
		if (decided && has_neighbour(attr)) {
			bool can_send = !cm_gid_is_deleted(peer->key.port, attr) &&
					!cm_path_would_displace(&id->path);

			is_current = can_send && !cm_path_has_old_mac(&id->path);
			peer->is_spared = !(can_send && cm_neighbour_can_greet(attr)) &&
					  !cm_read_settings().keepalive_timeout_ms;
		}
		spin_unlock(&peer->lock);
		spin_unlock_irq(&id->lock);
		cm_id_put(id);
	}
	return is_current;
}

/* Once our address has returned, or the peer's has moved, only newer connections get through. */
static void put_newest_first(struct cm_peer *peer)
{
	struct cm_id *id;

	spin_lock_irq(&peer->lock);
	id = pick_connection(peer, NEWEST);
	if (id)
		list_move(&id->on_peer, &peer->connections);
	spin_unlock_irq(&peer->lock);
}

static void greet_neighbour(struct cm_id *id, const struct rdma_ah_attr *attr)
{
	cm_neighbour_greet(attr, id->dev->soft_roce);
}

/* QPs that we know nothing of may be using the neighbour's new MAC address. */
static void learn_mac(struct cm_id *id, const struct rdma_ah_attr *attr)
{
	u8 mac[ETH_ALEN];

	if (!cm_neighbour_mac(attr, mac))
		return;
	spin_lock_irq(&id->lock);
	cm_path_note_mac(&id->path, mac);
	spin_unlock_irq(&id->lock);
}

/* @visit gets a copy of the path's attributes, and runs without the id's lock. */
static void visit_neighbour(struct cm_id *id,
			    void (*visit)(struct cm_id *id, const struct rdma_ah_attr *attr))
{
	struct rdma_ah_attr attr;

	down_read(&id->dev->removal);
	if (cm_device_running(id->dev)) {
		spin_lock_irq(&id->lock);
		rdma_copy_ah_attr(&attr, &id->path.attr);
		spin_unlock_irq(&id->lock);
		if (has_neighbour(&attr))
			visit(id, &attr);
		rdma_destroy_ah_attr(&attr);
	}
	up_read(&id->dev->removal);
}

static void update_mac(struct cm_peer *peer)
{
	struct cm_id *id = take_connection(peer, CM_CHORE_OLDEST);

	if (!id)
		return;
	visit_neighbour(id, learn_mac);
	cm_id_put(id);
}

static void give_input(struct cm_peer *peer, const struct cm_chore *chore, bool *has_greeted)
{
	struct cm_id *id = chore->kind == CM_CHORE_NAMED ? cm_id_find(chore->local_id) :
							   take_connection(peer, chore->kind);

	if (!id)
		return;
	/* Each round starts with the oldest connection. */
	if (chore->kind == CM_CHORE_OLDEST && !*has_greeted) {
		visit_neighbour(id, greet_neighbour);
		*has_greeted = true;
	}
	if (chore->input == CM_IN_ABORT)
		cm_id_abort(id, 0, CM_CAUSE_KEEPALIVE_TIMEOUT);
	else
		cm_id_call(id, chore->input, NULL);
	cm_id_put(id);
}

static noinline_for_stack void report_reachability(struct cm_peer *peer, bool reachable)
{
	struct cm_report report = { .event = CM_DIAG_REACHABLE, .msg = CM_MSG_TYPES };

	cm_endpoints_of_peer(&report.endpoints, peer);
	if (reachable) {
		cm_report_publish(&report);
		return;
	}
	report.cause = CM_CAUSE_UNREACHABLE;
	cm_count_cause(&peer->key.port->counters, report.msg, report.cause);
	cm_report_failure(&report, NULL);
}

/* The timer is set again when there is nothing more to do. */
static struct cm_chore next_chore(struct cm_peer *peer)
{
	struct cm_port *port = peer->key.port;
	struct cm_liveness_input in = {
		.settings = cm_read_settings(),
		.random = get_random_u32(),
		/* This only stretches the round. */
		.nr_peers = data_race(port->nr_peers),
		/* A count that is a moment old will do. */
		.nr_unread = data_race(port->intake.nr_packets),
		/* A paused port counts as busy, or its fences would count as unanswered. */
		.nr_unsent = cm_tx_is_paused(port) ? INT_MAX : atomic_read(&port->tx.nr_pending),
	};
	struct cm_chore chore;

	spin_lock_irq(&peer->lock);
	if (peer->is_spared)
		in.settings.keepalive_ms = 0;
	in.now = ktime_get_ns();
	in.nr_watched = cm_recovery_nr_watched(&peer->recovery);
	chore = cm_liveness_next(&peer->liveness, &in);
	peer->keepalive_at = chore.kind ? peer->liveness.due : 0;
	cm_liveness_schedule(peer, in.now);
	spin_unlock_irq(&peer->lock);
	return chore;
}

void cm_liveness_work(struct work_struct *work)
{
	struct cm_peer *peer = container_of(work, struct cm_peer, keepalive.work);
	bool has_greeted = false;
	struct cm_chore chore;

	if (peer->key.port->dev->shares_macs && cm_read_settings().keepalive_ms)
		update_mac(peer);
	if (!decide_on_probes(peer)) {
		put_newest_first(peer);
		decide_on_probes(peer);
	}
	while (chore = next_chore(peer), chore.kind) {
		if (chore.kind >= CM_CHORE_UNREACHABLE)
			report_reachability(peer, chore.kind == CM_CHORE_REACHABLE);
		else
			give_input(peer, &chore, &has_greeted);
		cond_resched();
	}
}
