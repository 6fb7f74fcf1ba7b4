// SPDX-License-Identifier: GPL-2.0
/* Devices that come, go and fail. states.c has the ids that outlive one. */
#include "selftest.h"

static void check_cm_supported(struct mock *hca, bool supported)
{
	for (u32 port = 1; port <= MOCK_PORTS; port++) {
		CHECK_EQ(hca->port_caps[port], supported ? IB_PORT_CM_SUP : 0);
		if (hca->plugged)
			CHECK_EQ(counter(hca, port, "cm_rx_msgs", "req"), supported ? 0 : -ENOENT);
	}
}

static void device__is_cm_supported(void)
{
	struct mock *hca = mock_add(MOCK_IB);

	check_cm_supported(hca, true);
	mock_unplug(hca);
	check_cm_supported(hca, false);
}

static void device__one_that_fails_spares_the_next(void)
{

	for (u32 port = 1; port <= MOCK_PORTS; port++) {
		struct mock *bad = mock_prepare(MOCK_IB), *good;

		note("port %u", port);
		bad->unmodifiable_port = port;
		mock_plug(bad);
		good = mock_add(MOCK_IB);
		check_cm_supported(bad, false);
		check_cm_supported(good, true);
		CHECK_EQ(call(active(bad), REQ), -EINVAL);
		advance(active(good), IB_CM_ESTABLISHED);
		advance(passive(good), IB_CM_ESTABLISHED);
	}
}

static void device__each_uses_its_own_operations(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct mock *other = mock_add(MOCK_IB);
	struct conn *c = advance(active(hca), IB_CM_ESTABLISHED);

	/* The two paths are alike in all but the device. */
	hca->create_ah_error = -EIO;
	hca->post_send_error = -EIO;
	advance(active(other), IB_CM_TIMEWAIT);
	hca->create_ah_error = 0;
	hca->post_send_error = 0;
	mock_unplug(other);
	advance(c, IB_CM_TIMEWAIT);
}

static void device__removal_ends_exchanges_silently(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct mock *other = mock_add(MOCK_IB);
	struct conn *c = active(hca), *clock = active(other);

	hurry(c, 15);
	c->req.remote_cm_response_timeout = BRIEF + 5;
	transmit(c, REQ);
	mock_unplug(hca);
	drain(hca);
	clock->sidr_req.timeout_ms = 2 * MS(BRIEF + 5);
	clock->sidr_req.max_cm_retries = 0;
	transmit(clock, SIDR_REQ);
	expect_event(clock, SIDR_REQ_ERROR);
}

/* Messages still in flight must not touch the device once it is gone. */
static void device__removal_with_messages_in_flight(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct conn *c = passive(hca);

	c->req.service_id ^= cpu_to_be64(1);
	inject(from_peer(c, REQ));
	expect_sent(refusal(c, IB_CM_REJ_INVALID_SERVICE_ID));
	for (int i = 0; i < 100; i++) {
		c->peer_id += 0x10000;
		c->req.qp_num += 0x100;
		mock_receive(from_peer(c, REQ));
		mock_receive(from_peer(c, DREQ));
	}
	mock_unplug(hca);
	CHECK(drain(hca) <= 200);
}

static struct conn *doomed;

static int client_add(struct ib_device *device)
{
	return device == doomed->device ? 0 : -EOPNOTSUPP;
}

static void client_remove(struct ib_device *device, void *data)
{
	advance(doomed, IB_CM_DREQ_SENT);
	receive(doomed, DREP);
	destroy(doomed);
}

static void unregister_client(void *client)
{
	ib_unregister_client(client);
}

static void device__works_while_consumers_are_removed(void)
{
	struct mock *hca = mock_add(MOCK_IB);
	struct ib_client *client = case_alloc(sizeof(*client));

	doomed = advance(active(hca), IB_CM_ESTABLISHED);
	client->name = KBUILD_MODNAME;
	client->add = client_add;
	client->remove = client_remove;
	REQUIRE(!ib_register_client(client));
	defer(unregister_client, client);
	mock_unplug(hca);
	CHECK(!doomed->id);
}

static const struct test_case device_cases[] = {
	CASE(device__is_cm_supported),
	CASE(device__one_that_fails_spares_the_next),
	CASE(device__each_uses_its_own_operations),
	CASE(device__removal_ends_exchanges_silently),
	CASE(device__removal_with_messages_in_flight),
	CASE(device__works_while_consumers_are_removed),
	{}
};
