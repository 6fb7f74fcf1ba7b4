# SPDX-License-Identifier: GPL-2.0
"""QPs on ibloop's ports, in few words."""

import os
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pyverbs.enums as e
from pyverbs.addr import AH, AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.wr import SGE, RecvWR, SendWR

CONTROLS = Path("/sys/kernel/debug/ibloop")
SIZE = 1 << 16
DEPTH = 256
GRH = 40
QKEY = 0x1234
REMOTE = e.IBV_ACCESS_REMOTE_READ | e.IBV_ACCESS_REMOTE_WRITE
# PSNs wrap round within the first messages.
FIRST_PSN = 0xfffffa

ends = []


def until(condition):
    """Poll for a true value and return it. The runner's alarm ends a hang."""
    while not (value := condition()):
        time.sleep(0.002)
    return value


def same(found, wanted):
    assert found == wanted, f"found {found!r:.200}, wanted {wanted!r:.200}"


@cache
def context(hca):
    return Context(name=f"ibloop{hca}")


@cache
def domain(hca):
    return PD(context(hca))


@dataclass(frozen=True)
class Port:
    hca: int
    num: int

    def query(self):
        return context(self.hca).query_port(self.num)

    @property
    def lid(self):
        return self.query().lid

    def cable(self, plugged):
        (CONTROLS / f"ibloop{self.hca}/port{self.num}/cable").write_text(
            f"{plugged:d}")
        if plugged:
            until(lambda: self.query().state == e.IBV_PORT_ACTIVE)


A1, A2, B1, B2 = Port(0, 1), Port(0, 2), Port(1, 1), Port(1, 2)


@dataclass(frozen=True)
class Route:
    source: Port
    target: Port
    pkey_index: int = 0
    source_bits: int = 0
    target_bits: int = 0
    grh: bool = False
    timeout: int = 8

    def back(self):
        return replace(self, source=self.target, target=self.source,
                       source_bits=self.target_bits,
                       target_bits=self.source_bits)

    def address(self):
        gid = context(self.target.hca).query_gid(self.target.num, 0)
        return AHAttr(port_num=self.source.num, sl=3, is_global=self.grh,
                      dlid=self.target.lid + self.target_bits,
                      src_path_bits=self.source_bits,
                      gr=GlobalRoute(dgid=gid) if self.grh else None)


class End:
    """A QP in INIT, with a buffer and a CQ for each direction."""

    def __init__(self, port, kind=e.IBV_QPT_RC, pkey_index=0, access=REMOTE,
                 qkey=QKEY, srq=None):
        self.port, self.kind = port, kind
        self.pd = domain(port.hca)
        self.mr = MR(self.pd, SIZE, e.IBV_ACCESS_LOCAL_WRITE | REMOTE)
        self.send_cq = CQ(context(port.hca), DEPTH)
        self.recv_cq = CQ(context(port.hca), DEPTH)
        self.qp = QP(self.pd, QPInitAttr(
            qp_type=kind, scq=self.send_cq, rcq=self.recv_cq, srq=srq,
            cap=QPCap(DEPTH, DEPTH, 2, 2)))
        self.owned = [self.qp, self.send_cq, self.recv_cq, self.mr]
        ends.append(self)
        self.initial = dict(port_num=port.num, pkey_index=pkey_index)
        if kind == e.IBV_QPT_UD:
            self.modify(qp_state=e.IBV_QPS_INIT, qkey=qkey, **self.initial)
            self.modify(qp_state=e.IBV_QPS_RTR)
            self.modify(qp_state=e.IBV_QPS_RTS, sq_psn=0)
        else:
            self.modify(qp_state=e.IBV_QPS_INIT, qp_access_flags=access,
                        **self.initial)

    def close(self):
        while self.owned:
            self.owned.pop(0).close()

    def modify(self, **fields):
        names = dict(
            qp_state="STATE", port_num="PORT", qp_access_flags="ACCESS_FLAGS",
            ah_attr="AV", dest_qp_num="DEST_QPN", alt_ah_attr="ALT_PATH",
            alt_port_num="ALT_PATH", alt_pkey_index="ALT_PATH",
            alt_timeout="ALT_PATH", max_rd_atomic="MAX_QP_RD_ATOMIC")
        attr, mask = QPAttr(), 0
        for name, value in fields.items():
            setattr(attr, name, value)
            mask |= getattr(e, "IBV_QP_" + names.get(name, name.upper()))
        self.qp.modify(attr, mask)

    def query(self):
        return self.qp.query(0x1fffff)[0]

    def to_rtr(self, peer, route, **changes):
        fields = dict(ah_attr=route.address(), path_mtu=e.IBV_MTU_1024,
                      dest_qp_num=peer.qp.qp_num, rq_psn=FIRST_PSN)
        if self.kind == e.IBV_QPT_RC:
            fields.update(max_dest_rd_atomic=1, min_rnr_timer=18)
        self.modify(qp_state=e.IBV_QPS_RTR, **fields | changes)

    def to_rts(self, route, rnr_retry=7):
        reliable = dict(timeout=route.timeout, retry_cnt=1, max_rd_atomic=1,
                        rnr_retry=rnr_retry)
        self.modify(qp_state=e.IBV_QPS_RTS, sq_psn=FIRST_PSN,
                    **reliable if self.kind == e.IBV_QPT_RC else {})

    def rearm(self, route):
        self.modify(qp_state=e.IBV_QPS_RTS, path_mig_state=e.IBV_MIG_REARM,
                    alt_ah_attr=route.address(), alt_timeout=route.timeout,
                    alt_port_num=route.source.num,
                    alt_pkey_index=route.pkey_index)

    def buffers(self, length, offset):
        """Return two pieces, so that every copy crosses a boundary."""
        start, first = self.mr.buf + offset, length // 3
        return [SGE(start, first, self.mr.lkey),
                SGE(start + first, length - first, self.mr.lkey)]

    def fill(self, length, offset=0):
        data = os.urandom(length)
        self.mr.write(data, length, offset)
        return data

    def expect(self, length=SIZE, offset=0):
        self.qp.post_recv(RecvWR(offset, 2, self.buffers(length, offset)))

    def request(self, length, opcode=e.IBV_WR_SEND, offset=0):
        return SendWR(offset, opcode, 2, sg=self.buffers(length, offset))

    def send(self, length, offset=0):
        self.qp.post_send(self.request(length, offset=offset))

    def rdma(self, opcode, peer, length, offset=0, rkey=None):
        wr = self.request(length, opcode)
        wr.set_wr_rdma(peer.mr.rkey if rkey is None else rkey,
                       peer.mr.buf + offset)
        wr.imm_data = 0xabcd
        self.qp.post_send(wr)

    def datagram(self, route, qpn, length, qkey=QKEY, count=1):
        """Send, and wait until the fabric has dealt with it."""
        with AH(self.pd, attr=route.address()) as ah:
            wr = self.request(length)
            wr.set_wr_ud(ah, qpn, qkey)
            for _ in range(count):
                self.qp.post_send(wr)
            # A send completes before it arrives, but after the one before it.
            wr.set_wr_ud(ah, 0xfffff0, qkey)
            self.qp.post_send(wr)
            for _ in range(count + 1):
                self.sent()

    @staticmethod
    def completion(cq, status):
        wc, = until(lambda: cq.poll()[1])
        same(wc.status, status)
        return wc

    def sent(self, status=e.IBV_WC_SUCCESS):
        return self.completion(self.send_cq, status)

    def received(self, status=e.IBV_WC_SUCCESS):
        return self.completion(self.recv_cq, status)

    def received_nothing(self):
        same(self.recv_cq.poll()[0], 0)

    def event(self, wanted):
        """The next event of this HCA, those of its ports aside."""
        of_ports = (e.IBV_EVENT_PORT_ERR, e.IBV_EVENT_PORT_ACTIVE,
                    e.IBV_EVENT_CLIENT_REREGISTER)
        while True:
            event = context(self.port.hca).get_async_event()
            found = event.event_type
            event.ack()
            if found not in of_ports:
                return same(found, wanted)


def pair(route=Route(A1, B1), kind=e.IBV_QPT_RC, rnr_retry=7, options={},
         **changes):
    """Connect two ends. The options and changes are for the second."""
    a = End(route.source, kind, route.pkey_index)
    b = End(route.target, kind, **dict(pkey_index=route.pkey_index) | options)
    a.to_rtr(b, route)
    b.to_rtr(a, route.back(), **changes)
    a.to_rts(route, rnr_retry)
    b.to_rts(route)
    return a, b


def transfer(a, b, length=5000):
    data = a.fill(length)
    b.expect()
    a.send(length)
    a.sent()
    wc = b.received()
    same(b.mr.read(wc.byte_len, 0), data)
    return wc
