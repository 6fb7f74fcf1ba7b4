// SPDX-License-Identifier: GPL-2.0
/* Which ib_cm is loaded, and which would be. */

#include <glob.h>
#include <libgen.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

#include "ibcm.h"

/* No other ib_cm has this parameter. */
#define HALLMARK	"max_closings"
#define LOADER		SCRIPTS "/load"
#define QUIETLY(command) WITH_SBIN "{ " command "; } 2>/dev/null"
/* A file's name reaches the shell through the environment, so it stays a name. */
#define MODINFO(field)	"modinfo -F " field " \"$IB_CM_FILE\""

static struct words first_line(FILE *file)
{
	struct words line = {};

	if (file && fgets(line.text, sizeof(line.text), file))
		line.text[strcspn(line.text, "\n")] = '\0';
	return words("%s", line.text);
}

/* Returns a file's first line, or nothing. */
struct words read_file(const char *path)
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

/* Returns an array of the names of the files that match, without their folders. */
json_object *names_of(const char *pattern)
{
	json_object *array = json_object_new_array();
	glob_t found;

	if (!glob(pattern, 0, NULL, &found))
		for (size_t i = 0; i < found.gl_pathc; i++)
			json_object_array_add(array,
					      json_object_new_string(basename(found.gl_pathv[i])));
	globfree(&found);
	return array;
}

json_object *loaded_module(void)
{
	json_object *module = new_object();

	set_string(module, "module", loaded_kind());
	set_unless_empty(module, "version", read_file(MODULE "/version"));
	set_unless_empty(module, "srcversion", read_file(MODULE "/srcversion"));
	set(module, "used_by", names_of(MODULE "/holders/*"));
	return module;
}

json_object *next_module(void)
{
	struct words action = output_of(QUIETLY("modprobe --show-depends ib_cm | tail -n 1"));
	bool has_rule = !strncmp(action.text, "install ", strlen("install "));
	json_object *module = new_object();
	struct words file = {};

	/* Any other rule in modprobe.d can load anything. */
	if (has_rule && !strstr(action.text, LOADER)) {
		set_string(module, "module", "unknown");
		set_string(module, "command", action.text + strlen("install "));
		return module;
	}
	if (has_rule)
		file = output_of(QUIETLY(LOADER " --dry-run"));
	if (!*file.text)
		file = output_of(QUIETLY("modinfo -F filename ib_cm"));
	setenv("IB_CM_FILE", file.text, 1);
	set_string(module, "module", !*file.text ? "none" :
		   *output_of(QUIETLY(MODINFO("parm") " | grep ^" HALLMARK)).text ? "ours" :
		   *output_of(QUIETLY(MODINFO("intree"))).text ? "stock" : "other");
	set_unless_empty(module, "version", output_of(QUIETLY(MODINFO("version"))));
	set_unless_empty(module, "srcversion", output_of(QUIETLY(MODINFO("srcversion"))));
	set_unless_empty(module, "file", file);
	return module;
}

static bool has_changed_since_boot(const char *path)
{
	struct sysinfo system;
	struct stat file;

	return stat(path, &file) || sysinfo(&system) || file.st_ctime > time(NULL) - system.uptime;
}

/* Returns true if the ib_core on disk may not be the one that is loaded, as after an upgrade. */
bool has_new_stack(void)
{
	bool vendors_is_loaded = strchr(read_file("/sys/module/ib_core/taint").text, 'O');
	bool vendors_is_next = !*output_of(QUIETLY("modinfo -F intree ib_core")).text;
	struct words next = output_of(QUIETLY("modinfo -F srcversion ib_core"));

	if (vendors_is_loaded != vendors_is_next)
		return true;
	if (*next.text)
		return strcmp(read_file("/sys/module/ib_core/srcversion").text, next.text);
	return has_changed_since_boot(output_of(QUIETLY("modinfo -F filename ib_core")).text);
}
