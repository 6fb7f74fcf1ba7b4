# SPDX-License-Identifier: GPL-2.0
"""Run cases in a guest."""

import json
from dataclasses import dataclass

from vm.host import Failure, progress
from vm.qemu import Guest

from .cases import Case

# Without IPv6, the interfaces carry nothing but the CM's packets.
SET_UP = """
modprobe veth && sysctl -qw net.ipv6.conf.default.disable_ipv6=1 &&
cm_load && rxe_pair && insmod /build/tools/bench/direct/ib_cm_bench.ko && sync
"""
TAINT_WARN = 1 << 9


@dataclass(frozen=True)
class Run:
    """The totals that meter/meter.c prints."""

    elapsed_ns: int     # until the load's user has what it waited for
    idle_ns: int        # the part of that in which the CPU had nothing to do
    instructions: int   # this and the rest include deferred work
    switches: int
    packets: int


def set_up(guest: Guest) -> None:
    """Load the machine's CM; cm_load fails if another one is running."""
    guest.run(SET_UP)
    progress(f"{guest.machine.kernel.release} runs "
             f"{guest.run('cm_loaded')} ib_cm")


def measure(guest: Guest, case: Case) -> list[Run]:
    """Return the runs that follow the warm-up."""
    label = f"{guest.machine.kernel.name} {guest.machine.cm}: {case.title}"
    progress(label)
    try:
        lines = guest.run(case.command()).splitlines()
    except Failure as failure:
        raise Failure(f"{guest.console()[-4000:]}\n{failure}\n"
                      f"{label}: failed") from None
    if int(guest.run("cat /proc/sys/kernel/tainted")) & TAINT_WARN:
        raise Failure(f"{guest.run('dmesg | tail -n 80')}\n"
                      f"{label}: the kernel warned")
    return [Run(**json.loads(line)) for line in lines[case.warm_ups:]]
