// SPDX-License-Identifier: GPL-2.0
/*
 * Keeping an alternate path loaded. The HCA migrates by itself, but only once:
 * after that the client proposes the path that it has left, as soon as it can.
 */

#include "sample.h"

#define RETRY_DELAY	HZ

static void need_alternate(struct sample_conn *conn, unsigned long delay)
{
	WRITE_ONCE(conn->needs_alternate, true);
	mod_delayed_work(system_long_wq, &conn->failover, delay);
}

void sample_migrated(struct sample_conn *conn)
{
	atomic_inc(&conn->migrations);
	if (READ_ONCE(conn->fails_over))
		need_alternate(conn, 0);
}

/* The QP is ready for the new path before the peer hears that it is. */
void sample_answer_lap(struct sample_conn *conn)
{
	int err = sample_modify_qp(conn, IB_QPS_RTS);

	err = ib_send_cm_apr(conn->id, err ? IB_CM_APR_REJECT : IB_CM_APR_SUCCESS,
			     NULL, 0, NULL, 0);
	if (err)
		sample_fail(conn, err);
}

void sample_lap_ended(struct sample_conn *conn, bool agreed)
{
	if (agreed && !sample_modify_qp(conn, IB_QPS_RTS))
		/* QPs arm each other with their next packet. */
		queue_delayed_work(system_long_wq, &conn->failover, 0);
	else
		need_alternate(conn, RETRY_DELAY);
}

bool sample_is_armed(struct sample_conn *conn)
{
	struct ib_qp_init_attr init_attr;
	struct ib_qp_attr attr;

	return !ib_query_qp(conn->qp, &attr, IB_QP_PATH_MIG_STATE, &init_attr) &&
	       attr.path_mig_state == IB_MIG_ARMED;
}

/* There is no need to wait for timeouts if our own port is down. */
static void leave_dead_port(struct sample_conn *conn)
{
	struct ib_qp_attr attr = { .path_mig_state = IB_MIG_MIGRATED };
	struct ib_port_attr port;

	if (!ib_query_port(conn->dev->ibdev, sample_path_in_use(conn) + 1, &port) &&
	    port.state != IB_PORT_ACTIVE && sample_is_armed(conn))
		ib_modify_qp(conn->qp, &attr, IB_QP_PATH_MIG_STATE);
}

static void keep_alternate(struct work_struct *work)
{
	struct sample_conn *conn = container_of(work, typeof(*conn), failover.work);
	struct sa_path_rec path;
	unsigned int other;

	if (READ_ONCE(conn->error))
		return;
	leave_dead_port(conn);
	/*
	 * The peer's QP follows ours only when a packet arrives. If the LAP came
	 * first, it would replace the very path that we have moved to.
	 */
	if (sample_probe(conn) || !xchg(&conn->needs_alternate, false))
		return;

	other = !sample_path_in_use(conn);
	if (sample_query_path(conn->dev->ibdev, other + 1, &conn->peer[other], &path) ||
	    ib_send_cm_lap(conn->id, &path, NULL, 0))
		need_alternate(conn, RETRY_DELAY);
}

static void handle_port_event(struct ib_event_handler *handler,
			      struct ib_event *event)
{
	struct sample_conn *conn = container_of(handler, typeof(*conn), port_events);

	switch (event->event) {
	case IB_EVENT_PORT_ERR:
		mod_delayed_work(system_long_wq, &conn->failover, 0);
		break;
	case IB_EVENT_PORT_ACTIVE:
	case IB_EVENT_LID_CHANGE:
	case IB_EVENT_PKEY_CHANGE:
		/* The alternate has come back, or what we loaded is out of date. */
		if (event->element.port_num != sample_path_in_use(conn) + 1)
			need_alternate(conn, 0);
		break;
	default:
		break;
	}
}

void sample_failover_init(struct sample_conn *conn)
{
	INIT_DELAYED_WORK(&conn->failover, keep_alternate);
	INIT_IB_EVENT_HANDLER(&conn->port_events, conn->dev->ibdev,
			      handle_port_event);
}

void sample_failover_start(struct sample_conn *conn)
{
	WRITE_ONCE(conn->fails_over, true);
	ib_register_event_handler(&conn->port_events);
	need_alternate(conn, 0);
}

/* The connection has failed, so the work does nothing if it is queued again. */
void sample_failover_stop(struct sample_conn *conn)
{
	if (conn->fails_over)
		ib_unregister_event_handler(&conn->port_events);
	cancel_delayed_work_sync(&conn->failover);
}
