// SPDX-License-Identifier: GPL-2.0
/* The command line. */

#include <ctype.h>
#include <getopt.h>
#include <unistd.h>

#include "ibcm.h"
#include "peers.h"
#include "selftest.h"

struct options options = {
	.buffer_kib = 16384,
	.interval_us = US_PER_SECOND,
	.timeout_us = 2 * US_PER_SECOND,
};

enum keyword {
	DEV, STATE, PEER, LOCAL, PORT, SERVICE, CAUSE, ID, COUNT, BUFFER, WRITE, INTERVAL, TIMEOUT,
	BY, PROMETHEUS, DRY_RUN, MASK, QPN, OWNER, CONSUMER, PROCESS, PID, NETNS, CGROUP, SINCE,
	SERVE, KEYWORDS
};

#define TAKES(keyword)	(1U << (keyword))
#define SELECTION	(TAKES(DEV) | TAKES(PEER) | TAKES(LOCAL) | TAKES(PORT) | TAKES(SERVICE) | \
			 TAKES(ID) | TAKES(QPN) | TAKES(OWNER) | TAKES(CONSUMER) | TAKES(PROCESS) | \
			 TAKES(PID) | TAKES(NETNS) | TAKES(CGROUP))
#define FOLLOWING	(TAKES(COUNT) | TAKES(BUFFER))
/* For getopt, past all letters */
#define OPTION(keyword)	(0x100 + (keyword))

/* An abbreviation means the first that it fits, so new ones go last. */
static const struct command {
	const char *name;
	int (*run)(void);
	unsigned int keywords;
	unsigned int bare;	/* the keyword that may be left out */
} commands[] = {
	{ "list", run_list, SELECTION | TAKES(STATE) },
	{ "why", run_why, SELECTION | TAKES(CAUSE) | TAKES(SINCE) },
	{ "show", run_show, TAKES(ID), TAKES(ID) },
	{ "watch", run_watch, SELECTION | TAKES(STATE) | TAKES(CAUSE) | FOLLOWING },
	{ "capture", run_capture, TAKES(DEV) | TAKES(PEER) | TAKES(WRITE) | FOLLOWING },
	{ "stats", run_stats, TAKES(DEV) | TAKES(PROMETHEUS) },
	{ "status", run_status },
	{ "switch", run_switch },
	{ "ping", run_ping, TAKES(PEER) | TAKES(DEV) | TAKES(LOCAL) | TAKES(COUNT) |
			    TAKES(INTERVAL) | TAKES(TIMEOUT), TAKES(PEER) },
	{ "close", run_close, SELECTION | TAKES(STATE) | TAKES(DRY_RUN) },
	{ "peers", run_peers, TAKES(DEV) | TAKES(PEER) | TAKES(LOCAL) },
	{ "top", run_top, TAKES(DEV) | TAKES(PEER) | TAKES(LOCAL) | TAKES(COUNT) | TAKES(INTERVAL) },
	{ "times", run_times, TAKES(DEV) | TAKES(PEER) | TAKES(LOCAL) | TAKES(PORT) |
			      TAKES(SERVICE) | TAKES(BY) },
	{ "selftest", run_selftest, TAKES(PEER) | TAKES(DEV) | TAKES(LOCAL) | TAKES(PORT) |
				    TAKES(SERVE), TAKES(PEER) },
	{ "report", run_report, TAKES(WRITE) | TAKES(MASK) },
};

/* Each keyword is a long option too. */
static const struct option long_options[] = {
	[DEV] = { "dev", required_argument, NULL, OPTION(DEV) },
	[STATE] = { "state", required_argument, NULL, OPTION(STATE) },
	[PEER] = { "peer", required_argument, NULL, OPTION(PEER) },
	[LOCAL] = { "local", required_argument, NULL, OPTION(LOCAL) },
	[PORT] = { "port", required_argument, NULL, OPTION(PORT) },
	[SERVICE] = { "service", required_argument, NULL, OPTION(SERVICE) },
	[CAUSE] = { "cause", required_argument, NULL, OPTION(CAUSE) },
	[ID] = { "id", required_argument, NULL, OPTION(ID) },
	[COUNT] = { "count", required_argument, NULL, OPTION(COUNT) },
	[BUFFER] = { "buffer", required_argument, NULL, OPTION(BUFFER) },
	[WRITE] = { "write", required_argument, NULL, OPTION(WRITE) },
	[INTERVAL] = { "interval", required_argument, NULL, OPTION(INTERVAL) },
	[TIMEOUT] = { "timeout", required_argument, NULL, OPTION(TIMEOUT) },
	[BY] = { "by", required_argument, NULL, OPTION(BY) },
	[PROMETHEUS] = { "prometheus", no_argument, NULL, OPTION(PROMETHEUS) },
	[DRY_RUN] = { "dry-run", no_argument, NULL, OPTION(DRY_RUN) },
	[MASK] = { "mask", no_argument, NULL, OPTION(MASK) },
	[QPN] = { "qpn", required_argument, NULL, OPTION(QPN) },
	[OWNER] = { "owner", required_argument, NULL, OPTION(OWNER) },
	[CONSUMER] = { "consumer", required_argument, NULL, OPTION(CONSUMER) },
	[PROCESS] = { "process", required_argument, NULL, OPTION(PROCESS) },
	[PID] = { "pid", required_argument, NULL, OPTION(PID) },
	[NETNS] = { "netns", required_argument, NULL, OPTION(NETNS) },
	[CGROUP] = { "cgroup", required_argument, NULL, OPTION(CGROUP) },
	[SINCE] = { "since", required_argument, NULL, OPTION(SINCE) },
	[SERVE] = { "serve", no_argument, NULL, OPTION(SERVE) },
	{ "device", required_argument, NULL, OPTION(DEV) },
	{ "json", no_argument, NULL, 'j' },
	{ "pretty", no_argument, NULL, 'p' },
	{ "color", optional_argument, NULL, 'c' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{}
};

static const char *const usage[] = {
	"Usage: ibcm [OPTIONS] COMMAND [FILTER]...",
	"",
	"  list                 listeners and connections, and whose they are",
	"  why [since TIME]     recent failures, and what to check",
	"  show ID              one connection's messages, as a ladder",
	"  peers                round trip, repeats, failures and liveness of each peer, worst first",
	"  top                  the same, live; takes count N and interval SECONDS",
	"  times [by WHAT]      where the time of connecting goes, by service or by peer",
	"  watch                events as they happen; takes count N and buffer KIB",
	"  capture -w FILE      CM messages as a pcap file; takes those too",
	"  stats [prometheus]   counters and connect times of each port",
	"  ping ADDRESS         whether a CM answers there; takes -c N, -i SECONDS and -W SECONDS",
	"  close FILTER         disconnect connections; dry-run only lists them",
	"  selftest [PEER]      try the CM on this host's devices, or against a peer",
	"  selftest serve       be that peer, so that whole connections are tried",
	"  report [-w FILE]     one file for a bug report; mask hides the addresses",
	"  status               which ib_cm is loaded, which would be, and its settings",
	"  switch {ours|stock}  use that ib_cm from the next boot, and now if nothing needs RDMA",
	"",
	"FILTER   dev NAME[/PORT]   peer {HOST | IP[/BITS] | GID | GUID | LID}   local ADDRESS",
	"         port IP-PORT   service {tcp/PORT | ID}   id ID   qpn [OURS][>PEERS]   state STATE",
	"         cause CAUSE   owner OWNER   process NAME   pid PID   consumer MODULE",
	"         netns {NAME | INODE | host}   cgroup PATH[/...]",
	"OPTIONS  -j[son]   -p[retty]   -c[olor][={always|auto|never}]   -V[ersion]",
};

static unsigned int given;

static void __attribute__((noreturn)) exit_with_usage(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(usage); i++)
		puts(usage[i]);
	exit(EXIT_SUCCESS);
}

static void __attribute__((noreturn)) refuse(const char *problem, const char *word)
{
	errx(EXIT_USAGE, "%s '%s': try \"ibcm help\"", problem, words("%s", word).text);
}

static void parse_count(const char *text)
{
	options.count = parse_number("count", text, 1, UINT32_MAX);
}

static void parse_buffer(const char *text)
{
	options.buffer_kib = parse_number("buffer size in KiB", text, 16, 1 << 20);
}

static void parse_interval(const char *text)
{
	options.interval_us = parse_seconds("interval", text, 0.002, 3600);
}

/* After four seconds the CM itself would repeat the ping. */
static void parse_timeout(const char *text)
{
	options.timeout_us = parse_seconds("timeout", text, 0.002, 4);
}

static void parse_file(const char *text)
{
	options.file = text;
}

static void take(enum keyword keyword, const char *value)
{
	static void (*const parsers[KEYWORDS])(const char *text) = {
		[DEV] = parse_device, [STATE] = parse_state, [PEER] = parse_peer,
		[PORT] = parse_port, [SERVICE] = parse_service, [CAUSE] = parse_cause,
		[ID] = parse_id, [COUNT] = parse_count, [BUFFER] = parse_buffer,
		[WRITE] = parse_file, [LOCAL] = parse_local, [INTERVAL] = parse_interval,
		[TIMEOUT] = parse_timeout, [BY] = parse_grouping, [QPN] = parse_qpn,
		[OWNER] = parse_owner, [CONSUMER] = parse_consumer, [PROCESS] = parse_process,
		[PID] = parse_pid, [NETNS] = parse_netns, [CGROUP] = parse_cgroup,
		[SINCE] = parse_since,
	};

	if (given & TAKES(keyword))
		refuse("more than one", long_options[keyword].name);
	given |= TAKES(keyword);
	if (keyword == PROMETHEUS)
		options.prometheus = true;
	else if (keyword == DRY_RUN)
		options.dry_run = true;
	else if (keyword == MASK)
		options.mask = true;
	else if (keyword == SERVE)
		options.serve = true;
	else
		parsers[keyword](value);
}

static bool wants_colour(const char *when)
{
	const char *no_color = getenv("NO_COLOR");

	when += *when == '=';
	if (!strcmp(when, "auto"))
		return isatty(STDOUT_FILENO) && !(no_color && *no_color);
	if (strcmp(when, "always") && strcmp(when, "never"))
		refuse("no colour setting", when);
	return !strcmp(when, "always");
}

/* After "ping" the letters are those of ping(8). Returns what @word means there. */
static char *in_pings_words(char *word)
{
	static const char *const meanings[] = { "c--count", "i--interval", "W--timeout" };
	char *long_form;

	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		if (word[0] == '-' && word[1] == *meanings[i] && !isalpha((unsigned char)word[2]) &&
		    asprintf(&long_form, "%s%s%s", meanings[i] + 1, word[2] ? "=" : "", word + 2) > 0)
			return long_form;
	return word;
}

static void parse_options(int argc, char **argv)
{
	int option, first = 1;

	while (first < argc && *argv[first] == '-')
		first++;
	for (int i = first; i < argc && !strcmp(argv[first], "ping"); i++)
		argv[i] = in_pings_words(argv[i]);
	options.colour = wants_colour("auto");
	while ((option = getopt_long_only(argc, argv, ":jpc::w:hV", long_options, NULL)) > 0) {
		switch (option) {
		case 'j':
			options.json = true;
			break;
		case 'p':
			options.pretty = true;
			break;
		case 'c':
			options.colour = wants_colour(optarg ?: "always");
			break;
		case 'w':
			take(WRITE, optarg);
			break;
		case 'h':
			exit_with_usage();
		case 'V':
			puts("ibcm " VERSION);
			exit(EXIT_SUCCESS);
		case ':':
			refuse("no value after", argv[optind - 1]);
		case '?':
			refuse("unknown option", optopt > 0 && optopt < OPTION(0) ?
			       words("-%c", optopt).text : argv[optind - 1]);
		default:
			take(option - OPTION(0), optarg);
		}
	}
}

static const struct command *find_command(const char *word)
{
	if (!strcmp(word, "help"))
		exit_with_usage();
	for (size_t i = 0; *word && i < ARRAY_SIZE(commands); i++)
		if (!strncmp(commands[i].name, word, strlen(word)))
			return &commands[i];
	refuse("unknown command", word);
}

/* Returns the words that are left. */
static char **parse_module(char **rest)
{
	if (!*rest)
		errx(EXIT_USAGE, "switch to which? Give ours or stock");
	if (!strcmp(*rest, "help"))
		exit_with_usage();
	options.to_stock = !strcasecmp(*rest, "stock");
	if (!options.to_stock && strcasecmp(*rest, "ours"))
		errx(EXIT_USAGE, "no module '%s': give ours or stock", words("%s", *rest).text);
	return rest + 1;
}

static void parse_keywords(const struct command *command, char **rest)
{
	for (; *rest; rest++) {
		const struct option *option = long_options;

		while (option->val >= OPTION(0) && strcmp(option->name, *rest))
			option++;
		if (!strcmp(*rest, "help"))
			exit_with_usage();
		if (option->val < OPTION(0) && command->bare)
			take(ffs(command->bare) - 1, *rest);
		else if (option->val < OPTION(0))
			refuse("unknown word", *rest);
		else if (option->has_arg && !rest[1])
			refuse("no value after", *rest);
		else
			take(option->val - OPTION(0), option->has_arg ? *++rest : NULL);
	}
	for (enum keyword keyword = 0; keyword < KEYWORDS; keyword++)
		if (given & ~command->keywords & TAKES(keyword))
			refuse(words("%s takes no", command->name).text, long_options[keyword].name);
}

/* A command that calls a peer would ignore what only a filter can use. */
static void check_addresses(const struct command *command)
{
	const struct filter *filter = &options.filter;

	if (command->bare == TAKES(PEER) && (filter->peer_is_star || filter->local_is_star))
		refuse(words("%s takes no", command->name).text, "*");
	if (command->bare == TAKES(PEER) && (filter->local_lid || filter->local_guid))
		errx(EXIT_USAGE, "give local an IP address, or choose an InfiniBand port with dev");
}

int main(int argc, char **argv)
{
	const struct command *command = commands;
	int status;

	parse_options(argc, argv);
	if (argv[optind])
		command = find_command(argv[optind++]);
	parse_keywords(command, command->run == run_switch ? parse_module(argv + optind) :
							     argv + optind);
	/* A connection does not say by which interface it goes. */
	if ((options.filter.peer.scope || options.filter.local.scope) &&
	    command->run != run_ping && command->run != run_selftest)
		errx(EXIT_USAGE, "a filter takes no address with a scope: give \"dev NAME\"");
	options.has_filter = given & (SELECTION | TAKES(STATE));
	check_addresses(command);
	if (options.filter.device)
		resolve_device(command->run == run_why);
	status = command->run();
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "cannot write");
	return status;
}
