# SPDX-License-Identifier: GPL-2.0
"""Unmodified programs in a sandbox, through the proxy, for interop.py."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from guests import ADDRESSES, PATIENCE, expect
from vm.qemu import Guest

PROXY = "/build/tools/proxy"
SANDBOX = ("setpriv --reuid 65534 --regid 65534 --clear-groups bwrap "
           "--unshare-all --die-with-parent --ro-bind / / --dev /dev "
           "--proc /proc --tmpfs /run --bind /run/ibcm-proxy{,} "
           "--bind /run/relay{,} --dev-bind /dev/infiniband/uverbs0{,}")
# dtest's server greets its client by TCP, which is no business of the proxy's.
# Only then does it listen, so the greeting waits in a file until it does.
DTEST_PORT = 15828
DTEST_LISTENS = f"grep -q ':{DTEST_PORT:04X} 0*:0000 0A' /proc/net/tcp"
GREETING = "/run/relay/greeting"
TAKE_GREETING = (f"socat -u TCP:{{}}:{DTEST_PORT},forever,interval=0.1 "
                 f"CREATE:{GREETING}")
GIVE_GREETING = (f"socat -u OPEN:{GREETING} TCP-LISTEN:{DTEST_PORT},reuseaddr "
                 f"&>/dev/null & until {DTEST_LISTENS}; do sleep .1; done")


@dataclass(frozen=True)
class Program:
    name: str
    port: int
    server: str
    client: str
    success: str    # in the client's output, since some exit with 0 anyway
    # The client calls again as the server begins to listen, and crashes if
    # it is too early.
    races: bool = False
    greets: bool = False


RPING = "/src/tools/vm/guest/excuse-rping rping"
PERFTEST = "ib_write_bw -R -F -d rxe0 -s 4096 -n 100"
DTEST = "env DAT_OVERRIDE=/etc/cma.conf dtest -P cma -b 4096 -W -D -B 10"
PROGRAMS = [
    Program("rping", 7174, RPING + " -s -a {} -p 7174 -V",
            RPING + " -c -a {} -p 7174 -C 3 -vV", "ping data: rdma-ping-2"),
    Program("ucmatose", 7471, "ucmatose -m -c 4 -C 5 -b {}",
            "ucmatose -m -c 4 -C 5 -s {}", "return status 0"),
    Program("rdma_server and rdma_client", 7471, "rdma_server",
            "rdma_client -s {}", "rdma_client: end 0"),
    Program("ib_write_bw -R", 18515, PERFTEST, PERFTEST + " {}",
            " 4096       100 ", races=True),
    Program("dtest", 45248, f"{DTEST} -s", DTEST + " -h {}", "PASSED",
            greets=True),
]


def start_proxy(guests: list[Guest]) -> None:
    for guest, address in zip(guests, ADDRESSES):
        guest.run("echo 'cma u2.0 nonthreadsafe default libdaplofa.so.2 "
                  f"dapl.2.0 \"{address} 0\" \"\"' >/etc/cma.conf")
    guests[0].run(f"""{PROXY}/ibcm-proxyd &>/run/proxy-log &
        mkdir -m 777 /run/relay && chmod 666 /dev/infiniband/uverbs0 &&
        wait_for {PATIENCE} test -S /run/ibcm-proxy/socket &&
        chgrp 65534 /run/ibcm-proxy/socket""")
    expect("the sandbox's devices and interfaces", guests[0].run(
        f"{SANDBOX} sh -c 'ls /dev/infiniband; ip -br link | cut -c-2'"),
        "uverbs0\nlo")


def _sandboxed(command: str, before: str) -> str:
    return (f"{SANDBOX} bash -c \"{before}\"'\nexec \"$@\"' - "
            f"{PROXY}/ibcm-proxy-run {command}")


@contextmanager
def _late_requests(guest: Guest) -> Iterator[None]:
    """Delay what has a REQ's attribute."""
    guest.run("tc qdisc add dev eth0 root handle 1: prio bands 2 priomap"
              f"{' 0' * 16} && tc qdisc add dev eth0 parent 1:2 netem delay 2s"
              " && tc filter add dev eth0 parent 1: protocol ip u32 "
              "match u16 0x0010 0xffff at 64 flowid 1:2")
    try:
        yield
    finally:
        guest.run("tc qdisc del dev eth0 root")


def meet(guests: list[Guest], program: Program, server_end: int) -> None:
    """The end in guest 0 is in the sandbox."""
    server, client = guests[server_end], guests[1 - server_end]
    address = ADDRESSES[server_end]
    serve = program.server.format(address)
    ready, relay = f"wait_for {PATIENCE} listening {program.port}", ""
    if program.greets:
        guests[0].run(f"rm -f {GREETING}")
        if server_end:
            client.run(f"{TAKE_GREETING.format(address)} &>/dev/null &")
            address, relay = "127.0.0.1", GIVE_GREETING
        else:
            relay = f"{TAKE_GREETING.format('127.0.0.1')} &"
    call = program.client.format(address)
    if server_end:
        call = _sandboxed(call, relay)
    else:
        serve = _sandboxed(serve, relay)

    limit = f"timeout -k 5 {2 * PATIENCE}"
    pid = server.run(f"rm -f /tmp/status; ({limit} {serve}; echo $? "
                     f">/tmp/status) &>/tmp/served & echo $!; {ready}")
    if program.greets:
        guests[0].run(f"wait_for {PATIENCE} test -s {GREETING}")
        if not server_end:
            server.run(GIVE_GREETING)
    said: list[str] = []
    with _late_requests(client) if program.races else nullcontext():
        status = client.stream(f"{limit} {call}", said.append)
    served = server.run(f"(({status})) && pkill -P {pid}; wait_for "
                        f"{3 * PATIENCE} test -s /tmp/status && "
                        "cat /tmp/served /tmp/status")
    output = "\n".join([*said, served])
    expect(f"success and the statuses after\n{output}",
           (program.success in "".join(said), status, served.split()[-1]),
           (True, 0, "0"))
