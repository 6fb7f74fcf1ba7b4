# SPDX-License-Identifier: GPL-2.0
"""Prometheus's checker. Its package would start a server if installed."""

import shutil
from pathlib import Path

from .apt import GUESTS, Archive
from .host import cached, progress, run


def _fetch(folder: Path) -> None:
    progress(f"Fetching promtool into {folder}")
    Archive(GUESTS).unpack(folder / "package", "prometheus")
    (folder / "package/usr/bin/promtool").rename(folder / "promtool")
    shutil.rmtree(folder / "package")


def promtool(*arguments: str | Path, stdin: str = "") -> str:
    folder = cached("promtool", f"{GUESTS} prometheus", _fetch)
    return run(folder / "promtool", *arguments, stdin=stdin)
