// SPDX-License-Identifier: GPL-2.0
/* What a CM does in one state with each input. stock.py compares two modules by it. */
#include <linux/jhash.h>
#include <linux/module.h>

#include "selftest.h"

/* An interval is a quarter of a second, and all retries end well within the wait. */
#define INTERVAL	(BRIEF + 4)
/* So few that no copy is early, and the schedule alone is compared. */
#define RETRIES		2
#define LONG_WAIT_MS	5000

static unsigned int transcript_row;
module_param(transcript_row, uint, 0644);
MODULE_PARM_DESC(transcript_row, "The state for stage__transcript. Past the last it says nothing");

/* The calls that send nothing, and then what is no call */
enum { DELAYED_MRA = NR_CALLS, DESTROY, SILENCE, PEER_MESSAGE };
enum twist { AS_USUAL, OF_REQ, OF_REP, OF_LAP, STALE, TIMED_OUT, OTHER_QP, OTHER_ID };

static const struct stimulus {
	const char *name;
	int what;
	enum message msg;
	enum twist twist;
} stimuli[] = {
	{ "silence", SILENCE }, { "destroy", DESTROY }, { "listen", LISTEN },
	{ "send REQ", REQ }, { "send MRA", MRA }, { "delay MRA", DELAYED_MRA },
	{ "send REJ", REJ }, { "send REP", REP }, { "send RTU", RTU }, { "send DREQ", DREQ },
	{ "send DREP", DREP }, { "send SIDR_REQ", SIDR_REQ }, { "send SIDR_REP", SIDR_REP },
	{ "notify COMM_EST", COMM_EST }, { "notify PATH_MIG", PATH_MIG },
	{ "REQ", PEER_MESSAGE, REQ }, { "REQ from another id", PEER_MESSAGE, REQ, OTHER_ID },
	{ "MRA of REQ", PEER_MESSAGE, MRA, OF_REQ }, { "MRA of REP", PEER_MESSAGE, MRA, OF_REP },
	{ "MRA of LAP", PEER_MESSAGE, MRA, OF_LAP },
	{ "REJ 28", PEER_MESSAGE, REJ }, { "REJ 10", PEER_MESSAGE, REJ, STALE },
	{ "REJ 4", PEER_MESSAGE, REJ, TIMED_OUT },
	{ "REP", PEER_MESSAGE, REP }, { "RTU", PEER_MESSAGE, RTU },
	{ "DREQ", PEER_MESSAGE, DREQ }, { "DREQ for another QP", PEER_MESSAGE, DREQ, OTHER_QP },
	{ "DREP", PEER_MESSAGE, DREP }, { "SIDR_REQ", PEER_MESSAGE, SIDR_REQ },
	{ "SIDR_REP", PEER_MESSAGE, SIDR_REP }, { "LAP", PEER_MESSAGE, LAP },
	{ "APR", PEER_MESSAGE, APR },
};

/* The states that enum ib_cm_state does not tell from others, after those of states.c */
static const struct aside {
	const char *name;
	struct situation at;
	enum message peer_sends, we_send;
} asides[] = {
	{ "LAP_RCVD", PASSIVE(ESTABLISHED), LAP, NOTHING },
	{ "MRA_LAP_SENT", PASSIVE(ESTABLISHED), LAP, MRA },
	{ "REJECTED", PASSIVE(REQ_RCVD), NOTHING, REJ },
	{ "ANSWERED", PASSIVE(SIDR_REQ_RCVD), NOTHING, SIDR_REP },
};

/* Of everything in the packets and events, but for what a CM chooses freely */
static u32 details;

static void absorb(const void *bytes, size_t len)
{
	details = jhash(bytes, len, details);
}

static void tell_of_packet(const struct conn *c, struct packet *p)
{
	enum message msg = msg_of(p);
	bool request = msg == REQ || msg == DREQ || msg == SIDR_REQ;

	remark(" >%s", msgs[msg].name);
	if (msg == REJ)
		remark(":%u", GET(p, REJ_REASON));
	else if (msg == APR)
		remark(":%u", GET(p, APR_AR_STATUS));
	if (request || (!c->passive && p->hdr.tid == c->tid))
		p->hdr.tid = 0;
	for (__be32 *word = (void *)(p->mad + sizeof(p->hdr)), *end = word + 2; word < end; word++)
		if (*word == cpu_to_be32(c->local_id))
			*word = cpu_to_be32(1);
	absorb(p->mad, sizeof(p->mad));
	absorb(&p->route, offsetofend(struct route, grh));
}

static void tell_of_event(const struct event *event, bool on_new_id)
{
	const typeof(event->ev.param) *param = &event->ev.param;
	u32 values[4] = {};

	remark(" %s%s", on_new_id ? "new:" : "", event_names[event->ev.event]);
	switch (event->ev.event) {
	case IB_CM_REQ_RECEIVED:
		values[0] = param->req_rcvd.remote_qpn;
		values[1] = param->req_rcvd.starting_psn;
		values[2] = param->req_rcvd.responder_resources;
		values[3] = param->req_rcvd.remote_cm_response_timeout;
		break;
	case IB_CM_REP_RECEIVED:
		values[0] = param->rep_rcvd.remote_qpn;
		values[1] = param->rep_rcvd.starting_psn;
		values[2] = param->rep_rcvd.responder_resources;
		values[3] = param->rep_rcvd.target_ack_delay;
		break;
	case IB_CM_REJ_RECEIVED:
		values[0] = param->rej_rcvd.reason;
		values[1] = param->rej_rcvd.ari_length;
		break;
	case IB_CM_MRA_RECEIVED:
		values[0] = param->mra_rcvd.service_timeout;
		break;
	case IB_CM_SIDR_REP_RECEIVED:
		values[0] = param->sidr_rep_rcvd.status;
		values[1] = param->sidr_rep_rcvd.qpn;
		values[2] = param->sidr_rep_rcvd.qkey;
		break;
	case IB_CM_REQ_ERROR:
	case IB_CM_REP_ERROR:
	case IB_CM_DREQ_ERROR:
	case IB_CM_SIDR_REQ_ERROR:
		values[0] = param->send_status;
		break;
	default:
		break;
	}
	absorb(values, sizeof(values));
	absorb(event->data, sizeof(event->data));
}

static void tell_what_happened(struct conn *c, enum ib_cm_state before)
{
	struct event *event;
	struct packet p;

	settle();
	while (mock_take(c->hca, 0, &p))
		tell_of_packet(c, &p);
	while ((event = take_event(c)))
		tell_of_event(event, false);
	while ((event = take_event(c->other)))
		tell_of_event(event, true);
	if (c->id && c->id->state != before)
		remark(" =%s", state_names[c->id->state]);
	remark("|");
}

static struct packet *twisted(struct conn *c, const struct stimulus *stimulus)
{
	struct packet *p = with_data(from_peer(c, stimulus->msg), 4);
	__be64 guid = cpu_to_be64(PEER_GUID);

	switch (stimulus->twist) {
	case OF_REQ ... OF_LAP:
		SET(p, MRA_MESSAGE_MRAED, stimulus->twist - OF_REQ);
		break;
	case STALE:
		SET(p, REJ_REASON, IB_CM_REJ_STALE_CONN);
		break;
	case TIMED_OUT:
		SET(p, REJ_REASON, IB_CM_REJ_TIMEOUT);
		with_ari(p, &guid, sizeof(guid));
		break;
	case OTHER_QP:
		SET(p, DREQ_REMOTE_QPN_EECN, 5);
		break;
	case OTHER_ID:
		c->other->peer_id = ~c->peer_id;
		SET(p, REQ_LOCAL_COMM_ID, c->other->peer_id);
		break;
	default:
		break;
	}
	/* A repeat is the same to the last byte. */
	if (c->passive && !stimulus->twist && (stimulus->msg == REQ || stimulus->msg == SIDR_REQ ||
					       stimulus->msg == LAP))
		return from_peer(c, stimulus->msg);
	return p;
}

static void stimulate(struct conn *c, const struct stimulus *stimulus)
{
	int err = 0;

	if (stimulus->what == PEER_MESSAGE) {
		inject(twisted(c, stimulus));
	} else if (stimulus->what == DESTROY) {
		destroy(c);
	} else if (stimulus->what == DELAYED_MRA) {
		err = ib_send_cm_mra(c->id, INTERVAL | IB_CM_MRA_FLAG_DELAY, NULL, 0);
	} else if (stimulus->what != SILENCE) {
		/* A passive conn's path starts at the peer. */
		if (c->passive)
			c->path = reversed(c->path);
		err = make_call(c, stimulus->what);
	}
	if (err)
		remark(" %pe", ERR_PTR(err));
}

static void transcribe(struct mock *hca, const struct aside *row, const struct stimulus *stimulus)
{
	struct conn *c = side(hca, row->at.passive);
	enum ib_cm_state before;

	hurry(c, RETRIES);
	c->path.packet_life_time = INTERVAL - 2;
	c->req.remote_cm_response_timeout = INTERVAL;
	c->req.local_cm_response_timeout = INTERVAL;
	c->sidr_req.timeout_ms = MS(INTERVAL);
	c->service_timeout = INTERVAL;
	/* For a request that counts as new */
	c->other = passive(hca);
	c->other->peer_id = c->peer_id;
	advance(c, row->at.state);
	if (row->peer_sends != NOTHING)
		receive(c, row->peer_sends);
	if (row->we_send != NOTHING)
		CHECK_EQ(call(c, row->we_send), 0);
	drain(hca);

	details = 0;
	remark("%s %s|%s|", c->passive ? "passive" : "active", row->name, stimulus->name);
	before = c->id->state;
	stimulate(c, stimulus);
	tell_what_happened(c, before);
	before = c->id ? c->id->state : before;
	msleep(LONG_WAIT_MS);
	tell_what_happened(c, before);
	remark("%08x\n", details);

	if (c->other->id)
		destroy(c->other);
	if (c->id)
		destroy(c);
	c->peer_id = 0;
	c->other->peer_id = 0;
	msleep(LONG_WAIT_MS);
	drain(hca);
	making_progress();
}

static void stage__transcript(void)
{
	struct aside row = { .peer_sends = NOTHING, .we_send = NOTHING };
	struct mock *hca = mock_add(MOCK_IB);

	if (transcript_row < ARRAY_SIZE(states)) {
		row.at = states[transcript_row].at;
		row.name = state_names[row.at.state];
	} else if (transcript_row - ARRAY_SIZE(states) < ARRAY_SIZE(asides)) {
		row = asides[transcript_row - ARRAY_SIZE(states)];
	} else {
		return;
	}
	for_each_row(stimulus, stimuli)
		transcribe(hca, &row, stimulus);
}

static const struct test_case transcript_cases[] = {
	CASE(stage__transcript),
	{}
};
