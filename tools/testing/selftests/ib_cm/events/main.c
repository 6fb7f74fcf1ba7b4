// SPDX-License-Identifier: GPL-2.0
/*
 * Tests of mthca_events. The files in debugfs:
 *
 * cases   lists the cases, which run on a mock HCA
 * run     runs the case whose name is written; the kernel log says why it failed
 * seen    hands out the events of all devices since it was last read
 * inject  gives a real device an SMP; see inject.c
 */
#include <linux/debugfs.h>
#include <linux/module.h>

#include "selftest.h"

#define MAX_COMMAND	256

static DEFINE_MUTEX(command_lock);
static atomic_t failures;
static struct dentry *folder;

bool check_eq(const char *file, int line, const char *what, s64 got, s64 want)
{
	if (got == want)
		return true;
	atomic_inc(&failures);
	pr_err("%s.c:%d: %s is %lld (%#llx), not %lld (%#llx)\n", file, line,
	       what, got, got, want, want);
	return false;
}

static int run_case(const struct test_case *test)
{
	struct mock *hca = mock_create();
	struct sighting unexpected;

	if (!hca)
		return -ENOMEM;
	atomic_set(&failures, 0);
	if (test->registers_itself ||
	    CHECK_EQ(ib_register_device(&hca->ib, "mock%d", NULL), 0))
		test->run(hca);
	consumer_settle();
	while (consumer_take(&unexpected))
		CHECK_EQ(unexpected.event, -1);
	mock_destroy(hca);
	return atomic_read(&failures) ? -EIO : 0;
}

static int run(char *name)
{
	for (const struct test_case *test = cases; test->name; test++)
		if (!strcmp(test->name, name))
			return run_case(test);
	return -ENOENT;
}

static ssize_t command_write(struct file *file, const char __user *buf,
			     size_t len, loff_t *pos)
{
	int (*command)(char *text) = file->private_data;
	char text[MAX_COMMAND] = "";
	int err;

	if (len >= sizeof(text))
		return -E2BIG;
	if (copy_from_user(text, buf, len))
		return -EFAULT;
	mutex_lock(&command_lock);
	err = command(strim(text));
	mutex_unlock(&command_lock);
	return err ?: len;
}

static const struct file_operations command_fops = {
	.owner = THIS_MODULE,
	.open = simple_open,
	.write = command_write,
};

static int cases_show(struct seq_file *seq, void *unused)
{
	for (const struct test_case *test = cases; test->name; test++)
		seq_printf(seq, "%s\n", test->name);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(cases);

/* Showing consumes, so the buffer must be big enough at the first attempt. */
static int seen_open(struct inode *inode, struct file *file)
{
	return single_open_size(file, consumer_show, NULL, SZ_64K);
}

static const struct file_operations seen_fops = {
	.owner = THIS_MODULE,
	.open = seen_open,
	.read = seq_read,
	.release = single_release,
};

static int __init selftest_init(void)
{
	int err = ib_register_client(&consumer);

	if (err)
		return err;
	folder = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("cases", 0400, folder, NULL, &cases_fops);
	debugfs_create_file("run", 0200, folder, run, &command_fops);
	debugfs_create_file("seen", 0400, folder, NULL, &seen_fops);
	debugfs_create_file("inject", 0200, folder, inject, &command_fops);
	return 0;
}
module_init(selftest_init);

static void __exit selftest_exit(void)
{
	struct sighting unread;

	debugfs_remove(folder);
	ib_unregister_client(&consumer);
	while (consumer_take(&unread))
		;
}
module_exit(selftest_exit);

MODULE_DESCRIPTION("Tests of mthca_events");
MODULE_LICENSE("GPL");
