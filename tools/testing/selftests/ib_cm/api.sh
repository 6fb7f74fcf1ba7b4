#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Run the cases of ib_cm_selftest.ko: all, or those that match the pattern $1.

# shellcheck source=tools/testing/selftests/ib_cm/lib.sh
. /src/tools/testing/selftests/ib_cm/lib.sh
# shellcheck source=tools/testing/selftests/ib_cm/api/module.sh
. /src/tools/testing/selftests/ib_cm/api/module.sh

# refused PARAMETER VALUE...: each is an error, and leaves the setting alone.
refused() {
	local file=$PARAMETERS/$1 before value

	before=$(<"$file")
	for value in "${@:2}"; do
		! echo "$value" >"$file" && [ "$(<"$file")" = "$before" ] || return
	done
}

bad_settings_are_refused() {
	local limit

	for limit in max_backlog max_remembered max_idle_ahs max_peers; do
		refused $limit 0 -1 16777217 many || return
	done
	refused gather_us -1 10001 1ms && refused strict_source maybe &&
	refused window -1 4097 && refused early_repeats -1 16 &&
	refused early_repeat_ms 0 10001 && refused replay maybe && refused like_stock maybe &&
	refused connect_timeout_ms -1 3600001 1s &&
	refused keepalive_ms -1 3600001 && refused keepalive_timeout_ms -1 604800001 1h &&
	refused max_closings -1 16777217 && refused max_failures -1 4097
}

run_one() {
	[[ $1 != device__one_that_fails* ]] ||
		expect_log 'mock[0-9]+: no connection management'
	[[ $1 != storms__destroy_while* ]] ||
		expect_log 'mock[0-9]+: port 1 has completed no CM send'
	echo "$1" >$CONTROL/run && return
	# The reasons are in the kernel log.
	log_is_clean
	return 1
}

reload() {
	unload ib_cm && load && log_is_clean
}

# check NAME COMMAND...: one result, with the command's output if it fails.
check() {
	local name=$1 status

	shift
	"$@" >/run/case-output 2>&1
	status=$?
	[ $status = 0 ] || sed 's/^/# /' /run/case-output
	ktap_result $status "$name"
}

ktap_begin
check "the guest is set up" set_up
check "the modules load" load
[ "$(</run/cm)" = stock ] ||
	check "bad settings are refused" bad_settings_are_refused
# The stages are for other suites.
mapfile -t cases < <(grep -E -e "${1-}" $CONTROL/cases | grep -v ^stage__)
for name in "${cases[@]}"; do
	# Storms take the debug kernel minutes, so there they must be asked for.
	[[ $name = storms__* && -d $FAILSLAB && $# = 0 ]] && continue
	[[ $name = rxe__* ]] || check "$name" run_one "$name"
done
check "ib_cm reloads, with a clean kernel log" reload
check "Soft-RoCE is set up" rxe_single
for name in "${cases[@]}"; do
	[[ $name != rxe__* ]] || check "$name" run_one "$name"
done
check "ib_cm unloads cleanly" unloads_cleanly
ktap_end
