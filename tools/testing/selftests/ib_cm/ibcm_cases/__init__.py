# SPDX-License-Identifier: GPL-2.0
"""The cases of ibcm.py. Each module lists its own in CASES."""
