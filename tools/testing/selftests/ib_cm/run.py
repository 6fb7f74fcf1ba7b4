# SPDX-License-Identifier: GPL-2.0
"""Run the test suites and print their results as one KTAP document."""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from vm import kernels, root
from vm.build import build
from vm.host import JOBS, SOURCE, Failure, choose, progress
from vm.qemu import Guest, Machine

HERE = Path(__file__).resolve().parent.relative_to(SOURCE)
DEBIAN = tuple(kernels.DEBIAN)
ALL = tuple(kernels.NAMES)
SUITE_TIMEOUT = 1800


@dataclass(frozen=True)
class Suite:
    """A program that prints KTAP, and the folders to build for it."""
    name: str
    program: str
    kernels: tuple[str, ...]
    in_guest: bool      # else on the host, given the kernel's and CM's names
    folders: tuple[str, ...] = ()


SUITES = [
    Suite("build", "build.py", DEBIAN, False),
    Suite("scenarios", "scenarios.py", ("6.12",), False),
    Suite("api", "api.sh", ALL, True, (f"{HERE}/api",)),
    Suite("workloads", "workloads.sh", ALL, True),
    Suite("fabric", "fabric.sh", ALL, True),
    Suite("events", "events.sh", ALL, True, (f"{HERE}/events",)),
    Suite("sample", "sample.sh", ALL, True, ("tools/samples", "tools/ibcm")),
    Suite("interop", "interop.py", DEBIAN, False, (f"{HERE}/peer",)),
    Suite("ibcm", "ibcm.py", ALL, False,
          ("tools/ibcm", f"{HERE}/api", f"{HERE}/peer")),
    Suite("packages", "packages.py", ("6.12",), False),
    Suite("install", "install.py", DEBIAN, False),
]
# It takes too long for every run, so it must be named.
ON_REQUEST = "install",
# On the debug kernel these take minutes each, so they must be asked for.
SLOW_ON_DEBUG = "fabric", "events", "sample", "ibcm"


def run_suite(suite: Suite, kernel: kernels.Kernel, cm: str,
              emit: Callable[[str], None]) -> int:
    program = HERE / suite.program
    if suite.in_guest:
        with Guest(Machine(kernel, cm)) as guest:
            return guest.stream(f"/src/{program}", emit, SUITE_TIMEOUT)
    with subprocess.Popen([sys.executable, SOURCE / program, kernel.name, cm],
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True) as process:
        for line in process.stdout or ():
            emit(line.rstrip("\n"))
    return process.returncode


@dataclass
class Outcome:
    lines: list[str]
    passed: int
    failed: int


def judge(lines: list[str], status: int) -> Outcome:
    """Count results. A skip, a broken plan and a crash each fail."""
    results = [line for line in lines if re.match(r"(not )?ok \d+", line)]
    passed = sum(line.startswith("ok") and not re.search(r"#\s*SKIP", line)
                 for line in results)
    outcome = Outcome(lines, passed, len(results) - passed)
    if not results or f"1..{len(results)}" not in lines:
        lines.append("# the suite did not run to its end")
        outcome.failed += 1
    elif status and not outcome.failed:
        lines.append(f"# the suite ended with status {status}")
        outcome.failed += 1
    return outcome


def run_job(suite: Suite, kernel: kernels.Kernel, cm: str) -> Outcome:
    lines: list[str] = []
    label = f"{suite.name} on {kernel.name}"
    start = time.monotonic()

    def emit(line: str) -> None:
        lines.append(line)
        if sys.stderr.isatty():
            print(f"\r\033[K{label}: {line}"[:80], end="\r", file=sys.stderr)

    progress(f"Running {label}")
    try:
        status = run_suite(suite, kernel, cm, emit)
    except Failure as failure:
        lines += [f"# {line}" for line in str(failure).splitlines()]
        status = 1
    lines.append(f"# took {time.monotonic() - start:.0f} s")
    return judge(lines, status)


def is_long(job: tuple[Suite, kernels.Kernel]) -> bool:
    """These start first, or the end would wait for them alone."""
    suite, kernel = job
    return kernel.name == kernels.DEBUG or suite.name == "interop"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", default="")
    parser.add_argument("--kernels", default="")
    parser.add_argument("--cm", default="ours", choices=["ours", "stock"])
    args = parser.parse_args()
    suites = choose("suite", args.suites, [suite.name for suite in SUITES])
    names = choose("kernel", args.kernels, ALL)
    if not args.suites:
        suites = [name for name in suites if name not in ON_REQUEST]
    asked = args.suites or args.kernels
    jobs = [(suite, kernels.get(name)) for suite in SUITES
            if suite.name in suites for name in suite.kernels
            if name in names and (asked or name != kernels.DEBUG
                                  or suite.name not in SLOW_ON_DEBUG)]
    if not jobs:
        raise Failure(f"No suite among {', '.join(suites)} runs on "
                      + ", ".join(names))

    root.disk()
    for kernel in dict.fromkeys(kernel for _, kernel in jobs):
        progress(f"Building for {kernel.release}")
        folders = [folder for suite, its in jobs if its == kernel
                   for folder in suite.folders]
        print(build(kernel, *folders), end="", file=sys.stderr)

    print(f"KTAP version 1\n1..{len(jobs)}", flush=True)
    passed = failed = 0
    # One more than there are CPUs, since guests also wait for timers
    with ThreadPoolExecutor(JOBS + 1) as pool:
        running = {job: pool.submit(run_job, *job, args.cm)
                   for job in sorted(jobs, key=is_long, reverse=True)}
        for number, (suite, kernel) in enumerate(jobs, 1):
            outcome = running[suite, kernel].result()
            print(*(f"  {line}" for line in outcome.lines), sep="\n")
            print(f"{'not ok' if outcome.failed else 'ok'} {number} "
                  f"{suite.name} on {kernel.name}", flush=True)
            passed += outcome.passed
            failed += outcome.failed
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as error:
        sys.exit(str(error))
