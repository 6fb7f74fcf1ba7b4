/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_DIAG_TIMES_H
#define CM_DIAG_TIMES_H

#include "history.h"

/* The last four add up to the first. */
enum cm_part {
	CM_PART_TOTAL,
	CM_PART_QUEUE,		/* in our window, or in our listener's backlog */
	CM_PART_NETWORK,	/* a round trip, and what loss has cost */
	CM_PART_REMOTE,		/* the peer's consumer */
	CM_PART_LOCAL,
	CM_PARTS
};

/* These are what a history does not say of its handshake. */
struct cm_handshake {
	u32 rtt_us;
	u32 queued_us;		/* before a REQ has reached its handler */
	u32 interval_ms;
	bool passive;
};

struct cm_split {
	u32 us[CM_PARTS];
	bool lost;		/* Loss has cost more than the peer's consumer. */
};

bool cm_history_split(const struct cm_history *history, const struct cm_handshake *handshake,
		      struct cm_split *split);

#endif /* CM_DIAG_TIMES_H */
