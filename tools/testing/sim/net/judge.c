// SPDX-License-Identifier: GPL-2.0
/*
 * What consumers are promised, checked from their side. The judge knows nothing
 * of the state table, and sees which attempt and id each packet comes from.
 */

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "net.h"
#include "proto/timing.h"

/* Through timewait or not, as the CM sees fit */
#define ENDED		PHASES

static const u8 after_event[PHASES][CM_EVENT_TYPES] = {
	[IDLE] = { [CM_EV_REQ_RECEIVED] = ASKED, [CM_EV_SIDR_REQ_RECEIVED] = QUERIED },
	[CALLING] = { [CM_EV_REP_RECEIVED] = OFFERED, [CM_EV_REJ_RECEIVED] = ENDED,
		      [CM_EV_REQ_ERROR] = IDLE, [CM_EV_MRA_RECEIVED] = CALLING,
		      [CM_EV_REQ_RECEIVED] = ASKED },
	[OFFERED] = { [CM_EV_REJ_RECEIVED] = TIMEWAIT },
	[ASKED] = { [CM_EV_REJ_RECEIVED] = ENDED },
	[OFFERING] = { [CM_EV_RTU_RECEIVED] = UP, [CM_EV_USER_ESTABLISHED] = UP,
		       [CM_EV_REJ_RECEIVED] = ENDED, [CM_EV_REP_ERROR] = IDLE,
		       [CM_EV_MRA_RECEIVED] = OFFERING, [CM_EV_DREQ_RECEIVED] = HUNG_UP_ON },
	[UP] = { [CM_EV_DREQ_RECEIVED] = HUNG_UP_ON, [CM_EV_REJ_RECEIVED] = TIMEWAIT,
		 [CM_EV_LAP_RECEIVED] = PROPOSED_TO },
	[PROPOSING] = { [CM_EV_DREQ_RECEIVED] = HUNG_UP_ON, [CM_EV_REJ_RECEIVED] = TIMEWAIT,
			[CM_EV_APR_RECEIVED] = UP, [CM_EV_LAP_ERROR] = UP,
			[CM_EV_MRA_RECEIVED] = PROPOSING },
	[PROPOSED_TO] = { [CM_EV_DREQ_RECEIVED] = HUNG_UP_ON, [CM_EV_REJ_RECEIVED] = TIMEWAIT },
	[HANGING_UP] = { [CM_EV_DREQ_RECEIVED] = HUNG_UP_ON, [CM_EV_DREP_RECEIVED] = TIMEWAIT,
			 [CM_EV_REJ_RECEIVED] = TIMEWAIT, [CM_EV_DREQ_ERROR] = TIMEWAIT },
	[HUNG_UP_ON] = { [CM_EV_DREP_RECEIVED] = TIMEWAIT },
	[TIMEWAIT] = { [CM_EV_TIMEWAIT_EXIT] = IDLE },
	[LOOKING_UP] = { [CM_EV_SIDR_REP_RECEIVED] = IDLE, [CM_EV_SIDR_REQ_ERROR] = IDLE },
};

static const u8 after_call[CM_IN_DESTROY][PHASES] = {
	[CM_IN_SEND_REQ] = { [IDLE] = CALLING },
	[CM_IN_SEND_REP] = { [ASKED] = OFFERING },
	[CM_IN_SEND_RTU] = { [OFFERED] = UP },
	[CM_IN_SEND_MRA] = { [ASKED] = ASKED, [OFFERED] = OFFERED, [PROPOSED_TO] = PROPOSED_TO },
	[CM_IN_SEND_REJ] = { [CALLING] = IDLE, [ASKED] = IDLE, [OFFERED] = IDLE,
			     [OFFERING] = TIMEWAIT },
	[CM_IN_SEND_DREQ] = { [UP] = HANGING_UP, [PROPOSING] = HANGING_UP,
			      [PROPOSED_TO] = HANGING_UP },
	[CM_IN_SEND_DREP] = { [HUNG_UP_ON] = TIMEWAIT },
	[CM_IN_SEND_SIDR_REQ] = { [IDLE] = LOOKING_UP },
	[CM_IN_SEND_SIDR_REP] = { [QUERIED] = IDLE },
	[CM_IN_SEND_LAP] = { [UP] = PROPOSING },
	[CM_IN_SEND_APR] = { [PROPOSED_TO] = UP },
	[CM_IN_ESTABLISH] = { [OFFERING] = OFFERING },
	[CM_IN_FORGET] = { [ASKED] = IDLE },
};

void violation(const struct endpoint *ep, const char *format, ...)
{
	u32 attempt = ep && ep->attempt ? ep->attempt->number : 0;
	va_list args;

	printf("seed %lu, %.6f s: ", world.seed, (double)world.now / SECOND);
	if (ep)
		printf("host %u, #%u in %s, ", ep->node->index, attempt,
		       cm_state_names[ep->conn.state]);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	printf("\nTo see it: cm-net ladder %lu %u\n", world.seed, attempt);
	fflush(stdout);
	_Exit(EXIT_FAILURE);
}

#define PROMISE(ep, condition) \
	((condition) ? (void)0 : violation(ep, "it is not true that %s", #condition))

static bool is_connected(const struct endpoint *ep)
{
	return ep->phase == UP || ep->phase == PROPOSING || ep->phase == PROPOSED_TO;
}

static void conclude(struct endpoint *ep, enum outcome outcome)
{
	PROMISE(ep, ep->attempt->outcome == PENDING);
	ep->attempt->outcome = outcome;
	totals.outcomes[outcome]++;
}

static void enter(struct endpoint *ep, enum phase next, enum outcome if_it_concludes)
{
	if (next == ENDED)
		next = ep->conn.state == CM_TIMEWAIT ? TIMEWAIT : IDLE;
	if (next == ep->phase)
		return;
	if (ep->phase == CALLING || ep->phase == LOOKING_UP)
		conclude(ep, if_it_concludes);
	ep->phase = next;
	ep->mra_sent = false;
	ep->mra_received = false;
}

static void begin_connection(struct endpoint *ep)
{
	ep->partner = NULL;
	ep->close_confirmed = false;
	ep->unsure_of_path = false;
}

/* @stands says that the id has moved on, which it may despite -EIO. */
void judge_call(struct endpoint *ep, const struct cm_input *in, int err, bool stands)
{
	enum cm_input_type type = in->type == CM_IN_STALE ? CM_IN_SEND_DREQ : in->type;
	enum phase next;

	if (type > CM_IN_DESTROY)
		return;
	ladder_note(ep->node, ep->attempt, "%s%s%s", input_words.names[in->type],
		    err ? " = -" : "", err ? strerrorname_np(-err) : "");
	next = type == CM_IN_DESTROY ? GONE : after_call[type][ep->phase];
	if (ep->mra_sent && (type == CM_IN_SEND_MRA || type == CM_IN_FORGET))
		next = NO_PHASE;
	PROMISE(ep, !next == (err == -EINVAL || err == -EISCONN));
	if (err == -EIO)
		ep->attempt->disturbed = true;
	if (type == CM_IN_SEND_REQ || type == CM_IN_SEND_SIDR_REQ) {
		totals.connections += type == CM_IN_SEND_REQ;
		begin_connection(ep);
		if (err)
			conclude(ep, FAILED);
	}
	if (!stands)
		return;

	if (type == CM_IN_SEND_REP)
		ep->reply = *in->msg;
	if (type == CM_IN_SEND_LAP)
		ep->lap = in->msg->alternate.flow_label;
	if (type == CM_IN_DESTROY && cm_conn_is_xrc_target(&ep->conn))
		ep->attempt->disturbed = true;
	enter(ep, next == HANGING_UP && err ? TIMEWAIT : next, WITHDRAWN);
	ep->mra_sent |= type == CM_IN_SEND_MRA;
}

static u32 tag_of(const struct cm_msg *msg)
{
	u32 tag;

	memcpy(&tag, msg->data, sizeof(tag));
	return tag;
}

/* @ep's QP would be set up to match the one that its peer has offered. */
static void check_terms(const struct endpoint *ep, const struct cm_msg *offer)
{
	const struct cm_msg *req = &ep->attempt->request;
	const struct cm_conn *conn = &ep->conn;

	PROMISE(ep, conn->remote_qpn == offer->qpn && conn->remote_psn == offer->psn);
	PROMISE(ep, conn->remote_id == ep->partner->conn.local_id);
	PROMISE(ep, conn->transport == req->transport && conn->mtu == req->mtu);
	PROMISE(ep, conn->service_id == req->service_id && conn->pkey == req->pkey);
	PROMISE(ep, ep->alternate == req->alternate.flow_label);
	PROMISE(ep, !conn->alt_ack_timeout == !req->alternate.present);
	if (req->transport == CM_TRANSPORT_XRC)
		return;
	PROMISE(ep, conn->responder_resources == offer->initiator_depth);
	PROMISE(ep, conn->initiator_depth == offer->responder_resources);
	PROMISE(ep, conn->rnr_retry_count == offer->rnr_retry_count);
	PROMISE(ep, conn->retry_count == req->retry_count);
}

static void check_message(struct endpoint *ep, const struct cm_msg *msg,
			  const struct packet *packet)
{
	bool from_partner = packet->sender == ep->partner;

	/* A destroyed caller's last message names only its id, whatever that did before. */
	if (msg->type == CM_MSG_REJ && cm_msg_names_sender(msg))
		PROMISE(ep, from_partner);
	else
		PROMISE(ep, packet->attempt == ep->attempt);
	if (msg->type == CM_MSG_REQ || msg->type == CM_MSG_SIDR_REQ) {
		PROMISE(ep, tag_of(msg) == ep->attempt->number);
		ep->partner = ep->attempt->caller;
	}

	switch (msg->type) {
	case CM_MSG_REQ:
		check_terms(ep, &ep->attempt->request);
		break;
	case CM_MSG_REP:
		ep->partner = packet->sender;
		PROMISE(ep, tag_of(msg) == ep->attempt->number);
		if (ep->partner->attempt == ep->attempt)
			check_terms(ep, &ep->partner->reply);
		break;
	case CM_MSG_RTU:
	case CM_MSG_DREQ:
		PROMISE(ep, from_partner);
		break;
	case CM_MSG_LAP:
		PROMISE(ep, from_partner);
		ep->lap = msg->alternate.flow_label;
		break;
	case CM_MSG_APR:
		PROMISE(ep, msg->reason || (tag_of(msg) == ep->lap && ep->alternate == ep->lap));
		break;
	default:
		break;
	}
}

/* It has had all of stock's copies and time, unless capped or an MRA has set the pace. */
static void check_patience(const struct endpoint *ep)
{
	const struct cm_msg *req = &ep->attempt->request;
	u64 interval = 2 * cm_timeout_ms(req->primary.packet_life_time) +
		       cm_timeout_ms(req->remote_timeout);

	if (ep->node->settings.connect_timeout_ms)
		return;
	PROMISE(ep, ep->copies == req->max_retries + 1U);
	if (!ep->mra_received)
		PROMISE(ep, world.now - ep->attempt->began >=
			     (req->max_retries + 1) * interval * MS);
}

static enum outcome outcome_of(enum cm_event_type event)
{
	switch (event) {
	case CM_EV_REP_RECEIVED:
		return ACCEPTED;
	case CM_EV_REJ_RECEIVED:
		return REJECTED;
	case CM_EV_REQ_RECEIVED:
		return YIELDED;
	case CM_EV_SIDR_REP_RECEIVED:
		return LOOKED_UP;
	default:
		return FAILED;
	}
}

/* An XRC target's QP outlives its id. */
static void check_forgotten(const struct endpoint *ep)
{
	const struct endpoint *partner = ep->partner;

	if (partner->attempt == ep->attempt && partner->partner == ep &&
	    (is_connected(partner) || partner->phase == OFFERING || partner->phase == OFFERED))
		violation(ep, "is closed as forgotten, and its peer still has it");
	PROMISE(ep, ep->conn.passive || ep->conn.transport != CM_TRANSPORT_XRC);
	totals.forgotten++;
	world.last_forgotten = world.now;
}

void judge_event(struct endpoint *ep, const struct cm_input *in, enum cm_event_type event,
		 const struct packet *packet)
{
	enum phase next = after_event[ep->phase][event];

	if (!next || (event == CM_EV_MRA_RECEIVED && ep->mra_received))
		violation(ep, "%s comes %s", event_words.names[event],
			  ep->phase == GONE ? "after destroy" : "out of turn");
	if (event == CM_EV_REQ_ERROR && in->type == CM_IN_TIMER)
		check_patience(ep);
	enter(ep, next, outcome_of(event));
	if (next == ASKED || next == QUERIED) {
		begin_connection(ep);
		ep->attempt = packet->attempt;
		ep->attempt->events++;
	}
	ladder_note(ep->node, ep->attempt, "%s", event_words.names[event]);
	if (packet && event == CM_EV_DREQ_RECEIVED && in->msg->type != CM_MSG_DREQ)
		check_forgotten(ep);
	else if (packet)
		check_message(ep, in->msg, packet);
	else if (event != CM_EV_TIMEWAIT_EXIT && event != CM_EV_USER_ESTABLISHED &&
		 in->type != CM_IN_ABORT)
		ep->attempt->disturbed = true;

	ep->mra_received |= event == CM_EV_MRA_RECEIVED;
	ep->unsure_of_path |= event == CM_EV_LAP_ERROR;
	if (event == CM_EV_RTU_RECEIVED || event == CM_EV_USER_ESTABLISHED) {
		/* However many copies of the REQ have raised an event */
		PROMISE(ep, !ep->attempt->established);
		ep->attempt->established = true;
		totals.established++;
	}
}

static bool answers_probe(const struct packet *packet)
{
	struct cm_msg msg;

	return cm_msg_decode(&msg, &packet->mad, CM_MAD_SIZE) && cm_msg_answers_probe(&msg);
}

/* Each step that stands, before its message is sent */
void judge_step(struct endpoint *ep, const struct cm_effects *fx, const struct packet *packet)
{
	const struct cm_window *window = &ep->peer->window;
	const struct cm_conn *conn = &ep->conn;

	if (fx->send == CM_SEND_REQUEST || fx->send == CM_SEND_LATER)
		ep->copies = 0;
	if (fx->send == CM_SEND_REQUEST || fx->send == CM_SEND_HELD || fx->send == CM_SEND_REPEAT) {
		totals.repeats += fx->send == CM_SEND_REPEAT;
		ep->copies += !cm_conn_sent_extra(conn);
		PROMISE(ep, ep->copies <= ep->attempt->request.max_retries + 1U);
	}
	PROMISE(ep, !cm_conn_awaits_answer(conn) || conn->deadline);
	PROMISE(ep, !window->nr_held == TAILQ_EMPTY(&ep->peer->line));

	/* The answer to a probe says nothing of the connection. */
	if (!packet || answers_probe(packet))
		return;
	/* A message that comes too soon is as good as lost. */
	if (fx->cause == CM_CAUSE_WRONG_STATE || fx->cause == CM_CAUSE_NO_CONNECTION)
		packet->attempt->disturbed = true;
	if (!fx->cause && cm_mad_type(&packet->mad) == CM_MSG_DREP)
		ep->close_confirmed = true;
}

void judge_crash(struct endpoint *ep)
{
	if (ep->attempt && ep->conn.state != CM_DESTROYED)
		ep->attempt->disturbed = true;
	enter(ep, GONE, CRASHED);
}

/* Liveness cannot find every connection that has lost one side. But each needs a reason. */
static void check_connection(const struct endpoint *ep)
{
	const struct endpoint *partner = ep->partner;
	bool same = partner->attempt == ep->attempt;

	if (same && is_connected(partner)) {
		PROMISE(ep, partner->partner == ep);
		PROMISE(ep, ep->alternate == partner->alternate ||
			ep->unsure_of_path || partner->unsure_of_path);
	} else if (!ep->attempt->disturbed || (same && partner->close_confirmed)) {
		violation(ep, "is connected, and its peer is not");
	}
}

u32 judge_half_open(void)
{
	u32 count = 0;

	for (u32 i = 0; i < world.nr_endpoints; i++)
		count += is_connected(world.endpoints[i]) &&
			 !is_connected(world.endpoints[i]->partner);
	return count;
}

/* The network has healed, and nothing more will happen by itself. */
void judge_rest(void)
{
	const struct attempt *attempt;

	for (u32 i = 0; i < world.nr_endpoints; i++) {
		const struct endpoint *ep = world.endpoints[i];
		const struct cm_window *window = &ep->peer->window;

		PROMISE(ep, ep->phase == IDLE || ep->phase == UP || ep->phase == GONE);
		PROMISE(ep, ep->conn.state == (ep->phase == IDLE ? CM_IDLE :
						 ep->phase == UP ? CM_ESTABLISHED : CM_DESTROYED));
		PROMISE(ep, !ep->conn.deadline);
		PROMISE(ep, !window->nr_held);
		if (ep->phase == UP)
			check_connection(ep);
	}
	SLIST_FOREACH(attempt, &world.attempts, in_world)
		PROMISE(attempt->caller, attempt->outcome != PENDING);
}

/* And every consumer has gone. */
void judge_remains(void)
{
	judge_rest();
	for (u32 i = 0; i < world.nr_nodes; i++)
		PROMISE(NULL, !world.nodes[i].tables.nr_claimed &&
			!world.nodes[i].tables.nr_closings);
}
