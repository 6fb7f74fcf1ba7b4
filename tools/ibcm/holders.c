// SPDX-License-Identifier: GPL-2.0
/* The modules on top of ib_cm, and what would be cut off if they were unloaded. */

#include <glob.h>
#include <limits.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <unistd.h>

#include "ibcm.h"

static struct words read_in(const char *folder, const char *file)
{
	return read_file(words("%s/%s", folder, file).text);
}

static struct words process(const char *descriptor)
{
	static const char device[] = "/infiniband/rdma_cm";
	unsigned long pid = strtoul(descriptor + strlen("/proc/"), NULL, 10);
	char target[PATH_MAX] = "";

	if (readlink(descriptor, target, sizeof(target) - 1) < 0 || !strstr(target, device))
		return (struct words){};
	return words("%s (pid %lu)", read_file(words("/proc/%lu/comm", pid).text).text, pid);
}

static struct words name_controller(const char *folder)
{
	if (strcmp(read_in(folder, "transport").text, "rdma"))
		return (struct words){};
	return words("controller %s", strrchr(folder, '/') + 1);
}

static struct words name_target(const char *folder)
{
	return words("target %s", strrchr(folder, '/') + 1);
}

static struct words name_interface(const char *folder)
{
	if (strtoul(read_in(folder, "type").text, NULL, 10) != ARPHRD_INFINIBAND ||
	    !(strtoul(read_in(folder, "flags").text, NULL, 16) & IFF_UP))
		return (struct words){};
	return words("interface %s", strrchr(folder, '/') + 1);
}

/*
 * Some modules let themselves be unloaded while they serve, and take disks or
 * interfaces with them. So one that is not listed here never counts as idle.
 */
static const struct consumer {
	const char *module;
	/* What holds a reference to the module */
	const char *referrer;
	/* Files that may each stand for a user, and the user's name or nothing */
	const char *pattern;
	struct words (*name)(const char *path);
	/* What it may have that cannot be seen from here */
	const char *unseen;
} consumers[] = {
	{ "ib_cm" },
	{ "rdma_cm", "its settings in configfs" },
	{ "rdma_ucm", NULL, "/proc/[0-9]*/fd/*", process },
	{ "nvme_rdma", NULL, "/sys/class/nvme/*", name_controller },
	{ "nvmet_rdma", "an NVMe target's port" },
	{ "rpcrdma", "an NFS mount or server" },
	{ "ib_srp", NULL, "/sys/class/srp_remote_ports/*", name_target },
	{ "ib_srpt", "an SRP target" },
	{ "ib_iser", "an iSCSI session" },
	{ "ib_isert", "an iSCSI target" },
	{ "ib_ipoib", NULL, "/sys/class/net/*", name_interface,
	  "interfaces that are down or in other namespaces: unload it yourself, if they can go" },
};

static void add_user(json_object *users, const char *name)
{
	/* A process's descriptors come together. */
	if (!length(users) || strcmp(json_object_get_string(element(users, length(users) - 1)), name))
		json_object_array_add(users, json_object_new_string(name));
}

static void find_users(json_object *users, const char *module, bool referred_to)
{
	const struct consumer *consumer = consumers;
	glob_t found = {};

	while (strcmp(consumer->module, module)) {
		if (++consumer == consumers + ARRAY_SIZE(consumers)) {
			add_user(users, "not known: unload it yourself, if it is idle");
			return;
		}
	}
	if (consumer->pattern)
		glob(consumer->pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct words name = consumer->name(found.gl_pathv[i]);

		if (*name.text)
			add_user(users, name.text);
	}
	globfree(&found);
	if (consumer->unseen && !length(users))
		add_user(users, consumer->unseen);
	if (referred_to && !length(users))
		add_user(users, consumer->referrer ?: "something that holds a reference");
}

/* Adds @module to the array, once, after all the modules that use it. */
void add_with_holders(json_object *modules, const char *module)
{
	struct words folder = words("/sys/module/%s", module);
	json_object *holders, *entry;

	for (size_t i = 0; i < length(modules); i++)
		if (is(element(modules, i), "module", module))
			return;

	holders = names_of(words("%s/holders/*", folder.text).text);
	for (size_t i = 0; i < length(holders); i++)
		add_with_holders(modules, json_object_get_string(element(holders, i)));

	entry = new_object();
	set_string(entry, "module", module);
	find_users(child(entry, "users", json_type_array), module,
		   strtoul(read_in(folder.text, "refcnt").text, NULL, 10) > length(holders));
	json_object_array_add(modules, entry);
	json_object_put(holders);
}
