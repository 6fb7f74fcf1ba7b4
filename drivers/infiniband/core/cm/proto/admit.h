/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PROTO_ADMIT_H
#define CM_PROTO_ADMIT_H

#include "remote_ids.h"

enum cm_match_kind {
	CM_MATCH_NONE,
	CM_MATCH_CONNECTION,	/* Give the message to the owner of @ids. */
	CM_MATCH_REPLAY,	/* It is a copy of a finished request. Send @answer, if any. */
	CM_MATCH_STALE,		/* Refuse it, and give CM_IN_STALE to the owner of @ids. */
};

struct cm_match {
	enum cm_match_kind kind;
	struct cm_remote_ids *ids;
	const void *answer;
};

/* These consumers could take a new request. */
struct cm_receivers {
	bool p2p;		/* A peer-to-peer REQ of ours has crossed with it. */
	bool listener;
	bool listener_is_full;
};

struct cm_match cm_match_sender(const struct rb_root *table, const struct cm_msg *msg,
				u32 digest, u32 nr_listens);
struct cm_match cm_match_qpn(const struct rb_root *table, const struct cm_msg *msg, u32 qpn);
enum cm_cause cm_admit(const struct cm_receivers *receivers, struct cm_input *in);

#endif /* CM_PROTO_ADMIT_H */
