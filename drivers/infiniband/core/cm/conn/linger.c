// SPDX-License-Identifier: GPL-2.0
/*
 * A lingering id is kept as TCP keeps an orphan. Between the copies of its DREQ it holds
 * no address handle and no GID entry.
 */

#include <linux/slab.h>

#include "linger.h"
#include "peer/peer.h"
#include "port/device.h"
#include "proto/linger.h"
#include "request.h"

struct cm_orphan {
	struct cm_closing closing;
	struct cm_gid_name source;	/* if the path has a GRH */
};

static atomic_t nr_lingering;
static LLIST_HEAD(closed_ids);

static void reap_lingering(struct work_struct *work)
{
	struct cm_id *id, *next;

	llist_for_each_entry_safe(id, next, llist_del_all(&closed_ids), closed) {
		cm_id_disown(id);
		atomic_dec(&nr_lingering);
		cond_resched();
	}
}

static DECLARE_WORK(reap_work, reap_lingering);

/* Ids that race can overshoot the limit by one each. */
unsigned int cm_linger_count(void)
{
	return atomic_read(&nr_lingering);
}

static struct rb_root *closings_of(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);

	if (!id->path.peer)
		return NULL;
	lockdep_assert_held(&id->path.peer->lock);
	return &id->path.peer->closings;
}

void cm_linger_start(struct cm_id *id, const struct cm_effects *fx)
{
	struct cm_orphan *orphan = kzalloc(sizeof(*orphan), GFP_ATOMIC | __GFP_NOWARN);

	atomic_inc(&nr_lingering);
	refcount_inc(&id->nr_holders);
	id->orphan = orphan;
	if (orphan)
		cm_linger_begin(closings_of(id), &orphan->closing, &id->conn,
				id->request ? id->request->mad : NULL, fx);
	if (orphan && id->path.attr.grh.sgid_attr)
		cm_gid_name(&orphan->source, id->path.attr.grh.sgid_attr);
	cm_request_drop_buffer(id);
}

/* The caller may be in any context, so a worker disowns the id. */
void cm_linger_stop(struct cm_id *id)
{
	if (id->orphan)
		cm_linger_end(closings_of(id), &id->orphan->closing);
	kfree(id->orphan);
	if (llist_add(&id->closed, &closed_ids))
		queue_work(cm_wq, &reap_work);
}

/* Returns NULL unless the id lingers. */
const union ib_gid *cm_linger_source(const struct cm_id *id)
{
	lockdep_assert_held(&id->lock);

	return id->conn.state == CM_LINGERING && id->orphan ? &id->orphan->source.gid : NULL;
}

/* The id is destroyed, and no handler can still be using the GID entries that it has lent. */
void cm_linger_release_gids(struct cm_id *id)
{
	spin_lock_irq(&id->lock);
	rdma_destroy_ah_attr(&id->path.attr);
	if (id->alt_path)
		rdma_destroy_ah_attr(&id->alt_path->attr);
	if (id->new_path)
		rdma_destroy_ah_attr(&id->new_path->attr);
	spin_unlock_irq(&id->lock);
}

/* Returns a copy of the DREQ, or NULL. If its address has gone, it may yet return. */
struct ib_mad_send_buf *cm_linger_buffer(struct cm_id *id)
{
	struct cm_address to = cm_id_address(id, &id->path);
	struct rdma_ah_attr attr = id->path.attr;
	struct ib_mad_send_buf *buf;

	lockdep_assert_held(&id->lock);

	if (cm_path_would_displace(&id->path))
		return NULL;
	attr.grh.sgid_attr = NULL;
	if (!id->orphan || (rdma_ah_get_ah_flags(&attr) & IB_AH_GRH &&
			    cm_gid_take(id->path.port, &id->orphan->source, &attr)))
		return NULL;
	to.attr = &attr;
	buf = cm_buffer_get(id->path.port, &to);
	rdma_destroy_ah_attr(&attr);
	if (IS_ERR(buf))
		return NULL;
	memcpy(buf->mad, id->orphan->closing.dreq, CM_MAD_SIZE);
	return buf;
}

/* The device is about to go, and the id with it. Returns whether a copy goes. */
bool cm_linger_send_last(struct cm_id *id)
{
	struct ib_mad_send_buf *buf;

	buf = READ_ONCE(id->path.port->tx.stalled) ? NULL : cm_linger_buffer(id);
	if (!buf)
		return false;
	/* Like any extra copy, this one goes through the worker, which looks for a route. */
	buf->ah = NULL;
	return !cm_tx_post(buf, NULL, CM_COPY_REPEAT);
}
