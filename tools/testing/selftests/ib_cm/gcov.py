# SPDX-License-Identifier: GPL-2.0
"""Fetching gcov's counts from a guest, and reading them."""

import base64
import io
import json
import tarfile
from collections import Counter
from pathlib import Path

from vm.host import BUILD, run
from vm.kernels import GCOV
from vm.qemu import Guest

COUNTS = BUILD / "gcov-counts"


def collect(guest: Guest, name: str) -> None:
    """The counts outlast the modules. Each gets a link to its notes."""
    # In debugfs they claim to be empty, which tar would believe.
    packed = guest.run(f"cp -r /sys/kernel/debug/gcov{BUILD / GCOV}/drivers "
                       "/tmp/counts && tar -C /tmp/counts -cz . | base64")
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed))) as tar:
        tar.extractall(COUNTS / name, filter(tarfile.TarInfo.isfile, tar))
    for data in (COUNTS / name).rglob("*.gcda"):
        notes = data.with_suffix(".gcno")
        notes.symlink_to(BUILD / GCOV / "drivers"
                         / notes.relative_to(COUNTS / name))


def read(folder: Path) -> tuple[Counter, Counter]:
    """Return how often each (file, line) and (file, line, branch) ran."""
    lines, branches = Counter(), Counter()
    for data in folder.rglob("*.gcda"):
        report = json.loads(run("gcov", "--json-format", "--stdout", "-b",
                                data, cwd=data.parent))
        for file in report["files"]:
            name = file["file"].partition("drivers/infiniband/")[2]
            name = name.replace("diag/../", "")
            for line in file["lines"]:
                place = name, line["line_number"]
                lines[place] += line["count"]
                for number, branch in enumerate(line["branches"]):
                    branches[*place, number] += branch["count"]
    return lines, branches
