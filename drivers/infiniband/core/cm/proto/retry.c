// SPDX-License-Identifier: GPL-2.0
/*
 * The retry timer decides when a request is sent, when it is repeated and when it fails.
 *
 * The schedule is the stock module's: the consumer's interval passes retries + 1 times,
 * each ends with a copy, and the last with the error. Copies in between are extra. They
 * cost no retry, and what they draw must not end the request sooner or later than the
 * schedule alone would.
 */

#include <linux/minmax.h>
#include <linux/time64.h>

#include "liveness.h"
#include "retry.h"
#include "timing.h"

/* A REQ first pauses this long if the peer still has its QPN in an old connection. */
#define QPN_PAUSE_NS	(2 * NSEC_PER_MSEC)
#define MAX_FENCE_AHEAD	0xffff

static u64 ms_to_ns(u32 ms)
{
	return (u64)ms * NSEC_PER_MSEC;
}

static u64 queue_time(const struct cm_input *in)
{
	return ms_to_ns(cm_queue_time_ms(&in->settings));
}

/* Requests wait only for a peer that is seen to work through its queue. */
static u64 hold_end(const struct cm_input *in)
{
	return in->window->freed_at + queue_time(in);
}

/* Returns when connect_timeout_ms ends the request. */
static u64 give_up_at(const struct cm_conn *conn, const struct cm_input *in)
{
	if (!in->settings.connect_timeout_ms ||
	    !(BIT(conn->state) & (S_REQ_OUT | S_SIDR_OUT)))
		return CM_NEVER;
	return conn->retry.silent_from + ms_to_ns(in->settings.connect_timeout_ms);
}

/* Each pause is as long as all before it. */
static u64 qpn_pause_end(const struct cm_retry *retry)
{
	if (retry->phase != CM_RETRY_QPN_WAIT)
		return CM_NEVER;
	return 2 * retry->sent_at - retry->silent_from + QPN_PAUSE_NS;
}

static void set_timer(struct cm_conn *conn, const struct cm_input *in)
{
	const struct cm_retry *retry = &conn->retry;
	u64 at = cm_conn_awaits_slot(conn) ? hold_end(in) :
		 min_t(u64, give_up_at(conn, in), qpn_pause_end(retry));

	conn->deadline = max_t(u64, min_t(u64, at, retry->interval_end), in->now + 1);
}

static bool is_paced(const struct cm_conn *conn, const struct cm_input *in)
{
	return in->window && in->settings.window && BIT(conn->state) & S_PACED;
}

/* The schedule starts here, so being held costs no copy. */
static void send_first_copy(struct cm_conn *conn, const struct cm_input *in)
{
	struct cm_retry *retry = &conn->retry;
	u64 timeout;
	u32 in_use;

	retry->interval_end = in->now + ms_to_ns(retry->interval_ms);
	retry->silent_from = in->now;
	retry->sent_at = in->now;
	retry->phase = CM_RETRY_SENT;
	cm_recovery_sent(conn, in);
	if (!is_paced(conn, in))
		return;
	timeout = cm_recovery_timeout(conn, in);
	retry->slot = cm_window_take(in->window, in->now, max_t(u64, timeout, queue_time(in)));
	in_use = cm_window_fence(in->window, in->settings.window);
	retry->fence_ahead = min_t(u32, in_use, MAX_FENCE_AHEAD);
}

static bool must_wait(const struct cm_conn *conn, const struct cm_input *in)
{
	return is_paced(conn, in) && in->now < hold_end(in) &&
	       (in->window->nr_held || !cm_window_is_open(in->window, in->settings.window));
}

/* The step has made a new request, which may have to wait. */
void cm_retry_start(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	struct cm_retry *retry = &conn->retry;

	*retry = (struct cm_retry){
		.interval_ms = conn->interval_ms,
		.retries_left = conn->max_retries,
	};
	if (must_wait(conn, in)) {
		retry->phase = CM_RETRY_HELD;
		retry->interval_end = in->now + ms_to_ns(retry->interval_ms);
		in->window->nr_held++;
		fx->send = CM_SEND_LATER;
	} else {
		send_first_copy(conn, in);
	}
	set_timer(conn, in);
}

/* Only a held request is sent. For any other this does nothing. */
void cm_retry_release(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	fx->send = cm_conn_awaits_slot(conn) ? CM_SEND_HELD : CM_SEND_NOTHING;
	if (!fx->send)
		return;
	send_first_copy(conn, in);
	in->window->nr_held--;
	set_timer(conn, in);
}

/* Returns the input that the timer has fired for. */
enum cm_input_type cm_retry_due(const struct cm_conn *conn, const struct cm_input *in)
{
	const struct cm_retry *retry = &conn->retry;
	bool over = in->now >= retry->interval_end;

	if (retry->phase == CM_RETRY_HELD)
		return over || in->now >= hold_end(in) ? CM_IN_RELEASE : CM_IN_WAIT;
	if (in->now >= give_up_at(conn, in))
		return CM_IN_EXPIRE;
	/* An extra copy that has yet to leave stands for the scheduled one. */
	if (in->copy_pending && (!over || !cm_conn_sent_extra(conn)))
		return CM_IN_WAIT;
	if (over && retry->retries_left)
		return CM_IN_RETRY;
	if (over)
		return retry->phase == CM_RETRY_MRA_DEFERRED ? CM_IN_WAIT : CM_IN_EXPIRE;
	return in->now >= qpn_pause_end(retry) ? CM_IN_EARLY_RETRY : CM_IN_WAIT;
}

void cm_retry_wait(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	struct cm_retry *retry = &conn->retry;

	if (in->now >= retry->interval_end && in->copy_pending) {
		retry->interval_end = in->now + ms_to_ns(retry->interval_ms);
	} else if (in->now >= retry->interval_end && retry->phase == CM_RETRY_MRA_DEFERRED) {
		retry->interval_end = retry->silent_from;
		retry->phase = CM_RETRY_MRA_WAIT;
	}
	set_timer(conn, in);
}

/* An interval starts when its copy has left, so a slow send queue costs no retry. */
void cm_retry_sent_late(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	if (cm_conn_awaits_slot(conn) || cm_conn_sent_extra(conn))
		return;
	conn->retry.interval_end = in->now + ms_to_ns(conn->retry.interval_ms);
	set_timer(conn, in);
}

static void send_again(struct cm_conn *conn, const struct cm_input *in, enum cm_copy_kind copy)
{
	struct cm_retry *retry = &conn->retry;

	retry->last_copy = copy;
	retry->sent_at = in->now;
	if (retry->phase == CM_RETRY_QPN_WAIT)
		retry->phase = CM_RETRY_SENT;
	cm_recovery_sent(conn, in);
	set_timer(conn, in);
}

void cm_retry_repeat(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	struct cm_retry *retry = &conn->retry;

	retry->retries_left--;
	retry->interval_end = in->now + ms_to_ns(retry->interval_ms);
	retry->early_copies = 0;
	retry->early_rejs = 0;
	retry->queries = 0;
	send_again(conn, in, CM_COPY_REPEAT);
}

void cm_retry_early(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	send_again(conn, in, CM_COPY_EXTRA);
}

/* A query counts as an extra copy, since it too may draw an MRA. */
void cm_retry_recover(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	fx->send = cm_recovery_choose(conn, in);
	if (fx->send == CM_SEND_PROBE)
		cm_make_fence(conn->local_id, in->recovery->copies, &fx->msg);
	else if (fx->send)
		send_again(conn, in, CM_COPY_EXTRA);
}

/* The peer does not have our REQ, and no REJ of its consumer's is still on the way. */
void cm_retry_query_refused(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	if (cm_recovery_query_refused(conn, in))
		send_again(conn, in, CM_COPY_EXTRA);
	else
		fx->send = CM_SEND_NOTHING;
}

/*
 * The peer's message asks for a copy. The count keeps two CMs from answering each other
 * for ever.
 */
void cm_retry_extra(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	if (cm_conn_awaits_slot(conn)) {
		cm_retry_release(conn, in, fx);
	} else if (!in->copy_pending && conn->retry.replays < conn->max_retries) {
		conn->retry.replays++;
		send_again(conn, in, CM_COPY_EXTRA);
	} else {
		fx->send = CM_SEND_NOTHING;
	}
}

/* The latest copy is known to be in vain, so the next one goes at once if a retry is left. */
void cm_retry_soon(struct cm_conn *conn, const struct cm_input *in)
{
	if (!conn->retry.retries_left)
		return;
	conn->retry.interval_end = min_t(u64, conn->retry.interval_end, in->now + ms_to_ns(1));
	conn->retry.silent_from = in->now;
	set_timer(conn, in);
}

/*
 * The first MRA stretches all intervals that remain, and later ones do nothing.
 *
 * But if an extra copy drew it, a stock sender would not have had it yet. The
 * intervals then go on until a scheduled copy draws another, or a lost RTU or REJ
 * would cost a minute, and a dead peer a quarter of an hour.
 */
void cm_retry_extend(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	u32 ms = cm_timeout_ms(in->msg->service_timeout) + cm_timeout_ms(conn->ack_timeout);
	struct cm_retry *retry = &conn->retry;

	if (retry->phase == CM_RETRY_HELD)
		return;
	retry->silent_from = in->now + ms_to_ns(ms);
	if (retry->phase != CM_RETRY_MRA_WAIT && cm_conn_sent_extra(conn)) {
		retry->phase = CM_RETRY_MRA_DEFERRED;
	} else if (retry->phase != CM_RETRY_MRA_WAIT) {
		retry->phase = CM_RETRY_MRA_WAIT;
		retry->interval_ms = ms;
		retry->interval_end = retry->silent_from;
	}
	cm_recovery_acknowledged(conn, in);
	set_timer(conn, in);
}

/*
 * A listener that starts before the next interval would have had a stock sender's
 * REQ. If there is one REJ more than early copies, the first copy has drawn it.
 */
bool cm_retry_came_too_soon(const struct cm_conn *conn)
{
	return conn->state == CM_REQ_SENT && cm_conn_sent_extra(conn) &&
	       conn->retry.early_rejs < conn->retry.early_copies;
}

void cm_retry_await_interval(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	conn->retry.early_rejs += cm_retry_came_too_soon(conn);
	if (!conn->peer_to_peer)
		cm_recovery_stop(conn, in);
}

/* The old connection's DREQ has only just gone, and the peer has yet to act on it. */
bool cm_retry_may_await_drep(const struct cm_conn *conn, const struct cm_input *in)
{
	const struct cm_retry *retry = &conn->retry;

	return conn->state == CM_REQ_SENT && conn->reuses_qpn && !cm_conn_awaits_slot(conn) &&
	       retry->retries_left && in->now < retry->silent_from + queue_time(in);
}

void cm_retry_await_drep(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	if (cm_conn_awaits_slot(conn))
		return;
	conn->retry.phase = CM_RETRY_QPN_WAIT;
	cm_recovery_stop(conn, in);
	set_timer(conn, in);
}

/* The request may have had its own answer by now. */
void cm_retry_fence_answered(struct cm_conn *conn, const struct cm_input *in, struct cm_effects *fx)
{
	struct cm_retry *retry = &conn->retry;

	if (!in->window)
		return;
	cm_recovery_fence_answered(conn, in);
	cm_liveness_fence_answered(conn, in, fx);
	if (!retry->fence_ahead || cm_fence_number(in->msg) != retry->first_number)
		return;
	if (retry->last_copy == CM_COPY_FIRST)
		cm_window_sample_fence(in->window, retry->slot, retry->fence_ahead,
				       in->now - retry->sent_at, &in->settings);
	cm_window_free(in->window, retry->slot, in->now);
	retry->fence_ahead = 0;
}

/* The window learns from a request's first answer, which may be an MRA. */
void cm_retry_answered(struct cm_conn *conn, const struct cm_input *in)
{
	struct cm_retry *retry = &conn->retry;

	if (!in->window || retry->phase == CM_RETRY_HELD || retry->phase >= CM_RETRY_MRA_DEFERRED)
		return;
	if (retry->last_copy == CM_COPY_FIRST)
		cm_window_measure(in->window, in->now - retry->sent_at);
	if (retry->slot)
		cm_window_free(in->window, retry->slot, in->now);
}

void cm_retry_stop(struct cm_conn *conn, const struct cm_input *in)
{
	if (cm_conn_awaits_slot(conn))
		in->window->nr_held--;
	cm_recovery_stop(conn, in);
	conn->retry.phase = CM_RETRY_NONE;
	conn->retry.retries_left = 0;
	conn->deadline = 0;
}
