// SPDX-License-Identifier: GPL-2.0
/*
 * Two Ethernet devices of the link type "cmwire", and the cable between them.
 * A side's controls act on the frames that it sends. The sender never learns
 * of a loss, as on a real cable.
 */

#include <linux/etherdevice.h>
#include <linux/hrtimer.h>
#include <linux/if_vlan.h>
#include <linux/ip.h>
#include <linux/udp.h>
#include <net/dst.h>
#include <net/rtnetlink.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_pack.h>

#include "compat/kernel.h"
#include "rig.h"

/* The kernel's address resolution misses an ARP reply that takes no time. */
#define LATENCY_US	20

struct controls {
	u32 delay_us;
	u32 jitter_us;
	u32 loss_percent;
	ktime_t cut_until;
	ktime_t held_until;
	/* An outage that begins with a message's first copy */
	ktime_t armed_until;
	u32 trap_kind;
	u32 trap_sides;
	u32 trap_ms;

	u32 sent[KINDS];
	u32 rej_dscp;
	u32 sprung;
};

static struct end {
	struct net_device __rcu *dev;
	struct sk_buff_head in_flight;	/* in the order of arrival */
	struct hrtimer arrival;
	struct controls set;
} ends[SIDES];

/* Guards the frames in flight, the deadlines and the counts of both ends. */
static DEFINE_SPINLOCK(wire_lock);

static ktime_t *due(struct sk_buff *skb)
{
	return (ktime_t *)skb->cb;
}

static bool parse(const struct sk_buff *skb, struct message *msg, u8 *dscp)
{
	const unsigned int to_mad = sizeof(struct iphdr) + sizeof(struct udphdr) +
				    IB_BTH_BYTES + IB_DETH_BYTES;
	const struct vlan_ethhdr *eth = (void *)skb->data;
	bool tagged = eth_type_vlan(eth->h_vlan_proto);
	unsigned int to_ip = tagged ? VLAN_ETH_HLEN : ETH_HLEN;
	const struct iphdr *ip = (void *)skb->data + to_ip;
	const struct udphdr *udp = (void *)(ip + 1);
	const u8 *mad = (const u8 *)ip + to_mad;

	if (skb_headlen(skb) < to_ip + to_mad + sizeof(struct ib_mad) ||
	    (tagged ? eth->h_vlan_encapsulated_proto : eth->h_vlan_proto) != htons(ETH_P_IP) ||
	    ip->protocol != IPPROTO_UDP || udp->dest != htons(ROCE_V2_UDP_DPORT))
		return false;
	*dscp = ip->tos >> 2;
	return message_parse(msg, mad, mad + IB_MGMT_MAD_HDR);
}

static void deliver(struct end *from, struct sk_buff *skb)
{
	unsigned int side = !(from - ends);
	struct net_device *dev;
	struct message msg;
	u8 dscp;

	rcu_read_lock();
	dev = rcu_dereference(ends[side].dev);
	if (dev && netif_carrier_ok(dev) &&
	    (!parse(skb, &msg, &dscp) || sriov_receives(side, &msg)))
		dev_forward_skb(dev, skb);
	else
		kfree_skb(skb);
	rcu_read_unlock();
}

static enum hrtimer_restart arrive(struct hrtimer *timer)
{
	struct end *end = container_of(timer, struct end, arrival);
	ktime_t now = ktime_get();
	struct sk_buff *skb;

	spin_lock(&wire_lock);
	while ((skb = skb_peek(&end->in_flight)) && *due(skb) <= now) {
		__skb_unlink(skb, &end->in_flight);
		deliver(end, skb);
	}
	if (skb)
		hrtimer_start(timer, *due(skb), HRTIMER_MODE_ABS_SOFT);
	spin_unlock(&wire_lock);
	return HRTIMER_NORESTART;
}

static void launch(struct end *end, struct sk_buff *skb, ktime_t when)
{
	struct sk_buff *ahead;

	*due(skb) = when;
	skb_queue_reverse_walk(&end->in_flight, ahead)
		if (*due(ahead) <= when)
			break;
	__skb_queue_after(&end->in_flight, ahead, skb);
	if (skb_peek(&end->in_flight) == skb)
		hrtimer_start(&end->arrival, when, HRTIMER_MODE_ABS_SOFT);
}

static void extend(ktime_t *deadline, u32 ms)
{
	*deadline = max(*deadline, ktime_add_ms(ktime_get(), ms));
}

static void spring_trap(struct controls *set)
{
	unsigned int side;

	set->armed_until = 0;
	set->sprung++;
	for (side = 0; side < SIDES; side++)
		if (set->trap_sides & BIT(side))
			extend(&ends[side].set.cut_until, set->trap_ms);
}

static netdev_tx_t transmit(struct sk_buff *skb, struct net_device *dev)
{
	struct end *end = *(struct end **)netdev_priv(dev);
	struct controls *set = &end->set;
	ktime_t now = ktime_get(), when;
	unsigned int side = end - ends;
	struct message msg;
	struct draw draw;
	bool is_cm;
	u8 dscp;

	/* A frame on the cable holds nothing of its sender's. */
	skb_orphan(skb);
	skb_dst_drop(skb);
	is_cm = parse(skb, &msg, &dscp);
	if (is_cm && !sriov_sends(side, &msg)) {
		kfree_skb(skb);
		return NETDEV_TX_OK;
	}
	draw = message_draw(is_cm ? &msg : NULL, side, ON_THE_WIRE);

	spin_lock(&wire_lock);
	if (is_cm) {
		set->sent[msg.fence ? OTHER : msg.kind]++;
		if (msg.kind == REJ)
			set->rej_dscp = dscp;
		if (now < set->armed_until && msg.kind == set->trap_kind && draw.first_copy)
			spring_trap(set);
	}
	when = ktime_add_us(max(now, set->held_until),
			    LATENCY_US + set->delay_us + draw.random / 100 % (set->jitter_us + 1));
	if (now < set->cut_until || draw.random % 100 < set->loss_percent)
		kfree_skb(skb);
	else
		launch(end, skb, when);
	spin_unlock(&wire_lock);
	return NETDEV_TX_OK;
}

static int plug(struct net_device *dev)
{
	unsigned int side = side_of(dev->name);

	if (side == SIDES || rcu_access_pointer(ends[side].dev))
		return -EINVAL;
	*(struct end **)netdev_priv(dev) = &ends[side];
	rcu_assign_pointer(ends[side].dev, dev);
	return 0;
}

static void unplug(struct net_device *dev)
{
	struct end *end = *(struct end **)netdev_priv(dev);

	RCU_INIT_POINTER(end->dev, NULL);
}

static int change_carrier(struct net_device *dev, bool on)
{
	if (on)
		netif_carrier_on(dev);
	else
		netif_carrier_off(dev);
	return 0;
}

static const struct net_device_ops device_ops = {
	.ndo_init = plug,
	.ndo_uninit = unplug,
	.ndo_start_xmit = transmit,
	.ndo_change_carrier = change_carrier,
	.ndo_set_mac_address = eth_mac_addr,
};

static void set_up(struct net_device *dev)
{
	ether_setup(dev);
	dev->netdev_ops = &device_ops;
	dev->needs_free_netdev = true;
	dev->priv_flags |= IFF_NO_QUEUE;
}

static struct rtnl_link_ops link_ops = {
	.kind = "cmwire",
	.priv_size = sizeof(struct end *),
	.setup = set_up,
};

/* Writing 0 ends the period, and nothing else shortens it. */
static int set_deadline(void *data, u64 ms)
{
	ktime_t *deadline = data;

	spin_lock_bh(&wire_lock);
	if (ms)
		extend(deadline, ms);
	else
		*deadline = 0;
	spin_unlock_bh(&wire_lock);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(deadline_fops, NULL, set_deadline, "%llu\n");

void wire_reset(void)
{
	struct end *end;

	spin_lock_bh(&wire_lock);
	for (end = ends; end < ends + SIDES; end++) {
		__skb_queue_purge(&end->in_flight);
		memset(&end->set, 0, sizeof(end->set));
	}
	spin_unlock_bh(&wire_lock);
}

static void add_files(struct dentry *dir, struct controls *set)
{
	static const char *const names[KINDS] = {
		"req", "mra", "rej", "rep", "rtu", "dreq", "drep", "other",
	};
	enum kind kind;

	debugfs_create_u32("delay_us", 0600, dir, &set->delay_us);
	debugfs_create_u32("jitter_us", 0600, dir, &set->jitter_us);
	debugfs_create_u32("loss_percent", 0600, dir, &set->loss_percent);
	debugfs_create_file_unsafe("cut_ms", 0200, dir, &set->cut_until, &deadline_fops);
	debugfs_create_file_unsafe("hold_ms", 0200, dir, &set->held_until, &deadline_fops);
	debugfs_create_file_unsafe("arm_ms", 0200, dir, &set->armed_until, &deadline_fops);
	debugfs_create_u32("trap_kind", 0600, dir, &set->trap_kind);
	debugfs_create_u32("trap_sides", 0600, dir, &set->trap_sides);
	debugfs_create_u32("trap_ms", 0600, dir, &set->trap_ms);
	debugfs_create_u32("sprung", 0400, dir, &set->sprung);
	debugfs_create_u32("rej_dscp", 0400, dir, &set->rej_dscp);
	for (kind = 0; kind < KINDS; kind++)
		debugfs_create_u32(names[kind], 0400, dir, &set->sent[kind]);
}

int wire_init(struct dentry *const *sides)
{
	struct end *end;

	for (end = ends; end < ends + SIDES; end++) {
		__skb_queue_head_init(&end->in_flight);
		hrtimer_setup(&end->arrival, arrive, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
		add_files(sides[end - ends], &end->set);
	}
	return rtnl_link_register(&link_ops);
}

void wire_exit(void)
{
	rtnl_link_unregister(&link_ops);
}
