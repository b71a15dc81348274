"""start, dump, stop, status and monitor, with the real recorder."""

import json
from collections import Counter

from framework import read_recording, scenario
from memory_checks import reported

SECOND = 10**9


def stacks(recording):
    return Counter((event.startTime, event.functions) for event in recording.samples)


def last_sample(recording):
    return max(event.startTime for event in recording.samples)


service = scenario(
    r"""
    module_stats >before
    jfrprof monitor --json >monitor.json 2>monitor.log &
    $WORKLOADS/troubled phases &
    echo "target $!"
    wait_for grep -qs listening monitor.log
    jfrprof start --name web --repository repo --chunk-duration 1s --cpu 5ms -p $!
    $TOOLS/silent_client /run/jfrprof/web.socket &
    stuck=$!
    stat -c '%n %a' /run/jfrprof /run/jfrprof/web.socket repo repo/*1.jfr >modes
    echo "same_name $(status_of jfrprof start --name web --repository other -a 2>same_name)"
    echo "same_place $(status_of jfrprof start --name two --repository repo -a 2>same_place)"
    echo "no_command $(status_of jfrprof start --name two -- /no/such 2>no_command)"
    echo "bad_output $(status_of jfrprof stop web -o /no/such/file.jfr)"
    jfrprof status >status.txt
    jfrprof status --json >status.json
    pgrep -xc jfrprof >processes
    wait_for test -e repo/chunk-000000000004.jfr
    echo "asked_at $(date +%s%N)"
    jfrprof dump web -o middle.jfr
    jfrprof dump web -o recent.jfr --last 1500ms
    wait $stuck
    jfrprof stop web -o whole.jfr
    module_stats
    echo "after_stop $(status_of jfrprof dump web -o middle.jfr 2>after_stop)"
    wait_for grep -q '"stop".*"web"' monitor.json
    """
)


def test_chunks_one_by_one_give_the_whole_file_and_every_sample(service):
    chunks = sorted(service.path("repo").glob("*.jfr"))
    whole = service.recording("whole.jfr")
    assert len(chunks) >= 4
    assert sum((stacks(read_recording(chunk)) for chunk in chunks), Counter()) == stacks(whole)
    assert {"phase_a", "phase_b", "phase_c"} <= {e.functions[0] for e in whole.samples}
    stop = [json.loads(line) for line in service.text("monitor.json").splitlines()][-1]
    assert (stop["event"], stop["name"]) == ("stop", "web")
    assert len({event.startTime for event in whole.samples}) == stop["samples"]
    periods = service.values()["periods"] - service.values("before")["periods"]
    assert len(whole.samples) + whole.lost_samples == periods


def test_each_chunk_describes_itself(service):
    for chunk in sorted(service.path("repo").glob("*.jfr"))[:-1]:
        recording = read_recording(chunk)
        assert recording.events("jdk.ActiveRecording")[0].name == "web"
        assert recording.events("jdk.OSInformation")[0].osVersion.startswith("Linux ")
        assert ("period", "5 ms") in {
            (event.name, event.value) for event in recording.events("jdk.ActiveSetting")
        }


def test_a_dump_reaches_the_moment_of_the_call_and_recording_goes_on(service):
    middle, whole = service.recording("middle.jfr"), service.recording("whole.jfr")
    asked_at = service.values()["asked_at"]
    before = Counter({key: n for key, n in stacks(whole).items() if key[0] <= asked_at})
    assert before and not before - stacks(middle)
    assert last_sample(whole) > last_sample(middle)


def test_last_cuts_inside_a_chunk(service):
    recent = service.recording("recent.jfr")
    dumped_at = recent.events("jdk.DumpReason")[-1].startTime
    times = [event.startTime for event in recent.samples]
    assert min(times) >= dumped_at - 1.5 * SECOND
    assert times == [
        event.startTime
        for event in service.recording("whole.jfr").samples
        if min(times) <= event.startTime <= max(times)
    ]


def test_names_and_repositories_are_not_shared_and_errors_reach_the_caller(service):
    values = service.values()
    for case, words in {
        "same_name": "'web' is already running",
        "same_place": "another recorder is using it",
        "no_command": "/no/such",
        "after_stop": "no longer running; get what it kept with 'jfrprof dump /",
    }.items():
        assert values[case] != 0 and words in service.text(case)
    assert values["bad_output"] == 1
    assert not service.path("other").exists()


def test_socket_and_repository_are_private(service):
    modes = [line.split()[-1] for line in service.text("modes").splitlines()]
    assert modes == ["700", "600", "700", "600"]


def test_the_background_process_is_named_jfrprof(service):
    assert service.text("processes") == "2\n"  # with the monitor


def test_a_stuck_client_is_reported_and_dropped(service):
    warnings = service.recording("whole.jfr").events("jfrprof.Warning")
    assert any("stuck client" in warning.message for warning in warnings)


def test_status_describes_the_session(service):
    (session,) = json.loads(service.text("status.json"))
    target = service.values()["target"]
    assert (session["name"], session["owner"]["user"]) == ("web", "root")
    assert session["targets"]["pids"] == [target]
    assert session["settings"]["cpu_period_ns"] == 5_000_000
    assert session["samples"] > 0 and session["lost"]["samples"] == 0
    assert session["memory"]["kernel"]["rings"]["bytes"] >= 1 << 20
    assert session["memory"]["recorder_resident_bytes"] >= 1 << 20
    for words in ("web: session", f"processes {target}", "cpu 5 ms, alloc off"):
        assert words in service.text("status.txt")


def test_context_tells_load_and_resident_memory(service):
    whole = service.recording("whole.jfr")
    cpus = whole.events("jdk.CPUInformation")[0].hwThreads
    for loads in (
        [event.jvmUser + event.jvmSystem for event in whole.events("jdk.CPULoad")],
        [event.user + event.system for event in whole.events("jdk.ThreadCPULoad")],
        [event.user + event.system for event in whole.events("jfrprof.ProcessLoad")],
    ):
        assert len(loads) >= 3
        assert 0.3 < sorted(loads)[len(loads) // 2] * cpus < 1.2  # one busy thread
    assert 16 << 20 <= whole.events("jdk.ResidentSetSize")[-1].size <= 24 << 20


restart = scenario(
    r"""
    $WORKLOADS/troubled phases &
    target=$!
    jfrprof start --name web --foreground --repository repo --chunk-duration 1s -p $target &
    wait_for stat_reaches stacks_complete 20
    chunks=(repo/*)
    wait_for test -s "$(printf 'repo/chunk-%012d.jfr' $((${#chunks[@]} + 2)))"
    kill -9 $!
    wait $! || true
    jfrprof dump ./repo -o killed.jfr
    kill $target
    jfrprof start --name web --repository repo --leaks -- $WORKLOADS/troubled leak 8
    leaked() { jfrprof dump web -o both.jfr && jfrprof report both.jfr --view leaks | grep -q leak_block; }
    wait_for leaked
    jfrprof stop web
    """,
    needs=["libs"],
)


def test_a_restart_keeps_what_the_killed_recorder_left(restart):
    killed, both = restart.recording("killed.jfr"), restart.recording("both.jfr")
    _, second = sorted({event.recordingStart for event in both.events("jdk.ActiveRecording")})
    assert len(killed.samples) >= 20
    assert Counter({key: n for key, n in stacks(both).items() if key[0] < second}) == stacks(killed)
    assert any("leak_block" in e.functions for e in both.events("jfrprof.LiveAllocation"))


triggers = scenario(
    r"""
    start() { jfrprof start --foreground --name "$1" --repository "$1" --dump-dir dumps "${@:2}"; }
    echo "crash $(status_of start crash --dump-on crash,oom -- $WORKLOADS/troubled crash)"
    echo "slow $(status_of start slow --dump-on latency=200ms -- $WORKLOADS/troubled slow)"
    printf %60000s | tee dumps/bounded-20200101T000000.000Z-stall.jfr >dumps/bounded-mine.jfr
    status_of start bounded --dump-on stall=200ms --dump-interval 0 --dump-dir-size 64k \
        -- $WORKLOADS/troubled slow >/dev/null
    echo +memory >/sys/fs/cgroup/cgroup.subtree_control
    mkdir /sys/fs/cgroup/small
    echo 24M >/sys/fs/cgroup/small/memory.max
    echo "oom $(status_of start oom --dump-on crash,oom --leaks -- sh -c \
        "echo 0 >/sys/fs/cgroup/small/cgroup.procs; exec $WORKLOADS/troubled leak 500")"
    rmdir /sys/fs/cgroup/small
    """,
    on=["6.1", "6.12"],
    needs=["libs"],
)


def only_dump(result, pattern):
    (path,) = result.path("dumps").glob(pattern)
    return read_recording(path)


def test_a_crash_leaves_its_last_moments_and_the_stack_that_took_the_signal(triggers):
    dump = only_dump(triggers, "crash-*-crash.jfr")
    (signal,), (end,) = dump.events("jfrprof.FatalSignal"), dump.events("jfrprof.ProcessExit")
    assert (signal.name, signal.thread_name) == ("SIGSEGV", "victim")
    assert "follow_null" in signal.functions and signal.complete
    assert (end.signal, end.oomKilled, end.name) == (11, False, "troubled")
    assert any("last_moments" in event.functions for event in dump.samples)
    assert triggers.values()["crash"] == 139


def test_an_oom_kill_leaves_the_leaking_stack(triggers):
    dump = only_dump(triggers, "oom-*-oom.jfr")
    (end,) = dump.events("jfrprof.ProcessExit")
    assert (end.signal, end.oomKilled) == (9, True)
    live = reported(dump, "jfrprof.LiveAllocation")
    assert 8 << 20 < sum(e.weight for e in live if "leak_block" in e.functions) < 32 << 20


def test_five_slow_requests_within_the_interval_give_one_dump(triggers):
    dump = only_dump(triggers, "slow-*")
    assert [event.reason for event in dump.events("jdk.DumpReason")] == ["latency"]
    assert dump.events("jfrprof.Latency")[0].duration >= 0.25 * SECOND
    last_chunk = sorted(triggers.path("slow").glob("*.jfr"))[-1]
    (end,) = read_recording(last_chunk).events("jfrprof.ProcessExit")
    assert (end.status, end.signal, triggers.values()["slow"]) == (7, 0, 7)


def test_dumps_are_bounded_in_total_size(triggers):
    dumps = sorted(triggers.path("dumps").glob("bounded-*-stall.jfr"))
    assert "-2020" not in dumps[0].name and triggers.path("dumps/bounded-mine.jfr").exists()
    assert sum(path.stat().st_size for path in dumps) <= 64 << 10
    assert any(
        "slow_request" in e.functions for e in read_recording(dumps[-1]).events("jfrprof.Stall")
    )


disk = scenario(
    r"""
    mkdir small /sys/fs/cgroup/web /sys/fs/cgroup/web/inner
    mount -t tmpfs -o size=256k tmpfs small
    $WORKLOADS/troubled phases &
    target=$!
    echo $target >/sys/fs/cgroup/web/inner/cgroup.procs
    jfrprof start --name web --foreground --repository small/repo --chunk-duration 1s \
        --cgroup /sys/fs/cgroup/web 2> >(cat >log) &
    recorder=$!
    wait_for test -s small/repo/chunk-000000000004.jfr
    cat /dev/zero >small/filler 2>/dev/null || true
    wait_for grep -q 'No space left' log
    ls small/repo >while_full
    rm small/filler
    prlimit --pid $recorder --fsize=1:
    wait_for grep -q 'File too large' log
    prlimit --pid $recorder --fsize=unlimited:
    wait_for grep -q 'works again' log
    jfrprof dump web -o after_full.jfr
    until rm -rf small/repo; do :; done
    wait_for grep -q 'made again' log
    jfrprof stop web -o after_removal.jfr
    kill $target
    wait $recorder $target || true
    umount small
    rmdir /sys/fs/cgroup/web/inner /sys/fs/cgroup/web
    """
)


def warnings_in(recording):
    return " ".join(event.message for event in recording.events("jfrprof.Warning"))


def test_a_full_disk_and_a_removed_repository_are_reported_and_survived(disk):
    full, removed = disk.recording("after_full.jfr"), disk.recording("after_removal.jfr")
    assert "chunk-000000000001.jfr" in disk.text("while_full")
    assert "No space left" in warnings_in(full)
    assert "File too large" in warnings_in(full) and not full.events("jfrprof.EventsLost")
    assert "was removed" in warnings_in(removed)
    assert last_sample(removed) > last_sample(full)


def test_a_cgroups_context_covers_its_descendants(disk):
    recording = disk.recording("after_full.jfr")
    cpus = recording.events("jdk.CPUInformation")[0].hwThreads
    assert max(e.jvmUser + e.jvmSystem for e in recording.events("jdk.CPULoad")) * cpus > 0.3
    assert 16 << 20 <= recording.events("jdk.ResidentSetSize")[-1].size <= 24 << 20


# A user's socket is under /tmp, which the guest can write only after covering it.
unprivileged = scenario(
    r"""
    install -d -o 65534 home
    cp $BUILD/bin/jfrprof $WORKLOADS/cpu_until_file home
    cat >script <<'END'
    mount -t tmpfs none /tmp
    cd home
    as_user() {
        HOME=$PWD setpriv --reuid 65534 --regid 65534 --clear-groups \
            --inh-caps +perfmon,+sys_ptrace --ambient-caps +perfmon,+sys_ptrace "$@"
    }
    as_user ./jfrprof start --name mine --cpu 5ms -- ./cpu_until_file end 2
    until [ "$(cat /sys/class/misc/jfrprof/stats/samples)" -gt $(($1 + 20)) ]; do sleep 0.1; done
    as_user ./jfrprof stop mine -o out.jfr
    stat -c '%a %u' /tmp/jfrprof-65534 .local/state/jfrprof/mine out.jfr
    END
    unshare --mount sh -e script "$(</sys/class/misc/jfrprof/stats/samples)"
    """
)


def test_a_user_with_the_two_capabilities_keeps_a_private_recording(unprivileged):
    assert unprivileged.stdout.splitlines()[-3:] == ["700 65534", "700 65534", "600 65534"]
    samples = unprivileged.recording("home/out.jfr").samples
    assert any("descend" in sample.functions for sample in samples)


overflow = scenario(
    r"""
    echo 4 >/sys/module/jfrprof/parameters/ring_pages
    jfrprof monitor >monitor.txt 2>monitor.log &
    wait_for grep -qs listening monitor.log
    jfrprof start --name plain --cpu 1ms -- $WORKLOADS/troubled phases 2>start.log
    recorder=$(sed -n 's/.*(pid \(.*\))$/\1/p' start.log)
    kill -STOP $recorder
    wait_for grep -q ' loss ' monitor.txt
    kill -CONT $recorder
    for command in status monitor; do
        echo "$command $(status_of setpriv --bounding-set=-all jfrprof $command 2>>refused)"
    done
    jfrprof stop plain -o plain.jfr
    wait_for grep -q ' stop ' monitor.txt
    rm -r /run/jfrprof/plain.repository
    """
)


def test_monitor_prints_start_loss_and_stop(overflow):
    lines = overflow.text("monitor.txt").splitlines()
    assert [line.split()[1:3] for line in (lines[0], lines[1], lines[-1])] == [
        ["start", "plain"],
        ["loss", "plain"],
        ["stop", "plain"],
    ]
    assert f"dropped {overflow.recording('plain.jfr').lost_samples} samples" in lines[-1]


def test_sessions_are_hidden_from_those_without_the_capabilities(overflow):
    assert overflow.values() == {"status": 1, "monitor": 1}
    assert overflow.text("refused").count("no permission to see the sessions") == 2


def test_a_read_only_machine_gets_its_repository_in_memory(overflow):
    assert "/run/jfrprof/plain.repository and will not outlast" in overflow.text("start.log")
