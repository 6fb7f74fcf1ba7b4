# SPDX-License-Identifier: GPL-2.0
"""Run many hosts' proto/ on a simulated network.

Usage: simulation.py KERNEL CM
"""

import re
import subprocess
import sys
from functools import partial

from ktap import SOAK, expect, remark, run_cases
from vm import programs
from vm.host import run

WAY = "fast" if SOAK else "checked"
NET = programs.folder(WAY) / "cm-net"
CONNECTIONS = 10_000_000 if SOAK else 40_000
HOSTS, EACH = (1000, 100) if SOAK else (200, 50)
MS = 1e6
OUR_CLIENT = "ours/ours", "ours/stock"
QUIRKS = ["ignores probes", "ignores queries", "zeroes transaction ids",
          "zeroes those of queries", "accepts queries"]
CHECK_QUIRKS = ["disowns all", "disowns old connections", "ignores the QPN",
                "disowns all and ignores the QPN"]
MINUTE = 60e3 * MS
BAD_WEATHER = "loss=200 duplication=200 jitter_ms=100"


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


def load(sides: str, options: str, shape: str = "crowd") -> dict[str, int]:
    report = run(NET, "load", shape, sides, *options.split())
    return {name: int(value) for name, value
            in re.findall(r"\.(\w+) (\d+)", report)}


def at_most(figures: dict[str, int], **limits: float) -> None:
    for name, limit in {"failed": 0, **limits}.items():
        expect(figures[name] <= limit, f"{name} is over {limit}: {figures}")


def gains(options: str, figure: str, ratios: dict[str, float]) -> None:
    stock = load("stock/stock", options)
    for sides, ratio in ratios.items():
        at_most(load(sides, options), failed=stock["failed"],
                **{figure: stock[figure] / ratio})


def fast_caller() -> None:
    expect(load("stock/stock", "each=5000")["overruns"],
           "the caller is not faster than the listener")
    # The listener takes 20 us for the REQ and for the RTU.
    at_most(load("ours/ours", "each=5000"), overruns=0,
            elapsed_ns=1.1 * 5000 * 40e3)


def overrun_server() -> None:
    """Its early repeats must not draw RTUs that displace the crowd's REQs."""
    options = "hosts=200 each=50"
    at_most(load("stock/ours", options),
            packets=load("stock/stock", options)["packets"] + 10)


def tests_wait_for_a_crowd() -> None:
    """A test of the server takes some forty probes of each host."""
    at_most(load("ours/stock", "hosts=500 each=50"), probes=500 * 20)


def any_one_loss() -> None:
    for packet in 1, 2, 3:
        at_most(load("ours/ours", f"warm_up=1 lose={packet}"), worst_ns=3 * MS)
    for sides in OUR_CLIENT:
        at_most(load(sides, "lose=1"), worst_ns=100 * MS)


def no_storm(options: str, extra_packets: int) -> None:
    stock = load("stock/stock", options)
    for sides in *OUR_CLIENT, "stock/ours":
        at_most(load(sides, options), failed=stock["failed"],
                packets=stock["packets"] + extra_packets,
                requests_heard=stock["requests_heard"])


def beside_a_slow_service() -> None:
    options = "each=500 gap_us=100 loss=10 warm_up=1"
    at_most(load("ours/ours", f"{options} slow=500 slow_ms=3000"),
            worst_ns=5 * MS)


def rejections() -> None:
    """Without loss no listener hears twice, whenever it rejects."""
    for time in range(8):
        figures = load("ours/stock", "warm_up=1 each=0 slow=50 gap_us=7000 "
                       f"rtt_us=2000 rejects=1 slow_ms={time * time}")
        expect(figures["requests_heard"] == 50, str(figures))


def quirky_peer(quirk: int) -> None:
    options = "each=10000 gap_us=3000 loss=50"
    stock = load("stock/stock", options)
    figures = load("ours/stock", f"{options} quirk={quirk}")
    expect(figures["fences"], "it was never probed")
    # The two runs lose different packets.
    at_most(figures, mean_ns=1.1 * stock["mean_ns"], requests_heard=10000,
            packets=(1.4 if figures["queries"] else 1.05) * stock["packets"])


def reboot(options: str) -> None:
    for shape, sides in [("crowd", "ours/stock"), ("crowd", "ours/ours"),
                         ("fan", "stock/ours")]:
        figures = load(sides, f"each=1000 idle_s=400 reboot=1 {options}",
                       shape)
        expect(figures["forgotten"] == 1000, str(figures))
        at_most(figures, half_open=0, found_ns=MINUTE)


def outage() -> None:
    figures = load("ours/stock", "each=1000 idle_s=1000 outage_s=600")
    expect(figures["unreachable"] == 1, str(figures))
    at_most(figures, forgotten=0, half_open=0, packets=3100)


def idle_cost() -> None:
    """Both ends' packets count, and a test takes about fifty."""
    at_most(load("ours/stock", "each=10000 idle_s=3600"), probes=60 * 9 + 60)
    at_most(load("stock/stock", "each=10 idle_s=3600"), probes=0)


def wrong_answers(quirk: int) -> None:
    """The judge would end the run if a live connection were closed."""
    for weather in "", BAD_WEATHER:
        options = f"hosts={HOSTS} each=3 idle_s=400 quirk={quirk} {weather}"
        at_most(load("ours/stock", options), forgotten=0, half_open=0)


def refuses(*argv: str) -> None:
    done = subprocess.run([NET, *argv], capture_output=True, text=True)
    expect(done.returncode == 2 and "cm-net" in done.stderr, str(done))


if __name__ == "__main__":
    sys.exit(run_cases([
        ("the simulation builds", partial(programs.build, WAY)),
        (f"{CONNECTIONS:,} connections keep every promise", batch),
        ("a seed replays its run as a ladder", replays),
        (f"{HOSTS:,} hosts connect to one sooner than with stock",
         partial(gains, f"hosts={HOSTS} each={EACH}", "elapsed_ns",
                 {"ours/ours": 10, "ours/stock": 5 if SOAK else 1.5})),
        ("a server that is overrun sends no more than stock", overrun_server),
        ("liveness spares a server in a crowd", tests_wait_for_a_crowd),
        ("under loss one end of ours shortens the mean connect",
         partial(gains, "each=5000 gap_us=4000 loss=50", "mean_ns",
                 {"ours/ours": 1000, "ours/stock": 2, "stock/ours": 2})),
        ("any one lost message costs a few round trips", any_one_loss),
        ("a fan of connects does not overrun its caller", lambda: at_most(
            load("ours/ours", "hosts=1000 each=3 gap_us=0", "fan"),
            overruns=0)),
        *((f"{what} draws no storm", partial(no_storm, options, extra))
          for what, options, extra in [
              ("a steady load", "each=1000 gap_us=500", 0),
              ("a slow service", "each=0 slow=400 slow_ms=3000", 60),
              ("a round trip of 200 ms", "each=400 rtt_us=200000", 30),
              ("a dead peer", "each=400 dead_ms=600000", 30)]),
        ("a slow service does not slow recovery for another",
         beside_a_slow_service),
        ("a stock listener that rejects hears of a REQ once", rejections),
        *((f"a peer that {what} fares as with stock",
           partial(quirky_peer, quirk))
          for quirk, what in enumerate(QUIRKS, 1)),
        *((f"a rebooted peer's connections go within a minute{how}",
           partial(reboot, options)) for how, options in [
               ("", ""), (" of its return", "outage_s=200 loss=50"),
               (", and not new ones with their ids", "again=1")]),
        ("ids are reused after a reboot in bad weather", lambda: at_most(
            load("ours/stock", "hosts=20 each=20 idle_s=900 reboot=1 again=1 "
                 + BAD_WEATHER), half_open=0)),
        ("a ten-minute outage closes nothing", outage),
        ("10,000 idle connections cost a few packets a minute", idle_cost),
        *((f"a peer that {what} loses no connection",
           partial(wrong_answers, quirk))
          for quirk, what in enumerate(QUIRKS + CHECK_QUIRKS, 1)),
        ("the window keeps a fast caller from overrunning", fast_caller),
        *((f"'{line}' is refused", partial(refuses, *line.split()))
          for line in ("run", "run -1 5", "ladder 1x", "load crowd ours/ours "
                       "hosts=0", "load crowd ours", "load fan ours/ours x")),
    ]))
