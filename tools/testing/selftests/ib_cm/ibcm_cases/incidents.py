# SPDX-License-Identifier: GPL-2.0
"""The incidents of troubleshoot.md. These need soft_roce's devices."""

import json

from guests import PATIENCE, PEER, expect

from .host import IBCM, NOBODY, PARAMETERS, has, in_cgroup, matches, only
from .soft_roce import (SERVER, connect, lose_all_from_the_client,
                        route_clients)


def set_up(host):
    """ib_cm is loaded anew, with nothing on record"""
    host.run("unload ib_cm && cm_load && "
             f"echo 10000 >{PARAMETERS}/early_repeat_ms")


def leaking_process(host):
    """incident: a process that leaks connections"""
    route_clients(host)
    # With these options it never answers a disconnect.
    server = host.peer(f"-s -d -q 10 {SERVER} 7200")
    for count in 1, 2:
        client = host.peer(f"-q {count} {SERVER} 7200")
        server.wait_for("ESTABLISHED", count)
        host.stop(client)
    server.wait_for("DISCONNECTED", 2)

    count, owner = host.text("list | awk 'NR > 1 { print $10 }' | sort | "
                             "uniq -c | sort -rn").split()[:2]
    expect("the worst", (count, owner), ("3", f"peer/{server.pid}"))
    expect("its rows", sorted((row["State"], row["Waiting for"])
                              for row in host.rows(f"list owner {owner}")),
           [("DREQ_RCVD", "our consumer")] * 2 + [("LISTEN", "-")])


def slow_consumer(host):
    """incident: a consumer that is slow to accept, on a clean link"""
    route_clients(host)
    host.set("early_repeat_ms", 500)
    server = host.peer(f"-s -w -q 20 {SERVER} 7201")
    host.peer(f"-q 21 {SERVER} 7201")
    host.until("list port 7201 state mra_req_rcvd")
    # It must take longer than all else together, even in a guest that stalls.
    host.run("sleep 2")
    server.go_ahead()
    server.wait_for("ESTABLISHED")

    text = host.text(f"show {only(host.rows('list qpn 21'))['Id']}")
    matches(text, r"\|-+ REQ -+>\| the peer's consumer was slow$")
    matches(text, r"^Connecting took .*\nThe peer's consumer was slow\.\Z")


def lossy_peer(host):
    """incident: a peer to which messages are lost"""
    route_clients(host)
    server = host.peer(f"-s -q 100 {SERVER} 7202")
    lose_all_from_the_client(host)
    host.run(f"cmtime -s {SERVER} -p 7202 -c 8 -t 60000 &>/dev/null & "
             "echo $! >/tmp/cmtime")
    host.defer("kill -KILL $(</tmp/cmtime) 2>/dev/null; true")
    host.until("list state req_sent", lambda ids: len(ids) == 8)
    host.run("tc qdisc replace dev roce0 root noqueue")
    server.wait_for("ESTABLISHED", 8)

    has(host.rows("peers")[0], Peer=SERVER, Device="rxe0/1", Health="lossy")
    matches(host.text("why"), f"^Peer {SERVER} on rxe0/1 is lossy")


def add_pod(host):
    """Make a namespace on rxe0, with a neighbour that is not there."""
    # Most kernels' Soft-RoCE routes in the host's namespace, by the index of
    # the interface. So the host gets a twin with that index and address.
    host.defer("ip netns del pod; ip link del twin")
    host.run(f"""modprobe macvlan && modprobe dummy numdummies=0 &&
        ip netns add pod && ip -batch - <<<"
            link add eth0 index 77 link roce0 type macvlan
            link set eth0 netns pod
            link add twin index 77 up type dummy
            addr add 198.51.100.1/24 dev twin" && ip -n pod -batch - <<<"
            link set eth0 up
            addr add 198.51.100.1/24 dev eth0
            neigh add 198.51.100.2 lladdr 02:00:00:00:00:02 dev eth0" &&
        wait_for {PATIENCE} grep -rqs :c633:6401 \
            /sys/class/infiniband/rxe0/ports/1/gids""")


def failing_container(host):
    """incident: a container's connects fail, and it sees only its own"""
    route_clients(host)
    connect(host, 7203, "-q 41", "-q 42")
    add_pod(host)
    host.set("connect_timeout_ms", 200)
    pod = "nsenter --net=/run/netns/pod"
    program = f"{in_cgroup(host, '/pod')} {pod} {PEER}"
    server = host.peer("-s 198.51.100.1 7204", program)
    client = host.peer("-q 43 198.51.100.2 7204", program)
    client.wait_for("UNREACHABLE")
    host.stop(client)

    failure = "REQ to 198.51.100.2 for TCP port 7204 .*\n.*\n +cause \\w+  " \
        f"owner peer/{client.pid}  netns pod"
    matches(host.text("why netns pod"), f"{failure}  cgroup /pod$")
    matches(host.run(f"{pod} {NOBODY} {IBCM} why"), rf"\A.*{failure}\n.*\Z")

    def seen(prefix, command):
        return json.loads(host.run(f"{prefix} {IBCM} -j {command}"))

    has(only(seen(f"{pod} {NOBODY}", "list")), pid=server.pid, cgroup=None,
        local={"ip": "198.51.100.1", "id": None})
    has(only(seen(pod, "list")), pid=server.pid, cgroup=None)
    expect("the host's users see", seen(NOBODY, "why port 7204"), [])
    expect("ports and ids", {
        (each["service_port"], each["local"].get("id"),
         each["remote"].get("id")) for each in seen(NOBODY, "list")
        if each["service_port"] >= 7203}, {(7203, None, None)})
    for command in (f"{pod} {IBCM} stats", f"{NOBODY} {IBCM} list id 0",
                    f"{NOBODY} {IBCM} list netns pod"):
        status, output = host.attempt(command)
        expect(f"status of {command}", status, 1)
        matches(output, r"\Aibcm: this needs CAP_NET_ADMIN")


def rebooted_peer(host):
    """incident: a peer that has rebooted"""
    # A peer that is known has its next round of probes set already.
    set_up(host)
    route_clients(host)
    host.set("keepalive_ms", 300)
    server, client = connect(host, 7205, "-q 51", "-q 52")
    # Its DREQ is lost, and all that it knew goes with its device.
    host.defer("tc qdisc replace dev roce1 root noqueue")
    host.run("tc qdisc replace dev roce1 root netem loss 100%")
    host.stop(server)
    host.run("rdma link del rxe1 && tc qdisc replace dev roce1 root noqueue "
             "&& rdma link add rxe1 type rxe netdev roce1")
    client.wait_for("DISCONNECTED")

    matches(host.text("why since 10m"),
            f"Connection with {SERVER} for TCP port 7205 closed: the peer no "
            f"longer has it\n +The peer has rebooted.*\n +cause forgotten  "
            f"owner peer/{client.pid} ")


CASES = [set_up, leaking_process, lossy_peer, slow_consumer,
         failing_container, rebooted_peer]
