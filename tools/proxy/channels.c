// SPDX-License-Identifier: GPL-2.0
/*
 * The event channels of an unmodified program. Its librdmacm's commands are checked, and then
 * written to a channel of ours.
 *
 * The program polls an epoll file that watches our channel. It must never hold the channel
 * itself, since it could open the device again through /proc/self/fd.
 */

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "command.h"
#include "daemon.h"

struct channel {
	uint32_t handle;
	int fd, watcher;
	LIST_HEAD(, id) ids;
};

/* An id of the kernel's that the client has been told of */
struct id {
	uint32_t number;
	struct channel *channel;
	bool is_datagram;
	bool counted;		/* as a connection */

	LIST_ENTRY(id) on_channel;
};

static void *channels, *ids;

/* This and most below return false with errno set. */
static bool execute(const struct channel *channel, struct command *command, void *response)
{
	__u64 *pointer = command_pointer(command), value = pointer ? *pointer : 0;

	if (pointer)
		*pointer = command->header.out ? (uintptr_t)response : (uintptr_t)&value;
	return write(channel->fd, command, command_size(command)) >= 0;
}

static bool ask(const struct channel *channel, uint32_t type, uint32_t id, void *response)
{
	struct command command = command_make(type, id);

	return execute(channel, &command, response);
}

static bool watch(const struct channel *channel, int operation)
{
	return !epoll_ctl(channel->watcher, operation, channel->fd, &(struct epoll_event){ EPOLLIN });
}

static void move_id(struct id *id, struct channel *channel)
{
	if (id->channel)
		LIST_REMOVE(id, on_channel);
	id->channel = channel;
	if (channel)
		LIST_INSERT_HEAD(&channel->ids, id, on_channel);
}

static struct id *add_id(struct channel *channel, uint32_t number)
{
	struct id *id = node_add(&ids, number, sizeof(*id));

	move_id(id, channel);
	return id;
}

static void remove_id(struct id *id)
{
	policy_end_connection(&id->counted);
	move_id(id, NULL);
	node_remove(&ids, id);
	free(id);
	return_handle();
}

static bool create_id(struct channel *channel, struct command *command, union response *response)
{
	if (!take_handle())
		return false;
	if (!execute(channel, command, response)) {
		return_handle();
		return false;
	}
	add_id(channel, response->create_id.id)->is_datagram = command->create_id.ps == RDMA_PS_UDP;
	return true;
}

/* Returns how much of the briefing there is. */
static size_t brief(const struct channel *channel, struct briefing *briefing)
{
	struct command command = command_make(CMD(INIT_QP_ATTR), briefing->event.id);
	int steps = steps_after(briefing->event.event), done = 0;

	if (steps < 0 || !ask(channel, CMD(QUERY_ROUTE), briefing->event.id, &briefing->route))
		return sizeof(briefing->event);
	for (; done < steps; done++) {
		command.init_qp_attr.qp_state = IBV_QPS_INIT + done;
		if (!execute(channel, &command, &briefing->attributes[done]))
			break;
	}
	return offsetof(struct briefing, attributes) + done * sizeof(*briefing->attributes);
}

/* The policy may have changed since the listener began. */
static bool admit(struct channel *channel, const struct briefing *request, size_t size)
{
	struct id *id;

	if (size <= offsetof(struct briefing, attributes) || !take_handle())
		return false;
	id = add_id(channel, request->event.id);
	/* The event does not tell a lookup from a connection, but only the former has a Q_Key. */
	id->is_datagram = request->attributes->qp_attr_mask & IBV_QP_QKEY;
	if (policy_lets_listen(&request->route.src_addr) &&
	    (id->is_datagram || policy_count_connection(&id->counted, &request->route.dst_addr)))
		return true;
	remove_id(id);
	return false;
}

static bool get_event(struct channel *channel, struct briefing *briefing, uint16_t *size)
{
	const struct rdma_ucm_event_resp *event = &briefing->event;
	struct rdma_ucm_destroy_id_resp unused;
	struct id *id;

	static_assert(sizeof(*briefing) <= MAX_PAYLOAD, "a briefing fits a message");
	if (!ask(channel, CMD(GET_EVENT), 0, &briefing->event))
		return false;
	*size = brief(channel, briefing);
	/* The client hears nothing of a request that is refused. To destroy it rejects it. */
	if (begins_connection(event->event) && !admit(channel, briefing, *size)) {
		ask(channel, CMD(DESTROY_ID), event->id, &unused);
		return refuse(EAGAIN, "%s", "");
	}
	id = node_find(&ids, event->id);
	if (id && ends_connection(event->event))
		policy_end_connection(&id->counted);
	return true;
}

static bool may_offer(struct id *id, const struct rdma_ucm_conn_param *offer, bool connects)
{
	union response response;
	const struct rdma_ucm_query_route_resp *route = &response.query_route;

	if (!ask(id->channel, CMD(QUERY_ROUTE), id->number, &response) ||
	    (connects && !policy_lets_connect(&route->dst_addr)))
		return false;
	/* A lookup names no QP of its own. */
	if (connects && id->is_datagram)
		return true;
	return owner_has_qp(route->ibdev_index, route->port_num, offer->qp_num,
			    id->is_datagram ? IBV_QPT_UD : IBV_QPT_RC) &&
	       (id->is_datagram || policy_count_connection(&id->counted, &route->dst_addr));
}

/* An id that is not bound yet has no address and no port, which counts as any. */
static bool may_listen(const struct id *id)
{
	union response response;

	return ask(id->channel, CMD(QUERY_ROUTE), id->number, &response) &&
	       policy_lets_listen(&response.query_route.src_addr);
}

static bool may_execute(struct id *id, struct command *command)
{
	switch (command->header.cmd) {
	case CMD(BIND_IP):
		return policy_lets_bind(&command->bind_ip.addr);
	case CMD(RESOLVE_IP):
		return policy_lets_bind(&command->resolve_ip.src_addr) &&
		       policy_lets_connect(&command->resolve_ip.dst_addr);
	case CMD(LISTEN):
		return may_listen(id);
	case CMD(CONNECT):
		return may_offer(id, &command->connect.conn_param, true);
	case CMD(ACCEPT):
		/* Without an offer it confirms the peer's. */
		return !command->accept.conn_param.valid ||
		       may_offer(id, &command->accept.conn_param, false);
	case CMD(MIGRATE_ID):
		command->migrate_id.fd = id->channel->fd;
		return true;
	default:
		return true;
	}
}

static bool carry_out(struct channel *channel, struct command *command, union response *response)
{
	uint32_t type = command->header.cmd;
	bool was_counted;
	struct id *id;

	if (type == CMD(CREATE_ID))
		return create_id(channel, command, response);
	id = node_find(&ids, *command_id(command));
	if (!id)
		return refuse(ENOENT, "the client has no id %u", *command_id(command));
	was_counted = id->counted;
	if (!may_execute(id, command) || !execute(channel, command, response)) {
		if (!was_counted)
			policy_end_connection(&id->counted);
		return false;
	}
	if (type == CMD(DESTROY_ID)) {
		remove_id(id);
	} else if (type == CMD(MIGRATE_ID)) {
		move_id(id, channel);
		/* The kernel wakes nobody for the events that come along. */
		watch(channel, EPOLL_CTL_MOD);
	} else if (type == CMD(REJECT)) {
		policy_end_connection(&id->counted);
	}
	return true;
}

static bool run_command(struct channel *channel, const struct message *request,
			struct message *answer)
{
	static union response response;
	struct command command;
	const char *fault = command_read(&command, request->payload, request->payload_len);

	if (fault)
		return refuse(errno, "%s", fault);
	answer->payload = &response;
	if (command.header.cmd == CMD(GET_EVENT))
		return get_event(channel, &response.briefing, &answer->payload_len);
	answer->payload_len = command.header.out;
	return carry_out(channel, &command, &response);
}

static void close_channel(struct channel *channel)
{
	close(channel->fd);
	close(channel->watcher);
	while (!LIST_EMPTY(&channel->ids))
		remove_id(LIST_FIRST(&channel->ids));
	node_remove(&channels, channel);
	free(channel);
	return_handle();
}

/* librdmacm compares the device's numbers with those that the kernel has told it. */
static bool open_channel(uint32_t handle, int watcher, struct message *answer)
{
	struct channel *channel;
	struct stat device;

	if (!take_handle())
		return false;
	channel = node_add(&channels, handle, sizeof(*channel));
	channel->fd = open(CM_DEVICE, O_RDWR | O_NONBLOCK);
	channel->watcher = channel->fd < 0 ? -1 : dup(watcher);
	if (channel->watcher < 0 || fstat(channel->fd, &device) || !watch(channel, EPOLL_CTL_ADD)) {
		int error = errno;

		close_channel(channel);
		return refuse(error, "cannot open a channel: %s", strerror(error));
	}
	answer->major = major(device.st_rdev);
	answer->minor = minor(device.st_rdev);
	answer->is.type = CHANNEL_OPENED;
	return true;
}

bool has_channels(void)
{
	return channels;
}

/* Each request has one answer. A failure has no text if it is the kernel's. */
void serve_channel(const struct message *request, int fd)
{
	uint32_t handle = request->is.handle;
	struct channel *channel = node_find(&channels, handle);
	struct message answer = { .is = { DONE, handle } };
	bool done = true;

	*refusal = '\0';
	if (request->is.type == OPEN_CHANNEL)
		done = channel ? refuse(EEXIST, "channel %u is open already", handle) :
				 open_channel(handle, fd, &answer);
	else if (!channel)
		done = refuse(EBADF, "there is no channel %u", handle);
	else if (request->is.type == COMMAND)
		done = run_command(channel, request, &answer);
	else
		close_channel(channel);
	if (done)
		tell(&answer);
	else
		tell_failure(handle, errno, "%s", refusal);
}
