# SPDX-License-Identifier: GPL-2.0
"""The trace events of the system ib_cma, beside those of the stock module."""

import re

from guests import expect

from .pair import SERVER, afresh
from .soft_roce import route_clients

TRACING = "/sys/kernel/tracing"
EVENTS = f"{TRACING}/events/ib_cma"
# Kernels have one or the other, and we have both.
RENAMED = {"icm_send_mra_unknown_err", "icm_prepare_mra_unknown_err"}
# Only a slow guest has these.
REPEATS = {"icm_send_mra", "icm_send_dup_req", "icm_send_dup_rep"}


def formats(host):
    """Return each event's fields, its text, and the names of its numbers."""
    found = {}
    for text in host.run(f"cat {EVENTS}/*/format").split("name: ")[1:]:
        shown = text.partition("print fmt: ")[2]
        found[text.split()[0]] = (
            re.findall(r"field:.*", text),
            re.sub(r'[\s,]*\{ *\d+, *"\w+" *\}', "", shown).strip(),
            set(re.findall(r'\{ *(\d+), *"(\w+)" *\}', shown)))
    return found


def trace(host):
    """Return the events of a connection and a reject, with ids by role."""
    host.run(f": >{TRACING}/trace; echo 1 >{EVENTS}/enable")
    server = host.peer(f"-s -q 2 {SERVER} 7200")
    client = host.peer(f"-q 1 {SERVER} 7200")
    server.wait_for("ESTABLISHED")
    host.stop(client)
    server.wait_for("DISCONNECTED")
    host.stop(server)
    server = host.peer(f"-s -r {SERVER} 7201")
    client = host.peer(f"-q 3 {SERVER} 7201")
    client.wait_for("REJECTED")
    text = host.run(f"echo 0 >{EVENTS}/enable; cat {TRACING}/trace")
    host.stop(client)
    host.stop(server)

    ids = {"0": 0}
    return [(name, re.sub(r"(?<=_id=)\d+", lambda match: str(
                ids.setdefault(match[0], len(ids))), fields))
            for name, fields in re.findall(r" (icm_\w+): (.*)", text)
            if name.startswith("icm_send_") and name not in REPEATS
            and not name.endswith("_err")]


def without_mra(events):
    """A repeat draws an MRA, and that shows in the state."""
    return [(name, re.sub(r"MRA_(RE[QP])_(SENT|RCVD)", lambda match: match[1]
                          + ("_RCVD" if match[2] == "SENT" else "_SENT"),
                          fields)) for name, fields in events]


def like_stock(host):
    """ib_cma: the events have stock's names and fields, and fire as its do"""
    host.defer(f"cm_select {host.guest.machine.cm}; "
               "[ $(cm_loaded) != stock ] || unload ib_cm")
    # Stock cannot restart a QP 1 that an earlier case has stopped.
    host.run("rxe_remove")
    afresh(host, "stock")
    route_clients(host)
    stock, stock_trace = formats(host), without_mra(trace(host))
    afresh(host)
    ours, our_trace = formats(host), without_mra(trace(host))

    expect("names", set(ours), set(stock) | RENAMED)
    for name, (fields, text, numbers) in stock.items():
        expect(name, ours[name][:2], (fields, text))
        expect(f"numbers without a name in {name}", numbers - ours[name][2],
               set())
    expect("stock's events", [name for name, _ in stock_trace],
           [f"icm_send_{message}" for message in
            "req rep rtu dreq drep req rej".split()])
    expect("our events", our_trace, stock_trace)


CASES = [like_stock]
