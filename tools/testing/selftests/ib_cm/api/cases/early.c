// SPDX-License-Identifier: GPL-2.0
/* Early repeats. Where the interval is FOREVER, every repeat is one. */
#include "selftest.h"

#define BLIND_MS	1000
#define LEAST_MS	10

static void turn_on(void)
{
	set_parameter("early_repeats", 4);
	set_parameter("early_repeat_ms", LEAST_MS);
}

static struct conn *with_one_early_repeat(struct conn *c)
{
	c->req.max_cm_retries = 3;
	return c;
}

static unsigned long time_of_repeat(const struct packet *first)
{
	struct packet *repeat = take_sent(first->hca, msg_of(first));

	CHECK_MEM(repeat->mad, first->mad, sizeof(first->mad));
	return repeat->time;
}

static bool overtaken_req_is_repeated_soon(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *lost = with_one_early_repeat(active(hca)), *later = active(hca);
	unsigned long start = jiffies, repeated;
	struct packet *first = transmit(lost, REQ);

	later->req.max_cm_retries = 0;
	advance(later, IB_CM_REP_RCVD);
	repeated = time_of_repeat(first);
	CHECK_TOOK(start, repeated, LEAST_MS);
	return time_before(repeated, start + msecs_to_jiffies(BLIND_MS));
}

/* A guest that stalls for a second hides the difference, but not every time. */
static void early__a_req_on_evidence(void)
{
	turn_on();
	for (int tries = 1; !overtaken_req_is_repeated_soon(); tries++)
		REQUIRE(tries < 10);
}

/* One in two is an eighth late. The SIDR_REQ must not be repeated meanwhile. */
static void early__reqs_without_evidence_wait_and_spread(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	unsigned long start = jiffies, latest = 0;
	struct packet *firsts[32];

	turn_on();
	transmit(active(hca), SIDR_REQ);
	for_each_row(first, firsts)
		CHECK_EQ(call(with_one_early_repeat(active(hca)), REQ), 0);
	for (int i = 0, count = 0; i < 2 * ARRAY_SIZE(firsts); i++) {
		struct packet *req = take_sent(hca, REQ);
		int n = 0;

		while (n < count && firsts[n]->hdr.tid != req->hdr.tid)
			n++;
		if (n < count) {
			CHECK_TOOK(start, req->time, BLIND_MS);
			latest = max(latest, req->time - firsts[n]->time);
		} else {
			REQUIRE(count < ARRAY_SIZE(firsts));
			firsts[count++] = req;
		}
	}
	CHECK(jiffies_to_msecs(latest) > BLIND_MS + BLIND_MS / 10);
}

static void early__a_rep_a_dreq_and_a_lap(void)
{
	static const struct {
		struct situation at;
		enum message msg, answer;
	} rows[] = {
		{ PASSIVE(REQ_RCVD), REP, RTU },
		{ ACTIVE(ESTABLISHED), DREQ, DREP },
		{ ACTIVE(ESTABLISHED), LAP, APR },
	};
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *conns[ARRAY_SIZE(rows)];

	for_each_row(row, rows)
		conns[row - rows] = advance(with_one_early_repeat(side(hca, row->at.passive)),
					    row->at.state);
	turn_on();
	for_each_row(row, rows) {
		struct conn *c = conns[row - rows];
		unsigned long start = jiffies;

		note("%s", msgs[row->msg].name);
		CHECK_TOOK(start, time_of_repeat(transmit(c, row->msg)), LEAST_MS);
		receive(c, row->answer);
	}
}

static int repeats_until_the_error(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);
	unsigned long start;

	c->req.local_cm_response_timeout = 15;
	c->req.max_cm_retries = 6;
	advance(c, IB_CM_REQ_RCVD);
	start = jiffies;
	transmit(c, REP);
	/* CHECK_TOOK() would allow for a whole interval less. */
	CHECK(jiffies_to_msecs(expect_event(c, REP_ERROR)->time - start) >= 7 * MS(15));
	return drain(hca);
}

/* A guest that stalls for an interval has no time for early ones, but not every time. */
static void early__they_cost_no_retry(void)
{
	int repeats;

	turn_on();
	for (int tries = 1; (repeats = repeats_until_the_error()) <= 6; tries++)
		REQUIRE(tries < 10);
	CHECK(repeats <= 6 + 2);
}

static void early__a_failed_one_does_not_end_the_request(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(with_one_early_repeat(passive(hca)), IB_CM_REP_SENT);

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
	OURS(early__a_req_on_evidence),
	OURS(early__reqs_without_evidence_wait_and_spread),
	OURS(early__a_rep_a_dreq_and_a_lap),
	OURS(early__they_cost_no_retry),
	OURS(early__a_failed_one_does_not_end_the_request),
	OURS(early__a_stray_rep_is_rejected),
	{}
};
