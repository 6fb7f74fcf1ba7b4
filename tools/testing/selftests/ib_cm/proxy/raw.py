# SPDX-License-Identifier: GPL-2.0
"""The daemon's cases that need bare bytes. Usage: raw.py CASE SOCKET ADDRESS

It knows the format from Documentation/api/proxy-protocol.md, and not from the
library.
"""

import errno
import os
import resource
import select
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

HERE = Path(__file__).parent
CLIENT = "/build/tools/testing/selftests/ib_cm/proxy/client"
PEER = "/build/tools/testing/selftests/ib_cm/peer/peer"
DAEMON = "/build/tools/proxy/ibcm-proxyd"
HELLO, RESOLVE, CONNECT, _, REJECT, DISCONNECT, RELEASE, LISTEN = range(1, 9)
RESOLVED, RESPONSE, FAILED, RELEASED, LISTENING, REQUEST = (
    0x101, 0x102, 0x106, 0x107, 0x108, 0x109)
ACCEPT, OPEN_CHANNEL, CLOSE_CHANNEL, COMMAND = range(9, 13)
CHANNEL_OPENED, DONE = 0x10a, 0x10b
# These are the kernel's commands, from rdma_user_cm.h.
CREATE_ID, DESTROY_ID, BIND_IP, RESOLVE_IP = range(4)
LISTEN_ID, ACCEPT_ID, GET_EVENT, JOIN = 7, 8, 12, 16
TCP, UDP = 0x106, 0x111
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


def command(handle, number, arguments):
    payload = struct.pack("=IHH", number, len(arguments), 0) + arguments
    return message(COMMAND, handle, struct.pack("<H", len(payload)) + payload)


def create_id(handle, space=TCP):
    return command(handle, CREATE_ID, struct.pack("=QQH6x", 77, 8, space))


def accept_id(number, has_offer):
    return command(1, ACCEPT_ID,
                   bytes(8 + 271) + bytes([has_offer]) + number + bytes(4))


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

    def open_channel(self, handle, fd=None):
        with select.epoll() as watcher:
            socket.send_fds(self.socket, [message(OPEN_CHANNEL, handle)],
                            [watcher.fileno() if fd is None else fd])

    def new_id(self, handle, space=TCP):
        self.send(create_id(handle, space))
        return self.expect(DONE)[8:]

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
            (2, create_id(1), errno.EBADMSG, "no such message"),
            (3, create_id(1)[:-1], errno.EBADMSG, "too short"),
            (3, message(DONE, 1, bytes(2)), errno.EBADMSG, "not a request"),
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


def users_share():
    """The daemon allows eight clients."""
    ours = [Client(), Client()]
    Client(0).is_cut_off(errno.EUSERS, "--max-user-clients")
    os.setegid(65534)
    os.seteuid(1)
    ours.append(Client())


def channels():
    """The daemon allows four handles."""
    client, other = Client(3), Client(3)
    client.send(message(OPEN_CHANNEL, 1))
    client.fails(1, errno.EBADF, "cannot open a channel")
    client.open_channel(1, sys.stdout.fileno())
    client.fails(1, errno.EINVAL, "cannot open a channel")
    for each in client, other:
        each.open_channel(1)
        each.expect(CHANNEL_OPENED)
    client.open_channel(1)
    client.fails(1, errno.EEXIST, "open already")
    client.send(create_id(2))
    client.fails(2, errno.EBADF, "no channel 2")

    own, foreign = client.new_id(1), other.new_id(1)
    for number, arguments, error, words in (
            (DESTROY_ID, bytes(8) + foreign + bytes(4), errno.ENOENT, "no id"),
            (DESTROY_ID, bytes(8) + own, errno.EINVAL, "too short"),
            (BIND_IP, bytes(8) + b"\x1b".ljust(28, b"\0") + own,
             errno.EAFNOSUPPORT, "neither IPv4"),
            (JOIN, bytes(48), errno.EOPNOTSUPP, "multicast"),
            (2 ** 32 - 1, b"", errno.EOPNOTSUPP, "not supported"),
            (GET_EVENT, bytes(8), errno.EAGAIN, "")):
        client.send(command(1, number, arguments))
        client.fails(1, error, words)
    client.send(accept_id(client.new_id(1, UDP), False))
    client.fails(1, errno.EINVAL, "must name a QP")
    client.new_id(1)
    client.send(create_id(1))
    client.fails(1, errno.EMFILE, "4 handles")
    client.send(message(CLOSE_CHANNEL, 1))
    client.expect(DONE)
    client.open_channel(1)
    client.expect(CHANNEL_OPENED)
    for _ in range(3):
        client.new_id(1)


def both_forms(host, port):
    """Return the protocol's address, and the kernel's."""
    six = ":" in host
    family = socket.AF_INET6 if six else socket.AF_INET
    ip = socket.inet_pton(family, host)
    return (struct.pack("<BxHI16s", 6 if six else 4, port, 0, ip),
            (struct.pack("=H", family) + struct.pack(">H", port)
             + bytes(4 * six) + ip).ljust(28, b"\0"))


def is_refused(client, *requests):
    for request in requests:
        client.send(request)
        found = client.receive()
        if found[:2] == struct.pack("<H", FAILED):
            return found[6:10] == struct.pack("<I", errno.EACCES)
    return False


def verdict(action, host, port):
    """Return whether the library's way and librdmacm's are refused."""
    ours, kernels = both_forms(host, port)
    old, new = Client(), Client(3)
    new.open_channel(1)
    new.expect(CHANNEL_OPENED)
    number, one = new.new_id(1), struct.pack("=I", 1)
    if action == "listen":
        return (is_refused(old, message(LISTEN, 1, ours + one)), is_refused(
            new, command(1, BIND_IP, bytes(8) + kernels + number),
            command(1, LISTEN_ID, number + one)))
    ours_to, kernels_to = both_forms(ADDRESS, 7300)
    ends = ((ours + ours_to, kernels + kernels_to) if action == "call from"
            else (bytes(24) + ours, bytes(28) + kernels))
    return (is_refused(old, message(RESOLVE, 1, ends[0] + one)),
            is_refused(new, command(1, RESOLVE_IP, ends[1] + number + one)))


def verdicts():
    """policy.sh has the rules."""
    for groups, action, host, port, refused in (
            ([], "connect", "192.0.2.1", 7000, False),
            ([], "connect", "192.0.2.200", 7001, True),
            ([], "connect", "::ffff:192.0.2.128", 7000, True),
            ([], "connect", "192.0.3.1", 7000, True),
            ([], "connect", "127.0.0.1", 7002, True),
            ([], "connect", "2001:db8:ffff::1", 1, False),
            ([], "connect", "2001:db9::1", 1, True),
            ([], "call from", "192.0.2.1", 0, False),
            ([], "call from", "192.0.2.1", 7300, True),
            ([], "listen", "192.0.2.1", 7200, False),
            ([], "listen", "192.0.2.1", 0, True),
            ([], "listen", "0.0.0.0", 7200, True),
            ([], "listen", "0.0.0.0", 7201, False),
            ([], "listen", "::", 7201, True),
            ([], "listen", "192.0.2.1", 7101, True),
            ([4242], "listen", "::", 7199, False),
            ([4242], "listen", "192.0.2.1", 7100, False),
            ([4242], "listen", "127.0.0.1", 7100, True)):
        os.setgroups(groups)
        assert verdict(action, host, port) == (refused,) * 2, (host, port)
    unbound = Client(3)
    unbound.open_channel(1)
    unbound.expect(CHANNEL_OPENED)
    assert is_refused(unbound, command(1, LISTEN_ID,
                                       unbound.new_id(1) + bytes(4)))


def bound_id(port):
    client = Client(3)
    client.open_channel(1)
    client.expect(CHANNEL_OPENED)
    number = client.new_id(1)
    client.send(command(1, BIND_IP,
                        bytes(8) + both_forms(ADDRESS, port)[1] + number))
    client.expect(DONE)
    return client, number


@contextmanager
def calling(port):
    with subprocess.Popen([PEER, ADDRESS, str(port)]) as peer:
        try:
            yield
        finally:
            peer.kill()


def next_event(client):
    """Return the id of a channel's next event."""
    for _ in range(600):
        client.send(command(1, GET_EVENT, bytes(8)))
        found = client.receive()
        if found[:2] == struct.pack("<H", DONE):
            return found[16:20]
        client.fails(1, errno.EAGAIN, "", found)
        time.sleep(.1)
    raise TimeoutError


def deny_anyone():
    Path("/run/policy").write_text("deny anyone")
    os.kill(int(os.environ["DAEMON_PID"]), signal.SIGHUP)
    # A new client is served only after the reload.
    assert is_refused(Client(), listen(1, 7302))


def late_accept():
    """The policy changes while the clients have a request to answer."""
    old, (new, number) = Client(), bound_id(7301)
    old.send(listen(1, 7300))
    old.expect(LISTENING)
    new.send(command(1, LISTEN_ID, number + bytes(4)))
    new.expect(DONE)
    with calling(7300), calling(7301):
        handle, = struct.unpack_from("<I", old.expect(REQUEST), 2)
        request = next_event(new)
        deny_anyone()
        assert is_refused(old, message(ACCEPT, handle, bytes(214)))
        assert is_refused(new, accept_id(request, True))


def unread_event():
    client, number = bound_id(7301)
    to = both_forms(ADDRESS, 7300)[1]
    client.send(command(1, RESOLVE_IP,
                        bytes(28) + to + number + struct.pack("=I", 60000)))
    client.expect(DONE)
    client.send(command(1, LISTEN_ID, number + bytes(4)))
    client.fails(1, errno.EINVAL, "")
    assert next_event(client) == number


def few_files():
    """With each further file, listening fails or else the listener works."""
    client, number = bound_id(7300)
    pid = int(subprocess.check_output(
        ["pgrep", "-nP", os.environ["DAEMON_PID"]]))
    _, most = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    for limit in range(4, 100):
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, most))
        client.send(command(1, LISTEN_ID, number + bytes(4)))
        found = client.receive()
        if found[:2] == struct.pack("<H", DONE):
            break
        client.fails(1, errno.EMFILE, "", found)
    assert limit > 4
    with calling(7300):
        request = next_event(client)
        client.send(accept_id(request, True))
        client.fails(1, errno.EMFILE, "whose a QP is")
        deny_anyone()
        client.send(accept_id(request, True))
        client.fails(1, errno.EMFILE, "its rules")
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (most, most))
        assert is_refused(client, accept_id(request, True))


def bequeath_pid():
    """A client leaves us its socket, and its id to the owner of a QP."""
    daemon = int(os.environ["DAEMON_PID"])
    client = Client.__new__(Client)
    client.socket = unix_socket()
    client.send = client.socket.send
    os.kill(daemon, signal.SIGSTOP)
    try:
        if not (pid := os.fork()):
            client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
            client.socket.connect(SOCKET)
            client.send(message(HELLO, 0, struct.pack("<HH", 1, 2)))
            client.send(resolve(1))
            os._exit(0)
        os.waitpid(pid, 0)
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(pid - 1))
        victim = subprocess.Popen([PEER, ADDRESS, "7300"],
                                  stdout=subprocess.PIPE)
    finally:
        os.kill(daemon, signal.SIGCONT)
    return client, victim, pid


def reused_pid():
    client, victim, pid = bequeath_pid()
    # A new kernel thread may take the id first.
    while victim.pid != pid:
        victim.kill()
        client.socket.close()
        client, victim, pid = bequeath_pid()
    try:
        assert b"REJECTED" in victim.stdout.readline()
        words = subprocess.check_output(
            ["rdma", "resource", "show", "qp", "pid", str(pid)]).split()
        client.expect(HELLO)
        client.expect(RESOLVED)
        client.send(message(CONNECT, 1, struct.pack(
            "<I210x", int(words[words.index(b"lqpn") + 1]))))
        client.fails(1, errno.EPERM, "is not an RC QP")
    finally:
        victim.kill()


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
    with suppress(ConnectionError):
        # These fill the way back, however long the daemon pauses meanwhile.
        for _ in range(1000):
            deaf.send(message(RELEASE, 1))
        deaf.socket.setblocking(False)
        while select.select([], [deaf.socket], [], 1)[1]:
            deaf.send(message(RELEASE, 1))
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


def overhear_channel():
    client = Client(3)
    client.open_channel(1)
    said = [message(OPEN_CHANNEL, 1), client.receive()]
    for request in create_id(1), message(CLOSE_CHANNEL, 1):
        client.send(request)
        said += request, client.receive()
    return said


def overhear_tour(version):
    said = list(map(bytes.fromhex, subprocess.check_output(
        [CLIENT, "tour", SOCKET, str(version), ADDRESS], text=True).split()))
    return said + overhear_channel() if version >= 3 else said


def fields(version, data):
    return subprocess.run([CLIENT, "decode", str(version)], input=data,
                          check=True, stdout=subprocess.PIPE).stdout.decode()


# Offsets of what differs from run to run: a QPN, the GUID, and in the
# attributes the peer's QPN and PSN, the flow label, the GID's index, our PSN.
# The kernel's version decides the access flags for FLUSH, and the timeout.
# It also chooses the device's minor number and an id. HELLO's newest grows.
def in_attributes(start):
    return [(start + 19, 8), (start + 45, 5), (start + 63, 4),
            (start + 5, 1), (start + 67, 1)]


VARYING = {CONNECT: [(6, 4)], ACCEPT: [(6, 4)], RESOLVED: [(54, 8)],
           HELLO: [(8, 2)], CHANNEL_OPENED: [(10, 4)], DONE: [(8, 4)],
           RESPONSE: in_attributes(207),
           REQUEST: [(58, 8), *in_attributes(267)]}


def steady_part(data):
    data = bytearray(data)
    for offset, size in VARYING.get(struct.unpack_from("<H", data)[0], ()):
        data[offset:offset + size] = bytes(size)
    return data.hex()


def recorded(versions=(1, 2)):
    """Both sides still say the bytes of each version, and read them so."""
    for version in versions:
        lines = (HERE / f"version-{version}.txt").read_text().splitlines()[2:]
        kept = [bytes.fromhex(line) for line in lines[::2]]
        for data, meaning in zip(kept, lines[1::2], strict=True):
            assert fields(version, data) == f"{meaning}\n", meaning
        said = dict.fromkeys(map(steady_part, overhear_tour(version)))
        wanted = dict.fromkeys(map(steady_part, kept))
        assert list(said) == list(wanted), "\n".join(said)


def recorded_3():
    recorded([3])


def record():
    """Prints the file for a new version, whose number is in VERSION."""
    version = int(os.environ["VERSION"])
    print("# SPDX-License-Identifier: GPL-2.0\n"
          f"# Version {version} on Soft-RoCE, as released: never change it.")
    for data in {steady_part(one): one
                 for one in overhear_tour(version)}.values():
        print(data.hex(), fields(version, data), sep="\n", end="")


globals()[CASE]()
