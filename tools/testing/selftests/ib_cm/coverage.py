# SPDX-License-Identifier: GPL-2.0
"""Measure what the tests reach, and fail if it is too little.

Usage: coverage.py [proto|kernel]...
"""

import shutil
import sys
from collections import Counter, defaultdict

import gcov
import run as runner
from vm import kernels, programs
from vm.host import BUILD, SOURCE, Failure, choose, run

PROTO = "core/cm/proto/"
KERNEL_SUITES = "api", "events", "faults", "races"


def reaches(what: str, counts: Counter, folder: str, percent: int) -> bool:
    counts = {place: count for place, count in counts.items()
              if place[0].startswith(folder)
              and place[0].startswith(PROTO) == (folder == PROTO)}
    missed = defaultdict(set)
    for (file, line, *_), count in counts.items():
        if not count:
            missed[file].add(line)
    listing = BUILD / f"missed-{folder.split('/')[-2]}.txt"
    listing.write_text("".join(f"drivers/infiniband/{file}:{line}\n"
                               for file in sorted(missed)
                               for line in sorted(missed[file])))
    reached = sum(map(bool, counts.values()))
    print(f"{what}: {reached} of {len(counts)}, {reached / len(counts):.1%} "
          f"(at least {percent}%). The others: {listing}")
    return reached * 100 >= percent * len(counts)


def proto() -> bool:
    top = BUILD / "sim-counted"
    sim, net = (programs.folder("counted") / f"cm-{name}"
                for name in ("sim", "net"))
    programs.build("counted")
    for data in top.rglob("*.gcda"):
        data.unlink()
    for script in (SOURCE / programs.FOLDER / "scenarios").rglob("*.cm"):
        run(sim, "run", script)
    for check in "window", "history", "refusals":
        run(sim, f"check-{check}")
    run(net, "run", "0", "40000")
    print("State table: all", run(sim, "check-cells"), end="")
    return reaches("Branches in proto/", gcov.read(top)[1], PROTO, 98)


def kernel() -> bool:
    shutil.rmtree(gcov.COUNTS, ignore_errors=True)
    counting = kernels.get(kernels.GCOV)
    failed = runner.run_jobs([(suite, counting) for suite in runner.SUITES
                              if suite.name in KERNEL_SUITES], "ours")
    lines = gcov.read(gcov.COUNTS)[0]
    return all([
        reaches("Lines in the rest of ib_cm", lines, "core/cm/", 90),
        reaches("Lines in mthca_events", lines, "hw/mthca_events/", 90),
        not failed])


if __name__ == "__main__":
    try:
        parts = {"kernel": kernel, "proto": proto}
        sys.exit(not all([parts[name]() for name in
                          choose("part", " ".join(sys.argv[1:]), parts)]))
    except Failure as error:
        sys.exit(str(error))
