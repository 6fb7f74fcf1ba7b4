/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_NEXTHOP_H
#define CM_PORT_NEXTHOP_H

struct cm_packet;
struct cm_port;

int cm_nexthops_init(void);
void cm_nexthops_exit(void);
int cm_nexthop_cache_init(struct cm_port *port);
void cm_nexthop_cache_flush(struct cm_port *port);
void cm_nexthop_cache_drain(struct cm_port *port);
void cm_nexthops_outdate(void);
int cm_nexthop_read_flow(struct cm_packet *pkt);
void cm_nexthop_keep_order(struct cm_packet *pkt, void (*resume)(struct cm_packet *pkt));
void cm_nexthop_resolve(struct cm_packet *pkt, void (*resume)(struct cm_packet *pkt));

#endif /* CM_PORT_NEXTHOP_H */
