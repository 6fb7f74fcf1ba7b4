# SPDX-License-Identifier: GPL-2.0
"""Compilers that the host lacks. Each is unpacked into a root of its own."""

import platform
from pathlib import Path

from .apt import GUESTS, Archive
from .arch import AMD64, Arch
from .host import BUILD, CACHE, SOURCE, cached, progress

TOOLS = """make dash coreutils diffutils findutils grep sed mawk perl
    ccache""".split()
FOR_PROGRAMS = """libc6-dev pkgconf librdmacm-dev libmnl-dev libpcap0.8-dev
    libjson-c-dev libsystemd-dev""".split()


def unpack(archive: Archive, root: Path, *packages: str) -> None:
    """Make a root that can run make, doing what installing would."""
    archive.unpack_with_dependencies(root, *packages, *TOOLS)
    (root / "usr/bin/awk").symlink_to("mawk")
    for folder in "bin", "lib", "lib64":
        if not (root / folder).exists():
            (root / folder).symlink_to(f"usr/{folder}")


def inside(root: Path) -> list[str | Path]:
    """Return what goes before a command that is to run in such a root."""
    argv: list[str | Path] = [
        "bwrap", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp",
        "--chdir", "/", "--clearenv", "--setenv", "HOME", "/tmp",
        "--setenv", "PATH", "/usr/bin:/bin"]
    for folder in "usr", "bin", "lib", "lib64":
        argv += ["--ro-bind", root / folder, f"/{folder}"]
    for shared in SOURCE, CACHE, BUILD:
        argv += ["--bind", shared, shared]
    return argv


def make_for_guests(arch: Arch) -> list[str | Path]:
    """Return a make command that links with the libraries of the guests."""
    host = platform.freedesktop_os_release().get("VERSION_CODENAME")
    if arch == AMD64 and host == GUESTS:
        return ["make"]
    packages = [arch.compiler("gcc"),
                *(f"{name}:{arch.name}" for name in FOR_PROGRAMS)]

    def fetch(root: Path) -> None:
        progress(f"Fetching a compiler for {arch.name} guests into {root}")
        unpack(Archive(GUESTS, arch), root, *packages)

    root = cached(f"compiler-{arch.name}", f"{GUESTS} {packages}", fetch)
    return [*inside(root), "make", f"CC={arch.triplet}-gcc",
            f"PKG_CONFIG={arch.triplet}-pkg-config"]
