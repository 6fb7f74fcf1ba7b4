/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PEER_STATS_H
#define CM_PEER_STATS_H

#include <linux/spinlock.h>

#include "diag/report.h"
#include "diag/times.h"

/* Each doubling of the time has two buckets. */
#define CM_PART_BUCKET_BITS	1
#define CM_PART_BUCKETS		64
#define CM_PEER_SERVICES	8
#define CM_PEER_TIMES		(CM_PEER_SERVICES + 2)
/* A share is a fraction of this. */
#define CM_WHOLE		65536

/* These are the connects to one service, in one role. Service 0 stands for all others. */
struct cm_service_times {
	u64 service_id;
	u64 sum_us[CM_PARTS];
	u32 buckets[CM_PARTS][CM_PART_BUCKETS];
	bool passive;
};

struct cm_peer_stats {
	atomic_t nr_established;
	/* The peer's lock guards these. */
	u64 requests;
	u64 repeats;
	u32 repeat_share;	/* of the latest requests and fences */
	u32 rtt_us;
	u32 answer_us;		/* the latest that has been looked at */
	u32 fence_number;
	u64 fenced_at;		/* 0 unless that fence is unanswered */
	/* This lock guards the rest. */
	spinlock_t lock;
	u64 failures;
	u64 timeouts;
	struct in6_addr ip;	/* as its latest request has it, or 0 */
	u64 guid;
	/* The services that were used last come first, and the others of each role at the end. */
	struct cm_service_times *times[CM_PEER_TIMES];
};

void cm_stats_count_copy(struct cm_peer_stats *stats, bool repeat);
void cm_stats_update_share(struct cm_peer_stats *stats, bool repeat);
void cm_stats_fence_sent(struct cm_peer_stats *stats, u32 number, u64 now);
void cm_stats_fence_answered(struct cm_peer_stats *stats, u32 number, u64 now);
void cm_stats_answered(struct cm_peer_stats *stats, u32 us);
void cm_stats_count_failure(struct cm_peer_stats *stats, const struct cm_report *report);
void cm_stats_count_connect(struct cm_peer_stats *stats, const struct cm_conn *conn,
			    const struct cm_ip_header *header, const struct cm_split *split);
unsigned int cm_stats_copy_times(struct cm_peer_stats *stats, struct cm_service_times *copies);
void cm_stats_free(struct cm_peer_stats *stats);

#endif /* CM_PEER_STATS_H */
