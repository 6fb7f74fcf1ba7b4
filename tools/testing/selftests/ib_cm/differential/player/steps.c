// SPDX-License-Identifier: GPL-2.0
/* Runs a scenario's lines in turn, and notes the times and the result of each. */

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "player.h"

#define RIG		"/sys/kernel/debug/ib_cm_rig"
#define MAX_WORDS	24
#define MAX_STEPS	8192
/* No scenario that asks for an index has more addresses. */
#define GIDS_SEARCHED	16

static long origin;

long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * MILLION + time.tv_nsec / 1000 - origin;
}

struct timespec span(long us)
{
	return (struct timespec){ us / MILLION, us % MILLION * 1000 };
}

long number(const char *word)
{
	char *end;
	long value = strtol(word, &end, 0);

	if (end == word || *end)
		errx(1, "'%s' is no integer", word);
	return value;
}

struct in_addr address(const char *word)
{
	struct in_addr value;

	if (inet_pton(AF_INET, word, &value) != 1)
		errx(1, "'%s' is not IPv4", word);
	return value;
}

static long sleep_until(long time)
{
	struct timespec until = span(origin + time);

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		;
	return 0;
}

/* at MICROSECONDS */
static long step_at(char **words)
{
	return sleep_until(number(words[0]));
}

/* sleep MICROSECONDS */
static long step_sleep(char **words)
{
	return sleep_until(now() + number(words[0]));
}

static int open_control(const char *name, int flags)
{
	char path[128];
	int fd;

	snprintf(path, sizeof(path), RIG "/%s", name);
	fd = open(path, flags);
	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

/* set CONTROL VALUE */
static long step_set(char **words)
{
	int fd = open_control(words[0], O_WRONLY);

	if (write(fd, words[1], strlen(words[1])) < 0)
		err(1, "%s", words[0]);
	return close(fd);
}

/* get CONTROL */
static long step_get(char **words)
{
	int fd = open_control(words[0], O_RDONLY);
	char text[32] = "";

	if (read(fd, text, sizeof(text) - 1) < 0)
		err(1, "%s", words[0]);
	close(fd);
	return atol(text);
}

/* gid DEVICE ADDRESS: returns the index of that GID. */
static long step_gid(char **words)
{
	unsigned int ip = ntohl(address(words[1]).s_addr);
	char path[128], wanted[48];
	int index, fd;

	snprintf(wanted, sizeof(wanted), "0000:0000:0000:0000:0000:ffff:%04x:%04x\n",
		 ip >> 16, ip & 0xffff);
	for (index = 0; index < GIDS_SEARCHED; index++) {
		char text[sizeof(wanted)] = "";
		bool found;

		snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/1/gids/%d",
			 words[0], index);
		fd = open(path, O_RDONLY);
		if (fd < 0)
			return -errno;
		found = read(fd, text, sizeof(text) - 1) > 0 && !strcmp(text, wanted);
		close(fd);
		if (found)
			return index;
	}
	return -ENOENT;
}

static const struct step own_steps[] = {
	{ "at", 1, step_at },
	{ "sleep", 1, step_sleep },
	{ "set", 2, step_set },
	{ "get", 1, step_get },
	{ "gid", 2, step_gid },
	{}
};

static long run_line(char *line)
{
	const struct step *const tables[] = { own_steps, network_steps, job_steps };
	char *words[MAX_WORDS + 1] = {};
	const struct step *step;
	int count = 0;

	while (line && count < MAX_WORDS)
		words[count++] = strsep(&line, " ");
	for (size_t i = 0; i < ARRAY_SIZE(tables) && !line; i++)
		for (step = tables[i]; step->name; step++)
			if (!strcmp(step->name, words[0]) && count > step->min_words)
				return step->run(words + 1);
	errx(1, "'%s' is no step, or has the wrong number of words", words[0]);
}

/* The steps run above any job, so that they keep their times. */
void take_priority(bool take)
{
	const struct sched_param priority = { .sched_priority = take ? 50 : 0 };

	if (sched_setscheduler(0, (take ? SCHED_FIFO : SCHED_BATCH) | SCHED_RESET_ON_FORK,
			       &priority))
		err(1, "sched_setscheduler");
}

void play(char *script)
{
	static struct { long began, ended, result; } steps[MAX_STEPS];
	int count = 0;
	char *line;

	take_priority(true);
	jobs_init();
	origin = now();
	while ((line = strsep(&script, "\n")) && *line) {
		if (count == MAX_STEPS)
			errx(1, "too many steps");
		steps[count].began = now();
		steps[count].result = run_line(line);
		steps[count++].ended = now();
	}
	/* Only now, because counted time leaps ahead while the host reads. */
	for (int i = 0; i < count; i++)
		printf("step %ld %ld %ld\n", steps[i].began, steps[i].ended, steps[i].result);
	jobs_print();
}
