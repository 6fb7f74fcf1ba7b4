// SPDX-License-Identifier: GPL-2.0
/*
 * The name table: the names that peers have for our connections. It shows up
 * duplicate requests and stale connections, and for a while it remembers
 * requests that are finished, so that a late copy raises no second event.
 *
 * It changes with interrupts off, which rules out an rhashtable. Trees also
 * keep the cost in bounds whatever keys a peer chooses.
 */

#include <linux/hash.h>
#include <linux/llist.h>
#include <linux/slab.h>

#include "id.h"
#include "proto/timing.h"

#define SHARD_BITS	8
#define WHEEL_SECONDS	64

static_assert(CM_MAX_REMEMBER_MS / MSEC_PER_SEC + 2 < WHEEL_SECONDS);

/* All the names of one peer are in one shard. */
static struct shard {
	/* Guards the tree and every struct cm_remote in it. */
	spinlock_t lock;
	struct rb_root tree;
} ____cacheline_aligned_in_smp shards[1 << SHARD_BITS];

/* A finished request. Only the sweep frees it, even if it has left the tree. */
struct memory {
	struct cm_remote name;
	struct llist_node on_wheel;
	void *answer;			/* a MAD, or NULL */
	u32 digest;
	u32 listeners_started;
};

static void sweep(struct work_struct *work);

static struct kmem_cache *memory_slab;
static struct llist_head wheel[WHEEL_SECONDS];
static unsigned int wheel_hand;
static atomic_t nr_memories;
static DECLARE_DELAYED_WORK(sweep_work, sweep);

static struct shard *shard_of(u64 guid)
{
	return &shards[hash_64(guid, SHARD_BITS)];
}

static int compare(const void *key, const struct rb_node *node)
{
	const struct cm_remote *a = key;
	const struct cm_remote *b = rb_entry(node, struct cm_remote, node);

	if (a->number != b->number)
		return a->number < b->number ? -1 : 1;
	if (a->guid != b->guid)
		return a->guid < b->guid ? -1 : 1;
	return a->kind - b->kind;
}

static int compare_nodes(struct rb_node *a, const struct rb_node *b)
{
	return compare(rb_entry(a, struct cm_remote, node), b);
}

static struct cm_remote *find(struct shard *shard, enum cm_remote_kind kind,
			      u64 guid, u32 number)
{
	struct cm_remote key = { .guid = guid, .number = number, .kind = kind };
	struct rb_node *node = rb_find(&key, &shard->tree, compare);

	lockdep_assert_held(&shard->lock);
	return rb_entry_safe(node, struct cm_remote, node);
}

static void displace(struct shard *shard, struct rb_node *old,
		     struct cm_remote *name)
{
	rb_replace_node(old, &name->node, &shard->tree);
	RB_CLEAR_NODE(old);
}

static void remove_unless_displaced(struct shard *shard, struct cm_remote *name)
{
	lockdep_assert_held(&shard->lock);

	if (!RB_EMPTY_NODE(&name->node))
		rb_erase(&name->node, &shard->tree);
}

/* Returns false if a live connection has the name. A memory gives way. */
static bool insert(struct shard *shard, struct cm_remote *name)
{
	struct rb_node *old;

	lockdep_assert_held(&shard->lock);

	old = rb_find_add(&name->node, &shard->tree, compare_nodes);
	if (!old)
		return true;
	if (!rb_entry(old, struct cm_remote, node)->remembered)
		return false;
	displace(shard, old, name);
	return true;
}

static struct cm_id *get_owner(struct cm_remote *name)
{
	struct cm_id *id;

	if (!name || name->remembered)
		return NULL;
	if (name->kind == CM_REMOTE_QPN || name->kind == CM_OWN_QPN)
		id = container_of(name, struct cm_id, remote_qpn);
	else
		id = container_of(name, struct cm_id, remote_id);
	cm_id_get(id);
	return id;
}

/* Returns a reference to the live connection of that name, or NULL. */
struct cm_id *cm_remote_find(enum cm_remote_kind kind, u64 guid, u32 number)
{
	struct shard *shard = shard_of(guid);
	unsigned long flags;
	struct cm_id *id;

	spin_lock_irqsave(&shard->lock, flags);
	id = get_owner(find(shard, kind, guid, number));
	spin_unlock_irqrestore(&shard->lock, flags);
	return id;
}

/* Enters the peer's names for @id, or says why they cannot be its. */
enum cm_cause cm_remote_claim(struct cm_id *id)
{
	const struct cm_conn *conn = &id->conn;
	struct shard *shard = shard_of(conn->remote_guid);
	bool sidr = conn->state == CM_SIDR_REQ_RCVD;
	enum cm_cause cause = CM_CAUSE_NONE;

	lockdep_assert_held(&id->lock);

	id->remote_id = (struct cm_remote){
		.kind = sidr ? CM_REMOTE_SIDR : CM_REMOTE_COMM_ID,
		.guid = conn->remote_guid,
		.number = conn->remote_id,
	};
	id->remote_qpn = (struct cm_remote){
		.kind = CM_REMOTE_QPN,
		.guid = conn->remote_guid,
		.number = conn->remote_qpn,
	};

	spin_lock(&shard->lock);
	if (!insert(shard, &id->remote_id)) {
		cause = CM_CAUSE_DUPLICATE;
	} else if (!sidr && !insert(shard, &id->remote_qpn)) {
		rb_erase(&id->remote_id.node, &shard->tree);
		cause = CM_CAUSE_STALE;
	}
	spin_unlock(&shard->lock);
	id->claimed = !cause;
	id->superseded = false;
	return cause;
}

/*
 * The peer has returned at another address, where the old QP cannot reach it. So
 * its next try need not wait for a DREP from the old one, which may never come.
 */
void cm_remote_release_qpn(struct cm_id *id)
{
	struct shard *shard = shard_of(id->remote_qpn.guid);

	lockdep_assert_held(&id->lock);

	id->superseded = true;
	spin_lock(&shard->lock);
	remove_unless_displaced(shard, &id->remote_qpn);
	RB_CLEAR_NODE(&id->remote_qpn.node);
	spin_unlock(&shard->lock);
}

/*
 * A lingering id has given up the peer's names, so it has a node to spare. An
 * older one with that QPN gives way: only the latest can be in a REQ's way.
 */
void cm_remote_add_own_qpn(struct cm_id *id)
{
	struct shard *shard = shard_of((unsigned long)id->dev);
	struct cm_remote *name = &id->remote_qpn;
	struct rb_node *old;

	lockdep_assert_held(&id->lock);

	*name = (struct cm_remote){
		.kind = CM_OWN_QPN,
		.guid = (unsigned long)id->dev,
		.number = id->conn.local_qpn,
	};
	spin_lock(&shard->lock);
	old = rb_find_add(&name->node, &shard->tree, compare_nodes);
	if (old)
		displace(shard, old, name);
	spin_unlock(&shard->lock);
}

void cm_remote_remove_own_qpn(struct cm_id *id)
{
	struct shard *shard = shard_of((unsigned long)id->dev);

	lockdep_assert_held(&id->lock);

	spin_lock(&shard->lock);
	remove_unless_displaced(shard, &id->remote_qpn);
	spin_unlock(&shard->lock);
}

static void free_memory(struct memory *memory)
{
	kfree(memory->answer);
	kmem_cache_free(memory_slab, memory);
}

/* Returns NULL if there is no room. Then a late copy will count as new. */
static struct memory *make_memory(struct cm_id *id, const struct cm_effects *fx)
{
	const gfp_t gfp = GFP_ATOMIC | __GFP_NOWARN;
	const struct cm_msg *answer = cm_answer_to_remember(fx);
	struct memory *memory;

	if (atomic_read(&nr_memories) >= READ_ONCE(cm_max_remembered))
		return NULL;
	memory = kmem_cache_zalloc(memory_slab, gfp);
	if (!memory)
		return NULL;
	if (answer) {
		memory->answer = kzalloc(CM_MAD_SIZE, gfp);
		if (!memory->answer) {
			free_memory(memory);
			return NULL;
		}
		cm_msg_encode(answer, memory->answer);
	}
	memory->name.kind = id->remote_id.kind;
	memory->name.guid = id->remote_id.guid;
	memory->name.number = id->remote_id.number;
	memory->name.remembered = true;
	memory->digest = id->conn.request_digest;
	memory->listeners_started = cm_listeners_started();
	return memory;
}

static void sweep_later(void)
{
	queue_delayed_work(cm_wq, &sweep_work, HZ);
}

static void forget_after(struct memory *memory, u32 ms)
{
	/* The hand may be about to move, so one more. */
	u32 slot = READ_ONCE(wheel_hand) + DIV_ROUND_UP(ms, MSEC_PER_SEC) + 1;

	llist_add(&memory->on_wheel, &wheel[slot % WHEEL_SECONDS]);
	atomic_inc(&nr_memories);
	sweep_later();
}

/* Takes out the id's names, if any. @fx may ask to remember its request. */
void cm_remote_release(struct cm_id *id, const struct cm_effects *fx)
{
	struct memory *memory = NULL;
	struct shard *shard;

	lockdep_assert_held(&id->lock);

	if (!id->claimed)
		return;
	id->claimed = false;
	shard = shard_of(id->remote_id.guid);
	if (fx && fx->remember_ms)
		memory = make_memory(id, fx);

	spin_lock(&shard->lock);
	if (id->remote_id.kind != CM_REMOTE_SIDR)
		remove_unless_displaced(shard, &id->remote_qpn);
	if (memory)
		rb_replace_node(&id->remote_id.node, &memory->name.node,
				&shard->tree);
	else
		rb_erase(&id->remote_id.node, &shard->tree);
	spin_unlock(&shard->lock);

	if (memory)
		forget_after(memory, fx->remember_ms);
}

/*
 * Returns true if @pkt is a copy of an earlier request. If that is live, @id
 * gets a reference; if it is finished, @pkt is answered as the first one was.
 *
 * A stock peer that reuses an id keeps even the transaction id, so only the
 * digest of all its bytes tells a new request from a finished one. A listener
 * that has started since may not refuse it as the old one did.
 */
bool cm_remote_recall(struct cm_packet *pkt, u32 digest, struct cm_id **id)
{
	const struct cm_msg *msg = &pkt->msg;
	struct shard *shard = shard_of(cm_msg_sender(msg));
	struct memory *memory = NULL;
	struct cm_remote *name;
	bool finished;

	spin_lock_irq(&shard->lock);
	name = find(shard,
		    msg->type == CM_MSG_REQ ? CM_REMOTE_COMM_ID : CM_REMOTE_SIDR,
		    cm_msg_sender(msg), msg->local_id);
	*id = get_owner(name);
	if (name && name->remembered)
		memory = container_of(name, struct memory, name);
	finished = memory && memory->digest == digest &&
		   (!memory->answer || memory->listeners_started == cm_listeners_started());
	if (finished && memory->answer) {
		memcpy(cm_packet_mad(pkt), memory->answer, CM_MAD_SIZE);
		pkt->answered = true;
	}
	spin_unlock_irq(&shard->lock);
	return *id || finished;
}

static void forget_slot(struct llist_head *slot)
{
	struct llist_node *first = llist_del_all(slot);
	struct memory *memory, *next;

	llist_for_each_entry_safe(memory, next, first, on_wheel) {
		struct shard *shard = shard_of(memory->name.guid);

		spin_lock_irq(&shard->lock);
		remove_unless_displaced(shard, &memory->name);
		spin_unlock_irq(&shard->lock);
		free_memory(memory);
		atomic_dec(&nr_memories);
		cond_resched();
	}
}

static void sweep(struct work_struct *work)
{
	WRITE_ONCE(wheel_hand, wheel_hand + 1);
	forget_slot(&wheel[wheel_hand % WHEEL_SECONDS]);
	if (atomic_read(&nr_memories))
		sweep_later();
}

int cm_remotes_init(void)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(shards); i++)
		spin_lock_init(&shards[i].lock);
	memory_slab = kmem_cache_create("ib_cm_memory", sizeof(struct memory),
					0, 0, NULL);
	return memory_slab ? 0 : -ENOMEM;
}

void cm_remotes_exit(void)
{
	size_t i;

	cancel_delayed_work_sync(&sweep_work);
	for (i = 0; i < WHEEL_SECONDS; i++)
		forget_slot(&wheel[i]);
	kmem_cache_destroy(memory_slab);
}
