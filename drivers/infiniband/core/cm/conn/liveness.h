/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_LIVENESS_H
#define CM_CONN_LIVENESS_H

#include "peer/peer.h"

void cm_liveness_schedule(struct cm_peer *peer, u64 now);
void cm_liveness_adopt(struct cm_peer *peer, u64 now);
void cm_liveness_note_message(struct cm_peer *peer, u64 now);
void cm_liveness_work(struct work_struct *work);

#endif /* CM_CONN_LIVENESS_H */
