// SPDX-License-Identifier: GPL-2.0
/* ib_cm_init_qp_attr() on both sides, for each kind of QP. */
#include "selftest.h"

#define POISON		0xa5
#define READ_ACCESS	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC)

struct answer {
	struct ib_qp_attr attr;
	int mask;
};

static struct answer *blank(enum ib_qp_state state)
{
	struct answer *answer = case_alloc(sizeof(*answer));

	memset(answer, POISON, sizeof(*answer));
	answer->attr.qp_state = state;
	return answer;
}

static struct answer *ask(struct conn *c, enum ib_qp_state state)
{
	struct answer *answer = blank(state);

	REQUIRE(!ib_cm_init_qp_attr(c->id, &answer->attr, &answer->mask));
	return answer;
}

/* Members outside the mask must keep their poison. */
#define CHECK_ANSWER(got, want) \
	(CHECK_EQ((got)->mask, (want)->mask), \
	 CHECK_MEM(&(got)->attr, &(want)->attr, sizeof((got)->attr)))

static bool rep_is_out(struct conn *c)
{
	return c->id->state != IB_CM_REQ_SENT && c->id->state != IB_CM_REQ_RCVD;
}

static u8 responder_resources(struct conn *c)
{
	if (!rep_is_out(c))
		return c->passive ? c->req.initiator_depth : c->req.responder_resources;
	if (c->passive)
		return c->rep.responder_resources;
	return c->req.qp_type == IB_QPT_XRC_INI ? 0 : c->rep.initiator_depth;
}

static u8 initiator_depth(struct conn *c)
{
	if (!rep_is_out(c))
		return c->req.responder_resources;
	return c->passive ? c->rep.initiator_depth : c->rep.responder_resources;
}

static void check_address(const struct rdma_ah_attr *ah, const struct sa_path_rec *path,
			  u32 port, u32 dlid)
{
	CHECK_EQ(ah->type, RDMA_AH_ATTR_TYPE_IB);
	CHECK_EQ(ah->port_num, port);
	CHECK_EQ(ah->ib.dlid, dlid);
	CHECK_EQ(ah->ib.src_path_bits, port);
	CHECK_EQ(ah->sl, path->sl);
	CHECK_EQ(ah->static_rate, path->rate);
	CHECK_EQ(ah->ah_flags, 0);
}

static void check_init(struct conn *c)
{
	struct answer *got = ask(c, IB_QPS_INIT), *want = blank(IB_QPS_INIT);

	want->mask = IB_QP_STATE | IB_QP_ACCESS_FLAGS | IB_QP_PKEY_INDEX | IB_QP_PORT;
	want->attr.qp_access_flags = IB_ACCESS_REMOTE_WRITE;
	if (responder_resources(c))
		want->attr.qp_access_flags |= READ_ACCESS;
	want->attr.pkey_index = 1;
	want->attr.port_num = 1;
	CHECK_ANSWER(got, want);
}

static void want_alt_path(struct conn *c, struct answer *got, struct answer *want)
{
	check_address(&got->attr.alt_ah_attr, &c->alt_path, 2, PEER_ALT_LID);
	want->mask |= IB_QP_ALT_PATH;
	want->attr.alt_ah_attr = got->attr.alt_ah_attr;
	want->attr.alt_port_num = 2;
	want->attr.alt_pkey_index = 2;
	want->attr.alt_timeout = c->alt_path.packet_life_time + 1;
}

static void check_rtr(struct conn *c)
{
	struct answer *got = ask(c, IB_QPS_RTR), *want = blank(IB_QPS_RTR);

	check_address(&got->attr.ah_attr, &c->path, 1, PEER_LID);
	want->mask = IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN;
	want->attr.ah_attr = got->attr.ah_attr;
	want->attr.path_mtu = c->path.mtu;
	want->attr.dest_qp_num = c->passive ? c->req.qp_num : c->rep.qp_num;
	want->attr.rq_psn = !c->passive ? c->req.starting_psn :
			    rep_is_out(c) ? c->rep.starting_psn : 0;
	if (c->req.qp_type == IB_QPT_RC || (c->req.qp_type == IB_QPT_XRC_INI && c->passive)) {
		want->mask |= IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER;
		want->attr.max_dest_rd_atomic = responder_resources(c);
		want->attr.min_rnr_timer = 0;
	}
	if (c->req.alternate_path)
		want_alt_path(c, got, want);
	CHECK_ANSWER(got, want);
}

static void check_rts(struct conn *c)
{
	struct answer *got = ask(c, IB_QPS_RTS), *want = blank(IB_QPS_RTS);

	want->mask = IB_QP_STATE | IB_QP_SQ_PSN;
	want->attr.sq_psn = c->passive ? c->req.starting_psn : c->rep.starting_psn;
	if (c->req.qp_type != IB_QPT_UC) {
		want->mask |= IB_QP_TIMEOUT;
		want->attr.timeout = c->path.packet_life_time + 1;
	}
	if (c->req.qp_type == IB_QPT_RC || (c->req.qp_type == IB_QPT_XRC_INI && !c->passive)) {
		want->mask |= IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC;
		want->attr.retry_cnt = c->req.retry_count;
		want->attr.rnr_retry = c->passive ? c->req.rnr_retry_count : c->rep.rnr_retry_count;
		want->attr.max_rd_atomic = initiator_depth(c);
	}
	if (c->req.alternate_path) {
		want->mask |= IB_QP_PATH_MIG_STATE;
		want->attr.path_mig_state = IB_MIG_REARM;
	}
	CHECK_ANSWER(got, want);
}

static void check_handshake(enum ib_qp_type type)
{
	static const enum ib_cm_state stages[][3] = {
		{ IB_CM_REQ_SENT, IB_CM_REP_RCVD, IB_CM_ESTABLISHED },
		{ IB_CM_REQ_RCVD, IB_CM_REP_SENT, IB_CM_ESTABLISHED },
	};
	struct mock *hca = mock_add(MOCK_IB);

	for (int i = 0; i < 4; i++) {
		struct conn *c = side(hca, i & 1);

		c->req.qp_type = type;
		if (i & 2)
			add_alt_path(c);
		for_each_row(state, stages[c->passive]) {
			note("state %d, passive %d, alternate %d", *state, i & 1, i >> 1);
			check_init(advance(c, *state));
			if (*state != IB_CM_REQ_SENT) {
				check_rtr(c);
				check_rts(c);
			}
		}
	}
}

static void qp_attr__rc(void)
{
	check_handshake(IB_QPT_RC);
}

static void qp_attr__uc(void)
{
	check_handshake(IB_QPT_UC);
}

static void qp_attr__xrc(void)
{
	check_handshake(IB_QPT_XRC_INI);
}

static void qp_attr__no_reads_without_responder_resources(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);

	c->req.responder_resources = 0;
	check_init(advance(c, IB_CM_REQ_SENT));
	c = passive(hca);
	c->rep.responder_resources = 0;
	check_init(advance(c, IB_CM_REP_SENT));
}

static void qp_attr__other_targets(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const enum ib_qp_state targets[] = {
		IB_QPS_RESET, IB_QPS_SQD, IB_QPS_SQE, IB_QPS_ERR,
	};
	struct conn *c = advance(active(hca), IB_CM_ESTABLISHED);

	for_each_row(target, targets) {
		struct answer *answer = blank(*target);

		CHECK_EQ(ib_cm_init_qp_attr(c->id, &answer->attr, &answer->mask), -EINVAL);
	}
}

static void qp_attr__timeout_covers_the_target_ack_delay(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);
	struct packet *rep;

	c->path.packet_life_time = 19;
	c->alt_path.packet_life_time = 10;
	add_alt_path(c);
	transmit(c, REQ);
	rep = from_peer(c, REP);
	SET(rep, REP_TARGET_ACK_DELAY, 21);
	inject(rep);
	expect_event(c, REP_RECEIVED);
	CHECK_EQ(ask(c, IB_QPS_RTS)->attr.timeout, 22);
	CHECK_EQ(ask(c, IB_QPS_RTR)->attr.alt_timeout, 21);
}

static void qp_attr__passive_timeout_is_at_least_one(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);
	struct packet *req = from_peer(c, REQ);

	SET(req, REQ_PRIMARY_LOCAL_ACK_TIMEOUT, 0);
	inject(req);
	CHECK_EQ(expect_event(c, REQ_RECEIVED)->path.packet_life_time, 0);
	CHECK_EQ(ask(c, IB_QPS_RTS)->attr.timeout, 1);
}

/* The QP may use another DLID than the CM's messages do. */
#ifdef CM_HAVE_INBOUND_PATH
static void qp_attr__dlid_overrides(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const struct {
		u16 given, used;
	} rows[] = { { 0x77, 0x77 }, { 0, PEER_LID }, { 0xffff, PEER_LID } };

	for_each_row(row, rows) {
		struct conn *c = active(hca);
		struct sa_path_rec outbound = c->path;

		note("LID %#x", row->given);
		outbound.ib.dlid = htons(row->given);
		c->req.primary_path_outbound = &outbound;
		advance(c, IB_CM_ESTABLISHED);
		CHECK_EQ(ask(c, IB_QPS_RTR)->attr.ah_attr.ib.dlid, row->used);

		c = passive(hca);
		c->path.ib.slid = htons(row->given);
		advance(c, IB_CM_ESTABLISHED);
		CHECK_EQ(ask(c, IB_QPS_RTR)->attr.ah_attr.ib.dlid, row->used);
	}
}
#endif

static void qp_attr__after_a_lap(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for (int is_passive = 0; is_passive < 2; is_passive++) {
		struct conn *c = advance(side(hca, is_passive), IB_CM_ESTABLISHED);
		struct answer *got, *want = blank(IB_QPS_RTS);

		receive(c, LAP);
		got = ask(c, IB_QPS_RTS);
		want->mask = IB_QP_PATH_MIG_STATE;
		want->attr.path_mig_state = IB_MIG_REARM;
		want_alt_path(c, got, want);
		CHECK_ANSWER(got, want);
	}
}

/* A reference taken for the caller would draw a warning when the device goes. */
static void qp_attr__roce_address(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);

	for (int is_passive = 0; is_passive < 2; is_passive++) {
		struct conn *c = advance(side(hca, is_passive), IB_CM_ESTABLISHED);
		const struct rdma_ah_attr *ah = &ask(c, IB_QPS_RTR)->attr.ah_attr;

		CHECK_EQ(ah->type, RDMA_AH_ATTR_TYPE_ROCE);
		CHECK_MEM(ah->roce.dmac, c->path.roce.dmac, ETH_ALEN);
		CHECK_GID(ah->grh.dgid, roce_gid(2));
		CHECK_EQ(ah->grh.flow_label, ntohl(c->path.flow_label));
		CHECK_EQ(ah->grh.traffic_class, c->path.traffic_class);
		REQUIRE(ah->grh.sgid_attr);
		CHECK_GID(ah->grh.sgid_attr->gid, roce_gid(1));
	}
}

#ifdef CM_HAVE_IB_FLUSH
static void qp_attr__flush_access(void)
{
	static const u64 caps[] = { IB_DEVICE_FLUSH_GLOBAL, IB_DEVICE_FLUSH_PERSISTENT };

	for_each_row(cap, caps) {
		struct mock *hca = mock_prepare(MOCK_IB);
		struct conn *c;

		hca->cap_flags = *cap;
		mock_plug(hca);
		c = advance(active(hca), IB_CM_REQ_SENT);
		CHECK_EQ(ask(c, IB_QPS_INIT)->attr.qp_access_flags,
			 IB_ACCESS_REMOTE_WRITE | READ_ACCESS |
			 IB_ACCESS_FLUSH_GLOBAL | IB_ACCESS_FLUSH_PERSISTENT);
		c->rep.initiator_depth = 0;
		check_init(advance(c, IB_CM_REP_RCVD));
	}
}
#endif

static const struct test_case qp_attr_cases[] = {
	CASE(qp_attr__rc),
	CASE(qp_attr__uc),
	CASE(qp_attr__xrc),
	CASE(qp_attr__no_reads_without_responder_resources),
	CASE(qp_attr__other_targets),
	CASE(qp_attr__timeout_covers_the_target_ack_delay),
	CASE(qp_attr__passive_timeout_is_at_least_one),
#ifdef CM_HAVE_INBOUND_PATH
	CASE(qp_attr__dlid_overrides),
#endif
	CASE(qp_attr__after_a_lap),
	CASE(qp_attr__roce_address),
#ifdef CM_HAVE_IB_FLUSH
	CASE(qp_attr__flush_access),
#endif
	{}
};
