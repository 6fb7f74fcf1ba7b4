# SPDX-License-Identifier: GPL-2.0
"""Compare the cost of this ib_cm with the stock one, in counted time."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from vm import kernels
from vm.build import build
from vm.host import JOBS, Failure, choose, progress
from vm.kernels import Kernel
from vm.qemu import Guest, Machine

from .cases import CASES, FOLDERS, Case
from .measure import Run, measure, set_up
from .profile import PLUGIN, profile
from .report import LEGEND, report

CMS = ["stock", "ours"]


def compare(targets: list[Kernel], cms: list[str], cases: list[Case],
            jobs: int) -> None:
    failed = Event()

    def run_guest(kernel: Kernel, cm: str) -> dict[Case, list[Run]]:
        if failed.is_set():
            return {}
        machine = Machine(kernel, cm, counted_time=True, slab_checks=False)
        try:
            with Guest(machine) as guest:
                set_up(guest)
                return {case: measure(guest, case) for case in cases
                        if not failed.is_set()}
        except Failure:
            failed.set()
            raise

    # Counted time does not depend on the host's load.
    with ThreadPoolExecutor(jobs) as pool:
        futures = {(kernel, cm): pool.submit(run_guest, kernel, cm)
                   for kernel in targets for cm in cms}
    results = {key: future.result() for key, future in futures.items()}
    for kernel in targets:
        print(report(kernel.release, cases,
                     {cm: results[kernel, cm] for cm in cms}), end="\n\n")
    print(LEGEND)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench",
                                     description=__doc__)
    parser.add_argument("--kernels", default="", metavar="LIST",
                        help=f"{', '.join(kernels.DEBIAN)} (default: both)")
    parser.add_argument("--cases", default="", metavar="LIST",
                        help=f"{', '.join(CASES)} (default: all)")
    parser.add_argument("--cm", choices=CMS, help="measure only this one")
    parser.add_argument("--jobs", type=int, default=JOBS, metavar="N",
                        help="guests at once (default: %(default)s)")
    parser.add_argument("--profile", action="store_true",
                        help="list instructions by module and function")
    args = parser.parse_args()
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")

    cases = [CASES[name] for name in choose("case", args.cases, CASES)]
    cms = [args.cm] if args.cm else CMS
    targets = [kernels.get(name)
               for name in choose("kernel", args.kernels, kernels.DEBIAN)]
    folders = FOLDERS + [PLUGIN] * args.profile
    for kernel in targets:
        progress(f"Building for {kernel.release}")
        print(build(kernel, *folders), end="", file=sys.stderr)

    if not args.profile:
        compare(targets, cms, cases, args.jobs)
        return
    for kernel in targets:
        for case in cases:
            for cm in cms:
                print(profile(kernel, cm, case), end="\n\n", flush=True)


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit(130)
