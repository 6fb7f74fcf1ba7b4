// SPDX-License-Identifier: GPL-2.0
/* An unmodified program's side of the socket. Its librdmacm's commands go to the daemon. */

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "command.h"
#include "forward.h"
#include "wire.h"

#define PROTOCOL	3
/* This is the usual fs.nr_open. Pages that are never written cost nothing. */
#define MAX_FILES	(1 << 20)
/* So many channels become readable if the daemon goes. Linux limits the paths to one file. */
#define MAX_WATCHERS	32

enum role { OTHER_FILE, CHANNEL, WATCHER };

static _Atomic uint8_t roles[MAX_FILES];
/* This tells a channel from a later one that has the same number. */
static _Atomic uint32_t closes[MAX_FILES];
static _Atomic int proxy = -1;
static _Atomic pid_t owner;
static _Atomic dev_t device;

/* It guards the socket from a request until its answer, all changes above, and what follows. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned int nr_channels, nr_watchers;
static int highest_fd;
static bool has_complained;

/* A thread's briefing holds until any thread asks the daemon something else. */
static _Atomic unsigned long nr_exchanges;
static _Thread_local struct {
	unsigned long exchange;
	size_t size;
	struct briefing briefing;
} latest;

struct guard {
	sigset_t signals;
	int cancel_state;
};

/* The real calls are system calls, which neither a handler nor a cancellation can leave half done. */
static void enter(struct guard *guard)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &guard->signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard->cancel_state);
	pthread_mutex_lock(&lock);
}

static void leave(const struct guard *guard)
{
	int error = errno;

	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(guard->cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &guard->signals, NULL);
	errno = error;
}

/* A program reports only the errno, and often not even that. */
static int fail(int error, const char *why)
{
	if (*why)
		dprintf(STDERR_FILENO, "ibcm-proxy-run: %s\n", why);
	errno = error;
	return -1;
}

bool is_channel(int fd)
{
	return fd >= 0 && fd < MAX_FILES && roles[fd];
}

dev_t forward_device(void)
{
	return device;
}

static int connect_to_daemon(void)
{
	char why[IBCM_PROXY_MAX_TEXT];
	struct ibcm_proxy *opened;

	opened = ibcm_proxy_open(secure_getenv(SOCKET_VARIABLE), PROTOCOL, PROTOCOL, why);
	if (!opened)
		return fail(errno, why);
	proxy = fcntl(ibcm_proxy_fd(opened), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	owner = getpid();
	has_complained = false;
	ibcm_proxy_close(opened);
	return proxy < 0 ? fail(EMFILE, "") : 0;
}

static void disconnect_from_daemon(void)
{
	int fd = proxy;

	proxy = -1;
	if (fd >= 0)
		close(fd);
}

static void send_request(const struct message *request, int fd)
{
	uint8_t bytes[MAX_MESSAGE];
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(fd))];
	} rights = { { .cmsg_len = CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr packet = {
		.msg_iov = &(struct iovec){ bytes, wire_encode(request, PROTOCOL, bytes) },
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = fd < 0 ? 0 : sizeof(rights),
	};

	memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
	/* No answer would come, so the wait for one must end. */
	if (TEMP_FAILURE_RETRY(sendmsg(proxy, &packet, MSG_NOSIGNAL)) < 0)
		shutdown(proxy, SHUT_RDWR);
}

/* The answer replaces the request, and lasts while the lock is held. @fd goes along, unless it is -1. */
static int exchange(struct message *message, int fd)
{
	static uint8_t bytes[MAX_MESSAGE];
	bool is_news = !has_complained, is_command = message->is.type == COMMAND;
	ssize_t len;

	nr_exchanges++;
	send_request(message, fd);
	len = TEMP_FAILURE_RETRY(recv(proxy, bytes, sizeof(bytes), MSG_TRUNC));
	if (len <= 0 || wire_decode(message, PROTOCOL, bytes, len)) {
		has_complained = true;
		return fail(ECONNRESET, is_news ? "the proxy has ended this program's connections" : "");
	}
	if (message->is.type != IBCM_PROXY_FAILED)
		return 0;
	/* librdmacm asks about each event's id, which another thread may have destroyed. */
	return fail(message->is.status, is_command && message->is.status == ENOENT ? "" : message->is.text);
}

/* A child has no use of its parent's channels, as with the kernel's, but can open its own. */
static void start_afresh(void)
{
	for (int fd = 0; fd <= highest_fd; fd++)
		if (roles[fd])
			roles[fd] = OTHER_FILE;
	nr_channels = 0;
	nr_watchers = 0;
	disconnect_from_daemon();
	pthread_mutex_init(&lock, NULL);
}

static void __attribute__((constructor)) watch_forks(void)
{
	pthread_atfork(NULL, NULL, start_afresh);
}

static int add_channel(int fd)
{
	struct message message = { .is = { OPEN_CHANNEL, fd + 1 } };
	struct epoll_event hangup = { EPOLLRDHUP };

	if (!nr_channels && poll(&(struct pollfd){ proxy, POLLRDHUP }, 1, 0))
		disconnect_from_daemon();
	if ((proxy < 0 && !nr_channels && connect_to_daemon()) || exchange(&message, fd))
		return -1;
	device = makedev(message.major, message.minor);
	roles[fd] = nr_watchers < MAX_WATCHERS && !epoll_ctl(fd, EPOLL_CTL_ADD, proxy, &hangup) ?
		    WATCHER : CHANNEL;
	nr_watchers += roles[fd] == WATCHER;
	nr_channels++;
	highest_fd = MAX(highest_fd, fd);
	return 0;
}

int forward_open(void)
{
	int fd = epoll_create1(EPOLL_CLOEXEC), error = 0;
	struct guard guard;

	if (fd < 0)
		return -1;
	enter(&guard);
	if (fd >= MAX_FILES)
		error = EMFILE;
	else if (add_channel(fd))
		error = errno;
	leave(&guard);
	if (!error)
		return fd;
	close(fd);
	/* After ENOENT librdmacm would wait five seconds for the device to appear. */
	return fail(error == ENOENT ? ECONNREFUSED : error, "");
}

void forward_close(int fd)
{
	struct guard guard;

	/* A child of vfork() shares this memory, but not the files. */
	if (fd < 0 || (fd != proxy && !is_channel(fd)) || getpid() != owner)
		return;
	if (fd == proxy) {
		proxy = -1;
		return;
	}
	enter(&guard);
	if (roles[fd]) {
		exchange(&(struct message){ .is = { CLOSE_CHANNEL, fd + 1 } }, -1);
		nr_watchers -= roles[fd] == WATCHER;
		nr_channels--;
		roles[fd] = OTHER_FILE;
		closes[fd]++;
	}
	leave(&guard);
}

/* poll() does not tell which signal has come. A fault's handler cannot have been the one. */
static bool all_handlers_restart(void)
{
	struct sigaction action;

	for (int number = 1; number < NSIG; number++)
		if (number != SIGSEGV && number != SIGBUS && number != SIGILL && number != SIGFPE &&
		    number != SIGABRT && !sigaction(number, NULL, &action) &&
		    action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
		    !(action.sa_flags & SA_RESTART))
			return false;
	return true;
}

/*
 * The daemon never waits for an event, so this does. Other threads go on meanwhile. If one has
 * closed the channel the wait goes on, as the kernel's does, but no event ends it.
 */
static int await_event(int fd, bool is_open, bool may_block)
{
	struct pollfd files[] = { { fd, POLLIN }, { proxy, POLLRDHUP } };
	int ready;

	if (is_open && files[1].fd < 0)
		return 0;
	do
		ready = poll(files, is_open ? 2 : 0, may_block ? -1 : 0);
	while (ready < 0 && errno == EINTR && (!may_block || all_handlers_restart()));
	return ready > 0 ? 0 : fail(ready ? EINTR : EAGAIN, "");
}

/* No pointer means anything to the daemon, so an option's value takes the place of its own. */
static int forward(int fd, uint32_t life, struct command command, size_t room)
{
	struct message message = {
		.is = { COMMAND, fd + 1 }, .payload = &command, .payload_len = command_size(&command),
	};
	__u64 *pointer = command_pointer(&command);
	void *target = pointer ? (void *)(uintptr_t)*pointer : NULL;
	struct guard guard;
	int result;

	if (pointer && !target)
		return fail(EFAULT, "");
	if (pointer)
		*pointer = 0;
	if (command.header.cmd == CMD(SET_OPTION))
		memcpy(pointer, target, command.set_option.optlen);
	enter(&guard);
	result = life == closes[fd] ? exchange(&message, -1) : fail(EBADF, "");
	if (!result && command.header.out)
		memcpy(target, message.payload, MIN(room, MIN(command.header.out, message.payload_len)));
	if (!result && command.header.cmd == CMD(GET_EVENT)) {
		latest.exchange = nr_exchanges;
		latest.size = MIN(message.payload_len, sizeof(latest.briefing));
		memcpy(&latest.briefing, message.payload, latest.size);
	}
	leave(&guard);
	return result;
}

/* Returns false unless the latest event's briefing has the answer. */
static bool recall(struct command *command, size_t room)
{
	uint32_t step = command->init_qp_attr.qp_state - IBV_QPS_INIT;
	unsigned long exchange = latest.exchange;
	size_t offset;

	if (command->header.cmd == CMD(QUERY_ROUTE))
		offset = offsetof(struct briefing, route);
	else if (command->header.cmd == CMD(INIT_QP_ATTR) && step <= IBV_QPS_RTS - IBV_QPS_INIT)
		offset = offsetof(struct briefing, attributes) + step * sizeof(struct ib_uverbs_qp_attr);
	else
		return false;
	if (offset >= latest.size || *command_id(command) != latest.briefing.event.id ||
	    !*command_pointer(command))
		return false;
	memcpy((void *)(uintptr_t)*command_pointer(command), (uint8_t *)&latest.briefing + offset,
	       MIN(room, command->header.out));
	/* This comes last, since a signal handler may have replaced the briefing. */
	return exchange == nr_exchanges;
}

static int get_event(int fd, uint32_t life, struct command command, size_t room)
{
	bool may_block = !(fcntl(fd, F_GETFL) & O_NONBLOCK);

	/* Another thread may take the event first, or the policy may refuse it. */
	while (!await_event(fd, life == closes[fd], may_block)) {
		if (!forward(fd, life, command, room))
			return 0;
		if (errno != EAGAIN && life == closes[fd])
			break;
	}
	return -1;
}

ssize_t forward_write(int fd, const void *bytes, size_t len)
{
	static _Atomic bool has_written;
	/* librdmacm first tries whether there is AF_IB, and then does without. */
	bool is_trial = !has_written;
	uint32_t life = closes[fd];
	struct rdma_ucm_cmd_hdr header;
	struct command command;
	const char *fault = command_read(&command, bytes, len);

	has_written = true;
	if (fault)
		return fail(errno, is_trial ? "" : fault);
	memcpy(&header, bytes, sizeof(header));
	if (header.cmd == CMD(GET_EVENT))
		return get_event(fd, life, command, header.out) ?: (ssize_t)len;
	if (recall(&command, header.out) || !forward(fd, life, command, header.out))
		return len;
	return -1;
}
