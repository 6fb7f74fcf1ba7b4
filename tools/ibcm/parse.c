// SPDX-License-Identifier: GPL-2.0
/* The values on the command line, in the forms that other RDMA tools print. */

#include <arpa/inet.h>
#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <netdb.h>
#include <rdma/rdma_user_cm.h>
#include <strings.h>

#include "ibcm.h"

#define HEX_DIGITS	"0123456789abcdefABCDEF"
#define MAX_LID		0xffffff
#define MAX_QPN		0xffffff
#define MAX_PROCESS_NAME 15
#define CGROUPS		"/sys/fs/cgroup"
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

/* Returns microseconds. Either a point or a comma may come before the fraction. */
uint64_t parse_seconds(const char *what, const char *text, double least, double most)
{
	struct words copy = words("%s", text);
	char *end = strchr(copy.text, ',');
	double seconds;

	if (end)
		*end = '.';
	seconds = strtod(copy.text, &end);
	if (!strcasecmp(end, "ms"))
		seconds /= 1000;
	else if (*end && strcasecmp(end, "s"))
		seconds = -1;
	if (!(seconds >= least && seconds <= most))
		refuse(what, text, words("from %g to %g seconds", least, most).text);
	return seconds * US_PER_SECOND + 0.5;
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

static void add_address(struct addresses *to, const struct in6_addr *address)
{
	to->addresses = reallocarray(to->addresses, to->count + 1, sizeof(*address));
	if (!to->addresses)
		errx(EXIT_FAILURE, "out of memory");
	to->addresses[to->count++] = *address;
}

/* getaddrinfo() would take a mistyped address, such as 1.2.3, for another one. */
static bool may_be_host(const char *text)
{
	const char *last_label = strrchr(text, '.') && strrchr(text, '.')[1] ?
				 strrchr(text, '.') + 1 : text;
	uint64_t number;

	if (strchr(text, ':'))
		return strchr(text, '%');
	return text[strspn(text, "0123456789.")] && !read_number(last_label, &number);
}

static bool read_host(const char *text, struct addresses *to)
{
	struct addrinfo hints = {
		.ai_family = AF_INET6,
		.ai_socktype = SOCK_STREAM,
		.ai_flags = AI_V4MAPPED | AI_ALL,
	}, *found;
	struct in6_addr address;
	int error;

	if (read_address(text, &address)) {
		add_address(to, &address);
		return true;
	}
	if (!may_be_host(text))
		return false;
	error = getaddrinfo(text, NULL, &hints, &found);
	if (error)
		errx(EXIT_USAGE, "'%s' is no address, nor a host name that resolves: %s",
		     words("%s", text).text, gai_strerror(error));
	for (const struct addrinfo *one = found; one; one = one->ai_next) {
		const struct sockaddr_in6 *six = (const void *)one->ai_addr;

		add_address(to, &six->sin6_addr);
		to->scope = to->scope ?: six->sin6_scope_id;
	}
	freeaddrinfo(found);
	return true;
}

/* With /BITS, or with :PORT as "ibcm list" prints it */
static bool read_addresses(const char *text, struct addresses *to)
{
	char *start = strdupa(text), *slash = strchr(start, '/'), *colon = strrchr(start, ':');
	size_t size = strlen(start);
	struct in6_addr literal;
	unsigned int ignored;

	if (size && *start == '[' && start[size - 1] == ']') {
		start[size - 1] = '\0';
		start++;
		colon = NULL;
	} else if (colon && colon > start && *start == '[' && colon[-1] == ']') {
		start++;
		colon[-1] = '\0';
	} else if (colon != strchr(start, ':')) {
		colon = NULL;
	}
	if (colon)
		*colon = '\0';
	if (slash)
		*slash = '\0';
	if (!read_host(start, to))
		return false;
	/* A name may stand for addresses of both families. */
	if (slash && !read_address(start, &literal))
		refuse("prefix", text, "a plain address before the /");
	ignored = !strchr(start, ':') && IN6_IS_ADDR_V4MAPPED(to->addresses) ? MAPPED_BITS : 0;
	to->bits = slash ? ignored + parse_number("prefix length", slash + 1, 0, 128 - ignored) : 128;
	to->port = colon ? parse_number("port", colon + 1, 1, UINT16_MAX) : 0;
	return true;
}

/* Returns 0 if it is none. */
static uint32_t read_lid(const char *text)
{
	uint64_t lid;

	return read_number(strncasecmp(text, "lid:", 4) ? text : text + 4, &lid) &&
	       lid <= MAX_LID ? lid : 0;
}

static bool read_end(const char *text, struct addresses *addresses, uint64_t *guid, uint32_t *lid)
{
	if (read_guid(text, guid) && *guid)
		return true;
	*lid = read_lid(text);
	return *lid || (strncasecmp(text, "lid:", 4) && read_addresses(text, addresses));
}

void parse_peer(const char *text)
{
	options.peer_name = strdup(words("%s", text).text);
	filter->peer_is_star = !strcmp(text, "*");
	if (!filter->peer_is_star && !read_end(text, &filter->peer, &filter->guid, &filter->lid))
		refuse("peer", text, "an IP address, a GID, a GUID, a LID or a host name");
}

void parse_local(const char *text)
{
	filter->local_is_star = !strcmp(text, "*");
	if (!filter->local_is_star &&
	    !read_end(text, &filter->local, &filter->local_guid, &filter->local_lid))
		refuse("local address", text, "an IP address, a GID, a GUID, a LID or a host name");
}

/* As "tcp/4420" in a table, or "TCP port 4420" in a sentence */
static bool read_ip_service(const char *text, uint64_t *service_id)
{
	static const struct {
		const char *name;
		uint64_t number;
	} spaces[] = {
		{ "tcp", RDMA_PS_TCP }, { "udp", RDMA_PS_UDP }, { "ib", RDMA_PS_IB },
		{ "ipoib", RDMA_PS_IPOIB },
	};
	size_t size = strcspn(text, "/ ");
	const char *port = text + size + (strncasecmp(text + size, " port ", 6) ? 1 : 6);

	for (size_t i = 0; text[size] && i < ARRAY_SIZE(spaces); i++) {
		if (strcasecmp(words("%.*s", (int)size, text).text, spaces[i].name))
			continue;
		*service_id = spaces[i].number << 16 | parse_number("port", port, 0, UINT16_MAX);
		return true;
	}
	return false;
}

static bool read_64_bits(const char *text, uint64_t *value)
{
	return read_guid(text, value) || read_number(text, value);
}

void parse_service(const char *text)
{
	char *id = strdupa(text), *mask = strchr(id, '/');

	filter->has_service = true;
	if (read_ip_service(text, &filter->service_id))
		return;
	if (mask)
		*mask++ = '\0';
	if (!read_64_bits(id, &filter->service_id) ||
	    (mask && (!read_64_bits(mask, &filter->service_mask) || !filter->service_mask)))
		refuse("service id", text, "a port, as in tcp/4420, or 64 bits, as in 0x0000000001061144");
	filter->service_may_be_port = strlen(text) <= 5 && !text[strspn(text, "0123456789")];
}

static uint32_t parse_qpn_if_known(const char *text)
{
	return *text && strcmp(text, "?") ? parse_number("QPN", text, 1, MAX_QPN) : 0;
}

void parse_qpn(const char *text)
{
	char *ours = strdupa(text), *peers = strchr(ours, '>');

	if (peers) {
		*peers++ = '\0';
		filter->local_qpn = parse_qpn_if_known(ours);
		filter->remote_qpn = parse_qpn_if_known(peers);
	} else {
		filter->qpn = parse_qpn_if_known(ours);
	}
	if (!filter->qpn && !filter->local_qpn && !filter->remote_qpn)
		refuse("QPN", text, "ours as in 17, the peer's as in '>18', or both as in '17>18'");
}

/* An empty one is an unset variable of the shell's, more likely than not. */
static char *parse_text(const char *what, const char *text)
{
	if (!*text)
		refuse(what, text, "one as \"ibcm list\" prints it");
	return escape(text, strlen(text));
}

void parse_owner(const char *text)
{
	filter->owner = parse_text("owner", text);
}

void parse_consumer(const char *text)
{
	filter->consumer = parse_text("consumer", text);
}

/* A name that was cut to fit would select other programs too. */
void parse_process(const char *text)
{
	if (strlen(text) > MAX_PROCESS_NAME && !strstr(text, "\\x"))
		refuse("process name", text,
		       words("the %d characters that the kernel keeps, '%.*s'", MAX_PROCESS_NAME,
			     MAX_PROCESS_NAME, text).text);
	filter->process = parse_text("process name", text);
}

void parse_pid(const char *text)
{
	filter->pid = parse_number("pid", text, 1, INT32_MAX);
}

void parse_netns(const char *text)
{
	size_t size = strlen(text);
	bool is_link = !strncmp(text, "net:[", 5) && text[size - 1] == ']';
	uint64_t inode;

	filter->wants_host = !strcasecmp(text, HOST_NETNS);
	if (filter->wants_host)
		filter->netns = own_netns();
	else if (read_number(is_link ? words("%.*s", (int)size - 6, text + 5).text : text, &inode))
		filter->netns = inode <= UINT32_MAX ? inode : 0;
	else
		filter->netns = strchr(text, '/') ? netns_at(text) : netns_named(text);
	if (!filter->netns)
		refuse("network namespace", text,
		       "host, a name from \"ip netns\", an inode, or a path such as /proc/PID/ns/net");
}

/* The root becomes "", so that every path is its parent's and a slash and a name. */
void parse_cgroup(const char *text)
{
	char *path = parse_text("cgroup", text), *whole;
	size_t size = strlen(CGROUPS);

	if (!strncmp(path, CGROUPS, size) && (!path[size] || path[size] == '/'))
		memmove(path, path + size, strlen(path + size) + 1);
	if (asprintf(&whole, "/%s", path + (*path == '/')) < 0)
		errx(EXIT_FAILURE, "out of memory");
	free(path);
	size = strlen(whole);
	filter->with_subgroups = size >= 4 && !strcmp(whole + size - 4, "/...");
	if (filter->with_subgroups)
		whole[size - 4] = '\0';
	else if (whole[size - 1] == '/')
		whole[size - 1] = '\0';
	filter->cgroup = whole;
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

/* Whether it exists depends on the command, so resolve_device() checks that. */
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
				   "listen, connecting, established, closing, idle, req_sent, req_rcvd, mra_req_sent, mra_req_rcvd, rep_sent, rep_rcvd, mra_rep_sent, mra_rep_rcvd, dreq_sent, dreq_rcvd, abort_sent, last_ack, timewait, lingering, sidr_req_sent, sidr_req_rcvd, lap_sent, lap_rcvd, mra_lap_sent, mra_lap_rcvd, destroyed");
}

void parse_cause(const char *text)
{
	filter->cause = parse_name("cause", text,
				   "no_listener, timeout, peer_rejected, consumer_rejected, handler_failed, id_destroyed, stale, unreachable, forgotten, keepalive_timeout, closed_by_admin, backlog_full, bad_pkey, bad_gid, bad_alt_path, no_path, no_route, send_failed, no_memory, malformed, foreign_source, wrong_qpn, unsupported, duplicate, no_connection, wrong_state, old_transaction, crossed, peer_not_ready");
}
