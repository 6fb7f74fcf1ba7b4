/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The accepting end, wherever it runs: in this process's loop, in a child, or
 * in another guest. A load can ask it to wait, and what it has seen.
 */
#ifndef SERVER_H
#define SERVER_H

#include <sys/types.h>

#include "loop.h"

enum request {
	START_TALLY,
	USE_QPS,
	AWAIT_ESTABLISHED,
	AWAIT_CLOSED,
	SUM_UP,
	JUST_ANSWER,
	TELL_TIME,
};

struct answer {
	struct tally tally;
	struct latency latency;	/* after SUM_UP */
	long long clock_ns;
	long long packets;	/* since START_TALLY, if in another guest */
};

/* Call one of these first. */
void server_open_here(const char *address);
pid_t server_open_child(const char *address);
void server_open_remote(const char *address);

/* Each request must be followed by server_answer(), which waits for it. */
void server_request(enum request request);
struct answer server_answer(void);

/* Be the other guest, until the load has gone. */
void server_serve_remote(const char *address);

/* Fork a process that dies with this one; both get @fd to the other. */
pid_t fork_with_socket(int *fd);
void kill_child(pid_t pid);

#endif
