// SPDX-License-Identifier: GPL-2.0
/* Whose a QP is, by the kernel's RDMA resource tracking. */

#include <errno.h>
#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <linux/sockios.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon.h"

#define BUFFER_SIZE	8192

/* The client's threads in /proc. It stays empty if another process gets that id. */
static int threads = -1;
/* These bytes were in the socket before @threads was opened. */
static int early_bytes;
static bool is_proven;

struct qp_facts {
	uint32_t qpn, port;
	uint32_t thread;	/* that made it, if it is a living one and not the kernel */
	uint8_t type;
};

int owner_init(void)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", client.pid);
	threads = open(path, O_PATH | O_DIRECTORY);
	if (threads < 0 || setsockopt(client.socket, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)))
		return -1;
	return ioctl(client.socket, SIOCINQ, &early_bytes);
}

/*
 * Since it connected, the client may have left its socket to a child and its id to a stranger.
 * So @threads counts only once a later message has come from a process with that id. Unlike
 * SO_PEERPIDFD, this works before Linux 6.5.
 */
void owner_note_message(size_t len, pid_t sender)
{
	if (early_bytes > 0) {
		early_bytes -= len;
	} else if (sender == client.pid) {
		is_proven = true;
		setsockopt(client.socket, SOL_SOCKET, SO_PASSCRED, &(int){ 0 }, sizeof(int));
	}
}

static int read_fact(const struct nlattr *attribute, void *data)
{
	struct qp_facts *facts = data;

	switch (mnl_attr_get_type(attribute)) {
	case RDMA_NLDEV_ATTR_RES_LQPN:
		facts->qpn = mnl_attr_get_u32(attribute);
		break;
	case RDMA_NLDEV_ATTR_PORT_INDEX:
		facts->port = mnl_attr_get_u32(attribute);
		break;
	case RDMA_NLDEV_ATTR_RES_PID:
		facts->thread = mnl_attr_get_u32(attribute);
		break;
	case RDMA_NLDEV_ATTR_RES_TYPE:
		facts->type = mnl_attr_get_u8(attribute);
		break;
	}
	return MNL_CB_OK;
}

static int read_facts(const struct nlmsghdr *reply, void *facts)
{
	return mnl_attr_parse(reply, 0, read_fact, facts);
}

/* It stops at the QP whose number is in the facts, and fills those in. */
static int search_table(const struct nlmsghdr *reply, void *data)
{
	const struct nlattr *table, *entry;
	struct qp_facts *wanted = data;

	mnl_attr_for_each(table, reply, 0) {
		if (mnl_attr_get_type(table) != RDMA_NLDEV_ATTR_RES_QP)
			continue;
		mnl_attr_for_each_nested(entry, table) {
			struct qp_facts facts = {};

			mnl_attr_parse_nested(entry, read_fact, &facts);
			if (facts.qpn == wanted->qpn) {
				*wanted = facts;
				return MNL_CB_STOP;
			}
		}
	}
	return MNL_CB_OK;
}

/* Without a @port it goes through all the device's QPs. Returns as mnl_cb_run(). */
static int look_up(struct mnl_socket *netlink, uint32_t device_index, uint8_t port,
		   struct qp_facts *facts)
{
	uint32_t buffer[BUFFER_SIZE / sizeof(uint32_t)];
	struct nlmsghdr *query = mnl_nlmsg_put_header(buffer);
	ssize_t len;
	int result;

	query->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_QP_GET);
	query->nlmsg_flags = NLM_F_REQUEST | (port ? 0 : NLM_F_DUMP);
	mnl_attr_put_u32(query, RDMA_NLDEV_ATTR_DEV_INDEX, device_index);
	if (port) {
		mnl_attr_put_u32(query, RDMA_NLDEV_ATTR_PORT_INDEX, port);
		mnl_attr_put_u32(query, RDMA_NLDEV_ATTR_RES_LQPN, facts->qpn);
	}
	len = mnl_socket_sendto(netlink, query, query->nlmsg_len);
	do {
		if (len >= 0)
			len = mnl_socket_recvfrom(netlink, buffer, sizeof(buffer));
		if (len < 0)
			cut_off(errno, "the daemon cannot ask the kernel whose a QP is: %m");
		result = mnl_cb_run(buffer, len, 0, 0, port ? read_facts : search_table, facts);
	} while (!port && result == MNL_CB_OK);
	return result;
}

bool owner_has_qp(uint32_t device_index, uint8_t port, uint32_t qpn, bool must_be_rc)
{
	static struct mnl_socket *netlink;
	struct qp_facts facts = { qpn };
	char name[16];

	netlink = netlink ?: mnl_socket_open(NETLINK_RDMA);
	if (!netlink)
		return refuse(errno, "the daemon cannot ask the kernel whose a QP is: %m");
	/* A QP in RESET has no port yet, and the kernel gives a single QP only by its port. */
	if (port && look_up(netlink, device_index, port, &facts) < 0 && errno == EAGAIN) {
		look_up(netlink, device_index, 0, &facts);
		/* The rest of the dump is in there. */
		mnl_socket_close(netlink);
		netlink = NULL;
	}
	snprintf(name, sizeof(name), "%u", facts.thread);
	if (is_proven && (!facts.port || facts.port == port) &&
	    (!must_be_rc || facts.type == IBV_QPT_RC) && !faccessat(threads, name, F_OK, 0))
		return true;
	return refuse(EPERM, "QP %u is not %s on the connection's port, made by a living thread of the client's process",
		      qpn, must_be_rc ? "an RC QP" : "one");
}
