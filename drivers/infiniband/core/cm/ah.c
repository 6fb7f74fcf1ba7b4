// SPDX-License-Identifier: GPL-2.0
/*
 * Send buffers, and the cache of address handles that they come from.
 *
 * Entries are found and released in any context. The device's handle behind one
 * is created and destroyed outside our locks, since some drivers take a
 * millisecond over it. They sleep if they are allowed to, and spin if not.
 *
 * On RoCE an entry holds a GID (see gid.c), so it stays idle only until its id is
 * destroyed or the next jiffy begins. That still serves a whole handshake.
 */

#include <linux/random.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "port.h"

/* Some devices have only 64 handles for all their users. */
#define SHARE_OF_HANDLES	8

static struct kmem_cache *ah_slab;
static u32 hash_seed;

static struct ib_ah *handle_of(const struct cm_ah *ah)
{
	/* Pairs with the cmpxchg() in create_handle(). */
	return smp_load_acquire(&ah->handle);
}

/* Padding that differs only costs a miss. */
static bool matches(const struct cm_ah *ah, const struct cm_address *to)
{
	return ah->pkey_index == to->pkey_index && ah->qpn == to->qpn &&
	       !memcmp(&ah->attr, to->attr, sizeof(ah->attr));
}

/* Of the attributes that a peer can vary most */
static u32 hash_attr(const struct rdma_ah_attr *attr)
{
	return cm_hash_address(attr, attr->grh.flow_label ^ attr->grh.traffic_class << 20 ^
				     (u32)rdma_ah_get_sl(attr) << 28, hash_seed);
}

static struct cm_ah *find(struct cm_ah_cache *cache, const struct cm_address *to)
{
	struct cm_ah *ah;

	lockdep_assert_held(&cache->lock);

	if (cache->latest && matches(cache->latest, to))
		return cache->latest;
	hash_for_each_possible(cache->table, ah, node, hash_attr(to->attr))
		if (matches(ah, to))
			return ah;
	return NULL;
}

static struct cm_ah *add(struct cm_port *port, const struct cm_address *to)
{
	struct cm_ah *ah = kmem_cache_zalloc(ah_slab, GFP_ATOMIC | __GFP_NOWARN);

	if (!ah)
		return NULL;
	ah->port = port;
	ah->pkey_index = to->pkey_index;
	ah->qpn = to->qpn;
	rdma_copy_ah_attr(&ah->attr, to->attr);
	hash_add(port->ahs.table, &ah->node, hash_attr(to->attr));
	cm_port_expire_later(port);
	return ah;
}

static struct cm_ah *get_ah(struct cm_port *port, const struct cm_address *to)
{
	struct cm_ah_cache *cache = &port->ahs;
	struct cm_ah *ah;

	lockdep_assert_held(&cache->lock);

	if (cache->closed)
		return ERR_PTR(-EINVAL);
	ah = find(cache, to);
	if (ah && !ah->users) {
		list_del(&ah->unused);
		cache->nr_idle--;
	}
	ah = ah ?: add(port, to);
	if (!ah)
		return ERR_PTR(-ENOMEM);
	if (!ah->users++)
		cache->nr_used++;
	cache->latest = ah;
	return ah;
}

static void evict(struct cm_ah_cache *cache, struct cm_ah *ah)
{
	lockdep_assert_held(&cache->lock);

	hash_del(&ah->node);
	if (cache->latest == ah)
		cache->latest = NULL;
	if (!ah->users) {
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

static void retire(struct cm_ah *ah, bool keep)
{
	struct cm_ah_cache *cache = &ah->port->ahs;

	lockdep_assert_held(&cache->lock);

	list_add_tail(&ah->unused, &cache->idle);
	cache->nr_idle++;
	if (!keep || !hash_hashed(&ah->node))
		evict(cache, ah);
	else if (cache->nr_idle > min(READ_ONCE(cm_max_idle_ahs), cache->share))
		evict(cache, list_first_entry(&cache->idle, struct cm_ah, unused));

	if (cache->nr_dead)
		mod_delayed_work(cm_wq, &cache->reap, 0);
	else if (ah->port->roce)
		queue_delayed_work(cm_wq, &cache->reap, 1);
	count_unused(cache);
}

/* @buf may be NULL. */
static void put_ah(struct cm_ah *ah, struct ib_mad_send_buf *buf, bool keep)
{
	struct cm_ah_cache *cache = &ah->port->ahs;
	unsigned long flags;

	spin_lock_irqsave(&cache->lock, flags);
	if (buf) {
		buf->next = ah->spare;
		ah->spare = buf;
	}
	if (!--ah->users)
		retire(ah, keep);
	spin_unlock_irqrestore(&cache->lock, flags);
}

static struct ib_mad_send_buf *take_spare(struct cm_ah *ah)
{
	struct ib_mad_send_buf *buf = ah->spare;

	lockdep_assert_held(&ah->port->ahs.lock);

	if (buf)
		ah->spare = buf->next;
	return buf;
}

/* For a new user of @ah. @buf is one of its spares, or NULL. */
static struct ib_mad_send_buf *make_buffer(struct cm_ah *ah, struct ib_mad_send_buf *buf)
{
	if (buf)
		memset(buf->mad, 0, CM_MAD_SIZE);
	else
		buf = ib_create_send_mad(ah->port->agent, ah->qpn, ah->pkey_index, 0,
					 IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA,
					 GFP_ATOMIC | __GFP_NOWARN,
					 IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf)) {
		put_ah(ah, NULL, false);
		return buf;
	}
	buf->context[0] = ah;
	buf->ah = handle_of(ah);
	return buf;
}

/* Returns a zeroed MAD. Its "ah" is NULL if it needs cm_buffer_address(). */
struct ib_mad_send_buf *cm_buffer_get(struct cm_port *port,
				      const struct cm_address *to)
{
	struct cm_ah_cache *cache = &port->ahs;
	struct ib_mad_send_buf *buf;
	unsigned long flags;
	struct cm_ah *ah;

	spin_lock_irqsave(&cache->lock, flags);
	ah = get_ah(port, to);
	buf = IS_ERR(ah) ? NULL : take_spare(ah);
	spin_unlock_irqrestore(&cache->lock, flags);
	return IS_ERR(ah) ? ERR_CAST(ah) : make_buffer(ah, buf);
}

/* The same, with the very handle of a buffer that the caller holds */
struct ib_mad_send_buf *cm_buffer_get_like(const struct ib_mad_send_buf *other)
{
	struct cm_ah *ah = cm_buffer_ah(other);
	struct ib_mad_send_buf *buf;
	unsigned long flags;

	spin_lock_irqsave(&ah->port->ahs.lock, flags);
	ah->users++;
	buf = take_spare(ah);
	spin_unlock_irqrestore(&ah->port->ahs.lock, flags);
	return make_buffer(ah, buf);
}

void cm_buffer_put(struct ib_mad_send_buf *buf)
{
	put_ah(cm_buffer_ah(buf), buf, true);
}

/* The same, but a GID is not held for a moment longer than its other users need. */
void cm_buffer_discard(struct ib_mad_send_buf *buf)
{
	put_ah(cm_buffer_ah(buf), buf, !cm_buffer_ah(buf)->port->roce);
}

/* The attributes name the port, and all of an id's ports are on one device. */
bool cm_buffer_goes_to(struct ib_mad_send_buf *buf, const struct cm_address *to)
{
	return matches(cm_buffer_ah(buf), to);
}

static void destroy_ah(struct cm_ah *ah, bool may_sleep)
{
	struct ib_mad_send_buf *buf;

	while ((buf = ah->spare)) {
		ah->spare = buf->next;
		ib_free_send_mad(buf);
	}
	if (ah->lender)
		put_ah(ah->lender, NULL, false);
	else if (ah->handle)
		rdma_destroy_ah(ah->handle, may_sleep ? RDMA_DESTROY_AH_SLEEPABLE : 0);
	rdma_destroy_ah_attr(&ah->attr);
	kmem_cache_free(ah_slab, ah);
}

/*
 * Destroys what has been evicted by now, and with @idle_too what is idle. Returns
 * whether there was any. It takes one at a time, so that others can help.
 */
static bool reap(struct cm_ah_cache *cache, bool idle_too, bool may_sleep)
{
	unsigned int count, left;
	unsigned long flags;
	struct cm_ah *ah;

	spin_lock_irqsave(&cache->lock, flags);
	while (idle_too && cache->nr_idle)
		evict(cache, list_first_entry(&cache->idle, struct cm_ah, unused));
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
	struct cm_port *port = container_of(work, struct cm_port, ahs.reap.work);

	reap(&port->ahs, port->roce, true);
}

/* An id has gone, and its consumer may remove the address next. */
void cm_ah_cache_release_gids(struct cm_port *port)
{
	if (port->roce)
		reap(&port->ahs, true, true);
}

static int create_handle(struct cm_ah *ah, bool may_sleep)
{
	/* The key is read without a lock, so the driver gets a copy. */
	struct rdma_ah_attr attr = ah->attr;
	struct ib_ah *handle;

	handle = rdma_create_ah(ah->port->agent->qp->pd, &attr,
				may_sleep ? RDMA_CREATE_AH_SLEEPABLE : 0);
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	if (cmpxchg(&ah->handle, NULL, handle))
		rdma_destroy_ah(handle, may_sleep ? RDMA_DESTROY_AH_SLEEPABLE : 0);
	return 0;
}

static bool may_lend(const struct cm_ah *lender, const struct cm_ah *ah)
{
	struct rdma_ah_attr attr = lender->attr;

	attr.grh.flow_label = ah->attr.grh.flow_label;
	return lender->users && handle_of(lender) && !memcmp(&attr, &ah->attr, sizeof(attr));
}

/*
 * The device has no handle left. Otherwise unanswered requests could keep them all,
 * and leave none for the answers. Another connection's differs only in its UDP port.
 */
static bool borrow_handle(struct cm_ah *ah)
{
	struct cm_ah_cache *cache = &ah->port->ahs;
	struct cm_ah *other;
	unsigned long flags;
	int bucket;

	spin_lock_irqsave(&cache->lock, flags);
	hash_for_each(cache->table, bucket, other, node) {
		if (!may_lend(other, ah))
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

/* Gives @buf its address handle. Needs cm_buffer_may_address(). */
int cm_buffer_address(struct ib_mad_send_buf *buf, bool may_sleep)
{
	struct cm_ah *ah = cm_buffer_ah(buf);
	int err = 0;

	if (cm_gid_is_deleted(ah->port, &ah->attr))
		return -ENODEV;
	if (!handle_of(ah))
		err = create_handle(ah, may_sleep);
	if (err && reap(&ah->port->ahs, true, may_sleep))
		err = create_handle(ah, may_sleep);
	if (err && ah->port->roce && borrow_handle(ah))
		err = 0;
	buf->ah = handle_of(ah);
	return err;
}

/* The same for a worker. An @extra copy is one that the stock module would not send. */
int cm_buffer_prepare(struct ib_mad_send_buf *buf, bool extra)
{
	struct cm_ah *ah = cm_buffer_ah(buf);

	if (extra && ah->port->soft_roce && !cm_soft_roce_takes_extra(&ah->attr))
		return CM_TX_LOST;
	return cm_buffer_address(buf, true);
}

/*
 * A handle also fixes things that its attributes do not show, such as the
 * member of a bond. So even a busy one gets no new users after a flush.
 */
void cm_ah_cache_flush(struct cm_port *port)
{
	struct cm_ah_cache *cache = &port->ahs;
	struct hlist_node *next;
	struct cm_ah *ah;
	int bucket;

	spin_lock_irq(&cache->lock);
	hash_for_each_safe(cache->table, bucket, next, ah, node)
		evict(cache, ah);
	spin_unlock_irq(&cache->lock);
	reap(cache, false, true);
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

/* Refuses new users, waits for the present ones, and empties the cache. */
void cm_ah_cache_close(struct cm_port *port)
{
	wait_var_event(&port->ahs, close_and_check_unused(&port->ahs));
	cancel_delayed_work_sync(&port->ahs.reap);
	cm_ah_cache_flush(port);
	/* Somebody may have helped. */
	wait_var_event(&port->ahs, close_and_check_unused(&port->ahs));
}

void cm_ah_cache_init(struct cm_port *port)
{
	int max_ah = port->dev->ibdev->attrs.max_ah;

	/* Not every driver gives a number. */
	port->ahs.share = max_ah > 0 ? max_ah / SHARE_OF_HANDLES : UINT_MAX;
	INIT_DELAYED_WORK(&port->ahs.reap, reap_handles);
	spin_lock_init(&port->ahs.lock);
	INIT_LIST_HEAD(&port->ahs.idle);
	INIT_LIST_HEAD(&port->ahs.dead);
	hash_init(port->ahs.table);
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
