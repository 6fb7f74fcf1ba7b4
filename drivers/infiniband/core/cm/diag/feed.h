/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_DIAG_FEED_H
#define CM_DIAG_FEED_H

#include <linux/llist.h>
#include <linux/workqueue.h>

#include "report.h"

enum cm_feed_kind {
	CM_FEED_EVENTS,
	CM_FEED_PACKETS,
	CM_FEEDS
};

struct cm_feed_item {
	struct llist_node node;
	ktime_t time;
	struct cm_report report;
	u8 sl;
	u16 mad_len;
	u8 mad[];
};

struct cm_feed {
	struct llist_head queue;
	atomic_t nr_queued;
	atomic_t nr_missed;
	struct work_struct work;	/* Its reader sets this up, and frees the items. */
	bool on;			/* read under RCU */
};

extern struct cm_feed cm_feeds[CM_FEEDS];

void cm_feed_add(enum cm_feed_kind kind, const struct cm_report *report, u8 sl,
		 const void *mad, size_t mad_len);

static inline bool cm_is_capturing(void)
{
	return unlikely(READ_ONCE(cm_feeds[CM_FEED_PACKETS].on));
}

#endif /* CM_DIAG_FEED_H */
