// SPDX-License-Identifier: GPL-2.0
/*
 * An owner says whose an id is: which module's, process's, network namespace's and cgroup's.
 * All ids of one owner share it, and so do their failures.
 */

#include <linux/hashtable.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>
#include <net/net_namespace.h>
#include <rdma/rdma_cm.h>

#include "compat/cgroup.h"
#include "owner.h"

#define MAX_CGROUP_PATH	512

/* Finding a function's module is slow, so the few that there are stay known. */
struct handler {
	struct list_head link;
	const void *function;
	u32 serial;
	bool is_rdma_cm, is_rdma_ucm;
	struct rcu_head rcu;
	char module[MODULE_NAME_LEN];
};

/* owners_lock guards the serial number, and changes to the list and the table. */
static DEFINE_SPINLOCK(owners_lock);
static u32 last_serial;
static LIST_HEAD(handlers);
static DEFINE_HASHTABLE(owners, 8);

static noinline_for_stack struct handler *add_handler(const void *function)
{
	struct handler *handler = kzalloc(sizeof(*handler), GFP_ATOMIC | __GFP_NOWARN);
	char symbol[2 * MODULE_NAME_LEN + 64], *module;
	unsigned long flags;

	if (!handler)
		return NULL;
	/* No other way from an address to its module is exported. */
	snprintf(symbol, sizeof(symbol), "%ps", function);
	module = strchrnul(symbol, '[');
	module += !!*module;
	strscpy(handler->module, strsep(&module, "]"), sizeof(handler->module));
	handler->function = function;
	handler->is_rdma_cm = !strcmp(handler->module, "rdma_cm");
	handler->is_rdma_ucm = !strcmp(handler->module, "rdma_ucm");

	/* If two add it at once, the first is the one that is found from then on. */
	spin_lock_irqsave(&owners_lock, flags);
	handler->serial = ++last_serial;
	list_add_tail_rcu(&handler->link, &handlers);
	spin_unlock_irqrestore(&owners_lock, flags);
	return handler;
}

static struct handler *find_handler(const void *function)
{
	struct handler *handler;

	list_for_each_entry_rcu(handler, &handlers, link)
		if (handler->function == function)
			return handler;
	return add_handler(function);
}

/* @module is NULL for all. */
static void forget_handlers(const struct module *module)
{
	struct handler *handler, *next;

	spin_lock_irq(&owners_lock);
	list_for_each_entry_safe(handler, next, &handlers, link) {
		if (module && !within_module((unsigned long)handler->function, module))
			continue;
		list_del_rcu(&handler->link);
		kfree_rcu(handler, rcu);
	}
	spin_unlock_irq(&owners_lock);
}

static int handle_module_event(struct notifier_block *block, unsigned long state, void *module)
{
	if (state == MODULE_STATE_GOING)
		forget_handlers(module);
	return NOTIFY_DONE;
}

static struct notifier_block module_block = { .notifier_call = handle_module_event };

/* A namespace's number is used again, but its random seed is not. */
u64 cm_net_cookie(const struct net *net)
{
	return (u64)net->ns.inum << 32 | net->hash_mix;
}

static bool in_process(void)
{
	return in_task() && !(current->flags & (PF_KTHREAD | PF_EXITING));
}

static void describe_current(struct cm_owner_key *key)
{
	key->pid = task_tgid_nr(current);
	key->start_time = current->group_leader->start_time;
	/* A rename at this moment gives a mix of both names. */
	data_race(memcpy(key->program.comm, current->group_leader->comm, TASK_COMM_LEN - 1));
	key->program.cgroup = cm_current_cgroup_id();
}

static noinline_for_stack struct cm_owner *alloc_owner(const struct cm_owner_key *key)
{
	char path[MAX_CGROUP_PATH] = "";
	struct cm_owner *owner;

	if (key->pid)
		cm_current_cgroup_path(path, sizeof(path));
	/* A path that is cut must not pass for another cgroup's. */
	if (strlen(path) == sizeof(path) - 1)
		strscpy(path + sizeof(path) - sizeof("..."), "...", sizeof("..."));
	owner = kzalloc(struct_size(owner, cgroup, strlen(path) + 1), GFP_ATOMIC | __GFP_NOWARN);
	if (!owner)
		return NULL;
	memcpy(owner->cgroup, path, strlen(path));
	refcount_set(&owner->ref, 1);
	owner->key = *key;
	if (key->pid) {
		owner->pid_namespace = task_active_pid_ns(current)->ns.inum;
		owner->own_pid = task_tgid_vnr(current);
	}
	return owner;
}

/* Two that add the same owner at once only share it less. */
static struct cm_owner *find_or_add_owner(const struct cm_owner_key *key,
					  const struct handler *layer,
					  const struct handler *consumer)
{
	u32 hash = key->pid ^ key->program.net;
	struct cm_owner *owner;
	unsigned long flags;

	hash_for_each_possible_rcu(owners, owner, node, hash)
		if (!memcmp(&owner->key, key, sizeof(*key)) && refcount_inc_not_zero(&owner->ref))
			return owner;
	owner = alloc_owner(key);
	if (!owner)
		return NULL;
	memcpy(owner->layer, layer->module, MODULE_NAME_LEN);
	memcpy(owner->consumer, consumer->module, MODULE_NAME_LEN);
	owner->on_rdma_cm = layer->is_rdma_cm;
	owner->in_user_space = consumer->is_rdma_ucm;
	spin_lock_irqsave(&owners_lock, flags);
	hash_add_rcu(owners, &owner->node, hash);
	spin_unlock_irqrestore(&owners_lock, flags);
	return owner;
}

/*
 * Returns a reference to the owner of an id that has @handler and @context on @ibdev, or NULL
 * if there is no memory. With @is_current, the caller's process is the one that uses the id.
 * This works in any context.
 *
 * An id of rdma_cm's has a struct rdma_cm_id at the start of its context, which names the real
 * consumer. A listener has none, so all that is known of it is who has asked for it.
 */
struct cm_owner *cm_owner_find(const void *handler, const void *context, const void *ibdev,
			       bool is_current)
{
	const struct rdma_cm_id *above = context;
	const struct net *net = &init_net;
	struct handler *layer, *consumer;
	struct cm_owner *owner = NULL;
	struct cm_owner_key key = {};

	is_current = is_current && in_process();
	rcu_read_lock();
	layer = find_handler(handler);
	consumer = layer;
	if (layer && layer->is_rdma_cm && above && above->device == ibdev) {
		consumer = find_handler(READ_ONCE(above->event_handler));
		net = above->route.addr.dev_addr.net;
		is_current = is_current && consumer && consumer->is_rdma_ucm;
	} else if (layer && layer->is_rdma_cm && !above && is_current) {
		net = current->nsproxy->net_ns;
	} else {
		is_current = false;
	}
	if (consumer) {
		key.program.net = cm_net_cookie(net);
		key.program.layer = layer->serial;
		key.program.consumer = consumer->serial;
		if (is_current)
			describe_current(&key);
		owner = find_or_add_owner(&key, layer, consumer);
	}
	rcu_read_unlock();
	return owner;
}

/* @owner may be NULL. This works in any context. */
void cm_owner_put(struct cm_owner *owner)
{
	unsigned long flags;

	if (!owner || !refcount_dec_and_test(&owner->ref))
		return;
	spin_lock_irqsave(&owners_lock, flags);
	hash_del_rcu(&owner->node);
	spin_unlock_irqrestore(&owners_lock, flags);
	kfree_rcu(owner, rcu);
}

bool cm_owner_is_current(const struct cm_owner *owner)
{
	return owner->key.pid == task_tgid_nr(current);
}

/* Returns the number under which the caller knows the process, or 0. */
u32 cm_owner_pid(const struct cm_owner *owner)
{
	const struct pid_namespace *ours = task_active_pid_ns(current);

	if (!ours->level)
		return owner->key.pid;
	return ours->ns.inum == owner->pid_namespace ? owner->own_pid : 0;
}

int cm_owners_init(void)
{
	return register_module_notifier(&module_block);
}

void cm_owners_exit(void)
{
	unregister_module_notifier(&module_block);
	forget_handlers(NULL);
	WARN_ON(!hash_empty(owners));
}
