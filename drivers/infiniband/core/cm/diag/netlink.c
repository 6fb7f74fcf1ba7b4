// SPDX-License-Identifier: GPL-2.0
/* The generic netlink family, the attributes that its messages share, and failures. */

#include <net/ipv6.h>

#include "../compat.h"
#include "netlink.h"

static bool put_unless_zero(struct sk_buff *skb, int type, u32 value)
{
	return value && nla_put_u32(skb, type, value);
}

static bool put_ip(struct sk_buff *skb, const struct cm_end *end)
{
	return (ipv6_addr_v4mapped(&end->ip) ?
		nla_put_in_addr(skb, IB_CM_NL_A_IP, end->ip.s6_addr32[3]) :
		nla_put_in6_addr(skb, IB_CM_NL_A_IP, &end->ip)) ||
	       nla_put_u32(skb, IB_CM_NL_A_IP_PORT, end->ip_port);
}

static bool put_end(struct sk_buff *skb, int type, const struct cm_end *end,
		    bool has_ip)
{
	struct nlattr *nest = nla_nest_start(skb, type);

	return !nest || (has_ip && put_ip(skb, end)) ||
	       (memchr_inv(&end->gid, 0, sizeof(end->gid)) &&
		nla_put(skb, IB_CM_NL_A_GID, sizeof(end->gid), &end->gid)) ||
	       put_unless_zero(skb, IB_CM_NL_A_LID, end->lid) ||
	       (end->guid && cm_nl_put_u64(skb, IB_CM_NL_A_GUID, end->guid)) ||
	       put_unless_zero(skb, IB_CM_NL_A_ID, end->id) ||
	       put_unless_zero(skb, IB_CM_NL_A_QPN, end->qpn) ||
	       !nla_nest_end(skb, nest);
}

bool cm_nl_put_ends(struct sk_buff *skb, const struct cm_ends *ends)
{
	return nla_put_string(skb, IB_CM_NL_A_DEVICE, ends->device) ||
	       put_unless_zero(skb, IB_CM_NL_A_PORT, ends->port) ||
	       (ends->service_id &&
		cm_nl_put_u64(skb, IB_CM_NL_A_SERVICE_ID, ends->service_id)) ||
	       put_unless_zero(skb, IB_CM_NL_A_PKEY, ends->pkey) ||
	       put_end(skb, IB_CM_NL_A_LOCAL, &ends->local, ends->has_ip) ||
	       put_end(skb, IB_CM_NL_A_REMOTE, &ends->remote, ends->has_ip);
}

static bool put_fact(struct sk_buff *skb, enum cm_fact fact, enum cm_msg_type msg)
{
	return nla_put_string(skb, IB_CM_NL_A_EVENT, cm_fact_names[fact]) ||
	       (msg != CM_MSG_TYPES &&
		nla_put_string(skb, IB_CM_NL_A_MESSAGE, cm_msg_names[msg]));
}

static bool put_refusal(struct sk_buff *skb, const struct cm_report *report)
{
	return nla_put_string(skb, IB_CM_NL_A_ANSWER, cm_msg_names[report->answer]) ||
	       nla_put_u32(skb, IB_CM_NL_A_REASON, report->reason) ||
	       (report->answer == CM_MSG_REJ &&
		nla_put_string(skb, IB_CM_NL_A_REASON_TEXT,
			       ibcm_reject_msg(report->reason)));
}

static bool put_states(struct sk_buff *skb, const struct cm_report *report)
{
	return nla_put_string(skb, IB_CM_NL_A_OLD_STATE,
			      cm_state_names[report->old_state]) ||
	       nla_put_string(skb, IB_CM_NL_A_STATE, cm_state_names[report->state]);
}

bool cm_nl_put_report(struct sk_buff *skb, const struct cm_report *report)
{
	return put_fact(skb, report->fact, report->msg) ||
	       ((report->msg != CM_MSG_TYPES || report->inbound) &&
		nla_put_string(skb, IB_CM_NL_A_DIRECTION,
			       report->inbound ? "in" : "out")) ||
	       (report->cause &&
		nla_put_string(skb, IB_CM_NL_A_CAUSE, cm_cause_names[report->cause])) ||
	       (report->refused && put_refusal(skb, report)) ||
	       put_unless_zero(skb, IB_CM_NL_A_ERROR, abs(report->error)) ||
	       (report->fact == CM_FACT_STATE && put_states(skb, report)) ||
	       cm_nl_put_ends(skb, &report->ends);
}

bool cm_nl_put_history(struct sk_buff *skb, const struct cm_history *history)
{
	const struct cm_history_entry *entry = history->entries;
	u64 offset = 0;

	for (; entry < history->entries + history->length; entry++) {
		struct nlattr *nest = nla_nest_start(skb, IB_CM_NL_A_HISTORY);

		offset += cm_history_gap(entry);
		if (!nest || cm_nl_put_us(skb, IB_CM_NL_A_OFFSET_US, offset) ||
		    put_fact(skb, entry->fact, entry->msg) ||
		    cm_nl_put_u64(skb, IB_CM_NL_A_COUNT, entry->count))
			return true;
		nla_nest_end(skb, nest);
	}
	return false;
}

/* Begins one message of a dump. Returns NULL if there is no room. */
void *cm_nl_begin_part(struct sk_buff *skb, struct netlink_callback *cb, u8 command)
{
	return genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq,
			   &cm_nl_family, NLM_F_MULTI, command);
}

/* Ends a message, or takes it back if @full. @header may then be NULL. */
int cm_nl_end(struct sk_buff *skb, void *header, bool full)
{
	if (full) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

struct failure_dump {
	struct cm_failure *copies;
	unsigned int count, next;
};

static int start_failures(struct netlink_callback *cb)
{
	struct failure_dump *dump = (void *)cb->ctx;

	dump->copies = cm_failures_copy(&dump->count);
	return dump->copies ? 0 : -ENOMEM;
}

static bool put_failure(struct sk_buff *skb, const struct cm_failure *failure)
{
	return cm_nl_put_us(skb, IB_CM_NL_A_TIME_US, failure->latest) ||
	       cm_nl_put_us(skb, IB_CM_NL_A_FIRST_TIME_US, failure->first) ||
	       cm_nl_put_u64(skb, IB_CM_NL_A_COUNT, failure->count) ||
	       cm_nl_put_report(skb, &failure->report) ||
	       (*failure->owner.name &&
		nla_put_string(skb, IB_CM_NL_A_OWNER, failure->owner.name)) ||
	       cm_nl_put_history(skb, &failure->history);
}

static int dump_failures(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct failure_dump *dump = (void *)cb->ctx;

	for (; dump->next < dump->count; dump->next++) {
		void *header = cm_nl_begin_part(skb, cb, IB_CM_NL_CMD_GET_FAILURE);

		if (cm_nl_end(skb, header,
			      !header || put_failure(skb, &dump->copies[dump->next])))
			return skb->len ?: -EMSGSIZE;
	}
	return 0;
}

static int finish_failures(struct netlink_callback *cb)
{
	kvfree(((struct failure_dump *)cb->ctx)->copies);
	return 0;
}

static const struct nla_policy connection_policy[] = {
	[IB_CM_NL_A_ID] = { .type = NLA_U32 },
};

static const struct nla_policy watch_policy[] = {
	[IB_CM_NL_A_GROUP] = { .type = NLA_NUL_STRING },
};

static const struct genl_ops commands[] = {
	{
		.cmd = IB_CM_NL_CMD_GET_CONNECTION,
		.flags = GENL_ADMIN_PERM,
		.doit = cm_nl_get_connection,
		.start = cm_nl_start_connections,
		.dumpit = cm_nl_dump_connections,
		.done = cm_nl_finish_connections,
		.policy = connection_policy,
		.maxattr = ARRAY_SIZE(connection_policy) - 1,
	}, {
		.cmd = IB_CM_NL_CMD_GET_FAILURE,
		.flags = GENL_ADMIN_PERM,
		.start = start_failures,
		.dumpit = dump_failures,
		.done = finish_failures,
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
	},
};

static const struct genl_multicast_group groups[CM_NL_GROUPS] = {
	[CM_NL_EVENTS] = { IB_CM_NL_GROUP_EVENTS, GENL_MCAST_CAP_NET_ADMIN },
	[CM_NL_PACKETS] = { IB_CM_NL_GROUP_PACKETS, GENL_MCAST_CAP_NET_ADMIN },
};

/* Ids have no namespace, so only the initial one has the family. */
struct genl_family cm_nl_family __ro_after_init = {
	.name = IB_CM_NL_FAMILY,
	.version = IB_CM_NL_VERSION,
	.module = THIS_MODULE,
	.parallel_ops = true,
	.ops = commands,
	.n_ops = ARRAY_SIZE(commands),
	.mcgrps = groups,
	.n_mcgrps = ARRAY_SIZE(groups),
};

int cm_netlink_init(void)
{
	return genl_register_family(&cm_nl_family);
}

void cm_netlink_exit(void)
{
	cm_monitor_exit();
	genl_unregister_family(&cm_nl_family);
}
