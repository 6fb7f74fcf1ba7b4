/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PEER_PEER_H
#define CM_PEER_PEER_H

#include <linux/rbtree.h>
#include <linux/rhashtable-types.h>

#include "port/gid.h"
#include "proto/liveness.h"
#include "queue.h"
#include "stats.h"

/* The key is hashed and compared as bytes. */
struct cm_peer_key {
	struct cm_port *port;
	struct cm_gid_name local_gid;	/* Its net device stands for the VLAN. */
	u64 net;			/* from cm_net_cookie(), or 0 */
	union ib_gid gid;
	u32 lid;
	u16 partition;
	u8 path_bits;
};

/* A peer is one remote CM, as seen from one local address, VLAN, namespace and partition. */
struct cm_peer {
	struct cm_peer_key key;
	refcount_t ref;
	/* This lock guards the members down to @timer_at. */
	spinlock_t lock;
	struct cm_window window;
	struct cm_recovery recovery;
	struct cm_liveness liveness;
	struct cm_peer_queue held;
	struct rb_root closings;
	/* A watched id is in its lane's list. Any other leaves the first once it is seen closed. */
	struct list_head connections;
	struct list_head firsts[CM_LANES];
	struct list_head repeated[CM_LANES];
	struct list_head turn;		/* in @connections, before the next to be checked */
	bool is_spared;			/* from probes, as if keepalive_ms were 0 */
	u64 keepalive_at;
	u64 timer_at;
	struct hrtimer timer;		/* starts @work */
	struct work_struct work;	/* sends what recovery asks for */
	struct delayed_work keepalive;	/* and what liveness does */
	struct cm_peer_stats stats;
	u64 mac;			/* the latest known of the next hop, on RoCE */
	unsigned long used_at;		/* in jiffies */
	struct rhash_head in_table;
	union {
		struct list_head in_all;
		struct rcu_head rcu;
	};
};

int cm_peers_init(void);
void cm_peers_exit(void);
struct cm_peer *cm_peer_get(struct cm_port *port, const struct rdma_ah_attr *attr, u16 pkey);
void cm_peer_put(struct cm_peer *peer);
struct cm_peer **cm_peers_get_all(unsigned int *count);
void cm_peers_put_all(struct cm_peer **peers, unsigned int count);
void cm_endpoints_of_peer(struct cm_endpoints *endpoints, struct cm_peer *peer);
void cm_peer_list(struct cm_peer *peer, struct list_head *link, struct list_head *list);
void cm_peer_unlist(struct cm_peer *peer, struct list_head *link);
void cm_peer_remove_connection(struct cm_peer *peer, struct list_head *link);

#endif /* CM_PEER_PEER_H */
