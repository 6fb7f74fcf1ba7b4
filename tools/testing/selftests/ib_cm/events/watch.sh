# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The two consumers: the test module in the kernel, and ibv_asyncwatch.

SELFTEST=/sys/kernel/debug/events_selftest
WATCH=/run/watch
DEVICES=(ibloop0 ibloop1)

start_watching() {
	local device

	mkdir $WATCH
	: >$WATCH/kernel
	for device in "${DEVICES[@]}"; do
		# It outlives this step, so it must not be one of its jobs.
		(ibv_asyncwatch -d "$device" &>"$WATCH/$device" &
		 echo $! >"$WATCH/$device.pid")
		wait_for 120 grep -q 'async event FD' "$WATCH/$device"
	done
}

stop_watching() {
	local device

	for device in "${DEVICES[@]}"; do
		stop_process "$WATCH/$device.pid" TERM
	done
}

# balanced WHO WHO: say which of the caller's "tally" are not zero, and fail.
# The first counted up and the second down.
balanced() {
	local event status=0

	for event in "${!tally[@]}"; do
		((tally[$event])) || continue
		echo "$event: $1 has ${tally[$event]} more than $2"
		status=1
	done
	return $status
}

# count 'DEVICE PORT EVENT' 1|-1
count() {
	tally[$1]=$((${tally[$1]-0} + $2))
}

# Both have seen the same, ever since the start.
consumers_agree() {
	local -A tally=()
	local device line

	while read -r line; do
		count "$line" 1
	done <$WATCH/kernel
	for device in "${DEVICES[@]}"; do
		while read -r line; do
			[[ ! $line =~ IBV_EVENT_([A-Z_]+).*port\ ([0-9]+) ]] ||
				count "$device ${BASH_REMATCH[2]} ${BASH_REMATCH[1]}" -1
		done <"$WATCH/$device"
	done
	balanced "the kernel" ibv_asyncwatch >$WATCH/difference
}

# saw 'DEVICE PORT EVENT'...: exactly these came since the last call, in any
# order, to both consumers.
saw() {
	local -A tally=()
	local device port event

	cat $SELFTEST/seen >$WATCH/latest
	while read -r device port event _; do
		echo "$device $port $event" >>$WATCH/kernel
		# ib_core may keep this one to itself. Its effect is checked instead.
		[ "$event" = GID_CHANGE ] || count "$device $port $event" 1
	done <$WATCH/latest
	for event; do
		count "$event" -1
	done
	balanced "the kernel" "it should"
	wait_for 60 consumers_agree || { cat $WATCH/difference; false; }
}

# at_event 'DEVICE PORT EVENT' REGEX: what the kernel's consumer read of the port
# while it handled that event, among those of the last "saw".
at_event() {
	grep -Eq "^$1 (.* )?$2" $WATCH/latest || { cat $WATCH/latest; false; }
}
