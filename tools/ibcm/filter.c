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

static bool is_end(json_object *end, const struct addresses *addresses, uint64_t guid, uint32_t lid)
{
	if (addresses->count)
		return is_at(end, addresses);
	if (guid)
		return has_guid(end, guid);
	return !lid || number(end, "lid") == lid;
}

static bool has_ends(json_object *object)
{
	json_object *local = member(object, "local"), *remote = member(object, "remote");
	bool listens = is(object, "state", "listen");

	return is_end(local, &filter->local, filter->local_guid, filter->local_lid) &&
	       is_end(remote, &filter->peer, filter->guid, filter->lid) &&
	       (!filter->local_is_star || (listens && !*host(local).text)) &&
	       (!filter->peer_is_star || listens);
}

/* Each host counts from the same few numbers, so only a failure may have it at the peer's end. */
static bool has_qpns(json_object *object)
{
	uint64_t ours = number(member(object, "local"), "qpn");
	uint64_t peers = number(member(object, "remote"), "qpn");

	return (!filter->qpn || ours == filter->qpn ||
		(member(object, "cause") && peers == filter->qpn)) &&
	       (!filter->local_qpn || ours == filter->local_qpn) &&
	       (!filter->remote_qpn || peers == filter->remote_qpn);
}

/* As for modprobe, "-" is "_". */
static bool is_module(json_object *object, const char *name, const char *wanted)
{
	struct words module = words("%s", wanted);

	for (char *dash = module.text; (dash = strchr(dash, '-'));)
		*dash = '_';
	return !strcasecmp(string(object, name), module.text);
}

static bool is_owner(json_object *object)
{
	return !strcmp(owner_name(object).text, filter->owner) ||
	       is(object, "process", filter->owner) || is_module(object, "consumer", filter->owner) ||
	       is_module(object, "owner", filter->owner);
}

static bool is_in_cgroup(const char *path)
{
	size_t size = strlen(filter->cgroup);

	if (!*path || strncmp(path, filter->cgroup, size))
		return false;
	return !path[size] || (path[size] == '/' && (filter->with_subgroups || !path[size + 1]));
}

static bool has_owner(json_object *object)
{
	return (!filter->owner || is_owner(object)) &&
	       (!filter->consumer || is_module(object, "consumer", filter->consumer)) &&
	       (!filter->process || is(object, "process", filter->process)) &&
	       (!filter->pid || number(object, "pid") == filter->pid) &&
	       (!filter->netns || number(object, "netns") == filter->netns) &&
	       (!filter->cgroup || is_in_cgroup(string(object, "cgroup")));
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

	if (filter->service_may_be_port && member(object, "service_port"))
		return number(object, "service_port") == filter->service_id;
	if (filter->service_mask && filter->service_mask != mask)
		return false;
	return (member(object, "service_id") || member(object, "service_mask")) &&
	       (filter->service_id & mask) == number(object, "service_id");
}

/* A listener is on all ports of its device. */
static bool is_on_device(json_object *object)
{
	return is(object, "device", filter->device) &&
	       (!filter->device_port || !member(object, "port") ||
		number(object, "port") == filter->device_port);
}

/* This looks only at the user that a listener has chosen. */
bool passes_as_it_is(json_object *object)
{
	json_object *local = member(object, "local"), *remote = member(object, "remote");

	return (!filter->device || is_on_device(object)) &&
	       (!filter->state || is_in_state(string(object, "state"))) &&
	       (!filter->cause || is(object, "cause", filter->cause)) &&
	       (!filter->has_port || is_port(object, "service_port") ||
		is_port(local, "ip_port") || is_port(remote, "ip_port")) &&
	       (!filter->has_service || offers_service(object)) &&
	       (!filter->has_id || (member(local, "id") && number(local, "id") == filter->id)) &&
	       (!filter->since_us || number(object, "time_us") >= filter->since_us) &&
	       has_ends(object) && has_qpns(object) && has_owner(object);
}

/* A listener passes if one of its users does, and is left as the first such. */
bool passes_filter(json_object *object)
{
	size_t users = length(member(object, "users"));

	for (size_t i = 0; i < users; i++) {
		choose_user(object, i);
		if (passes_as_it_is(object))
			return true;
	}
	return !users && passes_as_it_is(object);
}
