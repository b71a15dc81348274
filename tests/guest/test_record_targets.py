# SPDX-License-Identifier: GPL-2.0-or-later
"""Running processes, cgroups and the whole machine as targets."""

import json
import subprocess
from collections import Counter

import pytest

from framework import built, scenario

BOTH = ["6.1", "6.12"]

attached = scenario(
    """
    $WORKLOADS/late_threads go >ready &
    target=$!
    $WORKLOADS/cpu_until_file go &
    second=$!
    wait_for test -s ready
    jfrprof record -o fine.jfr --cpu 1ms -p $target,$second &
    jfrprof record -o coarse.jfr --cpu 4ms --no-children -p $target &
    wait_for test -s fine.jfr -a -s coarse.jfr
    read -r samples </sys/class/misc/jfrprof/stats/samples
    wait_for stat_reaches samples $((samples + 100))
    touch go
    wait
    echo "target $target"
    echo "second $second"
    """,
    on=BOTH,
)

cgroup = scenario(
    """
    more_samples() {
        read -r samples </sys/class/misc/jfrprof/stats/samples
        wait_for stat_reaches samples $((samples + 20))
    }
    root=/sys/fs/cgroup
    mkdir -p $root/service/inner $root/doomed
    jfrprof record -o service.jfr --cgroup /service &
    recorder=$!
    jfrprof record -o doomed.jfr --cgroup $root/doomed &
    wait_for test -s service.jfr -a -s doomed.jfr
    rmdir $root/doomed

    $WORKLOADS/cpu_until_file end &
    mover=$!
    echo "moved_in $(date +%s%N)"
    echo $mover >$root/service/inner/cgroup.procs
    more_samples
    echo $mover >$root/cgroup.procs
    echo "moved_out $(date +%s%N)"
    wait $recorder
    touch end
    wait
    rmdir $root/service/inner $root/service
    echo "mover $mover"
    """,
    on=BOTH,
)

awaited = scenario(
    """
    group=/sys/fs/cgroup/later.slice/web
    jfrprof start --name web --repository repo --cgroup later.slice/web 2>notice
    jfrprof status --json >status.json
    run_in() {
        mkdir -p $1
        sh -c "echo 0 >$1/cgroup.procs; exec $WORKLOADS/troubled $2" &
        echo "$3 $!"
        wait $! || true
        rmdir $1
    }
    run_in $group stillborn first
    rmdir ${group%/*}
    run_in ${group}2 stillborn longer_name
    run_in ${group%b} stillborn shorter_name
    run_in /sys/fs/cgroup/web stillborn other_parent
    run_in $group/worker stillborn second
    rmdir $group
    sleep 1.2
    run_in $group crash third
    rmdir ${group%/*}
    jfrprof stop web -o out.jfr
    echo "no_cgroup $(status_of jfrprof start --name web --repository repo --cgroup /usr)"
    """,
    on=[*BOTH, "debug"],
)

family = scenario(
    """
    sh -c "sh -c '$WORKLOADS/cpu_until_file end & echo grandchild \\$!; wait' & echo child \\$!; wait" >kin &
    parent=$!
    jfrprof record -o command.jfr -- $WORKLOADS/cpu_until_file end &
    wait_for grep -q grandchild kin
    true &
    gone=$!
    wait $gone
    jfrprof record -o alone.jfr --duration 300ms -p "$gone $parent" 2>alone.txt
    jfrprof record -o all.jfr --duration 2500ms --descendants -p $parent 2>all.txt
    touch end
    wait
    cat kin
    echo "gone $gone"
    """
)

machine = scenario(
    """
    $WORKLOADS/cpu_until_file end &
    jfrprof record -o all.jfr --cpu 1ms -a 2>all.err &
    recorder=$!
    wait_for test -s all.jfr
    # Kernel threads do the work of taking a CPU down and of freeing namespaces.
    for _ in 1 2 3; do
        unshare --net true
        echo 0 >/sys/devices/system/cpu/cpu1/online
        echo 1 >/sys/devices/system/cpu/cpu1/online
    done
    kill -TERM $recorder
    wait $recorder
    touch end
    """,
    on=BOTH,
)

container = scenario(
    """
    mkdir private
    unshare --mount --pid --fork sh -ec "
        mount -t tmpfs none private
        cp $WORKLOADS/cpu_until_file private/app
        private/app end 2 &
        until pgrep -x app >/dev/null; do sleep 0.05; done
        cp /bin/true private/new
        mv private/new private/app
        touch replaced
        wait" &
    wait_for test -e replaced
    pid=$(pgrep -x app)
    jfrprof record -o out.jfr --cpu 2ms --duration 500ms -p "$pid"
    touch end
    wait
    echo "pid $pid"
    """,
    on=BOTH,
)

# The cgroup's account is the reference: a process's own clock misses the end of each thread's exit.
short_threads = scenario(
    """
    group=/sys/fs/cgroup/short
    mkdir $group
    jfrprof record -o out.jfr --cpu 200us --no-kernel -- \\
        sh -c "echo 0 >$group/cgroup.procs; exec $WORKLOADS/short_threads 8500 20"
    cat $group/cpu.stat
    rmdir $group
    """,
    on=["counting"],
)


def by_thread_name(recording):
    return Counter(sample.thread_name for sample in recording.samples)


def ending(recording):
    (shutdown,) = recording.events("jdk.Shutdown")
    return shutdown.reason


def test_attaching_covers_present_and_future_threads_and_children(attached):
    recording = attached.recording("fine.jfr")
    counts = by_thread_name(recording)
    assert all(counts[name] >= 30 for name in ("early", "late", "child")), counts
    assert attached.values()["second"] in {sample.tid for sample in recording.samples}
    assert ending(recording) == "The last target exited"


def test_no_children_keeps_to_the_process(attached):
    samples = attached.recording("coarse.jfr").samples
    assert {sample.sampledThread.processId for sample in samples} == {attached.values()["target"]}


def test_two_sessions_sample_one_process_each_at_its_own_period(attached):
    fine, coarse = (by_thread_name(attached.recording(f)) for f in ("fine.jfr", "coarse.jfr"))
    names = ("early", "renamed", "late")
    assert 3 < sum(fine[name] for name in names) / sum(coarse[name] for name in names) < 5


def test_a_renamed_thread_has_its_new_name_from_then_on(attached):
    samples = attached.recording("fine.jfr").samples
    before = [sample for sample in samples if sample.thread_name == "early"]
    after = [sample for sample in samples if sample.thread_name == "renamed"]
    assert len({sample.tid for sample in before + after}) == 1
    assert max(s.startTime for s in before) < min(s.startTime for s in after)
    assert after[0].sampledThread.group.name == "late_threads"


def test_a_cgroup_is_recorded_while_a_process_is_in_a_descendant(cgroup):
    values, samples = cgroup.values(), cgroup.recording("service.jfr").samples
    slack_ns = 100_000_000
    assert {sample.tid for sample in samples} == {values["mover"]}
    assert len(samples) >= 20
    assert all(
        values["moved_in"] - slack_ns < sample.startTime < values["moved_out"] + slack_ns
        for sample in samples
    )


def test_a_cgroup_recording_ends_when_it_is_emptied_or_removed(cgroup):
    assert ending(cgroup.recording("service.jfr")) == "The cgroup is empty"
    assert ending(cgroup.recording("doomed.jfr")) == "The cgroup was removed"


def test_an_awaited_cgroup_is_recorded_from_the_first_instruction_each_time_it_is_made(awaited):
    values, recording = awaited.values(), awaited.recording("out.jfr")
    signals = recording.events("jfrprof.FatalSignal")
    assert [s.eventThread.processId for s in signals] == [
        values[name] for name in ("first", "second", "third")
    ]
    assert all("abort" in signal.functions and signal.complete for signal in signals[:2])
    assert any("last_moments" in sample.functions for sample in recording.samples)
    assert ending(recording) == "Stopped by 'jfrprof stop'"


def test_waiting_for_a_cgroup_is_said_with_the_part_of_the_path_that_is_missing(awaited):
    (warning,) = awaited.recording("out.jfr").events("jfrprof.Warning")
    assert "/sys/fs/cgroup has no 'later.slice'" in warning.message
    assert warning.message in awaited.text("notice")
    (session,) = json.loads(awaited.text("status.json"))
    assert session["targets"]["cgroup"] == "/later.slice/web"
    assert awaited.values()["no_cgroup"] == 1


def test_a_pid_that_is_gone_and_the_children_left_out_are_named(family):
    values, recording = family.values(), family.recording("alone.jfr")
    left_out, gone = (warning.message for warning in recording.events("jfrprof.Warning"))
    assert f"pid {values['gone']}: no such process" in gone
    assert f": {values['child']} (sh), {values['grandchild']} (" in left_out
    assert "--descendants" in left_out
    assert gone in family.text("alone.txt") and left_out in family.text("alone.txt")
    assert ending(recording) == "The duration is over" and not recording.samples


def test_descendants_that_exist_already_are_recorded_on_request(family):
    recording, grandchild = family.recording("all.jfr"), family.values()["grandchild"]
    assert {sample.tid for sample in recording.samples} == {grandchild}
    assert {load.pid for load in recording.events("jfrprof.ProcessLoad")} == {grandchild}
    assert not recording.events("jfrprof.Warning")


def test_a_command_has_a_load_from_its_first_second(family):
    first = family.recording("command.jfr").events("jdk.CPULoad")[0]
    assert first.jvmUser + first.jvmSystem > 0


def test_the_whole_machine_has_kernel_threads_but_not_idle(machine):
    samples = machine.recording("all.jfr").samples
    in_kernel_threads = [s for s in samples if "kthread" in s.functions]
    assert any("descend" in sample.functions for sample in samples)
    assert in_kernel_threads and all(sample.complete for sample in in_kernel_threads)
    assert not any(sample.tid == 0 or "do_idle" in sample.functions for sample in samples)


def test_a_replaced_binary_in_other_namespaces_keeps_its_names(container):
    recording = container.recording("out.jfr")
    samples = recording.samples
    assert {sample.tid for sample in samples} == {container.values()["pid"]}
    assert sum(s.complete and s.functions.count("descend") == 3 for s in samples) > 0.95 * len(
        samples
    )
    notes = subprocess.check_output(
        ["readelf", "-n", built("tests/workloads/cpu_until_file")], text=True
    )
    (module,) = [m for m in recording.events("jfrprof.Module") if "private/app" in m.path]
    assert f"Build ID: {module.buildId}\n" in notes


def test_threads_shorter_than_a_period_get_their_share(short_threads):
    values, recording = short_threads.values(), short_threads.recording("out.jfr")
    theirs = sum(sample.tid != values["main.tid"] for sample in recording.samples)
    expected = (values["usage_usec"] * 1000 - values["main.ns"]) / 200_000
    assert expected > 1400  # so that 10% is four standard deviations
    assert theirs / expected == pytest.approx(1, abs=0.1)
