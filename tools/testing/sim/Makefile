# SPDX-License-Identifier: GPL-2.0
# Builds proto/ as a user program. "make test T=scenarios" drives this.

# A kernel's include folder, for its two headers of message layouts
KERNEL_INCLUDE ?= /lib/modules/$(shell uname -r)/source/include

CM := ../../../drivers/infiniband/core/cm
SOURCES := $(wildcard *.c $(CM)/proto/*.c)
LAYOUTS := include/rdma/iba.h include/rdma/ibta_vol1_c12.h
# shim.h stands in for these.
STUBS := $(addprefix include/linux/,bitfield.h bitops.h bits.h compiler.h \
		     kernel.h minmax.h string.h time64.h types.h unaligned.h) \
	 $(addprefix include/rdma/,ib_mad.h opa_addr.h)

CFLAGS := -std=gnu11 -O1 -g -Wall -Wextra -Wno-unused-parameter -Werror \
	  -fno-strict-aliasing \
	  -fsanitize=address,undefined -fno-sanitize-recover=all

cm-sim: $(SOURCES) $(wildcard *.h $(CM)/proto/*.h) $(LAYOUTS) $(STUBS)
	$(CC) $(CFLAGS) -Iinclude -I$(CM) -include shim.h -o $@ $(SOURCES)

$(LAYOUTS): include/%: $(KERNEL_INCLUDE)/%
	install -D -m 644 $< $@

$(STUBS):
	install -D -m 644 /dev/null $@
