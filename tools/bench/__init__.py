# SPDX-License-Identifier: GPL-2.0
"""Compare this ib_cm with the stock one."""
