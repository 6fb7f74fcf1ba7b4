# SPDX-License-Identifier: GPL-2.0
"""Two guests on a cable: the CM under test against stock, in both roles.

Usage: interop.py KERNEL CM

Nothing here depends on how soon a message is repeated. "Ours" has its default
settings unless a case says otherwise.
"""

import itertools
import string
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import sandboxes
from guests import (ADDRESSES, IBCM, LIB, PATIENCE, Peer, expect, set_up,
                    wait_until_checked)
from ktap import run_cases, run_suite
from vm import kernels
from vm.cable import Cable
from vm.host import Failure
from vm.qemu import Guest, Machine


def filler(name: str, size: int) -> str:
    return (name + string.ascii_letters * 4)[:size]


# As much private data as rdma_cm allows in each message.
REQ, REP, REJ = filler("req", 56), filler("rep", 196), filler("rej", 148)
SIDR_REQ, SIDR_REP = filler("sidr_req", 180), filler("sidr_rep", 136)


@dataclass(frozen=True)
class Role:
    options: str                # for the peer program
    events: tuple[str, ...]     # all that it must print


@dataclass(frozen=True)
class Case:
    name: str
    client: Role
    server: Role | None
    # Each message that gets through, less repeats: > from the client, < to it.
    wire: str
    lost: str = ""
    repeated: str = ""

    def losing(self, kind: str, repeated: str) -> "Case":
        return replace(self, name=f"a lost {kind}", lost=kind,
                       repeated=repeated)


CLOSE = "verified", "DISCONNECTED", "TIMEWAIT_EXIT"
CONNECTS = f"ESTABLISHED data={REP}", *CLOSE
ACCEPTS = f"CONNECT_REQUEST data={REQ}", "ESTABLISHED", *CLOSE

CONNECT = Case("connect, and the client disconnects",
               Role(f"-d -p {REQ}", CONNECTS), Role(f"-p {REP}", ACCEPTS),
               ">REQ <REP >RTU >DREQ <DREP")
REJECT = Case("reject by the consumer",
              Role(f"-p {REQ}", (f"REJECTED status=28 data={REJ}",)),
              Role(f"-r -p {REJ}", (f"CONNECT_REQUEST data={REQ}",)),
              ">REQ <REJ")
SIDR = Case("SIDR",
            Role(f"-u -p {SIDR_REQ}", (f"ESTABLISHED data={SIDR_REP}",)),
            Role(f"-u -p {SIDR_REP}",
                 (f"CONNECT_REQUEST data={SIDR_REQ}", "verified")),
            ">SIDR_REQ <SIDR_REP")
CASES = [
    CONNECT,
    Case("connect, and the server disconnects",
         Role(f"-p {REQ}", CONNECTS), Role(f"-d -p {REP}", ACCEPTS),
         ">REQ <REP >RTU <DREQ >DREP"),
    REJECT,
    Case("reject for want of a listener",
         Role("", ("REJECTED status=8",)), None, REJECT.wire),
    SIDR,
    Case("SIDR rejected by the consumer",
         Role("-u", (f"UNREACHABLE status=2 data={SIDR_REP}",)),
         Role(f"-u -r -p {SIDR_REP}", ("CONNECT_REQUEST",)), SIDR.wire),
    Case("SIDR without a listener",
         Role("-u", ("UNREACHABLE status=1",)), None, SIDR.wire),
    Case("a slow accept draws an MRA",
         CONNECT.client, Role(f"-w -p {REP}", ACCEPTS),
         ">REQ <MRA <REP >RTU >DREQ <DREP", repeated="REQ"),
    CONNECT.losing("REQ", repeated="REQ"),
    CONNECT.losing("REP", repeated="REP"),
    CONNECT.losing("RTU", repeated="REP"),
    CONNECT.losing("DREQ", repeated="DREQ"),
    CONNECT.losing("DREP", repeated="DREQ"),
    REJECT.losing("REJ", repeated="REQ"),
    SIDR.losing("SIDR_REQ", repeated="SIDR_REQ"),
    SIDR.losing("SIDR_REP", repeated="SIDR_REQ"),
]


class Trial:
    """A case in one direction, on a port of its own."""

    def __init__(self, case: Case, cable: Cable, guests: list[Guest],
                 client_end: int, port: int) -> None:
        self.case = case
        self.cable = cable
        self.client_end = client_end
        self.port = port
        self.server_guest = guests[1 - client_end]
        where = f"{ADDRESSES[1 - client_end]} {port}"

        if case.lost:
            cable.lose(port, case.lost)
        self.server = None
        if case.server:
            self.server = Peer(self.server_guest, f"/tmp/server-{port}",
                               f"-s {case.server.options} {where}")
            self.server.wait_for("listening")
        self.client = Peer(guests[client_end], f"/tmp/client-{port}",
                           f"{case.client.options} {where}")

    def wire(self) -> list[str]:
        return [("lost" if message.lost else "")
                + (">" if message.sender == self.client_end else "<")
                + message.kind for message in self.cable.messages(self.port)]

    def finish(self) -> None:
        case = self.case
        try:
            if self.server and "MRA" in case.wire:
                self.cable.wait_for(self.port, "MRA", PATIENCE)
                self.server.go_ahead()
            self.client.wait_for(case.client.events[-1])
            if self.server and case.server:
                self.server.wait_for(case.server.events[-1])
        finally:
            client_events = self.client.stop()
            server_events = self.server.stop() if self.server else []
        try:
            expect("client", client_events, list(case.client.events))
            self.check_server(server_events)
            self.check_wire()
        except Failure as failure:
            raise Failure(f"{failure}\nserver: {server_events}\n"
                          f"cable: {' '.join(self.wire())}") from None

    def check_server(self, events: list[str]) -> None:
        if not self.case.server:
            return
        # Stock forgets a request that it has answered for good, so a repeat
        # raises the event again.
        if self.server_guest.machine.cm == "stock" and self.case.lost \
                and "RTU" not in self.case.wire:
            events = list(dict.fromkeys(events))
        expect("server", events, ["listening", *self.case.server.events])

    def check_wire(self) -> None:
        case = self.case
        messages = self.cable.messages(self.port)
        expect("lost", [each.kind for each in messages if each.lost],
               case.lost.split())
        # On a busy host any answer may be slow enough to draw a query or MRA.
        passed = [each for each in self.wire() if not each.startswith("lost")
                  and (each[1:] != "MRA" or each in case.wire)
                  and not each.endswith("query")]
        expect("messages", " ".join(dict.fromkeys(passed)), case.wire)
        # A query stands for the REQ, and an RTU may have gone twice at once.
        kinds = [each.kind.replace("query", "REQ") for each in messages]
        if case.repeated and max(map(kinds.count,
                                     (case.repeated, case.lost))) < 2:
            raise Failure(f"the {case.repeated} was not repeated")


class Scene:
    """Clients of ours and a stock server, on a port of their own."""

    def __init__(self, cable: Cable, guests: list[Guest], port: int) -> None:
        self.cable = cable
        self.ours, self.stock = guests
        self.port = port
        self.peers: list[Peer] = []

    def start(self, guest: Guest, options: str,
              address: str = ADDRESSES[1]) -> Peer:
        self.peers.append(Peer(guest, f"/tmp/{self.port}-{len(self.peers)}",
                               f"{options} {address} {self.port}"))
        return self.peers[-1]

    def server(self, options: str) -> Peer:
        server = self.start(self.stock, f"-s {options}")
        server.wait_for("listening")
        return server

    def client(self, options: str) -> Peer:
        return self.start(self.ours, options)

    def wire(self) -> list[str]:
        return [("lost " if each.lost else "") + each.kind
                for each in self.cable.messages(self.port)]

    def wait_for(self, kind: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while kind not in self.wire():
            if time.monotonic() > deadline:
                raise Failure(f"no {kind} among {self.wire()}")
            time.sleep(0.01)

    def stop(self, peer: Peer) -> list[str]:
        self.peers.remove(peer)
        return peer.stop()

    def expect_events(self, peer: Peer, *events: str) -> None:
        """Wait for the last of them, and end the program.

        When a timewait ends is of no interest here.
        """
        peer.wait_for(events[-1], events.count(events[-1]))
        expect(f"events, with {self.wire()} on the cable",
               [each for each in self.stop(peer)
                if each not in ("listening", "TIMEWAIT_EXIT")], list(events))

    @contextmanager
    def settings(self, **values: int) -> Iterator[None]:
        with ExitStack() as stack:
            for name, value in values.items():
                file = f"/sys/module/ib_cm/parameters/{name}"
                old = self.ours.run(f"cat {file}; echo {value} >{file}")
                stack.callback(self.ours.run, f"echo {old} >{file}")
            yield

    def play(self, story: Callable[["Scene"], None]) -> None:
        try:
            story(self)
        finally:
            for peer in self.peers:
                peer.stop()


CALLED = "CONNECT_RESPONSE"
REFUSED = "REJECTED status=28"
SERVED = "CONNECT_REQUEST", "ESTABLISHED"
# Makes a REQ with a closing's QPN ask again for as long as a busy host needs.
UNHURRIED_MS = 10000
PREFIX6 = "2001:db8::"


def call_until_queried(scene: Scene, server: Peer) -> Peer:
    """The interval outlasts our patience, so only a query draws an MRA."""
    client = scene.client("-l -q 100")
    scene.wait_for("MRA")
    expect("messages", list(dict.fromkeys(scene.wire())),
           ["REQ", "query", "MRA"])
    server.go_ahead()
    return client


def slow_listener(scene: Scene) -> None:
    """a slow listener hears once of a REQ that it is queried about"""
    server = scene.server("-w -q 200")
    scene.expect_events(call_until_queried(scene, server), CALLED)
    scene.expect_events(server, *SERVED, "DISCONNECTED")


def slow_rejection(scene: Scene) -> None:
    """a listener that rejects slowly hears once of a REQ"""
    server = scene.server("-w -r")
    client = call_until_queried(scene, server)
    client.wait_for(REFUSED)
    # A copy that followed the REJ would reach the server before this one.
    second = scene.client("-q 101 -p second")
    server.wait_for("CONNECT_REQUEST", 2)
    server.go_ahead()
    scene.expect_events(second, REFUSED)
    scene.expect_events(client, REFUSED)
    scene.expect_events(server, "CONNECT_REQUEST",
                        "CONNECT_REQUEST data=second")


def prompt_rejection(scene: Scene) -> None:
    """a listener that rejects at once hears once of each REQ"""
    server = scene.server("-r")
    clients = [scene.client(f"-l -q {110 + each}") for each in range(3)]
    for client in clients:
        client.wait_for(REFUSED)
    # This takes an early repeat, and so outlasts those of the others.
    scene.cable.lose(scene.port, "REQ")
    for client in [scene.client("-l -q 119"), *clients]:
        scene.expect_events(client, REFUSED)
    scene.expect_events(server, *["CONNECT_REQUEST"] * 4)


def expect_reconnect(scene: Scene, server: Peer, client: Peer,
                     *events: str) -> None:
    server.wait_for("ESTABLISHED", 2)
    scene.expect_events(client, *events)
    scene.expect_events(server, *(*SERVED, "DISCONNECTED") * 2)


def reuse(scene: Scene, qpn: int) -> None:
    server = scene.server(f"-q {qpn + 100}")
    with scene.settings(early_repeat_ms=UNHURRIED_MS):
        client = scene.client(f"-a -q {qpn}")
        server.wait_for("ESTABLISHED")
        client.go_ahead()
        expect_reconnect(scene, server, client, CALLED, CALLED)


def reused_qpn(scene: Scene) -> None:
    """a QPN is reused right after destroy"""
    reuse(scene, 120)


def reused_qpn_and_lost_dreq(scene: Scene) -> None:
    """a QPN is reused right after destroy, and the DREQ is lost"""
    scene.cable.lose(scene.port, "DREQ")
    reuse(scene, 130)
    expect("losses", scene.wire().count("lost DREQ"), 1)


def lost_req(scene: Scene) -> None:
    """a lost REQ is repeated once stock has refused a query"""
    server = scene.server("-q 230")
    scene.cable.lose(scene.port, "REQ")
    scene.expect_events(scene.client("-l -q 135"), CALLED)
    scene.expect_events(server, *SERVED, "DISCONNECTED")
    expect("messages", list(dict.fromkeys(scene.wire()))[:4],
           ["lost REQ", "query", "refused query", "REQ"])


def fence(scene: Scene) -> None:
    """a fence is answered, and no consumer hears of it"""
    server = scene.server("-q 240")
    earlier = len(scene.cable.messages(None))
    with scene.settings(window=1):
        client = scene.client("-q 140")
        server.wait_for("ESTABLISHED")
    scene.cable.wait_for(None, "answered fence", PATIENCE, earlier)
    scene.expect_events(client, CALLED)
    scene.expect_events(server, *SERVED, "DISCONNECTED")


def killed_process(scene: Scene) -> None:
    """a killed process's connection is closed though its DREQ is lost"""
    server, client = scene.server(""), scene.client("")
    server.wait_for("verified")
    scene.cable.lose(scene.port, "DREQ")
    scene.expect_events(client, "ESTABLISHED", "verified")
    scene.expect_events(server, *SERVED, "verified", "DISCONNECTED")
    expect("losses", scene.wire().count("lost DREQ"), 1)


def ping(scene: Scene) -> None:
    """ping is answered, and fails once the cable is cut"""
    command = f"{IBCM} ping -c 1 {ADDRESSES[1]}"
    scene.ours.run(f"wait_for {PATIENCE} {command}")
    scene.cable.cut(1)
    status = scene.ours.stream(f"{command} -W 0.1", lambda line: None)
    scene.cable.cut()
    expect("status", status, 1)


def closing(scene: Scene) -> None:
    """ibcm close gives both consumers an ordinary disconnect"""
    server, client = scene.server(""), scene.client("")
    server.wait_for("verified")
    scene.ours.run(f"{IBCM} close port {scene.port}")
    scene.expect_events(client, "ESTABLISHED", "verified", "DISCONNECTED")
    scene.expect_events(server, *SERVED, "verified", "DISCONNECTED")


def forgetting(scene: Scene) -> None:
    """connections that stock has forgotten go, and a live one stays"""
    with scene.settings(keepalive_ms=1000):
        lasting = scene.server("-q 260"), scene.client("-q 160")
        scene.port += 100
        server, client = scene.server("-q 270"), scene.client("-n 3 -q 170")
        server.wait_for("ESTABLISHED", 3)
        wait_until_checked(scene.ours, "active")
        for _ in range(3):
            scene.cable.lose(scene.port, "DREQ")
        scene.stop(server)
        scene.expect_events(client, *[CALLED] * 3, *["DISCONNECTED"] * 3)
    expect("losses", scene.wire().count("lost DREQ"), 3)
    scene.expect_events(lasting[1], CALLED)
    scene.expect_events(lasting[0], *SERVED, "DISCONNECTED")


def call_ours(scene: Scene, address: str, qpn: int) -> tuple[Peer, Peer]:
    server = scene.start(scene.ours, f"-s -q {qpn + 100}", address)
    server.wait_for("listening")
    client = scene.start(scene.stock, f"-q {qpn}", address)
    server.wait_for("ESTABLISHED")
    return server, client


def failed_lookups(guest: Guest) -> list[str]:
    """Return the counts for IPv4 and IPv6. The guest has one CPU."""
    return guest.run("awk 'FNR == 2 { print $7 }' "
                     "/proc/net/stat/{arp,ndisc}_cache").split()


def one_way_outage(scene: Scene) -> None:
    """probes in a one-way outage raise no event at stock's rdma_cm"""
    for end, guest in enumerate((scene.ours, scene.stock), 1):
        guest.run(f"ip addr add {PREFIX6}{end}/64 dev eth0 nodad && "
                  f"wait_for {PATIENCE} grep -rqs ^{PREFIX6[:4]} "
                  "/sys/class/infiniband/rxe0/ports/1/gids")
    addresses = ADDRESSES[0], f"{PREFIX6}1"
    with scene.settings(keepalive_ms=500):
        pairs = [call_ours(scene, address, qpn)
                 for qpn, address in enumerate(addresses, 180)]
        scene.cable.cut(0, 1)
        try:
            scene.stock.run(
                "echo 1 | tee /proc/sys/net/*/neigh/eth0/delay_first* && "
                "gone() { ip neigh flush dev eth0; ! ip neigh | grep .; } && "
                f"wait_for {PATIENCE} gone")
            scene.cable.cut(1)
            before = failed_lookups(scene.stock)
            deadline = time.monotonic() + PATIENCE
            while any(map(str.__eq__, before, failed_lookups(scene.stock))):
                expect("in time", time.monotonic() < deadline, True)
                time.sleep(0.2)
        finally:
            scene.cable.cut()
    for server, client in pairs:
        scene.stop(server)
        scene.expect_events(client, CALLED, "DISCONNECTED")


def unloading(scene: Scene) -> None:
    """unloading the module sends a last DREQ"""
    server = scene.server("-q 250")
    # Nothing else will repeat it within our patience.
    scene.ours.run("echo 0 >/sys/module/ib_cm/parameters/early_repeats")
    client = scene.client("-l -q 150")
    server.wait_for("ESTABLISHED")
    scene.cable.lose(scene.port, "DREQ")
    scene.expect_events(client, CALLED)
    scene.ours.run(f"{LIB}; unload ib_cm")
    scene.expect_events(server, *SERVED, "DISCONNECTED")
    expect("losses", scene.wire().count("lost DREQ"), 1)


STORIES = [slow_listener, slow_rejection, prompt_rejection, killed_process,
           reused_qpn, reused_qpn_and_lost_dreq, lost_req, fence, ping,
           closing, forgetting, one_way_outage]


def checks(cable: Cable, guests: list[Guest]
           ) -> Iterator[tuple[str, Callable[[], object]]]:
    names = [guest.machine.cm for guest in guests]
    ports = itertools.count(7000)
    for guest, address, name in zip(guests, ADDRESSES, names):
        yield f"{address} runs {name} ib_cm", partial(set_up, guest, address)
    for case in CASES:
        # Both directions at once: most of the time goes in waiting.
        trials = [Trial(case, cable, guests, end, next(ports))
                  for end in (0, 1)]
        for end, trial in enumerate(trials):
            yield (f"{names[end]} to {names[1 - end]}: {case.name}",
                   trial.finish)
    for story in STORIES if names[0] == "ours" else ():
        yield (f"ours to stock: {story.__doc__}",
               partial(Scene(cable, guests, next(ports)).play, story))
    yield ("every message but the probes belongs to a connection",
           lambda: expect("strays",
                          {each.kind for each in cable.messages(None)
                           if not each.kind.startswith("check")},
                          {"fence", "answered fence"} if names[0] == "ours"
                          else set()))
    yield "the proxy starts", partial(sandboxes.start_proxy, guests)
    for program in sandboxes.PROGRAMS:
        for end, role in enumerate(["server", "client"]):
            yield (f"a sandbox is the {role}: {program.name}",
                   partial(sandboxes.meet, guests, program, end))
    if names[0] == "ours":
        yield (f"ours to stock: {unloading.__doc__}",
               partial(Scene(cable, guests, next(ports)).play, unloading))
    for guest, address in zip(guests, ADDRESSES):
        yield (f"{address} unloads ib_cm, with a clean log",
               partial(guest.run, f"{LIB}; unloads_cleanly"))


def main(kernel_name: str, cm: str) -> int:
    kernel = kernels.get(kernel_name)
    with ExitStack() as stack:
        cable = stack.enter_context(Cable())
        guests = [stack.enter_context(
            Guest(Machine(kernel, name, cpus=1, memory_mib=512), plug))
            for name, plug in zip((cm, "stock"), cable.plugs)]
        return run_cases(checks(cable, guests))


if __name__ == "__main__":
    run_suite(main, __doc__)
