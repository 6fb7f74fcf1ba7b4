// SPDX-License-Identifier: GPL-2.0
/* Each transition of the QP gets its attributes from what the connection has negotiated. */

#include <linux/export.h>

#include "compat/rdma.h"
#include "conn/stock_trace.h"
#include "diag/report.h"
#include "port/device.h"

static bool has_responder(const struct cm_conn *conn)
{
	return conn->transport == CM_TRANSPORT_RC ||
	       (conn->transport == CM_TRANSPORT_XRC && conn->passive);
}

static bool has_requester(const struct cm_conn *conn)
{
	return conn->transport == CM_TRANSPORT_RC ||
	       (conn->transport == CM_TRANSPORT_XRC && !conn->passive);
}

/* Returns NULL without an alternate path. A QP migrates only between LIDs, so not on RoCE. */
static const struct cm_path *alt_path(const struct cm_id *id)
{
	const struct cm_path *path = NULL;

	if (cm_conn_has_proposal(&id->conn))
		path = id->new_path;
	else if (id->conn.alt_ack_timeout)
		path = id->alt_path;
	return path && rdma_ah_get_dlid(&path->attr) ? path : NULL;
}

/* Here and for RTR the GID entry is lent: callers never release it. */
static int fill_alt_path(const struct cm_id *id, struct ib_qp_attr *attr)
{
	const struct cm_path *path = alt_path(id);

	attr->alt_ah_attr = path->attr;
	attr->alt_port_num = path->port->num;
	attr->alt_pkey_index = path->pkey_index;
	attr->alt_timeout = path == id->new_path ? id->conn.new_ack_timeout :
						   id->conn.alt_ack_timeout;
	return IB_QP_ALT_PATH;
}

static int fill_init(const struct cm_id *id, struct ib_qp_attr *attr)
{
	attr->qp_access_flags = IB_ACCESS_REMOTE_WRITE;
	if (id->conn.responder_resources)
		attr->qp_access_flags |= IB_ACCESS_REMOTE_READ |
					 IB_ACCESS_REMOTE_ATOMIC |
					 cm_flush_access(id->pub.device);
	attr->pkey_index = id->path.pkey_index;
	attr->port_num = id->path.port->num;
	return IB_QP_STATE | IB_QP_ACCESS_FLAGS | IB_QP_PKEY_INDEX | IB_QP_PORT;
}

static int fill_rtr(const struct cm_id *id, struct ib_qp_attr *attr)
{
	int mask = IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN |
		   IB_QP_RQ_PSN;
	const struct cm_conn *conn = &id->conn;
	u16 dlid = id->path.data_dlid;

	attr->ah_attr = id->path.attr;
	if (attr->ah_attr.type == RDMA_AH_ATTR_TYPE_IB && dlid &&
	    dlid != CM_LID_PERMISSIVE)
		rdma_ah_set_dlid(&attr->ah_attr, dlid);
	attr->path_mtu = conn->mtu;
	attr->dest_qp_num = conn->remote_qpn;
	attr->rq_psn = conn->local_psn;
	if (has_responder(conn)) {
		mask |= IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER;
		attr->max_dest_rd_atomic = conn->responder_resources;
		attr->min_rnr_timer = 0;
	}
	if (alt_path(id))
		mask |= fill_alt_path(id, attr);
	return mask;
}

static int fill_rts(const struct cm_id *id, struct ib_qp_attr *attr)
{
	const struct cm_conn *conn = &id->conn;
	int mask = IB_QP_STATE | IB_QP_SQ_PSN;

	attr->sq_psn = conn->remote_psn;
	if (has_requester(conn)) {
		mask |= IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
			IB_QP_MAX_QP_RD_ATOMIC;
		attr->retry_cnt = conn->retry_count;
		attr->rnr_retry = conn->rnr_retry_count;
		attr->max_rd_atomic = conn->initiator_depth;
	}
	if (has_requester(conn) || has_responder(conn)) {
		mask |= IB_QP_TIMEOUT;
		attr->timeout = conn->ack_timeout;
	}
	if (alt_path(id)) {
		mask |= IB_QP_PATH_MIG_STATE;
		attr->path_mig_state = IB_MIG_REARM;
	}
	return mask;
}

/* After a LAP, "RTS" loads the new alternate path into a running QP. */
static int fill_rearm(struct cm_id *id, struct ib_qp_attr *attr)
{
	if (!alt_path(id))
		return -EINVAL;
	cm_id_notify_locked(id, CM_IN_LAP_LOADED, IB_WC_SUCCESS);
	attr->path_mig_state = IB_MIG_REARM;
	return IB_QP_PATH_MIG_STATE | fill_alt_path(id, attr);
}

/* Returns the mask, or an error. */
static int fill_qp_attr(struct cm_id *id, struct ib_qp_attr *attr)
{
	lockdep_assert_held(&id->lock);

	if (!cm_conn_has_qp_attr(&id->conn, attr->qp_state == IB_QPS_INIT) ||
	    !cm_device_running(id->dev))
		return -EINVAL;

	switch (attr->qp_state) {
	case IB_QPS_INIT:
		return fill_init(id, attr);
	case IB_QPS_RTR:
		return fill_rtr(id, attr);
	case IB_QPS_RTS:
		return id->conn.rearms ? fill_rearm(id, attr) : fill_rts(id, attr);
	default:
		return -EINVAL;
	}
}

/**
 * ib_cm_init_qp_attr() - Get the attributes for a transition of the QP
 * @cm_id: The connection.
 * @qp_attr: Its qp_state says which: INIT, RTR or RTS. The members in the mask
 *	are set, and the others left alone. Addresses borrow the GID entry from
 *	@cm_id: do not release them.
 * @qp_attr_mask: Set to the mask for ib_modify_qp().
 *
 * INIT is available once a REQ is sent or received, RTR and RTS once the peer's
 * REQ or REP is received, and all of them until either side disconnects. After
 * a LAP or a migration, RTS only loads the alternate path and re-arms the QP.
 *
 * Context: Any.
 * Return: 0, or -EINVAL for another QP state or at another time.
 */
int ib_cm_init_qp_attr(struct ib_cm_id *cm_id, struct ib_qp_attr *qp_attr, int *qp_attr_mask)
{
	struct cm_id *id = to_cm_id(cm_id);
	unsigned long flags;
	int mask;

	spin_lock_irqsave(&id->lock, flags);
	mask = fill_qp_attr(id, qp_attr);
	if (mask < 0 && cm_is_observed())
		cm_stock_trace_qp_error(id, qp_attr->qp_state);
	spin_unlock_irqrestore(&id->lock, flags);
	if (mask < 0)
		return mask;
	*qp_attr_mask = mask;
	return 0;
}
EXPORT_SYMBOL(ib_cm_init_qp_attr);
