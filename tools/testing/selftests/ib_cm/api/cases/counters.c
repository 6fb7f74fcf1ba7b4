// SPDX-License-Identifier: GPL-2.0
/* The counters in sysfs. */
#include "selftest.h"

static const char *const groups[] = {
	"cm_rx_msgs", "cm_tx_msgs", "cm_tx_retries", "cm_rx_duplicates",
};

static void check_group(struct mock *hca, u32 port, const char *group, const u8 *want)
{
	settle();
	for (enum message msg = REQ; msg < NR_MSGS; msg++) {
		note("port %u, %s/%s", port, group, msgs[msg].name);
		CHECK_EQ(counter(hca, port, group, msgs[msg].name), want[msg]);
	}
}

#define COUNTS(...)	((const u8[NR_MSGS]) { __VA_ARGS__ })

static void counters__start_at_zero_on_each_port(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for_each_row(group, groups)
		check_group(hca, 1, *group, COUNTS());
	advance(active(hca), IB_CM_TIMEWAIT);
	for_each_row(group, groups)
		check_group(hca, 2, *group, COUNTS());
}

static void counters__every_message(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_MRA_REQ_RCVD);

	receive(c, REP);
	transmit(c, MRA);
	transmit(c, RTU);
	receive(c, LAP);
	inject(from_peer(c, APR));
	transmit(c, DREQ);
	receive(c, DREP);
	advance(passive(hca), IB_CM_TIMEWAIT);
	transmit(advance(passive(hca), IB_CM_REQ_RCVD), REJ);
	receive(advance(active(hca), IB_CM_REQ_SENT), REJ);
	transmit(advance(passive(hca), IB_CM_SIDR_REQ_RCVD), SIDR_REP);
	receive(advance(active(hca), IB_CM_SIDR_REQ_SENT), SIDR_REP);

	check_group(hca, 1, "cm_rx_msgs", COUNTS(2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1));
	check_group(hca, 1, "cm_tx_msgs", COUNTS(2, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0));
	check_group(hca, 1, "cm_tx_retries", COUNTS());
	check_group(hca, 1, "cm_rx_duplicates", COUNTS());
}

static void counters__repeats(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = active(hca);
	int repeats;

	hurry(c, 15);
	transmit(c, REQ);
	expect_event(c, REQ_ERROR);
	repeats = drain(hca);
	CHECK(repeats);
	check_group(hca, 1, "cm_tx_msgs", COUNTS([REQ] = repeats + 1));
	check_group(hca, 1, "cm_tx_retries", COUNTS([REQ] = repeats));
}

static void send_duplicates(struct mock *hca)
{
	struct conn *c = advance(passive(hca), IB_CM_MRA_REQ_SENT);

	inject(from_peer(c, REQ));
	transmit(c, REP);
	receive(c, RTU);
	inject(from_peer(c, RTU));

	c = advance(active(hca), IB_CM_ESTABLISHED);
	inject(from_peer(c, REP));
	receive(c, DREQ);
	inject(from_peer(c, DREQ));
	CHECK_EQ(call(c, DREP), 0);
	inject(from_peer(c, DREQ));
	c->peer_id++;
	inject(from_peer(c, DREQ));
	CHECK_EQ(drain(hca), 5);
}

static void counters__duplicates(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	send_duplicates(hca);
	check_group(hca, 1, "cm_rx_msgs", COUNTS([REQ] = 2, [REP] = 2, [RTU] = 2, [DREQ] = 4));
	check_group(hca, 1, "cm_rx_duplicates",
		    COUNTS([REQ] = 1, [REP] = 1, [RTU] = 1, [DREQ] = 3));
	check_group(hca, 1, "cm_tx_retries", COUNTS([MRA] = 1, [RTU] = 1, [DREP] = 2));
}

static void counters__each_transmission_counts_once(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	send_duplicates(hca);
	check_group(hca, 1, "cm_tx_msgs",
		    COUNTS([REQ] = 1, [MRA] = 2, [REP] = 1, [RTU] = 2, [DREP] = 3));
}

static void counters__counted_when_posted(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	hca->post_send_error = -EIO;
	CHECK_EQ(call(active(hca), REQ), -EIO);
	hca->post_send_error = 0;
	mock_hold_completions(hca, true);
	transmit(active(hca), REQ);
	check_group(hca, 1, "cm_tx_msgs", COUNTS([REQ] = 1));
}

static void counters__errors(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	static const char *const names[] = {
		"malformed", "foreign_source", "no_connection", "wrong_state", "wrong_qpn",
		"old_transaction", "unsupported", "no_route", "stale", "no_listener",
		"bad_gid", "bad_pkey", "bad_alt_path", "backlog_full", "no_memory",
	};
	struct conn *c = advance(active(hca), IB_CM_ESTABLISHED);

	advance(passive(hca), IB_CM_TIMEWAIT);
	inject(from_peer(c, DREP));
	for_each_row(name, names) {
		note("%s", *name);
		CHECK_ERRORS(hca, *name, !strcmp(*name, "wrong_state"));
	}
}

static const struct test_case counters_cases[] = {
	CASE(counters__start_at_zero_on_each_port),
	CASE(counters__every_message),
	CASE(counters__repeats),
	CASE(counters__duplicates),
	OURS(counters__each_transmission_counts_once),
	OURS(counters__counted_when_posted),
	OURS(counters__errors),
	{}
};
