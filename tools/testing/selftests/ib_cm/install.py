# SPDX-License-Identifier: GPL-2.0
"""Install, upgrade, switch and remove as a user would, on Debian 12 and 13.

Usage: [ONLY=bookworm|trixie] install.py KERNEL CM

Each step goes on from the last.
"""

import os
import re
from functools import partial

from install_cases import ofed
from install_cases.system import System
from ktap import run_cases, run_suite
from vm.host import SOURCE, choose, progress, run

RELEASED = "f107ec8"
VERSION = run(SOURCE / "scripts/version").strip()
INSTALL = "dpkg -i ib-cm/build/deb/{ib-cm-dkms,ibcm}_*.deb"
# As people write them: the kernel ignores what is no parameter.
OPTIONS = ("options ib_cm connect_timeout_ms=10000 gather_us=50\r\n\n"
           "options ib-cm window=0x40 # it's \"new\"; $(touch /pwned)\n")


def has_modules(system, kernel, *names):
    system.says(rf"\Aib-cm/{VERSION}, {re.escape(kernel)}, \w+: installed\n\Z",
                f"dkms status ib-cm -k {kernel} 2>/dev/null")
    for name in names:
        system.says("/updates/", f"modinfo -k {kernel} -n {name}")
    # The stock module is where its package put it.
    system.run(f"ls /lib/modules/{kernel}/kernel/drivers/*/core/ib_cm.ko*")


def nothing_is_left(system):
    system.says(r"\A\Z", r"""find /etc /usr /var/lib/dkms /var/lib/ib-cm \
        \( -name '*ib-cm*' -o -name 'ibcm*' -o -name 'ib_cm.ours*' \
        -o -name 'ibloop*' -o -name 'mthca_events*' \) 2>/dev/null || true""")
    system.says("/kernel/", "modinfo -k $KERNEL -n ib_cm")


def packages_build(system):
    """make deb builds the packages"""
    system.unpack()
    system.write("etc/modprobe.d/ib_cm.conf", OPTIONS)
    system.run("systemctl mask rdma-ndd iwpmd; make -C ib-cm deb")


def release_installs(system):
    """the last release installs, with options"""
    run("git", "-C", SOURCE, "archive", "--prefix=released/", "-o",
        system.tree / "root/released.tar", RELEASED)
    system.run("tar -xf released.tar; released/scripts/make-debs old;"
               "dpkg -i old/{ib-cm-dkms,ibcm}_*.deb")
    system.boot("booted_with 0.1.0", "options_hold")


def packages_install(system):
    """the packages install all three modules"""
    system.run(INSTALL)
    system.says(r"\A[^\n]*\n\Z", "dkms status 2>/dev/null")
    has_modules(system, system.kernel, "ib_cm", "mthca_events", "ibloop")


def serve_sandboxes(system, installs):
    manual = (SOURCE / "Documentation/api/proxy.md").read_text()
    system.write("root/sandbox", re.search(
        r"```sh\n(rping -s.*?)```", manual, re.S)[1])
    system.fetch(system.release, "bubblewrap")
    system.run("dpkg -i fetched/*.deb; rm -r fetched")
    system.boot("rdma_is_up", installs, "manual_sandbox_works",
                "proxy_is_hardened", "proxy_reloads",
                "connections_outlast_everything")


def proxy_upgrades(system):
    """the proxy upgrades from the last release, and its units work"""
    system.run("make -C released/tools/proxy; mkdir /opt/old; cd released/"
               "tools/proxy; cp libibcm-proxy.so.1 /opt/old; cc -I. -o "
               "/opt/old/example example.c libibcm-proxy.so.1 -libverbs")
    serve_sandboxes(system, "proxy_upgrades_from_the_release")


def proxy_installs(system):
    """the proxy installs, and its units work"""
    serve_sandboxes(system, "proxy_installs")


def consumer_builds(system):
    """a consumer builds from the manual's lines"""
    manual = (SOURCE / "Documentation/api/sample.md").read_text()
    lines = re.search(r"## Building it.*?```sh\n(.*?)```", manual, re.S)[1]
    system.run("rm -rf sample\n" + lines.replace("$(uname -r)", "$KERNEL"))
    system.says("ib_send_cm_lap", "nm -u sample/ib_cm_sample.ko")


def ours_serves(system):
    """it boots with ours, switches both ways, and falls back to stock"""
    system.boot(f"booted_with {VERSION}", "options_hold", "sample_loads",
                "extras_load", "switches_when_idle", "stays_when_in_use",
                "services_load_it", "falls_back", "waits_for_a_new_kernel",
                "unsigned_falls_back")


def choice_lasts(system):
    """the choice of stock outlasts a reinstallation and a reboot"""
    system.run("/usr/lib/ib-cm/choose stock")
    system.says("stock module stays chosen", INSTALL)
    system.boot("booted_with stock", f"switches_to ours {VERSION}")
    system.run("rm /etc/ib-cm/use-stock;"
               "/usr/lib/ib-cm/refresh-initramfs $KERNEL")


def with_busybox(system):
    """options also hold when the initramfs has BusyBox's shell"""
    system.fetch(system.release, "busybox-static")
    system.run("dpkg -i fetched/*.deb; update-initramfs -u -k $KERNEL")
    system.boot(f"booted_with {VERSION}", "options_hold")


def unsupported_kernel(system):
    """a kernel that it cannot match keeps stock, and its hooks succeed"""
    system.run("""cd /lib/modules; cp -al $KERNEL 9.9.9
        rm -r 9.9.9/updates 9.9.9/build; depmod 9.9.9""")
    hooks = ("run-parts --exit-on-error --regex dkms --arg=9.9.9 "
             "/etc/kernel/postinst.d")
    system.says("9.9.9: its headers are missing", hooks)
    system.run(r"""cp -a /usr/src/linux-headers-$KERNEL /usr/src/newer
        ln -s /usr/src/newer /lib/modules/9.9.9/build
        sed -i '/\bib_cm_notify\b/{p;s/notify/novelty/}' \
            /usr/src/newer/Module.symvers""")
    system.says("ib_cm_novelty.*not installing for Linux 9.9.9", hooks)
    system.says("/kernel/", "modinfo -k 9.9.9 -n ib_cm")
    system.says(r"\A\Z", "/usr/lib/ib-cm/update --changed")
    system.run("rm -r /lib/modules/9.9.9 /usr/src/newer")


def new_kernel(system):
    """a kernel that is installed later gets it"""
    system.fetch("trixie-backports", "linux-image-amd64",
                 "linux-headers-amd64")
    system.run("dpkg -i fetched/linux-base_*; dpkg -i fetched/*.deb")
    newest = system.kernels()[-1]
    has_modules(system, newest, "ib_cm", "ibloop")
    system.boot(f"booted_with {VERSION}", kernel=newest)
    system.run("dpkg --purge $(dpkg-query -Wf '${Package}\\n' | grep -E "
               f"'^linux-.*({newest.split('+')[0]}|"
               "(image|headers|base|binary|modules)-amd64$)'"
               f"); [ ! -e /lib/modules/{newest}/updates ]")


def unnoticed_ofed(system):
    """under an OFED that no package manager installed, its own ib_cm loads"""
    ofed.build_packages(system)
    system.run("cp -r ofed-modules/usr /; ofed-modules/DEBIAN/postinst")
    system.boot("booted_with vendors 'built for another RDMA stack'")


def ofed_without_headers(system):
    """an OFED without headers is noticed, and keeps its own"""
    system.says("not installing.*a vendor's RDMA stack",
                "dpkg -i ofed-modules.deb")
    system.says("/updates/dkms/ib_cm.ko", "modinfo -k $KERNEL -n ib_cm")


def ofed_with_headers(system):
    """once the OFED has headers, it is built for that, and serves"""
    system.run("dpkg -i ofed-devel.deb")
    has_modules(system, system.kernel, "mthca_events")
    consumer_builds(system)
    system.boot(f"booted_with {VERSION}", "core_is_vendors", "sample_loads",
                "switches_to stock vendors", f"switches_to ours {VERSION}")


def ofed_goes(system):
    """when the OFED has gone, it is built for the kernel's stack again"""
    system.run("dpkg -r ofed-modules ofed-devel")
    has_modules(system, system.kernel, "ib_cm", "ibloop")
    system.boot(f"booted_with {VERSION}")


def packages_go(system):
    """removing the packages brings stock back, and leaves nothing"""
    system.run("dpkg --purge ib-cm-dkms ibcm")
    nothing_is_left(system)
    system.boot("booted_with stock")


def rpms(system):
    """the RPMs of make rpm install it, and remove it"""
    system.run("make -C ib-cm rpm; rpm --nodeps -i "
               "ib-cm/build/rpm/{ib-cm-dkms,ibcm}-[0-9]*.rpm")
    has_modules(system, system.kernel, "ib_cm", "mthca_events", "ibloop")
    system.boot(f"booted_with {VERSION}")
    system.run("rpm -e ib-cm-dkms ibcm")
    nothing_is_left(system)


def without_packages(system):
    """make install and make uninstall do the same"""
    system.refuses("headers are missing. Install linux-headers-1.0",
                   "make -C ib-cm install RELEASE=1.0")
    system.run("make -C ib-cm install RELEASE=$KERNEL")
    consumer_builds(system)
    system.boot(f"booted_with {VERSION}", "sample_loads", "extras_load",
                "switches_to stock stock", f"switches_to ours {VERSION}",
                "uninstalls", "refuses_to_install_unsigned")
    system.run("make -C ib-cm uninstall")
    nothing_is_left(system)


EVERYWHERE = [packages_install, consumer_builds, ours_serves, choice_lasts,
              unsupported_kernel]
PLANS = {
    "bookworm": ("6.12-amd64", "initramfs-tools", [
        packages_build, release_installs, proxy_upgrades, *EVERYWHERE,
        with_busybox, unnoticed_ofed, ofed_without_headers, ofed_with_headers,
        ofed_goes, packages_go]),
    "trixie": ("amd64", "dracut", [
        packages_build, proxy_installs, *EVERYWHERE, new_kernel, packages_go,
        rpms, without_packages]),
}


def cases():
    for release in choose("release", os.environ.get("ONLY", ""), PLANS):
        flavour, generator, steps = PLANS[release]
        system = System(release, flavour, generator)
        for step in steps:
            name = f"{release}, {generator}: {step.__doc__}"
            progress(name)
            yield name, partial(step, system)


if __name__ == "__main__":
    run_suite(lambda kernel, cm: run_cases(cases()), __doc__)
