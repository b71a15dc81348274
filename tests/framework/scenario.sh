# Read by bash before each scenario.
# shellcheck shell=bash
unset BASH_ENV
set -eEu
trap 'echo "scenario line $LINENO: status $? from: $BASH_COMMAND" >&2' ERR

# wait_for COMMAND...: until it succeeds, or the scenario times out.
wait_for() {
	until "$@"; do sleep 0.05; done
}

# Prints the module's counters as `NAME VALUE` lines.
module_stats() {
	local file value

	for file in /sys/class/misc/jfrprof/stats/*; do
		read -r value <"$file"
		echo "${file##*/} $value"
	done
}

# stat_reaches NAME VALUE, as in `wait_for stat_reaches sessions 1`.
stat_reaches() {
	local value

	read -r value <"/sys/class/misc/jfrprof/stats/$1"
	[ "$value" -ge "$2" ]
}

# status_of COMMAND...: prints its status without failing. Its output goes to standard error.
status_of() {
	local status=0

	"$@" >&2 || status=$?
	echo $status
}
