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
from vm.build import compile_for_i386, mirror
from vm.host import BUILD, run

MODULE = "drivers/infiniband/core/cm/ib_cm.ko"
OBJECTS = ["drivers/infiniband/core/cm/ib_cm.o",
           "drivers/infiniband/hw/mthca_events/mthca_events.o",
           "drivers/infiniband/sw/ibloop/ibloop.o"]
# As in __udivdi3 and __udivmoddi4. The kernel does not link with libgcc.
LIBGCC_CALL = r"^(\S+): +U (__[a-z]+di[234])$"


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


def faults_on_i386(folder: Path, *objects: str) -> list[str]:
    """Return what the compiler says, and each object's calls to libgcc."""
    said = compile_for_i386(folder, *objects)
    for name in objects:
        expect("elf32-i386" in run("objdump", "-f", folder / name), name)
    undefined = run("nm", "-uA", *sorted(folder.rglob("*.o")))
    return said.splitlines() + [
        f"{Path(name).relative_to(folder)} needs {symbol}"
        for name, symbol in re.findall(LIBGCC_CALL, undefined, re.M)]


def compiles_for_i386() -> None:
    faults = faults_on_i386(mirror("i386"), *OBJECTS)
    expect(not faults, "\n".join(faults))


def faults_on_i386_are_noticed() -> None:
    folder = BUILD / "i386-faulty"
    folder.mkdir(exist_ok=True)
    (folder / "Kbuild").write_text("obj-m := faulty.o\n")
    (folder / "faulty.c").write_text(
        "unsigned long long f(unsigned long long a, void *b);\n"
        "unsigned long long f(unsigned long long a, void *b)\n"
        "{ return a / (unsigned long long)b; }\n")
    faults = "\n".join(faults_on_i386(folder, "faulty.o"))
    expect("faulty.o needs __udivdi3" in faults
           and "pointer-to-int-cast" in faults, faults)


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
    # There is one kernel source, so once is enough.
    narrow = [] if kernel.name != "6.12" else [
        ("all three compile for i386, without warnings or libgcc",
         compiles_for_i386),
        ("a 64-bit division and a warning on i386 are noticed",
         faults_on_i386_are_noticed),
    ]
    versions = "\nCONFIG_MODVERSIONS=y" in (
        kernel.headers / ".config").read_text()
    linked = [("the linked module has the stock module's CRCs",
               partial(linked_crcs_match, kernel, top))] if versions else []
    return run_cases([
        ("kbuild builds all three", partial(builds, top)),
        ("it exports the kernel's 16 functions",
         partial(exports_match, kernel, top)),
        *linked,
        ("a wrong CRC is noticed",
         partial(wrong_crc_is_noticed, kernel, top)),
        ("a failure of genksyms fails the build",
         partial(pinning_fails, top, symvers, "false")),
        ("a kernel without ib_cm fails the build",
         partial(pinning_fails, top, Path("/dev/null"),
                 "echo", "#SYMVER ib_send_cm_mra 0x1")),
        ("a layer that reaches upward is noticed",
         partial(layer_faults_are_noticed, top)),
        *narrow,
    ])


if __name__ == "__main__":
    sys.exit(main())
