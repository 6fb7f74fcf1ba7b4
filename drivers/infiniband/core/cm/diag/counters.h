/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_DIAG_COUNTERS_H
#define CM_DIAG_COUNTERS_H

#include <linux/atomic.h>
#include <rdma/ib_cm.h>

#include "proto/conn.h"

enum cm_counter_group {
	CM_TX_MSGS,
	CM_TX_RETRIES,
	CM_RX_MSGS,
	CM_RX_DUPLICATES,
	CM_MSG_GROUPS,
	/* These two count causes. */
	CM_RX_ERRORS = CM_MSG_GROUPS,
	CM_FAILURES,
	CM_COUNTER_GROUPS
};

struct cm_counter_names {
	const char *folder;
	const char *const *files;
	unsigned int count;
};

/* Reasons that IBA does not define count as 0. */
#define CM_REJ_REASONS	(IB_CM_REJ_VENDOR_OPTION_NOT_SUPPORTED + 1)
/* Each doubling of the time has four buckets, from a microsecond up to 71 minutes. */
#define CM_TIME_BUCKET_BITS	2
#define CM_TIME_BUCKETS		124

struct cm_times {
	atomic_long_t buckets[CM_TIME_BUCKETS];
	atomic64_t sum_us;
};

struct cm_counters {
	atomic_long_t messages[CM_MSG_GROUPS][CM_MSG_TYPES];
	atomic_long_t errors[CM_CAUSES];
	atomic_long_t rejects[2][CM_REJ_REASONS];	/* received, sent */
	struct cm_times connect_times[2];		/* active, passive */
};

extern const struct cm_counter_names cm_counter_names[CM_COUNTER_GROUPS];

void cm_count_cause(struct cm_counters *counters, enum cm_msg_type type, enum cm_cause cause);
void cm_count_reject(struct cm_counters *counters, bool sent, u16 reason);
void cm_count_connect(struct cm_counters *counters, bool passive, u32 us);
atomic_long_t *cm_counter(struct cm_counters *counters, enum cm_counter_group group,
			  unsigned int index);
u64 cm_time_bucket_end(unsigned int bucket, unsigned int bits);

/* A bucket is a power of two, and so many @bits that follow the highest. */
static inline unsigned int cm_time_bucket(u32 us, unsigned int bits)
{
	u32 shift = fls(us >> (bits + 1));

	return (shift << bits) + (us >> shift);
}

static inline void cm_count(struct cm_counters *counters, enum cm_counter_group group,
			    enum cm_msg_type type)
{
	atomic_long_inc(&counters->messages[group][type]);
}

#endif /* CM_DIAG_COUNTERS_H */
