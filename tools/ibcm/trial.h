/* SPDX-License-Identifier: GPL-2.0 */
#ifndef IBCM_TRIAL_H
#define IBCM_TRIAL_H

#include "answer.h"
#include "caller.h"

#define DEVICES		"/sys/class/infiniband"
/* This is more than the default window, and far less than QP 1 can receive at once. */
#define MAX_CALLS	80
#define RESOLVE_MS	4000

/* A port, and whom it talks to. That is itself, unless a peer was given. */
struct target {
	const char *device;
	unsigned int port;		/* 0 for the whole device */
	struct words address;
	struct ibv_context *verbs;
	struct ibv_device_attr limits;
	struct route route;
	uint16_t peer_port;		/* where the peer serves, or 0 */
};

enum side { CLIENT, SERVER, SIDES };

/* Some calls that are made together. The caller fills in the first four members. */
struct trial {
	const struct target *target;
	enum rdma_port_space space;
	enum listener listener;
	unsigned int calls;

	struct words problem;
	struct rdma_event_channel *channel;
	struct rdma_cm_id *listening;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	uint32_t token;
	struct end {
		struct rdma_cm_id *id;
		struct ibv_qp *qp;
		enum side side;
		unsigned int call;
	} ends[SIDES][MAX_CALLS];
	unsigned int answered, closed[SIDES];
	uint64_t started_us;
};

/* trial.c. On failure these return false, and the trial's problem says why. */
bool make_calls(struct trial *trial);
bool exchange_data(struct trial *trial);
bool disconnect_clients(struct trial *trial);
bool abandon_clients(struct trial *trial);
void end_trial(struct trial *trial);

/* verdict.c. The target is NULL for what concerns the whole host. */
enum verdict { PASSED, FAILED, WARNED, SKIPPED, VERDICTS };

void record(const struct target *target, const char *check, enum verdict verdict,
	    struct words text);
int sum_up(bool has_talked);

/* checks.c */
void check_host(void);
void check_port(const struct target *target);
void check_further_address(const struct target *target);

#endif /* IBCM_TRIAL_H */
