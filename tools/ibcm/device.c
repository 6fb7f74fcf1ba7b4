// SPDX-License-Identifier: GPL-2.0
/* What "dev" names: an RDMA device, one of its ports, or the network interface of a port. */

#include <glob.h>
#include <unistd.h>

#include "ibcm.h"

#define DEVICES		"/sys/class/infiniband/"
#define INTERFACES	"/sys/class/net/"
#define IPOIB_LENGTH	59
/* A GUID takes so many characters at the end of an IPoIB address. */
#define GUID_LENGTH	23

static struct filter *const filter = &options.filter;

/* A child interface has its parent's address, but only a part of the port's connections. */
static bool is_ipoib_of(const char *interface, const char *port)
{
	struct words address = read_file(words(INTERFACES "%s/address", interface).text);
	struct in6_addr gid;
	const uint8_t *guid = gid.s6_addr + 8;

	return strlen(address.text) == IPOIB_LENGTH &&
	       access(words(INTERFACES "%s/parent", interface).text, F_OK) &&
	       read_ip(read_file(words("%s/gids/0", port).text).text, &gid) &&
	       !strcmp(address.text + IPOIB_LENGTH - GUID_LENGTH,
		       words("%02x:%02x:%02x:%02x:%02x:%02x:%02x:%02x", guid[0], guid[1], guid[2],
			     guid[3], guid[4], guid[5], guid[6], guid[7]).text);
}

/* The first GID is that of the port's own interface, and never a VLAN's. */
static struct words interface_of(const char *port)
{
	struct words name = read_file(words("%s/gid_attrs/ndevs/0", port).text);
	json_object *interfaces = *name.text ? NULL : names_of(INTERFACES "*");

	for (size_t i = 0; i < length(interfaces) && !*name.text; i++)
		if (is_ipoib_of(json_object_get_string(element(interfaces, i)), port))
			name = words("%s", json_object_get_string(element(interfaces, i)));
	json_object_put(interfaces);
	return name;
}

/* Each has "device", "port" and "interface". */
static json_object *read_ports(void)
{
	json_object *ports = json_object_new_array();
	glob_t found = {};

	glob(DEVICES "*/ports/*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i], *name = path + strlen(DEVICES);
		json_object *port = new_object();

		set_string(port, "device", words("%.*s", (int)strcspn(name, "/"), name).text);
		set_number(port, "port", strtoul(strrchr(path, '/') + 1, NULL, 10));
		set_string(port, "interface", interface_of(path).text);
		json_object_array_add(ports, port);
	}
	globfree(&found);
	return ports;
}

/* Returns how many ports have the filter's name as their @key, and one of them in @found. */
static size_t find_ports(json_object *ports, const char *key, json_object **found)
{
	size_t count = 0;

	for (size_t i = 0; i < length(ports); i++) {
		json_object *port = element(ports, i);

		if (is(port, key, filter->device) &&
		    (!filter->device_port || number(port, "port") == filter->device_port)) {
			*found = port;
			count++;
		}
	}
	return count;
}

static void note_failure(json_object *failure, void *found)
{
	*(bool *)found = true;
}

static bool has_failures(void)
{
	struct filter whole = *filter;
	bool found = false;

	*filter = (struct filter){ whole.device, whole.device_port };
	dump(IB_CM_NL_CMD_GET_FAILURE, note_failure, &found);
	*filter = whole;
	return found;
}

static void __attribute__((noreturn)) refuse_device(json_object *ports, const char *problem)
{
	fprintf(stderr, "ibcm: '%s%s' %s: %s", filter->device,
		filter->device_port ? words("/%u", filter->device_port).text : "", problem,
		length(ports) ? "give" : "there is none, see \"rdma link\"");
	for (size_t i = 0; i < length(ports); i++) {
		const char *interface = string(element(ports, i), "interface");

		fprintf(stderr, "%s %s%s", i ? "," : "", place(element(ports, i)).text,
			*interface ? words(" (%s)", interface).text : "");
	}
	fputc('\n', stderr);
	exit(EXIT_USAGE);
}

/* Turns an interface into its port, or exits. With @may_be_gone, having failures will do. */
void resolve_device(bool may_be_gone)
{
	json_object *ports, *port;
	size_t count;

	/* The command will say that nothing is loaded, or else a container hides the folder. */
	if (access(DEVICES, F_OK))
		return;
	ports = read_ports();
	if (!find_ports(ports, "device", &port)) {
		count = find_ports(ports, "interface", &port);
		if (count > 1)
			refuse_device(ports, "has several RDMA ports");
		if (!count && !(may_be_gone && has_failures()))
			refuse_device(ports, "is no RDMA device or port, nor a port's own interface");
		if (count) {
			filter->device = strdup(string(port, "device"));
			filter->device_port = number(port, "port");
		}
	}
	json_object_put(ports);
}
