// SPDX-License-Identifier: GPL-2.0
/* Requests that wait for a slot of their peer, or for room in the send queue. */
#include "selftest.h"

static const struct request_kind {
	enum message msg, answer;
	enum ib_cm_event_type error;
} requests[] = {
	{ REQ, REP, IB_CM_REQ_ERROR },
	{ SIDR_REQ, SIDR_REP, IB_CM_SIDR_REQ_ERROR },
};

static struct conn *to_another_peer(struct mock *hca)
{
	return active_to(hca, PEER_ALT_LID);
}

static void window__holds_and_releases(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *first = shut_window(hca), *conns[ARRAY_SIZE(requests)], *last;
	struct packet *fence_answer;

	for_each_row(request, requests)
		conns[request - requests] = hold(active(hca), request->msg);
	last = hold(active(hca), REQ);
	receive(first, REP);
	for_each_row(request, requests) {
		sent_fenced(conns[request - requests], request->msg);
		expect_quiet();
		receive(conns[request - requests], request->answer);
	}
	fence_answer = sent_fenced(last, REQ);

	/* The consumer of that one is slow, but the peer's queue is empty. */
	first = hold(active(hca), REQ);
	inject(fence_answer);
	sent_fenced(first, REQ);
	CHECK_ERRORS(hca, "no_connection", 0);
}

static void window__a_held_request_is_sent_as_it_was_given(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *first = shut_window(hca), *c = active(hca);
	struct packet *want = with_data(to_peer(c, REQ), 9);
	long sent = counter(hca, 1, "cm_tx_msgs", "req");
	u8 data[9];

	memcpy(data, pattern(), sizeof(data));
	CHECK_EQ(call_with(c, REQ, data, IB_CM_REQ_PRIVATE_DATA_SIZE + 1), -EINVAL);
	CHECK_EQ(call_with(c, REQ, data, sizeof(data)), 0);
	CHECK_STATE(c, REQ_SENT);
	memzero_explicit(data, sizeof(data));
	memset(&c->path, 0, sizeof(c->path));
	expect_quiet();
	CHECK_COUNT(hca, "cm_tx_msgs", "req", sent);
	receive(first, MRA);
	expect_sent(want);
	CHECK_EQ(drain(hca), 1);
	CHECK_COUNT(hca, "cm_tx_msgs", "req", sent + 1);
	CHECK_COUNT(hca, "cm_tx_retries", "req", 0);
}

static void window__a_silent_peer_is_sent_everything(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	set_window(240);
	for (int i = 0; i < 300; i++)
		CHECK_EQ(call(active(hca), REQ), 0);
	settle();
	CHECK_COUNT(hca, "cm_tx_msgs", "req", 300);
	CHECK_COUNT(hca, "cm_tx_msgs", "dreq", 300 / 60);
	drain(hca);
}

/* The wait counts from the last answer, which was a moment ago. */
static void window__a_peer_that_falls_silent_holds_nothing_up(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);

	shut_window(hca);
	set_parameter("early_repeat_ms", 500);
	transmit(c, REQ);
	take_sent(hca, DREQ);
}

static void window__services_take_turns(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *last = shut_window(hca), *conns[2][3];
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
		take_sent(hca, DREQ);
		turn = i ? !turn : GET(req, REQ_SERVICE_ID) == 2;
		last = conns[turn][i / 2];
		REQUIRE(GET(req, REQ_LOCAL_COMM_ID) == last->local_id);
		last->tid = req->hdr.tid;
	}
}

static void window__a_busy_peer_delays_no_other(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = to_another_peer(hca);

	shut_window(hca);
	hold(active(hca), REQ);
	CHECK_EQ(call(c, REQ), 0);
	sent_fenced(c, REQ);
	advance(c, IB_CM_DREQ_SENT);
}

/* The same remote CM is another peer in another partition, or from another local address. */
static void window__each_way_to_a_host_is_a_peer(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *other_partition = active(hca), *other_lid = active(hca);

	other_partition->path.pkey = htons(SHARED_PKEY);
	other_lid->path.ib.slid = htons(MOCK_LID(1));
	shut_window(hca);
	hold(active(hca), REQ);
	CHECK_EQ(call(other_partition, REQ), 0);
	CHECK_EQ(call(other_lid, REQ), 0);
	CHECK_EQ(GET(take_sent(hca, REQ), REQ_LOCAL_COMM_ID), other_partition->local_id);
	take_sent(hca, DREQ);
	CHECK_EQ(GET(take_sent(hca, REQ), REQ_LOCAL_COMM_ID), other_lid->local_id);
	take_sent(hca, DREQ);
}

/* Being held costs no copy, and none fails sooner than if it had not waited. */
static void window__the_schedule_stays_whole(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);
	unsigned long start;

	shut_window(hca);
	start = jiffies;
	hurry(c, 3);
	c->req.remote_cm_response_timeout = BRIEF + 4;
	CHECK_EQ(call(c, REQ), 0);
	CHECK_TOOK(start, expect_event(c, REQ_ERROR)->time, 5 * MS(BRIEF + 4));
	sent_fenced(c, REQ);
	CHECK(drain(hca) <= 3);
}

static void window__replies_and_dreqs_pass(void)
{
	static const struct {
		struct situation at;
		enum message reply;
	} rows[] = {
		{ PASSIVE(REQ_RCVD), REP }, { PASSIVE(REQ_RCVD), MRA },
		{ PASSIVE(MRA_REQ_SENT), REJ }, { ACTIVE(REP_RCVD), RTU },
		{ ACTIVE(DREQ_RCVD), DREP }, { ACTIVE(ESTABLISHED), DREQ },
	};
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *conns[ARRAY_SIZE(rows)];

	for_each_row(row, rows)
		conns[row - rows] = reach(hca, row->at);
	shut_window(hca);
	hold(active(hca), REQ);
	for_each_row(row, rows) {
		CHECK_EQ(call(conns[row - rows], row->reply), 0);
		sent_next(conns[row - rows], row->reply);
	}
	transmit(advance(passive(hca), IB_CM_SIDR_REQ_RCVD), SIDR_REP);
}

static void window__a_held_req_is_withdrawn(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *first = shut_window(hca), *c;

	destroy(hold(active(hca), REQ));
	destroy(hold(active(hca), SIDR_REQ));
	hold(hold(active(hca), REQ), REJ);
	c = hold(active(hca), REQ);
	receive(first, REP);
	sent_fenced(c, REQ);
}

static void window__a_failure_after_the_call_is_an_event(void)
{
	for_each_row(request, requests) {
		struct mock *hca = mock_add(MOCK_IB);
		struct conn *first = shut_window(hca), *c = hold(active(hca), request->msg);

		hca->post_send_error = -ECOMM;
		receive(first, REP);
		CHECK_EQ(__expect_event(HERE, c, request->error)->ev.param.send_status,
			 IB_WC_GENERAL_ERR);
		hca->post_send_error = 0;
	}
}

/* A new size counts from the next answer. */
static void window__changes_while_requests_are_held(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *first = shut_window(hca), *conns[8];

	for (int i = 0; i < 8; i++)
		conns[i] = hold(active(hca), REQ);
	/* A completion would post the next request beside the worker, in any order. */
	settle();
	mock_hold_completions(hca, true);
	set_parameter("window", 3);
	receive(first, REP);
	for (int i = 0; i < 3; i++)
		sent_fenced(conns[i], REQ);
	expect_quiet();

	set_parameter("window", 1);
	receive(conns[1], REP);
	expect_quiet();
	receive(conns[2], REP);
	sent_fenced(conns[3], REQ);
	expect_quiet();

	set_parameter("window", 0);
	receive(conns[3], REP);
	for (int i = 4; i < 8; i++)
		sent_next(conns[i], REQ);
	mock_hold_completions(hca, false);
}

static void window__peers_past_the_limit_have_none(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	set_parameter("max_peers", 1);
	shut_window(hca);
	for (int i = 0; i < 3; i++)
		CHECK_EQ(call(to_another_peer(hca), REQ), 0);
	CHECK_EQ(drain(hca), 3);
	advance(to_another_peer(hca), IB_CM_TIMEWAIT);
}

static void window__the_device_goes_while_requests_are_held(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	shut_window(hca);
	hold(active(hca), REQ);
	hold(active(hca), SIDR_REQ);
	mock_unplug(hca);
}

/* It is one total for all peers, and it holds up no DREQ. */
static void window__a_port_posts_64_requests(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn **conns = case_alloc(200 * sizeof(*conns));
	struct conn *connected = advance(active(hca), IB_CM_ESTABLISHED);

	settle();
	mock_hold_completions(hca, true);
	for (int i = 0; i < 200; i++) {
		conns[i] = active_to(hca, 0x100 + i);
		CHECK_EQ(call(conns[i], REQ), 0);
	}
	for (int i = 0; i < 200; i++) {
		if (i == 64) {
			transmit(connected, DREQ);
			expect_quiet();
			mock_hold_completions(hca, false);
		}
		CHECK_EQ(GET(take_sent(hca, REQ), REQ_LOCAL_COMM_ID), conns[i]->local_id);
	}
}

static const struct test_case window_cases[] = {
	OURS(window__holds_and_releases),
	OURS(window__a_held_request_is_sent_as_it_was_given),
	OURS(window__a_silent_peer_is_sent_everything),
	OURS(window__a_peer_that_falls_silent_holds_nothing_up),
	OURS(window__services_take_turns),
	OURS(window__a_busy_peer_delays_no_other),
	OURS(window__each_way_to_a_host_is_a_peer),
	OURS(window__the_schedule_stays_whole),
	OURS(window__replies_and_dreqs_pass),
	OURS(window__a_held_req_is_withdrawn),
	OURS(window__a_failure_after_the_call_is_an_event),
	OURS(window__changes_while_requests_are_held),
	OURS(window__peers_past_the_limit_have_none),
	OURS(window__the_device_goes_while_requests_are_held),
	OURS(window__a_port_posts_64_requests),
	{}
};
