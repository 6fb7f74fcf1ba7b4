// SPDX-License-Identifier: GPL-2.0
/* Loading, unloading and the module's parameters. */

#include <linux/module.h>

#include "id.h"
#include "params.h"

#define MAX_LIMIT	(1U << 24)
#define MAX_GATHER_US	10000

static int set_limit(const char *text, const struct kernel_param *param)
{
	return param_set_uint_minmax(text, param, 1, MAX_LIMIT);
}

static const struct kernel_param_ops limit_ops = {
	.set = set_limit,
	.get = param_get_uint,
};

unsigned int cm_max_backlog = 16384;
module_param_cb(max_backlog, &limit_ops, &cm_max_backlog, 0644);
MODULE_PARM_DESC(max_backlog,
		 "Messages that may wait for a listener, for a port's route lookups or in its send queue (default 16384)");

unsigned int cm_max_remembered = 65536;
module_param_cb(max_remembered, &limit_ops, &cm_max_remembered, 0644);
MODULE_PARM_DESC(max_remembered,
		 "Finished requests whose late copies are recognised (default 65536)");

unsigned int cm_max_idle_ahs = 1024;
module_param_cb(max_idle_ahs, &limit_ops, &cm_max_idle_ahs, 0644);
MODULE_PARM_DESC(max_idle_ahs,
		 "Unused address handles that a port may cache (default 1024)");

static int set_gather_us(const char *text, const struct kernel_param *param)
{
	return param_set_uint_minmax(text, param, 0, MAX_GATHER_US);
}

static const struct kernel_param_ops gather_ops = {
	.set = set_gather_us,
	.get = param_get_uint,
};

unsigned int cm_gather_us = 250;
module_param_cb(gather_us, &gather_ops, &cm_gather_us, 0644);
MODULE_PARM_DESC(gather_us,
		 "Microseconds for which a burst of requests is gathered and then posted together; 0 for never (default 250)");

bool cm_strict_source;
module_param_named(strict_source, cm_strict_source, bool, 0644);
MODULE_PARM_DESC(strict_source,
		 "On InfiniBand, drop a connection's messages that come from another LID (default N)");

/* Each part uses only those above it. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} parts[] = {
	{ cm_ahs_init,		cm_ahs_exit },
	{ cm_rx_init,		cm_rx_exit },
	{ cm_remotes_init,	cm_remotes_exit },
	{ cm_ids_init,		cm_ids_exit },
	{ cm_deliver_init,	cm_deliver_exit },
	{ cm_nexthops_init,	cm_nexthops_exit },
	{ cm_devices_init,	cm_devices_exit },
};

static void exit_parts(size_t count)
{
	while (count--)
		parts[count].exit();
}

static int __init cm_init(void)
{
	size_t i;
	int err;

	cm_admit_init();
	cm_counters_init();
	for (i = 0; i < ARRAY_SIZE(parts); i++) {
		err = parts[i].init();
		if (err) {
			exit_parts(i);
			return err;
		}
	}
	return 0;
}

static void __exit cm_exit(void)
{
	exit_parts(ARRAY_SIZE(parts));
}

module_init(cm_init);
module_exit(cm_exit);

MODULE_DESCRIPTION("InfiniBand CM");
MODULE_LICENSE("GPL");
MODULE_VERSION("0.1.0");
