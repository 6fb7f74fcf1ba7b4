# SPDX-License-Identifier: GPL-2.0
"""Compare this ib_cm with the stock one."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from vm import kernels
from vm.build import build
from vm.host import JOBS, Failure, choose, progress
from vm.kernels import Kernel

from .cases import CASES, FOLDERS, GROUPS, USUAL_CASES, Case, Rig
from .chart import chart
from .profile import PLUGIN, profile
from .report import report
from .results import Results, Series, load
from .schedule import Runner, plan

KERNELS = "5.10", "6.1", "6.12", "7.3"
USUAL_KERNELS = "6.12,7.3"


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)


def output(text: str) -> Path:
    """Refuse a bad path now, not when the measuring is over."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"cannot create the file '{text}'")
    return path


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench",
                                     description=__doc__)
    add = parser.add_argument
    add("--kernels", default="", metavar="LIST",
        help=f"{', '.join(KERNELS)} (default: {USUAL_KERNELS})")
    add("--cases", default="", metavar="LIST",
        help=f"{', '.join(CASES)}; or the groups {', '.join(GROUPS)} "
        f"(default: {USUAL_CASES})")
    add("--cm", choices=Rig.COUNTED.sides,
        help="measure only this one; on the cable, ours at either end or both")
    add("--runs", type=positive, metavar="N", help="runs of each case")
    add("--jobs", type=positive, default=JOBS, metavar="N",
        help="counted-time guests at once (default: %(default)s)")
    add("--json", type=output, metavar="FILE", help="save every run")
    add("--chart", type=output, metavar="FILE", help="draw the ratios as SVG")
    add("--markdown", type=output, metavar="FILE", help="save the tables")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--load", type=Path, nargs="+", default=[], metavar="FILE",
        help="run nothing, and show these results; later files win")
    add("--against", type=Path, nargs="+", default=[], metavar="FILE",
        help="take stock's results from these, where they have them")
    add("--profile", action="store_true",
        help="list instructions by module and function")
    args = parser.parse_args()
    if args.profile and (args.json or args.chart or args.markdown):
        parser.error("--profile only prints")
    return args


def chosen_cases(args: argparse.Namespace) -> list[Case]:
    text = args.cases.strip(", ") or ("all" if args.load else USUAL_CASES)
    names = choose("case", text, [*CASES, *GROUPS])
    names += [case.name for name in names for case in GROUPS.get(name, [])]
    # A second run would find the tables grown already.
    return [replace(case, runs=args.runs)
            if args.runs and not case.weighs_memory else case
            for case in CASES.values() if case.name in names]


def cm_of(side: str) -> str:
    return "ours" if "ours" in side else "stock"


def prepare(names: list[str], *folders: str) -> list[Kernel]:
    targets = [kernels.get(name) for name in names]
    for kernel in targets:
        progress(f"Building for {kernel.release}")
        print(build(kernel, *FOLDERS, *folders), end="", file=sys.stderr)
    return targets


def save(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise Failure(f"{path}: {error.strerror}") from None


def print_profiles(args: argparse.Namespace, names: list[str],
                   cases: list[Case]) -> None:
    cases = [case for case in cases
             if case.rig is Rig.COUNTED and not case.weighs_memory]
    if not cases:
        raise Failure("Memory and real-time cases have no profile")
    for kernel in prepare(names, PLUGIN):
        for case in cases:
            for cm in [args.cm] if args.cm else case.rig.sides:
                progress(f"{kernel.name} {cm}: {case.name}")
                print(profile(kernel, cm, case), end="\n\n", flush=True)


def run(args: argparse.Namespace, names: list[str], cases: list[Case],
        results: Results) -> None:
    def wanted(kernel: Kernel, case: Case, side: str) -> bool:
        if case.stock_on_request and side == "stock" and not args.cm:
            return False
        return (args.cm in (None, cm_of(side))
                and not results.runs(kernel.name, case.name, side))

    # A later failure must not cost what has been measured.
    def keep(series: Series) -> None:
        results.add(series)
        if args.json:
            save(args.json, results.json())

    Runner(plan(prepare(names), cases, wanted), keep).run(args.jobs)


def show(args: argparse.Namespace, results: Results) -> None:
    if not results.all():
        raise Failure("No results for these kernels and cases")
    print(report(results), end="")
    if args.json:
        save(args.json, results.json())
    if args.markdown:
        save(args.markdown, report(results, markdown=True))
    if args.chart and (picture := chart(results)):
        save(args.chart, picture)
    elif args.chart:
        progress(f"{args.chart} not written: no charted case has results "
                 "for both modules")


def main() -> None:
    args = parse_arguments()
    cases = chosen_cases(args)
    names = choose("kernel", args.kernels.strip(", ")
                   or ("all" if args.load else USUAL_KERNELS), KERNELS)
    if args.profile:
        print_profiles(args, names, cases)
        return

    results = Results()
    only = "stock" if args.against else args.cm
    for path in args.load + args.against:
        for series in load(path):
            if (series.kernel in names and only in (None, cm_of(series.side))
                    and any(series.case == case.name for case in cases)):
                results.add(series)
    if not args.load:
        run(args, names, cases, results)
    show(args, results)


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit(130)
