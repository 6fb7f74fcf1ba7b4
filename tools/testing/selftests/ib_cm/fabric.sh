#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# ibloop under opensm, and unmodified consumers on top. The steps share a subnet.
set -o pipefail

# shellcheck source=tools/testing/selftests/ib_cm/lib.sh
. /src/tools/testing/selftests/ib_cm/lib.sh
# shellcheck source=tools/vm/guest/nvme.sh
. /src/tools/vm/guest/nvme.sh
# shellcheck source=tools/testing/selftests/ib_cm/workloads/common.sh
. /src/tools/testing/selftests/ib_cm/workloads/common.sh
# shellcheck source=tools/testing/selftests/ib_cm/workloads/storage.sh
. /src/tools/testing/selftests/ib_cm/workloads/storage.sh
# shellcheck source=tools/testing/selftests/ib_cm/fabric/subnet.sh
. /src/tools/testing/selftests/ib_cm/fabric/subnet.sh
# shellcheck source=tools/testing/selftests/ib_cm/fabric/consumers.sh
. /src/tools/testing/selftests/ib_cm/fabric/consumers.sh
# shellcheck source=tools/testing/selftests/ib_cm/fabric/liveness.sh
. /src/tools/testing/selftests/ib_cm/fabric/liveness.sh

# One process runs them all, since Python is slow to start.
verbs_cases() {
	timeout -k 10 600 python3 -B /src/tools/testing/selftests/ib_cm/fabric/verbs.py \
		>/tmp/verbs-results
}

report_verbs_cases() {
	local status text

	while read -r status text; do
		if [ "$status" = '#' ]; then
			echo "# $text"
		else
			ktap_result "$status" "$text"
		fi
	done </tmp/verbs-results
}

ktap_begin
run_step "only the known false alarm of rdmavt is excused" false_alarm_filter
run_step "parameters are checked and obeyed" parameters
run_step "opensm brings up two HCAs of two ports" bring_up
run_step "controls refuse bad values" bad_controls
run_step "IsCMSupported follows ib_cm, with trap 144" cm_capability
run_step "a cable is pulled and put back, with trap 128" cable_pull
run_step "the switch disables and enables a port" port_disable
run_step "a refused SET changes nothing" refused_set
run_step "IsSM follows opensm, even when it is killed" sm_capability
run_step "a new prefix and LMC, with native events and none" new_addresses
run_step "a new partition, with the hook's events and native ones" new_partition
run_step "the verbs cases run to their end" verbs_cases
report_verbs_cases
run_step "IPoIB in connected mode" ipoib_connected
run_step "rping" rping_across
run_step "rping while CM messages are dropped, doubled and delayed" rping_with_faults
run_step "udaddy" udaddy_across
run_step "ibcm ping takes an IP address, a GID, a GUID and a LID" ping_each_way
run_step "ibcm close disconnects both consumers" close_across
run_step "connections whose DREQs were lost are found" find_forgotten
run_step "NVMe-oF within one port, with remote invalidation" nvme_within_port
run_step "SRP through the native CM" srp_native
run_case "ibloop unloads under live connections" unload_under_load
ktap_end
