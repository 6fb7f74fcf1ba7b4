// SPDX-License-Identifier: GPL-2.0
/* Connecting and accepting: the part that talks to the CM. */

#include <linux/random.h>
#include <linux/slab.h>
#include <rdma/ib_cache.h>

#include "sample.h"

#define PSN_MASK	GENMASK(23, 0)
#define CM_TIMEOUT	18	/* 4.096 us * 2^18, about a second */
#define CM_RETRIES	15
#define QP_RETRIES	2	/* on a silent path, before the QP migrates */
#define RNR_FOREVER	7

/* Any context. Only the first error counts. */
void sample_fail(struct sample_conn *conn, int error)
{
	if (cmpxchg(&conn->error, 0, error))
		return;
	complete(&conn->connected);
	complete(&conn->transferred);
	schedule_work(&conn->dev->reap);
}

/* The CM knows what was negotiated, and so what each transition needs. */
int sample_modify_qp(struct sample_conn *conn, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };
	int mask;

	return ib_cm_init_qp_attr(conn->id, &attr, &mask) ?:
	       ib_modify_qp(conn->qp, &attr, mask);
}

/* Only the REP will tell the CM which PSN a passive side expects. */
static int make_ready(struct sample_conn *conn, const u32 *passive_psn)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RTR };
	int mask, err;

	err = sample_modify_qp(conn, IB_QPS_INIT) ?:
	      ib_cm_init_qp_attr(conn->id, &attr, &mask);
	if (err)
		return err;
	if (passive_psn)
		attr.rq_psn = *passive_psn;
	return ib_modify_qp(conn->qp, &attr, mask) ?:
	       sample_modify_qp(conn, IB_QPS_RTS) ?: sample_start_qp(conn);
}

/* It never returns an error, so only sample_close() destroys the id. */
static int handle_event(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct sample_conn *conn = id->context;
	int err = 0;

	switch (event->event) {
	case IB_CM_REP_RECEIVED:
		memcpy(&conn->remote, event->private_data, sizeof(conn->remote));
		err = make_ready(conn, NULL) ?: ib_send_cm_rtu(id, NULL, 0);
		if (!err)
			complete(&conn->connected);
		break;
	case IB_CM_LAP_RECEIVED:
		sample_answer_lap(conn);
		break;
	case IB_CM_APR_RECEIVED:
		sample_lap_ended(conn, event->param.apr_rcvd.ap_status ==
				       IB_CM_APR_SUCCESS);
		break;
	case IB_CM_LAP_ERROR:
		sample_lap_ended(conn, false);
		break;
	case IB_CM_DREQ_RECEIVED:
		ib_send_cm_drep(id, NULL, 0);
		err = -ECONNRESET;
		break;
	case IB_CM_REJ_RECEIVED:
		err = -ECONNREFUSED;
		break;
	case IB_CM_REQ_ERROR:
	case IB_CM_REP_ERROR:
		err = -ETIMEDOUT;
		break;
	case IB_CM_DREP_RECEIVED:
	case IB_CM_DREQ_ERROR:
		/* The CM has found the connection stale, and closed it. */
		err = -ECONNRESET;
		break;
	default:
		break;
	}
	if (err)
		sample_fail(conn, err);
	return 0;
}

/* Any context */
void sample_notify(struct sample_conn *conn, enum ib_event_type event)
{
	unsigned long flags;

	spin_lock_irqsave(&conn->id_lock, flags);
	if (!conn->closing) {
		ib_cm_notify(conn->id, event);
		if (event == IB_EVENT_PATH_MIG)
			sample_migrated(conn);
	}
	spin_unlock_irqrestore(&conn->id_lock, flags);
}

static struct sample_conn *create_conn(struct sample_device *dev)
{
	struct sample_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL);
	int err;

	if (!conn)
		return ERR_PTR(-ENOMEM);
	conn->dev = dev;
	spin_lock_init(&conn->id_lock);
	init_completion(&conn->connected);
	init_completion(&conn->transferred);
	mutex_init(&conn->transfer_lock);
	sample_failover_init(conn);
	err = sample_create_qp(conn);
	if (err) {
		kfree(conn);
		return ERR_PTR(err);
	}
	return conn;
}

/* The id's handler uses the QP and the reverse, so we cut one link first. */
void sample_close(struct sample_conn *conn)
{
	sample_fail(conn, -ESHUTDOWN);
	sample_failover_stop(conn);
	spin_lock_irq(&conn->id_lock);
	conn->closing = true;
	spin_unlock_irq(&conn->id_lock);
	/* This sends the DREQ or REJ. */
	if (conn->id)
		ib_destroy_cm_id(conn->id);
	cancel_delayed_work_sync(&conn->failover);
	sample_destroy_qp(conn);
	kfree(conn);
}

static int send_req(struct sample_conn *conn, struct sa_path_rec *path,
		    const struct ib_gid_attr *source)
{
	struct sample_region region = sample_own_region(conn);
	struct ib_cm_req_param req = {
		.primary_path = path,
		.ppath_sgid_attr = source,
		.service_id = SAMPLE_SERVICE,
		.qp_num = conn->qp->qp_num,
		.qp_type = IB_QPT_RC,
		.starting_psn = get_random_u32() & PSN_MASK,
		.private_data = &region,
		.private_data_len = sizeof(region),
		.remote_cm_response_timeout = CM_TIMEOUT,
		.local_cm_response_timeout = CM_TIMEOUT,
		.max_cm_retries = CM_RETRIES,
		.retry_count = QP_RETRIES,
		.rnr_retry_count = RNR_FOREVER,
	};
	struct ib_cm_id *id = ib_create_cm_id(conn->dev->ibdev, handle_event, conn);

	if (IS_ERR(id))
		return PTR_ERR(id);
	conn->id = id;
	return ib_send_cm_req(id, &req);
}

static int find_path_and_send_req(struct sample_conn *conn)
{
	struct ib_device *ibdev = conn->dev->ibdev;
	const struct ib_gid_attr *source;
	struct sa_path_rec path;
	int err;

	if (!rdma_protocol_roce(ibdev, 1))
		return sample_query_path(ibdev, 1, conn->peer, &path) ?:
		       send_req(conn, &path, NULL);

	source = sample_route(ibdev, conn->peer, &path);
	if (IS_ERR(source))
		return PTR_ERR(source);
	err = send_req(conn, &path, source);
	rdma_put_gid_attr(source);
	return err;
}

struct sample_conn *sample_connect(struct sample_device *dev,
				   const union ib_gid *peer,
				   unsigned int nr_paths)
{
	struct sample_conn *conn = create_conn(dev);
	int err;

	if (IS_ERR(conn))
		return conn;
	memcpy(conn->peer, peer, nr_paths * sizeof(*peer));
	err = find_path_and_send_req(conn) ?:
	      wait_for_completion_killable(&conn->connected) ?:
	      READ_ONCE(conn->error);
	if (err) {
		sample_close(conn);
		return ERR_PTR(err);
	}
	if (nr_paths > 1)
		sample_failover_start(conn);
	return conn;
}

static int send_rep(struct sample_conn *conn)
{
	struct sample_region region = sample_own_region(conn);
	struct ib_cm_rep_param rep = {
		.qp_num = conn->qp->qp_num,
		.starting_psn = get_random_u32() & PSN_MASK,
		.private_data = &region,
		.private_data_len = sizeof(region),
		.rnr_retry_count = RNR_FOREVER,
	};

	return make_ready(conn, &rep.starting_psn) ?:
	       ib_send_cm_rep(conn->id, &rep);
}

/* @id is new. An error return has the CM destroy it, and reject the request. */
static int handle_request(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct sample_device *dev = id->context;
	struct sample_conn *conn;
	int err;

	if (event->event != IB_CM_REQ_RECEIVED ||
	    event->param.req_rcvd.qp_type != IB_QPT_RC)
		return -EPROTO;
	conn = create_conn(dev);
	if (IS_ERR(conn))
		return PTR_ERR(conn);
	memcpy(&conn->remote, event->private_data, sizeof(conn->remote));
	conn->id = id;
	id->context = conn;
	id->cm_handler = handle_event;

	mutex_lock(&dev->served_lock);
	list_add(&conn->node, &dev->served);
	mutex_unlock(&dev->served_lock);
	err = send_rep(conn);
	if (err)
		sample_fail(conn, err);
	return 0;
}

static void close_served(struct sample_device *dev, bool all)
{
	struct sample_conn *conn, *next;

	mutex_lock(&dev->served_lock);
	list_for_each_entry_safe(conn, next, &dev->served, node) {
		if (all || READ_ONCE(conn->error)) {
			list_del(&conn->node);
			sample_close(conn);
		}
	}
	mutex_unlock(&dev->served_lock);
}

/* A handler may not destroy its own id. */
static void reap(struct work_struct *work)
{
	close_served(container_of(work, struct sample_device, reap), false);
}

int sample_listen(struct sample_device *dev)
{
	int err;

	mutex_init(&dev->served_lock);
	INIT_LIST_HEAD(&dev->served);
	INIT_WORK(&dev->reap, reap);
	dev->listener = ib_create_cm_id(dev->ibdev, handle_request, dev);
	if (IS_ERR(dev->listener))
		return PTR_ERR(dev->listener);
	/* Unlike ib_cm_listen(), this has the same parameters on every kernel. */
	err = ib_cm_listen_masked(dev->listener, SAMPLE_SERVICE, cpu_to_be64(U64_MAX));
	if (err)
		ib_destroy_cm_id(dev->listener);
	return err;
}

void sample_stop_listening(struct sample_device *dev)
{
	/* This waits for handle_request(), so no connection comes after it. */
	ib_destroy_cm_id(dev->listener);
	close_served(dev, true);
	cancel_work_sync(&dev->reap);
}
