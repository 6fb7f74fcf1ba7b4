// SPDX-License-Identifier: GPL-2.0
/* The main process has the socket, and starts a process for each client. */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "daemon.h"

struct client client;
int state_folder;

static _Atomic bool wants_reload;

/* Left by a daemon that was killed */
static bool is_abandoned(int fd, const struct sockaddr_un *address)
{
	struct stat file;

	return !lstat(address->sun_path, &file) && S_ISSOCK(file.st_mode) &&
	       connect(fd, (const struct sockaddr *)address, sizeof(*address)) &&
	       errno == ECONNREFUSED;
}

/* A sandbox that has mounted the folder then finds each new socket. The socket unit does this too. */
static void link_into_folder(void)
{
	mkdir(IBCM_PROXY_FOLDER, 0755);
	unlink(IBCM_PROXY_SANDBOX_SOCKET);
	if (link(IBCM_PROXY_SOCKET, IBCM_PROXY_SANDBOX_SOCKET))
		warn(IBCM_PROXY_SANDBOX_SOCKET);
}

static int open_socket(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	memcpy(address.sun_path, options.socket, strlen(options.socket));
	if (is_abandoned(fd, &address))
		unlink(options.socket);
	/* For its owner and group, until they decide otherwise */
	umask(0117);
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) || listen(fd, SOMAXCONN))
		err(EXIT_FAILURE, "%s", make_printable(address.sun_path));
	umask(022);
	if (!strcmp(options.socket, IBCM_PROXY_SOCKET))
		link_into_folder();
	return fd;
}

static int passed_socket(void)
{
	if (sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_SEQPACKET, true, NULL, 0) <= 0)
		errx(EXIT_FAILURE, "the socket unit needs ListenSequentialPacket=");
	return SD_LISTEN_FDS_START;
}

/* Whoever else could write there could change the rules. */
static void open_state_folder(bool is_activated)
{
	const char *given = is_activated ? getenv("RUNTIME_DIRECTORY") : NULL;
	char path[PATH_MAX];
	struct stat folder;

	snprintf(path, sizeof(path), given ? "%s" : "%s.state", given ?: options.socket);
	mkdir(path, 0700);
	state_folder = open(path, O_DIRECTORY | O_NOFOLLOW);
	if (state_folder < 0 || fstat(state_folder, &folder))
		err(EXIT_FAILURE, "%s", make_printable(path));
	if (folder.st_uid != geteuid() || folder.st_mode & 0022)
		errx(EXIT_FAILURE, "%s must be this user's alone", make_printable(path));
}

static bool identify_client(void)
{
	static gid_t groups[1 + NGROUPS_MAX];
	socklen_t size = sizeof(groups) - sizeof(*groups);
	struct ucred peer;

	if (getsockopt(client.socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) ||
	    getsockopt(client.socket, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &size))
		return false;
	groups[0] = peer.gid;
	client = (struct client){
		client.socket, peer.pid, peer.uid, 1 + size / sizeof(*groups), groups
	};
	return true;
}

static void start_session(int listener)
{
	const char *why_not = seat_take();

	if (!why_not) {
		pid_t child = fork();

		if (!child) {
			close(listener);
			atexit(seat_leave);
			session_run();
		}
		if (child < 0) {
			seat_leave();
			why_not = "the daemon cannot start a process";
		}
	}
	seat_forget();
	if (why_not) {
		warnx("process %d of user %u is turned away: %s", client.pid, client.uid, why_not);
		session_turn_away(EUSERS, why_not);
	}
}

static void ask_for_reload(int signal)
{
	wants_reload = true;
}

/* SIGHUP stays blocked in the clients' processes. Returns the mask to wait with. */
static sigset_t set_up_process(void)
{
	struct rlimit files;
	sigset_t hangup, open;

	sigemptyset(&open);
	sigemptyset(&hangup);
	sigaddset(&hangup, SIGHUP);
	sigprocmask(SIG_BLOCK, &hangup, NULL);
	signal(SIGHUP, ask_for_reload);
	signal(SIGCHLD, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	/* A handle of a client is up to three files here. */
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	return open;
}

/* Under systemd a daemon that kept failing would cost the sandboxes their socket. */
static int start(void)
{
	bool is_activated = sd_listen_fds(true) > 0;
	int listener = is_activated ? passed_socket() : open_socket();

	open_state_folder(is_activated);
	seats_init();
	if (!policy_update() && !(is_activated && policy_refuse_all()))
		exit(EXIT_FAILURE);
	sd_notify(true, "READY=1");
	return listener;
}

int main(int argc, char **argv)
{
	sigset_t waiting;
	int listener;

	/* Many processes log at once, and a line must stay whole. */
	setlinebuf(stderr);
	parse_options(argc, argv);
	if (options.only_checks)
		return !policy_check();
	waiting = set_up_process();
	listener = start();
	for (;;) {
		int ready = ppoll(&(struct pollfd){ listener, POLLIN }, 1, NULL, &waiting);

		/* The signal is not taken while a client is waiting, and it must come first. */
		if (ready > 0)
			ppoll(NULL, 0, &(struct timespec){}, &waiting);
		if (wants_reload && !policy_update())
			policy_refuse_all();
		wants_reload = false;
		if (ready <= 0)
			continue;
		client.socket = accept(listener, NULL, NULL);
		if (client.socket < 0 && errno != ECONNABORTED)
			err(EXIT_FAILURE, "accept");
		if (client.socket >= 0 && identify_client())
			start_session(listener);
		close(client.socket);
	}
}
