/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_DISPATCH_H
#define CM_CONN_DISPATCH_H

struct cm_packet;

void cm_dispatch(struct cm_packet *pkt);

#endif /* CM_CONN_DISPATCH_H */
