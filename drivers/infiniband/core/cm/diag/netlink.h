/* SPDX-License-Identifier: GPL-2.0 */
/* The netlink family's parts. Functions that put return true if out of room. */
#ifndef CM_NETLINK_H
#define CM_NETLINK_H

#include <net/genetlink.h>
#include <uapi/rdma/ib_cm_netlink.h>

#include "../proto/names.h"
#include "diag.h"

enum cm_nl_group {
	CM_NL_EVENTS,
	CM_NL_PACKETS,
	CM_NL_GROUPS
};

/* netlink.c */
extern struct genl_family cm_nl_family;

bool cm_nl_put_ends(struct sk_buff *skb, const struct cm_ends *ends);
bool cm_nl_put_report(struct sk_buff *skb, const struct cm_report *report);
bool cm_nl_put_history(struct sk_buff *skb, const struct cm_history *history);
void *cm_nl_begin_part(struct sk_buff *skb, struct netlink_callback *cb, u8 command);
int cm_nl_end(struct sk_buff *skb, void *header, bool full);

static inline bool cm_nl_put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, IB_CM_NL_A_PAD);
}

static inline bool cm_nl_put_us(struct sk_buff *skb, int type, u64 ns)
{
	return cm_nl_put_u64(skb, type, div_u64(ns, NSEC_PER_USEC));
}

static inline bool cm_nl_put_role(struct sk_buff *skb, bool passive)
{
	return nla_put_string(skb, IB_CM_NL_A_ROLE, passive ? "passive" : "active");
}

/* connections.c */
int cm_nl_get_connection(struct sk_buff *request, struct genl_info *info);
int cm_nl_start_connections(struct netlink_callback *cb);
int cm_nl_dump_connections(struct sk_buff *skb, struct netlink_callback *cb);
int cm_nl_finish_connections(struct netlink_callback *cb);

/* ports.c */
int cm_nl_start_ports(struct netlink_callback *cb);
int cm_nl_dump_ports(struct sk_buff *skb, struct netlink_callback *cb);

/* monitor.c */
int cm_nl_watch(struct sk_buff *request, struct genl_info *info);
void cm_monitor_exit(void);

#endif /* CM_NETLINK_H */
