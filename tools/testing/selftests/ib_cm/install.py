# SPDX-License-Identifier: GPL-2.0
"""Install as a user would, in a guest that has its kernel as Debian packages.

Usage: install.py KERNEL CM
"""

import packages
from guests import HERE
from ktap import run_suite
from vm import kernels
from vm.host import BUILD, SOURCE, run
from vm.qemu import Guest, Machine

# Besides the kernel: what the manual asks for, and what apt would bring along
PACKAGES = ("dkms", "openssl", "initramfs-tools", "git", "gcc", "make",
            "pkgconf", "libmnl-dev", "libpcap-dev", "libjson-c-dev")
PATIENCE = 7200


def lend_objects(kernel, top, folder):
    """An emulated guest takes half a minute to compile a file.

    So it gets most objects from the same build on the host, with kbuild's
    records of them in its own paths. It compiles api.c, which has the exports,
    and links the module. kbuild would also redo any that did not match.
    """
    for built in top.rglob("*.o"):
        record = built.with_name(f".{built.name}.cmd")
        if built.stem == "api" or not built.with_suffix(".c").exists() \
                or ".mod" in built.suffixes:
            continue
        copy = folder / built.relative_to(top)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(built.read_bytes())
        copy.with_name(record.name).write_text(
            record.read_text().replace(str(top), "@M@")
            .replace(str(kernel.root), "").replace("ccache ", ""))


def main(kernel_name, cm):
    kernel = kernels.get(kernel_name)
    shared = BUILD / kernel.name / "install"
    packages.builds(shared)
    lend_objects(kernel, packages.sources_build(kernel, shared),
                 shared / "objects")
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
