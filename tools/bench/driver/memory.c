// SPDX-License-Identifier: GPL-2.0
/* The whole kernel's allocations, by its own accounts. */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "memory.h"
#include "meter.h"

#define SHRINK_FILES	"/sys/kernel/slab/*/shrink"

static void write_digit(const char *path, char digit)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0 || write(fd, &digit, 1) != 1)
		err(1, "%s", path);
	close(fd);
}

/* This runs the shrinkers, of which kfree_rcu() has one. */
void memory_flush(void)
{
	write_digit("/proc/sys/vm/drop_caches", '2');
}

/* Until then, the free objects in a CPU's own slabs count as in use. */
static void shrink_slabs(void)
{
	static glob_t files;

	if (!files.gl_pathc && glob(SHRINK_FILES, 0, NULL, &files))
		errx(1, "no %s", SHRINK_FILES);
	for (size_t i = 0; i < files.gl_pathc; i++)
		write_digit(files.gl_pathv[i], '1');
}

/* Return the bytes of slab pages that no object occupies. */
static long long slab_slack(void)
{
	long long objects, size, pages, slabs, slack = 0;
	FILE *file = fopen("/proc/slabinfo", "r");
	char line[256];

	if (!file)
		err(1, "/proc/slabinfo");
	while (fgets(line, sizeof(line), file))
		if (sscanf(line, "%*s %lld %*d %lld %*d %lld :%*[^:]: slabdata %*d %lld",
			   &objects, &size, &pages, &slabs) == 4)
			slack += slabs * pages * getpagesize() - objects * size;
	fclose(file);
	if (!slack)
		errx(1, "/proc/slabinfo: unknown format");
	return slack;
}

static long long bytes_of(const char *label)
{
	return read_number("/proc/meminfo", label) * 1024;
}

long long memory_in_use(void)
{
	shrink_slabs();
	/* Fold each CPU's share into the totals. */
	write_digit("/proc/sys/vm/stat_refresh", '1');
	/* "Slab" includes the kmalloc()s that are too large for a cache. */
	return bytes_of("Slab:") - slab_slack() + bytes_of("VmallocUsed:") +
	       bytes_of("Percpu:");
}
