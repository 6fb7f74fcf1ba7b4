// SPDX-License-Identifier: GPL-2.0
/* Listeners, and the backlog of requests that wait for their handlers. */

#include <linux/export.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>
#include <rdma/ib_cm_ext.h>

#include "id.h"

/*
 * rdma_cm handles one request of a listener at a time. Without this limit a
 * storm would park every worker on its mutex. Stock runs one on each CPU.
 */
#define MAX_HANDLERS	(64 + num_online_cpus())
#define EXACT		U64_MAX

/* Part of its id: it shares the reference count, and is freed with it. */
struct cm_listener {
	struct hlist_node node;
	struct cm_id *id;
	u64 service_id;
	u64 mask;
	unsigned int users;
	/* Guards the members below. Process context only. */
	spinlock_t lock;
	struct list_head backlog;
	unsigned int nr_backlog;
	unsigned int nr_started;	/* children whose work is queued */
	unsigned int nr_in_handler;
	bool closed;
};

/* Guards changes to both lists, each listener's users, and the two counts. */
static DEFINE_SPINLOCK(table_lock);
static DEFINE_HASHTABLE(table, 10);
static HLIST_HEAD(masked);		/* in the order of outranks() */
static u64 next_service_id;
static u32 nr_listens;

static struct hlist_head *list_for(u64 service_id, u64 mask)
{
	return mask == EXACT ? &table[hash_min(service_id, HASH_BITS(table))] :
			       &masked;
}

static struct cm_listener *find(struct ib_device *ibdev, u64 service_id,
				u64 mask)
{
	struct cm_listener *listener;

	hlist_for_each_entry_rcu(listener, list_for(service_id, mask), node,
				 lockdep_is_held(&table_lock))
		if (listener->service_id == service_id && listener->mask == mask &&
		    listener->id->pub.device == ibdev)
			return listener;
	return NULL;
}

static struct cm_listener *find_masked(struct ib_device *ibdev, u64 service_id)
{
	struct cm_listener *listener;

	hlist_for_each_entry_rcu(listener, &masked, node)
		if (listener->service_id == (service_id & listener->mask) &&
		    listener->id->pub.device == ibdev)
			return listener;
	return NULL;
}

/* The mask with more bits wins, and of two such the one with the higher bits. */
static bool outranks(u64 mask, u64 other)
{
	int more = (int)hweight64(mask) - (int)hweight64(other);

	return more ? more > 0 : mask > other;
}

static void insert(struct cm_listener *new)
{
	struct hlist_head *list = list_for(new->service_id, new->mask);
	struct cm_listener *listener, *above = NULL;

	lockdep_assert_held(&table_lock);

	hlist_for_each_entry(listener, list, node) {
		if (!outranks(listener->mask, new->mask))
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
	listener = find(ibdev, service_id, EXACT) ?: find_masked(ibdev, service_id);
	if (listener && !refcount_inc_not_zero(&listener->id->ref))
		listener = NULL;
	rcu_read_unlock();
	return listener;
}

/* It changes whenever a listener starts. */
u32 cm_listeners_started(void)
{
	return READ_ONCE(nr_listens);
}

void cm_listener_put(struct cm_listener *listener)
{
	cm_id_put(listener->id);
}

struct ib_cm_id *cm_listener_id(struct cm_listener *listener)
{
	return &listener->id->pub;
}

bool cm_listener_is_full(const struct cm_listener *listener)
{
	/* Ports that race can overshoot by one request each. */
	return data_race(listener->nr_backlog) >= READ_ONCE(cm_max_backlog);
}

/* Takes over the reference to @listener, until cm_listener_leave(). */
void cm_listener_add_child(struct cm_listener *listener, struct cm_id *child)
{
	bool start;

	child->parent = listener;
	/* Until its turn, only to name its owner */
	WRITE_ONCE(child->pub.cm_handler, READ_ONCE(listener->id->pub.cm_handler));
	spin_lock(&listener->lock);
	start = listener->nr_started < MAX_HANDLERS && !listener->nr_backlog;
	if (start) {
		listener->nr_started++;
	} else {
		list_add_tail(&child->on_backlog, &listener->backlog);
		listener->nr_backlog++;
	}
	spin_unlock(&listener->lock);
	if (start)
		cm_deliver_start(child);
}

/* If true, the listener's consumer stays until cm_listener_leave(). */
bool cm_listener_enter(struct cm_id *child)
{
	struct cm_listener *listener = child->parent;
	bool open;

	spin_lock(&listener->lock);
	open = !listener->closed;
	listener->nr_in_handler += open;
	spin_unlock(&listener->lock);

	WRITE_ONCE(child->pub.cm_handler, READ_ONCE(listener->id->pub.cm_handler));
	child->pub.context = READ_ONCE(listener->id->pub.context);
	return open;
}

static void exit_handler(struct cm_listener *listener)
{
	lockdep_assert_held(&listener->lock);

	listener->nr_in_handler--;
	if (listener->closed)
		wake_up_var(listener);
}

/*
 * The consumer has had no room for @child, which is to enter again. Returns true if
 * it must wait for another turn. The last one keeps its turn, to ask for them all.
 */
bool cm_listener_requeue(struct cm_id *child)
{
	struct cm_listener *listener = child->parent;
	bool others;

	spin_lock(&listener->lock);
	exit_handler(listener);
	others = listener->nr_started > 1;
	if (others) {
		list_add(&child->on_backlog, &listener->backlog);
		listener->nr_backlog++;
		listener->nr_started--;
	}
	spin_unlock(&listener->lock);
	return others;
}

static struct cm_id *take_from_backlog(struct cm_listener *listener)
{
	struct cm_id *child;

	lockdep_assert_held(&listener->lock);

	if (!listener->nr_backlog || listener->nr_started >= MAX_HANDLERS)
		return NULL;
	child = list_first_entry(&listener->backlog, struct cm_id, on_backlog);
	list_del(&child->on_backlog);
	listener->nr_backlog--;
	listener->nr_started++;
	return child;
}

/* Ends the turn of @child. Two may follow it, to undo cm_listener_requeue(). */
void cm_listener_leave(struct cm_id *child, bool entered)
{
	struct cm_listener *listener = child->parent;
	struct cm_id *first, *second;

	child->parent = NULL;
	spin_lock(&listener->lock);
	if (entered)
		exit_handler(listener);
	listener->nr_started--;
	first = take_from_backlog(listener);
	second = take_from_backlog(listener);
	spin_unlock(&listener->lock);

	if (first)
		cm_deliver_start(first);
	if (second)
		cm_deliver_start(second);
	cm_listener_put(listener);
}

/* Returns false if @id does not listen. */
bool cm_listener_describe(struct cm_id *id, u64 *mask, unsigned int *backlog)
{
	struct cm_listener *listener;

	spin_lock_irq(&table_lock);
	listener = id->listener;
	spin_unlock_irq(&table_lock);
	if (!listener)
		return false;
	*mask = listener->mask;
	/* It is only shown. */
	*backlog = data_race(listener->nr_backlog + listener->nr_started);
	return true;
}

static bool close_and_check_quiet(struct cm_listener *listener)
{
	bool quiet;

	spin_lock(&listener->lock);
	listener->closed = true;
	quiet = !listener->nr_in_handler;
	spin_unlock(&listener->lock);
	return quiet;
}

/*
 * Drops one user. For the last, stops listening, waits for running handlers and
 * returns true. The backlog is refused afterwards, as each child gets its turn.
 */
bool cm_listener_release(struct cm_listener *listener)
{
	bool last;

	spin_lock_irq(&table_lock);
	last = !--listener->users;
	if (last)
		hlist_del_rcu(&listener->node);
	spin_unlock_irq(&table_lock);

	if (last)
		wait_var_event(listener, close_and_check_quiet(listener));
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
	struct cm_job job = { .in = { .type = CM_IN_LISTEN, .msg = &service } };
	u64 service_id = be64_to_cpu(wanted);
	struct cm_listener *listener;
	int err;

	lockdep_assert_held(&table_lock);

	if (is_reserved(wanted) || !cm_id_accepts(id, CM_IN_LISTEN, NULL))
		return -EINVAL;
	if (wanted == IB_CM_ASSIGN_SERVICE_ID)
		service_id += next_service_id++;
	if (find(id->pub.device, service_id, mask))
		return -EBUSY;

	listener = kzalloc(sizeof(*listener), GFP_ATOMIC);
	if (!listener)
		return -ENOMEM;
	service.service_id = service_id;
	err = cm_id_run(id, &job);
	if (err) {
		kfree(listener);
		return err;
	}

	listener->id = id;
	listener->service_id = service_id;
	listener->mask = mask;
	listener->users = 1;
	spin_lock_init(&listener->lock);
	INIT_LIST_HEAD(&listener->backlog);
	id->listener = listener;
	insert(listener);
	WRITE_ONCE(nr_listens, nr_listens + 1);
	return 0;
}

/**
 * ib_cm_listen() - Listen for REQs and SIDR_REQs on all ports of a device
 * @cm_id: An idle id, whose handler and context each request's new id inherits.
 * @service_id: The service, or IB_CM_ASSIGN_SERVICE_ID to have one chosen and
 *	left in @cm_id->service_id.
 *
 * Context: Any.
 * Return: 0, -EBUSY if the service is taken, -EINVAL if it is reserved or the
 * id is not idle, or -ENOMEM.
 */
int ib_cm_listen(struct ib_cm_id *cm_id, __be64 service_id)
{
	return ib_cm_listen_masked(cm_id, service_id, cpu_to_be64(EXACT));
}
EXPORT_SYMBOL(ib_cm_listen);

/**
 * ib_cm_listen_masked() - Listen on every service id that has certain bits
 * @cm_id: As for ib_cm_listen().
 * @service_id: What those bits must be. The others are ignored.
 * @mask: Which they are. With all ones this is ib_cm_listen(). With none it takes
 *	any service, and @service_id must be 0.
 *
 * A request goes to the listener on its exact service id, or else to the one
 * whose mask has most bits; of two such, to the larger mask. Its new id has the
 * service id that it asked for.
 *
 * Context: Any.
 * Return: As ib_cm_listen(). -EBUSY means that a listener has the same mask and
 * bits. A service id cannot be assigned under a mask.
 */
int ib_cm_listen_masked(struct ib_cm_id *cm_id, __be64 service_id, __be64 mask)
{
	u64 bits = be64_to_cpu(mask);
	unsigned long flags;
	int err;

	/* Old kernels took 0 for "exact": such a caller must not get it all. */
	if (!mask && service_id)
		return -EINVAL;
	service_id &= mask;
	if (bits != EXACT && service_id == IB_CM_ASSIGN_SERVICE_ID)
		return -EINVAL;

	spin_lock_irqsave(&table_lock, flags);
	err = start_listening(to_cm_id(cm_id), service_id, bits);
	spin_unlock_irqrestore(&table_lock, flags);
	return err;
}
EXPORT_SYMBOL_GPL(ib_cm_listen_masked);

static struct ib_cm_id *share_or_listen(struct ib_cm_id *own, __be64 service_id)
{
	struct cm_listener *other = NULL;
	int err;

	lockdep_assert_held(&table_lock);

	if (service_id != IB_CM_ASSIGN_SERVICE_ID && !is_reserved(service_id))
		other = find(own->device, be64_to_cpu(service_id), EXACT);
	if (!other) {
		err = start_listening(to_cm_id(own), service_id, EXACT);
		return err ? ERR_PTR(err) : own;
	}
	if (other->id->pub.cm_handler != own->cm_handler || other->id->pub.context)
		return ERR_PTR(-EINVAL);
	other->users++;
	return &other->id->pub;
}

/**
 * ib_cm_insert_listen() - Listen on a service, sharing an existing listener
 * @device: The device to listen on.
 * @cm_handler: The handler that each request's new id inherits.
 * @service_id: As for ib_cm_listen().
 *
 * A listener with the same handler and no context is shared. Each success needs
 * one ib_destroy_cm_id(), and the last of them stops the listening.
 *
 * Context: Process context.
 * Return: The listening id, or an error pointer: -EINVAL if the service is
 * reserved or has a listener that cannot be shared, or -ENOMEM.
 */
struct ib_cm_id *ib_cm_insert_listen(struct ib_device *device,
				     ib_cm_handler cm_handler,
				     __be64 service_id)
{
	struct ib_cm_id *own = ib_create_cm_id(device, cm_handler, NULL);
	struct ib_cm_id *listening;

	if (IS_ERR(own))
		return own;
	spin_lock_irq(&table_lock);
	listening = share_or_listen(own, service_id);
	spin_unlock_irq(&table_lock);
	if (listening != own)
		ib_destroy_cm_id(own);
	return listening;
}
EXPORT_SYMBOL(ib_cm_insert_listen);
