# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The benchmark's shell functions for guests, on top of vm/guest/rdma.sh.

# Without IPv6, the interfaces carry nothing but the load's packets.
disable_ipv6() {
	sysctl -qw net.ipv6.conf.default.disable_ipv6=1
}

set_up_pair() {
	modprobe veth && disable_ipv6 && cm_load && rxe_pair &&
	insmod /build/tools/bench/direct/ib_cm_bench.ko && sync
}

# set_up_cable ADDRESS
# Only UDP goes through class 1:2, so the load's TCP connection is spared.
set_up_cable() {
	disable_ipv6 && modprobe virtio_net && cm_load &&
	rxe_add rxe0 eth0 "$1" &&
	tc qdisc add dev eth0 root handle 1: prio bands 2 \
		priomap 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 &&
	tc filter add dev eth0 parent 1: protocol ip u32 \
		match ip protocol 17 0xff flowid 1:2 &&
	wait_for 60 grep -rqs :ffff: /sys/class/infiniband/rxe0/ports/1/gids
}

# softirqs_first 1|0: whether receiving may starve the CM, as a NIC's DMA does.
softirqs_first() {
	local pid policy=(--other --fifo)

	for pid in $(pgrep '^ksoftirqd/'); do
		chrt "${policy[$1]}" --pid "$1" "$pid" || return
	done
}
