/* SPDX-License-Identifier: GPL-2.0 */
/* The code uses the newest kernel's names. This header gives them to older kernels. */
#ifndef CM_COMPAT_KERNEL_H
#define CM_COMPAT_KERNEL_H

#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/kernel.h>
#include <linux/rbtree.h>
#include <linux/sched.h>
#include <linux/timer.h>
#include <linux/workqueue.h>

#ifndef CM_HAVE_16_BITS
#define lower_16_bits(n)	((u16)(n))
#define upper_16_bits(n)	((u16)((n) >> 16))
#endif

#ifndef CM_HAVE_WQ_PERCPU
#define WQ_PERCPU		0
#endif

#ifndef CM_HAVE_DFL_WQ
#define system_dfl_wq		system_unbound_wq
#define system_percpu_wq	system_wq
#endif

#ifndef timer_container_of
#define timer_container_of	from_timer
#endif

#ifndef CM_HAVE_TIMER_DELETE
#define timer_delete		del_timer
#endif

#ifndef CM_HAVE_TIMER_DELETE_SYNC
#define timer_delete_sync	del_timer_sync
#endif

#ifndef CM_HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef CM_HAVE_RANGE_IDLE
static inline void usleep_range_idle(unsigned long min, unsigned long max)
{
	ktime_t least = ns_to_ktime((u64)min * NSEC_PER_USEC);

	set_current_state(TASK_IDLE);
	schedule_hrtimeout_range(&least, (u64)(max - min) * NSEC_PER_USEC, HRTIMER_MODE_REL);
}
#endif

#ifndef CM_HAVE_RB_FIND
static inline struct rb_node *rb_find(const void *key, const struct rb_root *root,
				      int (*compare)(const void *, const struct rb_node *))
{
	struct rb_node *at = root->rb_node;
	int order;

	while (at && (order = compare(key, at)))
		at = order < 0 ? at->rb_left : at->rb_right;
	return at;
}

/* Returns a node that equals @node, or else adds @node and returns NULL. */
static inline struct rb_node *rb_find_add(struct rb_node *node, struct rb_root *root,
					  int (*compare)(struct rb_node *, const struct rb_node *))
{
	struct rb_node **place = &root->rb_node, *above = NULL;
	int order;

	while (*place && (order = compare(node, *place))) {
		above = *place;
		place = order < 0 ? &above->rb_left : &above->rb_right;
	}
	if (*place)
		return *place;
	rb_link_node(node, above, place);
	rb_insert_color(node, root);
	return NULL;
}
#endif

#endif /* CM_COMPAT_KERNEL_H */
