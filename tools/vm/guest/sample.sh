# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Shell functions for guests: driving the sample consumer. They need ib.sh.

SAMPLE=/sys/kernel/debug/ib_cm_sample

sample_load() {
	insmod /build/tools/samples/ib_cm_sample.ko
}

# sample_connect DEVICE [GID [GID]]: without a GID it disconnects.
sample_connect() {
	echo "${*:2}" >"$SAMPLE/$1/connect"
}

# sample_round_trip DEVICE: PUT 256 KiB of random data, GET it, and compare.
sample_round_trip() {
	head -c 256K /dev/urandom >/tmp/put &&
	dd if=/tmp/put of="$SAMPLE/$1/data" bs=16K status=none &&
	dd if="$SAMPLE/$1/data" of=/tmp/got bs=16K status=none &&
	cmp /tmp/put /tmp/got
}

# sample_is_armed DEVICE MIGRATIONS: after so many, it has an alternate again.
sample_is_armed() {
	[ "$(<"$SAMPLE/$1/status")" = \
	  "connected: port $((1 + $2 % 2)), migrations $2, alternate armed" ]
}

# Three HCAs, so that the subnet manager's cable is never the one pulled. Its
# short packet lifetime has a QP give up a dead path within a second.
failover_subnet() {
	ibloop_add hcas=3 &&
	echo 'subnet_timeout 14' >"$SM_DIR/options" &&
	sm_start ibloop2 1 --config "$SM_DIR/options"
}

# From ibloop0 to ibloop1, with port 1 as the primary and 2 as the alternate.
failover_connect() {
	sample_connect ibloop0 "$(port_gid ibloop1 1)" "$(port_gid ibloop1 2)" &&
	wait_for 120 sample_is_armed ibloop0 0
}
