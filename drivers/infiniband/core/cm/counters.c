// SPDX-License-Identifier: GPL-2.0
/* Each port's counters, and their files in sysfs. */

#include <rdma/ib_sysfs.h>

#include "compat.h"
#include "port.h"
#include "proto/names.h"

/* The causes before this one are no errors. */
#define FIRST_ERROR	CM_CAUSE_MALFORMED
#define FIRST_FAILURE	CM_CAUSE_TIMEOUT
#define MAX_FILES	(FIRST_FAILURE - FIRST_ERROR)
#define SUB_BUCKET_BITS	2

static_assert(MAX_FILES >= CM_MSG_TYPES && MAX_FILES >= CM_CAUSES - FIRST_FAILURE);

const struct cm_counter_names cm_counter_names[CM_COUNTER_GROUPS] = {
	[CM_TX_MSGS]	   = { "cm_tx_msgs", cm_msg_names, CM_MSG_TYPES },
	[CM_TX_RETRIES]	   = { "cm_tx_retries", cm_msg_names, CM_MSG_TYPES },
	[CM_RX_MSGS]	   = { "cm_rx_msgs", cm_msg_names, CM_MSG_TYPES },
	[CM_RX_DUPLICATES] = { "cm_rx_duplicates", cm_msg_names, CM_MSG_TYPES },
	[CM_RX_ERRORS]	   = { "cm_rx_errors", cm_cause_names + FIRST_ERROR,
			       FIRST_FAILURE - FIRST_ERROR },
	[CM_FAILURES]	   = { "cm_failures", cm_cause_names + FIRST_FAILURE,
			       CM_CAUSES - FIRST_FAILURE },
};

struct counter_file {
	struct ib_port_attribute attr;
	u8 group;
	u8 index;
};

static struct attribute_group groups[CM_COUNTER_GROUPS];
static const struct attribute_group *group_list[CM_COUNTER_GROUPS + 1];
static struct counter_file files[CM_COUNTER_GROUPS][MAX_FILES];
static struct attribute *file_lists[CM_COUNTER_GROUPS][MAX_FILES + 1];

/* @index is that of its name in cm_counter_names[group]. */
atomic_long_t *cm_counter(struct cm_port *port, enum cm_counter_group group,
			  unsigned int index)
{
	if (group < CM_MSG_GROUPS)
		return &port->messages[group][index];
	return &port->errors[(group == CM_RX_ERRORS ? FIRST_ERROR : FIRST_FAILURE) + index];
}

static ssize_t show(struct ib_device *ibdev, u32 port_num,
		    struct ib_port_attribute *attr, char *buf)
{
	struct counter_file *file = container_of(attr, typeof(*file), attr);
	struct cm_port *port = cm_port_of(ibdev, port_num);

	return sysfs_emit(buf, "%lu\n",
			  atomic_long_read(cm_counter(port, file->group, file->index)));
}

static void init_group(u8 group)
{
	const struct cm_counter_names *names = &cm_counter_names[group];
	u8 index;

	for (index = 0; index < names->count; index++) {
		struct counter_file *file = &files[group][index];

		file->attr.attr.name = names->files[index];
		file->attr.attr.mode = 0444;
		file->attr.show = show;
		file->group = group;
		file->index = index;
		file_lists[group][index] = &file->attr.attr;
	}
	groups[group].name = names->folder;
	groups[group].attrs = file_lists[group];
	group_list[group] = &groups[group];
}

void cm_counters_init(void)
{
	u8 group;

	for (group = 0; group < CM_COUNTER_GROUPS; group++)
		init_group(group);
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

void cm_count_reject(struct cm_port *port, bool sent, u16 reason)
{
	atomic_long_inc(&port->rejects[sent][reason < CM_REJ_REASONS ? reason : 0]);
}

/* A bucket is a power of two, and the two bits that follow the highest. */
void cm_count_connect(struct cm_port *port, bool passive, u64 ns)
{
	struct cm_times *times = &port->connect_times[passive];
	u32 us = min_t(u64, div_u64(ns, NSEC_PER_USEC), U32_MAX);
	u32 shift = fls(us >> (SUB_BUCKET_BITS + 1));

	atomic_long_inc(&times->buckets[(shift << SUB_BUCKET_BITS) + (us >> shift)]);
	atomic64_add(us, &times->sum_us);
}

/* The first microsecond that is not in it any more */
u64 cm_time_bucket_end(unsigned int bucket)
{
	u32 shift = max(bucket >> SUB_BUCKET_BITS, 1U) - 1;

	return (u64)(bucket - (shift << SUB_BUCKET_BITS) + 1) << shift;
}
