// SPDX-License-Identifier: GPL-2.0
/*
 * Send buffers, and the cache of address handles that they come from.
 *
 * Entries are found and released in any context. The device's handle behind
 * one is created and destroyed only in process context and outside our locks,
 * because Soft-RoCE takes a lock there that is not safe against interrupts.
 */

#include <linux/random.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "port.h"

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
	}
}

static void retire(struct cm_ah *ah)
{
	struct cm_ah_cache *cache = &ah->port->ahs;

	lockdep_assert_held(&cache->lock);

	if (hash_hashed(&ah->node)) {
		list_add_tail(&ah->unused, &cache->idle);
		if (++cache->nr_idle > READ_ONCE(cm_max_idle_ahs))
			evict(cache, list_first_entry(&cache->idle,
						      struct cm_ah, unused));
	} else {
		list_add_tail(&ah->unused, &cache->dead);
		cm_port_expire_later(ah->port);
	}
	if (!--cache->nr_used && cache->closed)
		wake_up_var(cache);
}

/* @buf may be NULL. */
static void put_ah(struct cm_ah *ah, struct ib_mad_send_buf *buf)
{
	struct cm_ah_cache *cache = &ah->port->ahs;
	unsigned long flags;

	spin_lock_irqsave(&cache->lock, flags);
	if (buf) {
		buf->next = ah->spare;
		ah->spare = buf;
	}
	if (!--ah->users)
		retire(ah);
	spin_unlock_irqrestore(&cache->lock, flags);
}

static struct ib_mad_send_buf *make_buffer(struct cm_ah *ah)
{
	struct ib_mad_send_buf *buf;

	buf = ib_create_send_mad(ah->port->agent, ah->qpn, ah->pkey_index, 0,
				 IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA,
				 GFP_ATOMIC | __GFP_NOWARN,
				 IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf))
		put_ah(ah, NULL);
	else
		buf->context[0] = ah;
	return buf;
}

/* Returns a zeroed MAD. Its "ah" is NULL if it needs cm_buffer_address(). */
struct ib_mad_send_buf *cm_buffer_get(struct cm_port *port,
				      const struct cm_address *to)
{
	struct cm_ah_cache *cache = &port->ahs;
	struct ib_mad_send_buf *buf = NULL;
	unsigned long flags;
	struct cm_ah *ah;

	spin_lock_irqsave(&cache->lock, flags);
	ah = get_ah(port, to);
	if (!IS_ERR(ah) && ah->spare) {
		buf = ah->spare;
		ah->spare = buf->next;
	}
	spin_unlock_irqrestore(&cache->lock, flags);
	if (IS_ERR(ah))
		return ERR_CAST(ah);

	if (buf)
		memset(buf->mad, 0, CM_MAD_SIZE);
	else
		buf = make_buffer(ah);
	if (!IS_ERR(buf))
		buf->ah = handle_of(ah);
	return buf;
}

void cm_buffer_put(struct ib_mad_send_buf *buf)
{
	put_ah(cm_buffer_ah(buf), buf);
}

/* The attributes name the port, and all of an id's ports are on one device. */
bool cm_buffer_goes_to(struct ib_mad_send_buf *buf, const struct cm_address *to)
{
	return matches(cm_buffer_ah(buf), to);
}

static int create_handle(struct cm_ah *ah)
{
	/* The key is read without a lock, so the driver gets a copy. */
	struct rdma_ah_attr attr = ah->attr;
	struct ib_ah *handle;

	handle = rdma_create_ah(ah->port->agent->qp->pd, &attr, 0);
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	if (cmpxchg(&ah->handle, NULL, handle))
		rdma_destroy_ah(handle, 0);
	return 0;
}

/* Gives @buf its address handle. Needs cm_buffer_may_address(). */
int cm_buffer_address(struct ib_mad_send_buf *buf)
{
	struct cm_ah *ah = cm_buffer_ah(buf);
	int err = handle_of(ah) ? 0 : create_handle(ah);

	buf->ah = handle_of(ah);
	return err;
}

static void destroy_ah(struct cm_ah *ah)
{
	struct ib_mad_send_buf *buf;

	while ((buf = ah->spare)) {
		ah->spare = buf->next;
		ib_free_send_mad(buf);
	}
	if (ah->handle)
		rdma_destroy_ah(ah->handle, 0);
	rdma_destroy_ah_attr(&ah->attr);
	kmem_cache_free(ah_slab, ah);
}

/* Destroys what has been evicted. */
void cm_ah_cache_reap(struct cm_port *port)
{
	struct cm_ah_cache *cache = &port->ahs;
	struct cm_ah *ah, *next;
	LIST_HEAD(dead);

	spin_lock_irq(&cache->lock);
	list_splice_init(&cache->dead, &dead);
	spin_unlock_irq(&cache->lock);

	list_for_each_entry_safe(ah, next, &dead, unused) {
		destroy_ah(ah);
		cond_resched();
	}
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
	cm_ah_cache_reap(port);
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
	cm_ah_cache_flush(port);
}

void cm_ah_cache_init(struct cm_port *port)
{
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
