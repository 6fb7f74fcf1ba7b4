# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# User programs, through librdmacm.

# rping_verified ADDRESS
rping_verified() {
	rping_ten_times serve "$1" 4096
	exchanged 1 req rep rtu dreq drep
}

rping_ipv4() {
	rxe_single
	rping_verified "$RXE_ADDR"
}

rping_ipv6() {
	local gids=/sys/class/infiniband/rxe0/ports/1/gids

	rxe_single
	ip addr add 2001:db8::1/64 dev roce0 nodad
	wait_for 60 grep -rqs ^2001:0db8: $gids
	rping_verified 2001:db8::1
}

ucmatose_connections() {
	local options=(-p 7471 -c 8 -C 10)

	rxe_single
	serve 7471 ucmatose -b "$RXE_ADDR" "${options[@]}"
	limited ucmatose -s "$RXE_ADDR" "${options[@]}"
	server_succeeds
	exchanged 8 req rep rtu dreq drep
}

udaddy_lookups() {
	rxe_single
	udaddy_four_times serve "$RXE_ADDR"
	exchanged 4 sidr_req sidr_rep
}

# Its server never exits, and its client exits with 0 after failed connections.
cmtime_connections() {
	rxe_single
	serve 7471 cmtime -b "$RXE_ADDR" -p 7471 -c 50
	limited cmtime -s "$RXE_ADDR" -p 7471 -c 50 -t 60000 2>&1 | tee /tmp/output
	if grep -Ei 'error|fail' /tmp/output; then
		return 1
	fi
	exchanged 50 req rep rtu dreq drep
}

# One connection carries its parameters, and another the traffic.
perftest_write() {
	local options=(-R -F -d rxe0 -p 18515 -s 4096 -n 100)

	rxe_single
	serve 18515 ib_write_bw "${options[@]}"
	limited ib_write_bw "${options[@]}" "$RXE_ADDR" | tee /tmp/output
	server_succeeds
	grep -Eq '^ *4096 +100 ' /tmp/output
	exchanged 2 req rep rtu
}

tcp_listening() {
	[ -n "$(ss -Hltn "sport = $1")" ]
}

udapl_dtest() {
	local options=(-P cma -b 4096 -W -D -B 10)

	rxe_single
	export DAT_OVERRIDE=/tmp/dat.conf
	echo 'cma u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0' \
	     '"roce0 0" ""' >$DAT_OVERRIDE
	timeout -k 10 "$PATIENCE" dtest -s "${options[@]}" >/tmp/server 2>&1 &
	defer cat /tmp/server
	wait_for "$PATIENCE" tcp_listening 15828
	# It listens only after its greeting by TCP, so the client gets that later.
	(socat -u "TCP:$RXE_ADDR:15828" CREATE:/tmp/greeting &)
	wait_for "$PATIENCE" test -s /tmp/greeting
	wait_for "$PATIENCE" listening 45248
	(socat -u OPEN:/tmp/greeting TCP-LISTEN:15828,reuseaddr &)
	wait_for "$PATIENCE" tcp_listening 15828
	limited dtest -h "$RXE_ADDR" "${options[@]}" 2>&1 | tee /tmp/output
	wait $!
	# It can exit with 0 after a failure.
	grep -q PASSED /tmp/server
	grep -q PASSED /tmp/output
	exchanged 1 req rep rtu dreq drep
}

# All but the three multicast tests, which send no CM message.
PYVERBS_TESTS=(sync_traffic async_traffic async_reject_traffic
	       async_udp_traffic async_read async_write)
# This one relies on RNR retries, whose pauses Soft-RoCE cuts short before Linux 6.0.
[[ $(uname -r) = 5.* ]] || PYVERBS_TESTS+=(async_traffic_external_qp)

pyverbs_tests() {
	local class=/sys/class/infiniband

	rxe_single
	cp -rL /usr/share/doc/rdma-core/tests /tmp
	gunzip /tmp/tests/*.gz
	# They skip a device without device/net in sysfs, which rxe lacks.
	mkdir -p /tmp/class/rxe0/device/net/roce0
	ln -s "$(realpath $class/rxe0)"/* /tmp/class/rxe0
	mount --bind /tmp/class $class
	defer umount $class
	PYTHONPATH=/tmp limited python3 /tmp/tests/run_tests.py -v --dev rxe0 \
		"${PYVERBS_TESTS[@]/#/test_rdmacm.CMTestCase.test_rdmacm_}" 2>&1 |
		tee /tmp/output
	[ "$(grep -Ec '(^| )ok$' /tmp/output)" = ${#PYVERBS_TESTS[@]} ]
	# One is rejected, and one sends datagrams.
	exchanged $((${#PYVERBS_TESTS[@]} - 2)) req rep rtu
	exchanged 1 rej sidr_req sidr_rep dreq drep
}
