// SPDX-License-Identifier: GPL-2.0
/*
 * Runs the protocol for an id and carries out what it decides.
 *
 * The protocol steps the connection and its peer's window. Everything that can
 * fail comes next, and if it does, both are put back as they were.
 */

#include <linux/slab.h>

#include "diag/diag.h"

/* How soon a timeout is tried again if there was no memory for its event */
#define NO_MEMORY_DELAY	(HZ / 10)

#define SAME(ours, theirs)	static_assert((int)(ours) == (int)(theirs))
SAME(CM_IDLE, IB_CM_IDLE);
SAME(CM_LISTEN, IB_CM_LISTEN);
SAME(CM_REQ_SENT, IB_CM_REQ_SENT);
SAME(CM_REQ_RCVD, IB_CM_REQ_RCVD);
SAME(CM_MRA_REQ_SENT, IB_CM_MRA_REQ_SENT);
SAME(CM_MRA_REQ_RCVD, IB_CM_MRA_REQ_RCVD);
SAME(CM_REP_SENT, IB_CM_REP_SENT);
SAME(CM_REP_RCVD, IB_CM_REP_RCVD);
SAME(CM_MRA_REP_SENT, IB_CM_MRA_REP_SENT);
SAME(CM_MRA_REP_RCVD, IB_CM_MRA_REP_RCVD);
SAME(CM_ESTABLISHED, IB_CM_ESTABLISHED);
SAME(CM_DREQ_SENT, IB_CM_DREQ_SENT);
SAME(CM_DREQ_RCVD, IB_CM_DREQ_RCVD);
SAME(CM_TIMEWAIT, IB_CM_TIMEWAIT);
SAME(CM_SIDR_REQ_SENT, IB_CM_SIDR_REQ_SENT);
SAME(CM_SIDR_REQ_RCVD, IB_CM_SIDR_REQ_RCVD);
SAME(CM_LAP_RCVD - CM_LAP_SENT, IB_CM_LAP_RCVD - IB_CM_LAP_SENT);
SAME(CM_MRA_LAP_SENT - CM_LAP_SENT, IB_CM_MRA_LAP_SENT - IB_CM_LAP_SENT);
SAME(CM_MRA_LAP_RCVD - CM_LAP_SENT, IB_CM_MRA_LAP_RCVD - IB_CM_LAP_SENT);
SAME(CM_REJ_TIMEOUT, IB_CM_REJ_TIMEOUT);
SAME(CM_REJ_INVALID_COMM_ID, IB_CM_REJ_INVALID_COMM_ID);
SAME(CM_REJ_INVALID_SERVICE_ID, IB_CM_REJ_INVALID_SERVICE_ID);
SAME(CM_REJ_STALE_CONN, IB_CM_REJ_STALE_CONN);
SAME(CM_REJ_INVALID_GID, IB_CM_REJ_INVALID_GID);
SAME(CM_REJ_INVALID_ALT_GID, IB_CM_REJ_INVALID_ALT_GID);
SAME(CM_REJ_CONSUMER_DEFINED, IB_CM_REJ_CONSUMER_DEFINED);
SAME(CM_SIDR_UNSUPPORTED, IB_SIDR_UNSUPPORTED);
SAME(CM_SIDR_REJECT, IB_SIDR_REJECT);
SAME(CM_APR_SUCCESS, IB_CM_APR_SUCCESS);
SAME(CM_APR_INVALID_COMM_ID, IB_CM_APR_INVALID_COMM_ID);
SAME(CM_APR_REJECT, IB_CM_APR_REJECT);
SAME(CM_APR_INVALID_QPN, IB_CM_APR_INVALID_QPN_EECN);
SAME(CM_APR_INVALID_GID, IB_CM_APR_INVALID_GID);

static struct cm_path *path_of(struct cm_id *id, struct cm_job *job)
{
	return job->path ?: &id->path;
}

static bool sends_new_message(const struct cm_effects *fx)
{
	return fx->send == CM_SEND_ONCE || fx->send == CM_SEND_REQUEST ||
	       fx->send == CM_SEND_LATER;
}

static bool from_peer(struct cm_id *id, const struct cm_packet *pkt)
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
static bool refuses_source(struct cm_id *id, struct cm_job *job)
{
	bool stale = job->in.type == CM_IN_STALE, roce;
	struct cm_packet *pkt = job->pkt;

	if ((job->in.type != CM_IN_MESSAGE && !stale) || !id->path.port || from_peer(id, pkt))
		return false;
	if (!stale && (!cm_msg_is_for(&id->conn, &pkt->msg) ||
		       (id->superseded && pkt->msg.type == CM_MSG_DREP)))
		return false;
	roce = pkt->port->roce || id->path.port->roce;
	if (roce && stale)
		return false;
	cm_count_cause(pkt->port, pkt->msg.type, CM_CAUSE_FOREIGN_SOURCE);
	if (!roce && !READ_ONCE(cm_strict_source))
		return false;
	cm_record_packet(pkt, CM_CAUSE_FOREIGN_SOURCE, NULL);
	return true;
}

/* Leaves only an error in job->fx if the id is to stay as it was. */
static void decide(struct cm_id *id, struct cm_job *job)
{
	static const struct cm_local no_port;
	struct cm_port *port = path_of(id, job)->port;
	bool gone = id->dev && !cm_device_running(id->dev);
	enum cm_input_type type = job->in.type;

	lockdep_assert_held(&id->lock);

	if (gone && type != CM_IN_DESTROY && type != CM_IN_LISTEN &&
	    type != CM_IN_DEVICE_GONE) {
		job->fx.error = type == CM_IN_ESTABLISH ? -ENODEV : -EINVAL;
		return;
	}
	if (job->pkt && refuses_source(id, job)) {
		job->fx.error = -EPERM;
		return;
	}

	job->in.settings = cm_read_settings();
	job->in.may_linger &= !gone;
	/* A closing ends on time all the same, since nobody else can end it. */
	job->in.copy_pending = id->request && (id->request_posted || id->queue);
	job->in.now = ktime_get_ns();
	job->in.local = port ? &port->local : &no_port;
	cm_step(&id->conn, &job->in, &job->fx);
	/* What lingers has yet to be detached, so its port still works. */
	if (gone && sends_new_message(&job->fx))
		job->fx.send = CM_SEND_NOTHING;
}

/* Also fails if job->buf first needs an address handle, which is made outside our locks. */
static int get_buffer(struct cm_id *id, struct cm_job *job)
{
	struct cm_path *path = path_of(id, job);
	struct cm_address to = cm_id_address(id, path);

	if (job->buf && !IS_ERR(job->buf) && !cm_buffer_goes_to(job->buf, &to)) {
		cm_buffer_put(job->buf);
		job->buf = NULL;
	}
	job->buf = job->buf ?: cm_buffer_get(path->port, &to);
	if (IS_ERR(job->buf))
		return PTR_ERR(job->buf);
	job->needs_handle = !job->buf->ah && job->may_address;
	return job->needs_handle ? -EAGAIN : 0;
}

static int send_message(struct cm_id *id, struct cm_job *job)
{
	int err = get_buffer(id, job);

	lockdep_assert_held(&id->lock);

	if (err)
		return err;
	cm_msg_encode(&job->fx.msg, job->buf->mad);
	err = job->fx.send == CM_SEND_ONCE ? cm_tx_post(job->buf, id, CM_COPY_FIRST) :
					     cm_request_start(id, job->buf);
	if (!err)
		job->buf = NULL;
	return err;
}

/* The device is about to go, and the id with it. Returns whether a copy goes. */
static bool send_last_dreq(struct cm_id *id)
{
	struct ib_mad_send_buf *buf;

	buf = READ_ONCE(id->path.port->tx.stalled) ? NULL : cm_linger_buffer(id);
	if (!buf)
		return false;
	/* Like any extra copy it goes through the worker, which looks for a route. */
	buf->ah = NULL;
	return !cm_tx_post(buf, NULL, CM_COPY_REPEAT);
}

/* Only swaps: the consumer may still be using an old path's GID entry. */
static noinline void update_paths(struct cm_id *id, struct cm_job *job)
{
	switch (job->fx.paths) {
	case CM_PATHS_STAY:
		break;
	case CM_PATHS_NEW:
		swap(id->path, *job->path);
		swap(id->alt_path, job->alt_path);
		id->pub.service_id = cpu_to_be64(id->conn.service_id);
		break;
	case CM_PATHS_PROPOSE:
		swap(id->new_path, job->alt_path);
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
		/* One more, because part of the present jiffy has gone. */
		mod_timer(&id->timer, jiffies + 1 +
			  DIV_ROUND_UP_ULL(deadline - now, TICK_NSEC));
}

static void update_public(struct cm_id *id)
{
	const struct cm_conn *conn = &id->conn;
	u8 lap_state = conn->rearms ? IB_CM_LAP_IDLE : IB_CM_LAP_UNINIT;
	u8 state = conn->state;

	if (BIT(state) & S_LAP) {
		lap_state = IB_CM_LAP_SENT + state - CM_LAP_SENT;
		state = CM_ESTABLISHED;
	} else if (BIT(state) & S_GONE) {
		state = CM_IDLE;
	}
	WRITE_ONCE(id->pub.state, state);
	WRITE_ONCE(id->pub.lap_state, lap_state);
	WRITE_ONCE(id->pub.remote_id, cpu_to_be32(conn->remote_id));
}

/* Brings the rest of the id into line with a step that stands. */
static void follow(struct cm_id *id, struct cm_job *job, const struct cm_conn *was)
{
	const struct cm_conn *conn = &id->conn;

	lockdep_assert_held(&id->lock);

	/* Letting go of the id will stop its timer. */
	if ((conn->deadline != was->deadline && conn->state != CM_DESTROYED) ||
	    job->in.type == CM_IN_TIMER)
		update_timer(id, conn->deadline, job->in.now);
	if (conn->saved != was->saved) {
		kfree(was->saved);
		job->saved = NULL;
	}
	if (cm_conn_awaits_answer(was) && !cm_conn_awaits_answer(conn))
		cm_request_end(id);
	if (id->claimed && !cm_conn_knows_peer(conn))
		cm_remote_release(id, &job->fx);
	job->supersedes = job->in.type == CM_IN_STALE && conn->state == CM_DREQ_SENT &&
			  job->pkt->port->roce && !from_peer(id, job->pkt);
	if (job->supersedes)
		cm_remote_release_qpn(id);
	if (id->suitor && !cm_conn_seeks_peer(conn))
		cm_suitor_remove(id);
	if (job->suitor) {
		cm_suitor_add(id, job->suitor);
		job->suitor = NULL;
	}
	if (job->fx.paths)
		update_paths(id, job);
	else if (job->in.type == CM_IN_LISTEN)
		id->pub.service_id = cpu_to_be64(job->in.msg->service_id);
	if (job->in.type == CM_IN_MIGRATE && id->request)
		cm_request_readdress(id);
	update_public(id);
	if (was->state != CM_LINGERING && conn->state == CM_LINGERING)
		cm_linger_begin(id, &job->fx.msg);
	else if (was->state == CM_LINGERING && conn->state != CM_LINGERING)
		cm_linger_end(id);
}

/* Returns false if the step must be undone. It may stand despite job->error. */
static bool carry_out(struct cm_id *id, struct cm_job *job)
{
	struct cm_effects *fx = &job->fx;

	lockdep_assert_held(&id->lock);

	/* A step does at most one of these, so none has to be taken back. */
	if (sends_new_message(fx)) {
		job->error = send_message(id, job);
		if (!job->error || job->needs_handle)
			return !job->error;
		if (!job->path)
			cm_record_unsent(id, fx->msg.type, job->error);
		if (!cm_step_unsent(&id->conn, &job->in, fx))
			return false;
		/* Even a DREQ that was not sent ends a LAP. */
		cm_request_end(id);
		return true;
	}
	if (fx->send == CM_SEND_REPEAT && id->conn.state == CM_DESTROYED) {
		job->copy_failed = !send_last_dreq(id);
	} else if (fx->send == CM_SEND_REPEAT) {
		job->copy_failed = !cm_request_queue(id, CM_COPY_REPEAT);
	} else if (fx->send == CM_SEND_HELD) {
		job->copy_failed = !cm_request_queue(id, CM_COPY_FIRST);
	} else if (fx->send == CM_SEND_ANSWER) {
		/* Now, because the saved private data may go once we unlock. */
		cm_packet_answer(job->pkt, &fx->msg);
	} else if (!id->claimed && cm_conn_knows_peer(&id->conn)) {
		fx->cause = cm_remote_claim(id);
		job->stale_qpn = id->conn.remote_qpn;
		job->error = fx->cause ? -EEXIST : 0;
	} else if (fx->event && !job->pkt) {
		job->event = cm_event_alloc();
		job->error = job->event ? 0 : -ENOMEM;
	}
	return !job->error;
}

static void raise_event(struct cm_id *id, struct cm_job *job)
{
	struct cm_event *event = job->event ?: &job->pkt->event;

	job->pkt = NULL;
	event->type = job->fx.event;
	event->send_status = job->send_status;
	cm_deliver_queue(id, event);
}

/* Returns whether the step stands. */
static bool step(struct cm_id *id, struct cm_job *job)
{
	const struct cm_conn was = id->conn;

	decide(id, job);
	job->error = job->fx.error;
	if (job->error || job->dry_run || !carry_out(id, job)) {
		id->conn = was;
		return false;
	}
	follow(id, job, &was);
	cm_record_step(id, job, was.state);
	if (job->fx.event)
		raise_event(id, job);
	return true;
}

static noinline void step_in_window(struct cm_id *id, struct cm_job *job,
				    struct cm_peer *peer)
{
	bool waited = cm_conn_awaits_slot(&id->conn);
	struct cm_window was;

	spin_lock(&peer->lock);
	was = peer->window;
	job->in.window = &peer->window;
	if (!step(id, job))
		peer->window = was;
	else if (waited || peer->window.nr_held)
		cm_peer_update_lanes(peer, id, waited);
	job->in.window = NULL;
	spin_unlock(&peer->lock);
}

/* Leaves the result in job->error. */
static void run_locked(struct cm_id *id, struct cm_job *job)
{
	/* An unanswered request is in the window of the path that it has. */
	struct cm_path *path = cm_conn_awaits_answer(&id->conn) ? &id->path :
								  path_of(id, job);

	if (path->peer && cm_step_uses_window(&id->conn, job->in.type))
		step_in_window(id, job, path->peer);
	else
		step(id, job);
}

/*
 * Gives one input to an id. Any context. Returns the protocol's refusal, which
 * is also in job->fx, or the error that kept a message from being sent.
 */
int cm_id_run(struct cm_id *id, struct cm_job *job)
{
	unsigned long flags;
	int err;

	/* The MAD layer's worker must not wait for a driver: it refills the receive queue. */
	job->may_address = id->dev && !job->pkt && cm_buffer_may_address(id->dev);
	for (;;) {
		spin_lock_irqsave(&id->lock, flags);
		run_locked(id, job);
		spin_unlock_irqrestore(&id->lock, flags);
		if (!job->needs_handle)
			break;

		/* The id may move on meanwhile, so we will decide again. */
		job->needs_handle = false;
		err = cm_buffer_address(job->buf, false);
		if (err) {
			cm_buffer_put(job->buf);
			job->buf = ERR_PTR(err);
		}
	}
	if (!IS_ERR_OR_NULL(job->buf))
		cm_buffer_put(job->buf);
	return job->error;
}

/* cm_id_run() for an input that brings at most a message to send */
int cm_id_input(struct cm_id *id, enum cm_input_type type,
		const struct cm_msg *draft)
{
	struct cm_job job = { .in = { .type = type, .msg = draft } };

	return cm_id_run(id, &job);
}

/* Says whether the input would be taken, without giving it. */
bool cm_id_accepts(struct cm_id *id, enum cm_input_type type,
		   const struct cm_msg *draft)
{
	struct cm_job job = { .in = { .type = type, .msg = draft }, .dry_run = true };

	return !cm_id_run(id, &job);
}

/* Holds no reference: an id's timer is stopped before the last one goes. */
void cm_id_timer(struct timer_list *timer)
{
	struct cm_id *id = from_timer(id, timer, timer);
	struct cm_job job = {
		.in.type = CM_IN_TIMER,
		.send_status = IB_WC_RESP_TIMEOUT_ERR,
	};
	unsigned long flags;

	spin_lock_irqsave(&id->lock, flags);
	/* If this is the cap on a connect, it is not the peer's fault. */
	if ((id->request_posted || id->queue) && cm_tx_note_stuck(id->path.port)) {
		job.blame = CM_CAUSE_SEND_FAILED;
		job.blamed_error = -EBUSY;
	}
	run_locked(id, &job);
	if (job.error == -ENOMEM)
		mod_timer(timer, jiffies + NO_MEMORY_DELAY);
	spin_unlock_irqrestore(&id->lock, flags);
}

/* A copy of the request has ended. Without memory for an error event, the repeats go on. */
void cm_id_note_copy(struct cm_id *id, enum ib_wc_status status)
{
	struct cm_job job = {
		.in.type = status == IB_WC_SUCCESS ? CM_IN_SENT_LATE : CM_IN_SEND_FAILED,
		.send_status = status,
		.blamed_error = -EIO,
	};

	lockdep_assert_held(&id->lock);

	run_locked(id, &job);
}
