/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_QUEUE_H
#define CM_PORT_QUEUE_H

#include "upcalls.h"

int cm_queues_init(struct cm_port *port);
void cm_queues_start(struct cm_port *port);
void cm_queues_stop(struct cm_port *port);
bool cm_queue_is_busy(const struct cm_port *port, enum cm_queue_kind kind);
void cm_queue_add(struct cm_port *port, enum cm_queue_kind kind, struct cm_sender *sender);
bool cm_queue_take(struct cm_port *port, enum cm_queue_kind kind, struct cm_sender *sender);
void cm_queue_remove(struct cm_sender *sender);
void cm_queue_buffer(struct ib_mad_send_buf *buf);
void cm_queue_charge(struct cm_port *port, enum cm_queue_kind kind);
void cm_queue_uncharge(struct cm_port *port, enum cm_queue_kind kind, bool may_post);

#endif /* CM_PORT_QUEUE_H */
