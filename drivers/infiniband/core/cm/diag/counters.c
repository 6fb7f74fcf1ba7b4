// SPDX-License-Identifier: GPL-2.0
/* Each port counts its messages, failures and connect times. */

#include "counters.h"
#include "names.h"

/* The causes before FIRST_ERROR are normal events. */
#define FIRST_ERROR	CM_CAUSE_MALFORMED
#define FIRST_FAILURE	CM_CAUSE_TIMEOUT

const struct cm_counter_names cm_counter_names[CM_COUNTER_GROUPS] = {
	[CM_TX_MSGS]	   = { "cm_tx_msgs", cm_msg_names, CM_MSG_TYPES },
	[CM_TX_RETRIES]	   = { "cm_tx_retries", cm_msg_names, CM_MSG_TYPES },
	[CM_RX_MSGS]	   = { "cm_rx_msgs", cm_msg_names, CM_MSG_TYPES },
	[CM_RX_DUPLICATES] = { "cm_rx_duplicates", cm_msg_names, CM_MSG_TYPES },
	[CM_RX_ERRORS]	   = { "cm_rx_errors", cm_cause_names + FIRST_ERROR,
			       FIRST_FAILURE - FIRST_ERROR },
	[CM_FAILURES]	   = { "cm_failures", cm_cause_names + FIRST_FAILURE,
			       CM_CAUSES - FIRST_FAILURE },
};

/* @index is the place of the counter's name in cm_counter_names[group]. */
atomic_long_t *cm_counter(struct cm_counters *counters, enum cm_counter_group group,
			  unsigned int index)
{
	if (group < CM_MSG_GROUPS)
		return &counters->messages[group][index];
	return &counters->errors[(group == CM_RX_ERRORS ? FIRST_ERROR : FIRST_FAILURE) + index];
}

/* @cause says why a message of @type did not have its usual effect. It may be CM_CAUSE_NONE. */
void cm_count_cause(struct cm_counters *counters, enum cm_msg_type type, enum cm_cause cause)
{
	if (cause == CM_CAUSE_DUPLICATE)
		cm_count(counters, CM_RX_DUPLICATES, type);
	else if (cause != CM_CAUSE_NONE)
		atomic_long_inc(&counters->errors[cause]);
}

void cm_count_reject(struct cm_counters *counters, bool sent, u16 reason)
{
	atomic_long_inc(&counters->rejects[sent][reason < CM_REJ_REASONS ? reason : 0]);
}

void cm_count_connect(struct cm_counters *counters, bool passive, u32 us)
{
	struct cm_times *times = &counters->connect_times[passive];

	atomic_long_inc(&times->buckets[cm_time_bucket(us, CM_TIME_BUCKET_BITS)]);
	atomic64_add(us, &times->sum_us);
}

/* Returns the first time, in microseconds, that is too long for @bucket. */
u64 cm_time_bucket_end(unsigned int bucket, unsigned int bits)
{
	u32 shift = max(bucket >> bits, 1U) - 1;

	return (u64)(bucket - (shift << bits) + 1) << shift;
}
