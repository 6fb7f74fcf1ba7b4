# SPDX-License-Identifier: GPL-2.0
"""In a guest: send netlink requests, and print all that comes, in hexadecimal.

Usage: relay.py [--join GROUP FILE] REQUEST...

With a group, it sends the requests again once FILE exists.
"""

import os
import socket
import struct
import sys
import time

import raw_netlink as netlink

SO_RCVBUFFORCE = 33


def exchange(link, request):
    """A request must be a dump or ask for an ACK, so that its end is known."""
    link.send(bytes.fromhex(request))
    while True:
        part = link.recv(1 << 16)
        while part:
            size, kind = struct.unpack_from("IH", part)
            if kind in (netlink.ERROR, netlink.DONE):
                code, = struct.unpack_from("i", part, 16)
                if code:
                    sys.exit(f"{request}: {os.strerror(-code)}")
                return
            print(part[:size].hex())
            part = part[size + -size % 4:]


def main(*requests):
    with netlink.connect() as link:
        if requests[0] == "--join":
            _, group, go, *requests = requests
            # Nothing is read meanwhile, so the socket must hold it all.
            link.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 24)
            link.setsockopt(netlink.SOL_NETLINK, netlink.ADD_MEMBERSHIP,
                            int(group))
            for request in requests:
                exchange(link, request)
            sys.stdout.flush()
            while not os.path.exists(go):
                time.sleep(0.1)
        for request in requests:
            exchange(link, request)


if __name__ == "__main__":
    main(*sys.argv[1:])
