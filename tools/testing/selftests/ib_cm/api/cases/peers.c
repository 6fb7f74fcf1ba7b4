// SPDX-License-Identifier: GPL-2.0
/* Peer-to-peer connections. */
#include "selftest.h"

static struct packet *woo(struct conn *c)
{
	struct packet *req = to_peer(c, REQ);

	CHECK_EQ(ib_send_cm_peer_req(c->id, &c->req), 0);
	req = expect_sent(req);
	c->tid = req->hdr.tid;
	return req;
}

/* The REQ that the peer of @c sends, if it has @guid */
static struct packet *rival_req(struct conn *rival, u64 guid)
{
	struct packet *req = from_peer(rival, REQ);

	SET(req, REQ_LOCAL_CA_GUID, guid);
	return req;
}

static struct conn *rival_of(struct conn *c)
{
	return new_conn(c->device, c->hca, true);
}

/* The id of @c has turned passive, and goes on as @rival. */
static void hand_over(struct conn *c, struct conn *rival)
{
	struct event *event = expect_event(c, REQ_RECEIVED);

	CHECK_PTR(event->ev.param.req_rcvd.listen_id, c->id);
	CHECK_EQ(event->ev.param.req_rcvd.remote_qpn, rival->req.qp_num);
	settle();
	rival->local_id = c->local_id;
	swap(rival->id, c->id);
	rival->id->context = rival;
}

static void peers__the_larger_guid_stays_active(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca), *rival = rival_of(c);
	struct packet *req = woo(c);

	/* A pending peer-to-peer id comes before a listener. */
	listener(hca, SERVICE);
	inject(rival_req(rival, hca->guid - 1));
	expect_sent(req);
	CHECK_ERRORS(hca, "crossed", 1);
	advance(c, IB_CM_ESTABLISHED);
	receive(passive(hca), REQ);
}

static void peers__the_smaller_guid_turns_passive(void)
{
	static const enum flavour flavours[] = { MOCK_IB, MOCK_ROCE };

	for_each_row(flavour, flavours) {
		struct mock *hca = mock_add(*flavour);
		struct conn *c = active(hca), *rival = rival_of(c);
		struct packet *req = rival_req(rival, BIT_ULL(63) + *flavour);

		woo(c);
		inject(req);
		hand_over(c, rival);
		inject(req);
		advance(rival, IB_CM_TIMEWAIT);
	}
}

static void peers__others_are_no_rivals(void)
{
	struct mock *hca = mock_add(MOCK_IB), *other = mock_add(MOCK_IB);
	struct conn *c = active(hca), *rivals[4];

	woo(c);
	for_each_row(rival, rivals)
		*rival = rival == rivals ? new_conn(other->device, other, true) : rival_of(c);
	rivals[1]->req.service_id ^= cpu_to_be64(1);
	rivals[2]->path.sgid.raw[0] ^= 1;
	rivals[3]->path.pkey = htons(SHARED_PKEY);
	for_each_row(rival, rivals) {
		inject(rival_req(*rival, U64_MAX));
		expect_sent(refusal(*rival, IB_CM_REJ_INVALID_SERVICE_ID));
	}

	/* A limited member of the partition is one. */
	rivals[3]->path.pkey = htons(PKEY & 0x7fff);
	inject(rival_req(rivals[3], U64_MAX));
	hand_over(c, rivals[3]);
}

static void peers__only_while_the_req_is_pending(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca), *rival = rival_of(c);

	woo(c);
	receive(c, REJ);
	transmit(c, REQ);
	inject(rival_req(rival, U64_MAX));
	expect_sent(refusal(rival, IB_CM_REJ_INVALID_SERVICE_ID));

	c = active(hca);
	hca->post_send_error = -EIO;
	CHECK_EQ(ib_send_cm_peer_req(c->id, &c->req), -EIO);
	hca->post_send_error = 0;
	woo(c);
	CHECK_EQ(ib_send_cm_peer_req(c->id, &c->req), -EINVAL);
	discard(c);
	inject(rival_req(rival, U64_MAX));
	expect_sent(refusal(rival, IB_CM_REJ_INVALID_SERVICE_ID));

	/* This one outlives its device. */
	woo(active(hca));
	mock_unplug(hca);
}

static void peers__reason_8_is_waited_out(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);
	struct packet *rej;

	woo(c);
	rej = from_peer(c, REJ);
	SET(rej, REJ_REASON, IB_CM_REJ_INVALID_SERVICE_ID);
	inject(rej);
	CHECK_STATE(c, REQ_SENT);
	CHECK_ERRORS(hca, "peer_not_ready", 1);
	advance(c, IB_CM_ESTABLISHED);
}

static int carry_on(struct conn *c, const struct ib_cm_event *event)
{
	c->rep.qp_num = c->req.qp_num;
	if (event->event == IB_CM_REQ_RECEIVED)
		CHECK_EQ(call(c, REP), 0);
	if (event->event == IB_CM_REP_RECEIVED)
		CHECK_EQ(call(c, RTU), 0);
	return 0;
}

/* Both ends are ours, on one port, and either calls first. */
static void peers__on_one_port(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	hca->loopback = true;
	for (int first = 0; first < 2; first++) {
		struct conn *ends[2];

		for_each_row(end, ends) {
			*end = active(hca);
			(*end)->path.dgid = (*end)->path.sgid;
			(*end)->hook = carry_on;
		}
		CHECK_EQ(ib_send_cm_peer_req(ends[first]->id, &ends[first]->req), 0);
		expect_quiet();
		CHECK_EQ(ib_send_cm_peer_req(ends[!first]->id, &ends[!first]->req), 0);
		expect_event(ends[0], REQ_RECEIVED);
		expect_event(ends[1], REP_RECEIVED);
		expect_event(ends[0], RTU_RECEIVED);
		CHECK_EQ(ends[0]->id->remote_id, ends[1]->id->local_id);
		CHECK_EQ(ends[1]->id->remote_id, ends[0]->id->local_id);
		expect_quiet();
		destroy(ends[0]);
		expect_event(ends[1], DREQ_RECEIVED);
	}
}

static const struct test_case peers_cases[] = {
	OURS(peers__the_larger_guid_stays_active),
	OURS(peers__the_smaller_guid_turns_passive),
	OURS(peers__others_are_no_rivals),
	OURS(peers__only_while_the_req_is_pending),
	OURS(peers__reason_8_is_waited_out),
	OURS(peers__on_one_port),
	{}
};
