/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_COMPAT_CGROUP_H
#define CM_COMPAT_CGROUP_H

#include <linux/cgroup.h>

/* The caller is in an RCU read section. */
#ifdef CONFIG_CGROUPS
static inline u64 cm_current_cgroup_id(void)
{
	return cgroup_id(task_dfl_cgroup(current));
}

static inline void cm_current_cgroup_path(char *path, size_t size)
{
	cgroup_path(task_dfl_cgroup(current), path, size);
}
#else
static inline u64 cm_current_cgroup_id(void)
{
	return 0;
}

static inline void cm_current_cgroup_path(char *path, size_t size)
{
}
#endif

#endif /* CM_COMPAT_CGROUP_H */
