# SPDX-License-Identifier: GPL-2.0
"""What is run. A new case is an entry in CASES, and its rows in rows.py."""

from dataclasses import dataclass, replace
from enum import Enum

FOLDERS = ["tools/bench/direct", "tools/bench/driver", "tools/bench/rdmacm",
           "tools/proxy"]
DIRECT = "/build/tools/bench/driver/direct-load"
RDMACM = "/build/tools/bench/rdmacm/rdmacm-load"
PROXIED_ENDS = "none", "client", "server", "both"


class Rig(Enum):
    COUNTED = "one guest, counted time"
    TWO_CPUS = "one guest with two CPUs, real time"
    CABLE = "two guests (client/server), real time"
    SIMULATED = "Simulated hosts (client/server)"

    @property
    def sides(self) -> list[str]:
        """Return the modules that are compared, the reference first."""
        if self in (Rig.CABLE, Rig.SIMULATED):
            return ["stock/stock", "ours/stock", "stock/ours", "ours/ours"]
        return ["stock", "ours"]


@dataclass(frozen=True)
class Link:
    loss_percent: int = 0   # each way
    round_trip_ms: int = 0
    clumps: bool = False    # the client's packets leave every 100 ms
    lost: str = ""          # a kind of message, of which one in
    one_in: int = 0         # so many is lost

    def netem(self, client: bool) -> str:
        """Return netem's options for one end, or nothing if it needs none."""
        options = []
        if self.loss_percent:
            options.append(f"loss {self.loss_percent}%")
        if self.round_trip_ms:
            options.append(f"delay {self.round_trip_ms * 500}us")
        if self.clumps and client:
            # With a delay, held packets do not count against Soft-RoCE's QP.
            options.append("delay 1us slot 100ms 100ms")
        return " ".join(options)


@dataclass(frozen=True)
class Case:
    name: str
    program: str
    load: str
    total: int          # connections in a run
    batch: int          # how many of them are started at once
    runs: int
    warm_ups: int = 0   # runs before those, which do not count
    link: Link = Link()
    rig: Rig = Rig.COUNTED
    stock_on_request: bool = False  # slow, and only compared with itself
    hosts: int = 1      # among which the clients are shared out
    gap_us: int = 0     # between two connects; 0 starts them at once
    quiet_seconds: int = 0  # before each phase, if not the rig's usual
    # With a server process: none, client, server or both use the proxy.
    proxied: str = ""

    @property
    def weighs_memory(self) -> bool:
        return self.load == "memory"

    @property
    def needs_own_guest(self) -> bool:
        return self.weighs_memory or self.hosts > 1

    def command(self) -> str:
        """Return a guest command that prints what meter/meter.h describes."""
        # Counted idleness is cheap: outlast the longest gap between repeats.
        quiet = self.quiet_seconds or (7 if self.rig is Rig.COUNTED else 1)
        client = "10.0.0.1" if self.hosts > 1 else "$RXE_ADDR"
        pace = f" {self.hosts} {self.gap_us}" * (self.program == RDMACM)
        wrapper = (f". /src/tools/bench/guest.sh; with_server {self.proxied} "
                   if self.proxied else "")
        return (f"{wrapper}{self.program} {self.load} {client} $RXE_PEER_ADDR "
                f"{self.total} {self.batch} {self.warm_ups + self.runs} "
                f"{quiet}{pace}")


def _storm(name: str, link: Link) -> Case:
    """1,000 connects at once, and then their disconnects."""
    lossy = bool(link.loss_percent)
    return Case(name, RDMACM, "storm", 1000, 1000, link=link,
                runs=7 if lossy else 3, warm_ups=0 if lossy else 1)


def _real(case: Case, rig: Rig) -> Case:
    prefix, load = (("cable", "remote-storm") if rig is Rig.CABLE
                    else ("smp", "storm"))
    # The warm-up lets QEMU translate the code.
    return replace(case, name=f"{prefix}-{case.name}", rig=rig, load=load,
                   runs=7, warm_ups=1)


def _lone(kind: str) -> Case:
    """A connect every two seconds, and every few lose one message."""
    return Case(f"lost-{kind.lower()}", RDMACM, "connects", 12, 1, runs=3,
                link=Link(lost=kind, one_in=4), gap_us=2_000_000)


def _steady(percent: int) -> Case:
    return Case(f"steady-loss{percent}", RDMACM, "remote-connects", 8000, 8000,
                runs=1, link=Link(percent), rig=Rig.CABLE, gap_us=4000)


def _simulated(name: str, load: str, hosts: int, each: int,
               options: str = "") -> Case:
    return Case(name, "cm-net", f"{load} hosts={hosts} each={each} {options}",
                hosts * each, each, runs=1, rig=Rig.SIMULATED)


_STORMS = [
    _storm("connects", Link()),
    _storm("loss1", Link(1)),
    _storm("loss5", Link(5)),
    _storm("clumps", Link(clumps=True)),
]
_COUNTED = [
    Case("direct-one", DIRECT, "cycles", 500, 1, runs=3, warm_ups=1),
    Case("direct-many", DIRECT, "cycles", 1000, 1000, runs=3, warm_ups=1),
    Case("rdmacm-one", RDMACM, "cycles", 200, 1, runs=3, warm_ups=1),
    Case("rdmacm-many", RDMACM, "cycles", 1000, 1000, runs=3, warm_ups=1),
    *(Case(f"proxy-{ends}", RDMACM, "whole-connects", 200, 1, runs=3,
           warm_ups=1, proxied=ends) for ends in PROXIED_ENDS),
    *_STORMS,
    _storm("rtt", Link(round_trip_ms=2)),
    _storm("rtt-loss1", Link(1, round_trip_ms=2)),
    _storm("rtt-loss5", Link(5, round_trip_ms=2)),
    *map(_lone, ["REQ", "REP", "RTU"]),
    # An unused peer's round trip is forgotten within a minute.
    Case("first-req", RDMACM, "connects", 1, 1, runs=5, warm_ups=1,
         link=Link(lost="REQ", one_in=2), quiet_seconds=70),
    Case("kill", RDMACM, "exit", 1000, 1000, runs=7, link=Link(5)),
    Case("clumps-10k", RDMACM, "connects", 10000, 250, runs=3,
         link=Link(clumps=True)),
    # An address handle can name only 256 of a port's GIDs.
    Case("crowd", RDMACM, "connects", 10000, 250, runs=1,
         link=Link(clumps=True), hosts=250),
    Case("idle", RDMACM, "idle", 250, 250, runs=1, hosts=250),
    Case("exit", RDMACM, "exit", 10000, 100, runs=1),
    Case("scale", DIRECT, "scale", 100000, 1000, runs=1,
         stock_on_request=True),
    Case("memory", DIRECT, "memory", 10000, 100, runs=1),
]
_TWO_CPUS = [_real(case, Rig.TWO_CPUS) for case in _STORMS]
_CABLE = [_real(case, Rig.CABLE) for case in _STORMS]
_ONE_END = [_steady(1), _steady(5)]
_SIMULATED = [
    _simulated("sim-crowd", "crowd", 1000, 100),
    # This is the default backlog with 64 GiB of memory.
    _simulated("sim-drained", "crowd", 1000, 100, "drain_us=2 backlog=131072"),
    _simulated("sim-fan", "fan", 1000, 10, "gap_us=0"),
]

GROUPS = {"counted": _COUNTED, "one-end": _ONE_END, "simulated": _SIMULATED,
          "smp": _TWO_CPUS, "cable": _CABLE, "real": _TWO_CPUS + _CABLE,
          "all": _COUNTED + _ONE_END + _SIMULATED + _TWO_CPUS + _CABLE}
CASES = {case.name: case for case in GROUPS["all"]}
USUAL_CASES = "counted,one-end,simulated"
