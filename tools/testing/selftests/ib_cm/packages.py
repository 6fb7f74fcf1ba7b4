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
    for package in "ib-cm-dkms", "ibcm":
        run("dpkg-deb", "-x", *folder.glob(f"{package}_*.deb"),
            folder / package)


def has_the_command():
    root = FOLDER / "ibcm/usr"
    expect(run(root / "bin/ibcm", "-V")
           == f"ibcm {run(SOURCE / 'scripts/version')}", "another version")
    for file in "man/man8/ibcm.8.gz", "bash-completion/completions/ibcm":
        expect((root / "share" / file).is_file(), f"no {file}")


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
        ("plain kbuild builds the packaged sources",
         partial(sources_build, kernels.get(sys.argv[1]))),
    ])


if __name__ == "__main__":
    sys.exit(main())
