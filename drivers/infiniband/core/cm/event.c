// SPDX-License-Identifier: GPL-2.0
/* What a consumer's handler is told: struct ib_cm_event. */

#include <rdma/ib_cache.h>

#include "id.h"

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

/* As the receiver of a REQ sees them */
static const enum ib_qp_type qp_types[CM_TRANSPORT_UNKNOWN + 1] = {
	[CM_TRANSPORT_RC]	= IB_QPT_RC,
	[CM_TRANSPORT_UC]	= IB_QPT_UC,
	[CM_TRANSPORT_XRC]	= IB_QPT_XRC_TGT,
};

/* Copies what the event needs of the id, which moves on before its delivery. */
void cm_event_capture(struct cm_id *id, struct cm_event *event)
{
	lockdep_assert_held(&id->lock);

	if (event->pkt && event->pkt->port->dev != id->dev)
		cm_packet_move(event->pkt, id->path.port);
	if (event->type == CM_EV_REQ_RECEIVED)
		event->port_num = id->path.port->num;
	else if (event->type == CM_EV_REP_RECEIVED)
		event->pkt->msg.qpn = id->conn.remote_qpn;
	else if (event->type == CM_EV_SIDR_REP_RECEIVED)
		rdma_replace_ah_attr(&event->pkt->reply, &id->path.attr);
}

static u16 bth_pkey(const struct cm_packet *pkt)
{
	u16 pkey;

	if (ib_get_cached_pkey(pkt->port->dev->ibdev, pkt->port->num,
			       pkt->recv->wc->pkey_index, &pkey))
		return 0;
	return pkey;
}

static int call_handler(struct cm_id *id, const struct ib_cm_event *pub)
{
	/* The consumer may have replaced it since the last event. */
	return READ_ONCE(id->pub.cm_handler)(&id->pub, pub);
}

/* Depths and timeouts change sides: they are from the receiver's view. */
static noinline_for_stack int
report_req(struct cm_id *id, const struct cm_packet *pkt, struct ib_cm_event *pub)
{
	struct ib_cm_req_event_param *param = &pub->param.req_rcvd;
	struct sa_path_rec primary, alternate;
	const struct cm_msg *msg = &pkt->msg;

	*param = (struct ib_cm_req_event_param){
		/* The loser of a peer-to-peer tie has no listener. */
		.listen_id = id->parent ? cm_listener_id(id->parent) : &id->pub,
		.bth_pkey = bth_pkey(pkt),
		.port = pkt->event.port_num,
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

static void fill_rep(const struct cm_msg *msg,
		     struct ib_cm_rep_event_param *param)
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
		.listen_id = cm_listener_id(id->parent),
		.service_id = cpu_to_be64(pkt->msg.service_id),
		.sgid_attr = pkt->reply.grh.sgid_attr,
		.bth_pkey = bth_pkey(pkt),
		.port = pkt->port->num,
		.pkey = pkt->msg.pkey,
	};
}

static void fill_sidr_rep(const struct cm_packet *pkt,
			  struct ib_cm_sidr_rep_event_param *param)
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

static int report_message(struct cm_id *id, const struct cm_packet *pkt,
			  struct ib_cm_event *pub)
{
	const struct cm_msg *msg = &pkt->msg;

	pub->private_data = (void *)msg->data;
	switch (msg->type) {
	case CM_MSG_REQ:
		return report_req(id, pkt, pub);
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

/* Calls the handler, and returns what it returns. */
int cm_event_report(struct cm_id *id, const struct cm_event *event)
{
	struct ib_cm_event pub = { .event = public_types[event->type] };

	if (event->pkt)
		return report_message(id, event->pkt, &pub);
	pub.param.send_status = event->send_status;
	return call_handler(id, &pub);
}
