// SPDX-License-Identifier: GPL-2.0
/* Events and packets arise in any context, so they wait here for a worker to send them. */

#include <linux/slab.h>

#include "compat/kernel.h"
#include "feed.h"

#define MAX_QUEUED	16384

struct cm_feed cm_feeds[CM_FEEDS];

void cm_feed_add(enum cm_feed_kind kind, const struct cm_report *report, u8 sl,
		 const void *mad, size_t mad_len)
{
	struct cm_feed *feed = &cm_feeds[kind];
	struct cm_feed_item *item = NULL;

	rcu_read_lock();
	if (!READ_ONCE(feed->on))
		goto unlock;
	if (atomic_read(&feed->nr_queued) < MAX_QUEUED)
		item = kmalloc(struct_size(item, mad, mad_len), GFP_ATOMIC | __GFP_NOWARN);
	if (!item) {
		atomic_inc(&feed->nr_missed);
		goto unlock;
	}
	item->time = ktime_get_real();
	item->report = *report;
	cm_owner_get(report->owner);
	item->sl = sl;
	item->mad_len = mad_len;
	if (mad)
		memcpy(item->mad, mad, mad_len);
	atomic_inc(&feed->nr_queued);
	if (llist_add(&item->node, &feed->queue))
		queue_work(system_dfl_wq, &feed->work);
unlock:
	rcu_read_unlock();
}
