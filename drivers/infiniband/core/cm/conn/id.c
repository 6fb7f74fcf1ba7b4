// SPDX-License-Identifier: GPL-2.0
/* Ids are created and destroyed here, and a table finds each by its local id. */

#include <linux/random.h>
#include <linux/rhashtable.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#include "compat/kernel.h"
#include "compat/rdma.h"
#include "deliver.h"
#include "engine.h"
#include "id.h"
#include "linger.h"
#include "listen.h"
#include "p2p.h"
#include "peer/peer.h"
#include "port/ah.h"
#include "port/device.h"
#include "remote_ids.h"
#include "request.h"

#define FEISTEL_ROUNDS	4

static const struct rhashtable_params id_table_params = {
	.head_offset = offsetof(struct cm_id, by_local_id),
	.key_offset = offsetof(struct cm_id, pub.local_id),
	.key_len = sizeof(__be32),
	.min_size = 4096,
	.automatic_shrinking = true,
};

static struct rhashtable id_table;
static struct kmem_cache *id_slab;
static hsiphash_key_t id_secret;
static atomic_t id_count;

/*
 * A local id is a keyed permutation of a counter. It is unpredictable, yet none comes
 * twice in 2^32 ids, so a peer cannot confuse a new connection with one it still has.
 */
static u32 next_local_id(void)
{
	u32 count = atomic_inc_return(&id_count);
	u16 left = upper_16_bits(count), right = lower_16_bits(count);
	u32 round;

	for (round = 0; round < FEISTEL_ROUNDS; round++) {
		left ^= hsiphash_1u32(round << 16 | right, &id_secret);
		swap(left, right);
	}
	return (u32)left << 16 | right;
}

static int assign_local_id(struct cm_id *id)
{
	int err = -EEXIST;

	while (err == -EEXIST) {
		cm_conn_init(&id->conn, next_local_id());
		id->pub.local_id = cpu_to_be32(id->conn.local_id);
		if (id->conn.local_id)
			err = rhashtable_lookup_insert_fast(&id_table,
							    &id->by_local_id,
							    id_table_params);
	}
	return err;
}

/* @dev may be NULL. Returns NULL if there is no memory. */
struct cm_id *cm_id_create(struct ib_device *ibdev, struct cm_device *dev)
{
	struct cm_id *id = kmem_cache_zalloc(id_slab, GFP_KERNEL);

	if (!id)
		return NULL;
	id->pub.device = ibdev;
	cm_set_service_mask(&id->pub, U64_MAX);
	id->pub.remote_cm_qpn = 1;
	id->dev = dev;
	refcount_set(&id->ref, 1);
	refcount_set(&id->nr_holders, 1);
	spin_lock_init(&id->lock);
	INIT_LIST_HEAD(&id->on_peer);
	INIT_LIST_HEAD(&id->on_device);
	timer_setup(&id->timer, cm_id_timer, 0);
	if (assign_local_id(id)) {
		kmem_cache_free(id_slab, id);
		return NULL;
	}

	if (dev) {
		kref_get(&dev->ref);
		spin_lock(&dev->lock);
		list_add_tail(&id->on_device, &dev->ids);
		spin_unlock(&dev->lock);
	}
	return id;
}

/* Returns a reference, or NULL. */
struct cm_id *cm_id_find(u32 local_id)
{
	__be32 key = cpu_to_be32(local_id);
	struct cm_id *id;

	rcu_read_lock();
	id = rhashtable_lookup(&id_table, &key, id_table_params);
	if (id && !refcount_inc_not_zero(&id->ref))
		id = NULL;
	rcu_read_unlock();
	return id;
}

static void free_id(struct rcu_head *rcu)
{
	struct cm_id *id = container_of(rcu, struct cm_id, rcu);

	if (id->dev)
		cm_device_put(id->dev);
	cm_owner_put(id->owner);
	kfree(id->conn.saved);
	kfree(id->filter);
	kfree(id->ip_header);
	kfree(id->alt_path);
	kfree(id->new_path);
	cm_listener_free(id->listener);
	kmem_cache_free(id_slab, id);
}

void cm_id_put(struct cm_id *id)
{
	if (refcount_dec_and_test(&id->ref))
		call_rcu(&id->rcu, free_id);
}

/*
 * The id releases everything that belongs to the device. It takes no inputs any more,
 * because it is destroyed or the device has stopped; both may be so.
 */
static void detach_from_device(struct cm_id *id)
{
	timer_delete_sync(&id->timer);

	spin_lock_irq(&id->lock);
	WARN_ON_ONCE(cm_conn_awaits_slot(&id->conn));
	cm_request_end(id);
	cm_remote_release(id, NULL);
	cm_p2p_remove(id);
	if (id->path.peer && BIT(id->conn.state) & S_ESTABLISHED)
		atomic_dec(&id->path.peer->stats.nr_established);
	cm_peer_remove_connection(id->path.peer, &id->on_peer);
	cm_path_release(&id->path);
	if (id->alt_path)
		cm_path_release(id->alt_path);
	if (id->new_path)
		cm_path_release(id->new_path);
	spin_unlock_irq(&id->lock);
}

static void leave_device(struct cm_id *id)
{
	struct cm_id_walk *walk;

	lockdep_assert_held(&id->dev->lock);

	list_for_each_entry(walk, &id->dev->walks, on_device)
		if (walk->next == &id->on_device)
			walk->next = id->on_device.prev;
	list_del_init(&id->on_device);
}

/* The last holder takes the id out of the tables. The caller must be in process context. */
void cm_id_disown(struct cm_id *id)
{
	if (!refcount_dec_and_test(&id->nr_holders))
		return;
	rhashtable_remove_fast(&id_table, &id->by_local_id, id_table_params);
	detach_from_device(id);
	if (id->dev) {
		spin_lock(&id->dev->lock);
		leave_device(id);
		spin_unlock(&id->dev->lock);
	}
	cm_id_put(id);
}

/* A destroy waits for a running handler. A consumer's call may also wait for the id's sends. */
void cm_id_destroy(struct cm_id *id, int handler_error)
{
	struct cm_id_input input = {
		.in.type = CM_IN_DESTROY,
		.in.nr_closings = cm_linger_count(),
		.failure = handler_error ? CM_CAUSE_HANDLER_FAILED : CM_CAUSE_NONE,
		.failure_error = handler_error,
	};
	struct cm_id_result result;

	might_sleep();
	if (id->listener && !cm_listener_release(id->listener))
		return;

	cm_id_step(id, &input, &result);
	/* A handler has asked for this while its consumer was already at it. */
	if (result.fx.error)
		return;
	cm_deliver_cancel(id);
	cm_linger_release_gids(id);
	if (!handler_error && id->path.port) {
		if (CM_DESTROY_AWAITS_SENDS)
			cm_tx_wait(&id->sender, id->path.port);
		cm_ah_cache_release_gids(id->path.port);
	}
	cm_id_disown(id);
}

/* A stopped device still has the ids that linger, and any that consumers have failed to destroy. */
void cm_ids_detach(struct cm_device *dev)
{
	struct cm_id *id;

	spin_lock(&dev->lock);
	while (!list_empty(&dev->ids)) {
		id = list_first_entry(&dev->ids, struct cm_id, on_device);
		leave_device(id);
		cm_id_get(id);
		spin_unlock(&dev->lock);

		cm_id_call(id, CM_IN_DEVICE_GONE, NULL);
		cm_deliver_cancel(id);
		detach_from_device(id);
		cm_id_put(id);
		cond_resched();
		spin_lock(&dev->lock);
	}
	spin_unlock(&dev->lock);
}

/* The walk leaves its device. If it goes on, it does so with the next device. */
void cm_id_walk_stop(struct cm_id_walk *walk)
{
	if (!walk->dev)
		return;
	spin_lock(&walk->dev->lock);
	list_del(&walk->on_device);
	spin_unlock(&walk->dev->lock);
	cm_device_put(walk->dev);
	walk->dev = NULL;
	walk->index++;
}

static struct cm_id *next_on_device(struct cm_id_walk *walk)
{
	struct cm_device *dev = walk->dev;
	struct cm_id *id = NULL;

	spin_lock(&dev->lock);
	if (walk->next != &dev->ids) {
		id = list_entry(walk->next, struct cm_id, on_device);
		walk->next = walk->next->prev;
		cm_id_get(id);
	}
	spin_unlock(&dev->lock);
	return id;
}

/* Returns a reference, or NULL at the end. Ids that are created meanwhile cannot delay the end. */
struct cm_id *cm_id_walk_next(struct cm_id_walk *walk)
{
	struct cm_id *id;

	for (;;) {
		id = walk->dev ? next_on_device(walk) : NULL;
		if (id)
			return id;
		cm_id_walk_stop(walk);
		walk->dev = cm_device_from(&walk->index);
		if (!walk->dev)
			return NULL;
		spin_lock(&walk->dev->lock);
		list_add(&walk->on_device, &walk->dev->walks);
		walk->next = walk->dev->ids.prev;
		spin_unlock(&walk->dev->lock);
	}
}

int cm_ids_init(void)
{
	int err;

	get_random_bytes(&id_secret, sizeof(id_secret));
	id_slab = kmem_cache_create("ib_cm_id", sizeof(struct cm_id), 0, 0, NULL);
	if (!id_slab)
		return -ENOMEM;
	err = rhashtable_init(&id_table, &id_table_params);
	if (err)
		kmem_cache_destroy(id_slab);
	return err;
}

void cm_ids_exit(void)
{
	/* A worker may be reaping the last closings, or putting a sender. */
	flush_workqueue(cm_wq);
	rhashtable_destroy(&id_table);
	rcu_barrier();
	kmem_cache_destroy(id_slab);
}
