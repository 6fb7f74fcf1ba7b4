// SPDX-License-Identifier: GPL-2.0
/*
 * Recent failures are kept in a list. One that recurs is only counted and moved to the
 * end, so that a client which retries for hours pushes out no other. They outlive their
 * device: a reset is one of the things they explain.
 */

#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/slab.h>

#include "compat/kernel.h"
#include "failures.h"
#include "params.h"

/* The key is hashed and compared as bytes. */
struct failure_key {
	char device[IB_DEVICE_NAME_MAX];
	union ib_gid gid;
	struct in6_addr ip;
	u64 service_id;
	u32 port, lid, pkey, msg, inbound, cause, reason, error;
};

struct failure_entry {
	struct hlist_node by_key;
	struct list_head by_time;
	struct failure_key key;
	struct cm_failure failure;
	ib_cm_handler unnamed;		/* whose module is yet to be the owner */
};

/* failures_lock guards the four variables below, and the entries. */
static DEFINE_SPINLOCK(failures_lock);
static DEFINE_HASHTABLE(by_key, 8);
static LIST_HEAD(by_time);		/* oldest first */
static unsigned int nr_entries;
static struct cm_owner last_owner;

static void make_key(struct failure_key *key, const struct cm_report *report)
{
	const struct cm_endpoints *endpoints = &report->endpoints;

	*key = (struct failure_key){
		.gid = endpoints->remote.gid,
		.ip = endpoints->remote.ip,
		.service_id = endpoints->service_id,
		.port = endpoints->port,
		.lid = endpoints->remote.lid,
		.pkey = endpoints->pkey,
		.msg = report->msg,
		.inbound = report->inbound,
		.cause = report->cause,
		.reason = report->reason,
		.error = report->error,
	};
	strscpy_pad(key->device, endpoints->device, sizeof(key->device));
}

static void trim_failures(unsigned int limit)
{
	struct failure_entry *oldest;

	lockdep_assert_held(&failures_lock);

	for (; nr_entries > limit; nr_entries--) {
		oldest = list_first_entry(&by_time, struct failure_entry, by_time);
		list_del(&oldest->by_time);
		hash_del(&oldest->by_key);
		kfree(oldest);
	}
}

static struct failure_entry *find_or_add_failure(const struct failure_key *key)
{
	u32 hash = jhash(key, sizeof(*key), 0);
	struct failure_entry *entry;

	lockdep_assert_held(&failures_lock);

	hash_for_each_possible(by_key, entry, by_key, hash)
		if (!memcmp(&entry->key, key, sizeof(*key)))
			return entry;

	entry = kzalloc(sizeof(*entry), GFP_ATOMIC | __GFP_NOWARN);
	if (!entry)
		return NULL;
	entry->key = *key;
	entry->failure.first = ktime_get_real();
	hash_add(by_key, &entry->by_key, hash);
	list_add_tail(&entry->by_time, &by_time);
	nr_entries++;
	return entry;
}

/* @owner must be zeroed, or hold an earlier result, which may save the search. */
void cm_owner_set(struct cm_owner *owner, ib_cm_handler handler)
{
	char symbol[2 * MODULE_NAME_LEN + 64], *module;

	if (owner->handler == handler)
		return;
	owner->handler = handler;
	/* No other way from an address to its module is exported. */
	snprintf(symbol, sizeof(symbol), "%ps", handler);
	module = strchrnul(symbol, '[');
	module += !!*module;
	strscpy(owner->name, strsep(&module, "]"), sizeof(owner->name));
}

/* Returns a handler other than @owner's that has yet to be named, or NULL. */
static ib_cm_handler apply_owner(const struct cm_owner *owner)
{
	struct failure_entry *entry;
	ib_cm_handler next = NULL;

	spin_lock_irq(&failures_lock);
	if (owner->handler)
		last_owner = *owner;
	list_for_each_entry(entry, &by_time, by_time) {
		if (entry->unnamed && entry->unnamed == owner->handler) {
			entry->failure.owner = *owner;
			entry->unnamed = NULL;
		}
		next = next ?: entry->unnamed;
	}
	spin_unlock_irq(&failures_lock);
	return next;
}

/* Searching the symbols is too slow for a lock, and must come before the module goes. */
static void name_owners(struct work_struct *work)
{
	struct cm_owner owner = {};
	ib_cm_handler handler;

	while ((handler = apply_owner(&owner)))
		cm_owner_set(&owner, handler);
}

static DECLARE_WORK(naming_work, name_owners);

/* The caller may be in any context. If there is no memory, the failure is only counted. */
void cm_failure_add(const struct cm_report *report, const struct cm_history *history,
		    ib_cm_handler handler)
{
	unsigned int limit = READ_ONCE(cm_max_failures);
	struct failure_entry *entry;
	struct failure_key key;
	unsigned long flags;

	make_key(&key, report);
	spin_lock_irqsave(&failures_lock, flags);
	entry = limit ? find_or_add_failure(&key) : NULL;
	if (entry) {
		bool known = handler == last_owner.handler;

		entry->failure.owner = known ? last_owner : (struct cm_owner){};
		entry->unnamed = known ? NULL : handler;
		if (entry->unnamed)
			queue_work(system_dfl_wq, &naming_work);
		entry->failure.report = *report;
		entry->failure.history = history ? *history : (struct cm_history){};
		entry->failure.latest = ktime_get_real();
		entry->failure.count++;
		list_move_tail(&entry->by_time, &by_time);
	}
	trim_failures(limit);
	spin_unlock_irqrestore(&failures_lock, flags);
}

/* Returns an array for kvfree(), oldest first, or NULL if there is no memory. */
struct cm_failure *cm_failures_copy(unsigned int *count)
{
	unsigned int limit = READ_ONCE(cm_max_failures);
	struct cm_failure *copies = kvmalloc_array(limit, sizeof(*copies), GFP_KERNEL);
	struct failure_entry *entry;

	*count = 0;
	if (!copies)
		return NULL;
	name_owners(NULL);
	spin_lock_irq(&failures_lock);
	trim_failures(limit);
	list_for_each_entry(entry, &by_time, by_time)
		copies[(*count)++] = entry->failure;
	spin_unlock_irq(&failures_lock);
	return copies;
}

void cm_failures_exit(void)
{
	cancel_work_sync(&naming_work);
	spin_lock_irq(&failures_lock);
	trim_failures(0);
	spin_unlock_irq(&failures_lock);
}
