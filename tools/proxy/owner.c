// SPDX-License-Identifier: GPL-2.0
/* Whose a QP is, by the kernel's RDMA resource tracking. */

#include <errno.h>
#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon.h"

#define BUFFER_SIZE	8192

/* The client's threads in /proc. It stays empty if another process gets that id. */
static int threads = -1;
static struct mnl_socket *netlink;

struct qp_facts {
	uint32_t thread;	/* that made it, if it is a living one and not the kernel */
	bool is_rc;
};

int owner_init(const struct ucred *peer)
{
	struct stat process;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", peer->pid);
	threads = open(path, O_PATH | O_DIRECTORY);
	if (threads < 0 || fstat(threads, &process))
		return -1;
	/* Since it connected, the client may have left its id to another user's process. */
	errno = EPERM;
	return process.st_uid == peer->uid ? 0 : -1;
}

static int read_fact(const struct nlattr *attribute, void *data)
{
	struct qp_facts *facts = data;

	switch (mnl_attr_get_type(attribute)) {
	case RDMA_NLDEV_ATTR_RES_PID:
		facts->thread = mnl_attr_get_u32(attribute);
		break;
	case RDMA_NLDEV_ATTR_RES_TYPE:
		facts->is_rc = mnl_attr_get_u8(attribute) == IBV_QPT_RC;
		break;
	}
	return MNL_CB_OK;
}

static int read_facts(const struct nlmsghdr *reply, void *facts)
{
	return mnl_attr_parse(reply, 0, read_fact, facts);
}

bool owner_has_qp(const struct rdma_cm_id *id, uint32_t qpn)
{
	uint32_t buffer[BUFFER_SIZE / sizeof(uint32_t)];
	struct nlmsghdr *query = mnl_nlmsg_put_header(buffer);
	struct qp_facts facts = {};
	char name[16];
	ssize_t len;

	netlink = netlink ?: mnl_socket_open(NETLINK_RDMA);
	query->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_QP_GET);
	query->nlmsg_flags = NLM_F_REQUEST;
	mnl_attr_put_u32(query, RDMA_NLDEV_ATTR_DEV_INDEX, ibv_get_device_index(id->verbs->device));
	mnl_attr_put_u32(query, RDMA_NLDEV_ATTR_PORT_INDEX, id->port_num);
	mnl_attr_put_u32(query, RDMA_NLDEV_ATTR_RES_LQPN, qpn);
	len = netlink && mnl_socket_sendto(netlink, query, query->nlmsg_len) >= 0 ?
	      mnl_socket_recvfrom(netlink, buffer, sizeof(buffer)) : -1;
	if (len < 0)
		cut_off(errno, "the daemon cannot ask the kernel whose a QP is: %m");
	if (mnl_cb_run(buffer, len, 0, 0, read_facts, &facts) < 0)
		return false;
	snprintf(name, sizeof(name), "%u", facts.thread);
	return facts.is_rc && !faccessat(threads, name, F_OK, 0);
}
