// SPDX-License-Identifier: GPL-2.0
/*
 * Automatic path migration (IBA 17.2.8).
 *
 * Every request and response tells the other end its sender's migration
 * state, as the MigReq bit does. An end in REARM becomes ARMED on hearing that
 * the other is not MIGRATED; an ARMED end migrates on hearing that it is.
 * Hardware waits for traffic to carry the news. We also send probes, so that
 * an idle connection behaves like a busy one.
 */

#include "qp.h"

#define PROBE_INTERVAL	(HZ / 10)

/* The state to tell the peer, who must hear of a migration before a re-arm */
enum ib_mig_state ibloop_mig_state(struct rvt_qp *qp)
{
	ibloop_qp_assert_locked(qp);

	return ibloop_qp(qp)->peer_unaware ? IB_MIG_MIGRATED : qp->s_mig_state;
}

static void probe_now(struct rvt_qp *qp)
{
	mod_delayed_work(ibloop_wq, &ibloop_qp(qp)->probe, 0);
}

/* Move to the alternate path. Returns the events to raise. */
unsigned long ibloop_mig_follow(struct rvt_qp *qp)
{
	ibloop_qp_assert_locked(qp);

	rdma_replace_ah_attr(&qp->remote_ah_attr, &qp->alt_ah_attr);
	qp->port_num = rdma_ah_get_port_num(&qp->alt_ah_attr);
	qp->s_pkey_index = qp->s_alt_pkey_index;
	qp->timeout = qp->alt_timeout;
	qp->timeout_jiffies = rvt_timeout_to_jiffies(qp->timeout);
	qp->s_mig_state = IB_MIG_MIGRATED;

	/* A loss on the old path is not held against the new one. */
	qp->s_retry = qp->s_retry_cnt;
	ibloop_qp(qp)->timed_out = false;
	if (qp->s_flags & RVT_S_TIMER) {
		rvt_stop_rc_timers(qp);
		queue_work(ibloop_wq, &ibloop_qp(qp)->send);
	}
	return BIT(IB_EVENT_PATH_MIG);
}

/* Likewise, ahead of the peer. */
unsigned long ibloop_mig_lead(struct rvt_qp *qp)
{
	ibloop_qp(qp)->peer_unaware = true;
	probe_now(qp);
	return ibloop_mig_follow(qp);
}

/* The responder has accepted a request. */
void ibloop_mig_requested(struct rvt_qp *qp, const struct ibloop_request *req)
{
	if (ibloop_mig_state(qp) == IB_MIG_REARM &&
	    req->mig_state != IB_MIG_MIGRATED)
		qp->s_mig_state = IB_MIG_ARMED;
}

/* The requester has a response. Its consumer may have changed the state since. */
void ibloop_mig_answered(struct rvt_qp *qp, const struct ibloop_request *req,
			 const struct ibloop_response *resp)
{
	ibloop_qp_assert_locked(qp);

	if (resp->outcome == IBLOOP_LOST)
		return;
	if (req->mig_state == IB_MIG_MIGRATED)
		ibloop_qp(qp)->peer_unaware = false;
	else if (ibloop_mig_state(qp) == IB_MIG_REARM &&
		 resp->mig_state != IB_MIG_MIGRATED)
		qp->s_mig_state = IB_MIG_ARMED;
}

static bool has_news(struct rvt_qp *qp)
{
	return ibloop_qp_may(qp, RVT_PROCESS_SEND_OK) &&
	       (ibloop_qp(qp)->peer_unaware || qp->s_mig_state == IB_MIG_REARM);
}

/* A peer that hears of our REARM before its own will probe in its turn. */
void ibloop_mig_probe(struct work_struct *work)
{
	struct ibloop_qp *priv = container_of(work, struct ibloop_qp, probe.work);
	struct rvt_qp *qp = priv->qp;
	struct ibloop_response resp;
	struct ibloop_request req;

	ibloop_qp_lock(qp);
	if (!has_news(qp))
		goto unlock;
	ibloop_request_init(qp, NULL, &req);
	ibloop_qp_unlock(qp);

	ibloop_respond(&req, &resp);

	ibloop_qp_lock(qp);
	ibloop_mig_answered(qp, &req, &resp);
	if (!has_news(qp))
		goto unlock;
	if (resp.outcome == IBLOOP_LOST)
		queue_delayed_work(ibloop_wq, &priv->probe, PROBE_INTERVAL);
	else if (req.mig_state == IB_MIG_MIGRATED)
		probe_now(qp);
unlock:
	ibloop_qp_unlock(qp);
}

static int before_rearm(struct rvt_qp *qp, int mask)
{
	if (!(mask & IB_QP_ALT_PATH))
		return rdma_ah_get_port_num(&qp->alt_ah_attr) ? 0 : -EINVAL;
	/*
	 * rdmavt would not let an armed QP replace its alternate path. Should
	 * the call fail for another reason, the probe arms the QP again.
	 */
	if (qp->s_mig_state == IB_MIG_ARMED) {
		qp->s_mig_state = IB_MIG_REARM;
		probe_now(qp);
	}
	return 0;
}

int ibloop_mig_before_modify(struct rvt_qp *qp, const struct ib_qp_attr *attr,
			     int mask)
{
	struct ibloop_qp *priv = ibloop_qp(qp);

	ibloop_qp_assert_locked(qp);

	priv->migrating = false;
	if (mask & IB_QP_ALT_PATH &&
	    !rdma_is_port_valid(qp->ibqp.device, attr->alt_port_num))
		return -EINVAL;
	if (!(mask & IB_QP_PATH_MIG_STATE))
		return 0;
	if (attr->path_mig_state == IB_MIG_REARM)
		return before_rearm(qp, mask);
	if (qp->s_mig_state != IB_MIG_ARMED)
		return 0;

	/* rdmavt raises the event without looking for a handler. */
	if (mask & IB_QP_AV || !qp->ibqp.event_handler)
		return -EINVAL;
	priv->migrating = true;
	priv->old_path = qp->remote_ah_attr;
	return 0;
}

void ibloop_mig_after_modify(struct rvt_qp *qp, const struct ib_qp_attr *attr,
			     int mask)
{
	struct ibloop_qp *priv = ibloop_qp(qp);

	ibloop_qp_assert_locked(qp);

	if (mask & IB_QP_ALT_PATH) {
		rdma_ah_set_port_num(&qp->alt_ah_attr, attr->alt_port_num);
		qp->alt_timeout = attr->alt_timeout;
	}
	if (priv->migrating) {
		/* rdmavt overwrote the path without counting GID references. */
		qp->remote_ah_attr = priv->old_path;
		ibloop_mig_lead(qp);
	} else if (has_news(qp)) {
		probe_now(qp);
	}
}

void ibloop_mig_reset(struct rvt_qp *qp)
{
	ibloop_qp_assert_locked(qp);

	ibloop_qp(qp)->peer_unaware = false;
	rdma_destroy_ah_attr(&qp->alt_ah_attr);
	memset(&qp->alt_ah_attr, 0, sizeof(qp->alt_ah_attr));
}
