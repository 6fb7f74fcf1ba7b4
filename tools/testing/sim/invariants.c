// SPDX-License-Identifier: GPL-2.0
/* What must hold of a host after any input, whatever came before. */

#include <stdlib.h>

#include "sim.h"

/* Each of an id's timeouts uses something up, so this many end any exchange. */
#define MAX_TIMEOUTS	(200 * MAX_IDS)

void host_check(const struct host *host)
{
	const struct cm_window *window = &host->window;
	u32 held = 0, leased = 0;

	for (const struct sim_id *id = host->ids; id < host->ids + host->nr_ids; id++) {
		const struct cm_conn *conn = &id->conn;
		bool waits = cm_conn_awaits_answer(conn);

		assert(!!conn->deadline == (waits || conn->state == CM_TIMEWAIT));
		assert(waits || !(conn->retry.held || conn->retry.leased));
		assert(!waits || id->copies <= conn->max_retries + 1U);
		assert(!waits || conn->retry.held == !id->copies);
		/* Whatever the peer says, a wait has an end. */
		assert(!waits || conn->retry.held || id->postponements <= 3 * (conn->max_retries + 1U));
		held += cm_conn_awaits_slot(conn);
		leased += conn->retry.leased;
	}
	assert(window->nr_held == held);
	assert(window->nr_leased == leased);
	/* A lease ends by itself, so no window stays shut. */
	assert(leased || cm_window_is_open(window, host->settings.window));
	assert((s32)(window->taken - window->freed) >= 0);
}

static u64 next_deadline(const struct host *host)
{
	u64 first = 0;

	for (const struct sim_id *id = host->ids; id < host->ids + host->nr_ids; id++)
		if (id->conn.deadline && (!first || id->conn.deadline < first))
			first = id->conn.deadline;
	return first;
}

/* The peer falls silent, and the consumers leave: nothing may remain. */
void host_finish(struct host *host)
{
	unsigned int timeouts = 0;
	u64 deadline;

	for (struct sim_id *id = host->ids; id < host->ids + host->nr_ids; id++)
		host_input(host, id, &(struct cm_input){ .type = CM_IN_DESTROY }, false);
	while ((deadline = next_deadline(host))) {
		assert(++timeouts < MAX_TIMEOUTS);
		host->nr_taken = host->nr_made;
		host_advance(host, deadline);
	}
	for (struct sim_id *id = host->ids; id < host->ids + host->nr_ids; id++) {
		assert(id->conn.state == CM_DESTROYED);
		free(id->saved);
	}
	assert(host->window.taken == host->window.freed);
}
