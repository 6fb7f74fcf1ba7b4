// SPDX-License-Identifier: GPL-2.0
/*
 * Telling a burst of requests, which is cheaper to post together, from a fast
 * consumer that waits for each answer, which must not be held up.
 *
 * Both send in close succession. Only holding a request back shows which it is,
 * so each time that no other joins it, we wait much longer to try again.
 */

#include <linux/minmax.h>
#include <linux/time64.h>

#include "burst.h"

#define QUIET_NS		(20 * NSEC_PER_MSEC)
#define PATIENCE_AFTER_QUIET	2
#define MAX_PENALTY		1024

/*
 * Returns true if a request at @now should be held for up to @gather_ns.
 * @joins says that an earlier message is being held already.
 */
bool cm_burst_holds(struct cm_burst *burst, u64 now, u64 gather_ns, bool joins)
{
	u64 gap = now - burst->last;

	burst->last = now;
	if (gap >= QUIET_NS) {
		burst->patience = PATIENCE_AFTER_QUIET;
		burst->penalty = 0;
	}
	if (gap >= gather_ns)
		return false;

	if (joins) {
		burst->patience = 0;
		burst->penalty = 0;
		return true;
	}
	if (burst->patience) {
		burst->patience--;
		return false;
	}
	burst->patience = burst->penalty;
	burst->penalty = min_t(int, 4 * burst->penalty + 1, MAX_PENALTY);
	return true;
}
