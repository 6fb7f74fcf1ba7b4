// SPDX-License-Identifier: GPL-2.0
/* The clock, the dice, and what is to happen next. */

#include <stdlib.h>

#include "net.h"

struct appointment {
	u64 time, order;
	action *fn;
	void *object;
	u32 argument;
};

struct world world;
struct totals totals;

static unsigned short dice[3];
/* A binary heap */
static struct appointment *agenda;
static size_t agenda_length, agenda_room;
static u64 appointments_made;

void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	assert(memory);
	return memory;
}

/* POSIX fixes this generator's sequence, so a seed means the same everywhere. */
u32 below(u32 limit)
{
	return (u64)nrand48(dice) * limit >> 31;
}

bool chance(u32 thousandths)
{
	return thousandths && below(1000) < thousandths;
}

/* Each power of two is as likely as any other. */
u64 about(u64 least, u64 most)
{
	u64 from = least << below(fls64(most / least));

	return min_t(u64, from + from * below(1024) / 1024, most);
}

static bool precedes(const struct appointment *a, const struct appointment *b)
{
	return a->time != b->time ? a->time < b->time : a->order < b->order;
}

void after(u64 delay, action *fn, void *object, u32 argument)
{
	struct appointment new = { world.now + delay, appointments_made++, fn, object, argument };
	size_t at = agenda_length++;

	if (agenda_length > agenda_room) {
		agenda_room = 2 * agenda_length;
		agenda = reallocarray(agenda, agenda_room, sizeof(*agenda));
		assert(agenda);
	}
	for (; at && precedes(&new, &agenda[(at - 1) / 2]); at = (at - 1) / 2)
		agenda[at] = agenda[(at - 1) / 2];
	agenda[at] = new;
}

static struct appointment take_first(void)
{
	struct appointment first = agenda[0], last = agenda[--agenda_length];
	size_t at = 0, child;

	for (; (child = 2 * at + 1) < agenda_length; at = child) {
		child += child + 1 < agenda_length && precedes(&agenda[child + 1], &agenda[child]);
		if (!precedes(&agenda[child], &last))
			break;
		agenda[at] = agenda[child];
	}
	agenda[at] = last;
	return first;
}

/* Until nothing more will happen by itself */
void world_run(void)
{
	const u64 too_long = world.now + 24 * 3600 * SECOND;

	while (agenda_length) {
		struct appointment next = take_first();

		world.now = next.time;
		if (world.now > too_long ||
		    appointments_made > 1000 * (world.nr_endpoints + 1000ULL))
			violation(NULL, "the hosts never come to rest");
		next.fn(next.object, next.argument);
	}
}

void world_begin(u64 seed, u32 nr_nodes)
{
	u64 mixed = (seed + 1) * 0x9e3779b97f4a7c15 >> 16;

	for (int i = 0; i < 3; i++)
		dice[i] = mixed >> 16 * i;
	appointments_made = 0;
	world = (struct world){ .seed = seed, .nr_nodes = nr_nodes, .max_backlog = 16384 };
	world.nodes = allocate(nr_nodes * sizeof(*world.nodes));
	for (u32 i = 0; i < nr_nodes; i++) {
		world.nodes[i] = (struct node){
			.index = i,
			.local = { .ca_guid = 0x1000 + i, .hi_tid = i, .ack_delay = below(16) },
			.peers = allocate(nr_nodes * sizeof(struct peer *)),
		};
		STAILQ_INIT(&world.nodes[i].unposted);
		world.nodes[i].uptime = below(1000000000) * US;
	}
}

void world_end(void)
{
	struct attempt *attempt;

	for (struct node *node = world.nodes; node < world.nodes + world.nr_nodes; node++) {
		node_forget_all(node);
		for (u32 i = 0; i < world.nr_nodes; i++)
			free(node->peers[i]);
		free(node->peers);
	}
	for (u32 i = 0; i < world.nr_endpoints; i++) {
		free(world.endpoints[i]->saved);
		free(world.endpoints[i]);
	}
	while ((attempt = SLIST_FIRST(&world.attempts))) {
		SLIST_REMOVE_HEAD(&world.attempts, in_world);
		free(attempt);
	}
	free(world.endpoints);
	free(world.nodes);
}
