/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_DIAG_FAILURES_H
#define CM_DIAG_FAILURES_H

#include <linux/module.h>

#include "report.h"

/* Looking up a handler's module is slow, and most ids have the last one's. */
struct cm_owner {
	ib_cm_handler handler;
	char name[MODULE_NAME_LEN];	/* empty if it is in none */
};

/* Failures that differ only in their ids and IP source ports count as one. */
struct cm_failure {
	struct cm_report report;	/* of the latest, like its history */
	struct cm_history history;
	struct cm_owner owner;
	u64 count;
	ktime_t first, latest;		/* real time */
};

void cm_owner_set(struct cm_owner *owner, ib_cm_handler handler);
void cm_failure_add(const struct cm_report *report, const struct cm_history *history,
		    ib_cm_handler handler);
struct cm_failure *cm_failures_copy(unsigned int *count);
void cm_failures_exit(void);

#endif /* CM_DIAG_FAILURES_H */
