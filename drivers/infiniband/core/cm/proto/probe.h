/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PROTO_PROBE_H
#define CM_PROTO_PROBE_H

#include "settings.h"
#include "wire.h"

/* A fence is a DREQ from id 0, which we never hand out, to one that no peer has. */
#define CM_FENCE_REMOTE_ID	0xffffffff
/* No fence is answered after so many later copies. */
#define CM_MAX_FENCE_AGE	(1U << 24)
/* No consumer can listen on a query's service, and no MAD agent has its high transaction id. */
#define CM_QUERY_SERVICE_ID	0x02ffffffffffffffULL
#define CM_QUERY_HI_TID		0x51554552

void cm_make_fence(u32 local_id, u32 number, struct cm_msg *fence);
void cm_make_query(const void *req, void *query);
void cm_answer_fence(struct cm_msg *drep, const struct cm_settings *settings);
bool cm_peer_remembers(const struct cm_msg *drep);

static inline bool cm_msg_is_fence(const struct cm_msg *msg)
{
	return msg->type == CM_MSG_DREQ && !msg->local_id && msg->remote_id == CM_FENCE_REMOTE_ID;
}

static inline bool cm_msg_answers_fence(const struct cm_msg *msg)
{
	return msg->type == CM_MSG_DREP && !msg->remote_id && msg->local_id == CM_FENCE_REMOTE_ID;
}

static inline u32 cm_fence_number(const struct cm_msg *msg)
{
	return msg->tid >> 32;
}

static inline bool cm_msg_is_query(const struct cm_msg *msg)
{
	return msg->type == CM_MSG_REQ && msg->service_id == CM_QUERY_SERVICE_ID &&
	       msg->tid >> 32 == CM_QUERY_HI_TID;
}

static inline bool cm_msg_answers_query(const struct cm_msg *msg)
{
	return msg->tid >> 32 == CM_QUERY_HI_TID &&
	       (msg->type == CM_MSG_REP || (msg->type == CM_MSG_REJ && msg->about == CM_ABOUT_REQ));
}

/* Such a message says nothing of the connection that it reaches. */
static inline bool cm_msg_answers_probe(const struct cm_msg *msg)
{
	return cm_msg_answers_fence(msg) || (msg->type == CM_MSG_REJ && cm_msg_answers_query(msg));
}

#endif /* CM_PROTO_PROBE_H */
