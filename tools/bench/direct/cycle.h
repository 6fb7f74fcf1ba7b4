/* SPDX-License-Identifier: GPL-2.0 */
/* Calls must not overlap. After an error, a run can only be destroyed. */
#ifndef CYCLE_H
#define CYCLE_H

#include <rdma/ib_verbs.h>

struct run;

/*
 * Prepare for up to @capacity connections between two RoCEv2 GIDs of this
 * machine, which must outlive the run. The calls below work on @batch
 * connections at once, and take multiples of it.
 */
struct run *run_create(const struct ib_gid_attr *client,
		       const struct ib_gid_attr *server, unsigned int capacity,
		       unsigned int batch, u8 packet_life_time);
void run_destroy(struct run *run);

/* Make connections and hold them. */
int run_connect(struct run *run, unsigned int count);
/* Disconnect and destroy those that are held. */
int run_close(struct run *run);
/* Make connections, and close each batch before the next. */
int run_cycles(struct run *run, unsigned int count);

#endif
