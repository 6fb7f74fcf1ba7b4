# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What install.py checks in a system that has booted. It needs lib.sh.

# shellcheck source=tools/vm/guest/nvme.sh
. /src/tools/vm/guest/nvme.sh
# shellcheck source=tools/testing/selftests/ib_cm/workloads/common.sh
. /src/tools/testing/selftests/ib_cm/workloads/common.sh
# shellcheck source=tools/testing/selftests/ib_cm/workloads/programs.sh
. /src/tools/testing/selftests/ib_cm/workloads/programs.sh
# shellcheck source=tools/testing/selftests/ib_cm/install_cases/proxy.sh
. /src/tools/testing/selftests/ib_cm/install_cases/proxy.sh

VERSION=$(/src/scripts/version)
PARAMETERS=/sys/module/ib_cm/parameters

# check COMMAND...
check() {
	# The saved options have words that are no parameters.
	expect_log '^ib_cm: unknown parameter'
	run_step "$1" "$@" >/run/result
	cat /run/result
	grep -q '^ok' /run/result
}

# exits STATUS REGEX COMMAND...: it ends so, and has printed that.
exits() {
	local status=0

	"${@:3}" >/tmp/said 2>&1 || status=$?
	cat /tmp/said
	[ $status = "$1" ]
	grep -Ezq "$2" /tmp/said
}

# runs stock|vendors|VERSION
runs() {
	local found=stock

	if [ -e $PARAMETERS/max_closings ]; then
		found=$(</sys/module/ib_cm/version)
	elif grep -q O /sys/module/ib_cm/taint; then
		found=vendors
	fi
	echo "running: $found"
	[ "$found" = "$1" ]
}

serves() {
	runs "$1"
	rping_verified "$RXE_ADDR"
}

# booted_with MODULE [REASON]
booted_with() {
	# Only the initramfs can have loaded it.
	runs "$1"
	[ -d /sys/module/rdma_cm ]
	[ ! -d /sys/module/ibloop ]
	[ ! -d /sys/module/mthca_events ]
	if [ -n "${2-}" ]; then
		dmesg | grep "loaded the stock module.*$2"
	else
		fails grep 'loaded the stock module' <(dmesg)
	fi
	boot_is_clean
	# Making it anew takes a guest minutes. The host's steps do that.
	rm /boot/initrd.img-*
	rxe_single
	udevadm settle
	wait_for 120 systemctl -q is-active rdma-load-modules@rdma
	modprobe rdma_ucm
	serves "$1"
}

options_hold() {
	[ "$(cat $PARAMETERS/{connect_timeout_ms,window} | xargs)" = '10000 64' ]
	[ ! -e /pwned ]
}

core_is_vendors() {
	grep O /sys/module/ib_core/taint
}

sample_loads() {
	insmod /root/sample/ib_cm_sample.ko
	ibcm list | grep ib_cm_sample
	exits 3 'ib_cm_sample +not known' ibcm switch stock
	rmmod ib_cm_sample
	exits 0 'Our ib_cm is in use' ibcm switch ours
}

extras_load() {
	modprobe ibloop
	[ -d /sys/class/infiniband/ibloop0 ]
	[ -d /sys/module/mthca_events ]
	modprobe ib_ipoib
	udevadm settle
	ip link set "$(ip -br link show type ipoib | awk 'NR == 1 { print $1 }')" up
	exits 3 'ib_ipoib +interface ib' ibcm switch stock
	modprobe -r ibloop
	exits 3 'ib_ipoib +interfaces that are down' ibcm switch stock
	modprobe -r ib_ipoib
	exits 0 'Our ib_cm is in use' ibcm switch ours
}

# switches_to ours|stock MODULE
switches_to() {
	local before

	before=$(cut -d' ' -f1 /proc/modules | sort)
	exits 0 'No reboot is needed' ibcm switch "$1"
	[ "$(cut -d' ' -f1 /proc/modules | sort)" = "$before" ]
	serves "$2"
}

switches_when_idle() {
	local roce=/sys/kernel/config/rdma_cm/rxe0

	modprobe -a nvme_rdma nvmet_rdma rpcrdma ib_srp ib_iser
	mount_configfs
	mkdir $roce
	echo 106 >$roce/ports/1/default_roce_tos
	rmdir $roce
	sysctl -w net.rdma_ucm.max_backlog=77
	echo 33 >/sys/module/ib_srp/parameters/reconnect_delay
	switches_to stock stock
	exits 1 'Next load: stock.*stock has been chosen' ibcm status
	switches_to Ours "$VERSION"
	exits 0 'Next load: ours' ibcm status
	options_hold
	[ "$(sysctl -n net.rdma_ucm.max_backlog)" = 77 ]
	[ "$(</sys/module/ib_srp/parameters/reconnect_delay)" = 33 ]
	mkdir $roce
	[ "$(<$roce/ports/1/default_roce_tos)" = 106 ]
	rmdir $roce
	exits 1 'needs root' setpriv --reuid 65534 ibcm switch stock
}

stays_when_in_use() {
	expect_log '^nvme nvme0: '
	nvme_target_start
	nvme_connect
	write_random "$NVME_DISK"
	serve 7174 rping -s -a "$RXE_ADDR" -p 7174
	exits 3 'A reboot is needed' ibcm switch stock
	grep -E 'rdma_ucm +rping \(pid [0-9]+\)' /tmp/said
	grep -E 'nvme_rdma +controller nvme0' /tmp/said
	grep -E "nvmet_rdma +an NVMe target's port" /tmp/said
	exits 3 '"reboot_needed":true' ibcm -j switch stock
	runs "$VERSION"
	reads_back "$NVME_DISK"

	# A controller that is reconnecting has no connection, but still its disk.
	wait_for 60 jobs_ended
	nvme_target_stop
	exits 3 'controller nvme0' ibcm switch stock
	nvme_disconnect
	exits 0 'Our ib_cm is in use' ibcm switch ours
}

# systemd and the kernel load modules without a shell of the user's.
services_load_it() {
	unload ib_cm
	systemctl restart rdma-load-modules@rdma
	serves "$VERSION"
	options_hold
	unload ib_cm
	modprobe ib_cm early_repeats=1
	[ "$(<$PARAMETERS/early_repeats)" = 1 ]
	unload ib_cm
	printf '%s\n' rdma_ucm nvme_rdma ib_srp rpcrdma | xargs -n1 -P4 modprobe
	serves "$VERSION"
}

falls_back() {
	local ours

	expect_log "^ib_cm: .*invalid for parameter .window"
	expect_log '^ib_cm: loaded the stock module, because ours does not load'
	exits 0 . ibcm switch stock
	echo options ib_cm window=many >/etc/modprobe.d/typo.conf
	exits 1 'Our ib_cm did not load, and the stock one serves' ibcm switch ours
	serves stock
	rm /etc/modprobe.d/typo.conf

	expect_log '^(Invalid ELF|decompression failed)'
	ours=$(/usr/lib/ib-cm/load --dry-run)
	mv "$ours" /root/whole
	head -c 1000 /root/whole >"$ours"
	unload ib_cm
	exits 0 'loaded the stock module' modprobe rdma_ucm
	serves stock
	unload ib_cm
	printf '%s\n' rdma_ucm nvme_rdma ib_srp rpcrdma | xargs -n1 -P4 modprobe
	serves stock
	mv /root/whole "$ours"
	switches_to ours "$VERSION"
}

# The kernel's package has been upgraded under the same name.
waits_for_a_new_kernel() {
	touch "$(modinfo -n ib_core)"
	exits 3 'installed since the boot.*A reboot is needed' ibcm switch stock
	exits 0 'Our ib_cm is in use' ibcm switch ours
}

# This cannot be undone.
unsigned_falls_back() {
	expect_log '^ib_cm: loaded the stock module, because ours does not load'
	echo Y >/sys/module/module/parameters/sig_enforce
	unload ib_cm
	exits 0 'loaded the stock module.*Key was rejected' modprobe rdma_ucm
	serves stock
}

uninstalls() {
	exits 0 'To switch, reboot' make -C /root/ib-cm uninstall
	runs "$VERSION"
	bash -ec "$(grep -E '^    (rmmod|modprobe) ' /tmp/said)"
	serves stock
}

refuses_to_install_unsigned() {
	echo Y >/sys/module/module/parameters/sig_enforce
	exits 2 'Secure Boot.*ib-cm-dkms' make -C /root/ib-cm install
}
