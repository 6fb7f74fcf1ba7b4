// SPDX-License-Identifier: GPL-2.0
/* A dump of the peers, or of their connect times, holds those that there were at its start. */

#include <net/ipv6.h>

#include "attrs.h"
#include "diag/counters.h"
#include "diag/names.h"
#include "family.h"
#include "params.h"
#include "peer/peer.h"

/* With every bucket in use, a service's times outgrow the page that a dump starts with. */
#define TIMES_SIZE	SZ_16K

struct dump {
	struct cm_peer **peers;
	unsigned int count, next;
	/* They change places, so all of one peer's are copied at once. */
	struct cm_service_times times[CM_PEER_TIMES];
	unsigned int nr_times;
};

static struct dump **dump_of(struct netlink_callback *cb)
{
	return (struct dump **)cb->ctx;
}

int cm_nl_start_peers(struct netlink_callback *cb)
{
	struct dump *dump;

	if (!cm_nl_reader_of(cb->skb).sees_all)
		return -EPERM;
	dump = kvzalloc(sizeof(*dump), GFP_KERNEL);
	if (dump)
		dump->peers = cm_peers_get_all(&dump->count);
	if (!dump || !dump->peers) {
		kvfree(dump);
		return -ENOMEM;
	}
	cb->min_dump_alloc = TIMES_SIZE;
	*dump_of(cb) = dump;
	return 0;
}

int cm_nl_finish_peers(struct netlink_callback *cb)
{
	struct dump *dump = *dump_of(cb);

	cm_peers_put_all(dump->peers, dump->count);
	kvfree(dump);
	return 0;
}

static bool put_address(struct sk_buff *skb, struct cm_peer *peer)
{
	struct cm_endpoints endpoints;

	cm_endpoints_of_peer(&endpoints, peer);
	return cm_nl_put_endpoints(skb, &endpoints) ||
	       (peer->key.net &&
		nla_put_u32(skb, IB_CM_NL_A_NETNS, cm_net_inode(peer->key.net)));
}

static const char *liveness_of(const struct cm_peer *peer)
{
	const struct cm_liveness *liveness = &peer->liveness;

	if (!cm_read_settings().keepalive_ms || peer->is_spared || !liveness->nr_listed)
		return "unprobed";
	if (liveness->unreachable)
		return "unreachable";
	if (liveness->unanswered > 1)
		return liveness->answers_fences ? "silent" : "ignores_probes";
	return "alive";
}

static const char *trust_of(const struct cm_liveness *liveness)
{
	static const char *const sides[] = { "none", "active", "passive", "both" };

	return sides[liveness->trusted];
}

static bool put_state(struct sk_buff *skb, struct cm_peer *peer)
{
	const struct cm_peer_stats *stats = &peer->stats;

	lockdep_assert_held(&peer->lock);
	lockdep_assert_held(&stats->lock);

	return nla_put_u32(skb, IB_CM_NL_A_CONNECTIONS, atomic_read(&stats->nr_established)) ||
	       (stats->rtt_us && cm_nl_put_u64(skb, IB_CM_NL_A_RTT_US, stats->rtt_us)) ||
	       cm_nl_put_u64(skb, IB_CM_NL_A_REQUESTS, stats->requests) ||
	       cm_nl_put_u64(skb, IB_CM_NL_A_REPEATED, stats->repeats) ||
	       nla_put_u32(skb, IB_CM_NL_A_REPEAT_PERCENT, stats->repeat_share * 100 / CM_WHOLE) ||
	       cm_nl_put_u64(skb, IB_CM_NL_A_FAILURES, stats->failures) ||
	       cm_nl_put_u64(skb, IB_CM_NL_A_TIMEOUTS, stats->timeouts) ||
	       nla_put_u32(skb, IB_CM_NL_A_HELD, peer->window.nr_held) ||
	       nla_put_u32(skb, IB_CM_NL_A_UNANSWERED, cm_recovery_nr_watched(&peer->recovery)) ||
	       nla_put_string(skb, IB_CM_NL_A_LIVENESS, liveness_of(peer)) ||
	       nla_put_string(skb, IB_CM_NL_A_CHECKED, trust_of(&peer->liveness));
}

static bool put_peer(struct sk_buff *skb, struct cm_peer *peer)
{
	bool full;

	if (put_address(skb, peer))
		return true;
	spin_lock_irq(&peer->lock);
	spin_lock(&peer->stats.lock);
	full = put_state(skb, peer);
	spin_unlock(&peer->stats.lock);
	spin_unlock_irq(&peer->lock);
	return full;
}

int cm_nl_dump_peers(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct dump *dump = *dump_of(cb);

	for (; dump->next < dump->count; dump->next++) {
		void *header = cm_nl_begin_part(skb, cb, IB_CM_NL_CMD_GET_PEER);

		if (cm_nl_end(skb, header, !header || put_peer(skb, dump->peers[dump->next])))
			return skb->len ?: -EMSGSIZE;
	}
	return 0;
}

static bool put_part(struct sk_buff *skb, const struct cm_service_times *times, enum cm_part part)
{
	struct nlattr *nest = nla_nest_start(skb, IB_CM_NL_A_PART);
	unsigned int bucket;

	if (!nest || nla_put_string(skb, IB_CM_NL_A_NAME, cm_part_names[part]) ||
	    cm_nl_put_u64(skb, IB_CM_NL_A_SUM_US, times->sum_us[part]))
		return true;
	for (bucket = 0; bucket < CM_PART_BUCKETS; bucket++)
		if (cm_nl_put_bucket(skb, cm_time_bucket_end(bucket, CM_PART_BUCKET_BITS),
				     times->buckets[part][bucket]))
			return true;
	return !nla_nest_end(skb, nest);
}

static bool put_times(struct sk_buff *skb, struct cm_peer *peer,
		      const struct cm_service_times *times)
{
	enum cm_part part;

	if (put_address(skb, peer) || cm_nl_put_role(skb, times->passive) ||
	    (times->service_id && cm_nl_put_u64(skb, IB_CM_NL_A_SERVICE_ID, times->service_id)))
		return true;
	for (part = 0; part < CM_PARTS; part++)
		if (put_part(skb, times, part))
			return true;
	return false;
}

int cm_nl_dump_times(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct dump *dump = *dump_of(cb);
	void *header;

	for (; dump->next < dump->count; dump->next++) {
		struct cm_peer *peer = dump->peers[dump->next];

		dump->nr_times = dump->nr_times ?: cm_stats_copy_times(&peer->stats, dump->times);
		for (; dump->nr_times; dump->nr_times--) {
			header = cm_nl_begin_part(skb, cb, IB_CM_NL_CMD_GET_TIMES);
			if (cm_nl_end(skb, header,
				      !header || put_times(skb, peer, &dump->times[dump->nr_times - 1])))
				return skb->len ?: -EMSGSIZE;
		}
	}
	return 0;
}
