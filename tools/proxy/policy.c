// SPDX-License-Identifier: GPL-2.0
/*
 * The rules in force, and what they let a client do. The main process puts them in the state
 * folder, where the others find them, and so does its successor.
 */

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon.h"

#define IN_FORCE	"rules"
#define DRAFT		"rules.new"

/* A client's process keeps only the rules for that client. */
static struct rules rules;
static const struct rule *limits[MAX_RULES + 1];
static bool is_loaded, has_rules, allows_some;
static uint32_t generation;

static size_t size_of(const struct rules *all)
{
	return offsetof(struct rules, rule) + all->count * sizeof(struct rule);
}

static bool publish(const struct rules *all)
{
	int fd = openat(state_folder, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600);
	bool good = fd >= 0 && write(fd, all, size_of(all)) == (ssize_t)size_of(all) &&
		    !renameat(state_folder, DRAFT, state_folder, IN_FORCE);

	if (good)
		++*seats_generation();
	else
		warn("cannot store the rules");
	close(fd);
	return good;
}

/* Returns false if the file is refused, and there are no older rules to keep. */
bool policy_update(void)
{
	bool had_rules = !faccessat(state_folder, IN_FORCE, F_OK, 0);
	const char *path = options.policy ?: DEFAULT_POLICY;

	if (!had_rules && !options.policy && access(path, F_OK) && errno == ENOENT) {
		warnx("there is no %s, so all is allowed", path);
		return true;
	}
	if (rules_read(&rules, path) && publish(&rules)) {
		warnx("the policy is in force");
		return true;
	}
	if (had_rules)
		warnx("the old rules stay in force");
	return had_rules;
}

bool policy_refuse_all(void)
{
	warnx("everything is refused until the policy is mended and reloaded");
	rules.count = 0;
	return publish(&rules);
}

bool policy_check(void)
{
	return rules_read(&rules, options.policy ?: DEFAULT_POLICY);
}

static bool is_for_client(const struct rule *rule)
{
	for (uint32_t i = 0; rule->who == GROUP && i < client.nr_groups; i++)
		if (client.groups[i] == rule->id)
			return true;
	return rule->who == ANYONE || (rule->who == USER && rule->id == client.uid);
}

/* A user's own limit takes the place of the one for anyone. */
static void keep_clients_rules(void)
{
	uint32_t kept = 0, nr_limits = 0;
	bool has_own_limit = false;

	allows_some = false;
	for (const struct rule *rule = rules.rule; rule < rules.rule + rules.count; rule++) {
		if (is_for_client(rule)) {
			has_own_limit |= rule->kind == LIMIT && rule->who == USER;
			allows_some |= rule->kind == ALLOW;
			rules.rule[kept++] = *rule;
		}
	}
	rules.count = kept;
	for (const struct rule *rule = rules.rule; rule < rules.rule + kept; rule++)
		if (rule->kind == LIMIT && !(rule->who == ANYONE && has_own_limit))
			limits[nr_limits++] = rule;
	limits[nr_limits] = NULL;
}

static bool refresh(void)
{
	uint32_t latest = *seats_generation();
	ssize_t len;
	int fd;

	if (is_loaded && generation == latest)
		return true;
	fd = openat(state_folder, IN_FORCE, O_RDONLY);
	/* Rules have never been published while the generation is 0. */
	if (fd < 0 && (errno != ENOENT || latest))
		return refuse(errno, "the daemon cannot open its rules: %m");
	is_loaded = true;
	generation = latest;
	if (fd < 0)
		return true;
	len = read(fd, &rules, sizeof(rules));
	if (len < 0 || rules.count > MAX_RULES || (size_t)len != size_of(&rules))
		cut_off(EIO, "the daemon cannot read its rules");
	close(fd);
	has_rules = true;
	keep_clients_rules();
	return true;
}

static uint16_t port_of(const struct sockaddr *address)
{
	/* It is in the same place in both families. */
	return ntohs(((const struct sockaddr_in *)address)->sin_port);
}

/* A wildcard stands for all that it could turn out to be, and one of IPv6 for IPv4 too. */
static struct place place_of(const struct sockaddr *address)
{
	struct place place = { .first_port = port_of(address) ?: 1,
			       .last_port = port_of(address) ?: UINT16_MAX };
	struct in6_addr ip = in6addr_any;

	if (address->sa_family == AF_INET)
		ip = mapped(((const struct sockaddr_in *)address)->sin_addr);
	else if (address->sa_family == AF_INET6)
		ip = ((const struct sockaddr_in6 *)address)->sin6_addr;
	place_set_prefix(&place, &ip, !is_any_address(&ip) ? 128 : IN6_IS_ADDR_V4MAPPED(&ip) ? 96 : 0);
	return place;
}

/* With the places swapped in part, this tells both whether two overlap and whether one covers. */
static bool spans(const struct place *rule, const struct in6_addr *from, const struct in6_addr *to,
		  uint16_t from_port, uint16_t to_port)
{
	return memcmp(&rule->first, from, sizeof(*from)) <= 0 &&
	       memcmp(&rule->last, to, sizeof(*to)) >= 0 &&
	       rule->first_port <= from_port && rule->last_port >= to_port;
}

/* A rule must allow all of a place, and need only deny some of it. */
static const struct rule *find_rule(enum action action, struct place at)
{
	for (const struct rule *rule = rules.rule; rule < rules.rule + rules.count; rule++) {
		if (!(rule->actions & action))
			continue;
		if (rule->kind == ALLOW ?
		    spans(&rule->place, &at.first, &at.last, at.first_port, at.last_port) :
		    spans(&rule->place, &at.last, &at.first, at.last_port, at.first_port))
			return rule;
	}
	return NULL;
}

static const char *describe(const struct sockaddr *address)
{
	const struct sockaddr_in6 *six = (const void *)address;
	const struct sockaddr_in *four = (const void *)address;
	static char text[INET6_ADDRSTRLEN + sizeof(" port 65535")];

	if (address->sa_family == AF_INET)
		inet_ntop(AF_INET, &four->sin_addr, text, sizeof(text));
	else
		inet_ntop(AF_INET6, address->sa_family ? &six->sin6_addr : &in6addr_any, text,
			  sizeof(text));
	sprintf(text + strlen(text), " port %u", port_of(address));
	return text;
}

/* The client learns only the number of the rule, which may name others' addresses. */
static bool refuse_by(const struct rule *rule, int error, const char *what, const char *where)
{
	if (rule)
		refuse(error, "%s %s is refused by line %u of the policy", what, where, rule->line);
	else
		refuse(error, "%s %s is refused: no rule of the policy allows it", what, where);
	warnx("process %d of user %u: %s%s%s", client.pid, client.uid, refusal, rule ? ": " : "",
	      rule ? rule->text : "");
	errno = error;
	return false;
}

static bool allows(enum action action, const char *what, const struct sockaddr *address)
{
	const struct rule *rule;

	if (!refresh())
		return false;
	if (!has_rules)
		return true;
	rule = find_rule(action, place_of(address));
	return (rule && rule->kind == ALLOW) || refuse_by(rule, EACCES, what, describe(address));
}

bool policy_lets_listen(const void *local)
{
	return allows(LISTENING, "listening on", local);
}

bool policy_lets_connect(const void *remote)
{
	return allows(CONNECTING, "connecting to", remote);
}

/* To call from a chosen port keeps others from listening there, so it needs the same right. */
bool policy_lets_bind(const void *local)
{
	uint16_t port = ((const struct sockaddr *)local)->sa_family ? port_of(local) : 0;

	/* A server may trust a caller for such a port. */
	if (port && port < IPPORT_RESERVED && !options.allowed_ports[port]) {
		refuse(EACCES, "port %u needs the daemon's --allow-port", port);
		warnx("process %d of user %u: %s", client.pid, client.uid, refusal);
		errno = EACCES;
		return false;
	}
	if (port)
		return policy_lets_listen(local);
	/* Even a port that the kernel chooses is taken from others. */
	if (!refresh())
		return false;
	return !has_rules || allows_some || refuse_by(NULL, EACCES, "binding to", describe(local));
}

/* This sets @counted, and does nothing if that is set already. */
bool policy_count_connection(bool *counted, const void *remote)
{
	const struct rule *limit;

	if (*counted)
		return true;
	if (!refresh())
		return false;
	limit = seat_add_connection(limits);
	*counted = !limit;
	return !limit || refuse_by(limit, EMFILE, "a further connection with", describe(remote));
}

void policy_end_connection(bool *counted)
{
	if (*counted)
		seat_remove_connection();
	*counted = false;
}
