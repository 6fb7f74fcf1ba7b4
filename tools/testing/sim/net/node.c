// SPDX-License-Identifier: GPL-2.0
/* A host's CM: what the module does around proto/, less its locks and devices. */

#include <errno.h>
#include <stdlib.h>

#include "net.h"

/* Their product is 1, so a local id looks random and leads back to its end. */
#define ID_FACTOR	0x9e3779b1U
#define ID_INVERSE	0x0e8b2f51U
/* Debian's */
#define JIFFY		(4 * MS)

static int step(struct end *end, struct cm_input *in, struct packet *packet);

void node_use_defaults(struct node *node)
{
	node->settings = (struct cm_settings)CM_DEFAULT_SETTINGS;
}

void node_use_stock_timing(struct node *node)
{
	node_use_defaults(node);
	node->settings = (struct cm_settings){ .early_repeat_ms = node->settings.early_repeat_ms };
}

static void init_peer(struct peer *peer)
{
	cm_window_init(&peer->window);
	TAILQ_INIT(&peer->line);
	LIST_INIT(&peer->p2p_callers);
	tree_clear(&peer->closings);
}

struct end *node_new_end(struct node *node, struct node *to)
{
	struct end *end = allocate(sizeof(*end));
	struct peer **peer = &node->peers[to->index];

	if (!*peer) {
		*peer = allocate(sizeof(**peer));
		(*peer)->node = to;
		init_peer(*peer);
	}
	if (!(world.nr_ends & (world.nr_ends - 1)))
		world.ends = reallocarray(world.ends, 2 * world.nr_ends + 1, sizeof(end));
	assert(world.ends);
	world.ends[world.nr_ends++] = end;
	end->node = node;
	end->peer = *peer;
	cm_conn_init(&end->conn, world.nr_ends * ID_FACTOR);
	end->phase = IDLE;
	return end;
}

static struct end *find_end(const struct node *node, u32 local_id)
{
	u32 index = local_id * ID_INVERSE - 1;
	struct end *end = index < world.nr_ends ? world.ends[index] : NULL;

	return end && end->node == node && end->conn.state != CM_DESTROYED ? end : NULL;
}

static void give(void *end, u32 type)
{
	step(end, &(struct cm_input){ .type = type }, NULL);
}

static void fire_timer(void *object, u32 setting)
{
	struct end *end = object;

	if (setting == end->timer_settings)
		give(end, CM_IN_TIMER);
}

/* The kernel's timer wheel: the longer the wait, the coarser its ticks. */
static void set_timer(struct end *end)
{
	u64 wait = end->conn.deadline - world.now, tick = JIFFY;

	end->timer_settings++;
	if (!end->conn.deadline)
		return;
	while (wait >= 63 * tick)
		tick *= 8;
	wait += tick - (end->conn.deadline + end->node->uptime) % tick;
	after(wait, fire_timer, end, end->timer_settings);
}

static void release_held(void *object, u32 unused)
{
	struct peer *peer = object;
	struct end *end;

	while ((end = TAILQ_FIRST(&peer->line)) &&
	       cm_window_is_open(&peer->window, end->node->settings.window))
		give(end, CM_IN_RELEASE);
	peer->releasing = false;
}

static void follow_window(struct end *end, const struct cm_conn *was)
{
	bool waits = cm_conn_awaits_slot(&end->conn);
	struct peer *peer = end->peer;

	if (waits && !cm_conn_awaits_slot(was)) {
		TAILQ_INSERT_TAIL(&peer->line, end, in_line);
		totals.held++;
	} else if (!waits && cm_conn_awaits_slot(was)) {
		TAILQ_REMOVE(&peer->line, end, in_line);
	}
	if (peer->window.nr_held && !peer->releasing &&
	    cm_window_is_open(&peer->window, end->node->settings.window)) {
		peer->releasing = true;
		after(US, release_held, peer, 0);
	}
}

/* @sender is NULL unless it repeats something that it has sent before. */
static void answer(const struct packet *packet, struct end *sender, const struct mad *mad)
{
	wire_send(&(struct packet){ *mad, packet->to, packet->from,
				    sender ? sender->attempt : packet->attempt, sender });
}

static void send_fence(struct end *end)
{
	struct packet packet = { {}, end->node, end->peer->node, end->attempt };
	struct cm_msg fence;

	cm_make_fence(&end->conn, &fence);
	cm_msg_encode(&fence, &packet.mad);
	wire_send(&packet);
}

static void transmit(struct end *end, const struct cm_effects *fx, const struct packet *packet)
{
	bool kept = fx->send == CM_SEND_HELD || fx->send == CM_SEND_REPEAT;
	struct mad mad = {};

	if (kept)
		mad = end->request;
	else
		cm_msg_encode(&fx->msg, &mad);
	if (fx->send == CM_SEND_REQUEST || fx->send == CM_SEND_LATER)
		end->request = mad;
	if (fx->send == CM_SEND_ANSWER) {
		answer(packet, fx->cause == CM_CAUSE_DUPLICATE && fx->msg.type != CM_MSG_DREP ?
			       end : NULL, &mad);
	} else if (kept && chance(world.weather.send_failure)) {
		end->attempt->disturbed = true;
		if (!cm_conn_sent_extra(&end->conn))
			after(0, give, end, CM_IN_SEND_FAILED);
	} else if (fx->send != CM_SEND_LATER) {
		wire_send(&(struct packet){ mad, end->node, end->peer->node, end->attempt, end });
		if (fx->send != CM_SEND_ONCE && fx->send != CM_SEND_REPEAT &&
		    end->conn.retry.fence_ahead)
			send_fence(end);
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

static struct end *matched_end(const struct cm_match *match)
{
	return match->ids ? container_of(match->ids, struct end, keys.remote) : NULL;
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

static void follow_paths(struct end *end, const struct cm_input *in, enum cm_path_change change)
{
	if (change == CM_PATHS_NEW)
		end->alternate = in->msg->alternate.flow_label;
	else if (change == CM_PATHS_PROPOSE)
		end->proposal = in->msg->alternate.flow_label;
	else if (change == CM_PATHS_AGREE)
		end->alternate = end->proposal;
}

static bool fails_to_send(const struct cm_effects *fx)
{
	return (fx->send == CM_SEND_ONCE || fx->send == CM_SEND_REQUEST) &&
	       chance(world.weather.send_failure);
}

static int step(struct end *end, struct cm_input *in, struct packet *packet)
{
	struct cm_window *window = &end->peer->window, window_was = *window;
	struct tables *tables = &end->node->tables;
	const struct cm_conn was = end->conn;
	enum cm_cause conflict = CM_CAUSE_NONE;
	struct cm_effects fx;
	bool stands;
	int err;

	in->now = world.now;
	in->local = &end->node->local;
	in->settings = end->node->settings;
	in->nr_closings = tables->nr_closings;
	in->window = cm_step_uses_peer(&was, in->type) ? window : NULL;
	in->closings = in->window ? &end->peer->closings : NULL;
	cm_step(&end->conn, in, &fx);
	err = fx.error ?: fails_to_send(&fx) ? -EIO : 0;
	stands = !err || (err == -EIO && cm_step_unsent(&end->conn, in, &fx));
	if (stands)
		conflict = tables_claim(tables, &end->keys, &end->conn);
	if (!stands || conflict) {
		u32 qpn = end->conn.remote_qpn;

		end->conn = was;
		*window = window_was;
		if (conflict == CM_CAUSE_STALE)
			refuse_stale(packet, in->msg, cm_match_qpn(&tables->remote_ids, in->msg, qpn));
		else if (!packet)
			judge_call(end, in, err, false);
		return err;
	}

	if (!packet && !fx.cause)
		judge_call(end, in, err, true);
	else if (packet && fx.cause)
		note_cause(packet, fx.cause);
	tables_release(tables, &end->keys, &end->conn, &fx, world.now);
	follow_window(end, &was);
	follow_paths(end, in, fx.paths);
	if (end->conn.deadline != was.deadline)
		set_timer(end);
	judge_step(end, &fx, packet);
	if (fx.send && !err)
		transmit(end, &fx, packet);
	tables_linger(tables, &end->keys, &was, &end->conn, in, &fx, &end->request, err);
	if (fx.event) {
		judge_event(end, in, fx.event, packet);
		consumer_event(end, fx.event);
	}
	return err;
}

/* A call by the consumer */
int node_call(struct end *end, struct cm_input *in)
{
	struct cm_saved *saved = NULL;
	int err;

	if (in->peer_to_peer)
		LIST_INSERT_HEAD(&end->peer->p2p_callers, end, in_p2p_callers);
	if (in->msg)
		in->saved = saved = save_data(in->msg);

	err = step(end, in, NULL);
	keep_saved(&end->conn, &end->saved, saved);
	return err;
}

static struct end *find_p2p(const struct packet *packet, const struct cm_msg *req)
{
	struct peer *peer = packet->to->peers[packet->from->index];
	struct end *end;

	if (peer && req->type == CM_MSG_REQ)
		LIST_FOREACH(end, &peer->p2p_callers, in_p2p_callers)
			if (cm_conn_seeks_peer(&end->conn) && end->conn.service_id == req->service_id)
				return end;
	return NULL;
}

static void admit(struct packet *packet, struct cm_input *in)
{
	struct end *p2p = find_p2p(packet, in->msg);
	struct cm_receivers receivers = {
		.p2p = p2p,
		.listener = in->msg->service_id == LISTENED_SERVICE,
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
	struct end *end;

	if (!cm_msg_decode(&msg, &packet->mad, CM_MAD_SIZE))
		violation(packet->sender, "has sent a malformed message");
	in.digest = mad_digest(&packet->mad);
	if (msg.type == CM_MSG_SIDR_REQ)
		msg.ca_guid = packet->from->local.ca_guid;
	if (cm_msg_names_sender(&msg)) {
		match = tables_match(&packet->to->tables, &in);
		end = matched_end(&match);
	} else {
		end = find_end(packet->to, cm_msg_addressee(&msg));
	}
	if (match.kind == CM_MATCH_REPLAY) {
		note_cause(packet, CM_CAUSE_DUPLICATE);
		if (match.answer)
			answer(packet, NULL, match.answer);
	} else if (match.kind == CM_MATCH_STALE) {
		refuse_stale(packet, &msg, match);
	} else if (end) {
		step(end, &in, packet);
	} else if (cm_msg_is_request(&msg)) {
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
	for (u32 i = 0; i < world.nr_ends; i++) {
		struct end *end = world.ends[i];

		if (end->node != node)
			continue;
		judge_crash(end);
		end->conn = (struct cm_conn){ .state = CM_DESTROYED, .local_id = end->conn.local_id };
		end->keys = (struct keys){};
	}
	node_forget_all(node);
	node->next_qpn = 0;
	node->spare_qpn = 0;
}
