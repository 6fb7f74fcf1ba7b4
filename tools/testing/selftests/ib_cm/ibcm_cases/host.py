# SPDX-License-Identifier: GPL-2.0
"""A guest, as an operator with ibcm sees it."""

import json
import re
import shlex
import time
import traceback

from guests import LIB, PATIENCE, PEER, Peer, expect
from vm.host import Failure

IBCM = "/build/tools/ibcm/ibcm"
PARAMETERS = "/sys/module/ib_cm/parameters"
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
FILTERS = {"Id": "id", "State": "state", "Device": "dev", "Local": "local",
           "Peer": "peer", "Service": "service", "QPNs": "qpn",
           "Owner": "owner", "Netns": "netns", "Cgroup": "cgroup"}


def matches(text, pattern):
    if not re.search(pattern, text, re.M):
        raise Failure(f"wanted /{pattern}/ in:\n{text}")


def has(found, **wanted):
    """Check members. One that is an object must have at least those given."""
    for name, value in wanted.items():
        if isinstance(value, dict):
            has(found.get(name, {}), **value)
        else:
            expect(f"{name} in {found}", found.get(name), value)


def only(found):
    expect(f"entries in {found}", len(found), 1)
    return found[0]


def in_cgroup(host, path):
    """Make one. Return the words that run a command in it."""
    host.run("mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none "
             f"/sys/fs/cgroup; mkdir -p /sys/fs/cgroup{path}")
    return f"""sh -c 'echo $$ >/sys/fs/cgroup{path}/cgroup.procs && """ \
        """exec "$@"' sh"""


class Program(Peer):
    """The peer program, started by a command that ends in its exec."""

    def __init__(self, guest, log, command):
        self.guest = guest
        self.log = log
        self.pid = int(guest.run(
            f": >{log}; {command} >>{log} 2>&1 & echo $!"))


class Host:
    def __init__(self, guest):
        self.guest = guest
        self.run = guest.run
        self._peers = []
        self._afterwards = []

    def play(self, case):
        try:
            case(self)
        except (LookupError, TypeError, ValueError):
            raise Failure(traceback.format_exc()) from None
        finally:
            while self._peers:
                self.stop(self._peers[-1])
            while self._afterwards:
                self.run(self._afterwards.pop())
            self.run(f"{LIB}; log_is_clean")

    def defer(self, command):
        self._afterwards.append(command)

    def set(self, parameter, value):
        """Set a parameter until the case ends."""
        file = f"{PARAMETERS}/{parameter}"
        self.defer(f"echo {self.run(f'cat {file}; echo {value} >{file}')} "
                   f">{file}")

    def attempt(self, command):
        """Return the exit status and the output."""
        lines = []
        return self.guest.stream(command, lines.append), "\n".join(lines)

    def text(self, arguments):
        return self.run(f"{IBCM} {arguments}")

    def json(self, arguments):
        return json.loads(self.text(f"-j {arguments}"))

    def rows(self, arguments):
        """Return the cells of each row of a table, by their titles."""
        titles, *rows = (re.split("  +", line)
                         for line in self.text(arguments).splitlines())
        return [dict(zip(titles, row, strict=True)) for row in rows]

    def accepts_back(self, filters=""):
        """The cells of each row, as filters, must all fit that row."""
        rows = self.rows(f"list {filters}")
        expect("there are rows", bool(rows), True)
        for row in rows:
            words = shlex.join(word for title, keyword in FILTERS.items()
                               if row[title] != "-"
                               for word in (keyword, row[title]))
            expect(words, [each["Id"] for each in self.rows(f"list {words}")],
                   [row["Id"]])

    def until(self, arguments, enough=bool):
        """Repeat a command until its JSON is enough, and return that."""
        deadline = time.monotonic() + PATIENCE
        while not enough(found := self.json(arguments)):
            if time.monotonic() > deadline:
                raise Failure(f"gave up on ibcm {arguments}: {found}")
        return found

    def why(self, filters, pattern):
        """Wait for one failure, whose line must match. Return its JSON."""
        failure = only(self.until(f"why {filters}"))
        matches(self.text(f"why {filters}"),
                rf"^\w+ \d\d [\d:]{{8}}  {pattern}.*\n +\S")
        return failure

    def start(self, arguments, log):
        """Start watch or capture, and return its process id."""
        pid = self.run(f": >{log}.err; {IBCM} {arguments} >{log} 2>>{log}.err"
                       f" & echo $!; wait_for {PATIENCE} grep -q Ctrl-C "
                       f"{log}.err")
        self.defer(f"kill -KILL {pid} 2>/dev/null; true")
        return pid

    def finish(self, pid, log):
        """Return what it has printed."""
        return self.run(f"kill -CONT {pid}; kill {pid}; wait_for {PATIENCE} "
                        f"test ! -e /proc/{pid} && cat {log}")

    def peer(self, arguments, program=PEER):
        peer = Program(self.guest, f"/tmp/peer-{len(self._peers)}",
                       f"{program} {arguments}")
        self._peers.append(peer)
        if "-s" in arguments.split():
            peer.wait_for("listening")
        return peer

    def stop(self, peer):
        self._peers.remove(peer)
        return peer.stop()
