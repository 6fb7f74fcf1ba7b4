# SPDX-License-Identifier: GPL-2.0
"""Read the family's messages by its spec, and tolerate nothing else."""

import struct

from ktap import expect
from netlink_spec import compare, listed

from .raw_netlink import (FAMILY_NAME, GROUP_ID, GROUPS, attributes,
                          each_attribute)

NESTED, MULTI = 0x8000, 2
SIZES = {"u8": 1, "u16": 2, "u32": 4, "u64": 8}
# From linux/genetlink.h and linux/netlink.h
VERSION, HEADER_SIZE, OPS, POLICY, OP_POLICY = 3, 4, 6, 8, 9
OP_ID, OP_FLAGS, GROUP_NAME, POLICY_TYPE = 1, 2, 1, 1
FLAGS = {"admin-perm": 1, "do": 2, "dump": 4, "uns-admin-perm": 16}
POLICY_MODES = {1: "do", 2: "dump"}
POLICY_TYPES = {2: "u8", 3: "u16", 4: "u32", 5: "u64", 10: "binary",
                11: "unterminated string", 12: "string", 13: "nest"}


def number(data):
    return int.from_bytes(data, "little")


def text(data):
    return data.rstrip(b"\0").decode()


def entries(nest):
    return map(attributes, attributes(nest).values())


def groups_of(description):
    return {text(group[GROUP_NAME]): number(group[GROUP_ID])
            for group in entries(attributes(description[20:])[GROUPS])}


def check_commands(family, description):
    """Compare the answer to CTRL_CMD_GETFAMILY."""
    about = attributes(description[20:])
    found = {"name": text(about[FAMILY_NAME]),
             "version": number(about[VERSION]),
             "header size": number(about[HEADER_SIZE]),
             "groups": sorted(groups_of(description))}
    for op in entries(about[OPS]):
        found[f"command {number(op[OP_ID])}"] = sorted(
            name for name, bit in FLAGS.items() if number(op[OP_FLAGS]) & bit)
    compare("the module", found, {
        "name": family.name, "version": family["version"], "header size": 0,
        "groups": sorted(family.mcast_groups),
        **{f"command {op.value}": sorted([*op.modes, *op.get("flags", [])])
           for op in family.ops.values()}})


def check_policy(family, messages):
    """Compare the dump of CTRL_CMD_GETPOLICY."""
    policies, users = {}, {}
    for message in messages:
        about = attributes(message[20:])
        for index, rules in attributes(about.get(POLICY, b"")).items():
            for kind, rule in attributes(rules).items():
                policies.setdefault(index, {})[kind] = POLICY_TYPES[
                    number(attributes(rule)[POLICY_TYPE])]
        for command, modes in attributes(about.get(OP_POLICY, b"")).items():
            for mode, index in attributes(modes).items():
                users[command, POLICY_MODES[mode]] = number(index)
    # The policy is per operation, so a dump has that of the "do" as well.
    compare("the module", {
        f"attribute {kind} of {mode} {command}": name
        for (command, mode), index in users.items()
        for kind, name in policies.get(index, {}).items()
    }, {
        f"attribute {op.attr_set[name].value} of {mode} {op.value}":
        op.attr_set[name]["type"]
        for op in family.ops.values() for mode in op.modes
        for any_mode in op.modes for name in listed(op, any_mode, "request")})


class Reader:
    """It remembers which attributes it has met, and where."""

    def __init__(self, family):
        self.family = family
        self.met = set()

    def read(self, message, group=None):
        """Return a message's attributes. Its socket may be in a group."""
        flags, port, command, version = struct.unpack_from("6xH4xIBB", message)
        op = self.family.rsp_by_value.get(command)
        mode = "dump" if flags & MULTI else "do" if port else "event"
        expect(op is not None and mode in op.modes,
               f"command {command} has no {mode}")
        expect(version == self.family["version"], f"version {version} came")
        expect(mode != "event" or op["mcgrp"] == group,
               f"{op.name} came to the group {group}")
        return self._members(f"{op.name} {mode}", op.attr_set,
                             listed(op, mode), message[20:])

    def _members(self, place, space, names, data):
        found = {}
        for kind, payload in each_attribute(data):
            spec = space.attrs_by_val.get(kind & ~NESTED)
            expect(spec is not None, f"{place} has the unknown type {kind}")
            if spec["type"] == "pad":
                expect(not payload, f"{place} has a pad with contents")
                continue
            what = f"{spec.name} in {place}"
            expect(spec.name in names, f"{what} is not listed")
            expect(bool(kind & NESTED) == (spec["type"] == "nest"),
                   f"{what} has the wrong nest flag")
            value = self._value(what, spec, payload)
            if spec.is_multi:
                found.setdefault(spec.name, []).append(value)
            else:
                expect(spec.name not in found, f"{what} is repeated")
                found[spec.name] = value
            self.met.add(what)
        return found

    def _value(self, what, spec, payload):
        kind, size, checks = spec["type"], len(payload), spec.get("checks", {})
        complaint = f"{what} is no such {kind}: {payload.hex()}"
        if kind == "nest":
            space = self.family.attr_sets[spec["nested-attributes"]]
            return self._members(space.name, space, space, payload)
        if kind == "string":
            expect(payload.endswith(b"\0") and payload.isascii()
                   and payload[:-1].decode().isprintable(), complaint)
            return text(payload)
        if kind == "binary":
            expect(checks.get("min-len", 0) <= size
                   <= checks.get("max-len", size)
                   and size == checks.get("exact-len", size), complaint)
            return payload
        expect(size == SIZES.get(kind), complaint)
        return number(payload)

    def check_all_met(self):
        """Or the spec could promise what never comes, with any type."""
        promised = {f"{name} in {op.name} {mode}"
                    for op in self.family.msgs.values() for mode in op.modes
                    for name in listed(op, mode)}
        promised |= {f"{name} in {space.name}"
                     for space in self.family.attr_sets.values()
                     if space.subset_of
                     for name in space if space[name]["type"] != "pad"}
        missing = sorted(promised - self.met)
        expect(not missing, f"never came: {', '.join(missing)}")
