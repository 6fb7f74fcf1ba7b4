# SPDX-License-Identifier: GPL-2.0
"""Draw the main counted-time ratios as an SVG bar chart."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from statistics import median

from .cases import Rig
from .compare import Comparison, amount, compare, times
from .results import Results
from .rows import ROWS

WIDTH, PLOT_LEFT, PLOT_RIGHT = 800, 290, 600
TOP, BOTTOM, BAR, GAP = 72, 34, 13, 9
COLOURS = ["#0072b2", "#e69f00"]
INK, FAINT, GRID = "#1f2328", "#59636e", "#d8dee4"
TICKS = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000]


@dataclass(frozen=True)
class Bar:
    kernel: int     # its place among the kernels
    ratio: float
    comparison: Comparison


@dataclass(frozen=True)
class Axis:
    """Logarithmic, so that twice as good and half as good are as long."""

    low: float
    high: float

    def x(self, ratio: float) -> int:
        share = math.log(ratio / self.low) / math.log(self.high / self.low)
        return round(PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT))


def _text(x: int, y: int, text: str, anchor: str = "start", size: int = 12,
          colour: str = INK) -> str:
    return (f'<text x="{x}" y="{y}" text-anchor="{anchor}" font-size="{size}" '
            f'fill="{colour}">{escape(text)}</text>')


def _box(x: int, y: int, width: int, height: int, colour: str) -> str:
    return (f'<rect x="{x}" y="{y}" width="{width}" height="{height}" '
            f'fill="{colour}"/>')


def _groups(results: Results) -> list[list[Bar]]:
    groups = [[Bar(i, ratio, each)
               for i, kernel in enumerate(results.kernels())
               for each in [compare(results, kernel, row)]
               if (ratio := each.ratio(each.values["ours"])) and ratio > 0]
              for row in ROWS[Rig.COUNTED] if row.charted]
    return [group for group in groups if group]


def _frame(kernels: list[str], axis: Axis, bottom: int) -> Iterator[str]:
    yield _text(12, 24, "How many times better than the stock ib_cm", size=16)
    yield _text(12, 43, "Medians in counted time over Soft-RoCE; logarithmic "
                "scale", colour=FAINT)
    yield _text(WIDTH - 12, TOP - 8, "stock → ours", "end", 11, FAINT)
    for i, kernel in enumerate(kernels):
        left = WIDTH - 92 * (len(kernels) - i)
        yield _box(left, 13, 11, 11, COLOURS[i % len(COLOURS)])
        yield _text(left + 16, 23, f"Linux {kernel}")
    for tick in TICKS:
        if axis.low <= tick <= axis.high:
            yield _box(axis.x(tick), TOP - 4, 1, bottom - TOP + 4,
                       FAINT if tick == 1 else GRID)
            yield _text(axis.x(tick), bottom + 16, f"{tick:g}x", "middle", 11,
                        FAINT)


def _group(bars: list[Bar], axis: Axis, top: int) -> Iterator[str]:
    row = bars[0].comparison.row
    label = row.title + " (instructions)" * (row.figure == "instructions")
    yield _text(PLOT_LEFT - 10, top + len(bars) * BAR // 2 + 4, label, "end")
    for i, bar in enumerate(bars):
        y = top + i * BAR
        left, right = sorted([axis.x(1), axis.x(bar.ratio)])
        stock, ours = (amount(median(values), row.unit)
                       for values in bar.comparison.values.values())
        yield _box(left, y, max(right - left, 1), BAR - 1,
                   COLOURS[bar.kernel % len(COLOURS)])
        yield _text(right + 5, y + BAR - 3, times(bar.ratio), size=11)
        yield _text(WIDTH - 12, y + BAR - 3, f"{stock} → {ours}", "end", 11,
                    FAINT)


def chart(results: Results) -> str | None:
    """Return None unless a charted case has results for both modules."""
    groups = _groups(results)
    if not groups:
        return None
    ratios = [bar.ratio for group in groups for bar in group]
    axis = Axis(min(1, *ratios), max(3, *ratios))
    marks: list[str] = []
    y = TOP
    for group in groups:
        marks += _group(group, axis, y)
        y += len(group) * BAR + GAP
    height = y + BOTTOM
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
        f'height="{height}" viewBox="0 0 {WIDTH} {height}" '
        'font-family="Helvetica, Arial, sans-serif">',
        _box(0, 0, WIDTH, height, "#ffffff"),
        *_frame(results.kernels(), axis, y), *marks, "</svg>\n"])
