/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_BOND_H
#define CM_PORT_BOND_H

#include <rdma/ib_verbs.h>

/* Each @attr is for RoCE, and holds its GID entry. */
bool cm_bond_is_alb(const struct rdma_ah_attr *attr);
bool cm_bond_prepare(struct rdma_ah_attr *attr, bool in_worker);

#endif /* CM_PORT_BOND_H */
