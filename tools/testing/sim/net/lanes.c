// SPDX-License-Identifier: GPL-2.0
/* A peer's lists of watched requests and its timer, as in the module's conn/recovery.c. */

#include "net.h"

/* A worker takes about this long to start. */
#define WAKE_UP_TIME	(10 * US)

void lanes_init(struct peer *peer)
{
	peer->recovery = (struct cm_recovery){};
	for (int lane = 0; lane < CM_LANES; lane++) {
		TAILQ_INIT(&peer->firsts[lane]);
		TAILQ_INIT(&peer->repeated[lane]);
	}
}

static struct line *list_for(struct peer *peer, const struct cm_retry *retry)
{
	return (retry->watch == CM_WATCH_FIRST ? peer->firsts : peer->repeated) + retry->lane;
}

static const struct cm_conn *conn_of(const struct endpoint *ep)
{
	return ep ? &ep->conn : NULL;
}

static struct cm_due next_due(struct peer *peer)
{
	struct cm_due due = { .at = CM_NEVER };

	for (int lane = 0; lane < CM_LANES; lane++) {
		struct line *firsts = &peer->firsts[lane], *repeated = &peer->repeated[lane];
		struct cm_lane_ends ends = {
			{ NULL, conn_of(TAILQ_FIRST(firsts)), conn_of(TAILQ_FIRST(repeated)) },
			{ NULL, conn_of(TAILQ_LAST(firsts, line)), conn_of(TAILQ_LAST(repeated, line)) },
		};

		cm_recovery_next(&peer->recovery, &ends, &peer->owner->settings, world.now, &due);
	}
	cm_recovery_postpone(&due, wire_nr_unread(peer->owner), world.now);
	return due;
}

static void recover(void *object, u32 unused);

static void set_timer(struct peer *peer)
{
	u64 at = max_t(u64, next_due(peer).at, world.now + WAKE_UP_TIME);

	if (at == CM_NEVER || (peer->timer_at && peer->timer_at <= at))
		return;
	peer->timer_at = at;
	after(at - world.now, recover, peer, 0);
}

static void recover(void *object, u32 unused)
{
	struct peer *peer = object;
	struct cm_due due;
	u32 steps = 0;

	if (peer->timer_at != world.now)
		return;
	while (due = next_due(peer), due.at <= world.now) {
		struct endpoint *ep = container_of(due.conn, struct endpoint, conn);

		if (++steps > 2 * world.nr_endpoints + 2 * CM_LANES)
			violation(ep, "is due for ever");
		node_call(ep, &(struct cm_input){ .type = CM_IN_RECOVER });
	}
	peer->timer_at = 0;
	set_timer(peer);
}

void lanes_leave(struct endpoint *ep, const struct cm_conn *was)
{
	if (was->retry.watch && cm_recovery_moves(was, &ep->conn))
		TAILQ_REMOVE(list_for(ep->peer, &was->retry), ep, in_line);
}

void lanes_enter(struct endpoint *ep, const struct cm_conn *was)
{
	if (ep->conn.retry.watch && cm_recovery_moves(was, &ep->conn))
		TAILQ_INSERT_TAIL(list_for(ep->peer, &ep->conn.retry), ep, in_line);
	set_timer(ep->peer);
}
