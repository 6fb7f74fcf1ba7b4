// SPDX-License-Identifier: GPL-2.0
/*
 * Tests of the ib_cm API. In debugfs, "cases" lists their names; writing one
 * to "run" runs it, and fails if it does. The reasons go to the kernel log,
 * and what a case has to tell besides to "remarks".
 */
#include <linux/debugfs.h>
#include <linux/irq_work.h>
#include <linux/llist.h>
#include <linux/module.h>
#include <linux/sched/debug.h>
#include <linux/sched/signal.h>
#include <linux/seq_file.h>

#include "compat/kernel.h"
#include "selftest.h"

#define MAX_REPORTS	20

bool stock;
module_param(stock, bool, 0444);
MODULE_PARM_DESC(stock, "Leave out the cases that the stock ib_cm cannot pass");

struct block {
	struct llist_node node;
	u64 data[];
};

struct deferred {
	struct llist_node node;
	void (*fn)(void *arg);
	void *arg;
};

DECLARE_COMPLETION(case_thread_done);

static DEFINE_MUTEX(run_lock);
static LLIST_HEAD(blocks);
static LLIST_HEAD(deferred);
static struct task_struct *case_thread;
static const struct test_case *running;
static atomic_t failures;
static char row_note[80];
static char remarks[SZ_16K];
static struct debugfs_blob_wrapper remarks_file = { .data = remarks };
static bool hung, cleaned_up, progressed;
static struct dentry *folder;

void fail(const char *where, const char *fmt, ...)
{
	struct va_format vaf = { .fmt = fmt };
	va_list args;

	if (atomic_inc_return(&failures) > MAX_REPORTS)
		return;
	va_start(args, fmt);
	vaf.va = &args;
	pr_err("%s: %s%s%pV\n", where, row_note, *row_note ? ": " : "", &vaf);
	va_end(args);
}

void note(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(row_note, sizeof(row_note), fmt, args);
	va_end(args);
}

void remark(const char *fmt, ...)
{
	size_t used = remarks_file.size;
	va_list args;

	va_start(args, fmt);
	remarks_file.size += vscnprintf(remarks + used, sizeof(remarks) - used, fmt, args);
	va_end(args);
	CHECK(remarks_file.size < sizeof(remarks) - 1);
}

void making_progress(void)
{
	WRITE_ONCE(progressed, true);
}

bool check_true(const char *where, const char *what, bool ok)
{
	if (!ok)
		fail(where, "not true: %s", what);
	return ok;
}

bool check_eq(const char *where, const char *what, s64 got, s64 want)
{
	if (got != want)
		fail(where, "%s is %lld (%#llx), not %lld (%#llx)", what, got, got, want, want);
	return got == want;
}

bool check_mem(const char *where, const char *what, const void *got,
	       const void *want, size_t len)
{
	const u8 *a = got, *b = want;

	for (int i = 0; i < len; i++) {
		int shown = min_t(int, len - i, 12);

		if (a[i] != b[i]) {
			fail(where, "%s from byte %d is %*ph, not %*ph", what, i,
			     shown, a + i, shown, b + i);
			return false;
		}
	}
	return true;
}

bool check_took(const char *where, unsigned long from, unsigned long to,
		unsigned int ms)
{
	/* Allows for rounding, and for a CM that reads another clock. */
	bool ok = time_after_eq(to, from + msecs_to_jiffies(ms) * 3 / 4);

	if (!ok)
		fail(where, "took %u ms, not %u", jiffies_to_msecs(to - from), ms);
	return ok;
}

bool keep_waiting(const char *where, const char *what, unsigned long since)
{
	if (time_after(jiffies, since + PATIENCE)) {
		fail(where, "gave up waiting for %s", what);
		give_up();
	}
	usleep_range(500, 1000);
	return true;
}

static bool is_busy(struct task_struct *task)
{
	unsigned int state = READ_ONCE(task->__state);

	/* A task may run on for a while after it has set a sleeping state. */
	if (state == TASK_RUNNING || state == TASK_WAKING || READ_ONCE(task->on_rq))
		return true;
	/* A work item that waits for a lock or an address has more to do. */
	return task->flags & PF_WQ_WORKER &&
	       (state & TASK_IDLE) == TASK_UNINTERRUPTIBLE;
}

/* True if no other kernel thread is busy or has run since the last look. */
static bool kernel_is_idle(unsigned long *last_switches, bool name_the_busy)
{
	unsigned long switches = 0;
	struct task_struct *task;
	bool idle = true;

	rcu_read_lock();
	for_each_process(task) {
		if (task == current || !(task->flags & PF_KTHREAD))
			continue;
		if (name_the_busy && is_busy(task))
			sched_show_task(task);
		idle &= !is_busy(task);
		switches += READ_ONCE(task->nvcsw);
	}
	rcu_read_unlock();
	idle &= switches == *last_switches;
	*last_switches = switches;
	return idle;
}

/*
 * Waits until the CM has done all it will do before its next timer. This
 * orders a case's steps, and proves that nothing happened, however slow the
 * guest is and whichever workqueues the CM uses.
 */
void settle(void)
{
	unsigned long switches = 0, since = jiffies;

	while (!kernel_is_idle(&switches, false) &&
	       !kernel_is_idle(&switches, time_after(jiffies, since + PATIENCE)))
		keep_waiting(HERE, "the kernel to be idle", since);
}

bool in_case_thread(void)
{
	return current == case_thread;
}

void *case_alloc(size_t size)
{
	struct block *block = kzalloc(sizeof(*block) + size, GFP_KERNEL | __GFP_NOFAIL);

	llist_add(&block->node, &blocks);
	return block->data;
}

void defer(void (*fn)(void *), void *arg)
{
	struct deferred *action = case_alloc(sizeof(*action));

	action->fn = fn;
	action->arg = arg;
	llist_add(&action->node, &deferred);
}

static struct {
	int (*fn)(void *arg);
	void *arg;
	int result;
} errand;
static DECLARE_COMPLETION(errand_done);

static void run_errand(void)
{
	errand.result = errand.fn(errand.arg);
	complete(&errand_done);
}

static void errand_in_hardirq(struct irq_work *work)
{
	CHECK(in_hardirq());
	run_errand();
}

static void errand_in_softirq(struct timer_list *timer)
{
	CHECK(in_serving_softirq());
	run_errand();
}

int run_in(enum context context, int (*fn)(void *), void *arg)
{
	static struct irq_work work = IRQ_WORK_INIT_HARD(errand_in_hardirq);
	static DEFINE_TIMER(timer, errand_in_softirq);
	static DEFINE_SPINLOCK(lock);
	unsigned long flags;

	errand.fn = fn;
	errand.arg = arg;
	switch (context) {
	case IN_THREAD:
		run_errand();
		break;
	case IN_HARDIRQ:
		irq_work_queue(&work);
		break;
	case IN_SOFTIRQ:
		mod_timer(&timer, jiffies);
		break;
	case UNDER_SPINLOCK:
		spin_lock_irqsave(&lock, flags);
		run_errand();
		CHECK(irqs_disabled());
		spin_unlock_irqrestore(&lock, flags);
		break;
	}
	wait_for_completion(&errand_done);
	irq_work_sync(&work);
	timer_delete_sync(&timer);
	return errand.result;
}

static int run_body(void *unused)
{
	case_thread = current;
	running->run();
	note("at the end");
	expect_quiet();
	give_up();
}

static int clean_up(void *unused)
{
	struct deferred *action;

	case_thread = current;
	note("cleaning up");
	swarm_clean_up();
	crowds_clean_up();
	conns_clean_up();
	mocks_clean_up();
	llist_for_each_entry(action, llist_del_all(&deferred), node)
		action->fn(action->arg);
	cleaned_up = true;
	give_up();
}

/* A thread of its own lets a helper end the case, and a hang be reported. */
static void run_thread(int (*fn)(void *))
{
	struct task_struct *task = kthread_run(fn, NULL, "ib_cm_selftest");

	if (!CHECK(!IS_ERR(task)))
		return;
	do {
		WRITE_ONCE(progressed, false);
		hung = !wait_for_completion_timeout(&case_thread_done, 5 * PATIENCE);
	} while (hung && READ_ONCE(progressed));
	if (hung) {
		fail(HERE, "%s hangs", running->name);
		__module_get(THIS_MODULE);
	}
	case_thread = NULL;
}

static int run_case(const struct test_case *test)
{
	bool warned = test_taint(TAINT_WARN);
	struct block *block, *next;

	if (hung)
		return -EDEADLK;
	running = test;
	*row_note = '\0';
	remarks_file.size = 0;
	atomic_set(&failures, 0);
	run_thread(run_body);
	cleaned_up = false;
	if (!hung)
		run_thread(clean_up);
	/* What is left may still be using the case's memory. */
	if (!hung && !cleaned_up) {
		hung = true;
		__module_get(THIS_MODULE);
	}
	if (hung)
		return -EDEADLK;
	llist_for_each_entry_safe(block, next, llist_del_all(&blocks), node)
		kfree(block);
	CHECK_EQ(test_taint(TAINT_WARN), warned);
	return atomic_read(&failures) ? -EIO : 0;
}

static const struct test_case *find_case(const char *name)
{
	for (const struct test_case *const *subject = subjects; *subject; subject++)
		for (const struct test_case *test = *subject; test->name; test++)
			if (sysfs_streq(test->name, name))
				return test;
	return NULL;
}

static ssize_t run_write(struct file *file, const char __user *buf, size_t len,
			 loff_t *pos)
{
	const struct test_case *test;
	char name[96] = "";
	int err;

	if (copy_from_user(name, buf, min(len, sizeof(name) - 1)))
		return -EFAULT;
	test = find_case(name);
	if (!test)
		return -ENOENT;
	mutex_lock(&run_lock);
	err = run_case(test);
	mutex_unlock(&run_lock);
	return err ?: len;
}

static const struct file_operations run_fops = {
	.owner = THIS_MODULE,
	.write = run_write,
};

static int cases_show(struct seq_file *seq, void *unused)
{
	for (const struct test_case *const *subject = subjects; *subject; subject++)
		for (const struct test_case *test = *subject; test->name; test++)
			if (!(stock && test->ours_only))
				seq_printf(seq, "%s\n", test->name);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(cases);

static int __init selftest_init(void)
{
	folder = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("cases", 0400, folder, NULL, &cases_fops);
	debugfs_create_file("run", 0200, folder, NULL, &run_fops);
	debugfs_create_blob("remarks", 0400, folder, &remarks_file);
	return 0;
}
module_init(selftest_init);

static void __exit selftest_exit(void)
{
	debugfs_remove(folder);
}
module_exit(selftest_exit);

MODULE_DESCRIPTION("Tests of the InfiniBand CM's kernel API");
MODULE_LICENSE("GPL");
