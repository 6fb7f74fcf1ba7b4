// SPDX-License-Identifier: GPL-2.0
/*
 * Liveness finds out whether a peer is there, and whether it still has our connections.
 *
 * In each round an idle peer is sent a fence, and two connections are checked with a query.
 * A connection is closed only on two proofs that the peer has forgotten it: a REJ to that
 * query, and then a DREP to a DREQ that names the wrong QP. A live connection draws neither.
 *
 * Some CM might reject every query, so a peer is tested first. It gets queries that name a
 * live connection, the witness, mixed at random with controls that name none. The network
 * cannot tell them apart. So however it loses packets, a peer that rejects both has one
 * chance in 2^n that the first n answers are all to controls.
 */

#include <linux/minmax.h>
#include <linux/time64.h>

#include "liveness.h"

#define PASS_SCORE		16
/* A test has so many queries, and more for each point that the peer has scored. */
#define TEST_QUERIES		24
#define QUERIES_PER_POINT	8
/* Each test is another chance for a peer that answers wrongly. */
#define MAX_FAILED_TESTS	3
#define MAX_TEST_DELAYS		4
#define BOTH_SIDES		(BIT(0) | BIT(1))
/* A peer is unreachable once so many fences in a row are unanswered. */
#define MAX_UNANSWERED		5
#define PACE_NS			(10 * NSEC_PER_MSEC)
#define CHECKS_PER_BATCH	16
/* Checks are lost too, so a sweep goes round until it has found nothing so often. */
#define CLEAN_PASSES		3
/* From so many peers on, a port's rounds grow longer, up to twice. */
#define MANY_PEERS		5000
/* Liveness can wait, so it leaves a port with so many packets to others. */
#define BUSY_PORT		64

/* These waits are parts of a round. */
#define DELAY_PART		2
#define FENCE_PART		16
#define WITNESS_PART		25
#define TEST_FENCE_PART		100
#define BUSY_PART		256

static u32 round_ms(const struct cm_settings *settings)
{
	/* The rounds go on idly, so that the setting can be turned on again. */
	return settings->keepalive_ms ?: CM_DEFAULT_KEEPALIVE_MS;
}

static u64 part_of_round(const struct cm_settings *settings, u32 part)
{
	return (u64)round_ms(settings) * ((u32)NSEC_PER_MSEC / part);
}

/* The jitter takes up to a quarter off. */
static u64 round_length(const struct cm_settings *settings, u32 nr_peers, u32 random)
{
	u32 peers = min_t(u32, max_t(u32, nr_peers, MANY_PEERS), 2 * MANY_PEERS);
	u64 length = part_of_round(settings, MANY_PEERS) * peers;

	return length - (length >> 10) * (random & 0xff);
}

static u64 earlier(u64 a, u64 b)
{
	return a && (!b || a < b) ? a : b;
}

static bool has_come(u64 at, u64 now)
{
	return at && at <= now;
}

static void set_time(struct cm_liveness *liveness, u64 *time, u64 at)
{
	*time = earlier(*time, at);
	liveness->due = earlier(liveness->due, at);
}

/* The peer has a connection. */
void cm_liveness_start(struct cm_liveness *liveness, const struct cm_settings *settings,
		       u64 now, u32 random)
{
	if (liveness->round_at)
		return;
	liveness->heard_at = now;
	set_time(liveness, &liveness->round_at, now + round_length(settings, 0, random));
}

static void sweep(struct cm_liveness *liveness, u32 count, u64 now)
{
	liveness->checks_left = max_t(u32, liveness->checks_left, count);
	if (!liveness->batch_at)
		set_time(liveness, &liveness->batch_at, now);
}

/* A message has come. The caller may leave this out while @liveness->heard is set. */
void cm_liveness_heard(struct cm_liveness *liveness, u64 now)
{
	liveness->heard = true;
	liveness->heard_at = now;
	liveness->unanswered = 0;
	liveness->fence_at = 0;
	if (!liveness->unreachable)
		return;
	liveness->unreachable = false;
	liveness->timed_out = false;
	/* Any connection's DREQ may have been lost in the outage. */
	sweep(liveness, liveness->nr_listed, now);
}

static void time_out_if_due(struct cm_liveness *liveness, const struct cm_liveness_input *in)
{
	u64 at = liveness->heard_at + (u64)in->settings.keepalive_timeout_ms * NSEC_PER_MSEC;

	liveness->timed_out = in->settings.keepalive_timeout_ms && in->now >= at;
	if (liveness->timed_out)
		sweep(liveness, liveness->nr_listed, in->now);
	else if (in->settings.keepalive_timeout_ms)
		set_time(liveness, &liveness->round_at, at);
}

static void start_round(struct cm_liveness *liveness, const struct cm_liveness_input *in)
{
	u32 listed = liveness->nr_listed, gone = liveness->most_listed - listed;

	liveness->round_at = in->now + round_length(&in->settings, in->nr_peers, in->random);
	liveness->most_listed = listed;
	if (liveness->heard) {
		liveness->heard_at = in->now;
	} else if (!liveness->fence_at) {
		/* On Soft-RoCE the first fence after an outage only finds the neighbour. */
		liveness->fences_left = !liveness->answers_fences ? 1 :
					liveness->unreachable ? 2 : MAX_UNANSWERED;
		liveness->fence_at = in->now;
	}
	liveness->heard = false;
	if (liveness->unreachable) {
		time_out_if_due(liveness, in);
		return;
	}
	/* A reboot ends the oldest connection too. Where many have gone, some DREQs were lost. */
	liveness->checks_oldest = true;
	sweep(liveness, min_t(u32, gone + (listed > 1), listed), in->now);
}

static struct cm_chore next_fence(struct cm_liveness *liveness, const struct cm_liveness_input *in)
{
	if (liveness->fences_left) {
		liveness->fences_left--;
		liveness->fence_at = in->now + part_of_round(&in->settings, FENCE_PART);
		return (struct cm_chore){ CM_CHORE_OLDEST, CM_IN_FENCE };
	}
	liveness->fence_at = 0;
	/* The silence of a peer that has never answered a fence says nothing. */
	if (liveness->unanswered >= MAX_UNANSWERED && liveness->answers_fences &&
	    !liveness->unreachable) {
		liveness->unreachable = true;
		liveness->checks_left = 0;
		time_out_if_due(liveness, in);
	}
	return (struct cm_chore){};
}

static bool needs_test(const struct cm_liveness *liveness, bool passive)
{
	return !(liveness->trusted & BIT(passive)) &&
	       liveness->failed_tests[passive] < MAX_FAILED_TESTS;
}

static u32 take_candidate(struct cm_liveness *liveness, bool passive)
{
	u32 local_id = liveness->candidates[passive];

	liveness->candidates[passive] = 0;
	return needs_test(liveness, passive) ? local_id : 0;
}

static struct cm_chore next_test(struct cm_liveness *liveness, const struct cm_liveness_input *in)
{
	/* A test is some forty packets, and the peer may be serving a crowd. */
	if (in->nr_watched && liveness->test_delays < MAX_TEST_DELAYS) {
		liveness->test_delays++;
		liveness->test_at = in->now + part_of_round(&in->settings, DELAY_PART);
		return (struct cm_chore){};
	}
	if (liveness->witness_missing) {
		/* A check of the oldest connection will find another candidate. */
		liveness->witness_missing = false;
		liveness->witness = 0;
		liveness->checks_oldest = true;
		sweep(liveness, 0, in->now);
	}
	if (!liveness->witness) {
		liveness->witness = take_candidate(liveness, false) ?:
				    take_candidate(liveness, true);
		liveness->tests_sent = 0;
		liveness->latest_control = 0;
		liveness->score = 0;
	}
	liveness->test_at = liveness->witness ? in->now + PACE_NS : 0;
	if (!liveness->witness)
		return (struct cm_chore){};
	liveness->witness_missing = true;
	liveness->sends_control = in->random & BIT(8);
	return (struct cm_chore){ CM_CHORE_NAMED, CM_IN_TEST, liveness->witness };
}

static struct cm_chore next_check(struct cm_liveness *liveness, const struct cm_liveness_input *in)
{
	if (liveness->checks_oldest) {
		liveness->checks_oldest = false;
		return (struct cm_chore){ CM_CHORE_OLDEST, CM_IN_CHECK };
	}
	liveness->checks_left = min_t(u64, liveness->checks_left,
				      (u64)CLEAN_PASSES * liveness->nr_listed);
	if (!liveness->checks_left || !liveness->batch_left) {
		liveness->batch_left = CHECKS_PER_BATCH;
		liveness->batch_at = liveness->checks_left ? in->now + PACE_NS : 0;
		return (struct cm_chore){};
	}
	liveness->checks_left--;
	liveness->batch_left--;
	return (struct cm_chore){ CM_CHORE_NEXT, liveness->timed_out ? CM_IN_ABORT : CM_IN_CHECK };
}

/* With no connection left, or with the setting off, only what is known of the peer stays. */
static void rest(struct cm_liveness *liveness, const struct cm_liveness_input *in)
{
	*liveness = (struct cm_liveness){
		.nr_listed = liveness->nr_listed,
		.most_listed = liveness->nr_listed,
		.failed_tests = { liveness->failed_tests[0], liveness->failed_tests[1] },
		/* Another host may take the address of a peer that has no connection. */
		.trusted = liveness->nr_listed ? liveness->trusted : 0,
		.answers_fences = liveness->nr_listed && liveness->answers_fences,
		.unreachable = liveness->unreachable,
		.reported = liveness->reported,
		.doubted = liveness->doubted,
	};
	if (liveness->nr_listed)
		cm_liveness_start(liveness, &in->settings, in->now, in->random);
}

/* The caller does what this returns, and asks again. After CM_CHORE_NONE it waits until @due. */
struct cm_chore cm_liveness_next(struct cm_liveness *liveness, const struct cm_liveness_input *in)
{
	struct cm_chore chore = {};

	if (!in->settings.keepalive_ms || !liveness->nr_listed)
		rest(liveness, in);
	if (has_come(liveness->due, in->now) && in->nr_unread + in->nr_unsent >= BUSY_PORT) {
		liveness->due = in->now + part_of_round(&in->settings, BUSY_PART) *
					  (1 + (in->random & 7));
		return chore;
	}
	if (has_come(liveness->round_at, in->now))
		start_round(liveness, in);
	if (has_come(liveness->fence_at, in->now))
		chore = next_fence(liveness, in);
	if (!chore.kind && liveness->reported != liveness->unreachable) {
		liveness->reported = liveness->unreachable;
		chore.kind = liveness->unreachable ? CM_CHORE_UNREACHABLE : CM_CHORE_REACHABLE;
	}
	if (!chore.kind && has_come(liveness->test_at, in->now))
		chore = next_test(liveness, in);
	if (!chore.kind && has_come(liveness->batch_at, in->now))
		chore = next_check(liveness, in);
	liveness->due = earlier(earlier(liveness->round_at, liveness->fence_at),
				earlier(liveness->test_at, liveness->batch_at));
	return chore;
}

/* The peer of an XRC initiator destroys its id in silence, while the QPs stay connected. */
static bool can_be_checked(const struct cm_conn *conn)
{
	return conn->passive || conn->transport != CM_TRANSPORT_XRC;
}

/* The test waits a moment, so that short connections never draw one. */
static void nominate(const struct cm_conn *conn, const struct cm_input *in)
{
	struct cm_liveness *liveness = in->liveness;

	if (!needs_test(liveness, conn->passive) || liveness->candidates[conn->passive] ||
	    !can_be_checked(conn) || !in->settings.keepalive_ms)
		return;
	liveness->candidates[conn->passive] = conn->local_id;
	set_time(liveness, &liveness->test_at,
		 in->now + part_of_round(&in->settings, WITNESS_PART));
}

/* The peer has just shown that it has this connection. */
void cm_liveness_connected(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	if (!in->liveness)
		return;
	cm_liveness_start(in->liveness, &in->settings, in->now, conn->local_id);
	nominate(conn, in);
}

/* Our own CM needs no test. */
void cm_liveness_fence_answered(struct cm_conn *conn, const struct cm_input *in,
				struct cm_effects *fx)
{
	struct cm_liveness *liveness = in->liveness;

	liveness->answers_fences = true;
	if (cm_peer_remembers(in->msg)) {
		liveness->trusted = BOTH_SIDES;
		liveness->witness = 0;
	}
}

void cm_liveness_send_fence(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	struct cm_liveness *liveness = in->liveness;

	if (!liveness)
		return;
	liveness->unanswered += liveness->unanswered < MAX_UNANSWERED;
	fx->send = CM_SEND_PROBE;
	cm_make_fence(conn->local_id, ++in->recovery->copies, &fx->msg);
}

static void send_query(struct cm_conn *conn, const struct cm_input *in, enum cm_check_kind kind,
		       struct cm_effects *fx)
{
	conn->has_queried = true;
	fx->send = CM_SEND_PROBE;
	fx->msg = (struct cm_msg){
		.tid = cm_check_tid(kind, conn->attempts, conn->local_id),
		.local_id = kind == CM_CHECK_CONTROL ?
			    cm_control_id(conn->local_id, in->liveness->tests_sent) :
			    conn->local_id,
		.ca_guid = in->local->ca_guid,
		.pkey = conn->pkey,
		.mtu = conn->mtu,
	};
	cm_turn_into_query(&fx->msg);
}

static u32 test_length(const struct cm_liveness *liveness)
{
	return liveness->answers_fences ? TEST_QUERIES + QUERIES_PER_POINT * liveness->score :
					  MAX_UNANSWERED;
}

/* A fence comes first, since a peer that mishandles it might mishandle a query too. */
void cm_liveness_send_test(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	struct cm_liveness *liveness = in->liveness;

	if (!liveness || liveness->witness != conn->local_id)
		return;
	liveness->witness_missing = false;
	liveness->tests_sent++;
	if (liveness->tests_sent > test_length(liveness)) {
		liveness->failed_tests[conn->passive] += liveness->answers_fences;
		liveness->witness = 0;
	} else if (liveness->answers_fences) {
		send_query(conn, in, liveness->sends_control ? CM_CHECK_CONTROL : CM_CHECK_WITNESS,
			   fx);
	} else {
		cm_liveness_send_fence(conn, in, fx);
		liveness->test_at = in->now + part_of_round(&in->settings, TEST_FENCE_PART);
	}
}

void cm_liveness_send_check(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	struct cm_liveness *liveness = in->liveness;

	if (!liveness || !can_be_checked(conn))
		return;
	if (liveness->trusted & BIT(conn->passive))
		send_query(conn, in, CM_CHECK_CONNECTION, fx);
	else if (!liveness->doubted && (liveness->answers_fences || liveness->heard))
		nominate(conn, in);
}

static void fail_test(struct cm_liveness *liveness, bool passive)
{
	int side;

	for (side = 0; side < 2; side++)
		liveness->failed_tests[side] += liveness->failed_tests[side] < MAX_FAILED_TESTS;
	liveness->trusted &= ~BIT(passive);
	liveness->doubted = true;
	liveness->witness = 0;
}

static void count_control(struct cm_liveness *liveness, const struct cm_conn *conn,
			  const struct cm_msg *rej)
{
	u32 number = rej->remote_id - cm_control_id(conn->local_id, 0);

	/* A duplicate must not count twice. */
	if (number <= liveness->latest_control || number > liveness->tests_sent)
		return;
	liveness->latest_control = number;
	if (++liveness->score < PASS_SCORE)
		return;
	liveness->trusted |= BIT(conn->passive);
	/* Unless it has answered wrongly, its earlier tests were only interrupted. */
	if (!liveness->doubted)
		liveness->failed_tests[conn->passive] = 0;
	liveness->test_delays = 0;
	liveness->witness = 0;
}

/* A CM that ignores the QPN would close the connection on this, so it comes last. */
static void ask_for_second_proof(struct cm_conn *conn, const struct cm_input *in,
				 struct cm_effects *fx)
{
	conn->disowned = true;
	fx->send = CM_SEND_PROBE;
	fx->msg = (struct cm_msg){
		.type = CM_MSG_DREQ,
		.tid = in->msg->tid,
		.local_id = conn->local_id,
		.remote_id = conn->remote_id,
		.qpn = conn->remote_qpn == CM_QUERY_QPN ? CM_FENCE_QPN : CM_QUERY_QPN,
	};
}

void cm_liveness_query_answered(struct cm_conn *conn, const struct cm_input *in,
				struct cm_effects *fx)
{
	enum cm_check_kind kind = cm_check_kind(in->msg);
	struct cm_liveness *liveness = in->liveness;
	bool trusted;

	if (in->msg->type == CM_MSG_REP)
		cm_refuse(in->msg, CM_CAUSE_NO_CONNECTION, &in->settings, fx);
	/* Two queries that a stock peer handles at once make each other stale. */
	if (!liveness || in->msg->reason == CM_REJ_STALE_CONN)
		return;
	trusted = liveness->trusted & BIT(conn->passive);
	if (in->msg->reason != CM_REJ_INVALID_SERVICE_ID) {
		/* A consumer may have heard the query, so no other must follow. */
		liveness->failed_tests[0] = MAX_FAILED_TESTS;
		liveness->failed_tests[1] = MAX_FAILED_TESTS;
		fail_test(liveness, conn->passive);
		liveness->trusted = 0;
	} else if (kind == CM_CHECK_CONNECTION && trusted) {
		ask_for_second_proof(conn, in, fx);
	} else if (kind == CM_CHECK_WITNESS && (trusted || liveness->witness == conn->local_id)) {
		fail_test(liveness, conn->passive);
	} else if (kind == CM_CHECK_CONTROL && liveness->witness == conn->local_id) {
		count_control(liveness, conn, in->msg);
	}
}

/* If the peer has rebooted, the others are gone too. */
void cm_liveness_forgotten(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	if (in->liveness)
		sweep(in->liveness, CLEAN_PASSES * in->liveness->nr_listed, in->now);
}
