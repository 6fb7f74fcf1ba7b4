// SPDX-License-Identifier: GPL-2.0
/* How things are written for people. */

#include <ctype.h>
#include <stdarg.h>
#include <time.h>

#include "ibcm.h"

#define MAPPED_IPV4	"::ffff:"

const char *paint(enum colour colour)
{
	static const char *const codes[] = {
		[PLAIN] = "\033[0m", [BOLD] = "\033[1m", [FAINT] = "\033[2m",
		[RED] = "\033[31m", [GREEN] = "\033[32m", [YELLOW] = "\033[33m",
	};

	return options.colour ? codes[colour] : "";
}

enum colour colour_of_state(const char *state)
{
	if (!strcasecmp(state, "established"))
		return GREEN;
	if (!strcasecmp(state, "listen"))
		return PLAIN;
	return !strcasecmp(state, "idle") || !strcasecmp(state, "timewait") ? FAINT : YELLOW;
}

/* What is not printable ASCII becomes "?", so it cannot steer a terminal. */
struct words words(const char *format, ...)
{
	struct words result;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(result.text, sizeof(result.text), format, arguments);
	va_end(arguments);
	for (char *at = result.text; *at; at++)
		if (!isprint((unsigned char)*at))
			*at = '?';
	return result;
}

/* Unlike words(), this keeps any length, and names that differ stay apart. Free the result. */
char *escape(const char *text, size_t size)
{
	char *result = calloc(size + 1, strlen("\\xff")), *at = result;

	if (!result)
		errx(EXIT_FAILURE, "out of memory");
	for (; size && *text; size--, text++)
		at += sprintf(at, isprint((unsigned char)*text) ? "%c" : "\\x%02x",
			      (unsigned char)*text);
	return result;
}

struct words upper(const char *name)
{
	struct words result = words("%s", name);

	for (char *at = result.text; *at; at++)
		*at = toupper(*at);
	return result;
}

struct words duration(uint64_t us)
{
	uint64_t seconds = us / US_PER_SECOND;
	unsigned int minutes = seconds / 60, hours = minutes / 60;

	if (us < 1000)
		return words("%" PRIu64 "us", us);
	if (us < US_PER_SECOND)
		return words("%.*fms", us < 100000, us / 1e3);
	if (seconds < 100)
		return words("%.1fs", us / 1e6);
	if (!hours)
		return words("%um%02us", minutes, (unsigned int)(seconds % 60));
	return hours < 24 ? words("%uh%02um", hours, minutes % 60) :
			    words("%ud%02uh", hours / 24, hours % 24);
}

/* A precise time has no date. */
struct words clock_time(uint64_t us, bool precise)
{
	time_t seconds = us / US_PER_SECOND;
	struct words time;

	strftime(time.text, sizeof(time.text), precise ? "%T" : "%b %d %T", localtime(&seconds));
	return precise ? words("%s.%06" PRIu64, time.text, us % US_PER_SECOND) : time;
}

struct words place(json_object *object)
{
	if (!member(object, "port"))
		return words("%s", string(object, "device"));
	return words("%s/%s", string(object, "device"), string(object, "port"));
}

/* The best name that an end has, or "" */
struct words host(json_object *end)
{
	const char *gid = string(end, "gid");

	if (member(end, "ip"))
		return words("%s", string(end, "ip"));
	if (!strncmp(gid, MAPPED_IPV4, strlen(MAPPED_IPV4)) && strchr(gid, '.'))
		return words("%s", gid + strlen(MAPPED_IPV4));
	if (!*gid && member(end, "lid"))
		return words("lid:%s", string(end, "lid"));
	return words("%s", gid);
}

struct words endpoint(json_object *end)
{
	struct words name = host(end);

	if (!member(end, "ip_port"))
		return *name.text ? name : words("-");
	return words(strchr(name.text, ':') ? "[%s]:%s" : "%s:%s", name.text,
		     string(end, "ip_port"));
}

/* Returns "" if it is not known. */
struct words service(json_object *object)
{
	if (member(object, "port_space"))
		return words("%s port %s", upper(string(object, "port_space")).text,
			     string(object, "service_port"));
	return member(object, "service_id") ? words("service %s", string(object, "service_id")) :
					      words("%s", "");
}

/* The process, or else the topmost module that is known, or "" */
struct words owner_name(json_object *object)
{
	if (member(object, "pid"))
		return words("%s/%s", string(object, "process"), string(object, "pid"));
	return words("%s", string(object, member(object, "process") ? "process" :
					  member(object, "consumer") ? "consumer" : "owner"));
}

const char *netns_name(json_object *object)
{
	return string(object, member(object, "netns_name") ? "netns_name" : "netns");
}

/* Prints @before and the owner in the words of the filters, or nothing if there is no owner. */
void print_owner(const char *before, json_object *object)
{
	if (!*owner_name(object).text)
		return;
	printf("%sowner %s", before, owner_name(object).text);
	if (member(object, "netns"))
		printf("  netns %s", netns_name(object));
	if (member(object, "cgroup"))
		printf("  cgroup %s", string(object, "cgroup"));
}

/* Returns "" if the connection waits for nothing. */
struct words awaited(json_object *connection)
{
	static const char *const ours[][2] = {
		{ "", "" },
		{ "window", "a slot in the window" },
		{ "old_drep", "its QPN's last DREP" },
		{ "handler", "our handler" },
		{ "consumer", "our consumer" },
		{ "timewait", "end of timewait" },
	};
	const char *name = string(connection, "waiting_for");

	for (size_t i = 0; i < ARRAY_SIZE(ours); i++)
		if (!strcmp(name, ours[i][0]))
			return words("%s", ours[i][1]);
	return member(connection, "retries_left") ? words("peer's %s", upper(name).text) :
						    words("%s", name);
}
