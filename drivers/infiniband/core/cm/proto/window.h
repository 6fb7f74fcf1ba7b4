/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PROTO_WINDOW_H
#define CM_PROTO_WINDOW_H

#include "settings.h"

/* All connections to one peer share a window. Times are in ns. */
struct cm_window {
	u64 taken_at;		/* of the latest slot */
	u64 freed_at;
	u64 answered_at;
	u64 asked_at;		/* of the latest first copy */
	/* Each copy has a number. The first copy of a paced request also has a slot. */
	u32 copies;
	u32 answered;		/* the highest number that drew an answer */
	u32 taken;
	u32 freed;
	u32 fenced;		/* the latest slot that a fence has followed */
	u32 in_transit;		/* slots that the path holds, and not the peer */
	u32 nr_held;		/* requests that wait for a slot */
	u32 min_rtt_us;		/* in this burst; 0 before the first answer */
	u32 srtt_us;
	u32 rttvar_us;
	u16 credit;		/* for early repeats */
	bool measured;
	bool congested;		/* the latest fence has waited in a queue */
};

void cm_window_init(struct cm_window *window);
bool cm_window_is_open(const struct cm_window *window, u32 limit);
u32 cm_window_take(struct cm_window *window, u64 now, u64 timeout);
u32 cm_window_fence(struct cm_window *window, u32 limit);
void cm_window_free(struct cm_window *window, u32 slot, u64 now);
void cm_window_sample_fence(struct cm_window *window, u32 slot, u32 ahead, u64 round_trip,
			    const struct cm_settings *settings);

u32 cm_window_sent(struct cm_window *window);
void cm_window_answered(struct cm_window *window, u64 now);
void cm_window_arrived(struct cm_window *window, u32 number);
bool cm_window_has_overtaken(const struct cm_window *window, u32 number);
void cm_window_measure(struct cm_window *window, u64 round_trip);
u64 cm_window_timeout(const struct cm_window *window, u64 least);

bool cm_window_has_credit(const struct cm_window *window);
void cm_window_spend_credit(struct cm_window *window);

#endif /* CM_PROTO_WINDOW_H */
