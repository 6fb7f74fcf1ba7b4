# SPDX-License-Identifier: GPL-2.0
"""Run many hosts' proto/ on a simulated network.

Usage: simulation.py KERNEL CM
"""

import re
import subprocess
import sys
from functools import partial

import programs
from ktap import SOAK, expect, remark, run_cases
from vm.host import run

WAY = "fast" if SOAK else "checked"
NET = programs.folder(WAY) / "cm-net"
CONNECTIONS = 10_000_000 if SOAK else 40_000
HOSTS, EACH = (1000, 100) if SOAK else (100, 200)


def batch() -> None:
    report = run(NET, "run", "0", str(CONNECTIONS))
    remark(report)
    counts = dict(re.findall(r"(\w+)=(\d+)", report))
    expect(int(counts["established"]) >= CONNECTIONS, "too few connections")
    expect("0" not in counts.values(), "something never happened")


def replays() -> None:
    ladder = run(NET, "ladder", "7")
    expect(ladder == run(NET, "ladder", "7"), "one seed gave two runs")
    expect(ladder != run(NET, "ladder", "14"), "two seeds gave one run")
    expect(re.search(r"\|-req-+>\|  #\d+ takes", ladder), ladder[:2000])
    part = run(NET, "ladder", "7", "5").splitlines()
    expect(any("#5 SEND_" in line for line in part), "no attempt 5")
    expect(set(part) < set(ladder.splitlines()), "it is not a part")


def crowd_rows(hosts: int, each: int) -> list[list[float]]:
    """Return (established, failed, seconds, packets, overruns) with stock's
    timing, without the window, and with the defaults."""
    report = run(NET, "crowd", str(hosts), str(each))
    remark(report)
    return [list(map(float, line.split()[-5:]))
            for line in report.splitlines()[1:]]


def crowd() -> None:
    stock, _, default = crowd_rows(HOSTS, EACH)
    expect(default[1] <= stock[1], "more connects failed than with stock's")
    expect(default[2] <= stock[2], "it took longer than with stock's")


def fast_caller() -> None:
    _, without, default = crowd_rows(1, 20_000)
    expect(without[-1], "the caller is not faster than the listener")
    expect(default[0] == 20_000 and not default[-1], "the window did not help")
    # The listener takes 20 us for the REQ and for the RTU.
    expect(default[2] <= 1.1 * 20_000 * 40e-6, "the listener was left idle")


def refuses(*argv: str) -> None:
    done = subprocess.run([NET, *argv], capture_output=True, text=True)
    expect(done.returncode == 2 and "cm-net" in done.stderr, str(done))


if __name__ == "__main__":
    sys.exit(run_cases([
        ("the simulation builds", partial(programs.build, WAY)),
        (f"{CONNECTIONS:,} connections keep every promise", batch),
        ("a seed replays its run as a ladder", replays),
        (f"{HOSTS:,} hosts connect to one, no worse than stock", crowd),
        ("the window keeps a fast caller from overrunning", fast_caller),
        *((f"'{line}' is refused", partial(refuses, *line.split()))
          for line in ("run", "run -1 5", "ladder 1x", "crowd 0 1")),
    ]))
