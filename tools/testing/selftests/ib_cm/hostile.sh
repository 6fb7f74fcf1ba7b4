#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Mutated and well-formed messages beside a working connection; then a flood.

# shellcheck source=tools/testing/selftests/ib_cm/lib.sh
. /src/tools/testing/selftests/ib_cm/lib.sh
# shellcheck source=tools/testing/selftests/ib_cm/api/module.sh
. /src/tools/testing/selftests/ib_cm/api/module.sh

IBCM=/build/tools/ibcm/ibcm
ROUND=10000
ROUNDS=1
[ -z "${SOAK-}" ] || ROUNDS=10
# The sizes in Documentation/admin/security.md, less the workers' stacks, which are
# not in slabs. KASAN doubles each object, and keeps what is freed for a while.
KIB_A_REQUEST=5 KIB_A_PACKET=3 KIB_A_WORKER=12
[ ! -d $FAILSLAB ] || KIB_A_REQUEST=16 KIB_A_PACKET=10 KIB_A_WORKER=24
HANDLERS=$((64 + $(nproc))) LOOKUPS=1024

# Lets rping make a few verified round trips a second, and counts them.
count_pings() {
	python3 -c 'if True:
		import sys, time
		for line in sys.stdin:
			print(line[:30], flush=True)
			time.sleep(0.2)' >/run/pings
}

start_bystander() {
	set_up
	rxe_single
	load
	cm_load
	echo 15 >$PARAMETERS/early_repeats
	echo 500 >$PARAMETERS/keepalive_ms
	: >/run/pings
	(rping -s -a $RXE_ADDR -S 4000 &>/run/server & echo $! >/run/server-pid)
	wait_for 120 listening 7174
	({ stdbuf -oL rping -c -a $RXE_ADDR -S 4000 -vV & echo $! >/run/client-pid; } \
		2>/run/client | count_pings &>/dev/null &)
	wait_for 120 grep -q 'ping data' /run/pings
	bystander_ids >/run/bystander
	[ "$(wc -l </run/bystander)" = 2 ]
}

bystander_ids() {
	$IBCM -j list dev rxe0 state established | python3 -c 'if True:
		import json, sys
		for one in json.load(sys.stdin):
			print(one["local"]["id"])'
}

sent_by_rxe() {
	cm_counter rxe0 hw_counters sent_pkts
}

attack() {
	local before

	before=$(sent_by_rxe)
	run_with stage__hostile hostile_messages=$ROUND \
		 bystander="$(paste -sd, /run/bystander)" >>/run/figures
	(($(sent_by_rxe) > before))
}

stop_bystander() {
	bystander_ids | diff /run/bystander -
	[ ! -s /run/client ] && [ ! -s /run/server ] || return
	stop_process /run/client-pid KILL
	stop_process /run/server-pid KILL
	add_up /run/figures >/run/sums
	echo "pings=$(wc -l </run/pings)" >>/run/sums
	counted malformed foreign_source req mra rej rep rtu dreq drep sidr_req \
		sidr_rep lap apr {REQ,REP,RTU,DREQ,DREP,REJ,SIDR_REQ}_RECEIVED
	# In a fast guest an id is destroyed before its timers expire. races has those events.
	[ -z "${SOAK-}" ] || counted {MRA,LAP,APR,SIDR_REP}_RECEIVED USER_ESTABLISHED
}

logged_lines() {
	dmesg -t | grep -Ecv "$STALLS" || true
}

# flood Y|N: on RoCE or not. Twice the backlog fills it, and twice that must still fit.
flood() {
	local backlog limit lines workers requests kept first_half_kib second_half_kib peak_kib

	unload ib_cm
	load
	[ -n "${SOAK-}" ] || echo 2048 >$PARAMETERS/max_backlog
	backlog=$(<$PARAMETERS/max_backlog)
	lines=$(logged_lines)
	pgrep kworker >/run/workers
	run_with stage__flood hostile_messages=$((4 * backlog)) flood_on_roce="$1" >/run/sums
	# How many have to be started depends on how many were idle.
	echo "workers=$(pgrep kworker | grep -cvxFf /run/workers)" >>/run/sums
	eval "$(</run/sums)"
	limit=$(((backlog + HANDLERS) * KIB_A_REQUEST + workers * KIB_A_WORKER))
	if [ "$1" = N ]; then
		((workers < 2 * HANDLERS))
	else
		((workers < 2 * HANDLERS + LOOKUPS))
		((limit += backlog * KIB_A_PACKET))
	fi
	((kept >= backlog && kept < requests / 2))
	((first_half_kib < limit && second_half_kib < limit))
	# How many packets wait for the port's worker depends on the scheduler.
	((peak_kib < limit + backlog * KIB_A_PACKET))
	(($(logged_lines) == lines))
}

ktap_begin
run_step "the guest has 512 MiB" \
	 test "$(awk '/^MemTotal/ { print $2 }' /proc/meminfo)" -lt $((512 * 1024))
run_step "a bystander connects" start_bystander
for ((round = 1; round <= ROUNDS; round++)); do
	run_step "$((round * ROUND)) messages, and the bystander moves data" attack
done
run_measured "it is unharmed, and every type has arrived" stop_bystander
run_measured "a flood on InfiniBand is bounded and silent, and service resumes" flood N
run_measured "a flood on RoCE is bounded and silent, and service resumes" flood Y
# The debug kernel takes in requests no faster than their lookups fail.
[ -d $FAILSLAB ] || run_step "a flood from silent addresses is cut short" \
	run_with stage__flood_from_silent_addresses
run_case "nothing is left" true
ktap_end
