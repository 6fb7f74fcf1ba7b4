// SPDX-License-Identifier: GPL-2.0
/*
 * A step goes into its id's history. What has failed is counted and kept. Reports
 * of the rest are made only for observers.
 */

#include <linux/slab.h>

#include "linger.h"
#include "peer/peer.h"
#include "port/device.h"
#include "port/record.h"
#include "record.h"

void cm_endpoints_of_id(struct cm_endpoints *endpoints, const struct cm_id *id)
{
	const struct cm_conn *conn = &id->conn;

	lockdep_assert_held(&id->lock);

	if (id->path.port)
		cm_endpoints_of_address(endpoints, id->path.port, &id->path.attr);
	else
		cm_endpoints_of_device(endpoints, id->dev);
	endpoints->service_id = be64_to_cpu(id->pub.service_id);
	endpoints->pkey = conn->pkey;
	endpoints->local.id = conn->local_id;
	endpoints->local.qpn = conn->local_qpn;
	endpoints->remote.id = conn->remote_id;
	endpoints->remote.qpn = conn->remote_qpn;
	if (cm_linger_source(id))
		endpoints->local.gid = *cm_linger_source(id);
	/* The digest that stands in for a missing GUID is a secret. */
	if (conn->has_guid)
		endpoints->remote.guid = conn->remote_guid;
	cm_endpoints_set_ips(endpoints, id->ip_header, conn->passive);
}

/* The request has failed before @rec became the id's path. */
static void endpoints_of_call(struct cm_endpoints *endpoints, const struct cm_id *id,
			      const struct cm_msg *request, struct sa_path_rec *rec)
{
	cm_endpoints_of_device(endpoints, id->dev);
	endpoints->local.gid = rec->sgid;
	endpoints->local.lid = be32_to_cpu(sa_path_get_slid(rec));
	endpoints->remote.gid = rec->dgid;
	endpoints->remote.lid = be32_to_cpu(sa_path_get_dlid(rec));
	cm_endpoints_from_message(endpoints, request, false);
	endpoints->local.id = be32_to_cpu(id->pub.local_id);
}

/* Returns the request that is unanswered in @state, or CM_MSG_TYPES. */
static enum cm_msg_type open_request(enum cm_state state)
{
	if (BIT(state) & S_REQ)
		return CM_MSG_REQ;
	if (BIT(state) & S_REP)
		return CM_MSG_REP;
	if (BIT(state) & S_LAP)
		return CM_MSG_LAP;
	if (BIT(state) & S_SIDR)
		return CM_MSG_SIDR_REQ;
	return BIT(state) & (S_DREQ_OUT | S_DREQ_IN | S_LINGERING) ? CM_MSG_DREQ :
								     CM_MSG_TYPES;
}

static noinline_for_stack void publish_event(struct cm_id *id, enum cm_diag_event event,
					     enum cm_msg_type msg, enum cm_cause cause)
{
	struct cm_report report = {
		.owner = id->owner,
		.event = event,
		.msg = msg,
		.inbound = event >= CM_DIAG_RECEIVED && event <= CM_DIAG_DROPPED,
		.cause = event == CM_DIAG_DROPPED ? cause : CM_CAUSE_NONE,
	};

	cm_endpoints_of_id(&report.endpoints, id);
	cm_report_publish(&report);
}

static noinline_for_stack void publish_state(struct cm_id *id, enum cm_state before)
{
	struct cm_report report = {
		.owner = id->owner,
		.event = CM_DIAG_STATE,
		.msg = CM_MSG_TYPES,
		.old_state = before,
		.state = id->conn.state,
	};

	cm_endpoints_of_id(&report.endpoints, id);
	cm_report_publish(&report);
}

static void add_to_history(struct cm_id *id, enum cm_diag_event event, enum cm_msg_type msg,
			   enum cm_cause cause)
{
	lockdep_assert_held(&id->lock);
	cm_history_add(&id->history, event, msg, ktime_get_ns());
	if (cm_is_observed())
		publish_event(id, event, msg, cause);
}

static void record_failure(struct cm_id *id, struct cm_report *report)
{
	cm_count_cause(&id->path.port->counters, report->msg, report->cause);
	cm_endpoints_of_id(&report->endpoints, id);
	report->owner = id->owner;
	cm_report_failure(report, &id->history);
	if (id->path.peer)
		cm_stats_count_failure(&id->path.peer->stats, report);
}

/* The step has ended the request that was open in state @before. */
static noinline_for_stack void
record_failed_request(struct cm_id *id, const struct cm_id_input *input,
		      struct cm_id_result *result, enum cm_state before, enum cm_cause cause)
{
	struct cm_report report = {
		.msg = cause >= CM_CAUSE_FORGOTTEN ? CM_MSG_TYPES : open_request(before),
		.inbound = cause < CM_CAUSE_FORGOTTEN && !(BIT(before) & S_WAITING),
		.cause = input->failure ?: cause,
		.error = input->failure_error,
	};

	if (cause == CM_CAUSE_PEER_REJECTED)
		cm_report_set_refusal(&report, input->in.msg);
	else if (result->fx.send == CM_SEND_ONCE && !result->error)
		cm_report_set_refusal(&report, &result->fx.msg);
	record_failure(id, &report);
}

/* The input goes into the history. Returns the cause of failure that it stands for, if any. */
static enum cm_cause record_input(struct cm_id *id, const struct cm_id_input *input,
				  struct cm_id_result *result, enum cm_state before)
{
	enum cm_cause cause = result->fx.cause;

	switch (input->in.type) {
	case CM_IN_ABORT:
		add_to_history(id, CM_DIAG_ABORTED, CM_MSG_TYPES, 0);
		return input->failure;
	case CM_IN_MESSAGE:
		if (cm_msg_answers_check(input->in.msg)) {
			add_to_history(id, CM_DIAG_ABORTED, CM_MSG_TYPES, 0);
			return CM_CAUSE_FORGOTTEN;
		}
		fallthrough;
	case CM_IN_NEW_REQ:
	case CM_IN_NEW_SIDR_REQ:
	case CM_IN_CROSSING_REQ:
		result->recorded = cm_cause_is_harmless(cause);
		if (result->recorded)
			add_to_history(id, cm_diag_event_of(cause), input->in.msg->type, cause);
		return !cause && cm_msg_is_refusal(input->in.msg) ? CM_CAUSE_PEER_REJECTED : 0;
	case CM_IN_SEND_REJ:
	case CM_IN_SEND_SIDR_REP:
	case CM_IN_SEND_APR:
		return cm_msg_is_refusal(input->in.msg) ? CM_CAUSE_CONSUMER_REJECTED : 0;
	case CM_IN_FORGET:
		return CM_CAUSE_BACKLOG_FULL;
	case CM_IN_TIMER:
		if (id->conn.state == before || before == CM_TIMEWAIT)
			return 0;
		add_to_history(id, CM_DIAG_TIMED_OUT, open_request(before), 0);
		return CM_CAUSE_TIMEOUT;
	case CM_IN_SEND_FAILED:
		add_to_history(id, CM_DIAG_SEND_FAILED, open_request(before), 0);
		return CM_CAUSE_SEND_FAILED;
	case CM_IN_DESTROY:
		if (!(BIT(before) & (S_INERT | S_TIMEWAIT)))
			add_to_history(id, CM_DIAG_DESTROYED, CM_MSG_TYPES, 0);
		return BIT(before) & (S_REQ | S_REP | S_SIDR) ? CM_CAUSE_ID_DESTROYED : 0;
	case CM_IN_ESTABLISH:
		add_to_history(id, CM_DIAG_DATA_ARRIVED, CM_MSG_TYPES, 0);
		return 0;
	case CM_IN_MIGRATE:
		add_to_history(id, CM_DIAG_MIGRATED, CM_MSG_TYPES, 0);
		return 0;
	case CM_IN_STALE:
		if (!cause)
			add_to_history(id, CM_DIAG_STALE, CM_MSG_TYPES, 0);
		return 0;
	case CM_IN_LISTEN:
		/* This entry gives the listener its age. */
		cm_history_add(&id->history, CM_DIAG_STATE, CM_MSG_TYPES, ktime_get_ns());
		return 0;
	default:
		return 0;
	}
}

static void record_output(struct cm_id *id, const struct cm_effects *fx, enum cm_state before)
{
	bool repeat;

	switch (fx->send) {
	case CM_SEND_NOTHING:
	case CM_SEND_PROBE:
		break;
	case CM_SEND_ONCE:
	case CM_SEND_REQUEST:
		add_to_history(id, CM_DIAG_SENT, fx->msg.type, 0);
		break;
	case CM_SEND_LATER:
		add_to_history(id, CM_DIAG_HELD, fx->msg.type, 0);
		break;
	case CM_SEND_HELD:
		add_to_history(id, CM_DIAG_SENT, open_request(before), 0);
		break;
	case CM_SEND_REPEAT:
		add_to_history(id, CM_DIAG_REPEATED, open_request(before), 0);
		break;
	case CM_SEND_QUERY:
		add_to_history(id, CM_DIAG_REPEATED, CM_MSG_REQ, 0);
		id->history.entries[id->history.length - 1].msg = CM_HISTORY_QUERY;
		break;
	case CM_SEND_ANSWER:
		/* A delayed MRA goes for the first time here. */
		repeat = fx->cause == CM_CAUSE_DUPLICATE && fx->msg.type != CM_MSG_MRA;
		add_to_history(id, repeat ? CM_DIAG_REPEATED : CM_DIAG_SENT, fx->msg.type, 0);
		break;
	}
}

static void begin_attempt(struct cm_id *id, const struct cm_msg *request)
{
	if (id->history.length) {
		memset(&id->history, 0, sizeof(id->history));
		kfree(id->ip_header);
	}
	id->ip_header = cm_ip_header_copy(request);
}

/* Returns false unless the id's history has a complete handshake. */
bool cm_id_split(const struct cm_id *id, struct cm_split *split)
{
	struct cm_handshake handshake = {
		.rtt_us = id->path.peer ? READ_ONCE(id->path.peer->stats.rtt_us) : 0,
		.queued_us = div_u64(cm_gap_ns(id->queued), NSEC_PER_USEC),
		.interval_ms = id->conn.interval_ms,
		.passive = id->conn.passive,
	};

	lockdep_assert_held(&id->lock);

	return cm_history_split(&id->history, &handshake, split);
}

static void record_connect(struct cm_id *id)
{
	struct cm_split split;

	/* A long handshake may have lost its answer from the history. */
	if (!cm_id_split(id, &split)) {
		split = (struct cm_split){};
		split.us[CM_PART_TOTAL] = min_t(u64, div_u64(cm_history_span(&id->history),
							     NSEC_PER_USEC), U32_MAX);
		split.us[CM_PART_NETWORK] = split.us[CM_PART_TOTAL];
	}
	cm_count_connect(&id->path.port->counters, id->conn.passive, split.us[CM_PART_TOTAL]);
	if (id->path.peer)
		cm_stats_count_connect(&id->path.peer->stats, &id->conn, id->ip_header, &split);
}

/* The step stands, and has taken @id from state @before. */
void cm_record_step(struct cm_id *id, const struct cm_id_input *input,
		    struct cm_id_result *result, enum cm_state before)
{
	enum cm_cause failure;

	lockdep_assert_held(&id->lock);

	/* Probes are no part of the connection, but a copy that one draws is. */
	if (input->in.type == CM_IN_MESSAGE && id->conn.state == before &&
	    (cm_msg_answers_probe(input->in.msg) ||
	     (cm_msg_is_query(input->in.msg) && !result->fx.send))) {
		result->recorded = true;
		if (result->fx.send == CM_SEND_REPEAT)
			record_output(id, &result->fx, before);
		return;
	}
	/* The message has only reached this id by chance: its sender means another connection. */
	if (result->fx.cause && input->in.type == CM_IN_MESSAGE && id->conn.state == before &&
	    (result->fx.cause == CM_CAUSE_NO_CONNECTION ||
	     !cm_msg_is_for(&id->conn, input->in.msg)))
		return;
	if (result->fx.paths == CM_PATHS_NEW)
		begin_attempt(id, input->in.msg);
	failure = record_input(id, input, result, before);
	if (result->copy_failed)
		add_to_history(id, CM_DIAG_SEND_FAILED, open_request(before), 0);
	else if (!result->error)
		record_output(id, &result->fx, before);

	if (id->conn.state == before)
		return;
	if (cm_is_observed())
		publish_state(id, before);
	/* A ping is meant to be refused. */
	if (failure && id->conn.service_id != CM_PING_SERVICE_ID)
		record_failed_request(id, input, result, before, failure);
	else if (id->conn.state == CM_ESTABLISHED && BIT(before) & S_REP)
		record_connect(id);
}

/* A step that has used @peer stands. */
void cm_record_peer(struct cm_peer *peer, const struct cm_input *in, const struct cm_effects *fx)
{
	struct cm_peer_stats *stats = &peer->stats;

	lockdep_assert_held(&peer->lock);

	if (fx->send == CM_SEND_REQUEST || fx->send == CM_SEND_HELD || fx->send == CM_SEND_REPEAT)
		cm_stats_count_copy(stats, fx->send == CM_SEND_REPEAT);
	else if (in->type == CM_IN_FENCE && peer->liveness.answers_fences)
		cm_stats_update_share(stats, peer->liveness.unanswered > 1);
	else if (in->type == CM_IN_MESSAGE)
		cm_stats_answered(stats, peer->recovery.path_us);

	if (fx->send == CM_SEND_PROBE && cm_msg_is_fence(&fx->msg))
		cm_stats_fence_sent(stats, cm_fence_number(&fx->msg), in->now);
	else if (in->type == CM_IN_MESSAGE && cm_msg_answers_fence(in->msg))
		cm_stats_fence_answered(stats, cm_fence_number(in->msg), in->now);
}

/* A message on the id's own path could not be handed over for sending. */
void cm_record_unsent(struct cm_id *id, enum cm_msg_type msg, int error)
{
	struct cm_report report = {
		.msg = msg,
		.cause = CM_CAUSE_SEND_FAILED,
		.error = error,
	};

	add_to_history(id, CM_DIAG_SEND_FAILED, msg, 0);
	record_failure(id, &report);
}

/* A REQ, SIDR_REQ or LAP along @rec has failed within the consumer's call. */
void cm_record_call(struct cm_id *id, const struct cm_id_input *input, struct sa_path_rec *rec,
		    enum cm_cause cause, int error)
{
	struct cm_port *port = input->path ? input->path->port : NULL;
	struct cm_report report = {
		.msg = input->in.msg->type,
		.cause = cause,
		.error = error,
	};
	u32 num;

	endpoints_of_call(&report.endpoints, id, input->in.msg, rec);
	report.endpoints.port = port ? port->num : 0;
	/* If the path names none of its ports, the device's first one counts it. */
	for (num = 0; !port && num < id->dev->nr_ports; num++)
		port = id->dev->ports[num];
	if (WARN_ON_ONCE(!port))
		return;
	cm_count_cause(&port->counters, report.msg, cause);
	spin_lock_irq(&id->lock);
	report.owner = id->owner;
	cm_report_failure(&report, NULL);
	spin_unlock_irq(&id->lock);
}
