# SPDX-License-Identifier: GPL-2.0
"""The figures that are shown for each case, and what they must reach."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from .cases import CASES, Case, Rig
from .results import Run

Values = list[float]    # one for each run


@dataclass(frozen=True)
class Target:
    text: str
    met: Callable[[Values, Values], bool]   # given stock's and ours
    needs_stock: bool = True


def better(times: float) -> Target:
    return Target(f"{times:g}x",
                  lambda stock, ours: median(stock) >= times * median(ours))


FEW_PACKETS = Target("≤ 1.2 × stock",
                     lambda stock, ours: median(ours) <= 1.2 * median(stock))
FIVE_PACKETS = Target("5 ± 2%", lambda _, ours: abs(median(ours) - 5) <= 0.1,
                      needs_stock=False)
NONE = Target("0 in every run", lambda _, ours: not any(ours),
              needs_stock=False)
FLAT = Target("≤ 1.2", lambda _, ours: median(ours) <= 1.2, needs_stock=False)


@dataclass(frozen=True)
class Row:
    case: Case
    title: str
    figure: str
    unit: str       # "ms", "k", "B", "" for a count or "each" for a quotient
    value: Callable[[Run], float]
    target: Target | None = None
    has_ratio: bool = True
    charted: bool = False


def _packets(run: Run, phase: str) -> float:
    sent = run[f"{phase}.packets"] + run.get(f"{phase}.remote_packets", 0)
    return sent / run[f"{phase}.connections"]


def _instructions(run: Run, phase: str) -> float:
    return run[f"{phase}.instructions"] / run[f"{phase}.connections"] / 1e3


@dataclass(frozen=True)
class Phase:
    """Makes the rows of one phase of a case."""

    case: str
    name: str
    title: str

    def row(self, figure: str, unit: str, value: Callable[[Run], float],
            target: Target | None = None, has_ratio: bool = True,
            charted: bool = False) -> Row:
        return Row(CASES[self.case], self.title, figure, unit, value, target,
                   has_ratio, charted)

    def time(self, target: Target | None = None, charted: bool = False) -> Row:
        return self.row("time", "ms",
                        lambda run: run[f"{self.name}.elapsed_ns"] / 1e6,
                        target, charted=charted)

    def packets(self, target: Target | None = None) -> Row:
        return self.row("packets", "each",
                        lambda run: _packets(run, self.name), target)

    def instructions(self, target: Target | None = None) -> Row:
        return self.row("instructions", "k",
                        lambda run: _instructions(run, self.name), target,
                        charted=bool(target))

    def switches(self) -> Row:
        return self.row("context switches", "each",
                        lambda run: run[f"{self.name}.switches"]
                        / run[f"{self.name}.connections"])

    def count(self, name: str, figure: str,
              target: Target | None = None) -> Row:
        return self.row(figure, "", lambda run: run[f"{self.name}.{name}"],
                        target, has_ratio=False)


def _phases(case: str, condition: str) -> tuple[Phase, Phase]:
    total = f"{CASES[case].total:,}"
    return (Phase(case, "connect", f"{total} connects, {condition}"),
            Phase(case, "disconnect", f"{total} disconnects, {condition}"))


def _storm(case: str, condition: str, time: Target | None = None,
           packets: Target | None = None, charted: bool = False) -> list[Row]:
    return [row for phase in _phases(case, condition)
            for row in (phase.time(time, charted), phase.packets(packets))]


def _clumps(case: str, time: Target, stalled: Target | None,
            failed: Target | None) -> list[Row]:
    connect, _ = _phases(case, "in clumps")
    return [connect.time(time, charted=True), connect.packets(FEW_PACKETS),
            connect.count("stalled", "took 4 s or more", stalled),
            connect.count("failed", "failed", failed)]


def _cycles(case: str, title: str, target: Target | None = None) -> list[Row]:
    cycle = Phase(case, "cycle", title)
    return [cycle.instructions(target), cycle.packets(FIVE_PACKETS),
            cycle.switches()]


def _memory(name: str, title: str, target: Target) -> Row:
    return Phase("memory", "memory", title).row(
        "bytes per end", "B",
        lambda run: run[f"memory.{name}"] / run["memory.connections"] / 2,
        target, charted=True)


def _counted() -> list[Row]:
    _, clumped_disconnect = _phases("clumps", "in clumps")
    connect, disconnect = _phases("connects", "no loss")
    kill = Phase("kill", "exit", "kill -9 with 1,000, 5% loss")
    leave = Phase("exit", "exit", "Exit with 10,000")
    tenth = Phase("scale", "tenth", "10,000 held, direct")
    whole = Phase("scale", "all", "100,000 held, direct")
    return [
        *_storm("loss1", "1% loss", better(10), FEW_PACKETS, charted=True),
        *_storm("loss5", "5% loss", better(10), FEW_PACKETS, charted=True),
        *_clumps("clumps", better(5), stalled=NONE, failed=None),
        clumped_disconnect.time(), clumped_disconnect.packets(),
        *_clumps("clumps-10k", better(3), stalled=None, failed=NONE),
        kill.count("kept", "kept by the peer", NONE), kill.packets(),
        leave.time(better(2), charted=True), leave.instructions(),
        leave.count("kept", "kept by the peer", NONE),
        connect.time(better(1.25), charted=True), connect.packets(),
        connect.instructions(), connect.switches(),
        disconnect.time(), disconnect.packets(),
        *_cycles("direct-one", "One cycle at a time, direct", better(1.25)),
        *_cycles("direct-many", "1,000 cycles at once, direct", better(1.7)),
        *_cycles("rdmacm-one", "One cycle at a time, rdma_cm"),
        *_cycles("rdmacm-many", "1,000 cycles at once, rdma_cm"),
        _memory("established", "Memory when established", better(1.6)),
        _memory("destroyed", "Memory left after destroy", better(4)),
        tenth.instructions(), whole.instructions(),
        whole.row("against 10,000", "each",
                  lambda run: _instructions(run, "all")
                  / _instructions(run, "tenth"), FLAT, has_ratio=False),
        *_storm("rtt", "2 ms RTT, no loss"),
        *_storm("rtt-loss1", "2 ms RTT, 1% loss"),
        *_storm("rtt-loss5", "2 ms RTT, 5% loss"),
    ]


def _real(prefix: str, time: Target | None) -> list[Row]:
    conditions = {"connects": "no loss", "loss1": "1% loss",
                  "loss5": "5% loss", "clumps": "in clumps"}
    return [row for name, condition in conditions.items()
            for row in _storm(f"{prefix}-{name}", condition, time)]


ROWS = {Rig.COUNTED: _counted(), Rig.TWO_CPUS: _real("smp", None),
        Rig.CABLE: _real("cable", better(1))}
