/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's rdma_cm without librdmacm. Calls return 0 or a negative error. */
#ifndef UCMA_H
#define UCMA_H

#include <netinet/in.h>
#include <stdint.h>

#include <rdma/rdma_user_cm.h>

/* The kernel's enum rdma_cm_event_type, which its user headers lack */
enum {
	ADDR_RESOLVED, ADDR_ERROR, ROUTE_RESOLVED, ROUTE_ERROR, CONNECT_REQUEST,
	CONNECT_RESPONSE, CONNECT_ERROR, UNREACHABLE, REJECTED, ESTABLISHED,
	DISCONNECTED, DEVICE_REMOVAL, MULTICAST_JOIN, MULTICAST_ERROR,
	ADDR_CHANGE, TIMEWAIT_EXIT,
};

int ucma_open(void);
int ucma_event(struct rdma_ucm_event_resp *event);
int ucma_create(void *context, unsigned int *id);
int ucma_destroy(unsigned int id);
int ucma_listen(unsigned int id, int port, int backlog);
int ucma_set_tos(unsigned int id, uint8_t tos);
int ucma_resolve_address(unsigned int id, struct in_addr from, int source_port,
			 struct in_addr to, int port);
int ucma_resolve_route(unsigned int id);
int ucma_connect(unsigned int id, unsigned int qpn, const void *data, size_t size);
int ucma_accept(unsigned int id, unsigned int qpn, void *context);
int ucma_establish(unsigned int id);
int ucma_reject(unsigned int id);
int ucma_disconnect(unsigned int id);

#endif
