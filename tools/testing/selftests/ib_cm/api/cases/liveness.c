// SPDX-License-Identifier: GPL-2.0
/* Probes of a connected peer, which the case answers as one CM or another would. */
#include "selftest.h"

#define ROUND_MS	100
#define CHECK_MARK	0x4c56
#define PROBE_QPN	0xffffff

struct far_end {
	struct mock *hca;
	struct conn *conns[4];
	int nr_conns;
	bool silent, rebooted, disowns_all, ignores_dreqs, is_ours;
	int nr_fences, nr_checks[2], nr_second_proofs, nr_dreqs;
	/* Once it has this last byte in its MAC address, it gets nothing that has another. */
	u8 new_mac;
	int nr_astray;
};

static struct far_end *new_far_end(enum flavour flavour)
{
	struct far_end *far = case_alloc(sizeof(*far));

	set_parameter("keepalive_ms", ROUND_MS);
	far->hca = mock_add(flavour);
	return far;
}

/* Every REQ is out before the first probe, which would be taken for one. */
static void connect_to(struct far_end *far, struct conn *c)
{
	far->conns[far->nr_conns++] = advance(c, c->passive ? IB_CM_REP_SENT : IB_CM_REQ_SENT);
}

static void establish_all(struct far_end *far)
{
	for (int i = 0; i < far->nr_conns; i++)
		advance(far->conns[i], IB_CM_ESTABLISHED);
}

static struct conn *conn_named(struct far_end *far, u32 local_id)
{
	for (int i = 0; i < far->nr_conns; i++)
		if (far->conns[i]->local_id == local_id)
			return far->conns[i];
	return NULL;
}

static void answer_query(struct far_end *far, const struct packet *query)
{
	struct conn *c = conn_named(far, GET(query, REQ_LOCAL_COMM_ID));
	struct packet *rej;

	CHECK_EQ(be64_to_cpu(query->hdr.tid) >> 48, CHECK_MARK);
	CHECK_EQ(GET(query, REQ_LOCAL_CA_GUID), far->hca->guid);
	CHECK_EQ(GET(query, REQ_LOCAL_QPN), PROBE_QPN);
	if (c && !(be64_to_cpu(query->hdr.tid) >> 46 & 3))
		far->nr_checks[c->passive]++;
	if (far->silent || (c && !far->rebooted && !far->disowns_all))
		return;
	rej = from_peer(far->conns[0], REJ);
	rej->hdr.tid = query->hdr.tid;
	SET(rej, REJ_LOCAL_COMM_ID, 0);
	SET(rej, REJ_REMOTE_COMM_ID, GET(query, REQ_LOCAL_COMM_ID));
	SET(rej, REJ_MESSAGE_REJECTED, ABOUT_REQ);
	SET(rej, REJ_REASON, IB_CM_REJ_INVALID_SERVICE_ID);
	mock_receive(rej);
}

static void answer_dreq(struct far_end *far, const struct packet *dreq)
{
	struct packet *drep = with_data(from_peer(far->conns[0], DREP), 8);

	if (is_fence(dreq))
		far->nr_fences++;
	else if (GET(dreq, DREQ_REMOTE_QPN_EECN) == PROBE_QPN)
		far->nr_second_proofs++;
	else
		far->nr_dreqs++;
	if (far->silent || (!is_fence(dreq) && far->ignores_dreqs))
		return;
	drep->hdr.tid = dreq->hdr.tid;
	SET(drep, DREP_LOCAL_COMM_ID, GET(dreq, DREQ_REMOTE_COMM_ID));
	SET(drep, DREP_REMOTE_COMM_ID, GET(dreq, DREQ_LOCAL_COMM_ID));
	if (far->is_ours)
		memcpy(FIELD(drep, DREP_PRIVATE_DATA), "ib_cm:R", 8);
	mock_receive(drep);
}

static void answer_probes(struct far_end *far)
{
	struct packet probe;

	while (mock_take(far->hca, 0, &probe)) {
		making_progress();
		if (far->new_mac && probe.ah.roce.dmac[5] != far->new_mac)
			far->nr_astray++;
		else if (msg_of(&probe) == REQ)
			answer_query(far, &probe);
		else if (CHECK_EQ(msg_of(&probe), DREQ))
			answer_dreq(far, &probe);
	}
}

#define SERVE_UNTIL(far, cond)	WAIT_FOR((answer_probes(far), (cond)))

static void serve_for_rounds(struct far_end *far, int count)
{
	int goal = far->nr_fences + count;

	SERVE_UNTIL(far, far->nr_fences >= goal);
}

static void expect_all_connected(struct far_end *far)
{
	for (int i = 0; i < far->nr_conns; i++) {
		CHECK_STATE(far->conns[i], ESTABLISHED);
		CHECK(!take_event(far->conns[i]));
	}
}

static void expect_all_closed(struct far_end *far)
{
	static const u8 zeroes[IB_CM_DREQ_PRIVATE_DATA_SIZE];

	for (int i = 0; i < far->nr_conns; i++) {
		struct conn *c = far->conns[i];

		SERVE_UNTIL(far, READ_ONCE(c->id->state) == IB_CM_DREQ_RCVD);
		CHECK_MEM(expect_event(c, DREQ_RECEIVED)->data, zeroes, sizeof(zeroes));
	}
}

static void stop_probing(struct far_end *far)
{
	set_parameter("keepalive_ms", 0);
	for (int i = 0; i < far->nr_conns; i++)
		destroy(far->conns[i]);
	drain(far->hca);
}

static struct far_end *trusted_far_end(enum flavour flavour, bool is_ours)
{
	struct far_end *far = new_far_end(flavour);

	far->is_ours = is_ours;
	for (int i = 0; i < ARRAY_SIZE(far->conns); i++)
		connect_to(far, side(far->hca, i & 1));
	establish_all(far);
	SERVE_UNTIL(far, far->nr_checks[0] && far->nr_checks[1]);
	return far;
}

static void liveness__a_rebooted_peers_connections_go(void)
{
	for (int row = 0; row < 3; row++) {
		struct far_end *far = trusted_far_end(row ? MOCK_IB : MOCK_ROCE, row == 2);

		note("row %d", row);
		serve_for_rounds(far, 2);
		expect_all_connected(far);
		CHECK_EQ(far->nr_second_proofs, 0);
		far->rebooted = true;
		expect_all_closed(far);
		CHECK_COUNT(far->hca, "cm_failures", "forgotten", far->nr_conns);
		CHECK_COUNT(far->hca, "cm_failures", "peer_rejected", 0);
		CHECK_EQ(far->nr_dreqs, 0);
		stop_probing(far);
	}
}

static void liveness__one_proof_closes_nothing(void)
{
	struct far_end *far = trusted_far_end(MOCK_IB, false);

	far->disowns_all = true;
	far->ignores_dreqs = true;
	SERVE_UNTIL(far, far->nr_second_proofs > 8);
	expect_all_connected(far);
	stop_probing(far);
}

static void liveness__a_peer_that_disowns_everything_is_not_believed(void)
{
	struct far_end *far = new_far_end(MOCK_IB);

	far->disowns_all = true;
	connect_to(far, active(far->hca));
	establish_all(far);
	serve_for_rounds(far, 8);
	expect_all_connected(far);
	CHECK_EQ(far->nr_checks[0] + far->nr_second_proofs, 0);
	stop_probing(far);
}

static void liveness__an_xrc_initiator_is_not_checked(void)
{
	struct far_end *far = new_far_end(MOCK_IB);
	struct conn *c = active(far->hca);

	far->is_ours = true;
	far->rebooted = true;
	c->req.qp_type = IB_QPT_XRC_INI;
	connect_to(far, c);
	establish_all(far);
	serve_for_rounds(far, 4);
	expect_all_connected(far);
	stop_probing(far);
}

static long outages(struct far_end *far)
{
	return counter(far->hca, 1, "cm_failures", "unreachable");
}

static void liveness__silence_closes_nothing(void)
{
	struct far_end *far = trusted_far_end(MOCK_IB, true);

	for (int outage = 0; outage < 2; outage++) {
		long before = outages(far);

		far->silent = true;
		SERVE_UNTIL(far, outages(far) > before);
		before = outages(far);
		serve_for_rounds(far, 10);
		CHECK_EQ(outages(far), before);
		far->silent = false;
		serve_for_rounds(far, 2);
		expect_all_connected(far);
	}
	stop_probing(far);
}

static void liveness__a_timeout_closes_on_request(void)
{
	struct far_end *far = trusted_far_end(MOCK_IB, true);
	struct conn *c = far->conns[0];
	unsigned long start = jiffies;

	inject(from_peer(c, RTU));
	far->silent = true;
	set_parameter("keepalive_timeout_ms", 10 * ROUND_MS);
	expect_all_closed(far);
	CHECK_TOOK(start, jiffies, 10 * ROUND_MS);
	CHECK_COUNT(far->hca, "cm_failures", "keepalive_timeout", far->nr_conns);
	SERVE_UNTIL(far, far->nr_dreqs == far->nr_conns);

	/* The consumer's DREP and the peer's are both kept from the other. */
	CHECK_EQ(call(c, DREP), 0);
	CHECK_STATE(c, TIMEWAIT);
	inject(from_peer(c, DREP));
	CHECK(!take_event(c));
	stop_probing(far);
}

/* Such a peer may be a CM that has no probes, or an SR-IOV host that drops them. */
static void liveness__a_peer_that_has_never_answered_is_left_alone(void)
{
	struct far_end *far = new_far_end(MOCK_IB);

	set_parameter("keepalive_timeout_ms", 1);
	far->silent = true;
	connect_to(far, active(far->hca));
	establish_all(far);
	serve_for_rounds(far, 16);
	expect_all_connected(far);
	CHECK_EQ(outages(far), 0);
	CHECK_COUNT(far->hca, "cm_tx_msgs", "req", 1);
	stop_probing(far);
}

/* Some CM might take the query for a copy of the REQ, if it has missed the RTU. */
static void liveness__a_rep_to_a_check_draws_an_rtu(void)
{
	struct far_end *far = new_far_end(MOCK_IB);
	struct packet *probe = case_alloc(sizeof(*probe)), *rep;

	far->is_ours = true;
	connect_to(far, active(far->hca));
	establish_all(far);
	do {
		WAIT_FOR(mock_take(far->hca, 0, probe));
		if (msg_of(probe) == DREQ)
			answer_dreq(far, probe);
	} while (msg_of(probe) != REQ || GET(probe, REQ_LOCAL_COMM_ID) != far->conns[0]->local_id);
	rep = from_peer(far->conns[0], REP);
	rep->hdr.tid = probe->hdr.tid;
	inject(rep);
	do
		WAIT_FOR(mock_take(far->hca, 0, probe));
	while (msg_of(probe) == REQ || msg_of(probe) == DREQ);
	CHECK_EQ(msg_of(probe), RTU);
	expect_all_connected(far);
	stop_probing(far);
}

/* Its first connection is under way, and the RoCE device passes for that of @driver. */
static struct far_end *far_end_on(enum rdma_driver_id driver)
{
	struct far_end *far = case_alloc(sizeof(*far));

	set_parameter("keepalive_ms", ROUND_MS);
	defer(set_mac_of_host_2, (void *)2);
	set_mac_of_host_2((void *)2);
	far->hca = mock_prepare(MOCK_ROCE);
	far->hca->device->ops.driver_id = driver;
	mock_plug(far->hca);
	far->is_ours = true;
	connect_to(far, active(far->hca));
	return far;
}

static void liveness__a_new_mac_is_probed_through_a_new_connection(void)
{
	for (int irdma = 0; irdma < 2; irdma++) {
		struct far_end *far = far_end_on(irdma ? RDMA_DRIVER_I40IW : RDMA_DRIVER_UNKNOWN);
		struct conn *c = active(far->hca);

		note("irdma %d", irdma);
		far->new_mac = 0x40;
		set_mac_of_host_2((void *)0x40);
		c->path.roce.dmac[5] = far->new_mac;
		connect_to(far, c);
		establish_all(far);
		serve_for_rounds(far, 4);
		expect_all_connected(far);
		CHECK_EQ(!far->nr_astray, irdma);

		stop_probing(far);
		settle();
		drain(far->hca);
		/* Each closing that may send now does so for the last time. */
		mock_unplug(far->hca);
		CHECK_EQ(drain(far->hca), irdma ? 1 : 2);
	}
}

/* The clock is another device, since a path on this one would count as news of the peer. */
static void expect_no_more_probes(struct far_end *far, struct mock *clock)
{
	settle();
	drain(far->hca);
	outlast(clock, 4 * ROUND_MS);
	CHECK_EQ(drain(far->hca), 0);
	expect_all_connected(far);
}

static void liveness__irdma_sends_nothing_to_a_neighbours_old_mac(void)
{
	struct mock *clock = mock_add(MOCK_IB);
	struct far_end *far = far_end_on(RDMA_DRIVER_I40IW);

	establish_all(far);
	serve_for_rounds(far, 2);
	set_mac_of_host_2((void *)0x40);
	expect_no_more_probes(far, clock);
	stop_probing(far);
}

static void liveness__probes_pause_after_a_handle_has_timed_out(void)
{
	struct mock *clock = mock_add(MOCK_IB);
	struct far_end *far = far_end_on(RDMA_DRIVER_UNKNOWN);
	long before;

	establish_all(far);
	SERVE_UNTIL(far, far->nr_checks[0]);
	WRITE_ONCE(far->hca->create_ah_error, -ETIMEDOUT);
	SERVE_UNTIL(far, atomic_read(&far->hca->refused_ahs));
	settle();
	before = outages(far);
	WRITE_ONCE(far->hca->create_ah_error, 0);
	expect_no_more_probes(far, clock);
	CHECK_EQ(outages(far), before);
	serve_for_rounds(far, 2);
	stop_probing(far);
}

static const struct test_case liveness_cases[] = {
	OURS(liveness__a_rebooted_peers_connections_go),
	OURS(liveness__one_proof_closes_nothing),
	OURS(liveness__a_peer_that_disowns_everything_is_not_believed),
	OURS(liveness__a_rep_to_a_check_draws_an_rtu),
	OURS(liveness__an_xrc_initiator_is_not_checked),
	OURS(liveness__silence_closes_nothing),
	OURS(liveness__a_timeout_closes_on_request),
	OURS(liveness__a_peer_that_has_never_answered_is_left_alone),
	OURS(liveness__a_new_mac_is_probed_through_a_new_connection),
	OURS(liveness__irdma_sends_nothing_to_a_neighbours_old_mac),
	OURS(liveness__probes_pause_after_a_handle_has_timed_out),
	{}
};
