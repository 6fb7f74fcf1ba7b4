# SPDX-License-Identifier: GPL-2.0
"""In a guest: read the first part of a dump of connections, and stall.

Usage: staller.py FILE

It reads the rest once FILE exists. Each id is printed as it arrives.
"""

import os
import struct
import sys
import time

import raw_netlink as netlink

LOCAL, ID = 6, 8


def print_part(link):
    """Return whether there is more."""
    part = link.recv(8192)
    while part:
        size, kind = struct.unpack_from("IH", part)
        if kind == netlink.DONE:
            assert part[16:20] == bytes(4), "the dump failed"
            return False
        local = netlink.attributes(netlink.attributes(part[20:size])[LOCAL])
        print(f"{struct.unpack('I', local[ID])[0]:#010x}")
        part = part[size:]
    return True


def main(go):
    with netlink.connect() as link:
        link.send(netlink.request(netlink.describe()[0],
                                  netlink.GET_CONNECTION, flags=netlink.DUMP))
        print_part(link)
        sys.stdout.flush()
        while not os.path.exists(go):
            time.sleep(0.1)
        while print_part(link):
            pass


if __name__ == "__main__":
    main(*sys.argv[1:])
