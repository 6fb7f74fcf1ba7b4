// SPDX-License-Identifier: GPL-2.0
/* Each peer has its counters and connect times, so that a sick one stands out. */

#include <linux/slab.h>

#include "diag/counters.h"
#include "stats.h"

/* The share of repeats is a moving average over about so many requests. */
#define RECENT		64

/* Fences count here too, and so show the loss on the way to a peer that is idle. */
void cm_stats_update_share(struct cm_peer_stats *stats, bool repeat)
{
	if (repeat)
		stats->repeat_share = min_t(u32, stats->repeat_share + CM_WHOLE / RECENT, CM_WHOLE);
	else
		stats->repeat_share -= DIV_ROUND_UP(stats->repeat_share, RECENT);
}

void cm_stats_count_copy(struct cm_peer_stats *stats, bool repeat)
{
	++*(repeat ? &stats->repeats : &stats->requests);
	cm_stats_update_share(stats, repeat);
}

void cm_stats_fence_sent(struct cm_peer_stats *stats, u32 number, u64 now)
{
	stats->fence_number = number;
	stats->fenced_at = now;
}

void cm_stats_fence_answered(struct cm_peer_stats *stats, u32 number, u64 now)
{
	if (!stats->fenced_at || number != stats->fence_number)
		return;
	WRITE_ONCE(stats->rtt_us,
		   clamp_t(u64, div_u64(now - stats->fenced_at, NSEC_PER_USEC), 1, U32_MAX));
	stats->fenced_at = 0;
}

/* The answer to a request includes its consumer's time, so it can only lower the round trip. */
void cm_stats_answered(struct cm_peer_stats *stats, u32 us)
{
	if (us != stats->answer_us)
		WRITE_ONCE(stats->rtt_us, min_not_zero(stats->rtt_us, us));
	stats->answer_us = us;
}

void cm_stats_count_failure(struct cm_peer_stats *stats, const struct cm_report *report)
{
	lockdep_assert_irqs_disabled();

	spin_lock(&stats->lock);
	stats->failures++;
	stats->timeouts += report->cause == CM_CAUSE_TIMEOUT;
	if (report->endpoints.remote.has_ip)
		stats->ip = report->endpoints.remote.ip;
	spin_unlock(&stats->lock);
}

static struct cm_service_times *alloc_times(void)
{
	return kzalloc(sizeof(struct cm_service_times), GFP_ATOMIC | __GFP_NOWARN);
}

/* Returns @old, zeroed, or NULL if there is no memory. */
static struct cm_service_times *add_to_others(struct cm_peer_stats *stats,
					      struct cm_service_times *old)
{
	struct cm_service_times **others = &stats->times[CM_PEER_SERVICES + old->passive];
	int part, bucket;

	*others = *others ?: alloc_times();
	if (!*others)
		return NULL;
	(*others)->passive = old->passive;
	for (part = 0; part < CM_PARTS; part++) {
		(*others)->sum_us[part] += old->sum_us[part];
		for (bucket = 0; bucket < CM_PART_BUCKETS; bucket++)
			(*others)->buckets[part][bucket] += old->buckets[part][bucket];
	}
	return memset(old, 0, sizeof(*old));
}

static bool is_for(const struct cm_service_times *times, const struct cm_conn *conn)
{
	return times->service_id == conn->service_id && times->passive == conn->passive;
}

/* Returns NULL if there is no memory. */
static struct cm_service_times *times_for(struct cm_peer_stats *stats, const struct cm_conn *conn)
{
	struct cm_service_times **all = stats->times, *times;
	int i = 0;

	lockdep_assert_held(&stats->lock);

	while (i < CM_PEER_SERVICES - 1 && all[i] && !is_for(all[i], conn))
		i++;
	times = all[i];
	if (!times || !is_for(times, conn))
		times = times ? add_to_others(stats, times) : alloc_times();
	if (!times)
		return NULL;
	times->service_id = conn->service_id;
	times->passive = conn->passive;
	for (; i; i--)
		all[i] = all[i - 1];
	all[0] = times;
	return times;
}

void cm_stats_count_connect(struct cm_peer_stats *stats, const struct cm_conn *conn,
			    const struct cm_ip_header *header, const struct cm_split *split)
{
	struct cm_service_times *times;
	int part;

	lockdep_assert_irqs_disabled();

	spin_lock(&stats->lock);
	if (header)
		cm_ip_header_address(header, conn->passive, &stats->ip);
	if (conn->has_guid)
		stats->guid = conn->remote_guid;
	times = times_for(stats, conn);
	for (part = 0; times && part < CM_PARTS; part++) {
		times->sum_us[part] += split->us[part];
		times->buckets[part][cm_time_bucket(split->us[part], CM_PART_BUCKET_BITS)]++;
	}
	spin_unlock(&stats->lock);
}

/* Returns how many there are, of which @copies must have room for CM_PEER_TIMES. */
unsigned int cm_stats_copy_times(struct cm_peer_stats *stats, struct cm_service_times *copies)
{
	unsigned int i, count = 0;

	spin_lock_irq(&stats->lock);
	for (i = 0; i < CM_PEER_TIMES; i++)
		if (stats->times[i])
			copies[count++] = *stats->times[i];
	spin_unlock_irq(&stats->lock);
	return count;
}

void cm_stats_free(struct cm_peer_stats *stats)
{
	int i;

	for (i = 0; i < CM_PEER_TIMES; i++)
		kfree(stats->times[i]);
}
