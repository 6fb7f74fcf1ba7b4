# SPDX-License-Identifier: GPL-2.0
"""A scenario from a seed: some jobs, and some things that go wrong."""

import heapq
import itertools
import random

from .personalities import PERSONALITIES
from .script import NEVER, SIDES, Script

PAUSES = 0, 0, 0.001, 0.02, 0.02, 0.3, 0.3, 1, 2, 6, 30, 80
LENGTHS = 0.002, 0.05, 0.5, 2, 2, 7, 7, 20, 45, 60, 120
COUNTS = 1, 1, 1, 2, 5, 5, 20, 20, 80, 300
DIRECTIONS = SIDES, SIDES, (0,), (1,)
# Each takes two milliseconds of the CPU for each message.
MOST_WITH_SLOW_HANDLES = 20


class Author:
    """It writes in the order of time, and so knows what exists at each step.

    Its choices do not depend on the shift, so a replay has the same steps.
    """

    def __init__(self, seed, shift, layers):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.layers = layers
        personality = "rxe" if self.chance(0.6) else self.pick(
            list(PERSONALITIES))
        self.script = Script(shift, PERSONALITIES[personality], seed=seed,
                             bonded=self.chance(0.12) and layers)
        self.has_vlan = self.chance(0.25) and layers
        self.now = 0
        self.agenda = []
        self.order = itertools.count()
        # Sides whose network is being changed, and hosts that are off
        self.changing = set()
        self.off = set()
        self.clients = {}
        self.servers = []

    def chance(self, probability):
        return self.random.random() < probability

    def about(self, choices):
        return self.pick(choices) * self.random.uniform(0.7, 1.3)

    def after(self, time, action):
        heapq.heappush(self.agenda,
                       (self.now + time, next(self.order), action))

    def name(self, kind):
        return f"{kind}{len(self.script.sides)}"

    def living(self, jobs):
        return [job for job in jobs if job in self.script.alive]

    def maybe_trap(self, side, kinds):
        if self.chance(0.2):
            kind, sender = self.pick(kinds)
            self.script.cut_at(side ^ sender, kind, self.about(LENGTHS),
                               self.pick(DIRECTIONS),
                               within=0.05 + 3 * self.script.round_trip)

    def start_server(self, side):
        name = self.name("server")
        manner = self.pick([{}] * 6 + [
            {"answer": 0.003}, {"answer": 0.4}, {"answer": self.about([5])},
            {"answer": NEVER}, {"reject": 1}, {"reject": 1, "answer": 1.5},
            {"backlog": 8}])
        self.script.server(name, side, **manner,
                           close=self.pick([0, 0, 0, 0.05, 2, NEVER]))
        self.servers.append(name)
        return name

    def connect(self, side=None, qpn=None):
        script = self.script
        side = self.pick([0, 0, 0, 1]) if side is None else side
        if side in self.off:
            return
        servers = [server for server in self.living(self.servers)
                   if script.sides[server] != side]
        if 1 - side in self.off or self.chance(0.05):
            server = None
        elif servers and self.chance(0.7):
            server = self.pick(servers)
        else:
            server = self.start_server(1 - side)
        options = self.pick([{}] * 6 + [
            {"parallel": 1}, {"parallel": 8}, {"answer": 0.3}, {"close": 2},
            {"poll": 0.005}]) | {"count": self.pick(COUNTS)}
        if "handle_us" in script.controls or "parallel" in options:
            options["count"] = min(options["count"], MOST_WITH_SLOW_HANDLES)
        name = self.name("client")
        self.clients[name] = qpn or (len(script.sides) + 1) << 17
        self.maybe_trap(side, [("req", 0), ("rep", 1), ("rtu", 0), ("rej", 1)])
        script.client(name, server, side, qpn=self.clients[name], **options,
                      vlan=int(self.has_vlan and self.chance(0.6)))

    def reuse_qpns(self):
        """They are those of a job that is dead, or has been told to close."""
        told = [step.words[1] for step in self.script.steps
                if step.words[0] in ("kill", "disconnect")
                and step.words[1] in self.clients]
        if told:
            job = self.pick(told)
            side, qpn = self.script.sides[job], self.clients[job]
            taken = any(self.clients[other] == qpn and other not in told
                        for other in self.living(self.clients))
            self.connect(side, None if taken else qpn)

    def victim(self):
        jobs = self.living([*self.clients, *self.clients, *self.servers])
        if jobs:
            job = self.pick(jobs)
            self.maybe_trap(self.script.sides[job], [("dreq", 0), ("drep", 1)])
            return job

    def disconnect(self):
        if job := self.victim():
            self.script.do("disconnect", job)

    def kill(self):
        if job := self.victim():
            self.script.kill(job, wait=False)
            side = self.script.sides[job]
            if self.chance(0.5):
                self.after(self.about([0.05, 1, 3]), self.pick([
                    self.reuse_qpns, lambda: self.change_network(side)]))

    def outage(self):
        self.script.cut(self.about(LENGTHS), self.pick(DIRECTIONS))

    def clump(self):
        self.script.set("hold_ms", self.script.milliseconds(
            self.about([0.01, 0.1, 0.6])), self.pick(DIRECTIONS))

    def for_a_while(self, control, value, sides=SIDES):
        self.script.set(control, value, sides)
        self.after(self.about(LENGTHS),
                   lambda: self.script.set(control, 0, sides))

    def loss(self):
        self.for_a_while("loss_percent", self.pick([1, 5, 5, 30]),
                         self.pick(DIRECTIONS))

    def handles_fail(self):
        self.for_a_while(self.pick(["no_handles", "no_atomic_handles"]), 1,
                         [self.pick(SIDES)])

    def memory_pressure(self):
        self.script.do("set", "hog", 1)
        self.after(self.about(LENGTHS),
                   lambda: self.script.do("set", "hog", 0))

    def full_workqueues(self):
        self.script.do("set", "clog_ms",
                       self.script.milliseconds(self.about(LENGTHS)))

    # Each change of the network is a generator, which yields while it lasts.
    def link_flap(self, side):
        self.script.do("link-up", self.script.interface(side), 0)
        yield
        self.script.do("link-up", self.script.interface(side), 1)

    def carrier_flap(self, side):
        self.script.do("carrier", f"wire{side}", 0)
        yield
        self.script.do("carrier", f"wire{side}", 1)

    def address_flap(self, side):
        vlan = int(self.has_vlan and self.chance(0.5))
        self.script.note_gid(side, vlan)
        self.script.change_address("del", side, vlan)
        yield
        self.script.change_address("add", side, vlan)
        yield 0.05
        self.script.note_gid(side, vlan)

    def second_address(self, side):
        self.script.change_address("add", side, host=100)
        yield
        self.script.change_address("del", side, host=100)

    def device_removal(self, side):
        self.script.do("rxe-del", f"rxe{side}")
        yield
        self.script.add_device(side)

    def vlan_flap(self, side):
        if not self.has_vlan:
            self.script.add_vlan(side)
            yield
        self.script.do(self.pick(["link-del", "exile"]), f"vlan{side}")
        if self.has_vlan:
            yield
            self.script.add_vlan(side)

    def bond_flap(self, side):
        script = self.script
        if script.bonded:
            script.do("master", f"wire{side}")
            yield
            script.enslave(side)
        else:
            script.add_link("bond", side, "bond")
            script.enslave(side)
            yield
            script.do("link-del", f"bond{side}")
            script.do("link-up", f"wire{side}", 1)

    def interface_removal(self, side):
        """The kernel removes the RDMA device by itself, in the background."""
        script = self.script
        if script.bonded:
            script.do("link-del", f"bond{side}")
        script.do(self.pick(["link-del", "exile"]), f"wire{side}")
        yield
        yield 0.5
        script.do("await-removal", f"rxe{side}")
        script.plug(side)
        if self.has_vlan:
            script.add_vlan(side)

    def reboot(self, side):
        self.off.add(side)
        self.script.power_off(side)
        yield
        self.script.power_on(side, new_address=self.chance(0.5))
        if self.has_vlan:
            self.script.add_vlan(side)
        self.off.remove(side)
        self.after(self.about([0.1, 1]), self.reuse_qpns)
        self.after(self.about([3, 10]), self.reuse_qpns)

    def change_network(self, side=None):
        side = self.pick(SIDES) if side is None else side
        if side in self.changing:
            return
        changes = [self.link_flap, self.carrier_flap, self.address_flap,
                   self.address_flap, self.address_flap, self.second_address,
                   self.device_removal, self.interface_removal, self.reboot,
                   self.reboot]
        if self.layers:
            changes += [self.vlan_flap, self.bond_flap]
        change = self.pick(changes)(side)

        def go_on():
            try:
                self.after(next(change) or self.about(LENGTHS), go_on)
            except StopIteration:
                self.changing.remove(side)

        self.changing.add(side)
        go_on()

    def write(self):
        script = self.script
        if self.has_vlan:
            for side in SIDES:
                script.add_vlan(side)
        script.delay(self.pick([0, 0, 0, 0, 0.002, 0.02, 0.2])
                     + script.shift.round_trip)
        weights = {self.connect: 6, self.disconnect: 3, self.kill: 4,
                   self.reuse_qpns: 1, self.outage: 4, self.clump: 1,
                   self.loss: 1.5, self.change_network: 5,
                   self.handles_fail: 0.5, self.memory_pressure: 0.5,
                   self.full_workqueues: 0.7}
        time = 0.05
        for action in [self.connect, *self.random.choices(
                list(weights), list(weights.values()),
                k=self.random.randint(2, 9))]:
            self.after(time, action)
            time += self.about(PAUSES)
        while self.agenda:
            self.now, _, action = heapq.heappop(self.agenda)
            script.at(self.now)
            action()
        # Outages end by themselves, the last of them by now.
        script.at(self.now + 1.5 * max(LENGTHS))
        return script.finish()


def generate(seed, shift, layers=True):
    """Without layers it has no VLANs and bonds, which some kernels lack."""
    return Author(seed, shift, layers).write()
