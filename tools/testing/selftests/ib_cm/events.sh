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

load() {
	# Each case adds a device, and each receive buffer makes that slower.
	modprobe ib_core recv_queue_size=64
	insmod $OUR_HOOK
	insmod /build/tools/testing/selftests/ib_cm/events/events_selftest.ko
}

mock_cases() {
	local name status

	expect_log '^mock[0-9]+: port 2 sends no traps: no address handle for LID 0x2:'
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

ktap_begin
run_step "the modules load" load
mock_cases
run_step "opensm's first sweep" first_sweep
run_step "IPoIB joins its group" ipoib_joins
run_step "a sweep that changes nothing" idle_sweep
run_step "opensm restarts, and IPoIB rejoins" restart
run_step "with the hook silenced, IPoIB does not rejoin" restart_silenced
run_step "a LID is reassigned, and a connection to it works at once" new_lid
run_step "the SM moves under a live connection, and traps follow it" move_sm
run_step "a partition is added" add_partition
run_step "SM fail-over raises no LID_CHANGE, and connections stay up" fail_over
run_step "a LID change is neither lost nor doubled" native_and_hook
run_step "consumers see the new GID and P_Key tables" fresh_tables
run_case "everything unloads cleanly" stop_watching
ktap_end
