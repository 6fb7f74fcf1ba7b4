/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_INTAKE_H
#define CM_PORT_INTAKE_H

#include <linux/spinlock.h>
#include <linux/workqueue.h>

struct cm_packet;

struct cm_intake {
	/* These are the receive callback's, of which a port runs one at a time. */
	u64 sample_start;
	u64 sample_busy_ns;
	unsigned int nr_sampled;
	/* This lock guards the members down to @draining. It needs process context. */
	spinlock_t lock;
	struct list_head packets;
	unsigned int nr_packets;
	bool draining;		/* Packets wait, or the worker still has one. */
	struct work_struct work;
};

int cm_intakes_init(void);
void cm_intakes_exit(void);
void cm_intake_init(struct cm_intake *intake);
void cm_intake_add(struct cm_packet *pkt);
void cm_intake_flush(struct cm_intake *intake);

#endif /* CM_PORT_INTAKE_H */
