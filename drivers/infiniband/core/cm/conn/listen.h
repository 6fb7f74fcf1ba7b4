/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_LISTEN_H
#define CM_CONN_LISTEN_H

#include "backlog.h"

#define CM_LISTEN_EXACT	U64_MAX

struct cm_owner;

/* A listener is part of its id: it shares the reference count, and is freed with it. */
struct cm_listener {
	struct hlist_node node;
	struct cm_id *id;
	u64 service_id;
	u64 mask;
	unsigned int users;
	struct list_head owners;	/* one for each user, if there was memory */
	struct cm_owner *unclaimed;	/* owns a child until its consumer has it; may be NULL */
	struct cm_backlog backlog;
};

#define CM_MAX_SHOWN_USERS	16

struct cm_listener_view {
	u64 mask;
	unsigned int backlog;
	u64 net;			/* if it is not 0, only its users are wanted */
	unsigned int nr_owners;
	struct cm_owner *owners[CM_MAX_SHOWN_USERS];	/* references */
};

int cm_listen(struct cm_id *id, __be64 service_id, u64 mask);
struct ib_cm_id *cm_listen_shared(struct ib_cm_id *own, __be64 service_id);
struct cm_listener *cm_listener_get(struct ib_device *ibdev, u64 service_id);
void cm_listener_lend_handler(struct cm_listener *listener, struct cm_id *child);
bool cm_listener_release(struct cm_listener *listener);
struct cm_owner *cm_listener_only_user(struct cm_listener *listener, u64 net);
bool cm_listener_describe(struct cm_id *id, struct cm_listener_view *view);
void cm_listener_free(struct cm_listener *listener);
u32 cm_listen_count(void);

#endif /* CM_CONN_LISTEN_H */
