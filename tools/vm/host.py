# SPDX-License-Identifier: GPL-2.0
"""The host: where things live, how commands run, and the cache."""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Collection
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
HERE = SOURCE / "tools/vm"
BUILD = Path(os.environ.get("IB_CM_BUILD") or SOURCE / "build").resolve()
CACHE = Path(
    os.environ.get("IB_CM_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    / "ib-cm").resolve()
JOBS = len(os.sched_getaffinity(0))

# Debian keeps depmod, modprobe and mke2fs out of a user's PATH.
os.environ["PATH"] += ":/usr/sbin:/sbin"
# Our own Makefile's variables must not reach kbuild.
for _name in "MAKEFLAGS", "MAKELEVEL", "MFLAGS":
    os.environ.pop(_name, None)


class Failure(Exception):
    """Something went wrong, and the message says all the user needs."""


def progress(message: str) -> None:
    print(f"==> {message}", file=sys.stderr, flush=True)


def choose(kind: str, text: str, known: Collection[str]) -> list[str]:
    """Return the names in a user's list. An empty list means all."""
    names = list(dict.fromkeys(text.lower().replace(",", " ").split()))
    if names == ["all"]:
        return list(known)
    for name in names:
        if name not in known:
            raise Failure(f"No {kind} '{name}': "
                          f"choose from {', '.join(known)}")
    return names or list(known)


def run(*argv: str | Path, cwd: Path | None = None, stdin: str = "") -> str:
    """Run a command and return its output, which a failure includes."""
    done = subprocess.run(argv, cwd=cwd, input=stdin,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, errors="replace")
    if done.returncode:
        tail = "\n".join(done.stdout.splitlines()[-80:])
        raise Failure(f"{tail}\n{shlex.join(map(str, argv))}: "
                      f"exit status {done.returncode}")
    return done.stdout


def cached(name: str, recipe: str, make: Callable[[Path], None]) -> Path:
    """Return a cache folder, calling make(folder) once for each recipe."""
    digest = hashlib.sha256(recipe.encode()).hexdigest()[:10]
    folder = CACHE / f"{name}-{digest}"
    complete = folder / ".complete"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            if folder.exists():
                shutil.rmtree(folder)
            folder.mkdir()
            make(folder)
            complete.touch()
    return folder
