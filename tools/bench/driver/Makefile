# SPDX-License-Identifier: GPL-2.0
CFLAGS := -O2 -Wall -Wextra -Werror -I../meter

direct-load: main.c memory.c memory.h $(addprefix ../meter/,meter.c meter.h marks.h)
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^)
