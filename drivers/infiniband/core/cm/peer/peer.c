// SPDX-License-Identifier: GPL-2.0
/*
 * The table of peers holds a reference to each, and so does each path to one. A peer that
 * only the table holds is freed after a while.
 */

#include <linux/rhashtable.h>
#include <linux/slab.h>
#include <net/ipv6.h>

#include "compat/kernel.h"
#include "params.h"
#include "peer.h"
#include "port/device.h"
#include "port/record.h"

#define EXPIRY_DELAY	(30 * HZ)
/* While there is plenty of room, an operator has this long to look at a peer. */
#define KEEP_STATS_FOR	(600 * HZ)

static const struct rhashtable_params table_params = {
	.head_offset = offsetof(struct cm_peer, in_table),
	.key_offset = offsetof(struct cm_peer, key),
	.key_len = sizeof(struct cm_peer_key),
	.automatic_shrinking = true,
};

/*
 * peers_lock guards changes to the table, the list and each port's nr_peers. It needs
 * process context.
 */
static DEFINE_SPINLOCK(peers_lock);
static struct rhashtable table;
static LIST_HEAD(all_peers);
static struct kmem_cache *peer_slab;

static void free_peer(struct rcu_head *rcu)
{
	kmem_cache_free(peer_slab, container_of(rcu, struct cm_peer, rcu));
}

/* Returns true if an unused peer stays. What it knew of the path's timing is too old to use. */
static bool keep_for_stats(struct cm_peer *peer)
{
	struct cm_port *port = peer->key.port;

	lockdep_assert_held(&peers_lock);

	if (!cm_device_running(port->dev) || port->nr_peers > READ_ONCE(cm_max_peers) / 2 ||
	    time_after(jiffies, READ_ONCE(peer->used_at) + KEEP_STATS_FOR))
		return false;
	spin_lock_irq(&peer->lock);
	if (refcount_read(&peer->ref) == 1)
		peer->recovery = (struct cm_recovery){};
	spin_unlock_irq(&peer->lock);
	return true;
}

static void free_unused_peers(struct work_struct *work);
static DECLARE_DELAYED_WORK(expiry_work, free_unused_peers);

static void expire_later(void)
{
	if (!delayed_work_pending(&expiry_work))
		queue_delayed_work(cm_wq, &expiry_work, EXPIRY_DELAY);
}

static void free_unused_peers(struct work_struct *work)
{
	struct cm_peer *peer, *next;
	LIST_HEAD(unused);

	spin_lock(&peers_lock);
	list_for_each_entry_safe(peer, next, &all_peers, in_all) {
		if (refcount_read(&peer->ref) == 1 && keep_for_stats(peer)) {
			expire_later();
			continue;
		}
		if (!refcount_dec_if_one(&peer->ref))
			continue;
		rhashtable_remove_fast(&table, &peer->in_table, table_params);
		peer->key.port->nr_peers--;
		list_move(&peer->in_all, &unused);
	}
	spin_unlock(&peers_lock);

	list_for_each_entry_safe(peer, next, &unused, in_all) {
		WARN_ON_ONCE(peer->liveness.nr_listed || !RB_EMPTY_ROOT(&peer->closings));
		/* With no request left, neither of these starts the other. */
		hrtimer_cancel(&peer->timer);
		cancel_work_sync(&peer->work);
		cancel_work_sync(&peer->held.work);
		cancel_delayed_work_sync(&peer->keepalive);
		cm_stats_free(&peer->stats);
		cm_device_put(peer->key.port->dev);
		call_rcu(&peer->rcu, free_peer);
	}
}

static struct cm_peer *find_peer(const struct cm_peer_key *key)
{
	struct cm_peer *peer;

	rcu_read_lock();
	peer = rhashtable_lookup(&table, key, table_params);
	if (peer && !refcount_inc_not_zero(&peer->ref))
		peer = NULL;
	rcu_read_unlock();
	return peer;
}

static struct cm_peer *add_peer(const struct cm_peer_key *key)
{
	struct cm_peer *peer;
	int lane;

	lockdep_assert_held(&peers_lock);

	if (key->port->nr_peers >= READ_ONCE(cm_max_peers))
		return NULL;
	peer = kmem_cache_zalloc(peer_slab, GFP_ATOMIC | __GFP_NOWARN);
	if (!peer)
		return NULL;
	memcpy(&peer->key, key, sizeof(*key));
	refcount_set(&peer->ref, 2);
	spin_lock_init(&peer->lock);
	spin_lock_init(&peer->stats.lock);
	cm_peer_queue_init(&peer->held);
	INIT_LIST_HEAD(&peer->connections);
	list_add(&peer->turn, &peer->connections);
	for (lane = 0; lane < CM_LANES; lane++) {
		INIT_LIST_HEAD(&peer->firsts[lane]);
		INIT_LIST_HEAD(&peer->repeated[lane]);
	}
	hrtimer_setup(&peer->timer, cm_upcalls.peer_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	INIT_WORK(&peer->work, cm_upcalls.peer_work);
	INIT_DELAYED_WORK(&peer->keepalive, cm_upcalls.keepalive_work);
	if (rhashtable_insert_fast(&table, &peer->in_table, table_params)) {
		kmem_cache_free(peer_slab, peer);
		return NULL;
	}
	list_add(&peer->in_all, &all_peers);
	key->port->nr_peers++;
	kref_get(&key->port->dev->ref);
	return peer;
}

static void make_key(struct cm_peer_key *key, struct cm_port *port,
		     const struct rdma_ah_attr *attr, u16 pkey)
{
	memset(key, 0, sizeof(*key));
	key->port = port;
	key->gid = attr->grh.dgid;
	key->lid = rdma_ah_get_dlid(attr);
	key->partition = pkey & CM_PARTITION_MASK;
	key->path_bits = rdma_ah_get_path_bits(attr);
	if (!attr->grh.sgid_attr)
		return;
	rcu_read_lock();
	cm_gid_name(&key->local_gid, attr->grh.sgid_attr);
	if (key->local_gid.ndev)
		key->net = cm_net_cookie(dev_net(key->local_gid.ndev));
	rcu_read_unlock();
}

/* Returns NULL if there is no room. A connection without a peer has the stock module's timing. */
struct cm_peer *cm_peer_get(struct cm_port *port, const struct rdma_ah_attr *attr, u16 pkey)
{
	struct cm_peer_key key;
	struct cm_peer *peer;

	make_key(&key, port, attr, pkey);
	peer = find_peer(&key);
	if (peer)
		return peer;

	spin_lock(&peers_lock);
	peer = find_peer(&key) ?: add_peer(&key);
	spin_unlock(&peers_lock);
	return peer;
}

/* The caller may be in any context, since only the worker frees a peer. */
void cm_peer_put(struct cm_peer *peer)
{
	WRITE_ONCE(peer->used_at, jiffies);
	refcount_dec(&peer->ref);
	expire_later();
}

/* Returns references, for cm_peers_put_all(), or NULL. It may miss peers that are just new. */
struct cm_peer **cm_peers_get_all(unsigned int *count)
{
	unsigned int room = atomic_read(&table.nelems);
	struct cm_peer **peers = kvmalloc_array(room, sizeof(*peers), GFP_KERNEL), *peer;

	*count = 0;
	if (!peers)
		return NULL;
	spin_lock(&peers_lock);
	list_for_each_entry_reverse(peer, &all_peers, in_all) {
		if (*count == room)
			break;
		refcount_inc(&peer->ref);
		peers[(*count)++] = peer;
	}
	spin_unlock(&peers_lock);
	return peers;
}

/* Looking at a peer is no use of it. */
void cm_peers_put_all(struct cm_peer **peers, unsigned int count)
{
	while (count--)
		refcount_dec(&peers[count]->ref);
	kvfree(peers);
	expire_later();
}

void cm_endpoints_of_peer(struct cm_endpoints *endpoints, struct cm_peer *peer)
{
	const struct cm_peer_key *key = &peer->key;

	cm_endpoints_of_port(endpoints, key->port);
	endpoints->local.gid = key->local_gid.gid;
	endpoints->local.lid |= key->path_bits;
	endpoints->remote.gid = key->gid;
	endpoints->remote.lid = key->lid;
	endpoints->pkey = key->partition | ~CM_PARTITION_MASK;
	spin_lock_irq(&peer->stats.lock);
	endpoints->remote.ip = peer->stats.ip;
	endpoints->remote.guid = peer->stats.guid;
	spin_unlock_irq(&peer->stats.lock);
	endpoints->remote.has_ip = !ipv6_addr_any(&endpoints->remote.ip);
}

/* @link is an id's, and is empty while it is in none of the peer's lists. */
void cm_peer_list(struct cm_peer *peer, struct list_head *link, struct list_head *list)
{
	lockdep_assert_held(&peer->lock);

	if (list_empty(link))
		cm_liveness_count(&peer->liveness);
	list_move_tail(link, list);
}

void cm_peer_unlist(struct cm_peer *peer, struct list_head *link)
{
	lockdep_assert_held(&peer->lock);

	peer->liveness.nr_listed -= !list_empty(link);
	list_del_init(link);
}

/* @peer may be NULL. The connection's id is locked, and no peer is. */
void cm_peer_remove_connection(struct cm_peer *peer, struct list_head *link)
{
	lockdep_assert_irqs_disabled();

	if (!peer)
		return;
	spin_lock(&peer->lock);
	cm_peer_unlist(peer, link);
	spin_unlock(&peer->lock);
}

int cm_peers_init(void)
{
	int err;

	peer_slab = kmem_cache_create("ib_cm_peer", sizeof(struct cm_peer), 0, 0, NULL);
	if (!peer_slab)
		return -ENOMEM;
	err = rhashtable_init(&table, &table_params);
	if (err)
		kmem_cache_destroy(peer_slab);
	return err;
}

void cm_peers_exit(void)
{
	cancel_delayed_work_sync(&expiry_work);
	free_unused_peers(NULL);
	WARN_ON(!list_empty(&all_peers));
	rhashtable_destroy(&table);
	rcu_barrier();
	kmem_cache_destroy(peer_slab);
}
