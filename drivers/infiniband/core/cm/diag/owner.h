/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_DIAG_OWNER_H
#define CM_DIAG_OWNER_H

#include <linux/module.h>
#include <linux/refcount.h>
#include <linux/sched.h>

struct net;

/* A program is what a process has in common with its restarts. It is compared as bytes. */
struct cm_program {
	u64 net;			/* from cm_net_cookie() */
	u64 cgroup;
	u32 layer, consumer;		/* the serial numbers of their handlers */
	char comm[TASK_COMM_LEN];
};

struct cm_owner_key {
	struct cm_program program;
	u64 start_time;
	u64 pid;			/* in the initial namespace; 0 without a process */
};

/* An owner never changes. It holds nothing, so it may outlive all that it names. */
struct cm_owner {
	struct hlist_node node;
	refcount_t ref;
	struct cm_owner_key key;
	u32 pid_namespace, own_pid;	/* The process sees this one. */
	bool on_rdma_cm;
	bool in_user_space;
	struct rcu_head rcu;
	char layer[MODULE_NAME_LEN];	/* the module that calls us */
	char consumer[MODULE_NAME_LEN];	/* the one that calls rdma_cm, or else the same */
	char cgroup[];
};

int cm_owners_init(void);
void cm_owners_exit(void);
struct cm_owner *cm_owner_find(const void *handler, const void *context, const void *ibdev,
			       bool is_current);
void cm_owner_put(struct cm_owner *owner);
bool cm_owner_is_current(const struct cm_owner *owner);
u32 cm_owner_pid(const struct cm_owner *owner);
u64 cm_net_cookie(const struct net *net);

static inline struct cm_owner *cm_owner_get(struct cm_owner *owner)
{
	if (owner)
		refcount_inc(&owner->ref);
	return owner;
}

/* rdma_cm has yet to say whose it is. */
static inline bool cm_owner_is_unclaimed(const struct cm_owner *owner)
{
	return owner->on_rdma_cm && !owner->key.pid &&
	       owner->key.program.consumer == owner->key.program.layer;
}

/* This is the number in /proc/PID/ns/net. */
static inline u32 cm_net_inode(u64 cookie)
{
	return cookie >> 32;
}

#endif /* CM_DIAG_OWNER_H */
