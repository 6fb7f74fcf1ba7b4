/* SPDX-License-Identifier: GPL-2.0 */
/* The commands that librdmacm writes to /dev/infiniband/rdma_cm, as far as the proxy takes them. */
#ifndef PROXY_COMMAND_H
#define PROXY_COMMAND_H

#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>

/* It needs those, and clashes with librdmacm's header. */
#include <rdma/rdma_user_cm.h>

#define CM_DEVICE	"/dev/infiniband/rdma_cm"
#define CMD(name)	RDMA_USER_CM_CMD_##name

struct command {
	struct rdma_ucm_cmd_hdr header;
	union {
		struct rdma_ucm_create_id create_id;
		struct rdma_ucm_destroy_id destroy_id;
		struct rdma_ucm_bind_ip bind_ip;
		struct rdma_ucm_resolve_ip resolve_ip;
		struct rdma_ucm_resolve_route resolve_route;
		struct rdma_ucm_query query_route;
		struct rdma_ucm_connect connect;
		struct rdma_ucm_listen listen;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_reject reject;
		struct rdma_ucm_disconnect disconnect;
		struct rdma_ucm_init_qp_attr init_qp_attr;
		struct rdma_ucm_get_event get_event;
		struct rdma_ucm_set_option set_option;
		struct rdma_ucm_notify notify;
		struct rdma_ucm_migrate_id migrate_id;
	};
};

/*
 * This answers GET_EVENT, with as many members as there are. The others are what librdmacm asks
 * next, and each saves an exchange with the daemon.
 */
struct briefing {
	struct rdma_ucm_event_resp event;
	struct rdma_ucm_query_route_resp route;
	/* These are for INIT, RTR and RTS. */
	struct ib_uverbs_qp_attr attributes[3];
};

union response {
	struct rdma_ucm_create_id_resp create_id;
	struct rdma_ucm_destroy_id_resp destroy_id;
	struct rdma_ucm_query_route_resp query_route;
	struct ib_uverbs_qp_attr init_qp_attr;
	struct rdma_ucm_event_resp get_event;
	struct rdma_ucm_migrate_resp migrate_id;
	struct briefing briefing;
};

/*
 * Returns NULL, or why the proxy does not take the command, with errno set. Its header then has
 * the sizes of this build, and what an older librdmacm has left out is zero.
 */
const char *command_read(struct command *command, const void *bytes, size_t len);
/* Returns one that has only its header and its id. */
struct command command_make(uint32_t type, uint32_t id);
/* These return NULL if the command has none. The pointer is to a response or an option's value. */
uint32_t *command_id(struct command *command);
__u64 *command_pointer(struct command *command);

static inline size_t command_size(const struct command *command)
{
	return sizeof(command->header) + command->header.in;
}

#endif /* PROXY_COMMAND_H */
