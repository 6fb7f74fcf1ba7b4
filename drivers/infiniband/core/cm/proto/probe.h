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
/* No QP has either number. Programs without QPs make up low ones, which must not seem stale. */
#define CM_FENCE_QPN		1
#define CM_QUERY_QPN		0xffffff
/* A check's transaction id has this, its kind, the id's attempt and the local id. */
#define CM_CHECK_MARK		0x4c56
#define CM_MAX_CONTROLS		256
/* rdma_cm gives UDP port 0 to no listener, so every CM refuses this SIDR_REQ by itself. */
#define CM_PING_SERVICE_ID	0x01110000

/* A check is a probe about an established connection. */
enum cm_check_kind {
	CM_CHECK_CONNECTION,
	CM_CHECK_WITNESS,
	CM_CHECK_CONTROL,
};

void cm_make_fence(u32 local_id, u32 number, struct cm_msg *fence);
void cm_turn_into_query(struct cm_msg *req);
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

static inline u64 cm_check_tid(enum cm_check_kind kind, u16 attempt, u32 local_id)
{
	return (u64)CM_CHECK_MARK << 48 | (u64)kind << 46 | (u64)(attempt & 0x3fff) << 32 |
	       local_id;
}

static inline enum cm_check_kind cm_check_kind(const struct cm_msg *msg)
{
	return msg->tid >> 46 & 3;
}

static inline u32 cm_control_id(u32 witness, u8 number)
{
	return ~witness + number;
}

static inline bool cm_msg_is_query(const struct cm_msg *msg)
{
	return msg->type == CM_MSG_REQ && msg->service_id == CM_QUERY_SERVICE_ID &&
	       (msg->tid >> 32 == CM_QUERY_HI_TID || msg->tid >> 48 == CM_CHECK_MARK);
}

static inline bool cm_msg_may_answer_req(const struct cm_msg *msg)
{
	return msg->type == CM_MSG_REP || (msg->type == CM_MSG_REJ && msg->about == CM_ABOUT_REQ);
}

/* A peer may make up its transaction ids, so the mark alone is not enough. */
static inline bool cm_msg_answers_check(const struct cm_msg *msg)
{
	return msg->tid >> 48 == CM_CHECK_MARK &&
	       (cm_msg_may_answer_req(msg) ||
		(msg->type == CM_MSG_DREP && !cm_msg_answers_fence(msg))) &&
	       (cm_check_kind(msg) == CM_CHECK_CONTROL ?
		msg->remote_id - cm_control_id(msg->tid, 0) < CM_MAX_CONTROLS :
		msg->remote_id == (u32)msg->tid);
}

static inline bool cm_msg_answers_query(const struct cm_msg *msg)
{
	return msg->tid >> 32 == CM_QUERY_HI_TID && cm_msg_may_answer_req(msg);
}

/* Such a message is no part of the connection that it reaches. */
static inline bool cm_msg_answers_probe(const struct cm_msg *msg)
{
	return cm_msg_answers_fence(msg) || cm_msg_answers_check(msg) ||
	       (msg->type == CM_MSG_REJ && cm_msg_answers_query(msg));
}

#endif /* CM_PROTO_PROBE_H */
