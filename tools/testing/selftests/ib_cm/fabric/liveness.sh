# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Ping, close and liveness, from ibloop0 to ibloop1. These rely on "set -e".

IBCM=/build/tools/ibcm/ibcm
PEER=/build/tools/testing/selftests/ib_cm/peer/peer

ping_each_way() {
	local address status=0

	for address in "$IB_PEER_ADDR" "$(port_gid ibloop1 1)" "$(port_guid ibloop1 1)" \
		       "$(port_lid ibloop1 1)"; do
		start_counting
		wait_for "$PATIENCE" $IBCM ping -c 1 "$address" dev ibloop0/1
		passed ibloop0 ibloop1 1 sidr_req
		passed ibloop1 ibloop0 1 sidr_rep
	done
	# No port has this LID.
	$IBCM ping -c 1 -W 0.1 999 || status=$?
	[ $status = 1 ]
}

# has_lines FILE EVENT COUNT
has_lines() {
	(($(grep -c "^$2" "$1" || true) == $3))
}

# connect_across PORT COUNT: sets $client.
connect_across() {
	serve_in_peer "$1" $PEER -s -q "${1}00" "$IB_PEER_ADDR" "$1" >/tmp/server
	$PEER -n "$2" -q "${1}50" "$IB_PEER_ADDR" "$1" >/tmp/client &
	client=$!
	wait_for "$PATIENCE" has_lines /tmp/server ESTABLISHED "$2"
}

close_across() {
	connect_across 7200 3
	$IBCM close port 7200 dev ibloop0 dry-run 2>&1 | grep -x '3 would be closed'
	$IBCM close port 7200 dev ibloop0 2>&1 | grep -x '3 closed'
	wait_for "$PATIENCE" has_lines /tmp/server DISCONNECTED 3
	wait_for "$PATIENCE" has_lines /tmp/client DISCONNECTED 3
}

# set_parameter NAME VALUE: until the case ends.
set_parameter() {
	local file=/sys/module/ib_cm/parameters/$1

	defer eval "echo $(<"$file") >$file"
	echo "$2" >"$file"
}

# ibloop applies its rules in a worker, after the sender has gone on.
five_dreqs_are_lost() {
	(($(grep -c " dreq slid=$(port_lid ibloop0 1) .* dropped$" "$IBLOOP/cm/log") >= 5))
}

find_forgotten() {
	start_counting
	defer put cm/reset 1
	set_parameter keepalive_ms 1000
	set_parameter max_closings 0
	connect_across 7201 5
	put cm/drop 'dreq all'
	kill "$client"
	wait "$client" || true
	wait_for "$PATIENCE" five_dreqs_are_lost
	has_lines /tmp/server DISCONNECTED 0
	put cm/drop 'dreq 0'
	wait_for "$PATIENCE" has_lines /tmp/server DISCONNECTED 5
	$IBCM -j why port 7201 | grep -w forgotten
}
