/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The CM protocol as a pure function: (connection, input, time) -> effects.
 *
 * Nothing in this folder locks, allocates, reads a clock or does I/O, so the
 * same files run in the module and in a user program.
 */
#ifndef CM_PROTO_CONN_H
#define CM_PROTO_CONN_H

#include <linux/bits.h>
#include <linux/types.h>

#include "wire.h"

/* enum ib_cm_state, then the states that no consumer sees */
enum cm_state {
	CM_IDLE,
	CM_LISTEN,
	CM_REQ_SENT,
	CM_REQ_RCVD,
	CM_MRA_REQ_SENT,
	CM_MRA_REQ_RCVD,
	CM_REP_SENT,
	CM_REP_RCVD,
	CM_MRA_REP_SENT,
	CM_MRA_REP_RCVD,
	CM_ESTABLISHED,
	CM_DREQ_SENT,
	CM_DREQ_RCVD,
	CM_TIMEWAIT,
	CM_SIDR_REQ_SENT,
	CM_SIDR_REQ_RCVD,
	CM_DESTROYED,
	CM_STATES
};

/* Sets of states. _OUT: we wait for the peer. _IN: it waits for us. */
#define S_IDLE		BIT(CM_IDLE)
#define S_LISTEN	BIT(CM_LISTEN)
#define S_DESTROYED	BIT(CM_DESTROYED)
#define S_REQ_OUT	(BIT(CM_REQ_SENT) | BIT(CM_MRA_REQ_RCVD))
#define S_REQ_IN	(BIT(CM_REQ_RCVD) | BIT(CM_MRA_REQ_SENT))
#define S_REP_OUT	(BIT(CM_REP_SENT) | BIT(CM_MRA_REP_RCVD))
#define S_REP_IN	(BIT(CM_REP_RCVD) | BIT(CM_MRA_REP_SENT))
#define S_ESTABLISHED	BIT(CM_ESTABLISHED)
#define S_DREQ_OUT	BIT(CM_DREQ_SENT)
#define S_DREQ_IN	BIT(CM_DREQ_RCVD)
#define S_TIMEWAIT	BIT(CM_TIMEWAIT)
#define S_SIDR_OUT	BIT(CM_SIDR_REQ_SENT)
#define S_SIDR_IN	BIT(CM_SIDR_REQ_RCVD)

#define S_UNUSED	(S_IDLE | S_LISTEN | S_DESTROYED)
#define S_SIDR		(S_SIDR_OUT | S_SIDR_IN)
#define S_REQ		(S_REQ_OUT | S_REQ_IN)
#define S_REP		(S_REP_OUT | S_REP_IN)
#define S_CLOSING	(S_DREQ_OUT | S_DREQ_IN | S_TIMEWAIT)
#define S_CONNECTION	(S_REQ | S_REP | S_ESTABLISHED | S_CLOSING)

/* enum ib_cm_lap_state */
enum cm_lap_state {
	CM_LAP_UNINIT,
	CM_LAP_IDLE,
	CM_LAP_SENT,
	CM_LAP_RCVD,
	CM_MRA_LAP_SENT,
	CM_MRA_LAP_RCVD,
	CM_LAP_STATES
};

enum cm_input_type {
	/* The consumer's calls */
	CM_IN_LISTEN,
	CM_IN_SEND_REQ,
	CM_IN_SEND_REP,
	CM_IN_SEND_RTU,
	CM_IN_SEND_MRA,
	CM_IN_SEND_REJ,
	CM_IN_SEND_DREQ,
	CM_IN_SEND_DREP,
	CM_IN_SEND_SIDR_REQ,
	CM_IN_SEND_SIDR_REP,
	CM_IN_ESTABLISH,
	CM_IN_MIGRATE,
	CM_IN_FORGET,
	CM_IN_DESTROY,
	/* What the CM finds out by itself */
	CM_IN_NEW_REQ,
	CM_IN_NEW_SIDR_REQ,
	CM_IN_STALE,
	CM_IN_SEND_FAILED,
	/* What cm_step() makes of CM_IN_MESSAGE */
	CM_IN_RX_DUP_REQ,
	CM_IN_RX_MRA_REQ,
	CM_IN_RX_MRA_REP,
	CM_IN_RX_MRA_LAP,
	CM_IN_RX_REJ,
	CM_IN_RX_REJ_STALE,
	CM_IN_RX_REP,
	CM_IN_RX_RTU,
	CM_IN_RX_DREQ,
	CM_IN_RX_DREP,
	CM_IN_RX_DUP_SIDR_REQ,
	CM_IN_RX_SIDR_REP,
	CM_IN_RX_LAP,
	CM_IN_RX_DUP_LAP,
	CM_IN_RX_APR,
	/* What cm_step() makes of CM_IN_TIMER */
	CM_IN_RETRY,
	CM_IN_EXPIRE,
	CM_INPUTS,

	CM_IN_MESSAGE = CM_INPUTS,
	CM_IN_TIMER,
};

enum cm_event_type {
	CM_EV_NONE,
	CM_EV_REQ_ERROR,
	CM_EV_REQ_RECEIVED,
	CM_EV_REP_ERROR,
	CM_EV_REP_RECEIVED,
	CM_EV_RTU_RECEIVED,
	CM_EV_USER_ESTABLISHED,
	CM_EV_DREQ_ERROR,
	CM_EV_DREQ_RECEIVED,
	CM_EV_DREP_RECEIVED,
	CM_EV_TIMEWAIT_EXIT,
	CM_EV_MRA_RECEIVED,
	CM_EV_REJ_RECEIVED,
	CM_EV_LAP_RECEIVED,
	CM_EV_SIDR_REQ_ERROR,
	CM_EV_SIDR_REQ_RECEIVED,
	CM_EV_SIDR_REP_RECEIVED,
	CM_EVENT_TYPES
};

/* Why an input did not have its usual effect */
enum cm_cause {
	CM_CAUSE_NONE,
	CM_CAUSE_DUPLICATE,
	CM_CAUSE_MALFORMED,
	CM_CAUSE_FOREIGN_SOURCE,
	CM_CAUSE_NO_CONNECTION,
	CM_CAUSE_WRONG_STATE,
	CM_CAUSE_WRONG_QPN,
	CM_CAUSE_OLD_TRANSACTION,
	CM_CAUSE_UNSUPPORTED,
	CM_CAUSE_NO_ROUTE,
	CM_CAUSE_STALE,
	CM_CAUSE_NO_LISTENER,
	CM_CAUSE_BAD_GID,
	CM_CAUSE_BAD_PKEY,
	CM_CAUSE_BAD_ALT_PATH,
	CM_CAUSE_BACKLOG_FULL,
	CM_CAUSE_NO_MEMORY,
	CM_CAUSES
};

enum cm_send {
	CM_SEND_NOTHING,
	/* Along the connection's path */
	CM_SEND_ONCE,
	CM_SEND_REQUEST,	/* and keep it while cm_conn_awaits_answer() */
	CM_SEND_REPEAT,		/* the kept request */
	/* Back to where the input came from */
	CM_SEND_ANSWER,
};

/* A connection may be copied, to try a step and discard the result. */
struct cm_conn {
	u64 tid;		/* that our replies carry */
	u64 service_id;
	u64 remote_guid;
	u64 deadline;		/* of the next CM_IN_TIMER, in ns; 0 for none */
	/*
	 * Private data of the last MRA, RTU or DREP, for repeating it. This is
	 * the input's pointer: its memory must last until a step replaces it.
	 */
	const void *saved_data;
	u32 local_id;
	u32 remote_id;
	u32 local_qpn;
	u32 remote_qpn;
	u32 local_psn;
	u32 remote_psn;
	u32 interval_ms;	/* between repeats */
	u16 attempts;		/* REQs and SIDR_REQs sent on this id */
	u16 pkey;
	u8 state;		/* enum cm_state */
	u8 lap_state;		/* enum cm_lap_state */
	u8 transport;		/* enum cm_transport */
	u8 mtu;
	u8 responder_resources;
	u8 initiator_depth;
	u8 retry_count;
	u8 rnr_retry_count;
	u8 ack_timeout;		/* of the primary path */
	u8 alt_ack_timeout;	/* 0 without an alternate path */
	u8 peer_timeout;	/* how long the requester waits for our answer */
	u8 service_timeout;	/* of our MRA */
	u8 max_retries;
	u8 retries_left;
	u8 saved_type;		/* enum cm_msg_type */
	u8 saved_len;
	bool passive;
	bool mra_honoured;	/* since the last copy of the request */
};

/* The port that a connection's messages leave from */
struct cm_local {
	u64 ca_guid;
	u32 hi_tid;
	u8 ack_delay;
};

struct cm_input {
	enum cm_input_type type;
	u64 now;			/* in ns, from a monotonic clock */
	const struct cm_local *local;
	/* What arrived, or the consumer's part of the message to send */
	const struct cm_msg *msg;
	u32 timeout_ms;			/* of CM_IN_SEND_SIDR_REQ */
	bool delay;			/* CM_IN_SEND_MRA: await a duplicate */
};

struct cm_effects {
	int error;		/* a refused call, which changed nothing */
	enum cm_cause cause;
	enum cm_event_type event;
	enum cm_send send;
	/* The peer's request is finished: recognise copies for this long. */
	u32 remember_ms;
	struct cm_msg msg;	/* for CM_SEND_ONCE, _REQUEST and _ANSWER */
};

void cm_step(struct cm_conn *conn, const struct cm_input *in,
	     struct cm_effects *fx);
bool cm_step_unsent(struct cm_conn *conn, const struct cm_input *in,
		    struct cm_effects *fx);
void cm_refuse(const struct cm_msg *msg, enum cm_cause cause,
	       struct cm_effects *fx);
bool cm_answer_to_remember(const struct cm_effects *fx, struct cm_msg *answer);
bool cm_msg_is_for(const struct cm_conn *conn, const struct cm_msg *msg);

static inline bool cm_conn_awaits_answer(const struct cm_conn *conn)
{
	return BIT(conn->state) &
	       (S_REQ_OUT | S_REP_OUT | S_DREQ_OUT | S_SIDR_OUT);
}

/* While true, no other connection may have the same remote id or QP. */
static inline bool cm_conn_knows_peer(const struct cm_conn *conn)
{
	return BIT(conn->state) & (S_REQ_IN | S_REP | S_ESTABLISHED |
				   S_DREQ_OUT | S_DREQ_IN | S_SIDR_IN);
}

/* Moving a QP to INIT takes nothing from the peer, unlike RTR and RTS. */
static inline bool cm_conn_has_qp_attr(const struct cm_conn *conn,
				       bool init_only)
{
	return BIT(conn->state) & (S_REQ_IN | S_REP | S_ESTABLISHED |
				   (init_only ? S_REQ_OUT : 0));
}

/* If true, ca_guid and local_id find the connection; otherwise remote_id. */
static inline bool cm_msg_names_sender(const struct cm_msg *msg)
{
	return msg->type == CM_MSG_REQ || msg->type == CM_MSG_SIDR_REQ ||
	       (msg->type == CM_MSG_REJ && msg->reason == CM_REJ_TIMEOUT);
}

#endif /* CM_PROTO_CONN_H */
