// SPDX-License-Identifier: GPL-2.0
/* What only the module's lookups and path checks bring about, and a scenario cannot. */

#include "sim.h"

#define SILENCE		(-1)

static int answer_to(enum cm_msg_type type, enum cm_cause cause)
{
	const struct cm_msg msg = { .type = type, .local_id = 1, .remote_id = 2, .tid = 3 };
	struct cm_effects fx;

	cm_refuse(&msg, cause, &(struct cm_settings){}, &fx);
	assert(fx.cause == cause && !fx.event);
	assert(fx.msg.local_id == 2 && fx.msg.remote_id == 1 && fx.msg.tid == 3);
	return fx.send ? fx.msg.reason : SILENCE;
}

static void check_answers(void)
{
	assert(answer_to(CM_MSG_REQ, CM_CAUSE_NO_LISTENER) == 8);
	assert(answer_to(CM_MSG_REQ, CM_CAUSE_STALE) == 10);
	assert(answer_to(CM_MSG_REQ, CM_CAUSE_BAD_GID) == 12);
	assert(answer_to(CM_MSG_REQ, CM_CAUSE_BAD_PKEY) == 12);
	assert(answer_to(CM_MSG_REQ, CM_CAUSE_BAD_ALT_PATH) == 18);
	assert(answer_to(CM_MSG_REQ, CM_CAUSE_NO_MEMORY) == SILENCE);
	assert(answer_to(CM_MSG_REQ, CM_CAUSE_BACKLOG_FULL) == SILENCE);
	assert(answer_to(CM_MSG_SIDR_REQ, CM_CAUSE_NO_LISTENER) == 1);
	assert(answer_to(CM_MSG_SIDR_REQ, CM_CAUSE_BACKLOG_FULL) == SILENCE);
}

/* The id that a lookup has found may be another connection by the time it is locked. */
static void check_overtaken_lookups(void)
{
	const struct cm_local local = { .ca_guid = 1 };
	const struct cm_msg req = { .type = CM_MSG_REQ, .ca_guid = 2, .local_id = 9 };
	const struct cm_msg rtu = { .type = CM_MSG_RTU, .remote_id = 8 };
	struct cm_input in = { .type = CM_IN_CROSSING_REQ, .msg = &req, .local = &local };
	struct cm_conn conn = { .state = CM_REQ_SENT, .local_id = 7 };
	struct cm_effects fx;

	cm_step(&conn, &in, &fx);
	assert(fx.cause == CM_CAUSE_CROSSED && conn.state == CM_REQ_SENT);

	conn = (struct cm_conn){ .state = CM_REP_SENT, .local_id = 7, .remote_guid = 2 };
	assert(!cm_msg_is_for(&conn, &req) && !cm_msg_is_for(&conn, &rtu));
}

/* The kernel's timer can fire for a deadline that has since been moved or dropped. */
static void check_needless_timer(void)
{
	const struct cm_input in = { .type = CM_IN_TIMER, .now = 5 };
	struct cm_effects fx;

	for (u64 deadline = 0; deadline <= 6; deadline += 6) {
		struct cm_conn conn = { .state = CM_TIMEWAIT, .deadline = deadline };

		cm_step(&conn, &in, &fx);
		assert(conn.state == CM_TIMEWAIT && !fx.event && !fx.send);
	}
}

static void check_migration_to_a_proposal(void)
{
	struct cm_conn conn = { .state = CM_LAP_RCVD, .alt_ack_timeout = 9, .new_ack_timeout = 12 };
	const struct cm_msg apr = { .type = CM_MSG_APR };
	struct cm_effects fx;

	assert(!cm_conn_has_proposal(&conn));
	cm_step(&conn, &(struct cm_input){ .type = CM_IN_LAP_DELIVERED }, &fx);
	cm_step(&conn, &(struct cm_input){ .type = CM_IN_LAP_LOADED }, &fx);
	cm_step(&conn, &(struct cm_input){ .type = CM_IN_MIGRATE }, &fx);
	assert(fx.paths == CM_PATHS_MIGRATE_EARLY && conn.ack_timeout == 12);
	assert(!cm_conn_has_proposal(&conn));
	cm_step(&conn, &(struct cm_input){ .type = CM_IN_SEND_APR, .msg = &apr }, &fx);
	assert(fx.send && fx.paths == CM_PATHS_STAY && !conn.alt_ack_timeout);
	assert(!cm_conn_has_proposal(&conn));
}

void refusals_check(void)
{
	check_answers();
	check_overtaken_lookups();
	check_needless_timer();
	check_migration_to_a_proposal();
}
