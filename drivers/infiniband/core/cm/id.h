/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Communication identifiers, and the tables that find them.
 *
 * Lock order: the listener table, id->lock, peer->lock, then any one of a name
 * shard's, the suitors', a batch's, port->ahs.lock, port->tx.lock and the
 * failures'. The last also nests in port->nexthops.lock. The others nest with none.
 * Never hold two id locks, and hold no lock while a consumer's handler runs.
 */
#ifndef CM_ID_H
#define CM_ID_H

#include <linux/llist.h>
#include <linux/rbtree.h>
#include <linux/rhashtable-types.h>
#include <linux/timer.h>
#include <rdma/ib_cm.h>

#include "packet.h"
#include "proto/history.h"

enum cm_remote_kind {
	CM_REMOTE_COMM_ID,
	CM_REMOTE_QPN,
	CM_REMOTE_SIDR,
	CM_OWN_QPN,			/* of a lingering id, by its device */
};

/* A name that a peer has for a connection. Its shard's lock guards it. */
struct cm_remote {
	struct rb_node node;
	u64 guid;
	u32 number;
	u8 kind;			/* enum cm_remote_kind */
	bool remembered;		/* no id is behind it any more */
};

struct cm_closing;
struct cm_ip_header;
struct cm_listener;
struct cm_suitor;

struct cm_id {
	struct ib_cm_id pub;
	refcount_t ref;
	/* Its consumer, and its lingering. They share one of @ref. */
	refcount_t holders;
	atomic_t nr_sends;		/* that have begun, and not ended */
	atomic_t nr_deferred;		/* those that wait for cm_tx_resume() */
	/*
	 * Guards the members down to @history and the states in @pub.
	 * ib_cm_notify() takes it in hard interrupts.
	 */
	spinlock_t lock;
	bool request_posted:1;		/* so its completion frees it */
	bool claimed:1;			/* @remote_id is in the name table */
	bool superseded:1;		/* its peer has returned at another address */
	bool delivering:1;		/* cm_deliver() runs or is to */
	bool in_handler:1;
	bool cancelled:1;		/* somebody waits for !in_handler */
	struct cm_conn conn;
	struct cm_path path;
	struct cm_path *alt_path;	/* in use if conn.alt_ack_timeout */
	struct cm_path *new_path;	/* that the latest LAP proposes */
	struct cm_suitor *suitor;	/* while cm_conn_seeks_peer() */
	struct ib_mad_send_buf *request;	/* kept for repeating */
	struct cm_queue *queue;		/* in which its next copy waits, or NULL */
	struct cm_event *events;	/* oldest first; never many */
	struct cm_ip_header *ip_header;	/* of the request, or NULL */
	struct cm_history history;

	struct cm_device *dev;		/* NULL on a device without a CM */
	struct cm_listener *listener;	/* what this id listens on */
	struct cm_listener *parent;	/* until the first event is handled */
	struct timer_list timer;
	union {
		struct work_struct work;
		struct list_head in_batch;
	};
	struct rhash_head by_local_id;
	struct list_head on_device;
	struct list_head in_queue;
	union {
		struct cm_remote remote_id;
		/* Once it lingers, and so has given up that name */
		struct {
			struct cm_closing *closing;	/* NULL for lack of memory */
			struct llist_node finished;
		};
	};
	struct cm_remote remote_qpn;
	union {
		struct list_head on_backlog;
		struct list_head in_lane;
		struct rcu_head rcu;
	};
};

/* Goes through the ids of all devices, each one's newest first. Zeroes start one. */
struct cm_id_walk {
	struct cm_device *dev;
	unsigned long index;		/* of @dev, or of the next to look for */
	struct list_head on_device;
	struct list_head *next;		/* in dev->ids */
};

/* One input to one id, with what the protocol's plain structs cannot carry */
struct cm_job {
	struct cm_input in;
	struct cm_effects fx;
	/* The message. Cleared if it has become an event. */
	struct cm_packet *pkt;
	/* New paths, swapped for the old ones if the input is accepted */
	struct cm_path *path;
	struct cm_path *alt_path;
	/* These two are cleared if the id keeps them. */
	struct cm_saved *saved;
	struct cm_suitor *suitor;
	enum ib_wc_status send_status;
	u32 stale_qpn;			/* set with CM_CAUSE_STALE */
	bool supersedes;		/* set if CM_IN_STALE is from a new address */
	bool dry_run;			/* decide, and change nothing */
	/* If the input is a failure, what is behind it; by default the consumer */
	u8 blame;			/* enum cm_cause */
	int blamed_error;
	/* The engine's own */
	bool may_address;
	bool needs_handle;
	bool copy_failed;		/* of the kept request */
	int error;
	struct ib_mad_send_buf *buf;
	struct cm_event *event;
};

static inline struct cm_id *to_cm_id(struct ib_cm_id *pub)
{
	return container_of(pub, struct cm_id, pub);
}

/* id.c */
int cm_ids_init(void);
void cm_ids_exit(void);
struct cm_id *cm_id_create(struct ib_device *ibdev, struct cm_device *dev);
struct cm_id *cm_id_find(u32 local_id);
void cm_id_put(struct cm_id *id);
void cm_id_destroy(struct cm_id *id, int handler_error);
void cm_id_let_go(struct cm_id *id);
void cm_ids_detach(struct cm_device *dev);
struct cm_id *cm_id_walk_next(struct cm_id_walk *walk);
void cm_id_walk_stop(struct cm_id_walk *walk);

static inline void cm_id_get(struct cm_id *id)
{
	refcount_inc(&id->ref);
}

/* Only to name its module, which may have gone if the id lingers */
static inline ib_cm_handler cm_id_handler(const struct cm_id *id)
{
	return id->cancelled ? NULL : READ_ONCE(id->pub.cm_handler);
}

/* engine.c */
int cm_id_run(struct cm_id *id, struct cm_job *job);
int cm_id_input(struct cm_id *id, enum cm_input_type type,
		const struct cm_msg *draft);
bool cm_id_accepts(struct cm_id *id, enum cm_input_type type,
		   const struct cm_msg *draft);
void cm_id_timer(struct timer_list *timer);
void cm_id_note_copy(struct cm_id *id, enum ib_wc_status status);

/* request.c */
struct cm_address cm_id_address(const struct cm_id *id, const struct cm_path *path);
int cm_request_start(struct cm_id *id, struct ib_mad_send_buf *buf);
bool cm_request_queue(struct cm_id *id, enum cm_copy copy);
void cm_request_serve(struct cm_id *id, struct cm_queue *queue, enum cm_queue_kind kind);
bool cm_request_done(struct cm_id *id, struct ib_mad_send_buf *buf,
		     enum ib_wc_status status);
void cm_request_readdress(struct cm_id *id);
void cm_request_drop_buffer(struct cm_id *id);
void cm_request_end(struct cm_id *id);

/* deliver.c */
int cm_deliver_init(void);
void cm_deliver_exit(void);
struct cm_event *cm_event_alloc(void);
void cm_deliver_queue(struct cm_id *id, struct cm_event *event);
void cm_deliver_start(struct cm_id *id);
void cm_deliver_cancel(struct cm_id *id);
void cm_deliver(struct cm_id *id);

/* batch.c */
int cm_batch_init(void);
void cm_batch_exit(void);
void cm_batch_add(struct cm_id *id, bool in_burst);
void cm_batch_add_anywhere(struct cm_id *id);

/* event.c */
void cm_event_capture(struct cm_id *id, struct cm_event *event);
int cm_event_report(struct cm_id *id, const struct cm_event *event);

/* listen.c */
struct cm_listener *cm_listener_get(struct ib_device *ibdev, u64 service_id);
u32 cm_listeners_started(void);
void cm_listener_put(struct cm_listener *listener);
bool cm_listener_is_full(const struct cm_listener *listener);
struct ib_cm_id *cm_listener_id(struct cm_listener *listener);
void cm_listener_add_child(struct cm_listener *listener, struct cm_id *child);
bool cm_listener_enter(struct cm_id *child);
bool cm_listener_requeue(struct cm_id *child);
void cm_listener_leave(struct cm_id *child, bool entered);
bool cm_listener_describe(struct cm_id *id, u64 *mask, unsigned int *backlog);
bool cm_listener_release(struct cm_listener *listener);

/* linger.c */
bool cm_linger_has_room(void);
void cm_linger_begin(struct cm_id *id, const struct cm_msg *dreq);
void cm_linger_release_gids(struct cm_id *id);
const union ib_gid *cm_linger_source(const struct cm_id *id);
struct ib_mad_send_buf *cm_linger_buffer(struct cm_id *id);
void cm_linger_end(struct cm_id *id);
bool cm_linger_has_qpn(struct cm_device *dev, u32 qpn, const struct cm_peer *peer);
void cm_linger_exit(void);

/* suitor.c */
struct cm_suitor *cm_suitor_alloc(struct cm_id *id, const struct cm_msg *req);
void cm_suitor_add(struct cm_id *id, struct cm_suitor *suitor);
void cm_suitor_remove(struct cm_id *id);
struct cm_id *cm_suitor_find(const struct cm_packet *pkt);

/* remote.c */
int cm_remotes_init(void);
void cm_remotes_exit(void);
struct cm_id *cm_remote_find(enum cm_remote_kind kind, u64 guid, u32 number);
enum cm_cause cm_remote_claim(struct cm_id *id);
void cm_remote_release(struct cm_id *id, const struct cm_effects *fx);
void cm_remote_release_qpn(struct cm_id *id);
void cm_remote_add_own_qpn(struct cm_id *id);
void cm_remote_remove_own_qpn(struct cm_id *id);
bool cm_remote_recall(struct cm_packet *pkt, u32 digest, struct cm_id **id);

#endif /* CM_ID_H */
