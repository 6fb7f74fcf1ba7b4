/* SPDX-License-Identifier: GPL-2.0 */
/* The protocol gets the module's parameters as part of each input. */
#ifndef CM_PROTO_SETTINGS_H
#define CM_PROTO_SETTINGS_H

#include <linux/types.h>

/* A value of 0 turns a feature off. */
struct cm_settings {
	u32 window;		/* the most requests in a peer's receive queue */
	u32 early_repeats;	/* of one request, in one interval */
	u32 early_repeat_ms;	/* the least wait before one */
	u32 connect_timeout_ms;
	u32 max_closings;
	u32 keepalive_ms;	/* between two rounds of probes */
	u32 keepalive_timeout_ms;
	bool replay;
};

#define CM_MAX_EARLY_REPEATS	15
/* Two rounds fit in a minute, however late their timers are. */
#define CM_DEFAULT_KEEPALIVE_MS	25000

#define CM_DEFAULT_SETTINGS {			\
	.window = 240,				\
	.early_repeats = CM_MAX_EARLY_REPEATS,	\
	.early_repeat_ms = 1,			\
	.max_closings = 131072,			\
	.keepalive_ms = CM_DEFAULT_KEEPALIVE_MS, \
	.replay = true,				\
}

/* With these, messages go when and as often as the stock module's. */
#define CM_STOCK_SETTINGS	{ .early_repeat_ms = 1 }

/* No receive queue takes longer than this to be served, and no peer to act on a DREQ. */
static inline u32 cm_queue_time_ms(const struct cm_settings *settings)
{
	return settings->early_repeat_ms > 100 ? settings->early_repeat_ms : 100;
}

#endif /* CM_PROTO_SETTINGS_H */
