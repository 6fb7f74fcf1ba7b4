# SPDX-License-Identifier: GPL-2.0
"""Look at what kbuild has made of the sources.

Usage: build.py KERNEL CM
"""

import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import layers
from ktap import expect, run_cases
from vm import kernels
from vm.arch import AMD64, I386
from vm.build import kbuild
from vm.host import BUILD, Failure, run

MODULE = "drivers/infiniband/core/cm/ib_cm.ko"


def builds(kernel: kernels.Kernel, top: Path) -> None:
    """modpost has then found each symbol, so none is one of libgcc's."""
    built = sorted(module.name for module in top.glob("drivers/**/*.ko"))
    ibloop = ["ibloop.ko"] if kernel.arch == AMD64 else []
    expect(built == ["ib_cm.ko", *ibloop, "mthca_events.ko"], str(built))
    stock = next(kernel.modules.rglob("ib_cm.ko*"))
    expect(run("modinfo", "-F", "vermagic", top / MODULE)
           == run("modinfo", "-F", "vermagic", stock), "another vermagic")


def exports_match(kernel: kernels.Kernel, top: Path) -> None:
    output = run(top / "scripts/check-crcs", kernel.headers / "Module.symvers",
                 top / "Module.symvers")
    expect(output == "16 exports match the kernel\n", output)


def linked_crcs_match(kernel: kernels.Kernel, top: Path) -> None:
    """Compare what the module loader will, not what the build reports."""
    def table(module: Path) -> tuple[list[str], bytes]:
        plain, crcs = top / "plain.ko", top / "crcs"
        run("sh", "-c", 'xz -dcf "$1" >"$2"', "sh", module, plain)
        tool = [*kernel.toolchain, f"{kernel.arch.triplet}-objcopy"]
        run(*tool, "-O", "binary", "-j", "__kcrctab", plain, crcs)
        # Our own exports are GPL-only, and so in other sections.
        symbols = run("objdump", "-t", "-j", "__ksymtab", plain).splitlines()
        return (sorted(line.split()[0] + line.split()[-1] for line in symbols
                       if " __ksymtab_" in line), crcs.read_bytes())

    stock = table(next(kernel.modules.rglob("ib_cm.ko*")))
    ours = table(top / MODULE)
    expect(len(stock[0]) == 16 and ours == stock, f"{ours} != {stock}")


def wrong_crc_is_noticed(kernel: kernels.Kernel, top: Path) -> None:
    wrong = top / "wrong.symvers"
    wrong.write_text(re.sub(r"0x\w+(?=\sib_cm_notify)", "0x12345678",
                            (top / "Module.symvers").read_text()))
    done = subprocess.run([top / "scripts/check-crcs",
                           kernel.headers / "Module.symvers", wrong],
                          capture_output=True, text=True)
    expect(done.returncode and "0x12345678" in done.stdout, done.stdout)


def pinning_fails(top: Path, symvers: Path, *genksyms: str) -> None:
    done = subprocess.run([top / "scripts/pin-crcs", symvers, *genksyms],
                          capture_output=True, text=True)
    expect(done.returncode, f"it succeeded: {done.stdout}")


def faults_are_noticed(kernel: kernels.Kernel, top: Path) -> None:
    folder = top / "faulty"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "Kbuild").write_text("obj-m := faulty.o\n")
    (folder / "faulty.c").write_text(
        '#include <linux/module.h>\nMODULE_LICENSE("GPL");\n'
        "u64 f(u64 a, u64 b);\nu64 f(u64 a, u64 b) { return a / b; }\n")
    try:
        said = kbuild(kernel, top, "faulty")
    except Failure as failure:
        said = str(failure)
    expect(re.search("ERROR.*__udivdi3", said), said)


def unknown_export_is_noticed(kernel: kernels.Kernel, top: Path) -> None:
    newer = top / "newer.symvers"
    newer.write_text((kernel.headers / "Module.symvers").read_text()
                     .replace("ib_cm_notify", "ib_cm_novelty"))
    done = subprocess.run([top / "scripts/check-crcs", newer,
                           top / "Module.symvers"],
                          capture_output=True, text=True)
    expect(done.returncode and "ib_cm_novelty" in done.stdout, done.stdout)


def layer_faults_are_noticed(top: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        copy = shutil.copytree(top / layers.FOLDER, Path(temporary, "cm"))
        (copy / "port/up.c").write_text(
            '#include "conn/id.h"\nvoid up(void) { id->conn.state = 0; }\n')
        shutil.copy(copy / "conn/backlog.o", copy / "port/up.o")
        faults = [*layers.source_faults(copy), *layers.call_faults(copy)]
    expect(faults == ["port/up.c includes conn/id.h",
                      "port/up.c changes a connection outside a step",
                      "port/up.c uses cm_deliver_start"], str(faults))


def main() -> int:
    kernel = kernels.get(sys.argv[1])
    symvers = kernel.headers / "Module.symvers"
    top = BUILD / kernel.name
    narrow = [("a 64-bit division fails the build",
               partial(faults_are_noticed, kernel, top))]
    versions = "\nCONFIG_MODVERSIONS=y" in (
        kernel.headers / ".config").read_text()
    linked = [("the linked module has the stock module's CRCs",
               partial(linked_crcs_match, kernel, top))] if versions else []
    return run_cases([
        ("kbuild links the modules", partial(builds, kernel, top)),
        ("it exports the kernel's 16 functions",
         partial(exports_match, kernel, top)),
        *linked,
        ("a wrong CRC is noticed",
         partial(wrong_crc_is_noticed, kernel, top)),
        ("an export that we lack is noticed",
         partial(unknown_export_is_noticed, kernel, top)),
        ("a failure of genksyms fails the build",
         partial(pinning_fails, top, symvers, "false")),
        ("a kernel without ib_cm fails the build",
         partial(pinning_fails, top, Path("/dev/null"),
                 "echo", "#SYMVER ib_send_cm_mra 0x1")),
        ("a layer that reaches upward is noticed",
         partial(layer_faults_are_noticed, top)),
        *(narrow if kernel.arch == I386 else []),
    ])


if __name__ == "__main__":
    sys.exit(main())
