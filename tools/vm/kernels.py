# SPDX-License-Identifier: GPL-2.0
"""The kernels that guests boot: Debian's, and two built for checking."""

import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from . import toolchain
from .apt import Archive
from .arch import AMD64, ARM64, I386, S390X, Arch
from .host import HERE, JOBS, Failure, cached, progress, run


@dataclass(frozen=True)
class Packages:
    suite: str
    flavour: str    # what follows linux-headers- in the metapackage's name
    arch: Arch = AMD64
    # Without this the host's own compiler builds for it.
    gcc: str | None = None


DEBIAN = {
    "5.10": Packages("bullseye", "amd64", AMD64, "gcc-10"),
    "6.1": Packages("bookworm", "amd64"),
    "6.12": Packages("bookworm", "6.12-amd64"),
    "7.3": Packages("trixie-backports", "amd64", AMD64, "gcc-14"),
    "arm64": Packages("trixie", "arm64", ARM64, "gcc-14"),
    "i386": Packages("bookworm", "686-pae", I386, "gcc-12"),
    "s390x": Packages("bookworm", "s390x", S390X, "gcc-12"),
}
# No guest boots these. They are for a 32-bit and a big-endian build.
BUILD_ONLY = "i386", "s390x"
DEBUG = "debug"
KCSAN = "kcsan"
# Built from source, with these arguments to make. Only our modules are
# instrumented for KCSAN, so that the kernel's own races stay out of the log.
BUILT: dict[str, list[str]] = {DEBUG: [], KCSAN: ["KCSAN_SANITIZE=n"]}
NAMES = [*DEBIAN, *BUILT]
BOOTABLE = [name for name in NAMES if name not in BUILD_ONLY]
# The debug kernel again, with a build of our modules that counts for gcov
GCOV = "gcov"


@dataclass(frozen=True)
class Kernel:
    name: str
    release: str
    root: Path      # holds boot/ and lib/modules/
    headers: Path   # holds .config and Module.symvers
    arch: Arch = AMD64
    has_compiler: bool = False

    @property
    def is_debians(self) -> bool:
        return self.name in DEBIAN

    @property
    def image(self) -> Path:
        """Debian's newest packages keep it with the modules."""
        places = self.root.glob(f"boot/vmlinuz-{self.release}")
        return next(places, self.modules / "vmlinuz")

    @property
    def modules(self) -> Path:
        return self.root / "lib/modules" / self.release

    @property
    def kdir(self) -> Path:
        """Return what make -C takes, as the toolchain sees it."""
        if not self.has_compiler:
            return self.headers
        return "/" / self.headers.relative_to(self.root)

    @property
    def toolchain(self) -> list[str | Path]:
        """Return what goes before a command that needs its compiler."""
        return toolchain.inside(self.root) if self.has_compiler else []


def _release(root: Path) -> str:
    return next((root / "lib/modules").iterdir()).name


def _fetch_debian(name: str, root: Path) -> None:
    progress(f"Fetching Debian's {name} kernel into {root}")
    packages = DEBIAN[name]
    archive = Archive(packages.suite, packages.arch)
    arch = packages.arch.name
    headers, = archive.dependencies(f"linux-headers-{packages.flavour}:{arch}",
                                    "linux-headers-.*?")
    image = headers.replace("headers", "image")
    # The newest image is split into packages that name its release.
    parts = archive.dependencies(
        f"{image}:{arch}",
        ".*" + re.escape(headers.removeprefix("linux-headers")))
    common, = archive.dependencies(f"{headers}:{arch}", "linux-.*-common")
    kbuild, = archive.dependencies(f"{headers}:{arch}", "linux-kbuild-.*?")
    archive.unpack(root, common, kbuild,
                   *(f"{part}:{arch}" for part in (image, headers, *parts)))
    if packages.gcc:
        toolchain.unpack(archive, root, kbuild, "binutils", "libelf-dev",
                         packages.arch.compiler(packages.gcc))
    else:
        # The Makefile names the common headers by their installed path.
        (root / "usr/src" / headers / "Makefile").write_text(
            f"include {root}/usr/src/{common}/Makefile\n")
    run("depmod", "-b", root, _release(root))


def source() -> Path:
    """Return the unpacked linux-source-6.12, which also holds checkpatch."""
    def fetch(folder: Path) -> None:
        progress(f"Fetching linux-source-6.12 into {folder}")
        Archive().unpack(folder, "linux-source-6.12")
        run("tar", "-I", "xz -T0", "-xf", "usr/src/linux-source-6.12.tar.xz",
            cwd=folder)
        shutil.rmtree(folder / "usr")

    return cached("source", "6.12", fetch) / "linux-source-6.12"


def _configure(name: str, wanted: str, root: Path, *options: str) -> list[str]:
    """Return the make command for the tree, which is root/objects."""
    objects = root / "objects"
    make = ["make", "-s", f"-j{JOBS}", "-C", str(source()), f"O={objects}",
            *options]
    (root / "wanted.config").write_text(wanted)
    run(*make, f"KCONFIG_ALLCONFIG={root}/wanted.config", "allnoconfig")
    # Kconfig silently drops an option whose dependencies are unmet.
    config = (objects / ".config").read_text().splitlines()
    dropped = [line for line in wanted.splitlines()
               if line.startswith("CONFIG_") and line not in config]
    if dropped:
        raise Failure(f"{name} kernel: Kconfig dropped {' '.join(dropped)}")
    return make


def _build(name: str, wanted: str, root: Path) -> None:
    progress(f"Building the {name} kernel in {root} "
             "(once; up to twenty minutes on two cores)")
    make = _configure(name, wanted, root, *BUILT[name])
    run(*make, "bzImage", "modules")
    run(*make, f"INSTALL_MOD_PATH={root}", "modules_install")
    (root / "boot").mkdir()
    shutil.copy(root / "objects/arch/x86/boot/bzImage",
                root / f"boot/vmlinuz-{_release(root)}")


def get(name: str) -> Kernel:
    """Return a kernel from the cache, fetching or building it if need be."""
    if name == GCOV:
        return replace(get(DEBUG), name=GCOV)
    if name in BUILT:
        wanted = "".join((HERE / f"{part}.config").read_text()
                         for part in ("common", name))
        root = cached(f"kernel-{name}", wanted,
                      lambda folder: _build(name, wanted, folder))
        return Kernel(name, _release(root), root, root / "objects")
    if name not in DEBIAN:
        raise Failure(f"No kernel '{name}': choose from {', '.join(NAMES)}")
    packages = DEBIAN[name]
    root = cached(f"kernel-{name}", packages.flavour,
                  lambda folder: _fetch_debian(name, folder))
    release = _release(root)
    return Kernel(name, release, root,
                  root / f"usr/src/linux-headers-{release}",
                  packages.arch, bool(packages.gcc))
