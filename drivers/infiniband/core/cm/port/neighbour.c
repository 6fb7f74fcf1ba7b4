// SPDX-License-Identifier: GPL-2.0
/*
 * On RoCE, packets that the stock module would not send must not make a neighbour lookup fail,
 * at either end: rdma_cm would tell its connections there that the peer is unreachable.
 */

#include <linux/etherdevice.h>
#include <net/arp.h>
#include <net/ip6_checksum.h>
#include <net/ip6_route.h>
#include <net/ndisc.h>
#include <net/route.h>

#include "bond.h"
#include "neighbour.h"

struct solicitation {
	struct ipv6hdr ip;
	struct icmp6hdr icmp;
	struct in6_addr target;
	struct nd_opt_hdr option;
	u8 source[ETH_ALEN];
};

/* Returns the GID entry's net device if that is up. The caller is in an RCU read section. */
struct net_device *cm_running_netdev(const struct rdma_ah_attr *attr)
{
	struct net_device *ndev = rcu_dereference(attr->grh.sgid_attr->ndev);

	return ndev && netif_running(ndev) ? ndev : NULL;
}

/* Returns a reference to the route that Soft-RoCE would use, or NULL. */
static struct dst_entry *find_route(const struct rdma_ah_attr *attr)
{
	const struct net_device *ndev = cm_running_netdev(attr);
	const struct in6_addr *from = (const void *)&attr->grh.sgid_attr->gid;
	const struct in6_addr *to = (const void *)&attr->grh.dgid;

	if (!ndev || !netif_carrier_ok(ndev))
		return NULL;
	if (ipv6_addr_v4mapped(to)) {
		struct flowi4 flow = {
			.flowi4_oif = ndev->ifindex,
			.flowi4_proto = IPPROTO_UDP,
			.saddr = from->s6_addr32[3],
			.daddr = to->s6_addr32[3],
		};
		struct rtable *route = ip_route_output_key(dev_net(ndev), &flow);

		return IS_ERR(route) ? NULL : &route->dst;
	} else if (IS_REACHABLE(CONFIG_IPV6)) {
		struct flowi6 flow = {
			.flowi6_oif = ndev->ifindex,
			.flowi6_proto = IPPROTO_UDP,
			.saddr = *from,
			.daddr = *to,
		};

		return ip6_route_output(dev_net(ndev), NULL, &flow);
	}
	return NULL;
}

/* Unlike dst_neigh_lookup(), this makes no entry. @mac may be NULL, or else needs Ethernet. */
static bool is_resolved(struct dst_entry *dst, const struct in6_addr *to, u8 *mac)
{
	struct neighbour *neighbour = NULL;
	bool resolved;
	__be32 next_hop;

	if (dst->dev->flags & (IFF_NOARP | IFF_LOOPBACK))
		return true;
	if (ipv6_addr_v4mapped(to)) {
		next_hop = rt_nexthop(container_of(dst, struct rtable, dst), to->s6_addr32[3]);
		neighbour = neigh_lookup(&arp_tbl, &next_hop, dst->dev);
	} else if (IS_REACHABLE(CONFIG_IPV6)) {
		to = rt6_nexthop(container_of(dst, struct rt6_info, dst), to);
		neighbour = neigh_lookup(&nd_tbl, to, dst->dev);
	}
	if (!neighbour)
		return false;
	resolved = READ_ONCE(neighbour->nud_state) & NUD_VALID;
	if (mac)
		neigh_ha_snapshot(mac, neighbour, dst->dev);
	neigh_release(neighbour);
	return resolved;
}

/*
 * On Soft-RoCE an extra copy goes only to a resolved neighbour. A packet that waits for a dead
 * one also holds up the device's removal for 3 s, and 64 of them hold up all sends.
 */
bool cm_neighbour_is_resolved(const struct rdma_ah_attr *attr)
{
	struct dst_entry *dst;
	bool resolved;

	rcu_read_lock();
	dst = find_route(attr);
	resolved = dst && !dst->error && is_resolved(dst, (const void *)&attr->grh.dgid, NULL);
	rcu_read_unlock();
	dst_release(dst);
	return resolved;
}

/* rdma_cm compares the address of a neighbour that has failed with that of each connection. */
static void presume_address(struct neighbour *neighbour, const u8 *mac)
{
	write_lock_bh(&neighbour->lock);
	if (!(neighbour->nud_state & NUD_VALID) && is_zero_ether_addr(neighbour->ha)) {
		write_seqlock(&neighbour->ha_lock);
		memcpy(neighbour->ha, mac, ETH_ALEN);
		write_sequnlock(&neighbour->ha_lock);
	}
	write_unlock_bh(&neighbour->lock);
}

/*
 * Soft-RoCE needs the neighbour of an idle connection again after an outage, and nothing else
 * may ever look for it. No packet waits for this lookup, and rdma_cm reports nothing if it fails.
 */
static void solicit(struct dst_entry *dst, const struct in6_addr *to, const u8 *mac)
{
	const void *address = ipv6_addr_v4mapped(to) ? (const void *)&to->s6_addr32[3] : to;
	struct neighbour *neighbour = dst_neigh_lookup(dst, address);

	if (!neighbour)
		return;
	presume_address(neighbour, mac);
	neigh_event_send(neighbour, NULL);
	neigh_release(neighbour);
}

/* The kernel's own solicitations need an entry for the peer, and there may be too many peers. */
static void send_solicitation(struct net_device *ndev, const struct in6_addr *from,
			      const struct in6_addr *to, const u8 *mac)
{
	const size_t length = sizeof(struct solicitation) - sizeof(struct ipv6hdr);
	struct solicitation packet = {
		.ip = {
			.version = 6,
			.payload_len = htons(length),
			.nexthdr = IPPROTO_ICMPV6,
			.hop_limit = 255,
		},
		.icmp.icmp6_type = NDISC_NEIGHBOUR_SOLICITATION,
		.target = *to,
		.option = { ND_OPT_SOURCE_LL_ADDR, 1 },
	};
	struct sk_buff *skb = alloc_skb(LL_RESERVED_SPACE(ndev) + sizeof(packet) +
					ndev->needed_tailroom, GFP_ATOMIC | __GFP_NOWARN);

	if (!skb)
		return;
	packet.ip.saddr = *from;
	packet.ip.daddr = *to;
	memcpy(packet.source, ndev->dev_addr, ETH_ALEN);
	packet.icmp.icmp6_cksum = csum_ipv6_magic(from, to, length, IPPROTO_ICMPV6,
						  csum_partial(&packet.icmp, length, 0));
	skb_reserve(skb, LL_RESERVED_SPACE(ndev));
	skb_reset_network_header(skb);
	skb_set_transport_header(skb, sizeof(packet.ip));
	skb_put_data(skb, &packet, sizeof(packet));
	skb->dev = ndev;
	skb->protocol = htons(ETH_P_IPV6);
	if (dev_hard_header(skb, ndev, ETH_P_IPV6, mac, NULL, skb->len) < 0)
		kfree_skb(skb);
	else
		dev_queue_xmit(skb);
}

static bool is_on_link(struct dst_entry *dst, const struct in6_addr *to)
{
	if (dst->dev->flags & (IFF_NOARP | IFF_LOOPBACK))
		return false;
	return ipv6_addr_v4mapped(to) ? !container_of(dst, struct rtable, dst)->rt_uses_gateway :
	       !(container_of(dst, struct rt6_info, dst)->rt6i_flags & RTF_GATEWAY);
}

/* Returns false unless the peer is on the link, and the kernel knows its @mac. */
bool cm_neighbour_mac(const struct rdma_ah_attr *attr, u8 *mac)
{
	const struct in6_addr *to = (const void *)&attr->grh.dgid;
	struct dst_entry *dst;
	bool known;

	rcu_read_lock();
	dst = find_route(attr);
	known = dst && !dst->error && dst->dev->addr_len == ETH_ALEN && is_on_link(dst, to) &&
		is_resolved(dst, to, mac);
	rcu_read_unlock();
	dst_release(dst);
	return known;
}

/*
 * A balance-alb bond shows each peer another MAC address. A greeting would change that, and
 * rdma_cm at the peer reports any change.
 */
bool cm_neighbour_can_greet(const struct rdma_ah_attr *attr)
{
	return !cm_bond_is_alb(attr);
}

/*
 * A peer looks up the sender of a probe, and that fails if only our packets get through. So we
 * ask for its address, which tells it ours. A peer behind a router looks up only the router.
 */
void cm_neighbour_greet(const struct rdma_ah_attr *attr, bool soft_roce)
{
	const struct in6_addr *from = (const void *)&attr->grh.sgid_attr->gid;
	const struct in6_addr *to = (const void *)&attr->grh.dgid;
	struct dst_entry *dst;
	struct net_device *ndev;

	rcu_read_lock();
	ndev = cm_running_netdev(attr);
	dst = find_route(attr);
	if (!ndev || !dst || dst->error)
		goto out;
	if (is_on_link(dst, to) && cm_neighbour_can_greet(attr)) {
		if (ipv6_addr_v4mapped(to))
			arp_send(ARPOP_REQUEST, ETH_P_ARP, to->s6_addr32[3], ndev, from->s6_addr32[3],
				 attr->roce.dmac, ndev->dev_addr, NULL);
		else
			send_solicitation(ndev, from, to, attr->roce.dmac);
	}
	if (soft_roce && !is_resolved(dst, to, NULL))
		solicit(dst, to, attr->roce.dmac);
out:
	rcu_read_unlock();
	dst_release(dst);
}
