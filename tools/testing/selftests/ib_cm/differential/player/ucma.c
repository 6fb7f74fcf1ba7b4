// SPDX-License-Identifier: GPL-2.0
/* The library scans all devices at its start, which costs more than a scenario. */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "ucma.h"

#define RESOLVE_MS	2000

static int fd;

static int call(int command, const void *in, size_t in_size, size_t out_size)
{
	struct {
		struct rdma_ucm_cmd_hdr header;
		char body[512];
	} request;

	request.header = (struct rdma_ucm_cmd_hdr){ command, in_size, out_size };
	memcpy(request.body, in, in_size);
	return write(fd, &request, sizeof(request.header) + in_size) < 0 ? -errno : 0;
}

#define CALL(command, in, out_size) \
	call(RDMA_USER_CM_CMD_##command, &(in), sizeof(in), out_size)

int ucma_open(void)
{
	fd = open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK);
	if (fd < 0)
		err(1, "rdma_cm");
	return fd;
}

int ucma_event(struct rdma_ucm_event_resp *event)
{
	struct rdma_ucm_get_event in = { .response = (uintptr_t)event };

	return CALL(GET_EVENT, in, sizeof(*event));
}

int ucma_create(void *context, unsigned int *id)
{
	struct rdma_ucm_create_id in = {
		.uid = (uintptr_t)context,
		.response = (uintptr_t)id,
		.ps = RDMA_PS_TCP,
	};

	return CALL(CREATE_ID, in, sizeof(*id));
}

int ucma_destroy(unsigned int id)
{
	struct rdma_ucm_destroy_id_resp out;
	struct rdma_ucm_destroy_id in = { .response = (uintptr_t)&out, .id = id };

	return CALL(DESTROY_ID, in, sizeof(out));
}

static void put_address(struct sockaddr_in6 *to, struct in_addr ip, int port)
{
	struct sockaddr_in in = { .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = ip };

	memcpy(to, &in, sizeof(in));
}

int ucma_listen(unsigned int id, int port, int backlog)
{
	struct rdma_ucm_listen listen = { .id = id, .backlog = backlog };
	struct rdma_ucm_bind_ip bind = { .id = id };

	put_address(&bind.addr, (struct in_addr){ INADDR_ANY }, port);
	return CALL(BIND_IP, bind, 0) ?: CALL(LISTEN, listen, 0);
}

int ucma_set_tos(unsigned int id, uint8_t tos)
{
	struct rdma_ucm_set_option in = {
		.optval = (uintptr_t)&tos,
		.id = id,
		.level = RDMA_OPTION_ID,
		.optname = RDMA_OPTION_ID_TOS,
		.optlen = sizeof(tos),
	};

	return CALL(SET_OPTION, in, 0);
}

int ucma_resolve_address(unsigned int id, struct in_addr from, int source_port,
			 struct in_addr to, int port)
{
	struct rdma_ucm_resolve_ip in = { .id = id, .timeout_ms = RESOLVE_MS };

	put_address(&in.src_addr, from, source_port);
	put_address(&in.dst_addr, to, port);
	return CALL(RESOLVE_IP, in, 0);
}

int ucma_resolve_route(unsigned int id)
{
	struct rdma_ucm_resolve_route in = { .id = id, .timeout_ms = RESOLVE_MS };

	return CALL(RESOLVE_ROUTE, in, 0);
}

static struct rdma_ucm_conn_param parameters(unsigned int qpn)
{
	return (struct rdma_ucm_conn_param){
		.qp_num = qpn, .retry_count = 7, .rnr_retry_count = 7, .valid = 1,
	};
}

int ucma_connect(unsigned int id, unsigned int qpn, const void *data, size_t size)
{
	struct rdma_ucm_connect in = { .conn_param = parameters(qpn), .id = id };

	memcpy(in.conn_param.private_data, data, size);
	in.conn_param.private_data_len = size;
	return CALL(CONNECT, in, 0);
}

int ucma_accept(unsigned int id, unsigned int qpn, void *context)
{
	struct rdma_ucm_accept in = {
		.uid = (uintptr_t)context, .conn_param = parameters(qpn), .id = id,
	};

	return CALL(ACCEPT, in, 0);
}

int ucma_establish(unsigned int id)
{
	struct rdma_ucm_accept in = { .id = id };

	return CALL(ACCEPT, in, 0);
}

int ucma_reject(unsigned int id)
{
	struct rdma_ucm_reject in = { .id = id };

	return CALL(REJECT, in, 0);
}

int ucma_disconnect(unsigned int id)
{
	struct rdma_ucm_disconnect in = { .id = id };

	return CALL(DISCONNECT, in, 0);
}
