/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_SOFT_ROCE_H
#define CM_PORT_SOFT_ROCE_H

#include <rdma/ib_verbs.h>

struct cm_port;

int cm_soft_roce_init(struct cm_port *port);
void cm_soft_roce_stop(struct cm_port *port);
void cm_soft_roce_check(struct cm_port *port);
bool cm_soft_roce_is_stopped(const struct cm_port *port);
int cm_soft_roce_admit(struct cm_port *port, const struct rdma_ah_attr *attr);
void cm_soft_roce_sent(struct cm_port *port, enum ib_wc_status status);

#endif /* CM_PORT_SOFT_ROCE_H */
