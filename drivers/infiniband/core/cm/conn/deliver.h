/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_DELIVER_H
#define CM_CONN_DELIVER_H

#include "id.h"

int cm_deliver_init(void);
void cm_deliver_exit(void);
void cm_deliver_queue(struct cm_id *id, struct cm_event *event, enum cm_event_type type,
		      enum ib_wc_status send_status);
void cm_deliver_start(struct cm_id *id);
void cm_deliver_cancel(struct cm_id *id);

#endif /* CM_CONN_DELIVER_H */
