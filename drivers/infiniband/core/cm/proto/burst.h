/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PROTO_BURST_H
#define CM_PROTO_BURST_H

#include <linux/types.h>

/* A port's recent requests. It starts zeroed. */
struct cm_burst {
	u64 last;		/* when the last one came, in ns */
	u16 patience;		/* close ones to let pass before holding one */
	u16 penalty;		/* the patience if nothing joins that one */
};

bool cm_burst_holds(struct cm_burst *burst, u64 now, u64 gather_ns, bool joins);

#endif /* CM_PROTO_BURST_H */
