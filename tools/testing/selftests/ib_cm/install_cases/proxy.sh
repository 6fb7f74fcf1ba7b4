# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The proxy's packages and units, under systemd. It needs guest.sh.

DEBS=(/root/ib-cm/build/deb/{ibcm-proxy,libibcm-proxy1}_*.deb)
AS_MEMBER=(setpriv --reuid nobody --regid nogroup --groups rdma)

main_pid() {
	systemctl show -P MainPID ibcm-proxyd
}

rdma_is_up() {
	boot_is_clean
	# That would take a guest a minute for each package.
	rm -f /var/lib/man-db/auto-update
	rxe_single
	udevadm settle
	modprobe rdma_ucm
	udevadm settle
}

# The program of the last release, with the library in that folder, calls rdma_server.
old_client_connects() {
	serve 7471 rdma_server -s "$RXE_ADDR"
	exits 0 'received 16 bytes, in version 2' limited "${AS_MEMBER[@]}" \
		env LD_LIBRARY_PATH="$1" /opt/old/example connect "$RXE_ADDR" 7471 "${@:2}"
	server_succeeds
}

proxy_upgrades_from_the_release() {
	dpkg -i /root/old/{ibcm-proxy,libibcm-proxy1}_*.deb
	touch /run/given
	mount --bind /run/ibcm-proxy.sock /run/given
	old_client_connects '' /run/given
	dpkg -i "${DEBS[@]}"
	systemctl is-active ibcm-proxyd
	old_client_connects /opt/old /run/given
	old_client_connects '' /run/ibcm-proxy/socket
}

proxy_installs() {
	dpkg -i "${DEBS[@]}"
	fails systemctl is-active ibcm-proxyd
}

manual_sandbox_works() {
	chmod o+x /root
	exits 0 'ping data: rdma-ping-2' limited "$EXCUSE" "${AS_MEMBER[@]}" bash -e /root/sandbox
	exits 0 'Permission denied' sh -c '"$@"; true' - setpriv --reuid nobody --regid nogroup \
		--clear-groups ibcm-proxy-run rping -c -a "$RXE_ADDR"
}

proxy_is_hardened() {
	local status

	status=/proc/$(main_pid)/status
	[ "$(ps -o user:20= "$(main_pid)")" = ibcm-proxy ]
	grep -P '^CapEff:\t0+400$' "$status"
	grep -P '^NoNewPrivs:\t1' "$status"
	grep -P '^Seccomp:\t2' "$status"
	exits 1 'Read-only' nsenter -m -t "$(main_pid)" touch /etc/new
}

is_refused() {
	! "${AS_MEMBER[@]}" ibcm-proxy-run rping -c -a "$RXE_ADDR" -p 7000 2>/tmp/said &&
		grep 'refused by line 1' /tmp/said
}

journal_has() {
	journalctl -u ibcm-proxyd | grep "$1" >/dev/null
}

proxy_reloads() {
	cp /etc/ibcm-proxy.conf /tmp/conf
	printf '%s\n' 'deny group rdma port 7000' 'allow anyone' >/etc/ibcm-proxy.conf
	systemctl reload ibcm-proxyd
	is_refused
	wait_for 60 journal_has 'refused by line 1 of the policy: deny group rdma port 7000'
	echo 'allow anyone port many' >/etc/ibcm-proxy.conf
	fails systemctl reload ibcm-proxyd
	wait_for 60 journal_has "ibcm-proxy.conf:1: 'many' is not a port"
	systemctl restart ibcm-proxyd
	is_refused
	cp /tmp/conf /etc/ibcm-proxy.conf
	systemctl reload ibcm-proxyd
}

has_pinged() {
	(($(wc -l </tmp/pings) > $1))
}

pings_go_on() {
	local before

	before=$(wc -l </tmp/pings)
	kill -CONT "$pinger"
	wait_for "$PATIENCE" has_pinged $((before + 100))
	kill -STOP "$pinger"
	[ "$(rdma resource show cm_id | grep -c 'state CONNECT')" = 2 ]
}

# The sandbox has mounted only the folder, and does so before any of this.
connections_outlast_everything() {
	local before pinger step

	bwrap --die-with-parent --dev-bind / / --tmpfs /run --bind /run/ibcm-proxy{,} sleep 1000 &
	"${AS_MEMBER[@]}" ibcm-proxy-run rping -s -a "$RXE_ADDR" -p 7174 &>/tmp/served &
	wait_for "$PATIENCE" listening 7174
	: >/tmp/pings
	"${AS_MEMBER[@]}" ibcm-proxy-run rping -c -a "$RXE_ADDR" -p 7174 -vV &>>/tmp/pings &
	pinger=$!
	disown
	defer kill -KILL $pinger
	pings_go_on
	for step in "dpkg -i ${DEBS[*]}" 'systemctl restart ibcm-proxyd' \
		    'systemctl kill -s KILL --kill-whom=main ibcm-proxyd' \
		    'systemctl restart ibcm-proxyd.socket'; do
		before=$(main_pid)
		systemctl reset-failed ibcm-proxyd
		$step
		serve 7471 rdma_server -s "$RXE_ADDR"
		limited nsenter -m -t "$(pgrep -x sleep)" ibcm-proxy-run rdma_client -s "$RXE_ADDR"
		server_succeeds
		[ "$(main_pid)" != "$before" ]
		pings_go_on
	done
	dpkg --purge ibcm-proxy libibcm-proxy1
	wait_for 60 fails pgrep -x ibcm-proxyd
}
