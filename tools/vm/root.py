# SPDX-License-Identifier: GPL-2.0
"""What a guest boots into: a Debian disk image, and an initramfs for it."""

import os
import shutil
from pathlib import Path

from .apt import GUESTS, Archive, sources
from .arch import Arch
from .host import HERE, cached, progress, run
from .kernels import Kernel

BOOT_MODULES = ["virtio_pci", "virtio_blk", "virtio_console", "ext4",
                "9pnet_virtio", "9p"]
PACKAGES = """mount kmod procps iproute2 iputils-ping e2fsprogs less python3
    rdma-core ibverbs-providers ibverbs-utils rdmacm-utils python3-pyverbs
    perftest dapl2-utils nvme-cli nfs-kernel-server nfs-common sg3-utils
    opensm infiniband-diags libjson-c5 libmnl0 libpcap0.8
    bubblewrap socat""".split()


def bootstrap(file: str, release: str, arch: Arch,
              packages: list[str]) -> Path:
    """Return a Debian root in the cache. file is root.img or root.tar."""
    script = HERE / "make-root"
    arguments = [release, arch.name, ",".join(packages)]

    def make(folder: Path) -> None:
        sudo = ["sudo"] if os.getuid() else []
        progress(f"Making a Debian root for guests in {folder}"
                 + (", through sudo" if sudo else ""))
        (folder / file).touch()
        run(*sudo, script, folder / file, *arguments,
            stdin="\n".join([*sources(release), ""]))

    return cached("root", f"{script.read_text()}{file}{arguments}",
                  make) / file


def disk(arch: Arch) -> Path:
    """Return the root file system. Guests write to a throw-away overlay."""
    return bootstrap("root.img", GUESTS, arch, PACKAGES)


def initramfs(kernel: Kernel) -> Path:
    script = HERE / "guest/initramfs-init"

    def make(folder: Path) -> None:
        tree = folder / "tree"
        Archive(GUESTS, kernel.arch).unpack(
            tree, f"busybox-static:{kernel.arch.name}")
        shutil.rmtree(tree / "usr")
        shutil.copy(script, tree / "init")
        listing = run("modprobe", "-C", "/dev/null", "-d", kernel.root,
                      "-S", kernel.release, "--show-depends", "-a",
                      *BOOT_MODULES)
        paths = dict.fromkeys(line.split(maxsplit=1)[1].strip()
                              for line in listing.splitlines()
                              if line.startswith("insmod"))
        (tree / "modules").mkdir()
        for order, path in enumerate(paths):
            shutil.copy(path, tree / f"modules/{order:02}-{Path(path).name}")
        for packed in tree.glob("modules/*.xz"):
            run("xz", "-d", packed)
        run("sh", "-c", "find . | cpio --quiet -o -H newc >../initramfs",
            cwd=tree)
        shutil.rmtree(tree)

    recipe = f"{kernel.root} {kernel.release} {BOOT_MODULES}"
    return cached(f"initramfs-{kernel.name}", recipe + script.read_text(),
                  make) / "initramfs"
