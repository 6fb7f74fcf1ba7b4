# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The steps on ibloop. They share one subnet, and rely on "set -e".

BROADCAST_GROUP=ff12:401b:ffff::ffff:ffff
RPING=(-a "$IB_PEER_ADDR" -p 7174 -V)

# Attribute ids, and edits of PortInfo for inject
PORT_INFO=15
PKEY_TABLE=16
GID_PREFIX=8
LID=16
SM_LID=18
REREGISTER='51=92'

# inject DEVICE PORT get|set ATTRIBUTE [OFFSET=HEXBYTES]...
inject() {
	echo "$*" >"$SELFTEST/inject"
}

set_event_source() {
	echo "$2" >"$IBLOOP/$1/events"
}

# events_from DEVICE native|none: until the step ends
events_from() {
	defer set_event_source "$1" hook
	set_event_source "$@"
}

# has_joined DEVICE: the SA lists its first port in IPoIB's broadcast group.
# A ping would not tell, since unicast goes on working without the group.
has_joined() {
	limited saquery -C ibloop0 -P 2 --smkey 1 --mgid $BROADCAST_GROUP \
		--gid "$(port_gid "$1" 1)" MCMR >/tmp/members || exit
	grep -q PortGid /tmp/members
}

ipoib_works() {
	wait_for 60 has_joined ibloop0
	wait_for 60 has_joined ibloop1
	# So that the ping needs a broadcast
	ip neigh flush dev ipoib0
	wait_for 60 ipoib_peer_answers
}

sweeps() {
	grep -c 'SUBNET UP' "$SM_DIR/log"
}

sweeps_exceed() {
	(($(sweeps) > $1))
}

sweep() {
	local before

	before=$(sweeps)
	sm_signal HUP
	wait_for 120 sweeps_exceed "$before"
}

start_rping_server() {
	in_peer timeout "$PATIENCE" "$EXCUSE" rping -s "${RPING[@]}" &
	wait_for 120 in_peer bash -c "$(declare -f listening); listening 7174"
}

# Start a connection that lasts until the step ends. It moves verified data only
# within traffic_flows, or it would leave opensm no CPU.
start_traffic() {
	start_rping_server
	: >/tmp/pings
	(stdbuf -oL rping -c "${RPING[@]}" -v >>/tmp/pings &
	 echo $! >/run/rping-pid)
	defer wait_for 60 fails pgrep -x rping
	defer stop_process /run/rping-pid KILL
	traffic_flows
}

pings() {
	grep -c '^ping data: rdma-ping-' /tmp/pings || true
}

pings_exceed() {
	(($(pings) > $1))
}

traffic_flows() {
	local before

	before=$(pings)
	kill -CONT "$(</run/rping-pid)"
	wait_for 60 pings_exceed $((before + 5))
	kill -STOP "$(</run/rping-pid)"
}

first_sweep() {
	cm_load
	ibloop_add
	start_watching
	saw
	sm_start
	saw ibloop{0,1}\ {1,2}\ {LID_CHANGE,SM_CHANGE,CLIENT_REREGISTER,PORT_ACTIVE}
}

ipoib_joins() {
	ipoib_pair
	ipoib_works
	saw
}

idle_sweep() {
	sweep
	saw
}

restart() {
	sm_stop
	sm_start
	saw ibloop{0,1}\ {1,2}\ CLIENT_REREGISTER
	ipoib_works
}

# The other HCA shows when it would have rejoined.
restart_silenced() {
	events_from ibloop1 none
	sm_stop
	sm_start
	saw ibloop0\ {1,2}\ CLIENT_REREGISTER
	wait_for 60 has_joined ibloop0
	fails has_joined ibloop1
}

connects_at_once() {
	local requests

	# Or a slow guest would draw a repeat too.
	echo 10000 >/sys/module/ib_cm/parameters/early_repeat_ms
	# A check of a connection counts as one as well.
	echo 0 >/sys/module/ib_cm/parameters/keepalive_ms
	requests=$(cm_counter ibloop0 cm_tx_retries req)
	start_rping_server
	limited "$EXCUSE" rping -c "${RPING[@]}" -C 3 -v >/tmp/pings
	wait $!
	[ "$(pings)" = 3 ]
	[ "$(cm_counter ibloop0 cm_tx_retries req)" = "$requests" ]
}

new_lid() {
	sm_stop
	echo "$(port_guid ibloop1 1) 0x0040 0x0040" >"$SM_DIR/guid2lid"
	sm_start
	saw ibloop{0,1}\ {1,2}\ CLIENT_REREGISTER 'ibloop1 1 LID_CHANGE'
	at_event 'ibloop1 1 LID_CHANGE' 'lid=64 '
	ipoib_works
	connects_at_once
}

# Opening issm sets IsSM, and the port reports its new capabilities in trap 144.
trap_reaches_sm() {
	local port

	for port in /sys/class/infiniband_mad/issm*; do
		[ "$(<"$port/ibdev") $(<"$port/port")" != "$1 $2" ] ||
			: <"/dev/infiniband/${port##*/}"
	done
	wait_for 60 grep -q "num:144 .* from LID:$(port_lid "$1" "$2") " "$SM_DIR/log"
}

move_sm() {
	start_traffic
	sm_stop
	sm_start ibloop1 2
	saw ibloop{0,1}\ {1,2}\ {SM_CHANGE,CLIENT_REREGISTER}
	at_event 'ibloop0 1 SM_CHANGE' "sm_lid=$(port_lid ibloop1 2) "
	traffic_flows
	ipoib_works
	trap_reaches_sm ibloop0 2
}

has_pkey() {
	grep -rqx "$3" "/sys/class/infiniband/$1/ports/$2/pkeys"
}

add_partition() {
	echo "Test=0x123: $(port_guid ibloop0 1)=full, $(port_guid ibloop1 2)=limited;" \
		>>"$SM_DIR/partitions.conf"
	sweep
	# That sweep may have been one that had begun already.
	wait_for 60 has_pkey ibloop0 1 0x8123
	wait_for 60 has_pkey ibloop1 2 0x0123
	saw 'ibloop0 1 PKEY_CHANGE' 'ibloop1 2 PKEY_CHANGE'
	at_event 'ibloop0 1 PKEY_CHANGE' 'pkeys=ffff,8123,$'
	at_event 'ibloop1 2 PKEY_CHANGE' 'pkeys=ffff,0123,$'
	sweep
	saw
	ipoib_works
}

# set_both_ends [EDIT]: a PortInfo SET on the two ports that the traffic uses
set_both_ends() {
	inject ibloop0 1 set $PORT_INFO "$@"
	inject ibloop1 1 set $PORT_INFO "$@"
}

# From here on there is no opensm, which would undo our SETs.
fail_over() {
	start_traffic
	sm_stop
	set_both_ends
	saw
	set_both_ends $SM_LID=0077
	saw ibloop{0,1}\ 1\ SM_CHANGE
	set_both_ends $REREGISTER
	saw ibloop{0,1}\ 1\ CLIENT_REREGISTER
	traffic_flows
}

native_and_hook() {
	local i

	events_from ibloop0 native
	for i in 0 1; do
		inject ibloop$i 2 set $PORT_INFO $LID=005$i $REREGISTER
	done
	saw ibloop{0,1}\ 2\ {LID_CHANGE,CLIENT_REREGISTER}

	for i in 0 1; do
		inject ibloop$i 2 get $PORT_INFO $LID=0060 $REREGISTER
		# A multicast LID
		fails inject ibloop$i 2 set $PORT_INFO $LID=c000 $REREGISTER 2>/tmp/error
		[[ $(</tmp/error) = *'Remote I/O error'* ]]
		[ "$(port_lid ibloop$i 2)" = $((0x50 + i)) ]
	done
	saw
}

fresh_tables() {
	inject ibloop0 2 set $PORT_INFO $GID_PREFIX=fec0000000001234 $REREGISTER
	saw 'ibloop0 2 CLIENT_REREGISTER'
	at_event 'ibloop0 2 CLIENT_REREGISTER' gid=fec0:0000:0000:1234:
	inject ibloop0 2 set $PKEY_TABLE 62=8456
	saw 'ibloop0 2 PKEY_CHANGE'
	at_event 'ibloop0 2 PKEY_CHANGE' 'pkeys=ffff,8456,$'
	inject ibloop0 2 set $PKEY_TABLE 62=8456
	saw
}
