// SPDX-License-Identifier: GPL-2.0
/* Loads that reach the CM through librdmacm. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "loop.h"
#include "meter.h"
#include "server.h"

/* Longer than the CM's own retries in every phase, whose errors say more. */
#define RUN_LIMIT_SECONDS	900
#define IDLE_MINUTES		5
#define PROBES_PER_HOST		4

static const char *client_address, *server_address;
static unsigned int total, batch, gap_us;
static struct end *clients;

static struct answer ask(enum request request)
{
	server_request(request);
	return server_answer();
}

static void start_phase(void)
{
	meter_start();
	loop_start_tally();
	ask(START_TALLY);
}

static void resolve(struct end *first, unsigned int count)
{
	loop_resolve(first, count);
	loop_wait(RESOLVING);
}

static void connect_clients(struct end *first, unsigned int count)
{
	loop_connect(first, count);
	loop_wait(CONNECTING);
}

static void disconnect_clients(struct end *first, unsigned int count)
{
	loop_disconnect(first, count);
	loop_wait(DISCONNECTING);
}

static void run_cycles(void)
{
	start_phase();
	for (unsigned int done = 0; done < total; done += batch) {
		resolve(clients, batch);
		connect_clients(clients, batch);
		ask(AWAIT_ESTABLISHED);
		disconnect_clients(clients, batch);
		ask(AWAIT_CLOSED);
	}
	meter_stop();
	meter_report("cycle", total);
	meter_figure("cycle", "failed", total - loop_tally.established +
		     loop_tally.unanswered + loop_tally.kept);
}

static struct tally finish_phase(const char *phase, enum request awaited)
{
	struct tally tally = ask(awaited).tally;

	meter_stop();
	meter_report(phase, total);
	meter_figure(phase, "remote_packets", ask(JUST_ANSWER).packets);
	return tally;
}

/* They begin at a steady pace, whether or not earlier ones have finished. */
static void connect_at_intervals(void)
{
	long long start = meter_clock_ns();

	for (unsigned int i = 0; i < total; i++) {
		loop_wait_until(start + i * 1000LL * gap_us);
		loop_connect(clients + i, 1);
	}
	loop_wait(CONNECTING);
}

static void time_connects(void)
{
	struct latency latency;
	struct tally server;

	resolve(clients, total);
	start_phase();
	if (gap_us)
		connect_at_intervals();
	else
		connect_clients(clients, total);
	server = finish_phase("connect", AWAIT_ESTABLISHED);
	meter_figure("connect", "stalled", server.stalled);
	meter_figure("connect", "failed", total - server.established);
	latency = ask(SUM_UP).latency;
	meter_figure("connect", "mean_ns", latency.mean_ns);
	meter_figure("connect", "median_ns", latency.median_ns);
	meter_figure("connect", "p99_ns", latency.p99_ns);
	meter_figure("connect", "worst_ns", latency.worst_ns);
}

/* Only the connects are at once, and timed. */
static void run_connects(void)
{
	time_connects();
	for (unsigned int done = 0; done < total; done += batch)
		disconnect_clients(clients + done, batch);
	ask(AWAIT_CLOSED);
}

/* Each is timed from the making of its id until both ends have it. */
static void run_whole_connects(void)
{
	struct tally server;

	loop_has_qps = true;
	ask(USE_QPS);
	start_phase();
	for (unsigned int done = 0; done < total; done += batch) {
		resolve(clients + done, batch);
		connect_clients(clients + done, batch);
	}
	server = ask(AWAIT_ESTABLISHED).tally;
	meter_stop();
	meter_report("connect", total);
	meter_figure("connect", "failed", total - server.established);
	disconnect_clients(clients, total);
	ask(AWAIT_CLOSED);
}

/* Both ends of each connection probe, and the figures are for one end and one minute. */
static void run_idle(void)
{
	resolve(clients, total);
	ask(START_TALLY);
	connect_clients(clients, total);
	ask(AWAIT_ESTABLISHED);
	meter_start();
	sleep(IDLE_MINUTES * 60 - meter_quiet_seconds);
	meter_stop();
	meter_report("idle", 2 * total * IDLE_MINUTES);
	disconnect_clients(clients, total);
	ask(AWAIT_CLOSED);
}

static void run_storm(void)
{
	struct tally server;

	time_connects();
	start_phase();
	disconnect_clients(clients, total);
	server = finish_phase("disconnect", AWAIT_CLOSED);
	meter_figure("disconnect", "failed", loop_tally.unanswered);
	meter_figure("disconnect", "kept", server.kept);
}

/* Return a process that has made the connections. */
static pid_t spawn_holder(void)
{
	int fd;
	pid_t pid = fork_with_socket(&fd);
	char byte = 0;

	if (pid) {
		if (read(fd, &byte, 1) != 1)
			errx(1, "the client failed");
		close(fd);
		return pid;
	}
	loop_open_client(client_address, server_address);
	for (unsigned int done = 0; done < total; done += batch) {
		resolve(clients + done, batch);
		connect_clients(clients + done, batch);
	}
	must(write(fd, &byte, 1) != 1);
	for (;;)
		pause();
}

static void run_exit(void)
{
	pid_t holder, server = server_open_child(server_address);
	struct tally tally;

	ask(START_TALLY);
	holder = spawn_holder();
	ask(AWAIT_ESTABLISHED);

	meter_start();
	server_request(AWAIT_CLOSED);
	kill_child(holder);
	meter_stop();
	tally = server_answer().tally;
	meter_report("exit", total);
	meter_figure("exit", "failed", total - tally.established);
	meter_figure("exit", "kept", tally.kept);
	kill_child(server);
}

static void open_both_ends(void)
{
	loop_open_client(client_address, server_address);
	server_open_here(server_address);
}

static void open_client_end(void)
{
	loop_open_client(client_address, server_address);
	server_open_remote(server_address);
}

static const struct load {
	const char *name;
	void (*open)(void);
	void (*run)(void);
} loads[] = {
	{ "cycles", open_both_ends, run_cycles },
	{ "connects", open_both_ends, run_connects },
	{ "whole-connects", open_client_end, run_whole_connects },
	{ "storm", open_both_ends, run_storm },
	{ "idle", open_both_ends, run_idle },
	{ "remote-connects", open_client_end, run_connects },
	{ "remote-storm", open_client_end, run_storm },
	/* librdmacm's state does not survive a fork. */
	{ "exit", NULL, run_exit },
	{}
};

static const struct load *find_load(const char *name)
{
	for (const struct load *load = loads; load->name; load++)
		if (!strcmp(load->name, name))
			return load;
	errx(2, "LOAD is cycles, connects, whole-connects, storm, idle, remote-connects, remote-storm or exit");
}

static void give_up(int number)
{
	static const char text[] = "timed out: an event never came\n";

	_exit(write(STDERR_FILENO, text, strlen(text)) < 0 ? 2 : 1);
}

int main(int argc, char **argv)
{
	const struct load *load;

	if (argc == 3 && !strcmp(argv[1], "serve")) {
		server_serve_remote(argv[2]);
		return 0;
	}
	if (argc != 10)
		errx(2, "usage: rdmacm-load LOAD CLIENT SERVER TOTAL BATCH RUNS QUIET HOSTS GAP_US\n"
		     "or: rdmacm-load serve SERVER");
	load = find_load(argv[1]);
	client_address = argv[2];
	server_address = argv[3];
	total = parse_count(argv[4]);
	batch = parse_count(argv[5]);
	meter_quiet_seconds = parse_count(argv[7]);
	loop_hosts = parse_count(argv[8]);
	/* Among many peers, some are being probed at any time. */
	meter_quiet_packets = (loop_hosts - 1) * PROBES_PER_HOST;
	gap_us = strcmp(argv[9], "0") ? parse_count(argv[9]) : 0;
	if (total % batch)
		errx(2, "TOTAL must be a multiple of BATCH");
	clients = calloc(total, sizeof(*clients));
	if (!clients)
		err(1, "calloc");

	if (load->open)
		load->open();
	signal(SIGALRM, give_up);
	for (unsigned int runs = parse_count(argv[6]); runs; runs--) {
		alarm(RUN_LIMIT_SECONDS);
		load->run();
		meter_end_run();
	}
	return 0;
}
