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
#include <sys/pidfd.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

#include "daemon.h"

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

static int client = -1, client_process;
static struct ucred peer;
static unsigned int version;

static void set_send_buffer(int fd, int size)
{
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
}

void session_turn_away(int fd, int error, const char *why)
{
	struct message message = { .is = { IBCM_PROXY_FAILED, .status = error } };
	uint8_t bytes[MAX_MESSAGE];

	snprintf(message.is.text, sizeof(message.is.text), "%s", why);
	set_send_buffer(fd, 2 * SEND_BUFFER);
	send(fd, bytes, wire_encode(&message, version, bytes), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void cut_off(int error, const char *format, ...)
{
	char why[IBCM_PROXY_MAX_TEXT];
	va_list args;

	va_start(args, format);
	vsnprintf(why, sizeof(why), format, args);
	va_end(args);
	session_turn_away(client, error, why);
	errx(EXIT_FAILURE, "process %d of user %u is cut off: %s", peer.pid, peer.uid, why);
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
		if (send(client, first->bytes, first->len, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) {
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

static void receive(struct message *message)
{
	uint8_t bytes[MAX_MESSAGE];
	ssize_t len = TEMP_FAILURE_RETRY(recv(client, bytes, sizeof(bytes), MSG_TRUNC));
	const char *fault;

	if (len < 0 && errno == EAGAIN)
		cut_off(ETIMEDOUT, "the client has not said hello within %u s", options.timeout_s);
	if (len < 0 || (!len && poll(&(struct pollfd){ client, POLLRDHUP }, 1, 0)))
		exit(EXIT_SUCCESS);
	fault = wire_decode(message, version, bytes, len);
	if (fault)
		cut_off(EBADMSG, "%s", fault);
}

static void greet(void)
{
	struct timeval limit = { .tv_sec = options.timeout_s };
	char why[IBCM_PROXY_MAX_TEXT];
	socklen_t size = sizeof(peer);
	struct message hello;
	unsigned int agreed;

	set_send_buffer(client, SEND_BUFFER);
	if (setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) ||
	    getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		cut_off(errno, "the daemon cannot set up the socket: %m");
	client_process = pidfd_open(peer.pid, 0);
	if (client_process < 0 || owner_init(&peer))
		cut_off(errno, "the daemon cannot tell who the client is: %m");
	receive(&hello);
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
}

/*
 * Events stay in the kernel while the socket is full, but requests are still read:
 * a client may make many before it looks at any event.
 */
void session_run(int fd)
{
	struct message request;

	client = fd;
	greet();
	for (;;) {
		bool has_room = nr_queued < QUEUED_A_HANDLE * options.max_handles;
		struct pollfd fds[] = {
			{ client, (has_room ? POLLIN : 0) | (nr_queued ? POLLOUT : 0) },
			{ channel->fd, nr_queued ? 0 : POLLIN },
			/* A child may keep the socket open. */
			{ client_process, POLLIN },
		};
		long long left = deadline_ms - now_ms();

		if (nr_queued && left <= 0)
			cut_off(ETIMEDOUT, "the client has not taken its events for %u s",
				options.timeout_s);
		if (poll(fds, 3, nr_queued ? left : -1) < 0 && errno != EINTR)
			cut_off(errno, "poll: %m");
		if (fds[2].revents)
			exit(EXIT_SUCCESS);
		flush();
		if (fds[0].revents & ~POLLOUT) {
			receive(&request);
			serve_request(&request);
		}
		if (fds[1].revents)
			serve_event();
	}
}
