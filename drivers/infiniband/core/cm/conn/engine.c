// SPDX-License-Identifier: GPL-2.0
/*
 * The engine runs the protocol for an id, and carries out what it decides.
 *
 * The protocol steps the connection and its peer's state. Everything that can fail comes
 * next, and if it does, both are put back as they were.
 */

#include <linux/slab.h>

#include "compat/kernel.h"
#include "deliver.h"
#include "engine.h"
#include "event.h"
#include "linger.h"
#include "liveness.h"
#include "p2p.h"
#include "params.h"
#include "peer/peer.h"
#include "port/ah.h"
#include "port/device.h"
#include "port/record.h"
#include "record.h"
#include "recovery.h"
#include "remote_ids.h"
#include "request.h"
#include "stock_trace.h"

/* A timeout is tried again this soon if there was no memory for its event. */
#define NO_MEMORY_DELAY	(HZ / 10)

/* A step in progress keeps its resources here. It is retried if its buffer needs a handle. */
struct step {
	struct cm_id_input *input;
	struct cm_id_result *result;
	struct ib_mad_send_buf *buf;
	struct cm_event *event;
	bool may_address;
	bool needs_handle;
	bool relists;
};

static struct cm_path *path_of(struct cm_id *id, const struct cm_id_input *input)
{
	return input->path ?: &id->path;
}

static bool is_from_peer(struct cm_id *id, const struct cm_packet *pkt)
{
	return cm_path_leads_to_sender(&id->path, pkt) ||
	       (id->alt_path && cm_path_leads_to_sender(id->alt_path, pkt));
}

/*
 * Ids are all that an attacker needs to guess. On RoCE we also insist on the
 * peer's address. On InfiniBand it changes for good reasons (LMC, routers,
 * redirection), so there that is left to the administrator. A host that has lost
 * the connection may have lost its IP address with it.
 */
static bool refuses_source(struct cm_id *id, const struct cm_id_input *input)
{
	bool stale = input->in.type == CM_IN_STALE, roce;
	struct cm_packet *pkt = input->pkt;

	if ((input->in.type != CM_IN_MESSAGE && !stale) || !id->path.port || is_from_peer(id, pkt))
		return false;
	if (!stale && (!cm_msg_is_for(&id->conn, &pkt->msg) ||
		       (id->superseded && pkt->msg.type == CM_MSG_DREP)))
		return false;
	roce = pkt->port->roce || id->path.port->roce;
	if (roce && stale)
		return false;
	if (!roce && !READ_ONCE(cm_strict_source)) {
		cm_count_cause(&pkt->port->counters, pkt->msg.type, CM_CAUSE_FOREIGN_SOURCE);
		return false;
	}
	cm_record_packet(pkt, CM_CAUSE_FOREIGN_SOURCE, NULL);
	return true;
}

/* If the input is refused, @conn stays as it was and @fx has only the error. */
static void run_protocol(struct cm_id *id, struct cm_conn *conn, struct cm_id_input *input,
			 struct cm_effects *fx)
{
	static const struct cm_local no_port;
	struct cm_port *port = path_of(id, input)->port;
	bool gone = id->dev && !cm_device_running(id->dev);
	struct cm_input *in = &input->in;

	lockdep_assert_held(&id->lock);

	fx->cause = CM_CAUSE_NONE;
	fx->send = CM_SEND_NOTHING;
	if (gone && in->type != CM_IN_DESTROY && in->type != CM_IN_LISTEN &&
	    in->type != CM_IN_DEVICE_GONE) {
		fx->error = in->type == CM_IN_ESTABLISH ? -ENODEV : -EINVAL;
		return;
	}
	if (input->pkt && refuses_source(id, input)) {
		fx->error = -EPERM;
		return;
	}

	in->settings = cm_read_settings();
	if (gone)
		in->settings.max_closings = 0;
	/* A closing keeps no request, so it ends on time even if its copy is stuck. */
	in->copy_pending = id->request && cm_request_is_pending(id);
	in->now = ktime_get_ns();
	in->local = port ? &port->local : &no_port;
	cm_step(conn, in, fx);
	/* Only a closing's last DREQ goes once the device has stopped. */
	if (gone && fx->send != CM_SEND_REPEAT)
		fx->send = CM_SEND_NOTHING;
}

/* Returns -EAGAIN if the buffer first needs a handle, which is made outside our locks. */
static int get_buffer(struct cm_id *id, struct step *step)
{
	struct cm_path *path = path_of(id, step->input);
	struct cm_address to = cm_id_address(id, path);

	if (!IS_ERR_OR_NULL(step->buf) && !cm_buffer_goes_to(step->buf, &to)) {
		cm_buffer_put(step->buf);
		step->buf = NULL;
	}
	step->buf = step->buf ?: cm_buffer_get(path->port, &to);
	if (IS_ERR(step->buf))
		return PTR_ERR(step->buf);
	step->needs_handle = !step->buf->ah && step->may_address;
	return step->needs_handle ? -EAGAIN : 0;
}

/* The second copy is only a precaution, so its failure is none. */
static int post_twice(struct cm_id *id, struct ib_mad_send_buf *buf)
{
	struct ib_mad_send_buf *second = cm_buffer_get_like(buf);
	int err;

	if (!IS_ERR(second))
		memcpy(second->mad, buf->mad, CM_MAD_SIZE);
	err = cm_tx_post(buf, &id->sender, CM_COPY_FIRST);
	if (!IS_ERR(second) && (err || cm_tx_post(second, &id->sender, CM_COPY_EXTRA)))
		cm_buffer_put(second);
	return err;
}

static int send_message(struct cm_id *id, struct step *step)
{
	const struct cm_effects *fx = &step->result->fx;
	int err = get_buffer(id, step);

	if (err)
		return err;
	cm_msg_encode(&fx->msg, step->buf->mad);
	if (fx->send != CM_SEND_ONCE)
		err = cm_request_start(id, step->buf);
	else if (fx->twice)
		err = post_twice(id, step->buf);
	else
		err = cm_tx_post(step->buf, &id->sender, CM_COPY_FIRST);
	if (!err)
		step->buf = NULL;
	return err;
}

/* Returns false if the step must be undone. It may stand despite result->error. */
static bool try_effects(struct cm_id *id, struct step *step)
{
	struct cm_id_result *result = step->result;
	struct cm_id_input *input = step->input;
	struct cm_effects *fx = &result->fx;

	/* A step does at most one of these, so none has to be taken back. */
	if (cm_sends_new_message(fx)) {
		result->error = send_message(id, step);
		if (!result->error || step->needs_handle)
			return !result->error;
		if (!input->path)
			cm_record_unsent(id, fx->msg.type, result->error);
		if (!cm_step_unsent(&id->conn, &input->in, fx))
			return false;
		/* Even a DREQ that was not sent ends a LAP. */
		cm_request_end(id);
		return true;
	}
	if (!cm_remote_ids_claimed(&id->remote) && cm_conn_knows_peer(&id->conn) && input->pkt) {
		fx->cause = cm_remote_claim(id);
		result->stale_qpn = id->conn.remote_qpn;
		result->error = fx->cause ? -EEXIST : 0;
	} else if (fx->event && !input->pkt) {
		step->event = kzalloc(sizeof(*step->event), GFP_ATOMIC | __GFP_NOWARN);
		result->error = step->event ? 0 : -ENOMEM;
	}
	return !result->error;
}

/* Paths are swapped and not released, since the consumer may still use an old one's GID entry. */
static void update_paths(struct cm_id *id, struct cm_id_input *input, enum cm_path_change change)
{
	switch (change) {
	case CM_PATHS_STAY:
		break;
	case CM_PATHS_NEW:
		swap(id->path, *input->path);
		swap(id->alt_path, input->alt_path);
		id->pub.service_id = cpu_to_be64(id->conn.service_id);
		break;
	case CM_PATHS_PROPOSE:
		swap(id->new_path, input->alt_path);
		break;
	case CM_PATHS_AGREE:
		swap(id->alt_path, id->new_path);
		break;
	case CM_PATHS_MIGRATE:
		swap(id->path, *id->alt_path);
		break;
	case CM_PATHS_MIGRATE_EARLY:
		swap(id->path, *id->new_path);
		break;
	}
}

static void update_timer(struct cm_id *id, u64 deadline, u64 now)
{
	if (!deadline)
		timer_delete(&id->timer);
	else
		/* We add a jiffy, because part of the present one has gone. */
		mod_timer(&id->timer, jiffies + 1 +
			  DIV_ROUND_UP_ULL(deadline - now, TICK_NSEC));
}

static void update_request(struct cm_id *id, struct step *step, const struct cm_conn *was)
{
	struct cm_id_result *result = step->result;
	struct cm_effects *fx = &result->fx;

	if (cm_conn_awaits_slot(was) && !cm_conn_awaits_slot(&id->conn))
		cm_peer_unhold(id->path.peer, &id->sender);
	else if (fx->send == CM_SEND_LATER && cm_conn_awaits_slot(&id->conn))
		cm_peer_hold(path_of(id, step->input)->peer, &id->sender, id->conn.service_id);

	if (fx->send == CM_SEND_REPEAT && id->conn.state == CM_DESTROYED)
		result->copy_failed = !cm_linger_send_last(id);
	else if (fx->send == CM_SEND_REPEAT)
		result->copy_failed = !cm_request_queue(id, CM_COPY_REPEAT);
	else if (fx->send == CM_SEND_HELD)
		result->copy_failed = !cm_request_queue(id, CM_COPY_FIRST);
	else if (fx->send == CM_SEND_PROBE || fx->send == CM_SEND_QUERY)
		cm_request_probe(id, fx);
	else if (fx->send == CM_SEND_ANSWER && !WARN_ON_ONCE(!step->input->pkt))
		cm_packet_answer(step->input->pkt, &fx->msg, fx->cause);

	if (cm_conn_awaits_answer(was) && !cm_conn_awaits_answer(&id->conn))
		cm_request_end(id);
}

static void update_tables(struct cm_id *id, struct cm_id_input *input, struct cm_id_result *result)
{
	if (!cm_conn_knows_peer(&id->conn))
		cm_remote_release(id, &result->fx);
	result->superseded = input->in.type == CM_IN_STALE && id->conn.state == CM_DREQ_SENT &&
			     input->pkt->port->roce && !is_from_peer(id, input->pkt);
	if (result->superseded)
		cm_remote_supersede(id);
	if (id->p2p && !cm_conn_may_cross(&id->conn))
		cm_p2p_remove(id);
	if (input->p2p) {
		cm_p2p_add(id, input->p2p);
		input->p2p = NULL;
	}
}

/* The step stands, so the rest of the id must follow it. Nothing here can undo it. */
static void commit_step(struct cm_id *id, struct step *step, const struct cm_conn *was)
{
	struct cm_effects *fx = &step->result->fx;
	struct cm_id_input *input = step->input;
	const struct cm_conn *conn = &id->conn;

	update_request(id, step, was);
	/* The last holder of a destroyed id stops its timer. */
	if ((conn->deadline != was->deadline && conn->state != CM_DESTROYED) ||
	    input->in.type == CM_IN_TIMER)
		update_timer(id, conn->deadline, input->in.now);
	if (conn->saved != was->saved) {
		kfree(was->saved);
		input->saved = NULL;
	}
	update_tables(id, input, step->result);
	if (fx->paths)
		update_paths(id, input, fx->paths);
	else if (input->in.type == CM_IN_LISTEN)
		id->pub.service_id = cpu_to_be64(input->in.msg->service_id);
	if (input->in.type == CM_IN_MIGRATE && id->request)
		cm_request_readdress(id);
	cm_id_update_public(id);
	if (was->state != CM_LINGERING && conn->state == CM_LINGERING)
		cm_linger_start(id, fx);
	else if (was->state == CM_LINGERING && conn->state != CM_LINGERING)
		cm_linger_stop(id);

	cm_record_step(id, input, step->result, was->state);
	if (fx->event)
		cm_deliver_queue(id, step->event ?: cm_event_of_packet(input->pkt), fx->event,
				 input->send_status);
}

/* Returns whether the step stands. */
static bool try_step(struct cm_id *id, struct step *step)
{
	struct cm_id_result *result = step->result;
	const struct cm_conn was = id->conn;
	bool stands;

	run_protocol(id, &id->conn, step->input, &result->fx);
	result->error = result->fx.error;
	stands = !result->error && try_effects(id, step);
	if (cm_is_observed() && !step->needs_handle)
		cm_stock_trace_step(id, step->input, result);
	if (!stands) {
		id->conn = was;
		return false;
	}
	if (step->input->in.window)
		cm_record_peer(container_of(step->input->in.window, struct cm_peer, window),
			       &step->input->in, &result->fx);
	step->relists = cm_recovery_moves(&was, &id->conn) || cm_liveness_lists(&was, &id->conn);
	commit_step(id, step, &was);
	return true;
}

static void try_step_with_peer(struct cm_id *id, struct step *step, struct cm_peer *peer)
{
	struct cm_input *in = &step->input->in;
	struct cm_recovery recovery;
	struct cm_window window;
	bool listed = id->path.peer == peer;

	spin_lock(&peer->lock);
	window = peer->window;
	recovery = peer->recovery;
	in->window = &peer->window;
	in->recovery = &peer->recovery;
	in->liveness = &peer->liveness;
	in->closings = &peer->closings;
	if (try_step(id, step)) {
		if (listed && step->relists)
			cm_recovery_relist(id, peer);
		if (listed)
			cm_recovery_schedule(peer, in->now);
		cm_liveness_schedule(peer, in->now);
		cm_peer_release_later(peer);
	} else {
		/* Liveness stays as it is. At worst it will look for a witness in vain. */
		peer->window = window;
		peer->recovery = recovery;
	}
	in->window = NULL;
	in->recovery = NULL;
	in->liveness = NULL;
	in->closings = NULL;
	spin_unlock(&peer->lock);
}

/* The old path is the input's or the alternate now, so its peer is still held. */
static void change_peer(struct cm_id *id, struct cm_peer *old_peer, u64 now)
{
	struct cm_peer *peer = id->path.peer;

	cm_peer_remove_connection(old_peer, &id->on_peer);
	if (!peer || !(id->conn.retry.watch || BIT(id->conn.state) & S_ESTABLISHED))
		return;
	spin_lock(&peer->lock);
	cm_recovery_relist(id, peer);
	if (id->conn.retry.watch)
		cm_recovery_schedule(peer, now);
	else
		cm_liveness_adopt(peer, now);
	spin_unlock(&peer->lock);
}

static struct cm_peer *established_with(const struct cm_id *id)
{
	return BIT(id->conn.state) & S_ESTABLISHED ? id->path.peer : NULL;
}

static void count_established(struct cm_peer *before, struct cm_peer *after)
{
	if (before == after)
		return;
	if (before)
		atomic_dec(&before->stats.nr_established);
	if (after)
		atomic_inc(&after->stats.nr_established);
}

static void step_locked(struct cm_id *id, struct step *step)
{
	struct cm_peer *old_peer = id->path.peer, *peer;
	struct cm_peer *counted = established_with(id);

	lockdep_assert_held(&id->lock);
	step->result->copy_failed = false;
	step->result->recorded = false;
	step->result->superseded = false;
	/* An unanswered request is in the window of the path that it has. */
	peer = cm_conn_awaits_answer(&id->conn) ? old_peer : path_of(id, step->input)->peer;
	if (peer && cm_step_uses_peer(&id->conn, &step->input->in))
		try_step_with_peer(id, step, peer);
	else
		try_step(id, step);
	if (id->path.peer != old_peer)
		change_peer(id, old_peer, step->input->in.now);
	count_established(counted, established_with(id));
	if (step->input->pkt && !step->result->error && id->path.peer)
		cm_liveness_note_message(id->path.peer, step->input->in.now);
}

/* An id takes one input, in any context. Returns @result->error. */
int cm_id_step(struct cm_id *id, struct cm_id_input *input, struct cm_id_result *result)
{
	struct step step = { .input = input, .result = result };
	unsigned long flags;
	int err;

	/* The MAD layer's worker must not wait for a driver: it refills the receive queue. */
	step.may_address = id->dev && !input->pkt && cm_buffer_may_address(id->dev);
	for (;;) {
		spin_lock_irqsave(&id->lock, flags);
		step_locked(id, &step);
		spin_unlock_irqrestore(&id->lock, flags);
		if (!step.needs_handle)
			break;

		/* The id may move on meanwhile, so we will decide again. */
		step.needs_handle = false;
		err = cm_buffer_address(step.buf, false);
		if (err) {
			cm_buffer_put(step.buf);
			step.buf = ERR_PTR(err);
		}
	}
	if (!IS_ERR_OR_NULL(step.buf))
		cm_buffer_put(step.buf);
	return result->error;
}

/* An input that brings at most a message to send needs no struct from its caller. */
int cm_id_call(struct cm_id *id, enum cm_input_type type, const struct cm_msg *draft)
{
	struct cm_id_input input = { .in = { .type = type, .msg = draft } };
	struct cm_id_result result;

	return cm_id_step(id, &input, &result);
}

/* The input sends nothing. Without memory for an error event, the repeats go on. */
void cm_id_notify_locked(struct cm_id *id, enum cm_input_type type, enum ib_wc_status status)
{
	struct cm_id_input input = {
		.in.type = type,
		.send_status = status,
		.failure_error = -EIO,
	};
	struct cm_id_result result;
	struct step step = { .input = &input, .result = &result };

	step_locked(id, &step);
	WARN_ON_ONCE(step.buf);
}

/*
 * Both consumers get a DREQ, if the id is connected to @remote_id, or to any for 0. Returns
 * -ENOTCONN if it is not, and otherwise 0 or why one of them will not.
 */
int cm_id_abort(struct cm_id *id, u32 remote_id, enum cm_cause cause)
{
	struct cm_id_input ours = { .in.type = CM_IN_ABORT, .failure = cause };
	struct cm_id_input theirs = { .in.type = CM_IN_ABORT_PEER };
	struct cm_id_result result = { .error = -EINVAL };
	struct step step = { .input = &ours, .result = &result };
	unsigned long flags;

	/* The consumer must not answer in between, so a worker makes the DREQ's handle. */
	spin_lock_irqsave(&id->lock, flags);
	if (!remote_id || remote_id == id->conn.remote_id)
		step_locked(id, &step);
	if (result.error == -EINVAL) {
		result.error = -ENOTCONN;
	} else if (!result.error) {
		step.input = &theirs;
		step_locked(id, &step);
	}
	spin_unlock_irqrestore(&id->lock, flags);
	if (!IS_ERR_OR_NULL(step.buf))
		cm_buffer_put(step.buf);
	return result.error;
}

/* Returns true if the id would accept a call that starts something new. The id does not change. */
bool cm_id_accepts(struct cm_id *id, enum cm_input_type type, const struct cm_msg *draft)
{
	struct cm_id_input input = { .in = { .type = type, .msg = draft } };
	struct cm_effects fx;
	struct cm_conn conn;
	unsigned long flags;

	spin_lock_irqsave(&id->lock, flags);
	conn = id->conn;
	run_protocol(id, &conn, &input, &fx);
	spin_unlock_irqrestore(&id->lock, flags);
	return !fx.error;
}

/* The timer holds no reference, since it is stopped before the last one goes. */
void cm_id_timer(struct timer_list *timer)
{
	struct cm_id_input input = {
		.in.type = CM_IN_TIMER,
		.send_status = IB_WC_RESP_TIMEOUT_ERR,
	};
	struct cm_id *id = timer_container_of(id, timer, timer);
	struct cm_id_result result;
	struct step step = { .input = &input, .result = &result };
	unsigned long flags;

	spin_lock_irqsave(&id->lock, flags);
	/* If the request times out while it is stuck in our port, the peer is not at fault. */
	if (cm_request_is_pending(id) && cm_tx_note_stuck(id->path.port)) {
		input.failure = CM_CAUSE_SEND_FAILED;
		input.failure_error = -EBUSY;
	}
	step_locked(id, &step);
	if (result.error == -ENOMEM)
		mod_timer(timer, jiffies + NO_MEMORY_DELAY);
	WARN_ON_ONCE(step.buf);
	spin_unlock_irqrestore(&id->lock, flags);
}
