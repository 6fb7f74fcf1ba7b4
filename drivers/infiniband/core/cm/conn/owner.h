/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_OWNER_H
#define CM_CONN_OWNER_H

#include "id.h"

void cm_id_own(struct cm_id *id);
void cm_id_own_by_caller(struct cm_id *id);
void cm_child_own(struct cm_id *child, struct cm_listener *listener);

#endif /* CM_CONN_OWNER_H */
