// SPDX-License-Identifier: GPL-2.0
/*
 * Runs the protocol for an id and carries out what it decides.
 *
 * The protocol steps copies of the connection and of its peer's window.
 * Everything that can fail comes next, and only then do the copies count.
 */

#include <linux/slab.h>

#include "id.h"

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

/* What a step works on, from lock() to unlock() */
struct draft {
	struct cm_conn conn;
	struct cm_window window;
	struct cm_peer *peer;		/* if it is locked as well */
	unsigned long flags;
};

static void lock_peer(struct cm_id *id, struct cm_job *job, struct draft *next)
{
	/* An unanswered request is in the window of the path that it has. */
	bool on_new_path = job->path && !cm_conn_awaits_answer(&id->conn);

	next->peer = NULL;
	if (cm_step_uses_window(&id->conn, job->in.type))
		next->peer = on_new_path ? job->path->peer : id->path.peer;
	if (next->peer)
		spin_lock(&next->peer->lock);
}

static void lock(struct cm_id *id, struct cm_job *job, struct draft *next)
	__acquires(&id->lock)
{
	spin_lock_irqsave(&id->lock, next->flags);
	lock_peer(id, job, next);
}

static void unlock(struct cm_id *id, struct draft *next)
	__releases(&id->lock)
{
	if (next->peer)
		spin_unlock(&next->peer->lock);
	spin_unlock_irqrestore(&id->lock, next->flags);
}

static struct cm_path *path_of(struct cm_id *id, struct cm_job *job)
{
	return job->path ?: &id->path;
}

static struct cm_address address_of(struct cm_id *id, struct cm_path *path)
{
	return (struct cm_address){
		.attr = &path->attr,
		.pkey_index = path->pkey_index,
		.qpn = READ_ONCE(id->pub.remote_cm_qpn),
	};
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
 * redirection), so there that is left to the administrator.
 */
static bool refuses_source(struct cm_id *id, struct cm_job *job)
{
	struct cm_packet *pkt = job->pkt;

	if (job->in.type != CM_IN_MESSAGE && job->in.type != CM_IN_STALE)
		return false;
	if (!id->path.port || from_peer(id, pkt))
		return false;
	if (job->in.type == CM_IN_MESSAGE && !cm_msg_is_for(&id->conn, &pkt->msg))
		return false;
	cm_count_cause(pkt->port, pkt->msg.type, CM_CAUSE_FOREIGN_SOURCE);
	return pkt->port->roce || id->path.port->roce ||
	       READ_ONCE(cm_strict_source);
}

/* Returns false, with only an error in job->fx, if the id is to stay as is. */
static bool decide(struct cm_id *id, struct cm_job *job, struct draft *next)
{
	static const struct cm_local no_port;
	struct cm_port *port = path_of(id, job)->port;
	bool gone = id->dev && !cm_device_running(id->dev);
	enum cm_input_type type = job->in.type;

	lockdep_assert_held(&id->lock);

	if (gone && type != CM_IN_DESTROY && type != CM_IN_LISTEN &&
	    type != CM_IN_DEVICE_GONE) {
		job->fx = (struct cm_effects){
			.error = type == CM_IN_ESTABLISH ? -ENODEV : -EINVAL,
		};
		return false;
	}

	next->conn = id->conn;
	job->in.window = next->peer ? &next->window : NULL;
	if (next->peer)
		next->window = next->peer->window;
	job->in.settings = cm_read_settings();
	job->in.may_linger &= !gone;
	job->in.now = get_jiffies_64() * TICK_NSEC;
	job->in.local = port ? &port->local : &no_port;
	cm_step(&next->conn, &job->in, &job->fx);
	if (gone && type != CM_IN_DEVICE_GONE)
		job->fx.send = CM_SEND_NOTHING;
	if (refuses_source(id, job))
		job->fx = (struct cm_effects){ .error = -EPERM };
	return !job->fx.error;
}

void cm_id_drop_request(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);

	if (id->request && !id->request_posted)
		cm_buffer_put(id->request);
	id->request = NULL;
	id->request_posted = false;
}

/* Consumes @buf, which may be an error pointer. */
static int send_message(struct cm_id *id, struct cm_job *job,
			struct ib_mad_send_buf *buf)
{
	bool keep = job->fx.send != CM_SEND_ONCE;
	bool post = job->fx.send != CM_SEND_LATER;
	int err;

	lockdep_assert_held(&id->lock);

	if (IS_ERR(buf))
		return PTR_ERR(buf);
	cm_msg_encode(&job->fx.msg, buf->mad);
	err = post ? cm_tx_post(buf, keep ? id : NULL, CM_COPY_FIRST) : 0;
	if (err) {
		cm_buffer_put(buf);
		return err;
	}
	if (keep) {
		/* A DREQ ends a LAP. */
		cm_id_drop_request(id);
		id->request = buf;
		id->request_posted = post;
	}
	return 0;
}

/* After a migration. If this fails, the next repeat tries again. */
static void readdress_request(struct cm_id *id, const struct cm_address *to)
{
	struct ib_mad_send_buf *buf = cm_buffer_get(id->path.port, to);

	if (IS_ERR(buf))
		return;
	memcpy(buf->mad, id->request->mad, CM_MAD_SIZE);
	cm_id_drop_request(id);
	id->request = buf;
}

/* A copy that is still in the send queue stands for the repeat. */
static void post_kept(struct cm_id *id, enum cm_copy copy)
{
	struct cm_address to = address_of(id, &id->path);

	if (id->conn.rearms && !cm_buffer_goes_to(id->request, &to))
		readdress_request(id, &to);
	if (id->request_posted)
		cm_tx_note_stuck(id->path.port);
	else
		id->request_posted = !cm_tx_post(id->request, id, copy);
}

/* Only swaps: the consumer may still be using an old path's GID entry. */
static void update_paths(struct cm_id *id, struct cm_job *job)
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

static void adopt(struct cm_id *id, struct cm_job *job, struct draft *draft)
{
	bool lingered = id->conn.state == CM_LINGERING;
	const struct cm_conn *next = &draft->conn;

	lockdep_assert_held(&id->lock);

	if (draft->peer)
		cm_peer_update(draft->peer, &draft->window, id, next);
	if (next->deadline != id->conn.deadline || job->in.type == CM_IN_TIMER)
		update_timer(id, next->deadline, job->in.now);
	if (next->saved != id->conn.saved) {
		kfree(id->conn.saved);
		job->saved = NULL;
	}
	if (id->request && !cm_conn_awaits_answer(next))
		cm_id_drop_request(id);
	if (id->claimed && !cm_conn_knows_peer(next))
		cm_remote_release(id, &job->fx);
	if (id->suitor && !cm_conn_seeks_peer(next))
		cm_suitor_remove(id);
	if (job->suitor) {
		cm_suitor_add(id, job->suitor);
		job->suitor = NULL;
	}
	id->conn = *next;
	update_paths(id, job);
	update_public(id);
	if (!lingered && next->state == CM_LINGERING)
		cm_linger_begin(id);
	else if (lingered && next->state != CM_LINGERING)
		cm_linger_end(id);
}

/* @buf is consumed. It is NULL unless the step sends a new message. */
static int carry_out(struct cm_id *id, struct cm_job *job, struct draft *draft,
		     struct ib_mad_send_buf *buf)
{
	struct cm_conn *next = &draft->conn;
	struct cm_effects *fx = &job->fx;
	struct cm_event *event = NULL;
	int err = 0;

	lockdep_assert_held(&id->lock);

	/* A step does at most one of these, so there is nothing to undo. */
	if (buf) {
		err = send_message(id, job, buf);
		if (err && !cm_step_unsent(next, &job->in, fx))
			return err;
	} else if (fx->send == CM_SEND_REPEAT) {
		post_kept(id, CM_COPY_REPEAT);
	} else if (fx->send == CM_SEND_HELD) {
		post_kept(id, CM_COPY_RELEASED);
	} else if (fx->send == CM_SEND_ANSWER) {
		/* Now, because the saved private data may go once we unlock. */
		cm_packet_answer(job->pkt, &fx->msg);
	} else if (!id->claimed && cm_conn_knows_peer(next)) {
		fx->cause = cm_remote_claim(id, next);
		job->stale_qpn = next->remote_qpn;
		if (fx->cause)
			return -EEXIST;
	} else if (fx->event && !job->pkt) {
		event = cm_event_alloc();
		if (!event)
			return -ENOMEM;
	}

	adopt(id, job, draft);
	if (fx->event) {
		event = event ?: &job->pkt->event;
		job->pkt = NULL;
		event->type = fx->event;
		event->send_status = job->send_status;
		cm_deliver_queue(id, event);
	}
	return err;
}

static void put_buffer(struct ib_mad_send_buf *buf)
{
	if (!IS_ERR_OR_NULL(buf))
		cm_buffer_put(buf);
}

/*
 * Gives one input to an id. Any context. Returns the protocol's refusal, which
 * is also in job->fx, or the error that kept a message from being sent.
 */
int cm_id_run(struct cm_id *id, struct cm_job *job)
{
	bool may_address = cm_buffer_may_address();
	struct ib_mad_send_buf *buf = NULL;
	struct draft next;
	int err;

	lock(id, job, &next);
	while (decide(id, job, &next) && sends_new_message(&job->fx)) {
		struct cm_path *path = path_of(id, job);
		struct cm_address to = address_of(id, path);

		if (IS_ERR(buf) || (buf && cm_buffer_goes_to(buf, &to)))
			break;
		put_buffer(buf);
		buf = cm_buffer_get(path->port, &to);
		/* Address handles are scarce, so a held request has none yet. */
		if (IS_ERR(buf) || buf->ah || !may_address ||
		    job->fx.send == CM_SEND_LATER)
			break;

		/* The id may move on meanwhile, so we will decide again. */
		unlock(id, &next);
		err = cm_buffer_address(buf);
		if (err) {
			cm_buffer_put(buf);
			buf = ERR_PTR(err);
		}
		lock(id, job, &next);
	}
	if (!sends_new_message(&job->fx)) {
		put_buffer(buf);
		buf = NULL;
	}
	err = job->fx.error ?: carry_out(id, job, &next, buf);
	unlock(id, &next);
	return err;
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
	struct cm_job job = { .in = { .type = type, .msg = draft } };
	struct draft next;
	bool accepts;

	lock(id, &job, &next);
	accepts = decide(id, &job, &next);
	unlock(id, &next);
	return accepts;
}

/* Holds no reference: an id's timer is stopped before the last one goes. */
void cm_id_timer(struct timer_list *timer)
{
	struct cm_id *id = from_timer(id, timer, timer);
	struct cm_job job = {
		.in.type = CM_IN_TIMER,
		.send_status = IB_WC_RESP_TIMEOUT_ERR,
	};
	struct draft next;

	lock(id, &job, &next);
	if (decide(id, &job, &next) && carry_out(id, &job, &next, NULL))
		mod_timer(timer, jiffies + NO_MEMORY_DELAY);
	unlock(id, &next);
}

/* Without memory for the event, the repeats go on. */
static noinline void fail_request(struct cm_id *id, enum ib_wc_status status)
{
	struct cm_job job = { .in.type = CM_IN_SEND_FAILED, .send_status = status };
	struct draft next;

	lock_peer(id, &job, &next);
	if (decide(id, &job, &next))
		carry_out(id, &job, &next, NULL);
	if (next.peer)
		spin_unlock(&next.peer->lock);
}

/* A copy of a request has left the send queue. Its exchange may be long over. */
void cm_id_request_done(struct cm_id *id, struct ib_mad_send_buf *buf,
			enum ib_wc_status status)
{
	spin_lock_irq(&id->lock);
	if (buf != id->request) {
		cm_buffer_put(buf);
	} else {
		id->request_posted = false;
		if (status != IB_WC_SUCCESS)
			fail_request(id, status);
	}
	spin_unlock_irq(&id->lock);
}
