// SPDX-License-Identifier: GPL-2.0
/* What sysfs tells ibcm report about the host, under any ib_cm. */

#include <sys/utsname.h>
#include <unistd.h>

#include "report.h"

#define NO_GID	"0000:0000:0000:0000:0000:0000:0000:0000"

static struct words read_in(const char *folder, const char *name)
{
	return read_file(words("%s/%s", folder, name).text);
}

static const char *name_at(json_object *names, size_t index)
{
	return json_object_get_string(element(names, index));
}

static void add_file(json_object *object, const char *folder, const char *path)
{
	struct words value = read_in(folder, path);

	if (*value.text && !value.text[strspn(value.text, "0123456789")])
		set_number(object, basename(path), strtoull(value.text, NULL, 10));
	else if (*value.text)
		set_string(object, basename(path), value.text);
}

static void add_files(json_object *object, const char *folder, const char *paths)
{
	char *rest = strdupa(paths);

	while (rest)
		add_file(object, folder, strsep(&rest, " "));
}

static json_object *whole_folder(const char *folder)
{
	json_object *names = names_of(words("%s/*", folder).text), *values = new_object();

	for (size_t i = 0; i < length(names); i++)
		add_file(values, folder, name_at(names, i));
	json_object_put(names);
	return values;
}

static struct words distribution(void)
{
	FILE *file = fopen("/etc/os-release", "re");
	struct words line, name = {};

	while (file && fgets(line.text, sizeof(line.text), file))
		if (sscanf(line.text, "PRETTY_NAME=\"%159[^\"]", name.text) == 1)
			break;
	if (file)
		fclose(file);
	return words("%s", name.text);
}

json_object *versions(void)
{
	json_object *found = new_object();
	struct utsname system;

	uname(&system);
	set_string(found, "ibcm", VERSION);
	set_string(found, "host", words("%s", system.nodename).text);
	set_string(found, "kernel", words("%s", system.release).text);
	set_string(found, "build", words("%s", system.version).text);
	set_string(found, "machine", system.machine);
	set_string(found, "distribution", distribution().text);
	set_number(found, "cpus", sysconf(_SC_NPROCESSORS_ONLN));
	add_file(found, "/proc/sys/kernel", "tainted");
	return found;
}

json_object *module_parameters(void)
{
	static const char *const modules[] = { "ib_cm", "ib_core", "rdma_cm" };
	json_object *found = new_object();

	for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
		set(found, modules[i],
		    whole_folder(words("/sys/module/%s/parameters", modules[i]).text));
	return found;
}

static void add_gids(json_object *port, const char *folder)
{
	json_object *names = names_of(words("%s/gids/*", folder).text);

	for (size_t i = 0; i < length(names); i++) {
		struct words gid = read_in(folder, words("gids/%zu", i).text), net_device;
		json_object *entry;

		if (!*gid.text || !strcmp(gid.text, NO_GID))
			continue;
		entry = new_object();
		net_device = read_in(folder, words("gid_attrs/ndevs/%zu", i).text);
		set_number(entry, "index", i);
		set_string(entry, "gid", gid.text);
		set_string(entry, "type", read_in(folder, words("gid_attrs/types/%zu", i).text).text);
		if (*net_device.text) {
			set_string(entry, "net_device", net_device.text);
			add_files(entry, words("/sys/class/net/%s", net_device.text).text,
				  "address mtu operstate");
		}
		json_object_array_add(child(port, "gids", json_type_array), entry);
	}
	json_object_put(names);
}

static void add_pkeys(json_object *port, const char *folder)
{
	struct words pkey;

	for (int i = 0; *(pkey = read_in(folder, words("pkeys/%d", i).text)).text; i++)
		if (strtoul(pkey.text, NULL, 16) & 0x7fff)
			json_object_array_add(child(port, "pkeys", json_type_array),
					      json_object_new_string(pkey.text));
}

static void add_counters(json_object *port, const char *folder, const char *pattern)
{
	json_object *groups = names_of(words("%s/%s", folder, pattern).text);

	for (size_t i = 0; i < length(groups); i++)
		set(port, name_at(groups, i),
		    whole_folder(words("%s/%s", folder, name_at(groups, i)).text));
	json_object_put(groups);
}

static json_object *read_port(const char *folder)
{
	json_object *port = new_object();

	set_number(port, "port", strtoul(basename(folder), NULL, 10));
	add_files(port, folder, "link_layer state phys_state rate lid lid_mask_count sm_lid cap_mask");
	add_gids(port, folder);
	add_pkeys(port, folder);
	add_counters(port, folder, "cm_*");
	add_counters(port, folder, "*counters");
	return port;
}

static json_object *read_device(const char *name)
{
	struct words folder = words("/sys/class/infiniband/%s", name);
	char *driver = realpath(words("%s/device/driver", folder.text).text, NULL);
	json_object *ports = names_of(words("%s/ports/*", folder.text).text);
	json_object *device = new_object();

	set_string(device, "name", words("%s", name).text);
	if (driver)
		set_string(device, "driver", words("%s", basename(driver)).text);
	add_files(device, folder.text, "node_type node_guid sys_image_guid fw_ver hca_type board_id");
	add_files(device, folder.text, "device/vendor device/device");
	for (size_t i = 0; i < length(ports); i++)
		json_object_array_add(child(device, "ports", json_type_array),
				      read_port(words("%s/ports/%s", folder.text,
						      name_at(ports, i)).text));
	json_object_put(ports);
	free(driver);
	return device;
}

json_object *devices_and_ports(void)
{
	json_object *names = names_of("/sys/class/infiniband/*"), *found = json_object_new_array();

	for (size_t i = 0; i < length(names); i++)
		json_object_array_add(found, read_device(name_at(names, i)));
	json_object_put(names);
	return found;
}
