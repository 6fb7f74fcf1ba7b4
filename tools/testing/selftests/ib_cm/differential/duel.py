# SPDX-License-Identifier: GPL-2.0
"""Playing scenarios on both modules, and telling a defeat from a tie."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from .judge import Finding, judge
from .record import Record
from .script import Script, Shift
from .stage import Stage

# Timers are rounded, and ARP's are random. So an outage that ends near a
# repeat is a toss of a coin. So is the order of a burst on a short cable,
# since both hosts share a CPU. A finding counts if all these replays show it.
REPLAYS = [Shift(1, 0.96, 0.0003), Shift(2, 1.04, 0.001), Shift(3, 0.85),
           Shift(4, 1.15, 0.003), Shift(5, 0.98, 0.0001, 0.02),
           Shift(6, 1.02, probe_delay=10)]

# With any CM, rdma_cm can crash if a device goes during rdma_resolve_addr().
RDMA_CM_RACE = r"(?m)^Workqueue: ib_addr |WARNING: .* rdma_resolve_addr"


def is_final(record):
    """No other complaint of the kernel's is a tie."""
    return record.log and not re.search(RDMA_CM_RACE, "\n".join(record.log))


@dataclass
class Duel:
    name: str
    write: Callable[[Shift], Script]
    # Yields complaints about our record, given it and stock's.
    check: Callable = lambda ours, stock: ()
    real_time: bool = False

    stock: Record | None = None
    ours: Record | None = None
    findings: list[Finding] = field(default_factory=list)
    ties: list[Finding] = field(default_factory=list)

    def report(self):
        lines = [str(finding) for finding in self.findings]
        lines += [f"tie: {finding}" for finding in self.ties]
        lines += [f"stock | {line}" for line in self.stock.log]
        for name, record in ("stock", self.stock), ("ours", self.ours):
            lines += [f"{name:5} | {line}" for line in record.summary()
                      if line]
        return "\n".join(lines)


class Arena:
    """Two guests. The module on trial is ours, unless the suite itself is."""

    def __init__(self, kernel, cm, real_time=False):
        self.stages = [Stage(kernel, each, real_time)
                       for each in ("stock", cm)]
        self.real_time = real_time
        self.plays = 0
        self.seconds = 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for stage in self.stages:
            stage.__exit__()

    def play(self, scripts):
        """Return a pair of records for each script."""
        start = time.monotonic()
        with ThreadPoolExecutor(len(self.stages)) as pool:
            records = list(pool.map(
                lambda stage: [stage.play(script) for script in scripts],
                self.stages))
        self.plays += len(scripts)
        self.seconds += time.monotonic() - start
        return list(zip(*records))

    def decide(self, duels):
        suspects = []
        for duel, records in zip(duels, self.play(
                [duel.write(Shift()) for duel in duels])):
            duel.stock, duel.ours = records
            wrong = [] if duel.ours.log else [
                Finding("wrong", duel.name, complaint)
                for complaint in duel.check(duel.ours, duel.stock)]
            # In real time only the scenario's own check means anything.
            duel.findings = wrong + (
                judge(*records) if duel.ours.log or not self.real_time else [])
            if duel.findings and not wrong and not is_final(duel.ours):
                suspects.append(duel)
        for shift in REPLAYS:
            for duel, records in zip(suspects, self.play(
                    [duel.write(shift) for duel in suspects])):
                self._weigh(duel, *records)
            suspects = [duel for duel in suspects
                        if duel.findings and not is_final(duel.ours)]

    @staticmethod
    def _weigh(duel, stock, ours):
        again = judge(stock, ours)
        if is_final(ours):
            duel.stock, duel.ours, duel.findings = stock, ours, again
            return
        keys = {finding.key for finding in again}
        duel.ties += [each for each in duel.findings if each.key not in keys]
        duel.findings = [each for each in duel.findings if each.key in keys]
