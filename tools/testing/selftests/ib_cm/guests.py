# SPDX-License-Identifier: GPL-2.0
"""What the suites share that drive guests from the host."""

from pathlib import Path

from vm.host import SOURCE, Failure
from vm.qemu import Guest

HERE = Path(__file__).resolve().parent.relative_to(SOURCE)
PEER = f"/build/{HERE}/peer/peer"
IBCM = "/build/tools/ibcm/ibcm"
LIB = f". /src/{HERE}/lib.sh"
ADDRESSES = "192.0.2.1", "192.0.2.2"
# Seconds after which something counts as hung.
PATIENCE = 60


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failure(f"{what}:\n  found  {found}\n  wanted {wanted}")


def set_up(guest: Guest, address: str) -> None:
    guest.run(f"{LIB}; boot_is_clean && modprobe virtio_net && cm_load && "
              f"rxe_add rxe0 eth0 {address} && wait_for {PATIENCE} "
              "grep -rqs :ffff: /sys/class/infiniband/rxe0/ports/1/gids")
    expect("ib_cm", guest.run("cm_loaded"), guest.machine.cm)


def wait_until_checked(guest: Guest, role: str) -> None:
    """Wait until the peer has passed the test that precedes any checks."""
    guest.run(f"passed() {{ {IBCM} -j peers | "
              f"grep -Eq '\"checked\": ?\"({role}|both)\"'; }}; "
              f"wait_for {PATIENCE} passed")


class Peer:
    """The peer program, in the background of a guest."""

    def __init__(self, guest: Guest, log: str, arguments: str) -> None:
        self.guest = guest
        self.log = log
        self.pid = int(guest.run(
            f": >{log}; {PEER} {arguments} >>{log} 2>&1 & echo $!"))

    def wait_for(self, event: str, count: int = 1) -> None:
        """Wait for a line, or the program's end. Its log tells which."""
        self.guest.stream(
            f"timeout {PATIENCE} tail -n +1 -f --pid {self.pid} {self.log} |"
            f" grep -m {count} '^{event.split()[0]}'", lambda line: None)

    def go_ahead(self) -> None:
        self.guest.run(f"kill -USR1 {self.pid}")

    def stop(self) -> list[str]:
        """Return its events, once the kernel has destroyed its ids."""
        return self.guest.run(
            f"kill -KILL {self.pid}; "
            f"wait_for {PATIENCE} test ! -e /proc/{self.pid} && "
            f"cat {self.log}").splitlines()
