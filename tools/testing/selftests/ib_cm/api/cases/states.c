// SPDX-License-Identifier: GPL-2.0
/* Each state against every call, every message and destroy. */
#include "selftest.h"

/* The calls that send nothing, numbered after those that do */
enum { LISTEN = NR_MSGS, COMM_EST, PATH_MIG, QP_INIT, QP_RTR, QP_RTS, NR_CALLS };

#define QP_ANY		(BIT(QP_INIT) | BIT(QP_RTR) | BIT(QP_RTS))
#define NOTHING		NR_MSGS

static const struct state {
	struct situation at;
	u32 calls;	/* that are legal */
	u32 inputs;	/* messages that have an effect */
	enum message parting;
} states[] = {
	{ ACTIVE(IDLE), BIT(REQ) | BIT(SIDR_REQ) | BIT(LISTEN), 0, NOTHING },
	{ ACTIVE(LISTEN), 0, 0, NOTHING },
	{ ACTIVE(REQ_SENT), BIT(REJ) | BIT(QP_INIT), BIT(MRA) | BIT(REJ) | BIT(REP), REJ },
	{ ACTIVE(MRA_REQ_RCVD), BIT(REJ) | BIT(QP_INIT), BIT(REJ) | BIT(REP), REJ },
	{ ACTIVE(REP_RCVD), BIT(RTU) | BIT(MRA) | BIT(REJ) | QP_ANY, BIT(REJ), REJ },
	{ ACTIVE(MRA_REP_SENT), BIT(RTU) | BIT(REJ) | QP_ANY, BIT(REJ) | BIT(REP), REJ },
	{ ACTIVE(ESTABLISHED), BIT(DREQ) | BIT(LAP) | BIT(COMM_EST) | BIT(PATH_MIG) | QP_ANY,
	  BIT(REJ) | BIT(REP) | BIT(DREQ) | BIT(LAP), DREQ },
	{ ACTIVE(DREQ_SENT), 0, BIT(REJ) | BIT(DREQ) | BIT(DREP), NOTHING },
	{ ACTIVE(DREQ_RCVD), BIT(DREP), BIT(DREP), DREP },
	{ ACTIVE(TIMEWAIT), 0, BIT(DREQ), NOTHING },
	{ ACTIVE(SIDR_REQ_SENT), 0, BIT(SIDR_REP), NOTHING },
	{ PASSIVE(REQ_RCVD), BIT(REP) | BIT(MRA) | BIT(REJ) | QP_ANY, BIT(REJ), REJ },
	{ PASSIVE(MRA_REQ_SENT), BIT(REP) | BIT(REJ) | QP_ANY, BIT(REJ), REJ },
	{ PASSIVE(REP_SENT), BIT(REJ) | BIT(COMM_EST) | QP_ANY,
	  BIT(MRA) | BIT(REJ) | BIT(RTU) | BIT(DREQ), REJ },
	{ PASSIVE(MRA_REP_RCVD), BIT(REJ) | BIT(COMM_EST) | QP_ANY,
	  BIT(REJ) | BIT(RTU) | BIT(DREQ), REJ },
	{ PASSIVE(ESTABLISHED), BIT(DREQ) | BIT(LAP) | BIT(COMM_EST) | BIT(PATH_MIG) | QP_ANY,
	  BIT(REJ) | BIT(REP) | BIT(DREQ) | BIT(LAP), DREQ },
	{ PASSIVE(DREQ_SENT), 0, BIT(REJ) | BIT(DREQ) | BIT(DREP), NOTHING },
	{ PASSIVE(DREQ_RCVD), BIT(DREP), BIT(DREP), DREP },
	{ PASSIVE(TIMEWAIT), 0, BIT(DREQ), NOTHING },
	{ PASSIVE(SIDR_REQ_RCVD), BIT(SIDR_REP), 0, SIDR_REP },
};

static int make_call(struct conn *c, int which)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT + which - QP_INIT };
	int mask;

	switch (which) {
	case LISTEN:
		return ib_cm_listen(c->id, cpu_to_be64(1));
	case COMM_EST:
		return ib_cm_notify(c->id, IB_EVENT_COMM_EST);
	case PATH_MIG:
		return ib_cm_notify(c->id, IB_EVENT_PATH_MIG);
	case QP_INIT ... QP_RTS:
		return ib_cm_init_qp_attr(c->id, &attr, &mask);
	default:
		return call(c, which);
	}
}

static void states__wrong_calls(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for_each_row(state, states) {
		struct conn *c = reach(hca, state->at);

		/* A passive conn's path starts at the peer. */
		c->path.sgid = mock_gid(hca, 1, 0);
		for (int which = 0; which < NR_CALLS; which++) {
			bool legal = state->calls & BIT(which);

			if ((stock && (which == LAP || which == APR)) || (legal && which < QP_INIT))
				continue;
			if (make_call(c, which) != (legal ? 0 : -EINVAL))
				fail(HERE, "call %d is %s", which, legal ? "refused" : "let through");
			CHECK_EQ(c->id->state, state->at.state);
		}
		CHECK_EQ(ib_cm_notify(c->id, IB_EVENT_QP_FATAL), -EINVAL);
		expect_quiet();
	}
}

static void states__messages_without_effect(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for_each_row(state, states) {
		struct conn *c = reach(hca, state->at);

		for (enum message msg = MRA; msg < NR_MSGS; msg++) {
			/* With no peer yet, a DREQ or LAP is for nobody and is told so. */
			if (state->inputs & BIT(msg) || msg == SIDR_REQ ||
			    ((msg == DREQ || msg == LAP) &&
			     (!c->id->remote_id || state->parting == SIDR_REP)))
				continue;
			inject(from_peer(c, msg));
			if (!CHECK_EQ(c->id->state, state->at.state))
				fail(HERE, "after %s", msgs[msg].name);
		}
		expect_quiet();
	}
}

static struct packet *parting_message(struct conn *c, enum message msg)
{
	__be64 guid = cpu_to_be64(c->hca->guid);
	struct packet *p;

	c->sidr_rep = (struct ib_cm_sidr_rep_param){ .status = IB_SIDR_REJECT };
	p = to_peer(c, msg);
	switch (c->id->state) {
	case IB_CM_REQ_SENT:
	case IB_CM_MRA_REQ_RCVD:
		with_ari(p, &guid, sizeof(guid));
		SET(p, REJ_REASON, IB_CM_REJ_TIMEOUT);
		SET(p, REJ_REMOTE_COMM_ID, 0);
		fallthrough;
	case IB_CM_REP_SENT:
	case IB_CM_MRA_REP_RCVD:
		SET(p, REJ_MESSAGE_REJECTED, ABOUT_OTHER);
		break;
	default:
		break;
	}
	return p;
}

static void states__destroy(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	for_each_row(state, states) {
		struct conn *c = reach(hca, state->at);
		struct packet *want = NULL;

		if (state->parting != NOTHING)
			want = parting_message(c, state->parting);
		destroy(c);
		if (want)
			expect_sent(want);
		expect_quiet();
	}
}

static void states__destroy_of_an_xrc_target_is_silent(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	c->req.qp_type = IB_QPT_XRC_INI;
	destroy(advance(c, IB_CM_ESTABLISHED));
	expect_quiet();

	c = active(hca);
	c->req.qp_type = IB_QPT_XRC_INI;
	destroy(advance(c, IB_CM_ESTABLISHED));
	expect_sent(to_peer(c, DREQ));
}

static void states__destroy_works_on_a_stuck_device(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	mock_hold_completions(hca, true);
	for_each_row(state, states) {
		struct conn *c = reach(hca, state->at);

		destroy_in_background(c);
		WAIT_FOR(!READ_ONCE(c->id));
		CHECK_EQ(drain(hca), state->parting != NOTHING);
	}
}

static bool is_connected(const struct state *state)
{
	return state->calls & BIT(COMM_EST) || state->inputs & BIT(DREP);
}

static void check_ids_outlive_the_device(bool connected)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *conns[ARRAY_SIZE(states)] = {};

	for_each_row(state, states) {
		struct conn *c;

		if (is_connected(state) != connected)
			continue;
		c = side(hca, state->at.passive);
		if ((state - states) & 1)
			add_alt_path(c);
		conns[state - states] = advance(c, state->at.state);
	}
	mock_unplug(hca);
	expect_quiet();
	for_each_row(state, states) {
		struct conn *c = conns[state - states];

		if (!c)
			continue;
		note("state %d", state->at.state);
		if (state->calls & BIT(COMM_EST))
			CHECK_EQ(make_call(c, COMM_EST), -ENODEV);
		for (enum message msg = REQ; msg < LAP; msg++)
			CHECK_EQ(call(c, msg), -EINVAL);
		destroy(c);
	}
	hca = mock_add(MOCK_IB);
	advance(active(hca), IB_CM_TIMEWAIT);
	advance(passive(hca), IB_CM_TIMEWAIT);
}

static void states__ids_outlive_the_device(void)
{
	check_ids_outlive_the_device(false);
}

/* Stock never returns from destroying these. */
static void states__connected_ids_outlive_the_device(void)
{
	check_ids_outlive_the_device(true);
}

static const struct test_case states_cases[] = {
	CASE(states__wrong_calls),
	CASE(states__messages_without_effect),
	CASE(states__destroy),
	CASE(states__destroy_of_an_xrc_target_is_silent),
	OURS(states__destroy_works_on_a_stuck_device),
	CASE(states__ids_outlive_the_device),
	OURS(states__connected_ids_outlive_the_device),
	{}
};
