// SPDX-License-Identifier: GPL-2.0
/* Which connections, failures, events and ports the user has asked for. */

#include <endian.h>

#include "ibcm.h"

static const struct filter *const filter = &options.filter;

static bool has_prefix(json_object *end, const char *name)
{
	unsigned int bytes = filter->address_bits / 8, bits = filter->address_bits % 8;
	struct in6_addr address;

	return read_ip(string(end, name), &address) &&
	       !memcmp(&address, &filter->address, bytes) &&
	       (!bits || !((address.s6_addr[bytes] ^ filter->address.s6_addr[bytes]) >> (8 - bits)));
}

static uint64_t lower_half(const struct in6_addr *gid)
{
	uint64_t half;

	memcpy(&half, &gid->s6_addr[sizeof(half)], sizeof(half));
	return be64toh(half);
}

/* That of the CA, or that of the port, which is in its GID */
static bool has_guid(json_object *end, uint64_t guid)
{
	struct in6_addr address;

	if (read_ip(string(end, "gid"), &address) && lower_half(&address) == guid)
		return true;
	return member(end, "guid") &&
	       read_ip(words("::%s", string(end, "guid")).text, &address) &&
	       lower_half(&address) == guid;
}

static bool is_peer(json_object *end)
{
	if (filter->has_address)
		return (has_prefix(end, "ip") || has_prefix(end, "gid")) &&
		       (!filter->peer_port || number(end, "ip_port") == filter->peer_port);
	if (filter->guid)
		return has_guid(end, filter->guid);
	return !filter->lid || number(end, "lid") == filter->lid;
}

static bool is_in_state(const char *state)
{
	bool closing = strstr(state, "dreq") || !strcmp(state, "timewait") ||
		       !strcmp(state, "lingering");

	if (!strcmp(filter->state, "closing"))
		return closing;
	if (!strcmp(filter->state, "connecting"))
		return !closing && (strstr(state, "req_") || strstr(state, "rep_"));
	if (!strcmp(filter->state, "established") && strstr(state, "lap_"))
		return true;
	return !strcmp(filter->state, state);
}

static bool is_port(json_object *object, const char *name)
{
	return member(object, name) && number(object, name) == filter->port;
}

static bool offers_service(json_object *object)
{
	uint64_t mask = member(object, "service_mask") ? number(object, "service_mask") : UINT64_MAX;

	return (filter->service_id & mask) == number(object, "service_id");
}

/* A listener is on all ports of its device. */
static bool is_on_device(json_object *object)
{
	return is(object, "device", filter->device) &&
	       (!filter->device_port || !member(object, "port") ||
		number(object, "port") == filter->device_port);
}

bool passes_filter(json_object *object)
{
	json_object *local = member(object, "local"), *remote = member(object, "remote");

	return (!filter->device || is_on_device(object)) &&
	       (!filter->state || is_in_state(string(object, "state"))) &&
	       (!filter->cause || is(object, "cause", filter->cause)) &&
	       (!filter->has_port || is_port(object, "service_port") ||
		is_port(local, "ip_port") || is_port(remote, "ip_port")) &&
	       (!filter->has_service || offers_service(object)) &&
	       (!filter->has_id || number(local, "id") == filter->id) && is_peer(remote);
}
