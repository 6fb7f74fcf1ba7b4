// SPDX-License-Identifier: GPL-2.0
/* Peer-to-peer connections. */
#include "selftest.h"

static struct packet *call_peer(struct conn *c)
{
	struct packet *req = to_peer(c, REQ);

	CHECK_EQ(ib_send_cm_peer_req(c->id, &c->req), 0);
	req = expect_sent(req);
	c->tid = req->hdr.tid;
	return req;
}

/* The REQ that the peer of @c sends, if it has @guid */
static struct packet *caller_req(struct conn *caller, u64 guid)
{
	struct packet *req = from_peer(caller, REQ);

	SET(req, REQ_LOCAL_CA_GUID, guid);
	return req;
}

static struct conn *caller_of(struct conn *c)
{
	return new_conn(c->device, c->hca, true);
}

/* The id of @c has turned passive, and goes on as @caller. */
static void hand_over(struct conn *c, struct conn *caller)
{
	struct event *event = expect_event(c, REQ_RECEIVED);

	CHECK_PTR(event->ev.param.req_rcvd.listen_id, c->id);
	CHECK_EQ(event->ev.param.req_rcvd.remote_qpn, caller->req.qp_num);
	settle();
	caller->local_id = c->local_id;
	swap(caller->id, c->id);
	caller->id->context = caller;
}

static void peers__the_larger_guid_stays_active(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca), *caller = caller_of(c);
	struct packet *req = call_peer(c);

	/* A pending peer-to-peer id comes before a listener. */
	listener(hca, SERVICE);
	inject(caller_req(caller, hca->guid - 1));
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
		struct conn *c = active(hca), *caller = caller_of(c);
		struct packet *req = caller_req(caller, BIT_ULL(63) + *flavour);

		call_peer(c);
		inject(req);
		hand_over(c, caller);
		inject(req);
		advance(caller, IB_CM_TIMEWAIT);
	}
}

static void peers__other_reqs_do_not_cross(void)
{
	struct mock *hca = mock_add(MOCK_IB), *other = mock_add(MOCK_IB);
	struct conn *c = active(hca), *callers[4];

	call_peer(c);
	for_each_row(caller, callers)
		*caller = caller == callers ? new_conn(other->device, other, true) : caller_of(c);
	callers[1]->req.service_id ^= cpu_to_be64(1);
	callers[2]->path.sgid.raw[0] ^= 1;
	callers[3]->path.pkey = htons(SHARED_PKEY);
	for_each_row(caller, callers) {
		inject(caller_req(*caller, U64_MAX));
		expect_sent(refusal(*caller, IB_CM_REJ_INVALID_SERVICE_ID));
	}

	/* A limited member of the partition is one. */
	callers[3]->path.pkey = htons(PKEY & 0x7fff);
	inject(caller_req(callers[3], U64_MAX));
	hand_over(c, callers[3]);
}

static void peers__only_while_the_req_is_pending(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca), *caller = caller_of(c);

	call_peer(c);
	receive(c, REJ);
	transmit(c, REQ);
	inject(caller_req(caller, U64_MAX));
	expect_sent(refusal(caller, IB_CM_REJ_INVALID_SERVICE_ID));

	c = active(hca);
	hca->post_send_error = -EIO;
	CHECK_EQ(ib_send_cm_peer_req(c->id, &c->req), -EIO);
	hca->post_send_error = 0;
	call_peer(c);
	CHECK_EQ(ib_send_cm_peer_req(c->id, &c->req), -EINVAL);
	discard(c);
	inject(caller_req(caller, U64_MAX));
	expect_sent(refusal(caller, IB_CM_REJ_INVALID_SERVICE_ID));

	/* This one outlives its device. */
	call_peer(active(hca));
	mock_unplug(hca);
}

static void peers__reason_8_is_waited_out(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);
	struct packet *rej;

	call_peer(c);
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
	OURS(peers__other_reqs_do_not_cross),
	OURS(peers__only_while_the_req_is_pending),
	OURS(peers__reason_8_is_waited_out),
	OURS(peers__on_one_port),
	{}
};
