// SPDX-License-Identifier: GPL-2.0
/*
 * Received messages. They are processed right in the MAD layer's callback,
 * which all MAD users of the port share: nothing here may wait.
 */

#include <linux/random.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#include "diag/diag.h"

#define GSI_QPN		1

static struct kmem_cache *packet_slab;
static siphash_key_t source_secret;

static void free_mad(struct ib_mad_recv_wc *recv, bool own_buffer)
{
	if (own_buffer)
		cm_soft_roce_free(recv);
	else
		ib_free_recv_mad(recv);
}

/* Any context. */
void cm_packet_free(struct cm_packet *pkt)
{
	atomic_dec(&pkt->port->nr_packets);
	rdma_destroy_ah_attr(&pkt->reply);
	free_mad(pkt->recv, pkt->own_buffer);
	kmem_cache_free(packet_slab, pkt);
}

/*
 * A message may arrive on another device than its id's. Only the id's own waits
 * for its events when it is removed, so they must keep nothing of the other.
 */
void cm_packet_move(struct cm_packet *pkt, struct cm_port *port)
{
	rdma_destroy_ah_attr(&pkt->reply);
	atomic_dec(&pkt->port->nr_packets);
	atomic_inc(&port->nr_packets);
	pkt->port = port;
}

/* Counts the packet under @cause, and frees it. */
void cm_packet_drop(struct cm_packet *pkt, enum cm_cause cause)
{
	cm_packet_note(pkt, cause);
	cm_packet_free(pkt);
}

/* @answer must not point into the packet's MAD, which it replaces. */
void cm_packet_answer(struct cm_packet *pkt, const struct cm_msg *answer)
{
	memset(cm_packet_mad(pkt), 0, CM_MAD_SIZE);
	cm_msg_encode(answer, cm_packet_mad(pkt));
	pkt->answered = true;
}

/* @answer may be NULL, and is not in the packet yet. */
static void note(struct cm_packet *pkt, enum cm_cause cause,
		 const struct cm_msg *answer)
{
	cm_count_cause(pkt->port, pkt->msg.type, cause);
	pkt->duplicate = cause == CM_CAUSE_DUPLICATE;
	if (cause && !pkt->recorded)
		cm_record_packet(pkt, cause, answer);
	pkt->recorded = false;
}

/* Records that @pkt did not have its usual effect, and why. */
void cm_packet_note(struct cm_packet *pkt, enum cm_cause cause)
{
	note(pkt, cause, NULL);
}

/* No id takes @pkt. @ari goes into the REJ, if that is the answer. */
void cm_rx_refuse(struct cm_packet *pkt, enum cm_cause cause,
		  const union ib_gid *ari)
{
	struct cm_settings settings = cm_read_settings();
	struct cm_effects fx;

	cm_refuse(&pkt->msg, cause, &settings, &fx);
	note(pkt, fx.cause, fx.send ? &fx.msg : NULL);
	if (ari) {
		fx.msg.info = ari;
		fx.msg.info_len = sizeof(*ari);
	}
	if (fx.send)
		cm_packet_answer(pkt, &fx.msg);
}

/* Sends @mad to where @pkt came from. A lost answer is recovered like a lost packet. */
static void send_answer(struct cm_packet *pkt, const void *mad, enum cm_copy copy)
{
	struct cm_address to = {
		.attr = &pkt->reply,
		.pkey_index = pkt->recv->wc->pkey_index,
		.qpn = GSI_QPN,
	};
	struct cm_port *port = pkt->port;
	struct ib_mad_send_buf *buf;
	int err;

	if (cm_tx_is_full(port)) {
		cm_packet_note(pkt, CM_CAUSE_BACKLOG_FULL);
		return;
	}
	buf = cm_buffer_get(port, &to);
	if (IS_ERR(buf)) {
		cm_packet_note(pkt, CM_CAUSE_NO_MEMORY);
		return;
	}
	memcpy(buf->mad, mad, CM_MAD_SIZE);
	err = cm_tx_post(buf, NULL, copy);
	if (err) {
		cm_record_lost_send(buf, err);
		cm_buffer_discard(buf);
	}
}

/* The peer's old address may be dead. At the new one it confirms at once. */
static noinline void forward_dreq(struct cm_packet *pkt, const struct cm_msg *dreq)
{
	u8 mad[CM_MAD_SIZE] __aligned(8) = {};

	cm_msg_encode(dreq, mad);
	send_answer(pkt, mad, CM_COPY_REPEAT);
}

/*
 * If the QP of a REQ or REP is in one of our connections, the peer has lost
 * that one: we close it, reject the new, and return true.
 */
bool cm_rx_refuse_stale(struct cm_packet *pkt, u32 qpn)
{
	struct cm_id *old = cm_remote_find(CM_REMOTE_QPN, cm_msg_sender(&pkt->msg), qpn);
	struct cm_job job = { .in.type = CM_IN_STALE, .pkt = pkt };

	if (!old)
		return false;
	cm_rx_refuse(pkt, CM_CAUSE_STALE, NULL);
	cm_id_run(old, &job);
	cm_id_put(old);
	if (job.supersedes && job.fx.send == CM_SEND_REQUEST && pkt->msg.type == CM_MSG_REQ)
		forward_dreq(pkt, &job.fx.msg);
	return true;
}

/* A LAP gives only what may differ between the paths of a connection. */
static struct cm_path *path_from_lap(struct cm_packet *pkt, struct cm_id *id)
{
	struct sa_path_rec rec;

	if (pkt->port->dev != id->dev)
		return ERR_PTR(-EINVAL);
	spin_lock_irq(&id->lock);
	pkt->msg.service_id = id->conn.service_id;
	pkt->msg.pkey = id->conn.pkey;
	pkt->msg.mtu = id->conn.mtu;
	spin_unlock_irq(&id->lock);

	cm_path_rec_alternate(pkt, &rec);
	return cm_path_alloc(id->dev, &rec);
}

/* The protocol refuses a LAP without a path, if it is for this connection. */
static void run_lap(struct cm_id *id, struct cm_job *job)
{
	struct cm_path *path;

	/* Each draws an APR, and one connection can take any number. */
	if (cm_tx_is_full(job->pkt->port)) {
		job->fx.cause = CM_CAUSE_BACKLOG_FULL;
		return;
	}
	path = path_from_lap(job->pkt, id);
	if (path == ERR_PTR(-ENOMEM)) {
		job->fx.cause = CM_CAUSE_NO_MEMORY;
		return;
	}
	job->pkt->msg.alternate.present = !IS_ERR(path);
	job->alt_path = IS_ERR(path) ? NULL : path;
	job->in.digest = cm_packet_digest(job->pkt);
	cm_id_run(id, job);
	cm_path_free(job->alt_path);
}

/* Puts @id. Returns true if @pkt has become an event, and so belongs to it. */
bool cm_rx_to_id(struct cm_packet *pkt, struct cm_id *id)
{
	struct cm_job job = {
		.in = { .type = CM_IN_MESSAGE, .msg = &pkt->msg },
		.pkt = pkt,
	};

	if (pkt->msg.type == CM_MSG_LAP)
		run_lap(id, &job);
	else
		cm_id_run(id, &job);
	cm_id_put(id);
	if (!job.pkt)
		return true;

	if (job.fx.cause == CM_CAUSE_STALE)
		cm_rx_refuse_stale(pkt, job.stale_qpn);
	else
		note(pkt, job.fx.cause, job.fx.send == CM_SEND_ANSWER ? &job.fx.msg : NULL);
	return false;
}

static bool is_request(const struct cm_packet *pkt)
{
	return pkt->msg.type == CM_MSG_REQ || pkt->msg.type == CM_MSG_SIDR_REQ;
}

/* Returns true if @pkt has become an event. */
static bool dispatch(struct cm_packet *pkt)
{
	const struct cm_msg *msg = &pkt->msg;
	struct cm_id *id;

	if (is_request(pkt))
		return cm_admit(pkt);
	if (msg->type == CM_MSG_LAP && pkt->port->roce) {
		cm_packet_note(pkt, CM_CAUSE_UNSUPPORTED);
		return false;
	}

	if (cm_msg_names_sender(msg))
		id = cm_remote_find(CM_REMOTE_COMM_ID, cm_msg_sender(msg), msg->local_id);
	else
		id = cm_id_find(cm_msg_addressee(msg));
	if (id)
		return cm_rx_to_id(pkt, id);
	cm_rx_refuse(pkt, CM_CAUSE_NO_CONNECTION, NULL);
	return false;
}

/* If not, the packet is dropped, or parked until the address is known. */
static bool has_reply_address(struct cm_packet *pkt)
{
	int err = cm_reply_address(pkt);

	if (err && err != -EINPROGRESS)
		cm_packet_drop(pkt, CM_CAUSE_NO_ROUTE);
	return !err;
}

/* Consumes @pkt. A parked packet comes here a second time. */
void cm_rx_process(struct cm_packet *pkt)
{
	if (!cm_device_running(pkt->port->dev)) {
		cm_packet_free(pkt);
		return;
	}
	if (!pkt->answered) {
		if (is_request(pkt) && !has_reply_address(pkt))
			return;
		if (dispatch(pkt))
			return;
	}
	if (pkt->answered) {
		if (!has_reply_address(pkt))
			return;
		send_answer(pkt, cm_packet_mad(pkt),
			    pkt->duplicate ? CM_COPY_REPEAT : CM_COPY_FIRST);
	}
	cm_packet_free(pkt);
}

/*
 * The MAD layer reports 256 bytes even if fewer have arrived. RoCE drivers do not
 * agree on what the completion counts besides them: qedr nothing, others a frame.
 */
static size_t mad_length(const struct cm_port *port, const struct ib_wc *wc)
{
	if (port->roce && wc->byte_len >= CM_MAD_SIZE)
		return CM_MAD_SIZE;
	return wc->byte_len - min_t(u32, wc->byte_len, sizeof(struct ib_grh));
}

/*
 * What stands in for a GUID. A connection's messages may reach us on any port, and
 * a SIDR_REQ's copies on one.
 */
static u64 source_digest(const struct cm_packet *pkt)
{
	unsigned long port = pkt->msg.type == CM_MSG_SIDR_REQ ? (unsigned long)pkt->port : 0;
	const struct ib_wc *wc = pkt->recv->wc;
	union ib_gid gid = pkt->ends.remote;

	if (!pkt->port->roce && wc->wc_flags & IB_WC_GRH)
		gid = pkt->recv->recv_buf.grh->sgid;
	return siphash_4u64(be64_to_cpu(gid.global.subnet_prefix),
			    be64_to_cpu(gid.global.interface_id),
			    pkt->port->roce ? pkt->ends.vlan_id : wc->slid, port,
			    &source_secret);
}

/* Consumes @recv. */
void cm_rx_take(struct cm_port *port, struct ib_mad_recv_wc *recv, bool own_buffer)
{
	size_t len = mad_length(port, recv->wc);
	struct cm_packet *pkt;
	bool well_formed;

	pkt = kmem_cache_zalloc(packet_slab, GFP_KERNEL | __GFP_NOWARN);
	if (!pkt) {
		cm_count_cause(port, CM_MSG_TYPES, CM_CAUSE_NO_MEMORY);
		free_mad(recv, own_buffer);
		return;
	}
	atomic_inc(&port->nr_packets);
	pkt->event.pkt = pkt;
	pkt->port = port;
	pkt->recv = recv;
	pkt->own_buffer = own_buffer;

	well_formed = cm_msg_decode(&pkt->msg, cm_packet_mad(pkt), len);
	if (pkt->msg.type != CM_MSG_TYPES)
		cm_count(port, CM_RX_MSGS, pkt->msg.type);
	if (pkt->msg.type == CM_MSG_REJ)
		cm_count_reject(port, false, pkt->msg.reason);
	if (port->roce && cm_nexthop_read_ends(pkt))
		well_formed = false;
	if (!pkt->msg.ca_guid && (cm_msg_names_sender(&pkt->msg) || pkt->msg.type == CM_MSG_REP))
		pkt->msg.source = source_digest(pkt);
	if (unlikely(READ_ONCE(cm_capturing)))
		cm_capture_received(pkt, len);
	if (!well_formed)
		cm_packet_drop(pkt, CM_CAUSE_MALFORMED);
	else if (!port->roce || !cm_nexthop_keep_order(pkt))
		cm_rx_process(pkt);
}

void cm_rx_received(struct ib_mad_agent *agent, struct ib_mad_send_buf *sent,
		    struct ib_mad_recv_wc *recv)
{
	cm_rx_take(agent->context, recv, false);
}

int cm_rx_init(void)
{
	get_random_bytes(&source_secret, sizeof(source_secret));
	packet_slab = kmem_cache_create("ib_cm_packet", sizeof(struct cm_packet),
					0, 0, NULL);
	return packet_slab ? 0 : -ENOMEM;
}

void cm_rx_exit(void)
{
	kmem_cache_destroy(packet_slab);
}
