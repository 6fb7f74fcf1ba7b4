// SPDX-License-Identifier: GPL-2.0
/*
 * A window says how many requests may wait in a peer's receive queue.
 *
 * That queue is served in order, so an answer frees every slot up to its own: those
 * requests have left the queue too, lost or not. A slow consumer answers late although the
 * queue is empty, so some requests are followed by a fence, which the peer's CM answers by
 * itself.
 *
 * Only a fence that has waited closes the window. So a peer that is far away, slow, lossy,
 * dead or deaf to fences is sent everything at once, as the stock module would.
 */

#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/time64.h>

#include "window.h"

/* A full window has several fences in it, so the loss of one stalls nothing. */
#define FENCES_PER_WINDOW	4
/* A queue of less than this part of the window counts as none. */
#define SHORT_QUEUE		8

#define MAX_RTT_US	60000000

static u32 to_us(u64 round_trip)
{
	return min_t(u64, div_u64(round_trip, NSEC_PER_USEC), MAX_RTT_US);
}

/* @limit is the "window" parameter. */
bool cm_window_is_open(const struct cm_window *window, u32 limit)
{
	return !limit || !window->congested ||
	       window->taken - window->freed < limit + window->in_transit;
}

/* Returns the slot. The path may have changed between two bursts. */
u32 cm_window_take(struct cm_window *window, u64 now, u64 timeout)
{
	if (!window->nr_held &&
	    (window->taken == window->freed || now - window->taken_at > timeout)) {
		window->freed = window->taken;
		window->fenced = window->taken;
		window->min_rtt_us = 0;
		window->congested = false;
	}
	window->taken_at = now;
	return ++window->taken;
}

/* Returns how many slots are in use if a fence is to follow the latest, and otherwise 0. */
u32 cm_window_fence(struct cm_window *window, u32 limit)
{
	u32 in_use = window->taken - window->freed;

	if (min_t(u32, in_use, window->taken - window->fenced) * FENCES_PER_WINDOW < limit)
		return 0;
	window->fenced = window->taken;
	return in_use;
}

/* After a migration @slot may be another window's. */
void cm_window_free(struct cm_window *window, u32 slot, u64 now)
{
	if (!cm_is_after(slot, window->freed) || cm_is_after(slot, window->taken))
		return;
	window->freed = slot;
	window->freed_at = now;
}

static void update_min_rtt(struct cm_window *window, u32 us)
{
	if (!window->min_rtt_us || us < window->min_rtt_us)
		window->min_rtt_us = max_t(u32, us, 1);
}

/*
 * The fence that followed @slot, with @ahead slots in use, has been answered.
 * As in TCP Vegas, what its trip took beyond the shortest tells how many of them
 * were in the peer's queue. The others were on their way, and the window must
 * allow for as many again or it would leave the peer idle.
 */
void cm_window_sample_fence(struct cm_window *window, u32 slot, u32 ahead, u64 round_trip,
			    const struct cm_settings *settings)
{
	u32 behind = cm_is_after(window->taken, slot) ? window->taken - slot : 0;
	u32 us = max_t(u32, to_us(round_trip), 1), queued;

	update_min_rtt(window, us);
	/* No receive queue takes so long, so the path itself has grown. */
	if (us - window->min_rtt_us > cm_queue_time_ms(settings) * USEC_PER_MSEC)
		window->min_rtt_us = us;
	queued = div_u64((u64)ahead * (us - window->min_rtt_us), us);
	window->congested = queued && queued >= settings->window / SHORT_QUEUE;
	window->in_transit = div_u64((u64)max_t(u32, ahead, behind) *
				     window->min_rtt_us, us);
}

void cm_window_measure(struct cm_window *window, u64 round_trip)
{
	update_min_rtt(window, to_us(round_trip));
}
