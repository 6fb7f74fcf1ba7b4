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

# with_server none|client|server|both LOAD ARGUMENT...: those ends use the proxy.
# Its policy has a limit, so that all its checks count.
with_server() {
	local run=/build/tools/proxy/ibcm-proxy-run client=env server=env status=0 daemon

	[[ $1 != @(client|both) ]] || client=$run
	[[ $1 != @(server|both) ]] || server=$run
	printf '%s\n' 'limit anyone 1000' "allow anyone $RXE_ADDR/24" >/run/policy
	: >/run/proxy-log
	/build/tools/proxy/ibcm-proxyd --policy /run/policy 2>/run/proxy-log &
	daemon=$!
	wait_for 60 grep -q 'in force' /run/proxy-log || return
	$server "$2" serve "$RXE_PEER_ADDR" &
	wait_for 60 listening 7471 && $client "${@:2}" && wait $! || status=$?
	kill $daemon
	wait
	return $status
}

# lose_every COUNT ATTRIBUTE: of the messages of that kind, as they arrive.
lose_every() {
	local dev

	for dev in roce0 roce1; do
		tc qdisc add dev $dev ingress &&
		tc filter add dev $dev ingress protocol ip u32 match u16 "$2" 0xffff at 64 \
			action pass random determ drop "$1" || return
	done
}

lose_none() {
	tc qdisc del dev roce0 ingress && tc qdisc del dev roce1 ingress
}

gids_are_at_least() {
	(($(grep -rs :ffff: /sys/class/infiniband/rxe0/ports/1/gids | wc -l) >= $1))
}

# add_hosts COUNT: more addresses for the client, from 10.0.0.1 on. Each is a peer of its own.
add_hosts() {
	local i address mac

	mac=$(</sys/class/net/roce0/address)
	for ((i = 1; i <= $1; i++)); do
		address=10.0.$((i / 256)).$((i % 256))
		echo "address add $address/16 dev roce0"
		echo "neighbour replace $address dev roce1 lladdr $mac"
	done | ip -batch - &&
	ip route add 10.0.0.0/16 dev roce1 table 11 &&
	ip route add 10.0.0.0/16 dev roce1 metric 1 &&
	ip rule add pref 20 iif lo from 10.0.0.0/16 lookup 10 &&
	ip rule add pref 21 iif lo from "$RXE_PEER_ADDR" lookup 11 &&
	wait_for 600 gids_are_at_least "$1"
}

# softirqs_first 1|0: whether receiving may starve the CM, as a NIC's DMA does.
softirqs_first() {
	local pid policy=(--other --fifo)

	for pid in $(pgrep '^ksoftirqd/'); do
		chrt "${policy[$1]}" --pid "$1" "$pid" || return
	done
}
