/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SIM_H
#define SIM_H

#include <stdio.h>

#include "diag/names.h"
#include "proto/admit.h"
#include "proto/linger.h"
#include "proto/liveness.h"

#define MAX_IDS		16
#define MAX_OUTPUTS	(MAX_IDS * (UINT8_MAX + 8))

/* The node that scripts talk to */
#define SIM_GUID	0x1111
#define SIM_HI_TID	7
#define SIM_ACK_DELAY	15

struct mad {
	u8 bytes[CM_MAD_SIZE];
} __attribute__((aligned(8)));

static inline u32 mad_digest(const struct mad *mad)
{
	u64 sum = 0;

	for (size_t i = 0; i < CM_MAD_SIZE; i += sizeof(sum))
		sum = (sum ^ sum >> 29 ^ get_unaligned(mad->bytes + i)) * 0x9e3779b97f4a7c15;
	return sum >> 32;
}

/* Each simulator's id has one of these, as the module's struct cm_id has their like. */
struct keys {
	struct cm_remote_ids remote;
	struct cm_closing closing;
};

/* A host keeps proto/'s tables here. They start zeroed. */
struct tables {
	struct rb_root remote_ids;
	struct sim_replay *replays;
	u32 nr_listens, nr_closings, nr_claimed;
};

struct sim_id {
	struct cm_conn conn;
	struct keys keys;
	struct mad request;
	struct cm_saved *saved;		/* what conn.saved points to */
	u64 listens_on;
	u64 turn;			/* while it is held or watched */
	unsigned int copies;		/* of @request so far, less the extra ones */
	unsigned int postponements;	/* of its interval's end, since the first copy */
	/* What the protocol last asked to have remembered */
	u32 remember_ms;
	u32 replay;		/* enum cm_msg_type; CM_MSG_TYPES for nothing */
};

enum output_kind {
	OUT_SENT,		/* along the connection's path */
	OUT_ANSWERED,		/* back to the sender */
	OUT_EVENT,
	OUT_CAUSE,
};

struct output {
	enum output_kind kind;
	u64 time;
	struct sim_id *id;	/* of an event */
	unsigned int what;	/* the event or the cause */
	struct mad mad;
};

/* A CM without locks or a device, whose outputs pile up for checking */
struct host {
	u64 now;
	struct cm_settings settings;
	struct tables tables;
	bool copy_pending;		/* the send queue is stuck */
	bool past_max_peers;		/* so the peer has no window */
	struct cm_window window;	/* of the one peer */
	struct cm_recovery recovery;	/* likewise */
	struct cm_liveness liveness;	/* likewise; its chores are left to the script */
	struct rb_root closings;	/* likewise */
	u64 turns;			/* in its lists, so far */
	struct sim_id ids[MAX_IDS];
	unsigned int nr_ids;
	unsigned int nr_made, nr_taken;
	struct output outputs[MAX_OUTPUTS];
};

/* host.c */
void host_init(struct host *host);
struct sim_id *host_new_id(struct host *host);
int host_input(struct host *host, struct sim_id *id, struct cm_input *in,
	       bool send_fails);
void host_receive(struct host *host, const struct mad *mad, size_t len);
struct cm_due host_next_due(const struct host *host);
void host_advance(struct host *host, u64 time);
const struct output *host_take_output(struct host *host);

/* tables.c */
struct cm_match tables_match(struct tables *tables, const struct cm_input *in);
enum cm_cause tables_claim(struct tables *tables, struct keys *keys, const struct cm_conn *conn);
void tables_release(struct tables *tables, struct keys *keys, const struct cm_conn *conn,
		    const struct cm_effects *fx, u64 now);
void tables_linger(struct tables *tables, struct keys *keys, const struct cm_conn *was,
		   const struct cm_conn *conn, const struct cm_input *in,
		   const struct cm_effects *fx, struct mad *request, bool unsent);
void tables_clear(struct tables *tables);
void tree_clear(struct rb_root *tree);
struct cm_saved *save_data(const struct cm_msg *msg);
void keep_saved(const struct cm_conn *conn, struct cm_saved **kept, struct cm_saved *offered);

/* invariants.c */
void host_check(const struct host *host);
void host_finish(struct host *host);

/* refusals.c */
void refusals_check(void);

/* cells.c */
void cells_check(void);

/* words.c */
struct words {
	const char *const *names;
	unsigned int count;
};

struct field {
	const char *name;
	size_t offset, size;
	const struct words *words;	/* for its values, if they have any */
};

extern const struct words state_words, input_words, event_words, msg_words,
	cause_words;
extern const struct field msg_fields[], id_fields[], host_fields[];

int word_value(const struct words *words, const char *word);
const struct field *field_find(const struct field *fields, const char *name);
u64 field_get(const struct field *field, const void *object);
bool field_set(const struct field *field, void *object, u64 value);

/* window.c */
void window_check(void);

/* trust.c */
void trust_check(void);

/* history.c */
void history_check(void);

/* script.c */
void script_run(const char *path);

/* table.c */
unsigned int table_check(const struct cm_rule *const *rules);
void table_print(void);

#endif /* SIM_H */
