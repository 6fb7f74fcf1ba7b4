// SPDX-License-Identifier: GPL-2.0
/*
 * A kernel consumer without QPs. Its handlers answer the peer; one thread
 * connects, disconnects and destroys. Like IPoIB and SRP, it uses one path
 * record for all connections to a peer.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/completion.h>
#include <linux/slab.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>

#include "cycle.h"

#define SERVICE_ID	cpu_to_be64(0x1000be9c)
#define FIRST_QPN	0x100
#define LAST_QPN	0xffffff
/* Longer than the CM's own retries, whose error says more. */
#define PHASE_LIMIT	(300 * HZ)

struct pair {
	struct ib_cm_id *client;
	struct ib_cm_id *server;
};

struct run {
	struct ib_device *client_device;
	struct sa_path_rec path;
	struct ib_cm_req_param req;
	u32 first_qpn;		/* of this batch; pairs[i] has first_qpn + i */
	atomic_t awaited;	/* events until this phase is over */
	struct completion phase_over;
	int error;
	unsigned int batch;
	struct pair pairs[];
};

static void fail(struct run *run, const struct ib_cm_event *event, int error)
{
	pr_err_ratelimited("event %d: error %d\n", event->event, error);
	WRITE_ONCE(run->error, error);
	complete(&run->phase_over);
}

static void count_event(struct run *run)
{
	if (atomic_dec_and_test(&run->awaited))
		complete(&run->phase_over);
}

static int client_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct run *run = id->context;
	int ret = 0;

	switch (event->event) {
	case IB_CM_REP_RECEIVED:
		ret = ib_send_cm_rtu(id, NULL, 0);
		break;
	case IB_CM_DREP_RECEIVED:
		count_event(run);
		break;
	case IB_CM_TIMEWAIT_EXIT:
		break;
	default:
		ret = -EPROTO;
	}
	if (ret)
		fail(run, event, ret);
	return 0;
}

/* Return an error only while the new id is still the CM's to destroy. */
static int accept(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct ib_cm_rep_param rep = {
		.qp_num = event->param.req_rcvd.remote_qpn,
		.rnr_retry_count = 7,
	};
	struct run *run = id->context;
	u32 index = rep.qp_num - run->first_qpn;
	int ret;

	if (index >= run->batch || run->pairs[index].server) {
		fail(run, event, -EPROTO);
		return -EPROTO;
	}
	run->pairs[index].server = id;
	ret = ib_send_cm_rep(id, &rep);
	if (ret)
		fail(run, event, ret);
	return 0;
}

static int server_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct run *run = id->context;
	int ret = 0;

	switch (event->event) {
	case IB_CM_REQ_RECEIVED:
		return accept(id, event);
	case IB_CM_RTU_RECEIVED:
		count_event(run);
		break;
	case IB_CM_DREQ_RECEIVED:
		ret = ib_send_cm_drep(id, NULL, 0);
		break;
	case IB_CM_TIMEWAIT_EXIT:
		break;
	default:
		ret = -EPROTO;
	}
	if (ret)
		fail(run, event, ret);
	return 0;
}

static int send_req(struct run *run, unsigned int index)
{
	struct ib_cm_id *id;

	id = ib_create_cm_id(run->client_device, client_handler, run);
	if (IS_ERR(id))
		return PTR_ERR(id);
	run->pairs[index].client = id;
	run->req.qp_num = run->first_qpn + index;
	return ib_send_cm_req(id, &run->req);
}

static int send_dreq(struct run *run, unsigned int index)
{
	return ib_send_cm_dreq(run->pairs[index].client, NULL, 0);
}

/* Start an exchange on every pair, and wait for the end of them all. */
static int run_phase(struct run *run, int (*send)(struct run *, unsigned int))
{
	unsigned int i;
	int ret;

	atomic_set(&run->awaited, run->batch);
	for (i = 0; i < run->batch; i++) {
		ret = send(run, i);
		if (ret)
			return ret;
		cond_resched();
	}
	if (!wait_for_completion_timeout(&run->phase_over, PHASE_LIMIT))
		return -ETIMEDOUT;
	return READ_ONCE(run->error);
}

static void destroy_pairs(struct run *run)
{
	struct pair *pair;

	for (pair = run->pairs; pair < run->pairs + run->batch; pair++) {
		if (pair->client)
			ib_destroy_cm_id(pair->client);
		if (pair->server)
			ib_destroy_cm_id(pair->server);
		*pair = (struct pair){};
		cond_resched();
	}
}

/* Both ends of a pair use the same number, each on its own device. */
static u32 fresh_qpns(unsigned int count)
{
	static u32 next = FIRST_QPN;

	if (next + count > LAST_QPN)
		next = FIRST_QPN;
	next += count;
	return next - count;
}

static int run_batches(struct run *run, unsigned int batches)
{
	int ret;

	while (batches--) {
		run->first_qpn = fresh_qpns(run->batch);
		ret = run_phase(run, send_req) ?: run_phase(run, send_dreq);
		if (ret)
			return ret;
		destroy_pairs(run);
	}
	return 0;
}

/* The values are those that rdma_cm would use on 6.12. */
static int prepare_req(struct run *run, const struct ib_gid_attr *client,
		       const struct ib_gid_attr *server)
{
	run->client_device = client->device;
	run->path = (struct sa_path_rec){
		.rec_type = SA_PATH_REC_TYPE_ROCE_V2,
		.sgid = client->gid,
		.dgid = server->gid,
		.hop_limit = 64,
		.reversible = 1,
		.pkey = cpu_to_be16(IB_DEFAULT_PKEY_FULL),
		.mtu = IB_MTU_1024,
		.packet_life_time = 16,
		.roce.route_resolved = true,
	};
	run->req = (struct ib_cm_req_param){
		.primary_path = &run->path,
		.ppath_sgid_attr = client,
		.service_id = SERVICE_ID,
		.qp_type = IB_QPT_RC,
		.remote_cm_response_timeout = 20,
		.local_cm_response_timeout = 20,
		.retry_count = 7,
		.rnr_retry_count = 7,
		.max_cm_retries = 15,
	};
	return rdma_read_gid_l2_fields(server, NULL, run->path.roce.dmac);
}

int run_cycles(const struct ib_gid_attr *client,
	       const struct ib_gid_attr *server,
	       unsigned int total, unsigned int batch)
{
	struct ib_cm_id *listener;
	struct run *run;
	int ret;

	if (!batch || batch > LAST_QPN - FIRST_QPN || total % batch)
		return -EINVAL;
	run = kvzalloc(struct_size(run, pairs, batch), GFP_KERNEL);
	if (!run)
		return -ENOMEM;
	run->batch = batch;
	init_completion(&run->phase_over);

	listener = ib_create_cm_id(server->device, server_handler, run);
	if (IS_ERR(listener)) {
		kvfree(run);
		return PTR_ERR(listener);
	}
	ret = prepare_req(run, client, server) ?:
	      ib_cm_listen(listener, SERVICE_ID) ?:
	      run_batches(run, total / batch);

	/* The listener goes first, so that no child appears after a failure. */
	ib_destroy_cm_id(listener);
	destroy_pairs(run);
	ret = ret ?: run->error;
	kvfree(run);
	return ret;
}
