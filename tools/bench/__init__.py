# SPDX-License-Identifier: GPL-2.0
"""Compare the cost of this ib_cm with the stock one, in counted time."""
