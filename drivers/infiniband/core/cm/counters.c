// SPDX-License-Identifier: GPL-2.0
/* Each port's counters in sysfs. */

#include <rdma/ib_sysfs.h>

#include "compat.h"
#include "port.h"
#include "proto/names.h"

/* The causes before this one are no errors. */
#define FIRST_ERROR	CM_CAUSE_MALFORMED
#define ERROR_GROUP	CM_MSG_GROUPS
#define NR_GROUPS	(CM_MSG_GROUPS + 1)
#define MAX_FILES	(CM_CAUSES - FIRST_ERROR)

static_assert(MAX_FILES >= CM_MSG_TYPES);

struct counter_file {
	struct ib_port_attribute attr;
	u8 group;
	u8 index;
};

static struct attribute_group groups[NR_GROUPS] = {
	[CM_TX_MSGS]		= { .name = "cm_tx_msgs" },
	[CM_TX_RETRIES]		= { .name = "cm_tx_retries" },
	[CM_RX_MSGS]		= { .name = "cm_rx_msgs" },
	[CM_RX_DUPLICATES]	= { .name = "cm_rx_duplicates" },
	[ERROR_GROUP]		= { .name = "cm_rx_errors" },
};

static const struct attribute_group *group_list[NR_GROUPS + 1];
static struct counter_file files[NR_GROUPS][MAX_FILES];
static struct attribute *file_lists[NR_GROUPS][MAX_FILES + 1];

static ssize_t show(struct ib_device *ibdev, u32 port_num,
		    struct ib_port_attribute *attr, char *buf)
{
	struct counter_file *file = container_of(attr, typeof(*file), attr);
	struct cm_port *port = cm_port_of(ibdev, port_num);
	atomic_long_t *counter;

	if (file->group == ERROR_GROUP)
		counter = &port->errors[FIRST_ERROR + file->index];
	else
		counter = &port->messages[file->group][file->index];
	return sysfs_emit(buf, "%lu\n", atomic_long_read(counter));
}

static void init_group(u8 group, const char *const *names, u8 count)
{
	u8 index;

	for (index = 0; index < count; index++) {
		struct counter_file *file = &files[group][index];

		file->attr.attr.name = names[index];
		file->attr.attr.mode = 0444;
		file->attr.show = show;
		file->group = group;
		file->index = index;
		file_lists[group][index] = &file->attr.attr;
	}
	groups[group].attrs = file_lists[group];
	group_list[group] = &groups[group];
}

void cm_counters_init(void)
{
	u8 group;

	for (group = 0; group < CM_MSG_GROUPS; group++)
		init_group(group, cm_msg_names, CM_MSG_TYPES);
	init_group(ERROR_GROUP, cm_cause_names + FIRST_ERROR, MAX_FILES);
}

int cm_counters_add(struct cm_port *port)
{
	return ib_port_register_client_groups(port->dev->ibdev, port->num,
					      group_list);
}

void cm_counters_remove(struct cm_port *port)
{
	ib_port_unregister_client_groups(port->dev->ibdev, port->num,
					 group_list);
}

/* Counts why a message of @type did not have its usual effect, if so. */
void cm_count_cause(struct cm_port *port, enum cm_msg_type type,
		    enum cm_cause cause)
{
	if (cause == CM_CAUSE_DUPLICATE)
		cm_count(port, CM_RX_DUPLICATES, type);
	else if (cause != CM_CAUSE_NONE)
		atomic_long_inc(&port->errors[cause]);
}
