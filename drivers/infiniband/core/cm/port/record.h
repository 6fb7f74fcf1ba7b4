/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_RECORD_H
#define CM_PORT_RECORD_H

#include "diag/report.h"
#include "packet.h"

struct cm_device;

void cm_endpoints_of_device(struct cm_endpoints *endpoints, const struct cm_device *dev);
void cm_endpoints_of_port(struct cm_endpoints *endpoints, const struct cm_port *port);
void cm_endpoints_of_address(struct cm_endpoints *endpoints, const struct cm_port *port,
			     const struct rdma_ah_attr *attr);
void cm_record_packet(struct cm_packet *pkt, enum cm_cause cause, const struct cm_msg *answer);
void cm_record_lost_send(const struct ib_mad_send_buf *buf, int error);
void cm_capture_sent(const struct ib_mad_send_buf *buf);
void cm_capture_received(const struct cm_packet *pkt, size_t len);

#endif /* CM_PORT_RECORD_H */
