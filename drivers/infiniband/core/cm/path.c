// SPDX-License-Identifier: GPL-2.0
/* Paths: as path records, on the wire, and resolved to a port and an address. */

#include <linux/slab.h>
#include <rdma/ib_cache.h>
#include <rdma/opa_addr.h>

#include "packet.h"

/* Only the id's own device will do: the QP is on that one. */
static struct cm_port *source_port(struct cm_device *dev,
				   struct sa_path_rec *rec,
				   const struct ib_gid_attr *sgid_attr)
{
	struct cm_port *port;

	if (sgid_attr)
		return sgid_attr->device == dev->ibdev ?
		       cm_device_port(dev, sgid_attr->port_num) : NULL;

	sgid_attr = rdma_find_gid(dev->ibdev, &rec->sgid,
				  sa_conv_pathrec_to_gid_type(rec), NULL);
	if (IS_ERR(sgid_attr))
		return NULL;
	port = cm_device_port(dev, sgid_attr->port_num);
	rdma_put_gid_attr(sgid_attr);
	return port;
}

/*
 * @path must be zeroed, and needs cm_path_release() either way. -ENOENT means
 * that the port lacks the P_Key.
 */
int cm_path_init(struct cm_path *path, struct cm_device *dev,
		 struct sa_path_rec *rec, const struct ib_gid_attr *sgid_attr)
{
	int err;

	path->port = source_port(dev, rec, sgid_attr);
	if (!path->port)
		return -EINVAL;
	if (ib_find_cached_pkey(dev->ibdev, path->port->num,
				be16_to_cpu(rec->pkey), &path->pkey_index))
		return -ENOENT;
	err = ib_init_ah_attr_from_path(dev->ibdev, path->port->num, rec,
					&path->attr, sgid_attr);
	if (err)
		return err;
	/* An InfiniBand record need not have a GRH. */
	if (path->port->roce && !path->attr.grh.sgid_attr)
		return -EINVAL;
	path->peer = cm_peer_get(path->port, &path->attr);
	return 0;
}

/* For alternate paths, which few connections have */
struct cm_path *cm_path_alloc(struct cm_device *dev, struct sa_path_rec *rec)
{
	struct cm_path *path = kzalloc(sizeof(*path), GFP_KERNEL);
	int err;

	if (!path)
		return ERR_PTR(-ENOMEM);
	err = cm_path_init(path, dev, rec, NULL);
	if (err) {
		cm_path_free(path);
		return ERR_PTR(err);
	}
	return path;
}

void cm_path_free(struct cm_path *path)
{
	if (path)
		cm_path_release(path);
	kfree(path);
}

/* A sender in another subnet cannot know the LIDs in ours. */
static bool lid_is_unknown(const struct cm_wire_path *wire, u16 lid)
{
	return !wire->subnet_local && lid == CM_LID_PERMISSIVE;
}

static u32 sender_lid(const struct cm_packet *pkt,
		      const struct cm_wire_path *wire)
{
	return lid_is_unknown(wire, wire->local_lid) ? pkt->recv->wc->slid :
						       wire->local_lid;
}

static enum sa_path_rec_type rec_type(const struct cm_packet *pkt,
				      const struct cm_wire_path *wire)
{
	const struct cm_port *port = pkt->port;

	if (port->roce)
		return sa_conv_gid_to_pathrec_type(pkt->reply.grh.sgid_attr->gid_type);
	if (rdma_cap_opa_ah(port->dev->ibdev, port->num) &&
	    ib_is_opa_gid(&wire->local_gid))
		return SA_PATH_REC_TYPE_OPA;
	return SA_PATH_REC_TYPE_IB;
}

/* The sender's path, turned round */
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
		sa_path_set_dlid(rec, sender_lid(pkt, wire));
		sa_path_set_slid(rec, lid_is_unknown(wire, wire->remote_lid) ?
				      wc->dlid_path_bits : wire->remote_lid);
	}
}

/* Of a REQ. Our messages go back the way it came, whatever it says. */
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

/* Of a REQ or a LAP */
void cm_path_rec_alternate(const struct cm_packet *pkt, struct sa_path_rec *rec)
{
	rec_from_wire(pkt, &pkt->msg.alternate, rec);
}

/*
 * Two limited members of a partition cannot talk. The HCA has checked that for
 * the partition that the REQ came in, and a full member may name either key.
 */
static bool both_are_limited(const struct cm_path *path,
			     const struct cm_packet *pkt)
{
	u16 ours;

	return pkt->msg.pkey <= CM_PARTITION_MASK &&
	       path->pkey_index != pkt->recv->wc->pkey_index &&
	       !ib_get_cached_pkey(path->port->dev->ibdev, path->port->num,
				   path->pkey_index, &ours) &&
	       ours <= CM_PARTITION_MASK;
}

/* As cm_path_init(), for the primary path of a received REQ */
int cm_path_init_from_req(struct cm_path *path, const struct cm_packet *pkt)
{
	struct sa_path_rec rec;
	int err;

	cm_path_rec_primary(pkt, &rec);
	/* Finding the reply address has proved the route between these two. */
	if (rec.rec_type == SA_PATH_REC_TYPE_ROCE_V2)
		rec.roce.route_resolved = cm_same_gid(&rec.sgid, &pkt->ends.local) &&
					  cm_same_gid(&rec.dgid, &pkt->ends.remote);
	path->data_dlid = sender_lid(pkt, &pkt->msg.primary);
	err = cm_path_init(path, pkt->port->dev, &rec, pkt->reply.grh.sgid_attr);
	return !err && both_are_limited(path, pkt) ? -ENOENT : err;
}

void cm_path_init_from_reply(struct cm_path *path, const struct cm_packet *pkt)
{
	rdma_copy_ah_attr(&path->attr, &pkt->reply);
	path->port = pkt->port;
	path->pkey_index = pkt->recv->wc->pkey_index;
}

bool cm_path_leads_to_sender(const struct cm_path *path,
			     const struct cm_packet *pkt)
{
	/* hfi1 reports only 16 bits of a long LID. */
	u16 slid = pkt->recv->wc->slid;

	if (path->port->roce != pkt->port->roce)
		return false;
	if (path->port->roce)
		return cm_same_gid(&path->attr.grh.dgid, &pkt->ends.remote);
	return slid == (u16)rdma_ah_get_dlid(&path->attr) || slid == path->data_dlid;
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
