# SPDX-License-Identifier: GPL-2.0
"""Build the sources once for each kernel, outside the source tree."""

import os
from pathlib import Path

from .arch import AMD64
from .host import BUILD, CACHE, JOBS, SOURCE, run
from .kernels import GCOV, Kernel
from .toolchain import make_for_guests

PRODUCT = "."
TESTS = "tools/testing/"
SOURCES = ["Kbuild", "Makefile", "drivers", "include", "scripts", "tools"]
SUFFIXES = {"", ".c", ".h", ".map", ".mk"}


def _is_source(path: Path) -> bool:
    """A build in the source tree leaves .mod.c files and programs there."""
    return (path.is_file() and path.suffix in SUFFIXES
            and ".mod" not in path.suffixes
            and not path.read_bytes().startswith(b"\x7fELF"))


def mirror(name: str) -> Path:
    """Return BUILD/name, filled with links: kbuild writes beside sources."""
    top = BUILD / name
    top.mkdir(parents=True, exist_ok=True)
    for link in top.rglob("*"):
        if link.is_symlink() and not link.exists():
            link.unlink()
    for entry in SOURCES:
        for path in [SOURCE / entry, *(SOURCE / entry).rglob("*")]:
            link = top / path.relative_to(SOURCE)
            if not os.path.lexists(link) and _is_source(path):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path)
    return top


def kbuild(kernel: Kernel, top: Path, folder: str, *options: str) -> str:
    """Build the modules in top/folder. The product must be built first."""
    symbols = "" if folder == PRODUCT else f"{top}/Module.symvers"
    compiler = ("DEBIAN_KERNEL_USE_CCACHE=1" if kernel.is_debians
                else "CC=ccache gcc")
    if kernel.name == GCOV and folder == PRODUCT:
        options += "GCOV_PROFILE=y",
    if kernel.arch != AMD64:
        options += f"CROSS_COMPILE={kernel.arch.triplet}-",
    # For make lint, whose objects the tests can then use
    if not folder.startswith(TESTS):
        options += "W=1",
    # Nothing here reads debug information, which takes a quarter of the time.
    return run(*kernel.toolchain, "env", f"CCACHE_DIR={CACHE}/ccache", "make",
               "-C", kernel.kdir, f"M={top / folder}", compiler,
               "KCFLAGS=-g0", "CONFIG_DEBUG_INFO_BTF_MODULES=",
               f"KBUILD_EXTRA_SYMBOLS={symbols}", *options, "modules")


def build(kernel: Kernel, *folders: str) -> str:
    """Build the product, then folders of modules (Kbuild) or programs."""
    top = mirror(kernel.name)
    output = ""
    for folder in PRODUCT, *folders:
        if (top / folder / "Kbuild").exists():
            output += kbuild(kernel, top, folder, "-s", f"-j{JOBS}")
        else:
            output += run(*make_for_guests(kernel.arch), "-s", f"-j{JOBS}",
                          "-C", top / folder)
    return output
