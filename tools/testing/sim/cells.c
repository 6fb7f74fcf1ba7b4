// SPDX-License-Identifier: GPL-2.0
/*
 * Runs every cell of the state table, including those that the module's lookups
 * keep from arising: on both sides, with and without the features, held or not.
 */

#include "sim.h"

#define PEER_ID		0xb0
#define PEER_QPN	0x20

/* The last step into a state */
struct step {
	enum cm_state from;
	enum cm_input_type input;
};

static const struct step steps[CM_STATES] = {
	[CM_LISTEN]		= { CM_IDLE, CM_IN_LISTEN },
	[CM_REQ_SENT]		= { CM_IDLE, CM_IN_SEND_REQ },
	[CM_REQ_RCVD]		= { CM_IDLE, CM_IN_NEW_REQ },
	[CM_MRA_REQ_SENT]	= { CM_REQ_RCVD, CM_IN_SEND_MRA },
	[CM_MRA_REQ_RCVD]	= { CM_REQ_SENT, CM_IN_RX_MRA_REQ },
	[CM_REP_SENT]		= { CM_REQ_RCVD, CM_IN_SEND_REP },
	[CM_REP_RCVD]		= { CM_REQ_SENT, CM_IN_RX_REP },
	[CM_MRA_REP_SENT]	= { CM_REP_RCVD, CM_IN_SEND_MRA },
	[CM_MRA_REP_RCVD]	= { CM_REP_SENT, CM_IN_RX_MRA_REP },
	[CM_ESTABLISHED]	= { CM_REP_RCVD, CM_IN_SEND_RTU },
	[CM_DREQ_SENT]		= { CM_ESTABLISHED, CM_IN_SEND_DREQ },
	[CM_DREQ_RCVD]		= { CM_ESTABLISHED, CM_IN_RX_DREQ },
	[CM_TIMEWAIT]		= { CM_DREQ_RCVD, CM_IN_SEND_DREP },
	[CM_SIDR_REQ_SENT]	= { CM_IDLE, CM_IN_SEND_SIDR_REQ },
	[CM_SIDR_REQ_RCVD]	= { CM_IDLE, CM_IN_NEW_SIDR_REQ },
	[CM_LAP_SENT]		= { CM_ESTABLISHED, CM_IN_SEND_LAP },
	[CM_LAP_RCVD]		= { CM_ESTABLISHED, CM_IN_RX_LAP },
	[CM_MRA_LAP_SENT]	= { CM_LAP_RCVD, CM_IN_SEND_MRA },
	[CM_MRA_LAP_RCVD]	= { CM_LAP_SENT, CM_IN_RX_MRA_LAP },
	[CM_ABORT_SENT]		= { CM_DREQ_RCVD, CM_IN_ABORT_PEER },
	[CM_LAST_ACK]		= { CM_ABORT_SENT, CM_IN_SEND_DREP },
	[CM_LINGERING]		= { CM_ESTABLISHED, CM_IN_LINGER },
	[CM_DESTROYED]		= { CM_IDLE, CM_IN_DESTROY },
};

enum { PASSIVE = 1, FEATURES = 2, WINDOW_FULL = 4, VARIANTS = 8 };

static const struct cm_rule *rule_for(enum cm_input_type input, enum cm_state state)
{
	const struct cm_rule *rule = cm_rules[input];

	while (!(rule->states & BIT(state)))
		rule++;
	return rule;
}

static int give(struct host *host, struct sim_id *id, enum cm_input_type input)
{
	const struct cm_rule *rule = rule_for(input, id->conn.state);
	const struct cm_wire_path path = { .present = true, .packet_life_time = 14 };
	const struct cm_msg msg = {
		.type = input <= CM_IN_DESTROY ? rule->msg : CM_MSG_REP,
		.local_id = PEER_ID, .qpn = PEER_QPN, .max_retries = 6,
		.local_timeout = 20, .remote_timeout = 20, .service_timeout = 22,
		.primary = path, .alternate = path,
	};
	struct cm_input in = { .type = input, .msg = &msg };

	if (input == CM_IN_DESTROY || input == CM_IN_LINGER)
		in.msg = NULL;
	return host_input(host, id, &in, false);
}

static void reach(struct host *host, struct sim_id *id, enum cm_state state, bool passive)
{
	struct step step = steps[state];

	if (state == CM_IDLE)
		return;
	if (state == CM_ESTABLISHED && passive)
		step = (struct step){ CM_REP_SENT, CM_IN_RX_RTU };
	reach(host, id, step.from, passive);
	assert(!give(host, id, step.input) && id->conn.state == state);
}

/* The timer names these only for a request that has been sent. */
static bool needs_a_copy(enum cm_input_type input)
{
	return input == CM_IN_RETRY || input == CM_IN_EARLY_RETRY;
}

static bool is_fence(const struct mad *mad)
{
	struct cm_msg msg;

	return cm_msg_decode(&msg, mad, CM_MAD_SIZE) && cm_msg_is_fence(&msg);
}

static void check_cell(enum cm_input_type input, enum cm_state state, int variant)
{
	const struct cm_rule *rule = rule_for(input, state);
	static struct host host;
	const struct output *out;
	unsigned int events = 0, sent = 0;
	struct sim_id *id, was;

	host_init(&host);
	if (variant & FEATURES) {
		host.settings.window = 1;
		host.settings.early_repeats = 4;
	}
	if (variant & WINDOW_FULL && !needs_a_copy(input)) {
		give(&host, host_new_id(&host), CM_IN_SEND_REQ);
		host.window.congested = true;
	}
	id = host_new_id(&host);
	reach(&host, id, state, variant & PASSIVE);
	host.nr_taken = host.nr_made;
	was = *id;

	assert(give(&host, id, input) == rule->error);
	while ((out = host_take_output(&host))) {
		events += out->kind == OUT_EVENT;
		sent += (out->kind == OUT_SENT || out->kind == OUT_ANSWERED) && !is_fence(&out->mad);
		assert(out->kind != OUT_EVENT || out->what == rule->event);
	}
	assert(events == !!rule->event);
	assert(sent <= (rule->send || rule->act));
	assert(id->conn.state == (rule->next == CM_SAME_STATE ? state : rule->next));
	if (rule->next == CM_SAME_STATE && !rule->act)
		assert(!memcmp(&was.conn, &id->conn, sizeof(was.conn)));
	host_finish(&host);
}

void cells_check(void)
{
	unsigned int cells = 0;

	for (int input = 0; input < CM_INPUTS; input++)
		for (int state = 0; state < CM_STATES; state++, cells++)
			for (int variant = 0; variant < VARIANTS; variant++)
				check_cell(input, state, variant);
	printf("%u cells\n", cells);
}
