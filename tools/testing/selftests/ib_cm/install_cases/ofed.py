# SPDX-License-Identifier: GPL-2.0
"""A stand-in for an OFED: the kernel's RDMA core, built out of tree.

Its structures are laid out otherwise, so its symbol versions differ, and its
headers compile only after its compat-2.6.h. Its files lie where NVIDIA's do.
"""

import shutil

from ktap import expect
from vm import kernels

KBUILD = """
NOSTDINC_FLAGS += -I$(src)/include -I$(src)/include/uapi
subdir-ccflags-y += -g0 -include $(src)/include/linux/compat-2.6.h
obj-m += drivers/infiniband/core/ drivers/infiniband/sw/rxe/
"""
BUILD = r"""
make -s -j"$(nproc)" -C /lib/modules/$KERNEL/build M=$PWD/ofed \
    CONFIG_DEBUG_INFO_BTF_MODULES= modules
install -D -m 644 -t ofed-modules/usr/lib/modules/$KERNEL/updates/dkms \
    $(find ofed -name '*.ko')
headers=ofed-devel/usr/src/ofa_kernel/x86_64/$KERNEL
mkdir -p $headers ofed-{modules,devel}/DEBIAN
cp -r ofed/include ofed/Module.symvers $headers
for script in ofed-modules/DEBIAN/post{inst,rm}; do
    printf '#!/bin/sh\ndepmod %s\nupdate-initramfs -u -k %s\n' \
        $KERNEL $KERNEL >$script
    chmod 755 $script
done
for package in ofed-modules ofed-devel; do
    printf '%s\n' "Package: $package" 'Version: 1' 'Architecture: all' \
        'Maintainer: none' 'Description: a stand-in' >$package/DEBIAN/control
    dpkg-deb -Znone --build $package
done
"""


def build_packages(system):
    """Leave ofed-modules.deb and ofed-devel.deb in /root."""
    top = system.tree / "root/ofed"
    for folder in ("drivers/infiniband/core", "drivers/infiniband/sw/rxe",
                   "include/rdma", "include/uapi/rdma"):
        shutil.copytree(kernels.source() / folder, top / folder)
    for header, name in [("ib_verbs.h", "ib_port_attr"),
                         ("ib_cm.h", "ib_cm_id")]:
        path = top / "include/rdma" / header
        text, start = path.read_text(), f"\nstruct {name} {{\n"
        expect(start in text, f"{header} has no struct {name}")
        path.write_text(text.replace(start, f"{start}vendor_t vendor;\n"))
    system.write("root/ofed/include/linux/compat-2.6.h",
                 "#pragma once\ntypedef long vendor_t[3];\n")
    system.write("root/ofed/Kbuild", KBUILD)
    # The kernel's consumers, which it does not replace, cannot load on it.
    system.write("etc/rdma/modules/rdma.conf", "ib_uverbs\nrdma_ucm\n")
    system.run(BUILD)
