/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PORT_DEVICE_H
#define CM_PORT_DEVICE_H

#include <linux/kref.h>
#include <linux/rwsem.h>
#include <linux/workqueue.h>
#include <rdma/ib_verbs.h>

#include "diag/counters.h"
#include "intake.h"
#include "tx.h"

/* Cached address handles and next hops are dropped at this interval. */
#define CM_CACHE_LIFETIME	HZ

struct cm_ah_cache;
struct cm_nexthop_cache;
struct cm_queues;
struct cm_soft_roce;

struct cm_port {
	struct cm_device *dev;
	struct ib_mad_agent *agent;	/* valid while a send buffer of the port is held */
	struct cm_local local;
	u32 num;
	u32 lid;			/* only to show it */
	bool roce;
	unsigned int nr_peers;		/* under the lock of the peers' table */
	struct cm_intake intake;
	struct cm_tx tx;
	struct cm_queues *queues;
	struct cm_ah_cache *ahs;
	struct cm_nexthop_cache *nexthops;
	struct cm_soft_roce *soft_roce;	/* NULL on other devices */
	struct delayed_work expiry;	/* of both caches */
	struct cm_counters counters;
};

/* Each id and peer holds a reference, so this and its ports may outlive @ibdev. */
struct cm_device {
	struct kref ref;
	struct ib_device *ibdev;
	/* Holding this for reading keeps @running as it is, and so @ibdev in existence. */
	struct rw_semaphore removal;
	bool running;
	bool soft_roce;
	bool shares_macs;		/* among all QPs and handles to one address */
	unsigned long stopped_at;	/* in jiffies, once it is not @running */
	pid_t added_by;
	char name[IB_DEVICE_NAME_MAX];
	/* This lock guards both lists and each walk's position. It needs process context. */
	spinlock_t lock;
	struct list_head ids;		/* oldest first */
	struct list_head walks;
	struct ib_event_handler events;
	struct rcu_head rcu;
	u32 nr_ports;
	struct cm_port *ports[];	/* by number; NULL without a CM */
};

/* All work that a send waits for runs here, where no busy CPU or shared queue can hold it up. */
extern struct workqueue_struct *cm_wq;

int cm_wq_init(void);
void cm_wq_exit(void);
int cm_devices_init(void);
void cm_devices_exit(void);
struct cm_device *cm_device_get(struct ib_device *ibdev);
struct cm_device *cm_device_from(unsigned long *index);
void cm_device_put(struct cm_device *dev);
struct cm_port *cm_port_of(struct ib_device *ibdev, u32 num);
u16 cm_port_pkey(const struct cm_port *port, u16 index);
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

#endif /* CM_PORT_DEVICE_H */
