// SPDX-License-Identifier: GPL-2.0
/* Only what is listed here reaches the kernel, since a later command might get around the policy. */

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#include "command.h"

#define ARGUMENTS(name)	sizeof(((struct command *)0)->name)
#define ID(name)	.id = offsetof(struct command, name.id)
#define POINTER(member)	.pointer = offsetof(struct command, member)
#define RESPONSE(name)	.out = sizeof(((union response *)0)->name), POINTER(name.response)
/* Before version 30, rdma-core lacks that member. */
#define ECE		.optional = sizeof(struct rdma_ucm_ece)

static const struct layout {
	uint16_t in, out, id, pointer, optional;
} layouts[] = {
	[CMD(CREATE_ID)] = { ARGUMENTS(create_id), RESPONSE(create_id) },
	[CMD(DESTROY_ID)] = { ARGUMENTS(destroy_id), ID(destroy_id), RESPONSE(destroy_id) },
	[CMD(BIND_IP)] = { ARGUMENTS(bind_ip), ID(bind_ip) },
	[CMD(RESOLVE_IP)] = { ARGUMENTS(resolve_ip), ID(resolve_ip) },
	[CMD(RESOLVE_ROUTE)] = { ARGUMENTS(resolve_route), ID(resolve_route) },
	[CMD(QUERY_ROUTE)] = { ARGUMENTS(query_route), ID(query_route), RESPONSE(query_route) },
	[CMD(CONNECT)] = { ARGUMENTS(connect), ID(connect), ECE },
	[CMD(LISTEN)] = { ARGUMENTS(listen), ID(listen) },
	[CMD(ACCEPT)] = { ARGUMENTS(accept), ID(accept), ECE },
	[CMD(REJECT)] = { ARGUMENTS(reject), ID(reject) },
	[CMD(DISCONNECT)] = { ARGUMENTS(disconnect), ID(disconnect) },
	[CMD(INIT_QP_ATTR)] = { ARGUMENTS(init_qp_attr), ID(init_qp_attr), RESPONSE(init_qp_attr) },
	[CMD(GET_EVENT)] = { ARGUMENTS(get_event), RESPONSE(get_event) },
	[CMD(SET_OPTION)] = { ARGUMENTS(set_option), ID(set_option), POINTER(set_option.optval) },
	[CMD(NOTIFY)] = { ARGUMENTS(notify), ID(notify) },
	[CMD(MIGRATE_ID)] = { ARGUMENTS(migrate_id), ID(migrate_id), RESPONSE(migrate_id) },
};

static const char *fault(int error, const char *why)
{
	errno = error;
	return why;
}

static const char *unsupported(uint32_t type)
{
	if (type == CMD(JOIN_IP_MCAST) || type == CMD(JOIN_MCAST) || type == CMD(LEAVE_MCAST))
		return fault(EOPNOTSUPP, "multicast is not supported");
	if (type == CMD(BIND) || type == CMD(RESOLVE_ADDR) || type == CMD(QUERY))
		return fault(EOPNOTSUPP, "AF_IB addresses are not supported");
	return fault(EOPNOTSUPP, "this call of librdmacm is not supported");
}

static bool is_ip(const struct sockaddr_in6 *address)
{
	return address->sin6_family == AF_INET || address->sin6_family == AF_INET6;
}

static const char *check_arguments(const struct command *command)
{
	const struct rdma_ucm_resolve_ip *ends = &command->resolve_ip;
	const struct rdma_ucm_set_option *option = &command->set_option;
	uint32_t type = command->header.cmd;

	if (type == CMD(CREATE_ID) && command->create_id.ps != RDMA_PS_TCP &&
	    command->create_id.ps != RDMA_PS_UDP)
		return fault(EOPNOTSUPP, "only the port spaces RDMA_PS_TCP and RDMA_PS_UDP are supported");
	if ((type == CMD(BIND_IP) && !is_ip(&command->bind_ip.addr)) ||
	    (type == CMD(RESOLVE_IP) &&
	     (!is_ip(&ends->dst_addr) || (ends->src_addr.sin6_family && !is_ip(&ends->src_addr)))))
		return fault(EAFNOSUPPORT, "an address is neither IPv4 nor IPv6");
	/* A path could lead to another host than the policy has allowed. */
	if (type == CMD(SET_OPTION) && option->level == RDMA_OPTION_IB)
		return fault(EOPNOTSUPP, "a path of the program's own is not supported");
	if (type == CMD(SET_OPTION) && (option->level != RDMA_OPTION_ID ||
					option->optname > RDMA_OPTION_ID_ACK_TIMEOUT))
		return fault(EOPNOTSUPP, "this option of rdma_set_option() is not supported");
	if (type == CMD(SET_OPTION) && option->optlen > sizeof(option->optval))
		return fault(EINVAL, "the option's value is too long");
	return NULL;
}

struct command command_make(uint32_t type, uint32_t id)
{
	struct command command;

	memset(&command, 0, sizeof(command));
	command.header = (struct rdma_ucm_cmd_hdr){ type, layouts[type].in, layouts[type].out };
	if (command_id(&command))
		*command_id(&command) = id;
	return command;
}

const char *command_read(struct command *command, const void *bytes, size_t len)
{
	const struct layout *layout = NULL;
	struct rdma_ucm_cmd_hdr header;

	if (len < sizeof(header))
		return fault(EINVAL, "the command is too short");
	memcpy(&header, bytes, sizeof(header));
	if (header.cmd < sizeof(layouts) / sizeof(*layouts))
		layout = &layouts[header.cmd];
	if (!layout || !layout->in)
		return unsupported(header.cmd);
	if (header.in > len - sizeof(header) || header.in + layout->optional < layout->in)
		return fault(EINVAL, "the command is too short");
	*command = command_make(header.cmd, 0);
	memcpy((uint8_t *)command + sizeof(header), (const uint8_t *)bytes + sizeof(header),
	       MIN(header.in, layout->in));
	return check_arguments(command);
}

uint32_t *command_id(struct command *command)
{
	size_t offset = layouts[command->header.cmd].id;

	return offset ? (uint32_t *)((uint8_t *)command + offset) : NULL;
}

__u64 *command_pointer(struct command *command)
{
	size_t offset = layouts[command->header.cmd].pointer;

	return offset ? (__u64 *)((uint8_t *)command + offset) : NULL;
}
