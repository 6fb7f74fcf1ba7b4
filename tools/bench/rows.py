# SPDX-License-Identifier: GPL-2.0
"""The figures that are shown for each case."""

from collections.abc import Callable
from dataclasses import dataclass

from .cases import CASES, PROXIED_ENDS, Case, Rig
from .results import Run

Values = list[float]    # one for each run
LATENCIES = {"mean": "mean connect", "median": "median connect",
             "p99": "99th percentile", "worst": "slowest connect"}


@dataclass(frozen=True)
class Row:
    case: Case
    title: str
    figure: str
    unit: str       # "ms", "k", "B", "" for a count or "each" for a quotient
    value: Callable[[Run], float]
    has_ratio: bool = True
    charted: bool = False
    needs: str = ""     # a figure that old runs or new kernels lack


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
            has_ratio: bool = True, charted: bool = False) -> Row:
        return Row(CASES[self.case], self.title, figure, unit, value,
                   has_ratio, charted)

    def time(self, charted: bool = False) -> Row:
        return self.row("time", "ms",
                        lambda run: run[f"{self.name}.elapsed_ns"] / 1e6,
                        charted=charted)

    def latency(self, *names: str) -> list[Row]:
        def row(key: str, figure: str) -> Row:
            return Row(CASES[self.case], self.title, figure, "ms",
                       lambda run: run[key] / 1e6, needs=key)

        return [row(f"{self.name}.{name}_ns", LATENCIES[name])
                for name in names or ("mean", "median", "p99")]

    def packets(self) -> Row:
        return self.row("packets", "each",
                        lambda run: _packets(run, self.name))

    def instructions(self, charted: bool = False) -> Row:
        return Row(CASES[self.case], self.title, "instructions", "k",
                   lambda run: _instructions(run, self.name), charted=charted,
                   needs=f"{self.name}.instructions")

    def switches(self) -> Row:
        return self.row("context switches", "each",
                        lambda run: run[f"{self.name}.switches"]
                        / run[f"{self.name}.connections"])

    def count(self, name: str, figure: str) -> Row:
        return self.row(figure, "", lambda run: run[f"{self.name}.{name}"],
                        has_ratio=False)


def _phases(case: str, condition: str) -> tuple[Phase, Phase]:
    total = f"{CASES[case].total:,}"
    return (Phase(case, "connect", f"{total} connects, {condition}"),
            Phase(case, "disconnect", f"{total} disconnects, {condition}"))


def _storm(case: str, condition: str, charted: bool = False) -> list[Row]:
    connect, disconnect = _phases(case, condition)
    return [connect.time(charted), *connect.latency(), connect.packets(),
            disconnect.time(charted), disconnect.packets()]


def _both_phases(case: str, condition: str) -> Row:
    return Phase(case, "", f"1,000 connects and disconnects, {condition}").row(
        "time", "ms", lambda run: (run["connect.elapsed_ns"]
                                   + run["disconnect.elapsed_ns"]) / 1e6)


def _crowd(case: str, title: str) -> list[Row]:
    connect = Phase(case, "connect", title)
    return [connect.time(), *connect.latency(), connect.packets(),
            connect.count("failed", "failed")]


def _steady(percent: int) -> list[Row]:
    connect = Phase(f"steady-loss{percent}", "connect",
                    f"250 connects a second, {percent}% loss")
    return [*connect.latency(), connect.packets()]


def _simulated() -> list[Row]:
    fan = Phase("sim-fan", "connect", "One host to 1,000 peers")
    return [*_crowd("sim-crowd", "1,000 hosts, 100 connects each"),
            *_crowd("sim-drained", "The same, to a server that drains"),
            fan.time(), fan.count("overruns", "overruns of its queue")]


def _clumps(case: str) -> list[Row]:
    connect, _ = _phases(case, "in clumps")
    return [connect.time(charted=True), connect.packets(),
            connect.count("stalled", "took 4 s or more"),
            connect.count("failed", "failed")]


def _cycles(case: str, title: str, charted: bool = False) -> list[Row]:
    cycle = Phase(case, "cycle", title)
    return [cycle.instructions(charted), cycle.packets(), cycle.switches()]


def _memory(name: str, title: str) -> Row:
    return Phase("memory", "memory", title).row(
        "bytes per end", "B",
        lambda run: run[f"memory.{name}"] / run["memory.connections"] / 2,
        charted=True)


def _counted() -> list[Row]:
    _, clumped_disconnect = _phases("clumps", "in clumps")
    connect, disconnect = _phases("connects", "no loss")
    kill = Phase("kill", "exit", "kill -9 with 1,000, 5% loss")
    leave = Phase("exit", "exit", "Exit with 10,000")
    idle = Phase("idle", "idle", "An idle peer, for a minute")
    tenth = Phase("scale", "tenth", "10,000 held, direct")
    whole = Phase("scale", "all", "100,000 held, direct")
    return [
        _both_phases("loss1", "1% loss"),
        *_storm("loss1", "1% loss", charted=True),
        _both_phases("loss5", "5% loss"),
        *_storm("loss5", "5% loss", charted=True),
        *(row for kind in ("REQ", "REP", "RTU") for row in
          Phase(f"lost-{kind.lower()}", "connect",
                f"Known peer, {kind} lost").latency("worst")),
        *Phase("first-req", "connect",
               "Unknown peer, REQ lost").latency("worst"),
        *_clumps("clumps"),
        clumped_disconnect.time(), clumped_disconnect.packets(),
        *_clumps("clumps-10k"),
        *_crowd("crowd", "250 hosts, 40 connects each, in clumps"),
        kill.count("kept", "kept by the peer"), kill.packets(),
        leave.time(charted=True), leave.instructions(),
        leave.count("kept", "kept by the peer"),
        idle.instructions(), idle.packets(),
        connect.time(charted=True), connect.packets(),
        connect.instructions(), connect.switches(),
        disconnect.time(), disconnect.packets(),
        *_cycles("direct-one", "One cycle at a time, direct", charted=True),
        *_cycles("direct-many", "1,000 cycles at once, direct", charted=True),
        *_cycles("rdmacm-one", "One cycle at a time, rdma_cm"),
        *_cycles("rdmacm-many", "1,000 cycles at once, rdma_cm"),
        *(Phase(f"proxy-{ends}", "connect",
                f"One connect with QPs, proxy: {ends}").instructions()
          for ends in PROXIED_ENDS),
        _memory("established", "Memory when established"),
        _memory("destroyed", "Memory left after destroy"),
        tenth.instructions(), whole.instructions(),
        Row(CASES["scale"], whole.title, "against 10,000", "each",
            lambda run: _instructions(run, "all")
            / _instructions(run, "tenth"), False, needs="all.instructions"),
        *_storm("rtt", "2 ms RTT, no loss"),
        *_storm("rtt-loss1", "2 ms RTT, 1% loss"),
        *_storm("rtt-loss5", "2 ms RTT, 5% loss"),
    ]


def _real(prefix: str) -> list[Row]:
    conditions = {"connects": "no loss", "loss1": "1% loss",
                  "loss5": "5% loss", "clumps": "in clumps"}
    return [row for name, condition in conditions.items()
            for row in _storm(f"{prefix}-{name}", condition)]


ROWS = {Rig.COUNTED: _counted(), Rig.TWO_CPUS: _real("smp"),
        Rig.CABLE: _steady(1) + _steady(5) + _real("cable"),
        Rig.SIMULATED: _simulated()}
