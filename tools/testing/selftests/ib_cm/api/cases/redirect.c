// SPDX-License-Identifier: GPL-2.0
/* ClassPortInfo, as the answer to a Get and in a redirection. */
#include "selftest.h"

#define OTHER_LID	0x77
#define OTHER_QPN	0x123

static struct packet *get_answer(struct mock *hca)
{
	struct packet *get = from_peer(active(hca), RTU), *answer = case_alloc(sizeof(*answer));

	get->hdr.method = IB_MGMT_METHOD_GET;
	get->hdr.attr_id = IB_MGMT_CLASSPORTINFO_ATTR_ID;
	get->route.qpn = OTHER_QPN;
	inject(get);
	WAIT_FOR(mock_take(hca, 0, answer));
	CHECK_EQ(answer->hdr.method, IB_MGMT_METHOD_GET_RESP);
	CHECK_EQ(answer->hdr.attr_id, get->hdr.attr_id);
	CHECK_EQ(answer->hdr.tid, get->hdr.tid);
	CHECK_EQ(answer->route.qpn, OTHER_QPN);
	CHECK_EQ(answer->route.lid, get->route.lid);
	return answer;
}

static void redirect__class_port_info(void)
{
	static const u8 want[sizeof(struct ib_class_port_info)] = { 1, 2, 0x7a, 0, 0, 0, 0, 20 };

	for (int roce = 0; roce < 2; roce++) {
		struct mock *hca = mock_add(roce ? MOCK_ROCE : MOCK_IB);
		struct packet *answer = get_answer(hca);

		CHECK_EQ(answer->hdr.status, 0);
		CHECK_MEM(answer->mad + sizeof(answer->hdr), want, sizeof(want));
		CHECK_ERRORS(hca, "malformed", 0);
	}
}

static void redirect__stock_has_no_class_port_info(void)
{
	if (!stock)
		set_parameter("like_stock", 1);
	CHECK_EQ(be16_to_cpu(get_answer(mock_add(MOCK_IB))->hdr.status),
		 IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB);
}

static struct ib_class_port_info elsewhere(union ib_gid gid, u16 lid)
{
	struct ib_class_port_info info = {
		.base_version = 1,
		.class_version = 2,
		.redirect_tcslfl = htonl(0x21512345),
		.redirect_lid = htons(lid),
		.redirect_pkey = htons(PKEY),
		.redirect_qp = htonl(OTHER_QPN),
		.redirect_qkey = htonl(IB_QP1_QKEY),
	};

	memcpy(info.redirect_gid, &gid, sizeof(gid));
	return info;
}

static void redirect__sent(void)
{
	struct ib_cm_redirect to = {
		.gid = make_gid(7), .lid = OTHER_LID, .pkey = PKEY, .qpn = OTHER_QPN,
		.flow_label = 0x12345, .traffic_class = 0x21, .sl = 16,
	};
	struct ib_class_port_info info = elsewhere(to.gid, to.lid);
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(passive(hca), IB_CM_REQ_RCVD);
	struct packet *want = with_data(with_ari(to_peer(c, REJ), &info, sizeof(info)), 5);

	CHECK_EQ(ib_cm_redirect_cm(c->id, &to, NULL, 0), -EINVAL);
	to.sl = 5;
	CHECK_EQ(ib_cm_redirect_cm(advance(active(hca), IB_CM_REQ_SENT)->id, &to, NULL, 0), -EINVAL);
	CHECK_EQ(ib_cm_redirect_cm(c->id, &to, pattern(), 5), 0);
	SET(want, REJ_REASON, IB_CM_REJ_PORT_CM_REDIRECT);
	expect_sent(want);

	c = advance(passive(hca), IB_CM_REQ_RCVD);
	want = with_ari(to_peer(c, REJ), &to.gid, sizeof(to.gid));
	CHECK_EQ(ib_cm_redirect_port(c->id, &to.gid, NULL, 0), 0);
	SET(want, REJ_REASON, IB_CM_REJ_PORT_REDIRECT);
	expect_sent(want);
}

/* This does not wait for the CM, which may be waiting for a path. */
static void redirect(struct conn *c, const struct ib_class_port_info *info)
{
	struct packet *rej = with_ari(from_peer(c, REJ), info, sizeof(*info));

	SET(rej, REJ_MESSAGE_REJECTED, ABOUT_REQ);
	SET(rej, REJ_REASON, IB_CM_REJ_PORT_CM_REDIRECT);
	mock_receive(rej);
}

static struct conn *following(struct mock *hca, unsigned int limit)
{
	struct conn *c = active(hca);
	struct ib_cm_req_param req = c->req;

	req.private_data = pattern();
	req.private_data_len = 9;
	CHECK_EQ(ib_send_cm_req_follow(c->id, &req, limit), 0);
	c->tid = expect_sent(with_data(to_peer(c, REQ), 9))->hdr.tid;
	return c;
}

static void expect_redirection(struct conn *c, const struct ib_class_port_info *info)
{
	struct event *event = expect_event(c, REJ_RECEIVED);

	CHECK_EQ(event->ev.param.rej_rcvd.reason, IB_CM_REJ_PORT_CM_REDIRECT);
	CHECK_MEM(event->info, info, sizeof(*info));
}

static void redirect__is_not_followed_unasked(void)
{
	struct ib_class_port_info info = elsewhere(make_gid(7), OTHER_LID);
	struct conn *c = advance(active(mock_add(MOCK_IB)), IB_CM_REQ_SENT);

	redirect(c, &info);
	expect_redirection(c, &info);
}

static void expect_req_elsewhere(struct conn *c)
{
	c->path.dgid = make_gid(7);
	c->path.ib.dlid = htons(OTHER_LID);
	c->path.traffic_class = 0x21;
	c->path.sl = 5;
	c->path.flow_label = htonl(0x12345);
	c->route.lid = OTHER_LID;
	c->route.sl = 5;
	c->route.qpn = OTHER_QPN;
	c->tid = expect_sent(with_data(to_peer(c, REQ), 9))->hdr.tid;
	/* A worker has posted it, and sets the state only then. */
	WAIT_FOR(READ_ONCE(c->id->state) == IB_CM_REQ_SENT);
}

static void redirect__followed(void)
{
	struct ib_class_port_info info = elsewhere(make_gid(7), OTHER_LID);
	struct conn *c = following(mock_add(MOCK_IB), 1);
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RTR };
	int mask;

	redirect(c, &info);
	expect_req_elsewhere(c);
	advance(c, IB_CM_ESTABLISHED);
	CHECK_EQ(ib_cm_init_qp_attr(c->id, &attr, &mask), 0);
	CHECK_EQ(rdma_ah_get_dlid(&attr.ah_attr), OTHER_LID);
}

static void redirect__followed_on_roce(void)
{
	struct ib_class_port_info info = elsewhere(roce_gid(3), 0);
	struct conn *c = following(mock_add(MOCK_ROCE), 1);
	struct packet *req;

	redirect(c, &info);
	req = take_sent(c->hca, REQ);
	CHECK_GID(req->ah.grh.dgid, roce_gid(3));
	CHECK_GID(*FIELD(req, REQ_PRIMARY_REMOTE_PORT_GID), roce_gid(3));
	CHECK_EQ(req->ah.roce.dmac[5], 3);
	c->tid = req->hdr.tid;
	c->path.dgid = roce_gid(3);
	receive(c, REP);
}

static void redirect__a_refused_rep_ends_the_call(void)
{
	struct ib_class_port_info info = elsewhere(make_gid(7), OTHER_LID);
	struct conn *c = following(mock_add(MOCK_IB), 1);

	redirect(c, &info);
	expect_req_elsewhere(c);
	receive(c, REP);
	CHECK_EQ(ib_send_cm_rej(c->id, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0, NULL, 0), 0);
	CHECK_EQ(take_sent(c->hca, REJ)->route.qpn, OTHER_QPN);
	CHECK_EQ(c->id->remote_cm_qpn, 1);
}

static void redirect__the_hops_are_limited(void)
{
	struct ib_class_port_info info = elsewhere(make_gid(7), OTHER_LID);
	struct conn *c = following(mock_add(MOCK_IB), 3);

	for (int hop = 0; hop < 3; hop++) {
		redirect(c, &info);
		expect_req_elsewhere(c);
	}
	redirect(c, &info);
	expect_redirection(c, &info);
	CHECK_EQ(ib_send_cm_req_follow(c->id, &c->req, IB_CM_MAX_REDIRECTS + 1), -EINVAL);
	/* The next REQ goes to the first CM again. */
	c->route.qpn = 1;
	transmit(c, REQ);
}

static void redirect__one_that_cannot_be_followed_is_reported(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct ib_class_port_info good = elsewhere(make_gid(7), OTHER_LID), rows[3];
	struct conn *c;

	for_each_row(info, rows)
		*info = good;
	rows[0].redirect_pkey = htons(SHARED_PKEY);
	rows[1].redirect_qkey = htonl(0x1234);
	rows[2] = elsewhere((union ib_gid){}, 0);
	for_each_row(info, rows) {
		c = following(hca, 1);
		redirect(c, info);
		expect_redirection(c, info);
	}

	/* A plain REQ on an id that has asked before is not followed. */
	c = following(hca, 2);
	receive(c, REJ);
	transmit(c, REQ);
	redirect(c, &good);
	expect_redirection(c, &good);

	/* Nor is one after a redirection that could not be followed. */
	c = following(hca, 2);
	redirect(c, rows);
	expect_redirection(c, rows);
	transmit(c, REQ);
	redirect(c, &good);
	expect_redirection(c, &good);
}

/* The case plays the subnet administrator too. */
static void redirect__without_a_lid_a_path_is_looked_up(void)
{
	struct ib_class_port_info info = elsewhere(make_gid(7), 0);
	struct conn *c = following(mock_add(MOCK_IB), 1);
	struct packet *query = case_alloc(sizeof(*query));
	struct ib_sa_mad *sa = (void *)query->mad;
	struct sa_path_rec path = c->path;

	WRITE_ONCE(c->hca->has_sa, true);
	redirect(c, &info);
	WAIT_FOR(mock_take(c->hca, cpu_to_be16(IB_SA_ATTR_PATH_REC), query));
	CHECK_MEM(sa->data + 8, info.redirect_gid, sizeof(union ib_gid));
	path.dgid = make_gid(7);
	path.ib.dlid = htons(OTHER_LID);
	ib_sa_pack_path(&path, sa->data);
	query->hdr.method = IB_MGMT_METHOD_GET_RESP;
	inject(query);
	CHECK_EQ(take_sent(c->hca, REQ)->route.lid, OTHER_LID);
	/* ib_core repeats its query after 200 ms. */
	settle();
	while (mock_take(c->hca, cpu_to_be16(IB_SA_ATTR_PATH_REC), query))
		;
}

static const struct test_case redirect_cases[] = {
	OURS(redirect__class_port_info),
	CASE(redirect__stock_has_no_class_port_info),
	OURS(redirect__sent),
	CASE(redirect__is_not_followed_unasked),
	OURS(redirect__followed),
	OURS(redirect__followed_on_roce),
	OURS(redirect__a_refused_rep_ends_the_call),
	OURS(redirect__the_hops_are_limited),
	OURS(redirect__one_that_cannot_be_followed_is_reported),
	OURS(redirect__without_a_lid_a_path_is_looked_up),
	{}
};
