// SPDX-License-Identifier: GPL-2.0
/* ibcm selftest: which ports are tested, and at which addresses. */

#include <arpa/inet.h>
#include <errno.h>
#include <infiniband/ib.h>

#include "selftest.h"
#include "trial.h"

#define FULL_MEMBER	0x8000

static const struct filter *const filter = &options.filter;
static bool has_talked;

static void skip(const struct target *target, const char *reason)
{
	record(target, "port", SKIPPED, words("%s", reason));
}

static bool has_cm(const struct target *target)
{
	enum ibv_transport_type transport = target->verbs->device->transport_type;

	if (transport != IBV_TRANSPORT_IB)
		skip(target, transport == IBV_TRANSPORT_IWARP ?
			     "iWARP connects over TCP, and does not use ib_cm" :
			     "this kind of device does not use ib_cm");
	return transport == IBV_TRANSPORT_IB;
}

static struct words address_words(const struct in6_addr *address)
{
	struct words text;

	if (IN6_IS_ADDR_V4MAPPED(address))
		inet_ntop(AF_INET, &address->s6_addr32[3], text.text, sizeof(text.text));
	else
		inet_ntop(AF_INET6, address, text.text, sizeof(text.text));
	return text;
}

static bool is_wanted(const struct in6_addr *address)
{
	for (size_t i = 0; i < filter->local.count; i++)
		if (IN6_ARE_ADDR_EQUAL(address, &filter->local.addresses[i]))
			return true;
	return !filter->local.count;
}

/* Two limited members cannot talk, and neither can one to itself. Returns 0 for none. */
static __be16 full_pkey(const struct target *target, const struct ibv_port_attr *port)
{
	__be16 pkey;

	for (int i = 0; i < port->pkey_tbl_len; i++)
		if (!ibv_query_pkey(target->verbs, target->port, i, &pkey) &&
		    be16toh(pkey) > FULL_MEMBER)
			return pkey;
	return 0;
}

/* The GID serves as the address, so IPoIB is not needed. */
static void test_infiniband(struct target *target, const struct ibv_port_attr *port)
{
	struct sockaddr_ib own = {
		.sib_family = AF_IB,
		.sib_pkey = full_pkey(target, port),
		.sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK),
	};
	struct in6_addr address;
	union ibv_gid gid;

	if (ibv_query_gid(target->verbs, target->port, 0, &gid)) {
		record(target, "port", FAILED, words("cannot read its GID: %s", strerror(errno)));
		return;
	}
	memcpy(&address, &gid, sizeof(gid));
	if (!is_wanted(&address)) {
		skip(target, "that is not its GID");
		return;
	}
	if (!own.sib_pkey) {
		skip(target, "it is a full member of no partition, so it cannot talk to itself: give a peer");
		return;
	}
	memcpy(&own.sib_addr, &gid, sizeof(gid));
	memcpy(&target->route.from, &own, sizeof(own));
	target->route.to = target->route.from;
	target->address = address_words(&address);
	check_port(target);
	has_talked = true;
}

/* Returns false if the address is gone, or if rdma_cm takes it to another port. */
static bool leads_here(const struct target *target)
{
	struct rdma_cm_id *id;
	bool here;

	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP))
		err(EXIT_FAILURE, "cannot create an id");
	here = !rdma_bind_addr(id, (struct sockaddr *)&target->route.from) &&
	       id->verbs == target->verbs && id->port_num == target->port;
	rdma_destroy_id(id);
	return here;
}

enum kind { IPV4, IPV6, LINK_LOCAL, KINDS };

static enum kind kind_of(const struct in6_addr *address)
{
	return IN6_IS_ADDR_V4MAPPED(address) ? IPV4 :
	       IN6_IS_ADDR_LINKLOCAL(address) ? LINK_LOCAL : IPV6;
}

/* Tests one address of that kind on each net device. Returns how many have been tested in all. */
static int test_addresses(struct target *target, int nr_gids, enum kind kind, int tested)
{
	json_object *net_devices = new_object();

	for (int i = 0; i < nr_gids; i++) {
		struct ibv_gid_entry entry;
		struct in6_addr address;
		struct words index;

		if (ibv_query_gid_ex(target->verbs, target->port, i, &entry, 0))
			continue;
		memcpy(&address, &entry.gid, sizeof(address));
		index = words("%u", entry.ndev_ifindex);
		if (kind_of(&address) != kind || !is_wanted(&address) ||
		    member(net_devices, index.text))
			continue;
		set_ip_address(&target->route.from, &address,
			       kind == LINK_LOCAL ? entry.ndev_ifindex : 0);
		target->route.to = target->route.from;
		if (!leads_here(target))
			continue;
		set_number(net_devices, index.text, i);
		target->address = address_words(&address);
		if (tested++)
			check_further_address(target);
		else
			check_port(target);
		has_talked = true;
	}
	json_object_put(net_devices);
	return tested;
}

static void test_roce(struct target *target, const struct ibv_port_attr *port)
{
	int tested = 0;

	for (enum kind kind = 0; kind < (tested ? LINK_LOCAL : KINDS); kind++)
		tested = test_addresses(target, port->gid_tbl_len, kind, tested);
	if (!tested)
		skip(target, filter->local.count ? "that address does not lead to it" :
			     "no IP address of this network namespace leads to it");
}

static void test_port(struct target target)
{
	struct ibv_port_attr port;
	int error = ibv_query_port(target.verbs, target.port, &port);

	if (error)
		record(&target, "port", FAILED, words("cannot query it: %s", strerror(error)));
	else if (port.state == IBV_PORT_INIT || port.state == IBV_PORT_ARMED)
		skip(&target, "it waits for a subnet manager");
	else if (port.state != IBV_PORT_ACTIVE)
		skip(&target, "it is down");
	else if (port.link_layer == IBV_LINK_LAYER_ETHERNET)
		test_roce(&target, &port);
	else
		test_infiniband(&target, &port);
}

static bool read_limits(struct target *target)
{
	int error = ibv_query_device(target->verbs, &target->limits);

	if (error)
		record(target, "port", FAILED, words("cannot query the device: %s", strerror(error)));
	return !error;
}

static void test_device(const char *name, struct ibv_context **opened)
{
	struct target target = { name };

	for (; opened && *opened; opened++)
		if (!strcmp(name, ibv_get_device_name((*opened)->device)))
			target.verbs = *opened;
	if (!target.verbs) {
		skip(&target, "libibverbs cannot open it: see \"ibv_devinfo\", and install ibverbs-providers");
		return;
	}
	if (!has_cm(&target) || !read_limits(&target))
		return;
	for (target.port = 1; target.port <= target.limits.phys_port_cnt; target.port++)
		if (!filter->device_port || filter->device_port == target.port)
			test_port(target);
}

static void test_own_ports(json_object *names)
{
	struct ibv_context **opened = rdma_get_devices(NULL);

	for (size_t i = 0; i < length(names); i++) {
		const char *name = json_object_get_string(element(names, i));

		if (!filter->device || !strcmp(name, filter->device))
			test_device(name, opened);
	}
	if (opened)
		rdma_free_devices(opened);
}

static void test_peer(struct rdma_event_channel *channel, const struct route *route)
{
	struct target target = {
		.address = words("%s", options.peer_name), .route = *route, .peer_port = filter->port,
	};
	struct rdma_cm_id *id;
	int error;

	if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP))
		err(EXIT_FAILURE, "cannot create an id");
	error = resolve(id, route, 0, RESOLVE_MS);
	target.verbs = id->verbs;
	target.device = id->verbs ? ibv_get_device_name(id->verbs->device) : NULL;
	target.port = id->port_num;
	if (error) {
		record(id->verbs ? &target : NULL, "route", FAILED,
		       words("no RDMA path to %s: %s", options.peer_name,
			     id->verbs && error == EINVAL ? "the subnet manager knows none" :
							    strerror(error)));
	} else if (filter->device && (strcmp(filter->device, target.device) ||
				      (filter->device_port && filter->device_port != target.port))) {
		record(&target, "route", FAILED,
		       words("it leaves by this port: choose another with \"local ADDRESS\""));
	} else if (has_cm(&target) && read_limits(&target)) {
		record(&target, "route", PASSED, words("leads to %s", options.peer_name));
		check_port(&target);
		has_talked = true;
	}
	rdma_destroy_id(id);
}

int run_selftest(void)
{
	json_object *names;
	struct rdma_event_channel *channel;
	struct route route = {};

	if (options.serve)
		return serve_selftest();
	if (filter->port && !options.peer_name)
		errx(EXIT_USAGE, "a port is where a peer runs \"ibcm selftest serve\": give the peer too");
	if (filter->port && filter->lid)
		errx(EXIT_USAGE, "a listener checks the GID in a request: give the peer's GID or GUID");
	if (filter->local.count && (filter->local.bits < 128 || filter->local.port))
		errx(EXIT_USAGE, "give one local address, without a prefix length or a port");
	channel = open_channel(EXIT_FAILURE);
	if (options.peer_name)
		route = route_to_peer();
	check_host();
	names = names_of(DEVICES "/*");
	if (options.peer_name)
		test_peer(channel, &route);
	else
		test_own_ports(names);
	rdma_destroy_event_channel(channel);
	json_object_put(names);
	return sum_up(has_talked);
}
