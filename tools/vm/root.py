# SPDX-License-Identifier: GPL-2.0
"""What a guest boots into: a Debian disk image, and an initramfs for it."""

import os
import shutil
from pathlib import Path

from .apt import Archive
from .host import HERE, cached, progress, run
from .kernels import Kernel

BOOT_MODULES = ["virtio_pci", "virtio_blk", "virtio_console", "ext4",
                "9pnet_virtio", "9p"]


def disk(packages: tuple[str, ...] = ()) -> Path:
    """Return the root file system. Guests write to a throw-away overlay."""
    script = HERE / "make-root"

    def make(folder: Path) -> None:
        sudo = ["sudo"] if os.getuid() else []
        progress(f"Making the guests' Debian root in {folder}"
                 + (", through sudo" if sudo else ""))
        (folder / "root.img").touch()
        run(*sudo, script, folder / "root.img", *packages)

    recipe = script.read_text() + " ".join(packages)
    return cached("root", recipe, make) / "root.img"


def initramfs(kernel: Kernel) -> Path:
    script = HERE / "guest/initramfs-init"

    def make(folder: Path) -> None:
        tree = folder / "tree"
        Archive().unpack(tree, "busybox-static")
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
