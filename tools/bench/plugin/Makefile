# SPDX-License-Identifier: GPL-2.0
CFLAGS := -O2 -Wall -Wextra -Werror -Wno-unused-parameter -I../meter

count.so: count.c qemu.h ../meter/marks.h
	$(CC) $(CFLAGS) -shared -fPIC -o $@ $<
