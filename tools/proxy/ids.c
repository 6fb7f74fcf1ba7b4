// SPDX-License-Identifier: GPL-2.0
/* The ids of an unmodified program, and what it may do with them. */

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "channel.h"

static void *ids;

bool execute(int fd, struct command *command, void *response)
{
	__u64 *pointer = command_pointer(command), value = pointer ? *pointer : 0;

	if (pointer)
		*pointer = command->header.out ? (uintptr_t)response : (uintptr_t)&value;
	return write(fd, command, command_size(command)) >= 0;
}

bool ask(int fd, uint32_t type, uint32_t id, void *response)
{
	struct command command = command_make(type, id);

	return execute(fd, &command, response);
}

bool migrate(uint32_t id, int from, int to, uint32_t *events_reported)
{
	struct command command = command_make(CMD(MIGRATE_ID), id);

	command.migrate_id.fd = from;
	return execute(to, &command, events_reported);
}

size_t read_event(int fd, struct briefing *briefing)
{
	struct command command;
	int steps, done = 0;
	struct id *id;

	if (!ask(fd, CMD(GET_EVENT), 0, &briefing->event))
		return 0;
	id = node_find(&ids, briefing->event.id);
	if (id && ends_connection(briefing->event.event))
		policy_end_connection(&id->counted);

	steps = steps_after(briefing->event.event);
	if (steps < 0 || !ask(fd, CMD(QUERY_ROUTE), briefing->event.id, &briefing->route))
		return sizeof(briefing->event);
	command = command_make(CMD(INIT_QP_ATTR), briefing->event.id);
	for (; done < steps; done++) {
		command.init_qp_attr.qp_state = IBV_QPS_INIT + done;
		if (!execute(fd, &command, &briefing->attributes[done]))
			break;
	}
	return offsetof(struct briefing, attributes) + done * sizeof(*briefing->attributes);
}

/* The caller has taken a handle for it. */
struct id *id_add(uint32_t number)
{
	return node_add(&ids, number, sizeof(struct id));
}

void id_move(struct id *id, struct channel *channel)
{
	if (id->channel)
		LIST_REMOVE(id, on_channel);
	id->channel = channel;
	if (channel)
		LIST_INSERT_HEAD(&channel->ids, id, on_channel);
}

void id_remove(struct id *id)
{
	if (id->door)
		door_close(id);
	policy_end_connection(&id->counted);
	id_move(id, NULL);
	node_remove(&ids, id);
	free(id);
	return_handle();
}

static int fd_of(const struct id *id)
{
	return id->door ? door_fd(id->door) : id->channel->fd;
}

static bool create(struct channel *channel, struct command *command, union response *response)
{
	struct id *id;

	if (!take_handle())
		return false;
	if (!execute(channel->fd, command, response)) {
		return_handle();
		return false;
	}
	id = id_add(response->create_id.id);
	id->is_datagram = command->create_id.ps == RDMA_PS_UDP;
	id_move(id, channel);
	return true;
}

static bool destroy(struct id *id, struct command *command, union response *response)
{
	if (id->door)
		response->destroy_id.events_reported = door_events_reported(id->door);
	else if (!execute(id->channel->fd, command, response))
		return false;
	id_remove(id);
	return true;
}

static bool change_channel(struct id *id, struct channel *to, uint32_t *events_reported)
{
	struct channel *from = id->channel;

	if (id->door ? !hang_bell(to) : !migrate(id->number, from->fd, to->fd, events_reported))
		return false;
	id_move(id, to);
	if (id->door) {
		*events_reported = door_events_reported(id->door);
		door_follow(id->door, from);
	} else {
		/* The kernel wakes nobody for the events that come along. */
		epoll_ctl(to->watcher, EPOLL_CTL_MOD, to->fd, &(struct epoll_event){ EPOLLIN });
	}
	return true;
}

static bool may_offer(struct id *id, const struct rdma_ucm_conn_param *offer, bool connects)
{
	struct rdma_ucm_query_route_resp route;

	if (!ask(fd_of(id), CMD(QUERY_ROUTE), id->number, &route) ||
	    !(connects ? policy_lets_connect(&route.dst_addr) :
			 policy_lets_listen(&route.src_addr)))
		return false;
	/* A lookup names no QP of its own. */
	if (connects && id->is_datagram)
		return true;
	return owner_has_qp(route.ibdev_index, route.port_num, offer->qp_num, false) &&
	       (id->is_datagram || policy_count_connection(&id->counted, &route.dst_addr));
}

/* The kernel would bind an id so that is not bound yet. For any other that fails. */
static bool may_listen(struct id *id)
{
	struct command bind = command_make(CMD(BIND_IP), id->number);
	struct rdma_ucm_query_route_resp route;

	bind.bind_ip.addr.sin6_family = AF_INET;
	if (!policy_lets_bind(&bind.bind_ip.addr))
		return false;
	execute(fd_of(id), &bind, NULL);
	return ask(fd_of(id), CMD(QUERY_ROUTE), id->number, &route) &&
	       policy_lets_listen(&route.src_addr) && (id->door || door_open(id));
}

static bool may_execute(struct id *id, const struct command *command)
{
	switch (command->header.cmd) {
	case CMD(BIND_IP):
		return policy_lets_bind(&command->bind_ip.addr);
	case CMD(RESOLVE_IP):
		return policy_lets_connect(&command->resolve_ip.dst_addr) &&
		       policy_lets_bind(&command->resolve_ip.src_addr);
	case CMD(LISTEN):
		return may_listen(id);
	case CMD(CONNECT):
		return may_offer(id, &command->connect.conn_param, true);
	case CMD(ACCEPT):
		if (command->accept.conn_param.valid)
			return may_offer(id, &command->accept.conn_param, false);
		/* Without an offer it confirms the peer's, but would answer a lookup unchecked. */
		return !id->is_datagram || refuse(EINVAL, "the answer to a lookup must name a QP");
	default:
		return true;
	}
}

/* This takes any command but GET_EVENT. */
bool id_carry_out(struct channel *channel, struct command *command, union response *response)
{
	uint32_t type = command->header.cmd;
	bool was_counted, done;
	struct id *id;

	if (type == CMD(CREATE_ID))
		return create(channel, command, response);
	id = node_find(&ids, *command_id(command));
	if (!id || !id->channel)
		return refuse(ENOENT, "the client has no id %u", *command_id(command));
	if (type == CMD(DESTROY_ID))
		return destroy(id, command, response);
	if (type == CMD(MIGRATE_ID))
		return change_channel(id, channel, &response->migrate_id.events_reported);
	was_counted = id->counted;
	done = may_execute(id, command) && execute(fd_of(id), command, response);
	if (done ? type == CMD(REJECT) : !was_counted)
		policy_end_connection(&id->counted);
	return done;
}
