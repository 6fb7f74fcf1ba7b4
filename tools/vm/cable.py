# SPDX-License-Identifier: GPL-2.0
"""An Ethernet cable between two guests that records and loses CM messages."""

import socket
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass

from .host import Failure

KINDS = dict(enumerate(["REQ", "MRA", "REJ", "REP", "RTU", "DREQ", "DREP",
                        "SIDR_REQ", "SIDR_REP", "LAP", "APR"], start=0x10))
REQUESTS = ("REQ", "SIDR_REQ")

ETHERNET_SIZE, UDP_SIZE, BTH_SIZE, DETH_SIZE = 14, 8, 12, 8
MAD_SIZE, MAD_HEADER_SIZE = 256, 24
IPV4 = b"\x08\x00"
ROCE_V2_PORT = 4791
UD_SEND_ONLY = 0x64
CM_QP = 1
CM_CLASS = 0x07
QUERY_TID = b"QUER"
CHECK_TID = b"LV"
FENCE_IDS = {"DREQ": bytes(4) + b"\xff" * 4, "DREP": b"\xff" * 4 + bytes(4)}
PROBES = {"REQ": "query", "REJ": "refused query",
          "DREQ": "fence", "DREP": "answered fence"}


@dataclass(frozen=True)
class Message:
    sender: int         # the end of the cable, 0 or 1
    kind: str
    port: int | None    # rdma_cm's, if the cable saw the request
    lost: bool


def _cm_mad(frame: bytes) -> bytes | None:
    """Return the CM's MAD in a frame of RoCEv2 over IPv4, if there is one."""
    ip = frame[ETHERNET_SIZE:]
    if frame[12:14] != IPV4 or len(ip) < 20 or ip[9] != socket.IPPROTO_UDP:
        return None
    udp = ip[(ip[0] & 0xf) * 4:]
    bth = udp[UDP_SIZE:]
    mad = bth[BTH_SIZE + DETH_SIZE:][:MAD_SIZE]
    if (len(mad) == MAD_SIZE
            and int.from_bytes(udp[2:4], "big") == ROCE_V2_PORT
            and bth[0] == UD_SEND_ONLY
            and int.from_bytes(bth[5:8], "big") == CM_QP
            and mad[1] == CM_CLASS):
        return mad
    return None


class Cable:
    """Use it in a with statement, and give each Guest one of its plugs."""

    def __init__(self) -> None:
        pairs = socket.socketpair(), socket.socketpair()
        self.plugs = [(far, f"02:00:00:00:00:0{end + 1}")
                      for end, (_, far) in enumerate(pairs)]
        self._sockets = [near for near, _ in pairs]
        self._threads = [threading.Thread(target=self._relay, args=(end,))
                         for end in (0, 1)]
        # Guards the four below.
        self._changed = threading.Condition()
        self._messages: list[Message] = []
        self._to_lose: list[tuple[int, str]] = []
        self._cut: set[int] = set()     # ends whose frames are all lost
        self._ports: dict[tuple[int, int], int] = {}    # by caller and its id

    def __enter__(self) -> "Cable":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        for near in self._sockets:
            near.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()
        for each in self._sockets + [far for far, _ in self.plugs]:
            each.close()

    def lose(self, port: int, kind: str) -> None:
        """Lose the next message of a kind among connections to a port."""
        with self._changed:
            self._to_lose.append((port, kind))

    def cut(self, *ends: int) -> None:
        """Lose all that these ends send, and nothing else."""
        with self._changed:
            self._cut = set(ends)

    def unplug(self, end: int) -> None:
        """Forget what a guest has left unread. The cable must be cut."""
        with suppress(BlockingIOError):
            while self.plugs[end][0].recv(65536, socket.MSG_DONTWAIT):
                pass

    def messages(self, port: int | None) -> list[Message]:
        """Return all messages so far of connections to a port, in order."""
        with self._changed:
            return [each for each in self._messages if each.port == port]

    def wait_for(self, port: int | None, kind: str, timeout: float,
                 skip: int = 0) -> None:
        """Wait until one of a kind has got through, past so many messages."""
        def arrived() -> bool:
            return any(each.kind == kind and not each.lost
                       for each in self.messages(port)[skip:])

        with self._changed:
            if not self._changed.wait_for(arrived, timeout):
                raise Failure(f"no {kind} crossed the cable in {timeout} s")

    def _port(self, sender: int, kind: str, body: bytes) -> int | None:
        # A request's service id ends with the port. Later messages carry only
        # the caller's id: first if it sends them, and in a SIDR_REP.
        first, second, port = struct.unpack_from(">II6xH", body)
        if kind in REQUESTS:
            self._ports[sender, first] = port
            return int(port)
        if kind == "SIDR_REP":
            return self._ports.get((1 - sender, first))
        return (self._ports.get((sender, first))
                or self._ports.get((1 - sender, second)))

    def _passes(self, sender: int, frame: bytes) -> bool:
        mad = _cm_mad(frame)
        with self._changed:
            if sender in self._cut:
                return False
        if not mad:
            return True
        attribute = int.from_bytes(mad[16:18], "big")
        kind = KINDS.get(attribute, hex(attribute))
        body = mad[MAD_HEADER_SIZE:]
        if mad[8:10] == CHECK_TID:
            kind = f"check {kind}"
        elif mad[8:12] == QUERY_TID or body[:8] == FENCE_IDS.get(kind):
            kind = PROBES.get(kind, kind)
        with self._changed:
            port = (None if kind.startswith("check")
                    else self._port(sender, kind, body))
            lost = False
            if port and (port, kind) in self._to_lose:
                self._to_lose.remove((port, kind))
                lost = True
            self._messages.append(Message(sender, kind, port, lost))
            self._changed.notify_all()
        return not lost

    def _relay(self, sender: int) -> None:
        # QEMU puts a length before each frame.
        with (self._sockets[sender].makefile("rb") as stream,
              suppress(ConnectionError)):
            while length := stream.read(4):
                frame = stream.read(int.from_bytes(length, "big"))
                if self._passes(sender, frame):
                    self._sockets[1 - sender].sendall(length + frame)
