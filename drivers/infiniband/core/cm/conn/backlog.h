/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_BACKLOG_H
#define CM_CONN_BACKLOG_H

#include "id.h"

struct cm_backlog {
	/* This lock guards the members below. It needs process context. */
	spinlock_t lock;
	struct list_head waiting;
	struct list_head no_room;	/* The consumer has had no room for these. */
	struct cm_id *prober;		/* It keeps its turn, to find out when there is room. */
	unsigned int nr_waiting;	/* on both lists */
	unsigned int nr_started;	/* children that have their turn */
	unsigned int nr_in_handler;
	bool closed;
};

void cm_backlog_init(struct cm_backlog *backlog);
bool cm_backlog_is_full(const struct cm_backlog *backlog);
void cm_backlog_add(struct cm_backlog *backlog, struct cm_id *child);
bool cm_backlog_enter(struct cm_backlog *backlog);
bool cm_backlog_requeue(struct cm_backlog *backlog, struct cm_id *child);
void cm_backlog_leave(struct cm_backlog *backlog, struct cm_id *child, bool entered);
void cm_backlog_close(struct cm_backlog *backlog);

#endif /* CM_CONN_BACKLOG_H */
