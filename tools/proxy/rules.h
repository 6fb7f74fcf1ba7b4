/* SPDX-License-Identifier: GPL-2.0 */
/* The rules of the policy file. See Documentation/api/proxy-policy.md. */
#ifndef PROXY_RULES_H
#define PROXY_RULES_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_RULES	4096

enum action { LISTENING = 1, CONNECTING = 2 };

/* An IPv4 address is mapped, as in ::ffff:192.0.2.1. */
struct place {
	struct in6_addr first, last;
	uint16_t first_port, last_port;
};

/* The processes of an earlier release read these too, so the layout must stay. */
struct rule {
	enum { ALLOW, DENY, LIMIT } kind;
	enum { ANYONE, USER, GROUP } who;
	uint32_t id;
	uint32_t actions;
	struct place place;
	uint32_t limit;
	uint32_t line;
	char text[132];
};

struct rules {
	uint32_t count;
	struct rule rule[MAX_RULES];
};

/* It reports each mistake, and returns false if there is one. */
bool rules_read(struct rules *rules, const char *path);
void place_set_prefix(struct place *place, const struct in6_addr *address, unsigned int bits);
struct in6_addr mapped(struct in_addr address);
bool is_any_address(const struct in6_addr *address);

#endif /* PROXY_RULES_H */
