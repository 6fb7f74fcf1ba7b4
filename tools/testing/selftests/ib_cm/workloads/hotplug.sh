# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The device and the module come and go in either order.

replug() {
	nvme_over_rxe
	write_random "$NVME_DISK"
	# Without a count, both ends run until they are told of the removal.
	serve 7174 rping -s -a "$RXE_ADDR" -p 7174
	timeout -k 10 "$PATIENCE" stdbuf -oL rping -c -a "$RXE_ADDR" -p 7174 -v \
		>/tmp/pings &
	wait_for "$PATIENCE" test -s /tmp/pings
	exchanged 3 req rep rtu

	limited rdma link del rxe0
	[ ! -e /sys/class/infiniband/rxe0 ]
	wait_for "$PATIENCE" test ! -e "$NVME_CONTROLLER"

	rdma link add rxe0 type rxe netdev roce0
	rping_verified "$RXE_ADDR"
	# The target lost its listener with the device.
	rm "$NVMET_PORT/subsystems/$NVME_NQN"
	ln -s "$NVMET_SUBSYSTEM" "$NVMET_PORT/subsystems/"
	nvme_connect
	reads_back "$NVME_DISK"
	exchanged 3 req rep rtu
}

reload() {
	rping_ipv4
	unload ib_cm
	[ ! -e /sys/class/infiniband/rxe0/ports/1/cm_tx_msgs ]
	cm_load
	rping_verified "$RXE_ADDR"
}

# Before 7.3 the driver looks for the route in the host, and the send stops QP 1.
send_that_always_fails() {
	expect_log '^rdma_rxe: (no route to 198.51.100.2|Host not reachable)$'
	rxe_single
	modprobe macvlan
	ip netns add pod
	defer ip netns del pod
	ip link add eth9 link roce0 netns pod type macvlan
	ip -n pod addr add 198.51.100.1/24 dev eth9
	ip -n pod link set eth9 up
	ip -n pod neigh add 198.51.100.2 dev eth9 lladdr 02:00:00:00:00:02
	wait_for "$PATIENCE" grep -rqs :c633:6401 /sys/class/infiniband/rxe0/ports/1/gids
	echo 200 >/sys/module/ib_cm/parameters/connect_timeout_ms
	fails limited nsenter --net=/run/netns/pod rping -c -a 198.51.100.2 2>/tmp/output
	grep UNREACHABLE /tmp/output
	echo 0 >/sys/module/ib_cm/parameters/connect_timeout_ms
	rping_verified "$RXE_ADDR"
}

rxe_has_namespaces() {
	rxe_load && grep -q rxe_ns_pernet /proc/kallsyms
}

# The connect fails before its first interval ends. The peer is only a neighbour entry.
probe_in_a_namespace() {
	modprobe dummy numdummies=0
	ip netns add pod
	defer ip netns del pod
	ip -n pod link add roce0 type dummy
	ip -n pod addr add "$RXE_ADDR/24" dev roce0
	ip -n pod link set roce0 up
	ip -n pod neigh add "$RXE_PEER_ADDR" dev roce0 lladdr 02:00:00:00:00:02
	ip netns exec pod rdma link add rxe0 type rxe netdev roce0
	defer ip netns exec pod rdma link del rxe0
	echo 4000 >/sys/module/ib_cm/parameters/connect_timeout_ms
	fails limited ip netns exec pod rping -c -a "$RXE_PEER_ADDR"
	counter_reached hw_counters sent_pkts 2
}
