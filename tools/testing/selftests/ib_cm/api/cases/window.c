// SPDX-License-Identifier: GPL-2.0
/* Requests that wait for a slot of their peer, or for room in the send queue. */
#include "selftest.h"

static const struct request {
	enum message msg, answer;
	enum ib_cm_state from;
	enum ib_cm_event_type error;
} requests[] = {
	{ REQ, REP, IB_CM_IDLE, IB_CM_REQ_ERROR },
	{ SIDR_REQ, SIDR_REP, IB_CM_IDLE, IB_CM_SIDR_REQ_ERROR },
	{ DREQ, DREP, IB_CM_ESTABLISHED, IB_CM_DREQ_ERROR },
};

static struct mock *with_window(unsigned int size)
{
	set_window(size);
	return mock_add(MOCK_IB);
}

static struct conn *take_slot(struct mock *hca)
{
	struct conn *c = active(hca);

	CHECK_EQ(call(c, REQ), 0);
	sent_next(c, REQ);
	return c;
}

static struct conn *to_another_peer(struct conn *c)
{
	c->path.ib.dlid = htons(PEER_ALT_LID);
	c->route.lid = PEER_ALT_LID;
	return c;
}

static void window__holds_and_releases(void)
{
	struct mock *hca = with_window(2);

	for_each_row(request, requests) {
		struct conn *conns[4];

		note("%s", msgs[request->msg].name);
		for (int i = 0; i < 4; i++)
			conns[i] = advance(active(hca), request->from);
		transmit(conns[0], request->msg);
		transmit(conns[1], request->msg);
		hold(conns[2], request->msg);
		hold(conns[3], request->msg);
		for (int i = 0; i < 4; i++) {
			receive(conns[i], request->answer);
			if (i < 2)
				sent_next(conns[i + 2], request->msg);
			expect_quiet();
		}
	}
}

static void window__a_held_request_is_sent_as_it_was_given(void)
{
	struct mock *hca = with_window(1);
	struct conn *first = take_slot(hca), *c = active(hca);
	struct packet *want = with_data(to_peer(c, REQ), 9);
	u8 data[9];

	memcpy(data, pattern(), sizeof(data));
	CHECK_EQ(call_with(c, REQ, data, IB_CM_REQ_PRIVATE_DATA_SIZE + 1), -EINVAL);
	CHECK_EQ(call_with(c, REQ, data, sizeof(data)), 0);
	CHECK_STATE(c, REQ_SENT);
	memzero_explicit(data, sizeof(data));
	memset(&c->path, 0, sizeof(c->path));
	expect_quiet();
	CHECK_COUNT(hca, "cm_tx_msgs", "req", 1);
	receive(first, MRA);
	expect_sent(want);
	CHECK_COUNT(hca, "cm_tx_msgs", "req", 2);
	CHECK_COUNT(hca, "cm_tx_retries", "req", 0);
}

static void window__starts_at_64_and_an_answer_frees_earlier_slots(void)
{
	struct mock *hca = with_window(240);
	struct conn *last = NULL;

	for (int i = 0; i < 64; i++)
		last = take_slot(hca);
	for (int i = 0; i < 36; i++)
		CHECK_EQ(call(active(hca), REQ), 0);
	expect_quiet();
	receive(last, REJ);
	CHECK_EQ(drain(hca), 36);
}

static void window__a_lease_ends(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	unsigned long start = jiffies;

	set_parameter("window", 1);
	transmit(active(hca), REQ);
	CHECK_TOOK(start, transmit(active(hca), REQ)->time, 300);
}

static void window__services_take_turns(void)
{
	struct mock *hca = with_window(1);
	struct conn *last = take_slot(hca), *conns[2][3];
	int turn = -1;

	for (int service = 0; service < 2; service++) {
		for_each_row(c, conns[service]) {
			*c = active(hca);
			(*c)->req.service_id = cpu_to_be64(service + 1);
			hold(*c, REQ);
		}
	}
	for (int i = 0; i < 6; i++) {
		struct packet *req;

		receive(last, REP);
		req = take_sent(hca, REQ);
		turn = i ? !turn : GET(req, REQ_SERVICE_ID) == 2;
		last = conns[turn][i / 2];
		REQUIRE(GET(req, REQ_LOCAL_COMM_ID) == last->local_id);
		last->tid = req->hdr.tid;
	}
}

static void window__a_silent_peer_delays_no_other(void)
{
	struct mock *hca = with_window(1);
	struct conn *c = to_another_peer(active(hca));

	take_slot(hca);
	hold(active(hca), REQ);
	CHECK_EQ(call(c, REQ), 0);
	sent_next(c, REQ);
	advance(c, IB_CM_DREQ_SENT);
}

/* Each is sent before it fails, and none fails sooner than if it had not waited. */
static void window__behind_a_silent_peer(void)
{
	struct mock *hca = with_window(1);

	take_slot(hca);
	for (u8 retries = 0; retries <= 3; retries += 3) {
		struct conn *c = active(hca);
		unsigned long start = jiffies;

		hurry(c, retries);
		CHECK_EQ(call(c, REQ), 0);
		CHECK_TOOK(start, expect_event(c, REQ_ERROR)->time, (retries + 1) * MS(BRIEF));
		sent_next(c, REQ);
		CHECK(drain(hca) <= retries);
	}
}

static void window__replies_pass(void)
{
	static const struct {
		struct situation at;
		enum message reply;
	} rows[] = {
		{ PASSIVE(REQ_RCVD), REP }, { PASSIVE(REQ_RCVD), MRA },
		{ PASSIVE(MRA_REQ_SENT), REJ }, { ACTIVE(REP_RCVD), RTU },
		{ ACTIVE(DREQ_RCVD), DREP },
	};
	struct mock *hca = with_window(1);
	struct conn *conns[ARRAY_SIZE(rows)];

	for_each_row(row, rows)
		conns[row - rows] = reach(hca, row->at);
	take_slot(hca);
	hold(active(hca), REQ);
	for_each_row(row, rows) {
		CHECK_EQ(call(conns[row - rows], row->reply), 0);
		sent_next(conns[row - rows], row->reply);
	}
	transmit(advance(passive(hca), IB_CM_SIDR_REQ_RCVD), SIDR_REP);
}

static void window__a_held_req_is_withdrawn(void)
{
	struct mock *hca = with_window(1);
	struct conn *first = take_slot(hca), *c;

	destroy(hold(active(hca), REQ));
	destroy(hold(active(hca), SIDR_REQ));
	hold(hold(active(hca), REQ), REJ);
	c = hold(active(hca), REQ);
	receive(first, REP);
	sent_next(c, REQ);
}

static void window__a_withdrawn_req_frees_its_slot(void)
{
	struct mock *hca = with_window(1);
	struct conn *first = take_slot(hca), *c = hold(active(hca), REQ);

	destroy(first);
	sent_next(first, REJ);
	sent_next(c, REQ);
}

static void window__a_held_dreq_goes_when_the_peers_arrives(void)
{
	struct mock *hca = with_window(1);
	struct conn *c = advance(active(hca), IB_CM_ESTABLISHED);

	take_slot(hca);
	receive(hold(c, DREQ), DREQ);
	sent_next(c, DREQ);
}

static void check_late_failure(struct mock *hca, int *fault)
{
	struct ib_event drop_handles = {
		.device = hca->device,
		.event = IB_EVENT_LID_CHANGE,
		.element.port_num = 1,
	};

	for_each_row(request, requests) {
		struct conn *c = active(hca), *first;

		note("%s", msgs[request->msg].name);
		/* So that no cached address handle will do */
		c->path.sl = request - requests;
		c->route.sl = c->path.sl;
		advance(c, request->from);
		ib_dispatch_event(&drop_handles);
		first = take_slot(hca);
		hold(c, request->msg);
		*fault = -ECOMM;
		receive(first, REP);
		CHECK_EQ(__expect_event(HERE, c, request->error)->ev.param.send_status,
			 IB_WC_GENERAL_ERR);
		*fault = 0;
	}
}

static void window__a_failure_after_the_call_is_an_event(void)
{
	struct mock *hca = with_window(1);

	check_late_failure(hca, &hca->post_send_error);
	check_late_failure(hca, &hca->create_ah_error);
	take_slot(hca);
}

/* A new size counts from the next answer or lease. */
static void window__changes_while_requests_are_held(void)
{
	struct mock *hca = with_window(1);
	struct conn *first = take_slot(hca), *conns[8];

	for (int i = 0; i < 8; i++)
		conns[i] = hold(active(hca), REQ);
	set_parameter("window", 3);
	receive(first, REP);
	for (int i = 0; i < 3; i++)
		sent_next(conns[i], REQ);
	expect_quiet();

	set_parameter("window", 1);
	receive(conns[1], REP);
	expect_quiet();
	receive(conns[2], REP);
	sent_next(conns[3], REQ);
	expect_quiet();

	set_parameter("window", 0);
	receive(conns[3], REP);
	for (int i = 4; i < 8; i++)
		sent_next(conns[i], REQ);
	take_slot(hca);
}

static void window__peers_past_the_limit_have_none(void)
{
	struct mock *hca = with_window(1);

	set_parameter("max_peers", 1);
	take_slot(hca);
	hold(active(hca), REQ);
	for (int i = 0; i < 3; i++)
		CHECK_EQ(call(to_another_peer(active(hca)), REQ), 0);
	CHECK_EQ(drain(hca), 3);
	advance(to_another_peer(active(hca)), IB_CM_TIMEWAIT);
}

static void window__the_device_goes_while_requests_are_held(void)
{
	struct mock *hca = with_window(1);
	struct conn *c = advance(active(hca), IB_CM_ESTABLISHED);

	take_slot(hca);
	hold(active(hca), REQ);
	hold(c, DREQ);
	hold(active(hca), SIDR_REQ);
	mock_unplug(hca);
	sent_next(c, DREQ);
}

static void window__a_port_posts_64_sends(void)
{
	struct mock *hca = with_window(0);
	struct conn **conns = case_alloc(200 * sizeof(*conns));

	mock_hold_completions(hca, true);
	for (int i = 0; i < 200; i++) {
		conns[i] = active(hca);
		CHECK_EQ(call(conns[i], REQ), 0);
	}
	for (int i = 0; i < 200; i++) {
		if (i == 64) {
			expect_quiet();
			mock_hold_completions(hca, false);
		}
		CHECK_EQ(GET(take_sent(hca, REQ), REQ_LOCAL_COMM_ID), conns[i]->local_id);
	}
}

static const struct test_case window_cases[] = {
	OURS(window__holds_and_releases),
	OURS(window__a_held_request_is_sent_as_it_was_given),
	OURS(window__starts_at_64_and_an_answer_frees_earlier_slots),
	OURS(window__a_lease_ends),
	OURS(window__services_take_turns),
	OURS(window__a_silent_peer_delays_no_other),
	OURS(window__behind_a_silent_peer),
	OURS(window__replies_pass),
	OURS(window__a_held_req_is_withdrawn),
	OURS(window__a_withdrawn_req_frees_its_slot),
	OURS(window__a_held_dreq_goes_when_the_peers_arrives),
	OURS(window__a_failure_after_the_call_is_an_event),
	OURS(window__changes_while_requests_are_held),
	OURS(window__peers_past_the_limit_have_none),
	OURS(window__the_device_goes_while_requests_are_held),
	OURS(window__a_port_posts_64_sends),
	{}
};
