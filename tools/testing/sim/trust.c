// SPDX-License-Identifier: GPL-2.0
/* Checks how many tests a peer may take before its connections are checked. */

#include "proto/liveness.h"
#include "sim.h"

#define ROUND_NS	((u64)CM_DEFAULT_KEEPALIVE_MS * NSEC_PER_MSEC)

enum manner {
	CORRECT,
	PAUSED,
	DISOWNING,
};

static struct cm_liveness liveness;
static struct cm_conn conn = { .local_id = 1 };
static struct cm_local local;
static struct cm_input in = {
	.now = 1,
	.local = &local,
	.settings.keepalive_ms = CM_DEFAULT_KEEPALIVE_MS,
	.liveness = &liveness,
};

static struct cm_chore next_chore(void)
{
	/* Controls take turns with the witness. */
	u32 random = liveness.sends_control ? 0 : ~0U;

	return cm_liveness_next(&liveness, &(struct cm_liveness_input){
		.settings = in.settings, .now = in.now, .random = random });
}

static void query(enum manner manner)
{
	struct cm_msg rej = { .type = CM_MSG_REJ, .reason = CM_REJ_INVALID_SERVICE_ID };
	struct cm_effects fx = {};

	cm_liveness_send_test(&conn, &in, &fx);
	if (fx.send != CM_SEND_PROBE || manner == PAUSED ||
	    (manner == CORRECT && fx.msg.local_id == conn.local_id))
		return;
	rej.tid = fx.msg.tid;
	rej.remote_id = fx.msg.local_id;
	in.msg = &rej;
	cm_liveness_query_answered(&conn, &in, &fx);
	in.msg = NULL;
}

/* One connection lasts for one test. Returns whether the peer has passed. */
static bool passes(enum manner manner)
{
	u64 end = in.now + ROUND_NS / 2;
	bool trusted;

	cm_liveness_count(&liveness);
	cm_liveness_connected(&conn, &in, NULL);
	liveness.answers_fences = true;
	for (; in.now < end; in.now += NSEC_PER_MSEC)
		if (next_chore().input == CM_IN_TEST)
			query(manner);
	trusted = liveness.trusted & BIT(conn.passive);
	liveness.nr_listed = 0;
	next_chore();
	return trusted;
}

static void check_a_side(bool passive)
{
	conn.passive = passive;

	/* Pauses do not add up over a peer's life. */
	liveness = (struct cm_liveness){};
	for (int i = 0; i < 4; i++)
		assert(!passes(PAUSED) && !passes(PAUSED) && passes(CORRECT));

	/* A pass on the other side gives this one no more chances. */
	assert(!passes(PAUSED) && !passes(PAUSED) && !passes(PAUSED));
	conn.passive = !passive;
	assert(passes(CORRECT));
	conn.passive = passive;
	assert(!passes(CORRECT));

	/* Wrong answers do add up, and on both sides. */
	liveness = (struct cm_liveness){};
	assert(!passes(DISOWNING) && !passes(DISOWNING) && passes(CORRECT));
	assert(!passes(DISOWNING) && !passes(CORRECT));
	conn.passive = !passive;
	assert(!passes(CORRECT));
}

void trust_check(void)
{
	check_a_side(false);
	check_a_side(true);
}
