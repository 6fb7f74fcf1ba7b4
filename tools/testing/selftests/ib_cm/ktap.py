# SPDX-License-Identifier: GPL-2.0
"""KTAP output for the suites that run on the host."""

import os
import sys
from collections.abc import Callable, Iterable

from vm.host import Failure

# Set by "make soak", for the long versions
SOAK = bool(os.environ.get("SOAK"))


def remark(text: str) -> None:
    print(*(f"# {line}" for line in text.splitlines()), sep="\n", flush=True)


def expect(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


def run_cases(cases: Iterable[tuple[str, Callable[[], object]]]) -> int:
    """Run named cases, which fail by raising Failure. Return the status."""
    print("KTAP version 1")
    number = failed = 0
    for number, (name, case) in enumerate(cases, 1):
        try:
            case()
            print(f"ok {number} {name}", flush=True)
        except Failure as failure:
            failed += 1
            remark(str(failure))
            print(f"not ok {number} {name}", flush=True)
    print(f"1..{number}")
    return 1 if failed else 0


def run_suite(main: Callable[[str, str], int], usage: str | None) -> None:
    """Call main(KERNEL, CM) with the command line's, and exit."""
    if len(sys.argv) != 3:
        sys.exit(usage)
    try:
        sys.exit(main(*sys.argv[1:]))
    except Failure as error:
        sys.exit("\n".join(f"# {line}" for line in str(error).splitlines()))
