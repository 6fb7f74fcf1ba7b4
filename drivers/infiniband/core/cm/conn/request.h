/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_REQUEST_H
#define CM_CONN_REQUEST_H

#include "id.h"
#include "port/ah.h"

struct cm_address cm_id_address(const struct cm_id *id, const struct cm_path *path);
int cm_request_start(struct cm_id *id, struct ib_mad_send_buf *buf);
void cm_request_probe(struct cm_id *id, struct cm_effects *fx);
bool cm_request_queue(struct cm_id *id, enum cm_copy_kind copy);
void cm_request_readdress(struct cm_id *id);
void cm_request_drop_buffer(struct cm_id *id);
void cm_request_end(struct cm_id *id);

/* These are upcalls. */
void cm_request_send_copy(struct cm_sender *sender, struct cm_port *port, enum cm_queue_kind kind);
bool cm_request_send_done(struct cm_sender *sender, struct ib_mad_send_buf *buf,
			  enum ib_wc_status status);
int cm_request_slot_released(struct cm_sender *sender);

/* Returns true if a copy of the request is queued or posted, and has yet to leave. */
static inline bool cm_request_is_pending(const struct cm_id *id)
{
	return id->request_posted || id->sender.queue;
}

#endif /* CM_CONN_REQUEST_H */
