// SPDX-License-Identifier: GPL-2.0
/* The parser of the policy file. */

#include <arpa/inet.h>
#include <ctype.h>
#include <err.h>
#include <grp.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rules.h"
#include "wire.h"

#define MAX_FILE	(1 << 20)
#define MAX_MISTAKES	20
#define SEPARATORS	" \t\r\f\v,"
#define BYTE_ORDER_MARK	"\xef\xbb\xbf"
#define NO_BREAK_SPACE	"\xc2\xa0"
#define MAPPED_BITS	96

struct parser {
	struct rules *rules;
	const char *path;
	uint32_t line;
	char *word;		/* empty at the end of the line */
	char *rest;
};

static bool __attribute__((format(printf, 2, 3)))
mistake(const struct parser *parser, const char *format, ...)
{
	char text[512];
	int used = snprintf(text, sizeof(text), parser->line ? "%.200s:%u: " : "%.200s: ",
			    parser->path, parser->line);
	va_list args;

	va_start(args, format);
	vsnprintf(text + used, sizeof(text) - used, format, args);
	va_end(args);
	warnx("%s", make_printable(text));
	return false;
}

static bool expected(const struct parser *parser, const char *what)
{
	if (!*parser->word)
		return mistake(parser, "the line ends without %s", what);
	return mistake(parser, "'%.60s' is not %s", parser->word, what);
}

static void advance(struct parser *parser)
{
	parser->word = parser->rest + strspn(parser->rest, SEPARATORS);
	parser->rest = parser->word + strcspn(parser->word, SEPARATORS);
	if (*parser->rest)
		*parser->rest++ = '\0';
}

static bool skip(struct parser *parser, const char *keyword)
{
	if (strcasecmp(parser->word, keyword))
		return false;
	advance(parser);
	return true;
}

static bool skip_any(struct parser *parser)
{
	return skip(parser, "any") || skip(parser, "all") || skip(parser, "*");
}

/* Returns what follows the number, or NULL. A leading zero does not make it octal. */
static const char *read_number(const char *text, uint32_t most, uint32_t *number)
{
	unsigned long long value;
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	*number = value;
	return value <= most ? end : NULL;
}

static bool is_number(const char *text, uint32_t most, uint32_t *number)
{
	const char *end = read_number(text, most, number);

	return end && !*end;
}

static bool parse_who(struct parser *parser, struct rule *rule)
{
	const struct passwd *user = NULL;
	const struct group *group = NULL;

	if (skip(parser, "anyone"))
		return true;
	rule->who = skip(parser, "user") ? USER : skip(parser, "group") ? GROUP : ANYONE;
	if (rule->who == ANYONE)
		return expected(parser, "\"user NAME\", \"group NAME\" or \"anyone\"");
	if (rule->who == USER)
		user = getpwnam(parser->word);
	else
		group = getgrnam(parser->word);
	if (user || group)
		rule->id = user ? user->pw_uid : group->gr_gid;
	else if (!is_number(parser->word, UINT32_MAX - 1, &rule->id))
		return expected(parser, rule->who == USER ? "a user of this host" :
							    "a group of this host");
	advance(parser);
	return true;
}

struct in6_addr mapped(struct in_addr address)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), address.s_addr } };
}

/* To rdma_cm a loopback address means any address too. */
bool is_any_address(const struct in6_addr *address)
{
	if (IN6_IS_ADDR_V4MAPPED(address))
		return !address->s6_addr32[3] || address->s6_addr[12] == IN_LOOPBACKNET;
	return IN6_IS_ADDR_UNSPECIFIED(address) || IN6_IS_ADDR_LOOPBACK(address);
}

void place_set_prefix(struct place *place, const struct in6_addr *address, unsigned int bits)
{
	for (unsigned int i = 0; i < sizeof(*address); i++) {
		uint8_t host = bits <= 8 * i ? 0xff : bits >= 8 * i + 8 ? 0 : 0xff >> bits % 8;

		place->first.s6_addr[i] = address->s6_addr[i] & ~host;
		place->last.s6_addr[i] = address->s6_addr[i] | host;
	}
}

static bool parse_address(struct parser *parser, struct place *place)
{
	size_t len = strcspn(parser->word, "/");
	char text[INET6_ADDRSTRLEN] = "";
	uint32_t offset = 0, bits;
	struct in6_addr address;
	struct in_addr four;

	if (skip_any(parser)) {
		place_set_prefix(place, &in6addr_any, 0);
		return true;
	}
	if (len < sizeof(text))
		memcpy(text, parser->word, len);
	if (inet_pton(AF_INET, text, &four) == 1) {
		address = mapped(four);
		offset = MAPPED_BITS;
	} else if (inet_pton(AF_INET6, text, &address) != 1) {
		return expected(parser, "\"listen\", \"connect\", an IP address, a subnet such as 192.0.2.0/24, or \"port\"");
	}
	if (is_any_address(&address) && (address.s6_addr[12] || address.s6_addr[15]))
		return mistake(parser, "to rdma_cm %s is any address: write \"any\"", text);
	bits = is_any_address(&address) ? 0 : 128 - offset;
	if (parser->word[len] && !is_number(parser->word + len + 1, 128 - offset, &bits))
		return expected(parser, offset ? "a subnet with a length from 0 to 32" :
						 "a subnet with a length from 0 to 128");
	if (!offset && !bits && parser->word[len])
		return mistake(parser, "%s/0 would take in IPv4 too: write \"any\", or 2000::/3", text);
	place_set_prefix(place, &address, offset + bits);
	advance(parser);
	return true;
}

static bool parse_ports(struct parser *parser, struct place *place)
{
	uint32_t first = 0, last = UINT16_MAX;
	const char *end;

	if (!skip_any(parser)) {
		end = read_number(parser->word, UINT16_MAX, &first);
		last = first;
		if (end && *end == '-')
			end = read_number(end + 1, UINT16_MAX, &last);
		if (!end || *end || !first || first > last)
			return expected(parser, "a port from 1 to 65535, or a range such as 7000-7999");
		advance(parser);
	}
	place->first_port = first;
	place->last_port = last;
	return true;
}

static bool add(struct parser *parser, struct rule rule)
{
	if (parser->rules->count == MAX_RULES)
		return mistake(parser, "there may be %u rules, counting each address with each port",
			       MAX_RULES);
	parser->rules->rule[parser->rules->count++] = rule;
	return true;
}

/* The rules from @first on have the line's addresses. Each further port gets copies of them. */
static bool add_ports(struct parser *parser, uint32_t first)
{
	struct rule *rules = parser->rules->rule;
	uint32_t end = parser->rules->count;
	bool copies = false;
	struct place ports = {};

	do {
		if (!parse_ports(parser, &ports))
			return false;
		for (struct rule *rule = rules + first; rule < rules + end; rule++) {
			if (copies && !add(parser, *rule))
				return false;
			rule->place.first_port = ports.first_port;
			rule->place.last_port = ports.last_port;
		}
		copies = true;
	} while (*parser->word);
	return true;
}

static bool parse_permission(struct parser *parser, struct rule rule)
{
	uint32_t first = parser->rules->count;
	bool has_ports;

	for (;;) {
		if (skip(parser, "listen"))
			rule.actions |= LISTENING;
		else if (skip(parser, "connect"))
			rule.actions |= CONNECTING;
		else if (!rule.actions || !(skip(parser, "on") || skip(parser, "to")))
			break;
	}
	rule.actions = rule.actions ?: LISTENING | CONNECTING;
	place_set_prefix(&rule.place, &in6addr_any, 0);
	rule.place.last_port = UINT16_MAX;
	while (has_ports = skip(parser, "port") || skip(parser, "ports"), !has_ports && *parser->word)
		if (!parse_address(parser, &rule.place) || !add(parser, rule))
			return false;
	if (parser->rules->count == first && !add(parser, rule))
		return false;
	return !has_ports || add_ports(parser, first);
}

static bool parse_limit(struct parser *parser, struct rule rule)
{
	if (!is_number(parser->word, UINT32_MAX, &rule.limit))
		return expected(parser, "a number of connections");
	advance(parser);
	skip(parser, "connections");
	return *parser->word ? expected(parser, "the end of the line") : add(parser, rule);
}

static bool parse_line(struct parser *parser, char *line)
{
	struct rule rule = { .line = parser->line };
	size_t len = strcspn(line, "#");

	while (len && strchr(SEPARATORS, line[len - 1]))
		len--;
	line[len] = '\0';
	snprintf(rule.text, sizeof(rule.text), "%s", line + strspn(line, SEPARATORS));
	for (char *tab; (tab = strchr(rule.text, '\t'));)
		*tab = ' ';
	make_printable(rule.text);
	parser->rest = line;
	advance(parser);
	if (!*parser->word)
		return true;
	if (skip(parser, "deny"))
		rule.kind = DENY;
	else if (skip(parser, "limit"))
		rule.kind = LIMIT;
	else if (!skip(parser, "allow"))
		return expected(parser, "\"allow\", \"deny\" or \"limit\"");
	return parse_who(parser, &rule) &&
	       (rule.kind == LIMIT ? parse_limit(parser, rule) : parse_permission(parser, rule));
}

/* A file with only limits or exceptions, or one that was cut short, would refuse everyone. */
static bool is_complete(const struct rules *rules)
{
	for (const struct rule *rule = rules->rule; rule < rules->rule + rules->count; rule++)
		if (rule->kind == ALLOW ||
		    (rule->kind == DENY && rule->who == ANYONE && !rule->place.first_port &&
		     rule->actions == (LISTENING | CONNECTING) &&
		     IN6_IS_ADDR_UNSPECIFIED(&rule->place.first)))
			return true;
	return false;
}

static bool parse_text(struct parser *parser, char *text)
{
	unsigned int mistakes = 0;

	if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		text += strlen(BYTE_ORDER_MARK);
	/* They come with text that is copied from a web page. */
	for (char *space = text; (space = strstr(space, NO_BREAK_SPACE));)
		memset(space, ' ', strlen(NO_BREAK_SPACE));
	while (text && mistakes < MAX_MISTAKES) {
		char *end = text + strcspn(text, "\r\n");
		char *next = *end ? end + 1 + !strncmp(end, "\r\n", 2) : NULL;

		*end = '\0';
		parser->line++;
		mistakes += !parse_line(parser, text);
		text = next;
	}
	parser->line = 0;
	return !mistakes && (is_complete(parser->rules) ||
	       mistake(parser, "it allows nothing: end it with \"allow anyone\" or \"deny anyone\""));
}

bool rules_read(struct rules *rules, const char *path)
{
	struct parser parser = { rules, path };
	char *text = calloc(1, MAX_FILE + 1);
	FILE *file = text ? fopen(path, "re") : NULL;
	size_t len = file ? fread(text, 1, MAX_FILE + 1, file) : 0;
	bool good;

	rules->count = 0;
	if (!file || ferror(file))
		good = mistake(&parser, "%m");
	else if (len > MAX_FILE)
		good = mistake(&parser, "it may have 1 MiB");
	else if (strlen(text) < len)
		good = mistake(&parser, "it has a zero byte: save it as UTF-8");
	else
		good = parse_text(&parser, text);
	if (file)
		fclose(file);
	free(text);
	return good;
}
