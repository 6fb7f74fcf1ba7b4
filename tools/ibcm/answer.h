/* SPDX-License-Identifier: GPL-2.0 */
#ifndef IBCM_ANSWER_H
#define IBCM_ANSWER_H

#include <rdma/rdma_cma.h>
#include <stdbool.h>

/* The private data fills each message, so that one that is cut short shows. */
#define REQ_DATA	56
#define REP_DATA	196
#define REJ_DATA	148
#define SIDR_REQ_DATA	180
#define SIDR_REP_DATA	136

/* An iWARP device would have both port spaces listen on one TCP port. */
#define SIDR_PORT(port)	((port) ^ 1)
/* Nothing is ever sent to it. */
#define SIDR_QPN	0xabcdef
#define MOST_RETRIES	7

/* One that talks accepts too, and then an empty message goes each way. */
enum listener { NOBODY, REJECTS, ACCEPTS, TALKS };

/* This passes between hosts, which may differ in byte order and release. */
struct data {
	/* With AF_IB, rdma_cm looks here for an IP header, and must find none. */
	uint8_t zeroes[2];
	uint8_t listener;
	uint8_t seed[4];
	uint8_t pattern[REP_DATA - 7];
};

struct data make_request(enum listener listener, uint32_t seed);
bool read_request(const struct rdma_cm_event *event, struct data *request);
struct data answer_to(struct data request);
size_t answer_size(enum rdma_port_space space, enum listener listener);

/* These return 0, or -1 with errno set. */
int answer_request(struct rdma_cm_id *id, struct data request);
int make_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_cq *cq, enum listener listener);
int send_empty_message(struct ibv_qp *qp);

#endif /* IBCM_ANSWER_H */
