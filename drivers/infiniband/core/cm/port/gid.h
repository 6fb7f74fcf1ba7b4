/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_GID_H
#define CM_PORT_GID_H

#include <rdma/ib_verbs.h>

struct cm_port;

/* These values find a GID entry again, without a reference to it. */
struct cm_gid_name {
	union ib_gid gid;
	struct net_device *ndev;	/* not held: it is only compared */
	enum ib_gid_type type;
};

void cm_gid_name(struct cm_gid_name *name, const struct ib_gid_attr *attr);
int cm_gid_take(struct cm_port *port, const struct cm_gid_name *name, struct rdma_ah_attr *attr);
bool cm_gid_is_deleted(const struct cm_port *port, const struct rdma_ah_attr *attr);

static inline bool cm_same_gid(const union ib_gid *a, const union ib_gid *b)
{
	return a->global.interface_id == b->global.interface_id &&
	       a->global.subnet_prefix == b->global.subnet_prefix;
}

#endif /* CM_PORT_GID_H */
