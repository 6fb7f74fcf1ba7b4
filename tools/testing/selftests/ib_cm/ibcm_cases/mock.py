# SPDX-License-Identifier: GPL-2.0
"""ibcm on InfiniBand, where the API tests' mock device plays the peer."""

import base64
import json
import subprocess
from collections import Counter

from guests import HERE, LIB, PATIENCE, expect

from .host import IBCM, has, matches, only

MODULE = f"{LIB}; . /src/{HERE}/api/module.sh"
RUN = "/sys/kernel/debug/ib_cm_selftest/run"
PAUSE = "/sys/module/ib_cm_selftest/parameters/pause_number"
STALLER = f"/src/{HERE}/ibcm_cases/staller.py"
HOARDER = f"/src/{HERE}/ibcm_cases/hoarder.py"
SERVICE = "0x1122334455667788"


def afresh(host):
    """Load the modules anew, so that no failure is on record."""
    host.run(f"{MODULE}; unload ib_cm && load")


def run_case(host, *names):
    afresh(host)
    for name in names:
        host.run(f"echo {name} >{RUN}")


def begin_stage(host, name):
    afresh(host)
    enter_stage(host, name)


def enter_stage(host, name):
    host.defer(f"until [ -s /tmp/stage ]; do echo 0 >{PAUSE}; sleep 0.1; "
               "done; grep -x 0 /tmp/stage || { dmesg; false; }")
    host.run(f": >/tmp/stage; {{ echo {name} >{RUN}; echo $? >/tmp/stage; }} "
             f"&>/dev/null & wait_for {PATIENCE} grep -qx 1 {PAUSE}")


def set_up(host):
    """the mock device's interface is set up"""
    host.run(f"{MODULE}; unload ib_core; set_up")


def missing_pkey(host):
    """why: a P_Key that the listener's port lacks, or the caller's"""
    run_case(host, "reject__unknown_pkey", "connect__again_after_refused_call")
    has(host.why("cause bad_pkey",
                 rf"REQ from lid:80 for service {SERVICE} rejected \(12\): "
                 r"mock0/1 lacks P_Key 0x8099.* \[2 times in "),
        count=2, pkey="0x8099", remote={"guid": "0200:abcd:ef01:2345"})
    host.why("cause no_path", r"REQ to fe80::200:abcd:ef01:2346 for service "
             rf"{SERVICE} failed: mock0/1 lacks P_Key 0x8099")


def unanswered(host):
    """why: a DREQ, REP, SIDR_REQ or LAP that is never answered"""
    run_case(host, "timeouts__dreq")
    failure = host.why("dev mock0", rf"DREQ to lid:80 for service {SERVICE} "
                       "timed out: the peer did not answer the disconnect")
    has(failure, cause="timeout", owner="ib_cm_selftest")
    matches(host.text(f"show {failure['local']['id']}"),
            r"\ADESTROYED on mock\d/1(.*\n)+.*-+ DREQ -+x\| lost.*\n"
            r"(.*-+ DREQ .*-+x\| repeat; unanswered\n)+.*\| DREQ timed out")
    run_case(host, "timeouts__rep", "timeouts__sidr_req", "lap__unanswered")
    for message in "REP", "SIDR_REQ", "LAP":
        matches(host.text("why cause timeout"), f" {message} to lid:80 .* out")


def rejects(host):
    """why: a REJ of our consumer, and one of a caller that gives up"""
    run_case(host, "reject__sent", "reject__timeout_is_matched_by_guid")
    text = host.text("why")
    matches(text, r"REP from lid:80 .* rejected \(26\): ib_cm_selftest "
            "refused it on purpose")
    matches(text, r"REQ from lid:80 .* withdrawn by the peer \(4\)")


def failed_sends(host):
    """why: a malformed message, and sends that fail"""
    run_case(host, "malformed__unknown_attribute", "lap__that_cannot_be_sent")
    matches(host.text("why cause malformed"),
            "Message from lid:80 dropped: it is no valid CM message")
    matches(host.text("why cause send_failed"),
            "LAP to lid:80 .* failed: mock0/1 could not send it")


def stuck_queue(host):
    """why: a stuck send queue is not blamed on the peer"""
    run_case(host, "stage__stuck_queue")
    failure = host.why("", "REQ to lid:80 .* failed: the send queue of "
                       "mock0/1 is stuck")
    expect("history", [each["event"] for each in failure["history"]],
           ["sent", "timed_out"])


def failures_are_bounded(host):
    """why: the oldest kinds give way, and one that recurs stays"""
    run_case(host, "stage__many_failures")
    expect("services and counts",
           [(int(each["service_id"], 16), each["count"])
            for each in host.json("why")], [(4, 1), (5, 1), (6, 1), (1, 7)])
    host.set("max_failures", 0)
    expect("with max_failures=0", host.json("why"), [])
    matches(host.text("why"), r"\ANo such failure is on record")


def waiting(host):
    """list: what each id waits for, and filters as other tools write them"""
    begin_stage(host, "stage__waiting")
    expect("ids", Counter((each["state"], each.get("waiting_for"),
                           each.get("owner")) for each in host.json("list")),
           Counter({(state, awaited, "ib_cm_selftest"): count
                    for state, awaited, count in [
                        ("listen", None, 2), ("req_sent", "rep", 1),
                        ("req_sent", "window", 1), ("rep_rcvd", "consumer", 1),
                        ("rep_sent", "rtu", 1), ("established", None, 1),
                        ("dreq_sent", "drep", 1), ("timewait", "timewait", 1),
                        ("sidr_req_sent", "sidr_rep", 1),
                        ("lingering", "drep", 1)]}))
    matches(host.text("list state rep_sent"),
            rf"^0x\w{{8}} +REP_SENT +mock0/1 +lid:17 +lid:80 +{SERVICE} +"
            r"\d+>\d+ +\S+s +0 +ib_cm_selftest +peer's RTU +host +-$")
    for each in "state listen", "state rep_sent":
        host.accepts_back(each)
    name = only(host.json("list state established"))["local"]["id"]
    expect("history", [each["message"] for each in host.json(f"show {name}")
                       ["history"]], ["req", "rep", "rtu"])
    counts = {
        "peer 80": 9, "peer 0x50": 9, "peer lid:80": 9, "peer 81": 0,
        "peer 0x0200abcdef012345": 6, "peer 0200abcdef012345": 6,
        "peer 0200:ABCD:EF01:2345": 6, "peer 02:00:ab:cd:ef:01:23:45": 6,
        f"service {SERVICE}": 10, "service 1122:3344:5566:7788": 10,
        f"service {int(SERVICE, 16)}": 10, "service 0xab07": 1,
        "service 0xac07": 0, "state connecting": 5, "state CLOSING": 3,
        "--state=req-sent": 2, "dev mock0/1": 11, "dev mock0/2": 2,
        "local lid:17": 9, "local lid:80": 0, "consumer ib_cm_selftest": 11,
    }
    found = host.run("".join(f"{IBCM} list {each} | wc -l;"
                             for each in counts))
    expect("lines", dict(zip(counts, (int(n) - 1 for n in found.split()))),
           counts)


def stall(host, name, reader):
    """Start a reader that prints a little, and waits for /tmp/NAME-go."""
    host.run(f"rm -f /tmp/{name} /tmp/{name}-*; {{ {reader}; "
             f"echo $? >/tmp/{name}-done; }} &>/tmp/{name} &")
    host.defer(f"touch /tmp/{name}-go; "
               f"wait_for {PATIENCE} test -s /tmp/{name}-done")
    host.run(f"wait_for {PATIENCE} test -s /tmp/{name}")


def stall_dump(host, name):
    stall(host, name, f"python3 -B {STALLER} /tmp/{name}-go")


def resume(host, name):
    """Return all that the reader has printed."""
    return host.run(f"touch /tmp/{name}-go; wait_for {PATIENCE} test -s "
                    f"/tmp/{name}-done; cat /tmp/{name}; "
                    f"grep -qx 0 /tmp/{name}-done")


def end_crowd(host):
    host.run(f"echo 0 >{PAUSE}; wait_for {PATIENCE} grep -qx 2 {PAUSE} && "
             f"echo 0 >{PAUSE} && wait_for {PATIENCE} test -s /tmp/stage")


def stalled_dump(host):
    """netlink: a stalled dump delays nothing, and has each lasting id once"""
    begin_stage(host, "stage__crowd")
    expect("a user's unread dumps", host.run(f"python3 -B {HOARDER}"),
           "65 EBUSY\nroot: answered\nafter a close: answered")
    for name in "first", "second":
        stall_dump(host, name)
    lasting = [each["local"]["id"] for each in host.json("list peer 0x100")]
    expect("lasting ids", len(lasting) >= 150, True)
    host.run(f"echo 0 >{PAUSE}; wait_for {PATIENCE} grep -qx 2 {PAUSE}; "
             "test ! -e /tmp/first-done")
    listed = Counter(resume(host, "first").split())
    expect("listed more than once", max(listed.values()), 1)
    expect("missing", [each for each in lasting if each not in listed], [])
    # The other one outlives the device.
    host.run(f"echo 0 >{PAUSE}; wait_for {PATIENCE} test -s /tmp/stage")
    expect("cut short",
           0 < len(resume(host, "second").split()) < len(lasting), True)


def rmmod_under_a_dump(host):
    """rmmod: a stalled dump lets the driver go, and ib_cm when it is closed"""
    begin_stage(host, "stage__crowd")
    stall(host, "reader", f"python3 -B {STALLER} /tmp/reader-go & "
          "echo $! >/tmp/reader-pid; wait $!")
    end_crowd(host)
    host.run("rmmod ib_cm_selftest")
    matches(host.run("! rmmod ib_cm"), "Module ib_cm is in use$")
    host.run(f"kill -KILL $(</tmp/reader-pid); wait_for {PATIENCE} test -s "
             "/tmp/reader-done && rmmod ib_cm")


def rmmod_under_a_pager(host):
    """rmmod: ibcm does not hold the module while its output is blocked"""
    begin_stage(host, "stage__crowd")
    count = len(host.json("list"))
    # The pipe holds a fraction of what follows the first byte.
    stall(host, "pager", f"{IBCM} -j list 2>&1 | {{ head -c 1; until [ -e "
          "/tmp/pager-go ]; do sleep 0.1; done; cat; }")
    end_crowd(host)
    host.run("rmmod ib_cm_selftest ib_cm")
    expect("ids", len(json.loads(resume(host, "pager"))), count)


def tshark(host, file, *fields):
    """Return a row of those fields for each packet of a guest's file."""
    done = subprocess.run(
        ["tshark", "-r", "-", "-T", "fields",
         *(f"-e{field}" for field in fields)], capture_output=True,
        input=base64.b64decode(host.run(f"base64 {file}")))
    expect(f"tshark: {done.stderr}", done.returncode, 0)
    return [line.split("\t") for line in done.stdout.decode().splitlines()]


def capture(host):
    """capture: tshark decodes every message, with its fields"""
    afresh(host)
    pid = host.start("-j capture -w /tmp/all.pcap", "/tmp/capture")
    host.run(f"echo stage__every_message >{RUN}")
    totals = json.loads(host.finish(pid, "/tmp/capture"))
    expect("mode", host.run("stat -c %a /tmp/all.pcap"), "600")
    rows = tshark(host, "/tmp/all.pcap", "_ws.col.Info", "_ws.expert",
                  *(f"infiniband.{name}" for name in [
                      "lrh.slid", "lrh.dlid", "lrh.sl", "bth.p_key",
                      "bth.destqp", "mad.attributeid"]))
    has(totals, captured=len(rows), missed=0)
    names = ["ConnectRequest", "MsgRcptAck", "ConnectReject", "ConnectReply",
             "ReadyToUse", "DisconnectRequest", "DisconnectReply",
             "ServiceIDResReq", "ServiceIDResReqResp", "LoadAlternatePath",
             "AlternatePathResponse"]
    expect("messages", {tuple(row) for row in rows},
           {(f"CM: {name}", "", *lids, "9", "32769", "0x000001",
             f"0x{0x10 + index:04x}") for index, name in enumerate(names)
            for lids in (("17", "80"), ("80", "17"))})

    def first(message, *fields):
        return next(row for row in tshark(host, "/tmp/all.pcap", *(
            f"infiniband.cm.{message}{field}" for field in fields)) if row[0])

    ours, *rest = first("req", "", ".serviceid", ".localqpn", ".startpsn",
                        ".prim_remotegid")
    expect("REQ", rest, [SERVICE, "0xa10001", "0xc1c2c3",
                         "fe80::200:abcd:ef01:2346"])
    expect("REP", first("rep", "", ".remotecommid", ".localqpn"),
           ["0x71720001", ours, "0xb10001"])
    expect("RTU", first("rtu", ".localcommid", ".remotecommid"),
           [ours, "0x71720001"])
    expect("DREQ", first("dreq", ".localcommid"), [ours])
    expect("DREP", first("drsp", ".remotecommid"), [ours])
    expect("REJ", first("rej", ".reason"), ["0x001c"])


def lost_reader(host):
    """watch and capture: what is shown and what is missed add up"""
    afresh(host)
    host.run("echo 50 >/sys/module/ib_cm_selftest/parameters/stage_size")
    pids = {name: host.start(arguments, f"/tmp/{name}") for name, arguments in
            [("capture", "-j capture -w /dev/null buffer 64"),
             ("watch", "-j watch peer 1 buffer 64")]}
    host.run(f"kill -STOP {' '.join(pids.values())}; : >/tmp/stage; "
             f"{{ echo stage__crowd >{RUN}; echo $? >/tmp/stage; }} "
             "&>/dev/null &")
    host.defer(f"echo 0 >{PAUSE}; wait_for {PATIENCE} grep -qx 0 /tmp/stage")
    host.run(f"wait_for {PATIENCE} grep -qx 1 {PAUSE} && echo 0 >{PAUSE} && "
             f"wait_for {PATIENCE} grep -qx 2 {PAUSE}")
    counters = host.json("stats dev mock0/1")[0]["counters"]
    totals = json.loads(host.finish(pids["capture"], "/tmp/capture"))
    expect("messages", totals["captured"] + totals["missed"],
           sum(counters["tx_msgs"].values())
           + sum(counters["rx_msgs"].values()))
    expect(f"some of each in {totals}", all(totals.values()), True)
    gaps = [json.loads(line)
            for line in host.finish(pids["watch"], "/tmp/watch").split()]
    expect("events", {gap["event"] for gap in gaps}, {"missed"})
    matches(host.run("cat /tmp/watch.err"),
            rf"^0 events shown, {sum(gap['count'] for gap in gaps)} missed$")


CASES = [set_up, missing_pkey, unanswered, rejects, failed_sends, stuck_queue,
         failures_are_bounded, waiting, stalled_dump, rmmod_under_a_dump,
         rmmod_under_a_pager, capture, lost_reader]
