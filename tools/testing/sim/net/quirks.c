// SPDX-License-Identifier: GPL-2.0
/* Hosts that ignore or mishandle probes. */

#include "net.h"

/* No endpoint has this id, so what is sent to it draws nothing. */
#define GHOST_ID	1
#define OLD_AGE		(10 * SECOND)

static void answer(const struct packet *packet, const struct cm_msg *msg)
{
	struct packet back = { {}, packet->to, packet->from, packet->attempt };

	cm_msg_encode(msg, &back.mad);
	wire_send(&back);
}

static bool disowns(const struct packet *packet, const struct cm_msg *query)
{
	const struct endpoint *asker = node_find_end(packet->from, query->local_id);

	if (packet->to->quirk == DISOWNS_OLD)
		return asker && asker->attempt && world.now - asker->attempt->began > OLD_AGE;
	return packet->to->quirk != IGNORES_QPN;
}

static bool mishandles_check(const struct packet *packet, const struct cm_msg *msg)
{
	const struct endpoint *ep = node_find_end(packet->to, msg->remote_id);
	struct cm_effects fx;

	if (packet->attempt != &world.keepalives)
		return false;
	if (msg->type == CM_MSG_DREQ && packet->to->quirk >= IGNORES_QPN && ep &&
	    ep->conn.remote_id == msg->local_id && ep->phase == UP)
		violation(ep, "would be closed by a probe");
	if (!cm_msg_is_query(msg) || !disowns(packet, msg))
		return false;
	cm_refuse(msg, CM_CAUSE_NO_LISTENER, &packet->to->settings, &fx);
	answer(packet, &fx.msg);
	return true;
}

/* Returns true if the host has dealt with @msg in its own way. */
bool quirk_takes(const struct packet *packet, const struct cm_msg *msg)
{
	enum quirk quirk = packet->to->quirk;
	bool query = cm_msg_is_query(msg);
	struct cm_effects fx;

	if (quirk >= DISOWNS_ALL)
		return mishandles_check(packet, msg);
	if (!quirk || !(query || cm_msg_is_fence(msg)))
		return false;
	if (!query && quirk != IGNORES_PROBES && quirk != ZEROES_TIDS)
		return false;
	if (quirk == IGNORES_PROBES || quirk == IGNORES_QUERIES)
		return true;

	cm_refuse(msg, query ? CM_CAUSE_NO_LISTENER : CM_CAUSE_NO_CONNECTION,
		  &packet->to->settings, &fx);
	if (quirk == ACCEPTS_QUERIES) {
		fx.msg.type = CM_MSG_REP;
		fx.msg.local_id = GHOST_ID;
	} else {
		fx.msg.tid = 0;
	}
	answer(packet, &fx.msg);
	return true;
}
