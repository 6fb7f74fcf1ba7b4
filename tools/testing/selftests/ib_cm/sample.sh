#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The sample consumer on ibloop and Soft-RoCE: failover, ordering and partitions.
set -o pipefail

# shellcheck source=tools/testing/selftests/ib_cm/lib.sh
. /src/tools/testing/selftests/ib_cm/lib.sh
# shellcheck source=tools/vm/guest/sample.sh
. /src/tools/vm/guest/sample.sh

PATIENCE=120
ROUNDS=11

# fails_with MESSAGE COMMAND...
fails_with() {
	local output

	! output=$("${@:2}" 2>&1) && [[ $output = *"$1"* ]] && return
	echo "'${*:2}' did not fail with '$1': $output"
	return 1
}

move_data() {
	until [ -e /run/enough ]; do
		sample_round_trip ibloop0 || { touch /run/data-lost; return 1; }
		echo >>/run/round-trips
	done
}

round_trips() {
	wc -l </run/round-trips
}

moved_or_lost() {
	[ -e /run/data-lost ] || (($(round_trips) > $1))
}

data_still_moves() {
	wait_for $PATIENCE moved_or_lost "$(round_trips)"
	[ ! -e /run/data-lost ]
}

# The LAPs of a few rounds meet trouble.
plant_fault() {
	case $1 in
	3) echo lap 1 >$IBLOOP/cm/drop ;;
	4) echo apr 1 >$IBLOOP/cm/drop ;;
	5) echo any all >$IBLOOP/cm/duplicate ;;
	6) echo any 0 >$IBLOOP/cm/duplicate
	   echo lap 1 2000 >$IBLOOP/cm/delay ;;
	esac
}

# removals DEVICE PORT: how often opensm has struck the port off
removals() {
	grep -c "Removed port with GUID:$(port_guid "$1" "$2")" "$SM_DIR/log" || true
}

removed_more_than() {
	(($(removals "$2" "$3") > $1))
}

# replug DEVICE PORT: pull the cable, and put it back once opensm has noticed.
replug() {
	local removed

	removed=$(removals "$1" "$2")
	cable "$1" "$2" 0
	wait_for $PATIENCE removed_more_than "$removed" "$1" "$2"
	cable "$1" "$2" 1
	wait_for $PATIENCE port_is "$1" "$2" ACTIVE
}

# Queries count as repeats, and one may go between the two readings.
has_sent_one_req() {
	(($(cm_counter ibloop0 cm_tx_msgs req) == 1 + $(cm_counter ibloop0 cm_tx_retries req)))
}

# The client hears of its own cable at once, and of the peer's only by silence.
failover_rounds() {
	local round port device mover removed

	failover_connect
	: >/run/round-trips
	move_data &
	mover=$!
	for ((round = 1; round <= ROUNDS; round++)); do
		port=$((2 - round % 2)) device=ibloop$((round / 2 % 2))
		plant_fault $round
		removed=$(removals $device $port)
		cable $device $port 0
		wait_for $PATIENCE grep -q "migrations $round," $SAMPLE/ibloop0/status
		data_still_moves
		# Or it might take the port's routes away after the path is loaded again.
		wait_for $PATIENCE removed_more_than "$removed" $device $port
		cable $device $port 1
		wait_for $PATIENCE port_is $device $port ACTIVE
		wait_for $PATIENCE sample_is_armed ibloop0 $round
	done
	touch /run/enough
	wait $mover
	(($(cm_carried lap dropped) == 1 && $(cm_carried apr dropped) == 1))
	(($(cm_carried lap duplicated) && $(cm_carried lap delayed)))
	wait_for $PATIENCE has_sent_one_req
}

# carried MESSAGE FROM TO PORT: the fabric has delivered it between those ports.
carried() {
	grep -q " $1 slid=$(port_lid "$2" "$4") dlid=$(port_lid "$3" "$4") .* delivered" \
		$IBLOOP/cm/log
}

# After an odd number of rounds the first path is not in use, and may be dead.
disconnect_takes_the_new_path() {
	cable ibloop0 1 0
	sample_connect ibloop0
	wait_for $PATIENCE carried dreq ibloop0 ibloop1 2
	wait_for $PATIENCE carried drep ibloop1 ibloop0 2
}

failover() {
	failover_subnet
	sample_load
	failover_rounds
	disconnect_takes_the_new_path
}

# was MESSAGE FATE
was() {
	(($(cm_carried "$1" "$2")))
}

# lifetime_is EXPONENT: ask opensm about the second path, as the client does.
lifetime_is() {
	saquery -C ibloop0 -P 2 -p \
		--src-to-dst "$(port_lid ibloop0 2):$(port_lid ibloop1 2)" |
	grep "pkt_life\.*$(printf '0x%X' $((0x80 + $1)))" >/dev/null
}

# A LAP disarms both QPs for a moment, in which a pulled cable would be fatal.
same_path_stays_armed() {
	failover_subnet
	sample_load
	failover_connect
	echo lap all >$IBLOOP/cm/drop
	replug ibloop0 2
	wait_for $PATIENCE lifetime_is 14
	sample_round_trip ibloop0
	(($(cm_carried lap dropped) == 0))
	sample_is_armed ibloop0 0
}

# The LAP arrives after the migration, and so proposes the path in use.
migration_overtakes_a_lap() {
	local removed

	failover_subnet
	sample_load
	failover_connect
	# Only a path that has changed is proposed to an armed QP.
	echo 'subnet_timeout 15' >$SM_DIR/options
	sm_signal HUP
	wait_for $PATIENCE lifetime_is 15
	echo 1 >$IBLOOP/cm/reset
	echo lap all >$IBLOOP/cm/drop
	replug ibloop0 2
	wait_for $PATIENCE was lap dropped

	removed=$(removals ibloop0 1)
	cable ibloop0 1 0
	wait_for $PATIENCE grep -q 'migrations 1,' $SAMPLE/ibloop0/status
	echo lap 0 >$IBLOOP/cm/drop
	wait_for $PATIENCE was apr delivered
	sample_round_trip ibloop0
	wait_for $PATIENCE removed_more_than "$removed" ibloop0 1

	# Or a prompt LAP for the first path would cover the mistake up.
	echo lap all 3000 >$IBLOOP/cm/delay
	cable ibloop0 1 1
	wait_for $PATIENCE port_is ibloop0 1 ACTIVE
	wait_for $PATIENCE sample_is_armed ibloop0 1
	cable ibloop1 2 0
	sample_round_trip ibloop0
}

# With every RTU lost, only the first data can establish the connection.
data_overtakes_the_rtu() {
	local reps

	echo rtu all >$IBLOOP/cm/drop
	sample_connect ibloop0 "$(port_gid ibloop1 1)"
	sample_round_trip ibloop0
	reps=$(cm_counter ibloop1 cm_tx_msgs rep)
	# Two of the REP's intervals
	sleep 2.5
	(($(cm_counter ibloop1 cm_tx_msgs rep) == reps && $(cm_carried rtu) == 0))
	sample_connect ibloop0
	echo 1 >$IBLOOP/cm/reset
}

# partition MEMBERSHIP: ibloop1's in partition 1, of which ibloop0 is a limited member
partition() {
	local members

	members="$(port_guid ibloop0 1)=limited"
	[ "$1" = none ] || members+=", $(port_guid ibloop1 1)=$1"
	printf '%s\n' 'Default=0x7fff: ALL=full;' "One=0x1: $members;" \
		>$SM_DIR/partitions.conf
}

has_membership() {
	local keys

	keys=$(cat /sys/class/infiniband/ibloop1/ports/1/pkeys/*)
	case $1 in
	full) [[ $keys = *0x8001* ]] ;;
	limited) [[ $keys = *0x0001* ]] ;;
	none) [[ $keys != *0x?001* ]] ;;
	esac
}

repartition() {
	partition "$1"
	sm_signal HUP
	wait_for $PATIENCE has_membership "$1"
}

violations() {
	smpquery -C ibloop1 -P 1 -D portinfo 0 1 | sed -n 's/^PkeyViolations:\.*//p'
}

more_violations_than() {
	(($(violations) > $1))
}

# The subnet manager gives no path between such ports, so the listener loses its
# membership while a REQ is being repeated.
pkey_fault() {
	local before received caller

	repartition full
	echo 1 >$IBLOOP/cm/reset
	echo req all >$IBLOOP/cm/drop
	sample_connect ibloop0 "$(port_gid ibloop1 1)" &
	caller=$!
	wait_for $PATIENCE was req dropped
	repartition "$1"
	before=$(violations) received=$(cm_counter ibloop1 cm_rx_msgs req)
	echo req 0 >$IBLOOP/cm/drop
	wait_for $PATIENCE more_violations_than "$before"
	(($(cm_counter ibloop1 cm_rx_msgs req) == received))
	kill -KILL $caller
	wait $caller || (($? == 128 + 9))
	/build/tools/ibcm/ibcm why >/tmp/why
	grep -A 1 "REQ to lid:$(port_lid ibloop1 1) " /tmp/why | grep 'P_Key 0x8001'
	grep '^ibloop1/1 has dropped [0-9]* packets for their P_Key' /tmp/why
	fails_with 'No route to host' sample_connect ibloop0 "$(port_gid ibloop1 1)"
}

partitions() {
	echo 0x8001 >/sys/module/ib_cm_sample/parameters/pkey
	sample_connect ibloop1 "$(port_gid ibloop0 1)"
	sample_round_trip ibloop1
	sample_connect ibloop1
	grep -q ' req .* pkey=0x8001 delivered' $IBLOOP/cm/log
	grep -q ' rep .* pkey=0x0001 delivered' $IBLOOP/cm/log
	pkey_fault limited
	pkey_fault none
}

ordering_and_partitions() {
	ibloop_add
	partition full
	sm_start
	sample_load
	data_overtakes_the_rtu
	partitions
}

bad_input_is_refused() {
	local file=$SAMPLE/rxe0/data

	fails_with 'Invalid argument' sample_connect rxe0 192.0.2
	fails_with 'Invalid argument' sample_connect rxe0 "::ffff:$RXE_PEER_ADDR" ::1
	fails_with 'Invalid argument' dd if=/dev/zero of=$file bs=100 count=1
	fails_with 'No space left' dd if=/dev/zero of=$file bs=16K count=17
	sample_round_trip rxe0
	sample_connect rxe0
	fails_with 'not connected' dd if=$file bs=16K
}

one_device_fails() {
	unload ib_cm
	ibloop_add hcas=3
	echo 1 >$IBLOOP/ibloop0/refuse_cm
	rxe_pair
	expect_log 'ibloop0: no connection management: port 1 failed'
	cm_load
	sm_start
	sample_load

	[ ! -e /sys/class/infiniband/ibloop0/ports/1/cm_rx_msgs ]
	fails_with 'Invalid argument' sample_connect ibloop0 "$(port_gid ibloop1 1)"
	sample_connect ibloop1 "$(port_gid ibloop2 1)"
	sample_connect ibloop2 "$(port_gid ibloop1 1)"
	sample_connect rxe0 "::ffff:$RXE_PEER_ADDR"
	sample_connect rxe1 "::ffff:$RXE_ADDR"
	for device in ibloop1 ibloop2 rxe0 rxe1; do
		sample_round_trip $device
	done
	bad_input_is_refused
}

ktap_begin
run_case "$ROUNDS rounds of cable pull, migration, LAP and re-arm" failover
run_case "a port that comes back unchanged disarms nothing" same_path_stays_armed
run_case "a migration overtakes a LAP" migration_overtakes_a_lap
run_case "data overtakes the RTU; full, limited and no membership" \
	ordering_and_partitions
run_case "ibloop beside Soft-RoCE, and a device whose set-up fails" \
	one_device_fails
ktap_end
