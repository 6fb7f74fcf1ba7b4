/* SPDX-License-Identifier: GPL-2.0 */
/* Many hosts that run proto/ on one virtual clock. A seed decides everything. */
#ifndef SIM_NET_H
#define SIM_NET_H

#include <sys/queue.h>

#include "sim.h"

#define US		((u64)NSEC_PER_USEC)
#define MS		((u64)NSEC_PER_MSEC)
#define SECOND		((u64)NSEC_PER_SEC)
#define LISTENED_SERVICE 0x1234
#define SLOW_SERVICE	0x1235

/* How a request ends for its caller */
enum outcome {
	PENDING, ACCEPTED, REJECTED, FAILED, WITHDRAWN, YIELDED, LOOKED_UP, CRASHED, OUTCOMES
};

/* A REQ or SIDR_REQ, and all that comes of it */
struct attempt {
	u32 number;
	struct cm_msg request;		/* as its consumer gave it */
	struct endpoint *caller;
	u64 began, took;
	u32 events;			/* at the listener */
	enum outcome outcome;
	bool established;		/* on both sides */
	bool disturbed;			/* so one side may miss the other's leaving */

	SLIST_ENTRY(attempt) in_world;
};

/* An id as its consumer knows it, from its own calls and events */
enum phase {
	NO_PHASE, IDLE, CALLING, OFFERED, ASKED, OFFERING, UP, PROPOSING, PROPOSED_TO,
	HANGING_UP, HUNG_UP_ON, TIMEWAIT, LOOKING_UP, QUERIED, GONE, PHASES
};

struct peer {
	struct node *owner, *node;
	struct cm_window window;
	struct cm_recovery recovery;
	struct cm_liveness liveness;
	struct rb_root closings;
	bool releasing;
	u64 timer_at, keepalive_at;
	struct endpoint *turn;		/* the next to be checked, or NULL for the first */

	TAILQ_HEAD(line, endpoint) line, firsts[CM_LANES], repeated[CM_LANES], connections;
	LIST_HEAD(, endpoint) p2p_callers;	/* that have ever made that call */
};

/* An id, with its consumer. It stays until the run ends. */
struct endpoint {
	struct node *node;
	struct peer *peer;
	struct cm_conn conn;
	struct mad request;
	struct cm_saved *saved;
	struct keys keys;
	u32 timer_settings;
	u32 alternate, proposal;	/* paths, by their flow labels */

	TAILQ_ENTRY(endpoint) in_line;		/* or in a lane */
	TAILQ_ENTRY(endpoint) in_connections;
	LIST_ENTRY(endpoint) in_p2p_callers;
	bool listed;
	struct endpoint *successor;		/* that has taken its local id after a reboot */

	/* The consumer's */
	u32 qpn;
	bool orderly;			/* accepts at once, and stays connected */

	/* The judge's */
	enum phase phase;
	struct attempt *attempt;
	struct endpoint *partner;
	struct cm_msg reply;
	u32 lap;			/* the latest, in either direction */
	unsigned int copies;		/* less the extra ones */
	bool mra_sent, mra_received, close_confirmed, unsure_of_path;
};

/* How a CM that is not ours may treat probes */
enum quirk {
	NO_QUIRK, IGNORES_PROBES, IGNORES_QUERIES, ZEROES_TIDS, ZEROES_QUERY_TIDS, ACCEPTS_QUERIES,
	/* These four matter only to checks. The last is the first and third together. */
	DISOWNS_ALL, DISOWNS_OLD, IGNORES_QPN, DISOWNS_ALL_AND_IGNORES_QPN,
	QUIRKS
};

struct node {
	u32 index;
	struct cm_local local;
	struct cm_settings settings;
	u64 uptime;			/* when the run began */
	struct peer **peers;		/* by their index */
	struct tables tables;
	enum quirk quirk;
	u32 nr_peers;
	u32 next_old_id, old_ids_end;	/* indexes of endpoints whose local ids it uses again */
	u64 busy_until;			/* with its receive queue */
	u64 handlers_busy_until;
	u32 backlog;			/* requests that wait for those */
	u32 nr_posted;			/* REQs whose completion is still to come */
	u64 overruns;

	STAILQ_HEAD(, packet) unposted;
	u32 next_qpn, spare_qpn;
};

struct packet {
	struct mad mad;
	struct node *from, *to;
	/* Only the judge and the ladder may look at these. */
	struct attempt *attempt;
	struct endpoint *sender;		/* NULL if no id is behind it */

	STAILQ_ENTRY(packet) in_unposted;
};

/* Chances are in thousandths. */
struct weather {
	u32 loss, duplication, long_delay, send_failure;
	u64 latency, jitter;
	u64 clump;			/* Packets to host 0 wait for a multiple of this. */
	u64 time_per_packet;
	/* If it is not 0, a packet leaves the receive queue after this, and the rest is deferred. */
	u64 time_to_drain;
	u32 receive_slots;
	u32 send_slots;			/* for REQs; 0 for no limit */
	u64 lose_packet;		/* the one that makes totals.packets this */
	struct node *cut_off;
};

struct totals {
	u64 connections, established, outcomes[OUTCOMES];
	u64 packets, repeats, held, lost, overruns, duplicated, stale, reboots, fences, queries;
	/* The packets of liveness are not among the others. */
	u64 keepalives, forgotten, unreachable, aborted;
};

struct world {
	u64 seed;
	u64 now;
	struct weather weather;
	struct node *nodes;
	u32 nr_nodes;
	struct endpoint **endpoints;
	u32 nr_endpoints;

	SLIST_HEAD(, attempt) attempts;
	u32 nr_attempts;
	u64 last_established, last_forgotten;
	/* Liveness never comes to rest, so it stops at this time, once no connect is under way. */
	u64 keepalive_until;
	struct attempt keepalives;	/* Its packets belong to this. */
	bool reuses_ids;
	/* These say what orderly consumers do. */
	u64 answer_time;		/* of SLOW_SERVICE */
	bool rejects;
	u32 max_backlog;
};

extern struct world world;
extern struct totals totals;

/* world.c */
typedef void action(void *object, u32 argument);

void world_begin(u64 seed, u32 nr_nodes);
void world_run(void);
void world_end(void);
void *allocate(size_t size);
void after(u64 delay, action *fn, void *object, u32 argument);
u32 below(u32 limit);
bool chance(u32 thousandths);
u64 about(u64 least, u64 most);

/* wire.c */
void wire_send(const struct packet *packet);
u32 wire_nr_unread(const struct node *node);
void wire_defer(struct node *node, action *fn, void *object, u32 argument);

/* quirks.c */
bool quirk_takes(const struct packet *packet, const struct cm_msg *msg);

/* node.c */
void node_use_defaults(struct node *node);
void node_use_stock_timing(struct node *node);
struct endpoint *node_new_end(struct node *node, struct node *peer);
int node_call(struct endpoint *ep, struct cm_input *in);
void node_abort(struct endpoint *ep);
struct endpoint *node_find_end(const struct node *node, u32 local_id);
void node_receive(struct packet *packet);
void node_forget_all(struct node *node);
void node_reboot(struct node *node);
bool node_is_stock(const struct node *node);

/* lanes.c */
void lanes_init(struct peer *peer);
void lanes_leave(struct endpoint *ep, const struct cm_conn *was);
void lanes_enter(struct endpoint *ep, const struct cm_conn *was);

/* liveness.c */
void liveness_init(struct peer *peer);
void liveness_follow(struct endpoint *ep, const struct cm_conn *was, const struct packet *packet);

/* consumer.c */
void consumer_dial(struct node *from, struct node *to);
struct attempt *consumer_dial_orderly(struct node *from, struct node *to, u64 service_id);
void consumer_look_up(struct node *from, struct node *to);
void consumers_call_each_other(struct node *one, struct node *other);
void consumer_event(struct endpoint *ep, enum cm_event_type event);
void consumer_destroy(struct endpoint *ep);

/* judge.c */
void __attribute__((format(printf, 2, 3), noreturn))
violation(const struct endpoint *ep, const char *format, ...);
void judge_call(struct endpoint *ep, const struct cm_input *in, int err, bool stands);
void judge_event(struct endpoint *ep, const struct cm_input *in, enum cm_event_type event,
		 const struct packet *packet);
void judge_step(struct endpoint *ep, const struct cm_effects *fx, const struct packet *packet);
void judge_crash(struct endpoint *ep);
u32 judge_half_open(void);
void judge_rest(void);
void judge_remains(void);

/* ladder.c */
void ladder_show(u32 attempt);
void ladder_head(void);
void ladder_arrow(const struct packet *packet, u64 delay, const char *mishap);
void __attribute__((format(printf, 3, 4)))
ladder_note(const struct node *node, const struct attempt *attempt, const char *format, ...);

/* runs.c */
void run_mishaps(u64 seed);
void run_clear_up(void);
extern const struct weather calm;

/* loads.c */
void measure_load(const char *load, const char *sides, int argc, char **argv);
u64 to_number(const char *text, u64 least, u64 most);

#endif /* SIM_NET_H */
