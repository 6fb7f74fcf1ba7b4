// SPDX-License-Identifier: GPL-2.0
/* The kernel knows a network namespace by its inode, and people by the name from "ip netns". */

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>

#include "ibcm.h"

#define NAMED	"/run/netns/"

/* Returns 0 if there is no namespace at @path. */
uint32_t netns_at(const char *path)
{
	struct statfs system;
	struct stat file;

	return statfs(path, &system) || system.f_type != NSFS_MAGIC || stat(path, &file) ?
	       0 : file.st_ino;
}

uint32_t own_netns(void)
{
	return netns_at("/proc/self/ns/net");
}

/* Returns 0 if none has that name. */
uint32_t netns_named(const char *name)
{
	return netns_at(words(NAMED "%s", name).text);
}

/* A name that a filter would read as something else is not used. */
static bool is_usable(const char *name)
{
	return strcasecmp(name, HOST_NETNS) && !strchr("0123456789", *name) && !strchr(name, ':') &&
	       !strcmp(words(NAMED "%s", name).text + strlen(NAMED), name);
}

static json_object *read_names(void)
{
	json_object *names = new_object(), *files = names_of(NAMED "*");

	for (size_t i = 0; i < length(files); i++) {
		const char *name = json_object_get_string(element(files, i));

		if (is_usable(name))
			set_string(names, words("%u", netns_named(name)).text, name);
	}
	if (sees_all())
		set_string(names, words("%u", own_netns()).text, HOST_NETNS);
	json_object_put(files);
	return names;
}

/* Adds the member "netns_name", if there is a name. */
void name_netns(json_object *object)
{
	static json_object *names;
	static time_t read_at;

	if (!number(object, "netns"))
		return;
	/* A new namespace may get the inode of one that has gone. */
	if (!names || time(NULL) != read_at) {
		json_object_put(names);
		names = read_names();
		read_at = time(NULL);
	}
	if (member(names, string(object, "netns")))
		set_string(object, "netns_name", string(names, string(object, "netns")));
}
