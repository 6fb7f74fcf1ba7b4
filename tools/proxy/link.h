/* SPDX-License-Identifier: GPL-2.0 */
/* requests.c and events.c serve the library, through librdmacm. */
#ifndef PROXY_LINK_H
#define PROXY_LINK_H

#include <rdma/rdma_cma.h>

#include "daemon.h"

/* A connection or a listener */
struct link {
	uint32_t handle;
	struct rdma_cm_id *id;		/* NULL if opening it has failed */
	uint32_t timeout_ms;
	/* A listener's limit and count of unanswered requests, which each keep it */
	unsigned int backlog, nr_waiting;
	struct link *listener;		/* until this request is answered */
	bool released;
	bool passive;
	bool has_offered;
	bool offer_due;			/* the client may connect or accept */
	bool counted;			/* as a connection */
};

extern struct rdma_event_channel *channel;

bool has_links(void);
struct link *link_add_request(struct link *listener, struct rdma_cm_id *id);
void serve_request(struct message *request);
void serve_event(void);

#endif /* PROXY_LINK_H */
