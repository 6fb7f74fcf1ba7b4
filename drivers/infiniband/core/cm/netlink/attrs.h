/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_NETLINK_ATTRS_H
#define CM_NETLINK_ATTRS_H

#include <net/genetlink.h>
#include <uapi/rdma/ib_cm_netlink.h>

#include "diag/report.h"

/* A reader in another network namespace than the initial one sees only what is its own. */
struct cm_reader {
	u64 net;		/* from cm_net_cookie() */
	bool privileged;
	bool sees_all;
};

struct cm_reader cm_nl_reader_of(const struct sk_buff *request);
bool cm_nl_admit_dump(const struct cm_reader *reader);
void cm_nl_release_dump(const struct cm_reader *reader);
bool cm_nl_may_see(const struct cm_reader *reader, const struct cm_owner *owner);
void cm_nl_hide_ids(const struct cm_reader *reader, struct cm_endpoints *endpoints);

/* A function that puts attributes returns true if it has run out of room. */
bool cm_nl_put_endpoints(struct sk_buff *skb, const struct cm_endpoints *endpoints);
bool cm_nl_put_process(struct sk_buff *skb, const struct cm_owner *owner, bool sees_all);
bool cm_nl_put_owner(struct sk_buff *skb, const struct cm_owner *owner, bool sees_all);
bool cm_nl_put_report(struct sk_buff *skb, const struct cm_report *report, bool sees_all);
bool cm_nl_put_bucket(struct sk_buff *skb, u64 below_us, u64 count);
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
