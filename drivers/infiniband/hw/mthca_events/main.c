// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a hook. It must exist for as long as process_mad can be called,
 * but can have a MAD agent only while the MAD layer serves the device. As a
 * client of ib_core we are added after that layer and removed before it.
 */

#include <linux/module.h>
#include <linux/slab.h>

#include "hook.h"

static LIST_HEAD(hooks);
/* Guards "hooks". */
static DEFINE_MUTEX(hooks_lock);

static struct mthca_events *find_hook(struct ib_device *device, u32 port_num)
{
	struct mthca_events *hook;

	lockdep_assert_held(&hooks_lock);

	list_for_each_entry(hook, &hooks, node)
		if (hook->device == device && hook->port_num == port_num)
			return hook;
	return NULL;
}

/* The driver keeps its hooks for as long as the device is registered. */
static struct mthca_events *hook_of(struct ib_device *device, u32 port_num)
{
	struct mthca_events *hook;

	mutex_lock(&hooks_lock);
	hook = find_hook(device, port_num);
	mutex_unlock(&hooks_lock);
	return hook;
}

static int add_hook(struct mthca_events *hook)
{
	int err = 0;

	mutex_lock(&hooks_lock);
	if (find_hook(hook->device, hook->port_num))
		err = -EEXIST;
	else
		list_add(&hook->node, &hooks);
	mutex_unlock(&hooks_lock);
	return err;
}

struct mthca_events *mthca_events_create(struct ib_device *device, u32 port_num)
{
	struct mthca_events *hook;
	int err;

	if (!rdma_is_port_valid(device, port_num))
		return ERR_PTR(-EINVAL);
	if (ib_device_try_get(device)) {
		ib_device_put(device);
		return ERR_PTR(-EBUSY);
	}

	hook = kzalloc(sizeof(*hook), GFP_KERNEL);
	if (!hook)
		return ERR_PTR(-ENOMEM);
	hook->device = device;
	hook->port_num = port_num;
	mutex_init(&hook->set_lock);
	spin_lock_init(&hook->trap_lock);

	err = add_hook(hook);
	if (err) {
		kfree(hook);
		return ERR_PTR(err);
	}
	return hook;
}
EXPORT_SYMBOL_GPL(mthca_events_create);

void mthca_events_destroy(struct mthca_events *hook)
{
	/* With an agent, the device is still registered and the hook in use. */
	if (!hook || WARN_ON(hook->agent))
		return;

	mutex_lock(&hooks_lock);
	list_del(&hook->node);
	mutex_unlock(&hooks_lock);
	mutex_destroy(&hook->set_lock);
	kfree(hook);
}
EXPORT_SYMBOL_GPL(mthca_events_destroy);

static int add_device(struct ib_device *device)
{
	struct mthca_events *hook;
	u32 port_num;
	int err;

	rdma_for_each_port(device, port_num) {
		hook = hook_of(device, port_num);
		err = hook ? mthca_traps_start(hook) : 0;
		if (err)
			ibdev_warn(device, "port %u sends no traps: no MAD agent: %pe\n",
				   port_num, ERR_PTR(err));
	}
	return 0;
}

static void remove_device(struct ib_device *device, void *client_data)
{
	struct mthca_events *hook;
	u32 port_num;

	rdma_for_each_port(device, port_num) {
		hook = hook_of(device, port_num);
		if (hook)
			mthca_traps_stop(hook);
	}
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = add_device,
	.remove = remove_device,
};

static int __init mthca_events_init(void)
{
	return ib_register_client(&client);
}

static void __exit mthca_events_exit(void)
{
	ib_unregister_client(&client);
}

module_init(mthca_events_init);
module_exit(mthca_events_exit);

MODULE_DESCRIPTION("InfiniBand port events from the subnet manager's SETs");
MODULE_LICENSE("GPL");
MODULE_VERSION("0.2.0");
