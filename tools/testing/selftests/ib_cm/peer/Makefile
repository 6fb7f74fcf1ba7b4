# SPDX-License-Identifier: GPL-2.0
CFLAGS := -O2 -g -Wall -Wextra -Werror
LDLIBS := -lrdmacm -libverbs

peer: peer.c
