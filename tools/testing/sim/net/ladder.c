// SPDX-License-Identifier: GPL-2.0
/* Prints a run as a ladder: a rail for each host, and a rung for each packet. */

#include <stdarg.h>

#include "net.h"

#define GAP		12
#define MAX_RAILS	8

static bool showing;
static u32 chosen;

/* That attempt and the others that its ids take part in, or all for 0 */
void ladder_show(u32 attempt)
{
	showing = true;
	chosen = attempt;
}

static bool is_shown(const struct attempt *attempt)
{
	const struct attempt *other;

	if (!showing || !chosen || !attempt)
		return showing;
	SLIST_FOREACH(other, &world.attempts, in_world)
		if (other->number == chosen)
			return other == attempt ||
			       (other->caller && attempt->caller &&
				(other->caller == attempt->caller ||
				 other->caller->partner == attempt->caller ||
				 attempt->caller->partner == other->caller));
	return false;
}

void ladder_head(void)
{
	if (!showing)
		return;
	for (const struct node *node = world.nodes; node < world.nodes + world.nr_nodes; node++)
		printf("host %u: window=%u early_repeats=%u early_repeat_ms=%u replay=%u%s\n",
		       node->index, node->settings.window, node->settings.early_repeats,
		       node->settings.early_repeat_ms, node->settings.replay,
		       node->settings.max_closings ? "" : " max_closings=0");
	printf("%12s ", "seconds");
	for (u32 i = 0; i < world.nr_nodes; i++)
		printf("%*u", i ? GAP : 1, i);
	putchar('\n');
}

static void draw_rails(char *row)
{
	size_t width = (world.nr_nodes - 1) * GAP + 1;

	assert(world.nr_nodes <= MAX_RAILS);
	for (size_t i = 0; i < width; i++)
		row[i] = i % GAP ? ' ' : '|';
	row[width] = '\0';
}

static void print_row(const char *row, const struct attempt *attempt)
{
	printf("%12.6f %s  ", (double)world.now / SECOND, row);
	if (attempt)
		printf("#%u ", attempt->number);
}

/* When it leaves. A @delay of 0 means that it never arrives. */
void ladder_arrow(const struct packet *packet, u64 delay, const char *mishap)
{
	int from = packet->from->index * GAP, to = packet->to->index * GAP;
	const char *name = cm_msg_names[cm_mad_type(&packet->mad)];
	int left = min_t(int, from, to), length = max_t(int, from, to) - left;
	char row[MAX_RAILS * GAP];

	if (!is_shown(packet->attempt))
		return;
	draw_rails(row);
	memset(row + left + 1, '-', length - 1);
	memcpy(row + left + 2, name, strlen(name));
	row[to > from ? to - 1 : to + 1] = !delay ? 'x' : to > from ? '>' : '<';
	print_row(row, packet->attempt);
	if (delay)
		printf("%stakes %.3f ms\n", mishap, (double)delay / MS);
	else
		puts(mishap);
}

void ladder_note(const struct node *node, const struct attempt *attempt, const char *format, ...)
{
	char row[MAX_RAILS * GAP];
	va_list args;

	if (!is_shown(attempt))
		return;
	draw_rails(row);
	row[node->index * GAP] = '*';
	print_row(row, attempt);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}
