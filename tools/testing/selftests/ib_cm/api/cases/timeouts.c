// SPDX-License-Identifier: GPL-2.0
/* A silent peer: repeats, their spacing, and the error events. */
#include "selftest.h"

/* 16 intervals of this length leave even a slow guest time to answer. */
#define LEISURELY	(BRIEF + 3)

/* Sends a message that is never answered. Returns whether all repeats came. */
static bool gives_up(struct conn *c, enum message msg, int retries,
		     unsigned int interval, enum ib_cm_event_type error)
{
	unsigned long start = jiffies;
	struct packet *first = transmit(c, msg), repeat;
	struct event *event = __expect_event(HERE, c, error);
	int count = 0;

	CHECK_TOOK(start, event->time, (retries + 1) * interval);
	CHECK_EQ(event->ev.param.send_status, IB_WC_RESP_TIMEOUT_ERR);
	CHECK(!event->ev.private_data);
	while (mock_take(c->hca, first->hdr.attr_id, &repeat)) {
		CHECK_MEM(repeat.mad, first->mad, sizeof(repeat.mad));
		CHECK_EQ(repeat.route.lid, first->route.lid);
		CHECK_TOOK(start, repeat.time, ++count * interval);
	}
	CHECK(count <= retries);
	return count == retries;
}

/*
 * A repeat is left out while the copy before it is still queued, which a
 * stalled guest brings about. So try longer intervals before calling it a fault.
 */
static void at_some_pace(bool (*attempt)(struct mock *hca, u8 time, int arg), int arg)
{
	struct mock *hca = mock_add(MOCK_IB);

	for (u8 time = BRIEF; !attempt(hca, time, arg); time++)
		REQUIRE(time < BRIEF + 4);
}

static bool attempt_req(struct mock *hca, u8 time, int retries)
{
	struct conn *c = active(hca);
	bool all;

	c->path.packet_life_time = time - 1;
	c->req.remote_cm_response_timeout = time;
	c->req.max_cm_retries = retries;
	all = gives_up(c, REQ, retries, 2 * MS(time - 1) + MS(time), IB_CM_REQ_ERROR);
	CHECK_STATE(c, IDLE);
	inject(from_peer(c, REP));
	return all;
}

static void timeouts__req(void)
{
	at_some_pace(attempt_req, 0);
	at_some_pace(attempt_req, 15);
}

static bool attempt_rep(struct mock *hca, u8 time, int retries)
{
	struct conn *c = passive(hca);
	bool all;

	c->req.local_cm_response_timeout = time;
	c->req.max_cm_retries = retries;
	all = gives_up(advance(c, IB_CM_REQ_RCVD), REP, retries, MS(time), IB_CM_REP_ERROR);
	CHECK_STATE(c, IDLE);
	inject(from_peer(c, RTU));
	return all;
}

static void timeouts__rep(void)
{
	at_some_pace(attempt_rep, 3);
}

/* The handshake has the same intervals, and must succeed within them. */
static bool attempt_dreq(struct mock *hca, u8 time, int is_passive)
{
	struct conn *c = side(hca, is_passive);
	bool all;

	time += 2;
	hurry(c, 15);
	c->req.remote_cm_response_timeout = is_passive ? FOREVER : time;
	c->req.local_cm_response_timeout = is_passive ? time : FOREVER;
	advance(c, IB_CM_ESTABLISHED);
	drain(hca);
	all = gives_up(c, DREQ, 15, MS(time), IB_CM_DREQ_ERROR);
	expect_event(c, TIMEWAIT_EXIT);
	CHECK_STATE(c, IDLE);
	return all;
}

static void timeouts__dreq(void)
{
	at_some_pace(attempt_dreq, false);
	at_some_pace(attempt_dreq, true);
}

static bool attempt_sidr_req(struct mock *hca, u8 time, int retries)
{
	struct conn *c = active(hca);
	bool all;

	c->sidr_req.timeout_ms = 3 * MS(time);
	c->sidr_req.max_cm_retries = retries;
	all = gives_up(c, SIDR_REQ, retries, 3 * MS(time), IB_CM_SIDR_REQ_ERROR);
	CHECK_STATE(c, IDLE);
	return all;
}

static void timeouts__sidr_req(void)
{
	at_some_pace(attempt_sidr_req, 2);
}

static void timeouts__sidr_req_without_a_timeout(void)
{
	struct conn *c = active(mock_add(MOCK_IB));

	c->sidr_req.timeout_ms = 0;
	c->sidr_req.max_cm_retries = 0;
	gives_up(c, SIDR_REQ, 0, 4096, IB_CM_SIDR_REQ_ERROR);
}

static void outlast_repeats(struct mock *hca)
{
	outlast(hca, 3 * MS(LEISURELY));
}

static struct conn *start_repeating(struct mock *hca, struct situation at)
{
	struct conn *c = side(hca, at.passive);

	note("state %d", at.state);
	/* Earlier ids may have repeated before they were stopped. */
	drain(hca);
	hurry(c, 15);
	c->req.remote_cm_response_timeout = LEISURELY;
	c->req.local_cm_response_timeout = LEISURELY;
	c->sidr_req.timeout_ms = MS(LEISURELY);
	return advance(c, at.state);
}

static void check_stopped(struct mock *hca)
{
	drain(hca);
	outlast_repeats(hca);
	expect_quiet();
}

static void timeouts__answer_stops_repeats(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const struct {
		struct situation at;
		enum message answer;
	} rows[] = {
		{ ACTIVE(REQ_SENT), REP }, { ACTIVE(REQ_SENT), REJ },
		{ PASSIVE(REP_SENT), RTU }, { PASSIVE(REP_SENT), REJ },
		{ PASSIVE(REP_SENT), DREQ }, { ACTIVE(DREQ_SENT), DREQ },
		{ ACTIVE(SIDR_REQ_SENT), SIDR_REP },
	};
	struct conn *c;

	for_each_row(row, rows)
		receive(start_repeating(hca, row->at), row->answer);

	c = start_repeating(hca, (struct situation)ACTIVE(DREQ_SENT));
	receive(c, DREP);
	expect_event(c, TIMEWAIT_EXIT);

	c = start_repeating(hca, (struct situation)PASSIVE(REP_SENT));
	CHECK_EQ(ib_cm_notify(c->id, IB_EVENT_COMM_EST), 0);
	expect_event(c, USER_ESTABLISHED);
	check_stopped(hca);
}

static void timeouts__destroy_stops_repeats(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const struct situation rows[] = {
		ACTIVE(REQ_SENT), PASSIVE(REP_SENT), ACTIVE(SIDR_REQ_SENT),
	};

	for_each_row(at, rows)
		destroy(start_repeating(hca, *at));
	check_stopped(hca);
}

static void timeouts__own_rej_stops_repeats(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = start_repeating(hca, (struct situation)ACTIVE(REQ_SENT));

	CHECK_EQ(call(c, REJ), 0);
	c = start_repeating(hca, (struct situation)PASSIVE(REP_SENT));
	CHECK_EQ(call(c, REJ), 0);
	expect_event(c, TIMEWAIT_EXIT);
	check_stopped(hca);
}

static void timeouts__no_repeat_while_the_last_copy_is_queued(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct mock *other = mock_add(MOCK_IB);
	struct conn *c;

	mock_hold_completions(hca, true);
	c = start_repeating(hca, (struct situation)ACTIVE(REQ_SENT));
	outlast_repeats(other);
	CHECK_EQ(drain(hca), 0);
	mock_hold_completions(hca, false);
	take_sent(hca, REQ);
	discard(c);
}

/* Its retries would all have gone by the time that the device sends again. */
static void timeouts__a_paused_device_costs_no_retry(void)
{
	struct mock *hca = mock_add(MOCK_IB), *other = mock_add(MOCK_IB);
	struct conn *c = active(hca);

	hurry(c, 1);
	mock_hold_completions(hca, true);
	transmit(c, REQ);
	outlast(other, 10 * MS(BRIEF));
	expect_quiet();
	mock_hold_completions(hca, false);
	expect_event(c, REQ_ERROR);
	CHECK_EQ(drain(hca), 1);
}

/* An overflow would make these times short, or draw a warning. */
static void timeouts__huge_times_do_not_overflow(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const u8 lifetimes[] = { 31, 39, 40, 41, 63, 72, 255 };
	struct conn *c;

	for_each_row(life, lifetimes) {
		c = active(hca);
		hurry(c, 0);
		c->path.packet_life_time = *life;
		CHECK_EQ(call(c, REQ), 0);
		CHECK_EQ(GET(take_sent(hca, REQ), REQ_PRIMARY_LOCAL_ACK_TIMEOUT), 31);
	}
	c = passive(hca);
	c->path.packet_life_time = 30;
	c->req.local_cm_response_timeout = 31;
	c->service_timeout = 31;
	advance(c, IB_CM_MRA_REP_RCVD);
	outlast_repeats(hca);
}

static void timeouts__with_the_switch_are_stocks(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c;

	if (!stock) {
		set_parameter("early_repeats", 15);
		set_parameter("like_stock", 1);
	}
	for (int i = 0; i < 100; i++)
		CHECK_EQ(call(active(hca), REQ), 0);
	CHECK_EQ(drain(hca), 100);

	c = advance(passive(hca), IB_CM_REP_SENT);
	inject(from_peer(c, REQ));
	outlast_repeats(hca);
	expect_quiet();

	destroy(start_repeating(hca, (struct situation)ACTIVE(ESTABLISHED)));
	take_sent(hca, DREQ);
	outlast_repeats(hca);
	CHECK_COUNT(hca, "cm_tx_retries", "dreq", 0);
	drain(hca);

	for (u8 time = LEISURELY; !attempt_req(hca, time, 3) || !attempt_rep(hca, time, 3); time++)
		REQUIRE(time < LEISURELY + 2);
}

static void timeouts__connects_can_be_capped(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);
	unsigned long start;

	c->path.packet_life_time = BRIEF;
	transmit(c, REQ);
	set_parameter("connect_timeout_ms", 100);
	/* The wait that an MRA grants is no silence. */
	c->service_timeout = 17;
	start = jiffies;
	receive(c, MRA);
	CHECK_TOOK(start, expect_event(c, REQ_ERROR)->time, MS(17) + 100);
	drain(hca);

	/* These are no connects, and must outlast those below. */
	advance(passive(hca), IB_CM_DREQ_SENT);
	advance(passive(hca), IB_CM_REP_SENT);
	gives_up(active(hca), REQ, 0, 100, IB_CM_REQ_ERROR);
	gives_up(active(hca), SIDR_REQ, 0, 100, IB_CM_SIDR_REQ_ERROR);
}

static const struct test_case timeouts_cases[] = {
	CASE(timeouts__req),
	CASE(timeouts__rep),
	CASE(timeouts__dreq),
	CASE(timeouts__sidr_req),
	OURS(timeouts__sidr_req_without_a_timeout),
	CASE(timeouts__answer_stops_repeats),
	CASE(timeouts__destroy_stops_repeats),
	OURS(timeouts__own_rej_stops_repeats),
	CASE(timeouts__no_repeat_while_the_last_copy_is_queued),
	CASE(timeouts__a_paused_device_costs_no_retry),
	OURS(timeouts__huge_times_do_not_overflow),
	CASE(timeouts__with_the_switch_are_stocks),
	OURS(timeouts__connects_can_be_capped),
	{}
};
