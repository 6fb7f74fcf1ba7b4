// SPDX-License-Identifier: GPL-2.0
/*
 * We remember a local GID by its value, and do not hold its entry. A RoCE entry that is
 * held keeps its index after its address has gone, so the address would return at another,
 * and programs that name the index would break.
 */

#include <rdma/ib_cache.h>

#include "device.h"
#include "gid.h"

void cm_gid_name(struct cm_gid_name *name, const struct ib_gid_attr *attr)
{
	name->gid = attr->gid;
	name->type = attr->gid_type;
	name->ndev = rcu_access_pointer(attr->ndev);
}

/* @attr must hold no GID entry, and gets the one that @name finds. This works in any context. */
int cm_gid_take(struct cm_port *port, const struct cm_gid_name *name, struct rdma_ah_attr *attr)
{
	const struct ib_gid_attr *entry;

	entry = rdma_find_gid_by_port(port->dev->ibdev, &name->gid, name->type,
				      port->num, name->ndev);
	if (IS_ERR(entry))
		return PTR_ERR(entry);
	attr->grh.sgid_attr = entry;
	attr->grh.sgid_index = entry->index;
	return 0;
}

/* If a send uses a deleted GID entry, bnxt_re reads freed memory and Soft-RoCE stops QP 1. */
bool cm_gid_is_deleted(const struct cm_port *port, const struct rdma_ah_attr *attr)
{
	bool deleted;

	if (!port->roce)
		return false;
	rcu_read_lock();
	deleted = IS_ERR(rdma_read_gid_attr_ndev_rcu(attr->grh.sgid_attr));
	rcu_read_unlock();
	return deleted;
}
