// SPDX-License-Identifier: GPL-2.0
/*
 * A table holds the ids whose peer-to-peer REQ is unanswered. Nothing marks such a REQ on
 * the wire, so a received one is matched by device, service, GID and partition.
 */

#include <linux/hashtable.h>
#include <linux/slab.h>

#include "p2p.h"
#include "port/device.h"
#include "port/gid.h"
#include "port/packet.h"

struct cm_p2p {
	struct hlist_node node;
	struct cm_id *id;
	u64 service_id;
	union ib_gid peer;
	u16 partition;
	struct rcu_head rcu;
};

/* p2p_lock guards changes to the table, which is read under RCU. */
static DEFINE_SPINLOCK(p2p_lock);
static DEFINE_HASHTABLE(table, 10);

static u64 key_of(u64 service_id, const union ib_gid *peer)
{
	return service_id ^ be64_to_cpu(peer->global.interface_id);
}

/* Returns an entry for @id's REQ, or NULL. The caller frees it, unless cm_p2p_add() takes it. */
struct cm_p2p *cm_p2p_alloc(struct cm_id *id, const struct cm_msg *req)
{
	struct cm_p2p *p2p = kmalloc(sizeof(*p2p), GFP_KERNEL);

	if (!p2p)
		return NULL;
	p2p->id = id;
	p2p->service_id = req->service_id;
	p2p->peer = req->primary.remote_gid;
	p2p->partition = req->pkey & CM_PARTITION_MASK;
	return p2p;
}

void cm_p2p_add(struct cm_id *id, struct cm_p2p *p2p)
{
	lockdep_assert_held(&id->lock);

	id->p2p = p2p;
	spin_lock(&p2p_lock);
	hash_add_rcu(table, &p2p->node, key_of(p2p->service_id, &p2p->peer));
	spin_unlock(&p2p_lock);
}

/* The id need not be in the table. */
void cm_p2p_remove(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);

	if (!id->p2p)
		return;
	spin_lock(&p2p_lock);
	hash_del_rcu(&id->p2p->node);
	spin_unlock(&p2p_lock);
	kfree_rcu(id->p2p, rcu);
	id->p2p = NULL;
}

/*
 * Returns a reference, or NULL. A REQ that has looped back finds its sender only if no
 * other id matches.
 */
struct cm_id *cm_p2p_find(const struct cm_packet *pkt)
{
	const struct cm_msg *req = &pkt->msg;
	const union ib_gid *peer = pkt->port->roce ? &pkt->flow.remote :
						     &req->primary.local_gid;
	struct cm_p2p *p2p;
	struct cm_id *id = NULL;

	rcu_read_lock();
	hash_for_each_possible_rcu(table, p2p, node,
				   key_of(req->service_id, peer)) {
		if (p2p->id->dev != pkt->port->dev ||
		    p2p->service_id != req->service_id ||
		    p2p->partition != (req->pkey & CM_PARTITION_MASK) ||
		    !cm_same_gid(&p2p->peer, peer))
			continue;
		id = p2p->id;
		if (be32_to_cpu(id->pub.local_id) != req->local_id)
			break;
	}
	if (id && !refcount_inc_not_zero(&id->ref))
		id = NULL;
	rcu_read_unlock();
	return id;
}
