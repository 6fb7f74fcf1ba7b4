// SPDX-License-Identifier: GPL-2.0
/* ibcm report: one file to attach to a bug report. */

#include <errno.h>
#include <fcntl.h>
#include <json_visit.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "report.h"
#include "selftest.h"

#define PATIENCE_S	30
#define MAX_ROWS	1000
#define ID_DIGITS	8
/* The tool's path reaches the shell through the environment, so it stays a name. */
#define IBCM(command)	WITH_SBIN "exec \"$IBCM\" -j " command
#define RDMA(command)	WITH_SBIN "exec rdma -j " command

/* Each runs as a process of its own, so that one that fails or hangs costs only its section. */
static const struct section {
	const char *name, *command;
	bool needs_ours;
	bool is_worst_first;	/* and not newest last */
} sections[] = {
	{ "status", IBCM("status") },
	{ "stats", IBCM("stats"), true },
	{ "peers", IBCM("peers"), true, true },
	{ "times", IBCM("times"), true, true },
	{ "failures", IBCM("why"), true },
	{ "connections", IBCM("list"), true },
	{ "rdma_cm_ids", RDMA("resource show cm_id") },
};

static json_object *missing(const char *reason)
{
	json_object *note = new_object();

	set_string(note, "missing", reason);
	return note;
}

static json_object *complaint(int errors, int status)
{
	struct words text = {};

	if (WIFSIGNALED(status))
		return missing(strsignal(WTERMSIG(status)));
	if (pread(errors, text.text, sizeof(text.text) - 1, 0) <= 0)
		return missing("it printed nothing");
	return missing(words("%.*s", (int)strcspn(text.text, "\n"), text.text).text);
}

/* A process that is stuck in the kernel does not even die, so it is left behind. */
static bool ends_in_time(pid_t pid, int *status)
{
	int process = syscall(SYS_pidfd_open, pid, 0);
	bool ends = process < 0 || poll(&(struct pollfd){ process, POLLIN }, 1, 1000 * PATIENCE_S);

	close(process);
	if (ends)
		return waitpid(pid, status, 0) == pid;
	kill(pid, SIGKILL);
	return false;
}

/* It runs either a shell's @command, or @reader. */
static json_object *output_of(const char *command, json_object *(*reader)(void))
{
	int output = memfd_create("output", MFD_CLOEXEC), status;
	int errors = memfd_create("errors", MFD_CLOEXEC);
	pid_t pid = output < 0 || errors < 0 ? -1 : fork();
	json_object *found;

	if (!pid) {
		if (dup2(output, STDOUT_FILENO) < 0 || dup2(errors, STDERR_FILENO) < 0)
			_exit(EXIT_FAILURE);
		if (command)
			execl("/bin/sh", "sh", "-c", command, NULL);
		_exit(command || json_object_to_fd(output, reader(), 0));
	}
	if (pid < 0)
		err(EXIT_FAILURE, "cannot run a command");
	if (ends_in_time(pid, &status)) {
		lseek(output, 0, SEEK_SET);
		found = json_object_from_fd(output) ?: complaint(errors, status);
	} else {
		found = missing("it took too long");
	}
	close(output);
	close(errors);
	return found;
}

static void add_section(json_object *report, const struct section *section, json_object *found)
{
	size_t rows = json_object_is_type(found, json_type_array) ? length(found) : 0;

	set(report, section->name, found);
	if (rows <= MAX_ROWS)
		return;
	json_object_array_del_idx(found, section->is_worst_first ? MAX_ROWS : 0, rows - MAX_ROWS);
	set_number(child(report, "rows_left_out", json_type_object), section->name, rows - MAX_ROWS);
}

/* Communication ids help to forge a message. Advice may quote one, as in "ibcm show ID". */
static int remove_secrets(json_object *value, int flags, json_object *parent, const char *name,
			  size_t *index, void *context)
{
	char *text;

	if (json_object_is_type(value, json_type_object) && flags != JSON_C_VISIT_SECOND) {
		json_object_object_del(value, "id");
		json_object_object_del(value, "mad");
	}
	if (!json_object_is_type(value, json_type_string))
		return JSON_C_VISIT_RETURN_CONTINUE;
	text = strdupa(json_object_get_string(value));
	for (char *at = text; (at = strstr(at, "0x")); at += 2)
		if (strspn(at + 2, "0123456789abcdef") == ID_DIGITS)
			memset(at + 2, '?', ID_DIGITS);
	json_object_set_string(value, text);
	return JSON_C_VISIT_RETURN_CONTINUE;
}

static struct words now_as(const char *format)
{
	time_t now = time(NULL);
	struct words text;

	strftime(text.text, sizeof(text.text), format, gmtime(&now));
	return text;
}

static json_object *gather(void)
{
	json_object *report = new_object(), *loaded = loaded_module();
	char *tool = realpath("/proc/self/exe", NULL);

	setenv("IBCM", tool ?: "ibcm", 1);
	set_string(report, "time", now_as("%F %T UTC").text);
	set(report, "masked", json_object_new_boolean(options.mask));
	set(report, "versions", versions());
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		add_section(report, &sections[i],
			    sections[i].needs_ours && !is(loaded, "module", "ours") ?
			    missing("the loaded ib_cm does not tell") :
			    output_of(sections[i].command, NULL));
	json_c_visit(report, 0, remove_secrets, NULL);
	set(report, "parameters", module_parameters());
	set(report, "devices", output_of(NULL, devices_and_ports));
	set(report, "kernel_log", kernel_log());
	if (options.mask)
		mask_addresses(report);
	json_object_put(loaded);
	free(tool);
	return report;
}

/* O_EXCL also refuses a symbolic link, even one that leads nowhere. */
static FILE *open_new(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");

	if (!file && errno == EEXIST)
		errx(EXIT_FAILURE, "'%s' exists: remove it, or give another name with -w",
		     words("%s", path).text);
	if (!file)
		err(EXIT_FAILURE, "cannot create '%s'", words("%s", path).text);
	return file;
}

static void save(json_object *report, FILE *file, const char *path)
{
	int flags = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
		    JSON_C_TO_STRING_NOSLASHESCAPE;
	const char *text = json_object_to_json_string_ext(report, flags);
	int error;

	if (text && fprintf(file, "%s\n", text) > 0 && !fclose(file))
		return;
	error = errno;
	unlink(path);
	errx(EXIT_FAILURE, "cannot write '%s': %s", words("%s", path).text, strerror(error));
}

static void tell(json_object *report, const char *path)
{
	json_object *summary = new_object(), *gaps = child(summary, "missing", json_type_object);

	set_string(summary, "file", path);
	set(summary, "masked", json_object_new_boolean(options.mask));
	json_object_object_foreach(report, name, section)
		if (member(section, "missing"))
			set_string(gaps, name, string(section, "missing"));
	if (options.json) {
		print_json(summary);
	} else {
		json_object_object_foreach(gaps, gap, reason)
			printf("Without %s: %s\n", gap, json_object_get_string(reason));
		printf("Wrote %s. %s\n", words("%s", path).text,
		       options.mask ? "Addresses are masked, but read it before you send it." :
		       "It has addresses and host names, which \"ibcm report mask\" replaces.");
	}
	json_object_put(summary);
}

int run_report(void)
{
	struct words usual = now_as("ibcm-report-%Y%m%d-%H%M%S.json");
	const char *path = options.file ?: usual.text;
	FILE *file = strcmp(path, "-") ? open_new(path) : NULL;
	json_object *report = gather();

	if (file) {
		save(report, file, path);
		tell(report, path);
	} else {
		options.pretty |= !options.json;
		print_json(report);
	}
	json_object_put(report);
	return EXIT_SUCCESS;
}
