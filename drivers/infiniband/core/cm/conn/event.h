/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_EVENT_H
#define CM_CONN_EVENT_H

#include "id.h"

/* An event waits for its turn in the consumer's handler. */
struct cm_event {
	struct cm_event *next;
	struct cm_packet *pkt;		/* that it is part of, or NULL */
	enum cm_event_type type;
	union {
		enum ib_wc_status send_status;
		u32 port_num;		/* of a REQ's primary path */
	};
};

void cm_id_update_public(struct cm_id *id);
struct cm_event *cm_event_of_packet(struct cm_packet *pkt);
void cm_event_free(struct cm_event *event);
void cm_event_capture(struct cm_id *id, struct cm_event *event);
int cm_event_report(struct cm_id *id, const struct cm_event *event);

#endif /* CM_CONN_EVENT_H */
