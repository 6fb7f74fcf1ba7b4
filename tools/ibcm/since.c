// SPDX-License-Identifier: GPL-2.0
/* The value of "since": how long ago, or a time of day, also as ibcm prints them. */

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "ibcm.h"

#define DAY	(24 * 3600)

/* Returns the seconds in the first @size letters of @name, or 0. */
static double unit_named(const char *name, size_t size)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = {
		{ "seconds", 1 }, { "secs", 1 }, { "minutes", 60 }, { "mins", 60 }, { "hours", 3600 },
		{ "days", DAY }, { "weeks", 7 * DAY }, { "ms", 1e-3 }, { "us", 1e-6 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (!strncasecmp(units[i].name, name, size))
			return units[i].seconds;
	return 0;
}

/* As in "90", "1,5h", "1m30s" or "10 minutes ago" */
static bool read_span(const char *text, double *seconds)
{
	struct words copy = words("%s", text);
	char *at = copy.text, *end;

	for (char *comma = at; (comma = strchr(comma, ','));)
		*comma = '.';
	for (*seconds = 0; isdigit(*at);) {
		double count = strtod(at, &end), unit;
		size_t letters = 0;

		if (end != at + strspn(at, "0123456789."))
			return false;
		end += strspn(end, " ");
		while (isalpha(end[letters]))
			letters++;
		unit = unit_named(end, letters);
		/* "1h30" would not mean what it seems to. */
		if (!unit || (!letters && (at != copy.text || *end)))
			return false;
		*seconds += count * unit;
		at = end + letters + strspn(end + letters, " ");
	}
	return at != copy.text && (!*at || !strcasecmp(at, "ago"));
}

/* A time that lacks its year or its day is the latest such that has passed. */
static bool read_clock(const char *text, time_t now, double *when)
{
	static const char *const formats[] = {
		"%F %T", "%FT%T", "%F %R", "%FT%R", "%F", "%b %d %T", "%b %d %R", "%T", "%R",
	};

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct tm today = *localtime(&now);
		struct tm time = { .tm_year = today.tm_year, .tm_mon = today.tm_mon,
				   .tm_mday = today.tm_mday, .tm_isdst = -1 }, copy;
		const char *rest = strptime(text, formats[i], &time);

		if (!rest || (*rest && (*rest != '.' || rest[1 + strspn(rest + 1, "0123456789")])))
			continue;
		/* mktime() would take February 31 for a day in March, and 26 for a year. */
		copy = time;
		if (mktime(&copy) < 0 || copy.tm_mday != time.tm_mday)
			return false;
		if (mktime(&copy) > now && formats[i][1] != 'F') {
			time.tm_year -= formats[i][1] == 'b';
			time.tm_mday -= formats[i][1] != 'b';
		}
		*when = mktime(&time) + strtod(rest, NULL);
		return true;
	}
	return false;
}

void parse_since(const char *text)
{
	struct timespec now;
	double span, when;

	clock_gettime(CLOCK_REALTIME, &now);
	if (read_span(text, &span))
		when = now.tv_sec + now.tv_nsec / 1e9 - span;
	else if (!read_clock(text, now.tv_sec, &when))
		errx(EXIT_USAGE,
		     "'%s' is no time: give one such as 10m, 1h30m, 14:05 or \"2026-12-31 14:05\"",
		     words("%s", text).text);
	options.filter.since_us = when > 0 ? when * US_PER_SECOND : 0;
}
