# SPDX-License-Identifier: GPL-2.0
"""Whose a connection is, and the filters. These need soft_roce's devices."""

import json

from guests import LIB, PATIENCE, PEER, expect

from .host import IBCM, NOBODY, has, in_cgroup, matches, only
from .soft_roce import CLIENT, SERVER, connect, route_clients

OTHER = "192.0.2.4"


def counts(host, wanted, command="list"):
    """Check how many entries each filter gives."""
    found = host.run("".join(f"{IBCM} -j {command} {each};"
                             for each in wanted))
    expect("entries", dict(zip(wanted, (
        len(json.loads(line)) for line in found.splitlines()))), wanted)


def processes(host):
    """owners: a process and its cgroup, in list, watch, show and why"""
    route_clients(host)
    path = f"/{'a' * 200}/{'b' * 200}"
    host.run(rf"ln -sf {PEER} /tmp/$'odd\e[2J'")
    watcher = host.start(f"watch cgroup {path}", "/tmp/owned")
    server = host.peer(f"-s -w -q 31 {SERVER} 7100")
    client = host.peer(f"-q 32 {SERVER} 7100",
                       rf"{in_cgroup(host, path)} /tmp/$'odd\e[2J'")
    server.wait_for("CONNECT_REQUEST")
    name = r"odd\x1b[2J"
    found = only(host.json(f"list pid {client.pid}"))
    has(found, owner="rdma_cm", process=name, cgroup=path, netns_name="host",
        netns=int(host.run("stat -Lc %i /proc/self/ns/net")))
    counts(host, {
        f"process '{name}'": 1, "process odd": 0, f"pid {server.pid}": 2,
        f"cgroup /sys/fs/cgroup{path}/": 1, f"cgroup {path[:201]}": 0,
        f"cgroup {path[:201]}/...": 1, f"cgroup {path[:200]}/...": 0,
        "qpn 0x20": 1, "qpn '>32'": 1, "qpn 32 dev rxe1": 0,
    })
    owner = f"owner {name}/{client.pid}  netns host  cgroup {path}"
    host.stop(client)
    host.until(f"why pid {client.pid}")
    for text in (host.text(f"why pid {client.pid}"),
                 host.text(f"show {found['local']['id']}"),
                 host.finish(watcher, "/tmp/owned")):
        expect(f"the owner in {text}", owner in text, True)


def listeners(host):
    """owners: each user of a listener has a row, with its address"""
    host.defer(f"ip addr del {OTHER}/24 dev roce1")
    host.run(f"ip addr add {OTHER}/24 dev roce1 && wait_for {PATIENCE} "
             "grep -rqs :c000:0204 /sys/class/infiniband/rxe1/ports/1/gids")
    users = {address: host.peer(f"-s {address} 7101").pid
             for address in (SERVER, OTHER)}
    expect("rows", [(row["Local"], row["Owner"])
                    for row in host.rows("list service 7101")],
           [(f"{address}:7101", f"peer/{pid}")
            for address, pid in users.items()])
    has(only(host.json(f"list local {OTHER}")), pid=users[OTHER],
        local={"ip": OTHER})
    counts(host, {f"local {OTHER} pid {users[SERVER]}": 0})


def modules(host):
    """owners: NVMe-oF's host and target, and not the commands behind them"""
    nvme = f"{LIB}; . /src/tools/vm/guest/nvme.sh"
    host.defer(f"{nvme}; nvme_disconnect; nvme_target_stop")
    host.run(f"{nvme}; expect_log 'enable CONFIG_NVME_MULTIPATH'; "
             "nvme_target_start && nvme_connect")
    rows = host.rows("list service tcp/4420")
    expect("owners", {(row["State"], row["Owner"], row["Cgroup"])
                      for row in rows},
           {("LISTEN", "nvmet_rdma", "-"), ("ESTABLISHED", "nvmet_rdma", "-"),
            ("ESTABLISHED", "nvme_rdma", "-")})
    counts(host, {"consumer nvme-rdma": len(rows) // 2,
                  f"owner nvmet_rdma local {CLIENT}:4420": len(rows) // 2 + 1})
    has(only(json.loads(host.run(f"{NOBODY} {IBCM} -j list state listen"))),
        consumer="nvmet_rdma", pid=None, local={"ip": CLIENT, "id": None})


def filters(host):
    """filters: what list and why print is accepted back"""
    route_clients(host)
    connect(host, 7102, "-q 41", "-q 42")
    host.accepts_back("port 7102")
    counts(host, {"service 7102": 3, "service 'TCP port 7102'": 3,
                  "service udp/7102": 0, "port 7102 dev roce1": 2,
                  "port 7102 peer '*'": 1, "port 7102 qpn '41>41'": 0})
    for device in "rxe9", "rxe0/2", "lo":
        status, output = host.attempt(f"{IBCM} list dev {device}")
        expect(f"status for {device}", status, 2)
        matches(output, rf"\Aibcm: '{device}' is no RDMA device .*: give "
                r"rxe0/1 \(roce0\), rxe1/1 \(roce1\)\Z")

    host.peer(f"-q 43 {SERVER} 7103").wait_for("REJECTED")
    first, _, last = host.text("why port 7103 dev rxe0").splitlines()[:3]
    counts(host, {
        f"{last} since '{first[:15]}'": 1, "port 7103 --since 1h30m": 2,
        "port 7103 since '10 Minutes ago'": 2, "port 7103 since 1us": 0,
        "port 7103 since 2200-01-01": 0}, "why")
    for date in "2026-02-31", "26-12-31":
        matches(host.attempt(f"{IBCM} why since {date}")[1], "is no time")


CASES = [processes, listeners, modules, filters]
