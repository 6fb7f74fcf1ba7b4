// SPDX-License-Identifier: GPL-2.0
/* The steps that change the network. Starting ip(8) would cost more than a scenario. */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <net/if.h>
#include <netinet/ether.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <rdma/rdma_netlink.h>

#include "player.h"

#define CREATE	(NLM_F_CREATE | NLM_F_EXCL)

static char buffer[8192];

static struct nlmsghdr *begin(int type, int flags)
{
	struct nlmsghdr *msg = mnl_nlmsg_put_header(buffer);

	msg->nlmsg_type = type;
	msg->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	return msg;
}

static long ask(int bus, struct nlmsghdr *msg, mnl_cb_t on_reply, void *data)
{
	struct mnl_socket *socket = mnl_socket_open(bus);
	ssize_t length;
	long result;

	if (!socket || mnl_socket_sendto(socket, msg, msg->nlmsg_len) < 0)
		err(1, "netlink");
	do {
		length = mnl_socket_recvfrom(socket, buffer, sizeof(buffer));
		if (length < 0)
			err(1, "netlink");
		result = mnl_cb_run(buffer, length, 0, 0, on_reply, data);
	} while (result > 0);
	if (result)
		result = -errno;
	mnl_socket_close(socket);
	return result;
}

static long route_netlink(struct nlmsghdr *msg)
{
	return ask(NETLINK_ROUTE, msg, NULL, NULL);
}

static struct nlmsghdr *begin_link(int type, int flags, const char *name)
{
	struct nlmsghdr *msg = begin(type, flags);

	mnl_nlmsg_put_extra_header(msg, sizeof(struct ifinfomsg));
	mnl_attr_put_strz(msg, IFLA_IFNAME, name);
	return msg;
}

/* link-add NAME KIND MAC */
static long link_add(char **words)
{
	struct nlmsghdr *msg = begin_link(RTM_NEWLINK, CREATE, words[0]);
	struct ether_addr *mac = ether_aton(words[2]);
	struct nlattr *info;

	if (!mac)
		errx(1, "'%s' is no MAC address", words[2]);
	mnl_attr_put(msg, IFLA_ADDRESS, sizeof(*mac), mac);
	info = mnl_attr_nest_start(msg, IFLA_LINKINFO);
	mnl_attr_put_strz(msg, IFLA_INFO_KIND, words[1]);
	mnl_attr_nest_end(msg, info);
	return route_netlink(msg);
}

/* vlan-add NAME PARENT ID */
static long vlan_add(char **words)
{
	struct nlmsghdr *msg = begin_link(RTM_NEWLINK, CREATE, words[0]);
	struct nlattr *info, *data;

	mnl_attr_put_u32(msg, IFLA_LINK, if_nametoindex(words[1]));
	info = mnl_attr_nest_start(msg, IFLA_LINKINFO);
	mnl_attr_put_strz(msg, IFLA_INFO_KIND, "vlan");
	data = mnl_attr_nest_start(msg, IFLA_INFO_DATA);
	mnl_attr_put_u16(msg, IFLA_VLAN_ID, number(words[2]));
	mnl_attr_nest_end(msg, data);
	mnl_attr_nest_end(msg, info);
	return route_netlink(msg);
}

/* link-del NAME */
static long link_del(char **words)
{
	return route_netlink(begin_link(RTM_DELLINK, 0, words[0]));
}

/* link-up NAME 1|0 */
static long link_up(char **words)
{
	struct nlmsghdr *msg = begin_link(RTM_SETLINK, 0, words[0]);
	struct ifinfomsg *link = mnl_nlmsg_get_payload(msg);

	link->ifi_change = IFF_UP;
	link->ifi_flags = number(words[1]) ? IFF_UP : 0;
	return route_netlink(msg);
}

/* carrier NAME 1|0 */
static long carrier(char **words)
{
	struct nlmsghdr *msg = begin_link(RTM_SETLINK, 0, words[0]);

	mnl_attr_put_u8(msg, IFLA_CARRIER, number(words[1]));
	return route_netlink(msg);
}

/* master NAME [BOND] */
static long master(char **words)
{
	struct nlmsghdr *msg = begin_link(RTM_SETLINK, 0, words[0]);

	mnl_attr_put_u32(msg, IFLA_MASTER, words[1] ? if_nametoindex(words[1]) : 0);
	return route_netlink(msg);
}

/* probe-delay NAME SECONDS: how long ARP uses a stale entry before it asks again */
static long probe_delay(char **words)
{
	char path[128];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/sys/net/ipv4/neigh/%s/delay_first_probe_time", words[0]);
	file = fopen(path, "w");
	if (!file || fputs(words[1], file) < 0 || fclose(file))
		err(1, "%s", path);
	return 0;
}

static int own_namespace(void)
{
	int fd = open("/proc/self/ns/net", O_RDONLY);

	if (fd < 0)
		err(1, "network namespace");
	return fd;
}

/*
 * exile NAME: moves the interface to a new namespace, and lets go of that. The
 * kernel then destroys both, in the background.
 */
static long exile(char **words)
{
	struct nlmsghdr *msg = begin_link(RTM_SETLINK, 0, words[0]);
	int home = own_namespace(), abroad;
	long result;

	if (unshare(CLONE_NEWNET))
		err(1, "unshare");
	abroad = own_namespace();
	if (setns(home, CLONE_NEWNET))
		err(1, "setns");
	mnl_attr_put_u32(msg, IFLA_NET_NS_FD, abroad);
	result = route_netlink(msg);
	close(abroad);
	close(home);
	return result;
}

static long change_address(int type, int flags, char **words)
{
	struct nlmsghdr *msg = begin(type, flags);
	struct ifaddrmsg *ifa = mnl_nlmsg_put_extra_header(msg, sizeof(*ifa));

	ifa->ifa_family = AF_INET;
	ifa->ifa_prefixlen = 16;
	ifa->ifa_index = if_nametoindex(words[0]);
	mnl_attr_put_u32(msg, IFA_LOCAL, address(words[1]).s_addr);
	return route_netlink(msg);
}

/* addr-add NAME ADDRESS, which is in a /16 */
static long addr_add(char **words)
{
	return change_address(RTM_NEWADDR, CREATE, words);
}

/* addr-del NAME ADDRESS */
static long addr_del(char **words)
{
	return change_address(RTM_DELADDR, 0, words);
}

/* route NAME ADDRESS GATEWAY */
static long route(char **words)
{
	struct nlmsghdr *msg = begin(RTM_NEWROUTE, CREATE);
	struct rtmsg *rt = mnl_nlmsg_put_extra_header(msg, sizeof(*rt));

	rt->rtm_family = AF_INET;
	rt->rtm_dst_len = 32;
	rt->rtm_table = RT_TABLE_MAIN;
	rt->rtm_protocol = RTPROT_STATIC;
	rt->rtm_type = RTN_UNICAST;
	mnl_attr_put_u32(msg, RTA_DST, address(words[1]).s_addr);
	mnl_attr_put_u32(msg, RTA_GATEWAY, address(words[2]).s_addr);
	mnl_attr_put_u32(msg, RTA_OIF, if_nametoindex(words[0]));
	return route_netlink(msg);
}

static struct nlmsghdr *begin_rdma(int command, int flags)
{
	return begin(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), flags);
}

/* rxe-add DEVICE INTERFACE */
static long rxe_add(char **words)
{
	struct nlmsghdr *msg = begin_rdma(RDMA_NLDEV_CMD_NEWLINK, 0);

	mnl_attr_put_strz(msg, RDMA_NLDEV_ATTR_DEV_NAME, words[0]);
	mnl_attr_put_strz(msg, RDMA_NLDEV_ATTR_LINK_TYPE, "rxe");
	mnl_attr_put_strz(msg, RDMA_NLDEV_ATTR_NDEV_NAME, words[1]);
	return ask(NETLINK_RDMA, msg, NULL, NULL);
}

struct search {
	const char *name;
	long index;
};

static int match_device(const struct nlmsghdr *msg, void *data)
{
	struct search *search = data;
	const struct nlattr *attr;
	long index = -ENODEV;

	mnl_attr_for_each(attr, msg, 0) {
		if (mnl_attr_get_type(attr) == RDMA_NLDEV_ATTR_DEV_INDEX)
			index = mnl_attr_get_u32(attr);
		if (mnl_attr_get_type(attr) == RDMA_NLDEV_ATTR_DEV_NAME &&
		    !strcmp(mnl_attr_get_str(attr), search->name))
			search->index = index;
	}
	return MNL_CB_OK;
}

/* rxe-del DEVICE */
static long rxe_del(char **words)
{
	struct search search = { words[0], -ENODEV };
	struct nlmsghdr *msg = begin_rdma(RDMA_NLDEV_CMD_GET, NLM_F_DUMP);
	long result = ask(NETLINK_RDMA, msg, match_device, &search);

	if (result || search.index < 0)
		return result ?: search.index;
	msg = begin_rdma(RDMA_NLDEV_CMD_DELLINK, 0);
	mnl_attr_put_u32(msg, RDMA_NLDEV_ATTR_DEV_INDEX, search.index);
	/*
	 * rdma_cm wakes the remover just before it drops its last GID entry. With any CM,
	 * a kernel that lets the remover preempt it there then frees the table too soon.
	 */
	take_priority(false);
	result = ask(NETLINK_RDMA, msg, NULL, NULL);
	take_priority(true);
	return result;
}

/* await-removal DEVICE: returns once the kernel has removed it in the background. */
static long await_removal(char **words)
{
	long deadline = now() + 600 * MILLION;
	char path[128];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s", words[0]);
	while (!access(path, F_OK)) {
		if (now() > deadline)
			return -ETIMEDOUT;
		usleep(50000);
	}
	return 0;
}

const struct step network_steps[] = {
	{ "link-add", 3, link_add },
	{ "vlan-add", 3, vlan_add },
	{ "link-del", 1, link_del },
	{ "link-up", 2, link_up },
	{ "carrier", 2, carrier },
	{ "master", 1, master },
	{ "probe-delay", 2, probe_delay },
	{ "exile", 1, exile },
	{ "addr-add", 2, addr_add },
	{ "addr-del", 2, addr_del },
	{ "route", 3, route },
	{ "rxe-add", 2, rxe_add },
	{ "rxe-del", 1, rxe_del },
	{ "await-removal", 1, await_removal },
	{}
};
