// SPDX-License-Identifier: GPL-2.0
/* Listeners: service ids, sharing, and their backlog. */
#include "selftest.h"

/* With the guest's two CPUs */
#define MAX_HANDLERS	(64 + 2)

static int other_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	return record_event(id, event);
}

static struct conn *share(struct mock *hca, __be64 service_id)
{
	struct ib_cm_id *id = ib_cm_insert_listen(hca->device, record_event, service_id);
	struct conn *c = new_conn(hca->device, hca, false);

	REQUIRE(!IS_ERR(id));
	c->id = id;
	return c;
}

static void check_unshareable(struct mock *hca, ib_cm_handler handler, __be64 service_id)
{
	CHECK_EQ(PTR_ERR_OR_ZERO(ib_cm_insert_listen(hca->device, handler, service_id)), -EINVAL);
}

static void check_nobody_listens(struct mock *hca)
{
	struct conn *c = new_conn(hca->device, hca, true);

	inject(from_peer(c, REQ));
	expect_sent(refusal(c, IB_CM_REJ_INVALID_SERVICE_ID));
}

static void listen__service_id_is_exclusive(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *first = listener(hca, SERVICE), *c = active(hca);

	CHECK_STATE(first, LISTEN);
	CHECK_EQ(first->id->service_id, SERVICE);
	CHECK_EQ(ib_cm_listen(c->id, SERVICE), -EBUSY);
	CHECK_STATE(c, IDLE);
	destroy(first);
	check_nobody_listens(hca);
	CHECK_EQ(ib_cm_listen(c->id, SERVICE), 0);
	CHECK_PTR(receive(passive(hca), REQ)->context, c);
}

static void listen__match_is_exact(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const u64 ids[] = { 0, 1, 0x100, 1ULL << 32, 1ULL << 63, U64_MAX };

	for_each_row(id, ids)
		listener(hca, cpu_to_be64(*id));
	for_each_row(id, ids) {
		struct conn *c = passive(hca);

		c->req.service_id = cpu_to_be64(*id);
		CHECK_PTR(receive(c, REQ)->context, listener(hca, c->req.service_id));
	}
}

static void listen__each_device_has_its_own(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct mock *other = mock_add(MOCK_IB);

	listener(hca, SERVICE);
	check_nobody_listens(other);
	CHECK_PTR(receive(passive(other), REQ)->context, listener(other, SERVICE));
	CHECK_PTR(receive(passive(hca), REQ)->context, listener(hca, SERVICE));
}

static void listen__reserved_service_ids(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const u64 ids[] = { 0x0200000000000001, 0x02ffffffffffffff };
	struct conn *c = active(hca);

	for_each_row(id, ids) {
		CHECK_EQ(ib_cm_listen(c->id, cpu_to_be64(*id)), -EINVAL);
		CHECK_STATE(c, IDLE);
		check_unshareable(hca, record_event, cpu_to_be64(*id));
	}
}

static void listen__assigned_service_ids(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *first = active(hca), *second, *c = passive(hca);

	CHECK_EQ(ib_cm_listen(first->id, IB_CM_ASSIGN_SERVICE_ID), 0);
	second = share(hca, IB_CM_ASSIGN_SERVICE_ID);
	CHECK_EQ(first->id->service_id & IB_SERVICE_ID_AGN_MASK, IB_CM_ASSIGN_SERVICE_ID);
	CHECK_EQ(be64_to_cpu(second->id->service_id), be64_to_cpu(first->id->service_id) + 1);
	c->req.service_id = second->id->service_id;
	CHECK_PTR(receive(c, REQ)->ev.param.req_rcvd.listen_id, second->id);
}

static void listen__shared(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *first = share(hca, SERVICE), *second = share(hca, SERVICE);
	struct conn *c = passive(hca);

	CHECK_PTR(first->id, second->id);
	CHECK_STATE(first, LISTEN);
	CHECK(!first->id->context);
	check_unshareable(hca, other_handler, SERVICE);
	CHECK_EQ(ib_cm_listen(active(hca)->id, SERVICE), -EBUSY);

	destroy(first);
	CHECK_PTR(receive(c, REQ)->ev.param.req_rcvd.listen_id, second->id);
	destroy(second);
	check_nobody_listens(hca);
	/* A child outlives its listener. */
	advance(c, IB_CM_TIMEWAIT);
}

static void listen__context_prevents_sharing(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	listener(hca, SERVICE);
	check_unshareable(hca, record_event, SERVICE);
}

static void listen__last_destroy_waits_for_handlers(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const enum message requests[] = { REQ, SIDR_REQ };

	for_each_row(msg, requests) {
		struct conn *first = share(hca, SERVICE), *last = share(hca, SERVICE);
		struct conn *c = passive(hca);

		c->park_on = ~0UL;
		receive(c, *msg);
		/* rdma_cm shares a listener while a handler waits for its mutex. */
		destroy(share(hca, SERVICE));
		destroy(first);
		destroy_in_background(last);
		CHECK(last->id);
		unpark(c);
		WAIT_FOR(!READ_ONCE(last->id));
		transmit(c, *msg == REQ ? REP : SIDR_REP);
	}
}

/* Sends REQs whose handlers park. Only the first few get that far. */
static void crowd(struct mock *hca, struct conn **conns, int count)
{
	for (int i = 0; i < count; i++) {
		conns[i] = passive(hca);
		conns[i]->park_on = ~0UL;
		inject(from_peer(conns[i], REQ));
		if (i < MAX_HANDLERS)
			expect_event(conns[i], REQ_RECEIVED);
	}
	expect_quiet();
}

static void listen__handlers_are_capped(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *conns[MAX_HANDLERS + 2], *c = passive(hca);

	crowd(hca, conns, ARRAY_SIZE(conns));
	c->req.service_id = listener(hca, cpu_to_be64(1))->id->service_id;
	advance(c, IB_CM_ESTABLISHED);

	for (int i = 0; i < 2; i++) {
		unpark(conns[i]);
		expect_event(conns[MAX_HANDLERS + i], REQ_RECEIVED);
		expect_quiet();
	}
}

static void listen__waiting_requests_are_refused_on_destroy(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *conns[MAX_HANDLERS + 1], *parent = listener(hca, SERVICE);

	crowd(hca, conns, ARRAY_SIZE(conns));
	destroy_in_background(parent);
	for_each_row(c, conns)
		unpark(*c);
	WAIT_FOR(!READ_ONCE(parent->id));
	expect_sent(refusal(conns[MAX_HANDLERS], IB_CM_REJ_INVALID_SERVICE_ID));
}

static void listen__full_backlog_drops_the_req(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *conns[MAX_HANDLERS + 3], *dropped;

	set_parameter("max_backlog", 2);
	crowd(hca, conns, ARRAY_SIZE(conns));
	dropped = conns[MAX_HANDLERS + 2];
	CHECK_ERRORS(hca, "backlog_full", 1);
	for_each_row(c, conns)
		unpark(*c);
	expect_event(conns[MAX_HANDLERS], REQ_RECEIVED);
	expect_event(conns[MAX_HANDLERS + 1], REQ_RECEIVED);
	expect_quiet();
	advance(dropped, IB_CM_ESTABLISHED);
}

static void listen__stuck_send_queue_admits_no_more(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *connected = advance(passive(hca), IB_CM_ESTABLISHED);
	struct conn *dropped = passive(hca);

	set_parameter("max_backlog", 2);
	mock_hold_completions(hca, true);
	for (int i = 0; i < 2; i++)
		transmit(advance(passive(hca), IB_CM_REQ_RCVD), REJ);
	inject(from_peer(dropped, REQ));
	/* This one would draw a DREP. */
	inject(from_peer(dropped, DREQ));
	/* And this an APR from its consumer. */
	inject(from_peer(connected, LAP));
	expect_quiet();
	CHECK_ERRORS(hca, "backlog_full", 3);

	mock_hold_completions(hca, false);
	settle();
	advance(dropped, IB_CM_ESTABLISHED);
}

static const struct test_case listen_cases[] = {
	CASE(listen__service_id_is_exclusive),
	CASE(listen__match_is_exact),
	CASE(listen__each_device_has_its_own),
	CASE(listen__reserved_service_ids),
	CASE(listen__assigned_service_ids),
	CASE(listen__shared),
	CASE(listen__context_prevents_sharing),
	CASE(listen__last_destroy_waits_for_handlers),
	OURS(listen__handlers_are_capped),
	OURS(listen__waiting_requests_are_refused_on_destroy),
	OURS(listen__full_backlog_drops_the_req),
	OURS(listen__stuck_send_queue_admits_no_more),
	{}
};
