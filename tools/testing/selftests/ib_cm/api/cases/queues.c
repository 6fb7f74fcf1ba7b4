// SPDX-License-Identifier: GPL-2.0
/* Requests that wait for the port to complete those before them. */
#include "selftest.h"

#define POSTED	64
#define WAITING	8

/* Each of @conns has made its call, and its REQ waits until completions resume. */
static struct mock *busy_hca(struct conn **conns)
{
	struct mock *hca = mock_add(MOCK_IB);

	mock_hold_completions(hca, true);
	for (int i = 0; i < POSTED; i++)
		CHECK_EQ(call(active_to(hca, 0x100 + i), REQ), 0);
	CHECK_EQ(drain(hca), POSTED);
	for (int i = 0; i < WAITING; i++) {
		conns[i] = active(hca);
		CHECK_EQ(call(conns[i], REQ), 0);
	}
	expect_quiet();
	return hca;
}

/* The peer would start a connection that nobody wants. */
static void queues__no_req_follows_its_rej(void)
{
	struct conn *conns[WAITING];
	struct mock *hca = busy_hca(conns);

	for_each_row(c, conns) {
		CHECK_EQ(call(*c, REJ), 0);
		CHECK_EQ(GET(take_sent(hca, REJ), REJ_LOCAL_COMM_ID), (*c)->local_id);
	}
	mock_hold_completions(hca, false);
}

static void queues__a_failure_after_the_call_is_an_event(void)
{
	struct conn *conns[WAITING];
	struct mock *hca = busy_hca(conns);

	hca->post_send_error = -ECOMM;
	mock_hold_completions(hca, false);
	for_each_row(c, conns) {
		CHECK_EQ(expect_event(*c, REQ_ERROR)->ev.param.send_status, IB_WC_GENERAL_ERR);
		CHECK_STATE(*c, IDLE);
	}
	hca->post_send_error = 0;
}

static void queues__the_device_goes_meanwhile(void)
{
	struct conn *conns[WAITING];
	struct mock *hca = busy_hca(conns);

	mock_hold_completions(hca, false);
	mock_unplug(hca);
	CHECK(drain(hca) <= WAITING);
	CHECK_EQ(atomic_read(&hca->live_ahs), 0);
}

static const struct test_case queues_cases[] = {
	OURS(queues__no_req_follows_its_rej),
	OURS(queues__a_failure_after_the_call_is_an_event),
	OURS(queues__the_device_goes_meanwhile),
	{}
};
