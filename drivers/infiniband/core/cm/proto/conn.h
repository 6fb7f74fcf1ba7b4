/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The CM protocol is a pure function: (connection, input, time) -> effects.
 *
 * Nothing in this folder locks, allocates, reads a clock or does I/O, so the same files
 * run in the module and in a user program.
 */
#ifndef CM_PROTO_CONN_H
#define CM_PROTO_CONN_H

#include <linux/bits.h>
#include <linux/rbtree.h>
#include <linux/types.h>

#include "probe.h"
#include "window.h"
#include "wire.h"

struct cm_liveness;
struct cm_recovery;

/* The states of enum ib_cm_state come first, with the same values. */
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
	/* These four are established too. Their order is that of enum ib_cm_lap_state. */
	CM_LAP_SENT,
	CM_LAP_RCVD,
	CM_MRA_LAP_SENT,
	CM_MRA_LAP_RCVD,
	/* In these two our DREQ is unanswered, while the consumer sees DREQ_RCVD or TIMEWAIT. */
	CM_ABORT_SENT,
	CM_LAST_ACK,
	CM_LINGERING,		/* destroyed, with a DREQ that is unanswered */
	CM_DESTROYED,
	CM_STATES
};

/* In a set of states named _OUT we wait for the peer, and in one named _IN it waits for us. */
#define S_IDLE		BIT(CM_IDLE)
#define S_LISTEN	BIT(CM_LISTEN)
#define S_LINGERING	BIT(CM_LINGERING)
#define S_DESTROYED	BIT(CM_DESTROYED)
#define S_REQ_OUT	(BIT(CM_REQ_SENT) | BIT(CM_MRA_REQ_RCVD))
#define S_REQ_IN	(BIT(CM_REQ_RCVD) | BIT(CM_MRA_REQ_SENT))
#define S_REP_OUT	(BIT(CM_REP_SENT) | BIT(CM_MRA_REP_RCVD))
#define S_REP_IN	(BIT(CM_REP_RCVD) | BIT(CM_MRA_REP_SENT))
#define S_STEADY	BIT(CM_ESTABLISHED)	/* with no LAP under way */
#define S_LAP_OUT	(BIT(CM_LAP_SENT) | BIT(CM_MRA_LAP_RCVD))
#define S_LAP_IN	(BIT(CM_LAP_RCVD) | BIT(CM_MRA_LAP_SENT))
#define S_ABORTING	(BIT(CM_ABORT_SENT) | BIT(CM_LAST_ACK))
#define S_DREQ_OUT	(BIT(CM_DREQ_SENT) | S_ABORTING)
#define S_DREQ_IN	BIT(CM_DREQ_RCVD)
#define S_TIMEWAIT	BIT(CM_TIMEWAIT)
#define S_SIDR_OUT	BIT(CM_SIDR_REQ_SENT)
#define S_SIDR_IN	BIT(CM_SIDR_REQ_RCVD)

/* The consumer has destroyed the id. */
#define S_GONE		(S_LINGERING | S_DESTROYED)
/* The id has no remote end. */
#define S_INERT		(S_IDLE | S_LISTEN | S_DESTROYED)
/* The id has no remote end, or none that a consumer knows of. */
#define S_UNUSED	(S_INERT | S_LINGERING)
#define S_SIDR		(S_SIDR_OUT | S_SIDR_IN)
#define S_REQ		(S_REQ_OUT | S_REQ_IN)
#define S_REP		(S_REP_OUT | S_REP_IN)
#define S_LAP		(S_LAP_OUT | S_LAP_IN)
#define S_ESTABLISHED	(S_STEADY | S_LAP)
#define S_DISCONNECT	(S_DREQ_OUT | S_DREQ_IN | S_TIMEWAIT)
#define S_CONNECTION	(S_REQ | S_REP | S_ESTABLISHED | S_DISCONNECT)
/* These states have an unanswered request. The window holds back no reply and no DREQ. */
#define S_PACED		(S_REQ_OUT | S_SIDR_OUT)
#define S_WAITING	(S_PACED | S_REP_OUT | S_LAP_OUT | S_DREQ_OUT | S_LINGERING)
#define S_NOT_WAITING	(S_INERT | S_SIDR_IN | S_REQ_IN | S_REP_IN | \
			 S_STEADY | S_LAP_IN | S_DREQ_IN)

enum cm_input_type {
	/* The consumer's calls cause these. */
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
	CM_IN_SEND_LAP,
	CM_IN_SEND_APR,
	CM_IN_ESTABLISH,
	CM_IN_MIGRATE,
	CM_IN_FORGET,
	CM_IN_LINGER,		/* what cm_step() may make of CM_IN_DESTROY */
	CM_IN_DESTROY,
	/* These two follow the consumer's progress with a LAP. */
	CM_IN_LAP_DELIVERED,
	CM_IN_LAP_LOADED,
	/* The CM raises these by itself. */
	CM_IN_NEW_REQ,
	CM_IN_NEW_SIDR_REQ,
	CM_IN_STALE,
	CM_IN_SENT_LATE,
	CM_IN_SEND_FAILED,
	CM_IN_RELEASE,
	CM_IN_RECOVER,
	CM_IN_DEVICE_GONE,
	CM_IN_FENCE,
	CM_IN_TEST,
	CM_IN_CHECK,
	/* The second of these follows the first, with no other input in between. */
	CM_IN_ABORT,
	CM_IN_ABORT_PEER,
	/* cm_step() turns CM_IN_MESSAGE into one of these. */
	CM_IN_RX_DUP_REQ,
	CM_IN_RX_MRA_REQ,
	CM_IN_RX_MRA_REP,
	CM_IN_RX_MRA_LAP,
	CM_IN_RX_REJ,
	CM_IN_RX_REJ_STALE,
	CM_IN_RX_REJ_TOO_SOON,
	CM_IN_RX_REJ_QPN_BUSY,
	CM_IN_RX_QUERY_REJ,
	CM_IN_RX_CHECK_ANSWER,
	CM_IN_RX_FORGOTTEN,
	CM_IN_RX_REP,
	CM_IN_RX_RTU,
	CM_IN_RX_DREQ,
	CM_IN_RX_DREP,
	CM_IN_RX_FENCE_DREP,
	CM_IN_RX_DUP_SIDR_REQ,
	CM_IN_RX_SIDR_REP,
	CM_IN_RX_LAP,
	CM_IN_RX_DUP_LAP,
	CM_IN_RX_BAD_LAP,
	CM_IN_RX_APR,
	/* cm_step() turns CM_IN_CROSSING_REQ into one of these. */
	CM_IN_RX_WINNING_REQ,
	CM_IN_RX_LOSING_REQ,
	CM_IN_RX_OWN_REQ,
	/* cm_step() turns CM_IN_TIMER into one of these, or into CM_IN_RELEASE. */
	CM_IN_WAIT,
	CM_IN_EARLY_RETRY,
	CM_IN_RETRY,
	CM_IN_EXPIRE,
	CM_INPUTS,

	CM_IN_MESSAGE = CM_INPUTS,
	CM_IN_CROSSING_REQ,	/* from the peer of a peer-to-peer REQ */
	CM_IN_TIMER,
};

/* Sets of inputs are kept in a u64. */
static_assert(CM_IN_TIMER < 64);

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
	CM_EV_LAP_ERROR,
	CM_EV_LAP_RECEIVED,
	CM_EV_APR_RECEIVED,
	CM_EV_SIDR_REQ_ERROR,
	CM_EV_SIDR_REQ_RECEIVED,
	CM_EV_SIDR_REP_RECEIVED,
	CM_EVENT_TYPES
};

/* A cause says why an input did not have its usual effect. */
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
	CM_CAUSE_CROSSED,
	CM_CAUSE_PEER_NOT_READY,
	/* These say why a request has failed, if no received message is at fault. */
	CM_CAUSE_TIMEOUT,
	CM_CAUSE_PEER_REJECTED,
	CM_CAUSE_CONSUMER_REJECTED,
	CM_CAUSE_HANDLER_FAILED,
	CM_CAUSE_ID_DESTROYED,
	CM_CAUSE_SEND_FAILED,
	CM_CAUSE_NO_PATH,
	/* These concern a peer, or say why the CM has closed a connection. */
	CM_CAUSE_UNREACHABLE,
	CM_CAUSE_FORGOTTEN,
	CM_CAUSE_KEEPALIVE_TIMEOUT,
	CM_CAUSE_CLOSED_BY_ADMIN,
	CM_CAUSES
};

enum cm_send {
	CM_SEND_NOTHING,
	/* These go along the connection's path. */
	CM_SEND_ONCE,
	CM_SEND_REQUEST,	/* and keep it while cm_conn_awaits_answer() */
	CM_SEND_LATER,		/* only keep it */
	CM_SEND_HELD,		/* the kept request, for the first time */
	CM_SEND_REPEAT,		/* the kept request again */
	CM_SEND_PROBE,		/* If it cannot go, it counts as lost. */
	CM_SEND_QUERY,		/* about the kept request */
	/* An answer goes back to where the input came from. */
	CM_SEND_ANSWER,
};

/* A connection has a primary path, and may have an alternate and a proposal. */
enum cm_path_change {
	CM_PATHS_STAY,
	CM_PATHS_NEW,		/* the input's primary and alternate */
	CM_PATHS_PROPOSE,	/* the input's alternate is the proposal */
	CM_PATHS_AGREE,		/* the proposal becomes the alternate */
	CM_PATHS_MIGRATE,	/* the alternate becomes the primary */
	CM_PATHS_MIGRATE_EARLY,	/* the proposal becomes the primary */
};

/* A consumer's data for an MRA, RTU, DREP or APR is saved, so that we can repeat the message. */
struct cm_saved {
	u8 data_len;
	u8 info_len;
	u8 bytes[];		/* the data, then the information */
};

/*
 * An unanswered request goes down this list, and may skip phases. Only QPN_WAIT
 * leads back, to the phase that it came from.
 */
enum cm_retry_phase {
	CM_RETRY_NONE,
	CM_RETRY_HELD,		/* It waits for a slot, and no copy has been sent. */
	CM_RETRY_SENT,		/* It is repeated as each interval ends, and perhaps sooner. */
	CM_RETRY_QPN_WAIT,	/* The peer has yet to close the QPN's old connection. */
	CM_RETRY_MRA_DEFERRED,	/* An extra copy drew an MRA, whose wait comes last. */
	CM_RETRY_MRA_WAIT,	/* An MRA has stretched the intervals. */
};

enum cm_copy_kind {
	CM_COPY_FIRST,
	CM_COPY_REPEAT,		/* It ends an interval, and costs a retry. */
	CM_COPY_EXTRA,		/* The stock module would not send it. */
};

/* Recovery looks after a request while it may be repeated early. */
enum cm_watch {
	CM_WATCH_NONE,
	CM_WATCH_FIRST,
	CM_WATCH_REPEATED,
	CM_WATCHES
};

/* An unanswered request keeps its progress here. Times are in ns. */
struct cm_retry {
	u64 interval_end;
	u64 sent_at;		/* of the latest copy */
	u64 silent_from;	/* the first copy, or the end of an MRA's wait */
	u32 interval_ms;
	u32 number;		/* of the latest copy, in the peer's recovery */
	u32 first_number;	/* 0 if that was another peer's */
	u32 slot;		/* of the first copy, or 0 */
	/* If it is not 0, a fence follows the first copy, with so many slots in use. */
	u16 fence_ahead;
	u8 phase:4;		/* enum cm_retry_phase */
	u8 last_copy:4;		/* enum cm_copy_kind */
	u8 watch:2;		/* enum cm_watch */
	u8 lane:3;
	u8 queries:3;		/* since the latest copy */
	u8 retries_left;
	u8 early_copies;	/* in this interval */
	u8 early_rejs;		/* that those have drawn, and we have ignored */
	u8 replays;		/* copies on demand */
};

/* A connection may be copied, to try a step and discard the result. */
struct cm_conn {
	u64 tid;		/* that our replies carry */
	u64 service_id;
	u64 remote_guid;	/* or what stands in for it, unless @has_guid */
	u64 deadline;		/* of the next CM_IN_TIMER, in ns; 0 for none */
	struct cm_retry retry;
	/* This comes from an input, and must last until a step replaces it. */
	const struct cm_saved *saved;
	u32 local_id;
	u32 remote_id;
	u32 local_qpn;
	u32 remote_qpn;
	u32 local_psn;
	u32 remote_psn;
	u32 interval_ms;	/* between repeats */
	u32 request_digest;	/* of the peer's REQ or SIDR_REQ */
	u32 lap_digest;		/* of its latest LAP, if @has_peer_lap */
	u16 attempts;		/* REQs, SIDR_REQs and LAPs sent on this id */
	u16 pkey;
	u8 state;		/* enum cm_state */
	u8 transport;		/* enum cm_transport */
	u8 mtu;
	u8 responder_resources;
	u8 initiator_depth;
	u8 retry_count;
	u8 rnr_retry_count;
	u8 ack_timeout;		/* of the primary path */
	u8 alt_ack_timeout;	/* 0 without an alternate path */
	u8 new_ack_timeout;	/* of the path that a LAP proposes */
	u8 peer_ack_delay;
	u8 own_timeout;		/* how long we wait for the peer's answers */
	u8 peer_timeout;	/* how long the requester waits for our answer */
	u8 service_timeout;	/* of our MRA */
	u8 max_retries;
	u8 saved_type;		/* enum cm_msg_type */
	u8 apr_status;		/* of our latest APR */
	bool passive:1;
	bool has_guid:1;
	bool peer_to_peer:1;
	bool reuses_qpn:1;	/* of one of the peer's closings */
	bool has_queried:1;	/* in any attempt */
	bool disowned:1;	/* by the peer's answer to a check */
	bool doubles_rtu:1;
	bool rearms:1;		/* there has been a LAP or a migration */
	bool has_peer_lap:1;
	bool proposal_reported:1;
	bool proposal_loaded:1;	/* into the QP, ahead of our APR */
};

/* The protocol needs these values of the port that a connection's messages leave from. */
struct cm_local {
	u64 ca_guid;
	u32 hi_tid;
	u8 ack_delay;
};

struct cm_input {
	enum cm_input_type type;
	u64 now;			/* in ns, from a monotonic clock */
	const struct cm_local *local;
	struct cm_settings settings;
	/*
	 * These four are the peer's, and the step updates the first three. They are needed
	 * only if cm_step_uses_peer(), and always or never for one connection.
	 */
	struct cm_window *window;
	struct cm_recovery *recovery;
	struct cm_liveness *liveness;
	const struct rb_root *closings;
	/* The message is the one that arrived, or the consumer's part of the one to send. */
	const struct cm_msg *msg;
	const struct cm_saved *saved;	/* a lasting copy of its data, or NULL */
	u32 digest;			/* of a received request's bytes */
	u32 timeout_ms;			/* of CM_IN_SEND_SIDR_REQ */
	u32 nr_closings;		/* on this host, for CM_IN_DESTROY */
	bool peer_to_peer;		/* of CM_IN_SEND_REQ */
	bool copy_pending;		/* The latest copy has yet to leave. */
	bool delay;			/* CM_IN_SEND_MRA: await a duplicate */
};

struct cm_effects {
	int error;		/* a refused call, which changed nothing */
	enum cm_cause cause;
	enum cm_event_type event;
	enum cm_send send;
	bool twice;		/* with CM_SEND_ONCE */
	enum cm_path_change paths;
	/* The peer's request is finished: recognise copies for this long. */
	u32 remember_ms;
	struct cm_msg msg;	/* unless it is the kept request */
};

void cm_step(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx);
bool cm_step_unsent(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx);
void cm_refuse(const struct cm_msg *msg, enum cm_cause cause,
	       const struct cm_settings *settings, struct cm_effects *fx);
const struct cm_msg *cm_answer_to_remember(const struct cm_effects *fx);
bool cm_msg_is_for(const struct cm_conn *conn, const struct cm_msg *msg);

static inline void cm_conn_init(struct cm_conn *conn, u32 local_id)
{
	*conn = (struct cm_conn){ .state = CM_IDLE, .local_id = local_id };
}

/* Returns true if the caller must encode fx->msg and send it along the connection's path. */
static inline bool cm_sends_new_message(const struct cm_effects *fx)
{
	return fx->send == CM_SEND_ONCE || fx->send == CM_SEND_REQUEST ||
	       fx->send == CM_SEND_LATER;
}

static inline bool cm_conn_awaits_answer(const struct cm_conn *conn)
{
	return BIT(conn->state) & S_WAITING;
}

static inline bool cm_conn_sent_extra(const struct cm_conn *conn)
{
	return conn->retry.last_copy == CM_COPY_EXTRA;
}

/* A held request gets CM_IN_RELEASE when its turn comes in an open window. */
static inline bool cm_conn_awaits_slot(const struct cm_conn *conn)
{
	return conn->retry.phase == CM_RETRY_HELD;
}

static inline bool cm_step_uses_peer(const struct cm_conn *conn, const struct cm_input *in)
{
	const u64 requests = BIT_ULL(CM_IN_SEND_REQ) | BIT_ULL(CM_IN_SEND_REP) |
			     BIT_ULL(CM_IN_SEND_DREQ) | BIT_ULL(CM_IN_SEND_LAP) |
			     BIT_ULL(CM_IN_SEND_SIDR_REQ) | BIT_ULL(CM_IN_STALE) |
			     BIT_ULL(CM_IN_FENCE) | BIT_ULL(CM_IN_TEST) | BIT_ULL(CM_IN_CHECK) |
			     BIT_ULL(CM_IN_ABORT_PEER);

	return cm_conn_awaits_answer(conn) || BIT_ULL(in->type) & requests ||
	       (in->type == CM_IN_MESSAGE && cm_msg_answers_probe(in->msg)) ||
	       (in->type == CM_IN_DESTROY && BIT(conn->state) & S_ESTABLISHED);
}

/* While this holds, a REQ from the same peer for the same service crosses with ours. */
static inline bool cm_conn_may_cross(const struct cm_conn *conn)
{
	return conn->peer_to_peer && BIT(conn->state) & S_REQ_OUT;
}

/* Until it answers a LAP, a consumer's QP attributes have the proposed path. */
static inline bool cm_conn_has_proposal(const struct cm_conn *conn)
{
	return BIT(conn->state) & S_LAP_IN && conn->proposal_reported &&
	       conn->new_ack_timeout;
}

/* While this holds, no other connection may have the same remote id or QP. */
static inline bool cm_conn_knows_peer(const struct cm_conn *conn)
{
	return BIT(conn->state) & (S_REQ_IN | S_REP | S_ESTABLISHED |
				   S_DREQ_OUT | S_DREQ_IN | S_SIDR_IN);
}

/* Moving a QP to INIT takes nothing from the peer, unlike RTR and RTS. */
static inline bool cm_conn_has_qp_attr(const struct cm_conn *conn, bool init_only)
{
	return BIT(conn->state) & (S_REQ_IN | S_REP | S_ESTABLISHED |
				   (init_only ? S_REQ_OUT : 0));
}

/* Returns the local id that a message is for, unless cm_msg_names_sender(). */
static inline u32 cm_msg_addressee(const struct cm_msg *msg)
{
	return cm_msg_answers_fence(msg) || cm_msg_answers_check(msg) ? (u32)msg->tid :
									msg->remote_id;
}

/* Returns true for the requests that can make a new id. */
static inline bool cm_msg_is_opening(const struct cm_msg *msg)
{
	return msg->type == CM_MSG_REQ || msg->type == CM_MSG_SIDR_REQ;
}

/* Returns true if the connection must be found by cm_msg_sender() and @msg->local_id. */
static inline bool cm_msg_names_sender(const struct cm_msg *msg)
{
	return cm_msg_is_opening(msg) ||
	       (msg->type == CM_MSG_REJ && msg->reason == CM_REJ_TIMEOUT);
}

#endif /* CM_PROTO_CONN_H */
