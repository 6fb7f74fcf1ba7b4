# SPDX-License-Identifier: GPL-2.0
"""
Test ibloop's transports through the verbs, with no CM. For each case, print
its exit status and name.

The subnet has an LMC of 1. P_Key index 1 is full on A2, limited on B1 and B2,
and empty on A1.
"""

import errno
import re
import signal
import subprocess
import traceback
from dataclasses import replace

import pyverbs.enums as e
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.srq import SRQ, SrqAttr, SrqInitAttr
from pyverbs.wr import RecvWR

from rig import (A1, A2, B1, B2, CONTROLS, FIRST_PSN, GRH, QKEY, SIZE, End,
                 Route, domain, ends, pair, same, transfer, until)

PATIENCE = 120
UD, UC = e.IBV_QPT_UD, e.IBV_QPT_UC
FIRST = Route(A1, B1)
SECOND = Route(A2, B2, pkey_index=1, target_bits=1, grh=True, timeout=9)
QP1_QKEY = 0x80010000
CM_ATTRIBUTES = {"rtu": 0x14, "drep": 0x16}

cases = []


def case(function):
    cases.append(function)


def refused(call, **arguments):
    try:
        call(**arguments)
    except PyverbsRDMAError as error:
        return same(error.error_code, errno.EINVAL)
    raise AssertionError(f"{arguments} was accepted")


def is_lost(a, b):
    b.expect()
    a.send(2000)
    a.sent(e.IBV_WC_RETRY_EXC_ERR)
    b.received_nothing()
    same(a.query().qp_state, e.IBV_QPS_ERR)


def writes(a, b):
    data = a.fill(9000)
    a.rdma(e.IBV_WR_RDMA_WRITE, b, 9000, 77)
    a.sent()
    same(b.mr.read(9000, 77), data)
    b.received_nothing()

    data = a.fill(9000)
    b.expect(0)
    a.rdma(e.IBV_WR_RDMA_WRITE_WITH_IMM, b, 9000, 4000)
    a.sent()
    wc = b.received()
    same((wc.opcode, wc.imm_data, wc.byte_len),
         (e.IBV_WC_RECV_RDMA_WITH_IMM, 0xabcd, 9000))
    same(b.mr.read(9000, 4000), data)


@case
def rc_sends_writes_and_reads():
    a, b = pair(SECOND)
    for length in 0, 1, 1024, 1025, SIZE:
        transfer(a, b, length)
    transfer(b, a)
    writes(a, b)
    data = b.fill(20000, 123)
    a.rdma(e.IBV_WR_RDMA_READ, b, 20000, 123)
    same(a.sent().opcode, e.IBV_WC_RDMA_READ)
    same(a.mr.read(20000, 0), data)


@case
def uc_goes_on_after_a_loss():
    a, b = pair(kind=UC)
    a.send(3000)
    a.sent()
    b.received_nothing()
    transfer(a, b)
    writes(a, b)


@case
def a_wrong_attribute_is_loss():
    for change in (dict(rq_psn=FIRST_PSN + 1), dict(dest_qp_num=0x777),
                   dict(path_mtu=e.IBV_MTU_2048),
                   dict(ah_attr=Route(B1, A2).address()),
                   dict(ah_attr=Route(B1, A1, source_bits=1).address())):
        is_lost(*pair(**change))


@case
def rc_waits_for_a_receive():
    a, b = pair(rnr_retry=2)
    a.send(10)
    a.sent(e.IBV_WC_RNR_RETRY_EXC_ERR)

    a, b = pair()
    data = a.fill(10)
    a.send(10)
    # The fabric serves QPs in turn, so by now it has tried the first.
    transfer(*pair())
    same(a.send_cq.poll()[0], 0)
    b.expect()
    a.sent()
    same(b.mr.read(b.received().byte_len, 0), data)


@case
def a_bad_request_fails_both_ends():
    for offset, rkey in (SIZE - 5, None), (0, 0), (0, 0x7fff0000):
        a, b = pair()
        a.rdma(e.IBV_WR_RDMA_WRITE, b, 10, offset, rkey)
        a.sent(e.IBV_WC_REM_ACCESS_ERR)
        b.event(e.IBV_EVENT_QP_ACCESS_ERR)
        same(b.query().qp_state, e.IBV_QPS_ERR)

    for a, b in pair(options=dict(access=0)), pair(max_dest_rd_atomic=0):
        a.rdma(e.IBV_WR_RDMA_READ, b, 10)
        a.sent(e.IBV_WC_REM_INV_REQ_ERR)
        b.event(e.IBV_EVENT_QP_REQ_ERR)

    a, b = pair()
    b.expect(9)
    b.expect()
    a.send(10)
    a.send(10)
    a.sent(e.IBV_WC_REM_INV_REQ_ERR)
    a.sent(e.IBV_WC_WR_FLUSH_ERR)
    b.received(e.IBV_WC_LOC_LEN_ERR)
    b.received(e.IBV_WC_WR_FLUSH_ERR)


@case
def qps_share_a_receive_queue():
    with SRQ(domain(1), SrqInitAttr(SrqAttr(max_wr=4, max_sge=2))) as srq:
        pairs = [pair(options=dict(srq=srq)) for _ in range(2)]
        for a, b in pairs:
            srq.post_recv(RecvWR(0, 2, b.buffers(100, 0)))
        for a, b in pairs:
            data = a.fill(100)
            a.send(100)
            same(b.received().qp_num, b.qp.qp_num)
            same(b.mr.read(100, 0), data)
            b.modify(qp_state=e.IBV_QPS_ERR)
            b.event(e.IBV_EVENT_QP_LAST_WQE_REACHED)
            b.close()


@case
def data_in_rtr_raises_comm_est_once():
    a, b = End(A1), End(B1)
    a.to_rtr(b, FIRST)
    b.to_rtr(a, FIRST.back())
    a.to_rts(FIRST)
    transfer(a, b)
    transfer(a, b)
    b.event(e.IBV_EVENT_COMM_EST)
    a.rdma(e.IBV_WR_RDMA_WRITE, b, 10, rkey=0)
    b.event(e.IBV_EVENT_QP_ACCESS_ERR)


@case
def qp_numbers_are_reused_at_once():
    first, second = End(A1), End(A1)
    number = first.qp.qp_num
    assert number not in (second.qp.qp_num, End(B1).qp.qp_num)
    first.close()
    same(End(A2).qp.qp_num, number)


@case
def a_reset_discards_receives():
    a, b = End(A1), End(B1)
    b.expect(5, 100)
    b.modify(qp_state=e.IBV_QPS_RESET)
    b.modify(qp_state=e.IBV_QPS_INIT, qp_access_flags=0, **b.initial)
    a.to_rtr(b, FIRST)
    b.to_rtr(a, FIRST.back())
    a.to_rts(FIRST)
    b.to_rts(FIRST)
    transfer(a, b)


@case
def ud_reports_its_sender():
    a, b = End(A2, UD, 1), End(B2, UD, 1)
    for route in replace(SECOND, source_bits=1), Route(A2, B2):
        data = a.fill(4096)
        b.expect()
        a.datagram(route, b.qp.qp_num, 4096)
        wc = b.received()
        same((wc.slid, wc.dlid_path_bits),
             (A2.lid + route.source_bits, route.target_bits))
        same((wc.sl, wc.src_qp, wc.pkey_index), (3, a.qp.qp_num, 1))
        same(bool(wc.wc_flags & e.IBV_WC_GRH), route.grh)
        same(b.mr.read(wc.byte_len - GRH, GRH), data)
    refused(a.datagram, route=SECOND, qpn=b.qp.qp_num, length=4097)

    violations = B2.query().qkey_viol_cntr
    b.expect()
    a.datagram(SECOND, b.qp.qp_num, 10, QKEY + 1)
    b.received_nothing()
    same(B2.query().qkey_viol_cntr, violations + 1)


def cm_messages(end, route, name, count=1):
    """Send messages that belong to no connection and draw no answer."""
    mad = bytes([1, 7, 2, 3, *bytes(13), CM_ATTRIBUTES[name], *bytes(238)])
    end.mr.write(mad, len(mad))
    end.datagram(route, 1, len(mad), QP1_QKEY, count)


def cm_control(name, text):
    (CONTROLS / "cm" / name).write_text(text)


def cm_lines(name):
    return (CONTROLS / "cm" / name).read_text().splitlines()


def cm_counts(name):
    line, = (line for line in cm_lines("counters") if line.split()[0] == name)
    return {fate: int(count)
            for fate, count in re.findall(r"(\w+)=([1-9]\d*)", line)}


@case
def partitions_are_enforced():
    # Full to limited, limited to full and to limited, and to a stranger
    for source, target, admitted in ((A2, B1, True), (B1, A2, True),
                                     (B1, B2, False), (A2, A1, False)):
        route = Route(source, target, pkey_index=1)
        violations = target.query().bad_pkey_cntr
        a, b = End(source, UD, 1, qkey=QP1_QKEY), End(target, UD, 1)
        b.expect()
        a.datagram(route, b.qp.qp_num, 10)
        same(b.recv_cq.poll()[0], admitted)
        cm_messages(a, route, "rtu")
        same(cm_lines("log")[-1].split()[-1],
             "delivered" if admitted else "lost")
        (transfer if admitted else is_lost)(*pair(route))
        # The RC message is tried twice.
        violations += 0 if admitted else 4
        same(target.query().bad_pkey_cntr, violations)

    info = subprocess.check_output(
        ["smpquery", "-C", "ibloop1", "-P", "1", "-t", "5000", "portinfo",
         str(A1.lid), "1"], text=True)
    assert re.search(rf"PkeyViolations:\.*{violations}\n", info), info


def armed(*both):
    for end in both:
        until(lambda: end.query().path_mig_state == e.IBV_MIG_ARMED)


def arm(a, b, route):
    a.rearm(route)
    b.rearm(route.back())
    armed(a, b)


def has_migrated(end, route):
    end.event(e.IBV_EVENT_PATH_MIG)
    attr = end.query()
    same((attr.path_mig_state, attr.port_num, attr.pkey_index, attr.timeout,
          attr.ah_attr.dlid),
         (e.IBV_MIG_MIGRATED, route.source.num, route.pkey_index,
          route.timeout, route.address().dlid))


def stream_across_a_pull(senders, port):
    """Send distinct messages before and after the pull. Each arrives once."""
    length, count, half = 1500, 20, SIZE // 2
    offsets = range(0, count * length, length)
    data = [source.fill(count * length) for source, _ in senders]
    for offset in offsets:
        if offset == offsets[count // 2]:
            port.cable(False)
        for source, sink in senders:
            sink.expect(length, half + offset)
            source.send(length, offset)
    for (source, sink), sent in zip(senders, data):
        for offset in offsets:
            same((source.sent().wr_id, sink.received().wr_id),
                 (offset, half + offset))
        same(sink.mr.read(count * length, half), sent)
        sink.received_nothing()


@case
def a_pulled_cable_migrates_again_and_again():
    current, spare = FIRST, SECOND
    a, b = pair(current)
    for senders in [(a, b)], [(b, a)], [(a, b), (b, a)]:
        arm(a, b, spare)
        stream_across_a_pull(senders, current.target)
        has_migrated(a, spare)
        has_migrated(b, spare.back())
        current.target.cable(True)
        current, spare = spare, current
    # With no new alternate, the next pull is the end.
    current.target.cable(False)
    is_lost(a, b)
    current.target.cable(True)


@case
def an_idle_pair_arms_and_migrates_on_request():
    a, b = pair()
    refused(a.modify, qp_state=e.IBV_QPS_RTS, path_mig_state=e.IBV_MIG_REARM)
    a.rearm(SECOND)
    transfer(a, b)
    same(a.query().path_mig_state, e.IBV_MIG_REARM)
    b.rearm(SECOND.back())
    armed(a, b)

    # An armed pair may choose another alternate.
    third = Route(A2, B1, grh=True, timeout=10)
    for leader, route in (a, third), (b, SECOND):
        arm(a, b, route)
        leader.modify(qp_state=e.IBV_QPS_RTS,
                      path_mig_state=e.IBV_MIG_MIGRATED)
        has_migrated(a, route)
        has_migrated(b, route.back())
        transfer(a, b)


@case
def a_migration_to_another_path_is_refused():
    a, b = pair()
    a.rearm(SECOND)
    b.rearm(Route(B2, A1))
    armed(a, b)
    a.modify(qp_state=e.IBV_QPS_RTS, path_mig_state=e.IBV_MIG_MIGRATED)
    a.event(e.IBV_EVENT_PATH_MIG)
    is_lost(a, b)
    b.event(e.IBV_EVENT_PATH_MIG_ERR)


@case
def cm_messages_are_dropped_and_duplicated():
    a = End(A1, UD, qkey=QP1_QKEY)
    cm_control("drop", "RTU 2")
    cm_control("duplicate", "drep all")
    cm_messages(a, FIRST, "rtu")
    same(cm_lines("drop") + cm_lines("duplicate"), ["rtu 1", "drep all"])
    cm_messages(a, FIRST, "drep")
    cm_messages(a, Route(A1, B2, source_bits=1), "rtu", 2)
    first = f"slid={A1.lid} dlid={B1.lid} pkey=0xffff"
    second = f"slid={A1.lid + 1} dlid={B2.lid} pkey=0xffff"
    same(cm_lines("log"),
         [f"1 rtu {first} dropped", f"2 drep {first} duplicated",
          f"3 drep {first} delivered", f"4 drep {first} delivered",
          f"5 rtu {second} dropped", f"6 rtu {second} delivered"])

    cm_control("reset", "1")
    cm_control("drop", "any 50%")
    cm_control("drop", "drep 0")
    cm_messages(a, FIRST, "rtu", 200)
    cm_messages(a, FIRST, "drep", 60)
    counts = cm_counts("rtu")
    # Eight standard deviations either way
    assert 43 < counts["dropped"] < 157, counts
    same(counts["dropped"] + counts["delivered"], 200)
    same(cm_counts("drep"), {"delivered": 60})
    same([line.split()[0] for line in cm_lines("log")],
         [str(number) for number in range(5, 261)])


@case
def cm_messages_are_delayed():
    a = End(A1, UD, qkey=QP1_QKEY)
    cm_control("delay", "rtu 1 60000")
    cm_control("delay", "drep all 50")
    same(cm_lines("delay"), ["rtu 1 60000", "drep all 50"])
    cm_messages(a, FIRST, "rtu")
    cm_messages(a, FIRST, "drep", 2)
    until(lambda: cm_counts("drep") == {"delayed": 2, "delivered": 2})
    same(cm_counts("rtu"), {"delayed": 1})


def give_up(*_):
    raise TimeoutError


def run(function):
    signal.alarm(PATIENCE)
    try:
        cm_control("reset", "1")
        function()
    except Exception:
        for line in traceback.format_exc().splitlines():
            print("#", line)
        signal.alarm(PATIENCE)
        for port in B1, B2:
            port.cable(True)
        return 1
    finally:
        while ends:
            ends.pop().close()
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGALRM, give_up)
    for function in cases:
        print(run(function), function.__name__.replace("_", " "), flush=True)
