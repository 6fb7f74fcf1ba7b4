# SPDX-License-Identifier: GPL-2.0
"""What was measured, and its JSON file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from vm.host import Failure

from .cases import CASES

FORMAT = 1

# A run's figures, named "PHASE.NAME" as the loads print them.
Run = dict[str, int]


@dataclass(frozen=True)
class Series:
    kernel: str
    release: str
    case: str
    side: str
    runs: list[Run]


class Results:
    """A later series replaces one of the same kernel, case and side."""

    def __init__(self) -> None:
        self._series: dict[tuple[str, str, str], Series] = {}

    def add(self, series: Series) -> None:
        self._series[series.kernel, series.case, series.side] = series

    def all(self) -> list[Series]:
        return [self._series[key] for key in sorted(self._series)]

    def kernels(self) -> list[str]:
        return sorted({series.kernel for series in self.all()})

    def releases(self, kernel: str) -> str:
        return ", ".join(sorted({series.release for series in self.all()
                                 if series.kernel == kernel}))

    def runs(self, kernel: str, case: str, side: str) -> list[Run]:
        series = self._series.get((kernel, case, side))
        return series.runs if series else []

    def json(self) -> str:
        series = ",\n".join(json.dumps(asdict(each)) for each in self.all())
        return f'{{"format": {FORMAT}, "series": [\n{series}\n]}}\n'


def _check(series: Series) -> Series:
    if series.case not in CASES:
        raise ValueError(f"no case '{series.case}'")
    if series.side not in CASES[series.case].rig.sides:
        raise ValueError(f"no side '{series.side}' in {series.case}")
    if not all(isinstance(value, int)
               for run in series.runs for value in run.values()):
        raise ValueError(f"a figure of {series.case} is not a whole number")
    return series


def load(path: Path) -> list[Series]:
    try:
        document = json.loads(path.read_text())
        if document["format"] != FORMAT:
            raise ValueError(f"format {document['format']}, not {FORMAT}")
        return [_check(Series(**each)) for each in document["series"]]
    except OSError as error:
        raise Failure(f"{path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Failure(f"{path}: not benchmark results: {error}") from None
