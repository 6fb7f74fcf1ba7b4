#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Port events: crafted MADs on a mock HCA, then opensm over ibloop.
set -o pipefail

# shellcheck source=tools/testing/selftests/ib_cm/lib.sh
. /src/tools/testing/selftests/ib_cm/lib.sh
# shellcheck source=tools/testing/selftests/ib_cm/workloads/common.sh
. /src/tools/testing/selftests/ib_cm/workloads/common.sh
# shellcheck source=tools/testing/selftests/ib_cm/events/watch.sh
. /src/tools/testing/selftests/ib_cm/events/watch.sh
# shellcheck source=tools/testing/selftests/ib_cm/events/subnet.sh
. /src/tools/testing/selftests/ib_cm/events/subnet.sh

# step NAME COMMAND...: like run_case, but on what the steps before it left.
step() {
	local name=$1 status deferred=()

	shift
	(set -eE
	 shopt -s inherit_errexit
	 trap 'echo "failed: $BASH_COMMAND (${FUNCNAME[*]})" >&2' ERR
	 trap end_case EXIT
	 "$@") >/run/case-output 2>&1
	status=$?
	log_is_clean >>/run/case-output 2>&1 || status=1
	[ $status = 0 ] || sed 's/^/# /' /run/case-output
	ktap_result $status "$name"
}

load() {
	# Each case adds a device, and each receive buffer makes that slower.
	modprobe ib_core recv_queue_size=64
	insmod $OUR_HOOK
	insmod /build/tools/testing/selftests/ib_cm/events/events_selftest.ko
}

mock_cases() {
	local name status

	expect_log '^mock[0-9]+: port 2 sends no traps: no address handle .*ENOMEM'
	while read -r name; do
		status=0
		echo "$name" 2>/dev/null >$SELFTEST/run || status=1
		# The reasons are in the kernel log.
		[ $status = 0 ] || dmesg -ct | sed 's/^/# /'
		ktap_result $status "$name"
	done <<<"$(<$SELFTEST/cases)"
	log_is_clean | sed 's/^/# /'
	ktap_result $? "the mock HCA leaves a clean kernel log"
}

unload_everything() {
	stop_watching
	unloads_cleanly
}

ktap_begin
step "the modules load" load
mock_cases
step "opensm's first sweep" first_sweep
step "IPoIB joins its group" ipoib_joins
step "a sweep that changes nothing" idle_sweep
step "opensm restarts, and IPoIB rejoins" restart
step "with the hook silenced, IPoIB does not rejoin" restart_silenced
step "a LID is reassigned, and a connection to it works at once" new_lid
step "the SM moves under a live connection, and traps follow it" move_sm
step "a partition is added" add_partition
step "SM fail-over raises no LID_CHANGE, and connections stay up" fail_over
step "a LID change is neither lost nor doubled" native_and_hook
step "consumers see the new GID and P_Key tables" fresh_tables
step "everything unloads cleanly" unload_everything
ktap_end
