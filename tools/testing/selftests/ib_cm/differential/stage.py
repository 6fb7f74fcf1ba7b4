# SPDX-License-Identifier: GPL-2.0
"""A guest that plays one scenario after another on one module."""

import re
from contextlib import ExitStack
from pathlib import Path

from guests import HERE, LIB
from vm.host import Failure
from vm.qemu import Guest, Machine

from .record import Record

BUILT = f"/build/{HERE}/differential"
# Seconds of the host's, for the largest scenario on a busy machine
PATIENCE = 900

# Zeroing would make the memory hog slow, and each periodic timer makes idle
# time dearer.
BOOT_OPTIONS = "init_on_alloc=0", "tsc=reliable", "nowatchdog"
SETTINGS = [
    "vm.compaction_proactiveness=0",
    "vm.dirty_writeback_centisecs=0",
    "vm.stat_interval=600",
    "net.ipv6.conf.default.disable_ipv6=1",
    "net.ipv4.conf.default.accept_local=1",
    "net.ipv4.conf.default.arp_ignore=1",
    "net.ipv4.conf.default.promote_secondaries=1",
    "net.ipv4.neigh.default.gc_thresh2=8192",
    "net.ipv4.neigh.default.gc_thresh3=8192",
    # Frames are to be lost on the cable or at QP 1, and nowhere between.
    "net.core.netdev_max_backlog=100000",
    "net.rdma_ucm.max_backlog=65536",
]
SET_UP = [
    "boot_is_clean",
    "rxe_load",
    f"insmod {BUILT}/rig/ib_cm_rig.ko",
    "cm_load",
    f"sysctl -eqw {' '.join(SETTINGS)}",
    # Both sides' addresses are local, but must be reached over the cable.
    "ip rule add pref 100 lookup local",
    "ip rule del pref 0",
    "ip rule add pref 10 iif lo lookup main",
    f"cp {BUILT}/player/player /run",
]
LAYERS = [
    # Each VLAN would wake the guest twenty times a second.
    "modprobe garp garp_join_time=1000000",
    "modprobe mrp mrp_join_time=1000000 mrp_periodic_time=1000000",
    "modprobe 8021q",
    "modprobe bonding max_bonds=0",
]
# A real-time task then keeps its CPU for ever, and shared workers avoid it.
NO_THROTTLING = [
    "sysctl -qw kernel.sched_rt_runtime_us=-1",
    "for file in /sys/kernel/debug/sched/fair_server/cpu*/runtime; do "
    "[ ! -e $file ] || echo 0 >$file; done",
    "echo 1 >/sys/devices/virtual/workqueue/cpumask",
]
# Before Linux 6.5 no softirq runs on a CPU whose ksoftirqd waits to.
URGENT_SOFTIRQS = ["pgrep ^ksoftirqd/ | xargs -n 1 chrt --fifo --pid 60"]
SOFTIRQS_CAN_STARVE = "5.10", "6.1"
EXPECTED = re.compile("|".join([
    # ib_core, for each query of a port on a virtual interface
    r"^\w+ speed is unknown, defaulting to",
    # The MAD layer, when the personality refuses a send that had to queue
    r"^infiniband rxe\d: ib_post_send failed: -11$",
    # ib_core, when a port's interface has gone before the port
    r"^infiniband rxe\d: ib_query_port failed \(-19\)$",
    r"^rxe\d: rxe_query_port: returned err = -19$",
    # ib_core, when a bond and its member both claim the one default GID
    r"^__ib_cache_gid_add: unable to add gid fe80:\S+ error=-28$",
    # An emulated CPU stalls whenever the host is busy.
    (Path(__file__).parents[1] / "stalls.regex").read_text().strip(),
]))


class Stage:
    """It boots when it is first needed, and again after a complaint."""

    def __init__(self, kernel, cm, real_time=False):
        self.machine = Machine(kernel, cm, counted_time=not real_time,
                               memory_mib=512 if kernel.is_debians else 1024,
                               slab_checks=False,
                               boot_options=BOOT_OPTIONS)
        self._guest = None
        self._cleanup = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._guest = None
        self._cleanup.close()

    def _boot(self):
        machine = self.machine
        guest = self._cleanup.enter_context(Guest(machine))
        commands = SET_UP + LAYERS * machine.kernel.is_debians
        if not machine.counted_time:
            commands += NO_THROTTLING + URGENT_SOFTIRQS * (
                machine.kernel.name in SOFTIRQS_CAN_STARVE)
        guest.run(f"{LIB}; {' && '.join(commands)}")
        guest.converse("taskset 1 /run/player <&1\n", "done")
        self._guest = guest

    def play(self, script):
        if not self._guest:
            self._boot()
        self._guest.pause(False)
        try:
            lines = self._guest.converse(script.text() + "\n", "done",
                                         PATIENCE)
        except Failure as failure:
            lines = [f"log {line}" for line in str(failure).splitlines()]
        self._guest.pause(True)
        record = Record(script, [
            line for line in lines
            if not (line.startswith("log ") and EXPECTED.search(line[4:]))])
        if record.log:
            self.__exit__()
        return record

    def unload(self):
        """End the guest. Unloading ib_cm shows what it has leaked."""
        if self._guest:
            self._guest.pause(False)
            self._guest.converse("\n", "\0360")
            self._guest.run(f"{LIB}; dmesg -C; unloads_cleanly")
        self.__exit__()
