// SPDX-License-Identifier: GPL-2.0
/*
 * Events and packets go from their feeds to the netlink groups. Each has a number, and so
 * has each that found no room in its feed: a reader can tell exactly how many it has
 * missed.
 */

#include <linux/slab.h>

#include "attrs.h"
#include "compat/netlink.h"
#include "diag/feed.h"
#include "family.h"

#define MESSAGE_SIZE	1536

/* feeds_lock guards the two variables below, and changes to whether a feed is on. */
static DEFINE_MUTEX(feeds_lock);
static u64 sequences[CM_FEEDS];
static bool exiting;

static void set_feed_on(enum cm_feed_kind kind, bool on)
{
	lockdep_assert_held(&feeds_lock);

	if (kind == CM_FEED_EVENTS)
		atomic_add(on - cm_feeds[kind].on, &cm_observers);
	WRITE_ONCE(cm_feeds[kind].on, on);
}

static bool put_item(struct sk_buff *skb, enum cm_feed_kind kind, const struct cm_feed_item *item)
{
	return cm_nl_put_u64(skb, IB_CM_NL_A_SEQUENCE, sequences[kind]) ||
	       cm_nl_put_us(skb, IB_CM_NL_A_TIME_US, item->time) ||
	       cm_nl_put_report(skb, &item->report, true) ||
	       (kind == CM_FEED_PACKETS &&
		(nla_put_u32(skb, IB_CM_NL_A_SL, item->sl) ||
		 nla_put(skb, IB_CM_NL_A_MAD, item->mad_len, item->mad)));
}

static void send_item(enum cm_feed_kind kind, const struct cm_feed_item *item)
{
	struct sk_buff *skb = genlmsg_new(MESSAGE_SIZE, GFP_KERNEL);
	void *header;

	lockdep_assert_held(&feeds_lock);
	sequences[kind]++;
	if (!skb)
		return;
	header = genlmsg_put(skb, 0, 0, &cm_nl_family, 0,
			     kind == CM_FEED_EVENTS ? IB_CM_NL_CMD_EVENT : IB_CM_NL_CMD_PACKET);
	if (cm_nl_end(skb, header, !header || put_item(skb, kind, item)))
		nlmsg_free(skb);
	else
		genlmsg_multicast(&cm_nl_family, skb, 0, kind, GFP_KERNEL);
}

static void drain_feed(enum cm_feed_kind kind)
{
	struct cm_feed *feed = &cm_feeds[kind];
	struct llist_node *oldest = llist_reverse_order(llist_del_all(&feed->queue));
	struct cm_feed_item *item, *next;

	lockdep_assert_held(&feeds_lock);

	llist_for_each_entry_safe(item, next, oldest, node) {
		send_item(kind, item);
		cm_owner_put(item->report.owner);
		kfree(item);
		atomic_dec(&feed->nr_queued);
		cond_resched();
	}
	sequences[kind] += atomic_xchg(&feed->nr_missed, 0);
}

/* Linux 6.1 does not tell a family when a group's last member leaves. */
static void send_feed_items(struct work_struct *work)
{
	enum cm_feed_kind kind = container_of(work, struct cm_feed, work) - cm_feeds;

	mutex_lock(&feeds_lock);
	drain_feed(kind);
	if (!genl_has_listeners(&cm_nl_family, &init_net, kind))
		set_feed_on(kind, false);
	mutex_unlock(&feeds_lock);
}

/* Returns CM_FEEDS if no group has that name. */
static enum cm_feed_kind feed_named(const struct nlattr *name)
{
	int kind = 0;

	while (kind < CM_FEEDS && nla_strcmp(name, cm_nl_family.mcgrps[kind].name))
		kind++;
	return kind;
}

/* The answer comes after every message up to its SEQUENCE. */
int cm_nl_watch(struct sk_buff *request, struct genl_info *info)
{
	enum cm_feed_kind kind;
	struct sk_buff *skb;
	void *header;
	u64 sequence;

	if (!cm_nl_reader_of(request).sees_all)
		return -EPERM;
	if (GENL_REQ_ATTR_CHECK(info, IB_CM_NL_A_GROUP))
		return -EINVAL;
	kind = feed_named(info->attrs[IB_CM_NL_A_GROUP]);
	if (kind == CM_FEEDS) {
		NL_SET_ERR_MSG_ATTR(info->extack, info->attrs[IB_CM_NL_A_GROUP], "no such group");
		return -EINVAL;
	}

	mutex_lock(&feeds_lock);
	drain_feed(kind);
	set_feed_on(kind, !exiting);
	sequence = sequences[kind];
	mutex_unlock(&feeds_lock);

	skb = genlmsg_new(nla_total_size_64bit(sizeof(sequence)), GFP_KERNEL);
	if (!skb)
		return -ENOMEM;
	header = genlmsg_put_reply(skb, info, &cm_nl_family, 0, IB_CM_NL_CMD_WATCH);
	return cm_nl_reply(skb, info, header,
			   !header || cm_nl_put_u64(skb, IB_CM_NL_A_SEQUENCE, sequence));
}

void cm_nl_watch_init(void)
{
	int kind;

	for (kind = 0; kind < CM_FEEDS; kind++)
		INIT_WORK(&cm_feeds[kind].work, send_feed_items);
}

/* The workers use the family, so they must stop before it goes. */
void cm_nl_watch_exit(void)
{
	int kind;

	mutex_lock(&feeds_lock);
	exiting = true;
	for (kind = 0; kind < CM_FEEDS; kind++)
		set_feed_on(kind, false);
	mutex_unlock(&feeds_lock);
	/* A caller of cm_feed_add() that has found its feed on may still be adding to it. */
	synchronize_rcu();
	for (kind = 0; kind < CM_FEEDS; kind++)
		flush_work(&cm_feeds[kind].work);
}
