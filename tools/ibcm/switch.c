// SPDX-License-Identifier: GPL-2.0
/* ibcm switch: choose an ib_cm for every boot, and load it now if that cuts nobody off. */

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ibcm.h"

#define EXIT_REBOOT	3
#define CHOOSE		SCRIPTS "/choose"
#define ROCE_SETTINGS	"/sys/kernel/config/rdma_cm"

/* Standard output may be JSON, so whatever the command prints is a remark. */
static bool succeeds(struct words command)
{
	fflush(stdout);
	return !system(words(WITH_SBIN "%s >&2", command.text).text);
}

static const char *name_at(json_object *modules, size_t index)
{
	return string(element(modules, index), "module");
}

static void save(json_object *settings, const char *pattern)
{
	glob_t found = {};

	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		set_string(settings, found.gl_pathv[i], read_file(found.gl_pathv[i]).text);
	globfree(&found);
}

static void restore(json_object *settings)
{
	json_object_object_foreach(settings, path, value) {
		const char *text = json_object_get_string(value);
		FILE *file;

		if (!strcmp(read_file(path).text, text))
			continue;
		file = fopen(path, "we");
		if (file)
			fputs(text, file);
		if (!file || fclose(file))
			warnx("%s was %s, and cannot be set to that again", path, text);
	}
}

/* rdma_cm keeps a device's RoCE mode and ToS, but shows them only while it has a folder. */
static void show_roce_settings(bool shown)
{
	json_object *devices = names_of("/sys/class/infiniband/*");

	for (size_t i = 0; i < length(devices); i++) {
		struct words folder = words(ROCE_SETTINGS "/%s",
					    json_object_get_string(element(devices, i)));

		if (shown)
			mkdir(folder.text, 0755);
		else
			rmdir(folder.text);
	}
	json_object_put(devices);
}

/* Returns false if a module has found a user meanwhile. All of them are loaded at the end. */
static bool reload(json_object *modules)
{
	json_object *settings = new_object();
	size_t unloaded = 0, left;
	sigset_t all;

	/* A hang-up halfway would leave the host without RDMA. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);

	show_roce_settings(true);
	save(settings, ROCE_SETTINGS "/*/ports/*/*");
	show_roce_settings(false);
	save(settings, "/proc/sys/net/rdma_ucm/*");
	/* The last one is ib_cm, whose parameters are not those of its successor. */
	for (size_t i = 0; i + 1 < length(modules); i++)
		save(settings, words("/sys/module/%s/parameters/*", name_at(modules, i)).text);

	while (unloaded < length(modules) &&
	       !syscall(SYS_delete_module, name_at(modules, unloaded), O_NONBLOCK))
		unloaded++;
	if (unloaded < length(modules))
		warn("cannot unload %s", name_at(modules, unloaded));

	for (left = unloaded; left--; )
		if (!succeeds(words("modprobe %s", name_at(modules, left))))
			warnx("cannot load %s again", name_at(modules, left));
	show_roce_settings(true);
	restore(settings);
	show_roce_settings(false);
	json_object_put(settings);
	return unloaded == length(modules);
}

static bool any_is_used(json_object *modules)
{
	for (size_t i = 0; i < length(modules); i++)
		if (length(member(element(modules, i), "users")))
			return true;
	return false;
}

static bool all_are_loaded(json_object *modules)
{
	for (size_t i = 0; i < length(modules); i++)
		if (access(words("/sys/module/%s", name_at(modules, i)).text, F_OK))
			return false;
	return true;
}

/* A vendor's module is the stock one of its stack. */
static bool is_wanted(json_object *module)
{
	return options.to_stock ? is(module, "module", "stock") || is(module, "module", "other") :
				  is(module, "module", "ours");
}

static void print_users(json_object *modules)
{
	puts("ib_cm is in use:");
	for (size_t i = 0; i < length(modules); i++) {
		json_object *users = member(element(modules, i), "users");

		for (size_t user = 0; user < length(users); user++)
			printf("  %-12s %s\n", user ? "" : name_at(modules, i),
			       json_object_get_string(element(users, user)));
	}
}

static int report(json_object *modules, bool reboot)
{
	const char *wanted = options.to_stock ? "The stock ib_cm" : "Our ib_cm";
	json_object *result = new_object(), *loaded = loaded_module();
	bool failed = !reboot && length(modules) && !is_wanted(loaded);

	set(result, "loaded", loaded);
	set(result, "holders", modules);
	set(result, "reboot_needed", json_object_new_boolean(reboot));
	if (options.json) {
		print_json(result);
	} else if (reboot) {
		if (any_is_used(modules))
			print_users(modules);
		printf("%s will load at the next boot. A reboot is needed%s.\n", wanted,
		       any_is_used(modules) ? ", unless you stop those and run this again" : "");
	} else if (!failed) {
		printf("%s %s, now and after a boot. No reboot is needed.\n", wanted,
		       is(loaded, "module", "none") ? "loads when it is needed" : "is in use");
	}
	if (failed)
		warnx("%s did not load, and %s: see dmesg", wanted,
		      is(loaded, "module", "none") ? "nor did another" : "the stock one serves");
	failed |= !all_are_loaded(modules);
	json_object_put(result);
	return failed ? EXIT_FAILURE : reboot ? EXIT_REBOOT : EXIT_SUCCESS;
}

int run_switch(void)
{
	json_object *modules = json_object_new_array(), *loaded, *next;
	bool reboot = false;

	if (geteuid())
		errx(EXIT_FAILURE, "this needs root: run it with sudo");
	if (access(CHOOSE, X_OK)) {
		if (!options.to_stock)
			errx(EXIT_FAILURE, "ours is not installed: see ib-cm-dkms, or \"make install\"");
	} else if (!succeeds(words(CHOOSE " %s", options.to_stock ? "stock" : "ours"))) {
		errx(EXIT_FAILURE, "the module that is loaded stays");
	}

	next = next_module();
	if (is(next, "module", "unknown"))
		errx(EXIT_FAILURE, "a rule in modprobe.d loads ib_cm with \"%s\": remove it first",
		     string(next, "command"));
	if (!is_wanted(next))
		errx(EXIT_FAILURE, "modprobe would not load that module: see \"ibcm status\"");

	loaded = loaded_module();
	if (!is(loaded, "module", "none") &&
	    !(is_wanted(loaded) && is(loaded, "srcversion", string(next, "srcversion")))) {
		add_with_holders(modules, "ib_cm");
		/* The modules on disk might not load on the ib_core that runs. */
		reboot = has_new_stack();
		if (reboot)
			warnx("another kernel or RDMA stack has been installed since the boot");
		reboot = reboot || any_is_used(modules) || !reload(modules);
	}
	json_object_put(loaded);
	json_object_put(next);
	return report(modules, reboot);
}
