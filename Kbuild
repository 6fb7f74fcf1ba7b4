# SPDX-License-Identifier: GPL-2.0
include $(src)/drivers/infiniband/core/cm/compat/ofed.mk

# After the kernel's own: <rdma/ib_cm.h> must be the kernel's.
subdir-ccflags-y += -I$(src)/include

obj-m += drivers/infiniband/core/cm/
obj-m += drivers/infiniband/hw/mthca_events/

# ibloop needs the kernel's own rdmavt, which only x86-64 has.
ifeq ($(OFED),)
obj-$(CONFIG_INFINIBAND_RDMAVT) += drivers/infiniband/sw/ibloop/
endif
