// SPDX-License-Identifier: GPL-2.0
/* REJ, from the consumer, from the peer and from the CM itself. */
#include "selftest.h"

static void reject__sent(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const struct {
		struct situation at;
		u8 about;
		enum ib_cm_state next;
	} rows[] = {
		{ ACTIVE(REQ_SENT), ABOUT_OTHER, IB_CM_IDLE },
		{ ACTIVE(MRA_REQ_RCVD), ABOUT_OTHER, IB_CM_IDLE },
		{ ACTIVE(REP_RCVD), ABOUT_REP, IB_CM_IDLE },
		{ ACTIVE(MRA_REP_SENT), ABOUT_REP, IB_CM_IDLE },
		{ PASSIVE(REQ_RCVD), ABOUT_REQ, IB_CM_IDLE },
		{ PASSIVE(MRA_REQ_SENT), ABOUT_REQ, IB_CM_IDLE },
		{ PASSIVE(REP_SENT), ABOUT_OTHER, IB_CM_TIMEWAIT },
		{ PASSIVE(MRA_REP_RCVD), ABOUT_OTHER, IB_CM_TIMEWAIT },
	};

	for_each_row(row, rows) {
		struct conn *c = reach(hca, row->at);
		struct packet *want = with_data(with_ari(to_peer(c, REJ), "why", 3), 9);

		SET(want, REJ_MESSAGE_REJECTED, row->about);
		SET(want, REJ_REASON, IB_CM_REJ_INVALID_MTU);
		if (!c->passive && row->about == ABOUT_OTHER)
			SET(want, REJ_REMOTE_COMM_ID, 0);
		CHECK_EQ(ib_send_cm_rej(c->id, IB_CM_REJ_INVALID_MTU, "why", 3, pattern(), 9), 0);
		expect_sent(want);
		CHECK_EQ(c->id->state, row->next);
		expect_quiet();
	}
	/* Stock's destroy would wait for the REQ's and the REP's last retry. */
	mock_unplug(hca);
}

static void reject__received(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const struct {
		struct situation at;
		enum ib_cm_state next;
	} rows[] = {
		{ ACTIVE(REQ_SENT), IB_CM_IDLE },
		{ ACTIVE(MRA_REQ_RCVD), IB_CM_IDLE },
		{ ACTIVE(REP_RCVD), IB_CM_TIMEWAIT },
		{ ACTIVE(MRA_REP_SENT), IB_CM_TIMEWAIT },
		{ ACTIVE(ESTABLISHED), IB_CM_TIMEWAIT },
		{ ACTIVE(DREQ_SENT), IB_CM_TIMEWAIT },
		{ PASSIVE(REQ_RCVD), IB_CM_IDLE },
		{ PASSIVE(MRA_REQ_SENT), IB_CM_IDLE },
		{ PASSIVE(REP_SENT), IB_CM_IDLE },
		{ PASSIVE(MRA_REP_RCVD), IB_CM_IDLE },
		{ PASSIVE(ESTABLISHED), IB_CM_TIMEWAIT },
		{ PASSIVE(DREQ_SENT), IB_CM_TIMEWAIT },
	};
	static const u16 reasons[] = { IB_CM_REJ_NO_QP, IB_CM_REJ_STALE_CONN };

	for_each_row(row, rows) {
		for_each_row(reason, reasons) {
			struct conn *c = reach(hca, row->at);
			struct packet *rej = with_ari(from_peer(c, REJ), "why", 3);
			struct event *event;

			SET(rej, REJ_REASON, *reason);
			if (c->id->remote_id)
				SET(rej, REJ_MESSAGE_REJECTED, ABOUT_OTHER);
			inject(rej);
			event = expect_event(c, REJ_RECEIVED);
			CHECK_EQ(event->ev.param.rej_rcvd.reason, *reason);
			CHECK_EQ(event->ev.param.rej_rcvd.ari_length, 3);
			CHECK_MEM(event->info, FIELD(rej, REJ_ARI), MAX_INFO);
			CHECK_EQ(c->id->state,
				 *reason == IB_CM_REJ_STALE_CONN ? IB_CM_TIMEWAIT : row->next);
			inject(rej);
			expect_quiet();
		}
	}
}

/* A peer that gives up before our REP does not know our comm id. */
static void reject__timeout_is_matched_by_guid(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = reach(hca, (struct situation)PASSIVE(REQ_RCVD));
	__be64 guid = cpu_to_be64(PEER_GUID), wrong = cpu_to_be64(PEER_GUID + 1);
	struct packet *rej = from_peer(c, REJ);

	SET(rej, REJ_REASON, IB_CM_REJ_TIMEOUT);
	SET(rej, REJ_MESSAGE_REJECTED, ABOUT_OTHER);
	SET(rej, REJ_REMOTE_COMM_ID, 0);
	inject(with_ari(rej, &wrong, sizeof(wrong)));
	expect_quiet();
	inject(with_ari(rej, &guid, sizeof(guid)));
	CHECK_EQ(expect_event(c, REJ_RECEIVED)->ev.param.rej_rcvd.reason, IB_CM_REJ_TIMEOUT);
	CHECK_STATE(c, IDLE);
}

static void reject__no_listener(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	c->req.service_id ^= cpu_to_be64(1);
	/* The answer goes back the way the REQ came, not along its path. */
	c->route = (struct route){ .port = 2, .lid = 0x77, .sl = 3, .path_bits = 2,
				   .pkey_index = 2, .qpn = 1 };
	inject(from_peer(c, REQ));
	expect_sent(refusal(c, IB_CM_REJ_INVALID_SERVICE_ID));
	CHECK(stock || counter(hca, 2, "cm_rx_errors", "no_listener") == 1);

	/* The refusal is not remembered. */
	listener(hca, c->req.service_id);
	receive(c, REQ);
}

static void check_path_refused(struct conn *c, u16 reason, const char *error)
{
	union ib_gid gid = mock_gid(c->hca, 1, 0);

	for (int count = 1; count <= 2; count++) {
		inject(from_peer(c, REQ));
		expect_sent(with_ari(refusal(c, reason), &gid, sizeof(gid)));
		CHECK_ERRORS(c->hca, error, count);
	}
}

static void reject__unknown_gid(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	c->path.dgid = make_gid(1);
	check_path_refused(c, IB_CM_REJ_INVALID_GID, "bad_gid");
}

static void reject__two_limited_members(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	c->path.pkey = htons(LIMITED_PKEY);
	check_path_refused(c, IB_CM_REJ_INVALID_GID, "bad_pkey");
	/* If the HCA lets it in with that key, the peer is a full member. */
	c->route.pkey_index = 4;
	advance(c, IB_CM_ESTABLISHED);

	c = passive(hca);
	c->path.pkey = htons(LIMITED_PKEY | 0x8000);
	receive(c, REQ);
}

static void reject__unknown_pkey(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	c->path.pkey = htons(MISSING_PKEY);
	check_path_refused(c, IB_CM_REJ_INVALID_GID, "bad_pkey");
}

static void reject__unknown_alternate_gid(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	add_alt_path(c);
	c->alt_path.dgid = make_gid(1);
	check_path_refused(c, IB_CM_REJ_INVALID_ALT_GID, "bad_alt_path");
}

/* What the SRP initiator does on a redirect */
static void reject__redirect_reuses_the_id(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_REQ_SENT);
	struct packet *rej = with_ari(from_peer(c, REJ), pattern(), MAX_INFO);

	SET(rej, REJ_LOCAL_COMM_ID, 0);
	SET(rej, REJ_REASON, IB_CM_REJ_PORT_CM_REDIRECT);
	inject(rej);
	expect_event(c, REJ_RECEIVED);
	c->id->remote_cm_qpn = 0x4321;
	c->path.ib.dlid = htons(0x77);
	c->route.qpn = 0x4321;
	c->route.lid = 0x77;
	advance(c, IB_CM_ESTABLISHED);

	/* Answers to duplicates still go to QP1. */
	c->route.qpn = 1;
	inject(from_peer(c, REP));
	expect_sent(to_peer(c, RTU));
	c->route.qpn = 0x4321;
	transmit(c, DREQ);
}

static void reject__answers_to_an_earlier_req_are_ignored(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_REQ_SENT);
	struct packet *late[] = { from_peer(c, REJ), from_peer(c, MRA), from_peer(c, REP) };

	receive(c, REJ);
	CHECK(transmit(c, REQ)->hdr.tid != late[0]->hdr.tid);
	for_each_row(packet, late)
		inject(*packet);
	expect_quiet();
	CHECK_ERRORS(hca, "old_transaction", ARRAY_SIZE(late));
	advance(c, IB_CM_ESTABLISHED);
}

static void reject__reason_texts(void)
{
	static const char *const texts[] = {
		NULL, "no QP", "no EEC", "no resources", "timeout", "unsupported",
		"invalid comm ID", "invalid comm instance", "invalid service ID",
		"invalid transport type", "stale conn", "RDC not exist", "invalid GID",
		"invalid LID", "invalid SL", "invalid traffic class", "invalid hop limit",
		"invalid packet rate", "invalid alt GID", "invalid alt LID", "invalid alt SL",
		"invalid alt traffic class", "invalid alt hop limit", "invalid alt packet rate",
		"port CM redirect", "port redirect", "invalid MTU",
		"insufficient resp resources", "consumer defined", "invalid RNR retry",
		"duplicate local comm ID", "invalid class version", "invalid flow label",
		"invalid alt flow label", NULL, "vendor option is not supported", NULL,
	};
	static const char unknown[] = "unrecognized reason";

	for (int reason = 0; reason < ARRAY_SIZE(texts); reason++) {
		note("reason %d", reason);
		CHECK(!strcmp(ibcm_reject_msg(reason), texts[reason] ?: unknown));
	}
	CHECK(!strcmp(ibcm_reject_msg(-1), unknown));
	CHECK(!strcmp(ibcm_reject_msg(INT_MAX), unknown));
}

static const struct test_case reject_cases[] = {
	CASE(reject__sent),
	CASE(reject__received),
	CASE(reject__timeout_is_matched_by_guid),
	CASE(reject__no_listener),
	CASE(reject__unknown_gid),
	CASE(reject__unknown_pkey),
	OURS(reject__two_limited_members),
	CASE(reject__unknown_alternate_gid),
	CASE(reject__redirect_reuses_the_id),
	OURS(reject__answers_to_an_earlier_req_are_ignored),
	CASE(reject__reason_texts),
	{}
};
