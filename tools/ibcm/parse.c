// SPDX-License-Identifier: GPL-2.0
/* The values on the command line, in the forms that other RDMA tools print. */

#include <arpa/inet.h>
#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <strings.h>

#include "ibcm.h"

#define HEX_DIGITS	"0123456789abcdefABCDEF"
#define MAX_LID		0xffffff
#define IPOIB_SIZE	20
#define MAPPED_BITS	96

static struct filter *const filter = &options.filter;

static void __attribute__((noreturn)) refuse(const char *what, const char *text,
					     const char *wanted)
{
	errx(EXIT_USAGE, "'%s' is no %s: give %s", words("%s", text).text, what, wanted);
}

static const char *without_0x(const char *text)
{
	return strncasecmp(text, "0x", 2) ? text : text + 2;
}

static bool read_digits(const char *text, int base, uint64_t *value)
{
	errno = 0;
	*value = strtoull(text, NULL, base);
	return !errno && *text && !text[strspn(text, base == 16 ? HEX_DIGITS : "0123456789")];
}

/* Decimal or with 0x. A leading zero does not make it octal. */
static bool read_number(const char *text, uint64_t *value)
{
	return read_digits(without_0x(text), without_0x(text) == text ? 10 : 16, value);
}

uint64_t parse_number(const char *what, const char *text, uint64_t least, uint64_t most)
{
	uint64_t value;

	if (!read_number(text, &value) || value < least || value > most)
		refuse(what, text,
		       words("a number from %" PRIu64 " to %" PRIu64, least, most).text);
	return value;
}

/* Exactly @size bytes in hexadecimal, with or without 0x and colons */
static bool read_bytes(const char *text, void *bytes, size_t size)
{
	text = without_0x(text);
	for (size_t i = 0; i < size; i++, text += 2) {
		text += i && *text == ':';
		if (strspn(text, HEX_DIGITS) < 2)
			return false;
		((uint8_t *)bytes)[i] = strtoul(words("%.2s", text).text, NULL, 16);
	}
	return !*text;
}

static bool read_guid(const char *text, uint64_t *guid)
{
	uint64_t big_endian;

	if (!read_bytes(text, &big_endian, sizeof(big_endian)))
		return false;
	*guid = be64toh(big_endian);
	return true;
}

/* perftest prints a GID as sixteen decimal bytes. */
static bool read_decimal_gid(const char *text, struct in6_addr *gid)
{
	char *end = NULL;

	for (size_t i = 0; i < sizeof(*gid); i++, text = end + 1) {
		unsigned long byte = strtoul(text, &end, 10);

		if (!isdigit(*text) || byte > UINT8_MAX || *end != (i < sizeof(*gid) - 1 ? ':' : 0))
			return false;
		gid->s6_addr[i] = byte;
	}
	return true;
}

/* An IPv4 address is mapped, as in a GID. */
bool read_ip(const char *text, struct in6_addr *address)
{
	bool ipv4 = strchr(text, '.') && !strchr(text, ':');

	return inet_pton(AF_INET6, ipv4 ? words("::ffff:%s", text).text : text, address) > 0;
}

static bool read_address(const char *text, struct in6_addr *address)
{
	uint8_t ipoib[IPOIB_SIZE];

	if (read_bytes(text, ipoib, sizeof(ipoib))) {
		memcpy(address, ipoib + sizeof(ipoib) - sizeof(*address), sizeof(*address));
		return true;
	}
	return read_ip(text, address) || read_decimal_gid(text, address) ||
	       read_bytes(text, address, sizeof(*address));
}

/* With /BITS, or with :PORT as "ibcm list" prints it */
static bool read_peer_address(const char *text)
{
	struct words copy = words("%s", text);
	char *start = copy.text, *slash = strchr(start, '/'), *colon = strrchr(start, ':');
	unsigned int ignored;

	if (colon && colon > start && *start == '[' && colon[-1] == ']') {
		start++;
		colon[-1] = '\0';
	} else if (colon != strchr(start, ':') || !strchr(start, '.')) {
		colon = NULL;
	}
	if (colon)
		*colon = '\0';
	if (slash)
		*slash = '\0';
	if (!read_address(start, &filter->address))
		return false;
	ignored = strchr(start, ':') ? 0 : MAPPED_BITS;
	filter->address_bits = slash ? ignored + parse_number("prefix length", slash + 1, 0,
							      128 - ignored) : 128;
	filter->peer_port = colon ? parse_number("port", colon + 1, 1, UINT16_MAX) : 0;
	filter->has_address = true;
	return true;
}

void parse_peer(const char *text)
{
	const char *lid_text = strncasecmp(text, "lid:", 4) ? text : text + 4;
	uint64_t lid;

	if (read_guid(text, &filter->guid) && filter->guid)
		return;
	if (read_number(lid_text, &lid) && lid && lid <= MAX_LID)
		filter->lid = lid;
	else if (!read_peer_address(text))
		refuse("peer", text, "an IP address, a GID, a GUID or a LID");
}

void parse_service(const char *text)
{
	if (!read_guid(text, &filter->service_id) && !read_number(text, &filter->service_id))
		refuse("service id", text, "64 bits, as in 0x0000000001061144");
	filter->has_service = true;
}

void parse_port(const char *text)
{
	filter->port = parse_number("port", text, 0, UINT16_MAX);
	filter->has_port = true;
}

void parse_id(const char *text)
{
	uint64_t id;

	if (!read_digits(without_0x(text), 16, &id) || id > UINT32_MAX)
		refuse("id", text, "up to eight hexadecimal digits, as \"ibcm list\" prints them");
	filter->id = id;
	filter->has_id = true;
}

/* A device that has gone may still have failures, so any name will do. */
void parse_device(const char *text)
{
	const char *slash = strchrnul(text, '/');

	if (slash == text)
		refuse("device", text, "a name as \"rdma link\" prints it, with or without /PORT");
	filter->device = strdup(words("%.*s", (int)(slash - text), text).text);
	if (*slash)
		filter->device_port = parse_number("device port", slash + 1, 1, UINT8_MAX);
}

/* Returns the name, whatever the case of @text and with "-" for "_". */
static const char *parse_name(const char *what, const char *text, const char *names)
{
	char *list = strdup(names), *name;
	struct words wanted = words("%s", text);

	for (char *dash = wanted.text; (dash = strchr(dash, '-'));)
		*dash = '_';
	while ((name = strsep(&list, ", ")))
		if (*name && !strcasecmp(name, wanted.text))
			return name;
	refuse(what, text, names);
}

void parse_state(const char *text)
{
	filter->state = parse_name("state", text,
				   "listen, connecting, established, closing, idle, req_sent, req_rcvd, mra_req_sent, mra_req_rcvd, rep_sent, rep_rcvd, mra_rep_sent, mra_rep_rcvd, dreq_sent, dreq_rcvd, timewait, lingering, sidr_req_sent, sidr_req_rcvd, lap_sent, lap_rcvd, mra_lap_sent, mra_lap_rcvd, destroyed");
}

void parse_cause(const char *text)
{
	filter->cause = parse_name("cause", text,
				   "no_listener, timeout, peer_rejected, consumer_rejected, handler_failed, id_destroyed, stale, backlog_full, bad_pkey, bad_gid, bad_alt_path, no_path, no_route, send_failed, no_memory, malformed, foreign_source, wrong_qpn, unsupported, duplicate, no_connection, wrong_state, old_transaction, crossed, peer_not_ready");
}
