# SPDX-License-Identifier: GPL-2.0
"""Look at what kbuild has made of the sources.

Usage: build.py KERNEL CM
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

from ktap import expect, run_cases
from vm import kernels
from vm.host import BUILD, run

MODULE = "drivers/infiniband/core/cm/ib_cm.ko"


def builds(top: Path) -> None:
    built = sorted(module.name for module in top.glob("drivers/**/*.ko"))
    expect(built == ["ib_cm.ko", "ibloop.ko", "mthca_events.ko"], str(built))


def exports_match(kernel: kernels.Kernel, top: Path) -> None:
    output = run(top / "scripts/check-crcs", kernel.headers / "Module.symvers",
                 top / "Module.symvers")
    expect(output == "16 exports match the kernel\n", output)


def linked_crcs_match(kernel: kernels.Kernel, top: Path) -> None:
    """Compare what the module loader will, not what the build reports."""
    def table(module: Path) -> tuple[list[str], bytes]:
        plain, crcs = top / "plain.ko", top / "crcs"
        run("sh", "-c", 'xz -dcf "$1" >"$2"', "sh", module, plain)
        run("objcopy", "-O", "binary", "-j", "__kcrctab", plain, crcs)
        # Our own exports are GPL-only, and so in other sections.
        symbols = run("objdump", "-t", "-j", "__ksymtab", plain).splitlines()
        return (sorted(line.split()[0] + line.split()[-1] for line in symbols
                       if " __ksymtab_" in line), crcs.read_bytes())

    stock = table(next(kernel.modules.rglob("ib_cm.ko*")))
    ours = table(top / MODULE)
    expect(len(stock[0]) == 16 and ours == stock, f"{ours} != {stock}")


def wrong_crc_is_noticed(kernel: kernels.Kernel, top: Path) -> None:
    wrong = top / "wrong.symvers"
    wrong.write_text("0x12345678" + (top / "Module.symvers").read_text()[10:])
    done = subprocess.run([top / "scripts/check-crcs",
                           kernel.headers / "Module.symvers", wrong],
                          capture_output=True, text=True)
    expect(done.returncode and "0x12345678" in done.stdout, done.stdout)


def pinning_fails(top: Path, symvers: Path, *genksyms: str) -> None:
    done = subprocess.run([top / "scripts/pin-crcs", symvers, *genksyms],
                          capture_output=True, text=True)
    expect(done.returncode, f"it succeeded: {done.stdout}")


def main() -> int:
    kernel = kernels.get(sys.argv[1])
    symvers = kernel.headers / "Module.symvers"
    top = BUILD / kernel.name
    return run_cases([
        ("kbuild builds all three", partial(builds, top)),
        ("it exports the kernel's 16 functions",
         partial(exports_match, kernel, top)),
        ("the linked module has the stock module's CRCs",
         partial(linked_crcs_match, kernel, top)),
        ("a wrong CRC is noticed",
         partial(wrong_crc_is_noticed, kernel, top)),
        ("a failure of genksyms fails the build",
         partial(pinning_fails, top, symvers, "false")),
        ("a kernel without one of the functions fails the build",
         partial(pinning_fails, top, Path("/dev/null"),
                 "echo", "#SYMVER ib_send_cm_mra 0x1")),
    ])


if __name__ == "__main__":
    sys.exit(main())
