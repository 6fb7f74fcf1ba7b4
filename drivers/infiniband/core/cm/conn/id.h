/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_ID_H
#define CM_CONN_ID_H

#include <linux/rhashtable-types.h>
#include <linux/timer.h>
#include <rdma/ib_cm.h>

#include "diag/history.h"
#include "peer/path.h"
#include "port/upcalls.h"
#include "proto/remote_ids.h"

struct cm_event;
struct cm_ip_header;
struct cm_listener;
struct cm_orphan;
struct cm_owner;
struct cm_p2p;
struct cm_id;

/* A filter may take an event in the consumer's place. It runs as a handler does. */
struct cm_event_filter {
	bool (*takes)(struct cm_id *id, const struct cm_event *event);
	/* The consumer has sent a REJ, which raises no event. This runs in any context. */
	void (*rejected)(struct cm_id *id);
};

struct cm_id {
	struct ib_cm_id pub;
	refcount_t ref;
	/* The consumer is a holder, and so is a closing. Together they have one of @ref. */
	refcount_t nr_holders;
	/*
	 * This lock guards the members down to @history, and the states in @pub.
	 * ib_cm_notify() takes it in hard interrupts.
	 */
	spinlock_t lock;
	bool request_posted:1;		/* Its completion is still to come. */
	bool superseded:1;		/* Its peer has returned at another address. */
	bool delivering:1;		/* Its work runs, or is to. */
	bool in_handler:1;
	bool cancelled:1;		/* Somebody waits for !in_handler. */
	u16 queued;			/* a gap: how long its REQ has waited for the handler */
	struct cm_conn conn;		/* Only a step changes it. */
	struct cm_path path;
	struct cm_path *alt_path;	/* in use if conn.alt_ack_timeout */
	struct cm_path *new_path;	/* that the latest LAP proposes */
	struct cm_p2p *p2p;		/* while cm_conn_may_cross() */
	struct ib_mad_send_buf *request;	/* kept for repeating */
	struct cm_sender sender;
	struct cm_remote_ids remote;
	struct list_head on_peer;	/* The lock of path.peer guards this one. */
	union {
		struct cm_orphan *orphan;	/* while it lingers, if there was memory */
		struct llist_node closed;	/* after that */
	};
	struct cm_event *events;	/* oldest first; never many */
	struct cm_event_filter *filter;	/* for kfree(); mostly NULL */
	struct cm_ip_header *ip_header;	/* of the request, or NULL */
	struct cm_owner *owner;		/* or NULL */
	struct cm_history history;

	struct cm_device *dev;		/* NULL on a device without a CM */
	struct cm_listener *listener;	/* what this id listens on */
	struct cm_listener *parent;	/* until the first event is handled */
	struct timer_list timer;
	struct rhash_head by_local_id;
	struct list_head on_device;
	/* The id needs one of these at a time: a work item may be reused once it runs. */
	union {
		struct work_struct work;
		struct list_head on_backlog;
		struct rcu_head rcu;
	};
};

/* A walk visits the ids of all devices, each device's newest first. It starts zeroed. */
struct cm_id_walk {
	struct cm_device *dev;
	unsigned long index;		/* of @dev, or of the next to look for */
	struct list_head on_device;
	struct list_head *next;		/* in dev->ids */
};

int cm_ids_init(void);
void cm_ids_exit(void);
struct cm_id *cm_id_create(struct ib_device *ibdev, struct cm_device *dev);
struct cm_id *cm_id_find(u32 local_id);
void cm_id_put(struct cm_id *id);
void cm_id_destroy(struct cm_id *id, int handler_error);
void cm_id_disown(struct cm_id *id);
void cm_ids_detach(struct cm_device *dev);
struct cm_id *cm_id_walk_next(struct cm_id_walk *walk);
void cm_id_walk_stop(struct cm_id_walk *walk);

static inline struct cm_id *to_cm_id(struct ib_cm_id *pub)
{
	return container_of(pub, struct cm_id, pub);
}

static inline struct cm_id *cm_sender_id(struct cm_sender *sender)
{
	return container_of(sender, struct cm_id, sender);
}

static inline void cm_id_get(struct cm_id *id)
{
	refcount_inc(&id->ref);
}

#endif /* CM_CONN_ID_H */
