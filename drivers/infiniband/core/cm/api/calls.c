// SPDX-License-Identifier: GPL-2.0
/*
 * Each of the consumer's calls turns its arguments into one input.
 *
 * A call in the wrong state, or with more data than its message holds, gives -EINVAL and
 * neither changes nor sends anything. No call runs a handler.
 */

#include <linux/export.h>
#include <linux/slab.h>
#include <rdma/ib_cm_ext.h>

#include "compat/rdma.h"
#include "conn/engine.h"
#include "conn/owner.h"
#include "conn/p2p.h"
#include "conn/record.h"
#include "port/device.h"
#include "port/path_rec.h"

#define MRA_SERVICE_TIMEOUT	GENMASK(4, 0)

/* A length counts only with a pointer. */
#define DATA(ptr, len)	.data = (ptr), .data_len = (ptr) ? (len) : 0
#define INFO(ptr, len)	.info = (ptr), .info_len = (ptr) ? (len) : 0

/**
 * ib_create_cm_id() - Create an id to connect, listen or resolve a service with
 * @device: The device that all its messages will leave from.
 * @cm_handler: Called for each event, in process context and one at a time. If
 *	it returns non-zero, the CM destroys the id.
 * @context: Left in the id for the consumer.
 *
 * Context: Process context.
 * Return: The id, or ERR_PTR(-ENOMEM).
 */
struct ib_cm_id *ib_create_cm_id(struct ib_device *device, ib_cm_handler cm_handler, void *context)
{
	struct cm_device *dev = device ? cm_device_get(device) : NULL;
	struct cm_id *id = cm_id_create(device, dev);

	if (dev)
		cm_device_put(dev);
	if (!id)
		return ERR_PTR(-ENOMEM);
	id->pub.cm_handler = cm_handler;
	id->pub.context = context;
	cm_id_own(id);
	return &id->pub;
}
EXPORT_SYMBOL(ib_create_cm_id);

/**
 * ib_destroy_cm_id() - Destroy an id, ending whatever it was doing
 * @cm_id: An id in any state.
 *
 * The peer is sent the REJ, DREQ, DREP or SIDR_REP that the state calls for.
 * A DREQ is repeated in the background until it is answered.
 * Waits for a running handler of this id, or of this listener's requests, and for
 * its messages to leave the device, unless that has completed no send for 5 s. It
 * waits for no peer, and no handler runs after it returns.
 *
 * Context: Process context, but not the id's own handler.
 */
void ib_destroy_cm_id(struct ib_cm_id *cm_id)
{
	cm_id_destroy(to_cm_id(cm_id), 0);
}
EXPORT_SYMBOL(ib_destroy_cm_id);

/* A REQ, SIDR_REQ or LAP brings paths, which are resolved first. A LAP has no @primary. */
static int send_on_paths(struct cm_id *id, struct cm_id_input *input,
			 struct sa_path_rec *primary,
			 const struct ib_gid_attr *sgid_attr,
			 struct sa_path_rec *alternate)
{
	struct sa_path_rec *failed_path = primary;
	struct cm_device *dev = id->dev;
	struct cm_id_result result;
	int err = -EINVAL;

	if (!dev)
		return err;
	down_read(&dev->removal);
	if (cm_device_running(dev))
		err = primary ? cm_path_init(input->path, dev, primary, sgid_attr) : 0;
	if (!err && alternate) {
		failed_path = alternate;
		input->alt_path = cm_path_alloc(dev, alternate);
		err = PTR_ERR_OR_ZERO(input->alt_path);
	}
	if (!err) {
		err = cm_id_step(id, input, &result);
		cm_path_free(input->alt_path);
		if (err && !result.fx.error && primary)
			cm_record_call(id, input, primary, CM_CAUSE_SEND_FAILED, err);
	} else if (!cm_id_accepts(id, input->in.type, input->in.msg)) {
		/* A wrong state or length counts for more than a wrong path. */
		err = -EINVAL;
	} else {
		cm_record_call(id, input, failed_path, CM_CAUSE_NO_PATH, err);
	}
	if (primary)
		cm_path_release(input->path);
	up_read(&dev->removal);
	return err;
}

static enum cm_transport transport_of(enum ib_qp_type qp_type)
{
	switch (qp_type) {
	case IB_QPT_RC:
		return CM_TRANSPORT_RC;
	case IB_QPT_UC:
		return CM_TRANSPORT_UC;
	case IB_QPT_XRC_INI:
		return CM_TRANSPORT_XRC;
	default:
		return CM_TRANSPORT_UNKNOWN;
	}
}

static u16 dlid_of(struct sa_path_rec *rec)
{
	return be32_to_cpu(sa_path_get_dlid(rec));
}

static int send_req(struct cm_id *id, struct ib_cm_req_param *param, bool peer_to_peer)
{
	struct sa_path_rec *inbound = cm_routed_path(param, true);
	struct sa_path_rec *outbound = cm_routed_path(param, false);
	struct sa_path_rec *primary = param->primary_path;
	struct sa_path_rec *alternate = param->alternate_path;
	struct cm_msg req = {
		.type = CM_MSG_REQ,
		.service_id = be64_to_cpu(param->service_id),
		.qpn = param->qp_num,
		.psn = param->starting_psn,
		.transport = transport_of(param->qp_type),
		.responder_resources = param->responder_resources,
		.initiator_depth = param->initiator_depth,
		.local_timeout = param->local_cm_response_timeout,
		.remote_timeout = param->remote_cm_response_timeout,
		.max_retries = param->max_cm_retries,
		.retry_count = param->retry_count,
		.rnr_retry_count = param->rnr_retry_count,
		.flow_control = param->flow_control,
		.srq = param->srq,
		.vendor_id = param->ece.vendor_id,
		.attr_mod = param->ece.attr_mod,
		DATA(param->private_data, param->private_data_len),
	};
	struct cm_path path = {};
	struct cm_id_input input = {
		.in.type = CM_IN_SEND_REQ,
		.in.msg = &req,
		.in.peer_to_peer = peer_to_peer,
		.path = &path,
	};
	int err;

	if (!primary || req.transport == CM_TRANSPORT_UNKNOWN)
		return -EINVAL;
	req.pkey = be16_to_cpu(primary->pkey);
	req.mtu = primary->mtu;
	cm_path_rec_to_wire(primary, &req.primary);
	if (alternate) {
		if (alternate->pkey != primary->pkey ||
		    alternate->mtu != primary->mtu)
			return -EINVAL;
		cm_path_rec_to_wire(alternate, &req.alternate);
	}

	/* Through a router, data may use other LIDs than CM messages do. */
	if (inbound && !req.primary.subnet_local)
		req.primary.local_lid = dlid_of(inbound);
	if (outbound)
		path.data_dlid = dlid_of(outbound);

	if (peer_to_peer) {
		input.p2p = cm_p2p_alloc(id, &req);
		if (!input.p2p)
			return -ENOMEM;
	}
	err = send_on_paths(id, &input, primary, param->ppath_sgid_attr, alternate);
	kfree(input.p2p);
	return err;
}

/**
 * ib_send_cm_req() - Ask for a connection
 * @cm_id: An idle id. It may have been used before.
 * @param: The paths, the QP (RC, UC or XRC_INI) and up to 92 bytes of private
 *	data. An alternate path must have the primary one's P_Key and MTU.
 *
 * The REQ is repeated until REP_RECEIVED, REJ_RECEIVED or REQ_ERROR.
 *
 * Context: Process context.
 * Return: 0, -ENOENT if the port lacks the P_Key, -EINVAL if no port of the
 * id's device has the source GID or @param is invalid, or an error from sending.
 */
int ib_send_cm_req(struct ib_cm_id *cm_id, struct ib_cm_req_param *param)
{
	return send_req(to_cm_id(cm_id), param, false);
}
EXPORT_SYMBOL(ib_send_cm_req);

/**
 * ib_send_cm_peer_req() - Connect to a peer that makes the same call
 * @cm_id: An idle id.
 * @param: As for ib_send_cm_req(). Both sides name the same service and
 *	partition, and each the other's GID.
 *
 * Neither side needs a listener, and either may call first. The one with the
 * larger CA GUID, or on one CA the larger QPN, goes on as after
 * ib_send_cm_req(). The other gets REQ_RECEIVED on @cm_id, which is also its
 * listen_id, and answers as a passive side does. If the peer does not call
 * before the retries end, the event is REQ_ERROR.
 *
 * Context: Process context.
 * Return: As ib_send_cm_req().
 */
int ib_send_cm_peer_req(struct ib_cm_id *cm_id, struct ib_cm_req_param *param)
{
	return send_req(to_cm_id(cm_id), param, true);
}
EXPORT_SYMBOL_GPL(ib_send_cm_peer_req);

/**
 * ib_send_cm_rep() - Accept a REQ
 * @cm_id: The id that got REQ_RECEIVED.
 * @param: The QP and up to 196 bytes of private data.
 *
 * The REP is repeated until RTU_RECEIVED, USER_ESTABLISHED, DREQ_RECEIVED,
 * REJ_RECEIVED or REP_ERROR.
 *
 * Context: Any.
 * Return: 0, -EINVAL, or an error from sending, which leaves the id as it was.
 */
int ib_send_cm_rep(struct ib_cm_id *cm_id, struct ib_cm_rep_param *param)
{
	struct cm_msg rep = {
		.type = CM_MSG_REP,
		.qpn = param->qp_num,
		.psn = param->starting_psn,
		.responder_resources = param->responder_resources,
		.initiator_depth = param->initiator_depth,
		.failover = param->failover_accepted,
		.flow_control = param->flow_control,
		.rnr_retry_count = param->rnr_retry_count,
		.srq = param->srq,
		.vendor_id = param->ece.vendor_id,
		.attr_mod = param->ece.attr_mod,
		DATA(param->private_data, param->private_data_len),
	};

	cm_id_own_by_caller(to_cm_id(cm_id));
	return cm_id_call(to_cm_id(cm_id), CM_IN_SEND_REP, &rep);
}
EXPORT_SYMBOL(ib_send_cm_rep);

static struct cm_saved *save_data(const struct cm_msg *msg)
{
	struct cm_saved *saved;

	saved = kmalloc(struct_size(saved, bytes, msg->data_len + msg->info_len), GFP_ATOMIC);
	if (!saved)
		return NULL;
	saved->data_len = msg->data_len;
	saved->info_len = msg->info_len;
	memcpy(saved->bytes, msg->data, msg->data_len);
	memcpy(saved->bytes + msg->data_len, msg->info, msg->info_len);
	return saved;
}

/* The id keeps the data of an MRA, RTU, DREP or APR, to answer duplicates with. */
static int send_and_save(struct ib_cm_id *cm_id, enum cm_input_type type,
			 const struct cm_msg *msg, bool delay)
{
	struct cm_id_input input = { .in = { .type = type, .msg = msg, .delay = delay } };
	struct cm_id_result result;
	int err;

	if (msg->data_len || msg->info_len) {
		input.saved = save_data(msg);
		if (!input.saved)
			return -ENOMEM;
		input.in.saved = input.saved;
	}
	err = cm_id_step(to_cm_id(cm_id), &input, &result);
	kfree(input.saved);
	return err;
}

/**
 * ib_send_cm_rtu() - Accept a REP, which establishes the connection
 * @cm_id: The id that got REP_RECEIVED. No event follows.
 * @private_data: NULL, or up to 224 bytes.
 * @private_data_len: Their number.
 *
 * Context: Any.
 * Return: 0, -EINVAL, or an error from sending, which leaves the id as it was.
 */
int ib_send_cm_rtu(struct ib_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	struct cm_msg rtu = {
		.type = CM_MSG_RTU,
		DATA(private_data, private_data_len),
	};

	return send_and_save(cm_id, CM_IN_SEND_RTU, &rtu, false);
}
EXPORT_SYMBOL(ib_send_cm_rtu);

/**
 * ib_send_cm_mra() - Ask the peer to wait longer for an answer
 * @cm_id: An id with an unanswered REQ, REP or LAP, and no MRA for it yet.
 * @service_timeout: How long, as an exponent. With IB_CM_MRA_FLAG_DELAY the MRA
 *	is sent only when the peer repeats its message.
 * @private_data: NULL, or up to 222 bytes.
 * @private_data_len: Their number.
 *
 * Context: Any.
 * Return: 0, -EINVAL, or an error from sending, which leaves the id as it was.
 */
int ib_send_cm_mra(struct ib_cm_id *cm_id, u8 service_timeout,
		   const void *private_data, u8 private_data_len)
{
	struct cm_msg mra = {
		.type = CM_MSG_MRA,
		.service_timeout = service_timeout & MRA_SERVICE_TIMEOUT,
		DATA(private_data, private_data_len),
	};

	return send_and_save(cm_id, CM_IN_SEND_MRA, &mra, service_timeout & IB_CM_MRA_FLAG_DELAY);
}
EXPORT_SYMBOL(ib_send_cm_mra);

/**
 * ib_send_cm_rej() - Refuse or withdraw from a connection
 * @cm_id: An id that has sent or received a REQ, and is not established yet.
 * @reason: What the peer is told.
 * @ari: NULL, or up to 72 bytes of additional reject information.
 * @ari_length: Their number.
 * @private_data: NULL, or up to 148 bytes.
 * @private_data_len: Their number.
 *
 * The id becomes idle, through timewait if it has sent a REP.
 *
 * Context: Any.
 * Return: 0, -EINVAL, or an error from sending; then the id moves on anyway.
 */
int ib_send_cm_rej(struct ib_cm_id *cm_id, enum ib_cm_rej_reason reason,
		   void *ari, u8 ari_length, const void *private_data,
		   u8 private_data_len)
{
	struct cm_msg rej = {
		.type = CM_MSG_REJ,
		.reason = reason,
		INFO(ari, ari_length),
		DATA(private_data, private_data_len),
	};
	struct cm_id *id = to_cm_id(cm_id);
	/* Pairs with the release in set_filter(). */
	struct cm_event_filter *filter = smp_load_acquire(&id->filter);
	int err;

	cm_id_own_by_caller(id);
	err = cm_id_call(id, CM_IN_SEND_REJ, &rej);
	if (!err && filter)
		filter->rejected(id);
	return err;
}
EXPORT_SYMBOL(ib_send_cm_rej);

/**
 * ib_send_cm_dreq() - Disconnect
 * @cm_id: An established id.
 * @private_data: NULL, or up to 220 bytes.
 * @private_data_len: Their number.
 *
 * The DREQ is repeated until DREP_RECEIVED, DREQ_RECEIVED, REJ_RECEIVED or
 * DREQ_ERROR.
 *
 * Context: Any.
 * Return: 0, -EINVAL, or an error from sending; then the id is in timewait.
 */
int ib_send_cm_dreq(struct ib_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	struct cm_msg dreq = {
		.type = CM_MSG_DREQ,
		DATA(private_data, private_data_len),
	};

	return cm_id_call(to_cm_id(cm_id), CM_IN_SEND_DREQ, &dreq);
}
EXPORT_SYMBOL(ib_send_cm_dreq);

/**
 * ib_send_cm_drep() - Confirm a disconnection
 * @cm_id: The id that got DREQ_RECEIVED. TIMEWAIT_EXIT follows.
 * @private_data: NULL, or up to 224 bytes.
 * @private_data_len: Their number.
 *
 * Context: Any.
 * Return: 0, -EINVAL, -ENOMEM if the private data cannot be kept, or an error
 * from sending; after the last the id is in timewait anyway.
 */
int ib_send_cm_drep(struct ib_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	struct cm_msg drep = {
		.type = CM_MSG_DREP,
		DATA(private_data, private_data_len),
	};

	return send_and_save(cm_id, CM_IN_SEND_DREP, &drep, false);
}
EXPORT_SYMBOL(ib_send_cm_drep);

/**
 * ib_send_cm_sidr_req() - Ask for the QP and Q_Key of a datagram service
 * @cm_id: An idle id.
 * @param: The path, the service and up to 216 bytes of private data. A timeout
 *	of 0 means 4096 ms.
 *
 * The SIDR_REQ is repeated until SIDR_REP_RECEIVED or SIDR_REQ_ERROR.
 *
 * Context: Process context.
 * Return: As ib_send_cm_req().
 */
int ib_send_cm_sidr_req(struct ib_cm_id *cm_id, struct ib_cm_sidr_req_param *param)
{
	struct cm_msg req = {
		.type = CM_MSG_SIDR_REQ,
		.service_id = be64_to_cpu(param->service_id),
		.max_retries = param->max_cm_retries,
		DATA(param->private_data, param->private_data_len),
	};
	struct cm_path path = {};
	struct cm_id_input input = {
		.in.type = CM_IN_SEND_SIDR_REQ,
		.in.msg = &req,
		.in.timeout_ms = min_t(unsigned long, param->timeout_ms, INT_MAX),
		.path = &path,
	};

	if (!param->path)
		return -EINVAL;
	req.pkey = be16_to_cpu(param->path->pkey);
	return send_on_paths(to_cm_id(cm_id), &input, param->path, param->sgid_attr, NULL);
}
EXPORT_SYMBOL(ib_send_cm_sidr_req);

/**
 * ib_send_cm_sidr_rep() - Answer a SIDR_REQ
 * @cm_id: The id that got SIDR_REQ_RECEIVED. It becomes idle.
 * @param: The answer, with up to 72 bytes of information and 136 of private
 *	data.
 *
 * Context: Any.
 * Return: 0, -EINVAL, or an error from sending, which leaves the id as it was.
 */
int ib_send_cm_sidr_rep(struct ib_cm_id *cm_id, struct ib_cm_sidr_rep_param *param)
{
	struct cm_msg rep = {
		.type = CM_MSG_SIDR_REP,
		.reason = param->status,
		.qpn = param->qp_num,
		.qkey = param->qkey,
		.vendor_id = param->ece.vendor_id,
		.attr_mod = param->ece.attr_mod,
		INFO(param->info, param->info_length),
		DATA(param->private_data, param->private_data_len),
	};

	return cm_id_call(to_cm_id(cm_id), CM_IN_SEND_SIDR_REP, &rep);
}
EXPORT_SYMBOL(ib_send_cm_sidr_rep);

/**
 * ib_send_cm_lap() - Propose a new alternate path
 * @cm_id: An established id, active or passive, with no LAP under way.
 * @alternate_path: From a port of the id's device, in the connection's partition
 *	and with at least its MTU.
 * @private_data: NULL, or up to 168 bytes.
 * @private_data_len: Their number.
 *
 * The LAP is repeated until APR_RECEIVED or LAP_ERROR, or until the connection
 * ends. The old alternate stays unless the APR says success. If it does, give the
 * QP what ib_cm_init_qp_attr() then has for RTS. Of two LAPs that cross, the
 * passive side's is answered with IB_CM_APR_REJECT and the other goes ahead.
 *
 * Context: Process context.
 * Return: As ib_send_cm_req(), or -EOPNOTSUPP for a RoCE path.
 */
int ib_send_cm_lap(struct ib_cm_id *cm_id, struct sa_path_rec *alternate_path,
		   const void *private_data, u8 private_data_len)
{
	struct cm_msg lap = {
		.type = CM_MSG_LAP,
		DATA(private_data, private_data_len),
	};
	struct cm_id_input input = { .in = { .type = CM_IN_SEND_LAP, .msg = &lap } };

	if (!alternate_path)
		return -EINVAL;
	if (sa_path_is_roce(alternate_path))
		return -EOPNOTSUPP;
	lap.pkey = be16_to_cpu(alternate_path->pkey);
	lap.mtu = alternate_path->mtu;
	cm_path_rec_to_wire(alternate_path, &lap.alternate);
	return send_on_paths(to_cm_id(cm_id), &input, NULL, NULL, alternate_path);
}
EXPORT_SYMBOL_GPL(ib_send_cm_lap);

/**
 * ib_send_cm_apr() - Answer a LAP
 * @cm_id: The id that got LAP_RECEIVED.
 * @status: With IB_CM_APR_SUCCESS the proposed path replaces the alternate. Give
 *	the QP what ib_cm_init_qp_attr() has for RTS first.
 * @info: NULL, or up to 72 bytes of additional information.
 * @info_length: Their number.
 * @private_data: NULL, or up to 148 bytes.
 * @private_data_len: Their number.
 *
 * Context: Any.
 * Return: 0, -EINVAL, or an error from sending, which leaves the id as it was.
 */
int ib_send_cm_apr(struct ib_cm_id *cm_id, enum ib_cm_apr_status status,
		   const void *info, u8 info_length, const void *private_data,
		   u8 private_data_len)
{
	struct cm_msg apr = {
		.type = CM_MSG_APR,
		.reason = status,
		INFO(info, info_length),
		DATA(private_data, private_data_len),
	};

	if (status > IB_CM_APR_INVALID_SL)
		return -EINVAL;
	return send_and_save(cm_id, CM_IN_SEND_APR, &apr, false);
}
EXPORT_SYMBOL_GPL(ib_send_cm_apr);

/**
 * ib_cm_notify() - Pass on an event of the connection's QP
 * @cm_id: The connection.
 * @event: IB_EVENT_COMM_EST if data has overtaken the RTU; USER_ESTABLISHED
 *	follows. IB_EVENT_PATH_MIG if the QP has moved to the alternate path; CM
 *	messages then take that path too.
 *
 * Context: Any, including hard interrupts.
 * Return: 0, -EISCONN if the RTU came first after all, -ENODEV if the device has
 * gone, -ENOMEM, or -EINVAL for another event or state, or no alternate path.
 */
int ib_cm_notify(struct ib_cm_id *cm_id, enum ib_event_type event)
{
	switch (event) {
	case IB_EVENT_COMM_EST:
		return cm_id_call(to_cm_id(cm_id), CM_IN_ESTABLISH, NULL);
	case IB_EVENT_PATH_MIG:
		return cm_id_call(to_cm_id(cm_id), CM_IN_MIGRATE, NULL);
	default:
		return -EINVAL;
	}
}
EXPORT_SYMBOL(ib_cm_notify);
