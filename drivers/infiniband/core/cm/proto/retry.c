// SPDX-License-Identifier: GPL-2.0
/*
 * When a request is sent, when it is repeated, and when we give up.
 *
 * The consumer's interval ticks retries + 1 times, and the last tick is the
 * error, as with the stock module. Each other tick repeats the request while
 * retries remain: early repeats use some up, so the last ticks may be silent.
 */

#include <linux/minmax.h>
#include <linux/time64.h>

#include "retry.h"
#include "timing.h"

#define NEVER		(~0ULL)
/* A stray REQ raises a second event at a stock listener that has rejected it. */
#define BLIND_REQ_NS	NSEC_PER_SEC
/* A slot's lease and a REQ's wait for a DREP, at most, in least timeouts */
#define BRIEF		3

static u64 ns(u32 ms)
{
	return (u64)ms * NSEC_PER_MSEC;
}

static u64 least_timeout(const struct cm_input *in)
{
	return ns(in->settings.early_repeat_ms);
}

static u64 peer_timeout(const struct cm_input *in)
{
	return cm_window_timeout(in->window, least_timeout(in));
}

/* rdma_cm answers a DREQ only once its user acts, and a full backlog never. */
static u64 lease_end(const struct cm_retry *retry, const struct cm_input *in)
{
	return retry->sent_at + min_t(u64, peer_timeout(in), BRIEF * least_timeout(in));
}

/* When the cap on a connect is reached. A held one counts others' answers. */
static u64 give_up_at(const struct cm_conn *conn, const struct cm_input *in)
{
	u64 from = conn->retry.silent_from;

	if (!in->settings.connect_timeout_ms ||
	    !(BIT(conn->state) & (S_REQ_OUT | S_SIDR_OUT)))
		return NEVER;
	if (conn->retry.held && in->window)
		from = max_t(u64, from, in->window->answered_at);
	return from + ns(in->settings.connect_timeout_ms);
}

static bool may_repeat_early(const struct cm_conn *conn, const struct cm_input *in)
{
	const struct cm_retry *retry = &conn->retry;

	return in->window && !retry->settled && retry->retries_left &&
	       conn->state != CM_SIDR_REQ_SENT &&
	       retry->early_copies < min_t(u32, in->settings.early_repeats,
					   conn->max_retries / 3);
}

/* As far as we know now. The id is random, so its bits serve for jitter. */
static u64 early_repeat_at(const struct cm_conn *conn, const struct cm_input *in)
{
	const struct cm_retry *retry = &conn->retry;
	u32 jitter = conn->local_id >> 4 * retry->early_copies & 0xf;
	u64 wait = peer_timeout(in) << retry->early_copies;
	u64 from = retry->sent_at;

	if (!cm_window_has_overtaken(in->window, retry->number)) {
		/* A peer that is answering earlier ones will come to this one. */
		from = max_t(u64, from, in->window->answered_at);
		if (BIT(conn->state) & S_REQ_OUT)
			wait = max_t(u64, wait, BLIND_REQ_NS);
	}
	return from + wait + wait / 64 * jitter;
}

/* What we know of the peer changes without our being told, so we look again. */
static u64 next_look(const struct cm_conn *conn, const struct cm_input *in)
{
	u64 age = in->now - conn->retry.sent_at;
	u64 look = in->now + max_t(u64, least_timeout(in), age / 2);
	u64 due;

	/* Most requests are answered before any repeat could be due. */
	if (!age)
		return look;
	due = early_repeat_at(conn, in);
	return due > in->now ? min_t(u64, due, look) : look;
}

static void set_timer(struct cm_conn *conn, const struct cm_input *in)
{
	const struct cm_retry *retry = &conn->retry;
	u64 at = min_t(u64, retry->tick, give_up_at(conn, in));

	if (retry->leased)
		at = min_t(u64, at, lease_end(retry, in));
	if (!retry->held && may_repeat_early(conn, in))
		at = min_t(u64, at, next_look(conn, in));
	conn->deadline = max_t(u64, at, in->now + 1);
}

static void end_lease(struct cm_retry *retry, const struct cm_input *in,
		      enum cm_lease_end why)
{
	if (retry->leased)
		cm_window_free(in->window, retry->slot, in->settings.window, why);
	retry->leased = false;
}

static void note_copy(struct cm_retry *retry, const struct cm_input *in)
{
	retry->sent_at = in->now;
	retry->mra_honoured = false;
	if (in->window)
		retry->number = cm_window_sent(in->window, in->now);
}

static bool is_paced(const struct cm_conn *conn, const struct cm_input *in)
{
	return in->window && in->settings.window && BIT(conn->state) & S_PACED;
}

static void send_first_copy(struct cm_conn *conn, const struct cm_input *in)
{
	struct cm_retry *retry = &conn->retry;

	if (is_paced(conn, in)) {
		retry->slot = cm_window_take(in->window, in->now);
		retry->has_slot = true;
		retry->leased = true;
	}
	note_copy(retry, in);
}

/* Returns false if the request need not wait for a slot. */
static bool joins_line(struct cm_conn *conn, const struct cm_input *in)
{
	if (!is_paced(conn, in) ||
	    (!in->window->nr_held && cm_window_is_open(in->window, in->settings.window)))
		return false;
	conn->retry.held = true;
	conn->retry.after_drep = false;
	in->window->nr_held++;
	return true;
}

/* The step has made a new request, which may have to wait. */
void cm_retry_start(struct cm_conn *conn, const struct cm_input *in,
		    struct cm_effects *fx)
{
	struct cm_retry *retry = &conn->retry;

	*retry = (struct cm_retry){
		.tick = in->now + ns(conn->interval_ms),
		.silent_from = in->now,
		.ticks_left = conn->max_retries,
		.retries_left = conn->max_retries,
	};
	if (in->after_drep) {
		retry->held = true;
		retry->after_drep = true;
		conn->deadline = in->now + BRIEF * least_timeout(in);
		fx->send = CM_SEND_LATER;
		return;
	}
	if (joins_line(conn, in))
		fx->send = CM_SEND_LATER;
	else
		send_first_copy(conn, in);
	set_timer(conn, in);
}

static void unhold(struct cm_conn *conn, const struct cm_input *in)
{
	if (cm_conn_awaits_slot(conn))
		in->window->nr_held--;
	conn->retry.held = false;
	conn->retry.after_drep = false;
}

static void use_tick(struct cm_retry *retry)
{
	if (retry->ticks_left)
		retry->ticks_left--;
	retry->retries_left = min_t(u8, retry->retries_left, retry->ticks_left);
}

/* Waiting for a slot costs ticks only while the peer answers nobody. */
static bool held_in_vain(const struct cm_conn *conn, const struct cm_input *in)
{
	return in->now >= conn->retry.tick && cm_conn_awaits_slot(conn) &&
	       in->window->answered_at + ns(conn->interval_ms) <= conn->retry.tick;
}

/* Sends a held request, and does nothing for another. */
void cm_retry_release(struct cm_conn *conn, const struct cm_input *in,
		      struct cm_effects *fx)
{
	struct cm_retry *retry = &conn->retry;

	fx->send = CM_SEND_NOTHING;
	if (!retry->held)
		return;
	if (retry->after_drep && joins_line(conn, in)) {
		set_timer(conn, in);
		return;
	}
	fx->send = CM_SEND_HELD;
	if (held_in_vain(conn, in))
		use_tick(retry);
	if (cm_conn_awaits_slot(conn))
		retry->silent_from = max_t(u64, retry->silent_from,
					   in->window->answered_at);
	/* However late it is, the peer gets its chance to answer. */
	if (give_up_at(conn, in) < in->now + least_timeout(in))
		retry->silent_from += in->now + least_timeout(in) - give_up_at(conn, in);
	unhold(conn, in);
	retry->tick = in->now + ns(conn->interval_ms);
	send_first_copy(conn, in);
	set_timer(conn, in);
}

/* The last retry is kept for the end of a wait that an early copy was granted. */
static bool keeps_reserve(const struct cm_retry *retry, u64 now)
{
	return now < retry->silent_from && retry->retries_left <= 1;
}

/* Names what the timer has fired for. */
enum cm_input_type cm_retry_due(const struct cm_conn *conn,
				const struct cm_input *in)
{
	const struct cm_retry *retry = &conn->retry;
	bool capped = in->now >= give_up_at(conn, in);

	if (retry->held)
		return retry->after_drep || capped ||
		       (held_in_vain(conn, in) && retry->ticks_left <= 1) ?
		       CM_IN_RELEASE : CM_IN_WAIT;
	if (capped)
		return CM_IN_EXPIRE;
	if (in->now < retry->tick)
		return may_repeat_early(conn, in) &&
		       in->now >= early_repeat_at(conn, in) &&
		       cm_window_has_credit(in->window) ? CM_IN_EARLY_RETRY :
							  CM_IN_WAIT;
	if (keeps_reserve(retry, in->now))
		return CM_IN_WAIT;
	if (!retry->ticks_left)
		return CM_IN_EXPIRE;
	return retry->retries_left ? CM_IN_RETRY : CM_IN_WAIT;
}

void cm_retry_wait(struct cm_conn *conn, const struct cm_input *in,
		   struct cm_effects *fx)
{
	struct cm_retry *retry = &conn->retry;

	if (in->now >= retry->tick && !retry->held && keeps_reserve(retry, in->now)) {
		retry->tick = retry->silent_from;
	} else if (in->now >= retry->tick) {
		if (!retry->held || held_in_vain(conn, in))
			use_tick(retry);
		retry->tick = in->now + ns(conn->interval_ms);
	}
	if (retry->leased && in->now >= lease_end(retry, in))
		end_lease(retry, in, CM_LEASE_EXPIRED);
	set_timer(conn, in);
}

static void send_again(struct cm_conn *conn, const struct cm_input *in, bool early)
{
	struct cm_retry *retry = &conn->retry;
	bool lost = in->window && cm_window_has_overtaken(in->window, retry->number);

	if (lost && retry->has_slot)
		cm_window_lost(in->window, retry->slot);
	retry->ambiguous |= !lost;
	end_lease(retry, in, CM_LEASE_EXPIRED);
	retry->retries_left--;
	retry->repeated = true;
	retry->last_was_early = early;
	note_copy(retry, in);
	set_timer(conn, in);
}

void cm_retry_repeat(struct cm_conn *conn, const struct cm_input *in,
		     struct cm_effects *fx)
{
	conn->retry.ticks_left--;
	conn->retry.tick = in->now + ns(conn->interval_ms);
	conn->retry.settled = true;
	send_again(conn, in, false);
}

void cm_retry_early(struct cm_conn *conn, const struct cm_input *in,
		    struct cm_effects *fx)
{
	cm_window_spend_credit(in->window);
	conn->retry.early_copies++;
	send_again(conn, in, true);
}

/* A copy out of turn, if the retry count allows one */
void cm_retry_extra(struct cm_conn *conn, const struct cm_input *in,
		    struct cm_effects *fx)
{
	if (conn->retry.held)
		cm_retry_release(conn, in, fx);
	else if (conn->retry.retries_left)
		send_again(conn, in, false);
	else
		fx->send = CM_SEND_NOTHING;
}

/* The last copy is known to be in vain. If there can be another, send it. */
void cm_retry_soon(struct cm_conn *conn, const struct cm_input *in)
{
	if (!conn->retry.retries_left)
		return;
	conn->retry.tick = min_t(u64, conn->retry.tick, in->now + ns(1));
	conn->retry.silent_from = in->now;
	set_timer(conn, in);
}

/*
 * An MRA stretches one wait, so a peer that dies afterwards is found out at the
 * usual pace. Each copy earns one MRA; any further one costs a retry, or a peer
 * could keep us waiting for ever.
 *
 * If an early copy drew it, a stock sender would not have had it yet, and would
 * repeat at the next tick. So do we, or a lost RTU or REJ would cost a minute.
 */
void cm_retry_extend(struct cm_conn *conn, const struct cm_input *in,
		     struct cm_effects *fx)
{
	struct cm_retry *retry = &conn->retry;

	if (retry->held || (retry->mra_honoured && !retry->ticks_left))
		return;
	retry->silent_from = in->now +
			     ns(cm_peer_timeout_ms(in->msg->service_timeout) +
				cm_peer_timeout_ms(conn->ack_timeout));
	if (retry->mra_honoured && (!retry->last_was_early || keeps_reserve(retry, in->now)))
		use_tick(retry);
	if (!retry->last_was_early)
		retry->tick = retry->silent_from;
	retry->mra_honoured = true;
	set_timer(conn, in);
}

/* Any answer counts, an MRA too, but only the first. */
void cm_retry_answered(struct cm_conn *conn, const struct cm_input *in)
{
	struct cm_retry *retry = &conn->retry;

	if (!in->window || retry->held || retry->answered)
		return;
	/* An answer that others have overtaken may be a repeat, and so took too long. */
	if (!retry->repeated && !cm_window_has_overtaken(in->window, retry->number))
		cm_window_measure(in->window, in->now - retry->sent_at);
	cm_window_answered(in->window, in->now);
	if (!retry->ambiguous)
		cm_window_arrived(in->window, retry->number);
	end_lease(retry, in, CM_LEASE_ANSWERED);
	retry->answered = true;
	retry->settled = true;
	retry->has_slot = false;
}

void cm_retry_stop(struct cm_conn *conn, const struct cm_input *in)
{
	unhold(conn, in);
	end_lease(&conn->retry, in, CM_LEASE_WITHDRAWN);
	conn->retry.retries_left = 0;
	conn->deadline = 0;
}
