/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_REMOTE_IDS_H
#define CM_CONN_REMOTE_IDS_H

#include "id.h"
#include "proto/admit.h"

int cm_remote_ids_init(void);
void cm_remote_ids_exit(void);
enum cm_cause cm_remote_claim(struct cm_id *id);
void cm_remote_supersede(struct cm_id *id);
void cm_remote_release(struct cm_id *id, const struct cm_effects *fx);
enum cm_match_kind cm_remote_match(struct cm_packet *pkt, u32 digest, struct cm_id **id);
struct cm_id *cm_remote_find_qpn(const struct cm_msg *msg, u32 qpn);

#endif /* CM_CONN_REMOTE_IDS_H */
