// SPDX-License-Identifier: GPL-2.0
/*
 * Putting on record what the CM does. A step goes into its id's history. What has
 * failed is counted and kept. Reports of the rest are made only for observers.
 */

#include <linux/slab.h>

#include "diag.h"

/* Late copies and crossed messages are the normal course of the protocol. */
#define HARMLESS	(BIT(CM_CAUSE_NONE) | BIT(CM_CAUSE_DUPLICATE) | \
			 BIT(CM_CAUSE_NO_CONNECTION) | BIT(CM_CAUSE_WRONG_STATE) | \
			 BIT(CM_CAUSE_OLD_TRANSACTION) | BIT(CM_CAUSE_CROSSED) | \
			 BIT(CM_CAUSE_PEER_NOT_READY))

static_assert(BITS_PER_TYPE(u32) >= CM_CAUSES);

atomic_t cm_observers;

static bool observed(void)
{
	return unlikely(atomic_read(&cm_observers));
}

static void publish(const struct cm_report *report)
{
	if (!observed())
		return;
	cm_trace(report);
	cm_monitor_event(report);
}

static bool is_refusal(const struct cm_msg *msg)
{
	return msg->type == CM_MSG_REJ ||
	       ((msg->type == CM_MSG_SIDR_REP || msg->type == CM_MSG_APR) &&
		msg->reason);
}

static void set_refusal(struct cm_report *report, const struct cm_msg *answer)
{
	if (!is_refusal(answer))
		return;
	report->refused = true;
	report->answer = answer->type;
	report->reason = answer->reason;
}

/* @id is locked, or NULL. */
static void fail(struct cm_report *report, const struct cm_id *id)
{
	report->fact = CM_FACT_FAILED;
	cm_failure_add(report, id);
	publish(report);
}

/* The request that is unanswered in a state, or CM_MSG_TYPES */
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

static noinline void publish_fact(struct cm_id *id, enum cm_fact fact,
				  enum cm_msg_type msg, enum cm_cause cause)
{
	struct cm_report report = {
		.fact = fact,
		.msg = msg,
		.inbound = fact >= CM_FACT_RECEIVED && fact <= CM_FACT_DROPPED,
		.cause = fact == CM_FACT_DROPPED ? cause : CM_CAUSE_NONE,
	};

	cm_ends_of_id(&report.ends, id);
	publish(&report);
}

static noinline void publish_state(struct cm_id *id, enum cm_state before)
{
	struct cm_report report = {
		.fact = CM_FACT_STATE,
		.msg = CM_MSG_TYPES,
		.old_state = before,
		.state = id->conn.state,
	};

	cm_ends_of_id(&report.ends, id);
	publish(&report);
}

static void note(struct cm_id *id, enum cm_fact fact, enum cm_msg_type msg,
		 enum cm_cause cause)
{
	cm_history_add(&id->history, fact, msg, ktime_get_ns());
	if (observed())
		publish_fact(id, fact, msg, cause);
}

/* The step has ended the request that was open in state @before. */
static noinline void end_badly(struct cm_id *id, struct cm_job *job,
			       enum cm_state before, enum cm_cause cause)
{
	struct cm_report report = {
		.msg = open_request(before),
		.inbound = !(BIT(before) & S_WAITING),
		.cause = job->blame ?: cause,
		.error = job->blamed_error,
	};

	if (cause == CM_CAUSE_PEER_REJECTED)
		set_refusal(&report, job->in.msg);
	else if (job->fx.send == CM_SEND_ONCE && !job->error)
		set_refusal(&report, &job->fx.msg);
	cm_count_cause(id->path.port, report.msg, report.cause);
	cm_ends_of_id(&report.ends, id);
	fail(&report, id);
}

/* Notes what has set off the step. Returns the failure that it is, if any. */
static enum cm_cause note_input(struct cm_id *id, struct cm_job *job,
				enum cm_state before)
{
	enum cm_cause cause = job->fx.cause;

	switch (job->in.type) {
	case CM_IN_MESSAGE:
	case CM_IN_NEW_REQ:
	case CM_IN_NEW_SIDR_REQ:
	case CM_IN_RIVAL_REQ:
		job->pkt->recorded = BIT(cause) & HARMLESS;
		if (job->pkt->recorded)
			note(id, !cause ? CM_FACT_RECEIVED :
				 cause == CM_CAUSE_DUPLICATE ? CM_FACT_DUPLICATE :
							       CM_FACT_DROPPED,
			     job->in.msg->type, cause);
		return !cause && is_refusal(job->in.msg) ? CM_CAUSE_PEER_REJECTED : 0;
	case CM_IN_SEND_REJ:
	case CM_IN_SEND_SIDR_REP:
	case CM_IN_SEND_APR:
		return is_refusal(job->in.msg) ? CM_CAUSE_CONSUMER_REJECTED : 0;
	case CM_IN_FORGET:
		return CM_CAUSE_BACKLOG_FULL;
	case CM_IN_TIMER:
		if (id->conn.state == before || before == CM_TIMEWAIT)
			return 0;
		note(id, CM_FACT_TIMED_OUT, open_request(before), 0);
		return CM_CAUSE_TIMEOUT;
	case CM_IN_SEND_FAILED:
		note(id, CM_FACT_SEND_FAILED, open_request(before), 0);
		return CM_CAUSE_SEND_FAILED;
	case CM_IN_DESTROY:
		if (!(BIT(before) & (S_INERT | S_TIMEWAIT)))
			note(id, CM_FACT_DESTROYED, CM_MSG_TYPES, 0);
		return BIT(before) & (S_REQ | S_REP | S_SIDR) ? CM_CAUSE_ID_DESTROYED : 0;
	case CM_IN_ESTABLISH:
		note(id, CM_FACT_DATA_ARRIVED, CM_MSG_TYPES, 0);
		return 0;
	case CM_IN_MIGRATE:
		note(id, CM_FACT_MIGRATED, CM_MSG_TYPES, 0);
		return 0;
	case CM_IN_STALE:
		if (!cause)
			note(id, CM_FACT_STALE, CM_MSG_TYPES, 0);
		return 0;
	case CM_IN_LISTEN:
		/* For the listener's age */
		cm_history_add(&id->history, CM_FACT_STATE, CM_MSG_TYPES,
			       ktime_get_ns());
		return 0;
	default:
		return 0;
	}
}

static void note_output(struct cm_id *id, const struct cm_effects *fx,
			enum cm_state before)
{
	switch (fx->send) {
	case CM_SEND_NOTHING:
		break;
	case CM_SEND_ONCE:
	case CM_SEND_REQUEST:
		note(id, CM_FACT_SENT, fx->msg.type, 0);
		break;
	case CM_SEND_LATER:
		note(id, CM_FACT_HELD, fx->msg.type, 0);
		break;
	case CM_SEND_HELD:
		note(id, CM_FACT_SENT, open_request(before), 0);
		break;
	case CM_SEND_REPEAT:
		note(id, CM_FACT_REPEATED, open_request(before), 0);
		break;
	case CM_SEND_ANSWER:
		/* A delayed MRA goes for the first time here. */
		note(id, fx->cause == CM_CAUSE_DUPLICATE && fx->msg.type != CM_MSG_MRA ?
			 CM_FACT_REPEATED : CM_FACT_SENT, fx->msg.type, 0);
		break;
	}
}

static noinline void begin_attempt(struct cm_id *id, const struct cm_msg *request)
{
	if (id->history.length) {
		memset(&id->history, 0, sizeof(id->history));
		kfree(id->ip_header);
	}
	id->ip_header = cm_ip_header_copy(request);
}

/* The step of @job stands, and has taken @id from state @before. */
void cm_record_step(struct cm_id *id, struct cm_job *job, enum cm_state before)
{
	enum cm_cause failure;

	lockdep_assert_held(&id->lock);

	/* A fence is about the peer's queue, and not about this id. */
	if (job->in.type == CM_IN_MESSAGE && cm_msg_answers_fence(job->in.msg))
		return;
	/* It has only met the id: its sender means another connection. */
	if (job->fx.cause && job->in.type == CM_IN_MESSAGE && id->conn.state == before &&
	    (job->fx.cause == CM_CAUSE_NO_CONNECTION ||
	     !cm_msg_is_for(&id->conn, job->in.msg)))
		return;
	if (job->fx.paths == CM_PATHS_NEW)
		begin_attempt(id, job->in.msg);
	failure = note_input(id, job, before);
	if (job->copy_failed)
		note(id, CM_FACT_SEND_FAILED, open_request(before), 0);
	else if (!job->error)
		note_output(id, &job->fx, before);

	if (id->conn.state == before)
		return;
	if (observed())
		publish_state(id, before);
	if (failure)
		end_badly(id, job, before, failure);
	else if (id->conn.state == CM_ESTABLISHED && BIT(before) & S_REP)
		cm_count_connect(id->path.port, id->conn.passive,
				 cm_history_span(&id->history));
}

/* A message on the id's own path could not be handed over for sending. */
void cm_record_unsent(struct cm_id *id, enum cm_msg_type msg, int error)
{
	struct cm_report report = {
		.msg = msg,
		.cause = CM_CAUSE_SEND_FAILED,
		.error = error,
	};

	note(id, CM_FACT_SEND_FAILED, msg, 0);
	cm_count_cause(id->path.port, msg, report.cause);
	cm_ends_of_id(&report.ends, id);
	fail(&report, id);
}

/* A REQ, SIDR_REQ or LAP along @rec has failed within the consumer's call. */
void cm_record_call(struct cm_id *id, struct cm_job *job, struct sa_path_rec *rec,
		    enum cm_cause cause, int error)
{
	struct cm_port *port = job->path ? job->path->port : NULL;
	struct cm_report report = {
		.msg = job->in.msg->type,
		.cause = cause,
		.error = error,
	};
	u32 num;

	cm_ends_of_call(&report.ends, id, job->in.msg, rec);
	report.ends.port = port ? port->num : 0;
	/* If the path names none of its ports, the device's first one counts it. */
	for (num = 0; !port; num++)
		port = id->dev->ports[num];
	cm_count_cause(port, report.msg, cause);
	fail(&report, NULL);
}

/* @pkt is in no id's history. @answer is what it draws, or NULL. */
void cm_record_packet(struct cm_packet *pkt, enum cm_cause cause,
		      const struct cm_msg *answer)
{
	struct cm_report report = {
		.fact = cause == CM_CAUSE_DUPLICATE ? CM_FACT_DUPLICATE :
						      CM_FACT_DROPPED,
		.msg = pkt->msg.type,
		.inbound = true,
		.cause = cause,
	};

	if (answer)
		set_refusal(&report, answer);
	if (BIT(cause) & HARMLESS && !observed())
		return;
	cm_ends_of_packet(&report.ends, pkt);
	publish(&report);
	if (!(BIT(cause) & HARMLESS))
		fail(&report, NULL);
}

/* The send of a message that no id repeats has failed. */
void cm_record_lost_send(const struct ib_mad_send_buf *buf, int error)
{
	struct cm_report report = {
		.msg = cm_mad_type(buf->mad),
		.cause = CM_CAUSE_SEND_FAILED,
		.error = error,
	};

	cm_count_cause(cm_buffer_ah(buf)->port, report.msg, report.cause);
	cm_ends_of_buffer(&report.ends, buf);
	fail(&report, NULL);
}
