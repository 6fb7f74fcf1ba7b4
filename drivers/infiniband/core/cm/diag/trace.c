// SPDX-License-Identifier: GPL-2.0
/* Each kind of report has its tracepoint. */

#define CREATE_TRACE_POINTS
#include "trace.h"

int cm_trace_start(void)
{
	atomic_inc(&cm_observers);
	return 0;
}

void cm_trace_stop(void)
{
	atomic_dec(&cm_observers);
}

void cm_trace(const struct cm_report *report)
{
	switch (report->event) {
	case CM_DIAG_STATE:
		trace_ib_cm_state(report);
		break;
	case CM_DIAG_SENT:
	case CM_DIAG_HELD:
	case CM_DIAG_RECEIVED:
		trace_ib_cm_message(report);
		break;
	case CM_DIAG_REPEATED:
	case CM_DIAG_DUPLICATE:
		trace_ib_cm_repeat(report);
		break;
	case CM_DIAG_DROPPED:
		trace_ib_cm_drop(report);
		break;
	case CM_DIAG_FAILED:
		trace_ib_cm_failure(report);
		break;
	default:
		break;
	}
}
