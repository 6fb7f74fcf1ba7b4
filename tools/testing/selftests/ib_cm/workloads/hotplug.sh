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
