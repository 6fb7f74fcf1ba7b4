# SPDX-License-Identifier: GPL-2.0
"""Writing a scenario for the player. Times are in seconds."""

from dataclasses import dataclass

SIDES = 0, 1
KINDS = "req", "mra", "rej", "rep", "rtu", "dreq", "drep"
NEVER = -1e-6
# The devices are ready by then.
START = 1
# Longer than any of rdma_cm's requests is repeated to a silent peer
DEADLINE = 110
COUNTS = "failed_sends", "qp_errors", "handles_on_deleted_gids", "sprung"


@dataclass(frozen=True)
class Shift:
    """How a replay differs from the first run."""
    luck: int = 0
    stretch: float = 1      # of all times
    creep: float = 0        # added between any two moments
    round_trip: float = 0   # added to a generated scenario's
    probe_delay: int = 0    # ARP's, if not the usual 5 s


@dataclass(frozen=True)
class Step:
    words: tuple[str, ...]
    due: float | None       # None if it follows a wait of unknown length
    label: str

    def __str__(self):
        return " ".join(self.words)


def microseconds(seconds):
    return round(seconds * 1e6)


def address(side, host=0, vlan=0):
    return f"10.{vlan}.{128 * side + host // 250}.{host % 250 + 1}"


class Script:
    """Two hosts, side 0 and side 1, with fresh devices on one cable."""

    def __init__(self, shift, controls=None, bonded=False, seed=0):
        self.shift = shift
        self.controls = controls or {}
        self.bonded = bonded
        self.steps = []
        self.round_trip = 2e-6 * self.controls.get("jitter_us", 0)
        self.sides = {}     # of each job
        self.servers = {}   # of each client
        self.alive = []
        self.hosts = [0, 0]
        self._due = None
        self._moments = 0
        self.do("set", "reset", seed * 16 + shift.luck)
        for name, value in self.controls.items():
            self.set(name, value)
        for side in SIDES:
            self.plug(side)
        self.at(0)

    def do(self, *words, label=""):
        self.steps.append(Step(tuple(map(str, words)), self._due, label))

    def text(self):
        return "".join(f"{step}\n" for step in self.steps)

    def at(self, time):
        self._moments += 1
        self._due = (START + time * self.shift.stretch
                     + self._moments * self.shift.creep)
        self.do("at", microseconds(self._due))

    def sleep(self, time):
        self._due = None
        self.do("sleep", microseconds(time * self.shift.stretch))

    def wait(self, job, what, count=1, patience=DEADLINE):
        self._due = None
        self.do("await", job, what, count, microseconds(patience))

    def set(self, control, value, sides=SIDES):
        for side in sides:
            self.do("set", f"{side}/{control}", value)

    def get(self, control, label=""):
        for side in SIDES:
            self.do("get", f"{side}/{control}", label=label or control)

    def milliseconds(self, time):
        return max(1, round(time * self.shift.stretch * 1000))

    def cut(self, time, sides=SIDES):
        """Lose all that these sides send."""
        self.set("cut_ms", self.milliseconds(time), sides)

    def cut_at(self, side, kind, time, sides=SIDES, within=1):
        """The same, from the moment that side first sends such a message."""
        self.set("trap_kind", KINDS.index(kind), [side])
        self.set("trap_sides", sum(1 << each for each in sides), [side])
        self.set("trap_ms", self.milliseconds(time), [side])
        self.set("arm_ms", self.milliseconds(within), [side])

    def delay(self, round_trip):
        self.round_trip += round_trip
        self.set("delay_us", microseconds(round_trip / 2))

    def interface(self, side, vlan=0):
        return f"{'vlan' if vlan else 'bond' if self.bonded else 'wire'}{side}"

    def address(self, side, vlan=0):
        return address(side, self.hosts[side], vlan)

    def change_address(self, how, side, vlan=0, host=None):
        own = address(side, self.hosts[side] if host is None else host, vlan)
        self.do(f"addr-{how}", self.interface(side, vlan), own)

    def note_gid(self, side, vlan=0):
        """The kernel adds a GID in the background, so let it do that first."""
        self.do("gid", f"rxe{side}", self.address(side, vlan), label="gid")

    def enslave(self, side):
        self.do("link-up", f"wire{side}", 0)
        self.do("master", f"wire{side}", f"bond{side}")

    def add_link(self, name, side, kind):
        self.do("link-add", f"{name}{side}", kind,
                f"02:00:00:00:00:0{side + 1}")

    def add_device(self, side):
        self.do("rxe-add", f"rxe{side}", self.interface(side))

    def add_vlan(self, side):
        self.do("vlan-add", f"vlan{side}", self.interface(side), 7)
        self.do("link-up", f"vlan{side}", 1)
        self.change_address("add", side, vlan=1)

    def plug(self, side):
        self.add_link("wire", side, "cmwire")
        if self.bonded:
            self.add_link("bond", side, "bond")
            self.enslave(side)
        self.do("link-up", self.interface(side), 1)
        if self.shift.probe_delay:
            self.do("probe-delay", self.interface(side),
                    self.shift.probe_delay)
        self.change_address("add", side)
        self.add_device(side)

    def unplug(self, side):
        self.do("rxe-del", f"rxe{side}")
        if self.bonded:
            self.do("link-del", f"bond{side}")
        self.do("link-del", f"wire{side}")

    def _start(self, side, words, options):
        name = words[1]
        # Jobs do not share QPNs unless they are told to.
        options.setdefault("qpn", (len(self.sides) + 1) << 17)
        self.sides[name] = side
        self.alive.append(name)
        self.do(*words, *(f"{key}_us={microseconds(value)}"
                          if key in ("answer", "close", "poll")
                          else f"{key}={int(value)}"
                          for key, value in options.items()))

    def port(self, server):
        return 7000 + list(self.sides).index(server)

    def server(self, name, side=1, **options):
        options.setdefault("port", 7000 + len(self.sides))
        self._start(side, ["server", name], options)

    def client(self, name, server, side=0, vlan=0, source=None, **options):
        """With no server, it calls a port where nobody listens."""
        self.servers[name] = server
        options.setdefault("port", self.port(server) if server else 6999)
        self._start(side, ["client", name, source or self.address(side, vlan),
                           self.address(1 - side, vlan)], options)

    def connect(self, name, server, count=1, patience=DEADLINE, **options):
        self.client(name, server, count=count, **options)
        self.wait(name, "answered", count, patience)

    def kill(self, job, wait=True):
        self.alive.remove(job)
        self.do("kill", job)
        if wait:
            self.wait(job, "exited")

    def power_off(self, side):
        """Nothing more is heard from that side until power_on()."""
        self.set("cut_ms", 1000 * 1000, [side])
        for job in [job for job in self.alive if self.sides[job] == side]:
            self.kill(job, wait=False)
        self.unplug(side)

    def power_on(self, side, new_address=False):
        self.hosts[side] += new_address
        self.set("cut_ms", 0, [side])
        self.plug(side)

    def finish(self, settle=DEADLINE):
        """Let things settle, try both ports, and see what is still held."""
        self._due = None
        self.do("sleep", microseconds(settle))
        for control in "loss_percent", "eagain_percent":
            self.set(control, 0)
        for side in SIDES:
            self.server(f"last-server{side}", side)
            self.connect(f"last-client{1 - side}", f"last-server{side}",
                         side=1 - side, patience=10)
        self.do("sleep", microseconds(1 + self.round_trip))
        self.do("sleep", 0, label="end")
        for control in COUNTS:
            self.get(control)
        for job in reversed(list(self.sides)):
            if job in self.alive:
                self.kill(job, wait=False)
            self.wait(job, "exited")
        self.do("sleep", microseconds(settle))
        self.get("handles")
        for side in SIDES:
            self.unplug(side)
        self.get("handles_at_removal")
        return self
