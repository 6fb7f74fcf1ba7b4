// SPDX-License-Identifier: GPL-2.0
/*
 * Each story is played again and again, and each time a later allocation, address
 * handle or send fails. Whatever fails, a caller learns of it or a repeat recovers.
 */
#include <linux/fault-inject.h>
#include <linux/module.h>
#include <linux/umh.h>

#include "selftest.h"

/* In place of an enum mock_fault */
#define FAIL_MEMORY	NO_FAULT

enum action {
	THE_END, CREATE, START_LISTENING, WE_SEND, PEER_SENDS, PEER_REPEATS, UNLISTENED,
	DATA_ARRIVES, SEEK_PEER, TIME_OUT, DESTROY_CONNECTED,
};

struct turn {
	enum action action;
	enum message msg, answer;
};

#define WE(msg)			{ WE_SEND, msg }
#define PEER(msg)		{ PEER_SENDS, msg }
#define AGAIN(msg, answer)	{ PEER_REPEATS, msg, answer }

static const struct story {
	bool passive, infiniband_only;
	struct turn turns[12];
} stories[] = {
	{ false, false, { { CREATE }, WE(SIDR_REQ), PEER(SIDR_REP) } },
	{ false, false, { { CREATE }, WE(REQ), PEER(MRA), PEER(REP), WE(MRA), AGAIN(REP, MRA),
			  WE(RTU), AGAIN(REP, RTU), WE(DREQ), PEER(DREP) } },
	{ true, false, { { START_LISTENING }, PEER(REQ), WE(MRA), AGAIN(REQ, MRA), WE(REP),
			 { DATA_ARRIVES }, PEER(DREQ), WE(DREP), AGAIN(DREQ, DREP) } },
	{ false, true, { { CREATE }, WE(REQ), PEER(REP), WE(RTU), WE(LAP), PEER(APR),
			 { DESTROY_CONNECTED } } },
	{ true, true, { { START_LISTENING }, PEER(REQ), WE(REP), PEER(RTU), PEER(LAP), WE(APR),
			AGAIN(LAP, APR) } },
	{ true, false, { { UNLISTENED, REQ, REJ }, { START_LISTENING }, PEER(REQ), WE(REJ) } },
	{ false, true, { { CREATE }, { SEEK_PEER, REQ }, PEER(REJ) } },
	{ true, false, { { START_LISTENING }, PEER(SIDR_REQ), WE(SIDR_REP) } },
	{ false, true, { { CREATE }, { TIME_OUT } } },
};

struct play {
	struct mock *hca;
	enum mock_fault fault;
	struct conn *c;
	struct ib_cm_id *listener;
	bool struck_earlier;
};

#ifdef CONFIG_FAILSLAB
/* Enough frames for what ib_cm's callees allocate for it, and too few for kmemleak */
#define FRAMES		7

static struct fault_attr *failslab;

static void spare_memory(void *unused)
{
	failslab->probability = 0;
}

/* kernel_write() cannot write these files, so their inodes must lead us to the settings. */
static void aim_at_ib_cm(void)
{
	struct file *file = filp_open("/sys/kernel/debug/failslab/interval", O_RDONLY, 0);
	struct module_use *use;

	REQUIRE(!IS_ERR(file));
	failslab = container_of(file_inode(file)->i_private, struct fault_attr, interval);
	__fput_sync(file);
	list_for_each_entry(use, &THIS_MODULE->target_list, target_list) {
		const struct module_memory *text = &use->target->mem[MOD_TEXT];

		if (strcmp(use->target->name, "ib_cm"))
			continue;
		failslab->require_start = (unsigned long)text->base;
		failslab->require_end = (unsigned long)text->base + text->size;
	}
	failslab->stacktrace_depth = FRAMES;
	defer(spare_memory, NULL);
}

/* 0 for none */
static void fail_allocation(int nth)
{
	failslab->count = 0;
	failslab->interval = nth;
	atomic_set(&failslab->times, !!nth);
	failslab->probability = nth ? 100 : 0;
}

static bool allocation_failed(void)
{
	return !atomic_read(&failslab->times);
}
#else
static void fail_allocation(int nth) {}
static bool allocation_failed(void) { return false; }
#endif

static void arm(struct play *play, int nth)
{
	if (play->fault == FAIL_MEMORY)
		fail_allocation(nth);
	atomic_set(&play->hca->fault_in, nth);
	WRITE_ONCE(play->hca->fault, play->fault);
}

static bool has_struck(const struct play *play)
{
	return play->fault == FAIL_MEMORY ? allocation_failed() :
					    atomic_read(&play->hca->fault_in) <= 0;
}

/* Nothing may go wrong but in the turn in which the fault strikes. */
static void blame_the_fault(const struct play *play)
{
	REQUIRE(has_struck(play) && !play->struck_earlier);
}

/* Returns true if the call has failed, as it should have. */
static bool failed_cleanly(const struct play *play, int err)
{
	if (err) {
		blame_the_fault(play);
		CHECK_EQ(err, play->fault == FAIL_MEMORY ? -ENOMEM : FAULT_ERROR);
	}
	return err;
}

static bool was_sent(struct play *play, enum message msg)
{
	struct packet p;

	settle();
	if (!mock_take(play->hca, 0, &p)) {
		blame_the_fault(play);
		return false;
	}
	CHECK_EQ(msg_of(&p), msg);
	if (msg == REQ || msg == SIDR_REQ || msg == DREQ || msg == LAP)
		play->c->tid = p.hdr.tid;
	return true;
}

static int send_for(struct conn *c, const struct turn *turn)
{
	return turn->action == SEEK_PEER ? ib_send_cm_peer_req(c->id, &c->req) :
					   call_with(c, turn->msg, pattern(), 8);
}

/* Returns false if the story is over. */
static bool we_send(struct play *play, const struct turn *turn)
{
	static const u8 errors[NR_MSGS] = {
		[REQ] = 1 + IB_CM_REQ_ERROR, [REP] = 1 + IB_CM_REP_ERROR,
		[DREQ] = 1 + IB_CM_DREQ_ERROR, [LAP] = 1 + IB_CM_LAP_ERROR,
		[SIDR_REQ] = 1 + IB_CM_SIDR_REQ_ERROR,
	};
	struct conn *c = play->c;
	enum ib_cm_state before = c->id->state;

	if (failed_cleanly(play, send_for(c, turn))) {
		if (c->id->state != before)
			return !CHECK(turn->msg == REJ || turn->msg == DREQ || turn->msg == DREP);
		CHECK_EQ(send_for(c, turn), 0);
	}
	if (was_sent(play, turn->msg) || !errors[turn->msg])
		return true;
	__expect_event(HERE, c, errors[turn->msg] - 1);
	return false;
}

/* A message is dealt with in full or not at all. */
static void peer_sends(struct play *play, enum message msg)
{
	struct packet *p = from_peer(play->c, msg);

	inject(p);
	if (list_empty(&play->c->events)) {
		blame_the_fault(play);
		inject(p);
	}
	__expect_event(HERE, play->c, msgs[msg].event);
}

static void peer_is_answered(struct play *play, const struct turn *turn)
{
	do
		inject(from_peer(play->c, turn->msg));
	while (!was_sent(play, turn->answer) && !xchg(&play->struck_earlier, true));
}

static struct ib_cm_id *make_id(struct play *play, enum action action)
{
	struct ib_device *device = play->hca->device;

	return action == CREATE ? ib_create_cm_id(device, record_event, play->c) :
				  ib_cm_insert_listen(device, record_event, SERVICE);
}

static bool take_turn(struct play *play, const struct turn *turn)
{
	struct conn *c = play->c;
	struct ib_cm_id *id;

	switch (turn->action) {
	case CREATE:
	case START_LISTENING:
		id = make_id(play, turn->action);
		if (failed_cleanly(play, PTR_ERR_OR_ZERO(id)))
			id = make_id(play, turn->action);
		REQUIRE(!IS_ERR(id));
		*(turn->action == CREATE ? &c->id : &play->listener) = id;
		c->local_id = turn->action == CREATE ? be32_to_cpu(id->local_id) : 0;
		return true;
	case WE_SEND:
	case SEEK_PEER:
		return we_send(play, turn);
	case PEER_SENDS:
		peer_sends(play, turn->msg);
		return true;
	case PEER_REPEATS:
	case UNLISTENED:
		peer_is_answered(play, turn);
		return true;
	case DATA_ARRIVES:
		if (failed_cleanly(play, ib_cm_notify(c->id, IB_EVENT_COMM_EST)))
			CHECK_EQ(ib_cm_notify(c->id, IB_EVENT_COMM_EST), 0);
		expect_event(c, USER_ESTABLISHED);
		return true;
	case TIME_OUT:
		hurry(c, 1);
		if (!failed_cleanly(play, call(c, REQ)))
			expect_event(c, REQ_ERROR);
		drain(play->hca);
		return true;
	case DESTROY_CONNECTED:
		destroy(c);
		if (was_sent(play, DREQ))
			inject(from_peer(c, DREP));
		return true;
	default:
		return false;
	}
}

/* So that each message needs a new address handle, and on RoCE a new route */
static void empty_the_caches(struct mock *hca)
{
	struct ib_event event = {
		.device = hca->device, .element.port_num = 1, .event = IB_EVENT_SM_CHANGE,
	};

	ib_dispatch_event(&event);
	settle();
}

/* Returns whether the story had an @nth thing to fail. */
static bool tell(struct play *play, const struct story *story, int nth)
{
	struct conn *c = new_conn(play->hca->device, play->hca, story->passive);
	const struct turn *turn = story->turns;
	bool struck;

	if (play->hca->flavour == MOCK_IB) {
		/* A peer that is new to the port */
		c->route.lid = 0x100 + (c->peer_id & 0x3fff);
		*(c->passive ? &c->path.ib.slid : &c->path.ib.dlid) = htons(c->route.lid);
		add_alt_path(c);
	}
	play->c = c;
	play->listener = NULL;
	arm(play, nth);
	do {
		note("story %td, turn %td, fault %d, number %d", story - stories,
		     turn - story->turns, play->fault, nth);
		if (turn->action > START_LISTENING)
			empty_the_caches(play->hca);
		play->struck_earlier = has_struck(play);
	} while (take_turn(play, turn++));
	expect_quiet();

	if (play->listener)
		ib_destroy_cm_id(play->listener);
	if (c->id)
		discard(c);
	/* Ends its closing, if it has one. */
	mock_receive(from_peer(c, DREP));
	struck = has_struck(play);
	arm(play, 0);
	making_progress();
	return struck;
}

static void run_ip(const char *verb)
{
	char *argv[7] = { "/sbin/ip", "addr", (char *)verb, "198.51.100.9/24", "dev", ROCE_NETDEV };

	CHECK_EQ(call_usermodehelper(argv[0], argv, NULL, UMH_WAIT_PROC), 0);
}

/* Removing a device checks for address handles, and freeing it for GID entries. */
static void fail_each_in_turn(enum mock_fault fault)
{
	static const enum flavour flavours[] = { MOCK_IB, MOCK_ROCE };
	int faults = 0;

	for_each_row(flavour, flavours) {
		struct play play = { .hca = mock_add(*flavour), .fault = fault };

		for_each_row(story, stories) {
			int nth = 1;

			if (*flavour == MOCK_ROCE && story->infiniband_only)
				continue;
			while (tell(&play, story, nth))
				nth++;
			CHECK(nth > 1);
			faults += nth - 1;
		}
		mock_unplug(play.hca);
		drain(play.hca);
	}
	remark("faults=%d\n", faults);
}

static void faults__each_address_handle(void)
{
	fail_each_in_turn(FAIL_HANDLE);
}

static void faults__each_post(void)
{
	fail_each_in_turn(FAIL_POST);
}

static void faults__each_completion(void)
{
	fail_each_in_turn(FAIL_COMPLETION);
}

/* A reference to the GID entry would keep it in the table, and the removal waiting. */
static void faults__no_failure_keeps_a_deleted_address(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);
	const union ib_gid address = roce_gid(9);
	const struct ib_gid_attr *gid;
	struct conn *c;
	int index;

	run_ip("add");
	WAIT_FOR(!IS_ERR(gid = rdma_find_gid_by_port(hca->device, &address,
						     IB_GID_TYPE_ROCE_UDP_ENCAP, 1, NULL)));
	index = gid->index;
	for (int step = 0; step < 6; step++) {
		c = side(hca, step & 1);
		*(c->passive ? &c->path.dgid : &c->path.sgid) = address;
		c->req.ppath_sgid_attr = gid;
		if (step / 2 == 0)
			c->path.pkey = htons(MISSING_PKEY);
		else if (step / 2 == 1)
			add_alt_path(c);
		else
			hca->create_ah_error = FAULT_ERROR;
		c->alt_path.mtu++;
		if (c->passive)
			inject(from_peer(c, REQ));
		else
			CHECK(call(c, REQ));
		if (take_event(c))
			CHECK_EQ(call(c, REP), FAULT_ERROR);
		if (c->id)
			destroy(c);
		drain(hca);
	}
	rdma_put_gid_attr(gid);
	run_ip("del");

	/* An entry's place is free for another only once its last reference has gone. */
	WAIT_FOR(rdma_query_gid(hca->device, 1, index, &c->path.sgid));
	settle();
	run_ip("add");
	WAIT_FOR(!rdma_query_gid(hca->device, 1, index, &c->path.sgid));
	run_ip("del");
}

#ifdef CONFIG_FAILSLAB
static void stage__each_allocation(void)
{
	aim_at_ib_cm();
	fail_each_in_turn(FAIL_MEMORY);
}

/* Short enough to be told to a watcher, whose every line takes memory too */
static void stage__each_allocation_of_a_lookup(void)
{
	struct play play = { .hca = mock_add(MOCK_IB), .fault = FAIL_MEMORY };
	int nth = 1;

	aim_at_ib_cm();
	while (tell(&play, stories, nth))
		nth++;
	remark("faults=%d\n", nth - 1);
}

/* The device has a CM that works, or none and the log says so. */
static void stage__each_allocation_for_a_device(void)
{
	bool struck = true;
	int nth;

	aim_at_ib_cm();
	for (nth = 1; struck; nth++) {
		int complaints = log_lines_with("no connection management");
		struct mock *hca = mock_prepare(MOCK_IB);
		bool works;

		note("allocation %d", nth);
		fail_allocation(nth);
		mock_plug(hca);
		struck = allocation_failed();
		fail_allocation(0);
		works = log_lines_with("no connection management") == complaints;
		check_cm_supported(hca, works);
		CHECK(works || struck);
		if (works)
			advance(active(hca), IB_CM_TIMEWAIT);
		mock_unplug(hca);
		making_progress();
	}
	remark("faults=%d\n", nth - 2);
}
#endif

static const struct test_case faults_cases[] = {
	OURS(faults__each_address_handle),
	OURS(faults__each_post),
	OURS(faults__each_completion),
	OURS(faults__no_failure_keeps_a_deleted_address),
#ifdef CONFIG_FAILSLAB
	OURS(stage__each_allocation),
	OURS(stage__each_allocation_of_a_lookup),
	OURS(stage__each_allocation_for_a_device),
#endif
	{}
};
