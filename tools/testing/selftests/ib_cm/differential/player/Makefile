# SPDX-License-Identifier: GPL-2.0
CFLAGS := -O2 -Wall -Wextra -Werror -Wno-unused-parameter -D_GNU_SOURCE

player: main.c steps.c network.c jobs.c job.c ucma.c player.h ucma.h
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) -lmnl
