// SPDX-License-Identifier: GPL-2.0
/* Measure a load that runs in the kernel for the length of one write(). */
#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "meter.h"

int main(int argc, char **argv)
{
	int fd;

	if (argc != 4)
		errx(2, "usage: meter-write FILE TEXT RUNS");
	fd = open(argv[1], O_WRONLY);
	if (fd < 0)
		err(1, "%s", argv[1]);

	for (unsigned int runs = parse_count(argv[3]); runs; runs--) {
		meter_start();
		if (write(fd, argv[2], strlen(argv[2])) < 0)
			err(1, "%s", argv[1]);
		meter_stop();
		meter_report();
	}
	return 0;
}
