# SPDX-License-Identifier: GPL-2.0
"""The series for Prometheus and the alert rules, as promtool judges them."""

import re
from pathlib import Path

from guests import HERE, PATIENCE, expect
from vm.host import SOURCE
from vm.promtool import promtool

from .host import IBCM, matches
from .pair import CLIENT, SERVER, afresh
from .soft_roce import route_clients

RULES = SOURCE / "tools/ibcm/alerts.yml"
SECOND_CLIENT = "192.0.2.4"
ABSENT = [f"192.0.2.{number}" for number in range(128, 162)]
CALLER = f"/src/{HERE}/ibcm_cases/vain_caller.py"


def scrape(host):
    """Return the values by series."""
    text = host.text("stats prometheus") + "\n"
    promtool("check", "metrics", stdin=text)
    samples = re.findall(r"^(ibcm_.*) (\S+)$", text, re.M)
    values = {series: float(value) for series, value in samples}
    expect("series that come twice", len(samples) - len(values), 0)
    return values


def rules(host):
    """the alert rules fire when they should, and only then"""
    promtool("check", "rules", "--lint-fatal", RULES)
    tests = Path(__file__).with_name("alerts_test.yml")
    promtool("test", "rules", tests)
    expect("alerts with a test",
           set(re.findall(r"alertname: (\w+)", tests.read_text())),
           set(re.findall(r"alert: (\w+)", RULES.read_text())))


def without_the_module(host):
    """prometheus: ibcm_up is 0 without the module, and that is no failure"""
    host.run("unload ib_cm")
    expect("series", scrape(host), {'ibcm_up{module="none"}': 0})


def series(host):
    """prometheus: gauges, and series for no more than the 32 worst peers"""
    afresh(host)
    route_clients(host)
    server = host.peer(f"-s -q 2 {SERVER} 7110")
    host.peer(f"-q 1 {SERVER} 7110")
    server.wait_for("ESTABLISHED")
    # The server is now two peers of one port, whose series must be one.
    host.defer(f"ip addr del {SECOND_CLIENT}/24 dev roce0")
    host.run(f"ip addr add {SECOND_CLIENT}/24 dev roce0 && wait_for {PATIENCE}"
             " grep -rqs :c000:0204 /sys/class/infiniband/rxe0/ports/1/gids")
    # The request counts, with or without an answer. -W also limits the lookup.
    host.attempt(f"{IBCM} ping {SERVER} local {SECOND_CLIENT} -c 1 -W 2")
    expect("twins", len(host.json(f"peers peer {SERVER}")), 2)

    values = scrape(host)
    port = 'device="rxe0",port="1"'
    wanted = {
        'ibcm_up{module="ours"}': 1,
        f'ibcm_connections{{{port},state="established"}}': 1,
        'ibcm_connections{device="rxe1",port="1",state="established"}': 1,
        'ibcm_listeners{device="rxe0"}': 0,
        'ibcm_listeners{device="rxe1"}': 1,
        f'ibcm_peer_connections{{{port},peer="{SERVER}"}}': 1,
        f'ibcm_peer_connects_total{{{port},peer="{SERVER}"}}': 1,
        f'ibcm_peer_requests_total{{{port},peer="{SERVER}"}}': 2}
    expect("values", {name: values.get(name) for name in wanted}, wanted)
    for name in re.findall(r"ibcm_\w+", RULES.read_text()):
        matches("\n".join(values), f"^{name}{{")
    for label in re.findall(r'(ibcm_\w+)\{(.*?)\}', RULES.read_text()):
        matches("\n".join(values), "^%s{.*%s" % label)

    host.defer("ip neigh flush dev roce0 to 192.0.2.128/26 nud permanent")
    host.run("ip -batch - <<EOF\n" + "".join(
        f"neigh replace {address} dev roce0 lladdr 02:00:00:00:00:01\n"
        for address in ABSENT) + "EOF")
    host.set("connect_timeout_ms", 1)
    host.run(f"python3 -S {CALLER} {CLIENT} {' '.join(ABSENT)}")
    values = scrape(host)
    expect("the healths of peers with series",
           [value for name, value in values.items()
            if name.startswith("ibcm_peer_health")], [2] * 32)
    expect("silent peers", values[f'ibcm_peers{{{port},health="silent"}}'],
           len(ABSENT))
    matches(host.text("stats"),
            r"(^Peer .* is silent\.\n){3}.* shows these and 3\d more")


CASES = [rules, without_the_module, series]
