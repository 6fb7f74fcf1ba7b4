# SPDX-License-Identifier: GPL-2.0
"""Show where a case's instructions go, as counted by plugin/count.c."""

import tempfile
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from vm.host import BUILD
from vm.kernels import Kernel
from vm.qemu import Guest, Machine

from .cases import Case
from .measure import measure, one_guest
from .report import table

PLUGIN = "tools/bench/plugin"
FEWEST_SHOWN = 20   # instructions per connection

Symbol = tuple[int, str, str]   # address, module, function


@dataclass(frozen=True)
class CountingMachine(Machine):
    counts: Path = Path()

    def command(self, *boot_options: str) -> list[str]:
        options = [f"file={BUILD / self.kernel.name / PLUGIN}/count.so",
                   f"out={self.counts}"]
        return super().command(*boot_options) + [
            "-plugin", ",".join(text.replace(",", ",,") for text in options)]


def _symbols(guest: Guest) -> list[Symbol]:
    symbols = [(0, "user", "(user space)")]
    for line in guest.run("grep -i ' [tw] ' /proc/kallsyms").splitlines():
        address, _, function, *module = line.split()
        symbols.append((int(address, 16),
                        module[0].strip("[]") if module else "vmlinux",
                        function))
    return sorted(symbols)


def _tables(counts: str, symbols: list[Symbol], total: int) -> str:
    addresses = [address for address, _, _ in symbols]
    modules: Counter[str] = Counter()
    functions: Counter[Symbol] = Counter()
    calls: Counter[Symbol] = Counter()
    for line in counts.splitlines():
        address, entries, instructions = map(int, line.split())
        symbol = symbols[bisect_right(addresses, address) - 1]
        modules[symbol[1]] += instructions
        functions[symbol] += instructions
        if address == symbol[0]:
            calls[symbol] += entries

    def cost(count: int) -> list[str]:
        return [f"{count / total:,.0f}", f"{count / modules.total():.1%}"]

    by_module = [[name, *cost(count)] for name, count in modules.most_common()
                 if count >= FEWEST_SHOWN * total]
    by_function = [
        [symbol[2], symbol[1], *cost(count), f"{calls[symbol] / total:.2f}"]
        for symbol, count in functions.most_common()
        if count >= FEWEST_SHOWN * total]
    return "\n\n".join([
        table([["module", "instructions", "share"],
               ["all", *cost(modules.total())], *by_module]),
        table([["function", "module", "instructions", "share", "calls"],
               *by_function], left=2)])


def profile(kernel: Kernel, cm: str, case: Case) -> str:
    """Return the profile of each phase of one run, after the warm-up."""
    with tempfile.NamedTemporaryFile("r", prefix="ib-cm-counts-") as counts:
        machine = CountingMachine(kernel, cm, counted_time=True,
                                  slab_checks=False, counts=Path(counts.name))
        with one_guest(machine) as testbed:
            run, = measure(testbed, replace(case, runs=1))
            symbols = _symbols(testbed.client.guest)
        sections = counts.read().strip().split("\n\n")
    phases = [name.partition(".")[0] for name in run
              if name.endswith(".instructions")]
    parts = []
    for phase, section in zip(phases, sections[-len(phases):]):
        total = run[f"{phase}.connections"]
        parts += [
            f"Linux {kernel.release}, {cm}: {case.name}, {phase}\n"
            f"Per connection: {run[f'{phase}.instructions'] / total:,.0f} "
            "instructions by the clock, "
            f"{run[f'{phase}.switches'] / total:.1f} context switches",
            _tables(section, symbols, total)]
    return "\n\n".join(parts)
