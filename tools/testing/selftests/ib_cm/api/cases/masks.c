// SPDX-License-Identifier: GPL-2.0
/* Listening with a mask. */
#include "selftest.h"

static int try_mask(struct conn *c, u64 service_id, u64 mask)
{
	return ib_cm_listen_masked(c->id, cpu_to_be64(service_id), cpu_to_be64(mask));
}

static struct conn *masked(struct mock *hca, u64 service_id, u64 mask)
{
	struct conn *c = active(hca);

	REQUIRE(!try_mask(c, service_id, mask));
	return c;
}

/* @taker is NULL if nobody is to take it. */
static void check_goes_to(struct mock *hca, u64 service_id, struct conn *taker)
{
	struct conn *c = new_conn(hca->device, hca, true);

	note("service %#llx", service_id);
	c->req.service_id = cpu_to_be64(service_id);
	if (!taker) {
		inject(from_peer(c, REQ));
		expect_sent(refusal(c, IB_CM_REJ_INVALID_SERVICE_ID));
		return;
	}
	CHECK_PTR(receive(c, REQ)->ev.param.req_rcvd.listen_id, taker->id);
	CHECK_EQ(be64_to_cpu(c->id->service_id), service_id);
}

static void masks__the_most_specific_wins(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	/* In no order, so that the order of the calls does not decide */
	struct conn *middle = masked(hca, 0x120000, ~0xffffULL);
	struct conn *any = masked(hca, 0, 0);
	struct conn *exact = masked(hca, 0x123456, U64_MAX);
	struct conn *narrow = masked(hca, 0x123400, ~0xffULL);

	check_goes_to(hca, 0x123456, exact);
	check_goes_to(hca, 0x123457, narrow);
	check_goes_to(hca, 0x123400, narrow);
	check_goes_to(hca, 0x123556, middle);
	check_goes_to(hca, 0x8000000000123456, any);
	destroy(exact);
	check_goes_to(hca, 0x123456, narrow);
	destroy(narrow);
	check_goes_to(hca, 0x123456, middle);
	destroy(any);
	check_goes_to(hca, 0x133456, NULL);
}

static void masks__a_tie_goes_to_the_higher_bits(void)
{
	struct mock *hca = mock_add(MOCK_IB), *other = mock_add(MOCK_IB);
	struct conn *low = masked(hca, 0x34, 0xff);
	struct conn *high = masked(hca, 0x1200, 0xff00);

	check_goes_to(hca, 0x1234, high);
	check_goes_to(hca, 0x1334, low);
	check_goes_to(other, 0x1234, NULL);
	high = masked(other, 0x1200, 0xff00);
	masked(other, 0x34, 0xff);
	check_goes_to(other, 0x1234, high);
}

static void masks__refusals(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *first = masked(hca, 0x12ff, 0xff00), *c = active(hca);

	CHECK_EQ(be64_to_cpu(first->id->service_id), 0x1200);
	CHECK_EQ(try_mask(first, 0x1300, 0xff00), -EINVAL);
	CHECK_EQ(try_mask(c, 0x1234, 0xff00), -EBUSY);
	CHECK_EQ(try_mask(c, 0x1234, 0), -EINVAL);
	CHECK_EQ(try_mask(c, 0x02ULL << 56, 0xffULL << 56), -EINVAL);
	CHECK_EQ(try_mask(c, 0x0201ULL << 48, 0xffffULL << 48), -EINVAL);
	CHECK_STATE(c, IDLE);
	CHECK_EQ(ib_cm_listen(c->id, cpu_to_be64(0x1200)), 0);
	CHECK_EQ(try_mask(active(hca), 0x1200, U64_MAX), -EBUSY);
}

static void masks__sidr(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *parent = masked(hca, be64_to_cpu(SERVICE), ~0xffULL);
	struct conn *c = new_conn(hca->device, hca, true);
	struct event *event = receive(c, SIDR_REQ);

	CHECK_PTR(event->ev.param.sidr_req_rcvd.listen_id, parent->id);
	CHECK_EQ(event->ev.param.sidr_req_rcvd.service_id, SERVICE);
	transmit(c, SIDR_REP);
}

static const struct test_case masks_cases[] = {
	OURS(masks__the_most_specific_wins),
	OURS(masks__a_tie_goes_to_the_higher_bits),
	OURS(masks__refusals),
	OURS(masks__sidr),
	{}
};
