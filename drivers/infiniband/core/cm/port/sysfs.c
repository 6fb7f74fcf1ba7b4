// SPDX-License-Identifier: GPL-2.0
/* Each of a port's counters has a file in sysfs. */

#include "compat/rdma.h"
#include "device.h"
#include "sysfs.h"

#define MAX_FILES	CM_CAUSES

static_assert((int)MAX_FILES >= (int)CM_MSG_TYPES);

struct counter_file {
	struct ib_port_attribute attr;
	u8 group;
	u8 index;
};

static struct attribute_group groups[CM_COUNTER_GROUPS];
static const struct attribute_group *group_list[CM_COUNTER_GROUPS + 1];
static struct counter_file files[CM_COUNTER_GROUPS][MAX_FILES];
static struct attribute *file_lists[CM_COUNTER_GROUPS][MAX_FILES + 1];

static ssize_t show_counter(struct ib_device *ibdev, u32 port_num,
			    struct ib_port_attribute *attr, char *buf)
{
	struct counter_file *file = container_of(attr, typeof(*file), attr);
	struct cm_counters *counters = &cm_port_of(ibdev, port_num)->counters;

	return sysfs_emit(buf, "%lu\n",
			  atomic_long_read(cm_counter(counters, file->group, file->index)));
}

static void init_group(u8 group)
{
	const struct cm_counter_names *names = &cm_counter_names[group];
	u8 index;

	for (index = 0; index < names->count; index++) {
		struct counter_file *file = &files[group][index];

		file->attr.attr.name = names->files[index];
		file->attr.attr.mode = 0444;
		file->attr.show = show_counter;
		file->group = group;
		file->index = index;
		file_lists[group][index] = &file->attr.attr;
	}
	groups[group].name = names->folder;
	groups[group].attrs = file_lists[group];
	group_list[group] = &groups[group];
}

void cm_sysfs_init(void)
{
	u8 group;

	for (group = 0; group < CM_COUNTER_GROUPS; group++)
		init_group(group);
}

int cm_sysfs_add(struct cm_port *port)
{
	return ib_port_register_client_groups(port->dev->ibdev, port->num, group_list);
}

void cm_sysfs_remove(struct cm_port *port)
{
	ib_port_unregister_client_groups(port->dev->ibdev, port->num, group_list);
}
