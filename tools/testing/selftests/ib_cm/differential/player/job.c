// SPDX-License-Identifier: GPL-2.0
/* The life of one client or server. It ends only by being killed. */

#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "player.h"
#include "ucma.h"

#define CALL_FAILED	(-1)

/* The private data of a REQ, by which the two ends are matched up later */
struct greeting {
	int client, number;
};

/* Ends that wait for the same delay, so the oldest is due first */
struct queue {
	struct { struct end *end; long due; } *items;
	int head, tail;
	void (*action)(struct end *end);
};

static struct job *job;
static struct queue answers, closes;

static void count(long *counter)
{
	if (__atomic_add_fetch(counter, 1, __ATOMIC_SEQ_CST) == job->wanted &&
	    counter == job->awaited)
		kill(getppid(), SIGUSR1);
}

static void after(struct queue *queue, long delay, struct end *end)
{
	if (!delay) {
		queue->action(end);
	} else if (delay != NEVER) {
		queue->items[queue->tail].end = end;
		queue->items[queue->tail++].due = now() + delay;
	}
}

/* Returns when the next is due. */
static long run_due(struct queue *queue)
{
	for (; queue->head < queue->tail; queue->head++) {
		if (queue->items[queue->head].due > now())
			return queue->items[queue->head].due;
		queue->action(queue->items[queue->head].end);
	}
	return __LONG_MAX__;
}

static void destroy(struct end *end)
{
	if (end->gone)
		return;
	ucma_destroy(end->id);
	end->gone = now();
}

static void go_down(struct end *end, int event, int status)
{
	if (end->down)
		return;
	end->event = event;
	end->status = status;
	end->down = now();
	if (!end->up)
		count(&job->answered);
	count(&job->closed);
}

static void fail(struct end *end, int event, int status)
{
	go_down(end, event, status);
	destroy(end);
}

static bool check(struct end *end, int result)
{
	if (result)
		fail(end, CALL_FAILED, result);
	return !result;
}

static void close_if_told(struct end *end)
{
	if (!end->up || end->down || end->closing || end->client >= job->close_below)
		return;
	end->closing = true;
	check(end, ucma_disconnect(end->id));
}

static void go_up(struct end *end)
{
	end->up = now();
	count(&job->answered);
	close_if_told(end);
}

static unsigned int qpn_of(const struct end *end)
{
	return job->qpn + (end - job->ends);
}

static void answer(struct end *end)
{
	if (end->down)
		return;
	if (job->reject)
		fail(end, CALL_FAILED, ucma_reject(end->id));
	else if (job->serves)
		check(end, ucma_accept(end->id, qpn_of(end), end));
	else if (check(end, ucma_establish(end->id)))
		go_up(end);
}

static void finish_close(struct end *end)
{
	if (!end->gone && !end->closing)
		ucma_disconnect(end->id);
	destroy(end);
}

static struct end *new_end(int client, int number)
{
	struct end *end = &job->ends[job->nr_ends];

	if (job->nr_ends == job->max_ends)
		errx(1, "%s has too many connections", job->name);
	end->client = client;
	end->number = number;
	end->began = now();
	job->nr_ends++;
	return end;
}

static void start_connects(void)
{
	while (job->nr_ends < job->count && job->nr_ends - job->answered < job->parallel) {
		struct end *end = new_end(job->index, job->nr_ends);
		struct in_addr to = { htonl(ntohl(job->to.s_addr) + end->number % job->peers) };

		if (ucma_create(end, &end->id) || (job->tos && ucma_set_tos(end->id, job->tos)))
			err(1, "a new id");
		check(end, ucma_resolve_address(end->id, job->from, job->source_port,
						to, job->port));
	}
}

static void handle(const struct rdma_ucm_event_resp *event)
{
	struct end *end = (struct end *)(uintptr_t)event->uid;
	struct greeting greeting;

	switch (event->event) {
	case ADDR_RESOLVED:
		check(end, ucma_resolve_route(end->id));
		break;
	case ROUTE_RESOLVED:
		greeting = (struct greeting){ end->client, end->number };
		end->began = now();
		check(end, ucma_connect(end->id, qpn_of(end), &greeting, sizeof(greeting)));
		break;
	case CONNECT_REQUEST:
		memcpy(&greeting, event->param.conn.private_data, sizeof(greeting));
		end = new_end(greeting.client, greeting.number);
		end->id = event->id;
		after(&answers, job->answer_us, end);
		break;
	case CONNECT_RESPONSE:
		after(&answers, job->answer_us, end);
		break;
	case ESTABLISHED:
		go_up(end);
		break;
	case DISCONNECTED:
		go_down(end, event->event, event->status);
		after(&closes, end->closing ? 0 : job->close_us, end);
		break;
	case ADDR_CHANGE:
	case TIMEWAIT_EXIT:
		break;
	default:
		/* rdma_cm also says this of a live connection's failed neighbour. */
		if (end && (event->event != UNREACHABLE || !end->up))
			fail(end, event->event, event->status);
	}
}

static void set_scheduling(void)
{
	const struct sched_param priority = { .sched_priority = 10 };
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(job->cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) ||
	    (job->poll_us && sched_setscheduler(0, SCHED_FIFO, &priority)))
		err(1, "the scheduling of %s", job->name);
}

static void set_up_queue(struct queue *queue, void (*action)(struct end *end))
{
	queue->items = calloc(job->max_ends, sizeof(*queue->items));
	if (!queue->items)
		err(1, "a queue");
	queue->action = action;
}

/* SIGUSR1 is blocked. It says that close_below has changed. */
void job_run(struct job *self)
{
	struct pollfd events = { .fd = ucma_open(), .events = POLLIN };
	long due, close_due, poll_until;
	struct rdma_ucm_event_resp event;
	struct timespec timeout;
	unsigned int listener;
	int closed_below = 0;
	sigset_t none;

	job = self;
	sigemptyset(&none);
	set_scheduling();
	set_up_queue(&answers, answer);
	set_up_queue(&closes, finish_close);
	if (job->serves) {
		if (ucma_create(NULL, &listener) || ucma_listen(listener, job->port, job->backlog))
			err(1, "%s cannot listen", job->name);
		count(&job->listening);
	}
	poll_until = job->poll_us == NEVER ? __LONG_MAX__ : now() + job->poll_us;
	for (;;) {
		if (closed_below != job->close_below) {
			closed_below = job->close_below;
			for (int i = 0; i < job->nr_ends; i++)
				close_if_told(&job->ends[i]);
		}
		due = run_due(&answers);
		close_due = run_due(&closes);
		if (!job->serves)
			start_connects();
		if (!ucma_event(&event)) {
			handle(&event);
		} else if (now() >= poll_until) {
			due = (close_due < due ? close_due : due) - now();
			timeout = span(due > 0 ? due : 0);
			ppoll(&events, 1, &timeout, &none);
		}
	}
}
