/* SPDX-License-Identifier: GPL-2.0 */
/* The protocol sees CM messages (IBA volume 1, chapter 12) as a plain struct in host order. */
#ifndef CM_PROTO_WIRE_H
#define CM_PROTO_WIRE_H

#include <linux/types.h>
#include <rdma/ib_mad.h>

#define CM_CLASS_VERSION	2
#define CM_MAD_SIZE		256
#define CM_MAX_INFO		72
#define CM_LID_PERMISSIVE	0xffff
/* The top bit of a P_Key only says whether its holder is a full member. */
#define CM_PARTITION_MASK	0x7fff

/* The types are in the order of their attribute ids. */
enum cm_msg_type {
	CM_MSG_REQ,
	CM_MSG_MRA,
	CM_MSG_REJ,
	CM_MSG_REP,
	CM_MSG_RTU,
	CM_MSG_DREQ,
	CM_MSG_DREP,
	CM_MSG_SIDR_REQ,
	CM_MSG_SIDR_REP,
	CM_MSG_LAP,
	CM_MSG_APR,
	CM_MSG_TYPES
};

/* A REJ or an MRA says which message it rejects or acknowledges. */
enum cm_subject {
	CM_ABOUT_REQ,
	CM_ABOUT_REP,
	CM_ABOUT_OTHER,
};

enum cm_transport {
	CM_TRANSPORT_RC,
	CM_TRANSPORT_UC,
	CM_TRANSPORT_XRC,
	CM_TRANSPORT_UNKNOWN,
};

/* The CM gives or acts on these reasons and statuses by itself. */
enum {
	CM_REJ_TIMEOUT = 4,
	CM_REJ_INVALID_COMM_ID = 6,
	CM_REJ_INVALID_SERVICE_ID = 8,
	CM_REJ_STALE_CONN = 10,
	CM_REJ_INVALID_GID = 12,
	CM_REJ_INVALID_ALT_GID = 18,
	CM_REJ_CONSUMER_DEFINED = 28,

	CM_SIDR_UNSUPPORTED = 1,
	CM_SIDR_REJECT = 2,

	CM_APR_SUCCESS = 0,
	CM_APR_INVALID_COMM_ID = 1,
	CM_APR_REJECT = 3,
	CM_APR_INVALID_QPN = 6,
	CM_APR_INVALID_GID = 8,
};

/* A REQ or a LAP carries its paths in this form. "Local" is the sender's side. */
struct cm_wire_path {
	union ib_gid local_gid;
	union ib_gid remote_gid;
	u32 flow_label;
	u16 local_lid;
	u16 remote_lid;
	u8 rate;
	u8 traffic_class;
	u8 hop_limit;
	u8 sl;
	u8 ack_timeout;
	u8 packet_life_time;	/* not on the wire: ack_timeout stands for it */
	bool subnet_local;
	bool present;
};

/*
 * One struct serves for all messages, and members that a type lacks are zero. "Local" is
 * the sender's side, and a SIDR request id is the requester's communication id.
 */
struct cm_msg {
	u64 tid;
	u64 service_id;
	u64 ca_guid;
	u64 source;		/* not on the wire: see cm_msg_sender() */
	const void *data;	/* private data */
	const void *info;	/* a REJ's ARI, or additional information */
	enum cm_msg_type type;
	u32 local_id;
	u32 remote_id;
	u32 qpn;		/* the receiver's in a DREQ or LAP */
	u32 eecn;		/* where a REP carries an XRC QPN */
	u32 qkey;
	u32 psn;
	u32 attr_mod;		/* ECE options */
	u32 vendor_id;		/* ECE vendor */
	u16 pkey;
	u16 reason;		/* or the status of a SIDR_REP or APR */
	u8 data_len;
	u8 info_len;
	u8 about;		/* enum cm_subject */
	u8 transport;		/* enum cm_transport */
	u8 mtu;
	u8 responder_resources;
	u8 initiator_depth;
	u8 local_timeout;	/* CM response timeouts */
	u8 remote_timeout;
	u8 service_timeout;
	u8 max_retries;		/* of CM messages */
	u8 retry_count;		/* of the QP's packets */
	u8 rnr_retry_count;
	u8 ack_delay;
	u8 failover;
	u8 flow_control;
	u8 srq;
	struct cm_wire_path primary;
	struct cm_wire_path alternate;
};

/* A SIDR_REQ has no GUID, and many VFs have 0: their address stands in for it. */
static inline u64 cm_msg_sender(const struct cm_msg *msg)
{
	return msg->ca_guid ?: msg->source;
}

enum cm_msg_type cm_mad_type(const void *mad);
bool cm_mad_is_get(const void *mad);
u16 cm_mad_reject_reason(const void *mad);
bool cm_msg_fits(const struct cm_msg *msg);
bool cm_msg_decode(struct cm_msg *msg, const void *mad, size_t len);
void cm_msg_encode(const struct cm_msg *msg, void *mad);

#endif /* CM_PROTO_WIRE_H */
