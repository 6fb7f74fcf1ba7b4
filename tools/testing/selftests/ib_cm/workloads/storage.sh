# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Kernel consumers. Each reconnects, and must then find the data it wrote.

# Stop the target only once its device has gone, and its listener with that.
# nvmet destroys a listener under its configuration lock, and takes that lock in a
# connection's handler if a command overtakes the RTU. To lockdep all ids have the
# same mutex, so it would now and then report a deadlock, whatever the CM.
nvme_attach() {
	# The debug kernel is built without it.
	expect_log '^nvme nvme[0-9]+: Please enable CONFIG_NVME_MULTIPATH '
	nvme_target_start
	nvme_connect
	defer nvme_disconnect
}

nvme_over_rxe() {
	rxe_single
	defer nvme_target_stop
	defer rxe_remove
	nvme_attach
}

nvme_with_reset() {
	local queues

	nvme_over_rxe
	queues=$(<"/sys/class/nvme/${NVME_CONTROLLER##*/}/queue_count")
	write_random "$NVME_DISK"
	reads_back "$NVME_DISK"
	cmp -n 2M /tmp/data "$NVME_BACKING"

	expect_log '^nvme nvme[0-9]+: resetting controller$'
	limited nvme reset "$NVME_CONTROLLER"
	reads_back "$NVME_DISK"
	write_random "$NVME_DISK"
	reads_back "$NVME_DISK"
	exchanged $((2 * queues)) req rep rtu
	exchanged "$queues" dreq drep
}

# has_open PID PATH_END
has_open() {
	[ -n "$(find "/proc/$1/fd" -lname "*/$2")" ]
}

nfs_server_start() {
	# The newest kernels want nfsdcld, which only serves recovery after a reboot.
	expect_log "^NFSD: (Unable to initialize client recovery tracking|Is nfsdcld running)"
	modprobe -a nfsd rpcrdma
	mkdir /tmp/export
	mount -t nfsd nfsd /proc/fs/nfsd
	defer umount /proc/fs/nfsd
	exportfs -o rw,fsid=0,insecure,no_root_squash "$RXE_ADDR:/tmp/export"
	defer exportfs -ua
	rpc.mountd --foreground --no-nfs-version 3 &
	wait_for "$PATIENCE" has_open $! nfsd.fh/channel
	rpc.nfsd --no-nfs-version 3 --rdma=20049 --grace-time 10 2
	defer rpc.nfsd 0
}

nfs_mount() {
	limited mount -t nfs -o vers=4.2,proto=rdma,port=20049 "$RXE_ADDR:/" /mnt
}

nfs_unmount() {
	! mountpoint -q /mnt || limited umount -f /mnt
}

nfs_remount() {
	rxe_single
	nfs_server_start
	defer nfs_unmount
	nfs_mount
	write_random /mnt/file
	cmp /tmp/data /tmp/export/file
	nfs_unmount
	exchanged 1 dreq drep

	nfs_mount
	reads_back /mnt/file
	nfs_unmount
	exchanged 2 req rep rtu
}

# make_node FOLDER: make a configfs object that goes when the case ends.
make_node() {
	mkdir "$1"
	defer rmdir "$1"
}

# link_node TARGET LINK
link_node() {
	ln -s "$1" "$2"
	defer rm "$2"
}

TARGET=/sys/kernel/config/target

# make_store PLUGIN SETTINGS: make a disk for srp_export.
make_store() {
	# The target core warns if its folder is missing.
	mkdir -p /etc/target
	modprobe ib_srpt
	[ "$1" != fileio ] || modprobe target_core_file
	mount_configfs
	store=$TARGET/core/$1_0/disk
	make_node "${store%/*}"
	make_node "$store"
	echo "$2" >"$store/control"
	echo 1 >"$store/enable"
	make_node $TARGET/srpt
	# 6.12's disk driver asks for a page that its target lacks.
	expect_log '^MODE SENSE: unimplemented page/subpage: 0x0a/0x05$'
	# Older targets lack REPORT SUPPORTED OPERATION CODES, for which sd asks.
	expect_log '^srpt/[0-9a-fx]+: Unsupported SCSI Opcode 0xa3,'
	# The target reports each receive that a closing channel flushes.
	expect_log '^srpt_recv_done: [0-9]+ callbacks suppressed$'
}

# srp_export GID GUID: offer the disk on that port to the initiator of that GUID.
srp_export() {
	local group=$TARGET/srpt/0x${1//:/}/tpgt_1 acl

	acl=$group/acls/0x0000000000000000$2
	make_node "${group%/*}"
	make_node "$group"
	make_node "$group/lun/lun_0"
	link_node "$store" "$group/lun/lun_0/disk"
	make_node "$acl"
	make_node "$acl/lun_0"
	link_node "$group/lun/lun_0" "$acl/lun_0/disk"
	echo 1 >"$group/enable"
}

srp_with_reset() {
	local guid

	rxe_single
	guid=$(tr -d : </sys/class/infiniband/rxe0/node_guid)
	make_store fileio fd_dev_name=/tmp/srp-backing,fd_dev_size=$((16 << 20))
	echo 5555 >$TARGET/srpt/discovery_auth/rdma_cm_port
	srp_export "$(port_gid rxe0 1)" "$guid"
	modprobe -a sd_mod ib_srp
	defer rmmod ib_srp
	echo "id_ext=$guid,ioc_guid=$guid,dest=$RXE_ADDR:5555,ch_count=2" \
		>/sys/class/infiniband_srp/srp-rxe0-1/add_target
	wait_for "$PATIENCE" test -b /dev/sda
	write_random /dev/sda
	reads_back /dev/sda
	cmp -n 2M /tmp/data /tmp/srp-backing

	expect_log '^scsi host[0-9]+: ib_srp: SRP reset_host called$'
	limited sg_reset --no-esc --host /dev/sda
	reads_back /dev/sda
	write_random /dev/sda
	reads_back /dev/sda
	exchanged 4 req rep rtu
}
