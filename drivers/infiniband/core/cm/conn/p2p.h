/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_P2P_H
#define CM_CONN_P2P_H

#include "id.h"

struct cm_p2p *cm_p2p_alloc(struct cm_id *id, const struct cm_msg *req);
void cm_p2p_add(struct cm_id *id, struct cm_p2p *p2p);
void cm_p2p_remove(struct cm_id *id);
struct cm_id *cm_p2p_find(const struct cm_packet *pkt);

#endif /* CM_CONN_P2P_H */
