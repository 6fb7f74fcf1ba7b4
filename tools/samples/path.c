// SPDX-License-Identifier: GPL-2.0
/* Path records: from the subnet manager on InfiniBand, from IP routing on RoCE. */

#include <linux/module.h>
#include <net/ipv6.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "sample.h"

#define TIMEOUT_MS	3000
#define ROCE_LIFETIME	16	/* 4.096 us * 2^16, as rdma_cm assumes */

struct ib_sa_client sample_sa_client;

static ushort pkey = IB_DEFAULT_PKEY_FULL;
module_param(pkey, ushort, 0644);
MODULE_PARM_DESC(pkey, "Partition to connect in, on InfiniBand (default 0xffff)");

struct lookup {
	struct completion done;
	struct sa_path_rec *path;
	int status;
};

static void got_path(int status, struct sa_path_rec *path, NUM_PRS void *context)
{
	struct lookup *lookup = context;

	lookup->status = status;
	if (!status)
		*lookup->path = *path;
	complete(&lookup->done);
}

int sample_query_path(struct ib_device *ibdev, u32 port,
		      const union ib_gid *peer, struct sa_path_rec *path)
{
	struct lookup lookup = {
		.done = COMPLETION_INITIALIZER_ONSTACK(lookup.done),
		.path = path,
	};
	struct sa_path_rec wanted = {
		.rec_type = SA_PATH_REC_TYPE_IB,
		.dgid = *peer,
		.pkey = cpu_to_be16(READ_ONCE(pkey)),
		.numb_path = 1,
		.reversible = 1,
	};
	struct ib_sa_query *query;
	int ret;

	ret = rdma_query_gid(ibdev, port, 0, &wanted.sgid);
	if (ret)
		return ret;
	ret = ib_sa_path_rec_get(&sample_sa_client, ibdev, port, &wanted,
				 IB_SA_PATH_REC_SGID | IB_SA_PATH_REC_DGID |
				 IB_SA_PATH_REC_PKEY | IB_SA_PATH_REC_NUMB_PATH |
				 IB_SA_PATH_REC_REVERSIBLE,
				 TIMEOUT_MS, GFP_KERNEL, got_path, &lookup, &query);
	if (ret < 0)
		return ret;
	wait_for_completion(&lookup.done);
	/* That is how an answer of "no such path" is reported. */
	return lookup.status == -EINVAL ? -EHOSTUNREACH : lookup.status;
}

static void got_route(int status, struct sockaddr *source,
		      struct rdma_dev_addr *route, void *context)
{
	struct lookup *lookup = context;

	lookup->status = status;
	if (!status) {
		sa_path_set_dmac(lookup->path, route->dst_dev_addr);
		lookup->path->hop_limit = route->hoplimit;
	}
	complete(&lookup->done);
}

/* Port 1's first RoCEv2 address of the same family and scope as @peer */
static const struct ib_gid_attr *source_for(struct ib_device *ibdev,
					    const union ib_gid *peer)
{
	const struct ib_gid_attr *attr;
	int index;

	for (index = 0; index < ibdev->port_data[1].immutable.gid_tbl_len; index++) {
		attr = rdma_get_gid_attr(ibdev, 1, index);
		if (IS_ERR(attr))
			continue;
		if (attr->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP &&
		    ipv6_addr_type((void *)&attr->gid) == ipv6_addr_type((void *)peer))
			return attr;
		rdma_put_gid_attr(attr);
	}
	return ERR_PTR(-EADDRNOTAVAIL);
}

/* Returns a reference to the source GID, which the REQ needs as well. */
const struct ib_gid_attr *sample_route(struct ib_device *ibdev,
				       const union ib_gid *peer,
				       struct sa_path_rec *path)
{
	const struct ib_gid_attr *source = source_for(ibdev, peer);
	struct rdma_dev_addr route = { .net = &init_net, .sgid_attr = source };
	struct lookup lookup = {
		.done = COMPLETION_INITIALIZER_ONSTACK(lookup.done),
		.path = path,
	};
	struct sockaddr_storage from, to;
	int err;

	if (IS_ERR(source))
		return source;
	*path = (struct sa_path_rec){
		.rec_type = SA_PATH_REC_TYPE_ROCE_V2,
		.sgid = source->gid,
		.dgid = *peer,
		.reversible = 1,
		.pkey = cpu_to_be16(IB_DEFAULT_PKEY_FULL),
		.mtu = IB_MTU_1024,
		.packet_life_time = ROCE_LIFETIME,
		.roce.route_resolved = true,
	};
	rdma_gid2ip((struct sockaddr *)&from, &path->sgid);
	rdma_gid2ip((struct sockaddr *)&to, &path->dgid);
	err = rdma_resolve_ip((struct sockaddr *)&from, (struct sockaddr *)&to,
			      &route, TIMEOUT_MS, got_route, true, &lookup);
	if (!err) {
		wait_for_completion(&lookup.done);
		err = lookup.status;
	}
	if (err)
		rdma_put_gid_attr(source);
	return err ? ERR_PTR(err) : source;
}
