# SPDX-License-Identifier: GPL-2.0
# After the kernel's own: <rdma/ib_cm.h> must be the kernel's.
subdir-ccflags-y += -I$(src)/include

obj-m += drivers/infiniband/core/cm/

# Only ib_cm is installed. The others are for driver authors and for tests.
ifndef IB_CM_ONLY
obj-m += drivers/infiniband/hw/mthca_events/
ifdef CONFIG_INFINIBAND_RDMAVT
obj-m += drivers/infiniband/sw/ibloop/
endif
endif
