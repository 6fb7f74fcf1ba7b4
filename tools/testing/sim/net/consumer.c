// SPDX-License-Identifier: GPL-2.0
/*
 * Consumers. They decide at an event and act some time later, when the id may
 * have moved on. An orderly one behaves as rdma_cm does, and at once.
 */

#include <errno.h>

#include "net.h"

#define UNLISTENED_SERVICE	0x9999
#define FIRST_PAIR_SERVICE	0x10000
#define FIRST_ORDERLY_QPN	0x100000

static void call(void *object, u32 type);

static void later(struct endpoint *ep, enum cm_input_type type)
{
	u64 delay = chance(900) ? about(US, 10 * MS) : about(10 * MS, 20 * SECOND);

	if (ep->orderly)
		delay = ep->conn.passive && ep->conn.service_id == SLOW_SERVICE ?
			world.answer_time : 0;
	after(delay, call, ep, type);
}

/* As hardware does, a host hands out the QPN that was freed last. */
static u32 take_qpn(struct endpoint *ep)
{
	struct node *node = ep->node;

	if (ep->orderly)
		ep->qpn = FIRST_ORDERLY_QPN + ep->attempt->number;
	else if (!ep->qpn)
		ep->qpn = node->spare_qpn ?: ++node->next_qpn;
	if (ep->qpn == node->spare_qpn)
		node->spare_qpn = 0;
	return ep->qpn;
}

static struct cm_wire_path new_path(void)
{
	return (struct cm_wire_path){
		.present = true,
		.local_lid = 1,
		.flow_label = 1 + below(0xfffff),
		.packet_life_time = 8 + below(10),
	};
}

static void offer_qp(struct endpoint *ep, struct cm_msg *msg)
{
	msg->qpn = take_qpn(ep);
	msg->psn = below(1 << 24);
	msg->responder_resources = below(256);
	msg->initiator_depth = below(256);
	msg->rnr_retry_count = below(8);
}

static void draft_req(struct endpoint *ep, struct cm_msg *req)
{
	offer_qp(ep, req);
	req->mtu = 1 + below(5);
	req->retry_count = below(8);
	req->primary = new_path();
	if (ep->orderly) {
		req->primary.packet_life_time = 16;
		req->local_timeout = 20;
		req->remote_timeout = 20;
		req->max_retries = 15;
		return;
	}
	req->transport = chance(800) ? CM_TRANSPORT_RC : below(CM_TRANSPORT_UNKNOWN);
	req->local_timeout = 14 + below(8);
	req->remote_timeout = 14 + below(8);
	if (chance(300))
		req->alternate = new_path();
}

static void request(struct endpoint *ep, enum cm_input_type type, u64 service_id)
{
	struct attempt *attempt = allocate(sizeof(*attempt));
	struct cm_input in = {
		.type = type,
		.msg = &attempt->request,
		.peer_to_peer = service_id >= FIRST_PAIR_SERVICE,
		.timeout_ms = 50 + below(2000),
	};

	attempt->number = ++world.nr_attempts;
	attempt->caller = ep;
	attempt->began = world.now;
	attempt->request = (struct cm_msg){
		.type = type == CM_IN_SEND_REQ ? CM_MSG_REQ : CM_MSG_SIDR_REQ,
		.service_id = service_id,
		.pkey = 0xffff,
		.max_retries = chance(500) ? 15 : below(16),
		.data = &attempt->number,
		.data_len = sizeof(attempt->number),
	};
	SLIST_INSERT_HEAD(&world.attempts, attempt, in_world);
	ep->attempt = attempt;
	if (type == CM_IN_SEND_REQ)
		draft_req(ep, &attempt->request);
	if (node_call(ep, &in))
		later(ep, CM_IN_DESTROY);
}

static void may_leave_at_any_moment(struct endpoint *ep)
{
	if (!ep->orderly && chance(100))
		after(about(US, 10 * SECOND), call, ep,
		      chance(800) ? CM_IN_DESTROY : CM_IN_SEND_REJ);
}

static u64 some_service(void)
{
	return chance(970) ? LISTENED_SERVICE : UNLISTENED_SERVICE;
}

void consumer_dial(struct node *from, struct node *to)
{
	struct endpoint *ep = node_new_end(from, to);

	may_leave_at_any_moment(ep);
	request(ep, CM_IN_SEND_REQ, some_service());
}

struct attempt *consumer_dial_orderly(struct node *from, struct node *to, u64 service_id)
{
	struct endpoint *ep = node_new_end(from, to);

	ep->orderly = true;
	request(ep, CM_IN_SEND_REQ, service_id);
	return ep->attempt;
}

void consumer_look_up(struct node *from, struct node *to)
{
	struct endpoint *ep = node_new_end(from, to);

	may_leave_at_any_moment(ep);
	request(ep, CM_IN_SEND_SIDR_REQ, some_service());
}

static void call_peer(void *object, u32 service_id)
{
	struct endpoint *ep = object;

	if (ep->phase == IDLE)
		request(ep, CM_IN_SEND_REQ, service_id);
}

/* Both make the peer-to-peer call. */
void consumers_call_each_other(struct node *one, struct node *other)
{
	u32 service_id = FIRST_PAIR_SERVICE + world.nr_endpoints;

	call_peer(node_new_end(one, other), service_id);
	after(about(US, SECOND), call_peer, node_new_end(other, one), service_id);
}

void consumer_destroy(struct endpoint *ep)
{
	if (ep->phase == GONE)
		return;
	node_call(ep, &(struct cm_input){ .type = CM_IN_DESTROY });
	if (ep->qpn && !ep->orderly)
		ep->node->spare_qpn = ep->qpn;
}

/* With the peer waiting for us */
static void plan_answer(struct endpoint *ep, enum cm_input_type usual)
{
	bool may_reject = usual == CM_IN_SEND_REP || usual == CM_IN_SEND_RTU;

	if (!ep->orderly && usual != CM_IN_SEND_DREP && chance(100))
		later(ep, CM_IN_SEND_MRA);
	if (ep->orderly || chance(930))
		later(ep, usual);
	else
		later(ep, may_reject && chance(600) ? CM_IN_SEND_REJ : CM_IN_DESTROY);
}

/* While connected */
static void plan_life(struct endpoint *ep)
{
	static const enum cm_input_type plans[] = {
		CM_IN_SEND_LAP, CM_IN_SEND_LAP, CM_IN_SEND_DREQ, CM_IN_SEND_DREQ,
		CM_IN_DESTROY, CM_IN_DESTROY, CM_IN_ABORT,
	};
	u32 choice = below(11);

	if (!ep->orderly && choice < ARRAY_SIZE(plans))
		later(ep, plans[choice]);
}

static enum cm_msg_type message_of(enum cm_input_type type)
{
	return cm_rules[type]->msg;
}

static void call(void *object, u32 type)
{
	struct endpoint *ep = object;
	u32 tag = type == CM_IN_SEND_APR ? ep->lap : ep->attempt->number;
	struct cm_msg msg = { .type = message_of(type), .data = &tag, .data_len = sizeof(tag) };
	struct cm_input in = { .type = type, .msg = &msg };
	int err;

	if (ep->phase == GONE)
		return;
	switch (type) {
	case CM_IN_SEND_REQ:
		if (ep->phase == IDLE)
			request(ep, type, some_service());
		return;
	case CM_IN_FORGET:
		node_call(ep, &(struct cm_input){ .type = type });
		consumer_destroy(ep);
		return;
	case CM_IN_DESTROY:
		consumer_destroy(ep);
		return;
	case CM_IN_ABORT:
		node_abort(ep);
		return;
	case CM_IN_SEND_REP:
		offer_qp(ep, &msg);
		break;
	case CM_IN_SEND_MRA:
		msg.service_timeout = 14 + below(11);
		in.delay = chance(500);
		break;
	case CM_IN_SEND_REJ:
		msg.reason = CM_REJ_CONSUMER_DEFINED;
		break;
	case CM_IN_SEND_LAP:
		msg.pkey = ep->attempt->request.pkey;
		msg.mtu = ep->attempt->request.mtu;
		msg.alternate = new_path();
		break;
	case CM_IN_SEND_APR:
		msg.reason = chance(800) ? CM_APR_SUCCESS : CM_APR_REJECT;
		break;
	}

	err = node_call(ep, &in);
	if (err == -EIO)
		later(ep, type);
	if (err || type != CM_IN_SEND_RTU)
		return;
	/* Data may overtake the RTU. */
	if (!ep->orderly && chance(200) && ep->partner->attempt == ep->attempt)
		after(world.weather.latency, call, ep->partner, CM_IN_ESTABLISH);
	plan_life(ep);
}

/* As rdma_cm does, a listener that has yet to answer prepares an MRA. */
static void handle_orderly_request(void *object, u32 unused)
{
	struct endpoint *ep = object;
	struct cm_msg mra = { .type = CM_MSG_MRA, .service_timeout = 24 };

	ep->node->backlog--;
	if (ep->phase == ASKED && ep->conn.service_id == SLOW_SERVICE)
		node_call(ep, &(struct cm_input){ .type = CM_IN_SEND_MRA, .msg = &mra, .delay = true });
	later(ep, world.rejects ? CM_IN_SEND_REJ : CM_IN_SEND_REP);
}

static void handle_established(void *object, u32 unused)
{
	struct attempt *attempt = object;

	attempt->took = world.now - attempt->began;
	world.last_established = world.now;
}

void consumer_event(struct endpoint *ep, enum cm_event_type event)
{
	if (event == CM_EV_RTU_RECEIVED)
		wire_defer(ep->node, handle_established, ep->attempt, 0);
	switch (event) {
	case CM_EV_REQ_RECEIVED:
		ep->orderly = ep->attempt->caller->orderly;
		if (ep->orderly) {
			ep->node->backlog++;
			wire_defer(ep->node, handle_orderly_request, ep, 0);
			break;
		}
		may_leave_at_any_moment(ep);
		if (chance(20))
			call(ep, CM_IN_FORGET);
		plan_answer(ep, CM_IN_SEND_REP);
		break;
	case CM_EV_REP_RECEIVED:
		plan_answer(ep, CM_IN_SEND_RTU);
		break;
	case CM_EV_SIDR_REQ_RECEIVED:
		plan_answer(ep, CM_IN_SEND_SIDR_REP);
		break;
	case CM_EV_LAP_RECEIVED:
		plan_answer(ep, CM_IN_SEND_APR);
		break;
	case CM_EV_DREQ_RECEIVED:
		plan_answer(ep, CM_IN_SEND_DREP);
		break;
	case CM_EV_RTU_RECEIVED:
	case CM_EV_USER_ESTABLISHED:
	case CM_EV_APR_RECEIVED:
	case CM_EV_LAP_ERROR:
		plan_life(ep);
		break;
	case CM_EV_MRA_RECEIVED:
		break;
	default:
		/* SRP calls again on the same id. */
		if (!ep->orderly && chance(300))
			later(ep, CM_IN_SEND_REQ);
		else if (ep->phase == IDLE || chance(300))
			later(ep, CM_IN_DESTROY);
	}
}
