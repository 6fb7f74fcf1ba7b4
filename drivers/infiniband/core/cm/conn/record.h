/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_RECORD_H
#define CM_CONN_RECORD_H

#include "diag/report.h"
#include "diag/times.h"
#include "engine.h"

void cm_endpoints_of_id(struct cm_endpoints *endpoints, const struct cm_id *id);
bool cm_id_split(const struct cm_id *id, struct cm_split *split);
void cm_record_peer(struct cm_peer *peer, const struct cm_input *in, const struct cm_effects *fx);
void cm_record_step(struct cm_id *id, const struct cm_id_input *input,
		    struct cm_id_result *result, enum cm_state before);
void cm_record_unsent(struct cm_id *id, enum cm_msg_type msg, int error);
void cm_record_call(struct cm_id *id, const struct cm_id_input *input, struct sa_path_rec *rec,
		    enum cm_cause cause, int error);

#endif /* CM_CONN_RECORD_H */
