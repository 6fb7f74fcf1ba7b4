# SPDX-License-Identifier: GPL-2.0
"""Build the Debian packages and look at them. install.py tries them out.

Usage: packages.py KERNEL CM
"""

import shutil
import sys
from functools import partial

from ktap import expect, run_cases
from vm import kernels
from vm.host import BUILD, CACHE, SOURCE, run

FOLDER = BUILD / "packages"


def builds(folder=FOLDER):
    shutil.rmtree(folder, ignore_errors=True)
    run(SOURCE / "scripts/make-debs", folder)
    for deb in folder.glob("*.deb"):
        run("dpkg-deb", "-x", deb, folder / deb.name.split("_")[0])


def has_the_command():
    root = FOLDER / "ibcm/usr"
    expect(run(root / "bin/ibcm", "-V")
           == f"ibcm {run(SOURCE / 'scripts/version')}", "another version")
    for file in "man/man8/ibcm.8.gz", "bash-completion/completions/ibcm":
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
    units = sorted(root.glob("lib/systemd/system/*"))
    expect(len(units) == 2, f"the units are {units}")
    expect("ExecStart=/usr/sbin/ibcm-proxyd\n" in units[0].read_text(),
           "the service runs something else")
    units[0].write_text(units[0].read_text().replace("=/usr", f"={root}/usr"))
    complaints = run("systemd-analyze", "verify", "--man=no", *units)
    expect("ibcm" not in complaints, complaints)


def sources_build(kernel, folder=FOLDER):
    """With the kernel's own flags, unlike the tests' builds. Returns M=."""
    top, = folder.glob("ib-cm-dkms/usr/src/ib-cm-*")
    output = run("env", "DEBIAN_KERNEL_USE_CCACHE=1",
                 f"CCACHE_DIR={CACHE}/ccache", "make", "-C", kernel.headers,
                 f"M={top}", "IB_CM_ONLY=y", "modules")
    expect("warning" not in output.lower(), output)
    run(SOURCE / "scripts/check-crcs", kernel.headers / "Module.symvers",
        top / "Module.symvers")
    return top


def main():
    return run_cases([
        ("the packages build", builds),
        ("lintian has no error or warning",
         lambda: run("lintian", "--fail-on", "error,warning",
                     *FOLDER.glob("*.changes"))),
        ("ibcm comes with its manual and completion", has_the_command),
        ("the proxy's example builds with pkg-config", example_builds),
        ("systemd finds the proxy's units sound", units_are_sound),
        ("plain kbuild builds the packaged sources",
         partial(sources_build, kernels.get(sys.argv[1]))),
    ])


if __name__ == "__main__":
    sys.exit(main())
