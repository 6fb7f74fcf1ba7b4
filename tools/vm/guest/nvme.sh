# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Shell functions for guests: both ends of NVMe-oF at RXE_ADDR. Needs rdma.sh.

NVME_NQN=nqn.2014-08.org.example:disk
NVME_PORT=4420
NVME_BACKING=/tmp/nvme-backing
NVMET_SUBSYSTEM=/sys/kernel/config/nvmet/subsystems/$NVME_NQN
NVMET_PORT=/sys/kernel/config/nvmet/ports/1

# Export NVME_BACKING, a new empty file, as a disk.
nvme_target_start() {
	local namespace=$NVMET_SUBSYSTEM/namespaces/1

	modprobe nvmet_rdma &&
	mount_configfs &&
	truncate -s 16M $NVME_BACKING &&
	mkdir $NVMET_SUBSYSTEM $namespace $NVMET_PORT &&
	echo 1 >$NVMET_SUBSYSTEM/attr_allow_any_host &&
	echo $NVME_BACKING >$namespace/device_path &&
	# tmpfs has no direct I/O.
	echo 1 >$namespace/buffered_io &&
	echo 1 >$namespace/enable &&
	echo rdma >$NVMET_PORT/addr_trtype &&
	echo ipv4 >$NVMET_PORT/addr_adrfam &&
	echo "$RXE_ADDR" >$NVMET_PORT/addr_traddr &&
	echo $NVME_PORT >$NVMET_PORT/addr_trsvcid &&
	ln -s $NVMET_SUBSYSTEM $NVMET_PORT/subsystems/
}

nvme_target_stop() {
	rm $NVMET_PORT/subsystems/$NVME_NQN &&
	rmdir $NVMET_PORT $NVMET_SUBSYSTEM/namespaces/1 $NVMET_SUBSYSTEM &&
	rm $NVME_BACKING
}

# Connect, and set NVME_CONTROLLER and NVME_DISK to the new devices' paths.
# shellcheck disable=SC2034 # they are for the caller
nvme_connect() {
	modprobe nvme_rdma &&
	# A stalled emulator must not look like a dead peer.
	nvme connect --transport rdma --traddr "$RXE_ADDR" --nqn $NVME_NQN \
		--trsvcid $NVME_PORT --queue-size 16 --keep-alive-tmo 120 \
		--reconnect-delay 1 &&
	wait_for 60 compgen -G '/dev/nvme*n1' >/dev/null &&
	NVME_CONTROLLER=$(compgen -G '/dev/nvme[0-9]') &&
	NVME_DISK=$(compgen -G '/dev/nvme*n1')
}

nvme_disconnect() {
	nvme disconnect --nqn $NVME_NQN
}
