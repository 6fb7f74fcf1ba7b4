/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_STOCK_TRACE_H
#define CM_CONN_STOCK_TRACE_H

#include "engine.h"

/* The callers ask cm_is_observed() first. */
void cm_stock_trace_step(struct cm_id *id, const struct cm_id_input *input,
			 const struct cm_id_result *result);
void cm_stock_trace_refusal(const struct cm_msg *msg, enum cm_cause cause,
			    const struct cm_effects *fx);
void cm_stock_trace_qp_error(struct cm_id *id, enum ib_qp_state state);

#endif /* CM_CONN_STOCK_TRACE_H */
