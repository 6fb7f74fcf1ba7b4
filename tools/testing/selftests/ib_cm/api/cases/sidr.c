// SPDX-License-Identifier: GPL-2.0
/* Service id resolution. */
#include "selftest.h"

static void sidr__active(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_SIDR_REQ_SENT);
	const struct ib_cm_sidr_rep_event_param *rep;
	struct event *event;

	CHECK_EQ(c->id->service_id, SERVICE);
	c->sidr_rep.status = IB_SIDR_REDIRECT;
	c->sidr_rep.info_length = MAX_INFO;
	event = receive(c, SIDR_REP);
	rep = &event->ev.param.sidr_rep_rcvd;
	CHECK_EQ(rep->status, IB_SIDR_REDIRECT);
	CHECK_EQ(rep->qpn, c->sidr_rep.qp_num);
	CHECK_EQ(rep->qkey, c->sidr_rep.qkey);
	CHECK_EQ(rep->info_len, MAX_INFO);
	CHECK_MEM(event->info, pattern(), MAX_INFO);
	CHECK(!rep->sgid_attr);
	CHECK_STATE(c, IDLE);
	inject(from_peer(c, SIDR_REP));
	expect_quiet();

	transmit(c, SIDR_REQ);
	receive(c, SIDR_REP);
}

static void sidr__passive(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca), *parent = listener(hca, SERVICE);
	const struct ib_cm_sidr_req_event_param *req;
	struct event *event;

	c->path.pkey = htons(SHARED_PKEY);
	c->route = (struct route){ .port = 2, .lid = 0x77, .sl = 3, .path_bits = 2,
				   .pkey_index = 2, .qpn = 1 };
	event = receive(c, SIDR_REQ);
	req = &event->ev.param.sidr_req_rcvd;
	CHECK_STATE(c, SIDR_REQ_RCVD);
	CHECK_EQ(c->id->service_id, SERVICE);
	CHECK_PTR(c->id->device, hca->device);
	CHECK_PTR(event->context, parent);
	CHECK_PTR(req->listen_id, parent->id);
	CHECK_EQ(req->service_id, SERVICE);
	CHECK_EQ(req->port, 2);
	CHECK_EQ(req->pkey, SHARED_PKEY);
	CHECK_EQ(req->bth_pkey, PKEY);
	CHECK(!req->sgid_attr);
	transmit(c, SIDR_REP);
	CHECK_STATE(c, IDLE);
}

static void sidr__no_listener(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	c->sidr_req.service_id ^= cpu_to_be64(1);
	c->sidr_rep = (struct ib_cm_sidr_rep_param){ .status = IB_SIDR_UNSUPPORTED };
	inject(from_peer(c, SIDR_REQ));
	expect_sent(to_peer(c, SIDR_REP));
	CHECK_ERRORS(hca, "no_listener", 1);
}

static void sidr__bad_paths(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);
	struct sa_path_rec path = c->path;

	c->sidr_req.path = NULL;
	CHECK_EQ(call(c, SIDR_REQ), -EINVAL);
	c->sidr_req.path = &path;
	path.pkey = htons(MISSING_PKEY);
	CHECK_EQ(call(c, SIDR_REQ), -ENOENT);
	path = c->path;
	path.sgid = make_gid(1);
	CHECK_EQ(call(c, SIDR_REQ), -EINVAL);
	c->sidr_req.path = &c->path;
	CHECK_STATE(c, IDLE);
	transmit(c, SIDR_REQ);
}

static void sidr__refused_call_changes_nothing(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_ESTABLISHED);

	c->sidr_req.service_id ^= cpu_to_be64(1);
	c->path.ib.dlid = htons(0x77);
	CHECK_EQ(call(c, SIDR_REQ), -EINVAL);
	CHECK_EQ(c->id->service_id, SERVICE);
	transmit(c, DREQ);
}

static void sidr__duplicate(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(passive(hca), IB_CM_SIDR_REQ_RCVD), *other = passive(hca);

	inject(from_peer(c, SIDR_REQ));
	expect_quiet();
	CHECK_COUNT(hca, "cm_rx_duplicates", "sidr_req", 1);

	other->peer_id = c->peer_id;
	other->route.lid = 0x77;
	receive(other, SIDR_REQ);
	transmit(other, SIDR_REP);
	transmit(c, SIDR_REP);
}

static void sidr__same_request_id_from_two_roce_hosts(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);
	struct conn *c = advance(passive(hca), IB_CM_SIDR_REQ_RCVD), *other = passive(hca);

	other->peer_id = c->peer_id;
	other->path.sgid = roce_gid(3);
	receive(other, SIDR_REQ);
	CHECK_EQ(transmit(other, SIDR_REP)->ah.roce.dmac[5], 3);
	CHECK_EQ(transmit(c, SIDR_REP)->ah.roce.dmac[5], 2);
}

static void sidr__answer_is_replayed(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(passive(hca), IB_CM_SIDR_REQ_RCVD);
	struct packet *want = with_data(to_peer(c, SIDR_REP), 9);

	CHECK_EQ(call_with(c, SIDR_REP, pattern(), 9), 0);
	destroy(c);
	expect_sent(want);
	inject(from_peer(c, SIDR_REQ));
	expect_sent(want);
	expect_quiet();

	inject(with_data(from_peer(c, SIDR_REQ), 1));
	expect_event(c, SIDR_REQ_RECEIVED);
}

static void sidr__info_length_and_vendor_id(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(passive(hca), IB_CM_SIDR_REQ_RCVD);

	c->sidr_rep.ece.vendor_id = 0xa1a2a3;
	c->sidr_rep.info = pattern();
	c->sidr_rep.info_length = 33;
	transmit(c, SIDR_REP);
}

static const struct test_case sidr_cases[] = {
	CASE(sidr__active),
	CASE(sidr__passive),
	CASE(sidr__no_listener),
	CASE(sidr__bad_paths),
	OURS(sidr__refused_call_changes_nothing),
	CASE(sidr__duplicate),
	OURS(sidr__same_request_id_from_two_roce_hosts),
	OURS(sidr__answer_is_replayed),
	OURS(sidr__info_length_and_vendor_id),
	{}
};
