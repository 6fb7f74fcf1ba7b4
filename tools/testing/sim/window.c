// SPDX-License-Identifier: GPL-2.0
/* Checks the window's arithmetic, at sizes that a scenario cannot spell out. */

#include "sim.h"

#define LIMIT		240
#define MS		((u64)NSEC_PER_MSEC)

static const struct cm_settings settings = { .window = LIMIT };

static u32 take(struct cm_window *window, u32 count, u64 now)
{
	while (count--)
		cm_window_take(window, now, 100 * MS);
	return window->taken;
}

/* Takes slots until the window is shut, or seems never to be. */
static u32 room(struct cm_window window)
{
	u32 count;

	for (count = 0; count < 10000 && cm_window_is_open(&window, LIMIT); count++)
		window.taken++;
	return count;
}

static void answer_fence(struct cm_window *window, u32 slot, u32 ahead, u64 round_trip)
{
	cm_window_sample_fence(window, slot, ahead, round_trip, &settings);
	cm_window_free(window, slot, 0);
}

static void check_size(u32 first_slot)
{
	struct cm_window window = {};
	u32 slot;

	window.taken = first_slot;
	window.freed = first_slot;
	slot = take(&window, 60, 0);
	take(&window, 100, 0);
	assert(room(window) == 10000);

	/* Nine tenths of the trip were spent waiting, so ten of the 100 are on their way. */
	cm_window_measure(&window, MS / 10);
	answer_fence(&window, slot, 60, MS);
	assert(room(window) == LIMIT + 10 - 100);
	assert(cm_window_is_open(&window, 0));

	/* 29 of them have waited, and then 30. */
	answer_fence(&window, slot + 1, 59, MS / 5);
	assert(room(window) == 10000);
	answer_fence(&window, slot + 2, 60, MS / 5);
	assert(room(window) == LIMIT + 49 - 98);

	/* The path has grown. */
	answer_fence(&window, slot + 3, 200, 200 * MS);
	assert(room(window) == 10000);
	answer_fence(&window, slot + 4, 4000, 202 * MS);
	assert(room(window) == LIMIT + 3960 - 96);

	/* A pause ends the burst, and what was not answered is forgotten. */
	take(&window, 1, 101 * MS);
	assert(room(window) == 10000 && window.taken - window.freed == 1);
	answer_fence(&window, window.taken, 60, 50 * MS);
	assert(room(window) == 10000);
}

static void check_fences(void)
{
	struct cm_window window = {};
	u32 i;

	for (i = 1; i <= 200; i++) {
		take(&window, 1, 0);
		assert(cm_window_fence(&window, LIMIT) == (i % 60 ? 0 : i));
	}
	/* A peer that keeps up draws none. */
	for (i = 0; i < 1000; i++) {
		cm_window_free(&window, take(&window, 1, 0) - 59, 0);
		assert(!cm_window_fence(&window, LIMIT));
	}
}

/* After a migration, an answer may be for another window's slot. */
static void check_foreign_slot(void)
{
	struct cm_window window = {};

	cm_window_free(&window, take(&window, 1, 0) + 1, 0);
	assert(!window.freed);
}

void window_check(void)
{
	check_size(0);
	check_size(UINT32_MAX - 100);
	check_foreign_slot();
	check_fences();
}
