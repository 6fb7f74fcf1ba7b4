# SPDX-License-Identifier: GPL-2.0
"""Build the packages and look at them. install.py tries them out.

Usage: packages.py KERNEL CM
"""

import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from ktap import expect, run_cases
from vm import kernels
from vm.host import BUILD, CACHE, SOURCE, run

FOLDER = BUILD / "packages"


def builds():
    shutil.rmtree(FOLDER, ignore_errors=True)
    run(SOURCE / "packaging/make-debs", FOLDER)
    for deb in FOLDER.glob("*.deb"):
        run("dpkg-deb", "-x", deb, FOLDER / deb.name.split("_")[0])


def rpms_build():
    """The module's has the files of Debian's, but for those of its hooks."""
    run(SOURCE / "packaging/make-rpms", FOLDER / "rpm")
    rpm, = FOLDER.glob("rpm/ib-cm-dkms-*.rpm")
    listed = set(run("rpm", f"--dbpath={FOLDER}/rpm", "-qlp", rpm).split())
    root = FOLDER / "ib-cm-dkms"
    wanted = {f"/{file.relative_to(root)}" for file in root.glob("usr/**/*")
              if file.is_file() and not {"doc", "initramfs-tools"}
              & set(file.relative_to(root).parts)}
    expect("/usr/lib/ib-cm/load" in wanted and wanted <= listed,
           f"it lacks {wanted - listed}")


def has_the_command():
    root = FOLDER / "ibcm/usr"
    expect(run(root / "bin/ibcm", "-V")
           == f"ibcm {run(SOURCE / 'scripts/version')}", "another version")
    for file in ("man/man8/ibcm.8.gz", "bash-completion/completions/ibcm",
                 "ibcm/alerts.yml"):
        expect((root / "share" / file).is_file(), f"no {file}")


def example_builds():
    """As a user would, with the library's two packages alone"""
    root = FOLDER / "libibcm-proxy-dev"
    shutil.copytree(FOLDER / "libibcm-proxy1", root, dirs_exist_ok=True)
    lib, = root.glob("usr/lib/*")
    flags = run("env", f"PKG_CONFIG_PATH={lib}/pkgconfig", "pkg-config",
                "--keep-system-cflags", "--keep-system-libs", "--cflags",
                "--libs", "ibcm-proxy").replace("/usr/", f"{root}/usr/")
    run("cc", "-o", root / "example", *root.rglob("example.c"), *flags.split())
    exports = run("nm", "-D", "--defined-only", lib / "libibcm-proxy.so")
    expect(all("ibcm_proxy_" in line.lower() for line in exports.splitlines()),
           exports)


def units_are_sound():
    root = FOLDER / "ibcm-proxy"
    units = sorted(root.rglob("systemd/system/*"))
    expect(len(units) == 2, f"the units are {units}")
    expect("ExecStart=/usr/sbin/ibcm-proxyd\n" in units[0].read_text(),
           "the service runs something else")
    units[0].write_text(units[0].read_text().replace("=/usr", f"={root}/usr"))
    complaints = run("systemd-analyze", "verify", "--man=no", *units)
    expect("ibcm" not in complaints, complaints)


def sources_build(kernel):
    """With the kernel's own flags, unlike the tests' builds"""
    top, = FOLDER.glob("ib-cm-dkms/usr/src/ib-cm-*")
    output = run(*kernel.toolchain, "env", "DEBIAN_KERNEL_USE_CCACHE=1",
                 f"CCACHE_DIR={CACHE}/ccache", "make", "-C", kernel.kdir,
                 f"M={top}", "modules")
    expect("warning" not in output.lower(), output)
    run(SOURCE / "scripts/check-crcs", kernel.headers / "Module.symvers",
        top / "Module.symvers")


def other_distribution_is_told():
    release = FOLDER / "os-release"
    release.write_text('ID=rhel\nVERSION_ID=9.4\nPRETTY_NAME="RHEL 9.4"\n')
    done = subprocess.run(
        ["bwrap", "--dev-bind", "/", "/", "--ro-bind", release,
         Path("/etc/os-release").resolve(), "--ro-bind", "/dev/null",
         shutil.which("mmdebstrap"), "make", "-sC", SOURCE, "demo"],
        capture_output=True, text=True)
    expect(done.returncode and re.search(
        "needs Debian 12 or 13.*has RHEL 9.4.*missing here: mmdebstrap",
        done.stderr, re.S), done.stderr)


def main():
    return run_cases([
        ("the packages build", builds),
        ("lintian has no error or warning",
         lambda: run("lintian", "--fail-on", "error,warning",
                     *FOLDER.glob("*.changes"))),
        ("the RPMs build", rpms_build),
        ("ibcm comes with its manual and completion", has_the_command),
        ("the proxy's example builds with pkg-config", example_builds),
        ("systemd finds the proxy's units sound", units_are_sound),
        ("plain kbuild builds the packaged sources",
         partial(sources_build, kernels.get(sys.argv[1]))),
        ("on another distribution make demo says what is missing",
         other_distribution_is_told),
    ])


if __name__ == "__main__":
    sys.exit(main())
