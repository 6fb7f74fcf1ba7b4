// SPDX-License-Identifier: GPL-2.0
/* Talking to the module. A failure ends the program, saying what to do. */

#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/genetlink.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "ibcm.h"

#define BUFFER_SIZE	32768
#define IDLE_SECONDS	1

static char buffer[BUFFER_SIZE] __attribute__((aligned(8)));
static struct mnl_socket *requests, *feed;
static uint16_t family;
static bool is_confined;
static const char *group_name;
static uint32_t group;
static uint64_t sequence;
static atomic_bool interrupted;

static struct mnl_socket *open_socket(void)
{
	struct mnl_socket *socket = mnl_socket_open2(NETLINK_GENERIC, SOCK_CLOEXEC);

	if (!socket || mnl_socket_bind(socket, 0, MNL_SOCKET_AUTOPID))
		err(EXIT_FAILURE, "cannot open a netlink socket");
	return socket;
}

static void __attribute__((noreturn)) give_up(int error)
{
	if (error == EPERM && !geteuid())
		errx(EXIT_FAILURE, "this needs CAP_NET_ADMIN on the host: run it outside the container");
	if (error == EPERM)
		errx(EXIT_FAILURE, "this needs CAP_NET_ADMIN: run it with sudo");
	if (error == ENOENT && family)
		errx(EXIT_FAILURE, "ib_cm has been unloaded: start again once it is back");
	exit_unless_ours_is_loaded();
	if (error == ENOENT)
		errx(EXIT_FAILURE,
		     "ib_cm does not answer: run this in the host's network namespace, or reload ib_cm if it has just been upgraded");
	if (error == EOPNOTSUPP)
		errx(EXIT_FAILURE, "the ib_cm that is loaded is too old for this: see \"ibcm status\"");
	errx(EXIT_FAILURE, "netlink: %s", strerror(error));
}

static struct nlmsghdr *new_request(uint16_t to, uint8_t command, uint16_t flags)
{
	struct nlmsghdr *header = mnl_nlmsg_put_header(buffer);
	struct genlmsghdr *generic = mnl_nlmsg_put_extra_header(header, sizeof(*generic));

	header->nlmsg_type = to;
	header->nlmsg_flags = NLM_F_REQUEST | flags;
	generic->cmd = command;
	generic->version = IB_CM_NL_VERSION;
	return header;
}

/* libmnl would take a dump that has failed for one that is complete. */
static int check_end(const struct nlmsghdr *header, void *data)
{
	errno = -*(const int *)mnl_nlmsg_get_payload(header);
	return errno ? MNL_CB_ERROR : MNL_CB_STOP;
}

/* Returns 0 or an errno. */
static int exchange(const struct nlmsghdr *request, mnl_cb_t on_message, void *data)
{
	static mnl_cb_t controls[] = { [NLMSG_ERROR] = check_end, [NLMSG_DONE] = check_end };
	int ret = MNL_CB_OK;
	ssize_t size;

	if (mnl_socket_sendto(requests, request, request->nlmsg_len) < 0)
		return errno;
	while (ret == MNL_CB_OK) {
		size = mnl_socket_recvfrom(requests, buffer, sizeof(buffer));
		ret = size < 0 ? MNL_CB_ERROR :
		      mnl_cb_run2(buffer, size, 0, 0, on_message, data, controls,
				  ARRAY_SIZE(controls));
	}
	return ret == MNL_CB_ERROR ? errno : 0;
}

static void read_groups(const struct nlattr *groups)
{
	const struct nlattr *one, *attr;

	mnl_attr_for_each_nested(one, groups) {
		bool wanted = false;
		uint32_t id = 0;

		mnl_attr_for_each_nested(attr, one) {
			if (mnl_attr_get_type(attr) == CTRL_ATTR_MCAST_GRP_ID)
				id = mnl_attr_get_u32(attr);
			else if (mnl_attr_get_type(attr) == CTRL_ATTR_MCAST_GRP_NAME)
				wanted = !strcmp(mnl_attr_get_str(attr), group_name);
		}
		if (wanted)
			group = id;
	}
}

static int read_family(const struct nlmsghdr *header, void *data)
{
	const struct nlattr *attr;

	mnl_attr_for_each(attr, header, sizeof(struct genlmsghdr)) {
		if (mnl_attr_get_type(attr) == CTRL_ATTR_FAMILY_ID)
			family = mnl_attr_get_u16(attr);
		else if (mnl_attr_get_type(attr) == CTRL_ATTR_MCAST_GROUPS && group_name)
			read_groups(attr);
	}
	return MNL_CB_OK;
}

static void find_family(void)
{
	struct nlmsghdr *request;
	int error;

	if (requests)
		return;
	requests = open_socket();
	request = new_request(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, NLM_F_ACK);
	mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, IB_CM_NL_FAMILY);
	error = exchange(request, read_family, NULL);
	if (error)
		give_up(error);
	/* Without a group this starts nothing, and only the error differs. */
	is_confined = exchange(new_request(family, IB_CM_NL_CMD_WATCH, NLM_F_ACK), NULL, NULL) == EPERM;
}

/* Any other reader has only the connections and failures of its own network namespace. */
bool sees_all(void)
{
	find_family();
	return !is_confined;
}

/* An empty answer would seem to say that there is no such connection. */
static void refuse_filters_on_the_hidden(void)
{
	const struct filter *filter = &options.filter;

	if (sees_all())
		return;
	if (filter->cgroup || filter->wants_host || (filter->netns && filter->netns != own_netns()))
		give_up(EPERM);
	/* This ends the program if ids are hidden. */
	if (filter->has_id)
		json_object_put(get_connection(filter->id));
}

static int store(const struct nlmsghdr *header, void *messages)
{
	if (!fwrite(header, NLMSG_ALIGN(header->nlmsg_len), 1, messages))
		errx(EXIT_FAILURE, "out of memory");
	return MNL_CB_OK;
}

static void pass_on(const struct nlmsghdr *header, receiver *receive, void *context)
{
	json_object *object = message_to_object(header);

	if (passes_filter(object))
		receive(object, context);
	json_object_put(object);
}

/*
 * Gives @receive all that pass the filter. It may block on its output, and an
 * unfinished dump keeps the module loaded, so the whole dump is read first.
 */
void dump(uint8_t command, receiver *receive, void *context)
{
	const struct nlmsghdr *header;
	FILE *messages;
	char *stored;
	size_t size;
	int error;

	refuse_filters_on_the_hidden();
	messages = open_memstream(&stored, &size);
	if (!messages)
		errx(EXIT_FAILURE, "out of memory");
	error = exchange(new_request(family, command, NLM_F_DUMP), store, messages);
	if (error)
		give_up(error);
	if (fclose(messages) || !stored)
		errx(EXIT_FAILURE, "out of memory");
	for (size_t at = 0; at < size; at += NLMSG_ALIGN(header->nlmsg_len)) {
		header = (const void *)(stored + at);
		pass_on(header, receive, context);
	}
	free(stored);
}

static int keep(const struct nlmsghdr *header, void *data)
{
	*(json_object **)data = message_to_object(header);
	return MNL_CB_OK;
}

/* Returns NULL if there is no such id. */
json_object *get_connection(uint32_t id)
{
	json_object *connection = NULL;
	struct nlmsghdr *request;
	int error;

	find_family();
	request = new_request(family, IB_CM_NL_CMD_GET_CONNECTION, NLM_F_ACK);
	mnl_attr_put_u32(request, IB_CM_NL_A_ID, id);
	error = exchange(request, keep, &connection);
	if (error && error != ENOENT)
		give_up(error);
	return connection;
}

/* Returns 0, or an errno that concerns this connection alone. */
int close_connection(uint32_t id, uint32_t remote_id)
{
	struct nlmsghdr *request;
	int error;

	find_family();
	request = new_request(family, IB_CM_NL_CMD_CLOSE, NLM_F_ACK);
	mnl_attr_put_u32(request, IB_CM_NL_A_ID, id);
	mnl_attr_put_u32(request, IB_CM_NL_A_REMOTE_ID, remote_id);
	error = exchange(request, NULL, NULL);
	if (error == EPERM || error == ENOENT || error == EOPNOTSUPP)
		give_up(error);
	return error;
}

/* All up to the number in @latest has been sent by now. Returns 0 or an errno. */
static int ask_for_feed(uint64_t *latest)
{
	struct nlmsghdr *request = new_request(family, IB_CM_NL_CMD_WATCH, NLM_F_ACK);
	json_object *answer = NULL;
	int error;

	mnl_attr_put_strz(request, IB_CM_NL_A_GROUP, group_name);
	error = exchange(request, keep, &answer);
	*latest = number(answer, "sequence");
	json_object_put(answer);
	return error;
}

static void interrupt(int signal)
{
	interrupted = true;
}

/* A second signal ends the program at once. */
void catch_interrupts(void)
{
	struct sigaction action = { .sa_handler = interrupt, .sa_flags = SA_RESTART | SA_RESETHAND };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

bool is_interrupted(void)
{
	return interrupted;
}

/* What happens from now on is for follow(), or counts as missed. */
void join(const char *name)
{
	/* The kernel doubles it. */
	int size = options.buffer_kib * 512, on = 1, error;

	group_name = name;
	find_family();
	feed = open_socket();
	/* The numbers tell more than ENOBUFS would. */
	if (mnl_socket_setsockopt(feed, NETLINK_NO_ENOBUFS, &on, sizeof(on)) ||
	    setsockopt(mnl_socket_get_fd(feed), SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) ||
	    mnl_socket_setsockopt(feed, NETLINK_ADD_MEMBERSHIP, &group, sizeof(group)))
		give_up(errno);
	error = ask_for_feed(&sequence);
	if (error)
		give_up(error);
	catch_interrupts();
}

struct follower {
	receiver *receive;
	void *context;
	void (*note_gap)(uint64_t missed);
	struct tally tally;
};

static bool has_enough(const struct follower *follower)
{
	return options.count && follower->tally.shown >= options.count;
}

static void skip_to(struct follower *follower, uint64_t last)
{
	if (last <= sequence || has_enough(follower))
		return;
	follower->tally.missed += last - sequence;
	follower->note_gap(last - sequence);
	sequence = last;
}

static int take_next(const struct nlmsghdr *header, void *data)
{
	json_object *object = message_to_object(header);
	uint64_t its = number(object, "sequence");
	struct follower *follower = data;

	/* Earlier ones were for those who had joined before us. */
	if (its > sequence) {
		skip_to(follower, its - 1);
		sequence = its;
		if (passes_filter(object)) {
			follower->receive(object, follower->context);
			follower->tally.shown++;
		}
	}
	json_object_put(object);
	return MNL_CB_OK;
}

/* Returns false if there was none. */
static bool read_one(struct follower *follower)
{
	ssize_t size = recv(mnl_socket_get_fd(feed), buffer, sizeof(buffer), MSG_DONTWAIT);

	if (size < 0 && errno != EAGAIN)
		give_up(errno);
	return size > 0 && mnl_cb_run(buffer, size, 0, 0, take_next, follower) >= 0;
}

/* A gap at the end has no later number to show it. Returns 0 or an errno. */
static int catch_up(struct follower *follower)
{
	uint64_t latest;
	int error = ask_for_feed(&latest);

	while ((error || sequence < latest) && !has_enough(follower) && read_one(follower))
		;
	skip_to(follower, latest);
	return error;
}

/* Runs until a signal, or until enough have passed the filter. */
struct tally follow(receiver *receive, void (*note_gap)(uint64_t missed), void *context)
{
	struct follower follower = { receive, context, note_gap };
	struct pollfd readable = { mnl_socket_get_fd(feed), POLLIN };
	int error = 0;

	while (!interrupted && !error && !has_enough(&follower)) {
		if (read_one(&follower))
			continue;
		if (fflush(NULL))
			err(EXIT_FAILURE, "cannot write");
		if (!poll(&readable, 1, IDLE_SECONDS * 1000))
			error = catch_up(&follower);
	}
	error = error ?: catch_up(&follower);
	if (error) {
		fflush(NULL);
		give_up(error);
	}
	return follower.tally;
}
