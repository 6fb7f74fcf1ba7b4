# SPDX-License-Identifier: GPL-2.0
"""Build the modules for Debian's kernels and run them under QEMU."""
