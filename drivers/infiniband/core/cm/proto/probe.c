// SPDX-License-Identifier: GPL-2.0
/*
 * A probe is an ordinary message that any CM answers by itself, unheard by its consumers.
 * Only the transaction id tells its answer from others.
 */

#include <linux/string.h>

#include "probe.h"

/* The private data of our DREP to a fence starts with this. A stock module's is zero. */
static const char remembers[8] = "ib_cm:R";

/*
 * A DREQ for an unknown connection draws a DREP. The ids are not our connection's, nor 0
 * at the far end: an mlx4 SR-IOV host forgets the connection that a DREQ names, and counts
 * its ids from 0.
 */
void cm_make_fence(u32 local_id, u32 number, struct cm_msg *fence)
{
	*fence = (struct cm_msg){
		.type = CM_MSG_DREQ,
		.tid = (u64)number << 32 | local_id,
		.remote_id = CM_FENCE_REMOTE_ID,
		.qpn = CM_FENCE_QPN,
	};
}

/*
 * A peer that knows the query's communication id takes it for a duplicate. Any other rejects
 * it for its service.
 */
void cm_turn_into_query(struct cm_msg *req)
{
	req->type = CM_MSG_REQ;
	req->service_id = CM_QUERY_SERVICE_ID;
	req->qpn = CM_QUERY_QPN;
	req->data_len = 0;
}

/* @req is an unanswered REQ, and @query must be CM_MAD_SIZE zeroes. */
void cm_make_query(const void *req, void *query)
{
	struct cm_msg msg;

	cm_msg_decode(&msg, req, CM_MAD_SIZE);
	msg.tid = (u64)CM_QUERY_HI_TID << 32 | (u32)msg.tid;
	cm_turn_into_query(&msg);
	cm_msg_encode(&msg, query);
}

/* With replay a copy of a refused request reaches no consumer, so the peer needs no query. */
void cm_answer_fence(struct cm_msg *drep, const struct cm_settings *settings)
{
	if (!settings->replay)
		return;
	drep->data = remembers;
	drep->data_len = sizeof(remembers);
}

bool cm_peer_remembers(const struct cm_msg *drep)
{
	return drep->data_len >= sizeof(remembers) &&
	       !memcmp(drep->data, remembers, sizeof(remembers));
}
