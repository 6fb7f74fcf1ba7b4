# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Loading ib_cm_selftest.ko. It needs the functions of lib.sh.

MODULE=/build/tools/testing/selftests/ib_cm/api/ib_cm_selftest.ko
PARAMETERS=/sys/module/ib_cm/parameters
CONTROL=/sys/kernel/debug/ib_cm_selftest
CASE_PARAMETERS=/sys/module/ib_cm_selftest/parameters
FAILSLAB=/sys/kernel/debug/failslab

# The interface under the mock RoCE device, as api/mock.h describes it.
add_mock_interface() {
	modprobe dummy numdummies=0 && ip -batch - <<-END
		link add mock0 arp on up type dummy
		addr add 198.51.100.1/24 dev mock0
		neigh add 198.51.100.2 dev mock0 lladdr 02:00:00:00:00:02
		neigh add 198.51.100.3 dev mock0 lladdr 02:00:00:00:00:03
		route add 198.18.0.0/16 via 198.51.100.2
		route add 198.19.0.0/16 via 198.51.100.4
	END
}

set_up() {
	# Most cases add a device, and each receive buffer makes that slower.
	modprobe ib_core recv_queue_size=64 && add_mock_interface || return
	[ -d $FAILSLAB ] || return 0
	echo N >$FAILSLAB/ignore-gfp-wait && echo 0 >$FAILSLAB/verbose
}

# Not cm_load: rdma_cm and its helpers would attach to every mock device.
load() {
	local stock=N

	[ "$(</run/cm)" = ours ] || stock=Y
	modprobe ib_cm && [ "$(cm_loaded)" = "$(</run/cm)" ] &&
		insmod $MODULE stock=$stock || return
	# A case expects every packet, so it turns these on only if it is about them.
	[ $stock = Y ] || echo 0 | tee $PARAMETERS/{early_repeats,keepalive_ms} >/dev/null
}

# run_with CASE [PARAMETER=VALUE...]: show its remarks, and its reasons if it fails.
run_with() {
	local setting status=0

	for setting in "${@:2}"; do
		echo "${setting#*=}" >"$CASE_PARAMETERS/${setting%%=*}" || return
	done
	echo "$1" >$CONTROL/run || status=1
	cat $CONTROL/remarks
	return $status
}
