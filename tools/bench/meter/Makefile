# SPDX-License-Identifier: GPL-2.0
CFLAGS := -O2 -Wall -Wextra -Werror

meter-write: meter-write.c meter.c meter.h marks.h
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^)
