/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PROTO_LIVENESS_H
#define CM_PROTO_LIVENESS_H

#include "recovery.h"
#include "table.h"

/* All connections to one peer share this. It starts zeroed. Times are in ns, and 0 is never. */
struct cm_liveness {
	u64 round_at;
	u64 fence_at;
	u64 test_at;
	u64 batch_at;		/* of checks */
	u64 due;		/* when cm_liveness_next() has something to say */
	u64 heard_at;		/* The peer has been silent since, at least. */
	u32 nr_listed;		/* ids in the caller's lists */
	u32 most_listed;	/* in this round */
	u32 checks_left;
	/* The test is made on a witness. These are local ids, for the active and passive side. */
	u32 candidates[2];
	u32 witness;
	u8 tests_sent;
	u8 latest_control;	/* that has been answered */
	u8 score;
	u8 failed_tests[2];	/* on each side, since it last passed one */
	u8 test_delays;
	u8 trusted;		/* a bit for each side */
	u8 fences_left;		/* in this round */
	u8 unanswered;		/* fences */
	u8 batch_left;
	bool heard;		/* in this round */
	bool answers_fences:1;
	bool unreachable:1;
	bool reported:1;	/* as unreachable */
	bool timed_out:1;
	bool checks_oldest:1;
	bool doubted:1;		/* It has disowned a witness, and may have rebooted. */
	bool sends_control:1;
	bool witness_missing:1;
};

enum cm_chore_kind {
	CM_CHORE_NONE,
	/* These give an input to a connection, if there is one. */
	CM_CHORE_NAMED,
	CM_CHORE_OLDEST,
	CM_CHORE_NEXT,		/* in turn */
	/* These two are to be reported. */
	CM_CHORE_UNREACHABLE,
	CM_CHORE_REACHABLE,
};

struct cm_chore {
	enum cm_chore_kind kind;
	enum cm_input_type input;
	u32 local_id;
};

/* This is what liveness needs to know of the peer and its port. */
struct cm_liveness_input {
	struct cm_settings settings;
	u64 now;
	u32 random;
	u32 nr_peers;
	u32 nr_unread;
	u32 nr_unsent;
	u32 nr_watched;		/* requests to the peer */
};

struct cm_chore cm_liveness_next(struct cm_liveness *liveness, const struct cm_liveness_input *in);
void cm_liveness_start(struct cm_liveness *liveness, const struct cm_settings *settings,
		       u64 now, u32 random);
void cm_liveness_heard(struct cm_liveness *liveness, u64 now);

/* The caller keeps a list of connections, oldest first. One goes to its end when this holds. */
static inline bool cm_liveness_lists(const struct cm_conn *was, const struct cm_conn *conn)
{
	return BIT(was->state) & (S_REQ_OUT | S_REP_OUT) &&
	       BIT(conn->state) & (S_REP_IN | S_ESTABLISHED);
}

static inline void cm_liveness_count(struct cm_liveness *liveness)
{
	if (++liveness->nr_listed > liveness->most_listed)
		liveness->most_listed = liveness->nr_listed;
}

/* The rest is for proto/ alone. It does nothing for an input without a peer. */
cm_action cm_liveness_connected, cm_liveness_fence_answered;
cm_action cm_liveness_send_fence, cm_liveness_send_test, cm_liveness_send_check;
cm_action cm_liveness_query_answered, cm_liveness_forgotten;

#endif /* CM_PROTO_LIVENESS_H */
