# SPDX-License-Identifier: GPL-2.0
"""Install as a user would, in a guest that has its kernel as Debian packages.

Usage: install.py KERNEL CM
"""

from guests import HERE
from ktap import run_suite
from vm import kernels
from vm.host import BUILD, SOURCE, run
from vm.qemu import Guest, Machine

# Besides the kernel: what the manual asks for, and what apt would bring along
PACKAGES = ("dkms", "openssl", "initramfs-tools", "git", "gcc", "make",
            "pkgconf", "libmnl-dev", "libpcap-dev", "libjson-c-dev")
PATIENCE = 7200


def main(kernel_name, cm):
    kernel = kernels.get(kernel_name)
    shared = BUILD / kernel.name / "install"
    run(SOURCE / "scripts/make-debs", shared)
    run("git", "-C", SOURCE, "bundle", "create", shared / "ib-cm.bundle",
        "HEAD")
    machine = Machine(kernel, "stock", slab_checks=False, packages=(
        f"linux-image-{kernel.release}", f"linux-headers-{kernel.release}",
        *PACKAGES))
    with Guest(machine) as guest:
        return guest.stream(f"/src/{HERE}/install.sh",
                            lambda line: print(line, flush=True), PATIENCE)


if __name__ == "__main__":
    run_suite(main, __doc__)
