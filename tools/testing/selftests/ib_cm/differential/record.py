# SPDX-License-Identifier: GPL-2.0
"""What one module made of a scenario. Times are seconds of the guest's."""

import errno
import statistics
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from vm.host import Failure

from .script import Step

CALL_FAILED, REJECTED, DISCONNECTED, REMOVED = -1, 8, 10, 11
STALE, NO_LISTENER = 10, 8
EVENTS = {CALL_FAILED: "own call", 1: "no address", 3: "no route",
          6: "connect error", 7: "unreachable", REJECTED: "rejected",
          DISCONNECTED: "disconnected", REMOVED: "device removed"}


@dataclass
class Done:
    step: Step
    began: float
    ended: float
    result: int

    @property
    def origin(self):
        """A step that is late is still measured from when it was due."""
        return self.began if self.step.due is None else self.step.due


@dataclass
class End:
    """One end of a connection at the scenario's end. None means not yet."""
    job: str
    client: str
    number: int
    began: float
    up: float | None
    down: float | None
    gone: float | None
    cause: tuple[int, int] | None

    @property
    def is_active(self):
        return self.job == self.client

    @property
    def key(self):
        return self.client, self.number, self.is_active


def in_words(cause):
    event, status = cause
    detail = errno.errorcode.get(-status, status) if status else ""
    return f"{EVENTS.get(event, event)} {detail}".strip()


class Record:
    def __init__(self, script, lines):
        self.script = script
        self.log = [line[4:] for line in lines if line.startswith("log ")]
        self.steps = []
        self.exited = {}
        self.ends = []
        self.end = 0
        for line in lines:
            kind, *words = line.split() or [""]
            if kind == "step":
                self._add_step(*map(int, words))
            elif kind == "job":
                job = words[0]
                self.exited[job] = int(words[1]) / 1e6 or float("inf")
            elif kind == "end":
                self._add_end(job, words[0], *map(int, words[1:]))
            elif kind != "log" and not self.log:
                raise Failure("\n".join(lines[-20:]))

    def _add_step(self, began, ended, result):
        step = self.script.steps[len(self.steps)]
        self.steps.append(Done(step, began / 1e6, ended / 1e6, result))
        if step.label == "end":
            self.end = began / 1e6

    def _add_end(self, job, client, number, began, up, down, gone, *cause):
        up, down, gone = (time / 1e6 if 0 < time / 1e6 <= self.end else None
                          for time in (up, down, gone))
        self.ends.append(End(job, client, number, began / 1e6, up, down, gone,
                             cause if down else None))

    def find(self, *words):
        return [done for done in self.steps
                if done.step.words[:len(words)] == words]

    def values(self, label):
        return [done.result for done in self.steps if done.step.label == label]

    def total(self, label):
        return sum(self.values(label))

    def of(self, client, active=True):
        """Return a client's own ends, or its server's ends of the same."""
        return [end for end in self.ends
                if end.client == client and end.is_active == active]

    def watched_until(self, end):
        return min(self.end, self.exited[end.job])

    def refused(self, client):
        """Count the client's calls that failed for want of memory."""
        return sum(end.cause == (CALL_FAILED, -errno.ENOMEM)
                   for end in self.of(client))

    def is_open(self, end):
        return bool(end.up and not end.down
                    and self.exited[end.job] > self.end)

    def is_wanted(self, end):
        """It is open, and its job has not been told to close it."""
        return self.is_open(end) and (end.job, end.client) not in self._told

    @cached_property
    def _told(self):
        clients, told = [], set()
        for done in self.steps:
            verb, *words = done.step.words
            if verb == "client":
                clients.append(words[0])
            elif verb == "disconnect":
                told |= {(words[0], client) for client in clients}
        return told

    def times(self, client, what, active=True):
        """Return the moments at which its ends came "up" or went "down"."""
        return sorted(filter(None, (getattr(end, what)
                                    for end in self.of(client, active))))

    def summary(self):
        """Yield a few lines for a person."""
        def spread(times):
            return (f"{len(times)} at {times[0]:.4f}/"
                    f"{statistics.median(times):.4f}/{times[-1]:.4f}")

        for client in self.script.servers:
            for active in True, False:
                ends = self.of(client, active)
                parts = [f"{what} {spread(times)}" for what in ("up", "down")
                         if (times := self.times(client, what, active))]
                parts += [f"{count} {in_words(cause)}" for cause, count in
                          Counter(end.cause for end in ends).items() if cause]
                if still := sum(map(self.is_open, ends)):
                    parts.append(f"{still} open")
                if ends:
                    yield (f"{client}{'' if active else ' at the server'}: "
                           + ", ".join([f"{len(ends)} begun", *parts]))
        labels = dict.fromkeys(done.step.label for done in self.steps)
        yield ", ".join(f"{label} {self.values(label)}" for label in labels
                        if label and any(self.values(label)))
