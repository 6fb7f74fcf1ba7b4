# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The module, its controls and subnet management. These rely on "set -e".

# refused COMMAND...: it fails with EINVAL.
refused() {
	fails "$@" 2>/tmp/complaint
	[[ $(</tmp/complaint) = *"Invalid "@(argument|parameters)* ]]
}

# put FILE TEXT: write to one of ibloop's controls.
put() {
	echo "$2" >"$IBLOOP/$1"
}

# diagnose PROGRAM ARGUMENT...: run one of infiniband-diags from ibloop0 port 1.
diagnose() {
	limited "$1" -C ibloop0 -P 1 -t 5000 "${@:2}"
}

# port_info DEVICE PORT: as a LID-routed SMP finds it.
port_info() {
	diagnose smpquery portinfo "$(port_lid "$1" "$2")" "$2"
}

# capable DEVICE PORT CAPABILITY yes|no
capable() {
	local info found=no

	info=$(port_info "$1" "$2") || return
	[[ $info != *$'\t'"$3"$'\n'* ]] || found=yes
	[ $found = "$4" ]
}

false_alarm_filter() {
	local cut='------------[ cut here ]------------' end='---[ end trace 0 ]---'
	local write='memcpy: detected field-spanning write (size 64) of single field'
	local place='at drivers/infiniband/sw/rdmavt/qp.c:2041 (size 40)' other

	other=$(printf '%s\n' "$cut" "$write \"&wqe->sg\" $place" "$end" after)
	defer rm /run/false-alarms
	[ "$(printf '%s\n' "$cut" "$write \"&wqe->wr\" $place" trace "$end" "$other" |
	     without_false_alarm)" = "$other" ]
	[ "$(wc -l </run/false-alarms)" = 1 ]
}

parameters() {
	local setting

	expect_log '^ibloop: (hcas|ports) must be from'
	ibloop_add hcas=1 ports=1
	[ "$(echo /sys/class/infiniband/*/ports/*)" = /sys/class/infiniband/ibloop0/ports/1 ]
	rmmod ibloop
	for setting in hcas=0 hcas=9 ports=0 ports=3; do
		refused insmod "$OUR_IBLOOP" $setting
		[[ $(dmesg) = *"${setting%=*} must be from 1 to "?", not ${setting#*=}"* ]]
	done
}

bring_up() {
	ibloop_add
	port_is ibloop1 2 INIT
	sm_start ibloop0 1 --sweep 5
	diagnose ibnetdiscover | tee /tmp/output
	[ "$(grep -c '^Switch.4 ' /tmp/output)" = 1 ]
	[ "$(grep -c '^Ca.2 ' /tmp/output)" = 2 ]
	capable ibloop1 2 IsClientRegistrationSupported yes
	[[ $(diagnose smpquery nodedesc "$(switch_lid)") = *"ibloop switch" ]]
	echo -n renamed >/sys/class/infiniband/ibloop1/node_desc
	[[ $(diagnose smpquery nodedesc "$(port_lid ibloop1 2)") = *.renamed ]]
}

switch_lid() {
	diagnose smpquery -D portinfo 0,1 0 | sed -n 's/^Lid:\.*//p'
}

bad_controls() {
	local text

	for text in 2 -1 yes '0 0'; do
		refused put ibloop1/port1/cable "$text"
		refused put ibloop1/refuse_cm "$text"
		refused put cm/reset "$text"
	done
	refused put ibloop1/events hooks
	for text in req 'ack 1' 'req -1' 'req 101%' 'req 5%%' 'req 1 300' \
		    "req $(printf '0%.0s' {1..70})"; do
		refused put cm/drop "$text"
		refused put cm/duplicate "$text"
	done
	for text in 'req 1' 'req all 0' 'req all 60001' 'req 1 1 1'; do
		refused put cm/delay "$text"
	done
	refused put cm/log 0
	[ "$(cat "$IBLOOP"/ibloop1/{port1/cable,refuse_cm,events} \
		 "$IBLOOP"/cm/{drop,duplicate,delay} | xargs)" = "1 0 hook" ]
}

# traps NUMBER LID: print how many opensm has received.
traps() {
	grep -c "Received Generic Notice .* num:$1 .* from LID:$2 " "$SM_DIR/log" || true
}

# more_traps NUMBER LID COUNT
more_traps() {
	(($(traps "$1" "$2") > $3))
}

cm_capability() {
	local lid seen

	lid=$(port_lid ibloop1 2)
	seen=$(traps 144 "$lid")
	capable ibloop1 2 IsCommunicatonManagementSupported no

	put ibloop0/refuse_cm 1
	expect_log 'ibloop0: no connection management: port 1 failed with error -5$'
	cm_load
	capable ibloop0 1 IsCommunicatonManagementSupported no
	capable ibloop1 2 IsCommunicatonManagementSupported yes
	wait_for "$PATIENCE" more_traps 144 "$lid" "$seen"

	unload ib_cm
	capable ibloop1 2 IsCommunicatonManagementSupported no
	put ibloop0/refuse_cm 0
	cm_load
	capable ibloop0 1 IsCommunicatonManagementSupported yes
}

# watch_events DEVICE: record its events in /tmp/DEVICE until the step ends.
watch_events() {
	stdbuf -oL ibv_asyncwatch -d "$1" >"/tmp/$1" &
	wait_for "$PATIENCE" grep -q 'async event FD' "/tmp/$1"
}

# events_were DEVICE PORT NAME...: exactly these, in any order.
events_were() {
	local seen

	seen=$(sed -n "s/.*IBV_EVENT_\([A-Z_]*\) .*port $2\$/\1/p" "/tmp/$1" | sort)
	[ "$seen" = "$(printf '%s\n' "${@:3}" | sort)" ]
}

# saw DEVICE PORT NAME...
saw() {
	wait_for 60 events_were "$@" || { cat "/tmp/$1"; return 1; }
}

cable_pull() {
	local lid switch seen

	lid=$(port_lid ibloop1 2)
	switch=$(switch_lid)
	seen=$(traps 128 "$switch")
	watch_events ibloop1

	cable ibloop1 2 0
	[ "$(<"$IBLOOP/ibloop1/port2/cable")" = 0 ]
	port_is ibloop1 2 DOWN
	[[ $(diagnose smpquery portinfo "$switch" 4) = *PhysLinkState:*.Polling* ]]
	fails smpquery -C ibloop0 -P 1 -t 50 nodeinfo "$lid"
	wait_for "$PATIENCE" more_traps 128 "$switch" "$seen"

	cable ibloop1 2 1
	wait_for "$PATIENCE" port_is ibloop1 2 ACTIVE
	[ "$(port_lid ibloop1 2)" = "$lid" ]
	saw ibloop1 2 PORT_ERR CLIENT_REREGISTER PORT_ACTIVE
}

port_disable() {
	diagnose ibportstate -D 0,1 4 disable
	port_is ibloop1 2 DOWN
	diagnose ibportstate -D 0,1 4 enable
	wait_for "$PATIENCE" port_is ibloop1 2 ACTIVE
}

refused_set() {
	local before

	before=$(port_info ibloop1 2)
	fails diagnose ibportstate -D 0,1,4 2 smlid 7 arm
	[ "$(port_info ibloop1 2)" = "$before" ]
}

sm_capability() {
	capable ibloop0 1 IsSM yes
	capable ibloop1 1 IsSM no
	sm_stop KILL
	capable ibloop0 1 IsSM no
}

# All later steps run with these.
new_addresses() {
	local lid

	defer put ibloop0/events hook
	defer put ibloop1/events hook
	put ibloop0/events native
	put ibloop1/events none
	watch_events ibloop0
	watch_events ibloop1
	sm_start ibloop0 1 --sweep 5 --lmc 1 --subnet_prefix 0xfec0000000000001
	capable ibloop0 1 IsSM yes
	lid=$(port_lid ibloop1 1)
	[[ $(diagnose smpquery portinfo $((lid + 1)) 1) = *GidPrefix:*.0xfec0000000000001* ]]
	# ib_core takes GID_CHANGE for itself, and shows it only in the table.
	saw ibloop0 2 LID_CHANGE SM_CHANGE CLIENT_REREGISTER
	[[ $(port_gid ibloop0 2) = fec0:0000:0000:0001:* ]]
	[[ $(port_gid ibloop1 1) = fe80:* ]]

	# Events keep their order, so this one shows that none came before it.
	cable ibloop1 1 0
	cable ibloop1 2 0
	saw ibloop1 1 PORT_ERR
	put ibloop1/events hook
	# opensm asks only a port that is new to it to register again.
	wait_for "$PATIENCE" grep -q "Removed port with GUID:$(port_guid ibloop1 1)" "$SM_DIR/log"
	cable ibloop1 1 1
	cable ibloop1 2 1
	wait_for "$PATIENCE" cabled_ports_are_active
	saw ibloop1 1 PORT_ERR CLIENT_REREGISTER PORT_ACTIVE
}

# verbs.py relies on these memberships.
new_partition() {
	defer put ibloop1/events hook
	put ibloop1/events native
	watch_events ibloop0
	watch_events ibloop1
	echo "Test=0x11: $(port_guid ibloop0 2)=full, $(port_guid ibloop1 1)=limited," \
	     "$(port_guid ibloop1 2)=limited;" >>"$SM_DIR/partitions.conf"
	sm_signal HUP
	saw ibloop0 2 PKEY_CHANGE
	saw ibloop1 1 PKEY_CHANGE
	saw ibloop1 2 PKEY_CHANGE
	[ "$(port_attribute ibloop0 1 pkeys/1)" = 0x0000 ]
	[ "$(port_attribute ibloop0 2 pkeys/1)" = 0x8011 ]
	[ "$(port_attribute ibloop1 1 pkeys/1)" = 0x0011 ]
}
