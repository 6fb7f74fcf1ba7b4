// SPDX-License-Identifier: GPL-2.0
/*
 * Recent failures are kept in a list. One that recurs is only counted and moved to the
 * end, so that a client which retries for hours pushes out no other. They outlive their
 * device: a reset is one of the things they explain.
 */

#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/slab.h>

#include "failures.h"
#include "params.h"

/* The key is hashed and compared as bytes. */
struct failure_key {
	char device[IB_DEVICE_NAME_MAX];
	union ib_gid gid;
	struct in6_addr ip;
	struct cm_program program;
	u64 service_id;
	u32 port, lid, pkey, msg, inbound, cause, reason, error;
};

struct failure_entry {
	struct hlist_node by_key;
	struct list_head by_time;
	struct failure_key key;
	struct cm_failure failure;
};

/* failures_lock guards the three variables below, and the entries. */
static DEFINE_SPINLOCK(failures_lock);
static DEFINE_HASHTABLE(by_key, 8);
static LIST_HEAD(by_time);		/* oldest first */
static unsigned int nr_entries;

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
	if (report->owner)
		key->program = report->owner->key.program;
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
		cm_owner_put(oldest->failure.report.owner);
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

/* The caller may be in any context. If there is no memory, the failure is only counted. */
void cm_failure_add(const struct cm_report *report, const struct cm_history *history)
{
	unsigned int limit = READ_ONCE(cm_max_failures);
	struct failure_entry *entry;
	struct failure_key key;
	unsigned long flags;

	make_key(&key, report);
	spin_lock_irqsave(&failures_lock, flags);
	entry = limit ? find_or_add_failure(&key) : NULL;
	if (entry) {
		cm_owner_get(report->owner);
		cm_owner_put(entry->failure.report.owner);
		entry->failure.report = *report;
		entry->failure.history = history ? *history : (struct cm_history){};
		entry->failure.latest = ktime_get_real();
		entry->failure.count++;
		list_move_tail(&entry->by_time, &by_time);
	}
	trim_failures(limit);
	spin_unlock_irqrestore(&failures_lock, flags);
}

/* Returns an array for cm_failures_free(), oldest first, or NULL if there is no memory. */
struct cm_failure *cm_failures_copy(unsigned int *count)
{
	unsigned int limit = READ_ONCE(cm_max_failures);
	struct cm_failure *copies = kvmalloc_array(limit, sizeof(*copies), GFP_KERNEL_ACCOUNT);
	struct failure_entry *entry;

	*count = 0;
	if (!copies)
		return NULL;
	spin_lock_irq(&failures_lock);
	trim_failures(limit);
	list_for_each_entry(entry, &by_time, by_time) {
		copies[(*count)++] = entry->failure;
		cm_owner_get(entry->failure.report.owner);
	}
	spin_unlock_irq(&failures_lock);
	return copies;
}

void cm_failures_free(struct cm_failure *copies, unsigned int count)
{
	while (count--)
		cm_owner_put(copies[count].report.owner);
	kvfree(copies);
}

void cm_failures_exit(void)
{
	spin_lock_irq(&failures_lock);
	trim_failures(0);
	spin_unlock_irq(&failures_lock);
}
