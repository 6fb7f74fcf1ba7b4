/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_RX_H
#define CM_PORT_RX_H

#include <rdma/ib_mad.h>

struct cm_packet;
struct cm_port;

void cm_rx_init(void);
void cm_rx_process(struct cm_packet *pkt);
void cm_rx_take(struct cm_port *port, struct ib_mad_recv_wc *recv,
		void (*free_recv)(struct ib_mad_recv_wc *recv));
void cm_rx_received(struct ib_mad_agent *agent, struct ib_mad_send_buf *sent,
		    struct ib_mad_recv_wc *recv);

#endif /* CM_PORT_RX_H */
