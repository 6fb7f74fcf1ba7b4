// SPDX-License-Identifier: GPL-2.0
/*
 * Closing in the background. An id that is destroyed while connected lingers:
 * it has no consumer and raises no event, but repeats its DREQ until answered.
 * Between the copies it holds no address handle and no GID entry.
 */

#include <linux/llist.h>
#include <linux/slab.h>

#include "id.h"

struct cm_closing {
	struct cm_gid_name source;	/* if the path has a GRH */
	u8 dreq[CM_MAD_SIZE] __aligned(8);
};

static void reap(struct work_struct *work);

static atomic_t nr_lingering;
static LLIST_HEAD(finished);
static DECLARE_WORK(reap_work, reap);

/* Ids that race can overshoot by one each. */
bool cm_linger_has_room(void)
{
	return atomic_read(&nr_lingering) < READ_ONCE(cm_max_closings);
}

/* @dreq counts only if it could not be sent, so that the id has no request. */
void cm_linger_begin(struct cm_id *id, const struct cm_msg *dreq)
{
	struct cm_closing *closing = kzalloc(sizeof(*closing), GFP_ATOMIC | __GFP_NOWARN);

	lockdep_assert_held(&id->lock);

	atomic_inc(&nr_lingering);
	refcount_inc(&id->holders);
	cm_remote_add_own_qpn(id);
	id->closing = closing;
	if (closing && id->request)
		memcpy(closing->dreq, id->request->mad, CM_MAD_SIZE);
	else if (closing)
		cm_msg_encode(dreq, closing->dreq);
	if (closing && id->path.attr.grh.sgid_attr)
		cm_gid_name(&closing->source, id->path.attr.grh.sgid_attr);
	cm_request_drop_buffer(id);
}

/* Returns NULL unless the id lingers, with a source GID. */
const union ib_gid *cm_linger_source(const struct cm_id *id)
{
	lockdep_assert_held(&id->lock);

	/* Within the step that makes it linger, the peer's name still has that place. */
	if (id->claimed)
		return NULL;
	return id->conn.state == CM_LINGERING && id->closing ? &id->closing->source.gid : NULL;
}

/* Of a destroyed id, once no handler can be using the entries that it has lent */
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

	attr.grh.sgid_attr = NULL;
	if (!id->closing || (rdma_ah_get_ah_flags(&attr) & IB_AH_GRH &&
			     cm_gid_take(id->path.port, &id->closing->source, &attr)))
		return NULL;
	to.attr = &attr;
	buf = cm_buffer_get(id->path.port, &to);
	rdma_destroy_ah_attr(&attr);
	if (IS_ERR(buf))
		return NULL;
	memcpy(buf->mad, id->closing->dreq, CM_MAD_SIZE);
	return buf;
}

/* Any context, which is why the rest is left to a worker. */
void cm_linger_end(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);

	cm_remote_remove_own_qpn(id);
	kfree(id->closing);
	if (llist_add(&id->finished, &finished))
		queue_work(cm_wq, &reap_work);
}

static void reap(struct work_struct *work)
{
	struct cm_id *id, *next;

	llist_for_each_entry_safe(id, next, llist_del_all(&finished), finished) {
		cm_id_let_go(id);
		atomic_dec(&nr_lingering);
		cond_resched();
	}
}

/* Hardware reuses a QPN at once. Does @peer still have it in a connection of ours? */
bool cm_linger_has_qpn(struct cm_device *dev, u32 qpn, const struct cm_peer *peer)
{
	struct cm_id *old;
	bool same;

	if (!atomic_read(&nr_lingering))
		return false;
	old = cm_remote_find(CM_OWN_QPN, (unsigned long)dev, qpn);
	if (!old)
		return false;
	spin_lock_irq(&old->lock);
	same = old->path.peer == peer;
	spin_unlock_irq(&old->lock);
	cm_id_put(old);
	return same;
}

/* Removing the devices has ended them all. */
void cm_linger_exit(void)
{
	flush_work(&reap_work);
}
