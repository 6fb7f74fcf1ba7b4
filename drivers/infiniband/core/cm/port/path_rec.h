/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_PATH_REC_H
#define CM_PORT_PATH_REC_H

#include <rdma/ib_sa.h>

#include "packet.h"

u32 cm_packet_sender_lid(const struct cm_packet *pkt, const struct cm_wire_path *wire);
void cm_path_rec_primary(const struct cm_packet *pkt, struct sa_path_rec *rec);
void cm_path_rec_alternate(const struct cm_packet *pkt, struct sa_path_rec *rec);
void cm_path_rec_to_wire(struct sa_path_rec *rec, struct cm_wire_path *wire);

#endif /* CM_PORT_PATH_REC_H */
