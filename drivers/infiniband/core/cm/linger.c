// SPDX-License-Identifier: GPL-2.0
/*
 * Closing in the background. An id that is destroyed while connected lingers:
 * it has no consumer and raises no event, but repeats its DREQ until answered.
 */

#include <linux/llist.h>
#include <linux/slab.h>

#include "id.h"

static void reap(struct work_struct *work);

static atomic_t nr_lingering;
static LLIST_HEAD(finished);
static DECLARE_WORK(reap_work, reap);

/* Ids that race can overshoot by one each. */
bool cm_linger_has_room(void)
{
	return atomic_read(&nr_lingering) < READ_ONCE(cm_max_closings);
}

void cm_linger_begin(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);

	atomic_inc(&nr_lingering);
	refcount_inc(&id->holders);
	id->heir = NULL;
	id->shelved = NULL;
	cm_remote_add_own_qpn(id);
}

/* Any context, which is why the rest is left to a worker. */
void cm_linger_end(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);

	cm_remote_remove_own_qpn(id);
	if (llist_add(&id->finished, &finished))
		queue_work(system_wq, &reap_work);
}

static void release_heir(struct cm_id *heir)
{
	cm_id_input(heir, CM_IN_RELEASE, NULL);
	cm_id_put(heir);
}

static void reap(struct work_struct *work)
{
	struct cm_id *id, *next;

	llist_for_each_entry_safe(id, next, llist_del_all(&finished), finished) {
		if (id->heir)
			release_heir(id->heir);
		kfree(id->shelved);
		cm_id_let_go(id);
		atomic_dec(&nr_lingering);
		cond_resched();
	}
}

/*
 * Hardware reuses a QPN at once. If a REQ or REP with it overtook the old
 * connection's DREQ, the peer would reject it as stale: so that DREQ goes now.
 * Any context. Returns a reference to the old id, or NULL.
 */
struct cm_id *cm_linger_make_way(struct cm_id *id, u32 qpn)
{
	struct cm_id *old;

	if (!atomic_read(&nr_lingering))
		return NULL;
	old = cm_remote_find(CM_OWN_QPN, (unsigned long)id->dev, qpn);
	if (old)
		cm_id_input(old, CM_IN_RELEASE, NULL);
	return old;
}

/* Releases the held REQ of @heir once @old has stopped lingering. */
void cm_linger_precede(struct cm_id *old, struct cm_id *heir)
{
	bool waits;

	cm_id_get(heir);
	spin_lock_irq(&old->lock);
	waits = old->conn.state == CM_LINGERING;
	if (waits)
		swap(old->heir, heir);
	spin_unlock_irq(&old->lock);
	if (!waits)
		release_heir(heir);
	else if (heir)
		/* That one has given the QPN up. */
		cm_id_put(heir);
}

/* Removing the devices has ended them all. */
void cm_linger_exit(void)
{
	flush_work(&reap_work);
}
