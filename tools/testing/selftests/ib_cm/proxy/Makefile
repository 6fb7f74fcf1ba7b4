# SPDX-License-Identifier: GPL-2.0
PROXY := ../../../../proxy
CFLAGS := -O2 -g -Wall -Wextra -Wno-missing-field-initializers -Werror -D_GNU_SOURCE -I$(PROXY)

all: client plain
.PHONY: all

plain: plain.c
	$(CC) $(CFLAGS) -Wno-unused-parameter -o $@ $^ -lrdmacm -libverbs -lpthread

client: client.c $(PROXY)/wire.c $(PROXY)/libibcm-proxy.so.1
	$(CC) $(CFLAGS) -o $@ $^ -Wl,-rpath,/build/tools/proxy -libverbs -lpthread
