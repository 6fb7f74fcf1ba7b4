// SPDX-License-Identifier: GPL-2.0
/* The users of a listener. Those of rdma_cm share one for each port, whatever their addresses. */

#include "ibcm.h"

/* Returns the rest of the line of /proc/@pid/@name that begins with @key, to be freed, or NULL. */
static char *read_proc(uint64_t pid, const char *name, const char *key)
{
	FILE *file = fopen(words("/proc/%" PRIu64 "/%s", pid, name).text, "re");
	char *line = NULL, *found = NULL;
	size_t size = 0;

	while (file && !found && getline(&line, &size, file) > 0)
		if (!strncmp(line, key, strlen(key)))
			found = escape(line + strlen(key), strcspn(line + strlen(key), "\n"));
	free(line);
	if (file)
		fclose(file);
	return found;
}

/* Returns 0 for a module, and for a process that cannot be seen from here. */
static uint64_t pid_of(json_object *binding)
{
	uint64_t pid = number(binding, "thread");
	char *group = pid ? read_proc(pid, "status", "Tgid:\t") : NULL;

	if (group)
		pid = strtoull(group, NULL, 10);
	free(group);
	return pid;
}

/* This frees @value. NULL removes the member. */
static void replace(json_object *user, const char *name, char *value)
{
	if (value)
		set_string(user, name, value);
	else
		json_object_object_del(user, name);
	free(value);
}

/* The module knows only who has called, as the shell that has set up a target. */
static void bind_user(json_object *user, json_object *binding)
{
	uint64_t pid = pid_of(binding);
	uint32_t netns;

	copy_member(user, binding, "local");
	if (member(binding, "consumer")) {
		copy_member(user, binding, "consumer");
		json_object_object_del(user, "process");
		json_object_object_del(user, "pid");
		json_object_object_del(user, "cgroup");
	} else if (pid && pid != number(user, "pid")) {
		set_number(user, "pid", pid);
		replace(user, "process", read_proc(pid, "comm", ""));
		replace(user, "cgroup", sees_all() ? read_proc(pid, "cgroup", "0::") : NULL);
		netns = netns_at(words("/proc/%" PRIu64 "/ns/net", pid).text);
		if (netns)
			set_number(user, "netns", netns);
	}
}

static json_object *unbound_user(json_object *users, uint64_t pid)
{
	for (size_t i = 0; i < length(users); i++) {
		json_object *user = element(users, i);

		if (!member(user, "local") && (!pid || number(user, "pid") == pid))
			return user;
	}
	return NULL;
}

static void bind_users(json_object *users, json_object *bindings)
{
	json_object *rest = json_object_new_array();

	for (size_t i = 0; i < length(bindings); i++) {
		json_object *binding = element(bindings, i);
		uint64_t pid = pid_of(binding);
		json_object *user = pid ? unbound_user(users, pid) : NULL;

		if (user)
			bind_user(user, binding);
		else
			json_object_array_add(rest, json_object_get(binding));
	}
	/* Both are in the order of their making. Any that are too many may be another namespace's. */
	for (size_t i = 0; i < length(rest) && length(bindings) == length(users); i++)
		bind_user(unbound_user(users, 0), element(rest, i));
	json_object_put(rest);
}

/* Gives @listener the address and the owner of one of its users. */
void choose_user(json_object *listener, size_t index)
{
	static const char *const owner[] = {
		"consumer", "process", "pid", "netns", "netns_name", "cgroup",
	}, *const address[] = { "ip", "ip_port", "gid" };
	json_object *user = element(member(listener, "users"), index);

	for (size_t i = 0; i < ARRAY_SIZE(owner); i++)
		copy_member(listener, user, owner[i]);
	for (size_t i = 0; i < ARRAY_SIZE(address); i++)
		copy_member(child(listener, "local", json_type_object), member(user, "local"),
			    address[i]);
}

/* This leaves alone what is no listener. */
void describe_users(json_object *listener)
{
	json_object *users = member(listener, "users");
	bool on_rdma_cm = is(listener, "owner", "rdma_cm");

	if (!length(users))
		return;
	if (on_rdma_cm)
		bind_users(users, bindings_of(listener));
	for (size_t i = 0; i < length(users); i++) {
		if (!on_rdma_cm)
			copy_member(element(users, i), listener, "consumer");
		name_netns(element(users, i));
	}
	choose_user(listener, 0);
}
