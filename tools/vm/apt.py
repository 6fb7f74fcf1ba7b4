# SPDX-License-Identifier: GPL-2.0
"""Unpack Debian packages into a folder, without installing them."""

import re
import shutil
import tempfile
from pathlib import Path

from .arch import AMD64, Arch
from .host import run

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# The release of the guests' root, whichever the host runs
GUESTS = "bookworm"


def _mirror(label: str) -> str:
    """Return where this machine gets an archive from, or else Debian's own."""
    used = run("apt-get", "indextargets", "--format", "$(REPO_URI)",
               f"Label: {label}").split()
    return used[0] if used else f"http://deb.debian.org/{label.lower()}"


def sources(suite: str) -> list[str]:
    """Return the lines of a sources.list for a suite, such as trixie."""
    release = suite.removesuffix("-backports")
    labels = {release: "Debian", suite: "Debian",
              f"{release}-security": "Debian-Security"}
    # The lists of a release that has ended are not renewed.
    return [f"deb [signed-by={KEYRING} check-valid-until=no] "
            f"{_mirror(label)} {name} main" for name, label in labels.items()]


class Archive:
    """Fresh package lists, which need no privilege."""

    def __init__(self, suite: str = GUESTS, arch: Arch = AMD64,
                 installed: Path | None = None) -> None:
        """A package of another architecture is named as in libc6:arm64.

        installed is a status file of dpkg, whose packages count as there.
        """
        self._scratch = tempfile.TemporaryDirectory(prefix="ib-cm-apt-")
        self._folder = folder = Path(self._scratch.name)
        for part in "lists", "archives":
            (folder / part / "partial").mkdir(parents=True)
        (folder / "sources.list").write_text("\n".join([*sources(suite), ""]))
        (folder / "status").write_bytes(
            installed.read_bytes() if installed else b"")
        self._options = [f"-o{option}" for option in (
            f"Dir::State::Lists={folder}/lists", f"Dir::Cache={folder}",
            f"Dir::State::status={folder}/status",
            f"Dir::Etc::SourceList={folder}/sources.list",
            "Dir::Etc::SourceParts=/dev/null", "Debug::NoLocking=true",
            f"APT::Architectures={AMD64.name},{arch.name}")]
        if suite.endswith("-backports"):
            self._options.append(f"-oAPT::Default-Release={suite}")
        run("apt-get", *self._options, "update")

    def dependencies(self, package: str, pattern: str) -> list[str]:
        """Return the dependencies that match, without an architecture."""
        listing = run("apt-cache", *self._options, "depends", package)
        return re.findall(rf"Depends: <?({pattern})(?::\w+)?>?$", listing,
                          re.M)

    def _extract(self, folder: Path) -> None:
        for deb in self._folder.glob("*.deb"):
            run("dpkg-deb", "-x", deb, folder)
            deb.unlink()

    def unpack(self, folder: Path, *packages: str) -> None:
        run("apt-get", *self._options, "download", *packages,
            cwd=self._folder)
        self._extract(folder)

    def download_with_dependencies(self, folder: Path, *packages: str) -> None:
        run("apt-get", *self._options, "install", "--yes", "--download-only",
            "--no-install-recommends", *packages)
        for deb in self._folder.glob("archives/*.deb"):
            shutil.move(deb, folder)

    def unpack_with_dependencies(self, folder: Path, *packages: str) -> None:
        self.download_with_dependencies(self._folder, *packages)
        self._extract(folder)
