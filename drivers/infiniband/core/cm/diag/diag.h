/* SPDX-License-Identifier: GPL-2.0 */
/* What operators are told: histories, failures, tracepoints and netlink. */
#ifndef CM_DIAG_H
#define CM_DIAG_H

#include <linux/in6.h>
#include <linux/module.h>

#include "../id.h"

/* The addresses in a REQ or SIDR_REQ for an IP service (IBA annex A11) */
struct cm_ip_header {
	u8 cm_version;
	u8 ip_version;			/* in the high half */
	__be16 source_port;
	struct in6_addr source;		/* IPv4 takes the last four bytes */
	struct in6_addr destination;
};

/* Whatever is not known is zero. */
struct cm_end {
	union ib_gid gid;
	struct in6_addr ip;		/* IPv4 is mapped */
	u64 guid;
	u32 lid;
	u32 id;
	u32 qpn;
	u16 ip_port;
};

/* Who talks to whom. It points to nothing, so it may outlive them. */
struct cm_ends {
	char device[IB_DEVICE_NAME_MAX];
	u64 service_id;
	u32 port;
	u16 pkey;
	bool has_ip;
	struct cm_end local;
	struct cm_end remote;
};

/* A fact, with all that there is to say about it */
struct cm_report {
	struct cm_ends ends;
	enum cm_fact fact;
	enum cm_msg_type msg;		/* CM_MSG_TYPES for none */
	bool inbound;			/* the peer has sent @msg */
	enum cm_cause cause;
	bool refused;			/* by an @answer with a @reason */
	enum cm_msg_type answer;
	u16 reason;
	int error;
	enum cm_state old_state, state;	/* of CM_FACT_STATE */
};

/* Looking up a handler's module is slow, and most ids have the last one's. */
struct cm_owner {
	ib_cm_handler handler;
	char name[MODULE_NAME_LEN];	/* empty if it is in none */
};

/* Failures that differ only in their ids and IP source ports count as one. */
struct cm_failure {
	struct cm_report report;	/* of the latest, like its history */
	struct cm_history history;
	struct cm_owner owner;
	u64 count;
	ktime_t first, latest;		/* real time */
};

/* Enabled tracepoints, and the netlink group of events */
extern atomic_t cm_observers;
extern bool cm_capturing;

/* ends.c */
struct cm_ip_header *cm_ip_header_copy(const struct cm_msg *request);
void cm_ends_of_port(struct cm_ends *ends, const struct cm_port *port);
void cm_ends_of_id(struct cm_ends *ends, const struct cm_id *id);
void cm_ends_of_packet(struct cm_ends *ends, const struct cm_packet *pkt);
void cm_ends_of_buffer(struct cm_ends *ends, const struct ib_mad_send_buf *buf);
void cm_ends_of_call(struct cm_ends *ends, const struct cm_id *id,
		     const struct cm_msg *request, struct sa_path_rec *rec);
void cm_owner_set(struct cm_owner *owner, ib_cm_handler handler);

/* record.c */
void cm_record_step(struct cm_id *id, struct cm_job *job, enum cm_state before);
void cm_record_unsent(struct cm_id *id, enum cm_msg_type msg, int error);
void cm_record_call(struct cm_id *id, struct cm_job *job, struct sa_path_rec *rec,
		    enum cm_cause cause, int error);
void cm_record_packet(struct cm_packet *pkt, enum cm_cause cause,
		      const struct cm_msg *answer);
void cm_record_lost_send(const struct ib_mad_send_buf *buf, int error);

/* failures.c */
void cm_failure_add(const struct cm_report *report, const struct cm_id *id);
struct cm_failure *cm_failures_copy(unsigned int *count);
void cm_failures_exit(void);

/* trace.c */
void cm_trace(const struct cm_report *report);

/* monitor.c */
void cm_monitor_event(const struct cm_report *report);
void cm_capture_sent(const struct ib_mad_send_buf *buf);
void cm_capture_received(const struct cm_packet *pkt, size_t len);

/* netlink.c */
int cm_netlink_init(void);
void cm_netlink_exit(void);

#endif /* CM_DIAG_H */
