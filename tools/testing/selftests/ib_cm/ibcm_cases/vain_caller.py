# SPDX-License-Identifier: GPL-2.0
"""In a guest: connect to hosts that are not there, one after another.

Usage: vain_caller.py SOURCE ADDRESS...
"""

import ctypes
import socket
import struct
import sys

RDMA_PS_TCP = 0x106
PORT = 7111
RESOLVE_MS = 60000
# A struct rdma_conn_param with nothing but a QPN
PARAMETERS = struct.pack("P7BxI", *[0] * 8, 9)


def sockaddr(address, port):
    return struct.pack("=H", socket.AF_INET) + struct.pack(
        "!H4s8x", port, socket.inet_aton(address))


def main(source, *addresses):
    rdmacm = ctypes.CDLL("librdmacm.so.1")
    for address in addresses:
        # Without a channel, each call waits for its outcome.
        cm_id = ctypes.c_void_p()
        if (rdmacm.rdma_create_id(None, ctypes.byref(cm_id), None, RDMA_PS_TCP)
                or rdmacm.rdma_resolve_addr(cm_id, sockaddr(source, 0),
                                            sockaddr(address, PORT),
                                            RESOLVE_MS)
                or rdmacm.rdma_resolve_route(cm_id, RESOLVE_MS)):
            sys.exit(f"no route to {address}")
        if not rdmacm.rdma_connect(cm_id, PARAMETERS):
            sys.exit(f"{address} has answered")


if __name__ == "__main__":
    main(*sys.argv[1:])
