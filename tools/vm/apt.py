# SPDX-License-Identifier: GPL-2.0
"""Unpack Debian packages into a folder, without installing them."""

import re
import tempfile
from pathlib import Path

from .host import run


class Archive:
    """The host's apt sources, with fresh lists that need no privilege."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="ib-cm-apt-")
        self._folder = Path(self._scratch.name)
        (self._folder / "lists/partial").mkdir(parents=True)
        self._options = ["-o", f"Dir::State::Lists={self._folder}/lists",
                         "-o", f"Dir::Cache={self._folder}"]
        run("apt-get", *self._options, "update")

    def dependency(self, package: str, pattern: str) -> str:
        """Return the first dependency of a package that matches."""
        listing = run("apt-cache", *self._options, "depends", package)
        names: list[str] = re.findall(rf"Depends: ({pattern})$", listing, re.M)
        return names[0]

    def unpack(self, folder: Path, *packages: str) -> None:
        run("apt-get", *self._options, "download", *packages,
            cwd=self._folder)
        for deb in self._folder.glob("*.deb"):
            run("dpkg-deb", "-x", deb, folder)
            deb.unlink()
