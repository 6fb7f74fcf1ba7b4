# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Bash completion for ibcm.

# ibcm names the values of a keyword when it is given a wrong one.
_ibcm_values() {
	"$1" watch "$2" '?' 2>&1 | sed -n 's/.*: give //p' | tr -d ,
}

_ibcm_ids() {
	"$1" list 2>/dev/null | awk 'NR > 1 { print $1 }'
}

_ibcm() {
	local program=$1 current=$2 previous=$3 command='' choices='' word
	local filters='dev peer local port service id'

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
	peer | local | port | service | count | buffer | interval | timeout) ;;
	*)
		case $command in
		'')	 choices='list why show watch capture stats ping close status switch help' ;;
		list)	 choices="$filters state" ;;
		why)	 choices="$filters cause" ;;
		watch)	 choices="$filters state cause count buffer" ;;
		capture) choices='-w dev peer count buffer' ;;
		ping)	 choices='dev local count interval timeout' ;;
		close)	 choices="$filters dry-run" ;;
		stats)	 choices='dev prometheus' ;;
		esac
		[[ $current != -* ]] || choices+=' -json -pretty -color -Version' ;;
	esac
	# Only these characters, because compgen would expand the list.
	mapfile -t COMPREPLY < <(compgen -W "${choices//[^[:alnum:][:space:]_.-]/}" -- "$current")
}

complete -F _ibcm ibcm
