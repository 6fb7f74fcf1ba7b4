// SPDX-License-Identifier: GPL-2.0
/*
 * A kernel consumer without QPs. Its handlers answer the peer; one thread
 * connects, disconnects and destroys. Like IPoIB and SRP, it uses one path
 * record for all connections to a peer.
 */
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
	struct ib_cm_id *listener;
	u32 first_qpn;		/* pairs[i] has first_qpn + i */
	atomic_t awaited;	/* events until this phase is over */
	struct completion phase_over;
	int error;
	unsigned int batch;	/* exchanges that are started at once */
	unsigned int held;	/* pairs in use */
	unsigned int first;	/* pair of the current batch */
	unsigned int capacity;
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

	if (index >= run->held || run->pairs[index].server) {
		fail(run, event, -EPROTO);
		return -EPROTO;
	}
	run->pairs[index].server = id;
	ret = ib_send_cm_rep(id, &rep);
	if (ret)
		fail(run, event, ret);
	return 0;
}

/*
 * The client is still waiting, so it may have missed the DREP. An idle id would
 * not answer its repeats; have the CM destroy this one, unless the thread is.
 */
static int give_up_server(struct run *run, struct ib_cm_id *id)
{
	struct pair *pair = run->pairs + READ_ONCE(run->first);
	unsigned int i;

	for (i = 0; i < run->batch; i++)
		if (READ_ONCE(pair[i].server) == id &&
		    cmpxchg(&pair[i].server, id, NULL) == id)
			return -ECONNRESET;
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
		return give_up_server(run, id);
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

/* Start an exchange on a batch of pairs, and wait for the end of them all. */
static int run_phase(struct run *run, unsigned int first,
		     int (*send)(struct run *, unsigned int))
{
	unsigned int i;
	int ret;

	WRITE_ONCE(run->first, first);
	atomic_set(&run->awaited, run->batch);
	for (i = first; i < first + run->batch; i++) {
		ret = send(run, i);
		if (ret)
			return ret;
		cond_resched();
	}
	if (!wait_for_completion_timeout(&run->phase_over, PHASE_LIMIT))
		return -ETIMEDOUT;
	return READ_ONCE(run->error);
}

static void destroy_pairs(struct run *run, unsigned int first,
			  unsigned int count)
{
	struct ib_cm_id *server;
	struct pair *pair;

	for (pair = run->pairs + first; count--; pair++) {
		if (pair->client)
			ib_destroy_cm_id(pair->client);
		pair->client = NULL;
		server = xchg(&pair->server, NULL);
		if (server)
			ib_destroy_cm_id(server);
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

int run_connect(struct run *run, unsigned int count)
{
	unsigned int first;
	int ret = 0;

	if (run->held || count > run->capacity || count % run->batch)
		return -EINVAL;
	run->held = count;
	run->first_qpn = fresh_qpns(count);
	for (first = 0; !ret && first < count; first += run->batch)
		ret = run_phase(run, first, send_req);
	if (ret)
		WRITE_ONCE(run->error, ret);
	return ret;
}

int run_close(struct run *run)
{
	int ret = READ_ONCE(run->error);
	unsigned int first;

	if (ret)
		return ret;
	for (first = 0; first < run->held; first += run->batch) {
		ret = run_phase(run, first, send_dreq);
		if (ret) {
			WRITE_ONCE(run->error, ret);
			return ret;
		}
		destroy_pairs(run, first, run->batch);
	}
	run->held = 0;
	return READ_ONCE(run->error);
}

int run_cycles(struct run *run, unsigned int count)
{
	int ret = count % run->batch ? -EINVAL : 0;

	for (; !ret && count; count -= run->batch)
		ret = run_connect(run, run->batch) ?: run_close(run);
	return ret;
}

/* The values are those that rdma_cm would use on 6.12. */
static int prepare_req(struct run *run, const struct ib_gid_attr *client,
		       const struct ib_gid_attr *server, u8 packet_life_time)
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
		.packet_life_time = packet_life_time,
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

struct run *run_create(const struct ib_gid_attr *client,
		       const struct ib_gid_attr *server, unsigned int capacity,
		       unsigned int batch, u8 packet_life_time)
{
	struct run *run;
	int ret;

	if (!batch || batch > capacity || capacity > LAST_QPN - FIRST_QPN)
		return ERR_PTR(-EINVAL);
	run = kvzalloc(struct_size(run, pairs, capacity), GFP_KERNEL);
	if (!run)
		return ERR_PTR(-ENOMEM);
	run->capacity = capacity;
	run->batch = batch;
	init_completion(&run->phase_over);

	run->listener = ib_create_cm_id(server->device, server_handler, run);
	if (IS_ERR(run->listener)) {
		ret = PTR_ERR(run->listener);
		kvfree(run);
		return ERR_PTR(ret);
	}
	ret = prepare_req(run, client, server, packet_life_time) ?:
	      ib_cm_listen(run->listener, SERVICE_ID);
	if (ret) {
		run_destroy(run);
		return ERR_PTR(ret);
	}
	return run;
}

void run_destroy(struct run *run)
{
	/* The listener goes first, so that no child appears after a failure. */
	ib_destroy_cm_id(run->listener);
	destroy_pairs(run, 0, run->held);
	kvfree(run);
}
