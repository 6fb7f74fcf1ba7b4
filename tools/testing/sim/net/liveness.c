// SPDX-License-Identifier: GPL-2.0
/* A peer's list of connections and its worker, as in the module's conn/liveness.c. */

#include "net.h"

void liveness_init(struct peer *peer)
{
	peer->liveness = (struct cm_liveness){};
	peer->turn = NULL;
	TAILQ_INIT(&peer->connections);
}

static void unlist(struct endpoint *ep)
{
	struct peer *peer = ep->peer;

	if (!ep->listed)
		return;
	if (peer->turn == ep)
		peer->turn = TAILQ_NEXT(ep, in_connections);
	TAILQ_REMOVE(&peer->connections, ep, in_connections);
	peer->liveness.nr_listed--;
	ep->listed = false;
}

static struct endpoint *take_connection(struct peer *peer, enum cm_chore_kind kind)
{
	struct endpoint *ep;

	while ((ep = TAILQ_FIRST(&peer->connections))) {
		if (kind == CM_CHORE_NEXT) {
			ep = peer->turn ?: ep;
			peer->turn = TAILQ_NEXT(ep, in_connections);
		}
		if (BIT(ep->conn.state) & (S_REP_IN | S_ESTABLISHED))
			break;
		unlist(ep);
	}
	return ep;
}

static void do_chore(struct peer *peer, const struct cm_chore *chore)
{
	struct endpoint *ep;

	totals.unreachable += chore->kind == CM_CHORE_UNREACHABLE;
	if (chore->kind >= CM_CHORE_UNREACHABLE)
		return;
	ep = chore->kind == CM_CHORE_NAMED ? node_find_end(peer->owner, chore->local_id) :
					     take_connection(peer, chore->kind);
	if (ep && chore->input == CM_IN_ABORT)
		node_abort(ep);
	else if (ep)
		node_call(ep, &(struct cm_input){ .type = chore->input });
}

static bool goes_on(void)
{
	u64 ended = 0;

	for (int outcome = 0; outcome < OUTCOMES; outcome++)
		ended += totals.outcomes[outcome];
	return world.now < world.keepalive_until || ended < totals.connections;
}

static void work(void *object, u32 unused);

static void schedule(struct peer *peer)
{
	u64 at = max_t(u64, peer->liveness.due, world.now);

	if (!peer->liveness.due || (peer->keepalive_at && peer->keepalive_at <= at))
		return;
	peer->keepalive_at = at;
	after(at - world.now, work, peer, 0);
}

static void work(void *object, u32 unused)
{
	struct peer *peer = object;
	struct cm_liveness_input in = {
		.settings = peer->owner->settings,
		.now = world.now,
		.nr_watched = cm_recovery_nr_watched(&peer->recovery),
		.nr_peers = peer->owner->nr_peers,
		.nr_unread = wire_nr_unread(peer->owner),
	};
	struct cm_chore chore;

	if (peer->keepalive_at != world.now)
		return;
	if (!goes_on()) {
		peer->keepalive_at = 0;
		return;
	}
	while (in.random = below(1 << 16), chore = cm_liveness_next(&peer->liveness, &in), chore.kind)
		do_chore(peer, &chore);
	peer->keepalive_at = 0;
	schedule(peer);
}

/* A step stands. */
void liveness_follow(struct endpoint *ep, const struct cm_conn *was, const struct packet *packet)
{
	struct peer *peer = ep->peer;

	if (cm_liveness_lists(was, &ep->conn) || ep->conn.state == CM_DESTROYED)
		unlist(ep);
	if (cm_liveness_lists(was, &ep->conn)) {
		TAILQ_INSERT_TAIL(&peer->connections, ep, in_connections);
		cm_liveness_count(&peer->liveness);
		ep->listed = true;
	}
	if (packet && !peer->liveness.heard)
		cm_liveness_heard(&peer->liveness, world.now);
	if (ep->node->settings.keepalive_ms)
		schedule(peer);
}
