# SPDX-License-Identifier: GPL-2.0
"""Build for a kernel, boot it, and give a shell or run one command."""

import argparse
import subprocess
import sys

from . import kernels
from .build import build
from .host import Failure, progress
from .qemu import Guest, Machine


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m vm", description=__doc__)
    parser.add_argument("-k", "--kernel", default="6.12",
                        choices=kernels.BOOTABLE)
    parser.add_argument("--cm", default="ours", choices=["ours", "stock"])
    parser.add_argument("--build", action="append", default=[],
                        metavar="FOLDER", help="also build this source folder")
    parser.add_argument("--counted-time", action="store_true",
                        help="one CPU whose clock counts instructions")
    parser.add_argument("--timeout", type=int, default=600, metavar="SECONDS")
    parser.add_argument("command", nargs="?")
    args = parser.parse_args()

    kernel = kernels.get(args.kernel)
    progress(f"Building for {kernel.release}")
    print(build(kernel, *args.build), end="", file=sys.stderr)
    machine = Machine(kernel, args.cm, counted_time=args.counted_time)
    if not args.command:
        return subprocess.call(machine.command("INTERACTIVE=1")
                               + ["-serial", "mon:stdio"])
    with Guest(machine) as guest:
        progress(f"Booting {kernel.release}")
        return guest.stream(args.command, lambda line: print(line, flush=True),
                            args.timeout)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit(130)
