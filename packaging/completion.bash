# Bash completion for jfrprof. Commands and options come from its --help, so they cannot go stale.
# shellcheck shell=bash

_jfrprof_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

_jfrprof_offer_paths() {
	compopt -o filenames 2>/dev/null
	_jfrprof_offer "$@"
}

# Succeeds if the word before the cursor is an option with values to offer.
_jfrprof_offer_values() {
	case $1 in
	--view) _jfrprof_offer -W 'summary cpu alloc leaks resident latency stalls wall memory incidents' ;;
	--format)
		if [ "${COMP_WORDS[1]}" = explain ]; then
			_jfrprof_offer -W 'text json'
		else
			_jfrprof_offer -W 'text collapsed html pprof firefox json'
		fi
		;;
	--by) _jfrprof_offer -W 'function line thread process' ;;
	--cpu) _jfrprof_offer -W '10ms 1ms 500/s off' ;;
	--alloc) _jfrprof_offer -W '512k 300/s off' ;;
	--resident) _jfrprof_offer -W '1M 64k off' ;;
	--stalls) _jfrprof_offer -W '20ms off' ;;
	--dump-on) _jfrprof_offer -W 'crash oom exit deadlock stall=500ms latency=200ms' ;;
	--top) _jfrprof_offer -W '20 all' ;;
	--source) _jfrprof_offer -W 'auto module perf' ;;
	--user) _jfrprof_offer -u ;;
	--unit) _jfrprof_offer -W "$(systemctl list-units --all --type=service --plain --no-legend 2>/dev/null | cut -d' ' -f1)" ;;
	-p | --pid) _jfrprof_offer -W "$(cd /proc && echo [0-9]*)" ;;
	--settings)
		_jfrprof_offer -W 'default profile'
		_jfrprof_offer_paths -f -X '!*.jfc' -o plusdirs
		;;
	--cgroup | --repository | --dump-dir) _jfrprof_offer_paths -d ;;
	-o | --output | --diff | --symbols | --credentials | --cacert) _jfrprof_offer_paths -f ;;
	# Free text, for which a file's name is no help.
	--at | --from | --to | --last | --thread | --scope | --focus | --ignore | --fail-above | --label | --name | --pyroscope) ;;
	*) return 1 ;;
	esac
}

_jfrprof() {
	local tool=$1 current=$2 previous=$3 command=${COMP_WORDS[1]} i

	COMPREPLY=()
	for ((i = 2; i < COMP_CWORD; i++)); do
		[ "${COMP_WORDS[i]}" = -- ] || continue
		if declare -F _command_offset >/dev/null; then
			_command_offset $((i + 1))
		else
			_jfrprof_offer_paths -c -f
		fi
		return
	done
	if [ "$COMP_CWORD" = 1 ]; then
		_jfrprof_offer -W "--help --version $("$tool" --help | sed -n 's/^  \([a-z]*\)  .*/\1/p')"
	elif _jfrprof_offer_values "$previous"; then
		return
	elif [[ $current = -* ]]; then
		_jfrprof_offer -W "$("$tool" "$command" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*')"
	elif [[ $command = report || $command = explain || $command = symbolize ]]; then
		_jfrprof_offer_paths -f -X '!*.jfr' -o plusdirs
		_jfrprof_offer_paths -f -X '!*.jfr.gz'
	elif [[ $command = dump || $command = push ]]; then
		_jfrprof_offer_paths -d
	fi
}

complete -F _jfrprof jfrprof
