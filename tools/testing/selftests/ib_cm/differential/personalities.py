# SPDX-License-Identifier: GPL-2.0
"""The rig's controls that make Soft-RoCE behave as each RoCE driver does.

Where a driver's source leaves a value to its firmware, the least convenient
one that the stock module accepts is taken.
"""

SLOW = {"handle_us": 1000}
MLX4 = {"no_header_type": 1, "vlan_always": 1, "with_smac": 1}

PERSONALITIES = {
    "rxe": {},
    "mlx5": {"jitter_us": 200},
    "mlx5-vf": {"jitter_us": 200, "zero_guid": 1},
    "mlx4": MLX4,
    "mlx4-sriov": {**MLX4, "byte_len": 322, "mapped_ids_only": 1},
    "bnxt_re": {**SLOW, "byte_len": 256},
    "bnxt_re-old": {**SLOW, "byte_len": 322, "unwritten_grh": 1},
    "irdma": {**SLOW, "byte_len": 256, "max_ah": 512},
    "hns": {"byte_len": 256, "no_header_type": 1, "unwritten_grh": 1},
    "qedr": {"byte_len": 256, "no_header_type": 1, "with_smac": 1,
             "eagain_percent": 2},
    "ocrdma": {"vlan_never": 1, "max_ah": 512},
    "erdma": {**SLOW, "vlan_never": 1, "max_ah": 512},
    "ionic": {**SLOW, "with_smac": 1},
    "mana": {"no_header_type": 1, "unwritten_lid": 1},
    "pvrdma": {"no_header_type": 1, "max_ah": 64},
}
