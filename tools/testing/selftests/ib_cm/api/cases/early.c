// SPDX-License-Identifier: GPL-2.0
/* Early repeats. Where the interval is FOREVER, every repeat is one. */
#include "selftest.h"

#define LEAST_MS	10
#define QUERY_SERVICE	0x02ffffffffffffff

static const char remembers[] = "ib_cm:R";

static void turn_on(void)
{
	set_parameter("early_repeats", 15);
	set_parameter("early_repeat_ms", LEAST_MS);
}

/* Plays a peer that answers fences, until something else is sent. */
static struct packet *next_but_fences(struct conn *c, bool is_ours)
{
	struct packet *p = case_alloc(sizeof(*p)), *drep;

	for (;;) {
		WAIT_FOR(mock_take(c->hca, 0, p));
		if (!is_fence(p))
			return p;
		drep = fence_answer(c, p);
		if (is_ours)
			memcpy(FIELD(drep, DREP_PRIVATE_DATA), remembers, sizeof(remembers));
		inject(drep);
	}
}

/* How many more probes go before this depends on the guest's speed. */
static void finish(struct conn *c)
{
	set_parameter("early_repeats", 0);
	destroy(c);
	settle();
	drain(c->hca);
}

static void early__each_request_is_repeated_to_a_peer_of_ours(void)
{
	static const struct {
		struct situation at;
		enum message msg;
	} rows[] = {
		{ ACTIVE(IDLE), REQ },
		{ ACTIVE(IDLE), SIDR_REQ },
		{ PASSIVE(REQ_RCVD), REP },
		{ ACTIVE(ESTABLISHED), DREQ },
		{ ACTIVE(ESTABLISHED), LAP },
	};

	set_parameter("max_closings", 0);
	for_each_row(row, rows) {
		struct conn *c = side(mock_add(MOCK_IB), row->at.passive);
		struct packet *first, *repeat;
		unsigned long start;

		note("%s", msgs[row->msg].name);
		c->req.max_cm_retries = 15;
		c->sidr_req.max_cm_retries = 15;
		advance(c, row->at.state);
		start = jiffies;
		turn_on();
		CHECK_EQ(call(c, row->msg), 0);
		first = take_sent(c->hca, row->msg);
		repeat = next_but_fences(c, true);
		CHECK_MEM(repeat->mad, first->mad, sizeof(first->mad));
		CHECK_TOOK(start, repeat->time, LEAST_MS);
		finish(c);
	}
}

static bool is_query(const struct packet *p)
{
	return msg_of(p) == REQ && GET(p, REQ_SERVICE_ID) == QUERY_SERVICE;
}

static void early__a_stock_peer_is_queried_first(void)
{
	struct conn *c = active(mock_add(MOCK_IB)), *later = active(c->hca);
	struct packet *first, *query, *rej, *p;

	c->req.max_cm_retries = 15;
	turn_on();
	CHECK_EQ(call(c, REQ), 0);
	first = take_sent(c->hca, REQ);
	query = next_but_fences(c, false);
	REQUIRE(is_query(query));
	CHECK_EQ(GET(query, REQ_LOCAL_COMM_ID), GET(first, REQ_LOCAL_COMM_ID));
	CHECK_EQ(GET(query, REQ_LOCAL_CA_GUID), GET(first, REQ_LOCAL_CA_GUID));
	CHECK_EQ(GET(query, REQ_LOCAL_QPN), 0xffffff);

	rej = from_peer(c, REJ);
	rej->hdr.tid = query->hdr.tid;
	SET(rej, REJ_MESSAGE_REJECTED, ABOUT_REQ);
	SET(rej, REJ_REASON, IB_CM_REJ_INVALID_SERVICE_ID);
	inject(rej);
	do
		p = next_but_fences(c, false);
	while (is_query(p));
	CHECK_MEM(p->mad, first->mad, sizeof(first->mad));
	CHECK_STATE(c, REQ_SENT);
	finish(c);

	/* The path has lost a REQ, so it may lose an RTU. */
	later->req.max_cm_retries = 0;
	turn_on();
	advance(later, IB_CM_REP_RCVD);
	CHECK_EQ(call(later, RTU), 0);
	first = take_sent(c->hca, RTU);
	CHECK_MEM(take_sent(c->hca, RTU)->mad, first->mad, sizeof(first->mad));
	finish(later);
}

static void early__a_silent_peer_is_sent_only_fences(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);
	unsigned long start;
	struct packet *p = case_alloc(sizeof(*p));
	int copies = 0, fences = 0;

	c->req.local_cm_response_timeout = 15;
	c->req.max_cm_retries = 6;
	advance(c, IB_CM_REQ_RCVD);
	turn_on();
	start = jiffies;
	CHECK_EQ(call(c, REP), 0);
	/* CHECK_TOOK() would allow for a whole interval less. */
	CHECK(jiffies_to_msecs(expect_event(c, REP_ERROR)->time - start) >= 7 * MS(15));
	settle();
	while (mock_take(hca, 0, p))
		++*(is_fence(p) ? &fences : &copies);
	CHECK_EQ(copies, 7);
	CHECK(fences >= 1 && fences <= 12);
}

static void early__a_watched_id_outlives_its_device(void)
{
	struct conn *c = active(mock_add(MOCK_IB));

	c->req.max_cm_retries = 15;
	turn_on();
	CHECK_EQ(call(c, REQ), 0);
	mock_unplug(c->hca);
	destroy(c);
	drain(c->hca);
}

static void early__a_failed_one_does_not_end_the_request(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	c->req.max_cm_retries = 3;
	advance(c, IB_CM_REP_SENT);
	hca->send_status = IB_WC_LOC_PROT_ERR;
	inject(from_peer(c, REQ));
	take_sent(hca, REP);
	expect_quiet();
	receive(c, RTU);
	hca->send_status = IB_WC_SUCCESS;
}

static void early__a_stray_rep_is_rejected(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_REQ_SENT);
	struct packet *want = to_peer(c, REJ);

	SET(want, REJ_REASON, IB_CM_REJ_INVALID_COMM_ID);
	receive(c, REJ);
	turn_on();
	inject(from_peer(c, REP));
	expect_sent(want);
	destroy(c);
	inject(from_peer(c, REP));
	expect_sent(want);
}

static const struct test_case early_cases[] = {
	OURS(early__each_request_is_repeated_to_a_peer_of_ours),
	OURS(early__a_stock_peer_is_queried_first),
	OURS(early__a_silent_peer_is_sent_only_fences),
	OURS(early__a_watched_id_outlives_its_device),
	OURS(early__a_failed_one_does_not_end_the_request),
	OURS(early__a_stray_rep_is_rejected),
	{}
};
