// SPDX-License-Identifier: GPL-2.0
/* A host's CM: what the module does around proto/, less its locks and devices. */

#include <errno.h>
#include <stdlib.h>

#include "net.h"

/* Their product is 1, so a local id looks random and leads back to its endpoint. */
#define ID_FACTOR	0x9e3779b1U
#define ID_INVERSE	0x0e8b2f51U
/* Debian's */
#define JIFFY		(4 * MS)

static int step(struct endpoint *ep, struct cm_input *in, struct packet *packet);

void node_use_defaults(struct node *node)
{
	node->settings = (struct cm_settings)CM_DEFAULT_SETTINGS;
}

void node_use_stock_timing(struct node *node)
{
	node->settings = (struct cm_settings)CM_STOCK_SETTINGS;
}

bool node_is_stock(const struct node *node)
{
	return !node->settings.replay && !node->settings.early_repeats;
}

static void init_peer(struct peer *peer)
{
	peer->window = (struct cm_window){};
	lanes_init(peer);
	liveness_init(peer);
	TAILQ_INIT(&peer->line);
	LIST_INIT(&peer->p2p_callers);
	tree_clear(&peer->closings);
}

/* Some CMs count their ids from the same number after each boot. */
static u32 take_local_id(struct endpoint *ep)
{
	struct node *node = ep->node;
	struct endpoint *old;

	while (node->next_old_id < node->old_ids_end) {
		old = world.endpoints[node->next_old_id++];
		if (old->node == node && !old->successor) {
			old->successor = ep;
			return old->conn.local_id;
		}
	}
	return world.nr_endpoints * ID_FACTOR;
}

struct endpoint *node_new_end(struct node *node, struct node *to)
{
	struct endpoint *ep = allocate(sizeof(*ep));
	struct peer **peer = &node->peers[to->index];

	if (!*peer) {
		*peer = allocate(sizeof(**peer));
		(*peer)->owner = node;
		(*peer)->node = to;
		init_peer(*peer);
		node->nr_peers++;
	}
	if (!(world.nr_endpoints & (world.nr_endpoints - 1)))
		world.endpoints = reallocarray(world.endpoints, 2 * world.nr_endpoints + 1,
					       sizeof(ep));
	assert(world.endpoints);
	world.endpoints[world.nr_endpoints++] = ep;
	ep->node = node;
	ep->peer = *peer;
	cm_conn_init(&ep->conn, take_local_id(ep));
	ep->phase = IDLE;
	return ep;
}

struct endpoint *node_find_end(const struct node *node, u32 local_id)
{
	u32 index = local_id * ID_INVERSE - 1;
	struct endpoint *ep = index < world.nr_endpoints ? world.endpoints[index] : NULL;

	while (ep && ep->successor)
		ep = ep->successor;
	return ep && ep->node == node && ep->conn.state != CM_DESTROYED ? ep : NULL;
}

static void give(void *ep, u32 type)
{
	step(ep, &(struct cm_input){ .type = type }, NULL);
}

static void fire_timer(void *object, u32 setting)
{
	struct endpoint *ep = object;

	if (setting == ep->timer_settings)
		give(ep, CM_IN_TIMER);
}

/* The kernel's timer wheel: the longer the wait, the coarser its ticks. */
static void set_timer(struct endpoint *ep)
{
	u64 wait = ep->conn.deadline - world.now, tick = JIFFY;

	ep->timer_settings++;
	if (!ep->conn.deadline)
		return;
	while (wait >= 63 * tick)
		tick *= 8;
	wait += tick - (ep->conn.deadline + ep->node->uptime) % tick;
	after(wait, fire_timer, ep, ep->timer_settings);
}

static void release_held(void *object, u32 unused)
{
	struct peer *peer = object;
	struct endpoint *ep;

	while ((ep = TAILQ_FIRST(&peer->line)) &&
	       cm_window_is_open(&peer->window, ep->node->settings.window))
		give(ep, CM_IN_RELEASE);
	peer->releasing = false;
}

static void follow_window(struct endpoint *ep, const struct cm_conn *was)
{
	bool waits = cm_conn_awaits_slot(&ep->conn);
	struct peer *peer = ep->peer;

	if (waits && !cm_conn_awaits_slot(was)) {
		TAILQ_INSERT_TAIL(&peer->line, ep, in_line);
		totals.held++;
	} else if (!waits && cm_conn_awaits_slot(was)) {
		TAILQ_REMOVE(&peer->line, ep, in_line);
	}
	if (peer->window.nr_held && !peer->releasing &&
	    cm_window_is_open(&peer->window, ep->node->settings.window)) {
		peer->releasing = true;
		after(US, release_held, peer, 0);
	}
}

/* @sender is NULL unless it repeats something that it has sent before. */
static void answer(const struct packet *packet, struct endpoint *sender, const struct mad *mad)
{
	wire_send(&(struct packet){ *mad, packet->to, packet->from,
				    sender ? sender->attempt : packet->attempt, sender });
}

static void send_probe(struct endpoint *ep, const struct cm_msg *fence)
{
	struct packet packet = { {}, ep->node, ep->peer->node, ep->attempt };

	if (fence)
		cm_msg_encode(fence, &packet.mad);
	else
		cm_make_query(&ep->request, &packet.mad);
	++*(fence ? &totals.fences : &totals.queries);
	wire_send(&packet);
}

static void send_fence(struct endpoint *ep)
{
	struct cm_msg fence;

	cm_make_fence(ep->conn.local_id, ep->conn.retry.first_number, &fence);
	send_probe(ep, &fence);
}

static void send_keepalive(struct endpoint *ep, const struct cm_msg *probe)
{
	struct packet packet = { {}, ep->node, ep->peer->node, &world.keepalives };

	cm_msg_encode(probe, &packet.mad);
	wire_send(&packet);
}

static void transmit(struct endpoint *ep, const struct cm_input *in, const struct cm_effects *fx,
		     const struct packet *packet)
{
	bool kept = fx->send == CM_SEND_HELD || fx->send == CM_SEND_REPEAT;
	struct mad mad = {};

	if (fx->send == CM_SEND_PROBE && in->type != CM_IN_RECOVER) {
		send_keepalive(ep, &fx->msg);
		return;
	}
	if (fx->send == CM_SEND_PROBE || fx->send == CM_SEND_QUERY) {
		send_probe(ep, fx->send == CM_SEND_PROBE ? &fx->msg : NULL);
		return;
	}
	if (kept)
		mad = ep->request;
	else
		cm_msg_encode(&fx->msg, &mad);
	if (fx->send == CM_SEND_REQUEST || fx->send == CM_SEND_LATER)
		ep->request = mad;
	if (fx->send == CM_SEND_ANSWER) {
		answer(packet, fx->cause == CM_CAUSE_DUPLICATE && fx->msg.type != CM_MSG_DREP ?
			       ep : NULL, &mad);
	} else if (kept && chance(world.weather.send_failure)) {
		ep->attempt->disturbed = true;
		if (!cm_conn_sent_extra(&ep->conn))
			after(0, give, ep, CM_IN_SEND_FAILED);
	} else if (fx->send != CM_SEND_LATER) {
		for (int copies = 1 + fx->twice; copies; copies--)
			wire_send(&(struct packet){ mad, ep->node, ep->peer->node, ep->attempt, ep });
		if (fx->send != CM_SEND_ONCE && fx->send != CM_SEND_REPEAT &&
		    ep->conn.retry.fence_ahead)
			send_fence(ep);
	}
}

static void note_cause(const struct packet *packet, enum cm_cause cause)
{
	ladder_note(packet->to, packet->attempt, "%s: %s",
		    cm_msg_names[cm_mad_type(&packet->mad)], cm_cause_names[cause]);
}

static void refuse(const struct packet *packet, const struct cm_msg *msg, enum cm_cause cause)
{
	struct cm_effects fx;
	struct mad mad = {};

	cm_refuse(msg, cause, &packet->to->settings, &fx);
	note_cause(packet, fx.cause);
	if (fx.send) {
		cm_msg_encode(&fx.msg, &mad);
		answer(packet, NULL, &mad);
	}
}

static struct endpoint *matched_end(const struct cm_match *match)
{
	return match->ids ? container_of(match->ids, struct endpoint, keys.remote) : NULL;
}

static void refuse_stale(const struct packet *packet, const struct cm_msg *msg,
			 struct cm_match match)
{
	totals.stale++;
	/* A delayed copy of it may find the old connection gone. */
	packet->attempt->disturbed = true;
	give(matched_end(&match), CM_IN_STALE);
	refuse(packet, msg, CM_CAUSE_STALE);
}

static void follow_paths(struct endpoint *ep, const struct cm_input *in, enum cm_path_change change)
{
	if (change == CM_PATHS_NEW)
		ep->alternate = in->msg->alternate.flow_label;
	else if (change == CM_PATHS_PROPOSE)
		ep->proposal = in->msg->alternate.flow_label;
	else if (change == CM_PATHS_AGREE)
		ep->alternate = ep->proposal;
}

static bool fails_to_send(const struct cm_effects *fx)
{
	return (fx->send == CM_SEND_ONCE || fx->send == CM_SEND_REQUEST) &&
	       chance(world.weather.send_failure);
}

static int step(struct endpoint *ep, struct cm_input *in, struct packet *packet)
{
	struct cm_window *window = &ep->peer->window, window_was = *window;
	struct cm_recovery *recovery = &ep->peer->recovery, recovery_was = *recovery;
	struct tables *tables = &ep->node->tables;
	const struct cm_conn was = ep->conn;
	enum cm_cause conflict = CM_CAUSE_NONE;
	struct cm_effects fx;
	bool stands;
	int err;

	in->now = world.now;
	in->local = &ep->node->local;
	in->settings = ep->node->settings;
	in->nr_closings = tables->nr_closings;
	in->window = cm_step_uses_peer(&was, in) ? window : NULL;
	in->recovery = in->window ? recovery : NULL;
	in->liveness = in->window ? &ep->peer->liveness : NULL;
	in->closings = in->window ? &ep->peer->closings : NULL;
	cm_step(&ep->conn, in, &fx);
	err = fx.error ?: fails_to_send(&fx) ? -EIO : 0;
	stands = !err || (err == -EIO && cm_step_unsent(&ep->conn, in, &fx));
	if (stands)
		conflict = tables_claim(tables, &ep->keys, &ep->conn);
	if (!stands || conflict) {
		u32 qpn = ep->conn.remote_qpn;

		ep->conn = was;
		*window = window_was;
		*recovery = recovery_was;
		if (conflict == CM_CAUSE_STALE)
			refuse_stale(packet, in->msg,
				     cm_match_qpn(&tables->remote_ids, in->msg, qpn));
		else if (!packet)
			judge_call(ep, in, err, false);
		return err;
	}

	if (!packet && !fx.cause)
		judge_call(ep, in, err, true);
	else if (packet && fx.cause)
		note_cause(packet, fx.cause);
	tables_release(tables, &ep->keys, &ep->conn, &fx, world.now);
	lanes_leave(ep, &was);
	follow_window(ep, &was);
	lanes_enter(ep, &was);
	liveness_follow(ep, &was, packet);
	follow_paths(ep, in, fx.paths);
	if (ep->conn.deadline != was.deadline)
		set_timer(ep);
	judge_step(ep, &fx, packet);
	if (fx.send && !err)
		transmit(ep, in, &fx, packet);
	tables_linger(tables, &ep->keys, &was, &ep->conn, in, &fx, &ep->request, err);
	if (fx.event) {
		judge_event(ep, in, fx.event, packet);
		consumer_event(ep, fx.event);
	}
	return err;
}

/* A call by the consumer */
int node_call(struct endpoint *ep, struct cm_input *in)
{
	struct cm_saved *saved = NULL;
	int err;

	if (in->peer_to_peer)
		LIST_INSERT_HEAD(&ep->peer->p2p_callers, ep, in_p2p_callers);
	if (in->msg)
		in->saved = saved = save_data(in->msg);

	err = step(ep, in, NULL);
	keep_saved(&ep->conn, &ep->saved, saved);
	return err;
}

void node_abort(struct endpoint *ep)
{
	struct cm_input ours = { .type = CM_IN_ABORT }, peers = { .type = CM_IN_ABORT_PEER };

	if (step(ep, &ours, NULL))
		return;
	totals.aborted++;
	if (step(ep, &peers, NULL))
		ep->attempt->disturbed = true;
}

static struct endpoint *find_p2p(const struct packet *packet, const struct cm_msg *req)
{
	struct peer *peer = packet->to->peers[packet->from->index];
	struct endpoint *ep;

	if (peer && req->type == CM_MSG_REQ)
		LIST_FOREACH(ep, &peer->p2p_callers, in_p2p_callers)
			if (cm_conn_may_cross(&ep->conn) && ep->conn.service_id == req->service_id)
				return ep;
	return NULL;
}

static void admit(struct packet *packet, struct cm_input *in)
{
	struct endpoint *p2p = find_p2p(packet, in->msg);
	struct cm_receivers receivers = {
		.p2p = p2p,
		.listener = in->msg->service_id == LISTENED_SERVICE ||
			    in->msg->service_id == SLOW_SERVICE,
		.listener_is_full = packet->to->backlog >= world.max_backlog,
	};
	enum cm_cause cause = cm_admit(&receivers, in);

	if (cause)
		refuse(packet, in->msg, cause);
	else
		step(p2p ?: node_new_end(packet->to, packet->from), in, packet);
}

void node_receive(struct packet *packet)
{
	struct cm_msg msg;
	struct cm_input in = { .type = CM_IN_MESSAGE, .msg = &msg, .now = world.now };
	struct cm_match match = {};
	struct endpoint *ep;

	if (!cm_msg_decode(&msg, &packet->mad, CM_MAD_SIZE))
		violation(packet->sender, "has sent a malformed message");
	if (quirk_takes(packet, &msg))
		return;
	in.digest = mad_digest(&packet->mad);
	if (msg.type == CM_MSG_SIDR_REQ)
		msg.ca_guid = packet->from->local.ca_guid;
	if (cm_msg_names_sender(&msg)) {
		match = tables_match(&packet->to->tables, &in);
		ep = matched_end(&match);
	} else {
		ep = node_find_end(packet->to, cm_msg_addressee(&msg));
	}
	if (match.kind == CM_MATCH_REPLAY) {
		note_cause(packet, CM_CAUSE_DUPLICATE);
		if (match.answer)
			answer(packet, NULL, match.answer);
	} else if (match.kind == CM_MATCH_STALE) {
		refuse_stale(packet, &msg, match);
	} else if (ep) {
		step(ep, &in, packet);
	} else if (cm_msg_is_opening(&msg)) {
		admit(packet, &in);
	} else {
		refuse(packet, &msg, CM_CAUSE_NO_CONNECTION);
	}
}

void node_forget_all(struct node *node)
{
	for (u32 i = 0; i < world.nr_nodes; i++)
		if (node->peers[i])
			init_peer(node->peers[i]);
	tables_clear(&node->tables);
}

/* It forgets everything without a word, and hands out the same QPNs again. */
void node_reboot(struct node *node)
{
	totals.reboots++;
	ladder_note(node, NULL, "reboots");
	for (u32 i = 0; i < world.nr_endpoints; i++) {
		struct endpoint *ep = world.endpoints[i];

		if (ep->node != node)
			continue;
		judge_crash(ep);
		ep->conn = (struct cm_conn){ .state = CM_DESTROYED, .local_id = ep->conn.local_id };
		ep->keys = (struct keys){};
		ep->listed = false;
	}
	node_forget_all(node);
	node->old_ids_end = world.reuses_ids ? world.nr_endpoints : 0;
	node->next_qpn = 0;
	node->spare_qpn = 0;
}
