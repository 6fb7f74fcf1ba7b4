// SPDX-License-Identifier: GPL-2.0
/* Software InfiniBand HCAs on one emulated switch. See Documentation/internals/ibloop.md. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>

#include "cm_faults.h"
#include "device.h"

static unsigned int nr_hcas = 2;
module_param_named(hcas, nr_hcas, uint, 0444);
MODULE_PARM_DESC(hcas, "Number of HCAs, 1 to " __stringify(IBLOOP_MAX_HCAS) " (default 2)");

static unsigned int nr_ports = 2;
module_param_named(ports, nr_ports, uint, 0444);
MODULE_PARM_DESC(ports, "Ports of each HCA, 1 to " __stringify(IBLOOP_MAX_HCA_PORTS)
		 " (default 2)");

struct workqueue_struct *ibloop_wq;

static struct device *parent;
static struct ibloop_hca *hcas[IBLOOP_MAX_HCAS];

static bool is_in_range(const char *name, unsigned int value, unsigned int max)
{
	if (value >= 1 && value <= max)
		return true;
	pr_err("%s must be from 1 to %u, not %u\n", name, max, value);
	return false;
}

static void destroy_hcas(unsigned int count)
{
	while (count--)
		ibloop_hca_destroy(hcas[count]);
}

static int create_hcas(void)
{
	unsigned int i;

	for (i = 0; i < nr_hcas; i++) {
		hcas[i] = ibloop_hca_create(parent, i, nr_ports);
		if (IS_ERR(hcas[i])) {
			pr_err("cannot create HCA %u: %pe\n", i, hcas[i]);
			destroy_hcas(i);
			return PTR_ERR(hcas[i]);
		}
	}
	return 0;
}

static int __init ibloop_init(void)
{
	unsigned int i;
	int err;

	if (!is_in_range("hcas", nr_hcas, IBLOOP_MAX_HCAS) ||
	    !is_in_range("ports", nr_ports, IBLOOP_MAX_HCA_PORTS))
		return -EINVAL;

	/* Storage may run over the fabric. */
	ibloop_wq = alloc_ordered_workqueue(KBUILD_MODNAME, WQ_MEM_RECLAIM);
	if (!ibloop_wq)
		return -ENOMEM;
	parent = root_device_register(KBUILD_MODNAME);
	if (IS_ERR(parent)) {
		err = PTR_ERR(parent);
		goto destroy_queue;
	}
	ibloop_switch_init(nr_hcas * nr_ports);
	err = create_hcas();
	if (err)
		goto unregister_parent;

	for (i = 0; i < nr_hcas; i++)
		ibloop_hca_plug_in(hcas[i]);
	ibloop_debugfs_init(hcas, nr_hcas);
	return 0;

unregister_parent:
	root_device_unregister(parent);
destroy_queue:
	destroy_workqueue(ibloop_wq);
	return err;
}

static void __exit ibloop_exit(void)
{
	ibloop_debugfs_exit();
	ibloop_cm_exit();
	destroy_hcas(nr_hcas);
	root_device_unregister(parent);
	destroy_workqueue(ibloop_wq);
}

module_init(ibloop_init);
module_exit(ibloop_exit);

MODULE_DESCRIPTION("Software InfiniBand HCAs on an emulated switch");
MODULE_LICENSE("GPL");
MODULE_VERSION("0.2.0");
