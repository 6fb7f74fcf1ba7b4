// SPDX-License-Identifier: GPL-2.0
/*
 * Replacing the addresses and host names in a report.
 *
 * They are found by their form, so those of strangers in the log go too. Each gets a
 * serial number, which is the same however it is written and tells nothing about it.
 */

#include <arpa/inet.h>
#include <ctype.h>
#include <json_visit.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "report.h"

#define HEX_DIGITS	"0123456789abcdefABCDEF"
#define LONGEST		128
#define MAC_DIGITS	12
#define GUID_DIGITS	16
#define GID_DIGITS	32
#define IPOIB_DIGITS	40
#define MAPPED_IPV4	"00000000000000000000ffff"
#define LINK_LOCAL	"fe80000000000000"

/* These hold versions and the like, which only look like addresses. */
#define EXEMPT		" ibcm kernel version srcversion fw_ver service_mask "
/* A name with dots is a host's, unless it ends in one of these. */
#define NO_DOMAINS	" ko xz zst gz conf bin service scope slice socket mount cold isra part constprop "

static json_object *serials, *host_names;

static bool is_among(const char *word, const char *list)
{
	return strstr(list, words(" %s ", word).text);
}

static struct words lower(const char *text, size_t size)
{
	struct words result = words("%.*s", (int)size, text);

	for (char *at = result.text; *at; at++)
		*at = tolower(*at);
	return result;
}

static struct words alias(const char *kind, const char *value)
{
	json_object *known = child(serials, kind, json_type_object);

	if (!member(known, value))
		set_number(known, value, json_object_object_length(known) + 1);
	return words("<%s-%s>", kind, string(known, value));
}

/* Returns "" for an address of zeros, which is worth seeing and nobody's. */
static struct words alias_of_digits(const char *digits)
{
	size_t size = strlen(digits);

	if (size == IPOIB_DIGITS)
		return alias_of_digits(digits + IPOIB_DIGITS - GID_DIGITS);
	if (!digits[strspn(digits, "0")] || !strcmp(digits, MAPPED_IPV4 "00000000") ||
	    !strcmp(digits, LINK_LOCAL "0000000000000000"))
		return words("%s", "");
	if (size != GID_DIGITS)
		return alias(size == MAC_DIGITS ? "mac" : size == GUID_DIGITS ? "guid" : "hex", digits);
	if (!strncmp(digits, LINK_LOCAL, GUID_DIGITS))
		return words("fe80::%s", alias("guid", digits + GUID_DIGITS).text);
	return alias(strncmp(digits, MAPPED_IPV4, strlen(MAPPED_IPV4)) ? "ipv6" : "ipv4", digits);
}

/* Reads groups of two or four digits with one kind of separator, as in a MAC or a GUID. */
static bool read_groups(const char *text, struct words *digits)
{
	size_t width = strspn(text, HEX_DIGITS), size = 0;
	char separator = text[width];

	if ((width != 2 && width != 4) || !separator)
		return false;
	for (; strspn(text, HEX_DIGITS) == width; text += width + 1) {
		size += sprintf(digits->text + size, "%.*s", (int)width, text);
		if (text[width] != separator)
			return !text[width] && size >= MAC_DIGITS;
	}
	return false;
}

static bool read_ip_digits(const char *text, struct words *digits)
{
	struct in6_addr address;

	if (!read_ip(text, &address))
		return false;
	for (size_t i = 0; i < sizeof(address); i++)
		sprintf(digits->text + 2 * i, "%02x", address.s6_addr[i]);
	return true;
}

/* Each matcher returns the length of what it has found at @at, or 0. */
static size_t match_separated(const char *at, bool begins_word, struct words *found)
{
	for (size_t size = MIN(strspn(at, HEX_DIGITS ":.-"), LONGEST); size > 2; size--) {
		struct words text = lower(at, size), digits;
		/* An IPv4 address is plain even inside a word. */
		bool dotted = !text.text[strspn(text.text, "0123456789.")];

		if (dotted ? isdigit(at[size]) : !begins_word || isalnum(at[size]))
			continue;
		if ((!dotted && read_groups(text.text, &digits)) ||
		    read_ip_digits(text.text, &digits)) {
			*found = alias_of_digits(digits.text);
			return size;
		}
	}
	return 0;
}

/* These also come inside names, as in enx0002c9a1b2c3. */
static size_t match_digits(const char *at, struct words *found)
{
	size_t prefix = strncmp(at, "0x", 2) ? 0 : 2, size = strspn(at + prefix, HEX_DIGITS);
	struct words digits = lower(at + prefix, size);

	if (size < MAC_DIGITS)
		return 0;
	/* A GUID may be printed without its leading zeros. */
	if (size < GUID_DIGITS && (prefix || size > MAC_DIGITS))
		digits = words("%016llx", strtoull(digits.text, NULL, 16));
	/* So small a number is one of rdma_cm's service ids. Those of SRP are GUIDs. */
	if (size != GUID_DIGITS || strncmp(digits.text, "00000000", 8))
		*found = alias_of_digits(digits.text);
	return prefix + size;
}

static size_t label_length(const char *at)
{
	size_t size = 0;

	while (isalnum(at[size]) || (size && at[size] == '-' && isalnum(at[size + 1])))
		size++;
	return size;
}

static size_t match_domain(const char *at, struct words *found)
{
	size_t first = label_length(at), size = 0;

	for (size_t end = first, next; at[end] == '.' && (next = label_length(at + end + 1));) {
		struct words label = lower(at + end + 1, next);

		end += 1 + next;
		if (next > 1 && isalpha(*label.text) && at[end] != '_' &&
		    !is_among(label.text, NO_DOMAINS))
			size = end;
	}
	if (first && size)
		*found = alias("host", lower(at, member(host_names, lower(at, first).text) ?
						 first : size).text);
	return first ? size : 0;
}

static size_t match_host(const char *at, struct words *found)
{
	for (size_t size = MIN(strcspn(at, " .:/"), LONGEST); size; size--) {
		if (!isalnum(at[size]) && member(host_names, lower(at, size).text)) {
			*found = alias("host", lower(at, size).text);
			return size;
		}
	}
	return 0;
}

static void mask_text(const char *text, FILE *out)
{
	for (const char *at = text; *at;) {
		char before = at > text ? at[-1] : ' ';
		struct words found = {};
		size_t size = 0;

		if (!isdigit(before))
			size = match_separated(at, !isalnum(before), &found);
		if (!size && !isalnum(before))
			size = match_domain(at, &found) ?: match_host(at, &found);
		if (!size && !isxdigit(before))
			size = match_digits(at, &found);
		size = size ?: 1;
		if (*found.text)
			fputs(found.text, out);
		else
			fwrite(at, 1, size, out);
		at += size;
	}
}

static int mask_value(json_object *value, int flags, json_object *parent, const char *name,
		      size_t *index, void *context)
{
	char *masked;
	size_t size;
	FILE *out;

	if (!json_object_is_type(value, json_type_string) || (name && is_among(name, EXEMPT)))
		return JSON_C_VISIT_RETURN_CONTINUE;
	out = open_memstream(&masked, &size);
	if (out)
		mask_text(json_object_get_string(value), out);
	if (!out || fclose(out) || !json_object_set_string(value, masked))
		errx(EXIT_FAILURE, "out of memory");
	free(masked);
	return JSON_C_VISIT_RETURN_CONTINUE;
}

static void add_host_name(const char *name)
{
	struct words label = lower(name, strcspn(name, ". ,:"));

	if (*label.text && strcmp(label.text, "localhost") && !isdigit(*label.text))
		set_number(host_names, label.text, 1);
}

/* A name without dots is known for one only from where else it stands. No name server is asked. */
static void learn_host_names(json_object *log)
{
	FILE *hosts = fopen("/etc/hosts", "re");
	struct utsname system;
	char *line = NULL;
	size_t size;

	uname(&system);
	set_number(host_names, lower(system.nodename, strcspn(system.nodename, ".")).text, 1);
	while (hosts && getline(&line, &size, hosts) > 0) {
		line[strcspn(line, "#")] = '\0';
		strtok(line, " \t\n");
		for (const char *name; (name = strtok(NULL, " \t\n"));)
			add_host_name(name);
	}
	for (size_t i = 0; json_object_is_type(log, json_type_array) && i < length(log); i++) {
		const char *server = strstr(json_object_get_string(element(log, i)), ": server ");

		if (server)
			add_host_name(server + strlen(": server "));
	}
	free(line);
	if (hosts)
		fclose(hosts);
}

void mask_addresses(json_object *report)
{
	serials = new_object();
	host_names = new_object();
	learn_host_names(member(report, "kernel_log"));
	json_c_visit(report, 0, mask_value, NULL);
	json_object_put(host_names);
	json_object_put(serials);
}
