# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154 # proxy.sh has the other variables.
# The cases of proxy.sh for the policy.

POLICY=/run/policy

# start_with_policy LINE...
start_with_policy() {
	defer rm -rf "$SOCKET.state"
	printf '%s\n' "$@" >$POLICY
	start_daemon --policy $POLICY
}

has_reloaded() {
	(($(grep -c 'in force' /run/daemon-log) > $1))
}

# reload_with LINE...
reload_with() {
	local before

	before=$(grep -c 'in force' /run/daemon-log)
	printf '%s\n' "$@" >$POLICY
	kill -HUP "$daemon"
	wait_for "$PATIENCE" has_reloaded "$before"
}

# mistake REGEX TEXT: the text is printf's format.
mistake() {
	# shellcheck disable=SC2059
	printf "$2" >$POLICY
	if "$DAEMON" --check --policy $POLICY 2>/tmp/output; then
		echo "accepted: $2"
		return 1
	fi
	grep -E "^ibcm-proxyd: $POLICY$1" /tmp/output || { cat /tmp/output; false; }
}

mistakes() {
	mistake ":3: 'alow' is not" '# note\r\n\r\nalow anyone\r\n'
	mistake ":1: 'nobdy' is not a user" 'allow user nobdy'
	mistake ":1: the line ends without a group" 'allow group'
	mistake ":1: '192.0.2.1:80' is not" 'allow anyone 192.0.2.1:80'
	mistake ":1: '10.0.0.0/33' is not a subnet" 'allow anyone 10.0.0.0/33'
	mistake ":1: to rdma_cm 127.0.0.1 is any" 'allow anyone 127.0.0.1'
	mistake ":1: ::/0 would take in IPv4" 'allow anyone ::/0'
	mistake ":1: '9-8' is not a port" 'allow anyone port 9-8'
	mistake ":1: '65536' is not a port" 'allow anyone port 65536'
	mistake ":1: the line ends without a port" 'allow anyone port'
	mistake ":2: '-1' is not a number" 'allow anyone\nlimit anyone -1'
	mistake ":1: '[?]\[2J' is not" '\e[2J'
	mistake ": it allows nothing" 'deny user root\nlimit anyone 5'
	mistake ": it allows nothing" ''
	mistake ": it has a zero byte" 'a\0l\0'
	mistake ":1: there may be 4096" "allow anyone $(echo 10.0.0.{1..65}) port $(echo {1..64})"
	printf 'deny anyone' >$POLICY
	"$DAEMON" --check --policy $POLICY
	"$DAEMON" --check --policy /src/tools/proxy/ibcm-proxy.conf
	prints "/run/none: No such" limited "$DAEMON" --policy /run/none
}

# The file is as a person would type it. raw.py has the verdicts.
verdicts() {
	start_with_policy $'\xef\xbb\xbf# Windows\r' \
		$'Deny\tUser root  connect to 192.0.2.128/25 port 07000, 0x1b59 # two\r' '' \
		$'deny\xc2\xa0user 1 any' \
		'deny anyone listen 192.0.2.7 port 7100' \
		'allow group 4242 listen on * ports 7100-7199' \
		'allow user root connect 192.0.2.1/24,2001:DB8::/32' \
		'allow anyone listen 192.0.2.1 port 7200' \
		'allow anyone listen 0.0.0.0 port 7201'
	raw_case verdicts
	grep 'user 0: connecting to 192.0.2.200 port 7001 is refused by line 2 of the policy: Deny User' \
		/run/daemon-log
	grep 'listening on 0.0.0.0 port 7200 is refused: no rule' /run/daemon-log
}

# caller NAME PORT: it stays. Sets $!.
caller() {
	: >"/tmp/$1"
	"${SANDBOX[@]}" "$RUN" "$PEER" "$RXE_ADDR" "$2" &>>"/tmp/$1" &
}

says() {
	wait_for "$PATIENCE" grep -Eq "$2" "/tmp/$1" || { cat "/tmp/$1"; false; }
}

reloading() {
	start_with_policy 'allow anyone'
	serve 7000 "${SANDBOX[@]}" "$RUN" "$PEER" -s "$RXE_ADDR" 7000 >/tmp/server
	caller first 7000
	says first ESTABLISHED

	reload_with 'allow anyone connect port 7000'
	caller second 7000
	says second 'REJECTED status=28'
	grep 'listening on 192.0.2.1 port 7000 is refused' /run/daemon-log

	reload_with 'allow anyone' 'allow everyone'
	grep "$POLICY:2: 'everyone'" /run/daemon-log
	restart_daemon --policy $POLICY
	grep 'the old rules stay in force' /run/daemon-log
	caller third 7001
	says third '^ibcm-proxy-run: connecting to 192.0.2.1 port 7001 is refused'
	fails grep DISCONNECTED /tmp/first
}

raw_with_policy() {
	start_with_policy 'allow anyone'
	raw_case "$1"
}

refused_unheard() {
	start_with_policy 'deny user root' 'allow user nobody' 'limit anyone 3'
	sandboxed "$RUN" "$PLAIN" listener "$RXE_ADDR"
	prints 'binding to 192.0.2.1 port 0 is refused' "$RUN" rping -s -a "$RXE_ADDR" -p 0
}

connection_limits() {
	local first

	start_with_policy 'limit anyone 1' 'limit user nobody 3' 'limit group nogroup 2 connections' \
		'allow anyone'
	start_cmtime
	caller first 7471
	first=$!
	says first ESTABLISHED
	hold 2 1
	holds 2 1
	restart_daemon --policy $POLICY
	caller third 7471
	says third 'further connection with 192.0.2.1 port 7471 is refused by line 3'
	prints 'refused by line 3' sandboxed "$CLIENT" hold "$SOCKET" 2 "$RXE_ADDR" 7471 1
	prints 'refused by line 3' limited setpriv --reuid 1 --groups "$NOBODY" \
		"$CLIENT" hold "$SOCKET" 2 "$RXE_ADDR" 7471 1

	# A request is refused before the listener hears of it.
	serve 7000 "${SANDBOX[@]}" "$RUN" "$PEER" -s "$RXE_ADDR" 7000 >/tmp/server
	"$PEER" "$RXE_ADDR" 7000 >/tmp/outsider &
	says outsider 'REJECTED status=28'
	fails grep REQUEST /tmp/server

	# A process that is killed cannot give back what it holds.
	pkill -KILL -ox ibcm-proxyd
	wait_for "$PATIENCE" has_ended $first
	hold 4 1
	holds 4 1
}
