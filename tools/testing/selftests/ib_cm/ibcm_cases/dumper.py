# SPDX-License-Identifier: GPL-2.0
"""In a guest: dump ib_cm's tables until told to end, while it comes and goes.

Starting ibcm each time would take the debug kernel seconds.
"""

import random
import signal
import struct
import sys
import time

import raw_netlink as netlink

dumps = 0


def dump():
    """Returns whether it got anything. One in four is left half read."""
    answer = netlink.ask(netlink.CONTROL, netlink.GET_FAMILY,
                         netlink.attribute(netlink.FAMILY_NAME, b"ib_cm\0"))
    if netlink.error_of(answer) != "answered":
        return False
    family = netlink.attributes(answer[20:])[netlink.FAMILY_ID]
    parts = 0
    with netlink.connect() as link:
        link.send(netlink.request(*struct.unpack("H", family),
                                  random.choice([1, 1, 1, 2, 3]),
                                  flags=netlink.DUMP))
        most = random.choice([1, 100, 100, 100])
        # The kernel makes each part as the last is read.
        link.setblocking(False)
        try:
            while parts < most and link.recv(4096)[4:6] == family:
                parts += 1
                time.sleep(random.random() / 100)
        except OSError:
            pass
    return bool(parts)


def end(*_):
    print(f"dumps={dumps}")
    sys.exit()


signal.signal(signal.SIGTERM, end)
while True:
    dumps += dump()
    time.sleep(0.05)
