// SPDX-License-Identifier: GPL-2.0
/* A path record resolves to a port, an address and a peer. */

#include <linux/etherdevice.h>
#include <linux/slab.h>
#include <rdma/ib_cache.h>

#include "path.h"
#include "peer.h"
#include "port/device.h"
#include "port/path_rec.h"

/* Only the id's own device will do: the QP is on that one. */
static struct cm_port *source_port(struct cm_device *dev,
				   struct sa_path_rec *rec,
				   const struct ib_gid_attr *sgid_attr)
{
	struct cm_port *port;

	if (sgid_attr)
		return sgid_attr->device == dev->ibdev ?
		       cm_device_port(dev, sgid_attr->port_num) : NULL;

	sgid_attr = rdma_find_gid(dev->ibdev, &rec->sgid, sa_conv_pathrec_to_gid_type(rec), NULL);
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
	err = ib_init_ah_attr_from_path(dev->ibdev, path->port->num, rec, &path->attr, sgid_attr);
	if (err)
		return err;
	/* An InfiniBand record need not have a GRH. */
	if (path->port->roce && !path->attr.grh.sgid_attr)
		return -EINVAL;
	path->peer = cm_peer_get(path->port, &path->attr, be16_to_cpu(rec->pkey));
	if (path->port->roce)
		cm_path_note_mac(path, path->attr.roce.dmac);
	return 0;
}

/* @mac is where the path's next hop is now. */
void cm_path_note_mac(const struct cm_path *path, const u8 *mac)
{
	if (path->peer)
		WRITE_ONCE(path->peer->mac, ether_addr_to_u64(mac));
}

/* Soft-RoCE follows the neighbour table, and hardware keeps the MAC address that it was given. */
bool cm_path_has_old_mac(const struct cm_path *path)
{
	return path->port->roce && !path->port->soft_roce && path->peer &&
	       READ_ONCE(path->peer->mac) != ether_addr_to_u64(path->attr.roce.dmac);
}

/* Returns true if a new handle for @path would cut off the newer QPs to the same address. */
bool cm_path_would_displace(const struct cm_path *path)
{
	return cm_path_has_old_mac(path) && path->port->dev->shares_macs;
}

void cm_path_release(struct cm_path *path)
{
	rdma_destroy_ah_attr(&path->attr);
	if (path->peer)
		cm_peer_put(path->peer);
	path->peer = NULL;
}

/* Few connections have an alternate path, so it is allocated apart from the id. */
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

/*
 * Two limited members of a partition cannot talk. The HCA has checked that for
 * the partition that the REQ came in, and a full member may name either key.
 */
static bool both_are_limited(const struct cm_path *path, const struct cm_packet *pkt)
{
	u16 ours;

	return pkt->msg.pkey <= CM_PARTITION_MASK &&
	       path->pkey_index != pkt->recv->wc->pkey_index &&
	       !ib_get_cached_pkey(path->port->dev->ibdev, path->port->num,
				   path->pkey_index, &ours) &&
	       ours <= CM_PARTITION_MASK;
}

/* @pkt is a REQ, whose primary path is resolved under the contract of cm_path_init(). */
int cm_path_init_from_req(struct cm_path *path, const struct cm_packet *pkt)
{
	struct sa_path_rec rec;
	int err;

	cm_path_rec_primary(pkt, &rec);
	/* Finding the reply address has proved the route between these two. */
	if (rec.rec_type == SA_PATH_REC_TYPE_ROCE_V2)
		rec.roce.route_resolved = cm_same_gid(&rec.sgid, &pkt->flow.local) &&
					  cm_same_gid(&rec.dgid, &pkt->flow.remote);
	path->data_dlid = cm_packet_sender_lid(pkt, &pkt->msg.primary);
	err = cm_path_init(path, pkt->port->dev, &rec, pkt->reply.grh.sgid_attr);
	return !err && both_are_limited(path, pkt) ? -ENOENT : err;
}

void cm_path_init_from_reply(struct cm_path *path, const struct cm_packet *pkt)
{
	rdma_copy_ah_attr(&path->attr, &pkt->reply);
	path->port = pkt->port;
	path->pkey_index = pkt->recv->wc->pkey_index;
}

/* A query needs only enough of a path for an SR-IOV host to find its guest. */
void cm_path_to_wire(const struct cm_path *path, struct cm_wire_path *wire)
{
	const struct rdma_ah_attr *attr = &path->attr;
	bool roce = path->port->roce;

	*wire = (struct cm_wire_path){
		.remote_gid = attr->grh.dgid,
		.local_lid = roce ? CM_LID_PERMISSIVE :
				    READ_ONCE(path->port->lid) | rdma_ah_get_path_bits(attr),
		.remote_lid = roce ? CM_LID_PERMISSIVE : rdma_ah_get_dlid(attr),
		.hop_limit = attr->grh.hop_limit,
		.sl = rdma_ah_get_sl(attr),
		.subnet_local = attr->grh.hop_limit <= 1,
	};
	if (attr->grh.sgid_attr)
		wire->local_gid = attr->grh.sgid_attr->gid;
}

bool cm_path_leads_to_sender(const struct cm_path *path, const struct cm_packet *pkt)
{
	/* hfi1 reports only 16 bits of a long LID. */
	u16 slid = pkt->recv->wc->slid;

	if (path->port->roce != pkt->port->roce)
		return false;
	if (path->port->roce)
		return cm_same_gid(&path->attr.grh.dgid, &pkt->flow.remote);
	return slid == (u16)rdma_ah_get_dlid(&path->attr) || slid == path->data_dlid;
}
