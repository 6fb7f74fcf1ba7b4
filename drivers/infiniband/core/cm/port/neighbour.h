/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_NEIGHBOUR_H
#define CM_PORT_NEIGHBOUR_H

#include <rdma/ib_verbs.h>

/* Each @attr is for RoCE, and holds its GID entry. */
struct net_device *cm_running_netdev(const struct rdma_ah_attr *attr);
bool cm_neighbour_is_resolved(const struct rdma_ah_attr *attr);
bool cm_neighbour_mac(const struct rdma_ah_attr *attr, u8 *mac);
bool cm_neighbour_can_greet(const struct rdma_ah_attr *attr);
void cm_neighbour_greet(const struct rdma_ah_attr *attr, bool soft_roce);

#endif /* CM_PORT_NEIGHBOUR_H */
