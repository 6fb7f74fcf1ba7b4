// SPDX-License-Identifier: GPL-2.0
/* The daemon's options, its socket, and a process for each client. */

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "daemon.h"

#define EXIT_USAGE	2

struct options options = {
	.max_clients = 256,
	.max_handles = 1024,
	.timeout_s = 10,
	.hello = { .is.type = HELLO, .oldest = IBCM_PROXY_OLDEST, .newest = IBCM_PROXY_NEWEST },
};

static const char usage[] =
	"Usage: ibcm-proxyd [OPTION]...\n"
	"  --socket PATH      listen there, if systemd passes no socket (" IBCM_PROXY_SOCKET ")\n"
	"  --allow-port PORT  let clients bind this port below 1024; may be repeated\n"
	"  --max-clients N    (256)\n"
	"  --max-handles N    connections and listeners of one client (1024)\n"
	"  --timeout SECONDS  for a client to say hello, or to take an event (10)\n"
	"  --oldest VERSION, --newest VERSION  of the protocol (1, 2)\n"
	"  --help, --version\n";

static unsigned int in_range(const char *option, unsigned int least, unsigned int most)
{
	unsigned long value = strtoul(optarg, NULL, 10);

	if (optarg[strspn(optarg, "0123456789")] || value < least || value > most)
		errx(EXIT_USAGE, "--%s takes a number from %u to %u", option, least, most);
	return value;
}

static const char *parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "socket", 1, NULL, 's' }, { "allow-port", 1, NULL, 'p' },
		{ "max-clients", 1, NULL, 'c' }, { "max-handles", 1, NULL, 'm' },
		{ "timeout", 1, NULL, 't' }, { "oldest", 1, NULL, 'o' }, { "newest", 1, NULL, 'n' },
		{ "help", 0, NULL, 'h' }, { "version", 0, NULL, 'V' }, {}
	};
	const char *path = IBCM_PROXY_SOCKET;
	int key, index = 0;

	while ((key = getopt_long(argc, argv, "", known, &index)) != -1) {
		const char *name = known[index].name;

		if (key == 's')
			path = optarg;
		else if (key == 'p')
			options.allowed_ports[in_range(name, 1, IPPORT_RESERVED - 1)] = true;
		else if (key == 'c')
			options.max_clients = in_range(name, 1, 65536);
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
	return path;
}

/* Left by a daemon that was killed */
static bool is_abandoned(int fd, const struct sockaddr_un *address)
{
	struct stat file;

	return !lstat(address->sun_path, &file) && S_ISSOCK(file.st_mode) &&
	       connect(fd, (const struct sockaddr *)address, sizeof(*address)) &&
	       errno == ECONNREFUSED;
}

static int open_socket(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd;

	if (sd_listen_fds(true) > 0) {
		if (sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_SEQPACKET, true, NULL, 0) <= 0)
			errx(EXIT_FAILURE, "the socket unit needs ListenSequentialPacket=");
		return SD_LISTEN_FDS_START;
	}
	if (!*path || strlen(path) >= sizeof(address.sun_path))
		errx(EXIT_USAGE, "--socket takes a path of 1 to %zu bytes",
		     sizeof(address.sun_path) - 1);
	memcpy(address.sun_path, path, strlen(path));
	fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	if (is_abandoned(fd, &address))
		unlink(path);
	/* For its owner and group, until they decide otherwise */
	umask(0117);
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) || listen(fd, SOMAXCONN))
		err(EXIT_FAILURE, "%s", make_printable(address.sun_path));
	return fd;
}

/* So that the process of a client that has gone is reaped at once */
static void interrupt_accept(int signal)
{
}

int main(int argc, char **argv)
{
	int listener = open_socket(parse_options(argc, argv));
	unsigned int clients = 0;
	pid_t self = getpid();

	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = interrupt_accept }, NULL);
	for (;;) {
		int fd = accept(listener, NULL, NULL);
		pid_t child;

		if (fd < 0 && errno != EINTR && errno != ECONNABORTED)
			err(EXIT_FAILURE, "accept");
		while (waitpid(-1, NULL, WNOHANG) > 0)
			clients--;
		if (fd < 0)
			continue;

		child = clients < options.max_clients ? fork() : -1;
		if (!child) {
			/* Clients must not be left waiting for a daemon that has died. */
			if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != self)
				_exit(EXIT_FAILURE);
			close(listener);
			session_run(fd);
		}
		if (child < 0)
			session_turn_away(fd, EUSERS, "the daemon has as many clients as it may");
		else
			clients++;
		close(fd);
	}
}
