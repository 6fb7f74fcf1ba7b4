# SPDX-License-Identifier: GPL-2.0
"""ibcm selftest and ibcm report, on Soft-RoCE and on InfiniBand."""

import json
import re
import shlex

from guests import ADDRESSES, LIB, PATIENCE, expect

from .host import IBCM, has, matches, only

CLIENT, SERVER = ADDRESSES
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
REFUSALS = ["no-listener", "no-service"]
ALONE = ["connect", "data", "close", "reject", "sidr", *REFUSALS, "burst",
         "exit", "reconnect"]
SECOND = "2001:db8::7"

# What a log may say of strangers, and what must become of it
LOG = {
    "to 203.0.113.9:4420, src:203.0.113.9.":
        r"to (<ipv4-\d+>):4420, src:\1\.",
    "::ffff:203.0.113.9 0000:0000:0000:0000:0000:ffff:cb00:7109 203.0.113.9":
        r"(<ipv4-\d+>) \1 \1",
    "[2001:db8::9]:20049 dst:2001:0DB8:0000:0000:0000:0000:0000:0009":
        r"\[(<ipv6-\d+>)\]:20049 dst:\1",
    "0002:c903:00a1:b2c3 0x2c90300a1b2c3 00:02:c9:03:00:a1:b2:c3 "
    "fe80::2:c903:a1:b2c3%ib0 0xfe800000000000000002c90300a1b2c3":
        r"(<guid-\d+>) \1 \1 fe80::\1%ib0 fe80::\1",
    "80:00:02:08:fe:80:00:00:00:00:00:00:00:02:c9:03:00:a1:b2:c3":
        r"fe80::<guid-\d+>",
    "02:11:22:aa:bb:cc enx021122aabbcc 02-11-22-AA-BB-CC":
        r"(<mac-\d+>) enx\1 \1",
    "Lab-7 lab-7.example.org nas.example.org": r"(<host-\d+>) \1 <host-\d+>",
    "nfs: server vault not responding": r"nfs: server <host-\d+> not \w+",
    "0000:03:00.0 12:34:56 cma.c:42 0.0.0.0 0x0000000001061144":
        r"0000:03:00\.0 12:34:56 cma\.c:42 0\.0\.0\.0 0x0000000001061144",
}


def selftest(host, arguments, status=0, prefix=""):
    """Return its checks by name."""
    found, output = host.attempt(f"{prefix} {IBCM} -j selftest {arguments}")
    expect(f"the status after {output}", found, status)
    summary = json.loads(output)
    has(summary, works=not status)
    return {each["check"]: each for each in summary["checks"]}


def results(checks, result, names):
    has(checks, **{name: {"result": result} for name in names})


def in_use(host):
    return {each["local"]["id"] for each in host.json("list dev rxe0")
            if each["state"] in ("listen", "established")}


def on_roce(host):
    """selftest: a RoCE port passes, without privilege or harm to others"""
    host.run("cm_load && { [ -e /sys/class/infiniband/rxe1 ] || "
             "{ modprobe veth && rxe_pair; }; } && "
             f"ip addr add {SECOND}/64 dev roce0 nodad && wait_for {PATIENCE} "
             "grep -rqs ^2001: /sys/class/infiniband/rxe0/ports/1/gids && "
             "chmod a+rw /dev/infiniband/{rdma_cm,uverbs*}")
    host.defer(f"ip addr del {SECOND}/64 dev roce0")
    others = [host.peer(f"-s {CLIENT} 7100"), host.peer(f"{CLIENT} 7100")]
    others[0].wait_for("ESTABLISHED")
    before = in_use(host)
    expect("the others", len(before) >= 3, True)
    checks = selftest(host, "dev rxe0", prefix=NOBODY)
    results(checks, "passed", ["module", "guid", *ALONE, "handles", "drops"])
    has(checks, connect={"device": "rxe0", "port": 1, "address": CLIENT},
        address={"result": "passed", "address": SECOND})
    expect("what is left", in_use(host), before)


def with_peer(host):
    """selftest: a peer where nothing runs, and one that is cut off"""
    text = host.text(f"selftest {SERVER} local {CLIENT}")
    for check in "route", *REFUSALS, "burst":
        matches(text, rf"^ok +rxe0/1 +{check} +\w")
    matches(text, r"^skip +rxe0/1 +connect +for whole connections")
    matches(text, r"^\d+ passed, 0 failed, \d warned, 1 skipped$")

    host.defer("tc qdisc replace dev roce0 root noqueue")
    host.run("tc qdisc replace dev roce0 root netem loss 100%")
    host.set("connect_timeout_ms", 200)
    checks = selftest(host, f"{SERVER} local {CLIENT}", 1)
    results(checks, "failed", ["no-listener"])
    results(checks, "skipped", ["no-service", "burst"])


def against_server(host, peer, but=None):
    host.start("selftest serve", "/tmp/served")
    port, = re.findall(r" port (\d+)", host.run("cat /tmp/served.err"))
    results(selftest(host, f"{peer} port {port}"), "passed",
            set(ALONE[:ALONE.index("exit")]) - {but})
    return port


def with_server(host):
    """selftest: whole connections to a peer that serves"""
    port = against_server(host, f"{SERVER} local {CLIENT}")
    stranger = host.peer(f"-q 7 -p hello {CLIENT} {port}")
    stranger.wait_for("REJECTED")
    expect("a stranger", host.stop(stranger), ["REJECTED status=28"])
    host.until(f"list port {port} state established", lambda rows: not rows)
    results(selftest(host, f"{SERVER} local {CLIENT} port 7", 1), "failed",
            ["connect"])
    for words, status, text in (("port 7", 2, "give the peer too"),
                                (f"serve {SERVER}", 2, "takes only a port"),
                                (f"serve port {port}", 1, "is taken")):
        found, output = host.attempt(f"{IBCM} selftest {words}")
        expect(output, (found, text in output), (status, True))


def nothing_to_test(host):
    """selftest: bad words, and no success if no port could be tested"""
    results(selftest(host, "local 203.0.113.1", 1), "skipped", ["port"])
    status, output = host.attempt(f"{IBCM} selftest local 192.0.2.0/24")
    expect(output, status, 2)
    matches(output, "give one local address")


def masking(host):
    """report: no id goes in, and no address survives masking"""
    host.defer(f"hostname {host.run('hostname; hostname lab-7')}")
    host.run("".join(f"echo {shlex.quote(f'<6>rdma {number}: {line}')} "
                     ">/dev/kmsg;" for number, line in enumerate(LOG))
             + "echo '<6>mlx4_ib: sl_cm_id: 0x5ec2e7' >/dev/kmsg")
    server = host.peer(f"-s {CLIENT} 7101")
    host.peer(f"{CLIENT} 7101")
    server.wait_for("ESTABLISHED")
    ids = [each["local"]["id"][2:]
           for each in host.json("list port 7101 state established")]
    own = host.run("cat /sys/class/net/roce0/address /sys/class/infiniband/"
                   "rxe0/{node_guid,ports/1/gids/0}").split()
    masked = json.loads(host.text("report mask -w -"))
    text = json.dumps(masked).lower()
    expect("secrets", [each for each in (*ids, "5ec2e7", "lab-7", *own,
                                         *ADDRESSES) if each in text], [])
    expect("what looks like an address", re.findall(
        r"(?!0\.0\.0\.0)\b\d+(?:\.\d+){3}|(?:[0-9a-f]{1,4}:){3}|::[0-9a-f]",
        text), [])
    for number, pattern in enumerate(LOG.values()):
        matches("\n".join(masked["kernel_log"]), f"rdma {number}: {pattern}$")
    alias = only(list({
        each[end][name] for each in masked["connections"]
        if each.get("service_port") == 7101 and each["state"] == "established"
        for end in ("local", "remote") for name in ("ip", "gid")}))
    matches(json.dumps(masked["devices"]), f'"gid": "{alias}"')
    matches(json.dumps(masked["failures"]), r"REQ to <ipv4-\d+>")


def on_stock(host):
    """selftest and report on stock; the file is private and new"""
    host.defer(f"unload ib_cm; cm_select {host.guest.machine.cm}; cm_load")
    host.run("unload ib_cm; cm_select stock; cm_load")
    checks = selftest(host, "dev rxe0")
    results(checks, "passed", ALONE)
    results(checks, "skipped", ["drops"])

    host.defer("rm -r /tmp/reports")
    matches(host.run("mkdir -m 777 /tmp/reports && cd /tmp/reports && umask 0"
                     f" && sysctl -q kernel.dmesg_restrict=1 && {NOBODY} "
                     f"{IBCM} report && stat -c %a ibcm-report-*.json"),
            r"^Without kernel_log: .*sudo\nWrote ibcm-report-.*\n600$")
    found = json.loads(host.run("cat /tmp/reports/*"))
    has(found, status={"loaded": {"module": "stock"}},
        failures={"missing": "the loaded ib_cm does not tell"})
    port = only([each for each in found["devices"]
                 if each["name"] == "rxe0"])["ports"][0]
    expect("REQs", port["cm_tx_msgs"]["req"] > 0, True)
    matches(json.dumps(port["gids"]), ":ffff:c000:0201")

    status, output = host.attempt("cd /tmp/reports; ln -s nowhere link; "
                                  f"{IBCM} report -w link")
    expect(output, (status, host.run("ls /tmp/reports | grep -v json")),
           (1, "link"))
    matches(output, "'link' exists")


def on_infiniband(host):
    """selftest: InfiniBand passes, and fails where REJs are lost"""
    host.defer(f"{LIB}; ibloop_remove")
    lid = host.run(f"{LIB}; ibloop_add hcas=2 ports=1 && sm_start && "
                   "port_lid ibloop1 1")
    results(selftest(host, "dev ibloop0"), "passed", ALONE)
    guid = host.run(f"{LIB}; port_guid ibloop1 1")
    against_server(host, f"{guid} dev ibloop0", but="sidr")
    matches(host.attempt(f"{IBCM} selftest {lid} port 7")[1], "GID or GUID")
    gid = host.run(f"{LIB}; port_gid ibloop1 1")
    has(selftest(host, f"{lid} local {gid}"), route={"device": "ibloop1"})

    host.run(f"{LIB}; echo 'rej all' >$IBLOOP/cm/drop")
    host.set("connect_timeout_ms", 200)
    checks = selftest(host, f"{lid} dev ibloop0", 1)
    results(checks, "passed", ["route"])
    results(checks, "failed", ["no-listener"])
    matches(checks["no-listener"]["text"], "UNREACHABLE")


CASES = [on_roce, with_server, with_peer, nothing_to_test, masking, on_stock,
         on_infiniband]
