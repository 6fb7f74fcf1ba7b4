// SPDX-License-Identifier: GPL-2.0
/*
 * The sending half of RC and UC. A message and its acknowledgement cross the
 * fabric in one step or not at all, so a retry can never deliver it twice.
 */

#include <rdma/ib_hdrs.h>

#include "qp.h"

#define RNR_RETRY_FOREVER	7

void ibloop_request_init(struct rvt_qp *qp, struct rvt_swqe *wqe,
			 struct ibloop_request *req)
{
	ibloop_qp_assert_locked(qp);

	req->from = ibloop_qp_port(qp);
	spin_lock(&ibloop_fabric_lock);
	ibloop_address(req->from, &qp->remote_ah_attr, qp->s_pkey_index,
		       &req->hdr);
	spin_unlock(&ibloop_fabric_lock);
	req->hdr.src_qpn = qp->ibqp.qp_num;
	req->hdr.dest_qpn = qp->remote_qpn;
	req->type = qp->ibqp.qp_type;
	req->mig_state = ibloop_mig_state(qp);
	req->mtu = qp->pmtu;
	req->wqe = wqe;
}

static unsigned long finish(struct rvt_qp *qp, struct rvt_swqe *wqe,
			    enum ib_wc_status status)
{
	qp->s_retry = qp->s_retry_cnt;
	qp->s_rnr_retry = qp->s_rnr_retry_cnt;
	rvt_send_complete(qp, wqe, status);
	if (status == IB_WC_SUCCESS)
		return 0;
	return ibloop_qp_fail(qp, IB_WC_WR_FLUSH_ERR);
}

/* A timeout of 0 stands for infinity, and uses up no retry. */
static unsigned long use_retry(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	if (!qp->timeout)
		return 0;
	if (qp->s_retry) {
		qp->s_retry--;
		return 0;
	}
	if (qp->s_mig_state == IB_MIG_ARMED)
		return ibloop_mig_lead(qp);
	return finish(qp, wqe, IB_WC_RETRY_EXC_ERR);
}

static unsigned long wait_for_receiver(struct rvt_qp *qp, struct rvt_swqe *wqe,
				       u8 rnr_timer)
{
	if (!qp->s_rnr_retry)
		return finish(qp, wqe, IB_WC_RNR_RETRY_EXC_ERR);
	if (qp->s_rnr_retry_cnt != RNR_RETRY_FOREVER)
		qp->s_rnr_retry--;
	qp->s_retry = qp->s_retry_cnt;
	rvt_add_rnr_timer(qp, rnr_timer << IB_AETH_CREDIT_SHIFT);
	return 0;
}

static unsigned long conclude(struct rvt_qp *qp,
			      const struct ibloop_request *req,
			      const struct ibloop_response *resp)
{
	ibloop_qp_assert_locked(qp);

	ibloop_mig_answered(qp, req, resp);
	if (req->type == IB_QPT_UC)
		return finish(qp, req->wqe, IB_WC_SUCCESS);
	if (resp->outcome == IBLOOP_DONE)
		return finish(qp, req->wqe, resp->status);
	/* It was reset or has failed meanwhile: no timer may start. */
	if (!ibloop_qp_may(qp, RVT_PROCESS_SEND_OK))
		return 0;
	if (resp->outcome == IBLOOP_NOT_READY)
		return wait_for_receiver(qp, req->wqe, resp->rnr_timer);
	rvt_add_retry_timer(qp);
	return 0;
}

/* Take one step with the oldest work request: send it, or account for its loss. */
void ibloop_connected_send(struct rvt_qp *qp, struct rvt_swqe *wqe)
{
	struct ibloop_qp *priv = ibloop_qp(qp);
	struct ibloop_response resp;
	struct ibloop_request req;
	unsigned long events = 0;

	ibloop_qp_lock(qp);
	if (!ibloop_qp_may(qp, RVT_PROCESS_SEND_OK))
		goto unlock;
	if (priv->timed_out) {
		priv->timed_out = false;
		events = use_retry(qp, wqe);
		goto unlock;
	}
	ibloop_request_init(qp, wqe, &req);
	ibloop_qp_unlock(qp);

	ibloop_respond(&req, &resp);

	ibloop_qp_lock(qp);
	events = conclude(qp, &req, &resp);
unlock:
	ibloop_qp_unlock(qp);
	ibloop_qp_raise(qp, events);
}
