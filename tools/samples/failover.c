// SPDX-License-Identifier: GPL-2.0
/*
 * Keeping an alternate path loaded. The HCA migrates by itself, but only once:
 * after that the client proposes the path that it has left, as soon as it can.
 */

#include <rdma/ib_cache.h>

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
	/* Pairs with keep_alternate(): whoever takes the need sees the count. */
	smp_mb__after_atomic();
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

static bool has_migrated_since(struct sample_conn *conn, int migrations)
{
	return atomic_read(&conn->migrations) != migrations;
}

/* A LAP that a migration has overtaken proposes the very path that is in use. */
void sample_lap_ended(struct sample_conn *conn, bool agreed)
{
	struct sample_alternate *alt = &conn->alternate;
	bool loaded = agreed && !has_migrated_since(conn, alt->migrations) &&
		      !sample_modify_qp(conn, IB_QPS_RTS);

	/* Pairs with keep_alternate(), which may now propose another. */
	smp_store_release(&alt->state, loaded ? ALTERNATE_LOADED : ALTERNATE_NONE);
	if (loaded)
		/* QPs arm each other with their next packet. */
		mod_delayed_work(system_long_wq, &conn->failover, 0);
	else
		need_alternate(conn, RETRY_DELAY);
}

static bool qp_is_armed(struct sample_conn *conn)
{
	struct ib_qp_init_attr init_attr;
	struct ib_qp_attr attr;

	return !ib_query_qp(conn->qp, &attr, IB_QP_PATH_MIG_STATE, &init_attr) &&
	       attr.path_mig_state == IB_MIG_ARMED;
}

/* The QP alone would also claim an alternate that is being replaced. */
bool sample_is_armed(struct sample_conn *conn)
{
	struct sample_alternate *alt = &conn->alternate;

	return READ_ONCE(alt->state) == ALTERNATE_LOADED &&
	       !has_migrated_since(conn, READ_ONCE(alt->migrations)) &&
	       qp_is_armed(conn);
}

/* There is no need to wait for timeouts if our own port is down. */
static void leave_dead_port(struct sample_conn *conn)
{
	struct ib_qp_attr attr = { .path_mig_state = IB_MIG_MIGRATED };
	struct ib_port_attr port;

	if (!ib_query_port(conn->dev->ibdev, sample_path_in_use(conn) + 1, &port) &&
	    port.state != IB_PORT_ACTIVE && qp_is_armed(conn))
		ib_modify_qp(conn->qp, &attr, IB_QP_PATH_MIG_STATE);
}

static bool is_same_path(struct sa_path_rec *a, struct sa_path_rec *b)
{
	return sa_path_get_slid(a) == sa_path_get_slid(b) &&
	       sa_path_get_dlid(a) == sa_path_get_dlid(b) &&
	       a->sl == b->sl && a->rate == b->rate &&
	       a->packet_life_time == b->packet_life_time &&
	       a->hop_limit == b->hop_limit && a->flow_label == b->flow_label &&
	       a->traffic_class == b->traffic_class;
}

/* Proposes the path that is not in use after so many migrations. */
static int propose(struct sample_conn *conn, int migrations)
{
	struct sample_alternate *alt = &conn->alternate;
	struct ib_device *ibdev = conn->dev->ibdev;
	unsigned int other = !(migrations & 1);
	struct sa_path_rec path;
	u16 pkey_index;
	int err;

	err = sample_query_path(ibdev, other + 1, &conn->peer[other], &path) ?:
	      ib_find_cached_pkey(ibdev, other + 1, be16_to_cpu(path.pkey), &pkey_index);
	if (err)
		return err;
	/* That migration has queued the work again. */
	if (has_migrated_since(conn, migrations))
		return 0;
	/*
	 * Loading a path disarms a QP until packets have crossed the path in use.
	 * If that fails first the connection is lost, so never reload in vain.
	 */
	if (alt->state == ALTERNATE_LOADED && alt->migrations == migrations &&
	    alt->pkey_index == pkey_index && is_same_path(&alt->path, &path))
		return 0;

	WRITE_ONCE(alt->state, ALTERNATE_PROPOSED);
	WRITE_ONCE(alt->migrations, migrations);
	alt->path = path;
	alt->pkey_index = pkey_index;
	err = ib_send_cm_lap(conn->id, &path, NULL, 0);
	if (err)
		WRITE_ONCE(alt->state, ALTERNATE_NONE);
	return err;
}

static void keep_alternate(struct work_struct *work)
{
	struct sample_conn *conn = container_of(work, typeof(*conn), failover.work);
	int migrations;
	bool needed;

	if (READ_ONCE(conn->error))
		return;
	leave_dead_port(conn);
	/* Pairs with sample_lap_ended(), which queues the work again. */
	needed = smp_load_acquire(&conn->alternate.state) != ALTERNATE_PROPOSED &&
		 xchg(&conn->needs_alternate, false);
	migrations = atomic_read(&conn->migrations);
	/*
	 * The peer's QP follows ours only when a packet arrives. If the LAP came
	 * first, it would replace the very path that we have moved to.
	 */
	if (!sample_probe(conn) && needed && propose(conn, migrations))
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
