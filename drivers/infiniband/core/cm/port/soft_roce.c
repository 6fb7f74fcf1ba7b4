// SPDX-License-Identifier: GPL-2.0
/*
 * QP 1 needs help to stay alive on Soft-RoCE.
 *
 * Where hardware loses a packet, that driver puts the QP in the error state: if a send has
 * no source address or no route, or the net device refuses it. It does the same when the
 * net device goes down. The MAD layer never posts the flushed receives again, so the port
 * would be deaf until its device is added anew.
 *
 * So we post nothing that we can see would fail. If the QP stops all the same, we start it
 * again with receives of our own. No other class of MAD is used on RoCE.
 */

#include <linux/module.h>
#include <linux/rtnetlink.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>
#include <rdma/ib_cache.h>

#include "device.h"
#include "neighbour.h"
#include "queue.h"
#include "rx.h"
#include "soft_roce.h"

#define RETRY_DELAY	(HZ / 10)

struct cm_soft_roce {
	struct cm_port *port;
	struct delayed_work work;	/* restarts the QP, and posts receives */
	atomic_t nr_sends;		/* in the MAD layer */
	atomic_t nr_receives;
	int wanted_receives;		/* 0 while the MAD layer's serve */
	bool failed;			/* since the last restart */
	bool restarting;
};

struct gsi_receive {
	struct ib_mad_recv_wc recv;
	struct ib_wc wc;
	struct ib_cqe cqe;
	struct cm_soft_roce *soft;
	struct {
		struct ib_grh grh;
		struct ib_mad mad;
	} data;
};

static void count_completion(struct cm_soft_roce *soft, atomic_t *count)
{
	/* The full barrier pairs with that of the waiter in stop_qp(). */
	if (atomic_dec_and_test(count))
		wake_up_var(soft);
}

static void note_qp_failure(struct cm_soft_roce *soft)
{
	if (READ_ONCE(soft->restarting))
		return;
	WRITE_ONCE(soft->failed, true);
	mod_delayed_work(cm_wq, &soft->work, 0);
}

static bool qp_is_stopped(const struct cm_soft_roce *soft)
{
	return READ_ONCE(soft->failed) || READ_ONCE(soft->restarting);
}

/* Sends wait while the QP is stopped. Its restart calls cm_queues_start(). */
bool cm_soft_roce_is_stopped(const struct cm_port *port)
{
	return port->soft_roce && qp_is_stopped(port->soft_roce) && cm_device_running(port->dev);
}

/*
 * Returns 0 if a send may be posted, and cm_soft_roce_sent() must then follow. Otherwise
 * it returns CM_TX_LOST, or -EAGAIN until the QP runs again. It works in any context.
 */
int cm_soft_roce_admit(struct cm_port *port, const struct rdma_ah_attr *attr)
{
	struct cm_soft_roce *soft = port->soft_roce;
	int err = 0;

	/* The full barrier pairs with stop_qp(): it waits for us, or we see its flag. */
	atomic_inc_return(&soft->nr_sends);
	rcu_read_lock();
	if (!cm_running_netdev(attr))
		err = CM_TX_LOST;
	else if (qp_is_stopped(soft))
		err = cm_device_running(port->dev) ? -EAGAIN : CM_TX_LOST;
	rcu_read_unlock();
	if (err)
		count_completion(soft, &soft->nr_sends);
	return err;
}

void cm_soft_roce_sent(struct cm_port *port, enum ib_wc_status status)
{
	if (status != IB_WC_SUCCESS)
		note_qp_failure(port->soft_roce);
	count_completion(port->soft_roce, &port->soft_roce->nr_sends);
}

static void free_receive(struct ib_mad_recv_wc *recv)
{
	kfree(container_of(recv, struct gsi_receive, recv));
}

static void receive_done(struct ib_cq *cq, struct ib_wc *wc);

static int post_receive(struct cm_soft_roce *soft)
{
	struct gsi_receive *receive = kzalloc(sizeof(*receive), GFP_KERNEL | __GFP_NOWARN);
	struct ib_qp *qp = soft->port->agent->qp;
	struct ib_sge sge = { .length = sizeof(receive->data), .lkey = qp->pd->local_dma_lkey };
	struct ib_recv_wr wr = { .sg_list = &sge, .num_sge = 1 };
	int err;

	if (!receive)
		return -ENOMEM;
	receive->soft = soft;
	receive->cqe.done = receive_done;
	/* A software device maps nothing, so this cannot fail and needs no undoing. */
	sge.addr = ib_dma_map_single(qp->device, &receive->data, sge.length, DMA_FROM_DEVICE);
	wr.wr_cqe = &receive->cqe;
	atomic_inc(&soft->nr_receives);
	err = ib_post_recv(qp, &wr, NULL);
	if (err) {
		kfree(receive);
		count_completion(soft, &soft->nr_receives);
	}
	return err;
}

static bool is_for_the_cm(const struct ib_mad_hdr *hdr)
{
	return hdr->mgmt_class == IB_MGMT_CLASS_CM &&
	       hdr->class_version == CM_CLASS_VERSION &&
	       (hdr->method == IB_MGMT_METHOD_SEND ||
		(cm_mad_is_get(hdr) && hdr->attr_id == IB_MGMT_CLASSPORTINFO_ATTR_ID));
}

/* The MAD layer's worker calls this, in turn with its own completions. */
static void receive_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct gsi_receive *receive = container_of(wc->wr_cqe, struct gsi_receive, cqe);
	struct cm_soft_roce *soft = receive->soft;

	if (wc->status != IB_WC_SUCCESS)
		note_qp_failure(soft);
	else if (!READ_ONCE(soft->restarting) && post_receive(soft))
		queue_delayed_work(cm_wq, &soft->work, RETRY_DELAY);

	if (wc->status == IB_WC_SUCCESS && is_for_the_cm(&receive->data.mad.mad_hdr)) {
		receive->wc = *wc;
		receive->recv.wc = &receive->wc;
		receive->recv.recv_buf.grh = &receive->data.grh;
		receive->recv.recv_buf.mad = &receive->data.mad;
		cm_rx_take(soft->port, &receive->recv, free_receive);
	} else {
		kfree(receive);
	}
	count_completion(soft, &soft->nr_receives);
}

static int move_qp(struct cm_soft_roce *soft, enum ib_qp_state state, int mask)
{
	struct ib_qp_attr attr = { .qp_state = state, .qkey = IB_QP1_QKEY };

	return ib_modify_qp(soft->port->agent->qp, &attr, IB_QP_STATE | mask);
}

static bool qp_is_empty(struct cm_soft_roce *soft)
{
	return !atomic_read(&soft->nr_sends) && !atomic_read(&soft->nr_receives);
}

/*
 * The error state flushes all that is posted. We repeat it, since the MAD layer undoes it
 * after a failed send.
 */
static void stop_qp(struct cm_soft_roce *soft)
{
	/* Pairs with the barrier in cm_soft_roce_admit(). */
	smp_store_mb(soft->restarting, true);
	do {
		move_qp(soft, IB_QPS_ERR, 0);
	} while (!wait_var_event_timeout(soft, qp_is_empty(soft), RETRY_DELAY));
}

/*
 * A net device that goes down meanwhile would stop the QP again, and the driver would log
 * our next transition as an error. We only try for the RTNL, whose holder may wait for us.
 */
static int restart_qp(struct cm_soft_roce *soft)
{
	int err;

	stop_qp(soft);
	if (!rtnl_trylock())
		return -EBUSY;
	err = move_qp(soft, IB_QPS_RESET, 0) ?:
	      move_qp(soft, IB_QPS_INIT, IB_QP_PKEY_INDEX | IB_QP_QKEY) ?:
	      move_qp(soft, IB_QPS_RTR, 0) ?:
	      move_qp(soft, IB_QPS_RTS, IB_QP_SQ_PSN);
	rtnl_unlock();
	return err;
}

static void restart_if_stopped(struct work_struct *work)
{
	struct cm_soft_roce *soft = container_of(work, struct cm_soft_roce, work.work);
	struct cm_port *port = soft->port;
	struct ib_qp_init_attr init_attr;
	struct ib_qp_attr attr;
	int err;

	if (!cm_device_running(port->dev))
		return;
	err = ib_query_qp(port->agent->qp, &attr, IB_QP_STATE | IB_QP_CAP, &init_attr);
	if (!err && (READ_ONCE(soft->failed) || attr.qp_state != IB_QPS_RTS)) {
		if (!soft->wanted_receives)
			ibdev_info(port->dev->ibdev, "QP 1 has stopped, and the CM restarts it\n");
		/* The driver has rounded up what the MAD layer asked for. */
		soft->wanted_receives = DIV_ROUND_UP(attr.cap.max_recv_wr, 2);
		err = restart_qp(soft);
		WRITE_ONCE(soft->failed, err);
		WRITE_ONCE(soft->restarting, false);
	}
	while (!err && atomic_read(&soft->nr_receives) < soft->wanted_receives)
		err = post_receive(soft);
	cm_queues_start(port);
	if (err)
		queue_delayed_work(cm_wq, &soft->work, err == -EBUSY ? 1 : RETRY_DELAY);
}

/* The driver does not say that the QP has stopped, so we look after each port event. */
void cm_soft_roce_check(struct cm_port *port)
{
	if (port && port->soft_roce)
		mod_delayed_work(cm_wq, &port->soft_roce->work, 0);
}

/* free_port() frees what this allocates. */
int cm_soft_roce_init(struct cm_port *port)
{
	struct cm_soft_roce *soft;

	if (!port->dev->soft_roce)
		return 0;
	soft = kzalloc(sizeof(*soft), GFP_KERNEL);
	if (!soft)
		return -ENOMEM;
	soft->port = port;
	INIT_DELAYED_WORK(&soft->work, restart_if_stopped);
	port->soft_roce = soft;
	return 0;
}

/* The device no longer runs, and no send is left. */
void cm_soft_roce_stop(struct cm_port *port)
{
	struct cm_soft_roce *soft = port->soft_roce;

	if (!soft)
		return;
	cancel_delayed_work_sync(&soft->work);
	/*
	 * If the device is going, the MAD layer is about to destroy the QP under its own
	 * worker. The driver would warn if the answers to our last DREQs kept that busy.
	 */
	if (!soft->wanted_receives && !(port->dev->stopped_at && module_is_live(THIS_MODULE)))
		return;
	stop_qp(soft);
	/* The last completion must have left this module, and may have queued the work. */
	flush_work(&port->agent->qp->recv_cq->work);
	cancel_delayed_work_sync(&soft->work);
}
