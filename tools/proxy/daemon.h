/* SPDX-License-Identifier: GPL-2.0 */
/* ibcm-proxyd. Each client is served by a process of its own, so none can delay another. */
#ifndef PROXY_DAEMON_H
#define PROXY_DAEMON_H

#include <netinet/in.h>
#include <rdma/rdma_cma.h>

#include "wire.h"

struct options {
	unsigned int max_clients, max_handles, timeout_s;
	struct message hello;
	bool allowed_ports[IPPORT_RESERVED];
};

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
};

extern struct options options;

/* session.c */
void __attribute__((noreturn)) session_run(int fd);
void session_turn_away(int fd, int error, const char *why);
void tell(const struct message *message);
void __attribute__((format(printf, 3, 4)))
tell_failure(uint32_t handle, int error, const char *format, ...);
void __attribute__((format(printf, 2, 3), noreturn))
cut_off(int error, const char *format, ...);

/* requests.c */
extern struct rdma_event_channel *channel;

struct link *link_add_request(struct link *listener);
void serve_request(struct message *request);

/* events.c */
void serve_event(void);

/* owner.c */
int owner_init(const struct ucred *peer);
bool owner_has_qp(const struct rdma_cm_id *id, uint32_t qpn);

#endif /* PROXY_DAEMON_H */
