// SPDX-License-Identifier: GPL-2.0
/*
 * rdma_cm does not tell ib_cm a listener's address or consumer, but the RDMA core's resource
 * tracking has both. It only adds detail, so a failure here is no error.
 */

#include <arpa/inet.h>
#include <endian.h>
#include <infiniband/ib.h>
#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>

#include "ibcm.h"

/* No header outside the kernel has rdma_cm's states. */
#define RDMA_CM_LISTEN	8

typedef const struct nlattr *attr_table[RDMA_NLDEV_ATTR_MAX];

static int index_attribute(const struct nlattr *attr, void *table)
{
	if (mnl_attr_get_type(attr) < RDMA_NLDEV_ATTR_MAX)
		((const struct nlattr **)table)[mnl_attr_get_type(attr)] = attr;
	return MNL_CB_OK;
}

/* @device may be NULL. */
static void dump_nldev(int command, json_object *device, mnl_cb_t on_message, void *data)
{
	struct mnl_socket *socket = mnl_socket_open2(NETLINK_RDMA, SOCK_CLOEXEC);
	char buffer[32768] __attribute__((aligned(8)));
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	ssize_t size;

	if (!socket)
		return;
	request->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	if (device)
		mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, number(device, "index"));
	size = mnl_socket_sendto(socket, request, request->nlmsg_len);
	while (size > 0) {
		size = recv(mnl_socket_get_fd(socket), buffer, sizeof(buffer), 0);
		if (size > 0 && mnl_cb_run(buffer, size, 0, 0, on_message, data) != MNL_CB_OK)
			break;
	}
	mnl_socket_close(socket);
}

static int add_device(const struct nlmsghdr *header, void *devices)
{
	attr_table attrs = {};

	mnl_attr_parse(header, 0, index_attribute, attrs);
	if (attrs[RDMA_NLDEV_ATTR_DEV_NAME] && attrs[RDMA_NLDEV_ATTR_DEV_INDEX])
		set_number(child(devices,
				 words("%s", mnl_attr_get_str(attrs[RDMA_NLDEV_ATTR_DEV_NAME])).text,
				 json_type_object),
			   "index", mnl_attr_get_u32(attrs[RDMA_NLDEV_ATTR_DEV_INDEX]));
	return MNL_CB_OK;
}

/* Returns the port. */
static uint16_t add_address(json_object *binding, const struct nlattr *attr)
{
	json_object *local = child(binding, "local", json_type_object);
	union {
		struct sockaddr_in four;
		struct sockaddr_in6 six;
		struct sockaddr_ib ib;
	} address = {};
	size_t size = mnl_attr_get_payload_len(attr);
	struct words text = {};

	memcpy(&address, mnl_attr_get_payload(attr), size < sizeof(address) ? size : sizeof(address));
	if (address.ib.sib_family == AF_IB) {
		inet_ntop(AF_INET6, &address.ib.sib_addr, text.text, sizeof(text.text));
		set_string(local, "gid", text.text);
		return be64toh(address.ib.sib_sid);
	}
	if (address.four.sin_family == AF_INET)
		inet_ntop(AF_INET, &address.four.sin_addr, text.text, sizeof(text.text));
	else
		inet_ntop(AF_INET6, &address.six.sin6_addr, text.text, sizeof(text.text));
	set_string(local, "ip", text.text);
	/* Both families have the port in the same place. */
	set_number(local, "ip_port", be16toh(address.four.sin_port));
	return be16toh(address.four.sin_port);
}

static struct words key_of(uint64_t service_id)
{
	return words("%" PRIx64, service_id);
}

static int add_binding(const struct nlattr *entry, void *services)
{
	attr_table attrs = {};
	json_object *binding;
	uint64_t service_id;

	mnl_attr_parse_nested(entry, index_attribute, attrs);
	if (!attrs[RDMA_NLDEV_ATTR_RES_STATE] || !attrs[RDMA_NLDEV_ATTR_RES_PS] ||
	    !attrs[RDMA_NLDEV_ATTR_RES_SRC_ADDR] ||
	    mnl_attr_get_u8(attrs[RDMA_NLDEV_ATTR_RES_STATE]) != RDMA_CM_LISTEN)
		return MNL_CB_OK;
	binding = new_object();
	service_id = (uint64_t)mnl_attr_get_u32(attrs[RDMA_NLDEV_ATTR_RES_PS]) << 16 |
		     add_address(binding, attrs[RDMA_NLDEV_ATTR_RES_SRC_ADDR]);
	if (attrs[RDMA_NLDEV_ATTR_RES_PID])
		set_number(binding, "thread", mnl_attr_get_u32(attrs[RDMA_NLDEV_ATTR_RES_PID]));
	if (attrs[RDMA_NLDEV_ATTR_RES_KERN_NAME])
		set_string(binding, "consumer",
			   words("%s", mnl_attr_get_str(attrs[RDMA_NLDEV_ATTR_RES_KERN_NAME])).text);
	json_object_array_add(child(services, key_of(service_id).text, json_type_array), binding);
	return MNL_CB_OK;
}

static int add_bindings(const struct nlmsghdr *header, void *services)
{
	attr_table attrs = {};

	mnl_attr_parse(header, 0, index_attribute, attrs);
	if (attrs[RDMA_NLDEV_ATTR_RES_CM_ID])
		mnl_attr_parse_nested(attrs[RDMA_NLDEV_ATTR_RES_CM_ID], add_binding, services);
	return MNL_CB_OK;
}

/*
 * Returns the listeners of rdma_cm that share @listener, in any namespace, or NULL. Each has
 * "local", and "consumer" or "thread" if that is known. A device is asked only once.
 */
json_object *bindings_of(json_object *listener)
{
	static json_object *devices;
	json_object *device;

	if (!devices) {
		devices = new_object();
		dump_nldev(RDMA_NLDEV_CMD_GET, NULL, add_device, devices);
	}
	device = member(devices, string(listener, "device"));
	if (device && !member(device, "services"))
		dump_nldev(RDMA_NLDEV_CMD_RES_CM_ID_GET, device, add_bindings,
			   child(device, "services", json_type_object));
	return member(member(device, "services"), key_of(number(listener, "service_id")).text);
}
