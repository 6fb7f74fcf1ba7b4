// SPDX-License-Identifier: GPL-2.0
/* Checks whose requests are held back, on a virtual clock. */

#include "proto/burst.h"
#include "sim.h"

#define MICROSECOND	1000
#define GATHER		(250 * MICROSECOND)
#define REQUESTS	10000

/* Returns how many requests are held. @waits: for each answer, before the next. */
static unsigned int held(u64 gap, u64 gather_ns, bool waits)
{
	u64 now = 1000ULL * NSEC_PER_MSEC, release = 0;
	struct cm_burst burst = {};
	unsigned int i, count = 0;

	for (i = 0; i < REQUESTS; i++, now += gap) {
		bool joins = now < release;

		if (!cm_burst_holds(&burst, now, gather_ns, joins))
			continue;
		count++;
		if (!joins)
			release = now + gather_ns;
		if (waits)
			now = release;
	}
	return count;
}

void burst_check(void)
{
	/* A burst, but for its first three */
	assert(held(10 * MICROSECOND, GATHER, false) == REQUESTS - 3);
	/* A fast consumer that waits: six early tries, then one in a thousand */
	assert(held(50 * MICROSECOND, GATHER, true) == 16);
	assert(held(GATHER, GATHER, false) == 0);
	assert(held(10 * MICROSECOND, 0, false) == 0);
}
