/* SPDX-License-Identifier: GPL-2.0 */
/* The hook of one port. */
#ifndef MTHCA_EVENTS_HOOK_H
#define MTHCA_EVENTS_HOOK_H

#include <linux/mutex.h>
#include <linux/spinlock.h>
#include <rdma/mthca_events.h>

#include "smp.h"

struct mthca_events_set {
	struct smp_set request;
	/* False if the device could not report the values below */
	bool old_known;
	union {
		struct smp_port old_port;
		struct {
			u16 old_pkeys[SMP_PKEYS_PER_BLOCK];
			/* The table may end within the block. */
			unsigned int nr_pkeys;
		};
	};
};

/*
 * set_lock guards "set". It is held while the port carries one out, since a
 * local SET can race with one from the wire and both would see the same change.
 *
 * "agent" and "sm" change under both locks, so either is enough to read them.
 * Order: set_lock, trap_lock, the locks of the driver's post_send.
 */
struct mthca_events {
	struct list_head node;
	struct ib_device *device;
	u32 port_num;
	unsigned long suppressed;

	struct mutex set_lock;		/* see above */
	struct mthca_events_set set;

	spinlock_t trap_lock;		/* see above */
	struct ib_mad_agent *agent;	/* while the device is registered */
	struct sm_address *sm;		/* only with an agent */
};

/* trap.c */
int mthca_traps_start(struct mthca_events *hook);
void mthca_traps_stop(struct mthca_events *hook);
void mthca_traps_follow_sm(struct mthca_events *hook, u16 lid, u8 sl);

#endif /* MTHCA_EVENTS_HOOK_H */
