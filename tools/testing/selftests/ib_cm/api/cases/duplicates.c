// SPDX-License-Identifier: GPL-2.0
/* Repeated requests, and requests that show a connection to be stale. */
#include "selftest.h"

static void duplicates__req_is_dropped(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const struct situation rows[] = {
		PASSIVE(REQ_RCVD), PASSIVE(ESTABLISHED), PASSIVE(DREQ_SENT), PASSIVE(DREQ_RCVD),
	};

	for_each_row(at, rows) {
		struct conn *c = passive(hca);
		struct packet *req = from_peer(c, REQ);

		advance(c, at->state);
		inject(req);
		expect_quiet();
		CHECK_EQ(c->id->state, at->state);
	}
	CHECK_COUNT(hca, "cm_rx_duplicates", "req", ARRAY_SIZE(rows));
}

static void duplicates__burst_of_reqs_makes_one_id(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	for (int i = 0; i < 20; i++)
		mock_receive(from_peer(c, REQ));
	expect_event(c, REQ_RECEIVED);
	expect_quiet();
	CHECK_COUNT(hca, "cm_rx_duplicates", "req", 19);
}

static void duplicates__req_draws_the_rep_again(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(passive(hca), IB_CM_REQ_RCVD);
	struct packet *want = with_data(to_peer(c, REP), 9);

	CHECK_EQ(call_with(c, REP, pattern(), 9), 0);
	expect_sent(want);
	settle();
	inject(from_peer(c, REQ));
	expect_sent(want);
	receive(c, RTU);
}

static void duplicates__rep_draws_the_rtu_again(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_REP_RCVD);
	struct packet *want = with_data(to_peer(c, RTU), 9);

	inject(from_peer(c, REP));
	expect_quiet();
	CHECK_EQ(call_with(c, RTU, pattern(), 9), 0);
	expect_sent(want);
	inject(from_peer(c, REP));
	expect_sent(want);
	CHECK_COUNT(hca, "cm_rx_duplicates", "rep", 2);
}

static void duplicates__same_ids_from_another_ca_are_new(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *old = advance(passive(hca), IB_CM_ESTABLISHED), *c = passive(hca);
	u64 guid = PEER_GUID + 1;
	struct packet *req;

	/* Or a hash table would tell the two apart by luck. */
	while (hash_64(guid, 16) != hash_64(PEER_GUID, 16))
		guid++;
	c->peer_id = old->peer_id;
	c->req.qp_num = old->req.qp_num;
	req = from_peer(c, REQ);
	SET(req, REQ_LOCAL_CA_GUID, guid);
	inject(req);
	expect_event(c, REQ_RECEIVED);
	CHECK_STATE(old, ESTABLISHED);
}

static void duplicates__rej_is_replayed(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(passive(hca), IB_CM_REQ_RCVD);
	struct packet *want = with_data(to_peer(c, REJ), 9);

	CHECK_EQ(call_with(c, REJ, pattern(), 9), 0);
	expect_sent(want);
	inject(from_peer(c, REQ));
	expect_sent(want);
	destroy(c);
	inject(from_peer(c, REQ));
	expect_sent(want);
	expect_quiet();

	inject(with_data(from_peer(c, REQ), 1));
	expect_event(c, REQ_RECEIVED);
}

static void duplicates__req_after_close_is_dropped(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(passive(hca), IB_CM_TIMEWAIT);

	inject(from_peer(c, REQ));
	destroy(c);
	inject(from_peer(c, REQ));
	expect_quiet();

	c->req.starting_psn++;
	advance(c, IB_CM_ESTABLISHED);
}

static void duplicates__without_replay(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c;

	set_parameter("replay", 0);
	inject(from_peer(advance(passive(hca), IB_CM_REP_SENT), REQ));
	expect_quiet();

	c = advance(passive(hca), IB_CM_REQ_RCVD);
	transmit(c, REJ);
	destroy(c);
	receive(c, REQ);

	c = advance(passive(hca), IB_CM_SIDR_REQ_RCVD);
	transmit(c, SIDR_REP);
	destroy(c);
	receive(c, SIDR_REQ);
}

static void check_old_connection_closes(struct conn *old)
{
	old->tid = expect_sent(to_peer(old, DREQ))->hdr.tid;
	CHECK_STATE(old, DREQ_SENT);
	CHECK_ERRORS(old->hca, "stale", 1);
	expect_quiet();
	receive(old, DREP);
}

static void duplicates__stale_req(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *old = advance(passive(hca), IB_CM_ESTABLISHED), *c = passive(hca);

	c->req.qp_num = old->req.qp_num;
	inject(from_peer(c, REQ));
	expect_sent(refusal(c, IB_CM_REJ_STALE_CONN));
	check_old_connection_closes(old);
	advance(c, IB_CM_ESTABLISHED);
}

static void duplicates__stale_req_before_establishment(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *old = advance(passive(hca), IB_CM_REP_SENT), *c = passive(hca);

	c->req.qp_num = old->req.qp_num;
	/* Staleness is judged before the service id. */
	c->req.service_id ^= cpu_to_be64(1);
	inject(from_peer(c, REQ));
	expect_sent(refusal(c, IB_CM_REJ_STALE_CONN));
	CHECK_STATE(old, REP_SENT);
}

static void duplicates__stale_rep(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *old = advance(active(hca), IB_CM_ESTABLISHED);
	struct conn *c = advance(active(hca), IB_CM_REQ_SENT);
	struct packet *want = to_peer(c, REJ);

	c->rep.qp_num = old->rep.qp_num;
	inject(from_peer(c, REP));
	SET(want, REJ_REASON, IB_CM_REJ_STALE_CONN);
	expect_sent(want);
	CHECK_STATE(c, REQ_SENT);
	CHECK_EQ(c->id->remote_id, 0);
	check_old_connection_closes(old);
	advance(c, IB_CM_ESTABLISHED);
}

static void duplicates__rep_with_a_known_comm_id_is_dropped(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *old = advance(active(hca), IB_CM_ESTABLISHED);
	struct conn *c = advance(active(hca), IB_CM_REQ_SENT);
	struct packet *rep = from_peer(c, REP);

	SET(rep, REP_LOCAL_COMM_ID, old->peer_id);
	inject(rep);
	expect_quiet();
	CHECK_STATE(old, ESTABLISHED);
	advance(c, IB_CM_ESTABLISHED);
}

static const struct test_case duplicates_cases[] = {
	CASE(duplicates__req_is_dropped),
	CASE(duplicates__burst_of_reqs_makes_one_id),
	OURS(duplicates__req_draws_the_rep_again),
	CASE(duplicates__rep_draws_the_rtu_again),
	CASE(duplicates__same_ids_from_another_ca_are_new),
	OURS(duplicates__rej_is_replayed),
	OURS(duplicates__req_after_close_is_dropped),
	OURS(duplicates__without_replay),
	CASE(duplicates__stale_req),
	CASE(duplicates__stale_req_before_establishment),
	CASE(duplicates__stale_rep),
	CASE(duplicates__rep_with_a_known_comm_id_is_dropped),
	{}
};
