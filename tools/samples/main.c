// SPDX-License-Identifier: GPL-2.0
/* Each device has a server, and a client that files in debugfs drive. */

#include <linux/debugfs.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "sample.h"

static struct ib_client sample_client;
static struct dentry *top_folder;

/* Returns the number of GIDs, which are written as IPv6 addresses. */
static int parse_gids(char *text, union ib_gid *gids, int most)
{
	int count = 0;
	char *word;

	while ((word = strsep(&text, "\n "))) {
		if (!*word)
			continue;
		if (count == most || !in6_pton(word, -1, gids[count++].raw, -1, NULL))
			return -EINVAL;
	}
	return count;
}

/* Closes the connection, and opens another unless @nr_paths is 0. */
static int reconnect(struct sample_device *dev, const union ib_gid *peer,
		     int nr_paths)
{
	struct sample_conn *conn = NULL;

	mutex_lock(&dev->client_lock);
	if (dev->client)
		sample_close(dev->client);
	if (nr_paths)
		conn = sample_connect(dev, peer, nr_paths);
	dev->client = IS_ERR(conn) ? NULL : conn;
	mutex_unlock(&dev->client_lock);
	return PTR_ERR_OR_ZERO(conn);
}

static ssize_t connect_write(struct file *file, const char __user *user_text,
			     size_t len, loff_t *pos)
{
	struct sample_device *dev = file->private_data;
	bool two_paths = rdma_protocol_ib(dev->ibdev, 1) &&
			 rdma_is_port_valid(dev->ibdev, 2);
	char text[2 * INET6_ADDRSTRLEN] = "";
	union ib_gid peer[2];
	int ret;

	if (len >= sizeof(text))
		return -EINVAL;
	if (copy_from_user(text, user_text, len))
		return -EFAULT;
	ret = parse_gids(text, peer, 1 + two_paths);
	if (ret >= 0)
		ret = reconnect(dev, peer, ret);
	return ret ?: len;
}

static const struct file_operations connect_fops = {
	.owner = THIS_MODULE,
	.open = simple_open,
	.write = connect_write,
};

/* One block at a time: into @to if that is given, else out of @from. */
static ssize_t move_block(struct sample_device *dev, char __user *to,
			  const char __user *from, size_t len, loff_t *pos)
{
	u32 block;
	int err;

	if (*pos >= NR_BLOCKS * BLOCK_BYTES)
		return to ? 0 : -ENOSPC;
	if (len < BLOCK_BYTES || *pos % BLOCK_BYTES)
		return -EINVAL;
	block = *pos / BLOCK_BYTES;

	mutex_lock(&dev->client_lock);
	if (!dev->client)
		err = -ENOTCONN;
	else if (to)
		err = sample_get(dev->client, block, to);
	else
		err = sample_put(dev->client, block, from);
	mutex_unlock(&dev->client_lock);
	if (err)
		return err;
	*pos += BLOCK_BYTES;
	return BLOCK_BYTES;
}

static ssize_t data_read(struct file *file, char __user *to, size_t len,
			 loff_t *pos)
{
	return move_block(file->private_data, to, NULL, len, pos);
}

static ssize_t data_write(struct file *file, const char __user *from, size_t len,
			  loff_t *pos)
{
	return move_block(file->private_data, NULL, from, len, pos);
}

static const struct file_operations data_fops = {
	.owner = THIS_MODULE,
	.open = simple_open,
	.read = data_read,
	.write = data_write,
};

static int status_show(struct seq_file *seq, void *unused)
{
	struct sample_device *dev = seq->private;
	struct sample_conn *conn;

	mutex_lock(&dev->client_lock);
	conn = dev->client;
	if (!conn)
		seq_puts(seq, "not connected\n");
	else if (READ_ONCE(conn->error))
		seq_printf(seq, "failed: error %d\n", conn->error);
	else
		seq_printf(seq, "connected: port %u, migrations %d, alternate %s\n",
			   sample_path_in_use(conn) + 1,
			   atomic_read(&conn->migrations),
			   conn->fails_over && sample_is_armed(conn) ? "armed" : "none");
	mutex_unlock(&dev->client_lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(status);

static int add_device(struct ib_device *ibdev)
{
	struct sample_device *dev;
	int err;

	if (!rdma_is_port_valid(ibdev, 1) || !rdma_cap_ib_cm(ibdev, 1))
		return -EOPNOTSUPP;
	dev = kzalloc(sizeof(*dev), GFP_KERNEL);
	if (!dev)
		return -ENOMEM;
	dev->ibdev = ibdev;
	mutex_init(&dev->client_lock);
	dev->pd = ib_alloc_pd(ibdev, 0);
	err = PTR_ERR_OR_ZERO(dev->pd) ?: sample_listen(dev);
	if (err) {
		if (!IS_ERR(dev->pd))
			ib_dealloc_pd(dev->pd);
		kfree(dev);
		return err;
	}

	dev->folder = debugfs_create_dir(dev_name(&ibdev->dev), top_folder);
	debugfs_create_file("connect", 0200, dev->folder, dev, &connect_fops);
	debugfs_create_file("data", 0600, dev->folder, dev, &data_fops);
	debugfs_create_file("status", 0400, dev->folder, dev, &status_fops);
	ib_set_client_data(ibdev, &sample_client, dev);
	return 0;
}

static void remove_device(struct ib_device *ibdev, void *data)
{
	struct sample_device *dev = data;

	/* This waits for those who are using the files. */
	debugfs_remove(dev->folder);
	reconnect(dev, NULL, 0);
	sample_stop_listening(dev);
	ib_dealloc_pd(dev->pd);
	kfree(dev);
}

static struct ib_client sample_client = {
	.name = KBUILD_MODNAME,
	.add = add_device,
	.remove = remove_device,
};

static void unregister_helpers(void)
{
	ib_sa_unregister_client(&sample_sa_client);
	debugfs_remove(top_folder);
}

static int __init sample_init(void)
{
	int err;

	top_folder = debugfs_create_dir(KBUILD_MODNAME, NULL);
	ib_sa_register_client(&sample_sa_client);
	err = ib_register_client(&sample_client);
	if (err)
		unregister_helpers();
	return err;
}
module_init(sample_init);

static void __exit sample_exit(void)
{
	ib_unregister_client(&sample_client);
	unregister_helpers();
}
module_exit(sample_exit);

MODULE_DESCRIPTION("Sample consumer of the InfiniBand CM: PUT and GET with failover");
MODULE_LICENSE("GPL");
