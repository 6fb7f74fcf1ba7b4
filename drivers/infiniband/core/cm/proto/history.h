/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PROTO_HISTORY_H
#define CM_PROTO_HISTORY_H

#include "wire.h"

#define CM_HISTORY_LENGTH	10

/* Something that has happened to a connection, mostly to one of its messages */
enum cm_fact {
	CM_FACT_NONE,
	CM_FACT_SENT,
	CM_FACT_REPEATED,
	CM_FACT_HELD,
	CM_FACT_RECEIVED,
	CM_FACT_DUPLICATE,
	CM_FACT_DROPPED,
	CM_FACT_TIMED_OUT,
	CM_FACT_SEND_FAILED,
	CM_FACT_DATA_ARRIVED,		/* before the RTU */
	CM_FACT_MIGRATED,
	CM_FACT_STALE,			/* the peer has reused its QP */
	CM_FACT_DESTROYED,
	CM_FACT_OMITTED,		/* others, for lack of room */
	/* Only for those who watch */
	CM_FACT_STATE,
	CM_FACT_FAILED,
	CM_FACTS
};

struct cm_history_entry {
	u16 gap;		/* since the entry before; see cm_history_gap() */
	u8 fact:4;		/* enum cm_fact */
	u8 msg:4;		/* enum cm_msg_type; CM_MSG_TYPES for none */
	u8 count;		/* up to 255. The time is that of the last. */
};

/* Every id has one, so it is small. Zeroes are an empty one. */
struct cm_history {
	u64 latest:48;		/* the time of the last entry, in 1024 ns */
	u64 length:8;
	u64 repeats:8;		/* up to 255, whatever has been omitted */
	struct cm_history_entry entries[CM_HISTORY_LENGTH];
};

/* Times are in ns, from a monotonic clock. */
void cm_history_add(struct cm_history *history, enum cm_fact fact,
		    enum cm_msg_type msg, u64 now);
u64 cm_history_gap(const struct cm_history_entry *entry);
u64 cm_history_span(const struct cm_history *history);
u64 cm_history_age(const struct cm_history *history, u64 now);

#endif /* CM_PROTO_HISTORY_H */
