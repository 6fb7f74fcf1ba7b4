# SPDX-License-Identifier: GPL-2.0
"""Bad days that the module once lost, and each driver's ordinary day.

A scenario writes its script, and returns a check of what must come of it.
The judge compares it with stock besides.
"""

import statistics
from functools import partial

from ktap import SOAK

from .duel import Duel
from .personalities import PERSONALITIES
from .record import NO_LISTENER, REJECTED, STALE
from .script import NEVER, SIDES, START, Script, Shift, address

BACKLOG = 16384
SCENARIOS = []


def scenario(name, *arguments, controls=None, real_time=False):
    def register(function):
        def write(shift):
            script = Script(shift, controls)
            check = function(script, *arguments)
            return script.finish(1) if real_time else script.finish(), check

        SCENARIOS.append(partial(Duel, name, lambda shift: write(shift)[0],
                                 write(Shift())[1], real_time))
        return function
    return register


def size(full, small):
    return full if SOAK else small


def equal(what, found, wanted):
    if found != wanted:
        yield f"{what}: {found}, not {wanted}"


def at_most(what, found, limit):
    if found > limit:
        yield f"{what}: {found:.4g}, not at most {limit:.4g}"


def all_made(record, client, count):
    for active in True, False:
        yield from equal(f"connects of {client}",
                         len(record.times(client, "up", active)), count)


def all_open(record, client, count):
    for active in True, False:
        yield from equal(f"open ends of {client}", sum(
            map(record.is_open, record.of(client, active))), count)


def all_closed(record, client, count):
    yield from all_made(record, client, count)
    yield from all_open(record, client, 0)


def since(record, step, times):
    """Return how long after a step each came. No times at all are late."""
    began = record.find(*step)[0].began
    return [time - began for time in times] or [float("inf")]


def connect_times(record, client):
    return since(record, ("client", client), record.times(client, "up"))


def one_connect_takes(record, client):
    """The median, from the call to the connection."""
    return statistics.median(end.up - end.began if end.up else float("inf")
                             for end in record.of(client))


def serves(record):
    for side in SIDES:
        yield from all_open(record, f"last-client{side}", 1)


def establish(script, count, **manner):
    """Connect "job" to "server", so slowly that stock loses nothing."""
    script.server("server", backlog=BACKLOG, **manner)
    script.connect("job", "server", count, parallel=50)
    script.sleep(2)


def warm_up(script):
    """Let the two sides learn each other's MAC address."""
    script.server("first-server")
    script.connect("first", "first-server")
    script.sleep(2)


@scenario("outage: 50 s from the REP, in one direction", "rep", 50, (1,))
@scenario("outage: 60 s from the REQ, of the answers", "req", 60, (1,))
@scenario("outage: 50 s from the REP", "rep", 50, SIDES)
@scenario("outage: 60 s from the REP", "rep", 60, SIDES)
@scenario("outage: 60 s from the REQ", "req", 60, SIDES)
def outage_at_connect(script, kind, length, sides):
    warm_up(script)
    script.server("server")
    script.cut_at(int(kind == "rep"), kind, length, sides)
    script.connect("job", "server")

    def check(ours, stock):
        yield from equal("outages", ours.total("sprung"), 1)
        yield from all_open(ours, "job", 1)
    return check


@scenario("outage: 60 s from the DREQ, in one direction", 60, (0,))
@scenario("outage: 60 s from the DREQ, of the answers", 60, (1,))
@scenario("outage: 60 s from the DREQ", 60, SIDES)
def outage_at_disconnect(script, length, sides):
    establish(script, 1)
    script.cut_at(0, "dreq", length, sides)
    script.do("disconnect", "job")

    def check(ours, stock):
        yield from equal("outages", ours.total("sprung"), 1)
        yield from all_closed(ours, "job", 1)
        yield from equal("the status", ours.of("job")[0].cause[1], 0)
    return check


def exit_beside_a_silent_peer(script):
    establish(script, 1)
    script.cut(30, [1])
    script.kill("job")
    script.sleep(0.1)


@scenario("closing: the GID keeps its index")
def gid_index(script):
    script.note_gid(0)
    exit_beside_a_silent_peer(script)
    script.change_address("del", 0)
    script.sleep(0.1)
    script.change_address("add", 0)
    script.sleep(0.1)
    script.note_gid(0)
    return lambda ours, stock: equal("the index", *ours.values("gid")[::-1])


@scenario("closing: the port serves after the link was down")
def link_down(script):
    exit_beside_a_silent_peer(script)
    script.do("link-up", "wire0", 0)
    script.sleep(7)
    script.do("link-up", "wire0", 1)
    return lambda ours, stock: serves(ours)


@scenario("closing: the port serves after the address was gone")
def address_gone(script):
    exit_beside_a_silent_peer(script)
    script.change_address("del", 0)
    script.sleep(7)
    script.change_address("add", 0)

    def check(ours, stock):
        yield from serves(ours)
        yield from equal("sends that broke QP 1", ours.total("qp_errors"), 0)
    return check


@scenario("closing: no handle or send uses a deleted GID")
def deleted_gid(script):
    script.server("server", port=25576, close=NEVER)
    # These ports give flow label 0, with which the kernel checks nothing.
    script.connect("job", "server", port=25576, source_port=33000)
    script.connect("crowd", "server", 100, port=25576)
    script.sleep(2)
    script.cut(30, [1])
    script.kill("crowd")
    script.kill("job")
    script.change_address("del", 0)
    script.sleep(40)
    script.change_address("add", 0)

    def check(ours, stock):
        yield from all_made(ours, "job", 1)
        yield from serves(ours)
        yield from equal("sends that broke QP 1", ours.total("qp_errors"), 0)
        yield from equal("handles", ours.total("handles_on_deleted_gids"), 0)
    return check


@scenario("stale: an initiator returns under another address")
def new_address(script):
    script.server("server")
    script.connect("job", "server", qpn=17)
    script.sleep(2)
    script.power_off(0)
    script.sleep(20)
    script.power_on(0, new_address=True)
    script.sleep(1)
    script.connect("try1", "server", qpn=17)
    script.sleep(1)
    script.connect("try2", "server", qpn=17)

    def check(ours, stock):
        yield from equal("the first try", ours.of("try1")[0].cause,
                         (REJECTED, STALE))
        yield from all_closed(ours, "job", 1)
        yield from all_open(ours, "try2", 1)
    return check


@scenario("stale: two hosts with GUID 0 use one QPN",
          controls={"zero_guid": 1})
def zero_guid(script):
    script.change_address("add", 0, host=1)
    script.server("server")
    script.sleep(0.1)
    for host in 0, 1:
        script.connect(f"host{host}", "server", source=address(0, host),
                       qpn=17)

    def check(ours, stock):
        for host in 0, 1:
            yield from all_open(ours, f"host{host}", 1)
    return check


def host_goes(script):
    script.sleep(1)
    script.power_off(0)
    script.sleep(120)
    script.power_on(0)


def link_goes(script):
    script.do("link-up", "wire0", 0)
    script.sleep(120)
    script.do("link-up", "wire0", 1)


def address_goes(script):
    script.change_address("del", 0)
    script.sleep(120)
    script.change_address("add", 0)


@scenario("kill: the address goes; the server never closes",
          size(2000, 300), NEVER, address_goes)
@scenario("kill: then the address goes", 300, 2, address_goes)
@scenario("kill: then the link goes", 300, 2, link_goes)
@scenario("kill: the host goes 1 s later", size(10000, 3000), 2, host_goes)
def kill_and_vanish(script, count, close, vanish):
    # The newest stock does not wait for its DREQs, and nor do we there. Which
    # are still unsent then depends on when a time slice ends, so replays vary.
    count += 23 * script.shift.luck
    establish(script, count, close=close)
    script.kill("job")
    vanish(script)

    def check(ours, stock):
        yield from all_made(ours, "job", count)
        if vanish is host_goes:
            yield from all_open(ours, "job", 0)
    return check


@scenario("kill: the server knows at once, beside other connects")
def kill_beside_connects(script):
    count = size(2000, 1000)
    establish(script, count, close=2)
    script.server("other-server", answer=0.02)
    script.client("others", "other-server", count=200, parallel=1)
    script.sleep(0.1)
    script.kill("job")

    def check(ours, stock):
        yield from all_closed(ours, "job", count)
        yield from at_most("seconds until the last is known", since(
            ours, ("kill", "job"), ours.times("job", "down", False))[-1], 0.5)
    return check


@scenario("kill: a connect does not wait for DREPs that never come",
          1000, NEVER, True)
@scenario("kill: a connect does not wait behind closings",
          size(3000, 1000), 2, False)
def connect_behind_closings(script, count, close, mixed):
    establish(script, count, close=close)
    if mixed:
        script.client("others", "server", count=100, parallel=1, answer=0.005)
    script.kill("job")
    script.sleep(0.05)
    script.connect("next", "server")

    def check(ours, stock):
        yield from all_closed(ours, "job", count)
        yield from at_most("seconds", one_connect_takes(ours, "next"), 0.005)
    return check


@scenario("pacing: a service that accepts after 5 s")
def slow_service(script):
    count = size(2000, 1000)
    warm_up(script)
    script.server("slow-server", answer=5, backlog=BACKLOG)
    script.server("server")
    script.client("job", "slow-server", count=count)
    script.connect("beside", "server", 100, parallel=1, answer=0.02)

    def check(ours, stock):
        yield from all_open(ours, "job", count)
        yield from at_most("seconds for all", connect_times(ours, "job")[-1],
                           5.2 * 1.1)
        yield from at_most("seconds for the healthy service's answer",
                           one_connect_takes(ours, "beside") - 0.02, 0.001)
    return check


@scenario("pacing: a burst to a listener with a backlog of 8")
def small_backlog(script):
    warm_up(script)
    script.server("server", backlog=8)
    script.connect("job", "server", 300)

    def check(ours, stock):
        yield from all_open(ours, "job", 300)
        yield from at_most("seconds", connect_times(ours, "job")[-1], 0.1)
    return check


def burst_over_a_long_link(script, count, loss):
    script.delay(0.2)
    warm_up(script)
    script.server("server", backlog=BACKLOG)
    script.set("loss_percent", loss)
    script.connect("job", "server", count)
    script.sleep(30)
    script.do("disconnect", "job")


def closing_takes(record):
    return since(record, ("disconnect", "job"),
                 record.times("job", "down"))[-1]


@scenario("pacing: a burst over a round trip of 200 ms")
def long_link(script):
    count = size(5000, 1500)
    burst_over_a_long_link(script, count, 0)

    def check(ours, stock):
        yield from all_closed(ours, "job", count)
        # Pacing may cost one round trip.
        yield from at_most("seconds to connect",
                           connect_times(ours, "job")[-1], 0.7 + 0.2)
        yield from at_most("seconds to close", closing_takes(ours), 0.8 + 0.2)
    return check


@scenario("pacing: the same with 5% loss")
def long_lossy_link(script):
    count = size(2000, 1000)
    burst_over_a_long_link(script, count, 5)

    def check(ours, stock):
        yield from all_made(ours, "job", count)
        yield from at_most("the median connect",
                           one_connect_takes(ours, "job"), 0.27 + 0.2)
        yield from at_most("seconds to close", closing_takes(ours), 15 * 1.1)
    return check


@scenario("pacing: many peers answer at once")
def fan_out(script):
    peers, count = size(1000, 100), size(3000, 1000)
    for host in range(1, peers):
        script.change_address("add", 1, host=host)
    script.server("server", backlog=BACKLOG)
    script.sleep(1)
    script.connect("first", "server", peers, peers=peers, parallel=1)
    script.sleep(2)
    script.set("hold_ms", 500, [1])
    script.connect("job", "server", count, peers=peers)

    def check(ours, stock):
        # An old Soft-RoCE has no more address handles than there are peers.
        if not stock.refused("job"):
            yield from all_open(ours, "job", count)
    return check


@scenario("answers: a REJ has the DSCP of a routed REQ")
def dscp(script):
    script.change_address("add", 1, host=1)
    script.do("route", "wire0", address(1), address(1, 1))
    script.connect("job", None, tos=26 << 2)
    script.get("rej_dscp")

    def check(ours, stock):
        yield from equal("the answer", ours.of("job")[0].cause,
                         (REJECTED, NO_LISTENER))
        yield from equal("the DSCP", ours.values("rej_dscp")[1], 26)
    return check


@scenario("drivers: completions of 322 bytes", controls={"byte_len": 322})
@scenario("drivers: completions of 256 bytes", controls={"byte_len": 256})
def completion_length(script):
    establish(script, 1)
    return lambda ours, stock: all_open(ours, "job", 1)


@scenario("drivers: 500 connects in a row with 64 handles",
          controls={"max_ah": 64})
def few_handles(script):
    script.server("server")
    script.connect("job", "server", 500, parallel=1)
    script.get("handles", "in use")

    def check(ours, stock):
        yield from all_open(ours, "job", 500)
        # The last RTU's may not have completed.
        yield from at_most("idle handles", max(ours.values("in use")),
                           64 // 8 + 1)
    return check


@scenario("drivers: unanswered REQs have had all 64 handles for 2 s",
          controls={"max_ah": 64})
def all_handles_taken(script):
    script.server("silent-server", answer=NEVER)
    script.server("server")
    script.client("waiting", "silent-server", count=64)
    script.sleep(2)
    script.connect("job", "server", 10)
    return lambda ours, stock: all_open(ours, "job", 10)


@scenario("drivers: a REJ that had no handle is not given later")
def unsent_rej(script):
    warm_up(script)
    script.server("server")
    script.set("no_atomic_handles", 1, [1])
    script.client("job", "server", count=20)
    script.sleep(2)
    script.set("no_atomic_handles", 0, [1])
    return lambda ours, stock: all_open(ours, "job", 20)


@scenario("closing: the first DREQ has no handle")
def unsent_dreq(script):
    establish(script, 20)
    script.set("no_handles", 1, [0])
    script.kill("job")
    script.set("no_handles", 0, [0])
    return lambda ours, stock: all_closed(ours, "job", 20)


@scenario("drivers: no worker spins for a handle",
          controls={"handle_us": 1000})
def slow_handles(script):
    script.server("server")
    script.connect("job", "server", 100)
    script.connect("refused", None, 20)
    script.do("disconnect", "job")
    script.sleep(10)
    script.get("worker_spins")

    def check(ours, stock):
        yield from all_closed(ours, "job", 100)
        yield from equal("spins in workers", ours.total("worker_spins"), 0)
    return check


@scenario("workqueues: connects and closes while the system's are full")
def full_workqueues(script):
    warm_up(script)
    script.server("server")
    script.do("set", "clog_ms", 60000)
    script.connect("job", "server", 300)
    script.do("disconnect", "job")

    def check(ours, stock):
        yield from all_closed(ours, "job", 300)
        yield from at_most("seconds", ours.times("job", "down")[-1],
                           START + 5)
    return check


@scenario("real time: a polling thread holds up no other program", 8, True,
          real_time=True)
@scenario("real time: 50 connects from a thread that polls", 50, False,
          real_time=True)
def polling(script, count, beside):
    """Nothing else runs on the poller's CPU, so what waits for it is stuck."""
    warm_up(script)
    script.server("server")
    script.connect("poller", "server", count, patience=20, poll=NEVER, cpu=1)
    if beside:
        script.connect("other", "server", patience=20)
    script.kill("poller")

    def check(ours, stock):
        job = "other" if beside else "poller"
        yield from equal(f"the wait for {job}",
                         ours.find("await", job)[0].result, 0)
        yield from equal(f"connects of {job}", len(ours.times(job, "up")),
                         1 if beside else count)
    return check


def ordinary_day(script):
    """A connect, a refusal, a storm, and each way of closing."""
    slow = "handle_us" in script.controls
    count = size(200, 20) if slow else size(1000, 150)
    tagged = "vlan_never" not in script.controls
    script.server("server", backlog=BACKLOG)
    script.connect("one", "server")
    script.connect("refused", None)
    if tagged:
        for side in SIDES:
            script.add_vlan(side)
        script.sleep(0.1)
    script.connect("killed", "server", 10, vlan=int(tagged))
    script.connect("storm", "server", count)
    script.sleep(20)
    script.do("disconnect", "storm")
    script.sleep(20)
    script.kill("killed")
    script.sleep(20)
    script.do("disconnect", "server")

    def check(ours, stock):
        # Without this, a personality that broke both would pass.
        for record in stock, ours:
            yield from all_closed(record, "one", 1)
            yield from equal("the refusal", record.of("refused")[0].cause,
                             (REJECTED, NO_LISTENER))
        yield from all_closed(ours, "storm", count)
        yield from all_closed(ours, "killed", 10)
    return check


for driver, manners in PERSONALITIES.items():
    scenario(f"personality: {driver}", controls=manners)(ordinary_day)
