// SPDX-License-Identifier: GPL-2.0
/* An id's owner is whoever has created it. A listener's child learns its owner in steps. */

#include "diag/owner.h"
#include "listen.h"
#include "owner.h"
#include "port/device.h"

static struct cm_owner *find_owner(struct cm_id *id, bool is_current)
{
	return cm_owner_find(READ_ONCE(id->pub.cm_handler), READ_ONCE(id->pub.context),
			     id->pub.device, is_current);
}

/* This takes over the reference to @owner, which may be NULL. */
static void set_owner(struct cm_id *id, struct cm_owner *owner, bool replaces_process)
{
	unsigned long flags;

	spin_lock_irqsave(&id->lock, flags);
	if (owner && (replaces_process || !id->owner || !id->owner->key.pid))
		swap(id->owner, owner);
	spin_unlock_irqrestore(&id->lock, flags);
	cm_owner_put(owner);
}

/* The id has just been created. rdma_cm's listeners spread to a new device in its adder's task. */
void cm_id_own(struct cm_id *id)
{
	bool spreads = !id->pub.context && id->dev && id->dev->added_by == task_pid_nr(current);

	set_owner(id, find_owner(id, !spreads), true);
}

/* The process that accepts a request need not be the one that has listened. */
void cm_id_own_by_caller(struct cm_id *id)
{
	struct cm_owner *owner;
	bool known;

	rcu_read_lock();
	/* An owner is freed only after a grace period. */
	owner = data_race(id->owner);
	known = owner && (!owner->on_rdma_cm || cm_owner_is_current(owner));
	rcu_read_unlock();
	if (!known && in_task() && !(current->flags & PF_KTHREAD))
		set_owner(id, find_owner(id, true), true);
}

/*
 * The child's first handler has taken it, and its consumer cannot free the context before
 * the next event. A process's request is its listener's, until it is accepted.
 */
void cm_child_own(struct cm_id *child, struct cm_listener *listener)
{
	struct cm_owner *owner = find_owner(child, false), *process;

	process = owner && owner->in_user_space ?
		  cm_listener_only_user(listener, owner->key.program.net) : NULL;
	if (process) {
		cm_owner_put(owner);
		owner = process;
	}
	set_owner(child, owner, false);
}
