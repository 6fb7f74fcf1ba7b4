# SPDX-License-Identifier: GPL-2.0
CFLAGS := -O2 -Wall -Wextra -Werror -Wno-unused-parameter -I../meter

rdmacm-load: main.c loop.c loop.h server.c server.h \
		$(addprefix ../meter/,meter.c meter.h marks.h)
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) -lrdmacm -libverbs
