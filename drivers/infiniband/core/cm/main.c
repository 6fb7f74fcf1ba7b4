// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading. */

#include <linux/module.h>

#include "diag/diag.h"

struct workqueue_struct *cm_wq;

static int cm_wq_init(void)
{
	cm_wq = alloc_workqueue("ib_cm_send", WQ_UNBOUND | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	return cm_wq ? 0 : -ENOMEM;
}

static void cm_wq_exit(void)
{
	destroy_workqueue(cm_wq);
}

/* Each part uses only those above it. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} parts[] = {
	{ cm_wq_init,		cm_wq_exit },
	{ cm_ahs_init,		cm_ahs_exit },
	{ cm_rx_init,		cm_rx_exit },
	{ cm_remotes_init,	cm_remotes_exit },
	{ cm_ids_init,		cm_ids_exit },
	{ cm_deliver_init,	cm_deliver_exit },
	{ cm_batch_init,	cm_batch_exit },
	{ cm_nexthops_init,	cm_nexthops_exit },
	{ cm_netlink_init,	cm_netlink_exit },
	{ cm_devices_init,	cm_devices_exit },
};

static void exit_parts(size_t count)
{
	while (count--)
		parts[count].exit();
	cm_failures_exit();
}

static int __init cm_init(void)
{
	size_t i;
	int err;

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
