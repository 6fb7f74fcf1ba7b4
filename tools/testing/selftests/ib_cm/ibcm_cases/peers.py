# SPDX-License-Identifier: GPL-2.0
"""Which peer is sick, and where the time of a connect goes."""

import json

from guests import PATIENCE, expect

from .host import IBCM, has, matches, only
from .pair import CLIENT, SERVER, afresh, cut, mend
from .soft_roce import route_clients

PARTS = "queue", "network", "remote_consumer", "local_consumer"
# A hindrance lasts at least so long after it is seen to be in effect.
HOLD_US = 300000
OWN, OWN_PORT = "203.0.113.1", "/sys/class/infiniband/rxe2/ports/1"


def hold(host):
    host.run(f"sleep {HOLD_US / 1e6}")


def accept_late(host, server):
    """Early copies of the REP could crowd the REQ's out of the history."""
    host.set("early_repeat_ms", 10000)
    server.go_ahead()


def blames(host, filters, part):
    """Check the split of one connect. Only lower bounds hold in any guest."""
    times = only(host.until(f"times {filters}"))
    sums = {name: each["sum_us"] for name, each in times["parts"].items()}
    has(times, count=1)
    expect(f"the parts of {sums}", sum(sums[name] for name in PARTS),
           sums["total"])
    expect(f"{part} has the delay in {sums}", sums[part] >= HOLD_US, True)
    expect("mostly", sums[times["mostly"]], max(sums[name] for name in PARTS))
    expect(f"the percentile of {part} in {times}",
           1 < times["parts"][part]["p50_us"] / sums[part] <= 1.5, True)


def slow_consumer(host):
    """times: a slow consumer is local on its side, and remote on the other"""
    afresh(host)
    route_clients(host)
    server = host.peer(f"-s -w -q 2 {SERVER} 7100")
    host.peer(f"-q 1 {SERVER} 7100")
    server.wait_for("CONNECT_REQUEST")
    host.until("list state mra_req_rcvd")
    hold(host)
    accept_late(host, server)
    blames(host, "dev rxe1", "local_consumer")
    blames(host, f"by peer peer {SERVER}", "remote_consumer")
    matches(host.text("times dev rxe0"),
            r"^tcp/7100 +active +1( +\S+s){4}( +\S+s/\S+s){4} +\w+ \(\d+%\)$")
    has(only(host.json(f"peers local {CLIENT}")), connections=1, failures=0,
        device="rxe0", remote={"ip": SERVER}, held=0)


def lost_request(host):
    """times: a loss is the network's; by peer adds up the services"""
    route_clients(host)
    server = host.peer(f"-s -w -q 4 {SERVER} 7101")
    cut(host, "roce0")
    host.peer(f"-q 3 {SERVER} 7101")
    host.until("list state req_sent")
    hold(host)
    mend(host, "roce0")
    # Without an MRA the split would depend on how fast the server is.
    host.until("list state mra_req_rcvd")
    accept_late(host, server)
    blames(host, "dev rxe0 port 7101", "network")

    services = host.json("times dev rxe0")
    both = only(host.json("times by peer dev rxe0"))
    has(both, count=2, role="active", remote={"ip": SERVER}, parts={
        part: {"sum_us": sum(each["parts"][part]["sum_us"]
                             for each in services)} for part in PARTS})
    expect("percentiles, slowest first",
           [both["parts"]["total"][name] for name in ("p99_us", "p50_us")],
           [each["parts"]["total"]["p50_us"] for each in services])
    expect("a bad grouping", host.attempt(f"{IBCM} times by host"),
           (2, "ibcm: 'host' is no grouping: give service or peer"))


def lossy_peer(host):
    """peers, top and stats name the peer whose link loses"""
    route_clients(host)
    server = host.peer(f"-s -q 9 {SERVER} 7102")
    host.peer(f"-q 8 {SERVER} 7102")
    server.wait_for("ESTABLISHED")
    # Only REQs, which have 0x10 as their attribute, are lost. Soft-RoCE would
    # notice a drop on the way out, and send nothing else.
    host.defer("tc qdisc del dev roce1 clsact")
    host.run("tc qdisc add dev roce1 clsact && tc filter add dev roce1 ingress"
             " protocol ip u32 match u16 0x0010 0xffff at 64 action drop")
    repeated = only(host.json("peers dev rxe0"))["repeated"]
    host.peer(f"-q 5 {SERVER} 7102")
    host.until("list port 7102 state req_sent")
    worst, _ = host.until("peers", lambda found: found[0]["device"] == "rxe0"
                          and found[0]["repeated"] > repeated
                          and found[0]["repeat_percent"] >= 5)
    has(worst, health="lossy", connections=1, remote={"ip": SERVER})
    expect(f"repeats in {worst}", worst["repeated"] >= 4, True)
    matches(host.text("peers"), rf"\APeer .*\n{SERVER} +lossy +rxe0/1 +"
            rf"{CLIENT} +1 +\S+ +\d+ +0 +\d+ +\d+% +0 +\w+\n{CLIENT} ")
    matches(host.text("stats"), rf"^Peer {SERVER} on rxe0/1 is lossy: \d+ rep")

    first, second = map(json.loads, host.text(
        "-j top dev rxe0 count 2 interval 0.05").splitlines())
    before, after = only(first["peers"]), only(second["peers"])
    has(after, recent={"requests": 0, "failures": 0,
                       "repeated": after["repeated"] - before["repeated"]})
    expect("changes at first", "recent" in before, False)
    text = host.text("top count 2 interval 0.05")
    expect(f"frames and escapes in {text}",
           (text.count("  peers: 2, "), "\033" in text), (2, False))


def unreachable_peer(host):
    """peers: a connected peer that has stopped answering"""
    # A peer keeps the time of its next round.
    afresh(host)
    route_clients(host)
    host.set("keepalive_ms", 300)
    server = host.peer(f"-s -q 7 {SERVER} 7103")
    host.peer(f"-q 6 {SERVER} 7103")
    server.wait_for("ESTABLISHED")
    host.until("peers dev rxe0", lambda found: found[0]["checked"] == "both")
    # The server's own probes would show that it is there.
    cut(host, "roce0", "roce1")
    has(only(host.until("peers dev rxe0", lambda found:
                        found[0]["liveness"] == "unreachable")),
        health="unreachable", connections=1)
    matches(host.text("stats dev rxe0"),
            rf"^Peer {SERVER} on rxe0/1 is unreachable\.$")


def give_address(host, interface):
    host.run(f"""ip address replace {OWN}/24 dev {interface} &&
        wait_for {PATIENCE} grep -rqs :ffff: {OWN_PORT}/gids""")


def take_address(host, interface):
    host.run(f"""ip address flush dev {interface} scope global &&
        wait_for {PATIENCE} sh -c '! grep -rqs :ffff: {OWN_PORT}/gids'""")


def add_own_device(host, interface):
    """It has rounds of 100 ms, and is its own peer."""
    host.defer("rdma link del rxe2")
    host.run(f"rxe_add rxe2 {interface} {OWN}")
    give_address(host, interface)
    host.set("keepalive_ms", 100)


def connect_to_self(host, port):
    server = host.peer(f"-s -q {2 * port} {OWN} {port}")
    host.peer(f"-q {2 * port + 1} {OWN} {port}")
    server.wait_for("ESTABLISHED")


def await_liveness(host, wanted):
    host.until("peers dev rxe2", lambda found:
               only(found)["liveness"] == wanted)


def sends_no_probes(host):
    await_liveness(host, "unprobed")
    sent = f"cat {OWN_PORT}/hw_counters/sent_pkts"
    expect("counts over ten rounds",
           len(set(host.run(f"sleep .1; {sent}; sleep 1; {sent}").split())), 1)


def address_returns(host):
    """peers: probes end with an address, and go on once it is used again"""
    afresh(host)
    host.defer("ip link del lone")
    host.run("modprobe dummy numdummies=0 && ip link add lone type dummy")
    add_own_device(host, "lone")
    connect_to_self(host, 7104)
    await_liveness(host, "alive")
    take_address(host, "lone")
    await_liveness(host, "unprobed")
    give_address(host, "lone")
    connect_to_self(host, 7105)
    # These newer ones are closed, but their programs keep them.
    server = host.peer(f"-s -l -q 100 {OWN} 7108")
    host.peer(f"-l -n 6 -q 200 {OWN} 7108")
    host.until("list service 7108 state established",
               lambda found: len(found) == 12)
    host.text("close service 7108")
    server.wait_for("DISCONNECTED")
    await_liveness(host, "alive")


def add_bond(host, mode):
    host.defer(f"ip link del {mode}; ip link del slave")
    host.run(f"""modprobe dummy numdummies=0 && modprobe bonding max_bonds=0 &&
        ip link add {mode} type bond mode balance-{mode} miimon 100 &&
        ip link add slave type dummy && ip link set slave master {mode}""")
    add_own_device(host, mode)


def alb_bond(host):
    """peers: a balance-alb bond sends no probes, unless silence is to close"""
    afresh(host)
    add_bond(host, "alb")
    connect_to_self(host, 7106)
    sends_no_probes(host)
    take_address(host, "alb")
    give_address(host, "alb")
    connect_to_self(host, 7107)
    sends_no_probes(host)
    host.set("keepalive_timeout_ms", 600000)
    await_liveness(host, "alive")
    host.until("peers dev rxe2", lambda found:
               only(found)["checked"] == "both")


def bond_is_down(host):
    """peers: a balance-tlb bond is probed, and takes a DREQ while down"""
    afresh(host)
    add_bond(host, "tlb")
    connect_to_self(host, 7109)
    connect_to_self(host, 7110)
    await_liveness(host, "alive")
    # The bond frees the table from which it chooses a member.
    host.run("ip link set tlb down")
    await_liveness(host, "unreachable")
    host.text("close service 7109")
    host.run("ip link set tlb up")
    await_liveness(host, "alive")
    expect("the ends that were not closed",
           len(host.json("list service 7110 state established")), 2)


CASES = [slow_consumer, lost_request, lossy_peer, unreachable_peer,
         address_returns, alb_bond, bond_is_down]
