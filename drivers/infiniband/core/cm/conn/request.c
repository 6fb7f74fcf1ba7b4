// SPDX-License-Identifier: GPL-2.0
/*
 * An id keeps the buffer of its unanswered request, and with it the address handle, so a
 * repeat needs nothing that can fail. A lingering id keeps only the bytes.
 */

#include "engine.h"
#include "linger.h"
#include "port/device.h"
#include "port/gid.h"
#include "port/queue.h"
#include "request.h"

/* A copy that leaves sooner is not worth a step. */
#define LATE_NS		(10 * NSEC_PER_MSEC)

struct cm_address cm_id_address(const struct cm_id *id, const struct cm_path *path)
{
	return (struct cm_address){
		.attr = &path->attr,
		.pkey_index = path->pkey_index,
		.qpn = READ_ONCE(id->pub.remote_cm_qpn),
	};
}

/* A copy that is posted is left to its completion. */
void cm_request_drop_buffer(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);

	if (id->request && !id->request_posted)
		cm_buffer_put(id->request);
	id->request = NULL;
	id->request_posted = false;
}

/* No further copy goes, so none can overtake the id's next message. */
void cm_request_end(struct cm_id *id)
{
	cm_queue_remove(&id->sender);
	cm_request_drop_buffer(id);
}

/* The first copy has just been posted. Without its fence the window only stays open. */
static void post_fence(struct cm_id *id)
{
	struct ib_mad_send_buf *buf;
	struct cm_msg fence;

	if (!id->conn.retry.fence_ahead)
		return;
	buf = cm_buffer_get_like(id->request);
	if (IS_ERR(buf))
		return;
	cm_make_fence(id->conn.local_id, id->conn.retry.first_number, &fence);
	cm_msg_encode(&fence, buf->mad);
	if (cm_tx_post(buf, &id->sender, CM_COPY_FIRST))
		cm_buffer_put(buf);
}

/* @buf becomes the id's request, and is sent unless it is held. On error the caller keeps it. */
int cm_request_start(struct cm_id *id, struct ib_mad_send_buf *buf)
{
	struct cm_port *port = cm_buffer_ah(buf)->port;
	int err;

	cm_request_end(id);
	id->request = buf;
	if (cm_conn_awaits_slot(&id->conn))
		return 0;
	if (BIT(id->conn.state) & S_PACED && cm_queue_is_busy(port, CM_QUEUE_FIRSTS)) {
		cm_queue_add(port, CM_QUEUE_FIRSTS, &id->sender);
		return 0;
	}
	err = cm_tx_post(buf, &id->sender, CM_COPY_FIRST);
	if (err) {
		id->request = NULL;
		return err;
	}
	id->request_posted = true;
	post_fence(id);
	return 0;
}

/* Returns false if an earlier copy has yet to leave, and stands for this one. */
bool cm_request_queue(struct cm_id *id, enum cm_copy_kind copy)
{
	bool lingers = id->conn.state == CM_LINGERING;
	struct cm_port *port = id->path.port;
	enum cm_queue_kind kind;

	lockdep_assert_held(&id->lock);

	if (cm_request_is_pending(id) || (lingers && atomic_read(&id->sender.nr_sends))) {
		cm_tx_note_stuck(port);
		return false;
	}
	if (copy == CM_COPY_FIRST)
		kind = CM_QUEUE_FIRSTS;
	else
		kind = lingers ? CM_QUEUE_UNADDRESSED : CM_QUEUE_REPEATS;
	cm_queue_add(port, kind, &id->sender);
	return true;
}

static struct ib_mad_send_buf *probe_buffer(struct cm_id *id)
{
	struct cm_address to = cm_id_address(id, &id->path);

	if (id->conn.state == CM_LINGERING)
		return cm_linger_buffer(id);
	if (id->request)
		return cm_buffer_get_like(id->request);
	if (cm_gid_is_deleted(id->path.port, to.attr) || cm_path_would_displace(&id->path))
		return NULL;
	return cm_buffer_get(id->path.port, &to);
}

/* A probe goes where the request does, if there is one. If it cannot, it counts as lost. */
void cm_request_probe(struct cm_id *id, struct cm_effects *fx)
{
	struct ib_mad_send_buf *buf;

	lockdep_assert_held(&id->lock);

	buf = cm_tx_is_full(id->path.port) ? NULL : probe_buffer(id);
	if (IS_ERR_OR_NULL(buf))
		return;
	memset(buf->mad, 0, CM_MAD_SIZE);
	if (fx->send == CM_SEND_PROBE && fx->msg.type == CM_MSG_REQ)
		cm_path_to_wire(&id->path, &fx->msg.primary);
	if (fx->send == CM_SEND_QUERY)
		cm_make_query(id->request->mad, buf->mad);
	else
		cm_msg_encode(&fx->msg, buf->mad);
	/* Like any extra copy, it goes through the worker, which looks for a route. */
	buf->ah = NULL;
	cm_tx_post(buf, NULL, fx->send == CM_SEND_QUERY ? CM_COPY_EXTRA : CM_COPY_FIRST);
}

/*
 * The kept request needs a new buffer after a path migration. A copy that is stuck on the
 * old path then holds up no other. If this fails, the next repeat tries again.
 */
void cm_request_readdress(struct cm_id *id)
{
	struct cm_address to = cm_id_address(id, &id->path);
	struct ib_mad_send_buf *buf;

	lockdep_assert_held(&id->lock);
	if (cm_buffer_goes_to(id->request, &to))
		return;
	buf = cm_buffer_get(id->path.port, &to);
	if (IS_ERR(buf))
		return;
	memcpy(buf->mad, id->request->mad, CM_MAD_SIZE);
	cm_request_end(id);
	id->request = buf;
}

/* Returns the buffer for a copy, or NULL if there can be none this time. */
static struct ib_mad_send_buf *take_buffer(struct cm_id *id)
{
	if (id->conn.state == CM_LINGERING)
		return cm_linger_buffer(id);
	if (WARN_ON_ONCE(!id->request))
		return NULL;
	if (id->conn.rearms)
		cm_request_readdress(id);
	id->request_posted = true;
	return id->request;
}

void cm_request_send_copy(struct cm_sender *sender, struct cm_port *queue_port,
			  enum cm_queue_kind kind)
{
	enum cm_copy_kind copy = kind == CM_QUEUE_FIRSTS ? CM_COPY_FIRST : CM_COPY_REPEAT;
	struct cm_id *id = cm_sender_id(sender);
	struct ib_mad_send_buf *buf = NULL;
	struct cm_port *port;
	enum cm_msg_type type;
	unsigned long flags;
	bool extra;
	int err = 0;

	spin_lock_irqsave(&id->lock, flags);
	if (cm_queue_take(queue_port, kind, sender))
		buf = take_buffer(id);
	if (!buf)
		goto unlock;
	port = cm_buffer_ah(buf)->port;
	type = cm_mad_type(buf->mad);
	/* After a migration the queue may be the other port's. */
	cm_tx_begin(buf, sender, port == queue_port ? kind : CM_QUEUE_NONE);

	extra = buf != id->request || cm_conn_sent_extra(&id->conn);
	if (copy == CM_COPY_REPEAT && (extra || !buf->ah)) {
		spin_unlock_irqrestore(&id->lock, flags);
		err = cm_tx_prepare(buf, extra);
		spin_lock_irqsave(&id->lock, flags);
		if (!err && buf != id->request && id->conn.state != CM_LINGERING)
			err = CM_TX_LOST;
	}
	err = err ?: cm_tx_submit(buf);
	if (!err)
		cm_tx_count(port, type, copy);
	if (!err && copy == CM_COPY_FIRST)
		post_fence(id);
unlock:
	spin_unlock_irqrestore(&id->lock, flags);
	if (err)
		cm_tx_abort(buf, err);
}

/*
 * The failure of an extra copy must not end the request. But a device that fails a
 * closing's copy is not given another.
 */
bool cm_request_send_done(struct cm_sender *sender, struct ib_mad_send_buf *buf,
			  enum ib_wc_status status)
{
	struct cm_id *id = cm_sender_id(sender);
	unsigned long flags;
	bool kept, fatal;

	spin_lock_irqsave(&id->lock, flags);
	kept = buf == id->request;
	if (kept)
		id->request_posted = false;
	fatal = kept ? !cm_conn_sent_extra(&id->conn) :
		       id->conn.state == CM_LINGERING && status != IB_WC_GENERAL_ERR;
	if (status != IB_WC_SUCCESS && fatal)
		cm_id_notify_locked(id, CM_IN_SEND_FAILED, status);
	else if (status == IB_WC_SUCCESS && kept &&
		 ktime_get_ns() - id->conn.retry.sent_at > LATE_NS)
		cm_id_notify_locked(id, CM_IN_SENT_LATE, status);
	spin_unlock_irqrestore(&id->lock, flags);
	return kept;
}

int cm_request_slot_released(struct cm_sender *sender)
{
	return cm_id_call(cm_sender_id(sender), CM_IN_RELEASE, NULL);
}
