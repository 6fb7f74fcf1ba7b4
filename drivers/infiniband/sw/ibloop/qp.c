// SPDX-License-Identifier: GPL-2.0
/* What rdmavt asks of a driver for its QPs, and the work that serves a send queue. */

#include <linux/slab.h>

#include "qp.h"

/* Work requests served before other QPs get their turn */
#define SEND_BUDGET	16
#define MAX_TIMEOUT	31

#define CONNECTED	(BIT(IB_QPT_RC) | BIT(IB_QPT_UC))
#define DATAGRAM	(BIT(IB_QPT_UD) | BIT(IB_QPT_SMI) | BIT(IB_QPT_GSI))

static const struct rvt_operation_params operations[RVT_OPERATION_MAX] = {
	[IB_WR_SEND] = { sizeof(struct ib_send_wr), CONNECTED | DATAGRAM },
	[IB_WR_SEND_WITH_IMM] = { sizeof(struct ib_send_wr),
				  CONNECTED | BIT(IB_QPT_UD) },
	[IB_WR_SEND_WITH_INV] = { sizeof(struct ib_send_wr), BIT(IB_QPT_RC) },
	[IB_WR_RDMA_WRITE] = { sizeof(struct ib_rdma_wr), CONNECTED },
	[IB_WR_RDMA_WRITE_WITH_IMM] = { sizeof(struct ib_rdma_wr), CONNECTED },
	[IB_WR_RDMA_READ] = { sizeof(struct ib_rdma_wr), BIT(IB_QPT_RC),
			      RVT_OPERATION_ATOMIC },
	[IB_WR_REG_MR] = { sizeof(struct ib_reg_wr), CONNECTED,
			   RVT_OPERATION_LOCAL | RVT_OPERATION_PRIV },
	[IB_WR_LOCAL_INV] = { sizeof(struct ib_send_wr), CONNECTED,
			      RVT_OPERATION_LOCAL | RVT_OPERATION_PRIV },
};

static const enum ib_wc_opcode completions[RVT_OPERATION_MAX] = {
	[IB_WR_SEND] = IB_WC_SEND,
	[IB_WR_SEND_WITH_IMM] = IB_WC_SEND,
	[IB_WR_SEND_WITH_INV] = IB_WC_SEND,
	[IB_WR_RDMA_WRITE] = IB_WC_RDMA_WRITE,
	[IB_WR_RDMA_WRITE_WITH_IMM] = IB_WC_RDMA_WRITE,
	[IB_WR_RDMA_READ] = IB_WC_RDMA_READ,
	[IB_WR_REG_MR] = IB_WC_REG_MR,
	[IB_WR_LOCAL_INV] = IB_WC_LOCAL_INV,
};

/* Under rcu_read_lock(), which a QP's reset or destruction waits for */
struct rvt_qp *ibloop_qp_find(struct ibloop_port *port, u32 qpn)
{
	return rvt_lookup_qpn(&ibloop_hca_of(port)->rdi,
			      &ibloop_hca_port_of(port)->rvp, qpn);
}

/* A receive in progress completes with @status. Returns the events to raise. */
unsigned long ibloop_qp_fail(struct rvt_qp *qp, enum ib_wc_status status)
{
	return rvt_error_qp(qp, status) ? BIT(IB_EVENT_QP_LAST_WQE_REACHED) : 0;
}

void ibloop_qp_raise(struct rvt_qp *qp, unsigned long events)
{
	struct ib_qp *ibqp = &qp->ibqp;
	unsigned int type;

	if (!ibqp->event_handler)
		return;
	for_each_set_bit(type, &events, BITS_PER_LONG) {
		struct ib_event event = {
			.device = ibqp->device,
			.element.qp = ibqp,
			.event = type,
		};

		ibqp->event_handler(&event, ibqp->qp_context);
	}
}

/* Complete the receive that rvt_get_rwqe() took. */
void ibloop_qp_complete_recv(struct rvt_qp *qp, struct ib_wc *wc,
			     bool solicited)
{
	ibloop_qp_assert_locked(qp);

	rvt_put_ss(&qp->r_sge);
	clear_bit(RVT_R_WRID_VALID, &qp->r_aflags);
	wc->wr_id = qp->r_wr_id;
	wc->qp = &qp->ibqp;
	wc->port_num = qp->port_num;
	rvt_recv_cq(qp, wc, solicited);
}

static bool is_local(const struct rvt_swqe *wqe)
{
	return operations[wqe->wr.opcode].flags & RVT_OPERATION_LOCAL;
}

/* rdmavt does them as they are posted, except for a fenced invalidation. */
static unsigned long finish_local(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	int err = 0;

	if (!(wqe->wr.send_flags & RVT_SEND_COMPLETION_ONLY)) {
		err = rvt_invalidate_rkey(qp, wqe->wr.ex.invalidate_rkey);
		atomic_dec(&qp->local_ops_pending);
	}
	rvt_send_complete(qp, wqe, err ? IB_WC_LOC_PROT_ERR : IB_WC_SUCCESS);
	return err ? ibloop_qp_fail(qp, IB_WC_WR_FLUSH_ERR) : 0;
}

static struct rvt_swqe *oldest_wqe(struct rvt_qp *qp)
{
	ibloop_qp_assert_locked(qp);

	if (!ibloop_qp_may(qp, RVT_PROCESS_NEXT_SEND_OK | RVT_FLUSH_SEND) ||
	    qp->s_flags & (RVT_S_TIMER | RVT_S_WAIT_RNR))
		return NULL;
	/* Pairs with the barrier by which rdmavt publishes a work request. */
	if (qp->s_last == smp_load_acquire(&qp->s_head))
		return NULL;
	return rvt_get_swqe_ptr(qp, qp->s_last);
}

/* Returns false if there is nothing to do for now. */
static bool serve_one(struct rvt_qp *qp)
{
	unsigned long events = 0;
	bool transmit = false;
	struct rvt_swqe *wqe;

	ibloop_qp_lock(qp);
	wqe = oldest_wqe(qp);
	if (wqe && ibloop_qp_may(qp, RVT_FLUSH_SEND))
		rvt_send_complete(qp, wqe, IB_WC_WR_FLUSH_ERR);
	else if (wqe && is_local(wqe))
		events = finish_local(qp, wqe);
	else
		transmit = wqe;
	ibloop_qp_unlock(qp);
	ibloop_qp_raise(qp, events);

	if (transmit && BIT(qp->ibqp.qp_type) & CONNECTED)
		ibloop_connected_send(qp, wqe);
	else if (transmit)
		ibloop_ud_send(qp, wqe);
	return wqe;
}

static bool schedule_send(struct rvt_qp *qp)
{
	return queue_work(ibloop_wq, &ibloop_qp(qp)->send);
}

/* Not at once, though rdmavt offers it: the poster may hold any lock. */
static void do_send(struct rvt_qp *qp)
{
	schedule_send(qp);
}

static void serve_send_queue(struct work_struct *work)
{
	struct rvt_qp *qp = container_of(work, struct ibloop_qp, send)->qp;
	int budget = SEND_BUDGET;

	while (budget--)
		if (!serve_one(qp))
			return;
	schedule_send(qp);
}

static int check_wqe(struct rvt_qp *qp, struct rvt_swqe *wqe, bool *call_send)
{
	u32 limit = BIT(qp->ibqp.qp_type) & CONNECTED ?
		    IBLOOP_MAX_MESSAGE : ib_mtu_enum_to_int(IBLOOP_MTU);

	return wqe->length > limit ? -EINVAL : 0;
}

static void note_timeout(struct rvt_qp *qp, u32 psn, int wait)
{
	ibloop_qp_assert_locked(qp);
	ibloop_qp(qp)->timed_out = true;
}

/*
 * The lowest free number, as hardware gives. rdmavt's own choice goes round
 * all of them first, which hides a stale connection. It frees from this map.
 */
static int alloc_qpn(struct rvt_dev_info *rdi, struct rvt_qpn_table *table,
		     enum ib_qp_type type, ib_port_num_t port_num)
{
	unsigned long *map = table->map[0].page;
	unsigned long qpn = rdi->dparms.qpn_start;

	if (type == IB_QPT_SMI || type == IB_QPT_GSI)
		return type == IB_QPT_GSI;
	for_each_clear_bit_from(qpn, map, RVT_BITS_PER_PAGE)
		if (!test_and_set_bit(qpn, map))
			return qpn;
	return -ENOMEM;
}

static void *alloc_private(struct rvt_dev_info *rdi, struct rvt_qp *qp)
{
	struct ibloop_qp *priv = kzalloc(sizeof(*priv), GFP_KERNEL);

	if (!priv)
		return ERR_PTR(-ENOMEM);
	priv->qp = qp;
	INIT_WORK(&priv->send, serve_send_queue);
	INIT_DELAYED_WORK(&priv->probe, ibloop_mig_probe);
	return priv;
}

static void stop_work(struct rvt_qp *qp)
{
	cancel_work_sync(&ibloop_qp(qp)->send);
	cancel_delayed_work_sync(&ibloop_qp(qp)->probe);
}

/*
 * The MAD layer is the last to leave an HCA, and rdmavt frees its tables soon
 * after. From here on nothing may reach the port.
 */
static void close_port(struct ibloop_port *port)
{
	ibloop_cable_set(port, false);
	flush_workqueue(ibloop_wq);
}

static void free_private(struct rvt_dev_info *rdi, struct rvt_qp *qp)
{
	stop_work(qp);
	/* A QP whose creation failed may have no port. */
	if (qp->ibqp.qp_type == IB_QPT_SMI && qp->port_num)
		close_port(ibloop_qp_port(qp));
	kfree(qp->priv);
}

/* rdmavt would leave them for the QP's next life. */
static void discard_receives(struct rvt_rq *rq)
{
	spin_lock(&rq->kwq->c_lock);
	if (rq->wq)
		RDMA_WRITE_UAPI_ATOMIC(rq->wq->tail,
				       RDMA_READ_UAPI_ATOMIC(rq->wq->head));
	else
		rq->kwq->tail = rq->kwq->head;
	rq->kwq->count = 0;
	spin_unlock(&rq->kwq->c_lock);
}

static void reset(struct rvt_qp *qp)
{
	ibloop_qp_assert_locked(qp);

	ibloop_qp(qp)->timed_out = false;
	atomic_set(&qp->local_ops_pending, 0);
	if (!qp->ibqp.srq)
		discard_receives(&qp->r_rq);
	ibloop_mig_reset(qp);
}

static int before_modify(struct rvt_qp *qp, struct ib_qp_attr *attr, int mask,
			 struct ib_udata *udata)
{
	/* rdmavt believes the caller, who could so skip a state. */
	if (mask & IB_QP_CUR_STATE && attr->cur_qp_state != qp->state)
		return -EINVAL;
	if ((mask & IB_QP_TIMEOUT && attr->timeout > MAX_TIMEOUT) ||
	    (mask & IB_QP_ALT_PATH && attr->alt_timeout > MAX_TIMEOUT))
		return -EINVAL;
	return ibloop_mig_before_modify(qp, attr, mask);
}

static void after_modify(struct rvt_qp *qp, struct ib_qp_attr *attr, int mask,
			 struct ib_udata *udata)
{
	ibloop_mig_after_modify(qp, attr, mask);
	/* Requests may have waited in SQD. */
	if (qp->state == IB_QPS_RTS)
		schedule_send(qp);
}

static int mtu_from_attr(struct rvt_dev_info *rdi, struct rvt_qp *qp,
			 struct ib_qp_attr *attr)
{
	return ib_mtu_enum_to_int(attr->path_mtu) < 0 ? -EINVAL : attr->path_mtu;
}

static u32 mtu_to_bytes(struct rvt_dev_info *rdi, struct rvt_qp *qp, u32 mtu)
{
	return ib_mtu_enum_to_int(mtu);
}

static int mtu_from_bytes(u32 bytes)
{
	return ib_mtu_int_to_enum(bytes);
}

/* rdmavt insists on these, which are for QPs that wait for hardware. */
static void nothing_waits(struct rvt_qp *qp)
{
}

static unsigned int no_private_qps(struct rvt_dev_info *rdi)
{
	return 0;
}

void ibloop_qp_setup(struct rvt_dev_info *rdi)
{
	struct rvt_driver_provided *driver = &rdi->driver_f;

	rdi->post_parms = operations;
	rdi->wc_opcode = completions;

	driver->alloc_qpn = alloc_qpn;
	driver->qp_priv_alloc = alloc_private;
	driver->qp_priv_free = free_private;
	driver->check_modify_qp = before_modify;
	driver->modify_qp = after_modify;
	driver->notify_qp_reset = reset;
	driver->get_pmtu_from_attr = mtu_from_attr;
	driver->mtu_from_qp = mtu_to_bytes;
	driver->mtu_to_path_mtu = mtu_from_bytes;

	driver->setup_wqe = check_wqe;
	driver->do_send = do_send;
	driver->schedule_send = schedule_send;
	driver->schedule_send_no_lock = schedule_send;
	driver->notify_restart_rc = note_timeout;
	driver->stop_send_queue = stop_work;

	driver->flush_qp_waiters = nothing_waits;
	driver->quiesce_qp = nothing_waits;
	driver->notify_error_qp = nothing_waits;
	driver->free_all_qps = no_private_qps;
}
