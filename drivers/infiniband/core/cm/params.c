// SPDX-License-Identifier: GPL-2.0
/* A numeric parameter refuses any value outside its range. */

#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/sizes.h>

#include "params.h"

#define MAX_LIMIT	(1U << 24)

struct bounded {
	unsigned int *value;
	unsigned int least, most;
};

static int set_in_range(const char *text, const struct kernel_param *param)
{
	const struct bounded *range = param->arg;
	unsigned int value;
	struct kernel_param plain = { .arg = &value };
	int err = param_set_uint_minmax(text, &plain, range->least, range->most);

	if (!err)
		WRITE_ONCE(*range->value, value);
	return err;
}

static int get_in_range(char *text, const struct kernel_param *param)
{
	const struct bounded *range = param->arg;
	struct kernel_param plain = { .arg = range->value };

	return param_get_uint(text, &plain);
}

static const struct kernel_param_ops range_ops = {
	.set = set_in_range,
	.get = get_in_range,
};

#define RANGE_PARAM(name, variable, least, most) \
	module_param_cb(name, &range_ops, (&(struct bounded){ &(variable), least, most }), 0644)

struct cm_settings cm_settings = CM_DEFAULT_SETTINGS;
unsigned int cm_max_peers = 16384;
unsigned int cm_max_backlog;
unsigned int cm_max_remembered = 65536;
unsigned int cm_max_idle_ahs = 1024;
unsigned int cm_max_failures = 256;
bool cm_strict_source;
bool cm_like_stock;
static unsigned int gather_us = 250;

module_param_named(like_stock, cm_like_stock, bool, 0644);
MODULE_PARM_DESC(like_stock, "Send what the stock module would, whatever the other settings say");

RANGE_PARAM(window, cm_settings.window, 0, 4096);
MODULE_PARM_DESC(window,
		 "Most REQs and SIDR_REQs to let wait in one peer's receive queue; 0 for no limit");

RANGE_PARAM(early_repeats, cm_settings.early_repeats, 0, CM_MAX_EARLY_REPEATS);
MODULE_PARM_DESC(early_repeats,
		 "Repeats of a message that may come before its interval ends; 0 for none");

RANGE_PARAM(early_repeat_ms, cm_settings.early_repeat_ms, 1, 10000);
MODULE_PARM_DESC(early_repeat_ms, "Least wait before an early repeat or a probe");

RANGE_PARAM(connect_timeout_ms, cm_settings.connect_timeout_ms, 0, 3600000);
MODULE_PARM_DESC(connect_timeout_ms,
		 "Longest that a REQ or SIDR_REQ waits for a silent peer; 0 for as its consumer asks");

RANGE_PARAM(keepalive_ms, cm_settings.keepalive_ms, 0, 3600000);
MODULE_PARM_DESC(keepalive_ms, "Time between two rounds of probes to a connected peer; 0 for none");

RANGE_PARAM(keepalive_timeout_ms, cm_settings.keepalive_timeout_ms, 0, 7 * 24 * 3600000);
MODULE_PARM_DESC(keepalive_timeout_ms,
		 "Silence after which an unreachable peer's connections are closed; 0 for never");

module_param_named(replay, cm_settings.replay, bool, 0644);
MODULE_PARM_DESC(replay, "Answer a repeated request with the same REP, REJ or SIDR_REP");

RANGE_PARAM(max_closings, cm_settings.max_closings, 0, MAX_LIMIT);
MODULE_PARM_DESC(max_closings,
		 "Destroyed ids that may go on repeating their DREQ; past it each sends one");

RANGE_PARAM(max_peers, cm_max_peers, 1, MAX_LIMIT);
MODULE_PARM_DESC(max_peers, "Peers of a port that have a window, early repeats and probes");

RANGE_PARAM(max_backlog, cm_max_backlog, 1, MAX_LIMIT);
MODULE_PARM_DESC(max_backlog,
		 "Messages that may wait for a listener, or in each of a port's queues");

RANGE_PARAM(max_remembered, cm_max_remembered, 1, MAX_LIMIT);
MODULE_PARM_DESC(max_remembered, "Finished requests whose late copies are recognised");

RANGE_PARAM(max_idle_ahs, cm_max_idle_ahs, 1, MAX_LIMIT);
MODULE_PARM_DESC(max_idle_ahs,
		 "Unused address handles that a port may cache, and at most an eighth of the device's");

RANGE_PARAM(max_failures, cm_max_failures, 0, 4096);
MODULE_PARM_DESC(max_failures, "Different failures that are kept for \"ibcm why\"");

module_param_named(strict_source, cm_strict_source, bool, 0644);
MODULE_PARM_DESC(strict_source,
		 "On InfiniBand, drop a connection's messages that come from another LID");

/* Options that were saved with this name must still load. */
RANGE_PARAM(gather_us, gather_us, 0, 10000);
MODULE_PARM_DESC(gather_us, "Has no effect");

/* The stock module keeps any number of requests. By default we give them 1% of the memory. */
void cm_params_init(void)
{
	if (!cm_max_backlog)
		cm_max_backlog = clamp(totalram_pages() / (SZ_512K / PAGE_SIZE), 16384UL, 262144UL);
}
