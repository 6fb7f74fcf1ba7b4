/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PROTO_RECOVERY_H
#define CM_PROTO_RECOVERY_H

#include "conn.h"

#define CM_LANES	4
#define CM_NEVER	(~0ULL)

/* A smoothed time is as in RFC 6298. Its mean is 0 before the first sample. */
struct cm_estimate {
	u32 mean_us;
	u32 deviation_us;
};

/* A lane has the unanswered requests to one service, whose answers tend to come in order. */
struct cm_lane {
	u64 service_id;
	u64 silent_from;	/* the latest answer, or the start of the burst */
	u64 active_at;		/* when anything was last sent or answered */
	u64 fenced_at;
	u32 nr_watched;
	/* These three are numbers of copies. */
	u32 answered;		/* the highest first copy of an answered request */
	u32 reached;		/* the highest latest copy of one */
	u32 lost;		/* @reached, when the lane was last quiet */
	struct cm_estimate trip;	/* from a copy to its answer */
	struct cm_estimate pause;	/* the silence before an answer */
	u32 answered_us;	/* the trip of @answered */
	u32 path_us;		/* the shortest trip of the latest burst */
	u32 backoff_us;		/* the least wait, since an ambiguous answer */
	u16 credit;
	bool path_is_old:1;
	bool probed:1;		/* since @silent_from */
	bool awaits_fence:1;
	bool fence_came:1;
};

/* All connections to one peer share this. It starts zeroed, and its times are in ns. */
struct cm_recovery {
	u64 trusted_until;	/* The peer has just answered a fence correctly. */
	u64 deaf_until;		/* It has answered requests, and not fences. */
	u32 copies;		/* Each copy and probe takes the next number. */
	u32 passed;		/* the highest that is known to have left the peer's queue */
	u32 path_us;		/* of the lane that was answered last */
	u16 rtus_to_double;
	u8 ignored_fences;	/* in a row, each with some other answer before it */
	bool heard;		/* since the latest fence */
	bool remembers;		/* Its answer to a fence has said so. */
	struct cm_lane lanes[CM_LANES];
};

/*
 * The caller keeps two lists for each lane, one for each enum cm_watch but CM_WATCH_NONE. A
 * request goes to the end of its list when cm_recovery_moves(). These are NULL for an empty one.
 */
struct cm_lane_ends {
	const struct cm_conn *oldest[CM_WATCHES];
	const struct cm_conn *newest[CM_WATCHES];
};

/* @conn is to get CM_IN_RECOVER when @at has come. */
struct cm_due {
	const struct cm_conn *conn;
	u64 at;
};

void cm_recovery_next(const struct cm_recovery *recovery, const struct cm_lane_ends *ends,
		      const struct cm_settings *settings, u64 now, struct cm_due *due);
void cm_recovery_postpone(struct cm_due *due, u32 nr_unread, u64 now);

static inline u32 cm_recovery_nr_watched(const struct cm_recovery *recovery)
{
	u32 count = 0;
	int lane;

	for (lane = 0; lane < CM_LANES; lane++)
		count += recovery->lanes[lane].nr_watched;
	return count;
}

static inline bool cm_recovery_moves(const struct cm_conn *was, const struct cm_conn *conn)
{
	return was->retry.watch != conn->retry.watch ||
	       (conn->retry.watch && was->retry.number != conn->retry.number);
}

/* The rest is for proto/ alone. It does nothing for an input without a peer. */
void cm_recovery_sent(struct cm_conn *conn, const struct cm_input *in);
enum cm_send cm_recovery_choose(struct cm_conn *conn, const struct cm_input *in);
bool cm_recovery_query_refused(struct cm_conn *conn, const struct cm_input *in);
void cm_recovery_fence_answered(struct cm_conn *conn, const struct cm_input *in);
void cm_recovery_acknowledged(struct cm_conn *conn, const struct cm_input *in);
void cm_recovery_answered(struct cm_conn *conn, const struct cm_input *in);
void cm_recovery_stop(struct cm_conn *conn, const struct cm_input *in);
bool cm_recovery_doubles_rtu(const struct cm_conn *conn, const struct cm_input *in);
u64 cm_recovery_timeout(const struct cm_conn *conn, const struct cm_input *in);

#endif /* CM_PROTO_RECOVERY_H */
