# SPDX-License-Identifier: GPL-2.0
"""One scripted peer drives the stock ib_cm and ours. The manual must list
every difference, and nothing else. The cases for InfiniBand drivers, which the
api suite runs on ours, must pass on stock too.

Usage: stock.py KERNEL CM
"""

import itertools
import re
from collections import defaultdict

from guests import HERE, LIB
from ktap import expect, remark, run_cases, run_suite
from vm import kernels
from vm.host import SOURCE
from vm.qemu import Guest, Machine

MANUAL = SOURCE / "Documentation/generated/stock-cells.md"
MODULE = f"{LIB}; . /src/{HERE}/api/module.sh"
# A probe would make the results depend on the speed of the guest.
DEFAULTS = ("echo 15 >$PARAMETERS/early_repeats && "
            "echo 10000 >$PARAMETERS/early_repeat_ms")


def transcript(kernel_name, cm):
    """Return {(state, input): (at once, later, digest of the details)}."""
    cells = {}
    # Counted time makes the retries cost nothing, and come when they are due.
    machine = Machine(kernels.get(kernel_name), cm, counted_time=True,
                      slab_checks=False, boot_options=("hung_task_panic=0",))
    with Guest(machine) as guest:
        guest.run(f"{MODULE}; boot_is_clean && set_up && load")
        if cm == "ours":
            guest.run(f"{MODULE}; {DEFAULTS}")
        for row in itertools.count():
            lines = guest.run(f"{MODULE}; run_with stage__transcript "
                              f"transcript_row={row} || {{ dmesg; false; }}")
            if not lines:
                break
            for line in lines.splitlines():
                state, stimulus, *result = line.split("|")
                cells[state, stimulus] = tuple(result)
        guest.run(f"{MODULE}; log_is_clean")
    return cells


def in_words(at_once, later):
    def phrase(text):
        words = []
        for word, same in itertools.groupby(text.split()):
            count = len(list(same))
            if word[0] == ">":
                word = word[1:].upper().replace(":", " ")
            word = word.replace("=", "→ ").replace("new:", "a new id's ")
            words.append(word + (f" ×{count}" if count > 1 else ""))
        return ", ".join(words).replace(", →", " →") or "nothing"

    return phrase(at_once) + (f"; later {phrase(later)}" if later else "")


def describe(stock, ours):
    """Leave out what follows later, if that is alike."""
    if stock[:2] == ours[:2]:
        return in_words(stock[0], ""), "the same, with other details"
    alike = stock[1] == ours[1]
    return tuple(in_words(result[0], "" if alike else result[1])
                 for result in (stock, ours))


def name_states(states, everything):
    """A state is named with its side only if the other side differs."""
    names = []
    for state in states:
        side, name = state.split()
        both = [other for other in everything if other.endswith(f" {name}")]
        names.append(name if set(both) <= set(states) else f"{side} {name}")
    return ", ".join(dict.fromkeys(names))


def differences(kernel_name):
    """Return rows of (inputs, states, stock's behaviour, ours)."""
    stock, ours = (transcript(kernel_name, cm) for cm in ("stock", "ours"))
    expect(stock and stock.keys() == ours.keys(), "the cells are not the same")
    everything = {state for state, _ in stock}
    states = defaultdict(list)
    for (state, stimulus), result in stock.items():
        if result != ours[state, stimulus]:
            states[stimulus, describe(result, ours[state, stimulus])].append(
                state)
    remark(f"{len(stock)} cells, {sum(map(len, states.values()))} different")
    stimuli = defaultdict(list)
    for (stimulus, behaviours), group in states.items():
        stimuli[name_states(group, everything), behaviours].append(stimulus)
    return [(", ".join(group), where, *behaviours)
            for (where, behaviours), group in stimuli.items()]


def compare(kernel_name):
    found = {" | ".join(row) for row in differences(kernel_name)}
    listed = set(re.findall(r"^\| (.*) \| \[?\w[^|]* \|$", MANUAL.read_text(),
                            re.M)[1:])
    expect(found == listed,
           "\n".join([f"not listed: | {row} |" for row in found - listed]
                     + [f"not found: | {row} |" for row in listed - found]))


def personalities_on_stock(kernel_name):
    with Guest(Machine(kernels.get(kernel_name), "stock")) as guest:
        report = guest.run(f"/src/{HERE}/api.sh ^personalities__")
    expect("personalities__" in report and "not ok" not in report, report)


def main(kernel_name, cm):
    return run_cases([("the differences from stock are those in the manual",
                       lambda: compare(kernel_name)),
                      ("stock runs on each InfiniBand personality",
                       lambda: personalities_on_stock(kernel_name))])


if __name__ == "__main__":
    run_suite(main, __doc__)
