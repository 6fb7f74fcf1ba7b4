#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The guest's part of install.py. Each step goes on from the last.
set -o pipefail

# shellcheck source=tools/testing/selftests/ib_cm/lib.sh
. /src/tools/testing/selftests/ib_cm/lib.sh
# shellcheck source=tools/testing/selftests/ib_cm/workloads/common.sh
. /src/tools/testing/selftests/ib_cm/workloads/common.sh
# shellcheck source=tools/testing/selftests/ib_cm/workloads/programs.sh
. /src/tools/testing/selftests/ib_cm/workloads/programs.sh

RELEASE=$(uname -r)
VERSION=$(/src/scripts/version)
FROM_HOST=/build/install
PATH=/usr/local/bin:$PATH
export DEBIAN_FRONTEND=noninteractive

# says REGEX COMMAND...: it succeeds, and prints that.
says() {
	"${@:2}" 2>&1 | tee /tmp/said
	grep -Eq "$1" /tmp/said
}

# refuses REGEX COMMAND...
refuses() {
	if "${@:2}" >/tmp/said 2>&1; then
		return 1
	fi
	cat /tmp/said
	grep -Eq "$1" /tmp/said
}

# borrow_objects FOLDER M: for sources in FOLDER that will be built in M
borrow_objects() {
	mkdir -p "$1"
	cp -rT $FROM_HOST/objects "$1"
	find "$1" -name '.*.cmd' -exec sed -i "s|@M@|$2|g" {} +
}

set_up() {
	# The root's own modules, not the host's copy
	umount -l "/usr/lib/modules/$RELEASE"
	echo ib_cm >>/etc/initramfs-tools/modules
	borrow_objects "/usr/src/ib-cm-$VERSION" "/var/lib/dkms/ib-cm/$VERSION/build"
	cm_load
	rxe_single
}

initramfs_has() {
	[ "$(lsinitramfs "/boot/initrd.img-$RELEASE" |
	     sed -n 's|.*/modules/[^/]*/\([^/]*\)/.*ib_cm\.ko.*|\1|p')" = "$1" ]
}

# switch_to TAINT: follow the advice that was printed, and connect.
switch_to() {
	local advice

	advice=$(grep -E '^    (rmmod|modprobe) ' /tmp/said)
	bash -ec "$advice"
	[ "$(tr -cd O </sys/module/ib_cm/taint)" = "$1" ]
	rping_verified "$RXE_ADDR"
}

# installs COMMAND...
installs() {
	says 'To switch, reboot' "$@"
	[ "$(cm_loaded)" = stock ]
	initramfs_has updates
	{ ibcm status || true; } | grep '^Next load: ours'
	switch_to O
	ibcm status | grep '^Loaded: *ours'
	ibcm stats | grep 'Connects: 1,'
}

# removes COMMAND...
removes() {
	says 'To switch, reboot' "$@"
	grep O /sys/module/ib_cm/taint
	initramfs_has kernel
	switch_to ''
	[ ! -e /usr/bin/ibcm ] && [ ! -e /usr/local/bin/ibcm ]
}

# A kernel like the running one, whose ib_cm.h has gained a member
add_untested_kernel() {
	local modules=/lib/modules/9.9.9

	mkdir -p $modules/{kernel,build/include/rdma}
	defer rm -r $modules
	cp "/lib/modules/$RELEASE/build/.config" $modules/build
	sed 's/^struct ib_cm_id {/& int added;/' \
		"/lib/modules/$RELEASE/source/include/rdma/ib_cm.h" \
		>$modules/build/include/rdma/ib_cm.h
}

untested_kernel_with_dkms() {
	add_untested_kernel
	says 'not installing for Linux 9.9.9: its <rdma/ib_cm.h> differs' \
		run-parts --exit-on-error --arg=9.9.9 /etc/kernel/header_postinst.d
	refuses 'should not be built' dkms install "ib-cm/$VERSION" -k 9.9.9
	[ ! -e /lib/modules/9.9.9/updates ]
}

# With what DKMS has built already, which saves compiling it again
new_kernel_gets_it() {
	dkms uninstall "ib-cm/$VERSION" -k "$RELEASE"
	modinfo -n ib_cm | grep /kernel/
	/etc/kernel/postinst.d/dkms-ib-cm "$RELEASE"
	modinfo -n ib_cm | grep /updates/dkms/
}

clone() {
	git clone $FROM_HOST/ib-cm.bundle /root/ib-cm
	borrow_objects /root/ib-cm /root/ib-cm
}

refusals_of_make_install() {
	local vendor=/lib/modules/$RELEASE/extra

	cd /root/ib-cm || return
	add_untested_kernel
	refuses '<rdma/ib_cm.h> differs' make install RELEASE=9.9.9
	refuses 'headers are missing. Install linux-headers-1.0' make install RELEASE=1.0
	mkdir "$vendor"
	touch "$vendor/ib_core.ko"
	refuses "a vendor's RDMA stack" make install
	rm -r "$vendor"
	modinfo -n ib_cm | grep /kernel/
}

# Last, because it cannot be undone.
enforced_signatures() {
	echo Y >/sys/module/module/parameters/sig_enforce
	refuses 'Secure Boot.*ib-cm-dkms' make -C /root/ib-cm install
	says "Secure Boot.*not enrolled.*mokutil --import" dpkg -i $FROM_HOST/ib-cm-dkms_*.deb
	modinfo -n ib_cm | grep /kernel/
}

ktap_begin
run_step "the stock module is in use" set_up
run_step "the packages install, and modprobe then loads ours" \
	installs dpkg -i $FROM_HOST/ib-cm-dkms_*.deb $FROM_HOST/ibcm_*.deb
run_step "an untested kernel is refused, and still installs" untested_kernel_with_dkms
run_step "the kernel's hook installs the module" new_kernel_gets_it
run_step "removing them brings stock back" removes dpkg -r ib-cm-dkms ibcm
run_step "the sources are cloned" clone
run_step "make install refuses what it must" refusals_of_make_install
run_step "after make install, modprobe loads ours" installs make -C /root/ib-cm install
run_step "make uninstall brings stock back" removes make -C /root/ib-cm uninstall
run_step "both refuse a host that wants signatures" enforced_signatures
ktap_end
