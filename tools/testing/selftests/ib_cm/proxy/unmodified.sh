# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154 # proxy.sh has the other variables.
# The cases of proxy.sh for ibcm-proxy-run. Real programs meet a stock peer in interop.py.

PLAIN=/build/tools/testing/selftests/ib_cm/proxy/plain
RUN=/build/tools/proxy/ibcm-proxy-run

same_as_without() {
	start_daemon
	limited $PLAIN calls "$RXE_ADDR"
	sandboxed $RUN $PLAIN calls "$RXE_ADDR" 2>/tmp/output || { cat /tmp/output; false; }
	diff /dev/null /tmp/output
}

unsupported_calls() {
	start_daemon
	sandboxed $RUN $PLAIN unsupported "$RXE_ADDR" 2>/tmp/output || { cat /tmp/output; false; }
	[ "$(grep -Ec '^ibcm-proxy-run: (only the port spaces|a path of|multicast)' /tmp/output)" = 3 ]
}

# rping_by_proxy SERVER-ADDRESS: the client is in the sandbox.
rping_by_proxy() {
	serve 7174 "${on_peer[@]}" "$EXCUSE" rping -s -a "$1" -p 7174 -V
	prints '^ping data: rdma-ping-2' sandboxed "$EXCUSE" $RUN rping -c -a "$1" -p 7174 -C 3 -vV
	server_succeeds
}

datagrams() {
	# There Soft-RoCE's library makes address handles itself, which takes a network.
	if [[ $(uname -r) = 5.10.* ]]; then
		SANDBOX=(setpriv --reuid "$NOBODY" --regid "$NOBODY" --clear-groups)
	fi
	start_daemon
	serve 7174 "${SANDBOX[@]}" $RUN udaddy -b "$RXE_ADDR" -c 2
	sandboxed $RUN udaddy -s "$RXE_ADDR" -c 2
	server_succeeds
}

foreign_qp() {
	start_daemon
	prints '^ibcm-proxy-run: QP 17 is not one on' sandboxed $RUN "$PEER" -q 17 "$RXE_ADDR" 7000
}

is_told_of_the_end() {
	start_daemon
	: >/tmp/outlive
	"${SANDBOX[@]}" $RUN $PLAIN outlive "$RXE_ADDR" &>>/tmp/outlive &
	wait_for "$PATIENCE" grep waiting /tmp/outlive
	pkill -KILL -P "$daemon"
	wait $!
	[ "$(grep -c 'the proxy has ended' /tmp/outlive)" = 1 ]
}

bad_command_lines() {
	local status=0

	prints 'give a program' $RUN
	prints '/tmp/[?]: No such' $RUN --socket $'/tmp/\e' true
	$RUN /nothing || status=$?
	[ $status = 127 ]
	prints "^ibcm-proxy-run: $SOCKET: Connection refused" sandboxed $RUN rping -c -a "$RXE_ADDR"
}
