// SPDX-License-Identifier: GPL-2.0
/* The lines of the kernel's log that belong in a report. */

#include <ctype.h>
#include <errno.h>
#include <regex.h>
#include <sys/klog.h>

#include "report.h"

#define READ_ALL	3
#define SIZE_BUFFER	10
#define MAX_LINES	500

/* Of a crash this takes the headline and RDMA's frames, but no registers: they may hold anything. */
#define RELEVANT	"rdma|infiniband|iwarp|ipoib|mlx[45]|mthca|hfi1|bnxt_re|qedr|ibloop|" \
			"\\<(ib_|ib[0-9p]|roce|rxe|siw|hns_|iser|srpt?\\>)|nvmet?[ :].*(connect|ctrl)|" \
			"WARNING:|\\<BUG:|\\<Oops|blocked for more than"
/* A boot option may be a password, and mlx4 logs communication ids. */
#define SECRET		"command line|(cm|comm|local|remote)_id[ :=]+(0x)?[0-9a-f]+\\>|private.data"

static json_object *printable(char *line)
{
	for (char *at = line; *at; at++)
		if (!isprint((unsigned char)*at))
			*at = '?';
	return json_object_new_string(line);
}

static json_object *relevant_lines(char *log)
{
	json_object *lines = json_object_new_array();
	int flags = REG_EXTENDED | REG_ICASE | REG_NOSUB;
	regex_t relevant, secret;

	if (regcomp(&relevant, RELEVANT, flags) || regcomp(&secret, SECRET, flags))
		errx(EXIT_FAILURE, "out of memory");
	while (log) {
		char *line = strsep(&log, "\n");

		if (!regexec(&relevant, line, 0, NULL, 0) && regexec(&secret, line, 0, NULL, 0))
			json_object_array_add(lines, printable(line));
	}
	if (length(lines) > MAX_LINES)
		json_object_array_del_idx(lines, 0, length(lines) - MAX_LINES);
	regfree(&relevant);
	regfree(&secret);
	return lines;
}

json_object *kernel_log(void)
{
	int size = klogctl(SIZE_BUFFER, NULL, 0);
	/* The text has times and levels, which the buffer's size leaves out. */
	char *log = size > 0 ? calloc(2, size + 1) : NULL;
	json_object *found;

	if (log && klogctl(READ_ALL, log, 2 * size) >= 0) {
		found = relevant_lines(log);
	} else {
		found = new_object();
		set_string(found, "missing",
			   errno == EPERM ? "this needs CAP_SYSLOG: run it with sudo" : strerror(errno));
	}
	free(log);
	return found;
}
