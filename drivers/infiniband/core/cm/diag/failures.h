/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_DIAG_FAILURES_H
#define CM_DIAG_FAILURES_H

#include "report.h"

/* Failures that differ only in their ids, IP source ports and pids count as one. */
struct cm_failure {
	struct cm_report report;	/* of the latest, like its history */
	struct cm_history history;
	u64 count;
	ktime_t first, latest;		/* real time */
};

void cm_failure_add(const struct cm_report *report, const struct cm_history *history);
struct cm_failure *cm_failures_copy(unsigned int *count);
void cm_failures_free(struct cm_failure *copies, unsigned int count);
void cm_failures_exit(void);

#endif /* CM_DIAG_FAILURES_H */
