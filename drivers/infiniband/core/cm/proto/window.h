/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PROTO_WINDOW_H
#define CM_PROTO_WINDOW_H

#include "settings.h"

/* All connections to one peer share a window. It starts zeroed, and its times are in ns. */
struct cm_window {
	u64 taken_at;		/* of the latest slot */
	u64 freed_at;
	/* The first copy of a paced request takes the next slot. */
	u32 taken;
	u32 freed;
	u32 fenced;		/* the latest slot that a fence has followed */
	u32 in_transit;		/* slots that the path holds, and not the peer */
	u32 nr_held;		/* requests that wait for a slot */
	u32 min_rtt_us;		/* in this burst; 0 before the first answer */
	bool congested;		/* the latest fence has waited in a queue */
};

/* Slots and the numbers of copies wrap around. */
static inline bool cm_is_after(u32 a, u32 b)
{
	return (s32)(a - b) > 0;
}

bool cm_window_is_open(const struct cm_window *window, u32 limit);
u32 cm_window_take(struct cm_window *window, u64 now, u64 timeout);
u32 cm_window_fence(struct cm_window *window, u32 limit);
void cm_window_free(struct cm_window *window, u32 slot, u64 now);
void cm_window_sample_fence(struct cm_window *window, u32 slot, u32 ahead, u64 round_trip,
			    const struct cm_settings *settings);
void cm_window_measure(struct cm_window *window, u64 round_trip);

#endif /* CM_PROTO_WINDOW_H */
