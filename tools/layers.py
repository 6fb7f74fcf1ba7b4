# SPDX-License-Identifier: GPL-2.0
"""Check that each layer of ib_cm uses only itself and those below it."""

import re
from collections.abc import Iterator
from pathlib import Path

from vm.host import Failure, run

FOLDER = "drivers/infiniband/core/cm"
# Lowest first. Each is a folder, or a file without its suffix.
LAYERS = ["compat", "proto", "params", "diag", "port", "peer", "conn", "api",
          "netlink", "main"]
CHANGES_CONNECTION = r"\bconn(\.|->)[\w.]+ *([-+|&]?= |\+\+|--)"


def _rank(top: Path, path: Path) -> int:
    # These are exports like those of api/, and call them.
    if path == top / "compat/exports.c":
        return LAYERS.index("api")
    name = Path(path.relative_to(top).parts[0]).stem
    if name not in LAYERS:
        raise Failure(f"{path.relative_to(top)} is in no layer")
    return LAYERS.index(name)


def _sources(top: Path) -> list[Path]:
    return sorted(path for path in top.rglob("*.[ch]")
                  if ".mod" not in path.suffixes)


def source_faults(top: Path) -> Iterator[str]:
    for path in _sources(top):
        name, text = path.relative_to(top), path.read_text()
        for header in re.findall(r'^#include "(.*)"', text, re.M):
            found = path.parent / header
            found = found if found.exists() else top / header
            if ".." in header or _rank(top, found) > _rank(top, path):
                yield f"{name} includes {header}"
        if name.parts[0] != "proto" and re.search(CHANGES_CONNECTION, text):
            yield f"{name} changes a connection outside a step"


def call_faults(top: Path) -> Iterator[str]:
    """The objects must be built. They also show calls that need no header."""
    def symbols(path: Path, option: str) -> list[str]:
        return run("nm", "-gj", option, path.with_suffix(".o")).split()

    # Not every kernel needs every file of compat/.
    files = [path for path in _sources(top) if path.suffix == ".c"
             and (path.parent.name != "compat"
                  or path.with_suffix(".o").exists())]
    homes = {symbol: path for path in files
             for symbol in symbols(path, "--defined-only")}
    for path in files:
        for symbol in symbols(path, "--undefined-only"):
            if _rank(top, homes.get(symbol, path)) > _rank(top, path):
                yield f"{path.relative_to(top)} uses {symbol}"


def check(top: Path) -> None:
    if faults := [*source_faults(top), *call_faults(top)]:
        raise Failure("\n".join(faults))
