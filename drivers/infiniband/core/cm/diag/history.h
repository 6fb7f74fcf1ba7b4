/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_DIAG_HISTORY_H
#define CM_DIAG_HISTORY_H

#include "proto/wire.h"

#define CM_HISTORY_LENGTH	10

/* Most of these events happen to one of a connection's messages. */
enum cm_diag_event {
	CM_DIAG_NONE,
	CM_DIAG_SENT,
	CM_DIAG_REPEATED,
	CM_DIAG_HELD,
	CM_DIAG_RECEIVED,
	CM_DIAG_DUPLICATE,
	CM_DIAG_DROPPED,
	CM_DIAG_TIMED_OUT,
	CM_DIAG_SEND_FAILED,
	CM_DIAG_DATA_ARRIVED,		/* before the RTU */
	CM_DIAG_MIGRATED,
	CM_DIAG_STALE,			/* the peer has reused its QP */
	CM_DIAG_DESTROYED,
	CM_DIAG_ABORTED,		/* The CM has told the consumer that it is over. */
	CM_DIAG_OMITTED,		/* others, for lack of room */
	/* These are for reports. A history holds only a listener's first change of state. */
	CM_DIAG_STATE,
	CM_DIAG_FAILED,
	CM_DIAG_REACHABLE,		/* again */
	CM_DIAG_EVENTS
};

/* In a history a query stands apart from the REQ that it asks about. */
#define CM_HISTORY_QUERY	(CM_MSG_TYPES + 1)

static_assert(CM_DIAG_STATE < 16 && CM_HISTORY_QUERY < 16);

struct cm_history_entry {
	u16 gap;		/* since the entry before; see cm_history_gap() */
	u8 event:4;		/* enum cm_diag_event */
	u8 msg:4;		/* enum cm_msg_type; CM_MSG_TYPES for none */
	u8 count;		/* up to 255. The time is that of the last. */
};

/* Every id has a history, so it is small. A zeroed one is empty. */
struct cm_history {
	u64 latest:48;		/* the time of the last entry, in 1024 ns */
	u64 length:8;
	u64 repeats:8;		/* up to 255, whatever has been omitted */
	struct cm_history_entry entries[CM_HISTORY_LENGTH];
};

/* Times are in ns, from a monotonic clock. */
void cm_history_add(struct cm_history *history, enum cm_diag_event event,
		    enum cm_msg_type msg, u64 now);
u16 cm_history_gap_of_age(const struct cm_history *history, u64 now);
u64 cm_gap_ns(u16 gap);
u64 cm_history_span(const struct cm_history *history);
u64 cm_history_age(const struct cm_history *history, u64 now);

static inline u64 cm_history_gap(const struct cm_history_entry *entry)
{
	return cm_gap_ns(entry->gap);
}

#endif /* CM_DIAG_HISTORY_H */
