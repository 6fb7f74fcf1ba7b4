# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Shell functions for guests: choosing a CM and setting up Soft-RoCE.

OUR_CM=/build/drivers/infiniband/core/cm/ib_cm.ko
RXE_ADDR=192.0.2.1
RXE_PEER_ADDR=192.0.2.2
# shellcheck disable=SC2034 # for the scripts that include this one
EXCUSE=/src/tools/vm/guest/excuse-rping

# wait_for SECONDS COMMAND...: poll until the command succeeds.
wait_for() {
	local deadline=$((SECONDS + $1))

	shift
	until "$@"; do
		if ((SECONDS > deadline)); then
			echo "gave up waiting for: $*"
			return 1
		fi
		sleep 0.05
	done
}

# cm_select ours|stock: decide what any later load of ib_cm gets.
cm_select() {
	echo "$1" >/run/cm
	mkdir -p /run/modprobe.d
	if [ "$1" = ours ]; then
		echo "install ib_cm modprobe ib_core && insmod $OUR_CM"
	fi >/run/modprobe.d/ib_cm.conf
}

# Print which ib_cm the kernel runs: ours (this very build), stock or none.
cm_loaded() {
	local module=/sys/module/ib_cm

	if [ ! -d $module ]; then
		echo none
	elif [[ $(<$module/taint) != *O* ]]; then
		echo stock
	elif [ "$(<$module/srcversion)" = "$(modinfo -F srcversion $OUR_CM)" ]; then
		echo ours
	else
		echo unknown
	fi
}

# Load the selected ib_cm with rdma_cm on top, and prove which one it is.
cm_load() {
	modprobe ib_cm && modprobe rdma_ucm || return
	if [ "$(cm_loaded)" != "$(</run/cm)" ]; then
		echo "wanted $(</run/cm) ib_cm, but running $(cm_loaded)"
		return 1
	fi
}

# unload MODULE: remove a module after everything that uses it.
unload() {
	local holder

	[ -d "/sys/module/$1" ] || return 0
	for holder in "/sys/module/$1/holders/"*; do
		[ ! -e "$holder" ] || unload "${holder##*/}" || return
	done
	# A closed file or a deleted object may hold it a moment longer.
	wait_for 60 grep -qx 0 "/sys/module/$1/refcnt" && rmmod "$1"
}

rxe_load() {
	# Older kernels take the ICRC from this module. The newest have none.
	modprobe -q crc32_generic || true
	modprobe rdma_rxe
}

# rxe_add DEVICE INTERFACE ADDRESS
rxe_add() {
	rxe_load &&
	ip addr add "$3/24" dev "$2" &&
	ip link set "$2" up &&
	rdma link add "$1" type rxe netdev "$2"
}

# rxe0 at RXE_ADDR, for both ends. Its packets never reach an interface.
rxe_single() {
	modprobe dummy numdummies=0 &&
	ip link add roce0 type dummy &&
	rxe_add rxe0 roce0 $RXE_ADDR
}

# rxe0 at RXE_ADDR and rxe1 at RXE_PEER_ADDR, on the veth pair roce0 and roce1.
rxe_pair() {
	local i addr=("$RXE_ADDR" "$RXE_PEER_ADDR")

	ip link add roce0 type veth peer name roce1 || return
	for i in 0 1; do
		rxe_add rxe$i roce$i "${addr[i]}" || return
	done
	# Both addresses are local: route each ahead of the local table.
	ip rule add pref 100 lookup local && ip rule del pref 0 || return
	for i in 0 1; do
		sysctl -qw net.ipv4.conf.roce$i.accept_local=1 &&
		ip neigh replace "${addr[!i]}" dev roce$i \
			lladdr "$(</sys/class/net/roce$((!i))/address)" &&
		ip route add "${addr[!i]}" dev roce$i table $((10 + i)) &&
		ip rule add pref $((10 + i)) iif lo from "${addr[i]}" \
			to "${addr[!i]}" lookup $((10 + i)) || return
	done
}

# Undo rxe_single or rxe_pair.
rxe_remove() {
	local device

	for device in /sys/class/infiniband/rxe*; do
		[ ! -e "$device" ] || rdma link del "${device##*/}" || return
	done
	if [ -e /sys/class/net/roce1 ]; then
		ip rule add pref 0 lookup local
		ip rule del pref 100
		ip rule del pref 10
		ip rule del pref 11
	fi
	[ ! -e /sys/class/net/roce0 ] || ip link del roce0
}

# cm_counter DEVICE GROUP MESSAGE, as in: cm_counter rxe0 cm_tx_msgs req
cm_counter() {
	cat "/sys/class/infiniband/$1/ports/1/$2/$3"
}

# listening PORT: succeed if an rdma_cm listener is bound to the port.
listening() {
	rdma resource show cm_id | grep -q "LISTEN.*src-addr [^ ]*:$1 "
}

# The storage targets are set up there. A module must have loaded configfs.
mount_configfs() {
	mountpoint -q /sys/kernel/config ||
		mount -t configfs config /sys/kernel/config
}
