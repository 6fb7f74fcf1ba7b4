// SPDX-License-Identifier: GPL-2.0
/* A request finds its listener by device and service id, either exactly or under a mask. */

#include <linux/hashtable.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>

#include "compat/rdma.h"
#include "diag/owner.h"
#include "engine.h"
#include "listen.h"

/* listeners_lock guards changes to the next four, and each listener's users and owners. */
static DEFINE_SPINLOCK(listeners_lock);
static DEFINE_HASHTABLE(table, 10);
static HLIST_HEAD(masked);		/* in the order of mask_precedes() */
static u64 next_service_id;
static u32 nr_listens;

struct listener_user {
	struct list_head link;
	struct cm_owner *owner;
	struct rcu_head rcu;
};

static struct hlist_head *listener_list(u64 service_id, u64 mask)
{
	return mask == CM_LISTEN_EXACT ? &table[hash_min(service_id, HASH_BITS(table))] : &masked;
}

static struct cm_listener *find_listener(struct ib_device *ibdev, u64 service_id, u64 mask)
{
	struct cm_listener *listener;

	hlist_for_each_entry_rcu(listener, listener_list(service_id, mask), node,
				 lockdep_is_held(&listeners_lock))
		if (listener->service_id == service_id && listener->mask == mask &&
		    listener->id->pub.device == ibdev)
			return listener;
	return NULL;
}

static struct cm_listener *find_masked_listener(struct ib_device *ibdev, u64 service_id)
{
	struct cm_listener *listener;

	hlist_for_each_entry_rcu(listener, &masked, node)
		if (listener->service_id == (service_id & listener->mask) &&
		    listener->id->pub.device == ibdev)
			return listener;
	return NULL;
}

/* The mask with more bits wins. Between masks with as many bits, the larger wins. */
static bool mask_precedes(u64 mask, u64 other)
{
	int more = (int)hweight64(mask) - (int)hweight64(other);

	return more ? more > 0 : mask > other;
}

static void insert_listener(struct cm_listener *new)
{
	struct hlist_head *list = listener_list(new->service_id, new->mask);
	struct cm_listener *listener, *above = NULL;

	lockdep_assert_held(&listeners_lock);

	hlist_for_each_entry(listener, list, node) {
		if (!mask_precedes(listener->mask, new->mask))
			break;
		above = listener;
	}
	if (above)
		hlist_add_behind_rcu(&new->node, &above->node);
	else
		hlist_add_head_rcu(&new->node, list);
}

/* Returns a reference, or NULL. */
struct cm_listener *cm_listener_get(struct ib_device *ibdev, u64 service_id)
{
	struct cm_listener *listener;

	rcu_read_lock();
	listener = find_listener(ibdev, service_id, CM_LISTEN_EXACT) ?:
		   find_masked_listener(ibdev, service_id);
	if (listener && !refcount_inc_not_zero(&listener->id->ref))
		listener = NULL;
	rcu_read_unlock();
	return listener;
}

/* The count changes whenever a listener starts, which outdates the REJs kept for replay. */
u32 cm_listen_count(void)
{
	return READ_ONCE(nr_listens);
}

void cm_listener_lend_handler(struct cm_listener *listener, struct cm_id *child)
{
	WRITE_ONCE(child->pub.cm_handler, READ_ONCE(listener->id->pub.cm_handler));
	child->pub.context = READ_ONCE(listener->id->pub.context);
}

/* Returns a reference to the one process that listens in @net, or NULL. */
struct cm_owner *cm_listener_only_user(struct cm_listener *listener, u64 net)
{
	struct cm_owner *found = NULL;
	bool several = false;
	struct listener_user *user;

	rcu_read_lock();
	list_for_each_entry_rcu(user, &listener->owners, link) {
		if (user->owner->key.program.net != net)
			continue;
		several |= found && found->key.pid != user->owner->key.pid;
		found = user->owner;
	}
	if (several || (found && (!found->key.pid || !refcount_inc_not_zero(&found->ref))))
		found = NULL;
	rcu_read_unlock();
	return found;
}

/* Returns false if @id does not listen. @view must be zeroed, but for its net. */
bool cm_listener_describe(struct cm_id *id, struct cm_listener_view *view)
{
	struct cm_listener *listener;
	struct listener_user *user;

	spin_lock_irq(&listeners_lock);
	listener = id->listener;
	if (listener)
		list_for_each_entry(user, &listener->owners, link)
			if (view->nr_owners < CM_MAX_SHOWN_USERS &&
			    (!view->net || view->net == user->owner->key.program.net))
				view->owners[view->nr_owners++] = cm_owner_get(user->owner);
	spin_unlock_irq(&listeners_lock);
	if (!listener)
		return false;
	view->mask = listener->mask;
	/* The sum is only shown, so a race does no harm. */
	view->backlog = data_race(listener->backlog.nr_waiting + listener->backlog.nr_started);
	return true;
}

static void add_user(struct cm_listener *listener, struct cm_id *own)
{
	struct listener_user *user = kmalloc(sizeof(*user), GFP_ATOMIC | __GFP_NOWARN);

	lockdep_assert_held(&listeners_lock);

	listener->users++;
	if (!user)
		return;
	spin_lock(&own->lock);
	user->owner = cm_owner_get(own->owner);
	spin_unlock(&own->lock);
	if (user->owner)
		list_add_tail_rcu(&user->link, &listener->owners);
	else
		kfree(user);
}

static void free_user(struct listener_user *user)
{
	list_del_rcu(&user->link);
	cm_owner_put(user->owner);
	kfree_rcu(user, rcu);
}

static bool has_exited(const struct cm_owner *owner)
{
	bool exited;

	rcu_read_lock();
	exited = !pid_task(find_pid_ns(owner->key.pid, &init_pid_ns), PIDTYPE_TGID);
	rcu_read_unlock();
	return exited;
}

/* Nothing says which user it is. A module's has been set up by a command that is long over. */
static void remove_user(struct cm_listener *listener)
{
	struct listener_user *user, *likeliest = NULL;

	lockdep_assert_held(&listeners_lock);

	listener->users--;
	list_for_each_entry(user, &listener->owners, link) {
		if (cm_owner_is_current(user->owner)) {
			likeliest = user;
			break;
		}
		if (!likeliest || has_exited(user->owner))
			likeliest = user;
	}
	if (likeliest)
		free_user(likeliest);
}

/* @listener may be NULL. */
void cm_listener_free(struct cm_listener *listener)
{
	if (listener)
		cm_owner_put(listener->unclaimed);
	kfree(listener);
}

/* Returns true for the last user, once the listening has stopped and its handlers have returned. */
bool cm_listener_release(struct cm_listener *listener)
{
	bool last;

	spin_lock_irq(&listeners_lock);
	remove_user(listener);
	last = !listener->users;
	if (last)
		hlist_del_rcu(&listener->node);
	spin_unlock_irq(&listeners_lock);

	if (last)
		cm_backlog_close(&listener->backlog);
	return last;
}

static bool is_reserved(__be64 service_id)
{
	return (service_id & IB_SERVICE_ID_AGN_MASK) == IB_CM_ASSIGN_SERVICE_ID &&
	       service_id != IB_CM_ASSIGN_SERVICE_ID;
}

static int start_listening(struct cm_id *id, __be64 wanted, u64 mask)
{
	struct cm_msg service = {};
	u64 service_id = be64_to_cpu(wanted);
	struct cm_listener *listener;
	int err;

	lockdep_assert_held(&listeners_lock);

	if (is_reserved(wanted) || !cm_id_accepts(id, CM_IN_LISTEN, NULL))
		return -EINVAL;
	if (wanted == IB_CM_ASSIGN_SERVICE_ID)
		service_id += next_service_id++;
	if (find_listener(id->pub.device, service_id, mask))
		return -EBUSY;

	listener = kzalloc(sizeof(*listener), GFP_ATOMIC);
	if (!listener)
		return -ENOMEM;
	service.service_id = service_id;
	err = cm_id_call(id, CM_IN_LISTEN, &service);
	if (err) {
		kfree(listener);
		return err;
	}

	listener->id = id;
	listener->service_id = service_id;
	cm_set_service_mask(&id->pub, mask);
	listener->mask = mask;
	listener->unclaimed = cm_owner_find(id->pub.cm_handler, NULL, NULL, false);
	INIT_LIST_HEAD(&listener->owners);
	add_user(listener, id);
	cm_backlog_init(&listener->backlog);
	id->listener = listener;
	insert_listener(listener);
	WRITE_ONCE(nr_listens, nr_listens + 1);
	return 0;
}

int cm_listen(struct cm_id *id, __be64 service_id, u64 mask)
{
	unsigned long flags;
	int err;

	spin_lock_irqsave(&listeners_lock, flags);
	err = start_listening(id, service_id, mask);
	spin_unlock_irqrestore(&listeners_lock, flags);
	return err;
}

static struct ib_cm_id *share_or_listen(struct ib_cm_id *own, __be64 service_id)
{
	struct cm_listener *other = NULL;
	int err;

	lockdep_assert_held(&listeners_lock);

	if (service_id != IB_CM_ASSIGN_SERVICE_ID && !is_reserved(service_id))
		other = find_listener(own->device, be64_to_cpu(service_id), CM_LISTEN_EXACT);
	if (!other) {
		err = start_listening(to_cm_id(own), service_id, CM_LISTEN_EXACT);
		return err ? ERR_PTR(err) : own;
	}
	if (other->id->pub.cm_handler != own->cm_handler || other->id->pub.context)
		return ERR_PTR(-EINVAL);
	add_user(other, to_cm_id(own));
	return &other->id->pub;
}

/* Returns the listener that shares the service, or @own if that now listens, or an error. */
struct ib_cm_id *cm_listen_shared(struct ib_cm_id *own, __be64 service_id)
{
	struct ib_cm_id *listening;

	spin_lock_irq(&listeners_lock);
	listening = share_or_listen(own, service_id);
	spin_unlock_irq(&listeners_lock);
	return listening;
}
