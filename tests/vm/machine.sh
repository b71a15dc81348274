# The virtual machine behind tests/vm/run, which sets $kernel_dir, $accel, $cpus, $share,
# $keyboard and $work.
#
# Emulation needs 5 seconds to boot Debian's kernel and 30 for the debug kernel. So each kind of
# machine boots once, up to the point where /init asks for its job, and is saved beside its kernel.
# Every run resumes a copy. QEMU cannot save a machine that has mounted a host directory, which is
# why that comes after.
# shellcheck shell=bash disable=SC2154

# Calibrating the TSC against emulated timers fails on a busy host, and without the TSC there is no
# vDSO clock. Emulation passes the host's TSC through, whose frequency is half of its BogoMIPS.
tsc_khz() {
	if [ "$accel" = icount ]; then
		echo 1000000
	else
		awk '/^bogomips/ { khz = $3 * 500; exit } END { printf "%d\n", khz }' /proc/cpuinfo
	fi
}

kernel_command_line() {
	echo -n "console=ttyS0 loglevel=5 printk.devkmsg=on panic=-1 oops=panic reboot=t"
	echo -n " tsc=reliable tsc_early_khz=$(tsc_khz) no_timer_check"
	# Slow to start, and of no use to a test.
	echo -n " cryptomgr.notests pty.legacy_count=0"
	echo -n " initcall_blacklist=jent_mod_init,i8042_init,slab_sysfs_init,slab_debugfs_init"
	# An idle counting guest leaps to its next timer, even while it waits for the host's files.
	# A steady tick keeps the leaps short.
	[ "$accel" != icount ] || echo -n " nohz=off"
	echo " ${JFRPROF_VM_APPEND:-}"
}

export_directory() {
	qemu+=(-virtfs "local,path=${2//,/,,},mount_tag=$1,security_model=none,multidevs=remap${3:-}")
}

# Sets $qemu, the command line common to booting and resuming, and $snapshot.
describe_machine() {
	local cpu=max,-erms,-fsrm,-la57 key

	# The default machine's ACPI tables compute interrupt routes in a loop, which takes the debug
	# kernel 30 seconds for each device.
	qemu=(qemu-system-x86_64 -machine q35 -nodefaults -display none -no-reboot -smp "$cpus"
		-m "${JFRPROF_VM_MEMORY:-2G}" -kernel "$kernel_dir/image" -append "$(kernel_command_line)")
	case $accel in
	tcg) qemu+=(-cpu "$cpu" -accel "tcg,thread=multi") ;;
	icount) qemu+=(-cpu "$cpu" -accel tcg -icount "shift=0,sleep=off") ;;
	kvm) qemu+=(-cpu host -accel kvm) ;;
	esac
	key=$({
		echo "${qemu[@]}"
		stat -Lc %s.%Y "$(command -v qemu-system-x86_64)" /bin/busybox
		cat "$here/init" "$here/machine.sh"
	} | sha256sum)
	snapshot=$kernel_dir/snapshot-${key:0:12}
	qemu+=(-initrd "$snapshot/initramfs")
	export_directory host / ,readonly=on
	export_directory job "$work/job"
	export_directory share "${share:-$work/job}"
}

make_initramfs() {
	mkdir "$work/root"
	ln -s "$here/init" /bin/busybox "$kernel_dir/modules" "$work/root"
	(cd "$work/root" && find -L . | cpio --quiet -o -L -H newc -R 0:0) >"$snapshot/initramfs"
}

# Feeds QEMU's monitor. Writing to a QEMU that has died ends the wait.
save_when_ready() {
	until grep -qs 'waiting for a job' "$snapshot/console"; do
		echo || return
		sleep 0.1
	done
	echo "migrate_set_parameter max-bandwidth 100G"
	echo "migrate \"exec:zstd -1 -q >'$snapshot/state.new'\""
	echo "info migrate"
	echo quit
}

boot_and_save() {
	rm -f "$snapshot/console"
	timeout --foreground 300 "${qemu[@]}" -serial "file:${snapshot//,/,,}/console" -monitor stdio \
		< <(save_when_ready) >"$work/monitor" 2>"$work/qemu.log" &
	guest=$!
	wait "$guest" || true
	guest=
	grep -aq 'Migration status: completed' "$work/monitor"
}

# A boot patches much code, and so can meet the stale breakpoints that tests/vm/init describes.
# The module is not loaded yet, so trying again hides nothing of ours.
make_snapshot() {
	local tries=3

	find "$kernel_dir" -maxdepth 1 -name 'snapshot-*' -type d -mtime +14 -exec rm -rf {} +
	rm -rf "$snapshot"
	mkdir "$snapshot"
	make_initramfs
	until boot_and_save; do
		if ((--tries == 0)); then
			cat "$snapshot/console" >"$console" || true
			fail 125 "the guest did not boot"
		fi
	done
	mv "$snapshot/state.new" "$snapshot/state"
}

# Input that arrives before the machine has resumed is lost, so it is repeated. The console's
# further input comes from descriptor $keyboard.
announce_job() {
	until [ -e "$work/job/started" ]; do
		echo || return
		sleep 0.05
	done
	exec cat <&"$keyboard"
}

# Starts the machine in the background, as process $guest.
start_machine() {
	describe_machine
	{
		flock 9
		[ -e "$snapshot/state" ] || make_snapshot
	} 9>"$snapshot.lock"
	cat "$snapshot/console" >"$console"
	timeout --foreground -k 5 "$timeout" "${qemu[@]}" -serial stdio \
		-incoming "exec:zstd -dcq '$snapshot/state'" \
		< <(announce_job) >>"$console" 2>"$work/qemu.log" &
	guest=$!
}
