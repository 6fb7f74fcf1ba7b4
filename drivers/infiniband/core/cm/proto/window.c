// SPDX-License-Identifier: GPL-2.0
/*
 * How many requests a peer may have unanswered, and how soon to expect answers.
 *
 * The window protects the peer's receive queue. That is served in order, so an
 * answer frees every slot up to its own: those requests have left the queue too,
 * lost or not. No slot can leak, and a lost request holds up no other.
 */

#include <linux/minmax.h>
#include <linux/time64.h>

#include "window.h"

#define FIRST_SIZE	64
#define LEAST_SIZE	4
#define EIGHTHS		8
/* After this long, what the window has learnt of the peer's load is void. */
#define IDLE_NS		NSEC_PER_SEC

/* Two answers pay for an early repeat. */
#define REPEAT_COST	2
#define FIRST_CREDIT	(32 * REPEAT_COST)
#define MOST_CREDIT	(256 * REPEAT_COST)

#define LONGEST_TRIP_US	60000000

static bool is_after(u32 a, u32 b)
{
	return (s32)(a - b) > 0;
}

static void restart(struct cm_window *window)
{
	window->eighths = FIRST_SIZE * EIGHTHS;
	window->has_lost = false;
	window->halved_at = window->taken;
}

void cm_window_init(struct cm_window *window)
{
	*window = (struct cm_window){ .credit = FIRST_CREDIT };
	restart(window);
}

/* @limit is the setting. */
bool cm_window_is_open(const struct cm_window *window, u32 limit)
{
	return !limit || window->taken - window->freed <
			 min_t(u32, window->eighths / EIGHTHS, limit);
}

/* Returns the slot. */
u32 cm_window_take(struct cm_window *window, u64 now)
{
	if (now - window->sent_at > IDLE_NS)
		restart(window);
	window->nr_leased++;
	return ++window->taken;
}

/*
 * Until there is loss the size doubles with each round, answers or not: a peer
 * whose user is slow to answer must still hear of it all soon. After that it
 * grows by an eighth, and only with answers.
 */
static void grow(struct cm_window *window, u32 slots, u32 limit, bool answered)
{
	u32 eighths = slots * (window->has_lost ? answered : EIGHTHS);

	/* A size that was not needed has not been tried. */
	if (window->nr_held && limit)
		window->eighths = min_t(u32, window->eighths + eighths, limit * EIGHTHS);
}

/* A request that is withdrawn tells us nothing of the ones before it. */
void cm_window_free(struct cm_window *window, u32 slot, u32 limit,
		    enum cm_lease_end why)
{
	if (is_after(slot, window->freed) && why == CM_LEASE_WITHDRAWN) {
		window->freed++;
	} else if (is_after(slot, window->freed)) {
		grow(window, slot - window->freed, limit, why == CM_LEASE_ANSWERED);
		window->freed = slot;
	}
	if (!--window->nr_leased)
		window->freed = window->taken;
}

/* Halves the size, once for all that were sent before we knew. */
void cm_window_lost(struct cm_window *window, u32 slot)
{
	if (!is_after(slot, window->halved_at))
		return;
	window->halved_at = window->taken;
	window->has_lost = true;
	window->eighths = max_t(u32, window->eighths / 2, LEAST_SIZE * EIGHTHS);
}

/* Returns the copy's number. */
u32 cm_window_sent(struct cm_window *window, u64 now)
{
	window->sent_at = now;
	return ++window->copies;
}

void cm_window_answered(struct cm_window *window, u64 now)
{
	window->answered_at = now;
	if (window->credit < MOST_CREDIT)
		window->credit++;
}

/* That copy has drawn an answer. After a migration it may be another window's. */
void cm_window_arrived(struct cm_window *window, u32 number)
{
	if (is_after(number, window->answered) && !is_after(number, window->copies))
		window->answered = number;
}

/* Has a later copy of anything been answered? */
bool cm_window_has_overtaken(const struct cm_window *window, u32 number)
{
	return is_after(window->answered, number);
}

/* The smoothing is that of RFC 6298. */
void cm_window_measure(struct cm_window *window, u64 round_trip)
{
	u32 us = min_t(u64, round_trip / NSEC_PER_USEC, LONGEST_TRIP_US);
	u32 mean = window->round_trip_us;

	if (!window->measured) {
		window->measured = true;
		window->round_trip_us = us;
		window->deviation_us = us / 2;
		return;
	}
	window->deviation_us = (3 * window->deviation_us +
				(us > mean ? us - mean : mean - us)) / 4;
	window->round_trip_us = (7 * mean + us) / 8;
}

/* Packets that come in clumps have a steady trip, until one misses its clump. */
u64 cm_window_timeout(const struct cm_window *window, u64 least)
{
	u64 us = window->round_trip_us +
		 max_t(u32, window->round_trip_us, 4 * window->deviation_us);

	return window->measured ? max_t(u64, us * NSEC_PER_USEC, least) : 3 * least;
}

bool cm_window_has_credit(const struct cm_window *window)
{
	return window->credit >= REPEAT_COST;
}

void cm_window_spend_credit(struct cm_window *window)
{
	window->credit -= REPEAT_COST;
}
