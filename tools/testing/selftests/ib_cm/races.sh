#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Rounds of the swarm (api/swarm.c) on a freshly loaded ib_cm, while an
# administrator looks on and interferes. Usage: races.sh [SECONDS]

# shellcheck source=tools/testing/selftests/ib_cm/lib.sh
. /src/tools/testing/selftests/ib_cm/lib.sh
# shellcheck source=tools/testing/selftests/ib_cm/api/module.sh
. /src/tools/testing/selftests/ib_cm/api/module.sh

IBCM=/build/tools/ibcm/ibcm
KCSAN=/sys/kernel/debug/kcsan
LONGEST_ROUND=40
[ -z "${SOAK-}" ] || LONGEST_ROUND=180

duration=60
[ -z "${SOAK-}" ] || duration=1800
[ -z "${SOAK-}" ] || [ ! -e $KCSAN ] || duration=600
duration=${1-$duration}

prepare() {
	set_up
	rxe_single
	(python3 -SB /src/tools/testing/selftests/ib_cm/ibcm_cases/dumper.py &>/run/dumps &
	 echo $! >/run/dumper-pid)
	# By default it watches one access in 4,000, too few to catch a rare write.
	[ ! -e $KCSAN ] || echo 40 >/sys/module/kcsan/parameters/skip_watch
}

readdress() {
	ip -batch - <<-END
		addr del $2/24 dev $1
		addr add $2/24 dev $1
	END
	echo address_changes=1 >>/run/figures
}

any_of() {
	shift $((RANDOM % $#))
	choice=$1
}

change_a_setting() {
	any_of window=0 window=2 window=240 early_repeats=0 early_repeats=15 \
	       replay=N replay=Y max_closings=2 max_closings=1000 \
	       max_idle_ahs=1 max_idle_ahs=1024 \
	       max_backlog=4 max_backlog=1000 max_failures=2 max_failures=256 \
	       like_stock=1 like_stock=0 like_stock=0 early_repeat_ms=1 \
	       connect_timeout_ms=0 connect_timeout_ms=100 \
	       keepalive_ms=20 keepalive_ms=20 keepalive_ms=0 \
	       keepalive_timeout_ms=0 keepalive_timeout_ms=1
	echo "${choice#*=}" >"$PARAMETERS/${choice%=*}"
}

interfere() {
	change_a_setting
	case $((RANDOM % 8)) in
	0) readdress mock0 198.51.100.1 ;;
	1) readdress roce0 $RXE_ADDR ;;
	esac
	sleep 0.3
}

# has_reached PAUSE: or it has failed.
has_reached() {
	(($(<$CASE_PARAMETERS/pause_number) >= $1)) || [ -s /run/raced ]
}

# follow 'COMMAND [OPTION...]': until ib_cm is unloaded.
follow() {
	rm -f /run/follower
	# shellcheck disable=SC2086 # several words
	$IBCM $1 >/dev/null 2>/run/follower &
	wait_for 600 grep -q Ctrl-C /run/follower
}

round() {
	local racer feed

	wait_for 120 unload ib_cm
	load
	rm -f /run/raced
	{ status=0; run_with stage__races race_ms="$1"000 >>/run/figures || status=1
	  echo $status >/run/raced; } &
	racer=$!
	wait_for 300 has_reached 1
	any_of watch 'capture -w /dev/null'
	feed=$choice
	follow "$feed"
	until has_reached 2; do
		interfere
	done
	# The case ends by waiting for the kernel to be idle, which can be thousands
	# of events behind. A newcomer is greeted once those have been sent.
	kill -STOP "$(</run/dumper-pid)"
	follow "$feed"
	echo 0 >$CASE_PARAMETERS/pause_number
	wait $racer
	kill -CONT "$(</run/dumper-pid)"
	[ "$(</run/raced)" = 0 ]
	# Under the watcher and the dumps
	wait_for 120 unload ib_cm
}

everything_happened() {
	stop_process /run/dumper-pid TERM
	echo "rounds=$rounds $(</run/dumps)" >>/run/figures
	if [ -e $KCSAN ]; then
		# The rest of that kernel is not instrumented, so these are all ours.
		sed -n 's/^setup_watchpoints: \([1-9]\)/watchpoints=\1/p' $KCSAN |
			grep . >>/run/figures
	fi
	add_up /run/figures >/run/sums
	# A minute of it is sure to reach only the common events.
	counted dumps removals interrupt_calls listens destroys RE{Q,P,J}_RECEIVED
	[ -z "${SOAK-}" ] || [ "$(grep -c '=0\b' /run/sums)" = 0 ]
}

ktap_begin
run_step "the devices are set up" prepare
for ((left = duration, rounds = 0; left > 0; left -= length)); do
	length=$((left <= LONGEST_ROUND ? left : LONGEST_ROUND - RANDOM % (LONGEST_ROUND / 2)))
	run_step "round $((++rounds)), of $length s" round $length
done
run_measured "each kind of thing has happened" everything_happened
run_case "nothing is left" true
ktap_end
