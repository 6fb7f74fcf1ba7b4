/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A librdmacm event loop for either end of a connection, or both. A
 * connection that fails is destroyed; any other trouble ends the process.
 */
#ifndef LOOP_H
#define LOOP_H

#include <err.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <sys/queue.h>

#define must(call) do { if (call) err(1, "%s", #call); } while (0)

enum stage {
	GONE,
	/* A client's */
	RESOLVING,
	RESOLVED,
	CONNECTING,
	CONNECTED,
	DISCONNECTING,
	/* A server's */
	ACCEPTING,
	ACCEPTED,
	STAGES
};

struct end {
	struct rdma_cm_id *id;
	enum stage stage;
	long long began_ns;	/* a server's: its client's call, by its own clock */

	LIST_ENTRY(end) servers;
};

/* What has happened since loop_start_tally() */
struct tally {
	unsigned int established;	/* servers that received their RTU */
	unsigned int stalled;		/* of those, after 4 s or more */
	unsigned int unanswered;	/* disconnects that timed out */
	unsigned int kept;		/* servers that were never told to close */
};

/* How long the connects of a tally took, from the call until the server's event */
struct latency {
	long long mean_ns, median_ns, p99_ns, worst_ns;
};

extern struct tally loop_tally;
/* The clients take turns among so many addresses, from the one given. */
extern unsigned int loop_hosts;
/* Each end has a real QP, as the proxy demands. */
extern bool loop_has_qps;
/* The server's clock less ours */
extern long long loop_clock_offset_ns;

struct sockaddr_in loop_address(const char *text);
/* Call either or both, for the ends that this process has. */
void loop_open_client(const char *client_address, const char *server_address);
void loop_open_server(const char *server_address);
void loop_start_tally(void);
struct latency loop_latency(void);

/* Handle events until no end is at the stage. */
void loop_wait(enum stage stage);
/* Handle events until meter_clock_ns() has reached the time. */
void loop_wait_until(long long ns);
/* Handle events until the file can be read. */
void loop_wait_readable(int fd);
/* Handle events until no server is left; after two minutes, destroy them. */
void loop_wait_servers_closed(void);

/* These start an exchange on each of @count clients that has not failed. */
void loop_resolve(struct end *clients, unsigned int count);
void loop_connect(struct end *clients, unsigned int count);
void loop_disconnect(struct end *clients, unsigned int count);

#endif
