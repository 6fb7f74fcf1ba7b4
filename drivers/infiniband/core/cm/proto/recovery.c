// SPDX-License-Identifier: GPL-2.0
/*
 * Recovery decides what is sent between the scheduled copies. Its model is RACK-TLP (RFC 8985).
 *
 * A request is taken for lost when a later one to the same service has been answered. If the
 * service falls quiet instead, one request is sent again as a probe. Unlike a TCP segment, a
 * request is answered by a consumer, which may take any time. So silence alone draws only
 * probes, and every other copy must be paid for with credit that answers have earned.
 */

#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/time64.h>

#include "probe.h"
#include "recovery.h"

/* A peer that has never answered gets this long. */
#define FIRST_PATIENCE_US	50000
/* Waits double up to here, and then grow by half. */
#define DOUBLING_NS		(128 * NSEC_PER_MSEC)
/* After so long a silence the scheduled copies come sooner than a probe would. */
#define MAX_SILENCE_NS		(8ULL * NSEC_PER_SEC)
#define MAX_SAMPLE_US		10000000
/* A host cannot change its CM faster than this. */
#define TRUST_NS		NSEC_PER_SEC
/* A peer that ignores so many fences is sent none for a while. */
#define MAX_IGNORED_FENCES	12
#define DEAF_NS			(60ULL * NSEC_PER_SEC)
/* A query draws no answer if the peer has the REQ, so a few must do. */
#define MAX_QUERIES		3
#define RTUS_TO_DOUBLE		512
/* A port with so many unread packets is behind, and takes about this long for each. */
#define MANY_UNREAD		256
#define UNREAD_PACKET_NS	(20ULL * NSEC_PER_USEC)

/*
 * An answer earns more than a copy costs. So the copies in flight grow while under
 * a third of them are lost, and shrink at once in an overrun.
 */
#define COPY_COST		4
#define ANSWER_CREDIT		6
#define NEEDLESS_COPY_COST	(4 * COPY_COST)
#define INITIAL_CREDIT		(2 * COPY_COST)
#define MAX_CREDIT		(512 * COPY_COST)

static u32 sample_us(u64 ns)
{
	return max_t(u64, min_t(u64, div_u64(ns, NSEC_PER_USEC), MAX_SAMPLE_US), 1);
}

static u64 us_to_ns(u32 us)
{
	return (u64)us * NSEC_PER_USEC;
}

/* As in Linux's TCP the deviation falls more slowly than it rises: a busy host stalls at times. */
static void add_sample(struct cm_estimate *estimate, u32 us)
{
	u32 mean = estimate->mean_us, deviation = estimate->deviation_us;
	u32 error = us > mean ? us - mean : mean - us;

	if (!mean) {
		*estimate = (struct cm_estimate){ us, us / 2 };
		return;
	}
	estimate->deviation_us = error > deviation ? (3 * deviation + error) / 4 :
						     (31 * deviation + error) / 32;
	estimate->mean_us = (7 * mean + us) / 8;
}

/* Packets that come in clumps have a steady trip, until one misses its clump. */
static u64 timeout_of(const struct cm_recovery *recovery, const struct cm_estimate *estimate,
		      const struct cm_settings *settings)
{
	u32 least = settings->early_repeat_ms * USEC_PER_MSEC, mean = estimate->mean_us;
	u32 us = mean + max_t(u32, mean, 4 * estimate->deviation_us);

	if (!mean && recovery->path_us)
		us = min_t(u32, 3 * recovery->path_us, FIRST_PATIENCE_US);
	else if (!mean)
		us = max_t(u32, 3 * least, FIRST_PATIENCE_US);
	return us_to_ns(max_t(u32, us, least));
}

static struct cm_lane *lane_of(const struct cm_conn *conn, const struct cm_input *in)
{
	return &in->recovery->lanes[conn->retry.lane];
}

/* A service has a lane of its own, unless more are waited for than there are lanes. */
static u8 choose_lane(struct cm_recovery *recovery, u64 service_id)
{
	struct cm_lane *lanes = recovery->lanes, *lane, *unused = NULL;

	for (lane = lanes; lane < lanes + CM_LANES; lane++) {
		if (lane->service_id == service_id)
			return lane - lanes;
		if (!lane->nr_watched && (!unused || lane->active_at < unused->active_at))
			unused = lane;
	}
	if (!unused)
		return service_id % CM_LANES;
	*unused = (struct cm_lane){ .service_id = service_id };
	return unused - lanes;
}

static void start_burst(struct cm_lane *lane, u32 number, u64 now)
{
	lane->silent_from = now;
	lane->answered = number;
	lane->reached = number;
	lane->lost = number;
	lane->credit = INITIAL_CREDIT;
	lane->path_is_old = true;
	lane->probed = false;
	lane->awaits_fence = false;
}

static bool has_copies_left(const struct cm_conn *conn, const struct cm_input *in)
{
	return conn->retry.early_copies <
	       min_t(u32, in->settings.early_repeats, conn->max_retries);
}

/* After an MRA the peer is known to have a REQ. But the RTU for a REP may yet be lost. */
static bool needs_watching(const struct cm_conn *conn, const struct cm_input *in)
{
	const struct cm_retry *retry = &conn->retry;

	/* A ping is to show loss, and not to hide it. */
	if (conn->service_id == CM_PING_SERVICE_ID)
		return false;
	return has_copies_left(conn, in) && retry->queries < MAX_QUERIES &&
	       (retry->phase == CM_RETRY_SENT ||
		(retry->watch && retry->last_copy == CM_COPY_EXTRA));
}

/* An id that has outlived its device has no peer any more. */
void cm_recovery_stop(struct cm_conn *conn, const struct cm_input *in)
{
	if (conn->retry.watch && in->recovery)
		lane_of(conn, in)->nr_watched--;
	conn->retry.watch = CM_WATCH_NONE;
}

/* A copy or a query has been sent. */
void cm_recovery_sent(struct cm_conn *conn, const struct cm_input *in)
{
	struct cm_retry *retry = &conn->retry;
	struct cm_lane *lane;

	if (!in->recovery)
		return;
	retry->number = ++in->recovery->copies;
	if (retry->last_copy == CM_COPY_FIRST)
		retry->first_number = retry->number;
	if (!needs_watching(conn, in)) {
		cm_recovery_stop(conn, in);
		return;
	}
	if (!retry->watch)
		retry->lane = choose_lane(in->recovery, conn->service_id);
	lane = lane_of(conn, in);
	if (!retry->watch && !lane->nr_watched++) {
		/* A scheduled copy is no news, so a dead peer's silence goes on. */
		if (retry->last_copy == CM_COPY_FIRST || !lane->active_at)
			start_burst(lane, retry->number, in->now);
	}
	lane->active_at = in->now;
	retry->watch = retry->last_copy == CM_COPY_FIRST ? CM_WATCH_FIRST : CM_WATCH_REPEATED;
}

static bool has_passed(const struct cm_recovery *recovery, const struct cm_conn *conn)
{
	return !cm_is_after(conn->retry.number, recovery->passed);
}

/* A stock listener takes a copy for a new request once it has refused the first. */
static bool needs_trust(const struct cm_recovery *recovery, const struct cm_conn *conn, u64 now)
{
	return BIT(conn->state) & S_PACED && now >= recovery->trusted_until;
}

static u64 patience(const struct cm_recovery *recovery, const struct cm_lane *lane,
		    const struct cm_settings *settings)
{
	return max_t(u64, timeout_of(recovery, &lane->pause, settings), us_to_ns(lane->backoff_us));
}

/* Returns when @conn is to serve as a probe. Its id is random, and so supplies the jitter. */
static u64 quiet_at(const struct cm_recovery *recovery, const struct cm_conn *conn,
		    const struct cm_settings *settings)
{
	const struct cm_lane *lane = &recovery->lanes[conn->retry.lane];
	u64 silence = lane->active_at - lane->silent_from;
	u64 wait = max_t(u64, min_t(u64, silence, DOUBLING_NS), silence / 2);

	if (lane->awaits_fence && lane->fence_came)
		return 0;
	if (silence > MAX_SILENCE_NS)
		return CM_NEVER;
	wait = max_t(u64, wait, patience(recovery, lane, settings));
	return max_t(u64, lane->active_at + wait + wait / 64 * (conn->local_id & 0xf),
		     conn->retry.sent_at + us_to_ns(lane->path_us + lane->path_us / 4));
}

/* A first copy is lost a little after its answer would have come, had it kept its place. */
static u64 first_lost_at(const struct cm_recovery *recovery, const struct cm_conn *conn,
			 const struct cm_settings *settings)
{
	const struct cm_lane *lane = &recovery->lanes[conn->retry.lane];

	if (!cm_is_after(lane->answered, conn->retry.number))
		return CM_NEVER;
	return conn->retry.sent_at + us_to_ns(lane->answered_us) +
	       timeout_of(recovery, &lane->pause, settings);
}

/* The peer's CM answers some repeats by itself, so they overtake those that its consumer has. */
static u64 repeat_lost_at(const struct cm_recovery *recovery, const struct cm_conn *conn,
			  const struct cm_settings *settings)
{
	const struct cm_lane *lane = &recovery->lanes[conn->retry.lane];

	if (!cm_is_after(lane->reached, conn->retry.number))
		return CM_NEVER;
	if (cm_is_after(lane->lost, conn->retry.number))
		return 0;
	return min_t(u64, conn->retry.sent_at + timeout_of(recovery, &lane->trip, settings),
		     lane->silent_from + patience(recovery, lane, settings));
}

/* Returns when answers to other requests will have shown @conn to be lost, and paid for it. */
static u64 lost_at(const struct cm_recovery *recovery, const struct cm_conn *conn,
		   const struct cm_settings *settings, u64 now)
{
	const struct cm_lane *lane = &recovery->lanes[conn->retry.lane];
	u64 at;

	if (lane->credit < COPY_COST)
		return CM_NEVER;
	at = conn->retry.watch == CM_WATCH_FIRST ? first_lost_at(recovery, conn, settings) :
						   repeat_lost_at(recovery, conn, settings);
	/* The peer may be deaf to fences, so each wait for one is as long as all before it. */
	if (needs_trust(recovery, conn, now) && lane->fenced_at > conn->retry.sent_at)
		at = max_t(u64, at, 2 * lane->fenced_at - conn->retry.sent_at);
	return at;
}

static void consider(struct cm_due *due, const struct cm_conn *conn, u64 at)
{
	if (at < due->at)
		*due = (struct cm_due){ conn, at };
}

/* @due is updated if this lane has something to do before it. */
void cm_recovery_next(const struct cm_recovery *recovery, const struct cm_lane_ends *ends,
		      const struct cm_settings *settings, u64 now, struct cm_due *due)
{
	/* Whichever copy of the newest request is answered, all others were sent before it. */
	const struct cm_conn *probe = ends->newest[CM_WATCH_FIRST] ?:
				      ends->newest[CM_WATCH_REPEATED];
	enum cm_watch watch;

	for (watch = CM_WATCH_FIRST; watch < CM_WATCHES; watch++)
		if (ends->oldest[watch])
			consider(due, ends->oldest[watch],
				 lost_at(recovery, ends->oldest[watch], settings, now));
	if (probe && due->at > now)
		consider(due, probe, quiet_at(recovery, probe, settings));
}

/*
 * While our own port is behind, the answer may be among its @nr_unread packets. What a copy
 * draws would also take the place of a new request there.
 */
void cm_recovery_postpone(struct cm_due *due, u32 nr_unread, u64 now)
{
	if (nr_unread >= MANY_UNREAD)
		due->at = max_t(u64, due->at,
				now + min_t(u64, nr_unread * UNREAD_PACKET_NS, DOUBLING_NS));
}

/* If the peer is deaf, @conn is left to its schedule. */
static enum cm_send send_fence(struct cm_conn *conn, const struct cm_input *in)
{
	struct cm_recovery *recovery = in->recovery;

	if (recovery->ignored_fences == MAX_IGNORED_FENCES) {
		recovery->ignored_fences = 0;
		recovery->deaf_until = in->now + DEAF_NS;
	}
	if (in->now < recovery->deaf_until) {
		cm_recovery_stop(conn, in);
		return CM_SEND_NOTHING;
	}
	recovery->ignored_fences += recovery->heard;
	recovery->heard = false;
	recovery->copies++;
	lane_of(conn, in)->fenced_at = in->now;
	return CM_SEND_PROBE;
}

/* After a scheduled copy, a query's REJ with a wrong transaction id would pass for the REQ's. */
static bool interval_nearly_over(const struct cm_retry *retry, u64 now)
{
	return now + (u64)retry->interval_ms * (NSEC_PER_MSEC / 8) >= retry->interval_end;
}

static enum cm_send send_copy_or_query(struct cm_conn *conn, const struct cm_input *in)
{
	if (!(BIT(conn->state) & S_PACED) || in->recovery->remembers) {
		conn->retry.early_copies++;
		return CM_SEND_REPEAT;
	}
	if (conn->state == CM_REQ_SENT && !interval_nearly_over(&conn->retry, in->now)) {
		conn->retry.queries++;
		conn->has_queried = true;
		return CM_SEND_QUERY;
	}
	cm_recovery_stop(conn, in);
	return CM_SEND_NOTHING;
}

/* Only the first probe of a silence goes unless the peer has shown that it is there. */
static enum cm_send send_probe(struct cm_conn *conn, const struct cm_input *in)
{
	struct cm_lane *lane = lane_of(conn, in);
	bool first = !lane->probed && lane->pause.mean_us && conn->retry.watch == CM_WATCH_FIRST;

	lane->probed = true;
	lane->active_at = in->now;
	lane->fence_came = false;
	lane->awaits_fence = false;
	if (in->copy_pending)
		return CM_SEND_NOTHING;
	lane->awaits_fence = needs_trust(in->recovery, conn, in->now) ||
			     !(first || has_passed(in->recovery, conn));
	return lane->awaits_fence ? send_fence(conn, in) : send_copy_or_query(conn, in);
}

/* Returns what CM_IN_RECOVER sends. Afterwards cm_recovery_next() has something else to say. */
enum cm_send cm_recovery_choose(struct cm_conn *conn, const struct cm_input *in)
{
	struct cm_recovery *recovery = in->recovery;
	struct cm_lane *lane;

	if (conn->retry.watch && !has_copies_left(conn, in))
		cm_recovery_stop(conn, in);
	if (!conn->retry.watch)
		return CM_SEND_NOTHING;
	lane = lane_of(conn, in);
	if (in->now >= lane->silent_from + patience(recovery, lane, &in->settings))
		lane->lost = lane->reached;
	if (in->now < lost_at(recovery, conn, &in->settings, in->now))
		return in->now < quiet_at(recovery, conn, &in->settings) ? CM_SEND_NOTHING :
									   send_probe(conn, in);
	if (!in->copy_pending && needs_trust(recovery, conn, in->now))
		return send_fence(conn, in);
	lane->credit -= COPY_COST;
	if (in->copy_pending) {
		/* It has been overtaken in our own port, so it only takes a later number. */
		conn->retry.number = ++recovery->copies;
		conn->retry.watch = CM_WATCH_REPEATED;
		return CM_SEND_NOTHING;
	}
	return send_copy_or_query(conn, in);
}

static void note_passed(struct cm_recovery *recovery, u32 number)
{
	if (cm_is_after(number, recovery->passed) && !cm_is_after(number, recovery->copies))
		recovery->passed = number;
}

/* Returns true if the REQ is to be sent again. */
bool cm_recovery_query_refused(struct cm_conn *conn, const struct cm_input *in)
{
	struct cm_retry *retry = &conn->retry;

	if (!retry->queries || in->copy_pending || retry->phase != CM_RETRY_SENT ||
	    !has_copies_left(conn, in))
		return false;
	in->recovery->rtus_to_double = RTUS_TO_DOUBLE;
	retry->queries = 0;
	retry->early_copies++;
	return true;
}

/*
 * A stock server repeats its REP only after seconds, so on a lossy path an RTU goes twice.
 * But not after a repeated REQ: in an overrun all are, and more packets would make it worse.
 */
bool cm_recovery_doubles_rtu(const struct cm_conn *conn, const struct cm_input *in)
{
	if (!in->recovery || !in->recovery->rtus_to_double || !in->settings.early_repeats ||
	    conn->retry.early_copies || conn->retry.retries_left < conn->max_retries)
		return false;
	in->recovery->rtus_to_double--;
	return true;
}

static void add_path_sample(struct cm_recovery *recovery, struct cm_lane *lane, u32 us)
{
	if (lane->path_is_old || us < lane->path_us)
		lane->path_us = us;
	lane->path_is_old = false;
	recovery->path_us = lane->path_us;
}

void cm_recovery_fence_answered(struct cm_conn *conn, const struct cm_input *in)
{
	struct cm_recovery *recovery = in->recovery;
	u32 number = cm_fence_number(in->msg), passed = recovery->passed;
	struct cm_lane *lane;

	/* A peer that mangles this transaction id might also mangle that of a query. */
	if (!number || recovery->copies - number > CM_MAX_FENCE_AGE)
		return;
	recovery->trusted_until = in->now + TRUST_NS;
	recovery->deaf_until = 0;
	recovery->ignored_fences = 0;
	recovery->remembers = cm_peer_remembers(in->msg);
	note_passed(recovery, number);
	if (conn->retry.watch == CM_WATCH_FIRST && number == conn->retry.number)
		add_path_sample(recovery, lane_of(conn, in),
				sample_us(in->now - conn->retry.sent_at));
	for (lane = recovery->lanes; lane < recovery->lanes + CM_LANES; lane++)
		lane->fence_came |= recovery->passed != passed;
}

/* An MRA has come. If a copy of ours has drawn it, that copy was needless. */
void cm_recovery_acknowledged(struct cm_conn *conn, const struct cm_input *in)
{
	struct cm_lane *lane;

	if (!conn->retry.watch)
		return;
	lane = lane_of(conn, in);
	if (cm_conn_sent_extra(conn))
		lane->credit -= min_t(u32, lane->credit, NEEDLESS_COPY_COST);
	if (conn->retry.phase == CM_RETRY_MRA_WAIT || BIT(conn->state) & S_REQ_OUT)
		cm_recovery_stop(conn, in);
}

/*
 * The answer may be to any copy. As in Karn's algorithm we keep the longer wait for now,
 * but less so the sooner it has followed the latest.
 */
static void back_off(struct cm_lane *lane, const struct cm_conn *conn, u32 pause, u32 trip)
{
	/* A stock peer's own repeat says nothing of its speed. */
	if (pause / USEC_PER_MSEC < conn->retry.interval_ms / 2)
		lane->backoff_us = min_t(u32, pause + pause / 2, 4 * trip);
}

static void measure(struct cm_lane *lane, const struct cm_conn *conn, const struct cm_input *in)
{
	const struct cm_retry *retry = &conn->retry;
	bool overtaken = cm_is_after(lane->answered, retry->first_number);
	bool repeated = retry->last_copy != CM_COPY_FIRST;
	u32 trip = sample_us(in->now - retry->sent_at);
	u32 pause = sample_us(in->now - lane->silent_from);

	if (retry->phase >= CM_RETRY_MRA_DEFERRED) {
		add_sample(&lane->pause, pause);
	} else if (repeated && !(overtaken && retry->watch)) {
		back_off(lane, conn, pause, trip);
		return;
	} else if (repeated == overtaken) {
		/* A first copy that others have overtaken may have drawn the peer's own repeat. */
		add_sample(&lane->pause, min_t(u32, pause, trip));
		add_sample(&lane->trip, trip);
		add_path_sample(in->recovery, lane, trip);
	}
	lane->backoff_us = 0;
}

/* The peer's consumer has answered, which ends the request. */
void cm_recovery_answered(struct cm_conn *conn, const struct cm_input *in)
{
	const struct cm_retry *retry = &conn->retry;
	struct cm_lane *lane;

	if (!in->recovery || cm_conn_awaits_slot(conn) || !retry->first_number)
		return;
	lane = lane_of(conn, in);
	if (!retry->watch && lane->service_id != conn->service_id)
		return;
	measure(lane, conn, in);
	if (cm_is_after(retry->first_number, lane->answered)) {
		lane->answered = retry->first_number;
		lane->answered_us = sample_us(in->now - retry->sent_at);
	}
	if (cm_is_after(retry->number, lane->reached))
		lane->reached = retry->number;
	note_passed(in->recovery, retry->number);
	in->recovery->heard = true;
	lane->credit = min_t(u32, lane->credit + ANSWER_CREDIT, MAX_CREDIT);
	lane->silent_from = in->now;
	lane->active_at = in->now;
	lane->probed = false;
	lane->awaits_fence = false;
}

/* Returns how long an answer of @conn's service may take. */
u64 cm_recovery_timeout(const struct cm_conn *conn, const struct cm_input *in)
{
	return timeout_of(in->recovery, &lane_of(conn, in)->trip, &in->settings);
}
