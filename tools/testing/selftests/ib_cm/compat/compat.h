/* SPDX-License-Identifier: GPL-2.0 */
/* What the test modules use of the newest kernel, beyond what the product does. */
#ifndef SELFTEST_COMPAT_H
#define SELFTEST_COMPAT_H

/* Kbuild puts this header first, so it has to say this for the module. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/fs.h>
#include <linux/irq_work.h>
#include <linux/kmsg_dump.h>
#include <linux/kthread.h>
#include <rdma/ib_cm_ext.h>
#include <rdma/ib_smi.h>

#include "compat/kernel.h"
#include "compat/rdma.h"

#ifndef __FILE_NAME__
#define __FILE_NAME__			__FILE__
#endif

#ifndef in_hardirq
#define in_hardirq			in_irq
#endif

#ifndef IRQ_WORK_INIT_HARD
#define IRQ_WORK_INIT_HARD(fn)		{ .func = (fn) }
#endif

#ifndef CM_HAVE_KTHREAD_EXIT
#define kthread_complete_and_exit	complete_and_exit
#endif

#ifndef CM_HAVE_TASK_STATE
#define __state				state
#endif

#ifndef CM_HAVE_OPEN_PATH
#define file_open_root(root, ...)	file_open_root((root)->dentry, (root)->mnt, __VA_ARGS__)
#endif

#ifndef CM_HAVE_SHRINKER_NAME
#define register_shrinker(shrinker, ...) register_shrinker(shrinker)
#endif

#ifndef CM_HAVE_DUMP_ITER
#define kmsg_dump_iter			kmsg_dumper

static inline void rewind_dumper(struct kmsg_dumper *dumper)
{
	*dumper = (struct kmsg_dumper){ .active = true };
	kmsg_dump_rewind(dumper);
}

#define kmsg_dump_rewind		rewind_dumper
#endif

#ifdef CM_HAVE_SERVICE_MASK
#define ib_cm_listen(id, service)	ib_cm_listen(id, service, 0)
#endif

#ifndef CM_HAVE_QUERY_MAD
static inline void ib_init_query_mad(struct ib_smp *smp)
{
	smp->method = IB_MGMT_METHOD_GET;
	smp->mgmt_class = IB_MGMT_CLASS_SUBN_LID_ROUTED;
	smp->class_version = 1;
	smp->base_version = IB_MGMT_BASE_VERSION;
}
#endif

static inline void offer_local_dma_lkey(struct ib_device_attr *attr)
{
#ifdef CM_HAVE_KERNEL_CAPS
	attr->kernel_cap_flags |= IBK_LOCAL_DMA_LKEY;
#else
	attr->device_cap_flags |= IB_DEVICE_LOCAL_DMA_LKEY;
#endif
}

#endif
