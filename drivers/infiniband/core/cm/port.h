/* SPDX-License-Identifier: GPL-2.0 */
/* Devices, their ports, and what a port does: count, address and send. */
#ifndef CM_PORT_H
#define CM_PORT_H

#include <linux/hashtable.h>
#include <linux/hrtimer.h>
#include <linux/jhash.h>
#include <linux/kref.h>
#include <linux/rwsem.h>
#include <linux/workqueue.h>
#include <rdma/ib_cm.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>

#include "params.h"
#include "proto/burst.h"
#include "proto/conn.h"

struct cm_id;
struct cm_soft_roce;

/* For all that sending waits for. No user of a CPU or of a shared queue can hold it up. */
extern struct workqueue_struct *cm_wq;

/* Cached address handles and next hops are dropped at this interval. */
#define CM_CACHE_LIFETIME	HZ

enum cm_counter_group {
	CM_TX_MSGS,
	CM_TX_RETRIES,
	CM_RX_MSGS,
	CM_RX_DUPLICATES,
	CM_MSG_GROUPS,
	/* These two count causes. */
	CM_RX_ERRORS = CM_MSG_GROUPS,
	CM_FAILURES,
	CM_COUNTER_GROUPS
};

struct cm_counter_names {
	const char *folder;
	const char *const *files;
	unsigned int count;
};

/* Reasons that IBA does not define count as 0. */
#define CM_REJ_REASONS	(IB_CM_REJ_VENDOR_OPTION_NOT_SUPPORTED + 1)
/* Four to each doubling of the microseconds, up to 71 minutes */
#define CM_TIME_BUCKETS	124

struct cm_times {
	atomic_long_t buckets[CM_TIME_BUCKETS];
	atomic64_t sum_us;
};

struct cm_ah_cache {
	/* Guards this struct, and each entry's users, links and spares. */
	spinlock_t lock;
	struct cm_ah *latest;		/* found last, and still in the table */
	struct list_head idle;		/* least recently used first */
	struct list_head dead;		/* to destroy outside our locks */
	unsigned int nr_idle;
	unsigned int nr_dead;
	unsigned int nr_used;		/* or being destroyed */
	unsigned int share;		/* of the device's handles, for those we can do without */
	bool closed;
	struct delayed_work reap;
	DECLARE_HASHTABLE(table, 10);
};

struct cm_nexthop_cache {
	/* Guards this struct and its entries. Process context only. */
	spinlock_t lock;
	unsigned int nr_hops;
	unsigned int nr_resolving;
	unsigned int nr_parked;
	DECLARE_HASHTABLE(table, 8);
};

enum cm_queue_kind {
	CM_QUEUE_FIRSTS,	/* first copies of REQs and SIDR_REQs */
	CM_QUEUE_REPEATS,
	CM_QUEUE_UNADDRESSED,	/* what needs an address handle first */
	CM_QUEUES,
	CM_QUEUE_NONE = CM_QUEUES
};

struct cm_queue {
	struct list_head ids;		/* each owes a copy of its request */
	struct cm_port *port;
	atomic_t nr_posted;
	int limit;
	struct work_struct work;
};

struct cm_tx {
	/* Guards @burst, @first and the queues' ids. It nests in id->lock. */
	spinlock_t lock;
	struct cm_burst burst;
	struct hrtimer gathering;
	struct cm_queue queues[CM_QUEUES];
	/* Ahead of the ids of CM_QUEUE_UNADDRESSED, linked through their "next" */
	struct ib_mad_send_buf *first, **end;
	atomic_t nr_pending;		/* sends that have begun */
	unsigned int nr_completed;
	/* A completion clears these three. */
	bool stalled;			/* a destroy has waited in vain */
	int stuck_reported;
	unsigned long stuck_since;	/* in jiffies */
};

#define CM_LANES	8

/* The ids of one service that wait for a slot, oldest first */
struct cm_lane {
	u64 service_id;
	struct list_head ids;
};

/* An address that a port has connections to */
struct cm_peer {
	struct hlist_node node;
	union ib_gid gid;
	u32 lid;
	refcount_t ref;
	struct cm_port *port;
	/* Guards the three below. It nests in id->lock. */
	spinlock_t lock;
	unsigned int turn;		/* the lane that was served last */
	struct cm_window window;
	struct cm_lane lanes[CM_LANES];
	struct work_struct work;	/* releases what may go */
	union {
		struct list_head unused;
		struct rcu_head rcu;
	};
};

struct cm_peers {
	/* Guards changes to the table, and @count. Process context only. */
	spinlock_t lock;
	unsigned int count;
	u32 seed;
	struct delayed_work sweep;
	DECLARE_HASHTABLE(table, 10);
};

struct cm_port {
	struct cm_device *dev;
	/* Valid while a send buffer of the port is held. */
	struct ib_mad_agent *agent;
	struct cm_local local;
	u32 num;
	u32 lid;			/* only to show it */
	bool roce;
	atomic_t nr_packets;		/* received, and not yet done with */
	struct cm_tx tx;
	struct cm_soft_roce *soft_roce;	/* NULL on other devices */
	struct delayed_work expiry;	/* of both caches */
	atomic_long_t messages[CM_MSG_GROUPS][CM_MSG_TYPES];
	atomic_long_t errors[CM_CAUSES];
	atomic_long_t rejects[2][CM_REJ_REASONS];	/* received, sent */
	struct cm_times connect_times[2];		/* active, passive */
	struct cm_ah_cache ahs;
	struct cm_nexthop_cache nexthops;
	struct cm_peers peers;
};

/* Each id holds a reference, so this and its ports may outlive @ibdev. */
struct cm_device {
	struct kref ref;
	struct ib_device *ibdev;
	/* A reader keeps @running as it is, and so @ibdev in existence. */
	struct rw_semaphore removal;
	bool running;
	bool soft_roce;
	unsigned long stopped_at;	/* in jiffies, once it is not @running */
	char name[IB_DEVICE_NAME_MAX];
	/* Guards both lists, and each walk's place. Process context only. */
	spinlock_t lock;
	struct list_head ids;		/* oldest first */
	struct list_head walks;
	struct ib_event_handler events;
	struct rcu_head rcu;
	u32 nr_ports;
	struct cm_port *ports[];	/* by number; NULL without a CM */
};

/* Where a message goes. The MAD layer builds the last two into its buffer. */
struct cm_address {
	const struct rdma_ah_attr *attr;
	u16 pkey_index;
	u32 qpn;
};

/* What finds a GID entry again */
struct cm_gid_name {
	union ib_gid gid;
	struct net_device *ndev;	/* not held: it is only compared */
	enum ib_gid_type type;
};

/* An address handle and spare buffers, for all messages to one address */
struct cm_ah {
	struct hlist_node node;
	struct list_head unused;	/* on the idle or the dead list */
	struct cm_port *port;
	struct ib_ah *handle;		/* NULL until cm_buffer_address() */
	struct cm_ah *lender;		/* of @handle, or NULL if that is its own */
	struct ib_mad_send_buf *spare;	/* linked through their "next" */
	unsigned int users;
	u16 pkey_index;
	u32 qpn;
	struct rdma_ah_attr attr;
};

static inline bool cm_same_gid(const union ib_gid *a, const union ib_gid *b)
{
	return a->global.interface_id == b->global.interface_id &&
	       a->global.subnet_prefix == b->global.subnet_prefix;
}

/* @rest is whatever else tells the table's entries apart. A peer may choose it all. */
static inline u32 cm_hash_address(const struct rdma_ah_attr *attr, u32 rest, u32 seed)
{
	return jhash2((const u32 *)&attr->grh.dgid, sizeof(attr->grh.dgid) / sizeof(u32),
		      jhash_2words(rest, rdma_ah_get_dlid(attr), seed));
}

/* device.c */
int cm_devices_init(void);
void cm_devices_exit(void);
struct cm_device *cm_device_get(struct ib_device *ibdev);
struct cm_device *cm_device_from(unsigned long *index);
void cm_device_put(struct cm_device *dev);
struct cm_port *cm_port_of(struct ib_device *ibdev, u32 num);
void cm_port_expire_later(struct cm_port *port);

static inline bool cm_device_running(const struct cm_device *dev)
{
	/* Pairs with the release in add_device(): the ports are set up. */
	return smp_load_acquire(&dev->running);
}

static inline struct cm_port *cm_device_port(struct cm_device *dev, u32 num)
{
	return num < dev->nr_ports ? dev->ports[num] : NULL;
}

/* One packet is the caller's own, and the next may be for the same id. */
static inline bool cm_port_in_burst(const struct cm_port *port)
{
	return atomic_read(&port->nr_packets) > 2;
}

/* counters.c */
extern const struct cm_counter_names cm_counter_names[CM_COUNTER_GROUPS];

void cm_counters_init(void);
int cm_counters_add(struct cm_port *port);
void cm_counters_remove(struct cm_port *port);
void cm_count_cause(struct cm_port *port, enum cm_msg_type type,
		    enum cm_cause cause);
void cm_count_reject(struct cm_port *port, bool sent, u16 reason);
void cm_count_connect(struct cm_port *port, bool passive, u64 ns);
atomic_long_t *cm_counter(struct cm_port *port, enum cm_counter_group group,
			  unsigned int index);
u64 cm_time_bucket_end(unsigned int bucket);

static inline void cm_count(struct cm_port *port, enum cm_counter_group group,
			    enum cm_msg_type type)
{
	atomic_long_inc(&port->messages[group][type]);
}

/* ah.c */
int cm_ahs_init(void);
void cm_ahs_exit(void);
void cm_ah_cache_init(struct cm_port *port);
void cm_ah_cache_release_gids(struct cm_port *port);
void cm_ah_cache_flush(struct cm_port *port);
void cm_ah_cache_close(struct cm_port *port);
struct ib_mad_send_buf *cm_buffer_get(struct cm_port *port,
				      const struct cm_address *to);
struct ib_mad_send_buf *cm_buffer_get_like(const struct ib_mad_send_buf *other);
void cm_buffer_put(struct ib_mad_send_buf *buf);
void cm_buffer_discard(struct ib_mad_send_buf *buf);
bool cm_buffer_goes_to(struct ib_mad_send_buf *buf, const struct cm_address *to);
int cm_buffer_address(struct ib_mad_send_buf *buf, bool may_sleep);
int cm_buffer_prepare(struct ib_mad_send_buf *buf, bool extra);

/* Soft-RoCE takes a lock there that is not safe against interrupts. */
static inline bool cm_buffer_may_address(const struct cm_device *dev)
{
	return !dev->soft_roce || (in_task() && !in_softirq() && !irqs_disabled());
}

static inline struct cm_ah *cm_buffer_ah(const struct ib_mad_send_buf *buf)
{
	return buf->context[0];
}

/* gid.c */
void cm_gid_name(struct cm_gid_name *name, const struct ib_gid_attr *attr);
int cm_gid_take(struct cm_port *port, const struct cm_gid_name *name,
		struct rdma_ah_attr *attr);
bool cm_gid_is_deleted(const struct cm_port *port, const struct rdma_ah_attr *attr);

/* peer.c */
void cm_peers_init(struct cm_port *port);
void cm_peers_stop(struct cm_port *port);
struct cm_peer *cm_peer_get(struct cm_port *port, const struct rdma_ah_attr *attr);
void cm_peer_put(struct cm_peer *peer);
void cm_peer_update_lanes(struct cm_peer *peer, struct cm_id *id, bool waited);
void cm_peer_withdraw(struct cm_id *id);

/* tx.c */
enum cm_copy {
	CM_COPY_FIRST,
	CM_COPY_REPEAT,
};

/* The message is not posted, and counts as lost on the wire. No errno is positive. */
#define CM_TX_LOST	1

int cm_tx_post(struct ib_mad_send_buf *buf, struct cm_id *owner, enum cm_copy copy);
void cm_tx_begin(struct ib_mad_send_buf *buf, struct cm_id *owner,
		 enum cm_queue_kind kind);
void cm_tx_resume(struct ib_mad_send_buf *buf);
int cm_tx_submit(struct ib_mad_send_buf *buf);
void cm_tx_abort(struct ib_mad_send_buf *buf, int err);
void cm_tx_count(struct cm_port *port, enum cm_msg_type type, enum cm_copy copy);
void cm_tx_wait(struct cm_id *id, struct cm_port *port);
bool cm_tx_note_stuck(struct cm_port *port);
bool cm_tx_is_full(const struct cm_port *port);
void cm_tx_completed(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc);

/* queue.c */
void cm_queues_init(struct cm_port *port);
void cm_queues_start(struct cm_port *port);
void cm_queues_stop(struct cm_port *port);
void cm_queue_add(struct cm_queue *queue, struct cm_id *id);
bool cm_queue_takes_first(struct cm_port *port, struct cm_id *id);
void cm_queue_remove(struct cm_id *id);
void cm_queue_buffer(struct ib_mad_send_buf *buf);
void cm_queue_credit(struct cm_queue *queue, bool may_post);

/* soft_roce.c */
int cm_soft_roce_init(struct cm_port *port);
void cm_soft_roce_stop(struct cm_port *port);
void cm_soft_roce_check(struct cm_port *port);
bool cm_soft_roce_is_stopped(const struct cm_port *port);
int cm_soft_roce_admit(struct cm_port *port, const struct rdma_ah_attr *attr);
void cm_soft_roce_sent(struct cm_port *port, enum ib_wc_status status);
bool cm_soft_roce_takes_extra(const struct rdma_ah_attr *attr);
void cm_soft_roce_free(struct ib_mad_recv_wc *recv);

#endif /* CM_PORT_H */
