/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_NETLINK_ATTRS_H
#define CM_NETLINK_ATTRS_H

#include <net/genetlink.h>
#include <uapi/rdma/ib_cm_netlink.h>

#include "diag/report.h"

/* A function that puts attributes returns true if it has run out of room. */
bool cm_nl_put_endpoints(struct sk_buff *skb, const struct cm_endpoints *endpoints);
bool cm_nl_put_report(struct sk_buff *skb, const struct cm_report *report);
bool cm_nl_put_history(struct sk_buff *skb, const struct cm_history *history);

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

#endif /* CM_NETLINK_ATTRS_H */
