# SPDX-License-Identifier: GPL-2.0
# Builds proto/ and the PortInfo parser into user programs. The test suites drive this.

# A kernel's include folder, for its headers of message layouts
KERNEL_INCLUDE ?= /lib/modules/$(shell uname -r)/source/include
# The fuzzers need CC=clang, and fuzzer-no-link among these.
CHECKS ?= -O1 -fsanitize=address,undefined

DRIVERS := ../../../drivers/infiniband
CM := $(DRIVERS)/core/cm
EVENTS := $(DRIVERS)/hw/mthca_events
LAYOUTS := $(addprefix include/rdma/,iba.h ibta_vol1_c12.h ib_smi.h)
# shim.h stands in for these.
STUBS := $(addprefix include/linux/,bitfield.h bitops.h bits.h compiler.h \
		     kernel.h math64.h minmax.h rbtree.h string.h time64.h \
		     types.h unaligned.h) \
	 $(addprefix include/rdma/,ib_mad.h opa_addr.h)

CPPFLAGS := -D_GNU_SOURCE -I. -Iinclude -I$(CM) -I$(EVENTS) -include shim.h
CFLAGS := -std=gnu11 -g -Wall -Wextra -Wno-unused-parameter \
	  -Wno-missing-field-initializers -Werror -fno-strict-aliasing \
	  -fno-sanitize-recover=all $(CHECKS)

objects = $(patsubst %.c,%.o,$(wildcard $(1)))
PROTO := $(call objects,$(CM)/proto/*.c $(addprefix $(CM)/diag/,history.c names.c times.c))
SIM := $(call objects,*.c)
NET := $(call objects,net/*.c)
FUZZ := $(call objects,fuzz/*.c)

all: cm-sim cm-net
fuzzers: fuzz-proto fuzz-smp fuzz-proxy
.PHONY: all fuzzers

cm-sim: $(SIM) $(PROTO)
cm-net: $(NET) tables.o words.o $(PROTO)
fuzz-proto: fuzz/proto.o host.o invariants.o tables.o words.o $(PROTO)
fuzz-smp: fuzz/smp.o $(EVENTS)/smp.o
fuzz-%: LDFLAGS := -fsanitize=fuzzer
cm-sim cm-net fuzz-proto fuzz-smp:
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

# It is no kernel code, and has the system's headers.
fuzz-proxy: ../selftests/ib_cm/proxy/fuzz.c \
		$(wildcard $(addprefix ../../proxy/,command.? wire.? ibcm_proxy.h))
	$(CC) $(CFLAGS) $(LDFLAGS) -I../../proxy -o $@ $(filter %.c,$^)

$(PROTO) $(SIM) $(NET) $(FUZZ) $(EVENTS)/smp.o: $(LAYOUTS) $(STUBS) Makefile \
	$(wildcard *.h net/*.h $(CM)/proto/*.h $(CM)/diag/*.h $(EVENTS)/*.h)

$(LAYOUTS): include/%: $(KERNEL_INCLUDE)/%
	install -D -m 644 $< $@

$(STUBS):
	install -D -m 644 /dev/null $@
