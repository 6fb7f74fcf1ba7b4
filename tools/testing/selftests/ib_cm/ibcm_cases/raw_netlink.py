# SPDX-License-Identifier: GPL-2.0
"""In a guest: print how the family refuses what ibcm never asks of it."""

import errno
import os
import socket
import struct

NETLINK_GENERIC, SOL_NETLINK, ADD_MEMBERSHIP = 16, 270, 1
CONTROL, GET_FAMILY, FAMILY_ID, FAMILY_NAME, GROUPS = 16, 3, 1, 2, 7
GROUP_ID = 2
REQUEST, DUMP = 1, 0x300
ERROR, DONE = 2, 3
GET_CONNECTION, WATCH, GROUP = 1, 4, 42


def attribute(kind, payload):
    padding = bytes(-len(payload) % 4)
    return struct.pack("HH", 4 + len(payload), kind) + payload + padding


def each_attribute(data):
    """Yield each type, with its flags, and the payload."""
    while data:
        size, kind = struct.unpack_from("HH", data)
        if not 4 <= size <= len(data):
            raise ValueError(f"an attribute of {size} bytes in {data.hex()}")
        yield kind, data[4:size]
        data = data[size + -size % 4:]


def attributes(data):
    return {kind & 0x3fff: payload for kind, payload in each_attribute(data)}


def connect():
    return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC)


def request(family, command, payload=b"", flags=0):
    return struct.pack("IHHIIBBH", 20 + len(payload), family, REQUEST | flags,
                       0, 0, command, 1, 0) + payload


def ask(family, command, payload=b""):
    with connect() as link:
        link.send(request(family, command, payload))
        return link.recv(8192)


def describe():
    """Return the family's number, and all its attributes."""
    about = attributes(ask(CONTROL, GET_FAMILY,
                           attribute(FAMILY_NAME, b"ib_cm\0"))[20:])
    return struct.unpack("H", about[FAMILY_ID])[0], about


def error_of(answer):
    kind, code = struct.unpack_from("4xH10xi", answer)
    return errno.errorcode[-code] if kind == ERROR else "answered"


def join(group):
    with connect() as link:
        try:
            link.setsockopt(SOL_NETLINK, ADD_MEMBERSHIP, group)
        except OSError as error:
            return errno.errorcode[error.errno]
    return "joined"


def main():
    family, about = describe()
    print("as root:", *map(error_of, [
        ask(family, GET_CONNECTION), ask(family, WATCH),
        ask(family, WATCH, attribute(GROUP, b"other\0")), ask(family, 200)]))
    os.setuid(65534)
    print("as nobody:",
          error_of(ask(family, WATCH, attribute(GROUP, b"packets\0"))),
          *(join(attributes(group)[GROUP_ID])
            for group in attributes(about[GROUPS]).values()))


if __name__ == "__main__":
    main()
