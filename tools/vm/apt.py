# SPDX-License-Identifier: GPL-2.0
"""Unpack Debian packages into a folder, without installing them."""

import re
import tempfile
from pathlib import Path

from .host import Failure, run

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def _mirror(archive: str) -> str:
    """Return where this machine gets "debian" or "debian-security" from."""
    listing = run("apt-get", "--print-uris", "update")
    found = re.search(rf"^'(\S+/{archive})/dists/", listing, re.M)
    if not found:
        raise Failure(f"This machine's apt sources name no {archive} archive")
    return found[1]


class Archive:
    """Fresh package lists, which need no privilege."""

    def __init__(self, suite: str | None = None) -> None:
        """Without a suite, such as trixie-backports, use the host's."""
        self._scratch = tempfile.TemporaryDirectory(prefix="ib-cm-apt-")
        self._folder = Path(self._scratch.name)
        for part in "lists", "archives":
            (self._folder / part / "partial").mkdir(parents=True)
        self._options = ["-o", f"Dir::State::Lists={self._folder}/lists",
                         "-o", f"Dir::Cache={self._folder}"]
        if suite:
            self._use(suite)
        run("apt-get", *self._options, "update")

    def _use(self, suite: str) -> None:
        release = suite.removesuffix("-backports")
        sources = {release: "debian", suite: "debian",
                   f"{release}-security": "debian-security"}
        # The lists of a release that has ended are not renewed.
        (self._folder / "sources.list").write_text("".join(
            f"deb [signed-by={KEYRING} check-valid-until=no] "
            f"{_mirror(archive)} {name} main\n"
            for name, archive in sources.items()))
        (self._folder / "status").touch()
        self._options += [
            "-o", f"Dir::Etc::SourceList={self._folder}/sources.list",
            "-o", "Dir::Etc::SourceParts=/dev/null",
            "-o", f"Dir::State::status={self._folder}/status",
            "-o", "Debug::NoLocking=true"]
        if suite != release:
            self._options += ["-o", f"APT::Default-Release={suite}"]

    def dependencies(self, package: str, pattern: str) -> list[str]:
        """Return those dependencies of a package that match."""
        listing = run("apt-cache", *self._options, "depends", package)
        return re.findall(rf"Depends: ({pattern})$", listing, re.M)

    def _extract(self, downloads: Path, folder: Path) -> None:
        for deb in downloads.glob("*.deb"):
            run("dpkg-deb", "-x", deb, folder)
            deb.unlink()

    def unpack(self, folder: Path, *packages: str) -> None:
        run("apt-get", *self._options, "download", *packages,
            cwd=self._folder)
        self._extract(self._folder, folder)

    def unpack_with_dependencies(self, folder: Path, *packages: str) -> None:
        """This needs a suite, since it leaves out what is installed."""
        run("apt-get", *self._options, "install", "--yes", "--download-only",
            "--no-install-recommends", *packages)
        self._extract(self._folder / "archives", folder)
