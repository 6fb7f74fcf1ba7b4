# SPDX-License-Identifier: GPL-2.0
"""Two guests on a cable: outages, reboots, and probes under storage load.

Usage: liveness.py KERNEL CM

With SOAK the settings are the defaults, and a minute is a minute. Otherwise
keepalive_ms and all spans are a tenth as long.
"""

import json
import time
from contextlib import ExitStack

from guests import (ADDRESSES, HERE, IBCM, LIB, PATIENCE, Peer, expect,
                    set_up, wait_until_checked)
from ktap import SOAK, remark, run_cases, run_suite
from vm import kernels
from vm.cable import Cable
from vm.host import Failure
from vm.qemu import Guest, Machine

MINUTE = 60 if SOAK else 6
ROUND = 25 * MINUTE / 60
# In each direction
CONNECTIONS = 500
STORAGE = f". /src/{HERE}/liveness/storage.sh"


class Pair:
    """Guest 0 runs the CM under test, and guest 1 is its peer."""

    def __init__(self, stack, machines):
        self.stack = stack
        self.machines = machines
        self.cable = stack.enter_context(Cable())
        self.guests = [self.power_on(end) for end in (0, 1)]
        self.programs = [[], []]

    def power_on(self, end):
        return self.stack.enter_context(
            Guest(self.machines[end], self.cable.plugs[end]))

    def set_up(self, *ends):
        for end in ends or (0, 1):
            guest = self.guests[end]
            set_up(guest, ADDRESSES[end])
            if guest.machine.cm == "ours" and not SOAK:
                guest.run(f"echo {ROUND * 1000:.0f} "
                          ">/sys/module/ib_cm/parameters/keepalive_ms")

    def ibcm(self, words):
        return json.loads(self.guests[0].run(f"{IBCM} -j {words}"))

    def count(self, end, event):
        logs = " ".join(program.log for program in self.programs[end])
        return int(self.guests[end].run(
            f"cat {logs} | grep -c ^{event} || true"))

    def probes(self):
        return [each for each in self.cable.messages(None) if not each.sender]

    def logs_are_clean(self):
        for guest in self.guests:
            guest.run(f"{LIB}; log_is_clean")


def connect(pair, port, count):
    """Make so many connections in each direction."""
    for end in 0, 1:
        where = f"{ADDRESSES[end]} {port}"
        server = Peer(pair.guests[end], f"/tmp/server-{port}",
                      f"-s -q {port * 1000} {where}")
        server.wait_for("listening")
        client = Peer(pair.guests[1 - end], f"/tmp/client-{port}",
                      f"-n {count} -q {port * 1000 + count} {where}")
        pair.programs[end].append(server)
        pair.programs[1 - end].append(client)
        pair.guests[end].run(
            f'all() {{ (($(grep -c ^ESTABLISHED {server.log}) == {count})); }}'
            f"; wait_for {10 * PATIENCE} all", 11 * PATIENCE)
    wait_until_checked(pair.guests[0], "both")


def expect_all_open(pair):
    expect("connections", len(pair.ibcm("list state established")),
           2 * CONNECTIONS)
    expect("disconnects", [pair.count(end, "DISCONNECTED") for end in (0, 1)],
           [0, 0])


def wait_until_peer_is(pair, liveness):
    pair.guests[0].run(f"is() {{ {IBCM} -j peers | grep -qw {liveness}; }}; "
                       f"wait_for {2 * PATIENCE} is")


def idling(pair):
    before = len(pair.probes())
    time.sleep(2 * MINUTE)
    sent = len(pair.probes()) - before
    remark(f"{sent} packets in two minutes")
    expect("a few a minute", 4 <= sent <= 48, True)
    expect_all_open(pair)


def outage(pair):
    pair.cable.cut(0, 1)
    time.sleep(10 * MINUTE)
    wait_until_peer_is(pair, "unreachable")
    expect("failures", [each["cause"] for each in pair.ibcm("why")],
           ["unreachable"])
    before = len(pair.probes())
    pair.cable.cut()
    wait_until_peer_is(pair, "alive")
    time.sleep(MINUTE)
    expect("each is checked", len(pair.probes()) - before >= 2 * CONNECTIONS,
           True)
    expect_all_open(pair)


def reboot(pair):
    pair.guests[1].run(f"{LIB}; log_is_clean")
    pair.cable.cut(0, 1)
    pair.guests[1].power_off()
    pair.cable.unplug(1)
    pair.guests[1], pair.programs[1] = pair.power_on(1), []
    pair.cable.cut()
    pair.set_up(1)
    back = time.monotonic()
    while pair.count(0, "DISCONNECTED") < 2 * CONNECTIONS:
        if time.monotonic() > back + 60:
            raise Failure(f"only {pair.count(0, 'DISCONNECTED')} have gone")
        time.sleep(1)
    remark(f"all had gone {time.monotonic() - back:.0f} s after its return")
    expect("connections", pair.ibcm("list state established"), [])
    expect("forgotten", sum(each["count"]
                            for each in pair.ibcm("why cause forgotten")),
           2 * CONNECTIONS)


def draining(pair):
    pair.programs = [[], []]
    connect(pair, 7001, 5)
    expect("closed", len(pair.ibcm("close port 7001 2>/dev/null")), 10)
    for programs in pair.programs:
        for program in programs:
            program.wait_for("DISCONNECTED", 5)
    expect("disconnects", [pair.count(end, "DISCONNECTED") for end in (0, 1)],
           [10, 10])


def mishaps(machine, peer):
    with ExitStack() as stack:
        pair = Pair(stack, [machine, peer])
        for name, case in [
                ("the guests start", Pair.set_up),
                ("1,000 connections are made",
                 lambda pair: connect(pair, 7000, CONNECTIONS)),
                ("idle, they cost a few packets a minute", idling),
                ("a ten-minute outage closes none", outage),
                ("after a reboot all go within a minute", reboot),
                ("new ones are made, and closed by ibcm", draining),
                ("the logs are clean", Pair.logs_are_clean)]:
            yield f"{peer.cm} peer: {name}", lambda: case(pair)


def attach_storage(pair):
    """Each guest serves the other, so stock is probed in both roles."""
    for step in "serve", "attach":
        for end, guest in enumerate(pair.guests):
            guest.run(f"{STORAGE}; set -e; {step}_all {ADDRESSES[end]} "
                      f"{ADDRESSES[1 - end]}")
    wait_until_checked(pair.guests[0], "both")


def probes_under_load(pair):
    stock = pair.guests[1]
    connections = len(pair.ibcm("list state established"))
    before, rounds = len(pair.probes()), 0
    stock.run(f"{STORAGE}; trace_cm_events")
    end = time.monotonic() + 60 * MINUTE
    while time.monotonic() < end:
        for guest in pair.guests:
            guest.run(f"{STORAGE}; set -e; use_all")
        rounds += 1
        time.sleep(MINUTE / 4)
    sent = len(pair.probes()) - before
    remark(f"{connections} connections, {sent} probes, {rounds} rounds of I/O")
    expect("a probe for each round", sent >= 60 * MINUTE / ROUND, True)
    expect("events at stock", stock.run(f"{STORAGE}; cm_events"), "")
    expect("connections", len(pair.ibcm("list state established")),
           connections)
    pair.logs_are_clean()


def an_event_is_seen(pair):
    pair.ibcm("close port 20049 2>/dev/null")
    pair.guests[1].run(f"{STORAGE}; wait_for {PATIENCE} has_cm_events")


def storage(machine, stock):
    with ExitStack() as stack:
        pair = Pair(stack, [machine, stock])
        for name, case in [
                ("the guests start", Pair.set_up),
                ("NVMe-oF, NFS and SRP go both ways", attach_storage),
                ("an hour of probes raises no event", probes_under_load),
                ("the trace would have shown one", an_event_is_seen)]:
            yield f"storage: {name}", lambda: case(pair)


def checks(ours, stock):
    yield from mishaps(ours, stock)
    yield from mishaps(ours, ours)
    yield from storage(ours, stock)


def main(kernel_name, cm):
    return run_cases(checks(*(
        Machine(kernels.get(kernel_name), name, cpus=1, memory_mib=1024)
        for name in (cm, "stock"))))


if __name__ == "__main__":
    run_suite(main, __doc__)
