# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Shell functions for guests: ibloop, its subnet manager and IPoIB.
# They need those of rdma.sh.

OUR_HOOK=/build/drivers/infiniband/hw/mthca_events/mthca_events.ko
OUR_IBLOOP=/build/drivers/infiniband/sw/ibloop/ibloop.ko
IBLOOP=/sys/kernel/debug/ibloop
# opensm's log, pid and cache (guid2lid), and partitions.conf if you write one
SM_DIR=/run/opensm
IB_ADDR=198.51.100.1
IB_PEER_ADDR=198.51.100.2

# ibloop_add [PARAMETER=VALUE...]
ibloop_add() {
	modprobe -a rdmavt ib_umad ib_uverbs || return
	[ -d /sys/module/mthca_events ] || insmod $OUR_HOOK || return
	mkdir -p $SM_DIR && insmod $OUR_IBLOOP "$@"
}

# Undo ibloop_add, sm_start and ipoib_pair.
ibloop_remove() {
	sm_stop KILL && unload ibloop && unload mthca_events && peer_stop &&
	rm -rf $SM_DIR
}

# port_attribute DEVICE PORT FILE
port_attribute() {
	echo "$(<"/sys/class/infiniband/$1/ports/$2/$3")"
}

# port_lid DEVICE PORT: print it in decimal.
port_lid() {
	printf '%d\n' "$(port_attribute "$1" "$2" lid)"
}

# port_gid DEVICE PORT: print it as eight groups of four digits.
port_gid() {
	port_attribute "$1" "$2" gids/0
}

# port_guid DEVICE PORT: print it as 0x and sixteen digits.
port_guid() {
	local gid

	gid=$(port_gid "$1" "$2") && gid=${gid//:/} && echo "0x${gid:16}"
}

# port_is DEVICE PORT DOWN|INIT|ARMED|ACTIVE
port_is() {
	[[ $(<"/sys/class/infiniband/$1/ports/$2/state") = *": $3" ]]
}

# cable DEVICE PORT 0|1: pull it or put it back. This does not wait for the SM.
cable() {
	echo "$3" >"$IBLOOP/$1/port$2/cable"
}

cabled_ports_are_active() {
	local folder device

	for folder in "$IBLOOP"/ibloop*/port*; do
		device=${folder%/*}
		[ "$(<"$folder/cable")" = 0 ] ||
			port_is "${device##*/}" "${folder##*port}" ACTIVE || return
	done
}

# sm_start [DEVICE PORT [OPTION...]]: start opensm, by default on ibloop0 port 1,
# and wait for the end of its first sweep.
# It sweeps every second, since it ignores a switch that sends many traps.
sm_start() {
	local guid

	guid=$(port_guid "${1-ibloop0}" "${2-1}") || return
	if [ -e $SM_DIR/pid ]; then
		echo "opensm is already running"
		return 1
	fi
	[ -e $SM_DIR/partitions.conf ] ||
		echo 'Default=0x7fff, ipoib: ALL=full;' >$SM_DIR/partitions.conf
	: >$SM_DIR/log
	# Not a job of this shell, whose "wait" it would block.
	(OSM_CACHE_DIR=$SM_DIR OSM_TMP_DIR=$SM_DIR opensm --guid "$guid" \
		--log_file $SM_DIR/log -d 2 --Pconfig $SM_DIR/partitions.conf \
		--sweep 1 --timeout 1000 "${@:3}" &>$SM_DIR/output </dev/null &
	 echo $! >$SM_DIR/pid)
	wait_for 120 grep -q 'SUBNET UP' $SM_DIR/log &&
	wait_for 120 cabled_ports_are_active && return
	tail -n 20 $SM_DIR/output $SM_DIR/log
	return 1
}

# sm_signal SIGNAL: HUP makes opensm read its files again and sweep.
sm_signal() {
	kill -s "$1" "$(<$SM_DIR/pid)"
}

# The guest's first process may be slow to reap it.
has_ended() {
	! grep -qs '^State:.[^Z]' "/proc/$1/task/"*/status
}

# stop_process PID_FILE SIGNAL
stop_process() {
	local pid

	[ -e "$1" ] || return 0
	pid=$(<"$1")
	# It may end by itself at any moment.
	kill -s "$2" "$pid" 2>/dev/null || has_ended "$pid" || return
	wait_for 120 has_ended "$pid" && rm "$1"
}

# sm_stop [SIGNAL]: KILL by default, since opensm takes seconds over TERM.
sm_stop() {
	stop_process $SM_DIR/pid "${1-KILL}"
}

# in_peer COMMAND...: run it in the network namespace of IB_PEER_ADDR.
in_peer() {
	nsenter --target "$(</run/peer-pid)" --net "$@"
}

peer_start() {
	(unshare --net sleep infinity &>/dev/null </dev/null &
	 echo $! >/run/peer-pid)
	wait_for 60 grep -qx sleep "/proc/$(</run/peer-pid)/comm"
}

peer_stop() {
	stop_process /run/peer-pid KILL
}

# ipoib_interface DEVICE PORT: print its name, if it is in this namespace.
ipoib_interface() {
	local guid folder address

	guid=$(port_guid "$1" "$2") || return
	for folder in /sys/class/net/*; do
		address=$(<"$folder/address")
		if [[ ${address//:/} = *"${guid#0x}" ]]; then
			echo "${folder##*/}"
			return
		fi
	done
	echo "no IPoIB interface on $1 port $2" >&2
	return 1
}

ipoib_peer_answers() {
	ping -qc 1 -W 1 $IB_PEER_ADDR >/dev/null
}

# ipoib_pair [datagram|connected]: ipoib0 at IB_ADDR on ibloop0 port 1, and
# ipoib1 at IB_PEER_ADDR on ibloop1 port 1. The second goes into a namespace of
# its own (see in_peer), or their traffic would never touch the fabric.
ipoib_pair() {
	local i name

	modprobe ib_ipoib recv_queue_size=64 send_queue_size=64 || return
	for i in 0 1; do
		name=$(ipoib_interface ibloop$i 1) &&
		ip link set "$name" name ipoib$i &&
		echo "${1-datagram}" >/sys/class/net/ipoib$i/mode || return
	done
	peer_start &&
	ip link set ipoib1 netns "$(</run/peer-pid)" &&
	in_peer ip addr add $IB_PEER_ADDR/24 dev ipoib1 &&
	in_peer ip link set ipoib1 up &&
	ip addr add $IB_ADDR/24 dev ipoib0 &&
	ip link set ipoib0 up &&
	wait_for 120 ipoib_peer_answers
}

# cm_carried MESSAGE [FATE]: print how many the fabric has delivered, or else
# lost, dropped, duplicated or delayed.
cm_carried() {
	[[ $'\n'$(<$IBLOOP/cm/counters) =~ $'\n'$1(\ [a-z]+=[0-9]+)*\ ${2-delivered}=([0-9]+) ]] &&
		echo "${BASH_REMATCH[2]}"
}
