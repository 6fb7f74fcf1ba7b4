// SPDX-License-Identifier: GPL-2.0
/*
 * Send buffers get their address handles from a cache on each port.
 *
 * Entries are found and released in any context. The device's handle behind one is created
 * and destroyed outside our locks, since some drivers take a millisecond over it. They
 * sleep if they are allowed to, and spin if not.
 *
 * On RoCE an entry holds a GID (see gid.c), so it stays idle only until its id is
 * destroyed or the next jiffy begins. That still serves a whole handshake.
 */

#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "ah.h"
#include "bond.h"
#include "device.h"
#include "gid.h"
#include "params.h"

/* Some devices have only 64 handles for all their users. */
#define SHARE_OF_HANDLES	8

struct cm_ah_cache {
	/* This lock guards the cache, and each entry's users and links. */
	spinlock_t lock;
	struct cm_port *port;
	struct list_head idle;		/* least recently used first */
	struct list_head dead;		/* to destroy outside our locks */
	unsigned int nr_idle;
	unsigned int nr_dead;
	unsigned int nr_used;		/* or being destroyed */
	bool closed;
	struct delayed_work reap;
	DECLARE_HASHTABLE(table, 10);
};

static struct kmem_cache *ah_slab;
static u32 hash_seed;

static struct ib_ah *handle_of(const struct cm_ah *ah)
{
	/* Pairs with the cmpxchg() in create_handle(). */
	return smp_load_acquire(&ah->handle);
}

/* Padding that differs only costs a miss. */
static bool ah_matches(const struct cm_ah *ah, const struct cm_address *to)
{
	return ah->pkey_index == to->pkey_index && ah->qpn == to->qpn &&
	       !memcmp(&ah->attr, to->attr, sizeof(ah->attr));
}

/* The hash covers the attributes that a peer can vary most. */
static u32 hash_attr(const struct rdma_ah_attr *attr)
{
	return jhash2((const u32 *)&attr->grh.dgid, sizeof(attr->grh.dgid) / sizeof(u32),
		      jhash_3words(attr->grh.flow_label, rdma_ah_get_dlid(attr),
				   attr->grh.traffic_class << 8 | rdma_ah_get_sl(attr), hash_seed));
}

static struct cm_ah *find_ah(struct cm_ah_cache *cache, const struct cm_address *to)
{
	struct cm_ah *ah;

	lockdep_assert_held(&cache->lock);

	hash_for_each_possible(cache->table, ah, node, hash_attr(to->attr))
		if (!ah->outdated && ah_matches(ah, to))
			return ah;
	return NULL;
}

static struct cm_ah *add_ah(struct cm_port *port, const struct cm_address *to)
{
	struct cm_ah *ah = kmem_cache_zalloc(ah_slab, GFP_ATOMIC | __GFP_NOWARN);

	if (!ah)
		return NULL;
	ah->port = port;
	ah->pkey_index = to->pkey_index;
	ah->qpn = to->qpn;
	rdma_copy_ah_attr(&ah->attr, to->attr);
	hash_add(port->ahs->table, &ah->node, hash_attr(to->attr));
	cm_port_expire_later(port);
	return ah;
}

static struct cm_ah *get_ah(struct cm_port *port, const struct cm_address *to)
{
	struct cm_ah_cache *cache = port->ahs;
	struct cm_ah *ah;

	lockdep_assert_held(&cache->lock);

	if (cache->closed)
		return ERR_PTR(-EINVAL);
	ah = find_ah(cache, to);
	if (ah && !ah->users) {
		list_del(&ah->unused);
		cache->nr_idle--;
	}
	ah = ah ?: add_ah(port, to);
	if (!ah)
		return ERR_PTR(-ENOMEM);
	if (!ah->users++)
		cache->nr_used++;
	return ah;
}

static void evict_ah(struct cm_ah_cache *cache, struct cm_ah *ah)
{
	lockdep_assert_held(&cache->lock);

	ah->outdated = true;
	if (!ah->users) {
		hash_del(&ah->node);
		list_move_tail(&ah->unused, &cache->dead);
		cache->nr_idle--;
		cache->nr_dead++;
	}
}

static void count_unused(struct cm_ah_cache *cache)
{
	lockdep_assert_held(&cache->lock);

	if (!--cache->nr_used && cache->closed)
		wake_up_var(cache);
}

/*
 * Returns how many handles may be idle, or be made for sends that can wait. Not every
 * driver states a limit.
 */
unsigned int cm_ah_share(const struct cm_port *port)
{
	int max_ah = port->dev->ibdev->attrs.max_ah;

	return max_ah > 0 ? max_ah / SHARE_OF_HANDLES : UINT_MAX;
}

static void make_ah_idle(struct cm_ah *ah, bool keep)
{
	struct cm_ah_cache *cache = ah->port->ahs;

	lockdep_assert_held(&cache->lock);

	list_add_tail(&ah->unused, &cache->idle);
	cache->nr_idle++;
	if (!keep || ah->outdated)
		evict_ah(cache, ah);
	else if (cache->nr_idle > min(READ_ONCE(cm_max_idle_ahs), cm_ah_share(ah->port)))
		evict_ah(cache, list_first_entry(&cache->idle, struct cm_ah, unused));

	if (cache->nr_dead)
		mod_delayed_work(cm_wq, &cache->reap, 0);
	else if (ah->port->roce)
		queue_delayed_work(cm_wq, &cache->reap, 1);
	count_unused(cache);
}

static void put_ah(struct cm_ah *ah, bool keep)
{
	struct cm_ah_cache *cache = ah->port->ahs;
	unsigned long flags;

	spin_lock_irqsave(&cache->lock, flags);
	if (!--ah->users)
		make_ah_idle(ah, keep);
	spin_unlock_irqrestore(&cache->lock, flags);
}

/* The buffer takes over the caller's use of @ah. */
static struct ib_mad_send_buf *make_buffer(struct cm_ah *ah)
{
	struct ib_mad_send_buf *buf;

	buf = ib_create_send_mad(ah->port->agent, ah->qpn, ah->pkey_index, 0, IB_MGMT_MAD_HDR,
				 IB_MGMT_MAD_DATA, GFP_ATOMIC | __GFP_NOWARN,
				 IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf)) {
		put_ah(ah, false);
		return buf;
	}
	buf->context[0] = ah;
	buf->ah = handle_of(ah);
	return buf;
}

/* Returns a zeroed MAD. Its "ah" is NULL if it needs cm_buffer_address(). */
struct ib_mad_send_buf *cm_buffer_get(struct cm_port *port, const struct cm_address *to)
{
	unsigned long flags;
	struct cm_ah *ah;

	spin_lock_irqsave(&port->ahs->lock, flags);
	ah = get_ah(port, to);
	spin_unlock_irqrestore(&port->ahs->lock, flags);
	return IS_ERR(ah) ? ERR_CAST(ah) : make_buffer(ah);
}

/* Returns a zeroed MAD that shares the cache entry of @other, which the caller holds. */
struct ib_mad_send_buf *cm_buffer_get_like(const struct ib_mad_send_buf *other)
{
	struct cm_ah *ah = cm_buffer_ah(other);
	unsigned long flags;

	spin_lock_irqsave(&ah->port->ahs->lock, flags);
	ah->users++;
	spin_unlock_irqrestore(&ah->port->ahs->lock, flags);
	return make_buffer(ah);
}

/* The entry goes last, since it keeps the buffer's agent registered. */
static void free_buffer(struct ib_mad_send_buf *buf, bool keep)
{
	struct cm_ah *ah = cm_buffer_ah(buf);

	ib_free_send_mad(buf);
	put_ah(ah, keep);
}

void cm_buffer_put(struct ib_mad_send_buf *buf)
{
	free_buffer(buf, true);
}

/* Unlike cm_buffer_put(), this leaves no idle entry behind to hold a RoCE GID. */
void cm_buffer_discard(struct ib_mad_send_buf *buf)
{
	free_buffer(buf, !cm_buffer_ah(buf)->port->roce);
}

/* The attributes name the port, and all of an id's ports are on one device. */
bool cm_buffer_goes_to(struct ib_mad_send_buf *buf, const struct cm_address *to)
{
	return ah_matches(cm_buffer_ah(buf), to);
}

static void destroy_ah(struct cm_ah *ah, bool may_sleep)
{
	if (ah->lender)
		put_ah(ah->lender, false);
	else if (ah->handle)
		rdma_destroy_ah(ah->handle, may_sleep ? RDMA_DESTROY_AH_SLEEPABLE : 0);
	rdma_destroy_ah_attr(&ah->attr);
	kmem_cache_free(ah_slab, ah);
}

/*
 * Entries are destroyed one at a time, so that other callers can help. With @idle_too the
 * idle ones go as well. Returns true if there was any to destroy.
 */
static bool destroy_evicted_ahs(struct cm_ah_cache *cache, bool idle_too, bool may_sleep)
{
	unsigned int count, left;
	unsigned long flags;
	struct cm_ah *ah;

	spin_lock_irqsave(&cache->lock, flags);
	while (idle_too && cache->nr_idle)
		evict_ah(cache, list_first_entry(&cache->idle, struct cm_ah, unused));
	count = cache->nr_dead;
	for (left = count; left && cache->nr_dead; left--) {
		ah = list_first_entry(&cache->dead, struct cm_ah, unused);
		list_del(&ah->unused);
		cache->nr_dead--;
		cache->nr_used++;
		spin_unlock_irqrestore(&cache->lock, flags);
		destroy_ah(ah, may_sleep);
		if (may_sleep)
			cond_resched();
		spin_lock_irqsave(&cache->lock, flags);
		count_unused(cache);
	}
	spin_unlock_irqrestore(&cache->lock, flags);
	return count;
}

static void reap_handles(struct work_struct *work)
{
	struct cm_ah_cache *cache = container_of(work, struct cm_ah_cache, reap.work);

	destroy_evicted_ahs(cache, cache->port->roce, true);
}

/* An id has gone, and its consumer may remove the address next. */
void cm_ah_cache_release_gids(struct cm_port *port)
{
	if (port->roce)
		destroy_evicted_ahs(port->ahs, true, true);
}

static struct ib_ah *create_in_worker(struct cm_port *port, struct rdma_ah_attr *attr)
{
	if (port->roce)
		cm_bond_prepare(attr, true);
	return rdma_create_ah(port->agent->qp->pd, attr, RDMA_CREATE_AH_SLEEPABLE);
}

static struct ib_ah *create_in_caller(struct cm_port *port, struct rdma_ah_attr *attr)
{
	struct ib_ah *handle;
	bool softirqs_off;

	/* Most kernels wait for this section before they free the table of a bond that was up. */
	rcu_read_lock();
	softirqs_off = port->roce && cm_bond_prepare(attr, false) && !irqs_disabled();
	if (softirqs_off)
		local_bh_disable();
	handle = rdma_create_ah(port->agent->qp->pd, attr, 0);
	if (softirqs_off)
		local_bh_enable();
	rcu_read_unlock();
	return handle;
}

static int create_handle(struct cm_ah *ah, bool may_sleep)
{
	/* The key is read without a lock, so the driver gets a copy. */
	struct rdma_ah_attr attr = ah->attr;
	struct ib_ah *handle;

	handle = may_sleep ? create_in_worker(ah->port, &attr) : create_in_caller(ah->port, &attr);
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	/* Pairs with the acquire in handle_of(), as does the cmpxchg() in borrow_handle(). */
	if (cmpxchg(&ah->handle, NULL, handle))
		rdma_destroy_ah(handle, may_sleep ? RDMA_DESTROY_AH_SLEEPABLE : 0);
	return 0;
}

static bool may_lend_handle(const struct cm_ah *lender, const struct cm_ah *ah)
{
	struct rdma_ah_attr attr = lender->attr;

	attr.grh.flow_label = ah->attr.grh.flow_label;
	return lender->users && handle_of(lender) && !memcmp(&attr, &ah->attr, sizeof(attr));
}

/*
 * If the device has no handle left, an entry borrows one that differs only in its UDP
 * source port. Otherwise unanswered requests could keep them all, and leave none for the
 * answers.
 */
static bool borrow_handle(struct cm_ah *ah)
{
	struct cm_ah_cache *cache = ah->port->ahs;
	struct cm_ah *other;
	unsigned long flags;
	int bucket;

	spin_lock_irqsave(&cache->lock, flags);
	hash_for_each(cache->table, bucket, other, node) {
		if (!may_lend_handle(other, ah))
			continue;
		if (!cmpxchg(&ah->handle, NULL, handle_of(other))) {
			ah->lender = other->lender ?: other;
			ah->lender->users++;
		}
		goto unlock;
	}
unlock:
	spin_unlock_irqrestore(&cache->lock, flags);
	return handle_of(ah);
}

/* To create a handle, Soft-RoCE takes a lock that is not safe against interrupts. */
bool cm_buffer_may_address(const struct cm_device *dev)
{
	return !dev->soft_roce || (in_task() && !in_softirq() && !irqs_disabled());
}

/* @buf gets its address handle. The caller's context must satisfy cm_buffer_may_address(). */
int cm_buffer_address(struct ib_mad_send_buf *buf, bool may_sleep)
{
	struct cm_ah *ah = cm_buffer_ah(buf);
	int err = 0;

	if (cm_gid_is_deleted(ah->port, &ah->attr))
		return -ENODEV;
	if (!handle_of(ah))
		err = create_handle(ah, may_sleep);
	if (err && destroy_evicted_ahs(ah->port->ahs, true, may_sleep))
		err = create_handle(ah, may_sleep);
	if (err && ah->port->roce && borrow_handle(ah))
		err = 0;
	buf->ah = handle_of(ah);
	return err;
}

/*
 * A handle also fixes things that its attributes do not show, such as the
 * member of a bond. So even a busy one gets no new users after a flush.
 */
void cm_ah_cache_flush(struct cm_port *port)
{
	struct cm_ah_cache *cache = port->ahs;
	struct hlist_node *next;
	struct cm_ah *ah;
	int bucket;

	spin_lock_irq(&cache->lock);
	hash_for_each_safe(cache->table, bucket, next, ah, node)
		evict_ah(cache, ah);
	spin_unlock_irq(&cache->lock);
	destroy_evicted_ahs(cache, false, true);
}

static bool close_and_check_unused(struct cm_ah_cache *cache)
{
	bool unused;

	spin_lock_irq(&cache->lock);
	cache->closed = true;
	unused = !cache->nr_used;
	spin_unlock_irq(&cache->lock);
	return unused;
}

/* A closed cache refuses new users. This waits for the present ones, and then empties it. */
void cm_ah_cache_close(struct cm_port *port)
{
	wait_var_event(port->ahs, close_and_check_unused(port->ahs));
	cancel_delayed_work_sync(&port->ahs->reap);
	cm_ah_cache_flush(port);
	/* Another caller of destroy_evicted_ahs() may still be destroying an entry. */
	wait_var_event(port->ahs, close_and_check_unused(port->ahs));
}

int cm_ah_cache_init(struct cm_port *port)
{
	struct cm_ah_cache *cache = kzalloc(sizeof(*cache), GFP_KERNEL);

	if (!cache)
		return -ENOMEM;
	cache->port = port;
	INIT_DELAYED_WORK(&cache->reap, reap_handles);
	spin_lock_init(&cache->lock);
	INIT_LIST_HEAD(&cache->idle);
	INIT_LIST_HEAD(&cache->dead);
	port->ahs = cache;
	return 0;
}

int cm_ahs_init(void)
{
	hash_seed = get_random_u32();
	ah_slab = kmem_cache_create("ib_cm_ah", sizeof(struct cm_ah), 0, 0, NULL);
	return ah_slab ? 0 : -ENOMEM;
}

void cm_ahs_exit(void)
{
	kmem_cache_destroy(ah_slab);
}
