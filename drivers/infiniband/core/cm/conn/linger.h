/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_LINGER_H
#define CM_CONN_LINGER_H

#include "id.h"

unsigned int cm_linger_count(void);
void cm_linger_start(struct cm_id *id, const struct cm_effects *fx);
void cm_linger_stop(struct cm_id *id);
void cm_linger_release_gids(struct cm_id *id);
const union ib_gid *cm_linger_source(const struct cm_id *id);
struct ib_mad_send_buf *cm_linger_buffer(struct cm_id *id);
bool cm_linger_send_last(struct cm_id *id);

#endif /* CM_CONN_LINGER_H */
