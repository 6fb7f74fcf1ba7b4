// SPDX-License-Identifier: GPL-2.0
/* The controls in /sys/kernel/debug/ibloop. See Documentation/internals/ibloop.md. */

#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include "cm_faults.h"
#include "device.h"

#define MAX_LINE	64

/* One file. Either method may be missing. */
struct control {
	void (*show)(void *object, struct seq_file *file);
	int (*store)(void *object, char *line);
	void *object;
};

/* Two for each HCA, one for each port, and those of the CM */
static struct control controls[2 * IBLOOP_MAX_HCAS + IBLOOP_MAX_SWITCH_PORTS +
			       IBLOOP_FAULTS + 3];
static unsigned int nr_controls;
static struct dentry *top;

static int parse_flag(const char *line)
{
	static const char *const digits[] = { "0", "1" };

	return match_string(digits, ARRAY_SIZE(digits), line);
}

static void show_flag(const bool *flag, struct seq_file *file)
{
	spin_lock_irq(&ibloop_fabric_lock);
	seq_printf(file, "%d\n", *flag);
	spin_unlock_irq(&ibloop_fabric_lock);
}

static void cable_show(void *object, struct seq_file *file)
{
	struct ibloop_port *port = object;

	show_flag(&port->plugged, file);
}

static int cable_store(void *port, char *line)
{
	int plugged = parse_flag(line);

	if (plugged < 0)
		return plugged;
	ibloop_cable_set(port, plugged);
	return 0;
}

static void refuse_cm_show(void *object, struct seq_file *file)
{
	struct ibloop_hca *hca = object;

	show_flag(&hca->refuse_cm, file);
}

static int refuse_cm_store(void *object, char *line)
{
	struct ibloop_hca *hca = object;
	int refuse = parse_flag(line);

	if (refuse < 0)
		return refuse;
	spin_lock_irq(&ibloop_fabric_lock);
	hca->refuse_cm = refuse;
	spin_unlock_irq(&ibloop_fabric_lock);
	return 0;
}

static const char *const event_sources[] = {
	[IBLOOP_EVENTS_HOOK] = "hook",
	[IBLOOP_EVENTS_NATIVE] = "native",
	[IBLOOP_EVENTS_NONE] = "none",
};

static void events_show(void *object, struct seq_file *file)
{
	struct ibloop_hca *hca = object;

	spin_lock_irq(&ibloop_fabric_lock);
	seq_printf(file, "%s\n", event_sources[hca->events]);
	spin_unlock_irq(&ibloop_fabric_lock);
}

static int events_store(void *hca, char *line)
{
	int source = match_string(event_sources, ARRAY_SIZE(event_sources), line);

	if (source < 0)
		return source;
	ibloop_hca_set_events(hca, source);
	return 0;
}

static void rules_show(void *fault, struct seq_file *file)
{
	ibloop_cm_show_rules((uintptr_t)fault, file);
}

static int rules_store(void *fault, char *line)
{
	return ibloop_cm_set_rule((uintptr_t)fault, line);
}

static void log_show(void *unused, struct seq_file *file)
{
	ibloop_cm_show_log(file);
}

static void counters_show(void *unused, struct seq_file *file)
{
	ibloop_cm_show_counters(file);
}

static int reset_store(void *unused, char *line)
{
	if (parse_flag(line) != 1)
		return -EINVAL;
	ibloop_cm_reset();
	return 0;
}

static int control_show(struct seq_file *file, void *unused)
{
	const struct control *control = file->private;

	if (!control->show)
		return -EINVAL;
	control->show(control->object, file);
	return 0;
}

static int control_open(struct inode *inode, struct file *file)
{
	return single_open(file, control_show, inode->i_private);
}

static ssize_t control_write(struct file *file, const char __user *buffer,
			     size_t count, loff_t *position)
{
	const struct control *control = file_inode(file)->i_private;
	char line[MAX_LINE] = {};
	int err;

	if (!control->store || count >= sizeof(line))
		return -EINVAL;
	if (copy_from_user(line, buffer, count))
		return -EFAULT;
	err = control->store(control->object, strim(line));
	if (err)
		return err;
	return count;
}

static const struct file_operations control_fops = {
	.owner = THIS_MODULE,
	.open = control_open,
	.read = seq_read,
	.write = control_write,
	.llseek = seq_lseek,
	.release = single_release,
};

static void add_control(struct dentry *folder, const char *name,
			void (*show)(void *object, struct seq_file *file),
			int (*store)(void *object, char *line), void *object)
{
	struct control *control = &controls[nr_controls++];

	*control = (struct control) { show, store, object };
	debugfs_create_file(name, (show ? 0400 : 0) | (store ? 0200 : 0), folder,
			    control, &control_fops);
}

static void add_hca(struct ibloop_hca *hca)
{
	struct dentry *folder = debugfs_create_dir(hca->rdi.ibdev.name, top);
	char name[sizeof("port255")];
	u8 i;

	add_control(folder, "events", events_show, events_store, hca);
	add_control(folder, "refuse_cm", refuse_cm_show, refuse_cm_store, hca);
	for (i = 0; i < hca->node.nr_ports; i++) {
		struct ibloop_port *port = &hca->ports[i].link;

		snprintf(name, sizeof(name), "port%u", port->num);
		add_control(debugfs_create_dir(name, folder), "cable",
			    cable_show, cable_store, port);
	}
}

static void add_cm(void)
{
	struct dentry *folder = debugfs_create_dir("cm", top);
	uintptr_t fault;

	for (fault = 0; fault < IBLOOP_FAULTS; fault++)
		add_control(folder, ibloop_fault_names[fault], rules_show,
			    rules_store, (void *)fault);
	add_control(folder, "log", log_show, NULL, NULL);
	add_control(folder, "counters", counters_show, NULL, NULL);
	add_control(folder, "reset", NULL, reset_store, NULL);
}

void ibloop_debugfs_init(struct ibloop_hca **hcas, unsigned int count)
{
	unsigned int i;

	top = debugfs_create_dir(KBUILD_MODNAME, NULL);
	for (i = 0; i < count; i++)
		add_hca(hcas[i]);
	add_cm();
}

void ibloop_debugfs_exit(void)
{
	debugfs_remove(top);
}
