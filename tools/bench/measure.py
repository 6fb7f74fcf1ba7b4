# SPDX-License-Identifier: GPL-2.0
"""Boot a rig, and run cases on it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from vm import programs
from vm.cable import KINDS, Cable
from vm.host import Failure, run
from vm.kernels import Kernel
from vm.qemu import Guest, Machine

from .cases import RDMACM, Case, Link, Rig
from .results import Run

LIB = ". /src/tools/bench/guest.sh"
PORT = 7471
TAINT_WARN = 1 << 9
# Host seconds. The loads have their own limits, in the guest's time.
PATIENCE = 7200


@dataclass(frozen=True)
class Host:
    """The client's or the server's place on a rig."""

    guest: Guest
    qdisc: str      # where tc shapes what it sends


@dataclass(frozen=True)
class Testbed:
    client: Host
    server: Host

    @property
    def guests(self) -> list[Guest]:
        return list(dict.fromkeys([self.client.guest, self.server.guest]))


@contextmanager
def one_guest(machine: Machine) -> Iterator[Testbed]:
    with Guest(machine) as guest:
        # This fails unless the machine's CM is the one that runs.
        guest.run(f"{LIB}; set_up_pair")
        yield Testbed(Host(guest, "dev roce0 root"),
                      Host(guest, "dev roce1 root"))


@contextmanager
def _two_guests(kernel: Kernel, side: str) -> Iterator[Testbed]:
    with ExitStack() as stack:
        cable = stack.enter_context(Cable())
        guests = [stack.enter_context(
            Guest(Machine(kernel, cm, cpus=1, slab_checks=False), plug))
            for cm, plug in zip(side.split("/"), cable.plugs)]
        for guest, address in zip(guests, ["$RXE_ADDR", "$RXE_PEER_ADDR"]):
            guest.run(f"{LIB}; set_up_cable {address}")
        yield Testbed(*(Host(guest, "dev eth0 parent 1:2")
                        for guest in guests))


@contextmanager
def boot(kernel: Kernel, side: str, case: Case) -> Iterator[Testbed]:
    """Give the testbed that a case needs."""
    if case.rig is Rig.CABLE:
        testbed = _two_guests(kernel, side)
    else:
        testbed = one_guest(Machine(
            kernel, side, counted_time=case.rig is Rig.COUNTED,
            slab_checks=False, parallel=True,
            boot_options=("slab_nomerge",) if case.weighs_memory else ()))
    with testbed as booted:
        yield booted


@contextmanager
def _shaped(testbed: Testbed, link: Link) -> Iterator[None]:
    ends = [(host, options) for host, options in [
        (testbed.client, link.netem(client=True)),
        (testbed.server, link.netem(client=False))] if options]
    for host, options in ends:
        # Past its limit, netem itself would drop packets.
        host.guest.run(f"tc qdisc add {host.qdisc} netem limit 1000000 "
                       f"{options}")
    if link.clumps:
        testbed.server.guest.run(f"{LIB}; softirqs_first 1")
    if link.lost:
        attribute, = (key for key in KINDS if KINDS[key] == link.lost)
        testbed.server.guest.run(
            f"{LIB}; lose_every {link.one_in} {attribute:#x}")
    yield
    if link.lost:
        testbed.server.guest.run(f"{LIB}; lose_none")
    if link.clumps:
        testbed.server.guest.run(f"{LIB}; softirqs_first 0")
    for host, _ in ends:
        host.guest.run(f"tc qdisc del {host.qdisc}")


@contextmanager
def _remote_server(testbed: Testbed, case: Case) -> Iterator[None]:
    if case.rig is not Rig.CABLE:
        yield
        return
    guest = testbed.server.guest
    guest.run(f"{RDMACM} serve $RXE_PEER_ADDR >/dev/console 2>&1 & "
              f"wait_for 60 listening {PORT}")
    yield
    # Both processes start their QPNs afresh, so timewait must end too.
    guest.run(f"gone() {{ ! listening {PORT}; }}; wait_for 60 gone && sleep 3")


def _run_load(guest: Guest, case: Case,
              on_run: Callable[[int], None]) -> list[Run]:
    runs: list[Run] = []
    figures: Run = {}
    complaints: list[str] = []

    def on_line(line: str) -> None:
        name, _, value = line.partition(" ")
        if not line:
            runs.append(figures.copy())
            figures.clear()
            on_run(len(runs))
        elif value.lstrip("-").isdigit():
            figures[name] = int(value)
        else:
            complaints.append(line)

    status = guest.stream(case.command(), on_line, PATIENCE)
    if status or complaints or len(runs) != case.warm_ups + case.runs:
        raise Failure("\n".join([*complaints, f"exit status {status}"]))
    return runs[case.warm_ups:]


def measure(testbed: Testbed, case: Case,
            on_run: Callable[[int], None] = lambda done: None) -> list[Run]:
    """Return the runs that follow the warm-up. on_run() counts both kinds."""
    try:
        if case.hosts > 1:
            testbed.client.guest.run(f"{LIB}; add_hosts {case.hosts}",
                                     PATIENCE)
        with _shaped(testbed, case.link), _remote_server(testbed, case):
            runs = _run_load(testbed.client.guest, case, on_run)
    except Failure as failure:
        consoles = [guest.console()[-4000:] for guest in testbed.guests]
        raise Failure("\n".join([*consoles, str(failure)])) from None
    for guest in testbed.guests:
        if int(guest.run("cat /proc/sys/kernel/tainted")) & TAINT_WARN:
            raise Failure(f"{guest.run('dmesg | tail -n 80')}\n"
                          "the kernel warned")
    if case.rig is Rig.COUNTED:
        return runs
    # In real time these mean nothing.
    return [{name: value for name, value in each.items()
             if not name.endswith((".instructions", ".idle_ns"))}
            for each in runs]


def simulate(case: Case, side: str) -> list[Run]:
    """Each run has its own seed."""
    programs.build("fast")
    load, *options = case.load.split()
    outputs = [run(programs.folder("fast") / case.program, "load", load, side,
                   *options, f"seed={seed}") for seed in range(case.runs)]
    return [{name: int(value)
             for name, value in map(str.split, output.splitlines())}
            for output in outputs]
