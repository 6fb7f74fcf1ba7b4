// SPDX-License-Identifier: GPL-2.0
/*
 * A load that calls ib_cm directly. Writing "CLIENT SERVER TOTAL BATCH" to
 * ib_cm_bench in debugfs runs it between two IPv4 addresses of this machine.
 */
#include <linux/debugfs.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <net/ipv6.h>
#include <rdma/ib_cache.h>

#include "cycle.h"

/* Guards devices, and is held for a whole run so that none is removed. */
static DEFINE_MUTEX(bench_lock);
static struct ib_device *devices[2];
static struct dentry *control;

/* Put @new in the first slot that holds @old. */
static int replace_device(struct ib_device *old, struct ib_device *new)
{
	int i, ret = -EOPNOTSUPP;

	mutex_lock(&bench_lock);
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

static int run_command(const char *command)
{
	const struct ib_gid_attr *client, *server;
	char client_address[16], server_address[16];
	unsigned int total, batch;
	int ret;

	if (sscanf(command, "%15s %15s %u %u", client_address, server_address,
		   &total, &batch) != 4)
		return -EINVAL;
	client = find_gid(client_address);
	if (IS_ERR(client))
		return PTR_ERR(client);
	server = find_gid(server_address);
	if (IS_ERR(server)) {
		rdma_put_gid_attr(client);
		return PTR_ERR(server);
	}
	ret = run_cycles(client, server, total, batch);
	rdma_put_gid_attr(server);
	rdma_put_gid_attr(client);
	return ret;
}

static ssize_t control_write(struct file *file, const char __user *text,
			     size_t length, loff_t *offset)
{
	char command[64] = {};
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

static const struct file_operations control_fops = {
	.owner = THIS_MODULE,
	.write = control_write,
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
