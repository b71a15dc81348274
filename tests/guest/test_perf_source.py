"""perf events where the host cannot try them: beside the module, machine-wide, and without rights."""

import re
from collections import Counter

import pytest

from framework import scenario
from stack_checks import kernel_functions, share_complete, user_functions
from stuck_targets import record_held_mmap_lock

both_sources = scenario(
    """
    cp $WORKLOADS/cpu_shares $WORKLOADS/cpu_cycle $WORKLOADS/short_threads $WORKLOADS/waits .
    cp $TOP/tests/workloads/query.sql .
    sqlite3 -cmd ".parameter set @rows 10" <query.sql >/dev/null
    ./waits mutex  # so that no recording has a wait for the host's files
    for source in module perf; do
        record() { jfrprof record --source $source -o $source-$1.jfr "${@:2}" >$source-$1.txt; }
        record shares --cpu 1ms -- ./cpu_shares 100000
        record cycle --cpu 200us -- ./cpu_cycle 200 4000
        record sqlite --cpu 200us -- sqlite3 -cmd ".parameter set @rows 20000" <query.sql
        record sleeps --stalls 20ms -- ./waits sleeps
        record mutex --stalls 20ms -- ./waits mutex
        record brief -- ./short_threads 50 8000
    done
    """,
    on="counting",
    timeout=180,
)

targets = scenario(
    """
    cp $WORKLOADS/cpu_shares $WORKLOADS/cpu_until_file .
    jfrprof record --source perf -o all.jfr --stalls 50ms -a 2>all.err &
    recorder=$!
    wait_for test -s all.jfr
    ./cpu_shares 100000 >/dev/null
    dd if=/dev/zero of=/dev/null bs=1M count=300 2>/dev/null
    sh -c 'sleep 0.5; exit 7' || true
    kill $recorder
    wait

    mount -t tracefs tracefs /sys/kernel/tracing
    trap 'umount -l /sys/kernel/tracing' EXIT
    jfrprof record --source perf -o crash.jfr -- sh -c "$WORKLOADS/troubled crash; exit 0"

    group=/sys/fs/cgroup/later
    jfrprof start --source perf --name later --repository repo --cgroup later \\
        --dump-on crash,oom --dump-dir dumps
    ./cpu_until_file end &
    outsider=$!
    threads() { jfrprof status --json | grep -q "threads.: $1}"; }
    run_inside() {
        mkdir $group
        echo 24M >$group/memory.max
        sh -c "echo 0 >$group/cgroup.procs; until [ -e go ]; do :; done
               exec $WORKLOADS/troubled $1" &
        wait_for threads 1
        touch go
        wait $! || true
        wait_for threads 0
        rm go
        rmdir $group
    }
    echo +memory >/sys/fs/cgroup/cgroup.subtree_control
    run_inside crash
    run_inside "leak 500"
    touch end
    wait $outsider
    jfrprof dump later -o cgroup.jfr
    jfrprof stop later
    """,
    on=["6.1", "6.12"],
    timeout=180,
    needs=["libs"],
)

rights = scenario(
    """
    cp $BUILD/bin/jfrprof $WORKLOADS/cpu_shares .
    chmod 777 . ; chmod 755 ..
    trap 'echo 3 >/proc/sys/kernel/perf_event_paranoid' EXIT
    try() {
        local name=$1
        shift
        echo "$name $(status_of setpriv --reuid 65534 --regid 65534 --clear-groups \\
            ./jfrprof record -o $name.jfr "$@" 2>$name.err)"
    }
    work='./cpu_shares 30000; dd if=/dev/zero of=/dev/null bs=1M count=300'
    try level3 -- touch ran
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    try level2 -- sh -c "$work"
    try level2_stalls --stalls 20ms -- sleep 0.5
    try level2_all -a
    try level2_other -p 1
    (ulimit -l 0; try level2_small -- ./cpu_shares 30000)
    echo 1 >/proc/sys/kernel/perf_event_paranoid
    try level1 -- sh -c "$work"
    echo 0 >/proc/sys/kernel/perf_event_paranoid
    try level0_all -a --duration 1s
    """
)

top = scenario(
    """
    cp $WORKLOADS/cpu_until_file $WORKLOADS/waits .
    ./cpu_until_file end &
    busy=$!
    ./waits deadlock >stuck &
    wait_for test -s stuck
    jfrprof top --duration 3s -p $busy,$! >screens
    touch end
    kill $!
    """
)

hostile = scenario(
    """
    # The balancer would make the one running thread queue for the lock too.
    echo 0 >/proc/sys/kernel/numa_balancing
    trap 'echo 1 >/proc/sys/kernel/numa_balancing' EXIT
    """
    + record_held_mmap_lock("--source perf --stalls 20ms")
)


def shares(samples):
    counts = Counter(name for sample in samples for name in set(user_functions(sample)))
    return Counter({name: count / len(samples) for name, count in counts.items()})


@pytest.mark.parametrize("name", ["cycle", "sqlite"])
def test_both_sources_give_the_same_profile(both_sources, name):
    module, perf = (both_sources.recording(f"{s}-{name}.jfr").samples for s in ("module", "perf"))
    ours, theirs = shares(perf), shares(module)
    worst = max(ours | theirs, key=lambda each: abs(ours[each] - theirs[each]))
    print(f"{len(module)} and {len(perf)}; {worst}: {theirs[worst]:.1%} and {ours[worst]:.1%}")
    assert abs(ours[worst] - theirs[worst]) <= 0.03
    assert share_complete(perf) >= 0.99


@pytest.mark.parametrize("source, off_ms", [("module", 3), ("perf", 12)])
def test_both_sources_give_each_thread_its_time(both_sources, source, off_ms):
    """Sibling threads pass perf's event on at a switch, so chance moves samples between them."""
    values = both_sources.values(f"{source}-shares.txt")
    samples = Counter(s.tid for s in both_sources.recording(f"{source}-shares.jfr").samples)
    sampled = [samples[values[f"{thread}.tid"]] for thread in ("heavy", "light")]
    used = [values[f"{thread}.ns"] / 1e6 for thread in ("heavy", "light")]
    assert sampled == pytest.approx(used, abs=off_ms)
    assert sum(sampled) == pytest.approx(sum(used), rel=0.02)


def test_both_sources_give_the_same_waits(both_sources):
    def waits(source):
        totals = Counter()
        for mode in "sleeps", "mutex":
            for stall in both_sources.recording(f"{source}-{mode}.jfr").events("jfrprof.Stall"):
                holder = stall.holder and stall.holder.osName
                totals[user_functions(stall), stall.kind, holder] += stall.duration
        return {site: ns / sum(totals.values()) for site, ns in totals.items()}

    assert len(waits("module")) >= 4 and waits("perf") == pytest.approx(waits("module"), abs=0.03)


def test_threads_that_live_for_less_than_a_period_are_sampled(both_sources):
    assert len(both_sources.recording("perf-brief.jfr").samples) == pytest.approx(40, abs=12)


def test_the_whole_machine_has_new_programs_kernel_frames_and_exits(targets):
    recording = targets.recording("all.jfr")
    working = [sample for sample in recording.samples if "work" in sample.functions]
    assert len(working) >= 10 and share_complete(working) >= 0.9
    assert any("read_zero" in kernel_functions(sample) for sample in recording.samples)
    stalls = recording.events("jfrprof.Stall")
    assert any(s.thread_name == "sleep" and s.kind == "sleep" and s.complete for s in stalls)
    assert ("sh", 7) in [(end.name, end.status) for end in recording.events("jfrprof.ProcessExit")]


@pytest.mark.parametrize("name", ["crash.jfr", "cgroup.jfr"])
def test_a_crash_has_its_stack(targets, name):
    (signal,) = targets.recording(name).events("jfrprof.FatalSignal")
    assert (signal.name, signal.thread_name) == ("SIGSEGV", "victim")
    assert signal.functions[0] == "follow_null" and signal.complete


def test_a_cgroup_is_followed_when_it_is_made_again(targets):
    recording = targets.recording("cgroup.jfr")
    ends = [(e.signal, e.oomKilled) for e in recording.events("jfrprof.ProcessExit")]
    assert ends == [(11, False), (9, True)]
    assert any("last_moments" in sample.functions for sample in recording.samples)
    assert not any(sample.thread_name == "cpu_until_file" for sample in recording.samples)
    dumps = sorted(path.name.split("-")[-1] for path in targets.path("dumps").glob("*.jfr"))
    assert dumps == ["crash.jfr", "oom.jfr"]


@pytest.mark.parametrize(
    "name, words",
    [
        ("level3", ["CAP_PERFMON", "perf_event_paranoid is 3", "sudo"]),
        ("level2_all", ["whole machine", "sudo"]),
        ("level2_other", ["their own programs", "sudo"]),
    ],
)
def test_what_a_user_may_not_record_is_refused_with_the_remedy(rights, name, words):
    (line,) = rights.text(f"{name}.err").splitlines()
    assert rights.values()[name] == 1 and all(word in line for word in words), line
    assert not rights.path("ran").exists()


@pytest.mark.parametrize("name", ["level2", "level2_small", "level1"])
def test_a_user_records_their_own_programs(rights, name):
    working = [s for s in rights.recording(f"{name}.jfr").samples if "work" in s.functions]
    assert rights.values()[name] == 0 and "may not use the module" in rights.text(f"{name}.err")
    assert working and share_complete(working) >= 0.9


def test_time_in_the_kernel_is_sampled_or_else_stated(rights):
    def in_dd(name):
        return sum(sample.thread_name == "dd" for sample in rights.recording(name).samples)

    unsampled = rights.recording("level2.jfr").events("jfrprof.UnsampledTime")
    assert unsampled and all("in the kernel" in event.reason for event in unsampled)
    assert "could not be sampled" in rights.text("level2.err")
    assert in_dd("level1.jfr") > 2 * in_dd("level2.jfr")


def test_a_user_gets_stalls_with_stacks(rights):
    stalls = rights.recording("level2_stalls.jfr").events("jfrprof.Stall")
    assert any(s.kind == "sleep" and "clock_nanosleep" in s.functions for s in stalls)


def test_level_0_lets_a_user_record_the_machine(rights):
    assert rights.values()["level0_all"] == 0


def test_a_target_that_keeps_its_mmap_lock_holds_up_nothing_else(hostile):
    samples = hostile.recording().samples
    assert hostile.values()["still_held"] == 0
    assert any(sample.thread_name == "held_mmap_lock" for sample in samples)
    working = [sample for sample in samples if "work" in sample.functions]
    assert len(working) >= 5 and all(sample.complete for sample in working)


def test_top_works_on_the_module_too(top):
    screens = top.text("screens")
    assert "with the module" in screens and re.search(r"% +\w+ \(cpu_until_file\)", screens)
    assert re.search(r"s\+ +2 +lock .* take_both_locks", screens)
