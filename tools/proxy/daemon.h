/* SPDX-License-Identifier: GPL-2.0 */
/*
 * ibcm-proxyd. Each client is served by a process of its own, so none can delay another.
 * Those outlive the main process, so that a restart or an upgrade ends no connection.
 */
#ifndef PROXY_DAEMON_H
#define PROXY_DAEMON_H

#include <netinet/in.h>

#include "rules.h"
#include "wire.h"

#define DEFAULT_POLICY	"/etc/ibcm-proxy.conf"
#define MOST_CLIENTS	65536

/* options.c */
extern struct options {
	const char *socket, *policy;
	unsigned int max_clients, max_user_clients, max_handles, timeout_s;
	struct message hello;
	bool only_checks;
	bool allowed_ports[IPPORT_RESERVED];
} options;

void parse_options(int argc, char **argv);

/* daemon.c. The client is as it was when it connected, and its groups include its own. */
extern struct client {
	int socket;
	pid_t pid;
	uid_t uid;
	uint32_t nr_groups;
	gid_t *groups;
} client;

extern int state_folder;

/* session.c */
extern char refusal[IBCM_PROXY_MAX_TEXT];

_Noreturn void session_run(void);
void session_turn_away(int error, const char *why);
void tell(const struct message *message);
void __attribute__((format(printf, 3, 4)))
tell_failure(uint32_t handle, int error, const char *format, ...);
void __attribute__((format(printf, 2, 3), noreturn))
cut_off(int error, const char *format, ...);
/* It sets errno and the refusal, and returns false. */
bool __attribute__((format(printf, 2, 3))) refuse(int error, const char *format, ...);

/* nodes.c. The checks that return a bool, here and below, call refuse() if they fail. */
bool take_handle(void);
void return_handle(void);
/* It adds a zeroed node to a tsearch() tree of those that begin with a uint32_t key. */
void *node_add(void **tree, uint32_t key, size_t size);
void *node_find(void *const *tree, uint32_t key);
void node_remove(void **tree, void *node);

/* seats.c */
void seats_init(void);
_Atomic uint32_t *seats_generation(void);
const char *seat_take(void);
void seat_forget(void);
void seat_leave(void);
const struct rule *seat_add_connection(const struct rule *const *limits);
void seat_remove_connection(void);

/* policy.c. The first three are for the main process. An address is any struct sockaddr. */
bool policy_update(void);
bool policy_refuse_all(void);
bool policy_check(void);
bool policy_lets_bind(const void *local);
bool policy_lets_listen(const void *local);
bool policy_lets_connect(const void *remote);
bool policy_count_connection(bool *counted, const void *remote);
void policy_end_connection(bool *counted);

/* owner.c */
int owner_init(void);
void owner_note_message(size_t len, pid_t sender);
bool owner_has_qp(uint32_t device_index, uint8_t port, uint32_t qpn, bool must_be_rc);

/* events.c. These take an enum rdma_cm_event_type. */
bool begins_connection(uint32_t event);
bool ends_connection(uint32_t event);
/* Returns how many of INIT, RTR and RTS a QP can be taken to, or -1 if the route is no news. */
int steps_after(uint32_t event);

/* channels.c serves unmodified programs. @fd has come with the request, or is -1. */
bool has_channels(void);
void serve_channel(const struct message *request, int fd);

/* doors.c. The file is readable when there is something to serve, or it is -1. */
int doors_fd(void);
void serve_door(void);

#endif /* PROXY_DAEMON_H */
