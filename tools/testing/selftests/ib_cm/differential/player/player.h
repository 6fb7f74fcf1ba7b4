/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PLAYER_H
#define PLAYER_H

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define NEVER			(-1L)
#define MILLION			1000000L

/*
 * One end of one connection. Times are in microseconds since the scenario's
 * start, and 0 for what has not happened.
 */
struct end {
	int client;	/* the job that connects */
	int number;	/* among that job's connections */
	long began;	/* the connect call, or the request's event */
	long up;
	long down;	/* the news of a failure or of the close */
	long gone;	/* its id was destroyed */
	int event;	/* what brought it down; -1 is a call that failed */
	int status;

	unsigned int id;
	bool closing;
};

/* A process with its own rdma_cm file. All of this is in shared memory. */
struct job {
	char name[16];
	int index;
	bool serves;

	struct in_addr from, to;
	long port, source_port, tos, backlog;
	long count, parallel, peers, qpn;
	long answer_us, close_us, reject;
	long poll_us, cpu;

	/* The player writes these. */
	pid_t pid;
	long exited;
	/* Connections of the jobs below this index are to be closed. */
	int close_below;
	long *awaited, wanted;

	/* The job writes these. */
	long listening, answered, closed;
	int nr_ends, max_ends;
	struct end *ends;
};

/* A step returns a value, or a negative error number. */
struct step {
	const char *name;
	int min_words;
	long (*run)(char **words);
};

/* steps.c */
long now(void);
struct timespec span(long us);
long number(const char *word);
struct in_addr address(const char *word);
void take_priority(bool take);
void play(char *script);

/* network.c, jobs.c */
extern const struct step network_steps[], job_steps[];
void jobs_init(void);
void jobs_print(void);

/* job.c */
void job_run(struct job *job);

#endif
