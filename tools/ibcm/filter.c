// SPDX-License-Identifier: GPL-2.0
/* Which connections, failures, events and ports the user has asked for. */

#include <endian.h>

#include "ibcm.h"

static const struct filter *const filter = &options.filter;

static bool has_prefix(json_object *end, const char *name, const struct addresses *wanted)
{
	unsigned int bytes = wanted->bits / 8, bits = wanted->bits % 8;
	const struct in6_addr *one = wanted->addresses;
	struct in6_addr address;

	if (!read_ip(string(end, name), &address))
		return false;
	for (; one < wanted->addresses + wanted->count; one++)
		if (!memcmp(&address, one, bytes) &&
		    (!bits || !((address.s6_addr[bytes] ^ one->s6_addr[bytes]) >> (8 - bits))))
			return true;
	return false;
}

static bool is_at(json_object *end, const struct addresses *wanted)
{
	return (has_prefix(end, "ip", wanted) || has_prefix(end, "gid", wanted)) &&
	       (!wanted->port || number(end, "ip_port") == wanted->port);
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
	if (filter->peer.count)
		return is_at(end, &filter->peer);
	if (filter->guid)
		return has_guid(end, filter->guid);
	return !filter->lid || number(end, "lid") == filter->lid;
}

bool is_established(const char *state)
{
	return !strcmp(state, "established") || strstr(state, "lap_");
}

static bool is_in_state(const char *state)
{
	bool closing = strstr(state, "dreq") || !strcmp(state, "timewait") ||
		       !strcmp(state, "lingering") || !strcmp(state, "abort_sent") ||
		       !strcmp(state, "last_ack");

	if (!strcmp(filter->state, "closing"))
		return closing;
	if (!strcmp(filter->state, "connecting"))
		return !closing && (strstr(state, "req_") || strstr(state, "rep_"));
	if (!strcmp(filter->state, "established"))
		return is_established(state);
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
	       (!filter->has_id || number(local, "id") == filter->id) &&
	       (!filter->local.count || is_at(local, &filter->local)) && is_peer(remote);
}
