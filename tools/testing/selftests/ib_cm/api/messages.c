// SPDX-License-Identifier: GPL-2.0
/* Messages as the peer sends them, and as it must see ours. */
#include "selftest.h"

#define FIRST_ATTR_ID	0x10
#define MSG(msg, text) \
	[msg] = { text, IB_CM_##msg##_RECEIVED, IB_CM_##msg##_PRIVATE_DATA_SIZE }

const struct msg_info msgs[NR_MSGS] = {
	MSG(REQ, "req"), MSG(MRA, "mra"), MSG(REJ, "rej"), MSG(REP, "rep"),
	MSG(RTU, "rtu"), MSG(DREQ, "dreq"), MSG(DREP, "drep"),
	MSG(SIDR_REQ, "sidr_req"), MSG(SIDR_REP, "sidr_rep"),
	MSG(LAP, "lap"), MSG(APR, "apr"),
};

/* The sender of a message */
struct sender {
	bool active;
	u32 local_id, remote_id;
	u64 guid;
	u8 ack_delay;
};

const u8 *pattern(void)
{
	static u8 bytes[U8_MAX];

	for (int i = 0; i < sizeof(bytes); i++)
		bytes[i] = U8_MAX - i;
	return bytes;
}

enum message msg_of(const struct packet *p)
{
	return be16_to_cpu(p->hdr.attr_id) - FIRST_ATTR_ID;
}

static u16 wire_lid(const struct sa_path_rec *path, __be16 lid)
{
	if (path->hop_limit > 1)
		return be16_to_cpu(IB_LID_PERMISSIVE);
	return path->rec_type == SA_PATH_REC_TYPE_IB ? be16_to_cpu(lid) : 0;
}

/* Right for a packet lifetime that outweighs the ACK delay. */
#define SET_PATH(p, PREFIX, path)							\
	do {										\
		SET(p, PREFIX##_LOCAL_PORT_LID, wire_lid(path, (path)->ib.slid));	\
		SET(p, PREFIX##_REMOTE_PORT_LID, wire_lid(path, (path)->ib.dlid));	\
		*FIELD(p, PREFIX##_LOCAL_PORT_GID) = (path)->sgid;			\
		*FIELD(p, PREFIX##_REMOTE_PORT_GID) = (path)->dgid;			\
		SET(p, PREFIX##_FLOW_LABEL, ntohl((path)->flow_label));			\
		SET(p, PREFIX##_PACKET_RATE, (path)->rate);				\
		SET(p, PREFIX##_TRAFFIC_CLASS, (path)->traffic_class);			\
		SET(p, PREFIX##_HOP_LIMIT, (path)->hop_limit);				\
		SET(p, PREFIX##_SL, (path)->sl);					\
		SET(p, PREFIX##_SUBNET_LOCAL, (path)->hop_limit <= 1);			\
		SET(p, PREFIX##_LOCAL_ACK_TIMEOUT, (path)->packet_life_time + 1);	\
	} while (0)

static void fill_req(struct packet *p, struct conn *c, const struct sender *from)
{
	const struct ib_cm_req_param *req = &c->req;

	p->hdr.attr_mod = cpu_to_be32(req->ece.attr_mod);
	SET(p, REQ_VENDOR_ID, req->ece.vendor_id);
	SET(p, REQ_SERVICE_ID, be64_to_cpu(req->service_id));
	SET(p, REQ_LOCAL_CA_GUID, from->guid);
	SET(p, REQ_LOCAL_QPN, req->qp_num);
	SET(p, REQ_INITIATOR_DEPTH, req->initiator_depth);
	SET(p, REQ_REMOTE_CM_RESPONSE_TIMEOUT, req->remote_cm_response_timeout);
	SET(p, REQ_LOCAL_CM_RESPONSE_TIMEOUT, req->local_cm_response_timeout);
	SET(p, REQ_END_TO_END_FLOW_CONTROL, req->flow_control);
	SET(p, REQ_STARTING_PSN, req->starting_psn);
	SET(p, REQ_PARTITION_KEY, be16_to_cpu(c->path.pkey));
	SET(p, REQ_PATH_PACKET_PAYLOAD_MTU, c->path.mtu);
	SET(p, REQ_MAX_CM_RETRIES, req->max_cm_retries);
	if (req->qp_type == IB_QPT_XRC_INI) {
		SET(p, REQ_TRANSPORT_SERVICE_TYPE, 3);
		SET(p, REQ_EXTENDED_TRANSPORT_TYPE, 1);
	} else {
		SET(p, REQ_TRANSPORT_SERVICE_TYPE, req->qp_type == IB_QPT_UC);
		SET(p, REQ_RESPONDER_RESOURCES, req->responder_resources);
		SET(p, REQ_RETRY_COUNT, req->retry_count);
		SET(p, REQ_RNR_RETRY_COUNT, req->rnr_retry_count);
		SET(p, REQ_SRQ, req->srq);
	}
	SET_PATH(p, REQ_PRIMARY, &c->path);
	if (req->alternate_path)
		SET_PATH(p, REQ_ALTERNATE, &c->alt_path);
}

static void fill_rep(struct packet *p, struct conn *c, const struct sender *from)
{
	const struct ib_cm_rep_param *rep = &c->rep;

	p->hdr.attr_mod = cpu_to_be32(rep->ece.attr_mod);
	SET(p, REP_VENDOR_ID_H, rep->ece.vendor_id >> 16);
	SET(p, REP_VENDOR_ID_M, rep->ece.vendor_id >> 8);
	SET(p, REP_VENDOR_ID_L, rep->ece.vendor_id);
	SET(p, REP_STARTING_PSN, rep->starting_psn);
	SET(p, REP_RESPONDER_RESOURCES, rep->responder_resources);
	SET(p, REP_TARGET_ACK_DELAY, from->ack_delay);
	SET(p, REP_FAILOVER_ACCEPTED, rep->failover_accepted);
	SET(p, REP_RNR_RETRY_COUNT, rep->rnr_retry_count);
	SET(p, REP_LOCAL_CA_GUID, from->guid);
	if (c->req.qp_type == IB_QPT_XRC_INI) {
		SET(p, REP_LOCAL_EE_CONTEXT_NUMBER, rep->qp_num);
		SET(p, REP_SRQ, 1);
	} else {
		SET(p, REP_LOCAL_QPN, rep->qp_num);
		SET(p, REP_INITIATOR_DEPTH, rep->initiator_depth);
		SET(p, REP_END_TO_END_FLOW_CONTROL, rep->flow_control);
		SET(p, REP_SRQ, rep->srq);
	}
}

static void fill_sidr_rep(struct packet *p, struct conn *c, const struct sender *from)
{
	const struct ib_cm_sidr_rep_param *rep = &c->sidr_rep;

	p->hdr.attr_mod = cpu_to_be32(rep->ece.attr_mod);
	SET(p, SIDR_REP_REQUESTID, from->remote_id);
	SET(p, SIDR_REP_STATUS, rep->status);
	SET(p, SIDR_REP_VENDOR_ID_H, rep->ece.vendor_id >> 8);
	SET(p, SIDR_REP_VENDOR_ID_L, rep->ece.vendor_id);
	SET(p, SIDR_REP_QPN, rep->qp_num);
	SET(p, SIDR_REP_SERVICEID, be64_to_cpu(c->sidr_req.service_id));
	SET(p, SIDR_REP_Q_KEY, rep->qkey);
	SET(p, SIDR_REP_ADDITIONAL_INFORMATION_LENGTH, rep->info_length);
	memcpy(FIELD(p, SIDR_REP_ADDITIONAL_INFORMATION), pattern(), rep->info_length);
}

static struct packet *build(struct conn *c, enum message msg, const struct sender *from)
{
	u32 remote_qpn = from->active ? c->rep.qp_num : c->req.qp_num;
	u8 about = from->active ? ABOUT_REP : ABOUT_REQ;
	struct packet *p = case_alloc(sizeof(*p));
	struct sa_path_rec path;

	p->hca = c->hca;
	p->route = c->route;
	p->hdr.base_version = IB_MGMT_BASE_VERSION;
	p->hdr.mgmt_class = IB_MGMT_CLASS_CM;
	p->hdr.class_version = 2;
	p->hdr.method = IB_MGMT_METHOD_SEND;
	p->hdr.attr_id = cpu_to_be16(FIRST_ATTR_ID + msg);
	p->hdr.tid = c->tid;
	/* All messages that have these ids have them in the same place. */
	SET(p, RTU_LOCAL_COMM_ID, from->local_id);
	if (msg != REQ && msg != SIDR_REQ && msg != SIDR_REP)
		SET(p, RTU_REMOTE_COMM_ID, from->remote_id);

	switch (msg) {
	case REQ:
		fill_req(p, c, from);
		break;
	case REP:
		fill_rep(p, c, from);
		break;
	case MRA:
		SET(p, MRA_MESSAGE_MRAED, about);
		SET(p, MRA_SERVICE_TIMEOUT, c->service_timeout);
		break;
	case REJ:
		SET(p, REJ_MESSAGE_REJECTED, about);
		SET(p, REJ_REASON, IB_CM_REJ_CONSUMER_DEFINED);
		break;
	case DREQ:
		SET(p, DREQ_REMOTE_QPN_EECN, remote_qpn);
		break;
	case SIDR_REQ:
		SET(p, SIDR_REQ_PARTITION_KEY, be16_to_cpu(c->path.pkey));
		SET(p, SIDR_REQ_SERVICEID, be64_to_cpu(c->sidr_req.service_id));
		break;
	case SIDR_REP:
		fill_sidr_rep(p, c, from);
		break;
	case LAP:
		SET(p, LAP_REMOTE_QPN_EECN, remote_qpn);
		SET(p, LAP_REMOTE_CM_RESPONSE_TIMEOUT, from->active ?
		    c->req.remote_cm_response_timeout : c->req.local_cm_response_timeout);
		path = from->active ? c->alt_path : reversed(c->alt_path);
		SET_PATH(p, LAP_ALTERNATE, &path);
		break;
	default:
		break;
	}
	return p;
}

static __be64 peer_tid(struct conn *c, enum message msg)
{
	return cpu_to_be64((u64)(msg + 1) << 32 | c->peer_id);
}

struct packet *from_peer(struct conn *c, enum message msg)
{
	struct sender peer = { c->passive, c->peer_id, c->local_id, PEER_GUID, PEER_ACK_DELAY };
	struct packet *p = build(c, msg, &peer);

	if (msg == DREQ || msg == LAP)
		p->hdr.tid = peer_tid(c, msg);
	if (!c->route.grh)
		return p;
	return c->passive ? with_grh(p, c->path.sgid, c->path.dgid) :
			    with_grh(p, c->path.dgid, c->path.sgid);
}

struct packet *to_peer(struct conn *c, enum message msg)
{
	struct sender us = { !c->passive, c->local_id, c->peer_id, c->hca->guid, MOCK_ACK_DELAY };
	struct packet *p = build(c, msg, &us);

	if (msg == REQ || msg == DREQ || msg == SIDR_REQ || msg == LAP)
		p->hdr.tid = 0;
	if (msg == DREP || msg == APR)
		p->hdr.tid = peer_tid(c, msg == APR ? LAP : DREQ);
	if (msg == REJ && c->id && c->id->state == IB_CM_REQ_RCVD)
		SET(p, REJ_LOCAL_COMM_ID, 0);
	return p;
}

struct packet *refusal(struct conn *c, enum ib_cm_rej_reason reason)
{
	bool no_id = reason == IB_CM_REJ_INVALID_SERVICE_ID || reason == IB_CM_REJ_STALE_CONN;
	struct packet *p = to_peer(c, REJ);

	/* Stock takes the REQ's second word for a comm id. */
	SET(p, REJ_LOCAL_COMM_ID, stock && no_id ? c->req.ece.vendor_id : 0);
	SET(p, REJ_REASON, reason);
	return p;
}

struct packet *lap_refusal(const struct packet *lap, enum ib_cm_apr_status status)
{
	struct packet *p = case_alloc(sizeof(*p));

	p->hca = lap->hca;
	p->route = lap->route;
	p->hdr = lap->hdr;
	p->hdr.attr_id = CM_APR_ATTR_ID;
	SET(p, APR_LOCAL_COMM_ID, GET(lap, LAP_REMOTE_COMM_ID));
	SET(p, APR_REMOTE_COMM_ID, GET(lap, LAP_LOCAL_COMM_ID));
	SET(p, APR_AR_STATUS, status);
	return p;
}

struct packet *with_data(struct packet *p, u8 len)
{
	/* Private data ends every message. */
	memcpy(p->mad + sizeof(p->mad) - msgs[msg_of(p)].data_size, pattern(), len);
	return p;
}

struct packet *with_ari(struct packet *p, const void *ari, u8 len)
{
	SET(p, REJ_REJECTED_INFO_LENGTH, len);
	memcpy(FIELD(p, REJ_ARI), ari, len);
	return p;
}

struct packet *with_grh(struct packet *p, union ib_gid sgid, union ib_gid dgid)
{
	p->route.grh = true;
	if (p->hca->flavour == MOCK_ROCE) {
		p->net.roce4grh.version = 4;
		p->net.roce4grh.ihl = 5;
		p->net.roce4grh.ttl = 60;
		memcpy(&p->net.roce4grh.saddr, sgid.raw + 12, 4);
		memcpy(&p->net.roce4grh.daddr, dgid.raw + 12, 4);
	} else {
		p->net.ibgrh.version_tclass_flow = cpu_to_be32(6 << 28);
		p->net.ibgrh.hop_limit = 60;
		p->net.ibgrh.sgid = sgid;
		p->net.ibgrh.dgid = dgid;
	}
	return p;
}

void inject(const struct packet *p)
{
	mock_receive(p);
	settle();
}

int drain(struct mock *hca)
{
	struct packet packet;
	int count = 0;

	settle();
	while (mock_take(hca, 0, &packet))
		count++;
	return count;
}

struct packet *__take_sent(const char *where, struct mock *hca, enum message msg)
{
	struct packet *p = case_alloc(sizeof(*p));

	__WAIT_FOR(where, msgs[msg].name, mock_take(hca, cpu_to_be16(FIRST_ATTR_ID + msg), p));
	return p;
}

struct packet *__expect_sent(const char *where, const struct packet *want)
{
	struct packet *got = __take_sent(where, want->hca, msg_of(want));
	const size_t start = sizeof(struct ib_mad_hdr);
	struct ib_mad_hdr hdr = want->hdr;

	hdr.tid = hdr.tid ?: got->hdr.tid;
	check_mem(where, "the header", &got->hdr, &hdr, start);
	check_mem(where, msgs[msg_of(want)].name, got->mad + start, want->mad + start,
		  sizeof(got->mad) - start);
	check_eq(where, "the port", got->route.port, want->route.port);
	check_eq(where, "the DLID", got->route.lid, want->route.lid);
	check_eq(where, "the SL", got->route.sl, want->route.sl);
	check_eq(where, "the path bits", got->route.path_bits, want->route.path_bits);
	check_eq(where, "the P_Key index", got->route.pkey_index, want->route.pkey_index);
	check_eq(where, "the QPN", got->route.qpn, want->route.qpn);
	check_eq(where, "the GRH flag", got->route.grh, want->route.grh);
	return got;
}
