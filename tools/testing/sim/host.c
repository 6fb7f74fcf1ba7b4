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
	host->settings.early_repeat_ms = 100;
	host->settings.replay = true;
	cm_window_init(&host->window);
}

struct sim_id *host_new_id(struct host *host)
{
	struct sim_id *id = &host->ids[host->nr_ids];

	assert(host->nr_ids < MAX_IDS);
	id->conn.local_id = FIRST_LOCAL_ID + LOCAL_ID_STEP * host->nr_ids++;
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

	cm_make_fence(&id->conn, &fence);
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
			id->copies += !id->conn.retry.last_was_extra;
		} else {
			assert(cm_msg_fits(&fx->msg));
			cm_msg_encode(&fx->msg, &out->mad);
		}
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

static int run(struct host *host, struct sim_id *id, struct cm_input *in,
	       bool send_fails)
{
	struct cm_window window = host->window;
	struct cm_conn next = id->conn;
	struct cm_effects fx;

	in->now = host->now;
	in->local = &local;
	in->settings = host->settings;
	in->window = !host->past_max_peers && cm_step_uses_window(&next, in->type) ? &window : NULL;
	in->may_linger = host->linger;
	in->copy_pending = host->copy_pending;
	cm_step(&next, in, &fx);
	if (fx.error) {
		assert(!memcmp(&next, &id->conn, sizeof(next)));
		assert(!fx.send && !fx.event);
		return fx.error;
	}
	send_fails &= fx.send == CM_SEND_ONCE || fx.send == CM_SEND_REQUEST ||
		      fx.send == CM_SEND_LATER;
	if (send_fails && !cm_step_unsent(&next, in, &fx))
		return -EIO;

	if (!cm_conn_awaits_answer(&id->conn) || id->conn.retry.held ||
	    fx.send == CM_SEND_REQUEST || in->copy_pending || in->type == CM_IN_SENT_LATE)
		id->postponements = 0;
	else
		id->postponements += next.retry.tick > id->conn.retry.tick;
	id->conn = next;
	host->window = window;
	if (fx.remember_ms) {
		id->remember_ms = fx.remember_ms;
		if (cm_answer_to_remember(&fx))
			id->replay = fx.msg.type;
	}
	/* A lingering id repeats even a DREQ that it could not send. */
	if (send_fails && next.state == CM_LINGERING) {
		id->request = (struct mad){};
		cm_msg_encode(&fx.msg, &id->request);
		id->copies = 1;
	}
	if (send_fails)
		return -EIO;
	carry_out(host, id, &fx);
	return 0;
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

static void refuse(struct host *host, const struct cm_msg *msg,
		   enum cm_cause cause)
{
	struct cm_effects fx;

	cm_refuse(msg, cause, &host->settings, &fx);
	carry_out(host, NULL, &fx);
}

static struct sim_id *find_addressee(struct host *host, const struct cm_msg *msg)
{
	struct sim_id *id;

	for (id = host->ids; id < host->ids + host->nr_ids; id++) {
		if (id->conn.state == CM_DESTROYED)
			continue;
		if (cm_msg_names_sender(msg) ? cm_msg_is_for(&id->conn, msg) :
					       id->conn.local_id == cm_msg_addressee(msg))
			return id;
	}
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

static struct sim_id *find_suitor(struct host *host, const struct cm_msg *msg)
{
	struct sim_id *id, *found = NULL;

	for (id = host->ids; id < host->ids + host->nr_ids; id++)
		if (msg->type == CM_MSG_REQ && cm_conn_seeks_peer(&id->conn) &&
		    id->conn.service_id == msg->service_id &&
		    (!found || found->conn.local_id == msg->local_id))
			found = id;
	return found;
}

void host_receive(struct host *host, const struct mad *mad, size_t len)
{
	struct cm_msg msg;
	struct cm_input in = { .type = CM_IN_MESSAGE, .msg = &msg };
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
	id = find_addressee(host, &msg);
	if (!id) {
		id = find_suitor(host, &msg);
		in.type = CM_IN_RIVAL_REQ;
	}
	if (id) {
		host_input(host, id, &in, false);
	} else if (msg.type != CM_MSG_REQ && msg.type != CM_MSG_SIDR_REQ) {
		refuse(host, &msg, CM_CAUSE_NO_CONNECTION);
	} else if (!has_listener(host, msg.service_id)) {
		refuse(host, &msg, CM_CAUSE_NO_LISTENER);
	} else if (host->nr_ids == MAX_IDS) {
		refuse(host, &msg, CM_CAUSE_BACKLOG_FULL);
	} else {
		in.type = msg.type == CM_MSG_REQ ? CM_IN_NEW_REQ :
						   CM_IN_NEW_SIDR_REQ;
		host_input(host, host_new_id(host), &in, false);
	}
}

static struct sim_id *first_due(struct host *host, u64 time)
{
	struct sim_id *id, *first = NULL;

	for (id = host->ids; id < host->ids + host->nr_ids; id++)
		if (id->conn.deadline && id->conn.deadline <= time &&
		    (!first || id->conn.deadline < first->conn.deadline))
			first = id;
	return first;
}

void host_advance(struct host *host, u64 time)
{
	struct cm_input in = { .type = CM_IN_TIMER };
	struct sim_id *id;

	while ((id = first_due(host, time))) {
		host->now = id->conn.deadline;
		host_input(host, id, &in, false);
	}
	host->now = time;
}
