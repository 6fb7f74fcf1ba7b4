// SPDX-License-Identifier: GPL-2.0
/*
 * Requests that are gathered and posted together. Other cases run with that
 * off, because settle() cannot see its timer. What these check holds however
 * many of the requests were close enough together.
 */
#include "selftest.h"

#define BURST	32

static struct mock *gathering_hca(struct conn **conns)
{
	struct mock *hca = mock_add(MOCK_IB);

	set_parameter("gather_us", 10000);
	for (int i = 0; i < BURST; i++)
		conns[i] = active(hca);
	return hca;
}

static void expect_next(struct mock *hca, enum message msg, struct conn *c)
{
	struct packet *p = case_alloc(sizeof(*p));

	WAIT_FOR(mock_take(hca, 0, p));
	CHECK_EQ(msg_of(p), msg);
	CHECK_EQ(GET(p, REQ_LOCAL_COMM_ID), c->local_id);
}

static void bursts__messages_keep_their_order(void)
{
	struct conn *conns[BURST];
	struct mock *hca = gathering_hca(conns);

	for_each_row(c, conns)
		CHECK_EQ(call(*c, REQ), 0);
	for_each_row(c, conns)
		expect_next(hca, REQ, *c);
	settle();
	CHECK_COUNT(hca, "cm_tx_msgs", "req", BURST);
}

/* The peer would start a connection that nobody wants. */
static void bursts__no_req_follows_its_rej(void)
{
	struct conn *conns[BURST];
	struct mock *hca = gathering_hca(conns);
	struct packet *p = case_alloc(sizeof(*p));

	for_each_row(c, conns) {
		CHECK_EQ(call(*c, REQ), 0);
		CHECK_EQ(call(*c, REJ), 0);
	}
	for_each_row(c, conns) {
		REQUIRE(mock_take(hca, 0, p));
		CHECK_EQ(GET(p, REQ_LOCAL_COMM_ID), (*c)->local_id);
		if (msg_of(p) == REQ)
			expect_next(hca, REJ, *c);
	}
	outlast(hca, 20);
}

static void bursts__a_dreq_is_never_gathered(void)
{
	struct conn *conns[BURST];
	struct mock *hca = gathering_hca(conns);
	struct packet *p = case_alloc(sizeof(*p));

	for_each_row(c, conns)
		advance(*c, IB_CM_ESTABLISHED);
	for_each_row(c, conns) {
		CHECK_EQ(call(*c, DREQ), 0);
		CHECK(mock_take(hca, CM_DREQ_ATTR_ID, p));
	}
}

/* Each failure is told once: by the call, or by an event if that has returned. */
static void bursts__failures_are_reported(void)
{
	struct conn *conns[BURST];
	struct mock *hca = gathering_hca(conns);
	int results[BURST];

	hca->post_send_error = -ECOMM;
	for (int i = 0; i < BURST; i++)
		results[i] = call(conns[i], REQ);
	for (int i = 0; i < BURST; i++) {
		if (results[i])
			CHECK_EQ(results[i], -ECOMM);
		else
			CHECK_EQ(expect_event(conns[i], REQ_ERROR)->ev.param.send_status,
				 IB_WC_GENERAL_ERR);
		CHECK_STATE(conns[i], IDLE);
	}
}

static void bursts__the_device_goes_meanwhile(void)
{
	struct conn *conns[BURST];
	struct mock *hca = gathering_hca(conns);

	for_each_row(c, conns)
		CHECK_EQ(call(*c, REQ), 0);
	mock_unplug(hca);
	CHECK(drain(hca) <= BURST);
	CHECK_EQ(atomic_read(&hca->live_ahs), 0);
}

static const struct test_case bursts_cases[] = {
	OURS(bursts__messages_keep_their_order),
	OURS(bursts__no_req_follows_its_rej),
	OURS(bursts__a_dreq_is_never_gathered),
	OURS(bursts__failures_are_reported),
	OURS(bursts__the_device_goes_meanwhile),
	{}
};
