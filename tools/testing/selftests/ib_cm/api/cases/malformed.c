// SPDX-License-Identifier: GPL-2.0
/* Messages that make no sense are dropped, and harm no connection. */
#include "selftest.h"

/* The packets carry c's ids, so c is the likeliest to suffer. */
static void check_dropped(struct conn *c, int count)
{
	expect_quiet();
	CHECK_ERRORS(c->hca, "malformed", count);
	CHECK_STATE(c, REP_SENT);
	advance(c, IB_CM_TIMEWAIT);
}

static void malformed__unknown_attribute(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const u16 attr_ids[] = { 0, 1, 0x0f, 0x1b, 0x0114, 0x1400, 0xffff };
	struct conn *c = advance(passive(hca), IB_CM_REP_SENT);
	struct packet *p = from_peer(c, RTU);

	for_each_row(attr_id, attr_ids) {
		p->hdr.attr_id = cpu_to_be16(*attr_id);
		inject(p);
	}
	CHECK_COUNT(hca, "cm_rx_msgs", "rtu", 0);
	check_dropped(c, ARRAY_SIZE(attr_ids));
}

static void malformed__mra_for_a_reserved_message(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(passive(hca), IB_CM_REP_SENT);
	struct packet *p = from_peer(c, MRA);

	SET(p, MRA_MESSAGE_MRAED, 3);
	inject(p);
	check_dropped(c, 1);
}

static void malformed__truncated(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const u8 missing[] = { 1, IB_MGMT_MAD_SIZE - sizeof(struct ib_mad_hdr) };
	struct conn *c = advance(passive(hca), IB_CM_REP_SENT), *new = passive(hca);

	for_each_row(bytes, missing) {
		for (enum message msg = REQ; msg < NR_MSGS; msg++) {
			struct packet *p = from_peer(msg == REQ || msg == SIDR_REQ ? new : c, msg);

			p->missing_bytes = *bytes;
			inject(p);
		}
	}
	check_dropped(c, ARRAY_SIZE(missing) * NR_MSGS);
}

static void malformed__all_zeros_or_all_ones(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(passive(hca), IB_CM_REP_SENT), *idle = active(hca);

	for (enum message msg = REQ; msg < NR_MSGS; msg++) {
		struct packet *p = from_peer(c, msg);

		memset(p->mad + sizeof(p->hdr), 0, sizeof(p->mad) - sizeof(p->hdr));
		inject(p);
		memset(p->mad + sizeof(p->hdr), 0xff, sizeof(p->mad) - sizeof(p->hdr));
		inject(p);
	}
	/* REQ, SIDR_REQ and DREQ may be answered, and by us a LAP. */
	CHECK(drain(hca) <= (stock ? 6 : 8));
	expect_quiet();
	CHECK_STATE(idle, IDLE);
	advance(c, IB_CM_TIMEWAIT);
}

static const struct test_case malformed_cases[] = {
	CASE(malformed__unknown_attribute),
	CASE(malformed__mra_for_a_reserved_message),
	OURS(malformed__truncated),
	CASE(malformed__all_zeros_or_all_ones),
	{}
};
