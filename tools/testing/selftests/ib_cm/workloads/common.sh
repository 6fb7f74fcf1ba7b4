# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the workloads share. Like them, it relies on run_case's "set -e".

# Seconds after which something counts as hung.
PATIENCE=120

limited() {
	timeout -k 10 $PATIENCE "$@"
}

# serve PORT COMMAND...: start a server, and wait until it listens. Sets $server.
serve() {
	local port=$1

	shift
	timeout -k 10 $PATIENCE "$@" &
	server=$!
	wait_for $PATIENCE listening "$port"
}

server_succeeds() {
	wait "$server"
}

# rping_ten_times SERVE ADDRESS SIZE: SERVE is "serve", or a function like it.
rping_ten_times() {
	local options=(-a "$2" -p 7174 -S "$3" -V)

	"$1" 7174 "$EXCUSE" rping -s "${options[@]}"
	limited "$EXCUSE" rping -c "${options[@]}" -C 10 -v >/tmp/output
	server_succeeds
	# It also exits with 0 when it is disconnected early.
	[ "$(grep -c '^ping data: rdma-ping-' /tmp/output)" = 10 ]
}

# udaddy_four_times SERVE ADDRESS
udaddy_four_times() {
	"$1" 7174 udaddy -b "$2" -c 4
	limited udaddy -s "$2" -c 4
	server_succeeds
}

counter_reached() {
	(($(cm_counter rxe0 "$1" "$2") >= $3))
}

# exchanged COUNT MESSAGE...: ib_cm sent and received at least so many of each.
# Every case starts from zero, with a new module and device.
exchanged() {
	local count=$1 message group

	shift
	for message; do
		for group in cm_tx_msgs cm_rx_msgs; do
			wait_for 30 counter_reached $group "$message" "$count"
		done
	done
}

# write_random FILE: write /tmp/data, filled anew, past the page cache.
write_random() {
	head -c 2M /dev/urandom >/tmp/data
	limited dd if=/tmp/data of="$1" bs=256K oflag=direct status=none
}

# reads_back FILE: it starts with /tmp/data, and not just in the page cache.
reads_back() {
	limited dd if="$1" bs=256K count=8 iflag=direct status=none |
		cmp - /tmp/data
}
