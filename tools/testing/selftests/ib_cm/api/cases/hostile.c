// SPDX-License-Identifier: GPL-2.0
/* A peer that sends anything, and one that sends too much. hostile.sh runs them. */
#include <linux/module.h>
#include <linux/vmstat.h>

#include "selftest.h"

#define MEMORIES	16
#define PACKETS_AT_ONCE	8
/* The MAD layer goes by these bytes, and would keep the packet from us. */
#define ADDRESS_BYTES	4
/* The longest message before its private data */
#define FIELD_BYTES	164

static unsigned int hostile_messages = 1000;
module_param(hostile_messages, uint, 0644);
MODULE_PARM_DESC(hostile_messages, "How many each of stage__hostile and stage__flood sends");

static unsigned int bystander[2];
module_param_array(bystander, uint, NULL, 0644);
MODULE_PARM_DESC(bystander, "The two ids of a connection on another device, to aim at");

static bool flood_on_roce;
module_param(flood_on_roce, bool, 0644);
MODULE_PARM_DESC(flood_on_roce, "For stage__flood");

/* What the peer has learnt of one of our ids */
struct target {
	u32 our_id, peer_id;
	__be64 tid;
	enum message said;
};

struct attacker {
	struct conn *site;
	struct packet *samples[NR_MSGS];
	struct target targets[MEMORIES];
	struct packet last;
};

static const enum message fitting_answers[NR_MSGS][4] = {
	[REQ] = { REP, REP, MRA, REJ },
	[MRA] = { REQ, REP, LAP, REJ },
	[REJ] = { REQ, REQ, REP, RTU },
	[REP] = { RTU, RTU, MRA, DREQ },
	[RTU] = { LAP, LAP, DREQ, REP },
	[DREQ] = { DREP, DREP, DREQ, REJ },
	[DREP] = { DREQ, REQ, REQ, SIDR_REQ },
	[SIDR_REQ] = { SIDR_REP, SIDR_REP, SIDR_REP, REP },
	[SIDR_REP] = { SIDR_REQ, REQ, REQ, REQ },
	[LAP] = { APR, APR, MRA, LAP },
	[APR] = { LAP, LAP, DREQ, APR },
};

static struct attacker *new_attacker(enum flavour flavour, int index)
{
	struct attacker *attacker = case_alloc(sizeof(*attacker));
	struct mock *hca = mock_add(flavour);
	struct conn *peer = hurried(new_conn(hca->device, hca, true), BRIEF + 5);

	/* It never gets an id, since the swarm has its own listeners. */
	for (enum message msg = REQ; msg < NR_MSGS; msg++)
		attacker->samples[msg] = from_peer(peer, msg);
	attacker->last = *attacker->samples[REQ];
	attacker->site = hurried(new_conn(hca->device, hca, false), BRIEF + 5);
	swarm_settle_at(index, attacker->site);
	return attacker;
}

static void aim(struct packet *p, const struct target *at)
{
	enum message msg = msg_of(p);
	u32 qpn = dice(20) ? at->peer_id : dice(4);

	p->hdr.tid = at->tid;
	SET(p, RTU_LOCAL_COMM_ID, msg == SIDR_REP ? at->our_id : at->peer_id);
	if (msg == REQ)
		SET(p, REQ_LOCAL_QPN, qpn);
	else if (msg != SIDR_REQ && msg != SIDR_REP)
		SET(p, RTU_REMOTE_COMM_ID, at->our_id);

	if (msg == REP)
		SET(p, REP_LOCAL_QPN, qpn);
	else if (msg == DREQ)
		SET(p, DREQ_REMOTE_QPN_EECN, at->our_id);
	else if (msg == LAP)
		SET(p, LAP_REMOTE_QPN_EECN, at->our_id);
	else if (msg == MRA)
		SET(p, MRA_MESSAGE_MRAED, dice(3));
	if (msg == MRA)
		SET(p, MRA_SERVICE_TIMEOUT, BRIEF);
	if (msg == REJ && dice(2)) {
		__be64 guid = cpu_to_be64(PEER_GUID);

		SET(p, REJ_REASON, dice(34));
		with_ari(p, &guid, sizeof(guid));
	}
}

static void mutate(struct packet *p)
{
	u32 at = ADDRESS_BYTES + dice(FIELD_BYTES - ADDRESS_BYTES);

	switch (dice(10)) {
	case 0:
		p->missing_bytes = 1 + dice(sizeof(p->mad) - sizeof(p->hdr));
		break;
	case 1:
		p->route.lid = dice(2) ? dice(0x10000) : 0xffff * dice(2);
		p->route.sl = dice(16);
		p->route.pkey_index = dice(3);
		p->route.port = 1 + dice(p->hca->device->phys_port_cnt);
		break;
	case 2:
		p->route.grh = dice(4);
		((u8 *)&p->net)[dice(sizeof(p->net))] = dice(256);
		break;
	case 3:
		get_random_bytes(p->mad + at, 1 + dice(sizeof(p->mad) - at));
		break;
	case 4:
	case 5:
		memset(p->mad + at, 0xff * dice(2), 1 + dice(16));
		break;
	case 6:
		p->mad[at] ^= BIT(dice(8));
		break;
	default:
		p->mad[at] = dice(256);
	}
}

/* Returns what ib_cm has just said, if anything. */
static struct target *overhear(struct attacker *attacker)
{
	struct target *target = &attacker->targets[dice(MEMORIES)];
	struct packet p;

	do {
		if (!mock_take(attacker->site->hca, 0, &p))
			return NULL;
	} while (p.hdr.mgmt_class != IB_MGMT_CLASS_CM);
	REQUIRE(msg_of(&p) < NR_MSGS);
	target->said = msg_of(&p);
	target->tid = p.hdr.tid;
	target->our_id = GET(&p, RTU_LOCAL_COMM_ID);
	target->peer_id = target->said == REQ ? ~target->our_id : GET(&p, RTU_REMOTE_COMM_ID);
	return target;
}

/* Returns whether the message is mutated. */
static bool attack(struct attacker *attacker)
{
	struct target fresh = { .peer_id = get_random_u32(), .tid = cpu_to_be64(dice(1000)) };
	struct target *target = overhear(attacker);
	struct packet *p = &attacker->last;
	enum message msg = dice(NR_MSGS);
	u32 choice = dice(20), end = dice(2);
	bool mutated = dice(2);

	if (target && choice) {
		msg = fitting_answers[target->said][dice(4)];
	} else if (choice < 2) {
		mock_receive(p);
		return false;
	} else if (choice < 4) {
		fresh.our_id = bystander[end];
		fresh.peer_id = bystander[!end];
		target = &fresh;
	} else if (choice < 10) {
		msg = dice(5) ? REQ : SIDR_REQ;
		target = &fresh;
	} else {
		target = &attacker->targets[dice(MEMORIES)];
	}

	*p = *attacker->samples[msg];
	aim(p, target);
	for (int left = mutated * (1 + dice(3)); left; left--)
		mutate(p);
	mock_receive(p);
	return mutated;
}

static void wait_until_taken(struct mock *hca)
{
	WAIT_FOR(!mock_has_arrivals(hca));
	making_progress();
}

static long received(struct mock *hca, const char *group, const char *name)
{
	long sum = 0;

	for (u32 port = 1; port <= hca->device->phys_port_cnt; port++)
		sum += counter(hca, port, group, name);
	return sum;
}

static void stage__hostile(void)
{
	struct attacker *attackers[] = {
		new_attacker(MOCK_IB, 0), new_attacker(MOCK_OPA, 1), new_attacker(MOCK_ROCE, 2),
	};
	long counts[NR_MSGS] = {}, mutated = 0, malformed = 0, foreign = 0;

	swarm_start(0, NR_MSGS);
	for (unsigned int sent = 0; sent < hostile_messages; sent += PACKETS_AT_ONCE) {
		struct attacker *attacker = attackers[dice(ARRAY_SIZE(attackers))];

		for (int i = 0; i < PACKETS_AT_ONCE; i++) {
			if (dice(2))
				swarm_act();
			mutated += attack(attacker);
		}
		wait_until_taken(attacker->site->hca);
	}
	swarm_report();

	for_each_row(attacker, attackers) {
		struct mock *hca = (*attacker)->site->hca;

		for (enum message msg = REQ; msg < NR_MSGS; msg++)
			counts[msg] += received(hca, "cm_rx_msgs", msgs[msg].name);
		malformed += received(hca, "cm_rx_errors", "malformed");
		foreign += received(hca, "cm_rx_errors", "foreign_source");
		mock_unplug(hca);
		drain(hca);
	}
	remark("messages=%u mutated=%ld malformed=%ld foreign_source=%ld", hostile_messages,
	       mutated, malformed, foreign);
	for (enum message msg = REQ; msg < NR_MSGS; msg++)
		remark(" %s=%ld", msgs[msg].name, counts[msg]);
	remark("\n");
}

#define FLOOD_GUID	0x0200f100d0000000

static atomic_t flood_events;

static int get_stuck(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	if (event->event != IB_CM_REQ_RECEIVED ||
	    be64_to_cpu(event->param.req_rcvd.remote_ca_guid) == PEER_GUID)
		return record_event(id, event);
	park_if_asked(id->context, event);
	atomic_inc(&flood_events);
	/* As rdma_cm does when its own backlog is full */
	return -ENOMEM;
}

static long kernel_kib(void)
{
	rcu_barrier();
	return global_node_page_state_pages(NR_SLAB_UNRECLAIMABLE_B) * (PAGE_SIZE / 1024);
}

/*
 * Each from another address and CA. Returns the KiB that the kernel holds once
 * the port has read them all, and raises @peak to what it has held meanwhile.
 */
static long flood(struct packet *req, u32 first, u32 count, long *peak)
{
	for (u32 sender = first; sender < first + count; sender++) {
		union ib_gid *gid = FIELD(req, REQ_PRIMARY_LOCAL_PORT_GID);

		SET(req, REQ_LOCAL_COMM_ID, sender + 1);
		SET(req, REQ_LOCAL_CA_GUID, FLOOD_GUID + sender);
		if (flood_on_roce) {
			*gid = ipv4_gid(ROUTED_IP(sender % SZ_64K));
			with_grh(req, *gid, roce_gid(1));
		} else {
			*gid = make_gid(FLOOD_GUID + sender);
			req->route.lid = 0x100 + sender % 0xb000;
			SET(req, REQ_PRIMARY_LOCAL_PORT_LID, req->route.lid);
		}
		mock_receive(req);
		if (sender % 64 == 63)
			wait_until_taken(req->hca);
		if (sender % 2048 == 2047)
			*peak = max(*peak, kernel_kib());
	}
	settle();
	return kernel_kib();
}

static void stage__flood(void)
{
	struct mock *hca = mock_add(flood_on_roce ? MOCK_ROCE : MOCK_IB);
	struct conn *stuck = active(hca), *other = new_conn(hca->device, hca, true);
	struct conn *late = new_conn(hca->device, hca, true);
	struct packet *req = from_peer(late, REQ);
	const u32 half = hostile_messages / 2;
	long before = kernel_kib(), peak = 0, first, second, kept;

	other->req.service_id = ~SERVICE;
	listener(hca, other->req.service_id);
	stuck->id->cm_handler = get_stuck;
	REQUIRE(!ib_cm_listen(stuck->id, SERVICE));
	atomic_set(&flood_events, 0);
	WRITE_ONCE(stuck->park_on, BIT(IB_CM_REQ_RECEIVED));
	first = flood(req, 0, half, &peak) - before;
	second = flood(req, half, half, &peak) - before;

	/* Its neighbour on the port is served meanwhile. */
	advance(other, IB_CM_TIMEWAIT);
	kept = hostile_messages - counter(hca, 1, "cm_rx_errors", "backlog_full");
	unpark(stuck);
	for (int done = 0; done < kept; done = atomic_read(&flood_events)) {
		WAIT_FOR(atomic_read(&flood_events) > done);
		making_progress();
	}
	settle();
	CHECK_EQ(atomic_read(&flood_events), kept);
	advance(late, IB_CM_TIMEWAIT);
	remark("requests=%u kept=%ld first_half_kib=%ld second_half_kib=%ld peak_kib=%ld\n",
	       hostile_messages, kept, first, second, peak - before);
}

/* Each blocks a lookup for a second, so they are turned away long before max_backlog. */
static void stage__flood_from_silent_addresses(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);
	struct packet *req = from_peer(passive(hca), REQ);

	for (u32 sender = 1; !counter(hca, 1, "cm_rx_errors", "backlog_full"); sender++) {
		long waiting = counter(hca, 1, "cm_rx_msgs", "req");

		waiting -= counter(hca, 1, "cm_rx_errors", "no_route");
		REQUIRE(waiting < 2048 || counter(hca, 1, "cm_rx_errors", "backlog_full"));
		for (int i = 0; i < 64; i++, sender++)
			mock_receive(with_grh(req, ipv4_gid(SILENT_IP(sender)), roce_gid(1)));
		wait_until_taken(hca);
		/* In a guest so slow that the lookups keep up, nothing can be learnt. */
		REQUIRE(sender < SZ_32K);
	}
	mock_unplug(hca);
}

static const struct test_case hostile_cases[] = {
	OURS(stage__hostile),
	OURS(stage__flood),
	OURS(stage__flood_from_silent_addresses),
	{}
};
