// SPDX-License-Identifier: GPL-2.0
/* Cached address handles and next hops, and remembered requests. */
#include <linux/netdevice.h>
#include <net/arp.h>

#include "selftest.h"

/* No neighbour answers for this host. */
#define ABSENT_HOST	9

/* ib_core has one for the subnet manager of each port. */
static int handles(struct mock *hca)
{
	return atomic_read(&hca->live_ahs) - MOCK_PORTS;
}

static struct conn *active_to(struct mock *hca, u16 lid)
{
	struct conn *c = active(hca);

	c->route.lid = lid;
	c->path.ib.dlid = htons(lid);
	return c;
}

/* The cache is also emptied once a second, which may fall between any two. */
static void caches__a_handle_serves_many_connections(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *conns[40];

	for_each_row(c, conns)
		*c = active(hca);
	for_each_row(c, conns)
		CHECK_EQ(call(*c, REQ), 0);
	CHECK(handles(hca) < ARRAY_SIZE(conns) / 2);
	settle();
	CHECK_EQ(drain(hca), ARRAY_SIZE(conns));
}

static void caches__idle_handles_are_capped(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	set_parameter("max_idle_ahs", 2);
	for (int i = 0; i < 8; i++) {
		/* An unanswered DREQ would keep its handle, destroyed or not. */
		advance(active_to(hca, PEER_LID + i), IB_CM_TIMEWAIT);
		settle();
		CHECK(handles(hca) <= 2);
	}
}

static void caches__a_connection_at_rest_holds_no_handle(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_ESTABLISHED);

	WAIT_FOR(!handles(hca));
	advance(c, IB_CM_TIMEWAIT);
}

static void caches__a_port_event_drops_handles(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct ib_event event = {
		.device = hca->device,
		.event = IB_EVENT_LID_CHANGE,
		.element.port_num = 1,
	};

	advance(active(hca), IB_CM_ESTABLISHED);
	ib_dispatch_event(&event);
	settle();
	CHECK_EQ(handles(hca), 0);
}

static void set_mac_of_host_2(void *last_byte)
{
	const u8 mac[ETH_ALEN] = { 2, 0, 0, 0, 0, (unsigned long)last_byte };
	struct net_device *netdev = dev_get_by_name(&init_net, ROCE_NETDEV);
	__be32 ip = htonl(ROCE_IP(2));
	struct neighbour *neighbour = neigh_lookup(&arp_tbl, &ip, netdev);

	if (CHECK(neighbour)) {
		CHECK_EQ(neigh_update(neighbour, mac, NUD_PERMANENT,
				      NEIGH_UPDATE_F_OVERRIDE | NEIGH_UPDATE_F_ADMIN, 0), 0);
		neigh_release(neighbour);
	}
	dev_put(netdev);
}

static void caches__a_new_mac_is_used_at_once(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);

	defer(set_mac_of_host_2, (void *)2);
	for (unsigned long last_byte = 0x40; last_byte < 0x44; last_byte++) {
		set_mac_of_host_2((void *)last_byte);
		CHECK_EQ(receive(passive(hca), REQ)->path.roce.dmac[5], last_byte);
	}
}

static void caches__an_unreachable_sender_costs_only_itself(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);
	struct conn *absent = passive(hca), *present = passive(hca);

	absent->path.sgid = roce_gid(ABSENT_HOST);
	mock_receive(from_peer(absent, REQ));
	mock_receive(from_peer(absent, REQ));
	advance(present, IB_CM_ESTABLISHED);
	WAIT_FOR(counter(hca, 1, "cm_rx_errors", "no_route") == 2);
}

/* The REQ has to wait for a route lookup, and the REJ needs none. */
static void caches__nothing_overtakes_a_route_lookup(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);
	struct conn *c = passive(hca);
	struct packet *req = from_peer(c, REQ), *rej = from_peer(c, REJ);
	__be64 guid = cpu_to_be64(PEER_GUID);

	SET(rej, REJ_REASON, IB_CM_REJ_TIMEOUT);
	with_ari(rej, &guid, sizeof(guid));
	mock_receive(req);
	mock_receive(rej);
	expect_event(c, REQ_RECEIVED);
	expect_event(c, REJ_RECEIVED);
}

static void caches__the_device_goes_during_a_route_lookup(void)
{
	struct mock *hca = mock_add(MOCK_ROCE);
	struct conn *c = new_conn(hca->device, hca, true);

	c->path.sgid = roce_gid(ABSENT_HOST);
	mock_receive(from_peer(c, REQ));
	WAIT_FOR(counter(hca, 1, "cm_rx_msgs", "req") == 1);
	mock_unplug(hca);
	CHECK_EQ(atomic_read(&hca->live_ahs), 0);
}

static struct conn *rejected(struct mock *hca)
{
	struct conn *c = passive(hca);

	c->req.remote_cm_response_timeout = BRIEF;
	c->path.packet_life_time = BRIEF;
	transmit(advance(c, IB_CM_REQ_RCVD), REJ);
	destroy(c);
	return c;
}

static void caches__a_request_is_forgotten_in_the_end(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = rejected(hca);

	WAIT_FOR((inject(from_peer(c, REQ)), !drain(hca)));
	expect_event(c, REQ_RECEIVED);
}

static void caches__remembered_requests_are_capped(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *first = advance(passive(hca), IB_CM_REQ_RCVD);
	struct conn *second = advance(passive(hca), IB_CM_REQ_RCVD);

	transmit(first, REJ);
	set_parameter("max_remembered", 1);
	transmit(second, REJ);
	destroy(second);
	receive(second, REQ);
}

/* The server has restarted since its REJ was lost, and stock would ask the new one. */
static void caches__a_new_listener_judges_afresh(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *parent = listener(hca, SERVICE), *c = advance(passive(hca), IB_CM_REQ_RCVD);

	destroy(c);
	take_sent(hca, REJ);
	destroy(parent);
	listener(hca, SERVICE);
	receive(c, REQ);
}

/* The peer cannot match that REJ to its REQ, and so goes on asking. */
static void caches__a_request_whose_rep_was_lost_is_not_remembered(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = advance(passive(hca), IB_CM_REP_SENT);

	destroy(c);
	take_sent(hca, REJ);
	receive(c, REQ);
}

static const struct test_case caches_cases[] = {
	OURS(caches__a_handle_serves_many_connections),
	OURS(caches__idle_handles_are_capped),
	CASE(caches__a_connection_at_rest_holds_no_handle),
	CASE(caches__a_port_event_drops_handles),
	CASE(caches__a_new_mac_is_used_at_once),
	OURS(caches__an_unreachable_sender_costs_only_itself),
	OURS(caches__nothing_overtakes_a_route_lookup),
	OURS(caches__the_device_goes_during_a_route_lookup),
	CASE(caches__a_request_is_forgotten_in_the_end),
	OURS(caches__remembered_requests_are_capped),
	CASE(caches__a_new_listener_judges_afresh),
	CASE(caches__a_request_whose_rep_was_lost_is_not_remembered),
	{}
};
