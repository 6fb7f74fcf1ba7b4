/* SPDX-License-Identifier: GPL-2.0 */
/* The protocol gets the module's parameters as part of each input. */
#ifndef CM_PROTO_SETTINGS_H
#define CM_PROTO_SETTINGS_H

#include <linux/types.h>

/* A value of 0 turns a feature off. */
struct cm_settings {
	u32 window;		/* the most requests in a peer's receive queue */
	u32 early_repeats;	/* of one request */
	u32 early_repeat_ms;	/* the least that a peer's timeout can be */
	u32 connect_timeout_ms;
	u32 max_closings;
	bool replay;
};

#define CM_DEFAULT_SETTINGS {		\
	.window = 240,			\
	.early_repeats = 4,		\
	.early_repeat_ms = 100,		\
	.max_closings = 131072,		\
	.replay = true,			\
}

#endif /* CM_PROTO_SETTINGS_H */
