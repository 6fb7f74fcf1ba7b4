// SPDX-License-Identifier: GPL-2.0
/* Ids that linger after they are destroyed, and the reuse of their QPNs. */
#include "selftest.h"

static struct conn *established(struct mock *hca)
{
	return advance(active(hca), IB_CM_ESTABLISHED);
}

static struct conn *abandon(struct conn *c)
{
	destroy(c);
	sent_next(c, DREQ);
	return c;
}

/* Removing the device shows which ids linger: each sends one last DREQ. */
static void unplug(struct mock *hca)
{
	expect_quiet();
	mock_unplug(hca);
}

/* Sixteen intervals leave even a slow guest time to connect. */
static struct conn *impatient(struct mock *hca)
{
	struct conn *c = active(hca);

	hurry(c, 15);
	c->req.remote_cm_response_timeout = BRIEF + 3;
	advance(c, IB_CM_ESTABLISHED);
	drain(hca);
	return c;
}

static void closing__the_dreq_is_repeated_until_answered(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = impatient(hca);
	unsigned long start = jiffies;
	struct packet *dreq;

	destroy(c);
	dreq = expect_sent(to_peer(c, DREQ));
	for (int i = 1; i <= 2; i++)
		CHECK_TOOK(start, expect_sent(dreq)->time, i * MS(BRIEF + 3));
	c->tid = dreq->hdr.tid;
	inject(from_peer(c, DREP));
	drain(hca);
	outlast(hca, 3 * MS(BRIEF + 3));
	unplug(hca);
}

/* Until it has gone, an RTU for it is no stranger. */
static void closing__the_retries_end(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = impatient(hca);
	struct packet *rtu = from_peer(c, RTU);
	unsigned long start = jiffies;

	destroy(c);
	WAIT_FOR((msleep(50), inject(rtu), counter(hca, 1, "cm_rx_errors", "no_connection")));
	CHECK_TOOK(start, jiffies, 16 * MS(BRIEF + 3));
	CHECK(drain(hca) <= 16);
	unplug(hca);
}

static void closing__what_ends_it(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *unanswered = abandon(established(hca)), *c;
	struct conn *disconnected = advance(passive(hca), IB_CM_DREQ_SENT);

	destroy(disconnected);
	inject(from_peer(abandon(established(hca)), DREP));
	inject(from_peer(abandon(advance(passive(hca), IB_CM_ESTABLISHED)), REJ));
	c = abandon(established(hca));
	inject(from_peer(c, DREQ));
	expect_sent(to_peer(c, DREP));

	unplug(hca);
	sent_next(unanswered, DREQ);
	sent_next(disconnected, DREQ);
}

/* The address may go next, so the DREQ must have left the device, if stock's would have. */
static void closing__destroy_waits_for_the_send(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = established(hca), *next = established(hca);
	unsigned long start = jiffies;

	mock_hold_completions(hca, true);
	abandon(c);
	if (CM_DESTROY_AWAITS_SENDS)
		CHECK_TOOK(start, jiffies, 5000);
	else
		CHECK(time_before(jiffies, start + 5 * HZ));
	/* But a device that is stuck does not hold up each of a job's ids. */
	destroy_in_background(next);
	CHECK(!READ_ONCE(next->id));
	sent_next(next, DREQ);
	mock_hold_completions(hca, false);
	unplug(hca);
	CHECK_EQ(drain(hca), 2);
}

static void closing__goes_on_without_its_first_copy(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = impatient(hca);

	hca->fault = FAIL_POST;
	atomic_set(&hca->fault_in, 1);
	destroy(c);
	c->tid = expect_sent(to_peer(c, DREQ))->hdr.tid;
	CHECK_COUNT(hca, "cm_failures", "send_failed", 1);
	inject(from_peer(c, DREP));
	drain(hca);
}

static void closing__past_the_limit_sends_one_dreq(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *answered, *waiting, *late;

	set_parameter("max_closings", 2);
	answered = abandon(established(hca));
	waiting = abandon(established(hca));
	abandon(established(hca));
	inject(from_peer(answered, DREP));
	late = abandon(established(hca));

	unplug(hca);
	sent_next(waiting, DREQ);
	sent_next(late, DREQ);
}

static void closing__turned_off_sends_one_dreq(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	set_parameter("max_closings", 0);
	abandon(established(hca));
	destroy(advance(active(hca), IB_CM_DREQ_SENT));
	unplug(hca);
}

/* Returns the REJ with which the peer turns down the REQ, which has gone at once. */
static struct packet *reuse_qpn(struct conn *c, struct conn *old)
{
	struct packet *rej;

	c->req.qp_num = old->req.qp_num;
	c->req.max_cm_retries = 1;
	CHECK_EQ(call(c, REQ), 0);
	sent_next(c, REQ);
	rej = from_peer(c, REJ);
	SET(rej, REJ_REASON, IB_CM_REJ_STALE_CONN);
	return rej;
}

static void closing__a_req_with_its_qpn_asks_again(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *old = abandon(established(hca)), *c = active(hca);

	set_parameter("early_repeat_ms", 10000);
	inject(reuse_qpn(c, old));
	take_sent(hca, REQ);
	inject(from_peer(old, DREP));
	advance(c, IB_CM_ESTABLISHED);
}

static void closing__a_req_with_its_qpn_asks_only_so_long(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *old = abandon(established(hca)), *c = active(hca);
	struct packet *rej = reuse_qpn(c, old);

	outlast(hca, 100);
	inject(rej);
	expect_event(c, REJ_RECEIVED);
	inject(from_peer(old, DREP));
}

static void closing__another_peers_rej_counts_at_once(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *old = abandon(established(hca)), *c = active_to(hca, PEER_ALT_LID);

	set_parameter("early_repeat_ms", 10000);
	inject(reuse_qpn(c, old));
	expect_event(c, REJ_RECEIVED);
	inject(from_peer(old, DREP));
}

static const struct test_case closing_cases[] = {
	OURS(closing__the_dreq_is_repeated_until_answered),
	OURS(closing__the_retries_end),
	OURS(closing__what_ends_it),
	OURS(closing__destroy_waits_for_the_send),
	OURS(closing__goes_on_without_its_first_copy),
	OURS(closing__past_the_limit_sends_one_dreq),
	OURS(closing__turned_off_sends_one_dreq),
	OURS(closing__a_req_with_its_qpn_asks_again),
	OURS(closing__a_req_with_its_qpn_asks_only_so_long),
	OURS(closing__another_peers_rej_counts_at_once),
	{}
};
