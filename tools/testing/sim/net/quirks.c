// SPDX-License-Identifier: GPL-2.0
/* Hosts that ignore or mishandle probes. */

#include "net.h"

/* No endpoint has this id, so what is sent to it draws nothing. */
#define GHOST_ID	1

static void answer(const struct packet *packet, const struct cm_msg *msg)
{
	struct packet back = { {}, packet->to, packet->from, packet->attempt };

	cm_msg_encode(msg, &back.mad);
	wire_send(&back);
}

/* Returns true if the host has dealt with @msg in its own way. */
bool quirk_takes(const struct packet *packet, const struct cm_msg *msg)
{
	enum quirk quirk = packet->to->quirk;
	bool query = cm_msg_is_query(msg);
	struct cm_effects fx;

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
