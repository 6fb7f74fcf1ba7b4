// SPDX-License-Identifier: GPL-2.0
/*
 * The connections and SIDR lookups that ibcm selftest makes, with both ends unless a peer serves.
 *
 * Each end has a real QP, and keeps it until the trial ends. A QPN that another
 * program could own would make that program's connection look stale.
 */

#include <errno.h>
#include <infiniband/ib.h>
#include <sys/random.h>
#include <unistd.h>

#include "trial.h"

/* The stock module repeats a lost message after five seconds. */
#define PATIENCE_S	12
#define PATIENCE_US	(PATIENCE_S * US_PER_SECOND)

#define REJ_NO_LISTENER	8
#define REJ_CONSUMER	28
#define SIDR_NO_LISTENER 1

static bool fail(struct trial *trial, struct words problem)
{
	if (!*trial->problem.text)
		trial->problem = problem;
	return false;
}

static bool fail_to(struct trial *trial, const char *action)
{
	return fail(trial, words("cannot %s: %s", action, strerror(errno)));
}

static bool is_sidr(const struct trial *trial)
{
	return trial->space == RDMA_PS_UDP;
}

static bool has_both_ends(const struct trial *trial)
{
	return !trial->target->peer_port;
}

static size_t request_size(const struct trial *trial)
{
	return is_sidr(trial) ? SIDR_REQ_DATA : REQ_DATA;
}

static struct data request_of(const struct trial *trial, unsigned int call)
{
	return make_request(trial->listener, trial->token + call);
}

static bool carries(const struct rdma_cm_event *event, struct data data, size_t size)
{
	/* A SIDR event has its private data in the same place. */
	return event->param.conn.private_data_len >= size &&
	       !memcmp(event->param.conn.private_data, &data, size);
}

static bool add_qp(struct trial *trial, struct end *end)
{
	if (is_sidr(trial))
		return true;
	trial->pd = trial->pd ?: ibv_alloc_pd(end->id->verbs);
	if (!trial->pd)
		return fail_to(trial, "allocate a PD");
	trial->cq = trial->cq ?: ibv_create_cq(end->id->verbs, 2 * SIDES, NULL, NULL, 0);
	if (!trial->cq || make_qp(end->id, trial->pd, trial->cq, trial->listener))
		return fail_to(trial, errno == ENOMEM ? "create a QP (see \"ulimit -l\")" :
							"create a QP");
	end->qp = end->id->qp;
	return true;
}

static bool answer(struct trial *trial, struct end *end)
{
	return (trial->listener == REJECTS || add_qp(trial, end)) &&
	       (!answer_request(end->id, request_of(trial, end->call)) || fail_to(trial, "answer"));
}

/* A request that is damaged, a stranger's or a copy is refused by destroying its id. */
static bool take_request(struct trial *trial, struct rdma_cm_event *event)
{
	struct rdma_cm_id *id = event->id;
	struct end *end = NULL;

	for (unsigned int call = 0; call < trial->calls && !end; call++)
		if (carries(event, request_of(trial, call), request_size(trial)))
			end = &trial->ends[SERVER][call];
	rdma_ack_cm_event(event);
	if (!end || end->id) {
		rdma_destroy_id(id);
		return end || fail(trial, words("a request has come with other private data than was sent"));
	}
	*end = (struct end){ .id = id, .side = SERVER, .call = end - trial->ends[SERVER] };
	id->context = end;
	return answer(trial, end);
}

static bool is_due(const struct trial *trial, const struct rdma_cm_event *event)
{
	if (trial->listener >= ACCEPTS)
		return event->event == RDMA_CM_EVENT_ESTABLISHED;
	if (is_sidr(trial))
		return event->event == RDMA_CM_EVENT_UNREACHABLE &&
		       event->status == SIDR_NO_LISTENER;
	return event->event == RDMA_CM_EVENT_REJECTED &&
	       event->status == (trial->listener == REJECTS ? REJ_CONSUMER : REJ_NO_LISTENER);
}

static struct words describe(const struct rdma_cm_event *event)
{
	const char *name = rdma_event_str(event->event) + strlen("RDMA_CM_EVENT_");

	if (event->status < 0)
		return words("%s (%s)", name, strerror(-event->status));
	return words("%s with status %d", name, event->status);
}

static bool take_event(struct trial *trial, const struct rdma_cm_event *event)
{
	const struct end *end = event->id->context;

	if (event->event == RDMA_CM_EVENT_TIMEWAIT_EXIT)
		return true;
	if (end && event->event == RDMA_CM_EVENT_DISCONNECTED && !event->status) {
		trial->closed[end->side]++;
		return true;
	}
	if (!end || !is_due(trial, event))
		return fail(trial, words("the %s got %s",
					 end && end->side == CLIENT ? "client" : "server",
					 describe(event).text));
	trial->answered++;
	if (end->side == SERVER || trial->listener == NOBODY)
		return true;
	if (!carries(event, answer_to(request_of(trial, end->call)),
		     answer_size(trial->space, trial->listener)))
		return fail(trial, words("an answer has come with other private data than was sent"));
	return !is_sidr(trial) || event->param.ud.qp_num == SIDR_QPN ||
	       fail(trial, words("the answer names another QP than the server did"));
}

/* Only progress renews the deadline, so this always ends. */
static bool await(struct trial *trial, const unsigned int *count, unsigned int wanted,
		  const char *what)
{
	uint64_t deadline = now_us() + PATIENCE_US;

	while (*count < wanted) {
		struct rdma_cm_event *event = await_event(trial->channel, deadline);
		unsigned int before = *count;
		bool good = true;

		if (event && event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
			good = take_request(trial, event);
			/* A slow host may take long over a burst before any call is complete. */
			if (now_us() < trial->started_us + 10ULL * PATIENCE_US)
				deadline = now_us() + PATIENCE_US;
		} else if (event) {
			good = take_event(trial, event);
			rdma_ack_cm_event(event);
		}
		if (!good)
			return false;
		if (*count > before)
			deadline = now_us() + PATIENCE_US;
		else if (now_us() >= deadline)
			return fail(trial, words("%u of %u %s came, then nothing for %d s", *count,
						 wanted, what, PATIENCE_S));
	}
	return true;
}

/* The kernel chooses a port that is free. */
static bool start_listening(struct trial *trial)
{
	struct sockaddr_storage address = trial->target->route.from;

	if (address.ss_family == AF_IB)
		((struct sockaddr_ib *)&address)->sib_sid = htobe64((uint64_t)trial->space << 16);
	if (rdma_create_id(trial->channel, &trial->listening, NULL, trial->space) ||
	    rdma_bind_addr(trial->listening, (struct sockaddr *)&address) ||
	    rdma_listen(trial->listening, MAX_CALLS))
		return fail_to(trial, "listen");
	return true;
}

/* Nobody can listen on port 0. */
static bool prepare_client(struct trial *trial, unsigned int call)
{
	struct end *end = &trial->ends[CLIENT][call];
	uint16_t port = trial->listener == NOBODY ? 0 : trial->target->peer_port;

	if (port && is_sidr(trial))
		port = SIDR_PORT(port);
	if (trial->listening)
		port = be16toh(rdma_get_src_port(trial->listening));
	*end = (struct end){ .side = CLIENT, .call = call };
	if (rdma_create_id(trial->channel, &end->id, end, trial->space))
		return fail_to(trial, "create an id");
	errno = resolve(end->id, &trial->target->route, port, RESOLVE_MS);
	if (errno)
		return fail_to(trial, end->id->verbs ? "find a path" : "resolve the address");
	return add_qp(trial, end);
}

/* Returns once each call has had the answer that its listener should give. */
bool make_calls(struct trial *trial)
{
	bool both_hear = trial->listener >= ACCEPTS && !is_sidr(trial) && has_both_ends(trial);

	trial->channel = rdma_create_event_channel();
	if (!trial->channel || getentropy(&trial->token, sizeof(trial->token)))
		return fail_to(trial, "begin");
	if (trial->listener != NOBODY && has_both_ends(trial) && !start_listening(trial))
		return false;
	for (unsigned int call = 0; call < trial->calls; call++)
		if (!prepare_client(trial, call))
			return false;
	trial->started_us = now_us();
	for (unsigned int call = 0; call < trial->calls; call++) {
		struct data data = request_of(trial, call);
		struct rdma_conn_param param = {
			.private_data = &data,
			.private_data_len = request_size(trial),
			.retry_count = MOST_RETRIES,
			.rnr_retry_count = MOST_RETRIES,
		};

		if (rdma_connect(trial->ends[CLIENT][call].id, &param))
			return fail_to(trial, "send the request");
	}
	return await(trial, &trial->answered, trial->calls * (both_hear ? SIDES : 1), "answers");
}

static bool await_completions(struct trial *trial, int left)
{
	uint64_t deadline = trial->started_us + PATIENCE_US;
	struct ibv_wc wc;

	while (left) {
		int found = ibv_poll_cq(trial->cq, 1, &wc);

		if (found < 0 || (!found && now_us() > deadline))
			return fail(trial, words("the QPs are connected, but carry nothing"));
		if (found && wc.status != IBV_WC_SUCCESS)
			return fail(trial, words("the QPs are connected, but report \"%s\"",
						 ibv_wc_status_str(wc.status)));
		if (!found)
			usleep(100);
		left -= found;
	}
	return true;
}

/* An empty message each way proves the QPNs, PSNs and path that the CM has given the QPs. */
bool exchange_data(struct trial *trial)
{
	int ends = has_both_ends(trial) ? SIDES : 1;

	trial->started_us = now_us();
	for (int side = 0; side < ends; side++)
		if (send_empty_message(trial->ends[side]->qp))
			return fail_to(trial, "post to the QP");
	return await_completions(trial, 2 * ends);
}

static bool disconnect(struct trial *trial, enum side side)
{
	for (unsigned int call = 0; call < trial->calls; call++)
		if (rdma_disconnect(trial->ends[side][call].id))
			return fail_to(trial, "disconnect");
	return true;
}

bool disconnect_clients(struct trial *trial)
{
	trial->started_us = now_us();
	if (!disconnect(trial, CLIENT))
		return false;
	if (has_both_ends(trial) && !(await(trial, &trial->closed[SERVER], trial->calls, "DREQs") &&
				      disconnect(trial, SERVER)))
		return false;
	return await(trial, &trial->closed[CLIENT], trial->calls, "DREPs");
}

static void destroy_ids(struct trial *trial, enum side side)
{
	for (struct end *end = trial->ends[side]; end < trial->ends[side] + trial->calls; end++) {
		if (end->id)
			rdma_destroy_id(end->id);
		end->id = NULL;
	}
}

/* The clients go as if their process had died. The servers do not answer until the end. */
bool abandon_clients(struct trial *trial)
{
	trial->started_us = now_us();
	destroy_ids(trial, CLIENT);
	return await(trial, &trial->closed[SERVER], trial->calls, "DREQs");
}

void end_trial(struct trial *trial)
{
	destroy_ids(trial, CLIENT);
	destroy_ids(trial, SERVER);
	if (trial->listening)
		rdma_destroy_id(trial->listening);
	for (enum side side = 0; side < SIDES; side++)
		for (unsigned int call = 0; call < trial->calls; call++)
			if (trial->ends[side][call].qp)
				ibv_destroy_qp(trial->ends[side][call].qp);
	if (trial->cq)
		ibv_destroy_cq(trial->cq);
	if (trial->pd)
		ibv_dealloc_pd(trial->pd);
	if (trial->channel)
		rdma_destroy_event_channel(trial->channel);
}
