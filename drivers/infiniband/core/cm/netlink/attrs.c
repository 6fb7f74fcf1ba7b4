// SPDX-License-Identifier: GPL-2.0
/* Several messages share these attributes. */

#include <net/ipv6.h>

#include "attrs.h"
#include "diag/names.h"

/* An unread dump holds memory, and each destroy looks at the place of each. */
#define MAX_UNPRIVILEGED_DUMPS	64

static atomic_t nr_unprivileged_dumps;

struct cm_reader cm_nl_reader_of(const struct sk_buff *request)
{
	const struct net *net = sock_net(request->sk);
	bool privileged = netlink_capable(request, CAP_NET_ADMIN);

	return (struct cm_reader){
		.net = cm_net_cookie(net),
		.privileged = privileged,
		.sees_all = privileged && net_eq(net, &init_net),
	};
}

/* If this returns true, cm_nl_release_dump() must follow. */
bool cm_nl_admit_dump(const struct cm_reader *reader)
{
	return reader->privileged ||
	       atomic_add_unless(&nr_unprivileged_dumps, 1, MAX_UNPRIVILEGED_DUMPS);
}

void cm_nl_release_dump(const struct cm_reader *reader)
{
	if (!reader->privileged)
		atomic_dec(&nr_unprivileged_dumps);
}

/* Until rdma_cm has passed a request on, nobody knows whose it is. */
bool cm_nl_may_see(const struct cm_reader *reader, const struct cm_owner *owner)
{
	return reader->sees_all ||
	       (owner && owner->key.program.net == reader->net && !cm_owner_is_unclaimed(owner));
}

/* Communication ids are all that it takes to forge a message. */
void cm_nl_hide_ids(const struct cm_reader *reader, struct cm_endpoints *endpoints)
{
	if (reader->privileged)
		return;
	endpoints->local.id = 0;
	endpoints->remote.id = 0;
}

static bool put_unless_zero(struct sk_buff *skb, int type, u32 value)
{
	return value && nla_put_u32(skb, type, value);
}

static bool put_ip(struct sk_buff *skb, const struct cm_endpoint *endpoint)
{
	return (ipv6_addr_v4mapped(&endpoint->ip) ?
		nla_put_in_addr(skb, IB_CM_NL_A_IP, endpoint->ip.s6_addr32[3]) :
		nla_put_in6_addr(skb, IB_CM_NL_A_IP, &endpoint->ip)) ||
	       (endpoint->has_ip_port && nla_put_u32(skb, IB_CM_NL_A_IP_PORT, endpoint->ip_port));
}

static bool put_endpoint(struct sk_buff *skb, int type, const struct cm_endpoint *endpoint)
{
	struct nlattr *nest = nla_nest_start(skb, type);

	return !nest || (endpoint->has_ip && put_ip(skb, endpoint)) ||
	       (memchr_inv(&endpoint->gid, 0, sizeof(endpoint->gid)) &&
		nla_put(skb, IB_CM_NL_A_GID, sizeof(endpoint->gid), &endpoint->gid)) ||
	       put_unless_zero(skb, IB_CM_NL_A_LID, endpoint->lid) ||
	       (endpoint->guid && cm_nl_put_u64(skb, IB_CM_NL_A_GUID, endpoint->guid)) ||
	       put_unless_zero(skb, IB_CM_NL_A_ID, endpoint->id) ||
	       put_unless_zero(skb, IB_CM_NL_A_QPN, endpoint->qpn) ||
	       !nla_nest_end(skb, nest);
}

bool cm_nl_put_endpoints(struct sk_buff *skb, const struct cm_endpoints *endpoints)
{
	return nla_put_string(skb, IB_CM_NL_A_DEVICE, endpoints->device) ||
	       put_unless_zero(skb, IB_CM_NL_A_PORT, endpoints->port) ||
	       (endpoints->service_id &&
		cm_nl_put_u64(skb, IB_CM_NL_A_SERVICE_ID, endpoints->service_id)) ||
	       put_unless_zero(skb, IB_CM_NL_A_PKEY, endpoints->pkey) ||
	       put_endpoint(skb, IB_CM_NL_A_LOCAL, &endpoints->local) ||
	       put_endpoint(skb, IB_CM_NL_A_REMOTE, &endpoints->remote);
}

/* A cgroup's path is the host's. A process that the reader cannot see has no name either. */
bool cm_nl_put_process(struct sk_buff *skb, const struct cm_owner *owner, bool sees_all)
{
	const struct cm_program *program = &owner->key.program;

	return nla_put_u32(skb, IB_CM_NL_A_NETNS, cm_net_inode(program->net)) ||
	       (owner->key.pid && (sees_all || cm_owner_pid(owner)) &&
		nla_put_string(skb, IB_CM_NL_A_PROCESS, program->comm)) ||
	       put_unless_zero(skb, IB_CM_NL_A_PID, cm_owner_pid(owner)) ||
	       (sees_all && *owner->cgroup && nla_put_string(skb, IB_CM_NL_A_CGROUP, owner->cgroup));
}

/* @owner may be NULL. */
bool cm_nl_put_owner(struct sk_buff *skb, const struct cm_owner *owner, bool sees_all)
{
	if (!owner)
		return false;
	return (*owner->layer && nla_put_string(skb, IB_CM_NL_A_OWNER, owner->layer)) ||
	       (!cm_owner_is_unclaimed(owner) && cm_nl_put_process(skb, owner, sees_all)) ||
	       (*owner->consumer && !owner->key.pid && !cm_owner_is_unclaimed(owner) &&
		nla_put_string(skb, IB_CM_NL_A_CONSUMER, owner->consumer));
}

static bool put_event(struct sk_buff *skb, enum cm_diag_event event, unsigned int msg)
{
	return nla_put_string(skb, IB_CM_NL_A_EVENT, cm_diag_event_names[event]) ||
	       (msg != CM_MSG_TYPES &&
		nla_put_string(skb, IB_CM_NL_A_MESSAGE,
			       msg == CM_HISTORY_QUERY ? "query" : cm_msg_names[msg]));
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

bool cm_nl_put_report(struct sk_buff *skb, const struct cm_report *report, bool sees_all)
{
	return put_event(skb, report->event, report->msg) ||
	       ((report->msg != CM_MSG_TYPES || report->inbound) &&
		nla_put_string(skb, IB_CM_NL_A_DIRECTION,
			       report->inbound ? "in" : "out")) ||
	       (report->cause &&
		nla_put_string(skb, IB_CM_NL_A_CAUSE, cm_cause_names[report->cause])) ||
	       (report->refused && put_refusal(skb, report)) ||
	       put_unless_zero(skb, IB_CM_NL_A_ERROR, abs(report->error)) ||
	       (report->event == CM_DIAG_STATE && put_states(skb, report)) ||
	       cm_nl_put_endpoints(skb, &report->endpoints) ||
	       cm_nl_put_owner(skb, report->owner, sees_all);
}

/* An empty bucket is left out. */
bool cm_nl_put_bucket(struct sk_buff *skb, u64 below_us, u64 count)
{
	struct nlattr *nest;

	if (!count)
		return false;
	nest = nla_nest_start(skb, IB_CM_NL_A_BUCKET);
	return !nest || cm_nl_put_u64(skb, IB_CM_NL_A_BELOW_US, below_us) ||
	       cm_nl_put_u64(skb, IB_CM_NL_A_COUNT, count) || !nla_nest_end(skb, nest);
}

bool cm_nl_put_history(struct sk_buff *skb, const struct cm_history *history)
{
	const struct cm_history_entry *entry = history->entries;
	u64 offset = 0;

	for (; entry < history->entries + history->length; entry++) {
		struct nlattr *nest = nla_nest_start(skb, IB_CM_NL_A_HISTORY);

		offset += cm_history_gap(entry);
		if (!nest || cm_nl_put_us(skb, IB_CM_NL_A_OFFSET_US, offset) ||
		    put_event(skb, entry->event, entry->msg) ||
		    cm_nl_put_u64(skb, IB_CM_NL_A_COUNT, entry->count))
			return true;
		nla_nest_end(skb, nest);
	}
	return false;
}
