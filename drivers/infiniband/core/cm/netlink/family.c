// SPDX-License-Identifier: GPL-2.0
/* Documentation/netlink/specs/ib_cm.yaml describes this generic netlink family. */

#include <uapi/rdma/ib_cm_netlink.h>

#include "compat/netlink.h"
#include "diag/feed.h"
#include "family.h"

/* Returns the header of a dump's next message, or NULL if there is no room. */
void *cm_nl_begin_part(struct sk_buff *skb, struct netlink_callback *cb, u8 command)
{
	return genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq,
			   &cm_nl_family, NLM_F_MULTI, command);
}

/* A message that has run out of room (@full) is taken back. @header may then be NULL. */
int cm_nl_end(struct sk_buff *skb, void *header, bool full)
{
	if (full) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

/* This ends the message as cm_nl_end() does, and then sends or frees it. */
int cm_nl_reply(struct sk_buff *skb, struct genl_info *info, void *header, bool full)
{
	if (!cm_nl_end(skb, header, full))
		return genlmsg_reply(skb, info);
	nlmsg_free(skb);
	return -EMSGSIZE;
}

static const struct nla_policy connection_policy[] = {
	[IB_CM_NL_A_ID] = { .type = NLA_U32 },
};

static const struct nla_policy watch_policy[] = {
	[IB_CM_NL_A_GROUP] = { .type = NLA_NUL_STRING },
};

static const struct nla_policy close_policy[] = {
	[IB_CM_NL_A_ID] = { .type = NLA_U32 },
	[IB_CM_NL_A_REMOTE_ID] = { .type = NLA_U32 },
};

static const struct genl_ops commands[] = {
	{
		.cmd = IB_CM_NL_CMD_GET_CONNECTION,
		.doit = cm_nl_get_connection,
		.start = cm_nl_start_connections,
		.dumpit = cm_nl_dump_connections,
		.done = cm_nl_finish_connections,
		.policy = connection_policy,
		.maxattr = ARRAY_SIZE(connection_policy) - 1,
	}, {
		.cmd = IB_CM_NL_CMD_GET_FAILURE,
		.start = cm_nl_start_failures,
		.dumpit = cm_nl_dump_failures,
		.done = cm_nl_finish_failures,
	}, {
		.cmd = IB_CM_NL_CMD_GET_PORT,
		.flags = GENL_ADMIN_PERM,
		.start = cm_nl_start_ports,
		.dumpit = cm_nl_dump_ports,
	}, {
		.cmd = IB_CM_NL_CMD_WATCH,
		.flags = GENL_ADMIN_PERM,
		.doit = cm_nl_watch,
		.policy = watch_policy,
		.maxattr = ARRAY_SIZE(watch_policy) - 1,
	}, {
		.cmd = IB_CM_NL_CMD_CLOSE,
		.flags = GENL_ADMIN_PERM,
		.doit = cm_nl_close,
		.policy = close_policy,
		.maxattr = ARRAY_SIZE(close_policy) - 1,
	}, {
		.cmd = IB_CM_NL_CMD_GET_PEER,
		.flags = GENL_ADMIN_PERM,
		.start = cm_nl_start_peers,
		.dumpit = cm_nl_dump_peers,
		.done = cm_nl_finish_peers,
	}, {
		.cmd = IB_CM_NL_CMD_GET_TIMES,
		.flags = GENL_ADMIN_PERM,
		.start = cm_nl_start_peers,
		.dumpit = cm_nl_dump_times,
		.done = cm_nl_finish_peers,
	},
};

static const struct genl_multicast_group groups[CM_FEEDS] = {
	[CM_FEED_EVENTS] = { IB_CM_NL_GROUP_EVENTS, GENL_MCAST_CAP_NET_ADMIN },
	[CM_FEED_PACKETS] = { IB_CM_NL_GROUP_PACKETS, GENL_MCAST_CAP_NET_ADMIN },
};

/* The groups' messages go only to the initial namespace. */
struct genl_family cm_nl_family __ro_after_init = {
	.name = IB_CM_NL_FAMILY,
	.version = IB_CM_NL_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.ops = commands,
	.n_ops = ARRAY_SIZE(commands),
	.mcgrps = groups,
	.n_mcgrps = ARRAY_SIZE(groups),
};

int cm_netlink_init(void)
{
	cm_nl_watch_init();
	return genl_register_family(&cm_nl_family);
}

void cm_netlink_exit(void)
{
	cm_nl_watch_exit();
	genl_unregister_family(&cm_nl_family);
}
