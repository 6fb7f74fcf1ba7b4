# SPDX-License-Identifier: GPL-2.0
"""Proof that the judge can fail. The stock module meets itself, and has a
handicap the second time, in place of steps that do nothing."""

import copy

from ktap import expect

from .judge import judge
from .script import Script, Shift

# Where in the script, the steps to put there, and what must be found
HANDICAPS = [
    ("connect", ["set 0/cut_ms 100000"], ("lost", "connects of job")),
    ("connect", ["set 0/cut_ms 100"], ("later", "connects of job")),
    ("kill", ["set 0/cut_ms 1000"],
     ("left", "connections of job at its server")),
    ("kill", ["set 0/hold_ms 100"], ("later", "closes of job at its server")),
    ("end", ["disconnect last"], ("lost", "lasting connections of last")),
    ("end", ["set 0/cut_ms 2000000"], ("lost", "connects of last-client1")),
]
ROOM = max(len(steps) for _, steps, _ in HANDICAPS)
# No step brings these about, so the last such result is raised in the record.
FORGERIES = [
    ("gid", ("held", "GID of 10.0.0.1")),
    ("handles", ("held", "handles")),
    ("handles_at_removal", ("held", "handles_at_removal")),
    ("handles_on_deleted_gids", ("harm", "handles_on_deleted_gids")),
    ("qp_errors", ("harm", "qp_errors")),
]


def write(place=None, steps=()):
    script = Script(Shift())

    def leave_room(name):
        padded = [*steps] * (name == place) + ["sleep 0"] * ROOM
        for step in padded[:ROOM]:
            script.do(*step.split())

    script.note_gid(0)
    script.change_address("del", 0)
    script.change_address("add", 0)
    script.sleep(0.1)
    script.note_gid(0)
    script.server("server")
    script.connect("last", "server")
    leave_room("connect")
    script.connect("job", "server", 3)
    script.sleep(1)
    leave_room("kill")
    script.kill("job")
    script.sleep(2)
    leave_room("end")
    return script.finish()


def judge_can_fail(stage):
    def keys(record):
        return [finding.key for finding in judge(fair, record)]

    def expect_found(record, key):
        expect(key in keys(record), f"not found: {key}; found {keys(record)}")

    # The first scenario after a boot finds everything cold.
    _, fair, again = (stage.play(write()) for _ in range(3))
    expect(not fair.log, "\n".join(fair.log))
    expect(not keys(again), f"found without a handicap: {keys(again)}")
    for place, steps, key in HANDICAPS:
        expect_found(stage.play(write(place, steps)), key)
    for label, key in FORGERIES:
        forged = copy.deepcopy(again)
        [done for done in forged.steps
         if done.step.label == label][-1].result += 1
        expect_found(forged, key)
    again.steps[-3].ended += 1
    expect_found(again, ("held", "link-del wire1, number 1"))
    again.log = ["WARNING"]
    expect_found(again, ("log", "the kernel"))
