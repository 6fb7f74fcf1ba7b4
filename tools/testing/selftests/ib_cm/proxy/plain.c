// SPDX-License-Identifier: GPL-2.0
/*
 * An ordinary librdmacm program. Usage: plain CASE ADDRESS
 *
 * The case "calls" must pass with the proxy and without.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define must(expr)	do { if (!(expr)) err(1, "line %d: %s", __LINE__, #expr); } while (0)
#define PATIENCE_MS	60000
/* Linux lets 500 paths lead from one file through two epoll files. */
#define MANY_CHANNELS	510

static struct sockaddr_in address = { AF_INET };
static struct rdma_event_channel *channel;
static struct rdma_cm_id *id;

static int is_readable(const struct rdma_event_channel *which, int ms)
{
	return poll(&(struct pollfd){ which->fd, POLLIN }, 1, ms);
}

static void resolve(void)
{
	must(!rdma_resolve_addr(id, NULL, (struct sockaddr *)&address, PATIENCE_MS));
}

static void take(struct rdma_event_channel *from, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	must(!rdma_get_cm_event(from, &event));
	must(event->event == type && event->id == id && !rdma_ack_cm_event(event));
}

static void renew_id(void)
{
	must(!id || !rdma_destroy_id(id));
	must(!rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
}

/* An event goes with its id. */
static void polling(void)
{
	struct rdma_event_channel *other = rdma_create_event_channel();
	struct rdma_cm_event *event;

	must(other && !fcntl(other->fd, F_SETFL, O_NONBLOCK));
	must(rdma_get_cm_event(other, &event) && errno == EAGAIN);
	resolve();
	must(is_readable(channel, PATIENCE_MS) && !is_readable(other, 0));
	must(!rdma_migrate_id(id, other) && !is_readable(channel, 0));
	take(other, RDMA_CM_EVENT_ADDR_RESOLVED);
	must(!rdma_resolve_route(id, PATIENCE_MS) && is_readable(other, PATIENCE_MS));
	renew_id();
	must(!is_readable(other, 0));
	rdma_destroy_event_channel(other);
}

/* What came with an event must not outlast a call that changes it. */
static void options(void)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT };
	uint8_t tos = 0x60;
	int mask;

	must(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &mask, 4) && errno == EINVAL);
	must(!rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, 1));
	resolve();
	take(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	must(!rdma_resolve_route(id, PATIENCE_MS));
	take(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	must(id->route.path_rec->traffic_class == tos);
	must(!rdma_init_qp_attr(id, &attr, &mask) && attr.port_num == 1);
	renew_id();
	must(rdma_init_qp_attr(id, &attr, &mask));
	must(!rdma_bind_addr(id, (struct sockaddr *)&address) && !rdma_listen(id, 1));
	must(rdma_get_src_port(id));
	renew_id();
}

static void do_nothing(int number)
{
}

static void resolve_in_handler(int number)
{
	resolve();
}

static void signals(void)
{
	struct itimerval often = { { 0, 20000 }, { 0, 20000 } }, once = { .it_value = { 0, 50000 } };
	struct rdma_cm_event *event;

	must(!sigaction(SIGALRM, &(struct sigaction){ .sa_handler = do_nothing }, NULL));
	must(!setitimer(ITIMER_REAL, &often, NULL));
	must(rdma_get_cm_event(channel, &event) && errno == EINTR);
	must(!setitimer(ITIMER_REAL, &(struct itimerval){}, NULL));
	signal(SIGALRM, resolve_in_handler);
	must(!setitimer(ITIMER_REAL, &once, NULL));
	take(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	renew_id();
}

static void *take_address(void *unused)
{
	take(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	return NULL;
}

static void threads(void)
{
	pthread_t thread;
	void *result;

	must(!pthread_create(&thread, NULL, take_address, NULL));
	must(!pthread_cancel(thread) && !pthread_join(thread, &result) && result == PTHREAD_CANCELED);
	must(!pthread_create(&thread, NULL, take_address, NULL));
	resolve();
	must(!pthread_join(thread, &result) && !result);
	renew_id();
}

static _Atomic pid_t waiter;

static void *wait_for_any(void *from)
{
	struct rdma_cm_event *event;

	waiter = gettid();
	must(!rdma_get_cm_event(from, &event) && !rdma_ack_cm_event(event));
	waiter = -1;
	return NULL;
}

static bool waiter_rests(void)
{
	char name[64], state = 0;
	FILE *file;

	sprintf(name, "/proc/self/task/%d/stat", waiter);
	file = fopen(name, "r");
	if (file) {
		fscanf(file, "%*d %*s %c", &state);
		fclose(file);
	}
	return state == 'S' || waiter < 0;
}

/* As in rping, a thread still waits when its channel is destroyed. It must not fail. */
static void destroyed_under_a_waiter(void)
{
	for (int round = 0; round < 30; round++) {
		struct rdma_event_channel *doomed = rdma_create_event_channel();
		struct rdma_cm_id *brief;
		pthread_t thread;

		must(doomed && !rdma_create_id(doomed, &brief, NULL, RDMA_PS_TCP));
		waiter = 0;
		must(!pthread_create(&thread, NULL, wait_for_any, doomed));
		do
			usleep(1000);
		while (!waiter_rests());
		must(!rdma_resolve_addr(brief, NULL, (struct sockaddr *)&address, PATIENCE_MS));
		/* The waiter may also have taken the event, and be asking about its id. */
		if (round % 2)
			usleep(20 * round);
		must(!rdma_destroy_id(brief));
		rdma_destroy_event_channel(doomed);
		do
			usleep(1000);
		while (!waiter_rests());
		pthread_cancel(thread);
		must(!pthread_join(thread, NULL));
	}
}

static void succeeds(pid_t child)
{
	int status;

	must(waitpid(child, &status, 0) == child && !status);
}

static void children(void)
{
	pid_t child = fork();

	if (!child) {
		close(channel->fd);
		channel = rdma_create_event_channel();
		must(channel && !rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
		_exit(0);
	}
	succeeds(child);
	child = vfork();
	if (!child)
		_exit(close(channel->fd));
	succeeds(child);
	renew_id();
}

static void many_channels(void)
{
	int all = epoll_create1(0);

	for (int i = 0; i < MANY_CHANNELS; i++) {
		struct rdma_event_channel *next = rdma_create_event_channel();

		must(next && !epoll_ctl(all, EPOLL_CTL_ADD, next->fd, &(struct epoll_event){ EPOLLIN }));
	}
}

static void unsupported(void)
{
	struct ibv_path_data path = {};
	struct rdma_cm_id *other;
	char name[32], file[32] = "";

	must(rdma_create_id(channel, &other, NULL, RDMA_PS_IB) && errno == EOPNOTSUPP);
	must(rdma_set_option(id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &path, sizeof(path)) &&
	     errno == EOPNOTSUPP);
	must(rdma_join_multicast(id, (struct sockaddr *)&address, NULL) && errno == EOPNOTSUPP);
	/* The device itself could be opened again by that name. */
	sprintf(name, "/proc/self/fd/%d", channel->fd);
	must(readlink(name, file, sizeof(file) - 1) > 0 && !strcmp(file, "anon_inode:[eventpoll]"));
}

/* Its QP is a stand-in, as UCX has: of another type, and still in RESET. */
static void call(void)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_UD };
	struct ibv_qp *qp;

	must(!rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	resolve();
	take(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	must(!rdma_resolve_route(id, PATIENCE_MS));
	take(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	must(attr.send_cq = ibv_create_cq(id->verbs, 1, NULL, NULL, 0));
	attr.recv_cq = attr.send_cq;
	must(qp = ibv_create_qp(id->pd, &attr));
	must(!rdma_connect(id, &(struct rdma_conn_param){ .qp_num = qp->qp_num }));
}

/* The policy allows three connections, and both ends count. */
static void listener(void)
{
	struct rdma_event_channel *first = rdma_create_event_channel();
	struct rdma_event_channel *second = rdma_create_event_channel();
	struct rdma_cm_id *listening, *request;
	struct rdma_cm_event *event;

	must(first && second && !rdma_create_id(first, &listening, NULL, RDMA_PS_TCP));
	must(!rdma_listen(listening, 8));
	address.sin_port = rdma_get_src_port(listening);
	call();
	must(is_readable(first, PATIENCE_MS) && !rdma_migrate_id(listening, second));
	must(!is_readable(first, 0) && is_readable(second, 0));
	rdma_destroy_event_channel(first);
	must(!rdma_get_cm_event(second, &event) && event->listen_id == listening);
	request = event->id;
	rdma_ack_cm_event(event);

	call();
	take(channel, RDMA_CM_EVENT_REJECTED);
	must(!is_readable(second, 0) && !rdma_destroy_id(request));
	must(!rdma_get_cm_event(channel, &event) && event->event == RDMA_CM_EVENT_REJECTED);

	/* One that it has not read goes with it. */
	call();
	must(is_readable(second, PATIENCE_MS) && !rdma_destroy_id(listening));
	must(!is_readable(second, 0));
	take(channel, RDMA_CM_EVENT_REJECTED);
}

/* It has only poll() to tell it that its process in the daemon has been killed. */
static void outlive(void)
{
	struct rdma_cm_event *event;

	puts("waiting");
	fflush(stdout);
	must(is_readable(channel, -1));
	must(rdma_get_cm_event(channel, &event) && errno == ECONNRESET);
	rdma_destroy_event_channel(channel);
	channel = rdma_create_event_channel();
	must(channel && !rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
}

int main(int argc, char **argv)
{
	must(argc == 3 && inet_aton(argv[2], &address.sin_addr));
	channel = rdma_create_event_channel();
	must(channel);
	renew_id();
	if (!strcmp(argv[1], "unsupported")) {
		unsupported();
	} else if (!strcmp(argv[1], "listener")) {
		listener();
	} else if (!strcmp(argv[1], "outlive")) {
		outlive();
	} else {
		polling();
		options();
		signals();
		threads();
		destroyed_under_a_waiter();
		children();
		many_channels();
	}
	return 0;
}
