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

/* Fills the window, and returns the conn whose answer will open it. */
static struct conn *block(struct mock *hca)
{
	set_window(1);
	return advance(active(hca), IB_CM_REQ_SENT);
}

static void closing__takes_its_turn_in_the_window(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *conns[] = { established(hca), established(hca), established(hca) };
	struct conn *first = block(hca);

	for_each_row(c, conns)
		destroy(*c);
	expect_quiet();
	receive(first, REP);
	sent_next(conns[0], DREQ);
	expect_quiet();
	inject(from_peer(conns[0], DREP));
	sent_next(conns[1], DREQ);

	/* One has been sent, and one is held. */
	unplug(hca);
	sent_next(conns[1], DREQ);
	sent_next(conns[2], DREQ);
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

/* With nothing left to wait for a slot, the DREQ cannot. */
static void closing__turned_off_sends_one_dreq(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = established(hca), *held = established(hca);

	set_parameter("max_closings", 0);
	block(hca);
	abandon(c);
	abandon(hold(held, DREQ));
	unplug(hca);
}

static struct conn *heir_of(struct conn *old, bool is_passive)
{
	struct conn *c = side(old->hca, is_passive);

	*(is_passive ? &c->rep.qp_num : &c->req.qp_num) = old->req.qp_num;
	return c;
}

static void closing__a_req_with_its_qpn_waits_for_the_drep(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *old = established(hca), *c = heir_of(old, false);

	block(hca);
	destroy(old);
	expect_quiet();
	CHECK_EQ(call(c, REQ), 0);
	sent_next(old, DREQ);
	expect_quiet();
	inject(from_peer(old, DREP));
	sent_next(c, REQ);
	advance(c, IB_CM_ESTABLISHED);
}

static void closing__a_req_with_its_qpn_waits_only_so_long(void)
{
	struct conn *old = abandon(established(mock_add(MOCK_IB)));
	struct conn *c = heir_of(old, false);
	unsigned long start = jiffies;

	CHECK_TOOK(start, transmit(c, REQ)->time, 300);
	inject(from_peer(old, DREP));
	advance(c, IB_CM_ESTABLISHED);
}

static void closing__a_req_to_another_peer_only_follows_the_dreq(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *old = established(hca), *c = heir_of(old, false);

	block(hca);
	destroy(old);
	c->path.ib.dlid = htons(PEER_ALT_LID);
	CHECK_EQ(call(c, REQ), 0);
	sent_next(old, DREQ);
	sent_next(c, REQ);
}

static void closing__a_rep_with_its_qpn_follows_the_dreq(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *old = established(hca);
	struct conn *c = advance(heir_of(old, true), IB_CM_REQ_RCVD);

	block(hca);
	destroy(old);
	expect_quiet();
	CHECK_EQ(call(c, REP), 0);
	sent_next(old, DREQ);
	sent_next(c, REP);
}

static void closing__the_waiting_req_goes_away(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *old;

	set_window(240);
	old = abandon(established(hca));
	destroy(hold(heir_of(old, false), REQ));
	/* The next that has this QPN would be just as stale. */
	hold(hold(heir_of(old, false), REQ), REJ);
	inject(from_peer(old, DREP));
	expect_quiet();

	old = abandon(established(hca));
	hold(heir_of(old, false), REQ);
	unplug(hca);
	sent_next(old, DREQ);
}

static const struct test_case closing_cases[] = {
	OURS(closing__the_dreq_is_repeated_until_answered),
	OURS(closing__the_retries_end),
	OURS(closing__what_ends_it),
	OURS(closing__takes_its_turn_in_the_window),
	OURS(closing__past_the_limit_sends_one_dreq),
	OURS(closing__turned_off_sends_one_dreq),
	OURS(closing__a_req_with_its_qpn_waits_for_the_drep),
	OURS(closing__a_req_with_its_qpn_waits_only_so_long),
	OURS(closing__a_req_to_another_peer_only_follows_the_dreq),
	OURS(closing__a_rep_with_its_qpn_follows_the_dreq),
	OURS(closing__the_waiting_req_goes_away),
	{}
};
