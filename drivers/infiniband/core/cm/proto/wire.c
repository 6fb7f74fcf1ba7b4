// SPDX-License-Identifier: GPL-2.0
/* Only this file knows how struct cm_msg is laid out in the 256 bytes of a MAD. */

#include <linux/string.h>
#include <rdma/ib_mad.h>
#include <rdma/ibta_vol1_c12.h>
#include <rdma/opa_addr.h>

#include "wire.h"

#define FIRST_ATTR_ID		0x10

#define SERVICE_TYPE_RC		0
#define SERVICE_TYPE_UC		1
#define SERVICE_TYPE_EXTENDED	3
#define EXTENDED_TYPE_XRC	1

/* A REP and a SIDR_REP scatter the vendor id over their spare bytes. */
#define VENDOR_HIGH		GENMASK(23, 16)
#define VENDOR_MIDDLE		GENMASK(15, 8)
#define VENDOR_HIGH_MIDDLE	GENMASK(23, 8)
#define VENDOR_LOW		GENMASK(7, 0)

static enum cm_transport decode_transport(const struct cm_req_msg *mad)
{
	switch (IBA_GET(CM_REQ_TRANSPORT_SERVICE_TYPE, mad)) {
	case SERVICE_TYPE_RC:
		return CM_TRANSPORT_RC;
	case SERVICE_TYPE_UC:
		return CM_TRANSPORT_UC;
	case SERVICE_TYPE_EXTENDED:
		if (IBA_GET(CM_REQ_EXTENDED_TRANSPORT_TYPE, mad) ==
		    EXTENDED_TYPE_XRC)
			return CM_TRANSPORT_XRC;
	}
	return CM_TRANSPORT_UNKNOWN;
}

static void encode_transport(enum cm_transport transport, struct cm_req_msg *mad)
{
	if (transport == CM_TRANSPORT_UC) {
		IBA_SET(CM_REQ_TRANSPORT_SERVICE_TYPE, mad, SERVICE_TYPE_UC);
	} else if (transport == CM_TRANSPORT_XRC) {
		IBA_SET(CM_REQ_TRANSPORT_SERVICE_TYPE, mad, SERVICE_TYPE_EXTENDED);
		IBA_SET(CM_REQ_EXTENDED_TRANSPORT_TYPE, mad, EXTENDED_TYPE_XRC);
	}
}

/* A GID in a MAD need not be aligned. */
static void copy_gid(void *to, const void *from)
{
	memcpy(to, from, sizeof(union ib_gid));
}

/* The paths of a REQ and a LAP have the same fields under three prefixes. */
#define DECODE_PATH(prefix, path, mad)					\
do {									\
	struct cm_wire_path *p = (path);				\
									\
	copy_gid(&p->local_gid,						\
		 IBA_GET_MEM_PTR(prefix##_LOCAL_PORT_GID, mad));	\
	copy_gid(&p->remote_gid,					\
		 IBA_GET_MEM_PTR(prefix##_REMOTE_PORT_GID, mad));	\
	p->local_lid = IBA_GET(prefix##_LOCAL_PORT_LID, mad);		\
	p->remote_lid = IBA_GET(prefix##_REMOTE_PORT_LID, mad);		\
	p->flow_label = IBA_GET(prefix##_FLOW_LABEL, mad);		\
	p->rate = IBA_GET(prefix##_PACKET_RATE, mad);			\
	p->traffic_class = IBA_GET(prefix##_TRAFFIC_CLASS, mad);	\
	p->hop_limit = IBA_GET(prefix##_HOP_LIMIT, mad);		\
	p->sl = IBA_GET(prefix##_SL, mad);				\
	p->subnet_local = IBA_GET(prefix##_SUBNET_LOCAL, mad);		\
	p->ack_timeout = IBA_GET(prefix##_LOCAL_ACK_TIMEOUT, mad);	\
	p->packet_life_time = p->ack_timeout ? p->ack_timeout - 1 : 0;	\
	p->present = true;						\
} while (0)

#define ENCODE_PATH(prefix, path, mad)					\
do {									\
	const struct cm_wire_path *p = (path);				\
									\
	copy_gid(IBA_GET_MEM_PTR(prefix##_LOCAL_PORT_GID, mad),		\
		 &p->local_gid);					\
	copy_gid(IBA_GET_MEM_PTR(prefix##_REMOTE_PORT_GID, mad),	\
		 &p->remote_gid);					\
	IBA_SET(prefix##_LOCAL_PORT_LID, mad, p->local_lid);		\
	IBA_SET(prefix##_REMOTE_PORT_LID, mad, p->remote_lid);		\
	IBA_SET(prefix##_FLOW_LABEL, mad, p->flow_label);		\
	IBA_SET(prefix##_PACKET_RATE, mad, p->rate);			\
	IBA_SET(prefix##_TRAFFIC_CLASS, mad, p->traffic_class);		\
	IBA_SET(prefix##_HOP_LIMIT, mad, p->hop_limit);			\
	IBA_SET(prefix##_SL, mad, p->sl);				\
	IBA_SET(prefix##_SUBNET_LOCAL, mad, p->subnet_local);		\
	IBA_SET(prefix##_LOCAL_ACK_TIMEOUT, mad, p->ack_timeout);	\
} while (0)

static void decode_req(struct cm_msg *msg, void *mad)
{
	msg->local_id = IBA_GET(CM_REQ_LOCAL_COMM_ID, mad);
	msg->vendor_id = IBA_GET(CM_REQ_VENDOR_ID, mad);
	msg->service_id = IBA_GET(CM_REQ_SERVICE_ID, mad);
	msg->ca_guid = IBA_GET(CM_REQ_LOCAL_CA_GUID, mad);
	msg->qkey = IBA_GET(CM_REQ_LOCAL_Q_KEY, mad);
	msg->qpn = IBA_GET(CM_REQ_LOCAL_QPN, mad);
	msg->responder_resources = IBA_GET(CM_REQ_RESPONDER_RESOURCES, mad);
	msg->initiator_depth = IBA_GET(CM_REQ_INITIATOR_DEPTH, mad);
	msg->remote_timeout = IBA_GET(CM_REQ_REMOTE_CM_RESPONSE_TIMEOUT, mad);
	msg->transport = decode_transport(mad);
	msg->flow_control = IBA_GET(CM_REQ_END_TO_END_FLOW_CONTROL, mad);
	msg->psn = IBA_GET(CM_REQ_STARTING_PSN, mad);
	msg->local_timeout = IBA_GET(CM_REQ_LOCAL_CM_RESPONSE_TIMEOUT, mad);
	msg->retry_count = IBA_GET(CM_REQ_RETRY_COUNT, mad);
	msg->pkey = IBA_GET(CM_REQ_PARTITION_KEY, mad);
	msg->mtu = IBA_GET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, mad);
	msg->rnr_retry_count = IBA_GET(CM_REQ_RNR_RETRY_COUNT, mad);
	msg->max_retries = IBA_GET(CM_REQ_MAX_CM_RETRIES, mad);
	msg->srq = IBA_GET(CM_REQ_SRQ, mad);
	DECODE_PATH(CM_REQ_PRIMARY, &msg->primary, mad);
	DECODE_PATH(CM_REQ_ALTERNATE, &msg->alternate, mad);
	msg->alternate.present = msg->alternate.local_lid ||
				 ib_is_opa_gid(&msg->alternate.local_gid);
}

static void encode_req(const struct cm_msg *msg, void *mad)
{
	IBA_SET(CM_REQ_LOCAL_COMM_ID, mad, msg->local_id);
	IBA_SET(CM_REQ_VENDOR_ID, mad, msg->vendor_id);
	IBA_SET(CM_REQ_SERVICE_ID, mad, msg->service_id);
	IBA_SET(CM_REQ_LOCAL_CA_GUID, mad, msg->ca_guid);
	IBA_SET(CM_REQ_LOCAL_Q_KEY, mad, msg->qkey);
	IBA_SET(CM_REQ_LOCAL_QPN, mad, msg->qpn);
	IBA_SET(CM_REQ_RESPONDER_RESOURCES, mad, msg->responder_resources);
	IBA_SET(CM_REQ_INITIATOR_DEPTH, mad, msg->initiator_depth);
	IBA_SET(CM_REQ_REMOTE_CM_RESPONSE_TIMEOUT, mad, msg->remote_timeout);
	encode_transport(msg->transport, mad);
	IBA_SET(CM_REQ_END_TO_END_FLOW_CONTROL, mad, msg->flow_control);
	IBA_SET(CM_REQ_STARTING_PSN, mad, msg->psn);
	IBA_SET(CM_REQ_LOCAL_CM_RESPONSE_TIMEOUT, mad, msg->local_timeout);
	IBA_SET(CM_REQ_RETRY_COUNT, mad, msg->retry_count);
	IBA_SET(CM_REQ_PARTITION_KEY, mad, msg->pkey);
	IBA_SET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, mad, msg->mtu);
	IBA_SET(CM_REQ_RNR_RETRY_COUNT, mad, msg->rnr_retry_count);
	IBA_SET(CM_REQ_MAX_CM_RETRIES, mad, msg->max_retries);
	IBA_SET(CM_REQ_SRQ, mad, msg->srq);
	ENCODE_PATH(CM_REQ_PRIMARY, &msg->primary, mad);
	if (msg->alternate.present)
		ENCODE_PATH(CM_REQ_ALTERNATE, &msg->alternate, mad);
}

static void decode_mra(struct cm_msg *msg, void *mad)
{
	msg->local_id = IBA_GET(CM_MRA_LOCAL_COMM_ID, mad);
	msg->remote_id = IBA_GET(CM_MRA_REMOTE_COMM_ID, mad);
	msg->about = IBA_GET(CM_MRA_MESSAGE_MRAED, mad);
	msg->service_timeout = IBA_GET(CM_MRA_SERVICE_TIMEOUT, mad);
}

static void encode_mra(const struct cm_msg *msg, void *mad)
{
	IBA_SET(CM_MRA_LOCAL_COMM_ID, mad, msg->local_id);
	IBA_SET(CM_MRA_REMOTE_COMM_ID, mad, msg->remote_id);
	IBA_SET(CM_MRA_MESSAGE_MRAED, mad, msg->about);
	IBA_SET(CM_MRA_SERVICE_TIMEOUT, mad, msg->service_timeout);
}

static void decode_rej(struct cm_msg *msg, void *mad)
{
	msg->local_id = IBA_GET(CM_REJ_LOCAL_COMM_ID, mad);
	msg->remote_id = IBA_GET(CM_REJ_REMOTE_COMM_ID, mad);
	msg->about = IBA_GET(CM_REJ_MESSAGE_REJECTED, mad);
	msg->info_len = IBA_GET(CM_REJ_REJECTED_INFO_LENGTH, mad);
	msg->reason = IBA_GET(CM_REJ_REASON, mad);
	msg->info = IBA_GET_MEM_PTR(CM_REJ_ARI, mad);
	/* A sender that gives up waiting may not know our id, so it names itself. */
	if (msg->reason == CM_REJ_TIMEOUT)
		msg->ca_guid = get_unaligned_be64(msg->info);
}

static void encode_rej(const struct cm_msg *msg, void *mad)
{
	u8 guid[sizeof(msg->ca_guid)];
	const void *ari = msg->info;
	u8 ari_len = msg->info_len;

	if (!ari && (ari_len || msg->ca_guid)) {
		put_unaligned_be64(msg->ca_guid, guid);
		ari = guid;
		ari_len = sizeof(guid);
	}
	IBA_SET(CM_REJ_LOCAL_COMM_ID, mad, msg->local_id);
	IBA_SET(CM_REJ_REMOTE_COMM_ID, mad, msg->remote_id);
	IBA_SET(CM_REJ_MESSAGE_REJECTED, mad, msg->about);
	IBA_SET(CM_REJ_REJECTED_INFO_LENGTH, mad, ari_len);
	IBA_SET(CM_REJ_REASON, mad, msg->reason);
	IBA_SET_MEM(CM_REJ_ARI, mad, ari, ari_len);
}

static void decode_rep(struct cm_msg *msg, void *mad)
{
	u32 high = IBA_GET(CM_REP_VENDOR_ID_H, mad);
	u32 middle = IBA_GET(CM_REP_VENDOR_ID_M, mad);
	u32 low = IBA_GET(CM_REP_VENDOR_ID_L, mad);

	msg->local_id = IBA_GET(CM_REP_LOCAL_COMM_ID, mad);
	msg->remote_id = IBA_GET(CM_REP_REMOTE_COMM_ID, mad);
	msg->qkey = IBA_GET(CM_REP_LOCAL_Q_KEY, mad);
	msg->qpn = IBA_GET(CM_REP_LOCAL_QPN, mad);
	msg->eecn = IBA_GET(CM_REP_LOCAL_EE_CONTEXT_NUMBER, mad);
	msg->psn = IBA_GET(CM_REP_STARTING_PSN, mad);
	msg->vendor_id = FIELD_PREP(VENDOR_HIGH, high) |
			 FIELD_PREP(VENDOR_MIDDLE, middle) | low;
	msg->responder_resources = IBA_GET(CM_REP_RESPONDER_RESOURCES, mad);
	msg->initiator_depth = IBA_GET(CM_REP_INITIATOR_DEPTH, mad);
	msg->ack_delay = IBA_GET(CM_REP_TARGET_ACK_DELAY, mad);
	msg->failover = IBA_GET(CM_REP_FAILOVER_ACCEPTED, mad);
	msg->flow_control = IBA_GET(CM_REP_END_TO_END_FLOW_CONTROL, mad);
	msg->rnr_retry_count = IBA_GET(CM_REP_RNR_RETRY_COUNT, mad);
	msg->srq = IBA_GET(CM_REP_SRQ, mad);
	msg->ca_guid = IBA_GET(CM_REP_LOCAL_CA_GUID, mad);
}

static void encode_rep(const struct cm_msg *msg, void *mad)
{
	u32 high = FIELD_GET(VENDOR_HIGH, msg->vendor_id);
	u32 middle = FIELD_GET(VENDOR_MIDDLE, msg->vendor_id);
	u32 low = FIELD_GET(VENDOR_LOW, msg->vendor_id);

	IBA_SET(CM_REP_LOCAL_COMM_ID, mad, msg->local_id);
	IBA_SET(CM_REP_REMOTE_COMM_ID, mad, msg->remote_id);
	IBA_SET(CM_REP_LOCAL_Q_KEY, mad, msg->qkey);
	IBA_SET(CM_REP_LOCAL_QPN, mad, msg->qpn);
	IBA_SET(CM_REP_LOCAL_EE_CONTEXT_NUMBER, mad, msg->eecn);
	IBA_SET(CM_REP_STARTING_PSN, mad, msg->psn);
	IBA_SET(CM_REP_VENDOR_ID_H, mad, high);
	IBA_SET(CM_REP_VENDOR_ID_M, mad, middle);
	IBA_SET(CM_REP_VENDOR_ID_L, mad, low);
	IBA_SET(CM_REP_RESPONDER_RESOURCES, mad, msg->responder_resources);
	IBA_SET(CM_REP_INITIATOR_DEPTH, mad, msg->initiator_depth);
	IBA_SET(CM_REP_TARGET_ACK_DELAY, mad, msg->ack_delay);
	IBA_SET(CM_REP_FAILOVER_ACCEPTED, mad, msg->failover);
	IBA_SET(CM_REP_END_TO_END_FLOW_CONTROL, mad, msg->flow_control);
	IBA_SET(CM_REP_RNR_RETRY_COUNT, mad, msg->rnr_retry_count);
	IBA_SET(CM_REP_SRQ, mad, msg->srq);
	IBA_SET(CM_REP_LOCAL_CA_GUID, mad, msg->ca_guid);
}

static void decode_rtu(struct cm_msg *msg, void *mad)
{
	msg->local_id = IBA_GET(CM_RTU_LOCAL_COMM_ID, mad);
	msg->remote_id = IBA_GET(CM_RTU_REMOTE_COMM_ID, mad);
}

static void encode_rtu(const struct cm_msg *msg, void *mad)
{
	IBA_SET(CM_RTU_LOCAL_COMM_ID, mad, msg->local_id);
	IBA_SET(CM_RTU_REMOTE_COMM_ID, mad, msg->remote_id);
}

static void decode_dreq(struct cm_msg *msg, void *mad)
{
	msg->local_id = IBA_GET(CM_DREQ_LOCAL_COMM_ID, mad);
	msg->remote_id = IBA_GET(CM_DREQ_REMOTE_COMM_ID, mad);
	msg->qpn = IBA_GET(CM_DREQ_REMOTE_QPN_EECN, mad);
}

static void encode_dreq(const struct cm_msg *msg, void *mad)
{
	IBA_SET(CM_DREQ_LOCAL_COMM_ID, mad, msg->local_id);
	IBA_SET(CM_DREQ_REMOTE_COMM_ID, mad, msg->remote_id);
	IBA_SET(CM_DREQ_REMOTE_QPN_EECN, mad, msg->qpn);
}

static void decode_drep(struct cm_msg *msg, void *mad)
{
	msg->local_id = IBA_GET(CM_DREP_LOCAL_COMM_ID, mad);
	msg->remote_id = IBA_GET(CM_DREP_REMOTE_COMM_ID, mad);
}

static void encode_drep(const struct cm_msg *msg, void *mad)
{
	IBA_SET(CM_DREP_LOCAL_COMM_ID, mad, msg->local_id);
	IBA_SET(CM_DREP_REMOTE_COMM_ID, mad, msg->remote_id);
}

static void decode_sidr_req(struct cm_msg *msg, void *mad)
{
	msg->local_id = IBA_GET(CM_SIDR_REQ_REQUESTID, mad);
	msg->pkey = IBA_GET(CM_SIDR_REQ_PARTITION_KEY, mad);
	msg->service_id = IBA_GET(CM_SIDR_REQ_SERVICEID, mad);
}

static void encode_sidr_req(const struct cm_msg *msg, void *mad)
{
	IBA_SET(CM_SIDR_REQ_REQUESTID, mad, msg->local_id);
	IBA_SET(CM_SIDR_REQ_PARTITION_KEY, mad, msg->pkey);
	IBA_SET(CM_SIDR_REQ_SERVICEID, mad, msg->service_id);
}

static void decode_sidr_rep(struct cm_msg *msg, void *mad)
{
	u32 high = IBA_GET(CM_SIDR_REP_VENDOR_ID_H, mad);
	u32 low = IBA_GET(CM_SIDR_REP_VENDOR_ID_L, mad);

	msg->remote_id = IBA_GET(CM_SIDR_REP_REQUESTID, mad);
	msg->reason = IBA_GET(CM_SIDR_REP_STATUS, mad);
	msg->info_len = IBA_GET(CM_SIDR_REP_ADDITIONAL_INFORMATION_LENGTH, mad);
	msg->vendor_id = FIELD_PREP(VENDOR_HIGH_MIDDLE, high) | low;
	msg->qpn = IBA_GET(CM_SIDR_REP_QPN, mad);
	msg->service_id = IBA_GET(CM_SIDR_REP_SERVICEID, mad);
	msg->qkey = IBA_GET(CM_SIDR_REP_Q_KEY, mad);
	msg->info = IBA_GET_MEM_PTR(CM_SIDR_REP_ADDITIONAL_INFORMATION, mad);
}

static void encode_sidr_rep(const struct cm_msg *msg, void *mad)
{
	u32 high = FIELD_GET(VENDOR_HIGH_MIDDLE, msg->vendor_id);
	u32 low = FIELD_GET(VENDOR_LOW, msg->vendor_id);

	IBA_SET(CM_SIDR_REP_REQUESTID, mad, msg->remote_id);
	IBA_SET(CM_SIDR_REP_STATUS, mad, msg->reason);
	IBA_SET(CM_SIDR_REP_ADDITIONAL_INFORMATION_LENGTH, mad, msg->info_len);
	IBA_SET(CM_SIDR_REP_VENDOR_ID_H, mad, high);
	IBA_SET(CM_SIDR_REP_VENDOR_ID_L, mad, low);
	IBA_SET(CM_SIDR_REP_QPN, mad, msg->qpn);
	IBA_SET(CM_SIDR_REP_SERVICEID, mad, msg->service_id);
	IBA_SET(CM_SIDR_REP_Q_KEY, mad, msg->qkey);
	IBA_SET_MEM(CM_SIDR_REP_ADDITIONAL_INFORMATION, mad, msg->info, msg->info_len);
}

static void decode_lap(struct cm_msg *msg, void *mad)
{
	msg->local_id = IBA_GET(CM_LAP_LOCAL_COMM_ID, mad);
	msg->remote_id = IBA_GET(CM_LAP_REMOTE_COMM_ID, mad);
	msg->qpn = IBA_GET(CM_LAP_REMOTE_QPN_EECN, mad);
	msg->remote_timeout = IBA_GET(CM_LAP_REMOTE_CM_RESPONSE_TIMEOUT, mad);
	DECODE_PATH(CM_LAP_ALTERNATE, &msg->alternate, mad);
}

static void encode_lap(const struct cm_msg *msg, void *mad)
{
	IBA_SET(CM_LAP_LOCAL_COMM_ID, mad, msg->local_id);
	IBA_SET(CM_LAP_REMOTE_COMM_ID, mad, msg->remote_id);
	IBA_SET(CM_LAP_REMOTE_QPN_EECN, mad, msg->qpn);
	IBA_SET(CM_LAP_REMOTE_CM_RESPONSE_TIMEOUT, mad, msg->remote_timeout);
	ENCODE_PATH(CM_LAP_ALTERNATE, &msg->alternate, mad);
}

static void decode_apr(struct cm_msg *msg, void *mad)
{
	msg->local_id = IBA_GET(CM_APR_LOCAL_COMM_ID, mad);
	msg->remote_id = IBA_GET(CM_APR_REMOTE_COMM_ID, mad);
	msg->info_len = IBA_GET(CM_APR_ADDITIONAL_INFORMATION_LENGTH, mad);
	msg->reason = IBA_GET(CM_APR_AR_STATUS, mad);
	msg->info = IBA_GET_MEM_PTR(CM_APR_ADDITIONAL_INFORMATION, mad);
}

static void encode_apr(const struct cm_msg *msg, void *mad)
{
	IBA_SET(CM_APR_LOCAL_COMM_ID, mad, msg->local_id);
	IBA_SET(CM_APR_REMOTE_COMM_ID, mad, msg->remote_id);
	IBA_SET(CM_APR_ADDITIONAL_INFORMATION_LENGTH, mad, msg->info_len);
	IBA_SET(CM_APR_AR_STATUS, mad, msg->reason);
	IBA_SET_MEM(CM_APR_ADDITIONAL_INFORMATION, mad, msg->info, msg->info_len);
}

/* Private data fills what the other fields leave, up to the end of the MAD. */
static const struct format {
	void (*decode)(struct cm_msg *msg, void *mad);
	void (*encode)(const struct cm_msg *msg, void *mad);
	u8 data_size;
} formats[CM_MSG_TYPES] = {
	[CM_MSG_REQ]	  = { decode_req,	encode_req,	  92 },
	[CM_MSG_MRA]	  = { decode_mra,	encode_mra,	 222 },
	[CM_MSG_REJ]	  = { decode_rej,	encode_rej,	 148 },
	[CM_MSG_REP]	  = { decode_rep,	encode_rep,	 196 },
	[CM_MSG_RTU]	  = { decode_rtu,	encode_rtu,	 224 },
	[CM_MSG_DREQ]	  = { decode_dreq,	encode_dreq,	 220 },
	[CM_MSG_DREP]	  = { decode_drep,	encode_drep,	 224 },
	[CM_MSG_SIDR_REQ] = { decode_sidr_req,	encode_sidr_req, 216 },
	[CM_MSG_SIDR_REP] = { decode_sidr_rep,	encode_sidr_rep, 136 },
	[CM_MSG_LAP]	  = { decode_lap,	encode_lap,	 168 },
	[CM_MSG_APR]	  = { decode_apr,	encode_apr,	 148 },
};

/* Returns CM_MSG_TYPES for an unknown attribute id. */
enum cm_msg_type cm_mad_type(const void *mad)
{
	const struct ib_mad_hdr *hdr = mad;
	u16 type = be16_to_cpu(hdr->attr_id) - FIRST_ATTR_ID;

	return type < CM_MSG_TYPES ? type : CM_MSG_TYPES;
}

bool cm_mad_is_get(const void *mad)
{
	return ((const struct ib_mad_hdr *)mad)->method == IB_MGMT_METHOD_GET;
}

u16 cm_mad_reject_reason(const void *mad)
{
	return IBA_GET(CM_REJ_REASON, mad);
}

bool cm_msg_fits(const struct cm_msg *msg)
{
	return msg->data_len <= formats[msg->type].data_size &&
	       msg->info_len <= CM_MAX_INFO;
}

/*
 * Returns false for a malformed message, whose type is CM_MSG_TYPES if it has
 * none. The data and info of @msg point into @mad.
 */
bool cm_msg_decode(struct cm_msg *msg, const void *mad, size_t len)
{
	const struct ib_mad_hdr *hdr = mad;
	const struct format *format;

	*msg = (struct cm_msg){
		.type = len < sizeof(*hdr) ? CM_MSG_TYPES : cm_mad_type(mad),
	};
	if (msg->type == CM_MSG_TYPES || len < CM_MAD_SIZE ||
	    hdr->base_version != IB_MGMT_BASE_VERSION)
		return false;

	format = &formats[msg->type];
	msg->tid = be64_to_cpu(hdr->tid);
	msg->attr_mod = be32_to_cpu(hdr->attr_mod);
	msg->data_len = format->data_size;
	msg->data = mad + CM_MAD_SIZE - format->data_size;
	/* The accessors for byte strings take no const pointer. */
	format->decode(msg, (void *)mad);
	if (msg->info_len > CM_MAX_INFO)
		msg->info_len = CM_MAX_INFO;
	return msg->type != CM_MSG_MRA || msg->about <= CM_ABOUT_OTHER;
}

/* @msg must fit, and @mad must be CM_MAD_SIZE zeroes. */
void cm_msg_encode(const struct cm_msg *msg, void *mad)
{
	const struct format *format = &formats[msg->type];
	struct ib_mad_hdr *hdr = mad;

	hdr->base_version = IB_MGMT_BASE_VERSION;
	hdr->mgmt_class = IB_MGMT_CLASS_CM;
	hdr->class_version = CM_CLASS_VERSION;
	hdr->method = IB_MGMT_METHOD_SEND;
	hdr->tid = cpu_to_be64(msg->tid);
	hdr->attr_id = cpu_to_be16(FIRST_ATTR_ID + msg->type);
	hdr->attr_mod = cpu_to_be32(msg->attr_mod);
	format->encode(msg, mad);
	if (msg->data_len)
		memcpy(mad + CM_MAD_SIZE - format->data_size, msg->data, msg->data_len);
}
