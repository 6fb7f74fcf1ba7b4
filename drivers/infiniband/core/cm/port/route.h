/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_ROUTE_H
#define CM_PORT_ROUTE_H

#include <rdma/ib_sa.h>

int cm_routes_init(void);
void cm_routes_exit(void);
int cm_route_resolve(struct sa_path_rec *path, const struct ib_gid_attr *source);

#endif /* CM_PORT_ROUTE_H */
