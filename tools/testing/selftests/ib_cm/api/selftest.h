/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a case is written with. The case plays both the consumer of a cm_id
 * and its peer. Whatever is sent or raised must be expected: a packet or an
 * event that is left over at the end fails the case.
 */
#ifndef SELFTEST_H
#define SELFTEST_H

#include <rdma/ib_cache.h>
#include <rdma/ib_cm_ext.h>
#include <rdma/ibta_vol1_c12.h>

#include "mock.h"
#include "runner.h"

/* This module must load on the stock ib_cm too. Only OURS() may call these. */
#pragma weak ib_send_cm_lap
#pragma weak ib_send_cm_apr
#pragma weak ib_cm_listen_masked
#pragma weak ib_send_cm_peer_req
#pragma weak ib_send_cm_req_follow
#pragma weak ib_cm_redirect_cm
#pragma weak ib_cm_redirect_port

#define SERVICE		cpu_to_be64(0x1122334455667788)
#define PEER_GUID	0x0200abcdef012345
#define PEER_LID	0x50
#define PEER_ALT_LID	0x60
#define PEER_ACK_DELAY	5
#define MAX_DATA	IB_CM_RTU_PRIVATE_DATA_SIZE
#define MAX_INFO	IB_CM_REJ_ARI_LENGTH

/* Exponents of time. The default timeouts never expire within a case. */
#define MS(exponent)	(1U << ((exponent) - 8))
#define BRIEF		12
#define FOREVER		25

/* In the order of their attribute ids */
enum message { REQ, MRA, REJ, REP, RTU, DREQ, DREP, SIDR_REQ, SIDR_REP, LAP, APR, NR_MSGS };
/* Message Rejected and Message MRAed */
enum { ABOUT_REQ, ABOUT_REP, ABOUT_OTHER };

struct msg_info {
	const char *name;
	enum ib_cm_event_type event;
	u8 data_size;
};

#define NR_EVENTS	(IB_CM_SIDR_REP_RECEIVED + 1)

extern const struct msg_info msgs[NR_MSGS];
extern const char *const state_names[], *const event_names[NR_EVENTS];

/* A deep copy of what a handler was given */
struct event {
	struct list_head list;
	struct ib_cm_event ev;
	void *context;
	unsigned long time;
	u8 data[MAX_DATA];
	u8 info[MAX_INFO];
	struct sa_path_rec path, alt_path;
	struct ib_gid_attr gid_attr;
};

/*
 * One cm_id and its peer. The request's parameters and paths are the active
 * side's and the reply's are the passive side's, whichever of them we are.
 */
struct conn {
	struct list_head list;
	struct ib_cm_id *id;
	struct ib_device *device;
	struct mock *hca;
	bool passive;

	u32 local_id, peer_id;
	__be64 tid;
	struct route route;
	struct sa_path_rec path, alt_path;
	struct ib_cm_req_param req;
	struct ib_cm_rep_param rep;
	struct ib_cm_sidr_req_param sidr_req;
	struct ib_cm_sidr_rep_param sidr_rep;
	u8 service_timeout;

	/* The handler records the event, parks if asked, then calls the hook. */
	struct list_head events;
	unsigned long park_on;
	int (*hook)(struct conn *c, const struct ib_cm_event *event);
	struct conn *other;
	int verdict;
	atomic_t handlers;
	struct completion *destroyed;
};

/* A state, and the side from which it is reached */
struct situation {
	bool passive;
	enum ib_cm_state state;
};

#define ACTIVE(state)	{ false, IB_CM_##state }
#define PASSIVE(state)	{ true, IB_CM_##state }

/* conn.c */
struct conn *new_conn(struct ib_device *device, struct mock *hca, bool passive);
void create_id(struct conn *c);
struct conn *active(struct mock *hca);
/* It gets its id with the request. Makes a listener for SERVICE if need be. */
struct conn *passive(struct mock *hca);
struct conn *listener(struct mock *hca, __be64 service_id);
struct conn *side(struct mock *hca, bool is_passive);
void add_alt_path(struct conn *c);
struct sa_path_rec reversed(struct sa_path_rec path);
struct sa_path_rec our_alt_path(struct conn *c);
/* Makes every interval about MS(BRIEF), and the timewait as short. */
void hurry(struct conn *c, u8 retries);
struct conn *advance(struct conn *c, enum ib_cm_state state);
struct conn *reach(struct mock *hca, struct situation at);

int record_event(struct ib_cm_id *id, const struct ib_cm_event *event);
int return_verdict(struct conn *c, const struct ib_cm_event *event);
void park_if_asked(struct conn *c, const struct ib_cm_event *event);
void unpark(struct conn *c);
void destroy(struct conn *c);
/* Returns when the destroy has finished (c->id is NULL) or is blocked. */
void destroy_in_background(struct conn *c);
/* Destroys the id, and drops all that was sent and raised. */
void discard(struct conn *c);
void conns_clean_up(void);

int call_with(struct conn *c, enum message msg, const void *data, u8 len);
int call(struct conn *c, enum message msg);
int call_in(enum context context, struct conn *c, enum message msg);
int establish_in(enum context context, struct conn *c);
/* Sends a message without private data, and checks it on the wire. */
struct packet *transmit(struct conn *c, enum message msg);
/* Has the peer send a message, and returns the event that it must raise. */
struct event *receive(struct conn *c, enum message msg);

/* Makes a call that succeeds, but must send nothing yet. */
struct conn *__hold(const char *where, struct conn *c, enum message msg);
/* The oldest packet must be this one of c's, and have been sent without a wait. */
struct packet *__sent_next(const char *where, struct conn *c, enum message msg);
/* Lets that much time pass, by the CM's own clock. */
void outlast(struct mock *hca, unsigned int ms);

/* The oldest, or NULL */
struct event *take_event(struct conn *c);
struct event *__expect_event(const char *where, struct conn *c, enum ib_cm_event_type type);
void __expect_quiet(const char *where);

#define hold(c, msg)		__hold(HERE, c, msg)
#define sent_next(c, msg)	__sent_next(HERE, c, msg)
#define expect_event(c, type)	__expect_event(HERE, c, IB_CM_##type)
#define expect_quiet()		__expect_quiet(HERE)
#define CHECK_STATE(c, name)	CHECK_EQ(READ_ONCE((c)->id->state), IB_CM_##name)

/* fence.c */
bool is_fence(const struct packet *p);
struct packet *__fence_answer(const char *where, struct conn *c, const struct packet *fence);
struct packet *__sent_fenced(const char *where, struct conn *c, enum message msg);
/* Leaves the peer a window of one, taken by the REQ of the conn that it returns. */
struct conn *shut_window(struct mock *hca);

#define fence_answer(c, fence)	__fence_answer(HERE, c, fence)
#define sent_fenced(c, msg)	__sent_fenced(HERE, c, msg)

/* crowd.c */
#define SAW(type)	BIT(IB_CM_##type)

struct member {
	struct crowd *crowd;
	struct ib_cm_id *id;
	unsigned long seen;
};

/*
 * Many connections in loopback, whose handlers answer by themselves. No member
 * may get the same event twice.
 */
struct crowd {
	struct list_head list;
	/* The parameters of them all, but for the QPN and the DLID */
	struct conn *model;
	struct ib_cm_id *listener;
	int size;
	struct member *callers, *callees;
};

/* Its intervals are MS(time). It has a service of its own, and no listener yet. */
struct crowd *new_crowd(struct mock *hca, int size, u8 time);
struct crowd *listen_on(struct mock *hca, struct crowd *crowd);
/* Each LID is another peer to the CM. */
void dial(struct crowd *crowd, int index, u16 lid);
void dial_all(struct crowd *crowd, u16 lid);
void destroy_callers(struct crowd *crowd);
void crowds_clean_up(void);

void __expect_all(const char *where, struct member *members, unsigned long events);

/* Waits until each has had these events. Others but TIMEWAIT_EXIT are wrong. */
#define expect_all(members, events)	__expect_all(HERE, members, events)

/* swarm.c */
#define SWARM_SITES	3

/* Any context */
u32 dice(u32 limit);
/*
 * Consumers that do anything at any time, on up to SWARM_SITES devices. A site is
 * a conn without an id, whose device, paths and parameters they use.
 */
void swarm_settle_at(int index, struct conn *site);
/* With @threads, and with calls from an interrupt. @only is a request, or NR_MSGS for all. */
void swarm_start(int threads, enum message only);
/* Any thread: one consumer does one thing. */
void swarm_act(void);
unsigned int swarm_saw(enum ib_cm_event_type type);
/* Stops it, and remarks on what it did. */
void swarm_report(void);
void swarm_clean_up(void);

/* messages.c */
#define GET(p, field)		IBA_GET(CM_##field, (void *)(p)->mad)
#define SET(p, field, value)	IBA_SET(CM_##field, (void *)(p)->mad, value)
#define FIELD(p, field)		IBA_GET_MEM_PTR(CM_##field, (void *)(p)->mad)

/* 255 bytes, none of them zero */
const u8 *pattern(void);
struct packet *from_peer(struct conn *c, enum message msg);
struct packet *to_peer(struct conn *c, enum message msg);
/* The REJ with which the CM itself turns down the peer's REQ */
struct packet *refusal(struct conn *c, enum ib_cm_rej_reason reason);
/* The APR with which the CM itself turns down the peer's LAP */
struct packet *lap_refusal(const struct packet *lap, enum ib_cm_apr_status status);
struct packet *with_data(struct packet *p, u8 len);
struct packet *with_ari(struct packet *p, const void *ari, u8 len);
struct packet *with_grh(struct packet *p, union ib_gid sgid, union ib_gid dgid);
enum message msg_of(const struct packet *p);
/* Returns once the CM has dealt with the packet. */
void inject(const struct packet *p);
/* Drops what was sent, and returns how many packets that was. */
int drain(struct mock *hca);

struct packet *__take_sent(const char *where, struct mock *hca, enum message msg);
struct packet *__expect_sent(const char *where, const struct packet *want);

#define take_sent(hca, msg)	__take_sent(HERE, hca, msg)
/* Compares every byte and the route. A TID of 0 stands for any. */
#define expect_sent(want)	__expect_sent(HERE, want)

/* sysfs.c */
long counter(struct mock *hca, u32 port, const char *group, const char *name);
void set_parameter(const char *name, unsigned int value);
/* Sets the window, and lets a request wait for a silent peer for long. */
void set_window(unsigned int size);
int log_lines_with(const char *text);

#define CHECK_COUNT(hca, group, name, want) CHECK_EQ(counter(hca, 1, group, name), want)
/* The stock module lacks this group. */
#define CHECK_ERRORS(hca, name, want) \
	((void)(stock || CHECK_COUNT(hca, "cm_rx_errors", name, want)))

#endif
