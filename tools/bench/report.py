# SPDX-License-Identifier: GPL-2.0
"""Turn runs into a table."""

from collections.abc import Iterator
from statistics import median

from .cases import Case
from .measure import Run

# The runs of each case, for "stock", "ours" or both.
Results = dict[str, dict[Case, list[Run]]]

NOTICEABLE_IDLE = 0.02
LEGEND = """\
Medians, with half the range of the runs. Ratio: stock / ours, more is better.
Instructions, packets and context switches are per connection, for both ends,
and include deferred work. 1 ms is a million instructions, or idleness."""


def table(rows: list[list[str]], left: int = 1) -> str:
    """Align the first columns to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join(
        "  ".join(cell.ljust(width) if i < left else cell.rjust(width)
                  for i, (cell, width) in enumerate(zip(row, widths))).rstrip()
        for row in rows)


def _compare(series: list[list[float]], unit: str) -> list[str]:
    cells = [f"{median(values):,.1f}{unit} "
             f"±{(max(values) - min(values)) / 2 / median(values):4.1%}"
             for values in series]
    if len(series) == 2:
        cells.append(f"{median(series[0]) / median(series[1]):.2f}x")
    return cells


def _rows(case: Case, sides: list[list[Run]]) -> Iterator[list[str]]:
    work = _compare([[run.instructions / case.total / 1e3 for run in runs]
                     for runs in sides], "k")
    packets = " / ".join(
        f"{median(run.packets for run in runs) / case.total:.2f}"
        for runs in sides)
    switches = " / ".join(
        f"{median(run.switches for run in runs) / case.total:.1f}"
        for runs in sides)
    yield [case.title, "instructions", *work, packets, switches]
    if case.timed:
        wait = _compare([[run.elapsed_ns / 1e6 for run in runs]
                         for runs in sides], " ms")
        yield ["", "time", *wait, "", ""]


def _idle_notes(results: Results) -> Iterator[str]:
    for cm, cases in results.items():
        for case, runs in cases.items():
            idle = [run for run in runs
                    if run.idle_ns > NOTICEABLE_IDLE * run.elapsed_ns]
            if idle:
                worst = max(idle, key=lambda run: run.idle_ns)
                yield (f"Note: {cm}, {case.name}: the CPU idled in "
                       f"{len(idle)} of {len(runs)} runs, for up to "
                       f"{worst.idle_ns / 1e6:,.0f} of "
                       f"{worst.elapsed_ns / 1e6:,.0f} ms.")


def report(release: str, cases: list[Case], results: Results) -> str:
    ratio = ["ratio"] if len(results) == 2 else []
    rows = [[f"Linux {release}", "", *results, *ratio, "packets", "switches"]]
    for case in cases:
        rows += _rows(case, [side[case] for side in results.values()])
    return "\n".join([table(rows, left=2), *_idle_notes(results)])
