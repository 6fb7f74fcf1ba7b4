# SPDX-License-Identifier: GPL-2.0
"""The user programs of tools/testing/sim, built in one of four ways."""

import fcntl
from pathlib import Path

from . import kernels
from .build import mirror
from .host import BUILD, JOBS, run

FOLDER = "tools/testing/sim"
WAYS = {
    "checked": ["all"],
    "fast": ["cm-net", "CHECKS=-O2"],
    "counted": ["all", "CHECKS=-O0 --coverage"],
    "fuzzed": ["fuzzers", "CC=clang",
               "CHECKS=-O2 -fsanitize=fuzzer-no-link,address,undefined"],
}


def folder(way: str) -> Path:
    return BUILD / f"sim-{way}" / FOLDER


def build(way: str) -> None:
    root = kernels.get("6.12").root
    include = next(root.glob("usr/src/linux-headers-*-common")) / "include"
    BUILD.mkdir(exist_ok=True)
    # Suites that share a build may start together.
    with open(BUILD / f"sim-{way}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        mirror(f"sim-{way}")
        run("make", "-s", f"-j{JOBS}", "-C", folder(way), *WAYS[way],
            f"KERNEL_INCLUDE={include}")
