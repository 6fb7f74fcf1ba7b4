// SPDX-License-Identifier: GPL-2.0
/*
 * The protocol's table of remote ids gets its locks here, and its replays are allocated
 * and expired. The table changes with interrupts off, which rules out an rhashtable.
 */

#include <linux/hash.h>
#include <linux/slab.h>

#include "listen.h"
#include "params.h"
#include "port/device.h"
#include "port/packet.h"
#include "proto/timing.h"
#include "remote_ids.h"

#define SHARD_BITS	8
#define WHEEL_SECONDS	64

static_assert(CM_MAX_REMEMBER_MS / MSEC_PER_SEC + 2 < WHEEL_SECONDS);

/* All the keys of one CA are in one shard, so different peers seldom share a lock. */
static struct shard {
	/* This lock guards the table and every struct cm_key in it. */
	spinlock_t lock;
	struct rb_root table;
} ____cacheline_aligned_in_smp shards[1 << SHARD_BITS];

/* A replay is freed only when it expires, even if it has left the table. */
struct timed_replay {
	struct cm_replay replay;
	struct llist_node on_wheel;
	u8 answer[];
};

static void expire_replays(struct work_struct *work);

static struct llist_head wheel[WHEEL_SECONDS];
static unsigned int wheel_pos;
static atomic_t nr_replays;
static DECLARE_DELAYED_WORK(expiry_work, expire_replays);

static struct shard *shard_of(u64 guid)
{
	return &shards[hash_64(guid, SHARD_BITS)];
}

static struct cm_id *get_matched_id(const struct cm_match *match)
{
	struct cm_id *id;

	if (!match->ids)
		return NULL;
	id = container_of(match->ids, struct cm_id, remote);
	cm_id_get(id);
	return id;
}

/* @id gets a reference if the match has one. A replay's answer is left in @pkt. */
enum cm_match_kind cm_remote_match(struct cm_packet *pkt, u32 digest, struct cm_id **id)
{
	struct shard *shard = shard_of(cm_msg_sender(&pkt->msg));
	struct cm_match match;

	spin_lock_irq(&shard->lock);
	match = cm_match_sender(&shard->table, &pkt->msg, digest, cm_listen_count());
	*id = get_matched_id(&match);
	if (match.answer)
		cm_packet_set_answer(pkt, match.answer, CM_COPY_REPEAT);
	spin_unlock_irq(&shard->lock);
	return match.kind;
}

/* Returns a reference to the connection that has this QP of the message's sender, or NULL. */
struct cm_id *cm_remote_find_qpn(const struct cm_msg *msg, u32 qpn)
{
	struct shard *shard = shard_of(cm_msg_sender(msg));
	struct cm_match match;
	struct cm_id *id;

	spin_lock_irq(&shard->lock);
	match = cm_match_qpn(&shard->table, msg, qpn);
	id = get_matched_id(&match);
	spin_unlock_irq(&shard->lock);
	return id;
}

enum cm_cause cm_remote_claim(struct cm_id *id)
{
	struct shard *shard = shard_of(id->conn.remote_guid);
	enum cm_cause cause;

	lockdep_assert_held(&id->lock);

	spin_lock(&shard->lock);
	cause = cm_remote_ids_claim(&shard->table, &id->remote, &id->conn);
	spin_unlock(&shard->lock);
	id->superseded = false;
	return cause;
}

/*
 * The peer has returned at another address, where the old QP cannot reach it. So
 * its next try need not wait for a DREP from the old one, which may never come.
 */
void cm_remote_supersede(struct cm_id *id)
{
	struct shard *shard = shard_of(id->remote.qpn.guid);

	lockdep_assert_held(&id->lock);

	id->superseded = true;
	spin_lock(&shard->lock);
	cm_key_remove(&shard->table, &id->remote.qpn);
	spin_unlock(&shard->lock);
}

/* Returns NULL if there is no room. Then a late copy will count as new. */
static struct timed_replay *alloc_replay(struct cm_id *id, const struct cm_effects *fx)
{
	struct timed_replay *timed;

	if (!fx || !fx->remember_ms || atomic_read(&nr_replays) >= READ_ONCE(cm_max_remembered))
		return NULL;
	timed = kzalloc(struct_size(timed, answer, cm_answer_to_remember(fx) ? CM_MAD_SIZE : 0),
			GFP_ATOMIC | __GFP_NOWARN);
	if (timed)
		cm_replay_init(&timed->replay, &id->conn, fx, cm_listen_count(), timed->answer);
	return timed;
}

static void expire_after(struct timed_replay *timed, u32 ms)
{
	/* The wheel may be about to advance, so we add a second. */
	u32 slot = READ_ONCE(wheel_pos) + DIV_ROUND_UP(ms, MSEC_PER_SEC) + 1;

	llist_add(&timed->on_wheel, &wheel[slot % WHEEL_SECONDS]);
	atomic_inc(&nr_replays);
	queue_delayed_work(cm_wq, &expiry_work, HZ);
}

/* The id need not be in the table. @fx may be NULL, or ask to remember the request. */
void cm_remote_release(struct cm_id *id, const struct cm_effects *fx)
{
	struct timed_replay *timed;
	struct shard *shard;

	lockdep_assert_held(&id->lock);

	if (!cm_remote_ids_claimed(&id->remote))
		return;
	shard = shard_of(id->remote.id.guid);
	timed = alloc_replay(id, fx);
	spin_lock(&shard->lock);
	cm_remote_ids_release(&shard->table, &id->remote, timed ? &timed->replay : NULL);
	spin_unlock(&shard->lock);
	if (timed)
		expire_after(timed, fx->remember_ms);
}

static void free_replays(struct llist_head *slot)
{
	struct timed_replay *timed, *next;

	llist_for_each_entry_safe(timed, next, llist_del_all(slot), on_wheel) {
		struct shard *shard = shard_of(timed->replay.key.guid);

		spin_lock_irq(&shard->lock);
		cm_key_remove(&shard->table, &timed->replay.key);
		spin_unlock_irq(&shard->lock);
		kfree(timed);
		atomic_dec(&nr_replays);
		cond_resched();
	}
}

static void expire_replays(struct work_struct *work)
{
	WRITE_ONCE(wheel_pos, wheel_pos + 1);
	free_replays(&wheel[wheel_pos % WHEEL_SECONDS]);
	if (atomic_read(&nr_replays))
		queue_delayed_work(cm_wq, &expiry_work, HZ);
}

int cm_remote_ids_init(void)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(shards); i++)
		spin_lock_init(&shards[i].lock);
	return 0;
}

void cm_remote_ids_exit(void)
{
	size_t i;

	cancel_delayed_work_sync(&expiry_work);
	for (i = 0; i < WHEEL_SECONDS; i++)
		free_replays(&wheel[i]);
}
