// SPDX-License-Identifier: GPL-2.0
/* Counters, module parameters and the log, as an administrator sees them. */
#include <linux/fs.h>
#include <linux/fs_struct.h>
#include <linux/kmsg_dump.h>
#include <linux/pid_namespace.h>

#include "selftest.h"

struct setting {
	char path[64];
	char text[24];
};

/* A kernel thread of the newest kernels has no files of its own. */
static struct file *open_as_init(const char *path, int flags)
{
	struct file *file;
	struct path root;

	get_fs_root(init_pid_ns.child_reaper->fs, &root);
	file = file_open_root(&root, path, flags, 0);
	path_put(&root);
	return file;
}

static ssize_t access_file(const char *path, char *text, size_t len, bool write)
{
	struct file *file = open_as_init(path, write ? O_WRONLY : O_RDONLY);
	loff_t pos = 0;
	ssize_t done;

	if (IS_ERR(file))
		return PTR_ERR(file);
	done = write ? kernel_write(file, text, len, &pos) : kernel_read(file, text, len, &pos);
	/* A kernel thread's fput() would leave the file open for a while. */
	__fput_sync(file);
	return done;
}

/* Returns the counter's value, or a negative errno. */
long counter(struct mock *hca, u32 port, const char *group, const char *name)
{
	char path[128], text[24] = "";
	ssize_t len;
	long value;

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/%u/%s/%s",
		 dev_name(&hca->device->dev), port, group, name);
	len = access_file(path, text, sizeof(text) - 1, false);
	if (len < 0)
		return len;
	if (!len || text[len - 1] != '\n')
		return -EINVAL;
	return kstrtol(text, 10, &value) ?: value;
}

static void write_setting(void *arg)
{
	struct setting *setting = arg;

	CHECK(access_file(setting->path, setting->text, strlen(setting->text), true) > 0);
}

/* Sets a parameter of ib_cm until the case is over. */
void set_parameter(const char *name, unsigned int value)
{
	struct setting *old = case_alloc(sizeof(*old));
	struct setting new;

	snprintf(old->path, sizeof(old->path), "/sys/module/ib_cm/parameters/%s", name);
	REQUIRE(access_file(old->path, old->text, sizeof(old->text) - 1, false) > 0);
	defer(write_setting, old);
	new = *old;
	snprintf(new.text, sizeof(new.text), "%u", value);
	write_setting(&new);
}

void set_window(unsigned int size)
{
	set_parameter("window", size);
	set_parameter("early_repeat_ms", 10000);
}

int log_lines_with(const char *text)
{
	struct kmsg_dump_iter iter;
	char line[256];
	int count = 0;
	size_t len;

	kmsg_dump_rewind(&iter);
	while (kmsg_dump_get_line(&iter, false, line, sizeof(line), &len))
		count += !!strnstr(line, text, len);
	return count;
}
