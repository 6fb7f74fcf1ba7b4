/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A librdmacm event loop for either end of a connection, or both, without
 * QPs. Any failure or unexpected event ends the process.
 */
#ifndef LOOP_H
#define LOOP_H

#include <rdma/rdma_cma.h>

/* What can be waited for. Each happens once to an id. */
enum milestone {
	RESOLVED,	/* a client has its route */
	CONNECTED,	/* a client has sent its RTU */
	ACCEPTED,	/* a server has received the RTU */
	CLOSED,		/* either end is disconnected and destroyed */
	MILESTONES
};

void loop_open(const char *client_address, const char *server_address);
void loop_listen(void);
/* Handle events until @count more ids have reached the milestone. */
void loop_wait(enum milestone milestone, unsigned int count);

/* These start an exchange on each of @count client ids. */
void loop_resolve(struct rdma_cm_id **ids, unsigned int count);
void loop_connect(struct rdma_cm_id **ids, unsigned int count);
void loop_disconnect(struct rdma_cm_id **ids, unsigned int count);

#endif
