// SPDX-License-Identifier: GPL-2.0
/*
 * An answer needs the address that leads back to a packet's sender.
 *
 * On RoCE that takes a route and a neighbour lookup, which can block for a second. A
 * worker does it and the result is cached. Meanwhile all packets from that sender are
 * parked, so that none overtakes another.
 */

#include <linux/bitfield.h>
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>
#include <net/inet_ecn.h>
#include <net/netevent.h>

#include "device.h"
#include "gid.h"
#include "nexthop.h"
#include "packet.h"
#include "params.h"

#define NO_VLAN		0xffff
/*
 * A lookup of a silent address takes a second, and 256 run at once. Past this many
 * on a port, a flood from such addresses would delay other senders for longer.
 */
#define MAX_RESOLVING	1024
#define GRH_FLOW_LABEL	GENMASK(19, 0)
#define GRH_TCLASS	GENMASK(27, 20)

struct cm_nexthop_cache {
	/* This lock guards the cache and its entries. It needs process context. */
	spinlock_t lock;
	unsigned int nr_hops;
	unsigned int nr_resolving;
	unsigned int nr_parked;
	DECLARE_HASHTABLE(table, 8);
};

struct cm_nexthop {
	struct hlist_node node;
	struct cm_port *port;
	struct cm_roce_flow flow;
	struct list_head parked;
	unsigned int nr_parked;
	struct work_struct work;
	bool resolving;		/* if so, the members below are the worker's */
	int error;
	int generation;
	unsigned long expires;
	struct rdma_ah_attr attr;	/* without its GID entry */
	struct cm_gid_name source;
};

static struct workqueue_struct *resolve_wq;
static u32 hash_seed;

/*
 * A stale MAC would stay in the passive QP for life. We cannot tell which
 * senders are behind a neighbour, so any change outdates all next hops.
 */
static atomic_t generation;

void cm_nexthops_outdate(void)
{
	atomic_inc(&generation);
}

static int handle_netevent(struct notifier_block *block, unsigned long event, void *data)
{
	if (event == NETEVENT_NEIGH_UPDATE)
		cm_nexthops_outdate();
	return NOTIFY_DONE;
}

static struct notifier_block netevent_block = { .notifier_call = handle_netevent };

static enum rdma_network_type network_type(const struct ib_wc *wc,
					   const union rdma_network_hdr *hdr)
{
	if (wc->wc_flags & IB_WC_WITH_NETWORK_HDR_TYPE)
		return wc->network_hdr_type;
	if (ib_get_rdma_header_version(hdr) == 4)
		return RDMA_NETWORK_IPV4;
	return hdr->ibgrh.next_hdr == IPPROTO_UDP ? RDMA_NETWORK_IPV6 :
						    RDMA_NETWORK_ROCE_V1;
}

int cm_nexthop_read_flow(struct cm_packet *pkt)
{
	const union rdma_network_hdr *hdr = (void *)pkt->recv->recv_buf.grh;
	const struct ib_wc *wc = pkt->recv->wc;
	struct cm_roce_flow *flow = &pkt->flow;

	if (!(wc->wc_flags & IB_WC_GRH))
		return -EPROTOTYPE;
	flow->vlan_id = wc->wc_flags & IB_WC_WITH_VLAN ? wc->vlan_id : NO_VLAN;
	flow->network_type = network_type(wc, hdr);
	return ib_get_gids_from_rdma_hdr(hdr, flow->network_type, &flow->remote, &flow->local);
}

static u32 hash_flow(const struct cm_roce_flow *flow)
{
	return jhash2((const u32 *)flow, sizeof(*flow) / sizeof(u32), hash_seed);
}

static struct cm_nexthop *find_hop(struct cm_nexthop_cache *cache, const struct cm_roce_flow *flow)
{
	struct cm_nexthop *hop;

	lockdep_assert_held(&cache->lock);

	hash_for_each_possible(cache->table, hop, node, hash_flow(flow))
		if (!memcmp(&hop->flow, flow, sizeof(*flow)))
			return hop;
	return NULL;
}

static int init_reply(struct cm_packet *pkt, struct rdma_ah_attr *attr)
{
	return ib_init_ah_attr_from_wc(pkt->port->dev->ibdev, pkt->port->num,
				       pkt->recv->wc, pkt->recv->recv_buf.grh,
				       attr);
}

/*
 * An answer must take the same queue as a connection's messages, which may be the
 * only lossless one. ib_core reads an IPv4 header as if it were a GRH, and gets 0.
 */
static void copy_traffic_class(struct cm_packet *pkt)
{
	const union rdma_network_hdr *hdr = (void *)pkt->recv->recv_buf.grh;
	u32 word = be32_to_cpu(hdr->ibgrh.version_tclass_flow);
	struct ib_global_route *grh = &pkt->reply.grh;
	bool ipv4 = pkt->flow.network_type == RDMA_NETWORK_IPV4;

	grh->flow_label = ipv4 ? 0 : FIELD_GET(GRH_FLOW_LABEL, word);
	grh->traffic_class = ipv4 ? hdr->roce4grh.tos : FIELD_GET(GRH_TCLASS, word);
	/* Congestion on the way here says nothing of the way back. */
	if (pkt->flow.network_type != RDMA_NETWORK_ROCE_V1)
		grh->traffic_class &= ~INET_ECN_MASK;
	if (pkt->msg.type == CM_MSG_REQ && pkt->msg.primary.traffic_class)
		grh->traffic_class = pkt->msg.primary.traffic_class;
}

/* The cached hop and the packet's own header together give what init_reply() would. */
static int copy_reply(struct cm_packet *pkt, const struct cm_nexthop *hop)
{
	pkt->reply = hop->attr;
	rdma_ah_set_sl(&pkt->reply, pkt->recv->wc->sl);
	copy_traffic_class(pkt);
	return cm_gid_take(pkt->port, &hop->source, &pkt->reply);
}

static void free_hop(struct cm_nexthop_cache *cache, struct cm_nexthop *hop)
{
	lockdep_assert_held(&cache->lock);

	hash_del(&hop->node);
	cache->nr_hops--;
	kfree(hop);
}

/* Returns NULL once no packet is left. The hop is then no longer the worker's, and may be gone. */
static struct cm_packet *unpark_packet(struct cm_nexthop *hop)
{
	struct cm_nexthop_cache *cache = hop->port->nexthops;
	struct cm_packet *pkt;

	spin_lock(&cache->lock);
	pkt = list_first_entry_or_null(&hop->parked, struct cm_packet, parked);
	if (pkt) {
		list_del(&pkt->parked);
		cache->nr_parked--;
		hop->nr_parked--;
	} else {
		hop->resolving = false;
		cm_port_expire_later(hop->port);
		/* A full cache must not keep new senders out, so they go uncached. */
		if (cache->nr_hops > READ_ONCE(cm_max_backlog))
			free_hop(cache, hop);
		WRITE_ONCE(cache->nr_resolving, cache->nr_resolving - 1);
		wake_up_var(cache);
	}
	spin_unlock(&cache->lock);
	return pkt;
}

static bool hop_is_fresh(const struct cm_nexthop *hop)
{
	return !hop->error && hop->generation == atomic_read(&generation) &&
	       time_before(jiffies, hop->expires);
}

/* Returns for how many packets the result stands, even if it is a failure. */
static unsigned int look_up_hop(struct cm_nexthop *hop, struct cm_packet *pkt)
{
	struct cm_nexthop_cache *cache = hop->port->nexthops;
	unsigned int count;

	spin_lock(&cache->lock);
	count = hop->nr_parked + 1;
	spin_unlock(&cache->lock);

	hop->generation = atomic_read(&generation);
	hop->error = cm_device_running(hop->port->dev) ?
		     init_reply(pkt, &hop->attr) : -ENODEV;
	hop->expires = jiffies + CM_CACHE_LIFETIME;
	if (!hop->error) {
		cm_gid_name(&hop->source, hop->attr.grh.sgid_attr);
		rdma_destroy_ah_attr(&hop->attr);
	}
	return count;
}

/* No packet is dropped for a lookup that began before it came: the link may be back. */
static void resolve_nexthop(struct work_struct *work)
{
	struct cm_nexthop *hop = container_of(work, struct cm_nexthop, work);
	struct cm_packet *pkt = unpark_packet(hop);
	unsigned int covered = look_up_hop(hop, pkt);

	do {
		pkt->reply_known = true;
		if (hop->error || copy_reply(pkt, hop))
			pkt->reply_cause = CM_CAUSE_NO_ROUTE;
		pkt->resume(pkt);
		cond_resched();

		covered -= !!covered;
		pkt = unpark_packet(hop);
		if (pkt && (hop->error ? !covered : !hop_is_fresh(hop)))
			covered = look_up_hop(hop, pkt);
	} while (pkt);
}

static struct cm_nexthop *add_hop(struct cm_port *port, const struct cm_roce_flow *flow)
{
	struct cm_nexthop_cache *cache = port->nexthops;
	struct cm_nexthop *hop;

	lockdep_assert_held(&cache->lock);

	hop = kzalloc(sizeof(*hop), GFP_ATOMIC | __GFP_NOWARN);
	if (!hop)
		return NULL;
	hop->port = port;
	hop->flow = *flow;
	INIT_LIST_HEAD(&hop->parked);
	INIT_WORK(&hop->work, resolve_nexthop);
	hash_add(cache->table, &hop->node, hash_flow(flow));
	cache->nr_hops++;
	return hop;
}

/* @hop is NULL if the sender has none yet. Returns false if there is no room. */
static bool park_packet(struct cm_packet *pkt, struct cm_nexthop *hop,
			void (*resume)(struct cm_packet *pkt))
{
	struct cm_nexthop_cache *cache = pkt->port->nexthops;

	lockdep_assert_held(&cache->lock);

	if (cache->nr_parked >= READ_ONCE(cm_max_backlog) ||
	    (!(hop && hop->resolving) && cache->nr_resolving >= MAX_RESOLVING)) {
		pkt->reply_cause = CM_CAUSE_BACKLOG_FULL;
		return false;
	}
	hop = hop ?: add_hop(pkt->port, &pkt->flow);
	if (!hop) {
		pkt->reply_cause = CM_CAUSE_NO_MEMORY;
		return false;
	}

	pkt->resume = resume;
	list_add_tail(&pkt->parked, &hop->parked);
	cache->nr_parked++;
	hop->nr_parked++;
	if (!hop->resolving) {
		hop->resolving = true;
		WRITE_ONCE(cache->nr_resolving, cache->nr_resolving + 1);
		queue_work(resolve_wq, &hop->work);
	}
	return true;
}

/* @resume is called once, after the sender's earlier packets have been resumed. */
void cm_nexthop_keep_order(struct cm_packet *pkt, void (*resume)(struct cm_packet *pkt))
{
	struct cm_nexthop_cache *cache = pkt->port->nexthops;
	struct cm_nexthop *hop;
	bool parked = false;

	/* Our callers take turns, and only they raise this count. */
	if (READ_ONCE(cache->nr_resolving)) {
		spin_lock(&cache->lock);
		hop = find_hop(cache, &pkt->flow);
		parked = hop && hop->resolving && park_packet(pkt, hop, resume);
		spin_unlock(&cache->lock);
	}
	if (!parked)
		resume(pkt);
}

/*
 * Like cm_nexthop_keep_order(), this never waits. It sets @pkt->reply or @pkt->reply_cause
 * before it calls @resume.
 */
void cm_nexthop_resolve(struct cm_packet *pkt, void (*resume)(struct cm_packet *pkt))
{
	struct cm_nexthop_cache *cache = pkt->port->nexthops;
	struct cm_nexthop *hop;
	bool parked = false;

	if (!pkt->reply_known && !pkt->port->roce) {
		pkt->reply_known = true;
		if (init_reply(pkt, &pkt->reply))
			pkt->reply_cause = CM_CAUSE_NO_ROUTE;
	} else if (!pkt->reply_known) {
		spin_lock(&cache->lock);
		hop = find_hop(cache, &pkt->flow);
		if (hop && !hop->resolving && hop_is_fresh(hop) && !copy_reply(pkt, hop))
			pkt->reply_known = true;
		else
			parked = park_packet(pkt, hop, resume);
		spin_unlock(&cache->lock);
	}
	if (!parked)
		resume(pkt);
}

void cm_nexthop_cache_flush(struct cm_port *port)
{
	struct cm_nexthop_cache *cache = port->nexthops;
	struct cm_nexthop *hop;
	struct hlist_node *next;
	int bucket;

	spin_lock(&cache->lock);
	hash_for_each_safe(cache->table, bucket, next, hop, node)
		if (!hop->resolving)
			free_hop(cache, hop);
	spin_unlock(&cache->lock);
}

static bool cache_is_drained(struct cm_nexthop_cache *cache)
{
	bool drained;

	spin_lock(&cache->lock);
	drained = !cache->nr_resolving;
	spin_unlock(&cache->lock);
	return drained;
}

/* The caller has stopped new packets, and waits here for the parked ones. */
void cm_nexthop_cache_drain(struct cm_port *port)
{
	wait_var_event(port->nexthops, cache_is_drained(port->nexthops));
}

int cm_nexthop_cache_init(struct cm_port *port)
{
	port->nexthops = kzalloc(sizeof(*port->nexthops), GFP_KERNEL);
	if (!port->nexthops)
		return -ENOMEM;
	spin_lock_init(&port->nexthops->lock);
	return 0;
}

int cm_nexthops_init(void)
{
	int err;

	hash_seed = get_random_u32();
	/* The workers are as urgent as the MAD layer's, or parked packets would never catch up. */
	resolve_wq = alloc_workqueue("ib_cm_route", WQ_UNBOUND | WQ_HIGHPRI, 0);
	if (!resolve_wq)
		return -ENOMEM;
	err = register_netevent_notifier(&netevent_block);
	if (err)
		destroy_workqueue(resolve_wq);
	return err;
}

void cm_nexthops_exit(void)
{
	unregister_netevent_notifier(&netevent_block);
	destroy_workqueue(resolve_wq);
}
