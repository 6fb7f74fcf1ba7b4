// SPDX-License-Identifier: GPL-2.0
/* A report says what has happened, and between whom. It may be made in any context. */

#include <linux/string.h>
#include <net/ipv6.h>
#include <rdma/rdma_user_cm.h>

#include "compat/kernel.h"
#include "failures.h"
#include "feed.h"
#include "report.h"
#include "trace.h"

#define IP_PORT_BITS	16

atomic_t cm_observers;

static bool is_ip_service(u64 service_id)
{
	u64 space = service_id >> IP_PORT_BITS;

	return space == RDMA_PS_TCP || space == RDMA_PS_UDP ||
	       space == RDMA_PS_IB || space == RDMA_PS_IPOIB;
}

/* Returns NULL if the message has no IP header. */
static const struct cm_ip_header *ip_header_in(const struct cm_msg *msg)
{
	const struct cm_ip_header *header = msg->data;

	if (!cm_msg_is_opening(msg) || !is_ip_service(msg->service_id) ||
	    msg->data_len < sizeof(*header))
		return NULL;
	return !header->cm_version &&
	       (header->ip_version >> 4 == 4 || header->ip_version >> 4 == 6) ?
	       header : NULL;
}

/* Returns NULL without an IP header or without memory. The id then shows its GIDs. */
struct cm_ip_header *cm_ip_header_copy(const struct cm_msg *request)
{
	const struct cm_ip_header *header = ip_header_in(request);

	return header ? kmemdup(header, sizeof(*header), GFP_ATOMIC | __GFP_NOWARN) :
			NULL;
}

void cm_ip_header_address(const struct cm_ip_header *header, bool source, struct in6_addr *ip)
{
	*ip = source ? header->source : header->destination;
	if (header->ip_version >> 4 == 4)
		ipv6_addr_set_v4mapped(ip->s6_addr32[3], ip);
}

void cm_endpoints_set_ips(struct cm_endpoints *endpoints, const struct cm_ip_header *header,
			  bool passive)
{
	struct cm_endpoint *caller = passive ? &endpoints->remote : &endpoints->local;
	struct cm_endpoint *callee = passive ? &endpoints->local : &endpoints->remote;

	if (!header)
		return;
	cm_ip_header_address(header, true, &caller->ip);
	cm_ip_header_address(header, false, &callee->ip);
	caller->ip_port = be16_to_cpu(header->source_port);
	callee->ip_port = lower_16_bits(endpoints->service_id);
	caller->has_ip = true;
	callee->has_ip = true;
	caller->has_ip_port = true;
	callee->has_ip_port = true;
}

void cm_endpoints_from_message(struct cm_endpoints *endpoints, const struct cm_msg *msg,
			       bool inbound)
{
	struct cm_endpoint *sender = inbound ? &endpoints->remote : &endpoints->local;
	struct cm_endpoint *receiver = inbound ? &endpoints->local : &endpoints->remote;

	endpoints->service_id = msg->service_id;
	endpoints->pkey = msg->pkey;
	sender->id = msg->local_id;
	receiver->id = msg->remote_id;
	if (msg->type == CM_MSG_REQ || msg->type == CM_MSG_REP) {
		sender->qpn = msg->qpn;
		sender->guid = msg->ca_guid;
	}
	cm_endpoints_set_ips(endpoints, ip_header_in(msg), inbound);
}

/* Late copies and crossed messages are the normal course of the protocol. */
bool cm_cause_is_harmless(enum cm_cause cause)
{
	static_assert(BITS_PER_TYPE(u32) >= CM_CAUSES);

	return BIT(cause) & (BIT(CM_CAUSE_NONE) | BIT(CM_CAUSE_DUPLICATE) |
			     BIT(CM_CAUSE_NO_CONNECTION) | BIT(CM_CAUSE_WRONG_STATE) |
			     BIT(CM_CAUSE_OLD_TRANSACTION) | BIT(CM_CAUSE_CROSSED) |
			     BIT(CM_CAUSE_PEER_NOT_READY));
}

bool cm_msg_is_refusal(const struct cm_msg *msg)
{
	return msg->type == CM_MSG_REJ ||
	       ((msg->type == CM_MSG_SIDR_REP || msg->type == CM_MSG_APR) &&
		msg->reason);
}

void cm_report_set_refusal(struct cm_report *report, const struct cm_msg *answer)
{
	if (!cm_msg_is_refusal(answer))
		return;
	report->refused = true;
	report->answer = answer->type;
	report->reason = answer->reason;
}

void cm_report_publish(const struct cm_report *report)
{
	if (!cm_is_observed())
		return;
	cm_trace(report);
	cm_feed_add(CM_FEED_EVENTS, report, 0, NULL, 0);
}

/* @history is that of the id that has failed, or NULL. */
void cm_report_failure(struct cm_report *report, const struct cm_history *history)
{
	report->event = CM_DIAG_FAILED;
	cm_failure_add(report, history);
	cm_report_publish(report);
}
