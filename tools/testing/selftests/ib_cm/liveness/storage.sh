# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Storage between two guests. These rely on "set -e", and undo nothing.

# shellcheck source=tools/testing/selftests/ib_cm/lib.sh
. /src/tools/testing/selftests/ib_cm/lib.sh
# shellcheck source=tools/vm/guest/nvme.sh
. /src/tools/vm/guest/nvme.sh
# shellcheck source=tools/testing/selftests/ib_cm/workloads/common.sh
. /src/tools/testing/selftests/ib_cm/workloads/common.sh
# shellcheck source=tools/testing/selftests/ib_cm/workloads/storage.sh
. /src/tools/testing/selftests/ib_cm/workloads/storage.sh

TRACING=/sys/kernel/tracing

# guid_at ADDRESS: the cable's MAC addresses end as the IP addresses do.
guid_at() {
	echo "000000fffe00000${1##*.}"
}

# serve_all OWN PEER
serve_all() {
	RXE_ADDR=$1 nvme_target_start
	RXE_ADDR=$2 nfs_server_start >/tmp/mountd-output 2>&1
	make_store fileio fd_dev_name=/tmp/srp-backing,fd_dev_size=$((16 << 20))
	echo 5555 >"$TARGET/srpt/discovery_auth/rdma_cm_port"
	srp_export "$(port_gid rxe0 1)" "$(guid_at "$2")"
}

# attach_all OWN PEER
attach_all() {
	local guid

	guid=$(guid_at "$2")
	RXE_ADDR=$2 nvme_connect
	RXE_ADDR=$2 nfs_mount
	modprobe -a sd_mod ib_srp
	echo "id_ext=$guid,ioc_guid=$guid,dest=$2:5555" \
		>/sys/class/infiniband_srp/srp-rxe0-1/add_target
	wait_for "$PATIENCE" test -b /dev/sda
}

use_all() {
	local file

	head -c 64K /dev/urandom >/tmp/data
	for file in /dev/nvme*n1 /mnt/file /dev/sda; do
		limited dd if=/tmp/data of="$file" bs=64K oflag=direct status=none
		limited dd if="$file" bs=64K count=1 iflag=direct status=none | cmp - /tmp/data
	done
}

# Trace all that rdma_cm tells its consumers.
trace_cm_events() {
	local event

	mountpoint -q $TRACING || mount -t tracefs tracefs $TRACING || return
	for event in cm_event_handler cm_req_handler; do
		echo 1 >$TRACING/events/rdma_cma/$event/enable || return
	done
}

cm_events() {
	sed '/^#/d' $TRACING/trace
}

has_cm_events() {
	[ -n "$(cm_events)" ]
}
