// SPDX-License-Identifier: GPL-2.0
/* DREQ, DREP and timewait. */
#include "selftest.h"

static void disconnect__by_us(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for (int is_passive = 0; is_passive < 2; is_passive++) {
		struct conn *c = advance(side(hca, is_passive), IB_CM_DREQ_SENT);

		CHECK(be64_to_cpu(c->tid) >> 32 < BIT(24));
		receive(c, DREP);
		CHECK_STATE(c, TIMEWAIT);
		inject(from_peer(c, DREP));
		expect_quiet();
	}
}

static void disconnect__by_the_peer(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const struct situation rows[] = {
		ACTIVE(ESTABLISHED), PASSIVE(ESTABLISHED),
		/* The DREQ overtakes a lost RTU. */
		PASSIVE(REP_SENT), PASSIVE(MRA_REP_RCVD),
		/* Both sides close at once. */
		ACTIVE(DREQ_SENT), PASSIVE(DREQ_SENT),
	};

	for_each_row(at, rows) {
		struct conn *c = reach(hca, *at);

		receive(c, DREQ);
		CHECK_STATE(c, DREQ_RCVD);
		inject(from_peer(c, DREQ));
		expect_quiet();
		/* rdma_disconnect() sends the DREP only if the DREQ is refused. */
		CHECK_EQ(call(c, DREQ), -EINVAL);
		transmit(c, DREP);
		CHECK_STATE(c, TIMEWAIT);
	}
}

static void disconnect__simultaneous_with_their_drep_first(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_DREQ_SENT);

	receive(c, DREQ);
	receive(c, DREP);
	CHECK_STATE(c, TIMEWAIT);
	CHECK_EQ(call(c, DREP), -EINVAL);
}

static void disconnect__wrong_qpn(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_ESTABLISHED);
	struct packet *dreq = from_peer(c, DREQ);

	SET(dreq, DREQ_REMOTE_QPN_EECN, c->rep.qp_num);
	inject(dreq);
	CHECK_STATE(c, ESTABLISHED);
	CHECK_ERRORS(hca, "wrong_qpn", 1);
}

static void disconnect__unknown_ids_get_a_drep(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_ESTABLISHED);

	c->peer_id++;
	c->route.lid = 0x77;
	inject(with_data(from_peer(c, DREQ), 9));
	expect_sent(to_peer(c, DREP));
	CHECK_STATE(c, ESTABLISHED);

	c->peer_id--;
	discard(c);
	inject(from_peer(c, DREQ));
	expect_sent(to_peer(c, DREP));
}

static void disconnect__timewait_repeats_the_drep(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(passive(hca), IB_CM_DREQ_RCVD);
	struct packet *want = with_data(to_peer(c, DREP), 9);

	CHECK_EQ(call_with(c, DREP, pattern(), 9), 0);
	expect_sent(want);
	inject(from_peer(c, DREQ));
	expect_sent(want);
	CHECK_STATE(c, TIMEWAIT);
}

static void disconnect__timewait_drep_has_nothing_of_the_rtu(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_REP_RCVD);

	CHECK_EQ(call_with(c, RTU, pattern(), 9), 0);
	take_sent(hca, RTU);
	transmit(c, DREQ);
	receive(c, DREP);
	inject(from_peer(c, DREQ));
	expect_sent(to_peer(c, DREP));
}

static void disconnect__timewait_ends(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for (int is_passive = 0; is_passive < 2; is_passive++) {
		struct conn *c = side(hca, is_passive);
		unsigned long start;

		c->path.packet_life_time = 14;
		advance(c, IB_CM_DREQ_RCVD);
		start = jiffies;
		transmit(c, DREP);
		CHECK_TOOK(start, expect_event(c, TIMEWAIT_EXIT)->time, MS(15));
		CHECK_STATE(c, IDLE);
	}
}

static void disconnect__timewait_covers_the_target_ack_delay(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);
	unsigned long start;
	struct packet *rep;

	c->path.packet_life_time = 8;
	transmit(c, REQ);
	rep = from_peer(c, REP);
	SET(rep, REP_TARGET_ACK_DELAY, 15);
	inject(rep);
	expect_event(c, REP_RECEIVED);
	advance(c, IB_CM_DREQ_SENT);
	start = jiffies;
	receive(c, DREP);
	CHECK_TOOK(start, expect_event(c, TIMEWAIT_EXIT)->time, MS(15));
}

static void disconnect__dreq_after_timewait_is_answered(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);

	c->path.packet_life_time = BRIEF;
	advance(c, IB_CM_TIMEWAIT);
	expect_event(c, TIMEWAIT_EXIT);
	inject(from_peer(c, DREQ));
	expect_sent(to_peer(c, DREP));
	CHECK_STATE(c, IDLE);
}

static void disconnect__qpn_is_free_during_timewait(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for (int is_passive = 0; is_passive < 2; is_passive++) {
		struct conn *old = advance(side(hca, is_passive), IB_CM_TIMEWAIT);
		struct conn *c = side(hca, is_passive);

		c->req.qp_num = old->req.qp_num;
		c->rep.qp_num = old->rep.qp_num;
		advance(c, IB_CM_ESTABLISHED);
		CHECK_STATE(old, TIMEWAIT);
	}
}

enum closer { WE, THEY, BOTH };

static struct conn *closed_by(struct mock *hca, enum closer closer, u8 life_time)
{
	struct conn *c = active(hca);

	note("closer %d", closer);
	c->path.packet_life_time = life_time;
	advance(c, closer == THEY ? IB_CM_ESTABLISHED : IB_CM_DREQ_SENT);
	if (closer == WE) {
		receive(c, DREP);
		return c;
	}
	receive(c, DREQ);
	transmit(c, DREP);
	if (closer == BOTH)
		inject(from_peer(c, DREP));
	return c;
}

static void disconnect__the_last_event_comes_once(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for (enum closer closer = WE; closer <= BOTH; closer++) {
		expect_event(closed_by(hca, closer, BRIEF), TIMEWAIT_EXIT);
		/* The handler fails the case if it runs after this. */
		discard(closed_by(hca, closer, BRIEF + 3));
	}
	outlast(hca, 2 * MS(BRIEF + 4));
}

static const struct test_case disconnect_cases[] = {
	CASE(disconnect__by_us),
	CASE(disconnect__by_the_peer),
	CASE(disconnect__simultaneous_with_their_drep_first),
	CASE(disconnect__wrong_qpn),
	CASE(disconnect__unknown_ids_get_a_drep),
	CASE(disconnect__timewait_repeats_the_drep),
	OURS(disconnect__timewait_drep_has_nothing_of_the_rtu),
	CASE(disconnect__timewait_ends),
	CASE(disconnect__timewait_covers_the_target_ack_delay),
	OURS(disconnect__dreq_after_timewait_is_answered),
	CASE(disconnect__qpn_is_free_during_timewait),
	CASE(disconnect__the_last_event_comes_once),
	{}
};
