# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# For suites that run in a guest: KTAP output and the checks around each case.

# shellcheck source=tools/vm/guest/rdma.sh
. /src/tools/vm/guest/rdma.sh
# shellcheck source=tools/vm/guest/ib.sh
. /src/tools/vm/guest/ib.sh

ktap_count=0
# An emulated CPU stalls whenever the host is busy, and its kernel may say so.
# The differential suite shares the file, and has real-time threads that must not be throttled.
STALLS="$(</src/tools/testing/selftests/ib_cm/stalls.regex)|^sched: RT throttling"

# ktap_result STATUS NAME
ktap_result() {
	ktap_count=$((ktap_count + 1))
	[ "$1" = 0 ] || printf 'not '
	echo "ok $ktap_count $2"
}

ktap_begin() {
	echo "KTAP version 1"
	boot_is_clean && [ "$(nproc)" = 2 ]
	ktap_result $? "the kernel boots cleanly, on two CPUs"
}

ktap_end() {
	echo "1..$ktap_count"
}

# The taint flags of a bad page, an oops, a warning and a soft lockup.
kernel_is_sound() {
	local taint

	taint=$(</proc/sys/kernel/tainted)
	if [ -e /run/false-alarms ] &&
	   [ "$(wc -l </run/false-alarms)" = "$(</sys/kernel/warn_count)" ]; then
		taint=$((taint & ~(1 << 9)))
	fi
	if ((taint & (1 << 5 | 1 << 7 | 1 << 9 | 1 << 14))); then
		echo "the kernel is tainted: $taint"
		return 1
	fi
	[ ! -e /proc/lockdep_stats ] ||
		grep -q 'debug_locks: *1' /proc/lockdep_stats
}

# Firmware notices aside, which are no business of ours.
boot_is_clean() {
	! dmesg -c | grep -E 'Call Trace|BUG|WARNING' && kernel_is_sound
}

# expect_log REGEX: within a case, allow a line that a consumer logs by design.
expect_log() {
	echo "$1" >>/run/expected-log
}

# expect_trace REGEX: the same for a line and the stack that is dumped after it.
expect_trace() {
	echo "/$1/,/<.TASK>/d" >>/run/expected-traces
}

# 6.1's rdmavt copies a work request into a union through its smallest member,
# and draws a WARNING the first time. Filter out that report, and count it.
without_false_alarm() {
	local alarm='^memcpy: detected field-spanning write .* of single field '

	alarm+='"&wqe->wr" at drivers/infiniband/sw/rdmavt/qp.c:'
	awk -v alarm="$alarm" '
		held && $0 ~ alarm { print >>"/run/false-alarms"; held = ""; within = 1 }
		held { print held; held = "" }
		/^-+\[ cut here \]-+$/ { held = $0; within = 0; next }
		!within { print }
		/^-+\[ end trace / { within = 0 }
		END { if (held) print held; if (within) print "a report has no end" }'
}

# Fail on any line of level "warning" or worse since the last call.
log_is_clean() {
	local complaints

	expect_log 'loading out-of-tree module taints kernel'
	expect_log 'module verification failed'
	# From ib_core, for each query of a port on a virtual interface.
	expect_log '^[a-z0-9]+ speed is unknown, defaulting to'
	# From IPoIB, for each interface that enters connected mode.
	expect_log '^[a-z0-9]+: .* will cause multicast packet drops\.?$'
	# IPoIB polls on after it has rescheduled itself, on any HCA.
	expect_log '^[a-z0-9]+: Budget exhausted after napi rescheduled$'
	expect_log "$STALLS"
	: >>/run/expected-traces
	complaints=$(dmesg -ct -l emerg,alert,crit,err,warn | without_false_alarm |
		     sed -Ef /run/expected-traces | grep -Evf /run/expected-log)
	rm /run/expected-{log,traces}
	[ -z "$complaints" ] || echo "$complaints"
	[ -z "$complaints" ] && kernel_is_sound
}

# kmemleak reports only what two scans found unreferenced and is 5 s old.
nothing_leaked() {
	local kmemleak=/sys/kernel/debug/kmemleak

	[ -e $kmemleak ] || return 0
	sleep 5
	echo scan >$kmemleak && echo scan >$kmemleak || return
	grep . $kmemleak || return 0
	# Or every later case would be blamed as well.
	echo clear >$kmemleak
	return 1
}

# A leaked object of ib_cm's slab caches draws a warning when it unloads. A
# leaked address handle or GID entry draws one when the device goes, and a
# leaked send buffer stops the unloading.
unloads_cleanly() {
	local step status=0

	# Go on after a failure: the log explains it, and the next case needs a
	# clean slate.
	for step in 'unload ib_cm' rxe_remove ibloop_remove nothing_leaked \
		    log_is_clean; do
		$step || { echo "failed: $step"; status=1; }
	done
	return $status
}

# fails COMMAND...: unlike "!", this is subject to "set -e".
fails() {
	! "$@"
}

# defer COMMAND...: within a case, run the command when the case ends, whether
# or not it failed. The last one deferred runs first.
defer() {
	deferred=("${*@Q}" "${deferred[@]}")
}

# Ask this shell's background jobs to end, and succeed once they have.
jobs_ended() {
	local running

	running=$(jobs -pr)
	[ -n "$running" ] || return 0
	# shellcheck disable=SC2086 # one word per process
	kill $running 2>/dev/null
	return 1
}

# What a case leaves running would keep ib_cm loaded and fail all later ones.
end_case() {
	local status=$? command

	set +e
	trap - ERR
	wait_for 60 jobs_ended || status=1
	for command in "${deferred[@]}"; do
		eval "$command" || { echo "failed: $command"; status=1; }
	done
	exit $status
}

# judge NAME AFTERWARDS COMMAND...: run the command with "set -e", and then the
# function AFTERWARDS. Their output is shown only if something fails.
# Never call this as a condition (if, !, && or ||): bash would ignore "set -e".
judge() {
	local name=$1 afterwards=$2 status deferred=()

	shift 2
	(set -eE
	 shopt -s inherit_errexit
	 trap 'echo "failed: $BASH_COMMAND (${FUNCNAME[*]})" >&2' ERR
	 trap end_case EXIT
	 "$@") >/run/case-output 2>&1
	status=$?
	[ $status = 0 ] || dmesg | tail -n 40 >>/run/case-output
	$afterwards >>/run/case-output 2>&1 || status=1
	[ $status = 0 ] || sed 's/^/# /' /run/case-output
	ktap_result $status "$name"
}

with_cm() {
	cm_load
	"$@"
}

# run_case NAME COMMAND...: judge it on a freshly loaded ib_cm, then unload.
run_case() {
	judge "$1" unloads_cleanly with_cm "${@:2}"
}

# run_step NAME COMMAND...: judge it on whatever is loaded, and leave that for
# the next step. Make the last of a series a run_case.
run_step() {
	judge "$1" log_is_clean "${@:2}"
}

# add_up FILE: print the sum for each NAME=NUMBER in it.
add_up() {
	tr ' ' '\n' <"$1" | awk -F= '
		NF == 2 { if (!($1 in sum)) order[n++] = $1; sum[$1] += $2 }
		END { for (i = 0; i < n; i++) print order[i] "=" sum[order[i]] }' |
	paste -sd ' ' | fold -s
}

# counted NAME...: each is above zero in /run/sums.
counted() {
	local name

	for name; do
		grep -q "\b$name=[1-9]" /run/sums || return
	done
}

# run_measured NAME COMMAND...: a step that leaves figures to show in /run/sums.
run_measured() {
	: >/run/sums
	run_step "$@"
	sed 's/^/# /' /run/sums
}
