// SPDX-License-Identifier: GPL-2.0
/*
 * Plays the scenarios on its standard input, each ended by an empty line. For
 * each it prints the results, then the kernel's complaints, then "done".
 */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#include "player.h"

/* No scenario takes this many seconds of the guest's time. */
#define HUNG_AFTER	3000

static char *read_script(void)
{
	static char script[1 << 18];
	size_t used = 0;

	while (fgets(script + used, sizeof(script) - used, stdin)) {
		if (script[used] == '\n')
			return used ? script : NULL;
		used += strlen(script + used);
		if (used == sizeof(script) - 1)
			errx(1, "the scenario is too long");
	}
	return NULL;
}

static void print_complaints(int kmsg)
{
	char record[8192];
	ssize_t length;

	while ((length = read(kmsg, record, sizeof(record) - 1)) > 0 || errno == EPIPE) {
		if (length < 0) {
			puts("log some of the log is lost");
			continue;
		}
		record[length] = 0;
		*strchrnul(record, '\n') = 0;
		if (LOG_PRI(atoi(record)) <= LOG_WARNING)
			printf("log %s\n", strchr(record, ';') + 1);
	}
}

/* In a child, so that each starts afresh and a hang can be reported. */
static void supervise(char *script)
{
	const struct timespec patience = { .tv_sec = HUNG_AFTER };
	sigset_t child;
	int status;
	pid_t pid;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (!pid) {
		sigprocmask(SIG_UNBLOCK, &child, NULL);
		play(script);
		fflush(stdout);
		_exit(0);
	}
	if (sigtimedwait(&child, NULL, &patience) < 0)
		puts("log the scenario hangs");
	else if (waitpid(pid, &status, 0) < 0 || status)
		puts("the player failed");
}

int main(void)
{
	int kmsg = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);
	char *script;

	if (kmsg < 0 || lseek(kmsg, 0, SEEK_END) < 0)
		err(1, "/dev/kmsg");
	/* Counted time leaps ahead while a page is read from the disk. */
	if (mlockall(MCL_CURRENT))
		err(1, "mlockall");
	setvbuf(stdout, NULL, _IOFBF, 0);
	for (;;) {
		puts("done");
		fflush(stdout);
		script = read_script();
		if (!script)
			return 0;
		supervise(script);
		print_complaints(kmsg);
	}
}
