// SPDX-License-Identifier: GPL-2.0
/* What InfiniBand drivers do differently. The differential suite has those for RoCE. */
#include "selftest.h"

#define PERSONALITY_STORM	(IS_ENABLED(CONFIG_KASAN) ? 60 : 600)

static struct mock *with_handles(enum flavour flavour, int max_ah)
{
	struct mock *hca = mock_prepare(flavour);

	hca->max_ah = max_ah;
	mock_plug(hca);
	return hca;
}

static void connect_storm_and_close(struct mock *hca)
{
	static const int sizes[] = { 1, PERSONALITY_STORM };

	for_each_row(size, sizes) {
		struct crowd *crowd = listen_on(hca, new_crowd(hca, *size, FOREVER));

		for (int i = 0; i < *size; i++)
			dial(crowd, i, 0x100 + i % 2);
		expect_all(crowd->callers, SAW(REP_RECEIVED));
		expect_all(crowd->callees, SAW(REQ_RECEIVED) | SAW(RTU_RECEIVED));
		destroy_callers(crowd);
		expect_all(crowd->callees,
			   SAW(REQ_RECEIVED) | SAW(RTU_RECEIVED) | SAW(DREQ_RECEIVED));
	}
	settle();
}

/* It gives no number: past its pool, handles come from host memory. */
static void personalities__mthca(void)
{
	connect_storm_and_close(with_handles(MOCK_IB, 0));
}

static void personalities__qib(void)
{
	connect_storm_and_close(with_handles(MOCK_IB, 65535));
}

static void personalities__hfi1(void)
{
	struct mock *hca = with_handles(MOCK_OPA, 65535);
	struct conn *c = active(hca);

	hca->short_slids = true;
	if (!stock)
		set_parameter("strict_source", 1);
	use_opa_lids(c, MOCK_OPA_LID(1), PEER_OPA_LID);
	c->route.lid = PEER_OPA_LID;
	CHECK_EQ(call(c, REQ), 0);
	sent_next(c, REQ);
	advance(c, IB_CM_TIMEWAIT);
	CHECK_ERRORS(hca, "foreign_source", 0);
	discard(c);
	connect_storm_and_close(hca);
}

/* Each connection needs a handle of its own, and others need some too. */
static void personalities__few_handles(void)
{
	struct mock *hca = with_handles(MOCK_IB, 16);

	for (int i = 0; i < 40; i++) {
		advance(active_to(hca, PEER_LID + i), IB_CM_TIMEWAIT);
		settle();
		CHECK(handles(hca) <= 16 / 8);
	}
}

static void personalities__idle_handles_give_way(void)
{
	struct mock *hca = with_handles(MOCK_IB, 16);

	advance(active_to(hca, PEER_LID), IB_CM_TIMEWAIT);
	settle();
	/* Others have taken all the rest. */
	WRITE_ONCE(hca->max_ah, MOCK_PORTS + 1);
	advance(active_to(hca, PEER_LID + 1), IB_CM_REQ_SENT);
}

static const struct test_case personalities_cases[] = {
	CASE(personalities__mthca),
	CASE(personalities__qib),
	CASE(personalities__hfi1),
	CASE(personalities__few_handles),
	CASE(personalities__idle_handles_give_way),
	{}
};
