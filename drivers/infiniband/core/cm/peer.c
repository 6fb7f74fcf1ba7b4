// SPDX-License-Identifier: GPL-2.0
/*
 * Peers: each has a window, and the requests that wait for a slot in it.
 *
 * The table holds a reference to a peer and so does each path to it. A sweep
 * frees those that only the table holds.
 */

#include <linux/random.h>
#include <linux/slab.h>

#include "id.h"

#define SWEEP_DELAY	(30 * HZ)

static bool is_at(const struct cm_peer *peer, const struct rdma_ah_attr *attr)
{
	return peer->lid == rdma_ah_get_dlid(attr) &&
	       cm_same_gid(&peer->gid, &attr->grh.dgid);
}

static u32 hash_address(const struct cm_peers *peers,
			const struct rdma_ah_attr *attr)
{
	return cm_hash_address(attr, 0, peers->seed);
}

static struct cm_peer *find(struct cm_peers *peers,
			    const struct rdma_ah_attr *attr)
{
	struct cm_peer *peer;

	hash_for_each_possible_rcu(peers->table, peer, node,
				   hash_address(peers, attr),
				   lockdep_is_held(&peers->lock))
		if (is_at(peer, attr) && refcount_inc_not_zero(&peer->ref))
			return peer;
	return NULL;
}

static bool can_release(const struct cm_peer *peer)
{
	lockdep_assert_held(&peer->lock);

	return peer->window.nr_held &&
	       cm_window_is_open(&peer->window, READ_ONCE(cm_settings.window));
}

/* Takes the lanes in turn. Returns a reference, or NULL if none may go. */
static struct cm_id *next_in_line(struct cm_peer *peer)
{
	struct cm_id *id = NULL;

	spin_lock_irq(&peer->lock);
	if (can_release(peer)) {
		do {
			peer->turn = (peer->turn + 1) % CM_LANES;
		} while (list_empty(&peer->lanes[peer->turn].ids));
		id = list_first_entry(&peer->lanes[peer->turn].ids, struct cm_id,
				      in_lane);
		cm_id_get(id);
	}
	spin_unlock_irq(&peer->lock);
	return id;
}

static void release_held(struct work_struct *work)
{
	struct cm_peer *peer = container_of(work, struct cm_peer, work);
	struct cm_id *id;
	int err = 0;

	/* The only error is that the device has stopped. */
	while (!err && (id = next_in_line(peer))) {
		err = cm_id_input(id, CM_IN_RELEASE, NULL);
		cm_id_put(id);
		cond_resched();
	}
}

static struct cm_peer *add(struct cm_port *port, const struct rdma_ah_attr *attr)
{
	struct cm_peers *peers = &port->peers;
	struct cm_peer *peer;
	int lane;

	lockdep_assert_held(&peers->lock);

	if (peers->count >= READ_ONCE(cm_max_peers))
		return NULL;
	peer = kzalloc(sizeof(*peer), GFP_ATOMIC | __GFP_NOWARN);
	if (!peer)
		return NULL;
	peer->port = port;
	peer->gid = attr->grh.dgid;
	peer->lid = rdma_ah_get_dlid(attr);
	refcount_set(&peer->ref, 2);
	spin_lock_init(&peer->lock);
	cm_window_init(&peer->window);
	for (lane = 0; lane < CM_LANES; lane++)
		INIT_LIST_HEAD(&peer->lanes[lane].ids);
	INIT_WORK(&peer->work, release_held);
	hash_add_rcu(peers->table, &peer->node, hash_address(peers, attr));
	peers->count++;
	return peer;
}

/* Returns NULL if there is no room. Such a peer gets stock's timing. */
struct cm_peer *cm_peer_get(struct cm_port *port, const struct rdma_ah_attr *attr)
{
	struct cm_peers *peers = &port->peers;
	struct cm_peer *peer;

	rcu_read_lock();
	peer = find(peers, attr);
	rcu_read_unlock();
	if (peer)
		return peer;

	spin_lock(&peers->lock);
	peer = find(peers, attr) ?: add(port, attr);
	spin_unlock(&peers->lock);
	return peer;
}

/* Any context. */
void cm_peer_put(struct cm_peer *peer)
{
	struct cm_peers *peers = &peer->port->peers;

	refcount_dec(&peer->ref);
	if (!delayed_work_pending(&peers->sweep))
		queue_delayed_work(cm_wq, &peers->sweep, SWEEP_DELAY);
}

/* A lane of its own, unless more services are waiting than there are lanes */
static struct cm_lane *lane_for(struct cm_peer *peer, u64 service_id)
{
	struct cm_lane *lane, *spare = NULL;

	for (lane = peer->lanes; lane < peer->lanes + CM_LANES; lane++) {
		if (lane->service_id == service_id)
			return lane;
		if (!spare && list_empty(&lane->ids))
			spare = lane;
	}
	if (!spare)
		return &peer->lanes[hash_64(service_id, ilog2(CM_LANES))];
	spare->service_id = service_id;
	return spare;
}

/* After a step of @id, which had a place in a lane before if @waited */
void cm_peer_update_lanes(struct cm_peer *peer, struct cm_id *id, bool waited)
{
	bool waits = cm_conn_awaits_slot(&id->conn);

	lockdep_assert_held(&id->lock);
	lockdep_assert_held(&peer->lock);

	if (waits && !waited)
		list_add_tail(&id->in_lane, &lane_for(peer, id->conn.service_id)->ids);
	else if (waited && !waits)
		list_del(&id->in_lane);
	if (can_release(peer) && current_work() != &peer->work)
		queue_work(cm_wq, &peer->work);
}

/* The id is about to lose its peer. Unless the device has stopped, it is idle. */
void cm_peer_withdraw(struct cm_id *id)
{
	struct cm_peer *peer = id->path.peer;

	lockdep_assert_held(&id->lock);

	if (cm_conn_awaits_slot(&id->conn)) {
		spin_lock(&peer->lock);
		list_del(&id->in_lane);
		peer->window.nr_held--;
		spin_unlock(&peer->lock);
	}
	id->conn.retry = (struct cm_retry){};
}

static void free_unused(struct cm_peers *peers)
{
	struct cm_peer *peer, *next;
	struct hlist_node *following;
	LIST_HEAD(unused);
	int bucket;

	spin_lock(&peers->lock);
	hash_for_each_safe(peers->table, bucket, following, peer, node) {
		if (!refcount_dec_if_one(&peer->ref))
			continue;
		hash_del_rcu(&peer->node);
		peers->count--;
		list_add(&peer->unused, &unused);
	}
	spin_unlock(&peers->lock);

	list_for_each_entry_safe(peer, next, &unused, unused) {
		cancel_work_sync(&peer->work);
		kfree_rcu(peer, rcu);
	}
}

static void sweep(struct work_struct *work)
{
	free_unused(container_of(work, struct cm_peers, sweep.work));
}

void cm_peers_init(struct cm_port *port)
{
	spin_lock_init(&port->peers.lock);
	port->peers.seed = get_random_u32();
	INIT_DELAYED_WORK(&port->peers.sweep, sweep);
}

/* No path is left. */
void cm_peers_stop(struct cm_port *port)
{
	cancel_delayed_work_sync(&port->peers.sweep);
	free_unused(&port->peers);
}
