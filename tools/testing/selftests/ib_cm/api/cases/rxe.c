// SPDX-License-Identifier: GPL-2.0
/* Both ends on Soft-RoCE, whose verbs are fussier about context than the mock's. */
#include <linux/netdevice.h>
#include <net/ipv6.h>

#include "selftest.h"

/* As rxe_single() sets them up */
#define RXE_NETDEV	"roce0"
#define RXE_ADDR	0xc0000201

static void put_device_later(void *device)
{
	ib_device_put(device);
}

static void put_gid_attr(void *attr)
{
	rdma_put_gid_attr(attr);
}

/* Returns a conn without an id, with a path to its own device. */
static struct conn *rxe_conn(void)
{
	struct net_device *netdev = dev_get_by_name(&init_net, RXE_NETDEV);
	struct sa_path_rec path = {
		.rec_type = SA_PATH_REC_TYPE_ROCE_V2,
		.pkey = htons(IB_DEFAULT_PKEY_FULL),
		.mtu = IB_MTU_1024,
		.hop_limit = 64,
		.packet_life_time = BRIEF,
	};
	const struct ib_gid_attr *attr;
	struct ib_device *device;
	struct conn *c;

	REQUIRE(netdev);
	sa_path_set_dmac(&path, (u8 *)netdev->dev_addr);
	device = ib_device_get_by_netdev(netdev, RDMA_DRIVER_RXE);
	dev_put(netdev);
	REQUIRE(device);
	defer(put_device_later, device);
	path.sgid = ipv4_gid(RXE_ADDR);
	path.dgid = path.sgid;
	attr = rdma_find_gid_by_port(device, &path.sgid, IB_GID_TYPE_ROCE_UDP_ENCAP, 1, NULL);
	REQUIRE(!IS_ERR(attr));
	defer(put_gid_attr, (void *)attr);

	c = new_conn(device, NULL, false);
	c->path = path;
	c->req.ppath_sgid_attr = attr;
	return c;
}

static struct conn *set_up(void)
{
	struct conn *c = rxe_conn();

	create_id(c);
	REQUIRE(!ib_cm_listen(c->id, SERVICE));
	return c;
}

/* Sends a request to the listener, and returns its sender. */
static struct conn *ask_for(struct conn *parent, enum message msg)
{
	struct conn *c = new_conn(parent->device, NULL, false);
	struct event *event;

	create_id(c);
	c->path = parent->path;
	/* A flow label of its own needs an address handle of its own. */
	c->path.flow_label = htonl(c->peer_id & 0xfffff);
	c->req.ppath_sgid_attr = parent->req.ppath_sgid_attr;
	c->sidr_req.sgid_attr = parent->req.ppath_sgid_attr;
	c->other = new_conn(parent->device, NULL, true);
	c->other->peer_id = c->local_id;
	c->other->other = c;
	CHECK_EQ(call_with(c, msg, pattern(), msgs[msg].data_size), 0);
	event = __expect_event(HERE, c->other, msgs[msg].event);
	CHECK_MEM(event->data, pattern(), msgs[msg].data_size);
	CHECK_GID(event->gid_attr.gid, c->path.dgid);
	return c;
}

static void pass(enum context context, struct conn *from, enum message msg)
{
	CHECK_EQ(call_in(context, from, msg), 0);
	__expect_event(HERE, from->other, msgs[msg].event);
}

static void check_exchanges(enum context context)
{
	struct conn *parent = set_up(), *c = ask_for(parent, REQ);

	pass(context, c->other, MRA);
	pass(context, c->other, REP);
	pass(context, c, RTU);
	pass(context, c->other, DREQ);
	pass(context, c, DREP);
	expect_event(c, TIMEWAIT_EXIT);
	expect_event(c->other, TIMEWAIT_EXIT);
	pass(context, ask_for(parent, REQ)->other, REJ);
	pass(context, ask_for(parent, SIDR_REQ)->other, SIDR_REP);
}

static void rxe__from_a_thread(void)
{
	check_exchanges(IN_THREAD);
}

/* Stock makes an address handle in each call, which rxe allows only in a thread. */
static void rxe__from_a_softirq(void)
{
	check_exchanges(IN_SOFTIRQ);
}

static void rxe__under_a_spinlock(void)
{
	check_exchanges(UNDER_SPINLOCK);
}

static void rxe__notify_from_an_interrupt(void)
{
	struct conn *c = ask_for(set_up(), REQ);

	pass(IN_THREAD, c->other, REP);
	CHECK_EQ(establish_in(IN_HARDIRQ, c->other), 0);
	expect_event(c->other, USER_ESTABLISHED);
	CHECK_EQ(call(c, RTU), 0);
}

static const struct test_case rxe_cases[] = {
	CASE(rxe__from_a_thread),
	OURS(rxe__from_a_softirq),
	OURS(rxe__under_a_spinlock),
	CASE(rxe__notify_from_an_interrupt),
	{}
};
