// SPDX-License-Identifier: GPL-2.0
/* How handlers are run, and what they may do. */
#include "selftest.h"

static struct conn *with_verdict(struct conn *c, int verdict)
{
	c->hook = return_verdict;
	c->verdict = verdict;
	return c;
}

static void delivery__error_return_destroys_the_id(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = with_verdict(passive(hca), -EIO);

	receive(c, REQ);
	expect_sent(refusal(c, IB_CM_REJ_CONSUMER_DEFINED));

	c = with_verdict(advance(active(hca), IB_CM_REQ_SENT), 1);
	receive(c, REP);
	expect_sent(to_peer(c, REJ));

	c = with_verdict(advance(passive(hca), IB_CM_REP_SENT), -ENOMEM);
	receive(c, RTU);
	expect_sent(to_peer(c, DREQ));

	c = with_verdict(advance(passive(hca), IB_CM_ESTABLISHED), -EIO);
	receive(c, DREQ);
	expect_sent(to_peer(c, DREP));

	c = with_verdict(active(hca), -EIO);
	hurry(c, 0);
	transmit(c, REQ);
	expect_event(c, REQ_ERROR);
}

static void delivery__enomem_forgets_the_req(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = with_verdict(passive(hca), -ENOMEM);

	receive(c, REQ);
	expect_quiet();
	c->verdict = 0;
	advance(c, IB_CM_ESTABLISHED);
}

static int no_room_thrice(struct conn *c, const struct ib_cm_event *event)
{
	return event->event == IB_CM_REQ_RECEIVED && c->verdict++ < 3 ? -ENOMEM : 0;
}

static void delivery__enomem_brings_the_req_again(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	set_parameter("early_repeats", 4);
	c->hook = no_room_thrice;
	inject(from_peer(c, REQ));
	for (int i = 0; i <= 3; i++)
		expect_event(c, REQ_RECEIVED);
	CHECK_STATE(c, REQ_RCVD);
	CHECK_ERRORS(hca, "backlog_full", 0);
	set_parameter("early_repeats", 0);
	advance(c, IB_CM_ESTABLISHED);
}

static void delivery__enomem_for_a_second_forgets_the_req(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = with_verdict(passive(hca), -ENOMEM);
	unsigned long start = jiffies;
	int offers = 0;

	set_parameter("early_repeats", 4);
	inject(from_peer(c, REQ));
	WAIT_FOR((msleep(20), counter(hca, 1, "cm_rx_errors", "backlog_full")));
	CHECK_TOOK(start, jiffies, 1000);
	while (take_event(c))
		offers++;
	CHECK(offers <= 42);
	expect_quiet();
}

static void delivery__enomem_holds_up_no_other_req(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *asleep = passive(hca), *refused = with_verdict(passive(hca), -ENOMEM);

	set_parameter("early_repeats", 4);
	asleep->park_on = BIT(IB_CM_REQ_RECEIVED);
	receive(asleep, REQ);
	inject(from_peer(refused, REQ));
	receive(passive(hca), REQ);
	unpark(asleep);
	WAIT_FOR((msleep(20), counter(hca, 1, "cm_rx_errors", "backlog_full")));
	while (take_event(refused))
		;
}

static int delay_then_fail(struct conn *c, const struct ib_cm_event *event)
{
	CHECK_EQ(ib_send_cm_mra(c->id, FOREVER | IB_CM_MRA_FLAG_DELAY, NULL, 0), 0);
	return -ENOMEM;
}

static void delivery__enomem_otherwise_rejects(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	c->hook = delay_then_fail;
	receive(c, REQ);
	expect_sent(to_peer(c, REJ));

	c = with_verdict(passive(hca), -ENOMEM);
	c->sidr_rep = (struct ib_cm_sidr_rep_param){ .status = IB_SIDR_REJECT };
	receive(c, SIDR_REQ);
	expect_sent(to_peer(c, SIDR_REP));
}

/* Shows that it ran by leaving its mark in the verdict. */
static int second_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct conn *c = id->context;

	c->verdict = 1;
	return record_event(id, event);
}

static int switch_handler(struct conn *c, const struct ib_cm_event *event)
{
	c->id->cm_handler = second_handler;
	return 0;
}

static void delivery__rtu_waits_for_the_req_handler(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	c->park_on = BIT(IB_CM_REQ_RECEIVED);
	c->hook = switch_handler;
	advance(c, IB_CM_REP_SENT);
	inject(from_peer(c, RTU));
	expect_quiet();
	unpark(c);
	CHECK_PTR(expect_event(c, RTU_RECEIVED)->context, c);
	CHECK_EQ(c->verdict, 1);
}

/* Leaves three events waiting behind a parked REQ handler. */
static struct conn *pile_up(struct mock *hca)
{
	struct conn *c = passive(hca);

	c->park_on = BIT(IB_CM_REQ_RECEIVED);
	advance(c, IB_CM_REP_SENT);
	mock_receive(with_data(from_peer(c, MRA), 1));
	mock_receive(with_data(from_peer(c, RTU), 2));
	inject(with_data(from_peer(c, DREQ), 3));
	CHECK_STATE(c, DREQ_RCVD);
	expect_quiet();
	return c;
}

static void delivery__events_keep_their_order(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = pile_up(hca);

	unpark(c);
	CHECK_EQ(strlen(expect_event(c, MRA_RECEIVED)->data), 1);
	CHECK_EQ(strlen(expect_event(c, RTU_RECEIVED)->data), 2);
	CHECK_EQ(strlen(expect_event(c, DREQ_RECEIVED)->data), 3);
}

static void delivery__error_return_drops_waiting_events(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = with_verdict(pile_up(hca), -EIO);

	unpark(c);
	expect_sent(to_peer(c, DREP));
}

static void delivery__error_event_waits_its_turn(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	hurry(c, 0);
	c->park_on = BIT(IB_CM_REQ_RECEIVED);
	advance(c, IB_CM_REP_SENT);
	WAIT_FOR(READ_ONCE(c->id->state) == IB_CM_IDLE);
	expect_quiet();
	unpark(c);
	expect_event(c, REP_ERROR);
}

static void delivery__sleeping_handlers_delay_nobody(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c;

	for (int i = 0; i < 16; i++) {
		c = active(hca);
		c->park_on = ~0UL;
		if (i & 1) {
			advance(c, IB_CM_REP_RCVD);
			continue;
		}
		hurry(c, 0);
		transmit(c, REQ);
		expect_event(c, REQ_ERROR);
	}
	c = passive(hca);
	c->path.packet_life_time = BRIEF;
	advance(c, IB_CM_TIMEWAIT);
	expect_event(c, TIMEWAIT_EXIT);
}

static void delivery__a_stuck_disconnect_delays_nobody(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *stuck = passive(hca);

	stuck->park_on = BIT(IB_CM_DREQ_RECEIVED);
	advance(stuck, IB_CM_DREQ_RCVD);
	for (int i = 0; i < 8; i++)
		advance(side(hca, i & 1), IB_CM_TIMEWAIT);
	CHECK_EQ(atomic_read(&stuck->handlers), 1);
}

static int try_rtu(struct conn *c, const struct ib_cm_event *event)
{
	c->verdict = call(c, RTU);
	return 0;
}

static void delivery__destroy_waits_for_the_handler(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);

	c->park_on = BIT(IB_CM_REP_RECEIVED);
	c->hook = try_rtu;
	advance(c, IB_CM_REP_RCVD);
	destroy_in_background(c);
	CHECK(c->id);
	unpark(c);
	WAIT_FOR(!READ_ONCE(c->id));
	CHECK_EQ(c->verdict, -EINVAL);
	expect_sent(to_peer(c, REJ));
}

static void delivery__destroy_waits_for_an_error_handler(void)
{
	static const struct {
		struct situation at;
		enum message msg;
		enum ib_cm_event_type error;
	} rows[] = {
		{ ACTIVE(IDLE), REQ, IB_CM_REQ_ERROR },
		{ PASSIVE(REQ_RCVD), REP, IB_CM_REP_ERROR },
		{ PASSIVE(ESTABLISHED), DREQ, IB_CM_DREQ_ERROR },
		{ ACTIVE(IDLE), SIDR_REQ, IB_CM_SIDR_REQ_ERROR },
	};
	struct mock *hca = mock_add(MOCK_IB);

	for_each_row(row, rows) {
		struct conn *c = side(hca, row->at.passive);

		note("%s", msgs[row->msg].name);
		hurry(c, 0);
		c->park_on = BIT(row->error);
		/* The RTU before it must be in time, even in a slow guest. */
		if (row->msg == DREQ)
			c->req.local_cm_response_timeout = BRIEF + 8;
		transmit(advance(c, row->at.state), row->msg);
		__expect_event(HERE, c, row->error);
		destroy_in_background(c);
		CHECK(READ_ONCE(c->id));
		unpark(c);
		WAIT_FOR(!READ_ONCE(c->id));
		CHECK_EQ(atomic_read(&c->handlers), 0);
	}
}

static int destroy_other(struct conn *c, const struct ib_cm_event *event)
{
	destroy(c->other);
	return 0;
}

static void delivery__handler_destroys_another_id(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca), *other = advance(active(hca), IB_CM_REQ_SENT);

	c->other = other;
	c->hook = destroy_other;
	receive(c, REQ);
	WAIT_FOR(!READ_ONCE(other->id));
	CHECK_EQ(GET(take_sent(hca, REJ), REJ_LOCAL_COMM_ID), other->local_id);
}

/* Connects and disconnects from within the handlers of both ends. */
static int answer(struct conn *c, const struct ib_cm_event *event)
{
	switch (event->event) {
	case IB_CM_REQ_RECEIVED:
		return call(c, REP);
	case IB_CM_REP_RECEIVED:
		return call(c, RTU);
	case IB_CM_RTU_RECEIVED:
		return call(c, DREQ);
	case IB_CM_DREQ_RECEIVED:
		return call(c, DREP);
	default:
		return 0;
	}
}

/* More at once than the MAD layer's send queue holds */
static void delivery__many_connections_in_loopback(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	const int count = 150;
	struct conn **conns = case_alloc(count * sizeof(*conns));

	hca->loopback = true;
	mock_hold_completions(hca, true);
	for (int i = 0; i < count; i++) {
		struct conn *c = conns[i] = active(hca);

		c->path.dgid = c->path.sgid;
		c->path.ib.dlid = c->path.ib.slid;
		c->path.packet_life_time = BRIEF;
		c->hook = answer;
		c->other = passive(hca);
		c->other->peer_id = c->local_id;
		c->other->hook = answer;
	}
	for (int i = 0; i < count; i++)
		CHECK_EQ(call(conns[i], REQ), 0);
	mock_hold_completions(hca, false);
	for (int i = 0; i < count; i++) {
		struct conn *c = conns[i];

		CHECK_EQ(expect_event(c, REP_RECEIVED)->ev.param.rep_rcvd.remote_qpn,
			 c->other->rep.qp_num);
		expect_event(c, DREQ_RECEIVED);
		expect_event(c, TIMEWAIT_EXIT);
		expect_event(c->other, REQ_RECEIVED);
		expect_event(c->other, RTU_RECEIVED);
		expect_event(c->other, DREP_RECEIVED);
		expect_event(c->other, TIMEWAIT_EXIT);
	}
}

static const struct test_case delivery_cases[] = {
	CASE(delivery__error_return_destroys_the_id),
	CASE(delivery__enomem_forgets_the_req),
	OURS(delivery__enomem_holds_up_no_other_req),
	OURS(delivery__enomem_brings_the_req_again),
	OURS(delivery__enomem_for_a_second_forgets_the_req),
	CASE(delivery__enomem_otherwise_rejects),
	CASE(delivery__rtu_waits_for_the_req_handler),
	OURS(delivery__events_keep_their_order),
	OURS(delivery__error_return_drops_waiting_events),
	OURS(delivery__error_event_waits_its_turn),
	OURS(delivery__sleeping_handlers_delay_nobody),
	OURS(delivery__a_stuck_disconnect_delays_nobody),
	CASE(delivery__destroy_waits_for_the_handler),
	OURS(delivery__destroy_waits_for_an_error_handler),
	CASE(delivery__handler_destroys_another_id),
	CASE(delivery__many_connections_in_loopback),
	{}
};
