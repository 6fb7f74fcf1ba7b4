// SPDX-License-Identifier: GPL-2.0
/* ibcm status: which ib_cm is loaded, which would be, and its settings. */

#include <glob.h>
#include <libgen.h>
#include <unistd.h>

#include "ibcm.h"

#define MODULE		"/sys/module/ib_cm"
/* No other ib_cm has this parameter. */
#define HALLMARK	"max_closings"
/* Debian keeps these programs out of a user's PATH. */
#define KMOD(command)	"PATH=/usr/sbin:/sbin:/usr/bin:/bin; { " command "; } 2>/dev/null"

static struct words first_line(FILE *file)
{
	struct words line = {};

	if (file && fgets(line.text, sizeof(line.text), file))
		line.text[strcspn(line.text, "\n")] = '\0';
	return words("%s", line.text);
}

static struct words read_file(const char *path)
{
	FILE *file = fopen(path, "re");
	struct words line = first_line(file);

	if (file)
		fclose(file);
	return line;
}

static struct words output_of(const char *command)
{
	FILE *pipe = popen(command, "re");
	struct words line = first_line(pipe);

	if (pipe)
		pclose(pipe);
	return line;
}

static void set_unless_empty(json_object *object, const char *name, struct words value)
{
	if (*value.text)
		set_string(object, name, value.text);
}

static const char *loaded_kind(void)
{
	if (access(MODULE, F_OK))
		return "none";
	if (!access(MODULE "/parameters/" HALLMARK, F_OK))
		return "ours";
	return strchr(read_file(MODULE "/taint").text, 'O') ? "other" : "stock";
}

static void add_names(json_object *array, const char *pattern)
{
	glob_t found;

	if (!glob(pattern, 0, NULL, &found))
		for (size_t i = 0; i < found.gl_pathc; i++)
			json_object_array_add(array,
					      json_object_new_string(basename(found.gl_pathv[i])));
	globfree(&found);
}

static json_object *loaded_module(void)
{
	json_object *module = new_object();

	set_string(module, "module", loaded_kind());
	set_unless_empty(module, "version", read_file(MODULE "/version"));
	set_unless_empty(module, "srcversion", read_file(MODULE "/srcversion"));
	add_names(child(module, "used_by", json_type_array), MODULE "/holders/*");
	return module;
}

static json_object *next_module(void)
{
	struct words action = output_of(KMOD("modprobe --show-depends ib_cm | tail -n 1"));
	struct words file = output_of(KMOD("modinfo -F filename ib_cm"));
	json_object *module = new_object();

	/* A rule in modprobe.d can load anything. */
	if (!strncmp(action.text, "install ", strlen("install "))) {
		set_string(module, "module", "unknown");
		set_string(module, "command", action.text + strlen("install "));
		return module;
	}
	set_string(module, "module", !*file.text ? "none" :
		   *output_of(KMOD("modinfo -F parm ib_cm | grep ^" HALLMARK)).text ? "ours" :
		   *output_of(KMOD("modinfo -F intree ib_cm")).text ? "stock" : "other");
	set_unless_empty(module, "version", output_of(KMOD("modinfo -F version ib_cm")));
	set_unless_empty(module, "srcversion", output_of(KMOD("modinfo -F srcversion ib_cm")));
	set_unless_empty(module, "file", file);
	return module;
}

static json_object *settings(void)
{
	json_object *names = json_object_new_array(), *values = new_object();

	add_names(names, MODULE "/parameters/*");
	for (size_t i = 0; i < length(names); i++) {
		const char *name = json_object_get_string(element(names, i));
		struct words value = read_file(words(MODULE "/parameters/%s", name).text);

		if (strspn(value.text, "YN"))
			set(values, name, json_object_new_boolean(*value.text == 'Y'));
		else
			set_number(values, name, strtoull(value.text, NULL, 10));
	}
	json_object_put(names);
	return values;
}

/* Returns NULL if there is nothing to do. */
static const char *advice(json_object *loaded, json_object *next)
{
	if (is(loaded, "module", "ours") && is(next, "module", "ours") &&
	    !is(loaded, "srcversion", string(next, "srcversion")))
		return "another version is installed: reboot, or reload ib_cm";
	if (is(loaded, "module", "ours"))
		return is(next, "module", "ours") || is(next, "module", "unknown") ? NULL :
		       "ours is not installed for this kernel, so a reboot ends it";
	if (!is(next, "module", "ours") && !is(next, "module", "unknown"))
		return "install ours for this kernel (ib-cm-dkms, or \"make install\"), then reboot";
	return is(loaded, "module", "none") ? "run \"sudo modprobe ib_cm\"" :
	       "reboot, or stop what uses RDMA, unload ib_cm and run \"sudo modprobe ib_cm\"";
}

void exit_unless_ours_is_loaded(void)
{
	json_object *loaded = loaded_module();

	if (!is(loaded, "module", "ours"))
		errx(EXIT_FAILURE, "%s: %s",
		     is(loaded, "module", "none") ? "ib_cm is not loaded" :
		     is(loaded, "module", "stock") ?
		     "the stock ib_cm is loaded, which reports nothing" :
		     "another vendor's ib_cm is loaded", advice(loaded, next_module()));
	json_object_put(loaded);
}

static void print_module(const char *title, json_object *module)
{
	json_object *users = member(module, "used_by");

	printf("%-11s%s%s%s", title, paint(is(module, "module", "ours") ? GREEN : YELLOW),
	       string(module, "module"), paint(PLAIN));
	if (member(module, "version"))
		printf(", version %s", string(module, "version"));
	if (member(module, "file"))
		printf(", from %s", string(module, "file"));
	if (member(module, "command"))
		printf(": modprobe would run \"%s\"", string(module, "command"));
	for (size_t i = 0; i < length(users); i++)
		printf("%s %s", i ? "" : ", used by", json_object_get_string(element(users, i)));
	putchar('\n');
}

static void print_status(json_object *status)
{
	const char *title = "Settings:";

	print_module("Loaded:", member(status, "loaded"));
	print_module("Next load:", member(status, "next"));
	json_object_object_foreach(member(status, "settings"), name, value) {
		bool flag = json_object_is_type(value, json_type_boolean);

		printf("%-11s%s=%s\n", title, name, !flag ? json_object_get_string(value) :
		       json_object_get_boolean(value) ? "Y" : "N");
		title = "";
	}
	if (member(status, "advice"))
		printf("%-11s%s\n", "To do:", string(status, "advice"));
}

int run_status(void)
{
	json_object *status = new_object(), *loaded = loaded_module(), *next = next_module();
	bool ours = is(loaded, "module", "ours");

	set(status, "loaded", loaded);
	set(status, "next", next);
	set(status, "settings", ours ? settings() : new_object());
	if (advice(loaded, next))
		set_string(status, "advice", advice(loaded, next));
	if (options.json)
		print_json(status);
	else
		print_status(status);
	json_object_put(status);
	return ours ? EXIT_SUCCESS : EXIT_FAILURE;
}
