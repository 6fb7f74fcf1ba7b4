// SPDX-License-Identifier: GPL-2.0
/*
 * The receiving half of RC and UC. Whatever does not fit the QP's idea of the
 * connection is lost, so that a wrong attribute shows as it would on hardware.
 */

#include "qp.h"

#define PSN_MASK	0xffffff

/* One request at its responder, whose locks are held */
struct delivery {
	struct rvt_qp *qp;
	struct ibloop_port *port;
	const struct ibloop_request *req;
	struct rvt_swqe *wqe;
	struct ibloop_response *resp;
	unsigned long events;
};

/* Whether the request came along this path, and an acknowledgement gets back */
static bool came_by(const struct delivery *d, u8 port_num,
		    const struct rdma_ah_attr *ah, u16 pkey_index)
{
	const struct ibloop_header *hdr = &d->req->hdr;
	struct ibloop_header back;
	bool fits;

	if (port_num != d->port->num)
		return false;

	spin_lock(&ibloop_fabric_lock);
	ibloop_address(d->port, ah, pkey_index, &back);
	back.dest_qpn = hdr->src_qpn;
	fits = ibloop_pkey_admits(d->port, pkey_index, hdr->pkey) &&
	       back.dlid == hdr->slid && back.slid == hdr->dlid &&
	       (d->req->type == IB_QPT_UC ||
		ibloop_route(d->port, &back) == d->req->from);
	spin_unlock(&ibloop_fabric_lock);
	return fits;
}

static bool is_from_peer(const struct delivery *d)
{
	struct rvt_qp *qp = d->qp;

	return qp->ibqp.qp_type == d->req->type &&
	       ibloop_qp_may(qp, RVT_PROCESS_RECV_OK) &&
	       qp->remote_qpn == d->req->hdr.src_qpn;
}

/* IBA 17.2.8: an armed QP follows a peer that has migrated. */
static bool accept_path(struct delivery *d)
{
	struct rvt_qp *qp = d->qp;

	if (qp->s_mig_state != IB_MIG_ARMED ||
	    d->req->mig_state != IB_MIG_MIGRATED)
		return came_by(d, qp->port_num, &qp->remote_ah_attr,
			       qp->s_pkey_index);

	if (came_by(d, rdma_ah_get_port_num(&qp->alt_ah_attr),
		    &qp->alt_ah_attr, qp->s_alt_pkey_index)) {
		d->events |= ibloop_mig_follow(qp);
		return true;
	}
	/* Probes go on for ever, and the consumer did not ask for them. */
	if (d->wqe)
		d->events |= BIT(IB_EVENT_PATH_MIG_ERR);
	return false;
}

/* UC takes any PSN at the start of a message, or one loss would end it. */
static bool is_in_sequence(const struct delivery *d)
{
	struct rvt_qp *qp = d->qp;

	if (d->req->mtu != qp->pmtu &&
	    d->wqe->length > min(d->req->mtu, qp->pmtu))
		return false;
	return d->req->type == IB_QPT_UC ||
	       !((d->wqe->psn ^ qp->r_psn) & PSN_MASK);
}

static void copy(struct rvt_qp *qp, struct rvt_sge_state to,
		 struct rvt_sge_state from, u32 left)
{
	u32 length;

	for (; left; left -= length) {
		length = rvt_get_sge_length(&from.sge, left);
		/* The last bytes come last: a receiver may poll them. */
		rvt_copy_sge(qp, &to, from.sge.vaddr, length, false,
			     length == left);
		rvt_update_sge(&from, length, false);
	}
}

/* Fail both ends. A receive that was taken completes with @local. */
static void fail(struct delivery *d, enum ib_wc_status local,
		 enum ib_wc_status remote)
{
	d->resp->status = remote;
	d->events |= ibloop_qp_fail(d->qp, local);
}

/* No receive can report this, so an event does. UC drops the message. */
static void refuse(struct delivery *d, enum ib_event_type event,
		   enum ib_wc_status remote)
{
	if (d->req->type == IB_QPT_UC)
		return;
	d->events |= BIT(event);
	fail(d, IB_WC_WR_FLUSH_ERR, remote);
}

static bool take_receive(struct delivery *d, bool without_buffers)
{
	int taken = rvt_get_rwqe(d->qp, without_buffers);

	if (taken < 0) {
		fail(d, IB_WC_LOC_QP_OP_ERR, IB_WC_REM_OP_ERR);
	} else if (!taken) {
		d->resp->outcome = IBLOOP_NOT_READY;
		d->resp->rnr_timer = d->qp->r_min_rnr_timer;
	}
	return taken > 0;
}

static void complete_receive(struct delivery *d, enum ib_wc_opcode opcode)
{
	const struct ib_send_wr *wr = &d->wqe->wr;
	struct ib_wc wc = {
		.opcode = opcode,
		.byte_len = d->wqe->length,
		.src_qp = d->req->hdr.src_qpn,
		.slid = d->req->hdr.slid,
		.sl = d->req->hdr.sl,
	};

	if (wr->opcode == IB_WR_SEND_WITH_INV) {
		wc.wc_flags = IB_WC_WITH_INVALIDATE;
		wc.ex.invalidate_rkey = wr->ex.invalidate_rkey;
	} else if (wr->opcode != IB_WR_SEND) {
		wc.wc_flags = IB_WC_WITH_IMM;
		wc.ex.imm_data = wr->ex.imm_data;
	}
	ibloop_qp_complete_recv(d->qp, &wc, wr->send_flags & IB_SEND_SOLICITED);
}

static void execute_send(struct delivery *d)
{
	struct rvt_swqe *wqe = d->wqe;
	struct rvt_qp *qp = d->qp;

	if (!take_receive(d, false))
		return;
	if (wqe->length > qp->r_len) {
		fail(d, IB_WC_LOC_LEN_ERR, IB_WC_REM_INV_REQ_ERR);
	} else if (wqe->wr.opcode == IB_WR_SEND_WITH_INV &&
		   rvt_invalidate_rkey(qp, wqe->wr.ex.invalidate_rkey)) {
		fail(d, IB_WC_LOC_ACCESS_ERR, IB_WC_REM_ACCESS_ERR);
	} else {
		copy(qp, qp->r_sge, ibloop_wqe_buffers(wqe), wqe->length);
		complete_receive(d, IB_WC_RECV);
	}
}

/* On success the caller must rvt_put_ss() @region. */
static bool open_region(struct delivery *d, int access,
			struct rvt_sge_state *region)
{
	const struct ib_rdma_wr *wr = &d->wqe->rdma_wr;
	u32 length = d->wqe->length;

	*region = (struct rvt_sge_state) { .num_sge = !!length };
	if (!(d->qp->qp_access_flags & access) ||
	    (access == IB_ACCESS_REMOTE_READ && !d->qp->r_max_rd_atomic)) {
		refuse(d, IB_EVENT_QP_REQ_ERR, IB_WC_REM_INV_REQ_ERR);
		return false;
	}
	/* To rdmavt, key 0 on a kernel QP opens all of the kernel's memory. */
	if (length && (!wr->rkey || !rvt_rkey_ok(d->qp, &region->sge, length,
						 wr->remote_addr, wr->rkey,
						 access))) {
		refuse(d, IB_EVENT_QP_ACCESS_ERR, IB_WC_REM_ACCESS_ERR);
		return false;
	}
	return true;
}

static void execute_write(struct delivery *d)
{
	bool immediate = d->wqe->wr.opcode == IB_WR_RDMA_WRITE_WITH_IMM;
	struct rvt_sge_state region;

	if (!open_region(d, IB_ACCESS_REMOTE_WRITE, &region))
		return;
	if (!immediate || take_receive(d, true)) {
		copy(d->qp, region, ibloop_wqe_buffers(d->wqe), d->wqe->length);
		if (immediate)
			complete_receive(d, IB_WC_RECV_RDMA_WITH_IMM);
	}
	rvt_put_ss(&region);
}

static void execute_read(struct delivery *d)
{
	struct rvt_sge_state region;

	if (!open_region(d, IB_ACCESS_REMOTE_READ, &region))
		return;
	copy(d->qp, ibloop_wqe_buffers(d->wqe), region, d->wqe->length);
	rvt_put_ss(&region);
}

static void execute(struct delivery *d)
{
	struct rvt_qp *qp = d->qp;

	if (qp->state == IB_QPS_RTR && !(qp->r_flags & RVT_R_COMM_EST)) {
		qp->r_flags |= RVT_R_COMM_EST;
		d->events |= BIT(IB_EVENT_COMM_EST);
	}

	switch (d->wqe->wr.opcode) {
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		execute_write(d);
		break;
	case IB_WR_RDMA_READ:
		execute_read(d);
		break;
	default:
		execute_send(d);
	}
	if (d->resp->outcome == IBLOOP_DONE)
		qp->r_psn = d->wqe->lpsn + 1;
}

static void deliver(struct delivery *d)
{
	ibloop_qp_assert_locked(d->qp);

	if (!is_from_peer(d) || !accept_path(d) || (d->wqe && !is_in_sequence(d)))
		return;
	ibloop_mig_requested(d->qp, d->req);
	d->resp->outcome = IBLOOP_DONE;
	d->resp->mig_state = ibloop_mig_state(d->qp);
	if (d->wqe)
		execute(d);
}

/* Take a request across the fabric and act on it. The caller holds no lock. */
void ibloop_respond(const struct ibloop_request *req,
		    struct ibloop_response *resp)
{
	struct delivery d = { .req = req, .wqe = req->wqe, .resp = resp };

	*resp = (struct ibloop_response) { .outcome = IBLOOP_LOST };

	spin_lock_irq(&ibloop_fabric_lock);
	d.port = ibloop_route(req->from, &req->hdr);
	spin_unlock_irq(&ibloop_fabric_lock);
	if (!d.port || ibloop_is_switch(d.port->node))
		return;

	rcu_read_lock();
	d.qp = ibloop_qp_find(d.port, req->hdr.dest_qpn);
	if (d.qp) {
		ibloop_qp_lock(d.qp);
		deliver(&d);
		ibloop_qp_unlock(d.qp);
		ibloop_qp_raise(d.qp, d.events);
	}
	rcu_read_unlock();
}
