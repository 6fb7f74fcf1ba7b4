// SPDX-License-Identifier: GPL-2.0
/* What must hold of a host after any input, whatever came before. */

#include <stdlib.h>

#include "sim.h"

/* Each of an id's timeouts uses something up, so this many end any exchange. */
#define MAX_TIMEOUTS	(500 * MAX_IDS)

void host_check(const struct host *host)
{
	const struct cm_window *window = &host->window;
	u32 held = 0, watched[CM_LANES] = {};

	for (const struct sim_id *id = host->ids; id < host->ids + host->nr_ids; id++) {
		const struct cm_conn *conn = &id->conn;
		bool waits = cm_conn_awaits_answer(conn);

		assert(!!conn->deadline == (waits || conn->state == CM_TIMEWAIT));
		assert(waits || !cm_conn_awaits_slot(conn));
		/* Only the schedule's copies cost a retry, and each does. */
		assert(!waits || id->copies + conn->retry.retries_left ==
				 conn->max_retries + 1U - cm_conn_awaits_slot(conn));
		assert(!cm_conn_awaits_slot(conn) || conn->deadline <= conn->retry.interval_end);
		/* Whatever the peer says, a wait has an end. */
		assert(!waits || cm_conn_awaits_slot(conn) || id->postponements <= conn->max_retries + 1U);
		assert(cm_remote_ids_claimed(&id->keys.remote) == cm_conn_knows_peer(conn));
		assert(waits == (conn->retry.phase != CM_RETRY_NONE));
		assert(!conn->retry.watch || (waits && !cm_conn_awaits_slot(conn)));
		watched[conn->retry.lane] += !!conn->retry.watch;
		held += cm_conn_awaits_slot(conn);
	}
	for (int lane = 0; lane < CM_LANES; lane++)
		assert(host->recovery.lanes[lane].nr_watched == watched[lane]);
	assert(window->nr_held == held);
	assert((s32)(window->taken - window->freed) >= 0);
}

/* The peer falls silent, and the consumers leave: nothing may remain. */
void host_finish(struct host *host)
{
	unsigned int timeouts = 0;
	u64 deadline;

	for (struct sim_id *id = host->ids; id < host->ids + host->nr_ids; id++)
		host_input(host, id, &(struct cm_input){ .type = CM_IN_DESTROY }, false);
	while ((deadline = host_next_due(host).at) != CM_NEVER) {
		assert(++timeouts < MAX_TIMEOUTS);
		host->nr_taken = host->nr_made;
		host_advance(host, max_t(u64, deadline, host->now));
	}
	for (struct sim_id *id = host->ids; id < host->ids + host->nr_ids; id++) {
		assert(id->conn.state == CM_DESTROYED);
		free(id->saved);
	}
	assert(!host->window.nr_held && !host->closings.top);
	assert(!host->tables.nr_claimed && !host->tables.nr_closings);
	tables_clear(&host->tables);
}
