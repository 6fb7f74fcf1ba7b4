// SPDX-License-Identifier: GPL-2.0
/*
 * Filling the system's shared workqueues with items that sleep. Their limit is
 * lowered meanwhile, which has the same effect as hundreds of threads would.
 */

#include <linux/jiffies.h>
#include <linux/mutex.h>
#include <linux/sched.h>
#include <linux/workqueue.h>

#include "compat/kernel.h"
#include "rig.h"

#define SLOTS		8
#define MAX_CPUS	4

/* A row for each CPU's part of system_percpu_wq, and one for system_dfl_wq */
static struct work_struct sleepers[MAX_CPUS + 1][SLOTS];
static unsigned long until;
/* Lets one writer at a time queue the sleepers. */
static DEFINE_MUTEX(clog_lock);

static void sleep_on(struct work_struct *work)
{
	long left;

	while ((left = READ_ONCE(until) - jiffies) > 0)
		schedule_timeout_idle(left);
	workqueue_set_max_active(system_percpu_wq, WQ_DFL_ACTIVE);
	workqueue_set_max_active(system_dfl_wq, WQ_MAX_ACTIVE);
}

static int fill(void *unused, u64 ms)
{
	unsigned int slot, cpu;

	if (nr_cpu_ids > MAX_CPUS)
		return -ERANGE;
	mutex_lock(&clog_lock);
	WRITE_ONCE(until, jiffies + msecs_to_jiffies(ms));
	workqueue_set_max_active(system_percpu_wq, SLOTS);
	workqueue_set_max_active(system_dfl_wq, SLOTS);
	for (slot = 0; slot < SLOTS; slot++) {
		for_each_online_cpu(cpu)
			queue_work_on(cpu, system_percpu_wq, &sleepers[cpu][slot]);
		queue_work(system_dfl_wq, &sleepers[MAX_CPUS][slot]);
	}
	mutex_unlock(&clog_lock);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(clog_fops, NULL, fill, "%llu\n");

void clog_init(struct dentry *top)
{
	unsigned int row, slot;

	for (row = 0; row <= MAX_CPUS; row++)
		for (slot = 0; slot < SLOTS; slot++)
			INIT_WORK(&sleepers[row][slot], sleep_on);
	debugfs_create_file_unsafe("clog_ms", 0200, top, NULL, &clog_fops);
}
