// SPDX-License-Identifier: GPL-2.0
/* An ib_core that cannot add attribute groups to a port takes a kobject for each folder. */

#include <linux/slab.h>

#include "rdma.h"

struct folder {
	struct kobject kobj;
	struct list_head link;
	struct ib_device *ibdev;
	u32 port_num;
};

/* This lock guards the list of folders. */
static DEFINE_MUTEX(folders_lock);
static LIST_HEAD(folders);

static ssize_t show_file(struct kobject *kobj, struct attribute *attr, char *buf)
{
	struct ib_port_attribute *file = container_of(attr, typeof(*file), attr);
	struct folder *folder = container_of(kobj, typeof(*folder), kobj);

	return file->show(folder->ibdev, folder->port_num, file, buf);
}

static void free_folder(struct kobject *kobj)
{
	kfree(container_of(kobj, struct folder, kobj));
}

static const struct sysfs_ops folder_ops = { .show = show_file };
static const struct kobj_type folder_type = { .sysfs_ops = &folder_ops, .release = free_folder };

static int add_folder(struct ib_device *ibdev, u32 port_num, const struct attribute_group *group)
{
	const struct attribute_group files = { .attrs = group->attrs };
	struct folder *folder = kzalloc(sizeof(*folder), GFP_KERNEL);
	int err;

	lockdep_assert_held(&folders_lock);

	if (!folder)
		return -ENOMEM;
	folder->ibdev = ibdev;
	folder->port_num = port_num;
	err = ib_port_register_module_stat(ibdev, port_num, &folder->kobj, &folder_type,
					   group->name);
	/* After a failure ib_core has put the kobject, which has freed the folder. */
	if (err)
		return err;
	/* ib_core leaves the kobject alone if the port has no folder, and calls that a success. */
	if (!folder->kobj.state_initialized) {
		kfree(folder);
		return 0;
	}
	list_add(&folder->link, &folders);
	return sysfs_create_group(&folder->kobj, &files);
}

int ib_port_register_client_groups(struct ib_device *ibdev, u32 port_num,
				   const struct attribute_group **groups)
{
	int err = 0;

	mutex_lock(&folders_lock);
	while (*groups && !err)
		err = add_folder(ibdev, port_num, *groups++);
	mutex_unlock(&folders_lock);
	if (err)
		ib_port_unregister_client_groups(ibdev, port_num, groups);
	return err;
}

void ib_port_unregister_client_groups(struct ib_device *ibdev, u32 port_num,
				      const struct attribute_group **groups)
{
	struct folder *folder, *next;

	mutex_lock(&folders_lock);
	list_for_each_entry_safe(folder, next, &folders, link) {
		if (folder->ibdev != ibdev || folder->port_num != port_num)
			continue;
		list_del(&folder->link);
		ib_port_unregister_module_stat(&folder->kobj);
	}
	mutex_unlock(&folders_lock);
}
