// SPDX-License-Identifier: GPL-2.0
/* Reaching a peer through librdmacm, which works on any ib_cm and needs no privilege. */

#include <errno.h>
#include <infiniband/ib.h>
#include <poll.h>
#include <time.h>

#include "caller.h"

#define DEFAULT_PKEY	0xffff
/* It is 4.096 us * 2^16, as rdma_cm assumes on RoCE. */
#define LIFETIME	16

uint64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * US_PER_SECOND + now.tv_nsec / 1000;
}

/* A missing device node gives ENODEV. */
struct rdma_event_channel *open_channel(int status)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	if (!channel && (errno == ENODEV || errno == ENOENT))
		errx(status, "no RDMA device can be used: see \"rdma link\", and \"modprobe rdma_ucm\"");
	if (!channel)
		err(status, "cannot open rdma_cm");
	return channel;
}

/* Returns NULL at the deadline, or on a signal. The caller acknowledges the event. */
struct rdma_cm_event *await_event(struct rdma_event_channel *channel, uint64_t deadline)
{
	struct pollfd readable = { channel->fd, POLLIN };
	uint64_t now = now_us();
	struct rdma_cm_event *event;

	if (poll(&readable, 1, now < deadline ? (deadline - now + 999) / 1000 : 0) <= 0 ||
	    rdma_get_cm_event(channel, &event))
		return NULL;
	return event;
}

/* Returns 0 or an errno. */
static int await_step(struct rdma_cm_id *id, int timeout_ms)
{
	struct rdma_cm_event *event = await_event(id->channel, now_us() + timeout_ms * 1000ULL);
	int error = event ? abs(event->status) : ETIMEDOUT;

	if (event)
		rdma_ack_cm_event(event);
	return error;
}

/* Returns true if the port can have @peer in its subnet, and then fills in @route. */
static bool try_port(struct route *route, struct ibv_context *device, uint8_t port,
		     const struct filter *peer)
{
	struct sockaddr_ib from = {
		.sib_family = AF_IB,
		.sib_pkey = htobe16(DEFAULT_PKEY),
		.sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK),
	}, to = from;
	struct ibv_port_attr attr;
	union ibv_gid gid, other;

	if ((peer->device && strcmp(peer->device, ibv_get_device_name(device->device))) ||
	    (peer->device_port && peer->device_port != port) ||
	    ibv_query_port(device, port, &attr) || attr.state != IBV_PORT_ACTIVE ||
	    attr.link_layer != IBV_LINK_LAYER_INFINIBAND || ibv_query_gid(device, port, 0, &gid) ||
	    ibv_query_pkey(device, port, 0, &from.sib_pkey))
		return false;
	if (peer->local.count && memcmp(&gid, peer->local.addresses, sizeof(gid)))
		return false;
	other = gid;
	other.global.interface_id = htobe64(peer->guid ?: 1);
	if (peer->peer.count)
		memcpy(&other, peer->peer.addresses, sizeof(other));
	if (other.global.subnet_prefix != gid.global.subnet_prefix)
		return false;
	memcpy(&from.sib_addr, &gid, sizeof(gid));
	memcpy(&to.sib_addr, &other, sizeof(other));
	to.sib_pkey = from.sib_pkey;
	memcpy(&route->from, &from, sizeof(from));
	memcpy(&route->to, &to, sizeof(to));
	route->path = (struct ibv_path_record){
		.dgid = other, .sgid = gid, .dlid = htobe16(peer->lid), .slid = htobe16(attr.lid),
		.pkey = from.sib_pkey, .mtu = attr.active_mtu, .packetlifetime = LIFETIME,
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE,
	};
	return true;
}

static bool find_port(struct route *route, const struct filter *peer)
{
	struct ibv_context **devices = rdma_get_devices(NULL);
	struct ibv_device_attr attr;
	bool found = false;

	for (size_t i = 0; devices && devices[i] && !found; i++)
		for (int port = 1; !found && !ibv_query_device(devices[i], &attr) &&
				   port <= attr.phys_port_cnt; port++)
			found = try_port(route, devices[i], port, peer);
	if (devices)
		rdma_free_devices(devices);
	return found;
}

void set_ip_address(struct sockaddr_storage *storage, const struct in6_addr *ip, uint32_t scope)
{
	struct sockaddr_in6 six = { AF_INET6, .sin6_addr = *ip, .sin6_scope_id = scope };
	struct sockaddr_in four = { AF_INET, .sin_addr = { ip->s6_addr32[3] } };

	if (IN6_IS_ADDR_V4MAPPED(ip))
		memcpy(storage, &four, sizeof(four));
	else
		memcpy(storage, &six, sizeof(six));
}

/* An IPv6 address in the subnet of an InfiniBand port is taken for a GID. */
struct route route_to_peer(void)
{
	const struct filter *filter = &options.filter;
	const struct addresses *peer = &filter->peer;
	struct route route = {};

	if (peer->count && (peer->bits < 128 || peer->port))
		errx(EXIT_USAGE, "give one host, without a prefix length or a port");
	if (filter->lid > UINT16_MAX)
		errx(EXIT_USAGE, "give the GID of a port whose LID is so long");
	if (!peer->scope && find_port(&route, filter))
		return route;
	if (!peer->count)
		errx(EXIT_USAGE, "a LID or GUID needs an active InfiniBand port%s: see \"rdma link\"",
		     filter->local.count ? " with that local GID" : "");
	set_ip_address(&route.to, peer->addresses, peer->scope);
	if (filter->local.count)
		set_ip_address(&route.from, filter->local.addresses, peer->scope);
	return route;
}

void set_port(struct sockaddr_storage *address, enum rdma_port_space space, uint16_t port)
{
	if (address->ss_family == AF_IB)
		((struct sockaddr_ib *)address)->sib_sid = htobe64((uint64_t)space << 16 | port);
	else
		/* Both families have the port in the same place. */
		((struct sockaddr_in *)address)->sin_port = htobe16(port);
}

/* Returns 0 or an errno. The id's channel must have no other events meanwhile. */
int resolve(struct rdma_cm_id *id, const struct route *route, uint16_t port, int timeout_ms)
{
	struct ibv_path_data path = {
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
		.path = route->path,
	};
	struct sockaddr_storage from = route->from, to = route->to;
	int error;

	set_port(&from, id->ps, 0);
	set_port(&to, id->ps, port);
	error = rdma_resolve_addr(id, from.ss_family ? (struct sockaddr *)&from : NULL,
				  (struct sockaddr *)&to, timeout_ms) ? errno :
		await_step(id, 2 * timeout_ms);
	if (error)
		return error;
	if (path.path.dlid ?
	    rdma_set_option(id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &path, sizeof(path)) :
	    rdma_resolve_route(id, timeout_ms))
		return errno;
	return await_step(id, 2 * timeout_ms);
}
