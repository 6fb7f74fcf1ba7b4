# SPDX-License-Identifier: GPL-2.0
"""The architectures that we build for. The host is always the first."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Arch:
    name: str       # Debian's
    triplet: str    # the compiler's prefix

    def compiler(self, gcc: str) -> str:
        """Return the package of a compiler, such as gcc-14, for this one."""
        return gcc if self == AMD64 else f"{gcc}-{self.triplet}"


AMD64 = Arch("amd64", "x86_64-linux-gnu")
ARM64 = Arch("arm64", "aarch64-linux-gnu")
I386 = Arch("i386", "i686-linux-gnu")
S390X = Arch("s390x", "s390x-linux-gnu")
