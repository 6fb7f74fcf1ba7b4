# SPDX-License-Identifier: GPL-2.0
"""ibcm under rdma_cm's programs: clients on rxe0, and servers on rxe1."""

import json
import re

from guests import ADDRESSES, PATIENCE, expect

from .host import IBCM, PARAMETERS, has, matches, only
from .mock import tshark

CLIENT, SERVER = ADDRESSES
TRACING = "/sys/kernel/tracing"
# Or a client would choose the server's address as its own.
CLIENTS_RULE = f"pref 20 iif lo from 0.0.0.0/32 to {SERVER} lookup 10"


def lose_all_from_the_client(host):
    host.defer("tc qdisc replace dev roce0 root noqueue")
    host.run("tc qdisc replace dev roce0 root netem loss 100%")


def connect(host, port, client="", server=""):
    """Return the two programs, once they are connected."""
    peers = [host.peer(f"-s {server} {SERVER} {port}"),
             host.peer(f"{client} {SERVER} {port}")]
    peers[0].wait_for("ESTABLISHED")
    return peers


def add_pair(host):
    host.run(f"modprobe veth && rxe_pair && ip rule add {CLIENTS_RULE} && "
             f"wait_for {PATIENCE} "
             "grep -rqs :ffff: /sys/class/infiniband/rxe1/ports/1/gids")


def route_clients(host):
    """For the cases of other files, once these have ended"""
    host.defer("ip rule del pref 20")
    host.run(f"ip rule add {CLIENTS_RULE}")


def set_up(host):
    """two Soft-RoCE devices are set up"""
    host.run("unload ib_core; cm_load")
    add_pair(host)
    # What is shown must not depend on whether a slow guest draws a probe.
    host.run(f"echo 10000 >{PARAMETERS}/early_repeat_ms")


def listing(host):
    """list: a listener, and both ends of a connection"""
    connect(host, 7000, "-q 11", "-q 22")
    has(only(host.json("list state listen")), device="rxe1", owner="rdma_cm",
        port_space="tcp", service_port=7000, service_id="0x0000000001061b58")
    client = only(host.json("list dev rxe0"))
    has(client, state="established", role="active", owner="rdma_cm", repeats=0,
        local={"ip": CLIENT, "qpn": 11, "gid": f"::ffff:{CLIENT}"},
        remote={"ip": SERVER, "ip_port": 7000, "qpn": 22})
    has(only(host.json("list dev rxe1 state established")), role="passive",
        local=client["remote"], remote=client["local"])
    text = host.text("")
    matches(text, rf"^{client['local']['id']} +ESTABLISHED +rxe0/1 +{CLIENT}:"
            rf"\d+ +{SERVER}:7000 +tcp/7000 +11>22 +\S+s +0 +peer/\d+ +- +"
            "host +/$")
    expect("colour in a pipe", "\033" in text, False)
    matches(host.text("-c list"), "\033\\[32mESTABLISHED")

    gid = "0000:0000:0000:0000:0000:ffff:c000:0202"
    filters = [f"peer {each}" for each in (
        SERVER, f"{SERVER}:7000", "192.0.2.2/31", gid, f"::ffff:{SERVER}",
        f"[::ffff:{SERVER}]:7000", "0x" + gid.replace(":", ""),
        "00:00:00:00:00:00:00:00:00:00:255:255:192:00:02:02",
        client["remote"]["guid"])] + [f"id {client['local']['id'][2:]}"]
    expect("ids", host.run("".join(
        f"{IBCM} list '{each.split()[0]}' '{each.split()[1]}' | "
        "tail -n +2 | cut -c -10;" for each in filters)).split(),
        [client["local"]["id"]] * len(filters))
    expect("by port", [len(host.json(f"list port {port}")) for port in
                       (7000, client["local"]["ip_port"], 7)], [3, 2, 0])


def no_listener(host):
    """why: nobody listens, on both sides and folded"""
    for _ in range(3):
        host.peer(f"-q 1 {SERVER} 4420").wait_for("REJECTED")
    failure = host.why(
        "port 4420 dev rxe1", rf"REQ from {CLIENT} for TCP port 4420 rejected "
        r"\(8\): nothing listens on that port on rxe1 \[3 times in ")
    has(failure, cause="no_listener", count=3, reason=8, direction="in")
    expect("its time is now", abs(failure["time_us"] / 1e6
                                  - int(host.run("date +%s"))) < 600, True)
    host.why(f"port 4420 peer {SERVER}", rf"REQ to {SERVER} for TCP port 4420 "
             r"rejected \(8\): nothing listens on that port at the peer")
    host.peer(f"-u {SERVER} 4421").wait_for("UNREACHABLE")
    host.why("port 4421 dev rxe1", rf"SIDR_REQ from {CLIENT} for UDP port 4421"
             r" rejected \(status 1\): nothing listens")


def reason_28(host):
    """why: reason 28 is a refusal, a handler's failure or an exit"""
    host.peer(f"-s -r {SERVER} 7001")
    # rdma_cm's handler fails for a request to another address of the device.
    host.defer("ip addr del 192.0.2.3/24 dev roce1")
    host.run(f"ip addr add 192.0.2.3/24 dev roce1 && wait_for {PATIENCE} "
             "grep -rqs :c000:0203 /sys/class/infiniband/rxe1/ports/1/gids")
    host.peer("-s 192.0.2.3 7002")
    leaving = host.peer(f"-s -w {SERVER} 7003")
    clients = [host.peer(f"-q {port} {SERVER} {port}")
               for port in (7001, 7002, 7003)]
    leaving.wait_for("CONNECT_REQUEST")
    host.stop(leaving)

    for client, port, cause, words in zip(
            clients, (7001, 7002, 7003),
            ("consumer_rejected", "handler_failed", "id_destroyed"),
            (r"\S+ refused it on purpose", "the handler of rdma_cm failed",
             f"peer/{leaving.pid} destroyed its id")):
        client.wait_for("REJECTED")
        expect("events", host.stop(client), ["REJECTED status=28"])
        has(host.why(f"port {port} dev rxe1", rf"REQ from {CLIENT} for TCP "
                     rf"port {port} rejected \(28\): {words}"),
            cause=cause, local={"ip": SERVER}, remote={"ip": CLIENT})
        host.why(f"port {port} dev rxe0", rf"REQ to {SERVER} .* \(28\): the "
                 "peer's consumer refused")


def silent_peer(host):
    """why: a silent peer"""
    lose_all_from_the_client(host)
    host.set("connect_timeout_ms", 500)
    host.peer(f"-q 1 {SERVER} 7004").wait_for("UNREACHABLE")
    host.why("port 7004", f"REQ to {SERVER} for TCP port 7004 timed out: the "
             "peer did not answer")


def stale_qpn(host):
    """why: a stale QPN"""
    connect(host, 7005, "-q 55", "-q 66")
    host.peer(f"-q 55 {SERVER} 7005").wait_for("REJECTED")
    host.why("port 7005 cause stale", rf"REQ from {CLIENT} for TCP port 7005 "
             r"rejected \(10\): its QP 55 is stale")


def full_backlog(host):
    """why: a full backlog; list: who waits for whom"""
    host.peer(f"-s -w {SERVER} 7006")
    host.run(f"cmtime -s {SERVER} -p 7006 -c 12 -t 60000 &>/dev/null & "
             "echo $! >/tmp/cmtime")
    # It may end by itself once the server has gone.
    host.defer("kill -KILL $(</tmp/cmtime) 2>/dev/null; true")
    has(host.why("port 7006", f"REQ from {CLIENT} for TCP port 7006 dropped: "
                 "the backlog of its listener is full"), cause="backlog_full")
    # The server has taken one, and its backlog is 8.
    host.until("list port 7006 dev rxe1 state connecting", lambda ids: [
        each["waiting_for"] for each in ids] == ["consumer"] * 9)
    matches(host.text("list port 7006 dev rxe0"), "REQ_.* peer's REP ")


def ladder(host):
    """show: a handshake whose first REQ is lost"""
    lose_all_from_the_client(host)
    server = host.peer(f"-s -q 88 {SERVER} 7007")
    host.peer(f"-q 77 {SERVER} 7007")
    name = only(host.until("list port 7007 dev rxe0 state req_sent"))[
        "local"]["id"]
    matches(host.text(f"show {name}"),
            r"^Waiting for peer's REP, with \d+ retries left\.$")
    host.run("tc qdisc replace dev roce0 root noqueue")
    server.wait_for("ESTABLISHED")
    matches(host.text(f"show {name}"),
            r"\AESTABLISHED on rxe0/1, TCP port 7007, active side, owned by "
            r"peer/\d+(.*\n)+ +0\.000 ms  \|-+ REQ -+x\| lost.*\n(.*\n)*"
            r".*\|-+ REQ -+>\| repeat\n(.*MRA.*\n)?.*\|<-+ REP -+\|\n(.*\n)*"
            r".*\|-+ RTU -+[>x]\|(.*\n)+A message was lost")
    status, output = host.attempt(f"{IBCM} show 0")
    expect("no such id", (status, output.split(":")[1]),
           (1, " no connection or recent failure has the id 0x00000000"))


def observers(host):
    """watch, capture and the tracepoints see a connection and a drop"""
    host.defer(f"echo 0 >{TRACING}/events/ib_cm/enable")
    host.run(f"echo 1 >{TRACING}/events/ib_cm/enable")
    pids = [host.start("-j watch port 7008 dev rxe0", "/tmp/events"),
            host.start("watch port 7009", "/tmp/words"),
            host.start(f"capture -w - dev rxe0 peer {SERVER}", "/tmp/roce")]
    lose_all_from_the_client(host)
    server = host.peer(f"-s {SERVER} 7008")
    client = host.peer(f"-d {SERVER} 7008")
    host.until("list port 7008 state req_sent")
    host.run("tc qdisc replace dev roce0 root noqueue")
    client.wait_for("DISCONNECTED")
    server.wait_for("DISCONNECTED")
    host.peer(f"-q 1 {SERVER} 7009").wait_for("REJECTED")

    events = [json.loads(line) for line in
              host.finish(pids[0], "/tmp/events").splitlines()]
    # A slow guest may add repeats, and the MRA that one draws.
    expect("events", [
        each.get("state") or f"{each['message']} {each['event']}"
        for each in events if each["event"] in ("state", "sent", "received")
        and "mra" not in each.get("state", each.get("message"))][:9],
        ["req sent", "req_sent", "rep received", "rep_rcvd", "rtu sent",
         "established", "dreq sent", "dreq_sent", "drep received"])
    matches(host.finish(pids[1], "/tmp/words"),
            rf"^[\d:.]{{15}} rxe1/1 - +{SERVER}:7009 {CLIENT}:\d+  "
            r"REQ dropped: no_listener\n.*  REQ from .* rejected \(8\)")

    host.finish(pids[2], "/tmp/roce.err")
    rows = tshark(host, "/tmp/roce", "infiniband.cm.req.serviceid.dport",
                  "infiniband.cm.req.ip_cm.sip4", "infiniband.grh.dgid")
    expect(f"the REQ in {rows}",
           ["0x1b60", CLIENT, f"::ffff:{SERVER}"] in rows, True)

    trace = host.run(f"cat {TRACING}/trace")
    ends = (rf".* device=rxe0/1 service_id=0x0000000001061b60 local=\[::ffff:"
            rf"{CLIENT}\]:\d+ lid=0 id={events[0]['local']['id']} .* remote="
            rf"\[::ffff:{SERVER}\]:7008 ")
    for event in ("state: req_sent -> rep_rcvd", "message: rtu sent",
                  "repeat: req repeated"):
        matches(trace, f"ib_cm_{event}{ends}")
    for event in "drop: req dropped", "failure: req failed":
        matches(trace, f"ib_cm_{event} cause=no_listener reason=8 .*:7009 ")


def statistics(host):
    """stats: sysfs's counters, connect times, and Prometheus text"""
    host.until("list", lambda ids: all(each["state"] == "timewait"
                                       for each in ids))
    port = only(host.json("stats dev rxe1"))
    files = host.run("cd /sys/class/infiniband/rxe1/ports/1; grep . cm_*/*")
    expect("counters", {f"cm_{group}/{name}:{count}"
                        for group, counters in port["counters"].items()
                        for name, count in counters.items()
                        if not group.endswith("rejects")}, set(files.split()))
    has(port["counters"], tx_rejects={"10": 1}, failures={
        "consumer_rejected": 1, "handler_failed": 1})

    # The cases above have made four, two of them after a lost REQ.
    times = only(host.json("stats dev rxe0"))["connect_times"]["active"]
    has(times, count=4)
    expect(f"percentiles in {times}",
           0 < times["p50_us"] <= times["p90_us"] > 900000
           and times["max_us"] <= times["sum_us"] * 1.25, True)
    matches(host.text("stats dev rxe1"),
            r"^  Sent REJ 10 \(stale conn\): 1$")

    # A name is the administrator's to choose.
    host.defer("rdma dev set 'a\"b\\c' name rxe0")
    host.run("rdma dev set rxe0 name 'a\"b\\c'")
    text = host.text("stats prometheus")
    label = r'\w+="([^"\\]|\\["\\])*"'
    expect("lines that are no Prometheus text", [
        line for line in text.splitlines() if not re.fullmatch(
            rf"# (HELP|TYPE) ibcm_\w+ .+|ibcm_\w+\{{{label}(,{label})*\}} "
            r"[\d.]+", line)], [])
    for metric in 'bucket{%s,le="+Inf"} 4', "count{%s} 4":
        matches(text, re.escape("ibcm_connect_seconds_" + metric
                                % r'device="a\"b\\c",port="1",role="active"'))
    host.run("ip rule del pref 20")


CASES = [set_up, listing, no_listener, reason_28, silent_peer, stale_qpn,
         full_backlog, ladder, observers, statistics]
