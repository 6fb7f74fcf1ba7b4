// SPDX-License-Identifier: GPL-2.0
/* The paths that a consumer is given, LAP, and path migration. */
#include "selftest.h"

/* The peer's path, seen from our end */
static void check_reversed(const struct sa_path_rec *got, const struct sa_path_rec *peers)
{
	CHECK_EQ(got->rec_type, SA_PATH_REC_TYPE_IB);
	CHECK_GID(got->sgid, peers->dgid);
	CHECK_GID(got->dgid, peers->sgid);
	CHECK_EQ(got->ib.slid, peers->ib.dlid);
	CHECK_EQ(got->ib.dlid, peers->ib.slid);
	CHECK_EQ(got->flow_label, peers->flow_label);
	CHECK_EQ(got->traffic_class, peers->traffic_class);
	CHECK_EQ(got->hop_limit, peers->hop_limit);
	CHECK_EQ(got->sl, peers->sl);
	CHECK_EQ(got->rate, peers->rate);
	CHECK_EQ(got->packet_life_time, peers->packet_life_time);
	CHECK_EQ(got->reversible, 1);
	CHECK_EQ(got->mtu_selector, IB_SA_EQ);
	CHECK_EQ(got->rate_selector, IB_SA_EQ);
	CHECK_EQ(got->packet_life_time_selector, IB_SA_EQ);
	CHECK(!got->numb_path && !got->qos_class && !got->preference && !got->ib.raw_traffic);
}

static void check_shared_fields(const struct sa_path_rec *got, struct conn *c)
{
	CHECK_EQ(got->pkey, c->path.pkey);
	CHECK_EQ(got->mtu, c->path.mtu);
}

static void paths__in_a_req(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);
	struct event *event;

	add_alt_path(c);
	c->alt_path.hop_limit = 1;
	event = receive(c, REQ);
	check_reversed(&event->path, &c->path);
	check_shared_fields(&event->path, c);
	CHECK_EQ(event->path.service_id, SERVICE);
	CHECK(event->ev.param.req_rcvd.alternate_path);
	check_reversed(&event->alt_path, &c->alt_path);
	check_shared_fields(&event->alt_path, c);
	CHECK_EQ(event->alt_path.service_id, SERVICE);
}

static void paths__routed_alternate(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);
	struct event *event;

	add_alt_path(c);
	c->alt_path.hop_limit = 7;
	transmit(c, REQ);

	c = passive(hca);
	add_alt_path(c);
	c->alt_path.hop_limit = 7;
	event = receive(c, REQ);
	CHECK_EQ(event->alt_path.hop_limit, 7);
	CHECK_EQ(ntohs(event->alt_path.ib.dlid), c->route.lid);
	CHECK_EQ(ntohs(event->alt_path.ib.slid), c->route.path_bits);
	CHECK_EQ(event->alt_path.sl, c->route.sl);
}

static void paths__lap(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(passive(hca), IB_CM_ESTABLISHED);
	struct packet *lap = from_peer(c, LAP), *mra = with_data(to_peer(c, MRA), 5);

	check_reversed(&receive(c, LAP)->alt_path, &c->alt_path);
	CHECK_STATE(c, ESTABLISHED);
	CHECK_EQ(c->id->lap_state, IB_CM_LAP_RCVD);
	CHECK_EQ(ib_cm_notify(c->id, IB_EVENT_PATH_MIG), -EINVAL);
	inject(lap);
	expect_quiet();

	mra->hdr.tid = lap->hdr.tid;
	SET(mra, MRA_MESSAGE_MRAED, ABOUT_OTHER);
	CHECK_EQ(call_with(c, MRA, pattern(), 5), 0);
	expect_sent(mra);
	CHECK_EQ(c->id->lap_state, IB_CM_MRA_LAP_SENT);
	CHECK_EQ(call(c, MRA), -EINVAL);
	inject(lap);
	expect_sent(mra);
	CHECK_COUNT(hca, "cm_rx_duplicates", "lap", 2);
	advance(c, IB_CM_TIMEWAIT);
}

static void paths__lap_is_dropped_on_roce(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);
	struct conn *c = advance(passive(hca), IB_CM_ESTABLISHED);

	inject(from_peer(c, LAP));
	CHECK_EQ(c->id->lap_state, IB_CM_LAP_UNINIT);
	CHECK_ERRORS(hca, "unsupported", 1);
}

static void paths__lap_leaves_the_connection_alone(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for (int is_passive = 0; is_passive < 2; is_passive++) {
		struct conn *c = advance(side(hca, is_passive), IB_CM_ESTABLISHED);
		struct packet *lap = from_peer(c, LAP), *rej = from_peer(c, REJ);

		lap->route.lid = 0x77;
		inject(lap);
		check_shared_fields(&expect_event(c, LAP_RECEIVED)->alt_path, c);
		if (is_passive) {
			transmit(c, DREQ);
			continue;
		}
		SET(rej, REJ_MESSAGE_REJECTED, ABOUT_OTHER);
		inject(rej);
		expect_event(c, REJ_RECEIVED);
	}
}

static void paths__migration_needs_an_alternate(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_ESTABLISHED);

	CHECK_EQ(ib_cm_notify(c->id, IB_EVENT_PATH_MIG), -EINVAL);
	CHECK_EQ(c->id->lap_state, IB_CM_LAP_UNINIT);
	transmit(c, DREQ);
}

static int notify_path_mig(void *id)
{
	return ib_cm_notify(id, IB_EVENT_PATH_MIG);
}

static struct conn *migrated(struct mock *hca, bool is_passive)
{
	struct conn *c = side(hca, is_passive);

	add_alt_path(c);
	advance(c, IB_CM_ESTABLISHED);
	CHECK_EQ(run_in(IN_HARDIRQ, notify_path_mig, c->id), 0);
	CHECK_EQ(c->id->lap_state, IB_CM_LAP_IDLE);
	c->route = (struct route){ .port = 2, .lid = PEER_ALT_LID, .sl = c->alt_path.sl,
				   .path_bits = 2, .pkey_index = 2, .qpn = 1 };
	return c;
}

static void paths__migration(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for (int is_passive = 0; is_passive < 2; is_passive++) {
		struct conn *c = migrated(hca, is_passive);
		struct ib_qp_attr attr = { .qp_state = IB_QPS_RTS };
		int mask;

		CHECK_EQ(ib_cm_notify(c->id, IB_EVENT_PATH_MIG), -EINVAL);
		CHECK_EQ(ib_cm_init_qp_attr(c->id, &attr, &mask), -EINVAL);

		c->alt_path = c->path;
		receive(c, LAP);
		CHECK_EQ(ib_cm_init_qp_attr(c->id, &attr, &mask), 0);
		CHECK_EQ(attr.alt_port_num, 1);
		CHECK_EQ(attr.alt_ah_attr.ib.dlid, PEER_LID);
		transmit(c, DREQ);
		receive(c, DREP);
	}
}

static void paths__rej_after_migration(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = migrated(hca, true);

	receive(c, REJ);
	CHECK_STATE(c, TIMEWAIT);
}

static const struct test_case paths_cases[] = {
	CASE(paths__in_a_req),
	CASE(paths__routed_alternate),
	CASE(paths__lap),
	CASE(paths__lap_is_dropped_on_roce),
	OURS(paths__lap_leaves_the_connection_alone),
	OURS(paths__migration_needs_an_alternate),
	OURS(paths__migration),
	OURS(paths__rej_after_migration),
	{}
};
