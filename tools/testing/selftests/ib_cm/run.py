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

import gcov
from ktap import SOAK
from vm import kernels, root
from vm.build import build
from vm.host import JOBS, SOURCE, Failure, choose, progress
from vm.qemu import Guest, Machine

HERE = Path(__file__).resolve().parent.relative_to(SOURCE)
TOOL = "tools/ibcm"
PROXY = "tools/proxy"
SAMPLE = "tools/samples"
SUITE_TIMEOUT = 7200 if SOAK else 3600


@dataclass(frozen=True)
class Suite:
    """A program that prints KTAP, and the folders to build for it."""
    name: str
    program: str    # a .sh in a guest; a .py on the host, given KERNEL and CM
    kernels: tuple[str, ...]
    # These take too long for every run, so suites or kernels must be named.
    if_asked: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    memory_mib: int = Machine.memory_mib


Job = tuple[Suite, kernels.Kernel]
ANY = "6.12",
OLDEST = "5.10",
NEWEST = "7.3",
DEBUG = kernels.DEBUG,
OTHER_X86 = *OLDEST, "6.1", *NEWEST
OTHERS = *OTHER_X86, "arm64"
API = f"{HERE}/api"
PEER = f"{HERE}/peer"
# The suites that use ibloop can run only on x86-64.
SUITES = [
    Suite("build", "build.py", (*ANY, *OTHER_X86, "i386"), ("arm64", "s390x")),
    Suite("scenarios", "scenarios.py", ANY),
    Suite("simulation", "simulation.py", ANY),
    Suite("fuzz", "fuzz.py", ANY),
    Suite("demo", "demo.sh", (), ANY + OTHERS, (SAMPLE, TOOL)),
    Suite("api", "api.sh", ANY + DEBUG, OTHERS, (API,)),
    Suite("workloads", "workloads.sh", OLDEST + NEWEST, ANY + OTHERS + DEBUG),
    Suite("fabric", "fabric.sh", ANY, OTHER_X86 + DEBUG, (TOOL, PEER)),
    Suite("events", "events.sh", ANY, OTHER_X86 + DEBUG, (f"{HERE}/events",)),
    Suite("sample", "sample.sh", ANY, OTHER_X86 + DEBUG, (SAMPLE, TOOL)),
    Suite("interop", "interop.py", ANY, OTHERS, (TOOL, PEER, PROXY)),
    Suite("liveness", "liveness.py", (), ANY, (TOOL, PEER)),
    Suite("stock", "stock.py", ANY, ("6.1",), (API,)),
    Suite("differential", "differential.py", ANY, OTHERS + DEBUG,
          (f"{HERE}/differential/rig", f"{HERE}/differential/player")),
    Suite("ibcm", "ibcm.py", ANY, OTHER_X86 + DEBUG, (TOOL, API, PEER)),
    Suite("hostile", "hostile.sh", ANY, OTHER_X86 + DEBUG, (TOOL, API), 512),
    Suite("faults", "faults.sh", (), DEBUG, (TOOL, API, f"{HERE}/events")),
    Suite("races", "races.sh", DEBUG, (kernels.KCSAN,), (TOOL, API)),
    Suite("proxy", "proxy.sh", ANY, OTHER_X86,
          (TOOL, PEER, PROXY, f"{HERE}/proxy")),
    Suite("packages", "packages.py", ANY),
    Suite("install", "install.py", (), ANY),
]
# Naming a kernel is not enough for these, which have their own or are long.
BY_NAME_ONLY = "install", "liveness"
SOAK_SUITES = "simulation fuzz hostile faults races differential liveness"


def run_suite(suite: Suite, kernel: kernels.Kernel, cm: str,
              emit: Callable[[str], None]) -> int:
    program = HERE / suite.program
    if program.suffix == ".sh":
        with Guest(Machine(kernel, cm, memory_mib=suite.memory_mib)) as guest:
            status = guest.stream(f"SOAK={SOAK or ''} /src/{program}", emit,
                                  SUITE_TIMEOUT)
            if kernel.name == kernels.GCOV:
                gcov.collect(guest, suite.name)
            return status
    with subprocess.Popen([sys.executable, SOURCE / program, kernel.name, cm],
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True) as process:
        for line in process.stdout or ():
            # A suite's progress is shown at once, and is no part of the KTAP.
            if line.startswith("==> "):
                progress(line[4:].rstrip("\n"))
            else:
                emit(line.rstrip("\n"))
    return process.returncode


@dataclass
class Outcome:
    lines: list[str]
    passed: int
    failures: list[str]


def judge(lines: list[str], status: int) -> Outcome:
    """Count results. A skip, a broken plan and a crash each fail."""
    results = [line for line in lines if re.match(r"(not )?ok \d+", line)]
    failures = [line for line in results
                if line.startswith("not") or re.search(r"#\s*SKIP", line)]
    outcome = Outcome(lines, len(results) - len(failures), failures)
    if not results or f"1..{len(results)}" not in lines:
        failures.append("the suite did not run to its end")
        lines.append(f"# {failures[-1]}")
    elif status and not failures:
        failures.append(f"the suite ended with status {status}")
        lines.append(f"# {failures[-1]}")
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


def is_long(job: Job) -> bool:
    """These start first, or the end would wait for them alone."""
    suite, kernel = job
    return not kernel.is_debians or suite.name in ("interop", "differential")


def select(suite_names: str, kernel_names: str) -> list[Job]:
    if SOAK:
        suite_names = suite_names or SOAK_SUITES
    suites = choose("suite", suite_names, [suite.name for suite in SUITES])
    names = choose("kernel", kernel_names, kernels.NAMES)
    if not suite_names and kernel_names.lower() != "all":
        suites = [name for name in suites if name not in BY_NAME_ONLY]
    if not kernel_names and not SOAK:
        # It would have to be built first.
        names.remove(kernels.KCSAN)
    asked = suite_names or kernel_names
    jobs = [(suite, kernels.get(name)) for suite in SUITES
            if suite.name in suites
            for name in names
            if name in suite.kernels + (suite.if_asked if asked else ())]
    if not jobs:
        raise Failure(f"No suite among {', '.join(suites)} runs on "
                      + ", ".join(names))
    return jobs


def sum_up(outcomes: dict[str, Outcome]) -> int:
    """Name the failures again, since a long log is read from its end."""
    for label, outcome in outcomes.items():
        for failure in outcome.failures:
            print(f"# {label}: {failure}")
    passed = sum(outcome.passed for outcome in outcomes.values())
    failed = sum(len(outcome.failures) for outcome in outcomes.values())
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


def run_jobs(jobs: list[Job], cm: str) -> int:
    for kernel in dict.fromkeys(kernel for _, kernel in jobs):
        if kernel.name in kernels.BOOTABLE:
            root.disk(kernel.arch)
        progress(f"Building for {kernel.release}")
        folders = [folder for suite, its in jobs if its == kernel
                   for folder in suite.folders]
        said = build(kernel, *folders)
        if "warning:" in said.lower():
            raise Failure(f"{said}The build for {kernel.name} has warnings")
        print(said, end="", file=sys.stderr)

    print(f"KTAP version 1\n1..{len(jobs)}", flush=True)
    outcomes: dict[str, Outcome] = {}
    # One more than there are CPUs, since guests also wait for timers
    with ThreadPoolExecutor(JOBS + 1) as pool:
        running = {job: pool.submit(run_job, *job, cm)
                   for job in sorted(jobs, key=is_long, reverse=True)}
        for number, (suite, kernel) in enumerate(jobs, 1):
            label = f"{suite.name} on {kernel.name}"
            outcome = outcomes[label] = running[suite, kernel].result()
            print(*(f"  {line}" for line in outcome.lines), sep="\n")
            print(f"{'not ok' if outcome.failures else 'ok'} {number} {label}",
                  flush=True)
    return sum_up(outcomes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", default="")
    parser.add_argument("--kernels", default="")
    parser.add_argument("--cm", default="ours", choices=["ours", "stock"])
    args = parser.parse_args()
    return run_jobs(select(args.suites, args.kernels), args.cm)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as error:
        sys.exit(str(error))
