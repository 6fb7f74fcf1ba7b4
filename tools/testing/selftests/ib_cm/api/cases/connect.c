// SPDX-License-Identifier: GPL-2.0
/* REQ, REP and RTU: what is sent, and what the other consumer is told. */
#include "selftest.h"

static void connect__new_id(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca), *next = active(hca);
	u32 first = c->local_id;

	CHECK_STATE(c, IDLE);
	CHECK_EQ(c->id->lap_state, IB_CM_LAP_UNINIT);
	CHECK_PTR(c->id->cm_handler, record_event);
	CHECK_PTR(c->id->context, c);
	CHECK_PTR(c->id->device, hca->device);
	CHECK_EQ(c->id->remote_id, 0);
	CHECK_EQ(c->id->remote_cm_qpn, 1);
	CHECK(first && first != next->local_id);
	destroy(c);
	CHECK(active(hca)->local_id != first);
}

static void connect__active(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);
	struct packet *req = transmit(c, REQ), *other = transmit(active(hca), REQ);
	u64 tid = be64_to_cpu(req->hdr.tid), other_tid = be64_to_cpu(other->hdr.tid);
	const struct ib_cm_rep_event_param *rep;

	CHECK_STATE(c, REQ_SENT);
	CHECK_EQ(c->id->service_id, SERVICE);
	CHECK_EQ(c->id->remote_id, 0);
	CHECK_EQ(rdma_ah_get_static_rate(&req->ah), c->path.rate);
	/* The high half belongs to the port's MAD agent. */
	CHECK(tid >> 32 < BIT(24));
	CHECK_EQ(tid >> 32, other_tid >> 32);
	CHECK(tid != other_tid);

	rep = &receive(c, REP)->ev.param.rep_rcvd;
	CHECK_STATE(c, REP_RCVD);
	CHECK_EQ(be32_to_cpu(c->id->remote_id), c->peer_id);
	CHECK_EQ(be64_to_cpu(rep->remote_ca_guid), PEER_GUID);
	CHECK_EQ(rep->remote_qkey, 0);
	CHECK_EQ(rep->remote_qpn, c->rep.qp_num);
	CHECK_EQ(rep->starting_psn, c->rep.starting_psn);
	CHECK_EQ(rep->responder_resources, c->rep.initiator_depth);
	CHECK_EQ(rep->initiator_depth, c->rep.responder_resources);
	CHECK_EQ(rep->target_ack_delay, PEER_ACK_DELAY);
	CHECK_EQ(rep->failover_accepted, c->rep.failover_accepted);
	CHECK_EQ(rep->flow_control, 1);
	CHECK_EQ(rep->rnr_retry_count, c->rep.rnr_retry_count);
	CHECK_EQ(rep->srq, 0);
	CHECK_EQ(rep->ece.vendor_id, c->rep.ece.vendor_id);
	CHECK_EQ(rep->ece.attr_mod, c->rep.ece.attr_mod);

	transmit(c, RTU);
	CHECK_STATE(c, ESTABLISHED);
	CHECK_EQ(be32_to_cpu(c->id->local_id), c->local_id);
}

static void connect__passive(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca), *parent = listener(hca, SERVICE);
	struct event *event = receive(c, REQ);
	const struct ib_cm_req_event_param *req = &event->ev.param.req_rcvd;

	CHECK_STATE(c, REQ_RCVD);
	CHECK_STATE(parent, LISTEN);
	CHECK_PTR(event->context, parent);
	CHECK_PTR(c->id->device, hca->device);
	CHECK_EQ(c->id->service_id, SERVICE);
	CHECK_EQ(c->id->remote_cm_qpn, 1);
	CHECK_EQ(c->id->lap_state, IB_CM_LAP_UNINIT);
	CHECK(c->local_id && c->local_id != parent->local_id);

	CHECK_PTR(req->listen_id, parent->id);
	CHECK_EQ(req->bth_pkey, PKEY);
	CHECK_EQ(req->port, 1);
	CHECK(!req->alternate_path);
	CHECK(!req->ppath_sgid_attr);
	CHECK_EQ(be64_to_cpu(req->remote_ca_guid), PEER_GUID);
	CHECK_EQ(req->remote_qkey, 0);
	CHECK_EQ(req->remote_qpn, c->req.qp_num);
	CHECK_EQ(req->qp_type, IB_QPT_RC);
	CHECK_EQ(req->starting_psn, c->req.starting_psn);
	CHECK_EQ(req->responder_resources, c->req.initiator_depth);
	CHECK_EQ(req->initiator_depth, c->req.responder_resources);
	CHECK_EQ(req->local_cm_response_timeout, c->req.remote_cm_response_timeout);
	CHECK_EQ(req->remote_cm_response_timeout, c->req.local_cm_response_timeout);
	CHECK_EQ(req->flow_control, 1);
	CHECK_EQ(req->retry_count, c->req.retry_count);
	CHECK_EQ(req->rnr_retry_count, c->req.rnr_retry_count);
	CHECK_EQ(req->srq, 1);
	CHECK_EQ(req->ece.vendor_id, c->req.ece.vendor_id);
	CHECK_EQ(req->ece.attr_mod, c->req.ece.attr_mod);

	transmit(c, REP);
	CHECK_STATE(c, REP_SENT);
	receive(c, RTU);
	CHECK_STATE(c, ESTABLISHED);
}

/* The one-bit fields the other way round, and a Q_Key, which we never send */
static void connect__other_flags(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *a = active(hca), *p = passive(hca), *both[] = { a, p };
	const struct ib_cm_req_event_param *req;
	const struct ib_cm_rep_event_param *rep;
	struct packet *packet;

	for_each_row(c, both) {
		(*c)->req.flow_control = 0;
		(*c)->req.srq = 0;
		(*c)->rep.flow_control = 0;
		(*c)->rep.srq = 1;
	}
	transmit(a, REQ);
	packet = from_peer(a, REP);
	SET(packet, REP_LOCAL_Q_KEY, 0x81828384);
	inject(packet);
	rep = &expect_event(a, REP_RECEIVED)->ev.param.rep_rcvd;
	CHECK(!rep->flow_control && rep->srq);
	CHECK_EQ(rep->remote_qkey, 0x81828384);

	packet = from_peer(p, REQ);
	SET(packet, REQ_LOCAL_Q_KEY, 0x85868788);
	inject(packet);
	req = &expect_event(p, REQ_RECEIVED)->ev.param.req_rcvd;
	CHECK(!req->flow_control && !req->srq);
	CHECK_EQ(req->remote_qkey, 0x85868788);
	transmit(p, REP);
}

static void connect__transport_types(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const struct {
		enum ib_qp_type active, passive;
	} types[] = { { IB_QPT_UC, IB_QPT_UC }, { IB_QPT_XRC_INI, IB_QPT_XRC_TGT } };
	struct packet *req;
	struct conn *c;

	for_each_row(type, types) {
		note("QP type %d", type->active);
		c = active(hca);
		c->req.qp_type = type->active;
		transmit(c, REQ);
		CHECK_EQ(receive(c, REP)->ev.param.rep_rcvd.remote_qpn, c->rep.qp_num);
		advance(c, IB_CM_DREQ_SENT);

		c = passive(hca);
		c->req.qp_type = type->active;
		CHECK_EQ(receive(c, REQ)->ev.param.req_rcvd.qp_type, type->passive);
		advance(c, IB_CM_DREQ_RCVD);
	}
	note("RD");
	c = passive(hca);
	req = from_peer(c, REQ);
	SET(req, REQ_TRANSPORT_SERVICE_TYPE, 2);
	inject(req);
	CHECK_EQ(expect_event(c, REQ_RECEIVED)->ev.param.req_rcvd.qp_type, 0);
}

static void connect__wide_values_are_masked(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);
	struct packet *want = to_peer(c, REQ);

	c->req.qp_num |= 0xff000000;
	c->req.starting_psn |= 0xff000000;
	c->req.ece.vendor_id |= 0xff000000;
	c->req.retry_count |= 0xf8;
	c->req.rnr_retry_count |= 0xf8;
	c->req.max_cm_retries |= 0xf0;
	CHECK_EQ(call(c, REQ), 0);
	expect_sent(want);

	c = advance(passive(hca), IB_CM_REQ_RCVD);
	want = to_peer(c, REP);
	c->rep.starting_psn |= 0xff000000;
	c->rep.rnr_retry_count |= 0xf8;
	c->rep.failover_accepted |= 0xfc;
	CHECK_EQ(call(c, REP), 0);
	expect_sent(want);
}

static void connect__wide_rep_qpn_is_masked(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(passive(hca), IB_CM_REQ_RCVD);
	struct packet *want = to_peer(c, REP);

	c->rep.qp_num |= 0xff000000;
	CHECK_EQ(call(c, REP), 0);
	expect_sent(want);
	advance(c, IB_CM_DREQ_RCVD);
}

static void connect__ack_timeout(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const struct {
		u8 life, timeout;
	} rows[] = { { 0, 3 }, { 1, 4 }, { 2, 4 }, { 3, 5 }, { 4, 5 }, { 30, 31 }, { 31, 31 } };

	static_assert(MOCK_ACK_DELAY == 3);
	for_each_row(row, rows) {
		struct conn *c = active(hca);

		note("lifetime %u", row->life);
		c->path.packet_life_time = row->life;
		CHECK_EQ(call(c, REQ), 0);
		CHECK_EQ(GET(take_sent(hca, REQ), REQ_PRIMARY_LOCAL_ACK_TIMEOUT), row->timeout);
	}
}

static void check_refused(struct conn *c, int err)
{
	CHECK_EQ(call(c, REQ), err);
	CHECK_STATE(c, IDLE);
}

static void connect__bad_parameters(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const enum ib_qp_type types[] = { IB_QPT_UD, IB_QPT_GSI, IB_QPT_XRC_TGT };
	struct conn *c;

	for_each_row(type, types) {
		c = active(hca);
		c->req.qp_type = *type;
		check_refused(c, -EINVAL);
	}
	note("no path");
	c = active(hca);
	c->req.primary_path = NULL;
	check_refused(c, -EINVAL);

	note("alternate P_Key");
	c = active(hca);
	add_alt_path(c);
	c->alt_path.pkey = htons(0xffff);
	check_refused(c, -EINVAL);

	note("alternate MTU");
	c = active(hca);
	add_alt_path(c);
	c->alt_path.mtu = IB_MTU_512;
	check_refused(c, -EINVAL);

	note("source GID");
	c = active(hca);
	c->path.sgid = make_gid(1);
	check_refused(c, -EINVAL);
	CHECK(stock || counter(hca, 1, "cm_failures", "no_path") == 1);

	note("alternate source GID");
	c = active(hca);
	add_alt_path(c);
	c->alt_path.sgid = make_gid(1);
	check_refused(c, -EINVAL);

	note("P_Key");
	c = active(hca);
	c->path.pkey = htons(MISSING_PKEY);
	check_refused(c, -ENOENT);
}

static void connect__again_after_refused_call(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);

	c->path.pkey = htons(MISSING_PKEY);
	check_refused(c, -ENOENT);
	CHECK_EQ(c->id->service_id, 0);
	c->path.pkey = htons(PKEY);
	advance(c, IB_CM_ESTABLISHED);
}

static void connect__again_after_close(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);
	__be64 tid;

	c->path.packet_life_time = BRIEF;
	tid = transmit(c, REQ)->hdr.tid;
	advance(c, IB_CM_TIMEWAIT);
	expect_event(c, TIMEWAIT_EXIT);
	c->peer_id += 0x10000;
	CHECK(transmit(c, REQ)->hdr.tid != tid);
	CHECK_EQ(c->id->remote_id, 0);
	advance(c, IB_CM_DREQ_RCVD);
}

static void connect__unknown_ids_are_ignored(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const enum message strays[] = { MRA, REJ, REP, RTU, DREP, SIDR_REP, APR };
	struct conn *gone = advance(active(hca), IB_CM_REQ_SENT);
	struct conn *c = advance(passive(hca), IB_CM_REP_SENT);

	discard(gone);
	inject(from_peer(gone, RTU));
	CHECK_ERRORS(hca, "no_connection", 1);
	for_each_row(msg, strays)
		inject(from_peer(gone, *msg));

	/* One right id of the two is not enough. */
	c->peer_id++;
	for_each_row(msg, strays)
		inject(from_peer(c, *msg));
	c->peer_id--;
	expect_quiet();
	receive(c, RTU);
}

static const struct test_case connect_cases[] = {
	CASE(connect__new_id),
	CASE(connect__active),
	CASE(connect__passive),
	CASE(connect__other_flags),
	CASE(connect__transport_types),
	CASE(connect__wide_values_are_masked),
	OURS(connect__wide_rep_qpn_is_masked),
	CASE(connect__ack_timeout),
	CASE(connect__bad_parameters),
	OURS(connect__again_after_refused_call),
	OURS(connect__again_after_close),
	CASE(connect__unknown_ids_are_ignored),
	{}
};
