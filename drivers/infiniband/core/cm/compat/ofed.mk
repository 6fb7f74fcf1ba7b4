# SPDX-License-Identifier: GPL-2.0
# OFED may name the headers of a vendor's RDMA stack. They then hide the kernel's.

cm_includes := $(addsuffix /include,$(OFED) $(srctree))
cm_symvers := $(or $(OFED),$(objtree))/Module.symvers

# Returns the file that the compiler will find for a header's name.
cm_header = $(firstword $(wildcard $(addsuffix /$(strip $(1)),$(cm_includes))) /dev/null)

ifneq ($(OFED),)
# Only these flags come before the kernel's own.
NOSTDINC_FLAGS += -I$(OFED)/include -I$(OFED)/include/uapi
subdir-ccflags-y += $(addprefix -include ,$(wildcard $(OFED)/include/linux/compat-2.6.h))
KBUILD_EXTRA_SYMBOLS += $(cm_symvers)
endif
