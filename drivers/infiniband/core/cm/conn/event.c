// SPDX-License-Identifier: GPL-2.0
/* A consumer sees the protocol through its id's public state and struct ib_cm_event. */

#include <linux/slab.h>

#include "event.h"
#include "listen.h"
#include "port/device.h"
#include "port/path_rec.h"

/* The protocol cannot include the kernel's header, so it has its own copy of these values. */
#define EQUAL(a, b)	((int)(a) == (int)(b))
#define SAME(name)	EQUAL(CM_##name, IB_CM_##name)
#define SAME_LAP(name)	(CM_##name - CM_LAP_SENT == IB_CM_##name - IB_CM_LAP_SENT)
static_assert(SAME(IDLE) && SAME(LISTEN) && SAME(REQ_SENT) && SAME(REQ_RCVD) &&
	      SAME(MRA_REQ_SENT) && SAME(MRA_REQ_RCVD) && SAME(REP_SENT) && SAME(REP_RCVD) &&
	      SAME(MRA_REP_SENT) && SAME(MRA_REP_RCVD) && SAME(ESTABLISHED) &&
	      SAME(DREQ_SENT) && SAME(DREQ_RCVD) && SAME(TIMEWAIT) && SAME(SIDR_REQ_SENT) &&
	      SAME(SIDR_REQ_RCVD) && SAME(REJ_TIMEOUT) && SAME(REJ_INVALID_COMM_ID) &&
	      SAME(REJ_INVALID_SERVICE_ID) && SAME(REJ_STALE_CONN) && SAME(REJ_INVALID_GID) &&
	      SAME(REJ_INVALID_ALT_GID) && SAME(REJ_CONSUMER_DEFINED) && SAME(APR_SUCCESS) &&
	      SAME(APR_INVALID_COMM_ID) && SAME(APR_REJECT) && SAME(APR_INVALID_GID));
static_assert(SAME_LAP(LAP_RCVD) && SAME_LAP(MRA_LAP_SENT) && SAME_LAP(MRA_LAP_RCVD));
static_assert(EQUAL(CM_SIDR_UNSUPPORTED, IB_SIDR_UNSUPPORTED) &&
	      EQUAL(CM_SIDR_REJECT, IB_SIDR_REJECT) &&
	      EQUAL(CM_APR_INVALID_QPN, IB_CM_APR_INVALID_QPN_EECN));

static const enum ib_cm_event_type public_types[CM_EVENT_TYPES] = {
	[CM_EV_REQ_ERROR]		= IB_CM_REQ_ERROR,
	[CM_EV_REQ_RECEIVED]		= IB_CM_REQ_RECEIVED,
	[CM_EV_REP_ERROR]		= IB_CM_REP_ERROR,
	[CM_EV_REP_RECEIVED]		= IB_CM_REP_RECEIVED,
	[CM_EV_RTU_RECEIVED]		= IB_CM_RTU_RECEIVED,
	[CM_EV_USER_ESTABLISHED]	= IB_CM_USER_ESTABLISHED,
	[CM_EV_DREQ_ERROR]		= IB_CM_DREQ_ERROR,
	[CM_EV_DREQ_RECEIVED]		= IB_CM_DREQ_RECEIVED,
	[CM_EV_DREP_RECEIVED]		= IB_CM_DREP_RECEIVED,
	[CM_EV_TIMEWAIT_EXIT]		= IB_CM_TIMEWAIT_EXIT,
	[CM_EV_MRA_RECEIVED]		= IB_CM_MRA_RECEIVED,
	[CM_EV_REJ_RECEIVED]		= IB_CM_REJ_RECEIVED,
	[CM_EV_LAP_ERROR]		= IB_CM_LAP_ERROR,
	[CM_EV_LAP_RECEIVED]		= IB_CM_LAP_RECEIVED,
	[CM_EV_APR_RECEIVED]		= IB_CM_APR_RECEIVED,
	[CM_EV_SIDR_REQ_ERROR]		= IB_CM_SIDR_REQ_ERROR,
	[CM_EV_SIDR_REQ_RECEIVED]	= IB_CM_SIDR_REQ_RECEIVED,
	[CM_EV_SIDR_REP_RECEIVED]	= IB_CM_SIDR_REP_RECEIVED,
};

/* The QP types are those that the receiver of a REQ needs. */
static const enum ib_qp_type qp_types[CM_TRANSPORT_UNKNOWN + 1] = {
	[CM_TRANSPORT_RC]	= IB_QPT_RC,
	[CM_TRANSPORT_UC]	= IB_QPT_UC,
	[CM_TRANSPORT_XRC]	= IB_QPT_XRC_TGT,
};

void cm_id_update_public(struct cm_id *id)
{
	const struct cm_conn *conn = &id->conn;
	u8 lap_state = conn->rearms ? IB_CM_LAP_IDLE : IB_CM_LAP_UNINIT;
	u8 state = conn->state;

	lockdep_assert_held(&id->lock);
	if (BIT(state) & S_LAP) {
		lap_state = IB_CM_LAP_SENT + state - CM_LAP_SENT;
		state = CM_ESTABLISHED;
	} else if (BIT(state) & S_GONE) {
		state = CM_IDLE;
	} else if (BIT(state) & S_ABORTING) {
		state = state == CM_ABORT_SENT ? CM_DREQ_RCVD : CM_TIMEWAIT;
	}
	WRITE_ONCE(id->pub.state, state);
	WRITE_ONCE(id->pub.lap_state, lap_state);
	WRITE_ONCE(id->pub.remote_id, cpu_to_be32(conn->remote_id));
}

/* A message's event needs no memory of its own, so raising it cannot fail. */
struct cm_event *cm_event_of_packet(struct cm_packet *pkt)
{
	struct cm_event *event = (void *)pkt->cb;

	static_assert(sizeof(*event) <= sizeof(pkt->cb));

	cm_packet_get(pkt);
	*event = (struct cm_event){ .pkt = pkt };
	return event;
}

/* The GID entry goes at once, since the removal of the id's device waits only for events. */
void cm_event_free(struct cm_event *event)
{
	if (event->pkt) {
		rdma_destroy_ah_attr(&event->pkt->reply);
		cm_packet_put(event->pkt);
	} else {
		kfree(event);
	}
}

/* An event copies what it needs of the id, which moves on before the delivery. */
void cm_event_capture(struct cm_id *id, struct cm_event *event)
{
	lockdep_assert_held(&id->lock);

	/* Only the id's own device waits for the event, so it must keep nothing of another. */
	if (event->pkt && event->pkt->port->dev != id->dev) {
		rdma_destroy_ah_attr(&event->pkt->reply);
		event->pkt->port = id->path.port;
	}
	if (event->type == CM_EV_REQ_RECEIVED)
		event->port_num = id->path.port->num;
	else if (event->type == CM_EV_REP_RECEIVED)
		event->pkt->msg.qpn = id->conn.remote_qpn;
	else if (event->type == CM_EV_SIDR_REP_RECEIVED)
		rdma_replace_ah_attr(&event->pkt->reply, &id->path.attr);
}

static u16 bth_pkey(const struct cm_packet *pkt)
{
	return cm_port_pkey(pkt->port, pkt->recv->wc->pkey_index);
}

static int call_handler(struct cm_id *id, const struct ib_cm_event *pub)
{
	/* The consumer may have replaced it since the last event. */
	return READ_ONCE(id->pub.cm_handler)(&id->pub, pub);
}

/* Depths and timeouts change sides: they are from the receiver's view. */
static noinline_for_stack int
report_req(struct cm_id *id, const struct cm_event *event, struct ib_cm_event *pub)
{
	const struct cm_packet *pkt = event->pkt;
	struct ib_cm_req_event_param *param = &pub->param.req_rcvd;
	struct sa_path_rec primary, alternate;
	const struct cm_msg *msg = &pkt->msg;

	*param = (struct ib_cm_req_event_param){
		/* The loser of a peer-to-peer tie has no listener. */
		.listen_id = id->parent ? &id->parent->id->pub : &id->pub,
		.bth_pkey = bth_pkey(pkt),
		.port = event->port_num,
		.primary_path = &primary,
		.ppath_sgid_attr = pkt->reply.grh.sgid_attr,
		.remote_ca_guid = cpu_to_be64(msg->ca_guid),
		.remote_qkey = msg->qkey,
		.remote_qpn = msg->qpn,
		.qp_type = qp_types[msg->transport],
		.starting_psn = msg->psn,
		.responder_resources = msg->initiator_depth,
		.initiator_depth = msg->responder_resources,
		.local_cm_response_timeout = msg->remote_timeout,
		.remote_cm_response_timeout = msg->local_timeout,
		.flow_control = msg->flow_control,
		.retry_count = msg->retry_count,
		.rnr_retry_count = msg->rnr_retry_count,
		.srq = msg->srq,
		.ece = { msg->vendor_id, msg->attr_mod },
	};
	cm_path_rec_primary(pkt, &primary);
	if (sa_path_is_roce(&primary))
		primary.roce.route_resolved = true;
	if (msg->alternate.present) {
		param->alternate_path = &alternate;
		cm_path_rec_alternate(pkt, &alternate);
	}
	return call_handler(id, pub);
}

static noinline_for_stack int
report_lap(struct cm_id *id, const struct cm_packet *pkt, struct ib_cm_event *pub)
{
	struct sa_path_rec alternate;

	cm_path_rec_alternate(pkt, &alternate);
	pub->param.lap_rcvd.alternate_path = &alternate;
	return call_handler(id, pub);
}

static void fill_rep(const struct cm_msg *msg, struct ib_cm_rep_event_param *param)
{
	*param = (struct ib_cm_rep_event_param){
		.remote_ca_guid = cpu_to_be64(msg->ca_guid),
		.remote_qkey = msg->qkey,
		.remote_qpn = msg->qpn,
		.starting_psn = msg->psn,
		.responder_resources = msg->initiator_depth,
		.initiator_depth = msg->responder_resources,
		.target_ack_delay = msg->ack_delay,
		.failover_accepted = msg->failover,
		.flow_control = msg->flow_control,
		.rnr_retry_count = msg->rnr_retry_count,
		.srq = msg->srq,
		.ece = { msg->vendor_id, msg->attr_mod },
	};
}

static void fill_sidr_req(struct cm_id *id, const struct cm_packet *pkt,
			  struct ib_cm_sidr_req_event_param *param)
{
	*param = (struct ib_cm_sidr_req_event_param){
		.listen_id = &id->parent->id->pub,
		.service_id = cpu_to_be64(pkt->msg.service_id),
		.sgid_attr = pkt->reply.grh.sgid_attr,
		.bth_pkey = bth_pkey(pkt),
		.port = pkt->port->num,
		.pkey = pkt->msg.pkey,
	};
}

static void fill_sidr_rep(const struct cm_packet *pkt, struct ib_cm_sidr_rep_event_param *param)
{
	*param = (struct ib_cm_sidr_rep_event_param){
		.status = pkt->msg.reason,
		.qkey = pkt->msg.qkey,
		.qpn = pkt->msg.qpn,
		.info = (void *)pkt->msg.info,
		.info_len = pkt->msg.info_len,
		.sgid_attr = pkt->reply.grh.sgid_attr,
	};
}

static int report_message(struct cm_id *id, const struct cm_event *event, struct ib_cm_event *pub)
{
	const struct cm_packet *pkt = event->pkt;
	const struct cm_msg *msg = &pkt->msg;

	pub->private_data = (void *)msg->data;
	switch (msg->type) {
	case CM_MSG_REQ:
		return report_req(id, event, pub);
	case CM_MSG_REP:
		fill_rep(msg, &pub->param.rep_rcvd);
		break;
	case CM_MSG_REJ:
		pub->param.rej_rcvd.reason = msg->reason;
		pub->param.rej_rcvd.ari = (void *)msg->info;
		pub->param.rej_rcvd.ari_length = msg->info_len;
		break;
	case CM_MSG_MRA:
		pub->param.mra_rcvd.service_timeout = msg->service_timeout;
		break;
	case CM_MSG_LAP:
		return report_lap(id, pkt, pub);
	case CM_MSG_APR:
		pub->param.apr_rcvd.ap_status = msg->reason;
		pub->param.apr_rcvd.apr_info = (void *)msg->info;
		pub->param.apr_rcvd.info_len = msg->info_len;
		break;
	case CM_MSG_SIDR_REQ:
		fill_sidr_req(id, pkt, &pub->param.sidr_req_rcvd);
		break;
	case CM_MSG_SIDR_REP:
		fill_sidr_rep(pkt, &pub->param.sidr_rep_rcvd);
		break;
	default:
		break;
	}
	return call_handler(id, pub);
}

/* The CM itself has ended the connection, so there is no DREQ to take private data from. */
static noinline_for_stack int report_abort(struct cm_id *id, struct ib_cm_event *pub)
{
	u8 data[IB_CM_DREQ_PRIVATE_DATA_SIZE] = {};

	pub->private_data = data;
	return call_handler(id, pub);
}

/* Returns what the consumer's handler returns. */
int cm_event_report(struct cm_id *id, const struct cm_event *event)
{
	struct ib_cm_event pub = { .event = public_types[event->type] };

	if (event->type == CM_EV_DREQ_RECEIVED &&
	    (!event->pkt || event->pkt->msg.type != CM_MSG_DREQ))
		return report_abort(id, &pub);
	if (event->pkt)
		return report_message(id, event, &pub);
	pub.param.send_status = event->send_status;
	return call_handler(id, &pub);
}
