/* SPDX-License-Identifier: GPL-2.0 */
/* This header covers what differs between kernels, or is missing from their header packages. */
#ifndef CM_COMPAT_H
#define CM_COMPAT_H

#include <net/genetlink.h>
#include <rdma/ib_verbs.h>

/* Early in 6.1 a multicast group took the flags of a command. */
#ifndef GENL_MCAST_CAP_NET_ADMIN
#define GENL_MCAST_CAP_NET_ADMIN	GENL_UNS_ADMIN_PERM
#endif

/* ib_core exports these for us, but declares them in a private header. */
int ib_port_register_client_groups(struct ib_device *ibdev, u32 port_num,
				   const struct attribute_group **groups);
void ib_port_unregister_client_groups(struct ib_device *ibdev, u32 port_num,
				      const struct attribute_group **groups);

/* Returns the access flags for RDMA FLUSH, if both kernel and device have it. */
static inline int cm_flush_access(const struct ib_device *ibdev)
{
#ifdef HAVE_IB_FLUSH
	if (ibdev->attrs.device_cap_flags &
	    (IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_FLUSH_PERSISTENT))
		return IB_ACCESS_FLUSH_GLOBAL | IB_ACCESS_FLUSH_PERSISTENT;
#endif
	return 0;
}

#endif /* CM_COMPAT_H */
