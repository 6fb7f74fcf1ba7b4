# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Unmodified consumers, from ibloop0 to ibloop1. These rely on "set -e".

declare -A counted

# Start counting CM messages, in ib_cm and in the fabric.
start_counting() {
	local file

	put cm/reset 1
	for file in /sys/class/infiniband/ibloop[01]/ports/1/cm_[rt]x_msgs/*; do
		read -r "counted[$file]" <"$file"
	done
}

# has_grown DEVICE GROUP MESSAGE COUNT
has_grown() {
	local file=/sys/class/infiniband/$1/ports/1/$2/$3

	(($(<"$file") - ${counted[$file]} >= $4))
}

# passed FROM TO COUNT MESSAGE...: ib_cm sent and received at least so many of
# each, and the fabric carried them between those devices' LIDs.
passed() {
	local message route

	route="slid=$(port_lid "$1" 1) dlid=$(port_lid "$2" 1)"
	for message in "${@:4}"; do
		wait_for 30 has_grown "$1" cm_tx_msgs "$message" "$3"
		wait_for 30 has_grown "$2" cm_rx_msgs "$message" "$3"
		(($(grep -c " $message $route pkey=0xffff delivered$" "$IBLOOP/cm/log") >= $3))
	done
}

connected() {
	passed ibloop0 ibloop1 "$1" req rtu
	passed ibloop1 ibloop0 "$1" rep
}

# serve_in_peer PORT COMMAND...
serve_in_peer() {
	serve "$1" nsenter --target "$(</run/peer-pid)" --net "${@:2}"
}

TCP_SINK='import socket, sys
listener = socket.create_server(("", 5001))
print("listening", file=sys.stderr, flush=True)
sys.stdout.buffer.write(listener.accept()[0].makefile("rb").read())'

# ARP goes by multicast. Only a connection can carry so large a packet whole.
ipoib_connected() {
	start_counting
	ipoib_pair connected
	wait_for "$PATIENCE" ping -c 1 -W 1 -M 'do' -s 60000 "$IB_PEER_ADDR"
	connected 1

	in_peer timeout "$PATIENCE" python3 -ISc "$TCP_SINK" >/tmp/received 2>/tmp/output &
	head -c 2M /dev/urandom >/tmp/data
	wait_for "$PATIENCE" grep -q listening /tmp/output
	limited cat /tmp/data >"/dev/tcp/$IB_PEER_ADDR/5001"
	wait $!
	cmp /tmp/data /tmp/received
}

ping_pong() {
	rping_ten_times serve_in_peer "$IB_PEER_ADDR" 40000
	connected 1
}

rping_across() {
	start_counting
	ping_pong
	passed ibloop0 ibloop1 1 dreq
}

rping_with_faults() {
	# A check is a REQ too, and might go between two readings.
	set_parameter keepalive_ms 0
	start_counting
	defer put cm/reset 1
	put cm/duplicate 'req all'
	put cm/delay 'rep all 300'
	put cm/drop 'rtu 1'
	ping_pong
	has_grown ibloop1 cm_rx_msgs req 2
	(($(cm_carried req) == 2 * $(cm_carried req duplicated)))
	(($(cm_carried rep delayed) >= 2 && $(cm_carried rtu dropped) == 1))
}

udaddy_across() {
	start_counting
	udaddy_four_times serve_in_peer "$IB_PEER_ADDR"
	passed ibloop0 ibloop1 4 sidr_req
	passed ibloop1 ibloop0 4 sidr_rep
}

nvme_within_port() {
	# shellcheck disable=SC2034 # where nvme.sh puts both ends
	local RXE_ADDR=$IB_ADDR

	start_counting
	nvme_attach
	write_random "$NVME_DISK"
	reads_back "$NVME_DISK"
	cmp -n 2M /tmp/data "$NVME_BACKING"
	passed ibloop0 ibloop0 2 req rep rtu
}

# With a dgid and no IP address, ib_srp calls ib_cm itself.
srp_attach() {
	local gid guid service

	gid=$(port_gid ibloop1 1)
	guid=$(port_guid ibloop0 1)
	make_store rd_mcp rd_pages=1024
	srp_export "$gid" "${guid#0x}"
	service=$(</sys/module/ib_srpt/parameters/srpt_service_guid)
	service=${service#0x}
	modprobe sd_mod
	modprobe ib_srp reconnect_delay=2 fast_io_fail_tmo=1
	defer rmmod ib_srp
	echo "id_ext=$service,ioc_guid=$service,service_id=$service,dgid=${gid//:/}," \
	     "pkey=ffff,ch_count=2,queue_size=16" | tr -d ' ' \
		>/sys/class/infiniband_srp/srp-ibloop0-1/add_target
	wait_for "$PATIENCE" test -b /dev/sda
}

srp_native() {
	start_counting
	srp_attach
	write_random /dev/sda
	reads_back /dev/sda
	connected 2
}

keep_reading() {
	while dd if=/dev/sda of=/dev/null bs=256K iflag=direct status=none; do
		echo round
	done
}

unload_under_load() {
	# The consumers complain of what they lose.
	expect_log '^scsi host[0-9]+: (ib_srp: |reconnect attempt|SRP abort|SRP reset)'
	expect_log '^blk_print_req_error: [0-9]+ callbacks suppressed$'
	expect_log '^sd [0-9:]+ rejecting I/O to | error(,| on) dev sda'
	expect_log '^[a-z0-9]+: multicast join failed for '
	# The MAD layer stops answering SMPs a moment before it stops taking them.
	expect_log '^infiniband ibloop[01]: Unable to find port agent$'
	srp_attach
	keep_reading >/tmp/rounds &
	wait_for "$PATIENCE" grep -q round /tmp/rounds
	# Connected but idle: with a send pending to a peer that has gone, IPoIB
	# destroys its CQ before the QP, and warns.
	wait_for "$PATIENCE" ping -c 1 -W 5 -M 'do' -s 60000 "$IB_PEER_ADDR"

	# ib_srp waits out a command that was under way.
	echo 3 >/sys/block/sda/device/timeout
	unload ibloop
	# Left running by nvme_within_port
	nvme_target_stop
	fails compgen -G '/sys/class/infiniband/*'
	fails test -e /sys/class/net/ipoib0
	wait_for "$PATIENCE" test ! -e /dev/sda
}
