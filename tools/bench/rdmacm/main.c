// SPDX-License-Identifier: GPL-2.0
/* Loads that reach the CM through librdmacm. */
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "loop.h"
#include "meter.h"

/* Longer than the CM's own retries, whose error says more. */
#define RUN_LIMIT_SECONDS	300

static const char *client_address, *server_address;
static unsigned int total, batch;
static struct rdma_cm_id **ids;

static void open_both_ends(void)
{
	loop_open(client_address, server_address);
	loop_listen();
}

static void resolve_batch(void)
{
	loop_resolve(ids, batch);
	loop_wait(RESOLVED, batch);
}

static void connect_batch(void)
{
	loop_connect(ids, batch);
	loop_wait(ACCEPTED, batch);
}

static void close_batch(void)
{
	loop_disconnect(ids, batch);
	loop_wait(CLOSED, 2 * batch);
}

static void run_cycles(void)
{
	meter_start();
	for (unsigned int done = 0; done < total; done += batch) {
		resolve_batch();
		connect_batch();
		close_batch();
	}
	meter_stop();
	meter_report();
}

static void run_connects(void)
{
	resolve_batch();
	meter_start();
	connect_batch();
	meter_stop();
	meter_report();
	close_batch();
}

/* A child process, which reports each step of its work through a pipe. */
struct child {
	pid_t pid;
	int steps;
};

static void step_done(int steps)
{
	if (write(steps, "", 1) != 1)
		err(1, "write");
}

static void await_step(struct child child)
{
	char byte;

	if (read(child.steps, &byte, 1) != 1)
		errx(1, "a child process failed");
}

static struct child spawn(void (*work)(int steps))
{
	int ends[2];
	pid_t pid;

	if (pipe(ends))
		err(1, "pipe");
	pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		work(ends[1]);
		for (;;)
			pause();
	}
	close(ends[1]);
	return (struct child){ .pid = pid, .steps = ends[0] };
}

static void end_child(struct child child)
{
	if (kill(child.pid, SIGKILL) || waitpid(child.pid, NULL, 0) < 0)
		err(1, "ending a child process");
	close(child.steps);
}

static void serve(int steps)
{
	open_both_ends();
	step_done(steps);
	loop_wait(ACCEPTED, total);
	step_done(steps);
	loop_wait(CLOSED, total);
	step_done(steps);
}

static void hold_connections(int steps)
{
	loop_open(client_address, server_address);
	for (unsigned int done = 0; done < total; done += batch) {
		resolve_batch();
		loop_connect(ids, batch);
		loop_wait(CONNECTED, batch);
	}
	step_done(steps);
}

static void run_exit(void)
{
	struct child server, client;

	server = spawn(serve);
	await_step(server);
	client = spawn(hold_connections);
	await_step(client);
	await_step(server);

	meter_start();
	end_child(client);
	meter_stop();
	/* A quick exit does not count if the peer keeps a connection. */
	await_step(server);
	meter_report();
	end_child(server);
}

static void give_up(int number)
{
	static const char text[] = "timed out: an event never came\n";

	_exit(write(STDERR_FILENO, text, strlen(text)) < 0 ? 2 : 1);
}

int main(int argc, char **argv)
{
	void (*run)(void);

	if (argc != 7)
		errx(2, "usage: rdmacm-load LOAD CLIENT SERVER TOTAL BATCH RUNS");
	client_address = argv[2];
	server_address = argv[3];
	total = parse_count(argv[4]);
	batch = parse_count(argv[5]);
	if (total % batch)
		errx(2, "TOTAL must be a multiple of BATCH");
	ids = calloc(batch, sizeof(*ids));
	if (!ids)
		err(1, "calloc");

	if (!strcmp(argv[1], "cycles"))
		run = run_cycles;
	else if (!strcmp(argv[1], "connects") && total == batch)
		run = run_connects;
	else if (!strcmp(argv[1], "exit"))
		run = run_exit;
	else
		errx(2, "LOAD is cycles, connects (in one batch) or exit");
	/* librdmacm's state does not survive a fork. */
	if (run != run_exit)
		open_both_ends();

	signal(SIGALRM, give_up);
	for (unsigned int runs = parse_count(argv[6]); runs; runs--) {
		alarm(RUN_LIMIT_SECONDS);
		run();
	}
	return 0;
}
