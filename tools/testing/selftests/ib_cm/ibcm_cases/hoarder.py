# SPDX-License-Identifier: GPL-2.0
"""In a guest: as a user, leave dumps of connections unread until one fails."""

import os
import socket

import raw_netlink as netlink


def begin_dump(family, links):
    links.append(netlink.connect())
    links[-1].send(netlink.request(family, netlink.GET_CONNECTION,
                                   flags=netlink.DUMP))
    return netlink.error_of(links[-1].recv(64, socket.MSG_PEEK))


def main():
    family, links = netlink.describe()[0], []
    os.seteuid(65534)
    while (outcome := begin_dump(family, links)) == "answered" \
            and len(links) < 100:
        pass
    print(len(links), outcome)
    os.seteuid(0)
    print("root:", begin_dump(family, links))
    os.seteuid(65534)
    links[0].close()
    print("after a close:", begin_dump(family, links))


if __name__ == "__main__":
    main()
