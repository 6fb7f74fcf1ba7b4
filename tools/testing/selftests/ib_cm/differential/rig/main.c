// SPDX-License-Identifier: GPL-2.0
/* The module cannot be unloaded, because devices keep pointers to its code. */

#include <linux/module.h>

#include "rig.h"

static int reset(void *unused, u64 seed)
{
	wire_reset();
	personality_reset();
	sriov_reset();
	message_reset(seed);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(reset_fops, NULL, reset, "%llu\n");

static int __init rig_init(void)
{
	struct dentry *top = debugfs_create_dir(KBUILD_MODNAME, NULL);
	struct dentry *const sides[SIDES] = {
		debugfs_create_dir("0", top),
		debugfs_create_dir("1", top),
	};
	int err;

	debugfs_create_file_unsafe("reset", 0200, top, NULL, &reset_fops);
	sriov_init(sides);
	clog_init(top);
	err = hog_init(top);
	if (err)
		goto remove_files;
	err = wire_init(sides);
	if (err)
		goto remove_hog;
	err = personality_init(sides);
	if (!err)
		return 0;

	wire_exit();
remove_hog:
	hog_exit();
remove_files:
	debugfs_remove(top);
	return err;
}
module_init(rig_init);

MODULE_DESCRIPTION("A cable, driver personalities and stress for testing ib_cm");
MODULE_LICENSE("GPL");
