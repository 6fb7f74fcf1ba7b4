// SPDX-License-Identifier: GPL-2.0
/* Giving each report to its tracepoint. */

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
	switch (report->fact) {
	case CM_FACT_STATE:
		trace_ib_cm_state(report);
		break;
	case CM_FACT_SENT:
	case CM_FACT_HELD:
	case CM_FACT_RECEIVED:
		trace_ib_cm_message(report);
		break;
	case CM_FACT_REPEATED:
	case CM_FACT_DUPLICATE:
		trace_ib_cm_repeat(report);
		break;
	case CM_FACT_DROPPED:
		trace_ib_cm_drop(report);
		break;
	case CM_FACT_FAILED:
		trace_ib_cm_failure(report);
		break;
	default:
		break;
	}
}
