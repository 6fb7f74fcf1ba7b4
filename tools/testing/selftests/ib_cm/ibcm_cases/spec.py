# SPDX-License-Identifier: GPL-2.0
"""The running module against Documentation/netlink/specs/ib_cm.yaml."""

import struct
import tempfile
from pathlib import Path
from types import SimpleNamespace

import netlink_spec
from guests import HERE, PATIENCE, expect
from vm.host import Failure

from . import by_spec, raw_netlink as netlink
from .host import matches
from .mock import PAUSE, RUN, afresh, enter_stage, resume, stall
from .soft_roce import SERVER, add_pair, lose_all_from_the_client

RELAY = f"python3 -B /src/{HERE}/ibcm_cases/relay.py"
GET_POLICY, ACK = 10, 4
NAME = netlink.attribute(netlink.FAMILY_NAME, b"ib_cm\0")
# What the module has said. Each spoiled spec is held against it again.
said = SimpleNamespace(description=None, policy=None, messages=[])


def unhex(output):
    return [bytes.fromhex(line) for line in output.split()]


def ask(host, *requests):
    return unhex(host.run(" ".join([RELAY, *map(bytes.hex, requests)])))


def request(family, operation, **values):
    """Make one by the spec: a dump, unless it has attributes."""
    op = family.ops[operation]
    number = netlink.attributes(said.description[20:])[netlink.FAMILY_ID]
    return netlink.request(
        by_spec.number(number), op.value,
        b"".join(netlink.attribute(op.attr_set[name].value, value)
                 for name, value in values.items()),
        ACK if values else netlink.DUMP)


def check_interface(family):
    by_spec.check_commands(family, said.description)
    by_spec.check_policy(family, said.policy)


def check_messages(family):
    reader = by_spec.Reader(family)
    for message, group in said.messages:
        reader.read(message, group)
    reader.check_all_met()


def interface(host):
    """spec: the module has its commands, groups and policy"""
    afresh(host)
    said.description, *said.policy = ask(
        host, netlink.request(netlink.CONTROL, netlink.GET_FAMILY, NAME, ACK),
        netlink.request(netlink.CONTROL, GET_POLICY, NAME, netlink.DUMP))
    check_interface(netlink_spec.load())


def record_dumps(host, family):
    dumped = ask(host, *(request(family, name)
                         for name, op in family.ops.items() if "dump" in op))
    said.messages += [(message, None) for message in dumped]
    return dumped


def record_ids(host, family):
    reader = by_spec.Reader(family)
    ids = [each["local"]["id"]
           for each in map(reader.read, record_dumps(host, family))
           if "state" in each]
    said.messages += [(message, None) for message in ask(host, *(
        request(family, "get-connection", id=struct.pack("I", each))
        for each in ids))]


def is_delayed_by_loss(host, port, seconds):
    server = host.peer(f"-s -q {port} {SERVER} {port}")
    lose_all_from_the_client(host)
    host.peer(f"-q {port + 100} {SERVER} {port}")
    caller, = host.until("list state req_sent")
    host.run(f"sleep {seconds}; tc qdisc replace dev roce0 root noqueue")
    server.wait_for("ESTABLISHED")
    return "delayed_by" in host.text(f"-j show {caller['local']['id']}")


def record_soft_roce(host, family):
    """Only the requests of rdma_cm have IP addresses and processes."""
    host.defer("ip rule del pref 20; rxe_remove")
    host.run("cm_load")
    add_pair(host)
    # Its round trip is known from then on, so the lost REQ is soon repeated.
    host.set("early_repeats", 3)
    host.peer(f"-q 1 {SERVER} 4420").wait_for("REJECTED")
    # In a slow guest the server's consumer may cost more than a short loss.
    if not any(is_delayed_by_loss(host, 4421 + each, 0.2 * 2 ** each)
               for each in range(6)):
        raise Failure("no connect was delayed by loss")
    record_ids(host, family)


def record_mock(host, family):
    for name in "lap__that_cannot_be_sent", "reject__sent":
        host.run(f"echo {name} >{RUN}")
    enter_stage(host, "stage__waiting")
    record_ids(host, family)
    host.run(f"echo 0 >{PAUSE}; wait_for {PATIENCE} test -s /tmp/stage")


def messages(host):
    """spec: replies and notifications have its attributes, and no others"""
    family = netlink_spec.load()
    groups = by_spec.groups_of(said.description)
    for name, number in groups.items():
        watch = request(family, "watch", group=f"{name}\0".encode())
        stall(host, name,
              f"{RELAY} --join {number} /tmp/{name}-go {watch.hex()}")
    record_mock(host, family)
    record_soft_roce(host, family)
    for name in groups:
        said.messages += [(message, name)
                          for message in unhex(resume(host, name))]
    check_messages(family)


def refuses(check, spoilings):
    """Each is a text of the spec, its replacement, and the complaint."""
    original = netlink_spec.SPEC.read_text()
    check(netlink_spec.SPEC)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "spoiled.yaml")
        for old, new, complaint in spoilings:
            expect(f"the spec has {old!r}", old in original, True)
            path.write_text(original.replace(old, new, 1))
            try:
                check(path)
            except Failure as failure:
                matches(str(failure), complaint)
            else:
                raise Failure(f"nothing noticed {new!r} for {old!r}")


def retyped(name, old, new):
    return tuple(f"name: {name}\n        type: {kind}" for kind in (old, new))


def spoiled_for_the_header(host):
    """spec: make lint's check refuses a spoiled one"""
    refuses(netlink_spec.check, [
        ("type: u32", "type: u33", "no valid spec"),
        ("doc: Our end.", "doc: ''", "^local has no doc"),
        ("attributes: end", "attributes: other", "^local nests no known"),
        ("mcgrp: events", "mcgrp: other", "^event goes to no known"),
        ("- sl\n", "- other\n", "unknown attribute other"),
        ("name: ib_cm", "name: other", "^IB_CM_NL_FAMILY: "),
        ("version: 1", "version: 2", "^IB_CM_NL_VERSION: 1 in"),
        ("group-packets", "group-other", "^IB_CM_NL_GROUP_PACKETS: .*nothing"),
        ("name: watch", "name: other", "^IB_CM_NL_CMD_OTHER: nothing in"),
        ("name: watch", "name: watch\n      value: 9", "_WATCH: 4 .* but 9"),
        ("name: sl\n", "name: sl\n        value: 99\n", "_A_SL: .* but 99"),
    ])


def spoiled_for_the_module(host):
    """spec: the checks of the module refuse a spoiled one"""
    refuses(lambda path: check_interface(netlink_spec.load(path)), [
        ("version: 1", "version: 2", "^version: 1 in"),
        ("name: packets", "name: other", "^groups: "),
        ("flags: [admin-perm]", "flags: []", "^command 3: "),
        (*retyped("id", "u32", "u64"), "^attribute 8 of do 1: u32 in"),
        ("- group\n", "- name\n", "^attribute 42 of do 4: .* but nothing"),
    ])
    refuses(lambda path: check_messages(netlink_spec.load(path)), [
        (*retyped("count", "u64", "u32"), "^count in .* no such u32"),
        (*retyped("qpn", "u32", "string"), "^qpn in end is no such string"),
        (*retyped("local", "nest", "binary"), "wrong nest flag"),
        ("exact-len: 16", "exact-len: 8", "^gid in end is no such binary"),
        ("multi-attr: true", "multi-attr: false", "^history .* repeated"),
        ("      - name: ip-port\n", "", "^end has the unknown type"),
        ("          - sl\n", "", "^sl in packet event is not listed"),
        ("- sl\n", "- sl\n          - owner\n", "^never came: owner in"),
        ("mcgrp: events", "mcgrp: packets", "^event came to the group events"),
    ])


CASES = [interface, messages, spoiled_for_the_header, spoiled_for_the_module]
