// SPDX-License-Identifier: GPL-2.0
/* The steps that start, steer and kill jobs. */

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "player.h"

#define MAX_JOBS	64
#define MAX_ACCEPTS	65536

#define OPTION(name)	{ #name, offsetof(struct job, name) }

static const struct {
	const char *name;
	size_t offset;
} options[] = {
	OPTION(port), OPTION(source_port), OPTION(tos), OPTION(backlog),
	OPTION(count), OPTION(parallel), OPTION(peers), OPTION(qpn),
	OPTION(answer_us), OPTION(close_us), OPTION(reject),
	OPTION(poll_us), OPTION(cpu),
};

static struct job *jobs;
static int nr_jobs;

static void *shared(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

static struct job *find(const char *name)
{
	for (int i = 0; i < nr_jobs; i++)
		if (!strcmp(jobs[i].name, name))
			return &jobs[i];
	errx(1, "no job '%s'", name);
}

static void note_exits(int signal)
{
	int status, saved = errno;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		/* The job has said why. */
		if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
			_exit(1);
		for (int i = 0; i < nr_jobs; i++)
			if (jobs[i].pid == pid)
				jobs[i].exited = now();
	}
	errno = saved;
}

static void wake_up(int signal)
{
}

void jobs_init(void)
{
	struct sigaction action = { .sa_handler = note_exits, .sa_flags = SA_RESTART };
	sigset_t blocked;

	jobs = shared(MAX_JOBS * sizeof(*jobs));
	sigaction(SIGCHLD, &action, NULL);
	action.sa_handler = wake_up;
	sigaction(SIGUSR1, &action, NULL);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
}

static long wait_for(struct job *job, long *counter, long wanted, long patience)
{
	long left, deadline = now() + patience;
	struct timespec timeout;
	sigset_t none, all, before;

	sigemptyset(&none);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	job->awaited = counter;
	__atomic_store_n(&job->wanted, wanted, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(counter, __ATOMIC_SEQ_CST) < wanted &&
	       (left = deadline - now()) > 0) {
		timeout = span(left);
		ppoll(NULL, 0, &timeout, &none);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	return *counter < wanted ? -ETIMEDOUT : 0;
}

static void set_option(struct job *job, char *word)
{
	const char *name = strsep(&word, "=");

	for (size_t i = 0; word && i < ARRAY_SIZE(options); i++) {
		if (!strcmp(options[i].name, name)) {
			*(long *)((char *)job + options[i].offset) = number(word);
			return;
		}
	}
	errx(1, "no option '%s'", name);
}

static struct job *new_job(const char *name, char **words)
{
	struct job *job = &jobs[nr_jobs];

	if (nr_jobs == MAX_JOBS)
		errx(1, "too many jobs");
	*job = (struct job){
		.index = nr_jobs++, .count = 1, .parallel = __LONG_MAX__, .peers = 1,
	};
	snprintf(job->name, sizeof(job->name), "%s", name);
	while (*words)
		set_option(job, *words++);
	return job;
}

static void start(struct job *job, int max_ends)
{
	pid_t pid;

	job->max_ends = max_ends;
	job->ends = shared(max_ends * sizeof(*job->ends));
	pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (!pid)
		job_run(job);
	job->pid = pid;
}

/* server NAME OPTION=VALUE...: returns once it listens. */
static long server(char **words)
{
	struct job *job = new_job(words[0], words + 1);

	job->serves = true;
	start(job, MAX_ACCEPTS);
	return wait_for(job, &job->listening, 1, 600 * MILLION);
}

/* client NAME FROM TO OPTION=VALUE... */
static long client(char **words)
{
	struct job *job = new_job(words[0], words + 3);

	job->from = address(words[1]);
	job->to = address(words[2]);
	start(job, job->count);
	return 0;
}

static long tell(struct job *job, int signal)
{
	return !job->exited && kill(job->pid, signal) ? -errno : 0;
}

/* disconnect JOB: also those connections of today's clients that come up later */
static long disconnect(char **words)
{
	struct job *job = find(words[0]);

	job->close_below = nr_jobs;
	return tell(job, SIGUSR1);
}

/* kill JOB */
static long kill_job(char **words)
{
	return tell(find(words[0]), SIGKILL);
}

/* await JOB answered|closed|exited COUNT MICROSECONDS */
static long await(char **words)
{
	struct job *job = find(words[0]);
	long *counter = !strcmp(words[1], "answered") ? &job->answered :
			!strcmp(words[1], "closed") ? &job->closed :
			!strcmp(words[1], "exited") ? &job->exited : NULL;

	if (!counter)
		errx(1, "cannot wait for '%s'", words[1]);
	return wait_for(job, counter, number(words[2]), number(words[3]));
}

void jobs_print(void)
{
	for (const struct job *job = jobs; job < jobs + nr_jobs; job++) {
		printf("job %s %ld\n", job->name, job->exited);
		for (const struct end *end = job->ends; end < job->ends + job->nr_ends; end++)
			printf("end %s %d %ld %ld %ld %ld %d %d\n", jobs[end->client].name,
			       end->number, end->began, end->up, end->down, end->gone,
			       end->event, end->status);
	}
}

const struct step job_steps[] = {
	{ "server", 1, server },
	{ "client", 3, client },
	{ "disconnect", 1, disconnect },
	{ "kill", 1, kill_job },
	{ "await", 4, await },
	{}
};
