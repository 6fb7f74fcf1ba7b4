/* SPDX-License-Identifier: GPL-2.0 */
/* This header gives older kernels the newest names of generic netlink. */
#ifndef CM_COMPAT_NETLINK_H
#define CM_COMPAT_NETLINK_H

#include <net/genetlink.h>

/* A multicast group used to take the flags of a command. */
#ifndef GENL_MCAST_CAP_NET_ADMIN
#define GENL_MCAST_CAP_NET_ADMIN	GENL_UNS_ADMIN_PERM
#endif

#ifndef GENL_REQ_ATTR_CHECK
#define GENL_REQ_ATTR_CHECK(info, type)	(!(info)->attrs[type])
#endif

#endif /* CM_COMPAT_NETLINK_H */
