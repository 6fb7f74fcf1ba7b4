// SPDX-License-Identifier: GPL-2.0
/* Checks the window's arithmetic, at sizes that a scenario cannot spell out. */

#include "sim.h"

#define LIMIT		240
#define MS		((u64)NSEC_PER_MSEC)

/* Fills the window and empties it again. Returns how many it took. */
static u32 round_of(struct cm_window *window, u64 now, bool answered)
{
	u32 count = 0, left;

	do {
		cm_window_take(window, now);
		cm_window_sent(window, now);
		count++;
	} while (cm_window_is_open(window, LIMIT));
	for (left = count; left--;)
		cm_window_free(window, window->taken - left, LIMIT,
			       answered ? CM_LEASE_ANSWERED : CM_LEASE_EXPIRED);
	return count;
}

static void check_size(u32 first_slot)
{
	struct cm_window window;
	u32 slot, i;

	cm_window_init(&window);
	window.taken = first_slot;
	window.freed = first_slot;
	window.halved_at = first_slot;
	assert(round_of(&window, 0, true) == 64);
	/* Nothing was waiting, so that size was enough. */
	window.nr_held = 1;
	assert(round_of(&window, 0, true) == 64);
	assert(round_of(&window, 0, false) == 128);
	assert(round_of(&window, 0, true) == LIMIT);
	assert(round_of(&window, 0, true) == LIMIT);

	slot = window.taken;
	cm_window_lost(&window, slot - 1);
	cm_window_lost(&window, slot);
	assert(round_of(&window, 0, false) == 120);
	assert(round_of(&window, 0, true) == 120);
	assert(round_of(&window, 0, true) == 135);
	for (i = 0; i < 10; i++) {
		round_of(&window, 0, false);
		cm_window_lost(&window, window.taken);
	}
	assert(round_of(&window, 1000 * MS, false) == 4);
	assert(round_of(&window, 2001 * MS, true) == 64);
	assert(round_of(&window, 2001 * MS, true) == 128);
}

static void check_timeout(void)
{
	struct cm_window window;
	int i;

	cm_window_init(&window);
	assert(cm_window_timeout(&window, 100 * MS) == 300 * MS);
	cm_window_measure(&window, 80 * MS);
	assert(cm_window_timeout(&window, 100 * MS) == 240 * MS);
	for (i = 0; i < 100; i++)
		cm_window_measure(&window, 80 * MS);
	assert(cm_window_timeout(&window, 100 * MS) == 160 * MS);
	for (i = 0; i < 100; i++)
		cm_window_measure(&window, 0);
	assert(cm_window_timeout(&window, 100 * MS) == 100 * MS);

	cm_window_init(&window);
	cm_window_measure(&window, 5000000 * MS);
	assert(cm_window_timeout(&window, 100 * MS) == 180000 * MS);
}

/* After a migration, an answer may be to a copy that another window numbered. */
static void check_foreign_number(void)
{
	struct cm_window window;

	cm_window_init(&window);
	cm_window_arrived(&window, cm_window_sent(&window, 0) + 1);
	assert(!cm_window_has_overtaken(&window, 1));
}

static void check_turning_off(void)
{
	struct cm_window window;

	cm_window_init(&window);
	window.nr_held = 1;
	cm_window_free(&window, cm_window_take(&window, 0), 0, CM_LEASE_ANSWERED);
	assert(round_of(&window, 0, true) == 64);
}

static u32 spend_all(struct cm_window *window)
{
	u32 count;

	for (count = 0; cm_window_has_credit(window); count++)
		cm_window_spend_credit(window);
	return count;
}

static void check_credit(void)
{
	struct cm_window window;
	int i;

	cm_window_init(&window);
	assert(spend_all(&window) == 32);
	for (i = 0; i < 10; i++)
		cm_window_answered(&window, 0);
	assert(spend_all(&window) == 5);
	for (i = 0; i < 10000; i++)
		cm_window_answered(&window, 0);
	assert(spend_all(&window) == 256);
}

void window_check(void)
{
	check_size(0);
	check_size(UINT32_MAX - 400);
	check_timeout();
	check_foreign_number();
	check_turning_off();
	check_credit();
}
