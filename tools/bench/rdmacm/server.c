// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "meter.h"
#include "server.h"

/* The socket to the server, unless that is in this process */
static int link_fd = -1;
static struct latency latency;

pid_t fork_with_socket(int *fd)
{
	int ends[2];
	pid_t pid;

	must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (!pid)
		must(prctl(PR_SET_PDEATHSIG, SIGKILL));
	*fd = ends[!pid];
	close(ends[!!pid]);
	return pid;
}

void kill_child(pid_t pid)
{
	must(kill(pid, SIGKILL));
	must(waitpid(pid, NULL, 0) < 0);
}

static void carry_out(enum request request)
{
	if (request == START_TALLY)
		loop_start_tally();
	else if (request == USE_QPS)
		loop_has_qps = true;
	else if (request == AWAIT_ESTABLISHED)
		loop_wait(ACCEPTING);
	else if (request == AWAIT_CLOSED)
		loop_wait_servers_closed();
	else if (request == SUM_UP)
		latency = loop_latency();
}

static void serve(int fd, bool remote)
{
	struct answer answer = {};
	long long start_packets = 0;
	char request;

	for (;;) {
		loop_wait_readable(fd);
		if (read(fd, &request, 1) != 1)
			return;
		carry_out(request);
		answer.tally = loop_tally;
		answer.latency = latency;
		answer.clock_ns = meter_clock_ns();
		if (remote && request == START_TALLY)
			start_packets = meter_packets();
		if (remote && request == JUST_ANSWER)
			answer.packets = meter_packets() - start_packets;
		must(write(fd, &answer, sizeof(answer)) != sizeof(answer));
	}
}

void server_open_here(const char *address)
{
	loop_open_server(address);
}

pid_t server_open_child(const char *address)
{
	pid_t pid;

	if (link_fd >= 0)
		close(link_fd);
	pid = fork_with_socket(&link_fd);
	if (!pid) {
		loop_open_server(address);
		serve(link_fd, false);
		_exit(0);
	}
	return pid;
}

static int tcp_socket(void)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (fd < 0)
		err(1, "socket");
	return fd;
}

/* As in NTP, the quickest exchange tells best how the clocks differ. */
static void compare_clocks(void)
{
	long long quickest = LLONG_MAX;

	for (int left = 32; left; left--) {
		long long asked = meter_clock_ns(), theirs, took;

		server_request(TELL_TIME);
		theirs = server_answer().clock_ns;
		took = meter_clock_ns() - asked;
		if (took < quickest) {
			quickest = took;
			loop_clock_offset_ns = theirs - asked - took / 2;
		}
	}
}

void server_open_remote(const char *address)
{
	struct sockaddr_in remote = loop_address(address);

	link_fd = tcp_socket();
	must(connect(link_fd, (struct sockaddr *)&remote, sizeof(remote)));
	compare_clocks();
}

void server_serve_remote(const char *address)
{
	struct sockaddr_in local = loop_address(address);
	int fd, listener = tcp_socket(), on = 1;

	must(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
	must(bind(listener, (struct sockaddr *)&local, sizeof(local)));
	must(listen(listener, 1));
	/* Last, since the host takes this listener to mean that all is ready. */
	loop_open_server(address);
	fd = accept(listener, NULL, NULL);
	if (fd < 0)
		err(1, "accept");
	serve(fd, true);
}

void server_request(enum request request)
{
	char byte = request;

	if (link_fd < 0)
		carry_out(request);
	else
		must(write(link_fd, &byte, 1) != 1);
}

struct answer server_answer(void)
{
	struct answer answer = { .tally = loop_tally, .latency = latency };

	if (link_fd >= 0 &&
	    recv(link_fd, &answer, sizeof(answer), MSG_WAITALL) != sizeof(answer))
		errx(1, "the server failed");
	return answer;
}
