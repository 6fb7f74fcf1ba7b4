// SPDX-License-Identifier: GPL-2.0
/*
 * A load that calls ib_cm directly, between two IPv4 addresses of this
 * machine. Each write to ib_cm_bench in debugfs is a command; see cycle.h.
 *
 *	create CLIENT SERVER CAPACITY BATCH PACKET_LIFE_TIME
 *	connect COUNT
 *	close
 *	cycles COUNT
 *	barrier		wait for the RCU callbacks that are queued
 *
 * Closing the file destroys the run.
 */
#include <linux/debugfs.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <net/ipv6.h>
#include <rdma/ib_cache.h>

#include "cycle.h"

/* Guards the three below, and is held for the length of a command. */
static DEFINE_MUTEX(bench_lock);
static struct ib_device *devices[2];
static const struct ib_gid_attr *gids[2];	/* client and server */
static struct run *run;

static struct dentry *control;

static void end_run(void)
{
	int i;

	lockdep_assert_held(&bench_lock);

	if (run)
		run_destroy(run);
	run = NULL;
	for (i = 0; i < ARRAY_SIZE(gids); i++) {
		if (gids[i])
			rdma_put_gid_attr(gids[i]);
		gids[i] = NULL;
	}
}

/* Put @new in the first slot that holds @old. */
static int replace_device(struct ib_device *old, struct ib_device *new)
{
	int i, ret = -EOPNOTSUPP;

	mutex_lock(&bench_lock);
	if (old)
		end_run();
	for (i = 0; ret && i < ARRAY_SIZE(devices); i++) {
		if (devices[i] == old) {
			devices[i] = new;
			ret = 0;
		}
	}
	mutex_unlock(&bench_lock);
	return ret;
}

static int add_device(struct ib_device *device)
{
	return replace_device(NULL, device);
}

static void remove_device(struct ib_device *device, void *data)
{
	replace_device(device, NULL);
}

static struct ib_client bench_client = {
	.name = KBUILD_MODNAME,
	.add = add_device,
	.remove = remove_device,
};

static const struct ib_gid_attr *find_gid(const char *address)
{
	const struct ib_gid_attr *attr;
	union ib_gid gid;
	__be32 ip;
	int i;

	if (!in4_pton(address, -1, (u8 *)&ip, -1, NULL))
		return ERR_PTR(-EINVAL);
	ipv6_addr_set_v4mapped(ip, (struct in6_addr *)&gid);
	for (i = 0; i < ARRAY_SIZE(devices); i++) {
		if (!devices[i])
			continue;
		attr = rdma_find_gid(devices[i], &gid,
				     IB_GID_TYPE_ROCE_UDP_ENCAP, NULL);
		if (!IS_ERR(attr))
			return attr;
	}
	return ERR_PTR(-EADDRNOTAVAIL);
}

static int create_run(const char *arguments)
{
	unsigned int capacity, batch;
	const struct ib_gid_attr *gid;
	char addresses[2][16];
	struct run *created;
	u8 life_time;
	int i;

	if (sscanf(arguments, "%15s %15s %u %u %hhu", addresses[0],
		   addresses[1], &capacity, &batch, &life_time) != 5)
		return -EINVAL;
	end_run();
	for (i = 0; i < ARRAY_SIZE(gids); i++) {
		gid = find_gid(addresses[i]);
		if (IS_ERR(gid))
			return PTR_ERR(gid);
		gids[i] = gid;
	}
	created = run_create(gids[0], gids[1], capacity, batch, life_time);
	if (IS_ERR(created))
		return PTR_ERR(created);
	run = created;
	return 0;
}

static int run_command(const char *command)
{
	size_t prefix = str_has_prefix(command, "create ");
	unsigned int count;

	if (prefix)
		return create_run(command + prefix);
	if (!run)
		return -ENOTCONN;
	if (sscanf(command, "connect %u", &count) == 1)
		return run_connect(run, count);
	if (sysfs_streq(command, "close"))
		return run_close(run);
	if (sscanf(command, "cycles %u", &count) == 1)
		return run_cycles(run, count);
	if (!sysfs_streq(command, "barrier"))
		return -EINVAL;
	rcu_barrier();
	return 0;
}

static ssize_t control_write(struct file *file, const char __user *text,
			     size_t length, loff_t *offset)
{
	char command[80] = {};
	int ret;

	if (length >= sizeof(command))
		return -EINVAL;
	if (copy_from_user(command, text, length))
		return -EFAULT;
	mutex_lock(&bench_lock);
	ret = run_command(command);
	mutex_unlock(&bench_lock);
	if (ret)
		return ret;
	return length;
}

static int control_release(struct inode *inode, struct file *file)
{
	mutex_lock(&bench_lock);
	end_run();
	mutex_unlock(&bench_lock);
	return 0;
}

static const struct file_operations control_fops = {
	.owner = THIS_MODULE,
	.write = control_write,
	.release = control_release,
};

static int __init bench_init(void)
{
	int ret = ib_register_client(&bench_client);

	if (ret)
		return ret;
	control = debugfs_create_file(KBUILD_MODNAME, 0200, NULL, NULL,
				      &control_fops);
	return 0;
}
module_init(bench_init);

static void __exit bench_exit(void)
{
	debugfs_remove(control);
	ib_unregister_client(&bench_client);
}
module_exit(bench_exit);

MODULE_DESCRIPTION("Benchmark load for the InfiniBand connection manager");
MODULE_LICENSE("GPL");
