/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A librdmacm event loop for either end of a connection, or both, without
 * QPs. A connection that fails is destroyed; any other trouble ends the
 * process.
 */
#ifndef LOOP_H
#define LOOP_H

#include <err.h>
#include <rdma/rdma_cma.h>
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

	LIST_ENTRY(end) servers;
};

/* What has happened since loop_start_tally() */
struct tally {
	unsigned int established;	/* servers that received their RTU */
	unsigned int stalled;		/* of those, after 4 s or more */
	unsigned int unanswered;	/* disconnects that timed out */
	unsigned int kept;		/* servers that were never told to close */
};

extern struct tally loop_tally;

struct sockaddr_in loop_address(const char *text);
/* Call either or both, for the ends that this process has. */
void loop_open_client(const char *client_address, const char *server_address);
void loop_open_server(const char *server_address);
void loop_start_tally(void);

/* Handle events until no end is at the stage. */
void loop_wait(enum stage stage);
/* Handle events until the file can be read. */
void loop_wait_readable(int fd);
/* Handle events until no server is left; after two minutes, destroy them. */
void loop_wait_servers_closed(void);

/* These start an exchange on each of @count clients that has not failed. */
void loop_resolve(struct end *clients, unsigned int count);
void loop_connect(struct end *clients, unsigned int count);
void loop_disconnect(struct end *clients, unsigned int count);

#endif
