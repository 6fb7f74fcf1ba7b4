// SPDX-License-Identifier: GPL-2.0
/* Carries out the protocol's effects on a virtual clock, as the module would. */

#include <errno.h>

#include "sim.h"

#define FIRST_LOCAL_ID	0xa000
#define LOCAL_ID_STEP	0x100

static const struct cm_local local = {
	.ca_guid = SIM_GUID,
	.hi_tid = SIM_HI_TID,
	.ack_delay = SIM_ACK_DELAY,
};

/* With stock's timing, until a script says otherwise */
void host_init(struct host *host)
{
	memset(host, 0, offsetof(struct host, outputs));
	host->settings = (struct cm_settings)CM_DEFAULT_SETTINGS;
	host->settings.window = 0;
	host->settings.early_repeats = 0;
	host->settings.max_closings = 0;
}

struct sim_id *host_new_id(struct host *host)
{
	struct sim_id *id = &host->ids[host->nr_ids];

	assert(host->nr_ids < MAX_IDS);
	cm_conn_init(&id->conn, FIRST_LOCAL_ID + LOCAL_ID_STEP * host->nr_ids++);
	id->replay = CM_MSG_TYPES;
	return id;
}

static struct output *add_output(struct host *host, enum output_kind kind)
{
	struct output *out = &host->outputs[host->nr_made++ % MAX_OUTPUTS];

	assert(host->nr_made - host->nr_taken <= MAX_OUTPUTS);
	*out = (struct output){ .kind = kind, .time = host->now };
	return out;
}

const struct output *host_take_output(struct host *host)
{
	if (host->nr_taken == host->nr_made)
		return NULL;
	return &host->outputs[host->nr_taken++ % MAX_OUTPUTS];
}

static void send_fence(struct host *host, const struct sim_id *id)
{
	struct cm_msg fence;

	cm_make_fence(id->conn.local_id, id->conn.retry.first_number, &fence);
	cm_msg_encode(&fence, &add_output(host, OUT_SENT)->mad);
}

static void carry_out(struct host *host, struct sim_id *id,
		      const struct cm_effects *fx)
{
	struct output *out;

	if (fx->cause)
		add_output(host, OUT_CAUSE)->what = fx->cause;
	if (fx->send == CM_SEND_LATER) {
		id->request = (struct mad){};
		cm_msg_encode(&fx->msg, &id->request);
		id->turn = ++host->turns;
		id->copies = 0;
	} else if (fx->send) {
		out = add_output(host, fx->send == CM_SEND_ANSWER ? OUT_ANSWERED :
								    OUT_SENT);
		if (fx->send == CM_SEND_REPEAT || fx->send == CM_SEND_HELD) {
			out->mad = id->request;
			id->copies += !cm_conn_sent_extra(&id->conn);
		} else if (fx->send == CM_SEND_QUERY) {
			cm_make_query(&id->request, &out->mad);
		} else {
			assert(cm_msg_fits(&fx->msg));
			cm_msg_encode(&fx->msg, &out->mad);
		}
		if (fx->twice)
			add_output(host, OUT_SENT)->mad = out->mad;
		if (fx->send == CM_SEND_REQUEST) {
			id->request = out->mad;
			id->copies = 1;
		}
		if ((fx->send == CM_SEND_REQUEST || fx->send == CM_SEND_HELD) &&
		    id->conn.retry.fence_ahead)
			send_fence(host, id);
	}
	if (fx->event) {
		assert(!(BIT(id->conn.state) & S_GONE));
		out = add_output(host, OUT_EVENT);
		out->id = id;
		out->what = fx->event;
	}
}

static void refuse(struct host *host, const struct cm_msg *msg, enum cm_cause cause)
{
	struct cm_effects fx;

	cm_refuse(msg, cause, &host->settings, &fx);
	carry_out(host, NULL, &fx);
}

static struct sim_id *matched_id(const struct cm_match *match)
{
	return match->ids ? container_of(match->ids, struct sim_id, keys.remote) : NULL;
}

static void refuse_stale(struct host *host, const struct cm_msg *msg, struct cm_match match)
{
	host_input(host, matched_id(&match), &(struct cm_input){ .type = CM_IN_STALE }, false);
	refuse(host, msg, CM_CAUSE_STALE);
}

static int run(struct host *host, struct sim_id *id, struct cm_input *in,
	       bool send_fails)
{
	struct cm_recovery recovery = host->recovery;
	struct cm_window window = host->window;
	struct cm_conn next = id->conn, was = id->conn;
	enum cm_cause conflict;
	struct cm_effects fx;

	in->now = host->now;
	in->local = &local;
	in->settings = host->settings;
	in->window = !host->past_max_peers && cm_step_uses_peer(&next, in) ? &window : NULL;
	in->recovery = in->window ? &recovery : NULL;
	in->liveness = in->window ? &host->liveness : NULL;
	in->closings = in->window ? &host->closings : NULL;
	in->nr_closings = host->tables.nr_closings;
	in->copy_pending = host->copy_pending;
	cm_step(&next, in, &fx);
	if (fx.error) {
		assert(!memcmp(&next, &id->conn, sizeof(next)));
		assert(!fx.send && !fx.event);
		return fx.error;
	}
	send_fails &= cm_sends_new_message(&fx);
	if (send_fails && !cm_step_unsent(&next, in, &fx))
		return -EIO;
	conflict = tables_claim(&host->tables, &id->keys, &next);
	if (conflict == CM_CAUSE_STALE)
		refuse_stale(host, in->msg,
			     cm_match_qpn(&host->tables.remote_ids, in->msg, next.remote_qpn));
	else if (conflict)
		add_output(host, OUT_CAUSE)->what = conflict;
	if (conflict)
		return -EEXIST;

	if (!cm_conn_awaits_answer(&id->conn) || cm_conn_awaits_slot(&id->conn) ||
	    fx.send == CM_SEND_REQUEST || in->copy_pending || in->type == CM_IN_SENT_LATE)
		id->postponements = 0;
	else
		id->postponements += next.retry.interval_end > id->conn.retry.interval_end;
	id->conn = next;
	host->window = window;
	host->recovery = recovery;
	if (cm_recovery_moves(&was, &next))
		id->turn = ++host->turns;
	if (fx.remember_ms) {
		id->remember_ms = fx.remember_ms;
		if (cm_answer_to_remember(&fx))
			id->replay = fx.msg.type;
	}
	host->tables.nr_listens += was.state != CM_LISTEN && next.state == CM_LISTEN;
	tables_release(&host->tables, &id->keys, &next, &fx, host->now);
	if (!send_fails)
		carry_out(host, id, &fx);
	else if (next.state == CM_LINGERING)
		id->copies = 1;
	tables_linger(&host->tables, &id->keys, &was, &next, in, &fx, &id->request, send_fails);
	return send_fails ? -EIO : 0;
}

static void release_held(struct host *host)
{
	struct cm_input in = { .type = CM_IN_RELEASE };
	struct sim_id *id, *first;

	while (host->window.nr_held &&
	       cm_window_is_open(&host->window, host->settings.window)) {
		first = NULL;
		for (id = host->ids; id < host->ids + host->nr_ids; id++)
			if (cm_conn_awaits_slot(&id->conn) &&
			    (!first || id->turn < first->turn))
				first = id;
		assert(first);
		run(host, first, &in, false);
	}
}

int host_input(struct host *host, struct sim_id *id, struct cm_input *in,
	       bool send_fails)
{
	bool call = in->type <= CM_IN_DESTROY && in->msg;
	struct cm_saved *saved = call ? save_data(in->msg) : NULL;
	int err;

	in->saved = saved;
	err = run(host, id, in, send_fails);
	keep_saved(&id->conn, &id->saved, saved);
	release_held(host);
	host_check(host);
	return err;
}

static struct sim_id *find_by_local_id(struct host *host, u32 local_id)
{
	struct sim_id *id;

	for (id = host->ids; id < host->ids + host->nr_ids; id++)
		if (id->conn.state != CM_DESTROYED && id->conn.local_id == local_id)
			return id;
	return NULL;
}

static bool has_listener(const struct host *host, u64 service_id)
{
	const struct sim_id *id;

	for (id = host->ids; id < host->ids + host->nr_ids; id++)
		if (id->conn.state == CM_LISTEN && id->listens_on == service_id)
			return true;
	return false;
}

static struct sim_id *find_p2p(struct host *host, const struct cm_msg *msg)
{
	struct sim_id *id, *found = NULL;

	for (id = host->ids; id < host->ids + host->nr_ids; id++)
		if (msg->type == CM_MSG_REQ && cm_conn_may_cross(&id->conn) &&
		    id->conn.service_id == msg->service_id &&
		    (!found || found->conn.local_id == msg->local_id))
			found = id;
	return found;
}

static void admit(struct host *host, struct cm_input *in)
{
	struct sim_id *p2p = find_p2p(host, in->msg);
	struct cm_receivers receivers = {
		.p2p = p2p,
		.listener = has_listener(host, in->msg->service_id),
		.listener_is_full = host->nr_ids == MAX_IDS,
	};
	enum cm_cause cause = cm_admit(&receivers, in);

	if (cause)
		refuse(host, in->msg, cause);
	else
		host_input(host, p2p ?: host_new_id(host), in, false);
}

void host_receive(struct host *host, const struct mad *mad, size_t len)
{
	struct cm_msg msg;
	struct cm_input in = { .type = CM_IN_MESSAGE, .msg = &msg, .now = host->now };
	struct cm_match match = {};
	struct sim_id *id;

	if (!cm_msg_decode(&msg, mad, len)) {
		add_output(host, OUT_CAUSE)->what = CM_CAUSE_MALFORMED;
		return;
	}
	assert(cm_msg_fits(&msg));
	in.digest = mad_digest(mad);
	/* As the module does with a path that it cannot use */
	if (msg.type == CM_MSG_LAP && msg.alternate.local_lid == CM_LID_PERMISSIVE)
		msg.alternate.present = false;
	if (cm_msg_names_sender(&msg)) {
		match = tables_match(&host->tables, &in);
		id = matched_id(&match);
	} else {
		id = find_by_local_id(host, cm_msg_addressee(&msg));
	}
	if (match.kind == CM_MATCH_REPLAY) {
		add_output(host, OUT_CAUSE)->what = CM_CAUSE_DUPLICATE;
		if (match.answer)
			memcpy(&add_output(host, OUT_ANSWERED)->mad, match.answer, CM_MAD_SIZE);
	} else if (match.kind == CM_MATCH_STALE) {
		refuse_stale(host, &msg, match);
	} else if (id) {
		host_input(host, id, &in, false);
	} else if (cm_msg_is_opening(&msg)) {
		admit(host, &in);
	} else {
		refuse(host, &msg, CM_CAUSE_NO_CONNECTION);
	}
}

static void find_ends(const struct host *host, u8 lane, enum cm_watch watch,
		      struct cm_lane_ends *ends)
{
	u64 least = UINT64_MAX, most = 0;

	for (const struct sim_id *id = host->ids; id < host->ids + host->nr_ids; id++) {
		if (id->conn.retry.watch != watch || id->conn.retry.lane != lane)
			continue;
		if (id->turn < least)
			ends->oldest[watch] = &id->conn;
		if (id->turn > most)
			ends->newest[watch] = &id->conn;
		least = min_t(u64, least, id->turn);
		most = max_t(u64, most, id->turn);
	}
}

/* Returns the first of all timers. It is the peer's unless it is its connection's deadline. */
struct cm_due host_next_due(const struct host *host)
{
	struct cm_due due = { .at = CM_NEVER };

	for (const struct sim_id *id = host->ids; id < host->ids + host->nr_ids; id++)
		if (id->conn.deadline && id->conn.deadline < due.at)
			due = (struct cm_due){ &id->conn, id->conn.deadline };
	for (u8 lane = 0; lane < CM_LANES; lane++) {
		struct cm_lane_ends ends = {};

		find_ends(host, lane, CM_WATCH_FIRST, &ends);
		find_ends(host, lane, CM_WATCH_REPEATED, &ends);
		cm_recovery_next(&host->recovery, &ends, &host->settings, host->now, &due);
	}
	return due;
}

void host_advance(struct host *host, u64 time)
{
	struct cm_due due;

	while (due = host_next_due(host), due.at <= time) {
		struct sim_id *id = container_of(due.conn, struct sim_id, conn);
		struct cm_input in = {
			.type = due.at == id->conn.deadline ? CM_IN_TIMER : CM_IN_RECOVER,
		};

		host->now = max_t(u64, host->now, due.at);
		host_input(host, id, &in, false);
	}
	host->now = time;
}
