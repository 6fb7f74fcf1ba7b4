# SPDX-License-Identifier: GPL-2.0
"""Play scenarios on the stock ib_cm and on ours, which must not end worse.

Usage: [SEEDS=FIRST[-LAST],...] [ONLY=PATTERN] differential.py KERNEL CM

SEEDS chooses generated scenarios, and ONLY named ones. With either, nothing
else runs. A single seed is shown step by step.
"""

import os
import re
from functools import partial

from differential.duel import Arena, Duel
from differential.generate import generate
from differential.handicaps import judge_can_fail
from differential.named import SCENARIOS
from differential.script import Shift
from differential.stage import Stage
from ktap import SOAK, expect, remark, run_cases, run_suite
from vm import kernels
from vm.host import Failure, progress

SEEDS, ONLY = os.environ.get("SEEDS"), os.environ.get("ONLY")
BATCH = 50


def chosen_seeds(usual):
    if not SEEDS:
        return [] if ONLY else range(1, usual + 1)
    if not re.fullmatch(r"\d+(-\d+)?(,\d+(-\d+)?)*", SEEDS):
        raise Failure(f"SEEDS={SEEDS}: write, for example, 7 or 1-500,812")
    ranges = [part.split("-") for part in SEEDS.split(",")]
    return [seed for ends in ranges
            for seed in range(int(ends[0]), int(ends[-1]) + 1)]


def chosen_names(real_time):
    duels = [make() for make in SCENARIOS if ONLY or not SEEDS]
    return sorted((duel for duel in duels if duel.real_time == real_time
                   and re.search(ONLY or "", duel.name)),
                  key=lambda duel: duel.name)


def play_named(arena, duel):
    arena.decide([duel])
    expect(not duel.findings, duel.report())
    if ONLY or duel.ties:
        remark(duel.report())


def show_steps(duel):
    remark("  stock began, took, result |   ours began, took, result |")
    for pair in zip(duel.stock.steps, duel.ours.steps):
        remark("".join(f"{done.began:10.4f} {done.ended - done.began:9.4f} "
                       f"{done.result:5} |" for done in pair)
               + f" {pair[0].step}")


def play_seeds(arena, seeds):
    worse, ties, forfeits = [], [], []
    plays, seconds = arena.plays, arena.seconds
    for first in range(0, len(seeds), BATCH):
        duels = {seed: Duel(f"seed {seed}", partial(generate, seed))
                 for seed in seeds[first:first + BATCH]}
        arena.decide(list(duels.values()))
        for seed, duel in duels.items():
            if len(seeds) == 1:
                show_steps(duel)
            if duel.findings or duel.stock.log or len(seeds) == 1:
                remark(f"{duel.name}:\n{duel.report()}")
            if duel.findings:
                worse.append(seed)
            elif duel.stock.log:
                forfeits.append(seed)
            elif duel.ties:
                ties.append(seed)
                remark(f"{duel.name}: a tie: {duel.ties[0]}")
        if len(seeds) > BATCH:
            progress(f"differential: {first + len(duels)} of {len(seeds)} "
                     f"seeds, {len(ties)} ties, worse in {worse or 'none'}")
    plays, seconds = arena.plays - plays, arena.seconds - seconds
    remark(f"{len(seeds)} seeds: {len(worse)} worse, {len(ties)} ties, "
           f"{len(forfeits)} in which stock hung or warned; "
           f"{plays} plays on each module, of {seconds / plays:.2f} s")
    expect(not worse, f"replay with SEEDS={','.join(map(str, worse))}")


def compare(kernel, cm):
    """Yield the cases. No more than two guests run at a time."""
    with Arena(kernel, cm) as arena:
        if not SEEDS and not ONLY:
            yield ("the judge finds each handicap",
                   partial(judge_can_fail, arena.stages[0]))
        for duel in chosen_names(real_time=False):
            yield duel.name, partial(play_named, arena, duel)
        if seeds := chosen_seeds(2000 if SOAK else 40):
            yield ("no generated scenario ends worse than with stock",
                   partial(play_seeds, arena, seeds))
        if arena.plays:
            yield "the module unloads cleanly", arena.stages[1].unload
    with Arena(kernel, cm, real_time=True) as arena:
        for duel in chosen_names(real_time=True):
            yield duel.name, partial(play_named, arena, duel)


def stays_silent(stage, script):
    record = stage.play(script)
    expect(not record.log, "\n".join(record.log))


def check_alone(kernel, cm):
    """A checking kernel's times mean nothing, so only its log is judged."""
    with Stage(kernel, cm) as stage:
        for duel in chosen_names(real_time=False):
            if re.match("closing|stale", duel.name):
                yield (duel.name,
                       partial(stays_silent, stage, duel.write(Shift())))
        for seed in chosen_seeds(200 if SOAK else 20):
            yield f"seed {seed}", partial(
                stays_silent, stage, generate(seed, Shift(), layers=False))
        yield "the module unloads cleanly", stage.unload


def main(kernel_name, cm):
    kernel = kernels.get(kernel_name)
    return run_cases((compare if kernel.is_debians else check_alone)(kernel,
                                                                     cm))


if __name__ == "__main__":
    run_suite(main, __doc__)
