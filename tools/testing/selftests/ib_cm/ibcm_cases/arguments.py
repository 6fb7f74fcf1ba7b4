# SPDX-License-Identifier: GPL-2.0
"""What ibcm says when it cannot do its job."""

import json
import re
import subprocess

from guests import HERE, LIB, expect
from vm.host import BUILD, SOURCE, run

from .host import IBCM, NOBODY, has, matches

PRIVILEGED = "show 1", "watch", "capture -w /tmp/kept", "stats", "close port 1"
COMMANDS = "list", "why", *PRIVILEGED

BAD = {
    "lust": "unknown command 'lust'",
    "-x list": "unknown option '-x'",
    "list --colour": "unknown option '--colour'",
    "-color=red": "no colour setting 'red'",
    "list peer": "no value after 'peer'",
    "list pear 1": "unknown word 'pear'",
    "list peer 1.2.3": "is no peer: give an IP address, a GID",
    "list peer fe80::1::2": "is no peer",
    "list peer 0": "is no peer",
    "list peer 192.0.2.1/33": "is no prefix length: give a number from 0 to",
    "close peer localhost/24": "is no prefix: give a plain address",
    "close peer fe80::1%lo": "takes no address with a scope",
    "list peer 192.0.2.1:0": "is no port",
    "list port 65536": "is no port: give a number from 0 to 65535",
    "list port 0x": "is no port",
    "list port 1 port 2": "more than one 'port'",
    "list service 0x10000000000000000": "is no service id",
    "list service tcp/70000": "is no port",
    "list service sctp/1": "is no service id: give a port, as in tcp/4420",
    "list qpn ?>?": "is no QPN",
    "list pid 0": "is no pid",
    "list process a_name_of_16_chr": "the kernel keeps, 'a_name_of_16_ch'",
    "list netns /etc/passwd": "is no network namespace",
    "close --cgroup=": "'' is no cgroup",
    "close since 1m": "close takes no 'since'",
    "why since 1h30": "is no time: give one such as 10m",
    "why since 25:00": "is no time",
    "ping *": r"ping takes no '\*'",
    "list state up": "is no state: give listen, connecting",
    "list dev rxe0/x": "is no device port",
    "why state idle": "why takes no 'state'",
    "why cause \033[2J": r"'\?\[2J' is no cause",
    "show": "show needs an id",
    "show 123456789": "is no id",
    "watch count 0": "is no count",
    "capture": "capture needs -w FILE",
    "-j capture -w -": "needs a pipe",
    "-j stats prometheus": "not both",
    "switch": "switch to which. Give ours or stock",
    "switch theirs": "no module 'theirs': give ours or stock",
    "switch stock now": "unknown word 'now'",
}


def on_this_machine(host):
    return BUILD / host.guest.machine.kernel.name / "tools/ibcm/ibcm"


def bad_arguments(host):
    """a bad argument is named, with what would do"""
    for arguments, complaint in BAD.items():
        done = subprocess.run([on_this_machine(host), *arguments.split()],
                              capture_output=True, text=True)
        expect(f"status and output of {arguments}",
               (done.returncode, done.stdout), (2, ""))
        matches(done.stderr, rf"\Aibcm: .*{complaint}.*\n\Z")


def every_name_is_known(host):
    """the filters, the completion and the manual know the module's names"""
    names = (SOURCE / "drivers/infiniband/core/cm/diag/names.c").read_text()
    manual = (SOURCE / "Documentation/admin/troubleshoot.md").read_text()
    causes = set(re.findall(r'CM_CAUSE_\w+\]\s*= "(\w+)"', names)) - {"none"}
    states = re.findall(r'"(\w+)"', names.split("cm_state_names")[1]
                        .split("};")[0])

    def completions(*words):
        return set(run("bash", "-c", '. "$1"; COMP_WORDS=("${@:2}" ""); '
                       'COMP_CWORD=$(($# - 1)); _ibcm "$2" "" "${!#}"; '
                       'echo "${COMPREPLY[@]}"', "bash",
                       SOURCE / "tools/ibcm/completion.bash",
                       on_this_machine(host), *words).split())

    expect("causes", completions("why", "cause"), causes)
    expect("states", completions("list", "state"),
           {*states, "connecting", "closing"})
    expect("keywords", completions("-j", "stats"), {"dev", "prometheus"})
    usage = run(on_this_machine(host), "help")
    commands = set(re.findall(r"^  (\w+)", usage, re.M))
    expect("commands", completions() - {"help"}, commands)
    page = (SOURCE / "tools/ibcm/ibcm.8").read_text()
    expect("not in ibcm.8", [
        word for word in commands | completions("why") | completions("watch")
        if not re.search(rf'^\.TP\n\.B\w* "?{word}\b', page, re.M)
        and word not in ("count", "buffer")], [])
    expect("not in the manual",
           [cause for cause in causes if f"`{cause}`" not in manual], [])


def each_command_says(host, complaint, prefix="", commands=COMMANDS):
    host.run("echo precious >/tmp/kept; chmod 666 /tmp/kept")
    for command in commands:
        status, output = host.attempt(f"{prefix} {IBCM} {command}")
        expect(f"status of {command}", status, 1)
        matches(output, rf"\Aibcm: {complaint}\Z")
    expect("the old capture", host.run("cat /tmp/kept"), "precious")


def not_loaded(host):
    """without ib_cm, it says so"""
    each_command_says(host, 'ib_cm is not loaded: run "sudo modprobe ib_cm"')


def stock_is_loaded(host):
    """with the stock module, it says so, and what to do"""
    host.defer(f"unload ib_cm; cm_select {host.guest.machine.cm}")
    host.run("cm_select stock && cm_load")
    each_command_says(host, "the stock ib_cm is loaded.*: install ours.*")
    status, output = host.attempt(f"{IBCM} -j status")
    expect("status", status, 1)
    has(json.loads(output), loaded={"module": "stock", "used_by": ["rdma_cm"]},
        next={"module": "stock"}, settings={})


def unprivileged(host):
    """only list, why and status work without CAP_NET_ADMIN"""
    host.defer("unload ib_cm")
    host.run("cm_load")
    each_command_says(host, "this needs CAP_NET_ADMIN: run it with sudo",
                      NOBODY, PRIVILEGED)
    expect("lists", host.run(f"{NOBODY} {IBCM} -j list; "
                             f"{NOBODY} {IBCM} -j why"), "[]\n[]")
    host.set("window", 7)
    has(json.loads(host.run(f"{NOBODY} {IBCM} -j status")),
        loaded={"module": "ours", "version": run(SOURCE / "scripts/version")
                .strip()},
        settings={"window": 7, "replay": True, "strict_source": False})
    matches(host.text("status"),
            r"\ALoaded: +ours, version [\d.]+, used by rdma_cm$")
    # ibcm would give up before it tried these.
    expect("raw requests",
           host.run(f"python3 -B /src/{HERE}/ibcm_cases/raw_netlink.py"),
           "as root: EINVAL EINVAL EINVAL ENOTSUP\n"
           "as nobody: EPERM EPERM EPERM")


def watcher_notices_unloading(host):
    """watch keeps no module loaded, and ends when it goes"""
    host.run("cm_load")
    pid = host.start("watch", "/tmp/watch")
    matches(host.run(f"{LIB}; unload ib_cm && wait_for 60 test ! -e "
                     f"/proc/{pid} && cat /tmp/watch.err"),
            "^ibcm: ib_cm has been unloaded")


CASES = [bad_arguments, every_name_is_known, not_loaded, stock_is_loaded,
         unprivileged, watcher_notices_unloading]
