/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The generic netlink family of ib_cm. Anyone may dump the connections and
 * failures of their network namespace, without communication ids. All else needs
 * CAP_NET_ADMIN. Documentation/netlink/specs/ib_cm.yaml gives the attributes
 * of each message, and "make lint" holds this file to it.
 *
 * Commands and attributes are only ever appended, and a reader must skip those
 * it does not know. States, causes and the like travel as names, so that an old
 * reader can show a new one. An attribute that does not apply is left out.
 */
#ifndef _UAPI_RDMA_IB_CM_NETLINK_H
#define _UAPI_RDMA_IB_CM_NETLINK_H

#define IB_CM_NL_FAMILY		"ib_cm"
#define IB_CM_NL_VERSION	1
#define IB_CM_NL_GROUP_EVENTS	"events"
#define IB_CM_NL_GROUP_PACKETS	"packets"

/**
 * enum ib_cm_nl_command - Requests, and the messages that answer them
 * @IB_CM_NL_CMD_UNSPEC: Unused.
 * @IB_CM_NL_CMD_GET_CONNECTION: Dumps the ids. One that exists all through the
 *	dump comes exactly once. Given an ID, returns that one with its HISTORY.
 * @IB_CM_NL_CMD_GET_FAILURE: Dumps the recent failures, oldest first.
 * @IB_CM_NL_CMD_GET_PORT: Dumps each port's counters and connect times.
 * @IB_CM_NL_CMD_WATCH: Starts the messages of the GROUP that the caller has
 *	joined. They end with its last member. Returns the latest SEQUENCE.
 * @IB_CM_NL_CMD_EVENT: Sent to the group of events.
 * @IB_CM_NL_CMD_PACKET: Sent to the group of packets.
 * @IB_CM_NL_CMD_CLOSE: Disconnects the established connection that has the ID,
 *	and the REMOTE_ID if that is given. Any other gives ENOTCONN.
 * @IB_CM_NL_CMD_GET_PEER: Dumps each peer's counters and liveness.
 * @IB_CM_NL_CMD_GET_TIMES: Dumps the connect times of each peer, service and role.
 */
enum ib_cm_nl_command {
	IB_CM_NL_CMD_UNSPEC,
	IB_CM_NL_CMD_GET_CONNECTION,
	IB_CM_NL_CMD_GET_FAILURE,
	IB_CM_NL_CMD_GET_PORT,
	IB_CM_NL_CMD_WATCH,
	IB_CM_NL_CMD_EVENT,
	IB_CM_NL_CMD_PACKET,
	IB_CM_NL_CMD_CLOSE,
	IB_CM_NL_CMD_GET_PEER,
	IB_CM_NL_CMD_GET_TIMES,
};

/* One set for all messages and nests. Those marked "*" may come many times. */
enum ib_cm_nl_attr {
	IB_CM_NL_A_UNSPEC,
	IB_CM_NL_A_PAD,

	/* Who talks to whom */
	IB_CM_NL_A_DEVICE,		/* string */
	IB_CM_NL_A_PORT,		/* u32 */
	IB_CM_NL_A_SERVICE_ID,		/* u64 */
	IB_CM_NL_A_PKEY,		/* u32 */
	IB_CM_NL_A_LOCAL,		/* nest of the next seven */
	IB_CM_NL_A_REMOTE,		/* likewise */
	IB_CM_NL_A_ID,			/* u32: communication id */
	IB_CM_NL_A_QPN,			/* u32 */
	IB_CM_NL_A_GID,			/* 16 bytes */
	IB_CM_NL_A_LID,			/* u32 */
	IB_CM_NL_A_GUID,		/* u64: of the CA */
	IB_CM_NL_A_IP,			/* 4 or 16 bytes, as the REQ states it */
	IB_CM_NL_A_IP_PORT,		/* u32 */

	/* A connection or listener */
	IB_CM_NL_A_STATE,		/* string */
	IB_CM_NL_A_ROLE,		/* string: "active" or "passive" */
	IB_CM_NL_A_OWNER,		/* string: the handler's module */
	IB_CM_NL_A_AGE_US,		/* u64 */
	IB_CM_NL_A_REPEATS,		/* u32: that we have sent, up to 255 */
	IB_CM_NL_A_RETRIES_LEFT,	/* u32 */
	IB_CM_NL_A_WAITING_FOR,		/* string */
	IB_CM_NL_A_SERVICE_MASK,	/* u64 */
	IB_CM_NL_A_BACKLOG,		/* u32 */
	IB_CM_NL_A_HISTORY,		/* *nest: EVENT, MESSAGE, COUNT, OFFSET_US */
	IB_CM_NL_A_OFFSET_US,		/* u64: from the history's first entry */

	/* An event, failure or packet */
	IB_CM_NL_A_EVENT,		/* string */
	IB_CM_NL_A_MESSAGE,		/* string: a type of CM message */
	IB_CM_NL_A_DIRECTION,		/* string: "in" or "out", of MESSAGE */
	IB_CM_NL_A_CAUSE,		/* string */
	IB_CM_NL_A_ANSWER,		/* string: "rej", "sidr_rep" or "apr" */
	IB_CM_NL_A_REASON,		/* u32: the ANSWER's reason or status */
	IB_CM_NL_A_REASON_TEXT,		/* string: of a REJ */
	IB_CM_NL_A_ERROR,		/* u32: an errno */
	IB_CM_NL_A_OLD_STATE,		/* string */
	IB_CM_NL_A_COUNT,		/* u64 */
	IB_CM_NL_A_TIME_US,		/* u64: since the epoch */
	IB_CM_NL_A_FIRST_TIME_US,	/* u64: of a failure that has recurred */
	IB_CM_NL_A_SEQUENCE,		/* u64: a gap is what was missed */
	IB_CM_NL_A_MAD,			/* up to 256 bytes */
	IB_CM_NL_A_SL,			/* u32 */

	/* A port */
	IB_CM_NL_A_COUNTER,		/* *nest: GROUP, NAME or REASON, COUNT */
	IB_CM_NL_A_GROUP,		/* string */
	IB_CM_NL_A_NAME,		/* string */
	IB_CM_NL_A_CONNECT_TIME,	/* *nest: ROLE, SUM_US, BUCKET */
	IB_CM_NL_A_SUM_US,		/* u64 */
	IB_CM_NL_A_BUCKET,		/* *nest: BELOW_US, COUNT; ascending */
	IB_CM_NL_A_BELOW_US,		/* u64 */
	IB_CM_NL_A_PKEY_VIOLATIONS,	/* u32: packets that the HCA dropped */

	IB_CM_NL_A_REMOTE_ID,		/* u32: of a connection to close */

	/* Whose it is */
	IB_CM_NL_A_CONSUMER,		/* string: a module */
	IB_CM_NL_A_PROCESS,		/* string */
	IB_CM_NL_A_PID,			/* u32 */
	IB_CM_NL_A_NETNS,		/* u32: its inode */
	IB_CM_NL_A_CGROUP,		/* string */
	IB_CM_NL_A_USER,		/* *nest of the last four: of a listener */

	/* Where the time of connecting has gone */
	IB_CM_NL_A_PART,		/* *nest: NAME, SUM_US, BUCKET */
	IB_CM_NL_A_DELAYED_BY,		/* string */

	/* A peer */
	IB_CM_NL_A_CONNECTIONS,		/* u32 */
	IB_CM_NL_A_RTT_US,		/* u64 */
	IB_CM_NL_A_REQUESTS,		/* u64 */
	IB_CM_NL_A_REPEATED,		/* u64 */
	IB_CM_NL_A_REPEAT_PERCENT,	/* u32 */
	IB_CM_NL_A_FAILURES,		/* u64 */
	IB_CM_NL_A_TIMEOUTS,		/* u64 */
	IB_CM_NL_A_HELD,		/* u32 */
	IB_CM_NL_A_UNANSWERED,		/* u32 */
	IB_CM_NL_A_LIVENESS,		/* string */
	IB_CM_NL_A_CHECKED,		/* string */

	__IB_CM_NL_A_COUNT
};

#define IB_CM_NL_A_MAX	(__IB_CM_NL_A_COUNT - 1)

#endif /* _UAPI_RDMA_IB_CM_NETLINK_H */
