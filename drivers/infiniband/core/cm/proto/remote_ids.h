/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PROTO_REMOTE_IDS_H
#define CM_PROTO_REMOTE_IDS_H

#include "conn.h"

enum cm_key_kind {
	CM_KEY_COMM_ID,
	CM_KEY_SIDR_ID,
	CM_KEY_REMOTE_QPN,
	CM_KEY_LOCAL_QPN,	/* of a closing */
};

/* A table is a tree of keys, which bounds its cost whatever values a peer chooses. */
struct cm_key {
	struct rb_node node;
	u64 guid;
	u32 number;
	u8 kind;		/* enum cm_key_kind */
	bool finished;		/* No live connection has it, so it gives way to a new one. */
	bool in_table;
};

/* A connection claims the peer's communication id and QPN. */
struct cm_remote_ids {
	struct cm_key id;
	struct cm_key qpn;
};

/* A finished request leaves a replay behind, so that a late copy raises no second event. */
struct cm_replay {
	struct cm_key key;
	u32 digest;
	u32 nr_listens;		/* so far on this host, when it finished */
	const void *answer;	/* a MAD, or NULL */
};

struct cm_key *cm_key_find(const struct rb_root *table, enum cm_key_kind kind,
			   u64 guid, u32 number);
bool cm_key_insert(struct rb_root *table, struct cm_key *key);
void cm_key_remove(struct rb_root *table, struct cm_key *key);

struct cm_remote_ids *cm_remote_ids_of(struct cm_key *key);
enum cm_cause cm_remote_ids_claim(struct rb_root *table, struct cm_remote_ids *ids,
				  const struct cm_conn *conn);
void cm_remote_ids_release(struct rb_root *table, struct cm_remote_ids *ids,
			   struct cm_replay *replay);
void cm_replay_init(struct cm_replay *replay, const struct cm_conn *conn,
		    const struct cm_effects *fx, u32 nr_listens, void *mad);

static inline bool cm_remote_ids_claimed(const struct cm_remote_ids *ids)
{
	return ids->id.in_table;
}

#endif /* CM_PROTO_REMOTE_IDS_H */
