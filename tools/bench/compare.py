# SPDX-License-Identifier: GPL-2.0
"""Put the sides' figures next to each other."""

from dataclasses import dataclass
from statistics import median

from vm.host import Failure

from .results import Results, Run
from .rows import Row, Values


def lost_connections(runs: list[Run]) -> int:
    """Count the exchanges that failed and the connections left on the peer."""
    return sum(value for run in runs for name, value in run.items()
               if name.endswith((".failed", ".kept")))


def number(value: float, unit: str, like: float | None = None) -> str:
    """Format a value without its unit, on the scale that suits another."""
    like = value if like is None else like
    if unit == "ms" and like >= 1000:
        return f"{value / 1000:,.2f}"
    digits = {"each": 2, "k": 1, "ms": int(like < 100)}.get(unit, 0)
    return f"{value:,.{digits}f}"


def amount(value: float, unit: str) -> str:
    suffix = {"ms": " s" if value >= 1000 else " ms", "k": "k", "B": " B"}
    return number(value, unit) + suffix.get(unit, "")


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 10 else 1}f}x"


@dataclass(frozen=True)
class Comparison:
    row: Row
    values: dict[str, Values]   # by side; empty where it was not measured

    @property
    def stock(self) -> Values:
        return self.values[self.row.case.rig.sides[0]]

    @property
    def others(self) -> list[Values]:
        return [self.values[side] for side in self.row.case.rig.sides[1:]]

    def ratio(self, values: Values) -> float | None:
        if not (self.row.has_ratio and self.stock and values
                and median(values) > 0):
            return None
        return median(self.stock) / median(values)


def compare(results: Results, kernel: str, row: Row) -> Comparison:
    runs = {side: results.runs(kernel, row.case.name, side)
            for side in row.case.rig.sides}
    try:
        values = {side: [row.value(run) for run in runs[side]
                         if not row.needs or row.needs in run]
                  for side in runs}
    except KeyError as error:
        raise Failure(f"The results of {row.case.name} lack {error}") from None
    return Comparison(row, values)
