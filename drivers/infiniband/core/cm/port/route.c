// SPDX-License-Identifier: GPL-2.0
/* The way to a GID comes from the subnet manager on InfiniBand, and from IP routing on RoCE. */

#include <rdma/ib_addr.h>

#include "route.h"

/* A destroy may be waiting for this. */
#define TIMEOUT_MS	2000

struct lookup {
	struct completion done;
	struct sa_path_rec *path;
	int status;
};

static struct ib_sa_client sa_client;

static void got_path(int status, struct sa_path_rec *path, CM_NUM_PRS void *context)
{
	struct lookup *lookup = context;

	lookup->status = status;
	if (!status)
		*lookup->path = *path;
	complete(&lookup->done);
}

static int query_path(struct lookup *lookup, const struct ib_gid_attr *source)
{
	struct sa_path_rec wanted = *lookup->path;
	struct ib_sa_query *query;
	int ret;

	wanted.numb_path = 1;
	wanted.reversible = 1;
	ret = ib_sa_path_rec_get(&sa_client, source->device, source->port_num, &wanted,
				 IB_SA_PATH_REC_SGID | IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_PKEY |
				 IB_SA_PATH_REC_NUMB_PATH | IB_SA_PATH_REC_REVERSIBLE,
				 TIMEOUT_MS, GFP_KERNEL, got_path, lookup, &query);
	return min(ret, 0);
}

static void got_route(int status, struct sockaddr *from, struct rdma_dev_addr *route, void *context)
{
	struct lookup *lookup = context;

	lookup->status = status;
	if (!status) {
		sa_path_set_dmac(lookup->path, route->dst_dev_addr);
		lookup->path->hop_limit = route->hoplimit;
		lookup->path->roce.route_resolved = true;
	}
	complete(&lookup->done);
}

/* @path has its GIDs and P_Key, and gets the rest. This sleeps. */
int cm_route_resolve(struct sa_path_rec *path, const struct ib_gid_attr *source)
{
	struct lookup lookup = { COMPLETION_INITIALIZER_ONSTACK(lookup.done), path };
	struct rdma_dev_addr route = { .net = &init_net, .sgid_attr = source };
	struct sockaddr_in6 from, to;
	int err;

	if (sa_path_is_roce(path)) {
		rdma_gid2ip((struct sockaddr *)&from, &path->sgid);
		rdma_gid2ip((struct sockaddr *)&to, &path->dgid);
		err = rdma_resolve_ip((struct sockaddr *)&from, (struct sockaddr *)&to, &route,
				      TIMEOUT_MS, got_route, true, &lookup);
	} else {
		err = query_path(&lookup, source);
	}
	if (err)
		return err;
	wait_for_completion(&lookup.done);
	return lookup.status;
}

int cm_routes_init(void)
{
	ib_sa_register_client(&sa_client);
	return 0;
}

void cm_routes_exit(void)
{
	ib_sa_unregister_client(&sa_client);
}
