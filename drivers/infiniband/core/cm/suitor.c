// SPDX-License-Identifier: GPL-2.0
/*
 * Suitors: ids whose peer-to-peer REQ is unanswered. Nothing marks such a REQ on
 * the wire, so a received one is matched by device, service, GID and partition.
 */

#include <linux/slab.h>

#include "id.h"

struct cm_suitor {
	struct hlist_node node;
	struct cm_id *id;
	u64 service_id;
	union ib_gid peer;
	u16 partition;
	struct rcu_head rcu;
};

/* Guards changes to the table. It nests in id->lock. */
static DEFINE_SPINLOCK(suitors_lock);
static DEFINE_HASHTABLE(suitors, 10);

static u64 key_of(u64 service_id, const union ib_gid *peer)
{
	return service_id ^ be64_to_cpu(peer->global.interface_id);
}

/* For @id's REQ. Until cm_suitor_add(), kfree() undoes this. */
struct cm_suitor *cm_suitor_alloc(struct cm_id *id, const struct cm_msg *req)
{
	struct cm_suitor *suitor = kmalloc(sizeof(*suitor), GFP_KERNEL);

	if (!suitor)
		return NULL;
	suitor->id = id;
	suitor->service_id = req->service_id;
	suitor->peer = req->primary.remote_gid;
	suitor->partition = req->pkey & CM_PARTITION_MASK;
	return suitor;
}

void cm_suitor_add(struct cm_id *id, struct cm_suitor *suitor)
{
	lockdep_assert_held(&id->lock);

	id->suitor = suitor;
	spin_lock(&suitors_lock);
	hash_add_rcu(suitors, &suitor->node,
		     key_of(suitor->service_id, &suitor->peer));
	spin_unlock(&suitors_lock);
}

/* The id need not be a suitor. */
void cm_suitor_remove(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);

	if (!id->suitor)
		return;
	spin_lock(&suitors_lock);
	hash_del_rcu(&id->suitor->node);
	spin_unlock(&suitors_lock);
	kfree_rcu(id->suitor, rcu);
	id->suitor = NULL;
}

/* Returns a reference, or NULL. A looped REQ finds its sender only if alone. */
struct cm_id *cm_suitor_find(const struct cm_packet *pkt)
{
	const struct cm_msg *req = &pkt->msg;
	const union ib_gid *peer = pkt->port->roce ? &pkt->ends.remote :
						     &req->primary.local_gid;
	struct cm_suitor *suitor;
	struct cm_id *id = NULL;

	rcu_read_lock();
	hash_for_each_possible_rcu(suitors, suitor, node,
				   key_of(req->service_id, peer)) {
		if (suitor->id->dev != pkt->port->dev ||
		    suitor->service_id != req->service_id ||
		    suitor->partition != (req->pkey & CM_PARTITION_MASK) ||
		    !cm_same_gid(&suitor->peer, peer))
			continue;
		id = suitor->id;
		if (be32_to_cpu(id->pub.local_id) != req->local_id)
			break;
	}
	if (id && !refcount_inc_not_zero(&id->ref))
		id = NULL;
	rcu_read_unlock();
	return id;
}
