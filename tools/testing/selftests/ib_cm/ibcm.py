# SPDX-License-Identifier: GPL-2.0
"""The operator's command, the netlink family behind it, and the tracepoints.

Usage: ibcm.py KERNEL CM
"""

from functools import partial

from guests import LIB
from ibcm_cases import (arguments, incidents, mock, owners, peers, prometheus,
                        self_test, soft_roce, spec, stock_events)
from ibcm_cases.host import Host
from ktap import run_cases, run_suite
from vm import kernels
from vm.qemu import Guest, Machine


def checks(host):
    yield "the guest boots", partial(host.run, f"{LIB}; boot_is_clean")
    for module in (arguments, mock, spec, soft_roce, owners, incidents, peers,
                   prometheus, stock_events, self_test):
        for case in module.CASES:
            yield case.__doc__, partial(host.play, case)
    yield ("ib_cm unloads, with a clean log",
           partial(host.run, f"{LIB}; unloads_cleanly"))


def main(kernel_name, cm):
    with Guest(Machine(kernels.get(kernel_name), cm)) as guest:
        return run_cases(checks(Host(guest)))


if __name__ == "__main__":
    run_suite(main, __doc__)
