// SPDX-License-Identifier: GPL-2.0
/* Consumers describe a path by a path record, and messages by struct cm_wire_path. */

#include <rdma/ib_cache.h>
#include <rdma/opa_addr.h>

#include "device.h"
#include "path_rec.h"

/* A sender in another subnet cannot know the LIDs in ours. */
static bool lid_is_unknown(const struct cm_wire_path *wire, u16 lid)
{
	return !wire->subnet_local && lid == CM_LID_PERMISSIVE;
}

u32 cm_packet_sender_lid(const struct cm_packet *pkt, const struct cm_wire_path *wire)
{
	return lid_is_unknown(wire, wire->local_lid) ? pkt->recv->wc->slid :
						       wire->local_lid;
}

static enum sa_path_rec_type rec_type(const struct cm_packet *pkt, const struct cm_wire_path *wire)
{
	const struct cm_port *port = pkt->port;

	if (port->roce)
		return sa_conv_gid_to_pathrec_type(pkt->reply.grh.sgid_attr->gid_type);
	if (rdma_cap_opa_ah(port->dev->ibdev, port->num) &&
	    ib_is_opa_gid(&wire->local_gid))
		return SA_PATH_REC_TYPE_OPA;
	return SA_PATH_REC_TYPE_IB;
}

/* The message has the path as its sender sees it, so source and destination change places. */
static void rec_from_wire(const struct cm_packet *pkt,
			  const struct cm_wire_path *wire,
			  struct sa_path_rec *rec)
{
	const struct ib_wc *wc = pkt->recv->wc;

	*rec = (struct sa_path_rec){
		.rec_type = rec_type(pkt, wire),
		.dgid = wire->local_gid,
		.sgid = wire->remote_gid,
		.service_id = cpu_to_be64(pkt->msg.service_id),
		.flow_label = cpu_to_be32(wire->flow_label),
		.hop_limit = wire->hop_limit,
		.traffic_class = wire->traffic_class,
		.reversible = 1,
		.pkey = cpu_to_be16(pkt->msg.pkey),
		.sl = wire->sl,
		.mtu_selector = IB_SA_EQ,
		.mtu = pkt->msg.mtu,
		.rate_selector = IB_SA_EQ,
		.rate = wire->rate,
		.packet_life_time_selector = IB_SA_EQ,
		.packet_life_time = wire->packet_life_time,
	};
	if (sa_path_is_roce(rec))
		return;

	if (lid_is_unknown(wire, wire->local_lid))
		rec->sl = wc->sl;
	if (sa_path_is_opa(rec)) {
		sa_path_set_dlid(rec, opa_get_lid_from_gid(&wire->local_gid));
		sa_path_set_slid(rec, opa_get_lid_from_gid(&wire->remote_gid));
	} else {
		sa_path_set_dlid(rec, cm_packet_sender_lid(pkt, wire));
		sa_path_set_slid(rec, lid_is_unknown(wire, wire->remote_lid) ?
				      wc->dlid_path_bits : wire->remote_lid);
	}
}

/* @pkt is a REQ. Our messages go back the way it came, whatever its primary path says. */
void cm_path_rec_primary(const struct cm_packet *pkt, struct sa_path_rec *rec)
{
	const struct cm_port *port = pkt->port;

	rec_from_wire(pkt, &pkt->msg.primary, rec);
	rec->hop_limit = pkt->reply.grh.hop_limit;
	if (sa_path_is_roce(rec))
		memcpy(rec->roce.dmac, pkt->reply.roce.dmac, ETH_ALEN);
	else if (!sa_path_is_opa(rec))
		sa_path_set_dlid(rec, pkt->recv->wc->slid);

	/* An OPA GID only carries a long LID: consumers know the port's own. */
	if (rdma_cap_opa_ah(port->dev->ibdev, port->num) &&
	    ib_is_opa_gid(&rec->sgid))
		rdma_query_gid(port->dev->ibdev, port->num, 0, &rec->sgid);
}

/* @pkt is a REQ or a LAP. */
void cm_path_rec_alternate(const struct cm_packet *pkt, struct sa_path_rec *rec)
{
	rec_from_wire(pkt, &pkt->msg.alternate, rec);
}

void cm_path_rec_to_wire(struct sa_path_rec *rec, struct cm_wire_path *wire)
{
	__be32 slid = sa_path_get_slid(rec), dlid = sa_path_get_dlid(rec);

	*wire = (struct cm_wire_path){
		.present = true,
		.local_gid = rec->sgid,
		.remote_gid = rec->dgid,
		.local_lid = be32_to_cpu(slid),
		.remote_lid = be32_to_cpu(dlid),
		.flow_label = be32_to_cpu(rec->flow_label),
		.rate = rec->rate,
		.traffic_class = rec->traffic_class,
		.hop_limit = rec->hop_limit,
		.sl = rec->sl,
		.packet_life_time = rec->packet_life_time,
		.subnet_local = rec->hop_limit <= 1,
	};
	/* OPA's long LIDs travel in the GIDs. */
	if (sa_path_is_opa(rec) && opa_is_extended_lid(dlid, slid)) {
		wire->local_gid.global.interface_id = OPA_MAKE_ID(be32_to_cpu(slid));
		wire->remote_gid.global.interface_id = OPA_MAKE_ID(be32_to_cpu(dlid));
		wire->local_lid = 0;
		wire->remote_lid = 0;
	}
	if (!wire->subnet_local) {
		wire->local_lid = CM_LID_PERMISSIVE;
		wire->remote_lid = CM_LID_PERMISSIVE;
	}
}
