// SPDX-License-Identifier: GPL-2.0
/*
 * A listener has an rdma_cm file of its own, its door, where the daemon meets each request first.
 * So one that is refused never makes the program's channel readable, nor counts as an event that
 * librdmacm must acknowledge.
 *
 * A door holds one event. Further requests stay in the kernel, and under its backlog.
 */

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "channel.h"

struct door {
	struct id *listener;
	int fd;
	uint32_t events_reported;
	/* With an event, the door is in its channel's list. */
	size_t size;
	struct briefing briefing;
	struct id *request;

	TAILQ_ENTRY(door) on_channel;
};

/* This epoll file watches the doors that have no event. */
static int all_doors = -1;
static unsigned int nr_doors;

int doors_fd(void)
{
	return nr_doors ? all_doors : -1;
}

int door_fd(const struct door *door)
{
	return door->fd;
}

uint32_t door_events_reported(const struct door *door)
{
	return door->events_reported;
}

/* Only EPOLL_CTL_ADD can fail. */
static bool watch(struct door *door, int operation)
{
	struct epoll_event once = { EPOLLIN | EPOLLONESHOT, { .ptr = door } };

	return !epoll_ctl(all_doors, operation, door->fd, &once);
}

/* To close the file is not enough, since a reader of /proc may hold it for a moment. */
static void door_free(struct door *door)
{
	int error = errno;

	watch(door, EPOLL_CTL_DEL);
	close(door->fd);
	free(door);
	errno = error;
}

bool hang_bell(struct channel *channel)
{
	int bell;

	if (channel->bell >= 0)
		return true;
	bell = eventfd(0, EFD_NONBLOCK);
	if (bell < 0)
		return false;
	if (epoll_ctl(channel->watcher, EPOLL_CTL_ADD, bell, &(struct epoll_event){ EPOLLIN }))
		close(bell);
	else
		channel->bell = bell;
	return channel->bell >= 0;
}

static void line_up(struct door *door, struct channel *channel)
{
	TAILQ_INSERT_TAIL(&channel->doors, door, on_channel);
	eventfd_write(channel->bell, 1);
}

static void leave_line(struct door *door, struct channel *channel)
{
	eventfd_t unused;

	TAILQ_REMOVE(&channel->doors, door, on_channel);
	if (TAILQ_EMPTY(&channel->doors))
		eventfd_read(channel->bell, &unused);
}

bool door_open(struct id *listener)
{
	struct door *door;

	if (all_doors < 0)
		all_doors = epoll_create1(0);
	if (all_doors < 0 || !hang_bell(listener->channel))
		return false;
	door = calloc(1, sizeof(*door));
	if (!door)
		return false;
	door->listener = listener;
	door->fd = open(CM_DEVICE, O_RDWR | O_NONBLOCK);
	if (door->fd < 0 || !watch(door, EPOLL_CTL_ADD) ||
	    !migrate(listener->number, listener->channel->fd, door->fd, &door->events_reported)) {
		door_free(door);
		return false;
	}
	/* The kernel wakes nobody for the events that come along. */
	watch(door, EPOLL_CTL_MOD);
	listener->door = door;
	nr_doors++;
	return true;
}

/* That destroys the listener, and rejects the requests that the client has not been told of. */
void door_close(struct id *listener)
{
	struct rdma_ucm_destroy_id_resp unused;
	struct door *door = listener->door;

	/* The port must be free on return, even if the file is still held. */
	ask(door->fd, CMD(DESTROY_ID), listener->number, &unused);
	if (door->size)
		leave_line(door, listener->channel);
	if (door->request)
		id_remove(door->request);
	door_free(door);
	nr_doors--;
}

/* Its listener has migrated. */
void door_follow(struct door *door, struct channel *from)
{
	if (!door->size)
		return;
	leave_line(door, from);
	line_up(door, door->listener->channel);
}

/* The policy may have changed since the listener began. */
static bool admit(struct door *door)
{
	const struct rdma_ucm_query_route_resp *route = &door->briefing.route;

	if (door->size <= offsetof(struct briefing, attributes) || !take_handle())
		return false;
	door->request = id_add(door->briefing.event.id);
	door->request->is_datagram = door->listener->is_datagram;
	return policy_lets_listen(&route->src_addr) &&
	       (door->request->is_datagram ||
		policy_count_connection(&door->request->counted, &route->dst_addr));
}

/* To destroy a request rejects it. */
static void turn_away(struct door *door)
{
	struct rdma_ucm_destroy_id_resp unused;

	ask(door->fd, CMD(DESTROY_ID), door->briefing.event.id, &unused);
	if (door->request)
		id_remove(door->request);
	door->request = NULL;
	door->size = 0;
}

void serve_door(void)
{
	struct epoll_event ready;
	struct door *door;

	if (epoll_wait(all_doors, &ready, 1, 0) != 1)
		return;
	door = ready.data.ptr;
	door->size = read_event(door->fd, &door->briefing);
	if (door->size && begins_connection(door->briefing.event.event) && !admit(door))
		turn_away(door);
	if (door->size)
		line_up(door, door->listener->channel);
	else
		watch(door, EPOLL_CTL_MOD);
}

size_t door_take_event(struct channel *channel, struct briefing *briefing)
{
	struct door *door = TAILQ_FIRST(&channel->doors);
	uint32_t unused;
	size_t size;

	leave_line(door, channel);
	/* This fails if the device has gone meanwhile. */
	if (door->request && !migrate(door->request->number, door->fd, channel->fd, &unused))
		turn_away(door);
	if (door->request)
		id_move(door->request, channel);
	*briefing = door->briefing;
	size = door->size;
	door->events_reported += !!size;
	door->request = NULL;
	door->size = 0;
	watch(door, EPOLL_CTL_MOD);
	errno = EAGAIN;
	return size;
}
