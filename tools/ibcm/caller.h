/* SPDX-License-Identifier: GPL-2.0 */
#ifndef IBCM_CALLER_H
#define IBCM_CALLER_H

#include <rdma/rdma_cma.h>

#include "ibcm.h"

/* The source may be left empty, and the path counts only with a destination LID. */
struct route {
	struct sockaddr_storage from, to;
	struct ibv_path_record path;
};

uint64_t now_us(void);
struct rdma_event_channel *open_channel(int status);
struct rdma_cm_event *await_event(struct rdma_event_channel *channel, uint64_t deadline);
void set_ip_address(struct sockaddr_storage *storage, const struct in6_addr *ip, uint32_t scope);
void set_port(struct sockaddr_storage *address, enum rdma_port_space space, uint16_t port);
struct route route_to_peer(void);
int resolve(struct rdma_cm_id *id, const struct route *route, uint16_t port, int timeout_ms);

#endif /* IBCM_CALLER_H */
