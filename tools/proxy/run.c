// SPDX-License-Identifier: GPL-2.0
/* ibcm-proxy-run starts a program with the library of preload.c. */

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "forward.h"
#include "wire.h"

/* These are the statuses of env(1). */
#define EXIT_OWN	125
#define EXIT_CANNOT_RUN	126
#define EXIT_NOT_FOUND	127

static const char usage[] =
	"Usage: ibcm-proxy-run [--socket PATH] PROGRAM [ARGUMENT]...\n"
	"Run a librdmacm program with its connections made by ibcm-proxyd.\n";

/* It is where "make install" puts it, or else where "make" has left it. */
static char *find_library(void)
{
	static const char *const folders[] = { "../lib/ibcm-proxy", "." };
	char *self = realpath("/proc/self/exe", NULL), *path, *found = NULL;

	if (!self)
		err(EXIT_OWN, "/proc must be mounted");
	self = dirname(self);
	for (size_t i = 0; !found && i < sizeof(folders) / sizeof(*folders); i++)
		if (asprintf(&path, "%s/%s/" PRELOAD, self, folders[i]) > 0)
			found = realpath(path, NULL);
	if (!found)
		errx(EXIT_OWN, "%s/%s/" PRELOAD " is missing", make_printable(self), folders[0]);
	if (strpbrk(found, " :"))
		errx(EXIT_OWN, "LD_PRELOAD cannot take the space or colon in %s", make_printable(found));
	return found;
}

/* It goes last, since a sanitizer's library must be the first. */
static void preload(const char *library)
{
	const char *others = getenv("LD_PRELOAD") ?: "";
	char *list;

	if (asprintf(&list, "%s%s%s", others, *others ? ":" : "", library) < 0 ||
	    setenv("LD_PRELOAD", list, 1))
		err(EXIT_OWN, "LD_PRELOAD");
}

/* The program may change its working folder. */
static void choose_socket(char *path)
{
	char *whole = realpath(path, NULL);

	if (!whole || setenv(SOCKET_VARIABLE, whole, 1))
		err(EXIT_OWN, "%s", make_printable(path));
}

int main(int argc, char **argv)
{
	static const struct option known[] = {
		{ "socket", 1, NULL, 's' }, { "help", 0, NULL, 'h' }, { "version", 0, NULL, 'V' }, {}
	};
	int key;

	while ((key = getopt_long(argc, argv, "+h", known, NULL)) != -1) {
		if (key == 's')
			choose_socket(optarg);
		else if (key == 'h' || key == 'V')
			exit(fputs(key == 'h' ? usage : "ibcm-proxy-run " VERSION "\n", stdout) < 0);
		else
			errx(EXIT_OWN, "see --help");
	}
	if (optind == argc)
		errx(EXIT_OWN, "give a program to run: see --help");
	preload(find_library());
	execvp(argv[optind], argv + optind);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "%s", make_printable(argv[optind]));
}
