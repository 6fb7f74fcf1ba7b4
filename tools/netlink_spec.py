# SPDX-License-Identifier: GPL-2.0
"""Load the spec of the netlink family, and check the header against it."""

import re
import runpy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from vm import kernels
from vm.host import SOURCE, Failure

SPEC = SOURCE / "Documentation/netlink/specs/ib_cm.yaml"
HEADER = SOURCE / "include/uapi/rdma/ib_cm_netlink.h"
# The kernel's SpecFamily, which has no annotations
Family = Any


def load(path: Path = SPEC) -> Family:
    """The kernel's own parser applies its schema and assigns the numbers."""
    source = kernels.source()
    parser = runpy.run_path(str(source / "tools/net/ynl/lib/nlspec.py"))
    schema = source / "Documentation/netlink/genetlink-legacy.yaml"
    try:
        return parser["SpecFamily"](path, schema)
    # It raises plain Exception too.
    except Exception as error:
        raise Failure(f"{path} is no valid spec: {error}") from None


def compare(where: str, found: Mapping[str, object],
            specified: Mapping[str, object]) -> None:
    """Fail on whatever differs, or is in only one of the two."""
    differences = [
        f"{name}: {found.get(name, 'nothing')} in {where}, "
        f"but {specified.get(name, 'nothing')} in the spec"
        for name in sorted({*found, *specified})
        if found.get(name) != specified.get(name)]
    if differences:
        raise Failure("\n".join(differences))


def _c_name(name: str) -> str:
    return name.upper().replace("-", "_")


def _declared(header: str) -> Iterator[tuple[str, object]]:
    code = re.sub(r"/\*.*?\*/", "", header, flags=re.S)
    # The include guard has no value, and so is left out.
    yield from re.findall(r"^#define[ \t]+(\w+)[ \t]+(\S.*?)\s*$", code, re.M)
    for enum, body in re.findall(r"\benum\s*(\w*)\s*\{(.*?)\}", code, re.S):
        value = -1
        for entry in body.strip().rstrip(",").split(","):
            name, _, given = map(str.strip, entry.partition("="))
            value = int(given, 0) if given else value + 1
            yield name, f"{value} of enum {enum}"


def _enum(about: Any, members: Any) -> Iterator[tuple[str, object]]:
    values = {"unspec": 0} | {name: each.value for name, each in members}
    for name, value in values.items():
        yield (_c_name(about["name-prefix"] + name),
               f"{value} of enum {_c_name(about['enum-name']).lower()}")


def _specified(family: Family) -> Iterator[tuple[str, object]]:
    yield _c_name(family["c-family-name"]), f'"{family.name}"'
    yield _c_name(family["c-version-name"]), str(family["version"])
    for name, group in family.mcast_groups.items():
        yield _c_name(group["c-define-name"]), f'"{name}"'
    yield from _enum(family["operations"], family.msgs.items())
    for space in family.attr_sets.values():
        if not space.subset_of:
            about = space.yaml
            count = _c_name(about["attr-cnt-name"])
            yield from _enum(about, space.items())
            yield count, (f"{max(space.attrs_by_val) + 1} of enum "
                          + _c_name(about["enum-name"]).lower())
            yield _c_name(about["attr-max-name"]), f"({count} - 1)"


def listed(operation: Any, mode: str, part: str = "reply") -> list[str]:
    """Return the attributes of a "do", a "dump" or an "event"."""
    message = operation.yaml.get(mode, {})
    if mode != "event":
        message = message.get(part, {})
    return list(message.get("attributes", []))


def _flaws(family: Family) -> Iterator[str]:
    """The schema asks for no attribute's doc, and follows no name."""
    for space in family.attr_sets.values():
        for name, attribute in space.items():
            if not attribute.get("doc"):
                yield f"{name} has no doc"
            if (attribute["type"] == "nest" and
                    attribute.get("nested-attributes")
                    not in family.attr_sets):
                yield f"{name} nests no known set"
    for name, operation in family.msgs.items():
        if (operation.is_async
                and operation.get("mcgrp") not in family.mcast_groups):
            yield f"{name} goes to no known group"
        yield from (f"{name} lists the unknown attribute {each}"
                    for mode in operation.modes
                    for part in ("request", "reply")
                    for each in listed(operation, mode, part)
                    if each not in operation.attr_set)


def check(path: Path = SPEC) -> None:
    family = load(path)
    if flaws := sorted(set(_flaws(family))):
        raise Failure("\n".join(flaws))
    compare(HEADER.name, dict(_declared(HEADER.read_text())),
            dict(_specified(family)))
