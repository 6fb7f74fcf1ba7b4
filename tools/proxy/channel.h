/* SPDX-License-Identifier: GPL-2.0 */
/*
 * channels.c, ids.c and doors.c serve an unmodified program. Its librdmacm's commands are checked,
 * and then written to an rdma_cm file of ours. What returns false here has set errno.
 */
#ifndef PROXY_CHANNEL_H
#define PROXY_CHANNEL_H

#include <sys/queue.h>

#include "command.h"
#include "daemon.h"

struct channel {
	uint32_t handle;
	int fd;
	int watcher;		/* the epoll file that the program polls */
	LIST_HEAD(, id) ids;
	/* The bell is an eventfd in the watcher, or -1. It rings while a door has an event. */
	TAILQ_HEAD(, door) doors;
	int bell;
	bool is_doors_turn;
};

/* It is one of the kernel's, which the client has been told of or is about to be. */
struct id {
	uint32_t number;
	struct channel *channel;	/* NULL while it waits at a door */
	struct door *door;		/* of a listener */
	bool is_datagram;
	bool counted;			/* as a connection */

	LIST_ENTRY(id) on_channel;
};

/* ids.c */
bool execute(int fd, struct command *command, void *response);
bool ask(int fd, uint32_t type, uint32_t id, void *response);
bool migrate(uint32_t id, int from, int to, uint32_t *events_reported);
/* It returns the size of the briefing, or 0. */
size_t read_event(int fd, struct briefing *briefing);
struct id *id_add(uint32_t number);
void id_move(struct id *id, struct channel *channel);
void id_remove(struct id *id);
bool id_carry_out(struct channel *channel, struct command *command, union response *response);

/* doors.c */
/* A channel needs its bell before it can have a listener. */
bool hang_bell(struct channel *channel);
bool door_open(struct id *listener);
void door_close(struct id *listener);
int door_fd(const struct door *door);
uint32_t door_events_reported(const struct door *door);
void door_follow(struct door *door, struct channel *from);
/* It returns as read_event(). The channel's list of doors must not be empty. */
size_t door_take_event(struct channel *channel, struct briefing *briefing);

#endif /* PROXY_CHANNEL_H */
