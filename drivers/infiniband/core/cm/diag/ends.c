// SPDX-License-Identifier: GPL-2.0
/* Naming both ends of a connection or message. Any context. */

#include <linux/slab.h>
#include <net/ipv6.h>
#include <rdma/rdma_user_cm.h>

#include "diag.h"

#define IP_PORT_BITS	16

static bool is_ip_service(u64 service_id)
{
	u64 space = service_id >> IP_PORT_BITS;

	return space == RDMA_PS_TCP || space == RDMA_PS_UDP ||
	       space == RDMA_PS_IB || space == RDMA_PS_IPOIB;
}

/* Returns NULL if the message has none. */
static const struct cm_ip_header *ip_header_in(const struct cm_msg *msg)
{
	const struct cm_ip_header *header = msg->data;

	if ((msg->type != CM_MSG_REQ && msg->type != CM_MSG_SIDR_REQ) ||
	    !is_ip_service(msg->service_id) || msg->data_len < sizeof(*header))
		return NULL;
	return !header->cm_version &&
	       (header->ip_version >> 4 == 4 || header->ip_version >> 4 == 6) ?
	       header : NULL;
}

/* Returns NULL if there is none, or no memory. The id then shows its GIDs. */
struct cm_ip_header *cm_ip_header_copy(const struct cm_msg *request)
{
	const struct cm_ip_header *header = ip_header_in(request);

	return header ? kmemdup(header, sizeof(*header), GFP_ATOMIC | __GFP_NOWARN) :
			NULL;
}

static void set_ip(struct cm_end *end, const struct cm_ip_header *header,
		   const struct in6_addr *ip, u16 port)
{
	if (header->ip_version >> 4 == 4)
		ipv6_addr_set_v4mapped(ip->s6_addr32[3], &end->ip);
	else
		end->ip = *ip;
	end->ip_port = port;
}

static void set_ips(struct cm_ends *ends, const struct cm_ip_header *header,
		    bool passive)
{
	if (!header)
		return;
	ends->has_ip = true;
	set_ip(passive ? &ends->remote : &ends->local, header, &header->source,
	       be16_to_cpu(header->source_port));
	set_ip(passive ? &ends->local : &ends->remote, header, &header->destination,
	       lower_16_bits(ends->service_id));
}

static void start(struct cm_ends *ends, const struct cm_device *dev)
{
	memset(ends, 0, sizeof(*ends));
	if (!dev)
		return;
	/* A rename at this moment gives a mix of both names. */
	data_race(strscpy(ends->device, dev->name, sizeof(ends->device)));
}

void cm_ends_of_port(struct cm_ends *ends, const struct cm_port *port)
{
	start(ends, port->dev);
	ends->port = port->num;
	ends->local.guid = port->local.ca_guid;
	ends->local.lid = READ_ONCE(port->lid);
}

static void start_at_address(struct cm_ends *ends, const struct cm_port *port,
			     const struct rdma_ah_attr *attr)
{
	cm_ends_of_port(ends, port);
	ends->local.lid |= rdma_ah_get_path_bits(attr);
	ends->remote.lid = rdma_ah_get_dlid(attr);
	ends->remote.gid = attr->grh.dgid;
	if (attr->grh.sgid_attr)
		ends->local.gid = attr->grh.sgid_attr->gid;
}

void cm_ends_of_id(struct cm_ends *ends, const struct cm_id *id)
{
	const struct cm_conn *conn = &id->conn;

	lockdep_assert_held(&id->lock);

	if (id->path.port)
		start_at_address(ends, id->path.port, &id->path.attr);
	else
		start(ends, id->dev);
	ends->service_id = be64_to_cpu(id->pub.service_id);
	ends->pkey = conn->pkey;
	ends->local.id = conn->local_id;
	ends->local.qpn = conn->local_qpn;
	ends->remote.id = conn->remote_id;
	ends->remote.qpn = conn->remote_qpn;
	if (cm_linger_source(id))
		ends->local.gid = *cm_linger_source(id);
	/* What stands in for one is a secret. */
	if (conn->has_guid)
		ends->remote.guid = conn->remote_guid;
	set_ips(ends, id->ip_header, conn->passive);
}

static void set_from_message(struct cm_ends *ends, const struct cm_msg *msg,
			     bool inbound)
{
	struct cm_end *sender = inbound ? &ends->remote : &ends->local;
	struct cm_end *receiver = inbound ? &ends->local : &ends->remote;

	ends->service_id = msg->service_id;
	ends->pkey = msg->pkey;
	sender->id = msg->local_id;
	receiver->id = msg->remote_id;
	if (msg->type == CM_MSG_REQ || msg->type == CM_MSG_REP) {
		sender->qpn = msg->qpn;
		sender->guid = msg->ca_guid;
	}
	set_ips(ends, ip_header_in(msg), inbound);
}

void cm_ends_of_packet(struct cm_ends *ends, const struct cm_packet *pkt)
{
	const struct ib_grh *grh = pkt->recv->recv_buf.grh;
	const struct ib_wc *wc = pkt->recv->wc;

	cm_ends_of_port(ends, pkt->port);
	if (pkt->port->roce) {
		ends->local.gid = pkt->ends.local;
		ends->remote.gid = pkt->ends.remote;
	} else {
		ends->local.lid |= wc->dlid_path_bits;
		ends->remote.lid = wc->slid;
		if (wc->wc_flags & IB_WC_GRH) {
			ends->local.gid = grh->dgid;
			ends->remote.gid = grh->sgid;
		}
	}
	set_from_message(ends, &pkt->msg, true);
	/* The answer has overwritten the private data. */
	ends->has_ip &= !pkt->answered;
}

void cm_ends_of_buffer(struct cm_ends *ends, const struct ib_mad_send_buf *buf)
{
	const struct cm_ah *ah = cm_buffer_ah(buf);
	struct cm_msg msg;

	start_at_address(ends, ah->port, &ah->attr);
	cm_msg_decode(&msg, buf->mad, CM_MAD_SIZE);
	set_from_message(ends, &msg, false);
}

/* For a request that has failed before @rec became the id's path */
void cm_ends_of_call(struct cm_ends *ends, const struct cm_id *id,
		     const struct cm_msg *request, struct sa_path_rec *rec)
{
	start(ends, id->dev);
	ends->local.gid = rec->sgid;
	ends->local.lid = be32_to_cpu(sa_path_get_slid(rec));
	ends->remote.gid = rec->dgid;
	ends->remote.lid = be32_to_cpu(sa_path_get_dlid(rec));
	set_from_message(ends, request, false);
	ends->local.id = be32_to_cpu(id->pub.local_id);
}

/* @owner has its last use in it, or zeroes. */
void cm_owner_set(struct cm_owner *owner, ib_cm_handler handler)
{
	char symbol[2 * MODULE_NAME_LEN + 64], *module;

	if (owner->handler == handler)
		return;
	owner->handler = handler;
	/* No other way from an address to its module is exported. */
	snprintf(symbol, sizeof(symbol), "%ps", handler);
	module = strchrnul(symbol, '[');
	module += !!*module;
	strscpy(owner->name, strsep(&module, "]"), sizeof(owner->name));
}
