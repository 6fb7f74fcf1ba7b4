# SPDX-License-Identifier: GPL-2.0
"""The daemon's cases that need bare bytes. Usage: raw.py CASE SOCKET ADDRESS

It knows the format from Documentation/api/proxy-protocol.md, and not from the
library.
"""

import errno
import os
import select
import socket
import struct
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
CLIENT = "/build/tools/testing/selftests/ib_cm/proxy/client"
DAEMON = "/build/tools/proxy/ibcm-proxyd"
HELLO, RESOLVE, CONNECT, _, REJECT, DISCONNECT, RELEASE, LISTEN = range(1, 9)
RESOLVED, RESPONSE, FAILED, RELEASED, LISTENING, REQUEST = (
    0x101, 0x102, 0x106, 0x107, 0x108, 0x109)
ACCEPT = 9
CASE, SOCKET, ADDRESS = sys.argv[1:]


def message(kind, handle=0, body=b""):
    return struct.pack("<HI", kind, handle) + body


def address(port):
    return struct.pack("<BxHI16s", 4, port, 0, socket.inet_aton(ADDRESS))


def listen(handle, port):
    return message(LISTEN, handle, address(port) + struct.pack("<I", 1))


def resolve(handle, local=bytes(24)):
    return message(RESOLVE, handle,
                   local + address(7300) + struct.pack("<I", 60000))


def unix_socket():
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)


class Client:
    def __init__(self, version=2, path=SOCKET):
        self.socket = unix_socket()
        self.socket.settimeout(60)
        self.socket.connect(path)
        self.send = self.socket.send
        if version:
            self.send(message(HELLO, 0, struct.pack("<HH", 1, version)))
            self.expect(HELLO)

    def receive(self):
        try:
            return self.socket.recv(2048)
        except ConnectionResetError:
            return self.socket.recv(2048)

    def expect(self, kind):
        found = self.receive()
        assert found[:2] == struct.pack("<H", kind), found
        return found

    def fails(self, handle, error, words, found=None):
        found = found or self.expect(FAILED)
        assert found[2:10] == struct.pack("<II", handle, error), found
        assert words.encode() in found, found

    def is_cut_off(self, error, words, found=None):
        self.fails(0, error, words, found)
        assert self.receive() == b""


def malformed():
    bystander = Client()
    too_much = message(REJECT, 1, b"\xc5" + bytes(196))
    for version, data, error, words in (
            (0, b"GET / HTTP/1.0\r\n\r\n", errno.EBADMSG, "must be HELLO"),
            (0, resolve(1), errno.EBADMSG, "must be HELLO"),
            (0, message(FAILED, 0, bytes(132)), errno.EBADMSG, "be HELLO"),
            (0, message(HELLO), errno.EBADMSG, "too short"),
            (2, b"", errno.EBADMSG, "too short"),
            (2, resolve(1)[:-1], errno.EBADMSG, "too short"),
            (2, resolve(1).ljust(1025), errno.EBADMSG, "too long"),
            (2, resolve(1, b"\5" * 24), errno.EBADMSG, "neither IPv4 nor"),
            (2, too_much, errno.EBADMSG, "private data is too long"),
            (2, message(0x77), errno.EBADMSG, "no such message"),
            (2, message(RELEASED, 1), errno.EBADMSG, "not a request"),
            (2, message(RELEASE, 0), errno.EINVAL, "not a handle"),
            (2, resolve(1 << 31), errno.EINVAL, "not the client's to name"),
            (1, listen(1, 7300), errno.EBADMSG, "no such message")):
        client = Client(version)
        client.send(data)
        client.is_cut_off(error, words)
    # What a later version may have appended is passed over.
    bystander.send(resolve(1).ljust(1024))
    bystander.expect(RESOLVED)
    bystander.send(resolve(1))
    bystander.is_cut_off(errno.EINVAL, "handle 1 is in use")


def wrong_moments():
    client = Client()
    offer = bytes(5 + 4 + 197 + 8)
    client.send(listen(1, 0))
    assert client.expect(LISTENING)[8:10] != b"\0\0"
    for kind, words in (CONNECT, "no RESOLVED"), (ACCEPT, "no REQUEST"):
        client.send(message(kind, 1, offer))
        client.fails(1, errno.EINVAL, words)
    client.send(message(REJECT, 1, bytes(197)))
    client.fails(1, errno.EINVAL, "cannot reject")
    client.send(message(DISCONNECT, 1))
    client.fails(1, errno.ENOTCONN, "neither connected nor accepted")
    client.send(message(LISTEN, 2, bytes(28)))
    client.fails(2, errno.EINVAL, "cannot listen")
    client.send(message(RESOLVE, 3, bytes(52)))
    client.fails(3, errno.EINVAL, "cannot resolve")
    for handle in 1, 2, 3, 4:
        client.send(message(RELEASE, handle))
        client.expect(RELEASED)


def privileged_ports():
    """The daemon allows 988."""
    client = Client()
    client.send(listen(1, 1023))
    client.fails(1, errno.EACCES, "port 1023 needs the daemon's --allow-port")
    client.send(resolve(1, address(700)))
    client.fails(1, errno.EACCES, "port 700")
    for handle, port in (1, 988), (2, 1024):
        client.send(listen(handle, port))
        client.expect(LISTENING)


def limits():
    """The daemon allows two clients, with three handles each."""
    first, second = Client(), Client()
    Client(0).is_cut_off(errno.EUSERS, "as many clients as it may")
    for handle in 1, 2, 3:
        first.send(resolve(handle))
        first.expect(RESOLVED)
    first.send(resolve(4))
    first.fails(4, errno.EMFILE, "a client may have 3 handles")
    first.send(message(RELEASE, 1))
    first.expect(RELEASED)
    for client in first, second:
        client.send(resolve(4))
        client.expect(RESOLVED)


def has_hung_up(client, seconds):
    watch = select.poll()
    watch.register(client.socket, select.POLLRDHUP)
    return watch.poll(seconds * 1000)


def long_batch():
    client = Client()
    for handle in range(1, 3001):
        client.send(message(RELEASE, handle))
    for handle in range(1, 3001):
        assert client.receive() == message(RELEASED, handle)


def orphan():
    done, child_is_done = os.pipe()
    if not os.fork():
        client = Client()
        client.send(listen(1, 7300))
        client.expect(LISTENING)
        if not os.fork() and client.receive() == b"":
            os.write(child_is_done, b"closed")
        os._exit(0)
    os.close(child_is_done)
    assert os.read(done, 10) == b"closed"


def silent_and_slow():
    """One leaves events waiting, and one the answers to its requests."""
    silent, slow, deaf = Client(0), Client(), Client()
    for handle in range(1, 300):
        slow.send(resolve(handle))
    deaf.socket.setblocking(False)
    while select.select([], [deaf.socket], [], 1)[1]:
        try:
            deaf.send(message(RELEASE, 1))
        except ConnectionError:
            break
    other = Client()
    other.send(resolve(1))
    other.expect(RESOLVED)

    silent.is_cut_off(errno.ETIMEDOUT, "has not said hello")
    for client in slow, deaf:
        assert has_hung_up(client, 60)
        while (found := client.receive())[:2] != struct.pack("<H", FAILED):
            assert found
        client.is_cut_off(errno.ETIMEDOUT, "has not taken its events", found)
    # To be idle is no fault.
    other.send(resolve(2))
    other.expect(RESOLVED)


def activation():
    """As systemd starts it"""
    listener = unix_socket()
    listener.bind(f"{SOCKET}.passed")
    listener.listen()
    assert listener.fileno() == 3
    with subprocess.Popen(
            ["sh", "-c", f"LISTEN_PID=$$ LISTEN_FDS=1 exec {DAEMON}"],
            pass_fds=[3]) as daemon:
        try:
            client = Client(path=f"{SOCKET}.passed")
            client.send(resolve(1))
            client.expect(RESOLVED)
        finally:
            daemon.kill()
            os.unlink(f"{SOCKET}.passed")


def overhear_tour(version):
    return map(bytes.fromhex, subprocess.check_output(
        [CLIENT, "tour", SOCKET, str(version), ADDRESS], text=True).split())


def fields(version, data):
    return subprocess.run([CLIENT, "decode", str(version)], input=data,
                          check=True, stdout=subprocess.PIPE).stdout.decode()


# Offsets of what differs from run to run: a QPN, the GUID, and in the
# attributes the peer's QPN and PSN, the flow label, the GID's index, our PSN.
# The kernel's version decides the access flags for FLUSH, and the timeout.
def in_attributes(start):
    return [(start + 19, 8), (start + 45, 5), (start + 63, 4),
            (start + 5, 1), (start + 67, 1)]


VARYING = {CONNECT: [(6, 4)], ACCEPT: [(6, 4)], RESOLVED: [(54, 8)],
           RESPONSE: in_attributes(207),
           REQUEST: [(58, 8), *in_attributes(267)]}


def steady_part(data):
    data = bytearray(data)
    for offset, size in VARYING.get(struct.unpack_from("<H", data)[0], ()):
        data[offset:offset + size] = bytes(size)
    return data.hex()


def recorded():
    """Both sides still say the bytes of each version, and read them so."""
    for version in 1, 2:
        lines = (HERE / f"version-{version}.txt").read_text().splitlines()[2:]
        kept = [bytes.fromhex(line) for line in lines[::2]]
        for data, meaning in zip(kept, lines[1::2], strict=True):
            assert fields(version, data) == f"{meaning}\n", meaning
        said = dict.fromkeys(map(steady_part, overhear_tour(version)))
        assert list(said) == list(map(steady_part, kept)), "\n".join(said)


def record():
    """Prints the file for a new version, whose number is in VERSION."""
    version = int(os.environ["VERSION"])
    print("# SPDX-License-Identifier: GPL-2.0\n"
          f"# Version {version} on Soft-RoCE, as released: never change it.")
    for data in {steady_part(one): one
                 for one in overhear_tour(version)}.values():
        print(data.hex(), fields(version, data), sep="\n", end="")


globals()[CASE]()
