// SPDX-License-Identifier: GPL-2.0
/*
 * The recent failures. One that recurs is only counted and moved to the end, so
 * that a client which retries for hours pushes out no other. They outlive their
 * device: a reset is one of the things they explain.
 */

#include <linux/jhash.h>
#include <linux/slab.h>

#include "diag.h"

/* It is hashed and compared as bytes. */
struct kind {
	char device[IB_DEVICE_NAME_MAX];
	union ib_gid gid;
	struct in6_addr ip;
	u64 service_id;
	u32 port, lid, pkey, msg, inbound, cause, reason, error;
};

struct entry {
	struct hlist_node by_kind;
	struct list_head by_time;
	struct kind kind;
	struct cm_failure failure;
};

/* Guards the four below, and their entries. No lock nests in it. */
static DEFINE_SPINLOCK(failures_lock);
static DEFINE_HASHTABLE(by_kind, 8);
static LIST_HEAD(by_time);		/* oldest first */
static unsigned int nr_entries;
static struct cm_owner last_owner;

static void kind_of(struct kind *kind, const struct cm_report *report)
{
	const struct cm_ends *ends = &report->ends;

	*kind = (struct kind){
		.gid = ends->remote.gid,
		.ip = ends->remote.ip,
		.service_id = ends->service_id,
		.port = ends->port,
		.lid = ends->remote.lid,
		.pkey = ends->pkey,
		.msg = report->msg,
		.inbound = report->inbound,
		.cause = report->cause,
		.reason = report->reason,
		.error = report->error,
	};
	strscpy_pad(kind->device, ends->device, sizeof(kind->device));
}

static void keep_at_most(unsigned int limit)
{
	lockdep_assert_held(&failures_lock);

	for (; nr_entries > limit; nr_entries--) {
		struct entry *oldest = list_first_entry(&by_time, struct entry, by_time);

		list_del(&oldest->by_time);
		hash_del(&oldest->by_kind);
		kfree(oldest);
	}
}

static struct entry *find_or_add(const struct kind *kind)
{
	u32 hash = jhash(kind, sizeof(*kind), 0);
	struct entry *entry;

	lockdep_assert_held(&failures_lock);

	hash_for_each_possible(by_kind, entry, by_kind, hash)
		if (!memcmp(&entry->kind, kind, sizeof(*kind)))
			return entry;

	entry = kzalloc(sizeof(*entry), GFP_ATOMIC | __GFP_NOWARN);
	if (!entry)
		return NULL;
	entry->kind = *kind;
	entry->failure.first = ktime_get_real();
	hash_add(by_kind, &entry->by_kind, hash);
	list_add_tail(&entry->by_time, &by_time);
	nr_entries++;
	return entry;
}

/* Any context. @id is locked, or NULL. Without memory, only the counter tells. */
void cm_failure_add(const struct cm_report *report, const struct cm_id *id)
{
	ib_cm_handler handler = id ? cm_id_handler(id) : NULL;
	unsigned int limit = READ_ONCE(cm_max_failures);
	struct entry *entry;
	unsigned long flags;
	struct kind kind;

	kind_of(&kind, report);
	spin_lock_irqsave(&failures_lock, flags);
	entry = limit ? find_or_add(&kind) : NULL;
	if (entry) {
		if (handler)
			cm_owner_set(&last_owner, handler);
		entry->failure.owner = handler ? last_owner : (struct cm_owner){};
		entry->failure.report = *report;
		entry->failure.history = id ? id->history : (struct cm_history){};
		entry->failure.latest = ktime_get_real();
		entry->failure.count++;
		list_move_tail(&entry->by_time, &by_time);
	}
	keep_at_most(limit);
	spin_unlock_irqrestore(&failures_lock, flags);
}

/* Returns them oldest first, for kvfree(), or NULL if there is no memory. */
struct cm_failure *cm_failures_copy(unsigned int *count)
{
	unsigned int limit = READ_ONCE(cm_max_failures);
	struct cm_failure *copies = kvmalloc_array(limit, sizeof(*copies), GFP_KERNEL);
	struct entry *entry;

	*count = 0;
	if (!copies)
		return NULL;
	spin_lock_irq(&failures_lock);
	keep_at_most(limit);
	list_for_each_entry(entry, &by_time, by_time)
		copies[(*count)++] = entry->failure;
	spin_unlock_irq(&failures_lock);
	return copies;
}

void cm_failures_exit(void)
{
	spin_lock_irq(&failures_lock);
	keep_at_most(0);
	spin_unlock_irq(&failures_lock);
}
