// SPDX-License-Identifier: GPL-2.0
/* ib_cm_notify(), and the calls that must work where nothing may sleep. */
#include "selftest.h"

static const enum context contexts[] = { IN_HARDIRQ, IN_SOFTIRQ, UNDER_SPINLOCK };

static void contexts__notify_establishes(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const struct situation rows[] = { PASSIVE(REP_SENT), PASSIVE(MRA_REP_RCVD) };

	for_each_row(context, contexts) {
		for_each_row(at, rows) {
			struct conn *c = reach(hca, *at);

			CHECK_EQ(establish_in(*context, c), 0);
			CHECK_STATE(c, ESTABLISHED);
			expect_event(c, USER_ESTABLISHED);
			CHECK_EQ(establish_in(*context, c), -EISCONN);
			inject(from_peer(c, RTU));
			expect_quiet();
		}
	}
}

static void contexts__user_established_is_never_lost(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	c->park_on = BIT(IB_CM_REQ_RECEIVED);
	advance(c, IB_CM_REP_SENT);
	CHECK_EQ(establish_in(IN_HARDIRQ, c), 0);
	inject(from_peer(c, DREQ));
	unpark(c);
	expect_event(c, USER_ESTABLISHED);
	expect_event(c, DREQ_RECEIVED);
}

static void check_sends(struct mock *hca)
{
	static const struct {
		struct situation at;
		enum message msg;
	} rows[] = {
		{ PASSIVE(REQ_RCVD), REP }, { PASSIVE(REQ_RCVD), MRA },
		{ PASSIVE(REQ_RCVD), REJ }, { ACTIVE(REP_RCVD), RTU },
		{ ACTIVE(REP_RCVD), REJ }, { ACTIVE(ESTABLISHED), DREQ },
		{ PASSIVE(DREQ_RCVD), DREP }, { PASSIVE(SIDR_REQ_RCVD), SIDR_REP },
	};

	for_each_row(context, contexts) {
		for_each_row(row, rows) {
			struct conn *c = reach(hca, row->at);
			struct packet *want = to_peer(c, row->msg);

			CHECK_EQ(call_in(*context, c, row->msg), 0);
			expect_sent(want);
		}
	}
}

static void contexts__sends_on_ib(void)
{
	check_sends(mock_add(MOCK_IB));
}

static void contexts__sends_on_roce(void)
{
	check_sends(mock_add(MOCK_ROCE));
}

static int listen_on_own_service(void *arg)
{
	struct conn *c = arg;

	return ib_cm_listen(c->id, cpu_to_be64(c->peer_id));
}

static int get_rtr_mask(void *id)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RTR };
	int mask;

	return ib_cm_init_qp_attr(id, &attr, &mask) ?: mask;
}

static void contexts__listen_and_qp_attr(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for_each_row(context, contexts) {
		struct conn *parent = active(hca), *c = passive(hca);

		CHECK_EQ(run_in(*context, listen_on_own_service, parent), 0);
		c->req.service_id = parent->id->service_id;
		CHECK_PTR(receive(c, REQ)->context, parent);
		CHECK_EQ(run_in(*context, get_rtr_mask, c->id), get_rtr_mask(c->id));
	}
}

static const struct test_case contexts_cases[] = {
	CASE(contexts__notify_establishes),
	OURS(contexts__user_established_is_never_lost),
	CASE(contexts__sends_on_ib),
	CASE(contexts__sends_on_roce),
	CASE(contexts__listen_and_qp_attr),
	{}
};
