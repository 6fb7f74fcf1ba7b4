# SPDX-License-Identifier: GPL-2.0
"""The kernels that guests boot: Debian's, and two built for checking."""

import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from .apt import Archive
from .host import BUILD, CACHE, HERE, JOBS, SOURCE, Failure
from .host import cached, progress, run

# Debian's metapackages, less the linux-image- or linux-headers- prefix.
DEBIAN = {"5.10": "amd64", "6.1": "amd64", "6.12": "6.12-amd64",
          "7.3": "amd64"}
# These come from another release than the host's, and so do their compilers.
SUITES = {"5.10": "bullseye", "7.3": "trixie-backports"}
KBUILD_NEEDS = """make dash coreutils diffutils findutils grep sed mawk
    binutils ccache""".split()
DEBUG = "debug"
KCSAN = "kcsan"
# Built from source, with these arguments to make. Only our modules are
# instrumented for KCSAN, so that the kernel's own races stay out of the log.
BUILT: dict[str, list[str]] = {DEBUG: [], KCSAN: ["KCSAN_SANITIZE=n"]}
NAMES = [*DEBIAN, *BUILT]
# The debug kernel again, with a build of our modules that counts for gcov
GCOV = "gcov"
# Enough to compile the modules for a 32-bit machine, with their tracepoints
I386_CONFIG = "".join(f"CONFIG_{option}=y\n" for option in """
    X86_32 SMP MODULES MODULE_UNLOAD NET INET IPV6 PCI INFINIBAND
    INFINIBAND_USER_ACCESS DEBUG_FS FTRACE ENABLE_DEFAULT_TRACERS""".split())


@dataclass(frozen=True)
class Kernel:
    name: str
    release: str
    root: Path      # holds boot/ and lib/modules/
    headers: Path   # holds .config and Module.symvers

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
        if self.name not in SUITES:
            return self.headers
        return "/" / self.headers.relative_to(self.root)

    @property
    def toolchain(self) -> list[str | Path]:
        """Return what goes before a command that needs its compiler."""
        if self.name not in SUITES:
            return []
        argv: list[str | Path] = [
            "bwrap", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp",
            "--chdir", "/", "--clearenv", "--setenv", "HOME", "/tmp",
            "--setenv", "PATH", "/usr/bin:/bin"]
        for folder in "usr", "bin", "lib", "lib64":
            argv += ["--ro-bind", self.root / folder, f"/{folder}"]
        for shared in SOURCE, CACHE, BUILD:
            argv += ["--bind", shared, shared]
        return argv


def _release(root: Path) -> str:
    return next((root / "lib/modules").iterdir()).name


def _add_compiler(archive: Archive, headers: str, root: Path) -> None:
    """Make a root that can run kbuild, doing what installing would."""
    archive.unpack_with_dependencies(root, headers, *KBUILD_NEEDS)
    (root / "usr/bin/awk").symlink_to("mawk")
    for folder in "bin", "lib", "lib64":
        if not (root / folder).exists():
            (root / folder).symlink_to(f"usr/{folder}")


def _fetch_debian(name: str, root: Path) -> None:
    progress(f"Fetching Debian's {name} kernel into {root}")
    suite = SUITES.get(name)
    archive = Archive(suite)
    headers, = archive.dependencies(f"linux-headers-{DEBIAN[name]}",
                                    "linux-headers-.*")
    image = headers.replace("headers", "image")
    # The newest image is split into packages that name its release.
    archive.unpack(root, image, *archive.dependencies(
        image, ".*" + re.escape(headers.removeprefix("linux-headers"))))
    if suite:
        _add_compiler(archive, headers, root)
    else:
        common, = archive.dependencies(headers, "linux-headers-.*-common")
        archive.unpack(root, headers, common,
                       *archive.dependencies(headers, "linux-kbuild-.*"))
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


def i386_headers() -> Path:
    """Return what make -C takes to compile for i386. It cannot link."""
    def prepare(root: Path) -> None:
        progress(f"Preparing headers for i386 in {root}")
        run(*_configure("i386", I386_CONFIG, root, "ARCH=i386"),
            "modules_prepare")

    return cached("headers-i386", I386_CONFIG, prepare) / "objects"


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
    root = cached(f"kernel-{name}", DEBIAN[name],
                  lambda folder: _fetch_debian(name, folder))
    release = _release(root)
    return Kernel(name, release, root,
                  root / f"usr/src/linux-headers-{release}")
