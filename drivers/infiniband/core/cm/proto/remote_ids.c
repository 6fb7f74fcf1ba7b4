// SPDX-License-Identifier: GPL-2.0
/*
 * A table holds the ids and QPNs that peers have for our connections, to detect duplicate
 * requests and stale connections. The caller locks the table.
 */

#include <linux/kernel.h>

#include "remote_ids.h"

static int compare_key(const void *key, const struct rb_node *node)
{
	const struct cm_key *a = key;
	const struct cm_key *b = rb_entry(node, struct cm_key, node);

	if (a->number != b->number)
		return a->number < b->number ? -1 : 1;
	if (a->guid != b->guid)
		return a->guid < b->guid ? -1 : 1;
	return a->kind - b->kind;
}

static int compare_nodes(struct rb_node *a, const struct rb_node *b)
{
	return compare_key(rb_entry(a, struct cm_key, node), b);
}

struct cm_key *cm_key_find(const struct rb_root *table, enum cm_key_kind kind, u64 guid, u32 number)
{
	struct cm_key key = { .guid = guid, .number = number, .kind = kind };
	struct rb_node *node = rb_find(&key, table, compare_key);

	return node ? rb_entry(node, struct cm_key, node) : NULL;
}

static void replace_key(struct rb_root *table, struct cm_key *old, struct cm_key *key)
{
	rb_replace_node(&old->node, &key->node, table);
	old->in_table = false;
	key->in_table = true;
}

/* Returns false if a live connection has the key. */
bool cm_key_insert(struct rb_root *table, struct cm_key *key)
{
	struct rb_node *node = rb_find_add(&key->node, table, compare_nodes);

	if (!node)
		key->in_table = true;
	else if (rb_entry(node, struct cm_key, node)->finished)
		replace_key(table, rb_entry(node, struct cm_key, node), key);
	return key->in_table;
}

/* The key need not be in the table. */
void cm_key_remove(struct rb_root *table, struct cm_key *key)
{
	if (key->in_table)
		rb_erase(&key->node, table);
	key->in_table = false;
}

/* Returns NULL unless @key is a live connection's. */
struct cm_remote_ids *cm_remote_ids_of(struct cm_key *key)
{
	if (!key || key->finished)
		return NULL;
	return key->kind == CM_KEY_REMOTE_QPN ? container_of(key, struct cm_remote_ids, qpn) :
						container_of(key, struct cm_remote_ids, id);
}

/* A step has made cm_conn_knows_peer() true. If this returns a cause, discard that step. */
enum cm_cause cm_remote_ids_claim(struct rb_root *table, struct cm_remote_ids *ids,
				  const struct cm_conn *conn)
{
	bool sidr = conn->state == CM_SIDR_REQ_RCVD;

	ids->id = (struct cm_key){
		.kind = sidr ? CM_KEY_SIDR_ID : CM_KEY_COMM_ID,
		.guid = conn->remote_guid,
		.number = conn->remote_id,
	};
	ids->qpn = (struct cm_key){
		.kind = CM_KEY_REMOTE_QPN,
		.guid = conn->remote_guid,
		.number = conn->remote_qpn,
	};
	if (!cm_key_insert(table, &ids->id))
		return CM_CAUSE_DUPLICATE;
	if (sidr || cm_key_insert(table, &ids->qpn))
		return CM_CAUSE_NONE;
	cm_key_remove(table, &ids->id);
	return CM_CAUSE_STALE;
}

/* @replay takes the place of the communication id, unless it is NULL. */
void cm_remote_ids_release(struct rb_root *table, struct cm_remote_ids *ids,
			   struct cm_replay *replay)
{
	cm_key_remove(table, &ids->qpn);
	if (!replay) {
		cm_key_remove(table, &ids->id);
		return;
	}
	replay->key = ids->id;
	replay->key.finished = true;
	replace_key(table, &ids->id, &replay->key);
}

/* A step has set @fx->remember_ms. If it has an answer to remember, @mad must be zeroed room. */
void cm_replay_init(struct cm_replay *replay, const struct cm_conn *conn,
		    const struct cm_effects *fx, u32 nr_listens, void *mad)
{
	const struct cm_msg *answer = cm_answer_to_remember(fx);

	if (answer)
		cm_msg_encode(answer, mad);
	replay->answer = answer ? mad : NULL;
	replay->digest = conn->request_digest;
	replay->nr_listens = nr_listens;
}
