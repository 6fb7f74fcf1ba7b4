# SPDX-License-Identifier: GPL-2.0
"""Turn results into tables, as plain text or Markdown."""

from collections.abc import Iterator
from statistics import median

from .cases import CASES, Rig
from .compare import (Comparison, amount, compare, lost_connections, number,
                      times)
from .results import Results
from .rows import ROWS, Values

NOTICEABLE_IDLE = 0.02
LEGEND = """\
Medians, with the range of the runs. Ratio: stock / ours, more is better.
Instructions, packets and context switches are per connection, for both ends,
and include deferred work. 1 counted ms is a million instructions or idle."""


def table(rows: list[list[str]], left: int = 1) -> str:
    """Align the first columns to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join(
        "  ".join(cell.ljust(width) if i < left else cell.rjust(width)
                  for i, (cell, width) in enumerate(zip(row, widths))).rstrip()
        for row in rows)


def _markdown_table(rows: list[list[str]], left: int = 1) -> str:
    rule = ["---"] * left + ["--:"] * (len(rows[0]) - left)
    return "\n".join(f"| {' | '.join(row)} |"
                     for row in [rows[0], rule, *rows[1:]])


def _cell(values: Values, unit: str) -> str:
    if not values:
        return ""
    middle = median(values)
    low, high = (number(value, unit, like=middle)
                 for value in (min(values), max(values)))
    return amount(middle, unit) + (f" ({low}-{high})" if low != high else "")


def _cells(comparison: Comparison) -> list[str]:
    row = comparison.row
    ratios = [comparison.ratio(values) for values in comparison.others]
    return [row.figure,
            *(_cell(each, row.unit) for each in comparison.values.values()),
            " / ".join(times(ratio) if ratio else "-" for ratio in ratios)
            if any(ratios) else ""]


def _rows(rig: Rig, comparisons: list[Comparison]) -> list[list[str]]:
    rows = [["Case", "Figure", *rig.sides, "Ratio"]]
    title = ""
    for each in comparisons:
        rows.append([each.row.title if each.row.title != title else "",
                     *_cells(each)])
        title = each.row.title
    used = [i for i in range(len(rows[0])) if any(row[i] for row in rows[1:])]
    return [[row[i] for i in used] for row in rows]


def _notes(results: Results, kernel: str, rig: Rig) -> Iterator[str]:
    for series in results.all():
        case = CASES[series.case]
        if series.kernel != kernel or case.rig is not rig:
            continue
        label = f"Note: {series.side}, {case.name}:"
        lost = lost_connections(series.runs)
        if lost and case.name != "kill":
            yield (f"{label} {lost:,} connections failed or stayed on the "
                   f"peer, in {len(series.runs)} runs together.")
        # Waiting costs no instructions, so the table would not show it.
        idle = max((run[name] / run[name.replace("idle", "elapsed")]
                    for run in series.runs for name in run
                    if name in ("cycle.idle_ns", "all.idle_ns")), default=0)
        if idle > NOTICEABLE_IDLE:
            yield f"{label} the CPU idled for up to {idle:.0%} of a run."


def report(results: Results, markdown: bool = False) -> str:
    parts = []
    for rig in Rig:
        for kernel in results.kernels():
            comparisons = [each for row in ROWS[rig]
                           for each in [compare(results, kernel, row)]
                           if any(each.values.values())]
            if not comparisons:
                continue
            heading = (rig.value if rig is Rig.SIMULATED else
                       f"Linux {results.releases(kernel)}: {rig.value}")
            layout = _markdown_table if markdown else table
            parts += ["### " * markdown + heading,
                      layout(_rows(rig, comparisons), 2),
                      *_notes(results, kernel, rig)]
    parts.append(LEGEND)
    return "\n\n".join(parts) + "\n"
