// SPDX-License-Identifier: GPL-2.0
/* The consumer: ids, their handler, and the way into each state. */
#include "selftest.h"

/* Guards the list, each conn's events, and the claiming of passive conns. */
static DEFINE_SPINLOCK(conns_lock);
static LIST_HEAD(conns);
static DECLARE_WAIT_QUEUE_HEAD(parked);

const char *const state_names[] = {
	"IDLE", "LISTEN", "REQ_SENT", "REQ_RCVD", "MRA_REQ_SENT", "MRA_REQ_RCVD",
	"REP_SENT", "REP_RCVD", "MRA_REP_SENT", "MRA_REP_RCVD", "ESTABLISHED",
	"DREQ_SENT", "DREQ_RCVD", "TIMEWAIT", "SIDR_REQ_SENT", "SIDR_REQ_RCVD",
};

const char *const event_names[NR_EVENTS] = {
	"REQ_ERROR", "REQ_RECEIVED", "REP_ERROR", "REP_RECEIVED", "RTU_RECEIVED",
	"USER_ESTABLISHED", "DREQ_ERROR", "DREQ_RECEIVED", "DREP_RECEIVED",
	"TIMEWAIT_EXIT", "MRA_RECEIVED", "REJ_RECEIVED", "LAP_ERROR", "LAP_RECEIVED",
	"APR_RECEIVED", "SIDR_REQ_ERROR", "SIDR_REQ_RECEIVED", "SIDR_REP_RECEIVED",
};

static void copy_parameters(struct event *copy, const struct ib_cm_event *event)
{
	const struct ib_gid_attr *gid_attr = NULL;

	switch (event->event) {
	case IB_CM_REQ_RECEIVED:
		copy->path = *event->param.req_rcvd.primary_path;
		if (event->param.req_rcvd.alternate_path)
			copy->alt_path = *event->param.req_rcvd.alternate_path;
		gid_attr = event->param.req_rcvd.ppath_sgid_attr;
		break;
	case IB_CM_LAP_RECEIVED:
		copy->alt_path = *event->param.lap_rcvd.alternate_path;
		break;
	case IB_CM_APR_RECEIVED:
		memcpy(copy->info, event->param.apr_rcvd.apr_info, MAX_INFO);
		break;
	case IB_CM_REJ_RECEIVED:
		memcpy(copy->info, event->param.rej_rcvd.ari, MAX_INFO);
		break;
	case IB_CM_SIDR_REQ_RECEIVED:
		gid_attr = event->param.sidr_req_rcvd.sgid_attr;
		break;
	case IB_CM_SIDR_REP_RECEIVED:
		memcpy(copy->info, event->param.sidr_rep_rcvd.info, MAX_INFO);
		gid_attr = event->param.sidr_rep_rcvd.sgid_attr;
		break;
	default:
		break;
	}
	if (gid_attr)
		copy->gid_attr = *gid_attr;
	for_each_row(msg, msgs)
		if (msg->event == event->event && CHECK(event->private_data))
			memcpy(copy->data, event->private_data, msg->data_size);
}

/* Gives a new child id to the oldest conn that awaits that request. */
static struct conn *claim(struct ib_cm_id *id)
{
	struct conn *c, *found = NULL;

	spin_lock(&conns_lock);
	list_for_each_entry(c, &conns, list) {
		if (c->passive && !c->id && c->peer_id == be32_to_cpu(id->remote_id)) {
			c->id = id;
			c->local_id = be32_to_cpu(id->local_id);
			id->context = c;
			found = c;
			break;
		}
	}
	spin_unlock(&conns_lock);
	return found;
}

int record_event(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct event *copy = case_alloc(sizeof(*copy));
	struct conn *c = id->context;
	int verdict;

	might_sleep();
	CHECK(!in_case_thread());
	copy->ev = *event;
	copy->context = id->context;
	copy->time = jiffies;
	copy_parameters(copy, event);
	if ((event->event == IB_CM_REQ_RECEIVED && event->param.req_rcvd.listen_id != id) ||
	    event->event == IB_CM_SIDR_REQ_RECEIVED)
		c = claim(id);
	if (!c) {
		fail(HERE, "%s for a request that has an id", event_names[event->event]);
		return -EEXIST;
	}
	/* This also catches an event that comes after destroy has returned. */
	CHECK_PTR(READ_ONCE(c->id), id);
	CHECK_EQ(atomic_inc_return(&c->handlers), 1);

	spin_lock(&conns_lock);
	list_add_tail(&copy->list, &c->events);
	spin_unlock(&conns_lock);
	park_if_asked(c, event);
	verdict = c->hook ? c->hook(c, event) : 0;
	if (verdict)
		WRITE_ONCE(c->id, NULL);
	atomic_dec(&c->handlers);
	return verdict;
}

int return_verdict(struct conn *c, const struct ib_cm_event *event)
{
	return c->verdict;
}

void park_if_asked(struct conn *c, const struct ib_cm_event *event)
{
	wait_event_idle(parked, !(READ_ONCE(c->park_on) & BIT(event->event)));
}

void unpark(struct conn *c)
{
	WRITE_ONCE(c->park_on, 0);
	wake_up_all(&parked);
}

struct event *take_event(struct conn *c)
{
	struct event *event;

	spin_lock(&conns_lock);
	event = list_first_entry_or_null(&c->events, struct event, list);
	if (event)
		list_del(&event->list);
	spin_unlock(&conns_lock);
	return event;
}

struct event *__expect_event(const char *where, struct conn *c, enum ib_cm_event_type type)
{
	struct event *event;

	__WAIT_FOR(where, event_names[type], event = take_event(c));
	if (event->ev.event != type) {
		fail(where, "got %s, not %s", event_names[event->ev.event], event_names[type]);
		give_up();
	}
	return event;
}

void __expect_quiet(const char *where)
{
	struct packet packet;
	struct event *event;
	struct conn *c;

	settle();
	while (mocks_take(&packet))
		fail(where, "unexpected %s: %12ph",
		     (u32)msg_of(&packet) < NR_MSGS ? msgs[msg_of(&packet)].name : "MAD",
		     packet.mad + sizeof(packet.hdr));
	list_for_each_entry(c, &conns, list)
		while ((event = take_event(c)))
			fail(where, "unexpected %s", event_names[event->ev.event]);
}

struct sa_path_rec reversed(struct sa_path_rec path)
{
	swap(path.sgid, path.dgid);
	swap(path.ib.slid, path.ib.dlid);
	return path;
}

/* The primary path uses port 1 and the alternate one port 2. */
static void init_path(struct conn *c, struct sa_path_rec *path, u32 port)
{
	*path = (struct sa_path_rec){
		.rec_type = SA_PATH_REC_TYPE_IB,
		.sgid = mock_gid(c->hca, port, 0),
		.dgid = make_gid(PEER_GUID + port),
		.ib.slid = htons(MOCK_LID(port) + port),
		.ib.dlid = htons(port == 1 ? PEER_LID : PEER_ALT_LID),
		.pkey = htons(PKEY),
		.mtu = IB_MTU_2048,
		.flow_label = htonl(0xabcd0 + port),
		.traffic_class = 0x40 + port,
		.sl = 8 + port,
		.rate = IB_RATE_40_GBPS + port,
		.packet_life_time = FOREVER - 1 - port,
	};
	if (c->passive)
		*path = reversed(*path);
}

static void use_roce(struct conn *c)
{
	const struct ib_gid_attr *attr;

	c->path.rec_type = SA_PATH_REC_TYPE_ROCE_V2;
	c->path.roce = (struct sa_path_rec_roce){ .dmac = { 2, 0, 0, 0, 0, 2 } };
	c->path.sgid = roce_gid(c->passive ? 2 : 1);
	c->path.dgid = roce_gid(c->passive ? 1 : 2);
	c->path.hop_limit = 33;
	c->route.lid = 0;
	c->route.path_bits = 0;
	c->route.grh = true;
	if (c->passive)
		return;
	attr = rdma_find_gid_by_port(c->device, &c->path.sgid,
				     IB_GID_TYPE_ROCE_UDP_ENCAP, 1, NULL);
	REQUIRE(!IS_ERR(attr));
	/* The table's own reference keeps it while the device is plugged. */
	rdma_put_gid_attr(attr);
	c->req.ppath_sgid_attr = attr;
	c->sidr_req.sgid_attr = attr;
}

/* No two values are alike, so that a field in the wrong place shows. */
static void init_parameters(struct conn *c, u32 serial)
{
	c->req = (struct ib_cm_req_param){
		.primary_path = &c->path,
		.service_id = SERVICE,
		.qp_num = 0xa10000 + serial,
		.qp_type = IB_QPT_RC,
		.starting_psn = 0xc1c2c3,
		.responder_resources = 0x84,
		.initiator_depth = 0x85,
		.remote_cm_response_timeout = FOREVER,
		.local_cm_response_timeout = FOREVER + 1,
		.flow_control = 1,
		.retry_count = 6,
		.rnr_retry_count = 5,
		.max_cm_retries = 9,
		.srq = 1,
		.ece = { .vendor_id = 0xe1e2e3, .attr_mod = 0xe4e5e6e7 },
	};
	c->rep = (struct ib_cm_rep_param){
		.qp_num = 0xb10000 + serial,
		.starting_psn = 0xd1d2d3,
		.responder_resources = 0x82,
		.initiator_depth = 0x83,
		.failover_accepted = 2,
		.flow_control = 1,
		.rnr_retry_count = 4,
		.ece = { .vendor_id = 0xf1f2f3, .attr_mod = 0xf4f5f6f7 },
	};
	c->sidr_req = (struct ib_cm_sidr_req_param){
		.path = &c->path,
		.service_id = SERVICE,
		.timeout_ms = MS(FOREVER),
		.max_cm_retries = 9,
	};
	c->sidr_rep = (struct ib_cm_sidr_rep_param){
		.qp_num = 0x919293,
		.qkey = 0x94959697,
		/* Stock would lose a third byte. */
		.ece = { .vendor_id = 0x9899, .attr_mod = 0x9a9b9c9d },
	};
	c->service_timeout = FOREVER;
}

struct conn *new_conn(struct ib_device *device, struct mock *hca, bool passive)
{
	struct conn *c = case_alloc(sizeof(*c));
	static u16 serial;

	c->device = device;
	c->hca = hca;
	c->passive = passive;
	c->peer_id = 0x71720000 + ++serial;
	c->tid = cpu_to_be64(0x7374757600000000 + c->peer_id);
	INIT_LIST_HEAD(&c->events);
	init_parameters(c, serial);
	if (hca) {
		init_path(c, &c->path, 1);
		init_path(c, &c->alt_path, 2);
		c->route = (struct route){ .port = 1, .lid = PEER_LID, .sl = c->path.sl,
					   .path_bits = 1, .pkey_index = 1, .qpn = 1 };
		if (hca->flavour == MOCK_ROCE)
			use_roce(c);
	}
	spin_lock(&conns_lock);
	list_add_tail(&c->list, &conns);
	spin_unlock(&conns_lock);
	return c;
}

void create_id(struct conn *c)
{
	struct ib_cm_id *id = ib_create_cm_id(c->device, record_event, c);

	REQUIRE(!IS_ERR(id));
	c->id = id;
	c->local_id = be32_to_cpu(id->local_id);
}

struct conn *active(struct mock *hca)
{
	struct conn *c = new_conn(hca->device, hca, false);

	create_id(c);
	return c;
}

struct conn *listener(struct mock *hca, __be64 service_id)
{
	struct conn *c;

	list_for_each_entry(c, &conns, list)
		if (c->hca == hca && !c->passive && c->id &&
		    c->id->state == IB_CM_LISTEN && c->id->service_id == service_id)
			return c;
	c = active(hca);
	REQUIRE(!ib_cm_listen(c->id, service_id));
	return c;
}

struct conn *passive(struct mock *hca)
{
	listener(hca, SERVICE);
	return new_conn(hca->device, hca, true);
}

struct conn *side(struct mock *hca, bool is_passive)
{
	return is_passive ? passive(hca) : active(hca);
}

void add_alt_path(struct conn *c)
{
	c->req.alternate_path = &c->alt_path;
}

void hurry(struct conn *c, u8 retries)
{
	c->path.packet_life_time = BRIEF - 2;
	c->req.remote_cm_response_timeout = BRIEF;
	c->req.local_cm_response_timeout = BRIEF;
	c->req.max_cm_retries = retries;
	c->sidr_req.timeout_ms = MS(BRIEF);
	c->sidr_req.max_cm_retries = retries;
}

void destroy(struct conn *c)
{
	ib_destroy_cm_id(c->id);
	WRITE_ONCE(c->id, NULL);
}

static int destroy_thread(void *arg)
{
	struct conn *c = arg;

	destroy(c);
	kthread_complete_and_exit(c->destroyed, 0);
}

void destroy_in_background(struct conn *c)
{
	c->destroyed = case_alloc(sizeof(*c->destroyed));
	init_completion(c->destroyed);
	if (!CHECK(!IS_ERR(kthread_run(destroy_thread, c, "ib_cm_destroy"))))
		c->destroyed = NULL;
	settle();
}

void discard(struct conn *c)
{
	destroy(c);
	drain(c->hca);
	while (take_event(c))
		;
}

void conns_clean_up(void)
{
	struct conn *c;

	list_for_each_entry(c, &conns, list) {
		if (c->hca)
			mock_hold_completions(c->hca, false);
		unpark(c);
	}
	settle();
	list_for_each_entry(c, &conns, list) {
		if (c->destroyed)
			wait_for_completion(c->destroyed);
		else if (c->id)
			destroy(c);
	}
	spin_lock(&conns_lock);
	INIT_LIST_HEAD(&conns);
	spin_unlock(&conns_lock);
}

#define SEND_BLOCK(send, id, block, data, len)		\
	({						\
		typeof(block) __param = block;		\
							\
		__param.private_data = data;		\
		__param.private_data_len = len;		\
		send(id, &__param);			\
	})

struct sa_path_rec our_alt_path(struct conn *c)
{
	return c->passive ? reversed(c->alt_path) : c->alt_path;
}

int call_with(struct conn *c, enum message msg, const void *data, u8 len)
{
	struct sa_path_rec path;

	switch (msg) {
	case REQ:
		return SEND_BLOCK(ib_send_cm_req, c->id, c->req, data, len);
	case REP:
		return SEND_BLOCK(ib_send_cm_rep, c->id, c->rep, data, len);
	case SIDR_REQ:
		return SEND_BLOCK(ib_send_cm_sidr_req, c->id, c->sidr_req, data, len);
	case SIDR_REP:
		return SEND_BLOCK(ib_send_cm_sidr_rep, c->id, c->sidr_rep, data, len);
	case MRA:
		return ib_send_cm_mra(c->id, c->service_timeout, data, len);
	case REJ:
		return ib_send_cm_rej(c->id, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0, data, len);
	case RTU:
		return ib_send_cm_rtu(c->id, data, len);
	case DREQ:
		return ib_send_cm_dreq(c->id, data, len);
	case DREP:
		return ib_send_cm_drep(c->id, data, len);
	case LAP:
		path = our_alt_path(c);
		return ib_send_cm_lap(c->id, &path, data, len);
	case APR:
		return ib_send_cm_apr(c->id, IB_CM_APR_SUCCESS, NULL, 0, data, len);
	default:
		return -EOPNOTSUPP;
	}
}

int call(struct conn *c, enum message msg)
{
	return call_with(c, msg, NULL, 0);
}

struct packet *transmit(struct conn *c, enum message msg)
{
	struct packet *p = to_peer(c, msg);

	if (!check_eq(HERE, msgs[msg].name, call(c, msg), 0))
		give_up();
	p = expect_sent(p);
	if (msg == REQ || msg == SIDR_REQ || msg == DREQ || msg == LAP)
		c->tid = p->hdr.tid;
	return p;
}

struct conn *__hold(const char *where, struct conn *c, enum message msg)
{
	if (!check_eq(where, msgs[msg].name, call(c, msg), 0))
		give_up();
	__expect_quiet(where);
	return c;
}

struct packet *__sent_next(const char *where, struct conn *c, enum message msg)
{
	struct packet *p = case_alloc(sizeof(*p));

	settle();
	if (!check_true(where, "something was sent", mock_take(c->hca, 0, p)) ||
	    !check_eq(where, "the message", msg_of(p), msg) ||
	    !check_eq(where, "its sender", GET(p, REQ_LOCAL_COMM_ID), c->local_id))
		give_up();
	c->tid = p->hdr.tid;
	return p;
}

void outlast(struct mock *hca, unsigned int ms)
{
	struct conn *clock = active(hca);

	clock->sidr_req.timeout_ms = ms;
	clock->sidr_req.max_cm_retries = 0;
	transmit(clock, SIDR_REQ);
	expect_event(clock, SIDR_REQ_ERROR);
}

struct event *receive(struct conn *c, enum message msg)
{
	inject(from_peer(c, msg));
	return __expect_event(HERE, c, msgs[msg].event);
}

/* The last step into a state */
struct step {
	enum ib_cm_state from;
	enum message msg;
	bool ours;
};

#define SENDING(msg, from)	{ IB_CM_##from, msg, true }
#define GETTING(msg, from)	{ IB_CM_##from, msg, false }

static struct step step_into(struct conn *c, enum ib_cm_state state)
{
	static const struct step steps[] = {
		[IB_CM_REQ_SENT] = SENDING(REQ, IDLE),
		[IB_CM_REQ_RCVD] = GETTING(REQ, IDLE),
		[IB_CM_MRA_REQ_SENT] = SENDING(MRA, REQ_RCVD),
		[IB_CM_MRA_REQ_RCVD] = GETTING(MRA, REQ_SENT),
		[IB_CM_REP_SENT] = SENDING(REP, REQ_RCVD),
		[IB_CM_REP_RCVD] = GETTING(REP, REQ_SENT),
		[IB_CM_MRA_REP_SENT] = SENDING(MRA, REP_RCVD),
		[IB_CM_MRA_REP_RCVD] = GETTING(MRA, REP_SENT),
		[IB_CM_ESTABLISHED] = SENDING(RTU, REP_RCVD),
		[IB_CM_DREQ_SENT] = SENDING(DREQ, ESTABLISHED),
		[IB_CM_DREQ_RCVD] = GETTING(DREQ, ESTABLISHED),
		[IB_CM_TIMEWAIT] = SENDING(DREP, DREQ_RCVD),
		[IB_CM_SIDR_REQ_SENT] = SENDING(SIDR_REQ, IDLE),
		[IB_CM_SIDR_REQ_RCVD] = GETTING(SIDR_REQ, IDLE),
	};

	if (state == IB_CM_ESTABLISHED && c->passive)
		return (struct step)GETTING(RTU, REP_SENT);
	return steps[state];
}

/* Takes the usual way from the present state, checking each message. */
struct conn *advance(struct conn *c, enum ib_cm_state state)
{
	struct step step = step_into(c, state);

	if (state == IB_CM_IDLE || (c->id && c->id->state == state))
		return c;
	if (state == IB_CM_LISTEN) {
		REQUIRE(!ib_cm_listen(c->id, cpu_to_be64(c->peer_id)));
		return c;
	}
	advance(c, step.from);
	if (step.ours)
		transmit(c, step.msg);
	else
		receive(c, step.msg);
	/* After hurry(), a state that has a timer may be over already. */
	if (c->path.packet_life_time > BRIEF)
		CHECK_EQ(c->id->state, state);
	return c;
}

struct conn *reach(struct mock *hca, struct situation at)
{
	note("%s in %s", at.passive ? "passive" : "active", state_names[at.state]);
	return advance(side(hca, at.passive), at.state);
}

struct errand {
	struct conn *c;
	enum message msg;
};

static int call_errand(void *arg)
{
	struct errand *errand = arg;

	return call(errand->c, errand->msg);
}

int call_in(enum context context, struct conn *c, enum message msg)
{
	return run_in(context, call_errand, &(struct errand){ c, msg });
}

static int notify_comm_est(void *id)
{
	return ib_cm_notify(id, IB_EVENT_COMM_EST);
}

int establish_in(enum context context, struct conn *c)
{
	return run_in(context, notify_comm_est, c->id);
}
