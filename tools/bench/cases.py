# SPDX-License-Identifier: GPL-2.0
"""What is measured. A new case is one more entry in CASES."""

from dataclasses import dataclass

FOLDERS = ["tools/bench/meter", "tools/bench/direct", "tools/bench/rdmacm"]
ENDS = "$RXE_ADDR $RXE_PEER_ADDR"


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    load: str           # "direct", or one of rdmacm-load's
    total: int          # connections in a run
    batch: int          # how many of them are started at once
    runs: int = 5
    warm_ups: int = 1   # runs before those, which do not count
    timed: bool = False     # whether the wait matters as well as the work

    def command(self) -> str:
        """Return a guest command that prints a line of JSON for each run."""
        size = f"{ENDS} {self.total} {self.batch}"
        runs = self.warm_ups + self.runs
        if self.load == "direct":
            return ("/build/tools/bench/meter/meter-write "
                    f'/sys/kernel/debug/ib_cm_bench "{size}" {runs}')
        return ("/build/tools/bench/rdmacm/rdmacm-load "
                f"{self.load} {size} {runs}")


CASES = {case.name: case for case in [
    Case("direct-one", "One cycle at a time, direct", "direct", 500, 1),
    Case("direct-many", "1,000 cycles at once, direct", "direct", 1000, 1000),
    Case("rdmacm-one", "One cycle at a time, rdma_cm", "cycles", 500, 1),
    Case("rdmacm-many", "1,000 cycles at once, rdma_cm", "cycles", 1000, 1000),
    Case("connects", "1,000 connects at once, rdma_cm", "connects", 1000, 1000,
         timed=True),
    # Making the connections is warm-up enough, and takes long.
    Case("exit", "Exit of a process holding 10,000", "exit", 10000, 100,
         runs=3, warm_ups=0, timed=True),
]}
