// SPDX-License-Identifier: GPL-2.0
/* One client's socket. When this process ends, the kernel ends all its connections. */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "link.h"

/* It is doubled for the last words to a client that has let it fill up. */
#define SEND_BUFFER	65536
/* Enough for a client to release every handle, and more, before it reads */
#define QUEUED_A_HANDLE	4

struct outgoing {
	STAILQ_ENTRY(outgoing) link;
	size_t len;
	uint8_t bytes[];
};

/* What the socket has had no room for, and by when the client must make some */
static STAILQ_HEAD(, outgoing) queue = STAILQ_HEAD_INITIALIZER(queue);
static unsigned int nr_queued;
static long long deadline_ms;

static int client_process;
static unsigned int version;

char refusal[IBCM_PROXY_MAX_TEXT];

static void set_send_buffer(int size)
{
	setsockopt(client.socket, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
}

void session_turn_away(int error, const char *why)
{
	struct message message = { .is = { IBCM_PROXY_FAILED, .status = error } };
	uint8_t bytes[MAX_MESSAGE];

	snprintf(message.is.text, sizeof(message.is.text), "%s", why);
	set_send_buffer(2 * SEND_BUFFER);
	send(client.socket, bytes, wire_encode(&message, version, bytes), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void cut_off(int error, const char *format, ...)
{
	char why[IBCM_PROXY_MAX_TEXT];
	va_list args;

	va_start(args, format);
	vsnprintf(why, sizeof(why), format, args);
	va_end(args);
	session_turn_away(error, why);
	errx(EXIT_FAILURE, "process %d of user %u is cut off: %s", client.pid, client.uid, why);
}

bool refuse(int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(refusal, sizeof(refusal), format, args);
	va_end(args);
	errno = error;
	return false;
}

static long long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static void flush(void)
{
	struct outgoing *first;

	while ((first = STAILQ_FIRST(&queue))) {
		if (send(client.socket, first->bytes, first->len, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) {
			if (errno == EPIPE || errno == ECONNRESET)
				exit(EXIT_SUCCESS);
			if (errno != EAGAIN)
				cut_off(errno, "the daemon cannot send: %m");
			deadline_ms = deadline_ms ?: now_ms() + 1000LL * options.timeout_s;
			return;
		}
		STAILQ_REMOVE_HEAD(&queue, link);
		free(first);
		nr_queued--;
		deadline_ms = 0;
	}
}

void tell(const struct message *message)
{
	uint8_t bytes[MAX_MESSAGE];
	size_t len = wire_encode(message, version, bytes);
	struct outgoing *item = malloc(sizeof(*item) + len);

	if (!item)
		cut_off(ENOMEM, "the daemon is out of memory");
	item->len = len;
	memcpy(item->bytes, bytes, len);
	STAILQ_INSERT_TAIL(&queue, item, link);
	nr_queued++;
	flush();
}

void tell_failure(uint32_t handle, int error, const char *format, ...)
{
	struct message message = { .is = { IBCM_PROXY_FAILED, handle, .status = error } };
	va_list args;

	va_start(args, format);
	vsnprintf(message.is.text, sizeof(message.is.text), format, args);
	va_end(args);
	tell(&message);
}

/* Returns the first file that has come with the packet, or -1. */
static int read_control(struct msghdr *packet, pid_t *sender)
{
	int first = -1;

	for (struct cmsghdr *part = CMSG_FIRSTHDR(packet); part; part = CMSG_NXTHDR(packet, part)) {
		const int *fds = (int *)CMSG_DATA(part);

		if (part->cmsg_type == SCM_CREDENTIALS)
			*sender = ((struct ucred *)CMSG_DATA(part))->pid;
		if (part->cmsg_type != SCM_RIGHTS)
			continue;
		for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(*fds)) <= part->cmsg_len; i++) {
			if (first < 0)
				first = fds[i];
			else
				close(fds[i]);
		}
	}
	return first;
}

/* Returns as read_control(). The message's payload lasts until the next call. */
static int receive(struct message *message)
{
	static uint8_t bytes[MAX_MESSAGE];
	union {
		struct cmsghdr aligned;
		char space[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
	} control;
	struct msghdr packet = {
		.msg_iov = &(struct iovec){ bytes, sizeof(bytes) }, .msg_iovlen = 1,
		.msg_control = &control, .msg_controllen = sizeof(control),
	};
	ssize_t len = TEMP_FAILURE_RETRY(recvmsg(client.socket, &packet, MSG_TRUNC));
	const char *fault;
	pid_t sender = 0;
	int fd;

	if (len < 0 && errno == EAGAIN)
		cut_off(ETIMEDOUT, "the client has not said hello within %u s", options.timeout_s);
	if (len < 0 || (!len && poll(&(struct pollfd){ client.socket, POLLRDHUP }, 1, 0)))
		exit(EXIT_SUCCESS);
	fd = read_control(&packet, &sender);
	owner_note_message(len, sender);
	fault = wire_decode(message, version, bytes, len);
	if (fault)
		cut_off(EBADMSG, "%s", fault);
	return fd;
}

static void serve_message(void)
{
	struct message request;
	int fd = receive(&request);

	if (request.is.type < RESOLVE || request.is.type > COMMAND)
		cut_off(EBADMSG, "message %#x is not a request", request.is.type);
	if (!request.is.handle)
		cut_off(EINVAL, "0 is not a handle");
	if (request.is.type >= OPEN_CHANNEL)
		serve_channel(&request, fd);
	else
		serve_request(&request);
	if (fd >= 0)
		close(fd);
}

static void greet(void)
{
	struct timeval limit = { .tv_sec = options.timeout_s };
	char why[IBCM_PROXY_MAX_TEXT];
	struct message hello;
	unsigned int agreed;

	set_send_buffer(SEND_BUFFER);
	if (setsockopt(client.socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)))
		cut_off(errno, "the daemon cannot set up the socket: %m");
	client_process = syscall(SYS_pidfd_open, client.pid, 0);
	if (client_process < 0 || owner_init())
		cut_off(errno, "the daemon cannot tell who the client is: %m");
	close(receive(&hello));
	if (hello.is.type != HELLO)
		cut_off(EBADMSG, "the first message must be HELLO");
	agreed = wire_agree(&hello, &options.hello, why);
	channel = agreed ? rdma_create_event_channel() : NULL;
	if (agreed && (!channel || fcntl(channel->fd, F_SETFL, O_NONBLOCK)))
		cut_off(errno, "the daemon cannot open rdma_cm: %m");
	tell(&options.hello);
	if (!agreed)
		cut_off(EPROTONOSUPPORT, "%s", why);
	version = agreed;
	setsockopt(client.socket, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){}, sizeof(limit));
}

/*
 * Events stay in the kernel while the socket is full, but requests are still read:
 * a client may make many before it looks at any event.
 */
static void serve_what_comes(void)
{
	bool has_room = nr_queued < QUEUED_A_HANDLE * options.max_handles;
	struct pollfd fds[] = {
		{ client.socket, (has_room ? POLLIN : 0) | (nr_queued ? POLLOUT : 0) },
		{ channel->fd, nr_queued ? 0 : POLLIN },
		/* A child may keep the socket open. */
		{ client_process, POLLIN },
		{ doors_fd(), POLLIN },
	};
	long long left = deadline_ms - now_ms();

	if (nr_queued && left <= 0)
		cut_off(ETIMEDOUT, "the client has not taken its events for %u s", options.timeout_s);
	if (poll(fds, 4, nr_queued ? left : -1) < 0 && errno != EINTR)
		cut_off(errno, "poll: %m");
	if (fds[2].revents)
		exit(EXIT_SUCCESS);
	flush();
	if (fds[0].revents & ~POLLOUT)
		serve_message();
	if (fds[1].revents)
		serve_event();
	if (fds[3].revents)
		serve_door();
}

void session_run(void)
{
	greet();
	for (;;) {
		/* This saves a tenth of each exchange. A child of fork() has closed the socket. */
		if (has_channels() && !has_links() && doors_fd() < 0 && !nr_queued)
			serve_message();
		else
			serve_what_comes();
	}
}
