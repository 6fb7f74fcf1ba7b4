// SPDX-License-Identifier: GPL-2.0
/* ibcm status: which ib_cm is loaded, which would be, and its settings. */

#include <unistd.h>

#include "ibcm.h"

#define USE_STOCK	"/etc/ib-cm/use-stock"

static json_object *settings(void)
{
	json_object *names = names_of(MODULE "/parameters/*"), *values = new_object();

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
	if (!access(USE_STOCK, F_OK))
		return is(loaded, "module", "ours") ?
		       "stock has been chosen: reboot, or run \"sudo ibcm switch stock\"" :
		       "stock has been chosen: \"sudo ibcm switch ours\" undoes that";
	if (is(loaded, "module", "ours") && is(next, "module", "ours") &&
	    !is(loaded, "srcversion", string(next, "srcversion")))
		return "another version is installed: reboot, or run \"sudo ibcm switch ours\"";
	if (is(loaded, "module", "ours"))
		return is(next, "module", "ours") || is(next, "module", "unknown") ? NULL :
		       "ours is not installed for this kernel, so a reboot ends it";
	if (!is(next, "module", "ours") && !is(next, "module", "unknown"))
		return "install ours for this kernel (ib-cm-dkms, or \"make install\"), then reboot";
	return is(loaded, "module", "none") ? "run \"sudo modprobe ib_cm\"" :
	       "run \"sudo ibcm switch ours\", which says if a reboot is needed";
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
