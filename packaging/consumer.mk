# SPDX-License-Identifier: GPL-2.0
# A module's Kbuild file includes this to use the headers and symbols of the installed ib_cm.

ib_cm_symvers := /lib/modules/$(KERNELRELEASE)/updates/ib-cm/Module.symvers
ifneq ($(KERNELRELEASE),)
$(if $(wildcard $(ib_cm_symvers)),,$(error Our ib_cm is not installed for Linux $(KERNELRELEASE)))
OFED ?= $(shell /usr/lib/ib-cm/find-ofed $(KERNELRELEASE))
OFED := $(OFED)
endif

include /usr/share/ib-cm/ofed.mk
subdir-ccflags-y += -I/usr/share/ib-cm/include
KBUILD_EXTRA_SYMBOLS += $(ib_cm_symvers)
