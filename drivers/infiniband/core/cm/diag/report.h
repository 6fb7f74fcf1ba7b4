/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_DIAG_REPORT_H
#define CM_DIAG_REPORT_H

#include <linux/in6.h>
#include <rdma/ib_cm.h>

#include "history.h"
#include "owner.h"
#include "proto/conn.h"

/* The private data of a REQ or SIDR_REQ for an IP service begins with this (IBA annex A11). */
struct cm_ip_header {
	u8 cm_version;
	u8 ip_version;			/* in the high half */
	__be16 source_port;
	struct in6_addr source;		/* IPv4 takes the last four bytes */
	struct in6_addr destination;
};

/* Whatever is not known is zero. */
struct cm_endpoint {
	union ib_gid gid;
	struct in6_addr ip;		/* IPv4 is mapped */
	u64 guid;
	u32 lid;
	u32 id;
	u32 qpn;
	u16 ip_port;
	bool has_ip, has_ip_port;
};

/* Endpoints say who talks to whom. They point to nothing, so they may outlive id and device. */
struct cm_endpoints {
	char device[IB_DEVICE_NAME_MAX];
	u64 service_id;
	u32 port;
	u16 pkey;
	struct cm_endpoint local;
	struct cm_endpoint remote;
};

/* A report describes one event in full. */
struct cm_report {
	struct cm_endpoints endpoints;
	struct cm_owner *owner;		/* or NULL. Whoever keeps a report takes a reference. */
	enum cm_diag_event event;
	enum cm_msg_type msg;		/* CM_MSG_TYPES for none */
	bool inbound;			/* the peer has sent @msg */
	enum cm_cause cause;
	bool refused;			/* by an @answer with a @reason */
	enum cm_msg_type answer;
	u16 reason;
	int error;
	enum cm_state old_state, state;	/* of CM_DIAG_STATE */
};

/* Each enabled tracepoint is an observer, and so is the netlink group of events. */
extern atomic_t cm_observers;

int cm_trace_start(void);
void cm_trace_stop(void);
void cm_ip_header_address(const struct cm_ip_header *header, bool source, struct in6_addr *ip);
struct cm_ip_header *cm_ip_header_copy(const struct cm_msg *request);
void cm_endpoints_set_ips(struct cm_endpoints *endpoints, const struct cm_ip_header *header,
			  bool passive);
void cm_endpoints_from_message(struct cm_endpoints *endpoints, const struct cm_msg *msg,
			       bool inbound);
bool cm_cause_is_harmless(enum cm_cause cause);
bool cm_msg_is_refusal(const struct cm_msg *msg);
void cm_report_set_refusal(struct cm_report *report, const struct cm_msg *answer);
void cm_report_publish(const struct cm_report *report);
void cm_report_failure(struct cm_report *report, const struct cm_history *history);

/* Returns what has become of a received message that has met with @cause. */
static inline enum cm_diag_event cm_diag_event_of(enum cm_cause cause)
{
	if (!cause)
		return CM_DIAG_RECEIVED;
	return cause == CM_CAUSE_DUPLICATE ? CM_DIAG_DUPLICATE : CM_DIAG_DROPPED;
}

static inline bool cm_is_observed(void)
{
	return unlikely(atomic_read(&cm_observers));
}

#endif /* CM_DIAG_REPORT_H */
