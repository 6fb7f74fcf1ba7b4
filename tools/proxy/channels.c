// SPDX-License-Identifier: GPL-2.0
/*
 * The event channels of an unmodified program.
 *
 * It polls an epoll file that watches our channel. It must never hold the channel itself, since
 * it could open the device again through /proc/self/fd.
 */

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "channel.h"

static_assert(sizeof(union response) <= MAX_PAYLOAD, "each response fits a message");

static void *channels;

/* Requests and other events take turns, so that neither kind starves the other. */
static size_t get_event(struct channel *channel, struct briefing *briefing)
{
	bool has_door = !TAILQ_EMPTY(&channel->doors);
	size_t size = has_door && channel->is_doors_turn ? 0 : read_event(channel->fd, briefing);

	channel->is_doors_turn = size;
	return size || !has_door ? size : door_take_event(channel, briefing);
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
	if (command.header.cmd == CMD(GET_EVENT)) {
		answer->payload_len = get_event(channel, &response.briefing);
		return answer->payload_len;
	}
	answer->payload_len = command.header.out;
	return id_carry_out(channel, &command, &response);
}

static void close_channel(struct channel *channel)
{
	while (!LIST_EMPTY(&channel->ids))
		id_remove(LIST_FIRST(&channel->ids));
	close(channel->fd);
	close(channel->bell);
	close(channel->watcher);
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
	TAILQ_INIT(&channel->doors);
	channel->bell = -1;
	channel->fd = open(CM_DEVICE, O_RDWR | O_NONBLOCK);
	channel->watcher = channel->fd < 0 ? -1 : dup(watcher);
	if (channel->watcher < 0 || fstat(channel->fd, &device) ||
	    epoll_ctl(watcher, EPOLL_CTL_ADD, channel->fd, &(struct epoll_event){ EPOLLIN })) {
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
