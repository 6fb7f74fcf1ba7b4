# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Bash completion for ibcm.

# ibcm names the values of a keyword when it is given a wrong one.
_ibcm_values() {
	"$1" watch "$2" '?' 2>&1 | sed -n 's/.*: give //p' | tr -d ,
}

_ibcm_ids() {
	"$1" list 2>/dev/null | awk 'NR > 1 && $1 != "-" { print $1 }'
}

# _ibcm_members PROGRAM REGEX: the values of the members of that name in the list
_ibcm_members() {
	"$1" -j list 2>/dev/null | grep -oE "\"($2)\":\"?[^\",}]*" | sed 's/^[^:]*:"\?//' | sort -u
}

_ibcm() {
	local program=$1 current=$2 previous=$3 command='' choices='' word
	local filters='dev peer local port service id qpn owner process pid consumer netns cgroup'

	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ -n $command || $word = -* ]] || command=$word
	done
	case $previous in
	-w | write)
		compopt -o default
		return ;;
	dev)		choices=$(command ls /sys/class/infiniband 2>/dev/null) ;;
	state | cause)	choices=$(_ibcm_values "$program" "$previous") ;;
	show | id)	choices=$(_ibcm_ids "$program") ;;
	switch)		choices='ours stock' ;;
	by)		choices='service peer' ;;
	since)		choices='1m 10m 1h 1d' ;;
	owner)		choices=$(_ibcm_members "$program" 'process|consumer|owner') ;;
	netns)		choices="host $(command ls /run/netns 2>/dev/null)" ;;
	process | pid | consumer | cgroup)
			choices=$(_ibcm_members "$program" "$previous") ;;
	peer | local | port | service | qpn | count | buffer | interval | timeout) ;;
	*)
		case $command in
		'')	 choices='list why show peers top times watch capture stats ping close'
			 choices+=' selftest report status switch help' ;;
		list)	 choices="$filters state" ;;
		why)	 choices="$filters cause since" ;;
		watch)	 choices="$filters state cause count buffer" ;;
		capture) choices='-w dev peer count buffer' ;;
		ping)	 choices='dev local count interval timeout' ;;
		close)	 choices="$filters state dry-run" ;;
		peers)	 choices='dev peer local' ;;
		top)	 choices='dev peer local count interval' ;;
		times)	 choices='dev peer local port service by' ;;
		selftest) choices='dev local port serve' ;;
		report)	 choices='-w mask' ;;
		stats)	 choices='dev prometheus' ;;
		esac
		[[ $current != -* ]] || choices+=' -json -pretty -color -Version' ;;
	esac
	# Only these characters, because compgen would expand the list.
	mapfile -t COMPREPLY < <(compgen -W "${choices//[^[:alnum:][:space:]_.@\/-]/}" -- "$current")
}

complete -F _ibcm ibcm
