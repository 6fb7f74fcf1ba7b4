# SPDX-License-Identifier: GPL-2.0
"""Run the linters on all code, and the type checkers on what is not a test."""

import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import layers
import netlink_spec
from vm import kernels
from vm.build import PRODUCT, TESTS, kbuild, mirror
from vm.host import BUILD, JOBS, SOURCE, Failure, progress, run

MODULES = [PRODUCT, "tools/bench/direct", "tools/samples"]
CHECKPATCH = ["--no-tree", "--terse", "--no-summary", "--show-types", "--file"]
# Advice that only the kernel's own environment can follow
USER_PROGRAM = ["--ignore", "NEW_TYPEDEFS,PREFER_DEFINED_ATTRIBUTE_MACRO,"
                "PREFER_KERNEL_TYPES"]


def files(pattern: str) -> list[str]:
    """Return the project's files whose name or first line matches."""
    def matches(name: str) -> bool:
        with open(SOURCE / name, errors="replace") as file:
            return bool(re.search(pattern, f"{name}\n{file.readline(200)}"
                                  f"{file.readline(200)}", re.M))

    names = run("git", "ls-files", "--cached", "--others",
                "--exclude-standard", cwd=SOURCE).splitlines()
    return [name for name in names
            if (SOURCE / name).is_file() and matches(name)]


def silent(*argv: str | Path) -> None:
    output = run(*argv, cwd=SOURCE)
    if output:
        raise Failure(output)


def checkpatch(*arguments: str) -> None:
    silent(kernels.source() / "scripts/checkpatch.pl", *CHECKPATCH, *arguments)


def in_kernel(name: str) -> bool:
    return any((SOURCE / folder / "Kbuild").exists()
               for folder in Path(name).parents[:-1])


def sparse(kernel_name: str) -> None:
    """Compile afresh, since kbuild is silent about what is up to date."""
    top = mirror(kernel_name)
    for module in MODULES:
        folder = top / ("drivers" if module == PRODUCT else module)
        for built in folder.rglob("*.o"):
            built.unlink()
        output = kbuild(kernels.get(kernel_name), top, module,
                        "C=1", "CF=-D__CHECK_ENDIAN__")
        if re.search("warning|error", output, re.I) or "CHECK" not in output:
            raise Failure(output)
    layers.check(top / layers.FOLDER)


def main() -> int:
    c_files = files(r"\.[ch]$")
    python = files(r"\.py$")
    checks: dict[str, Callable[[], None]] = {
        **{f"sparse, W=1 and the layers on {name}": partial(sparse, name)
           for name, packages in kernels.DEBIAN.items() if not packages.gcc},
        "checkpatch on kernel code":
            partial(checkpatch, *filter(in_kernel, c_files)),
        "checkpatch on user programs":
            partial(checkpatch, *USER_PROGRAM,
                    *(name for name in c_files if not in_kernel(name))),
        **{f"compiler warnings in {tool}":
           partial(silent, "make", "-sB", "CFLAGS=-O2 -Werror",
                   "-C", mirror("tool") / "tools" / tool)
           for tool in ("ibcm", "proxy")},
        "the netlink spec and its header": netlink_spec.check,
        "flake8": partial(silent, "/usr/bin/flake8", *python),
        "shellcheck": partial(silent, "shellcheck", "-x",
                              *files(r"^#!.*sh$|^# shellcheck shell=")),
        "mypy": partial(silent, "/usr/bin/mypy", "--strict",
                        "--no-error-summary", f"--cache-dir={BUILD}/mypy",
                        *(name for name in python
                          if not name.startswith(TESTS))),
    }

    def passes(name: str) -> bool:
        try:
            checks[name]()
        except Failure as failure:
            progress(f"{name}: FAILED\n{failure}")
            return False
        progress(f"{name}: clean")
        return True

    with ThreadPoolExecutor(JOBS) as pool:
        return 0 if all(list(pool.map(passes, checks))) else 1


if __name__ == "__main__":
    sys.exit(main())
