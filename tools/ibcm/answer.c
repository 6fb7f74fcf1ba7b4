// SPDX-License-Identifier: GPL-2.0
/* What the two ends of ibcm selftest say. An answer follows from its request alone. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "answer.h"

struct data make_request(enum listener listener, uint32_t seed)
{
	struct data data = { .listener = listener };

	memcpy(data.seed, &seed, sizeof(seed));
	for (size_t i = 0; i < sizeof(data.pattern); i++)
		data.pattern[i] = data.seed[i % sizeof(seed)] + 37 * i;
	return data;
}

/* Returns false for a request that is damaged, or a stranger's. */
bool read_request(const struct rdma_cm_event *event, struct data *request)
{
	size_t size = event->id->ps == RDMA_PS_UDP ? SIDR_REQ_DATA : REQ_DATA;
	/* A SIDR event has its private data in the same place. */
	const struct data *found = event->param.conn.private_data;
	uint32_t seed;

	if (event->param.conn.private_data_len < size || found->listener == NOBODY ||
	    found->listener > TALKS)
		return false;
	memcpy(&seed, found->seed, sizeof(seed));
	*request = make_request(found->listener, seed);
	return !memcmp(found, request, size);
}

struct data answer_to(struct data request)
{
	for (size_t i = 0; i < sizeof(request.pattern); i++)
		request.pattern[i] ^= 0xff;
	return request;
}

size_t answer_size(enum rdma_port_space space, enum listener listener)
{
	return space == RDMA_PS_UDP ? SIDR_REP_DATA : listener == REJECTS ? REJ_DATA : REP_DATA;
}

int answer_request(struct rdma_cm_id *id, struct data request)
{
	struct data data = answer_to(request);
	struct rdma_conn_param param = {
		.private_data = &data,
		.private_data_len = answer_size(id->ps, request.listener),
		.rnr_retry_count = MOST_RETRIES,
		.qp_num = id->ps == RDMA_PS_UDP ? SIDR_QPN : 0,
	};

	return request.listener == REJECTS ? rdma_reject(id, &data, param.private_data_len) :
					     rdma_accept(id, &param);
}

static int posted(int error)
{
	errno = abs(error);
	return error ? -1 : 0;
}

int make_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_cq *cq, enum listener listener)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};
	struct ibv_recv_wr receive = {}, *bad;

	if (rdma_create_qp(id, pd, &attr))
		return -1;
	return listener == TALKS ? posted(ibv_post_recv(id->qp, &receive, &bad)) : 0;
}

int send_empty_message(struct ibv_qp *qp)
{
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND }, *bad;

	return posted(ibv_post_send(qp, &send, &bad));
}
