// SPDX-License-Identifier: GPL-2.0
/*
 * The cache of address handles.
 *
 * Entries are found and released in any context. The device's handle behind
 * one is created and destroyed only in process context and outside our locks,
 * because Soft-RoCE takes a lock there that is not safe against interrupts.
 */

#include <linux/jhash.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "params.h"
#include "port.h"

static struct kmem_cache *ah_slab;

/* Padding that differs only costs a miss. */
bool cm_ah_matches(const struct cm_ah *ah, const struct rdma_ah_attr *attr)
{
	return !memcmp(&ah->attr, attr, sizeof(*attr));
}

static struct cm_ah *find_or_add(struct cm_port *port,
				 const struct rdma_ah_attr *attr)
{
	u32 hash = jhash2((const u32 *)attr, sizeof(*attr) / sizeof(u32), 0);
	struct cm_ah_cache *cache = &port->ahs;
	struct cm_ah *ah;

	lockdep_assert_held(&cache->lock);

	hash_for_each_possible(cache->table, ah, node, hash) {
		if (!cm_ah_matches(ah, attr))
			continue;
		if (!ah->users) {
			list_del(&ah->unused);
			cache->nr_idle--;
		}
		return ah;
	}

	ah = kmem_cache_zalloc(ah_slab, GFP_ATOMIC | __GFP_NOWARN);
	if (!ah)
		return ERR_PTR(-ENOMEM);
	ah->port = port;
	rdma_copy_ah_attr(&ah->attr, attr);
	hash_add(cache->table, &ah->node, hash);
	cm_port_expire_later(port);
	return ah;
}

struct cm_ah *cm_ah_get(struct cm_port *port, const struct rdma_ah_attr *attr)
{
	struct cm_ah_cache *cache = &port->ahs;
	unsigned long flags;
	struct cm_ah *ah;

	spin_lock_irqsave(&cache->lock, flags);
	ah = cache->closed ? ERR_PTR(-EINVAL) : find_or_add(port, attr);
	if (!IS_ERR(ah) && !ah->users++)
		cache->nr_used++;
	spin_unlock_irqrestore(&cache->lock, flags);
	return ah;
}

static void evict(struct cm_ah_cache *cache, struct cm_ah *ah)
{
	lockdep_assert_held(&cache->lock);

	hash_del(&ah->node);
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

void cm_ah_put(struct cm_ah *ah)
{
	struct cm_ah_cache *cache = &ah->port->ahs;
	unsigned long flags;

	spin_lock_irqsave(&cache->lock, flags);
	if (!--ah->users)
		retire(ah);
	spin_unlock_irqrestore(&cache->lock, flags);
}

/* Makes sure that @ah has its handle. Does not sleep. */
int cm_ah_create(struct cm_ah *ah)
{
	struct rdma_ah_attr attr;
	struct ib_ah *handle;

	if (cm_ah_handle(ah))
		return 0;
	/* The key is read without a lock, so the driver gets a copy. */
	attr = ah->attr;
	handle = rdma_create_ah(ah->port->agent->qp->pd, &attr, 0);
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	if (cmpxchg(&ah->handle, NULL, handle))
		rdma_destroy_ah(handle, 0);
	return 0;
}

/* Destroys what has been evicted. */
void cm_ah_cache_reap(struct cm_port *port)
{
	struct cm_ah_cache *cache = &port->ahs;
	struct cm_ah *ah, *next;
	LIST_HEAD(dead);

	if (list_empty(&cache->dead))
		return;
	spin_lock_irq(&cache->lock);
	list_splice_init(&cache->dead, &dead);
	spin_unlock_irq(&cache->lock);

	list_for_each_entry_safe(ah, next, &dead, unused) {
		if (ah->handle)
			rdma_destroy_ah(ah->handle, 0);
		rdma_destroy_ah_attr(&ah->attr);
		kmem_cache_free(ah_slab, ah);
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

/* Refuses new users, and waits for the present ones. */
void cm_ah_cache_close(struct cm_port *port)
{
	wait_var_event(&port->ahs, close_and_check_unused(&port->ahs));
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
	ah_slab = kmem_cache_create("ib_cm_ah", sizeof(struct cm_ah), 0, 0, NULL);
	return ah_slab ? 0 : -ENOMEM;
}

void cm_ahs_exit(void)
{
	kmem_cache_destroy(ah_slab);
}
