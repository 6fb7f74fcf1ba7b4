# SPDX-License-Identifier: GPL-2.0
"""Two Soft-RoCE devices: clients are on rxe0, and servers on rxe1."""

from guests import ADDRESSES, PATIENCE

CLIENT, SERVER = ADDRESSES


def afresh(host, cm=None):
    host.run(f"""
        unload ib_cm && cm_select {cm or host.guest.machine.cm} && cm_load &&
        {{ [ -e /sys/class/infiniband/rxe1 ] ||
           {{ modprobe veth && rxe_pair; }}; }} &&
        wait_for {PATIENCE} grep -rqs :ffff: \
            /sys/class/infiniband/rxe1/ports/1/gids""")


def cut(host, *interfaces):
    """Lose all that they send."""
    for name in interfaces:
        host.defer(f"tc qdisc replace dev {name} root noqueue")
        host.run(f"tc qdisc replace dev {name} root netem loss 100%")


def mend(host, name):
    host.run(f"tc qdisc replace dev {name} root noqueue")
