// SPDX-License-Identifier: GPL-2.0
/* A silent peer: repeats, their spacing, and the error events. */
#include "selftest.h"

/* Sends a message that is never answered. */
static void check_gives_up(struct conn *c, enum message msg, int retries,
			   unsigned int interval, enum ib_cm_event_type error)
{
	unsigned long start = jiffies;
	struct packet *first = transmit(c, msg);
	struct event *event;

	for (int i = 1; i <= retries; i++)
		CHECK_TOOK(start, expect_sent(first)->time, i * interval);
	event = __expect_event(HERE, c, error);
	CHECK_TOOK(start, event->time, (retries + 1) * interval);
	CHECK_EQ(event->ev.param.send_status, IB_WC_RESP_TIMEOUT_ERR);
	CHECK(!event->ev.private_data);
}

static void timeouts__req(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const u8 retries[] = { 0, 3, 15 };

	for_each_row(count, retries) {
		struct conn *c = active(hca);

		note("%u retries", *count);
		hurry(c, *count);
		c->path.packet_life_time = BRIEF - 1;
		c->req.local_cm_response_timeout = FOREVER;
		check_gives_up(c, REQ, *count, 2 * MS(BRIEF - 1) + MS(BRIEF), IB_CM_REQ_ERROR);
		CHECK_STATE(c, IDLE);
		inject(from_peer(c, REP));
		expect_quiet();
	}
}

static void timeouts__rep(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	c->req.local_cm_response_timeout = BRIEF + 1;
	c->req.max_cm_retries = 3;
	advance(c, IB_CM_REQ_RCVD);
	check_gives_up(c, REP, 3, MS(BRIEF + 1), IB_CM_REP_ERROR);
	CHECK_STATE(c, IDLE);
	inject(from_peer(c, RTU));
}

/* Only the timeout that this side must use is short. */
static struct conn *connect_in_a_hurry(struct mock *hca, bool is_passive)
{
	struct conn *c = side(hca, is_passive);

	hurry(c, 15);
	c->req.remote_cm_response_timeout = is_passive ? FOREVER : BRIEF + 1;
	c->req.local_cm_response_timeout = is_passive ? BRIEF + 1 : FOREVER;
	advance(c, IB_CM_ESTABLISHED);
	drain(hca);
	return c;
}

static void timeouts__dreq(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for (int is_passive = 0; is_passive < 2; is_passive++) {
		struct conn *c = connect_in_a_hurry(hca, is_passive);

		check_gives_up(c, DREQ, 15, MS(BRIEF + 1), IB_CM_DREQ_ERROR);
		expect_event(c, TIMEWAIT_EXIT);
		CHECK_STATE(c, IDLE);
	}
}

static void timeouts__sidr_req(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);

	hurry(c, 2);
	c->sidr_req.timeout_ms = 40;
	check_gives_up(c, SIDR_REQ, 2, 40, IB_CM_SIDR_REQ_ERROR);
	CHECK_STATE(c, IDLE);
}

static void timeouts__sidr_req_without_a_timeout(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);

	c->sidr_req.timeout_ms = 0;
	c->sidr_req.max_cm_retries = 0;
	check_gives_up(c, SIDR_REQ, 0, 4096, IB_CM_SIDR_REQ_ERROR);
}

/* Lets several short intervals pass, by the CM's own clock. */
static void outlast_repeats(struct mock *hca)
{
	struct conn *clock = active(hca);

	clock->sidr_req.timeout_ms = 5 * MS(BRIEF + 1);
	clock->sidr_req.max_cm_retries = 0;
	transmit(clock, SIDR_REQ);
	expect_event(clock, SIDR_REQ_ERROR);
}

static struct conn *start_repeating(struct mock *hca, struct situation at)
{
	struct conn *c = side(hca, at.passive);

	note("state %d", at.state);
	hurry(c, 15);
	c->req.remote_cm_response_timeout = BRIEF + 1;
	c->req.local_cm_response_timeout = BRIEF + 1;
	c->sidr_req.timeout_ms = MS(BRIEF + 1);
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
	expect_event(c, REQ_ERROR);
	CHECK(drain(hca) <= 15);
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

const struct test_case timeouts_cases[] = {
	CASE(timeouts__req),
	CASE(timeouts__rep),
	CASE(timeouts__dreq),
	CASE(timeouts__sidr_req),
	OURS(timeouts__sidr_req_without_a_timeout),
	CASE(timeouts__answer_stops_repeats),
	CASE(timeouts__destroy_stops_repeats),
	OURS(timeouts__own_rej_stops_repeats),
	CASE(timeouts__no_repeat_while_the_last_copy_is_queued),
	OURS(timeouts__huge_times_do_not_overflow),
	{}
};
