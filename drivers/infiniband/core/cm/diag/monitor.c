// SPDX-License-Identifier: GPL-2.0
/*
 * Events and packets for the netlink groups. They arise in any context, so a
 * worker sends them. Each has a number, and so has each that found no room here:
 * a reader can tell exactly how many it has missed.
 */

#include <linux/slab.h>
#include <rdma/ib_cache.h>

#include "netlink.h"

#define MAX_QUEUED	16384
#define MESSAGE_SIZE	1024

struct item {
	struct llist_node node;
	ktime_t time;
	struct cm_report report;
	u8 sl;
	u16 mad_len;
	u8 mad[];
};

struct feed {
	struct llist_head queue;
	atomic_t nr_queued;
	atomic_t nr_missed;
	u64 sequence;
	bool *on;
	u8 command;
};

static void send_queued(struct work_struct *work);

bool cm_capturing;
static bool watching;

/* Guards each feed's sequence, and changes to whether it is on. It may sleep. */
static DEFINE_MUTEX(feeds_lock);
static DECLARE_WORK(send_work, send_queued);
static bool exiting;
static struct feed feeds[CM_NL_GROUPS] = {
	[CM_NL_EVENTS] = { .on = &watching, .command = IB_CM_NL_CMD_EVENT },
	[CM_NL_PACKETS] = { .on = &cm_capturing, .command = IB_CM_NL_CMD_PACKET },
};

static void turn(struct feed *feed, bool on)
{
	lockdep_assert_held(&feeds_lock);

	if (feed == &feeds[CM_NL_EVENTS])
		atomic_add(on - *feed->on, &cm_observers);
	WRITE_ONCE(*feed->on, on);
}

static void enqueue(struct feed *feed, const struct cm_report *report, u8 sl,
		    const void *mad, size_t mad_len)
{
	struct item *item = NULL;

	/* cm_monitor_exit() waits for those that have found the feed on. */
	rcu_read_lock();
	if (!READ_ONCE(*feed->on))
		goto unlock;
	if (atomic_read(&feed->nr_queued) < MAX_QUEUED)
		item = kmalloc(struct_size(item, mad, mad_len), GFP_ATOMIC | __GFP_NOWARN);
	if (!item) {
		atomic_inc(&feed->nr_missed);
		goto unlock;
	}
	item->time = ktime_get_real();
	item->report = *report;
	item->sl = sl;
	item->mad_len = mad_len;
	if (mad)
		memcpy(item->mad, mad, mad_len);
	atomic_inc(&feed->nr_queued);
	if (llist_add(&item->node, &feed->queue))
		queue_work(system_unbound_wq, &send_work);
unlock:
	rcu_read_unlock();
}

void cm_monitor_event(const struct cm_report *report)
{
	enqueue(&feeds[CM_NL_EVENTS], report, 0, NULL, 0);
}

static u16 pkey_at(const struct cm_port *port, u16 index)
{
	u16 pkey;

	return ib_get_cached_pkey(port->dev->ibdev, port->num, index, &pkey) ? 0 : pkey;
}

void cm_capture_sent(const struct ib_mad_send_buf *buf)
{
	struct cm_report report = { .fact = CM_FACT_SENT, .msg = cm_mad_type(buf->mad) };
	const struct cm_ah *ah = cm_buffer_ah(buf);

	cm_ends_of_buffer(&report.ends, buf);
	report.ends.pkey = pkey_at(ah->port, ah->pkey_index);
	enqueue(&feeds[CM_NL_PACKETS], &report, rdma_ah_get_sl(&ah->attr), buf->mad,
		CM_MAD_SIZE);
}

void cm_capture_received(const struct cm_packet *pkt, size_t len)
{
	const struct ib_wc *wc = pkt->recv->wc;
	struct cm_report report = {
		.fact = CM_FACT_RECEIVED,
		.msg = pkt->msg.type,
		.inbound = true,
	};

	cm_ends_of_packet(&report.ends, pkt);
	report.ends.pkey = pkey_at(pkt->port, wc->pkey_index);
	enqueue(&feeds[CM_NL_PACKETS], &report, wc->sl, cm_packet_mad(pkt),
		min_t(size_t, len, CM_MAD_SIZE));
}

static bool put_item(struct sk_buff *skb, const struct feed *feed,
		     const struct item *item)
{
	return cm_nl_put_u64(skb, IB_CM_NL_A_SEQUENCE, feed->sequence) ||
	       cm_nl_put_us(skb, IB_CM_NL_A_TIME_US, item->time) ||
	       cm_nl_put_report(skb, &item->report) ||
	       (feed->command == IB_CM_NL_CMD_PACKET &&
		(nla_put_u32(skb, IB_CM_NL_A_SL, item->sl) ||
		 nla_put(skb, IB_CM_NL_A_MAD, item->mad_len, item->mad)));
}

static void send_item(struct feed *feed, const struct item *item)
{
	struct sk_buff *skb = genlmsg_new(MESSAGE_SIZE, GFP_KERNEL);
	void *header;

	feed->sequence++;
	if (!skb)
		return;
	header = genlmsg_put(skb, 0, 0, &cm_nl_family, 0, feed->command);
	if (cm_nl_end(skb, header, !header || put_item(skb, feed, item)))
		nlmsg_free(skb);
	else
		genlmsg_multicast(&cm_nl_family, skb, 0, feed - feeds, GFP_KERNEL);
}

static void drain(struct feed *feed)
{
	struct llist_node *oldest = llist_reverse_order(llist_del_all(&feed->queue));
	struct item *item, *next;

	lockdep_assert_held(&feeds_lock);

	llist_for_each_entry_safe(item, next, oldest, node) {
		send_item(feed, item);
		kfree(item);
		atomic_dec(&feed->nr_queued);
		cond_resched();
	}
	feed->sequence += atomic_xchg(&feed->nr_missed, 0);
}

/* Linux 6.1 does not tell a family when a group's last member leaves. */
static void send_queued(struct work_struct *work)
{
	unsigned int group;

	mutex_lock(&feeds_lock);
	for (group = 0; group < CM_NL_GROUPS; group++) {
		drain(&feeds[group]);
		if (!genl_has_listeners(&cm_nl_family, &init_net, group))
			turn(&feeds[group], false);
	}
	mutex_unlock(&feeds_lock);
}

static struct feed *feed_named(const struct nlattr *name)
{
	unsigned int group;

	for (group = 0; group < CM_NL_GROUPS; group++)
		if (!nla_strcmp(name, cm_nl_family.mcgrps[group].name))
			return &feeds[group];
	return NULL;
}

/* The answer comes after every message up to its SEQUENCE. */
int cm_nl_watch(struct sk_buff *request, struct genl_info *info)
{
	struct sk_buff *skb;
	struct feed *feed;
	void *header;
	u64 sequence;

	if (GENL_REQ_ATTR_CHECK(info, IB_CM_NL_A_GROUP))
		return -EINVAL;
	feed = feed_named(info->attrs[IB_CM_NL_A_GROUP]);
	if (!feed) {
		NL_SET_ERR_MSG_ATTR(info->extack, info->attrs[IB_CM_NL_A_GROUP],
				    "no such group");
		return -EINVAL;
	}

	mutex_lock(&feeds_lock);
	drain(feed);
	turn(feed, !exiting);
	sequence = feed->sequence;
	mutex_unlock(&feeds_lock);

	skb = genlmsg_new(nla_total_size_64bit(sizeof(sequence)), GFP_KERNEL);
	if (!skb)
		return -ENOMEM;
	header = genlmsg_put_reply(skb, info, &cm_nl_family, 0, IB_CM_NL_CMD_WATCH);
	if (!cm_nl_end(skb, header,
		       !header || cm_nl_put_u64(skb, IB_CM_NL_A_SEQUENCE, sequence)))
		return genlmsg_reply(skb, info);
	nlmsg_free(skb);
	return -EMSGSIZE;
}

/* Before the family goes */
void cm_monitor_exit(void)
{
	unsigned int group;

	mutex_lock(&feeds_lock);
	exiting = true;
	for (group = 0; group < CM_NL_GROUPS; group++)
		turn(&feeds[group], false);
	mutex_unlock(&feeds_lock);
	synchronize_rcu();
	flush_work(&send_work);
}
