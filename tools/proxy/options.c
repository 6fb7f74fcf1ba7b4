// SPDX-License-Identifier: GPL-2.0
/* The daemon's command line. */

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "daemon.h"

#define EXIT_USAGE	2
#define USERS_SHARE	4

struct options options = {
	.socket = IBCM_PROXY_SOCKET,
	.max_clients = 1024,
	.max_handles = 1024,
	.timeout_s = 10,
	.hello = { .is.type = HELLO, .oldest = IBCM_PROXY_OLDEST, .newest = IBCM_PROXY_NEWEST },
};

static const char usage[] =
	"Usage: ibcm-proxyd [OPTION]...\n"
	"  --socket PATH         listen there, if systemd passes no socket (" IBCM_PROXY_SOCKET ")\n"
	"  --policy FILE         who may do what (" DEFAULT_POLICY "); SIGHUP reads it again\n"
	"  --check               only report that file's mistakes\n"
	"  --allow-port PORT     let clients bind this port below 1024; may be repeated\n"
	"  --max-clients N       (1024)\n"
	"  --max-user-clients N  of one user (a quarter of those)\n"
	"  --max-handles N       connections, listeners and channels of one client (1024)\n"
	"  --timeout SECONDS     for a client to say hello, or to take an event (10)\n"
	"  --oldest VERSION, --newest VERSION  of the protocol (1, 3)\n"
	"  --help, --version\n";

static unsigned int in_range(const char *option, unsigned int least, unsigned int most)
{
	unsigned long value = strtoul(optarg, NULL, 10);

	if (optarg[strspn(optarg, "0123456789")] || value < least || value > most)
		errx(EXIT_USAGE, "--%s takes a number from %u to %u", option, least, most);
	return value;
}

void parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "socket", 1, NULL, 's' }, { "allow-port", 1, NULL, 'p' },
		{ "max-clients", 1, NULL, 'c' }, { "max-handles", 1, NULL, 'm' },
		{ "timeout", 1, NULL, 't' }, { "oldest", 1, NULL, 'o' }, { "newest", 1, NULL, 'n' },
		{ "policy", 1, NULL, 'P' }, { "check", 0, NULL, 'C' },
		{ "max-user-clients", 1, NULL, 'u' },
		{ "help", 0, NULL, 'h' }, { "version", 0, NULL, 'V' }, {}
	};
	const size_t longest = sizeof(((struct sockaddr_un *)0)->sun_path) - 1;
	int key, index = 0;

	while ((key = getopt_long(argc, argv, "", known, &index)) != -1) {
		const char *name = known[index].name;

		if (key == 's')
			options.socket = optarg;
		else if (key == 'P')
			options.policy = optarg;
		else if (key == 'C')
			options.only_checks = true;
		else if (key == 'u')
			options.max_user_clients = in_range(name, 1, MOST_CLIENTS);
		else if (key == 'p')
			options.allowed_ports[in_range(name, 1, IPPORT_RESERVED - 1)] = true;
		else if (key == 'c')
			options.max_clients = in_range(name, 1, MOST_CLIENTS);
		else if (key == 'm')
			options.max_handles = in_range(name, 1, 1048576);
		else if (key == 't')
			options.timeout_s = in_range(name, 1, 3600);
		else if (key == 'o')
			options.hello.oldest = in_range(name, IBCM_PROXY_OLDEST, IBCM_PROXY_NEWEST);
		else if (key == 'n')
			options.hello.newest = in_range(name, IBCM_PROXY_OLDEST, IBCM_PROXY_NEWEST);
		else if (key == 'h' || key == 'V')
			exit(fputs(key == 'h' ? usage : "ibcm-proxyd " VERSION "\n", stdout) < 0);
		else
			errx(EXIT_USAGE, "see --help");
	}
	if (optind < argc)
		errx(EXIT_USAGE, "it takes only options: see --help");
	if (options.hello.oldest > options.hello.newest)
		errx(EXIT_USAGE, "--oldest is above --newest");
	if (!*options.socket || strlen(options.socket) > longest)
		errx(EXIT_USAGE, "--socket takes a path of 1 to %zu bytes", longest);
	if (!options.max_user_clients)
		options.max_user_clients = (options.max_clients + USERS_SHARE - 1) / USERS_SHARE;
}
