# SPDX-License-Identifier: GPL-2.0
"""Run proto/ as a user program: the state table's checks, and the scenarios.

Usage: scenarios.py KERNEL CM | scenarios.py --write-docs
"""

import subprocess
import sys
import tempfile
from functools import partial

from ktap import expect, run_cases
from vm import programs
from vm.host import SOURCE, run

SCENARIOS = SOURCE / programs.FOLDER / "scenarios"
SIM = programs.folder("checked") / "cm-sim"
MANUAL = SOURCE / "Documentation/generated/state-table.md"
MARKER = "<!-- `make docs` generates the rest from proto/table.c. -->\n\n"

# Each spoils a good scenario in one way, which the runner must notice.
SPOILED = SCENARIOS / "connect/active.cm"
SPOILS = {
    "a wrong field": ("> RTU", "> RTU qpn=1", "qpn is 0"),
    "a wrong time": ("+0\t> RTU", "+1ms\t> RTU", "unexpected '> rtu'"),
    "a wrong event": ("REP_RECEIVED", "REJ_RECEIVED", "unexpected 'event"),
    "an unexpected message": ("+0\t> RTU", "#", "unexpected '> rtu'"),
    "a missing message": ("+0\tcall a send_rtu", "#", "nothing happened"),
    "a misspelt field": ("> RTU", "> RTU qnp=0", "no field 'qnp'"),
}


def manual() -> str:
    introduction, _ = MANUAL.read_text().split(MARKER)
    return introduction + MARKER + run(SIM, "print-table")


def expect_complaint(complaint: str, *argv: str) -> None:
    done = subprocess.run([SIM, *argv], capture_output=True, text=True)
    output = done.stdout + done.stderr
    expect(done.returncode == 1 and complaint in output,
           f"wanted '{complaint}', got status {done.returncode}: {output}")


def notices(good: str, bad: str, complaint: str) -> None:
    with tempfile.NamedTemporaryFile("w") as script:
        script.write(SPOILED.read_text().replace(good, bad, 1))
        script.flush()
        expect_complaint(complaint, "run", script.name)


def main() -> int:
    if sys.argv[1:] == ["--write-docs"]:
        programs.build("checked")
        MANUAL.write_text(manual())
        return 0
    return run_cases([
        ("proto/ builds as a user program",
         partial(programs.build, "checked")),
        ("every cell of the state table is decided, once",
         partial(run, SIM, "check-table")),
        ("every cell runs, and leaves nothing behind",
         lambda: expect(run(SIM, "check-cells") == "1464 cells\n",
                        "the table has another size")),
        ("an undecided cell is noticed",
         partial(expect_complaint, "RX_RTU in REP_SENT is undecided",
                 "check-damaged-table")),
        ("the window shuts only on a queue",
         partial(run, SIM, "check-window")),
        ("a peer has three tests, and three more once it has passed",
         partial(run, SIM, "check-trust")),
        ("a history keeps its times, and what matters most",
         partial(run, SIM, "check-history")),
        ("each refusal draws its answer, and a stranger's message no step",
         partial(run, SIM, "check-refusals")),
        ("the manual has the present state table",
         lambda: expect(MANUAL.read_text() == manual(), "run make docs")),
        *((f"{name} is noticed", partial(notices, *spoil))
          for name, spoil in SPOILS.items()),
        *((str(path.relative_to(SCENARIOS)), partial(run, SIM, "run", path))
          for path in sorted(SCENARIOS.rglob("*.cm"))),
    ])


if __name__ == "__main__":
    sys.exit(main())
