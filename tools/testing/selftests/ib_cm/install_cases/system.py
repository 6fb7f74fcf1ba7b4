# SPDX-License-Identifier: GPL-2.0
"""A whole Debian system: commands run in it on the host, and guests boot it.

An emulated guest takes half a minute to compile a file, so packages are
installed in a sandbox. That has no privilege, and cannot load a module.
"""

import re
import shutil

from guests import HERE, LIB
from ktap import expect
from vm import root
from vm.apt import Archive
from vm.arch import AMD64
from vm.host import BUILD, CACHE, SOURCE, Failure, cached, run
from vm.kernels import Kernel
from vm.qemu import Guest, Machine

# What a host with RDMA has, what the manual asks for, and what tests need
PACKAGES = """systemd-sysv udev kmod procps iproute2 rdma-core rdmacm-utils
    ibverbs-providers nvme-cli dkms openssl zstd build-essential debhelper
    dh-dkms rpm pkgconf libmnl-dev libpcap-dev libjson-c-dev librdmacm-dev
    libsystemd-dev ccache""".split()
# The initramfs loads ib_cm, as that of a host with its root on NVMe-oF does.
# Mounting /src would fail at a moment when udev is loading 9pnet_virtio.
LOADED = "rdma_cm 9pnet_virtio"
EARLY = f"virtio_pci virtio_blk ext4 {LOADED}"
FILES = {
    "etc/initramfs-tools/conf.d/small": "MODULES=list\nRESUME=none\n",
    "etc/initramfs-tools/modules": EARLY.replace(" ", "\n") + "\n",
    "etc/dracut.conf.d/small.conf":
        f'hostonly=no\ndrivers+=" {EARLY} "\nforce_drivers+=" {LOADED} "\n'
        # With hostonly=yes, which would look at this machine, it takes these.
        'install_items+=" /etc/modprobe.d/ib_cm.conf "\n',
    "etc/fstab": "src /src 9p ro,trans=virtio,cache=loose 0 0\n",
    "etc/systemd/system/serve.service":
        "[Unit]\nRequiresMountsFor=/src\n[Service]\nLimitMEMLOCK=infinity\n"
        "ExecStart=/src/tools/vm/guest/serve\n",
}


class System:
    def __init__(self, release, flavour, generator):
        self.release = release
        self.folder = BUILD / f"install-{release}"
        self.tree = self.folder / "tree"
        self._packages = [*PACKAGES, generator, f"linux-image-{flavour}",
                          f"linux-headers-{flavour}"]

    def unpack(self):
        tar = root.bootstrap("root.tar", self.release, AMD64, self._packages)
        shutil.rmtree(self.folder, ignore_errors=True)
        self.tree.mkdir(parents=True)
        run("tar", "-C", self.tree, "--no-same-owner", "-xf", tar)
        for name, text in FILES.items():
            self.write(name, text)
        self.kernel = self.kernels()[0]
        # The tests' own folders would hide a mistake in the packages.
        files = run("git", "ls-files", "--cached", "--others",
                    "--exclude-standard", cwd=SOURCE).splitlines()
        for name in files:
            if (SOURCE / name).exists():
                copy = self.tree / "root/ib-cm" / name
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(SOURCE / name, copy)

    def kernels(self):
        return sorted(folder.parent.name
                      for folder in self.tree.glob("usr/lib/modules/*/kernel"))

    def write(self, name, text):
        (self.tree / name).parent.mkdir(parents=True, exist_ok=True)
        (self.tree / name).write_text(text)

    def fetch(self, suite, *packages):
        """Put packages in /root/fetched, with what else they need."""
        def download(folder):
            Archive(suite, installed=self.tree / "var/lib/dpkg/status"
                    ).download_with_dependencies(folder, *packages)

        shutil.copytree(cached("packages", f"{suite} {packages}", download),
                        self.tree / "root/fetched")

    def _sandbox(self):
        return ["bwrap", "--unshare-all", "--unshare-user", "--uid", "0",
                "--gid", "0", "--cap-add", "ALL", "--die-with-parent"]

    def run(self, commands):
        """Run bash commands in /root. $KERNEL is the kernel's release."""
        (CACHE / "ccache").mkdir(exist_ok=True)
        return run(
            *self._sandbox(), "--bind", self.tree, "/", "--dev", "/dev",
            "--proc", "/proc", "--tmpfs", "/tmp", "--chdir", "/root",
            "--bind", CACHE / "ccache", "/ccache", "--clearenv", "env",
            "PATH=/usr/local/bin:/usr/sbin:/usr/bin", "HOME=/root",
            "CCACHE_DIR=/ccache", "CCACHE_NOHASHDIR=1",
            "DEBIAN_KERNEL_USE_CCACHE=1", "DEBIAN_FRONTEND=noninteractive",
            f"KERNEL={self.kernel}", "bash", "-eo", "pipefail", "-c", commands)

    def says(self, pattern, commands):
        said = self.run(commands)
        expect(re.search(pattern, said, re.S), f"{said}\nlacks {pattern}")

    def refuses(self, pattern, commands):
        try:
            said = self.run(commands)
        except Failure as failure:
            expect(re.search(pattern, str(failure), re.S),
                   f"{failure}\nlacks {pattern}")
        else:
            raise Failure(f"{said}\n{commands} succeeded")

    def boot(self, *checks, kernel=None):
        """Boot with the system's own initramfs, and run guest.sh's checks."""
        release = kernel or self.kernel
        disk = self.folder / "root.img"
        # Inside, the files belong to root.
        run(*self._sandbox(), "--dev-bind", "/", "/", "mke2fs", "-qF", "-t",
            "ext4", "-O", "^has_journal", "-d", self.tree, disk, "6G")
        # Every guest is offered this folder, though these mount only /src.
        (BUILD / "6.12").mkdir(exist_ok=True)
        machine = Machine(
            Kernel("6.12", release, self.tree, self.tree), slab_checks=False,
            disk=disk, initramfs=self.tree / f"boot/initrd.img-{release}",
            boot_options=("root=/dev/vda", "rw", "systemd.unit=serve.service"))
        said = []
        with Guest(machine) as guest:
            failed = [check for check in checks if guest.stream(
                f"{LIB}; . /src/{HERE}/install_cases/guest.sh; check {check}",
                said.append)]
        disk.unlink()
        expect(not failed, "\n".join(said))
