// SPDX-License-Identifier: GPL-2.0
/* Both simulators keep what proto/ asks to have kept in this way, as conn/ does in the module. */

#include <stdlib.h>

#include "proto/timing.h"
#include "sim.h"

struct sim_replay {
	struct cm_replay replay;
	struct mad answer;
	u64 expires;
	struct sim_replay *next;
};

/* A replay expires only when a message comes for it. */
struct cm_match tables_match(struct tables *tables, const struct cm_input *in)
{
	const struct cm_msg *msg = in->msg;
	struct cm_key *key = cm_key_find(&tables->remote_ids,
					 msg->type == CM_MSG_SIDR_REQ ? CM_KEY_SIDR_ID : CM_KEY_COMM_ID,
					 cm_msg_sender(msg), msg->local_id);

	if (key && key->finished &&
	    container_of(key, struct sim_replay, replay.key)->expires < in->now)
		cm_key_remove(&tables->remote_ids, key);
	return cm_match_sender(&tables->remote_ids, msg, in->digest, tables->nr_listens);
}

/* If this returns a cause, the step that gave @conn must be discarded. */
enum cm_cause tables_claim(struct tables *tables, struct keys *keys, const struct cm_conn *conn)
{
	enum cm_cause cause;

	if (cm_remote_ids_claimed(&keys->remote) || !cm_conn_knows_peer(conn))
		return CM_CAUSE_NONE;
	cause = cm_remote_ids_claim(&tables->remote_ids, &keys->remote, conn);
	tables->nr_claimed += !cause;
	return cause;
}

/* This and the next follow each step that stands. */
void tables_release(struct tables *tables, struct keys *keys, const struct cm_conn *conn,
		    const struct cm_effects *fx, u64 now)
{
	struct sim_replay *kept = NULL;

	if (!cm_remote_ids_claimed(&keys->remote) || cm_conn_knows_peer(conn)) {
		assert(!fx->remember_ms);
		return;
	}
	if (fx->remember_ms) {
		assert(fx->remember_ms <= CM_MAX_REMEMBER_MS);
		kept = calloc(1, sizeof(*kept));
		assert(kept);
		cm_replay_init(&kept->replay, conn, fx, tables->nr_listens, &kept->answer);
		kept->expires = now + (u64)fx->remember_ms * NSEC_PER_MSEC;
		kept->next = tables->replays;
		tables->replays = kept;
	}
	cm_remote_ids_release(&tables->remote_ids, &keys->remote, kept ? &kept->replay : NULL);
	tables->nr_claimed--;
}

/* From now on a closing's copies are what proto/ has kept, so those go into @request. */
void tables_linger(struct tables *tables, struct keys *keys, const struct cm_conn *was,
		   const struct cm_conn *conn, const struct cm_input *in,
		   const struct cm_effects *fx, struct mad *request, bool unsent)
{
	struct rb_root *closings = (struct rb_root *)in->closings;

	if (was->state != CM_LINGERING && conn->state == CM_LINGERING) {
		tables->nr_closings++;
		cm_linger_begin(closings, &keys->closing, conn, unsent ? NULL : request, fx);
		memcpy(request, keys->closing.dreq, sizeof(*request));
	} else if (was->state == CM_LINGERING && conn->state != CM_LINGERING) {
		tables->nr_closings--;
		cm_linger_end(closings, &keys->closing);
	}
}

static void leave_alone(void *node)
{
}

void tree_clear(struct rb_root *tree)
{
	tdestroy(tree->top, leave_alone);
	tree->top = NULL;
}

void tables_clear(struct tables *tables)
{
	struct sim_replay *kept;

	tree_clear(&tables->remote_ids);
	while ((kept = tables->replays)) {
		tables->replays = kept->next;
		free(kept);
	}
	*tables = (struct tables){};
}

struct cm_saved *save_data(const struct cm_msg *msg)
{
	struct cm_saved *saved;

	saved = malloc(sizeof(*saved) + msg->data_len + msg->info_len);
	assert(saved);
	saved->data_len = msg->data_len;
	saved->info_len = msg->info_len;
	if (msg->data_len)
		memcpy(saved->bytes, msg->data, msg->data_len);
	if (msg->info_len)
		memcpy(saved->bytes + msg->data_len, msg->info, msg->info_len);
	return saved;
}

/* Frees what the protocol has released, so that the sanitizer sees any use. */
void keep_saved(const struct cm_conn *conn, struct cm_saved **kept, struct cm_saved *offered)
{
	if (conn->saved != *kept) {
		free(*kept);
		*kept = conn->saved ? offered : NULL;
	}
	if (*kept != offered)
		free(offered);
}
