/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CYCLE_H
#define CYCLE_H

#include <rdma/ib_verbs.h>

/*
 * Connect and disconnect @total times, @batch at once, between two RoCEv2
 * GIDs of this machine. Calls must not overlap.
 */
int run_cycles(const struct ib_gid_attr *client,
	       const struct ib_gid_attr *server,
	       unsigned int total, unsigned int batch);

#endif
