#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Fail each allocation of each module in turn. It takes the debug kernel.

# shellcheck source=tools/testing/selftests/ib_cm/lib.sh
. /src/tools/testing/selftests/ib_cm/lib.sh
# shellcheck source=tools/testing/selftests/ib_cm/api/module.sh
. /src/tools/testing/selftests/ib_cm/api/module.sh

IBCM=/build/tools/ibcm/ibcm
EVENTS=/sys/kernel/debug/events_selftest
# Where x86-64 loads modules
MODULE_AREA='0xffffffffa0000000 0xffffffffff000000'
EXCUSES='Cannot allocate memory|timed out'
# failslab's own count, which can be neither read nor set. See each_allocation.
echo 0 >/run/counted

set_failslab() {
	local setting

	for setting; do
		echo "${setting#*=}" >"$FAILSLAB/${setting%=*}"
	done
}

# text_of MODULE: print the addresses of its first and last functions.
text_of() {
	grep -F "[$1]" /proc/kallsyms | awk '$2 ~ /^[tT]$/ { print "0x" $1 }' |
		sort | sed -n '1p;$p' | xargs
}

# aim_at MODULE FRAMES: at what it allocates within so many calls. A module that
# is yet to be loaded is anywhere in the area.
aim_at() {
	local range=$MODULE_AREA

	[ ! -d "/sys/module/$1" ] || range=$(text_of "$1")
	set_failslab require-start="${range% *}" require-end="${range#* }" \
		     stacktrace-depth=$((3 + $2))
}

has_struck() {
	[ "$(<$FAILSLAB/times)" = 0 ]
}

# try COMMAND...: succeed if it does, or says why not.
try() {
	"$@" &>/run/complaint && return
	has_struck && grep -qE "$EXCUSES" /run/complaint && return
	cat /run/complaint
	return 1
}

# each_allocation COMMAND...: run it with its first allocation failing, then its
# second, and so on, and at last with none.
# failslab strikes when its count reaches "interval", so that tells the count.
each_allocation() {
	local nth=0 past_the_last=0

	defer set_failslab probability=0
	until ((past_the_last)); do
		echo $(($(</run/counted) + ++nth)) >/run/counted
		set_failslab interval="$(</run/counted)" times=1 probability=100
		# An interval of 1 strikes without counting.
		[ "$(</run/counted)" != 1 ] || echo 0 >/run/counted
		"$@"
		until has_struck; do
			((past_the_last++ < nth))
			"$@"
		done
	done
	set_failslab probability=0
	"$@"
	((nth > 1))
	echo "faults=$((nth - 1))" >>/run/sums
}

load_and_unload() {
	# Under make coverage, gcov allocates while a module loads.
	expect_log '^gcov: could not (add|remove) '
	try insmod "$@"
	unload "$(basename "$1" .ko)"
}

loading_ib_cm() {
	unload ib_cm
	aim_at ib_cm 4
	# The kernel's own words for a cache or a workqueue that it cannot make
	expect_log 'Unable to (create|add) cache'
	expect_trace '^__kmem_cache_create_args.ib_cm_[a-z]+. failed'
	expect_log '^workqueue: Failed to allocate a rescuer for wq "ib_cm_send"$'
	each_allocation load_and_unload $OUR_CM
}

in_ib_cm() {
	expect_log '^mock[0-9]+: no connection management'
	[ -d /sys/module/ib_cm ] || load
	run_with "$1" >>/run/sums
}

in_the_monitor() {
	$IBCM watch &>/run/watched &
	wait_for 120 grep -q Ctrl-C /run/watched
	in_ib_cm stage__each_allocation_of_a_lookup
	kill $!
	wait $!
	grep -E ', [1-9][0-9]* missed' /run/watched
}

ask() {
	try $IBCM why
	try $IBCM show "$1"
}

in_netlink() {
	local id

	{ echo stage__waiting >$CONTROL/run; } &
	wait_for 120 grep -qx 1 $CASE_PARAMETERS/pause_number
	id=$($IBCM list state established | grep -om 1 '^0x[0-9a-f]*')
	aim_at ib_cm 3
	each_allocation ask "$id"
	echo 0 >$CASE_PARAMETERS/pause_number
	wait $!
}

send_a_trap() {
	echo trap__goes_or_is_refused >$EVENTS/run
}

in_the_hook() {
	unload ib_cm
	insmod $OUR_HOOK
	insmod /build/tools/testing/selftests/ib_cm/events/events_selftest.ko
	expect_log '^mock[0-9]+: port [12] sends no traps: .*(-ENOMEM|-12)$'
	aim_at mthca_events 3
	each_allocation try send_a_trap
	unload events_selftest
}

loading_ibloop() {
	local range

	modprobe rdmavt
	[ -d /sys/module/mthca_events ] || insmod $OUR_HOOK
	# rdmavt gives -EINVAL when it has no memory for its tables.
	EXCUSES+='|Invalid parameters'
	expect_log '^Error in driver (QP|MR) init'
	expect_log '^ibloop: cannot create HCA 0: -(12|22)$'
	expect_log 'ibloop0: port 1 sends no traps: .*-(12|19)$'
	expect_log "Couldn't (create ib_mad QP|open port 1)"
	insmod $OUR_IBLOOP hcas=1 ports=1
	aim_at ibloop 3
	range=$(text_of ibloop)
	unload ibloop
	each_allocation load_and_unload $OUR_IBLOOP hcas=1 ports=1
	# The aim holds only because a module comes back to the same place.
	insmod $OUR_IBLOOP hcas=1 ports=1
	[ "$(text_of ibloop)" = "$range" ]
	unload ibloop
}

in_ibloop() {
	ibloop_add hcas=1 ports=1
	aim_at ibloop 1
	# A datagram without memory is a lost one.
	each_allocation try smpquery -t 5000 -C ibloop0 -D nodeinfo 0,1
}

ktap_begin
run_step "the guest is set up" set_up
run_measured "ib_cm's connections" in_ib_cm stage__each_allocation
run_measured "ib_cm taking on a device" in_ib_cm stage__each_allocation_for_a_device
run_measured "ib_cm's events for a watcher" in_the_monitor
run_measured "ib_cm's netlink" in_netlink
run_measured "mthca_events" in_the_hook
run_measured "loading ib_cm" loading_ib_cm
run_measured "loading ibloop" loading_ibloop
run_measured "ibloop's datagrams" in_ibloop
run_case "nothing is left" true
ktap_end
