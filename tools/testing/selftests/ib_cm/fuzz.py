# SPDX-License-Identifier: GPL-2.0
"""Run the fuzzers: a seeded batch, or with SOAK for so many minutes each.

Usage: fuzz.py KERNEL CM [FUZZER]...
"""

import re
import struct
import sys
import tempfile
from functools import partial
from pathlib import Path

from ktap import SOAK, expect, remark, run_cases
from vm import programs
from vm.host import BUILD, choose, run

# The longest input, the runs of a batch, the minutes of a soak, and how many
# edges even a batch must reach
FUZZERS = {
    "proto": (1024, 50_000, 30, 500),
    "smp": (300, 200_000, 30, 45),
    "proxy": (1100, 100_000, 10, 90),
}
# Where to start: on port 1, a PortInfo SET; each type of message, and of
# command in a COMMAND
SEEDS = {
    "smp": [b"\1\1\1\1\2".ljust(18, b"\0") + b"\x15".ljust(239, b"\0")],
    "proxy": [bytes([3, low, high]).ljust(500, b"\0")
              for high in (0, 1) for low in range(1, 13)]
    + [struct.pack("=BHIHIHH", 3, 12, 1, 400, command, 392, 0).ljust(
        500, b"\0") for command in range(23)],
}
# The comparisons that it learns from include addresses, which vary by run.
REPEATABLE = ["-seed=1", "-use_cmp=0", "-reload=0"]


def fuzz(name: str) -> None:
    length, runs, minutes, least_edges = FUZZERS[name]
    limit = ([f"-max_total_time={60 * minutes}"] if SOAK
             else [f"-runs={runs}", *REPEATABLE])
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS.get(name, [b""])):
            Path(corpus, str(number)).write_bytes(seed)
        output = run(programs.folder("fuzzed") / f"fuzz-{name}", corpus,
                     f"-max_len={length}", "-timeout=60",
                     f"-artifact_prefix={BUILD}/fuzz-{name}-", *limit)
    edges = int(re.findall(r"DONE +cov: (\d+)", output)[0])
    remark(f"{output.splitlines()[-1]}; {edges} edges")
    expect(edges >= least_edges, "it has not got far")


if __name__ == "__main__":
    sys.exit(run_cases([
        ("the fuzzers build", partial(programs.build, "fuzzed")),
        *((f"fuzz-{name} finds nothing", partial(fuzz, name))
          for name in choose("fuzzer", " ".join(sys.argv[3:]), FUZZERS)),
    ]))
