// SPDX-License-Identifier: GPL-2.0
/* Loading alternate paths with LAP and APR, and migrating to them. */
#include "selftest.h"

#define for_each_side(is_passive) for (int is_passive = 0; is_passive < 2; is_passive++)

/* Where the QP's alternate path leads, or 0 */
static u32 alternate_lid(struct conn *c)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RTR };
	int mask;

	CHECK_EQ(ib_cm_init_qp_attr(c->id, &attr, &mask), 0);
	return mask & IB_QP_ALT_PATH ? attr.alt_ah_attr.ib.dlid : 0;
}

static u32 rearm(struct conn *c)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RTS };
	int mask;

	CHECK_EQ(ib_cm_init_qp_attr(c->id, &attr, &mask), 0);
	CHECK_EQ(mask, IB_QP_ALT_PATH | IB_QP_PATH_MIG_STATE);
	CHECK_EQ(attr.path_mig_state, IB_MIG_REARM);
	CHECK_EQ(attr.alt_timeout, c->alt_path.packet_life_time + 1);
	return attr.alt_ah_attr.ib.dlid;
}

/* The next LAP, in either direction, proposes this LID for the peer. */
static void propose(struct conn *c, u16 lid)
{
	if (c->passive)
		c->alt_path.ib.slid = htons(lid);
	else
		c->alt_path.ib.dlid = htons(lid);
}

static struct conn *with_alternate(struct mock *hca, bool is_passive)
{
	struct conn *c = side(hca, is_passive);

	add_alt_path(c);
	return advance(c, IB_CM_ESTABLISHED);
}

/* From now on messages are expected on port 2. */
static void migrate(struct conn *c, u16 lid)
{
	CHECK_EQ(ib_cm_notify(c->id, IB_EVENT_PATH_MIG), 0);
	c->route = (struct route){ .port = 2, .lid = lid, .sl = c->alt_path.sl,
				   .path_bits = 2, .pkey_index = 2, .qpn = 1 };
}

static void lap__sent_and_accepted(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for_each_side(is_passive) {
		struct conn *c = with_alternate(hca, is_passive);
		struct packet *want, *apr;
		struct event *event;

		propose(c, 0x61);
		want = with_data(to_peer(c, LAP), 168);
		CHECK_EQ(call_with(c, LAP, pattern(), 169), -EINVAL);
		CHECK_EQ(c->id->lap_state, IB_CM_LAP_UNINIT);
		CHECK_EQ(call_with(c, LAP, pattern(), 168), 0);
		c->tid = expect_sent(want)->hdr.tid;
		CHECK_STATE(c, ESTABLISHED);
		CHECK_EQ(c->id->lap_state, IB_CM_LAP_SENT);
		CHECK_EQ(call(c, LAP), -EINVAL);
		CHECK_EQ(alternate_lid(c), PEER_ALT_LID);

		apr = with_data(from_peer(c, APR), 148);
		SET(apr, APR_ADDITIONAL_INFORMATION_LENGTH, 255);
		memcpy(FIELD(apr, APR_ADDITIONAL_INFORMATION), pattern() + 1, 72);
		inject(apr);
		event = expect_event(c, APR_RECEIVED);
		CHECK_EQ(event->ev.param.apr_rcvd.ap_status, IB_CM_APR_SUCCESS);
		CHECK_EQ(event->ev.param.apr_rcvd.info_len, 72);
		CHECK_MEM(event->info, pattern() + 1, 72);
		CHECK_MEM(event->data, pattern(), 148);
		CHECK_EQ(c->id->lap_state, IB_CM_LAP_IDLE);
		CHECK_EQ(rearm(c), 0x61);
		inject(apr);
	}
}

static void lap__refused_keeps_the_old_alternate(void)
{
	struct conn *c = with_alternate(mock_add(MOCK_IB), false);
	struct packet *mra, *apr;

	propose(c, 0x61);
	transmit(c, LAP);
	mra = from_peer(c, MRA);
	SET(mra, MRA_MESSAGE_MRAED, ABOUT_OTHER);
	inject(mra);
	expect_event(c, MRA_RECEIVED);
	CHECK_EQ(c->id->lap_state, IB_CM_MRA_LAP_RCVD);

	apr = from_peer(c, APR);
	SET(apr, APR_AR_STATUS, IB_CM_APR_INVALID_SL);
	inject(apr);
	CHECK_EQ(expect_event(c, APR_RECEIVED)->ev.param.apr_rcvd.ap_status, IB_CM_APR_INVALID_SL);
	migrate(c, PEER_ALT_LID);
	transmit(c, DREQ);
}

static void lap__unanswered(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	add_alt_path(c);
	c->req.local_cm_response_timeout = BRIEF + 4;
	c->req.max_cm_retries = 2;
	receive(c, REQ);
	CHECK_EQ(call(c, REP), 0);
	CHECK_EQ(ib_cm_notify(c->id, IB_EVENT_COMM_EST), 0);
	expect_event(c, USER_ESTABLISHED);
	drain(hca);

	propose(c, 0x61);
	transmit(c, LAP);
	CHECK_EQ(expect_event(c, LAP_ERROR)->ev.param.send_status, IB_WC_RESP_TIMEOUT_ERR);
	CHECK(drain(hca) <= 2);
	CHECK_STATE(c, ESTABLISHED);
	CHECK_EQ(c->id->lap_state, IB_CM_LAP_IDLE);
	CHECK_EQ(alternate_lid(c), PEER_ALT_LID);
}

static void lap__that_cannot_be_sent(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = with_alternate(hca, false);

	propose(c, 0x61);
	hca->post_send_error = -EIO;
	CHECK_EQ(call(c, LAP), -EIO);
	CHECK_EQ(c->id->lap_state, IB_CM_LAP_UNINIT);
	hca->post_send_error = 0;

	hca->send_status = IB_WC_LOC_PROT_ERR;
	transmit(c, LAP);
	CHECK_EQ(expect_event(c, LAP_ERROR)->ev.param.send_status, IB_WC_LOC_PROT_ERR);
	hca->send_status = IB_WC_SUCCESS;
	CHECK_EQ(alternate_lid(c), PEER_ALT_LID);
}

static void lap__unusable_paths_are_refused(void)
{
	struct conn *c = advance(active(mock_add(MOCK_IB)), IB_CM_ESTABLISHED);
	struct conn *roce = advance(active(mock_add(MOCK_ROCE)), IB_CM_ESTABLISHED);
	struct sa_path_rec good = c->alt_path;

	CHECK_EQ(ib_send_cm_lap(c->id, NULL, NULL, 0), -EINVAL);
	c->alt_path.pkey = htons(IB_DEFAULT_PKEY_FULL);
	CHECK_EQ(call(c, LAP), -EINVAL);
	c->alt_path = good;
	c->alt_path.mtu = IB_MTU_1024;
	CHECK_EQ(call(c, LAP), -EINVAL);
	c->alt_path = good;
	c->alt_path.sgid = make_gid(1);
	CHECK_EQ(call(c, LAP), -EINVAL);
	CHECK_EQ(c->id->lap_state, IB_CM_LAP_UNINIT);
	CHECK_EQ(ib_send_cm_lap(roce->id, &roce->path, NULL, 0), -EOPNOTSUPP);
}

static void lap__received_and_answered(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for_each_side(is_passive) {
		struct conn *c = with_alternate(hca, is_passive);
		struct packet *apr = with_data(to_peer(c, APR), 148);

		SET(apr, APR_ADDITIONAL_INFORMATION_LENGTH, 72);
		memcpy(FIELD(apr, APR_ADDITIONAL_INFORMATION), pattern() + 1, 72);
		propose(c, 0x61);
		receive(c, LAP);
		CHECK_EQ(call(c, LAP), -EINVAL);
		CHECK_EQ(rearm(c), 0x61);
		CHECK_EQ(ib_send_cm_apr(c->id, 0, pattern(), 73, NULL, 0), -EINVAL);
		CHECK_EQ(ib_send_cm_apr(c->id, 0, NULL, 0, pattern(), 149), -EINVAL);
		CHECK_EQ(ib_send_cm_apr(c->id, IB_CM_APR_INVALID_SL + 1, NULL, 0, NULL, 0), -EINVAL);
		CHECK_EQ(ib_send_cm_apr(c->id, 0, pattern() + 1, 72, pattern(), 148), 0);
		expect_sent(apr);
		CHECK_EQ(c->id->lap_state, IB_CM_LAP_IDLE);
		CHECK_EQ(call(c, APR), -EINVAL);

		inject(from_peer(c, LAP));
		expect_sent(apr);
		migrate(c, 0x61);
		transmit(c, DREQ);
	}
}

/* The SRP target takes its QP to RTS when it hears of the RTU. */
static void lap__right_behind_the_rtu(void)
{
	struct conn *c = advance(passive(mock_add(MOCK_IB)), IB_CM_REP_SENT);
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RTS };
	int mask;

	c->park_on = BIT(IB_CM_RTU_RECEIVED);
	receive(c, RTU);
	inject(from_peer(c, LAP));
	CHECK_EQ(ib_cm_init_qp_attr(c->id, &attr, &mask), 0);
	CHECK_EQ(mask & (IB_QP_SQ_PSN | IB_QP_PATH_MIG_STATE), IB_QP_SQ_PSN);
	unpark(c);
	expect_event(c, LAP_RECEIVED);
	CHECK_EQ(rearm(c), PEER_ALT_LID);
}

static void lap__received_and_refused(void)
{
	struct conn *c = with_alternate(mock_add(MOCK_IB), true);

	propose(c, 0x61);
	receive(c, LAP);
	CHECK_EQ(rearm(c), 0x61);
	CHECK_EQ(ib_send_cm_apr(c->id, IB_CM_APR_REJECT, NULL, 0, NULL, 0), 0);
	expect_sent(lap_refusal(from_peer(c, LAP), IB_CM_APR_REJECT));
	migrate(c, PEER_ALT_LID);
	transmit(c, DREQ);
}

static void lap__refused_by_the_cm(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = with_alternate(hca, true);
	struct packet *lap = from_peer(c, LAP);

	*FIELD(lap, LAP_ALTERNATE_REMOTE_PORT_GID) = make_gid(1);
	inject(lap);
	expect_sent(lap_refusal(lap, IB_CM_APR_INVALID_GID));
	/* The answer is remembered, not worked out again. */
	inject(lap);
	expect_sent(lap_refusal(lap, IB_CM_APR_INVALID_GID));
	CHECK_COUNT(hca, "cm_rx_duplicates", "lap", 1);
	SET(lap, LAP_REMOTE_QPN_EECN, 1);
	inject(lap);
	expect_sent(lap_refusal(lap, IB_CM_APR_INVALID_QPN_EECN));
	/* The answer must not show which of the two ids was wrong. */
	SET(lap, LAP_LOCAL_COMM_ID, 1);
	inject(lap);
	expect_sent(lap_refusal(lap, IB_CM_APR_INVALID_COMM_ID));
	SET(lap, LAP_REMOTE_COMM_ID, ~c->local_id);
	inject(lap);
	expect_sent(lap_refusal(lap, IB_CM_APR_INVALID_COMM_ID));

	CHECK_ERRORS(hca, "bad_alt_path", 1);
	CHECK_ERRORS(hca, "wrong_qpn", 1);
	CHECK_EQ(c->id->lap_state, IB_CM_LAP_UNINIT);
}

static void lap__crossing(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = with_alternate(hca, false);
	struct packet *lap = transmit(c, LAP);

	inject(from_peer(c, LAP));
	expect_sent(lap_refusal(from_peer(c, LAP), IB_CM_APR_REJECT));
	expect_sent(lap);
	receive(c, APR);

	c = with_alternate(hca, true);
	lap = transmit(c, LAP);
	inject(from_peer(c, LAP));
	expect_quiet();
	inject(lap_refusal(lap, IB_CM_APR_REJECT));
	expect_event(c, APR_RECEIVED);
	receive(c, LAP);
	transmit(c, APR);
	CHECK_ERRORS(hca, "crossed", 2);
}

static void lap__ended_by_a_dreq(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = with_alternate(hca, false);
	struct packet *dreq;

	/* The LAP's buffer is still in the send queue. */
	mock_hold_completions(hca, true);
	transmit(c, LAP);
	transmit(c, DREQ);
	mock_hold_completions(hca, false);
	inject(from_peer(c, APR));
	receive(c, DREP);

	c = with_alternate(hca, false);
	transmit(c, LAP);
	receive(c, DREQ);
	transmit(c, DREP);

	c = with_alternate(hca, true);
	receive(c, LAP);
	receive(c, DREQ);
	CHECK_EQ(call(c, APR), -EINVAL);

	c = with_alternate(hca, false);
	transmit(c, LAP);
	dreq = to_peer(c, DREQ);
	destroy(c);
	expect_sent(dreq);
}

static void lap__is_repeated_on_the_new_path(void)
{
	struct conn *c = with_alternate(mock_add(MOCK_IB), false);

	propose(c, 0x61);
	transmit(c, LAP);
	migrate(c, PEER_ALT_LID);
	expect_sent(to_peer(c, LAP));
	CHECK_EQ(alternate_lid(c), 0);
	receive(c, APR);
	CHECK_EQ(rearm(c), 0x61);
}

/* The QP can only have gone where the consumer has sent it. */
static void lap__migration_ahead_of_the_apr(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = with_alternate(hca, true);

	propose(c, 0x61);
	receive(c, LAP);
	migrate(c, PEER_ALT_LID);
	transmit(c, APR);
	CHECK_EQ(rearm(c), 0x61);

	for (int had_alternate = 0; had_alternate < 2; had_alternate++) {
		c = had_alternate ? with_alternate(hca, true) :
				    advance(passive(hca), IB_CM_ESTABLISHED);
		propose(c, 0x61);
		receive(c, LAP);
		CHECK_EQ(rearm(c), 0x61);
		migrate(c, 0x61);
		transmit(c, APR);
		CHECK_EQ(alternate_lid(c), 0);
		transmit(c, DREQ);
	}
}

static void lap__again_and_again(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for_each_side(is_passive) {
		struct conn *c = advance(side(hca, is_passive), IB_CM_ESTABLISHED);

		/* With a GRH each path holds a GID entry, which must not leak. */
		c->alt_path.hop_limit = 1;
		for (u16 lid = 0x61; lid < 0x67; lid++) {
			propose(c, lid);
			if (lid & 1) {
				transmit(c, LAP);
				receive(c, APR);
			} else {
				receive(c, LAP);
				transmit(c, APR);
			}
			CHECK_EQ(rearm(c), lid);
			CHECK_EQ(ib_cm_notify(c->id, IB_EVENT_PATH_MIG), 0);
			c->route = (struct route){ .port = 2, .lid = lid, .sl = c->alt_path.sl,
						   .path_bits = 2, .pkey_index = 2, .qpn = 1,
						   .grh = true };
		}
		transmit(c, DREQ);
	}
}

static const struct test_case lap_cases[] = {
	OURS(lap__sent_and_accepted),
	OURS(lap__refused_keeps_the_old_alternate),
	OURS(lap__unanswered),
	OURS(lap__that_cannot_be_sent),
	OURS(lap__unusable_paths_are_refused),
	OURS(lap__received_and_answered),
	OURS(lap__right_behind_the_rtu),
	OURS(lap__received_and_refused),
	OURS(lap__refused_by_the_cm),
	OURS(lap__crossing),
	OURS(lap__ended_by_a_dreq),
	OURS(lap__is_repeated_on_the_new_path),
	OURS(lap__migration_ahead_of_the_apr),
	OURS(lap__again_and_again),
	{}
};
