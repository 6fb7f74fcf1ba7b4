# SPDX-License-Identifier: GPL-2.0
"""In which ways did our module end a scenario worse than the stock one?"""

import errno
import math
from collections import Counter
from dataclasses import dataclass

from .record import CALL_FAILED, REJECTED, REMOVED, STALE

# Ours may be this much later, and a round trip, and the slack.
SHARE = 0.1
SLACK = 0.010
# Removing a device or a process waits for several grace periods of RCU.
REMOVAL_SLACK = 0.1
# Before a device goes, ours sends a last DREQ for each closing.
LAST_DREQ_TIME = 50e-6
# Ours asks again for a moment if the QPN is that of one of its closings.
STALE_SLACK = 0.25
REMOVALS = ("link-del", "rxe-del", "addr-del", "link-up", "exile",
            "await-removal")


@dataclass(frozen=True)
class Finding:
    kind: str
    subject: str
    detail: str

    @property
    def key(self):
        return self.kind, self.subject

    def __str__(self):
        return f"{self.kind}: {self.subject}: {self.detail}"


def is_late(script, stock, ours, slack=SLACK):
    return ours > stock * (1 + SHARE) + script.round_trip + slack


def later(script, subject, stock, ours, slack=SLACK):
    """Compare the median and the last of two lists of durations."""
    stock, ours = sorted(stock), sorted(ours)
    count = min(len(stock), len(ours))
    for rank in sorted({count // 2, count - 1} if count else ()):
        if is_late(script, stock[rank], ours[rank], slack):
            yield Finding("later", subject,
                          f"number {rank + 1} of {count} after "
                          f"{ours[rank]:.4f} s, not {stock[rank]:.4f} s")
            return


def fewer(subject, stock, ours):
    if len(ours) < len(stock):
        yield Finding("lost", subject, f"{len(ours)}, not {len(stock)}")


def by_key(record, client, active):
    """A repeated request may have made several ends. The best one counts.

    That is the last to come up, or else the first to fail.
    """
    return {end.key: end for end in sorted(
        record.of(client, active),
        key=lambda end: (end.up or 0, -(end.down or math.inf)))}


def open_numbers(record, client, active):
    return {end.number for end in record.of(client, active)
            if record.is_wanted(end)}


def lasting(record, client):
    return (open_numbers(record, client, True)
            & open_numbers(record, client, False))


def made_too_soon(stock, ours, client):
    """Ours had made these when a device went, and stock was still trying."""
    made = {end.number: end.up for end in stock.of(client, False) if end.up}
    return {end.number for end in ours.ends
            if end.client == client and end.up and end.cause == (REMOVED, 0)
            and end.down < made.get(end.number, 0)}


def closing_origin(record, client):
    """When was either end first told to close, or killed?"""
    jobs = client, record.script.servers[client]
    start = record.find("client", client)[0].origin
    return max(start, min(done.origin for done in record.steps
                          if done.step.words[0] in ("disconnect", "kill")
                          and done.step.words[1] in jobs))


def is_early_by_defect(stock, end):
    """Stock gives up at once when it cannot send. That is no speed."""
    event, status = end.cause
    if event == CALL_FAILED:
        return status
    return (stock.total("failed_sends") and event != REJECTED
            and status == -errno.ETIMEDOUT)


def slack_for(script, causes):
    if (REJECTED, STALE) in causes:
        return STALE_SLACK + script.round_trip
    return REMOVAL_SLACK if (REMOVED, 0) in causes else SLACK


def judge_ends(stock, ours, client, active):
    script = ours.script
    subject = client if active else f"{client} at its server"
    theirs, mine = (by_key(record, client, active) for record in (stock, ours))
    starts = [record.find("client", client)[0].origin
              for record in (stock, ours)]
    made = [[end.up - start for end in ends.values() if end.up]
            for ends, start in zip((theirs, mine), starts)]
    yield from fewer(f"connects of {subject}", *made)
    yield from later(script, f"connects of {subject}", *made)

    # A connection that only ours has made is a gain, whatever becomes of it.
    pairs = [(end, mine[key]) for key, end in theirs.items()
             if key in mine and bool(end.up) == bool(mine[key].up)]
    left = [open_numbers(record, client, active)
            - open_numbers(record, client, not active)
            for record in (stock, ours)]
    left[1] &= {end.number for end, _ in pairs}
    left[1] -= made_too_soon(stock, ours, client)
    if len(left[1]) > len(left[0]):
        yield Finding("left", f"connections of {subject}",
                      f"{len(left[1])} stay open, not {len(left[0])}")

    # Nor is it slow to keep a connection that stock has closed unasked.
    closings = [closing_origin(record, client) for record in (stock, ours)]
    if closings[1] > ours.end:
        pairs = [pair for pair in pairs
                 if pair[1].number not in lasting(ours, client)]
    for what, was_up in ("failures", False), ("closes", True):
        ended = [(first, second) for first, second in pairs
                 if bool(first.up) == was_up and first.down
                 and not is_early_by_defect(stock, first)]
        origins = starts
        if was_up and all(first.down >= closings[0] for first, _ in ended):
            origins = closings
        yield from later(
            script, f"{what} of {subject}",
            [first.down - origins[0] for first, _ in ended],
            [(second.down or ours.watched_until(second)) - origins[1]
             for _, second in ended],
            slack_for(script, {second.cause for _, second in ended}))


def judge_connections(stock, ours):
    for client in ours.script.servers:
        # Stock is sooner done with a burst if it refuses most of it.
        does_more = (stock.refused(client) - ours.refused(client)
                     > len(stock.of(client)) / 2)
        for active in True, False:
            yield from (finding for finding
                        in judge_ends(stock, ours, client, active)
                        if finding.kind != "later" or not does_more)
        yield from fewer(
            f"lasting connections of {client}",
            lasting(stock, client) - made_too_soon(stock, ours, client),
            lasting(ours, client))


def judge_steps(stock, ours):
    times = Counter()
    for theirs, mine in zip(stock.steps, ours.steps):
        times[mine.step.words] += 1
        verb, *words = mine.step.words
        subject = f"{mine.step}, number {times[mine.step.words]}"
        if verb == "kill":
            took = [record.exited[words[0]] - done.began
                    for record, done in ((stock, theirs), (ours, mine))]
            if (is_late(ours.script, *took, REMOVAL_SLACK)
                    and not stock.total("failed_sends")):
                yield Finding("later", f"exit of {words[0]}",
                              f"took {took[1]:.3f} s, not {took[0]:.3f} s")
        elif verb in REMOVALS and not stock.total("failed_sends"):
            took = [done.ended - done.began for done in (theirs, mine)]
            slack = REMOVAL_SLACK
            if verb == "rxe-del":
                slack += LAST_DREQ_TIME * sum(
                    len(ours.of(client)) for client in ours.script.servers)
            if is_late(ours.script, *took, slack):
                yield Finding("held", subject,
                              f"took {took[1]:.3f} s, not {took[0]:.3f} s")
        if verb != "await" and mine.result < 0 <= theirs.result:
            yield Finding("lost", subject, errno.errorcode[-mine.result])


def users(record, side, time):
    """Return the ends whose ids rightly hold that side's GIDs at that time."""
    return {end.key for end in record.ends
            if record.script.sides[end.job] == side and end.began < time
            < (end.gone or record.exited[end.job])}


def judge_gids(stock, ours):
    added, before = None, {}
    for theirs, mine in zip(stock.steps, ours.steps):
        if mine.step.words[0] == "addr-add":
            added = theirs.began, mine.began
        if mine.step.label != "gid":
            continue
        _, device, address = mine.step.words
        side = int(device[-1])
        was = before.get(address)
        before[address] = theirs.result, mine.result
        if (was and theirs.result == was[0] >= 0 and mine.result > was[1] >= 0
                and users(ours, side, added[1]) <= users(stock, side,
                                                         added[0])):
            yield Finding("held", f"GID of {address}",
                          f"its index moved from {was[1]} to {mine.result}")


def judge_counts(stock, ours):
    for label in "handles", "handles_at_removal":
        if ours.total(label) > stock.total(label):
            yield Finding("held", label,
                          f"{ours.total(label)}, not {stock.total(label)}")
    # One of these is as bad as many. A dead QP 1 cannot break again.
    for label, excuse in (("handles_on_deleted_gids",) * 2,
                          ("qp_errors", "failed_sends")):
        if any(mine and not theirs for mine, theirs in
               zip(ours.values(label), stock.values(excuse))):
            yield Finding("harm", label, f"{ours.total(label)}, not 0")


def judge(stock, ours):
    """If stock hung or made the kernel complain, ours need only not do so."""
    if ours.log:
        return [Finding("log", "the kernel", "\n".join(ours.log))]
    # An outage that waits for a message may have begun for ours alone.
    if stock.log or ours.total("sprung") > stock.total("sprung"):
        return []
    return [finding for part in (judge_connections, judge_steps, judge_gids,
                                 judge_counts)
            for finding in part(stock, ours)]
