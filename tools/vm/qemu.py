# SPDX-License-Identifier: GPL-2.0
"""Boot a guest and run commands in it."""

import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import root
from .arch import AMD64
from .host import BUILD, SOURCE, Failure
from .kernels import Kernel

END_OF_OUTPUT = "\036"


def _accelerator(native: bool, parallel: bool) -> str:
    # Some virtual machines have a /dev/kvm that cannot boot a normal kernel.
    flags = set(Path("/proc/cpuinfo").read_text().split())
    usable = flags & {"vmx", "svm"} and os.access("/dev/kvm", os.W_OK)
    if native and usable:
        return "kvm"
    return "tcg,thread=multi" if parallel else "tcg,thread=single"


def _tsc_khz() -> int:
    megahertz = re.findall(r"cpu MHz\s*: (\d+)",
                           Path("/proc/cpuinfo").read_text())
    return max(map(int, megahertz)) * 1000


@dataclass(frozen=True)
class Machine:
    kernel: Kernel
    cm: str = "ours"        # or "stock"
    cpus: int = 2
    memory_mib: int = 2048
    # Time counts instructions and skips idleness. It allows one CPU only.
    counted_time: bool = False
    slab_checks: bool = True
    # Emulated CPUs take turns unless this is set. Running at once, QEMU 7.2's
    # now and then execute code that the kernel has patched away, and crash it.
    # The debug kernel patches next to nothing, and is there to find races.
    parallel: bool = False
    boot_options: tuple[str, ...] = ()
    # These replace the root and the initramfs that guests share.
    disk: Path | None = None
    initramfs: Path | None = None

    def _x86(self) -> tuple[list[str], list[str]]:
        """Return what this architecture adds to QEMU's and Linux's options."""
        options = ["console=ttyS0", "no_timer_check"]
        # Without RDRAND the guest's random pool is never ready.
        cpu = "Nehalem,+rdrand"
        if not self.counted_time:
            # A busy host would make the guest distrust its clock, and warn.
            options.append("tsc=nowatchdog")
            # QEMU 7.2's CMPXCHG16B can leave rubbish in the flags, and an
            # interrupt just then crashes the guest. The counted benchmark
            # keeps it, because the allocator costs more without.
            cpu += ",-cx16"
            if not self.kernel.is_debians:
                # With only the PIT, it calibrates wildly on a busy host.
                options.append(f"tsc_early_khz={_tsc_khz()}")
        return ["qemu-system-x86_64", "-cpu", cpu], options

    def _arm(self) -> tuple[list[str], list[str]]:
        # A newer CPU signs every return address, which is slow to emulate.
        return (["qemu-system-aarch64", "-machine", "virt",
                 "-cpu", "neoverse-n1"], ["console=ttyAMA0"])

    def command(self, *boot_options: str) -> list[str]:
        def escape(path: Path) -> str:
            return str(path).replace(",", ",,")

        arch = self.kernel.arch
        argv, options = self._x86() if arch == AMD64 else self._arm()
        options += ["quiet", "panic=-1", "oops=panic",
                    "mitigations=off", "cryptomgr.notests",
                    # At a new address, QEMU must translate a program anew.
                    "norandmaps", "log_buf_len=4M", f"CM={self.cm}",
                    *self.boot_options, *boot_options]
        if self.slab_checks:
            # Recording a stack for every object would triple the boot time.
            options.append("slub_debug=FZPU,ib_cm*;ZP,kmalloc-*")
        disk = self.disk or root.disk(arch)
        argv += ["-nodefaults", "-display", "none",
                 "-no-reboot", "-m", str(self.memory_mib),
                 "-kernel", str(self.kernel.image),
                 "-initrd", str(self.initramfs or root.initramfs(self.kernel)),
                 "-append", " ".join(options),
                 "-drive",
                 f"file={escape(disk)},format=raw,if=virtio,snapshot=on"]
        if self.counted_time:
            argv += ["-accel", "tcg", "-icount", "shift=0,sleep=off"]
        else:
            parallel = self.parallel or not self.kernel.is_debians
            # Without ACPI a kernel finds only one CPU in each socket.
            argv += ["-accel", _accelerator(arch == AMD64, parallel),
                     "-smp", f"{self.cpus},sockets={self.cpus}"]
        for tag, path in (("src", SOURCE), ("modules", self.kernel.modules),
                          ("build", BUILD / self.kernel.name)):
            argv += ["-virtfs", f"local,path={escape(path)},mount_tag={tag},"
                     "security_model=none,readonly=on,multidevs=remap"]
        return argv


class Guest:
    """A running machine. Use it in a with statement, which ends QEMU."""

    def __init__(self, machine: Machine,
                 cable: tuple[socket.socket, str] | None = None) -> None:
        """cable is the socket and MAC address of eth0, if there is one."""
        self.machine = machine
        self._console = tempfile.TemporaryFile()
        self._control, far_end = socket.socketpair()
        self._received = b""
        fds = [far_end.fileno()]
        argv = machine.command() + [
            "-serial", "stdio", "-device", "virtio-serial",
            "-chardev", f"socket,id=control,fd={far_end.fileno()}",
            "-device", "virtserialport,chardev=control"]
        if cable:
            fds.append(cable[0].fileno())
            argv += ["-netdev", f"socket,id=cable,fd={fds[-1]}", "-device",
                     f"virtio-net-pci,netdev=cable,mac={cable[1]},romfile="]
        with far_end:
            self._qemu = subprocess.Popen(
                argv, pass_fds=fds, stdin=subprocess.DEVNULL,
                stdout=self._console, stderr=subprocess.STDOUT)

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *exception: object) -> None:
        self.power_off()
        self._control.close()
        self._console.close()

    def power_off(self) -> None:
        self._qemu.kill()
        self._qemu.wait()

    def console(self) -> str:
        fd = self._console.fileno()
        return os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace")

    def _read_line(self, deadline: float) -> str:
        while b"\n" not in self._received:
            self._control.settimeout(max(deadline - time.monotonic(), 0.001))
            data = self._control.recv(65536)
            if not data:
                raise ConnectionError("the guest died")
            self._received += data
        line, _, self._received = self._received.partition(b"\n")
        return line.decode(errors="replace")

    def pause(self, paused: bool) -> None:
        """An idle guest in counted time races ahead, on a whole host CPU."""
        self._qemu.send_signal(signal.SIGSTOP if paused else signal.SIGCONT)

    def converse(self, text: str, last: str,
                 timeout: float = 600) -> list[str]:
        """Send text, and return the lines that come before the line last.

        The first text is a command. It gets the later ones with "<&1".
        """
        deadline = time.monotonic() + timeout
        lines: list[str] = []
        try:
            self._control.settimeout(timeout)
            self._control.sendall(text.encode())
            while (line := self._read_line(deadline)) != last:
                if END_OF_OUTPUT in line:
                    raise ConnectionError(f"the command ended: {line!r}")
                lines.append(line)
        except OSError as error:
            raise Failure("\n".join([self.console()[-20000:], *lines[-20:],
                                     f"Guest: {error}"])) from None
        return lines

    def stream(self, command: str, on_line: Callable[[str], None],
               timeout: float = 600) -> int:
        """Run a bash command with guest/rdma.sh loaded; return its status.

        What it starts in the background must redirect its output.
        """
        escaped = command.replace("\\", "\\\\").replace("\n", "\\n")
        deadline = time.monotonic() + timeout
        try:
            self._control.sendall(f"{escaped}\n".encode())
            while True:
                text, end, status = self._read_line(deadline).partition(
                    END_OF_OUTPUT)
                if text or not end:
                    on_line(text)
                if end:
                    return int(status)
        except OSError as error:
            raise Failure(f"{self.console()[-20000:]}\n"
                          f"Guest command '{command}': {error}") from None

    def run(self, command: str, timeout: float = 600) -> str:
        """Return the output of a command that must succeed."""
        lines: list[str] = []
        status = self.stream(command, lines.append, timeout)
        output = "\n".join(lines)
        if status:
            raise Failure(f"{output}\n"
                          f"Guest command '{command}': exit status {status}")
        return output
