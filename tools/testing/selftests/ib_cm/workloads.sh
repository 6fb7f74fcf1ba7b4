#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Unmodified programs and kernel consumers, both ends on one Soft-RoCE device.
set -o pipefail

# shellcheck source=tools/testing/selftests/ib_cm/lib.sh
. /src/tools/testing/selftests/ib_cm/lib.sh
# shellcheck source=tools/vm/guest/nvme.sh
. /src/tools/vm/guest/nvme.sh
# shellcheck source=tools/testing/selftests/ib_cm/workloads/common.sh
. /src/tools/testing/selftests/ib_cm/workloads/common.sh
# shellcheck source=tools/testing/selftests/ib_cm/workloads/programs.sh
. /src/tools/testing/selftests/ib_cm/workloads/programs.sh
# shellcheck source=tools/testing/selftests/ib_cm/workloads/storage.sh
. /src/tools/testing/selftests/ib_cm/workloads/storage.sh
# shellcheck source=tools/testing/selftests/ib_cm/workloads/hotplug.sh
. /src/tools/testing/selftests/ib_cm/workloads/hotplug.sh

ktap_begin
run_case "rping over IPv4" rping_ipv4
run_case "NVMe-oF, with a controller reset" nvme_with_reset

# The debug kernel, known by its kmemleak, is too slow for the rest.
if [ ! -e /sys/kernel/debug/kmemleak ]; then
	run_case "rping over IPv6" rping_ipv6
	run_case "ucmatose" ucmatose_connections
	run_case "udaddy" udaddy_lookups
	run_case "cmtime" cmtime_connections
	run_case "perftest -R" perftest_write
	run_case "uDAPL's dtest" udapl_dtest
	run_case "rdma-core's test_rdmacm.py" pyverbs_tests
	run_case "NFS over RDMA" nfs_remount
	run_case "SRP, with a host reset" srp_with_reset
	run_case "the device goes and returns under live connections" replug
	run_case "ib_cm reloads while the device stays" reload
fi
if [ "$(</run/cm)" = ours ]; then
	run_case "a send that the driver cannot route hangs nothing" send_that_always_fails
fi
if rxe_has_namespaces && [ "$(</run/cm)" = ours ]; then
	run_case "a silent peer is probed in a namespace too" probe_in_a_namespace
fi
ktap_end
