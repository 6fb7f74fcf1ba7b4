#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The CM proxy, with clients that can reach only its socket and the verbs devices.

# shellcheck source=tools/testing/selftests/ib_cm/lib.sh
. /src/tools/testing/selftests/ib_cm/lib.sh
# shellcheck source=tools/testing/selftests/ib_cm/workloads/common.sh
. /src/tools/testing/selftests/ib_cm/workloads/common.sh
# shellcheck source=tools/testing/selftests/ib_cm/proxy/unmodified.sh
. /src/tools/testing/selftests/ib_cm/proxy/unmodified.sh
# shellcheck source=tools/testing/selftests/ib_cm/proxy/policy.sh
. /src/tools/testing/selftests/ib_cm/proxy/policy.sh

PEER=/build/tools/testing/selftests/ib_cm/peer/peer
DAEMON=/build/tools/proxy/ibcm-proxyd
EXAMPLE=/build/tools/proxy/example
CLIENT=/build/tools/testing/selftests/ib_cm/proxy/client
SOCKET=/run/ibcm-proxy.sock
NOBODY=65534
# Another user, in a network namespace without an address
SANDBOX=(unshare --net setpriv --reuid "$NOBODY" --regid "$NOBODY" --clear-groups)
# What runs a program on the other host, and the addresses of the two
on_peer=() here=$RXE_ADDR there=$RXE_ADDR

sandboxed() {
	limited "${SANDBOX[@]}" "$@"
}

# prints REGEX COMMAND...: whether it fails or not.
prints() {
	"${@:2}" &>/tmp/output || true
	grep -E -e "$1" /tmp/output || { cat /tmp/output; false; }
}

is_open() {
	$CLIENT open $SOCKET 1 2 &>/dev/null
}

# start_daemon [OPTION...]: until the case ends. Sets $daemon.
start_daemon() {
	$DAEMON "$@" 2>/run/daemon-log &
	daemon=$!
	wait_for $PATIENCE is_open
	wait_for $PATIENCE serves 0
	chgrp $NOBODY $SOCKET
}

restart_daemon() {
	kill -KILL "$daemon"
	wait "$daemon" || true
	start_daemon "$@"
}

serves() {
	[ "$(pgrep -cP "$daemon")" = "$1" ]
}

lock_rdma_cm() {
	chmod 600 /dev/infiniband/rdma_cm
	chmod 666 /dev/infiniband/uverbs*
	prints 'Permission denied' sandboxed cat /dev/infiniband/rdma_cm
}

set_up_rxe() {
	cm_load
	rxe_single
	lock_rdma_cm
}

set_up_ibloop() {
	rxe_remove
	ibloop_add ports=1
	sm_start ibloop0 1
	ipoib_pair datagram
	lock_rdma_cm
}

# to_rdma_server VERSION
to_rdma_server() {
	serve 7471 "${on_peer[@]}" rdma_server -s "$there" >/tmp/server
	prints "^received 16 bytes, in version $1$" sandboxed $EXAMPLE connect "$there" 7471
	server_succeeds
	grep -x 'rdma_server: end 0' /tmp/server
}

connects_out() {
	start_daemon
	to_rdma_server 2
}

accepts() {
	start_daemon
	serve 7471 "${SANDBOX[@]}" $EXAMPLE listen "$here" 7471 >/tmp/server
	prints '^rdma_client: end 0$' limited "${on_peer[@]}" rdma_client -s "$here"
	server_succeeds
	grep '^received 16 bytes' /tmp/server
}

with_a_version_1_daemon() {
	start_daemon --newest 1
	to_rdma_server 1
	prints '^1$' sandboxed $CLIENT open $SOCKET 1 1
	prints 'no version in common: the client speaks 2 to 3, and the daemon 1 to 1' \
	       sandboxed $EXAMPLE listen "$here" 7471
}

with_no_version_1_client() {
	start_daemon --oldest 2
	prints 'EPROTONOSUPPORT: .*the client speaks 1 to 1, and the daemon 2 to 3' \
	       sandboxed $CLIENT open $SOCKET 1 1
	wait_for $PATIENCE grep "of user $NOBODY is cut off: .*1 to 1.*2 to 3" /run/daemon-log
	prints 'EINVAL: this library speaks versions 1 to 3, not 1 to 4' $CLIENT open $SOCKET 1 4
}

tours() {
	start_daemon
	sandboxed $CLIENT tour $SOCKET 1 "$here" >/dev/null
	sandboxed $CLIENT tour $SOCKET 2 "$here" >/dev/null
	sandboxed $CLIENT backlog $SOCKET "$here"
}

# has_ids COUNT: the CM has so many connections, whatever their state.
has_ids() {
	[ "$(/build/tools/ibcm/ibcm -j list | grep -o '"state": *"[a-z_]*"' | grep -vc listen)" = "$1" ]
}

# hold NUMBER COUNT: odd clients speak version 1. Sets $!.
hold() {
	rm -f "/tmp/hold-$1"
	"${SANDBOX[@]}" $CLIENT hold $SOCKET $((2 - $1 % 2)) "$there" 7471 "$2" &>"/tmp/hold-$1" &
}

holds() {
	wait_for $((5 * PATIENCE)) test -s "/tmp/hold-$1"
	prints "^established $2 in version $((2 - $1 % 2))$" cat "/tmp/hold-$1"
}

start_cmtime() {
	"${on_peer[@]}" cmtime -b "$there" -p 7471 &>/dev/null &
	wait_for $PATIENCE listening 7471
}

a_thousand() {
	local number clients=()

	start_daemon --timeout 3600
	start_cmtime
	for number in {1..10}; do
		hold "$number" 100
		clients+=($!)
	done
	for number in {1..10}; do
		holds "$number" 100
	done
	wait_for $PATIENCE has_ids 2000

	kill -KILL "${clients[0]}"
	wait_for $PATIENCE has_ids 1800
	kill -KILL "${clients[@]:1}"
	wait_for $PATIENCE has_ids 0
	wait_for $PATIENCE serves 0
}

daemon_dies() {
	local holder own

	start_daemon
	start_cmtime
	hold 2 3
	holder=$!
	holds 2 3
	own=$(pgrep -P "$daemon")
	kill -KILL "$daemon"
	wait "$daemon" || true
	prints "$SOCKET: Connection refused" sandboxed $EXAMPLE connect "$there" 7471
	start_daemon
	rping_by_proxy "$there"
	wait_for $PATIENCE has_ids 6

	kill "$own"
	wait_for $PATIENCE has_ended $holder
	[ "$(grep -c . /tmp/hold-2)" = 2 ]
	grep 'ECONNRESET from the proxy' /tmp/hold-2
	wait_for $PATIENCE has_ids 0
}

# Soft-RoCE makes the GUID of the MAC address. Either may come first in the list of devices.
shared_guid() {
	local there

	ip link add twin address "$(</sys/class/net/roce0/address)" type dummy
	defer ip link del twin
	rxe_add rxe1 twin 198.51.100.1
	defer rdma link del rxe1
	cmp /sys/class/infiniband/rxe{0,1}/node_guid
	wait_for $PATIENCE grep -rqs :c633:6401 /sys/class/infiniband/rxe1/ports/1/gids
	lock_rdma_cm
	start_daemon
	for there in "$RXE_ADDR" 198.51.100.1; do
		to_rdma_server 2
		rping_by_proxy "$there"
	done
}

only_own_qps() {
	local qpn

	start_daemon
	start_cmtime
	hold 1 1
	holds 1 1
	qpn=$(rdma resource show qp pid $! | sed -n 's/.* lqpn \([0-9]*\) .*/\1/p')
	((qpn > 1))
	sandboxed $CLIENT owners $SOCKET "$there" "$qpn"
}

socket_permissions() {
	start_daemon
	chgrp root $SOCKET
	prints "EACCES: $SOCKET: Permission denied" sandboxed $CLIENT open $SOCKET 1 2
	prints 'Address already in use' limited $DAEMON
	touch /tmp/precious
	prints 'Address already in use' limited $DAEMON --socket /tmp/precious
	[ -f /tmp/precious ]
}

bad_options() {
	local option

	for option in --max-handles={0,-1,1x,,99999999999999999999} --allow-port=1024 \
		      --newest=4 --timeout=0; do
		prints "${option%=*} takes a number from" limited $DAEMON "$option"
	done
	prints 'is above --newest' limited $DAEMON --oldest 2 --newest 1
	prints 'takes a path' limited $DAEMON --socket "/tmp/$(printf %0200d 0)"
	prints '/tmp/[?]/x: No such' limited $DAEMON --socket $'/tmp/\e/x'
	prints '/tmp/[?]: No such' $CLIENT open $'/tmp/\e' 1 2
	prints 'see --help' limited $DAEMON --frobnicate
}

raw_case() {
	DAEMON_PID=$daemon limited python3 -SB /src/tools/testing/selftests/ib_cm/proxy/raw.py \
		"$1" $SOCKET "$here"
}

# raw CASE [OPTION...]
raw() {
	start_daemon "${@:2}"
	raw_case "$1"
}

on_either_fabric() {
	run_step "$1: the example connects to rdma_server" connects_out
	run_step "$1: the example accepts rdma_client" accepts
	run_step "$1: a version 1 daemon serves both kinds of client" with_a_version_1_daemon
	run_step "$1: every call works in each version" tours
	run_step "$1: a client can name only its own QPs" only_own_qps
	run_step "$1: connections outlive the daemon, but not their own process" daemon_dies
}

ktap_begin
run_step "Soft-RoCE is set up, and rdma_cm is root's alone" set_up_rxe
on_either_fabric Soft-RoCE
run_step "ten clients of both versions hold 1,000, and kill -9 leaves none" a_thousand
run_step "devices that share a GUID are told apart" shared_guid
run_step "librdmacm's calls behave as without the proxy" same_as_without
run_step "those that are not supported say so" unsupported_calls
run_step "udaddy runs with both ends in sandboxes" datagrams
run_step "an unmodified program can name only its own QPs" foreign_qp
run_step "it learns that its connections were ended, and can start again" is_told_of_the_end
run_step "ibcm-proxy-run says why it cannot work" bad_command_lines
run_step "a channel takes only sound commands, and only for its client's ids" raw channels \
	 --max-handles 4
run_step "a mistake in the policy is named with its line" mistakes
run_step "the first rule that fits decides, and a refusal is logged" verdicts
run_step "new rules apply at once, and a bad file leaves the old ones" reloading
run_step "they apply to a request that has yet to be accepted" raw_with_policy late_accept
run_step "connections are limited across processes and restarts" connection_limits
run_step "a refused request does not disturb its listener" refused_unheard
run_step "a process that gets a client's id is not trusted" raw reused_pid
run_step "one user cannot take all the clients' places" raw users_share --max-clients 8
run_step "without a version in common, both sides name both ranges" with_no_version_1_client
run_step "the recorded bytes of versions 1 and 2 still hold" raw recorded --newest 2
run_step "and those of version 3" raw recorded_3
run_step "the socket's permissions count, and no other file is replaced" socket_permissions
run_step "the daemon takes its socket from systemd" raw activation
run_step "bad options are refused" bad_options
run_step "a malformed message cuts off its client only" raw malformed
run_step "a call at the wrong moment fails" raw wrong_moments
run_step "a privileged port must be allowed" raw privileged_ports --allow-port 988
run_step "a client may make 3,000 requests before it reads" raw long_batch --timeout 3600
run_step "a client's child does not keep its listener" raw orphan
run_step "clients and handles are limited" raw limits --max-clients 2 --max-user-clients 2 \
	 --max-handles 3
run_step "a want of files fails a call, and ends no connection" raw_with_policy few_files
run_step "an unread event outlasts a call to listen" raw unread_event
run_step "silent and slow clients are cut off" raw silent_and_slow --timeout 5
run_step "ibloop is set up" set_up_ibloop
on_peer=(nsenter --target "$(</run/peer-pid)" --net) here=$IB_ADDR there=$IB_PEER_ADDR
on_either_fabric ibloop
run_case "everything unloads cleanly" true
ktap_end
