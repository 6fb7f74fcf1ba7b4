// SPDX-License-Identifier: GPL-2.0
/* MRA: asking for more time, and granting it. */
#include "selftest.h"

static enum message request_of(struct conn *c)
{
	return c->passive ? REQ : REP;
}

static void check_sent(bool delayed)
{
	static const struct situation rows[] = { PASSIVE(REQ_RCVD), ACTIVE(REP_RCVD) };
	struct mock *hca = mock_add(MOCK_IB);

	for_each_row(at, rows) {
		struct conn *c = reach(hca, *at);
		struct packet *want = with_data(to_peer(c, MRA), 7);

		c->service_timeout |= delayed ? IB_CM_MRA_FLAG_DELAY : 0;
		CHECK_EQ(call_with(c, MRA, pattern(), 7), 0);
		CHECK_EQ(c->id->state, c->passive ? IB_CM_MRA_REQ_SENT : IB_CM_MRA_REP_SENT);
		if (!delayed)
			expect_sent(want);
		expect_quiet();
		for (int i = 0; i < 2; i++) {
			inject(from_peer(c, request_of(c)));
			expect_sent(want);
		}
		transmit(c, c->passive ? REP : RTU);
		CHECK_EQ(c->id->state, c->passive ? IB_CM_REP_SENT : IB_CM_ESTABLISHED);
	}
}

static void mra__sent_at_once(void)
{
	check_sent(false);
}

static void mra__delayed_until_a_duplicate(void)
{
	check_sent(true);
}

static void mra__received(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const struct situation rows[] = { ACTIVE(REQ_SENT), PASSIVE(REP_SENT) };

	for_each_row(at, rows) {
		struct conn *c = reach(hca, *at);
		struct packet *mra = from_peer(c, MRA);

		/* For a message that is not the one outstanding */
		SET(mra, MRA_MESSAGE_MRAED, c->passive ? ABOUT_REQ : ABOUT_REP);
		inject(mra);
		expect_quiet();

		CHECK_EQ(receive(c, MRA)->ev.param.mra_rcvd.service_timeout, FOREVER);
		CHECK_EQ(c->id->state, c->passive ? IB_CM_MRA_REP_RCVD : IB_CM_MRA_REQ_RCVD);
		CHECK(c->passive || !c->id->remote_id);
		inject(from_peer(c, MRA));
		expect_quiet();
		receive(c, c->passive ? RTU : REP);
	}
	CHECK_COUNT(hca, "cm_rx_duplicates", "mra", 2);
}

/* The MRA has 16 intervals to arrive in, and a stall uses up only one. */
static struct conn *repeating(struct mock *hca, bool is_passive)
{
	struct conn *c = side(hca, is_passive);

	hurry(c, 15);
	c->req.remote_cm_response_timeout = BRIEF + 3;
	c->req.local_cm_response_timeout = BRIEF + 3;
	return advance(c, is_passive ? IB_CM_REP_SENT : IB_CM_REQ_SENT);
}

/* Injects an MRA, and returns the next repeat once it has checked its time. */
static struct packet *wait_out(struct conn *c, u8 service_timeout)
{
	unsigned long start = jiffies, accepted;
	struct packet *repeat;

	c->service_timeout = service_timeout;
	inject(from_peer(c, MRA));
	accepted = jiffies;
	do {
		repeat = take_sent(c->hca, c->passive ? REP : REQ);
	} while (time_before_eq(repeat->time, accepted));
	CHECK_TOOK(start, repeat->time, MS(service_timeout));
	return repeat;
}

static void mra__postpones_the_repeat(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for (int is_passive = 0; is_passive < 2; is_passive++) {
		struct conn *c = repeating(hca, is_passive);

		wait_out(c, 17);
		expect_event(c, MRA_RECEIVED);
		discard(c);
	}
}

static void mra__stretches_all_intervals(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = repeating(hca, false);
	unsigned long last = wait_out(c, 17)->time;

	expect_event(c, MRA_RECEIVED);
	CHECK_TOOK(last, take_sent(hca, REQ)->time, MS(17));
	discard(c);
}

/* Only the first counts, or a peer could hold the id for ever. */
static void mra__cannot_extend_without_end(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = repeating(hca, false);
	unsigned long start = jiffies;

	c->service_timeout = 16;
	receive(c, MRA);
	while (list_empty(&c->events) && keep_waiting(HERE, "the error", start)) {
		inject(from_peer(c, MRA));
		msleep(20);
	}
	expect_event(c, REQ_ERROR);
	drain(hca);
}

static const struct test_case mra_cases[] = {
	CASE(mra__sent_at_once),
	CASE(mra__delayed_until_a_duplicate),
	CASE(mra__received),
	CASE(mra__postpones_the_repeat),
	CASE(mra__stretches_all_intervals),
	CASE(mra__cannot_extend_without_end),
	{}
};
