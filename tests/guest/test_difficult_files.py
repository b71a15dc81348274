# SPDX-License-Identifier: GPL-2.0-or-later
"""Whatever a target's files and mounts are like, the recorder and the other targets carry on."""

import re
from collections import Counter

from framework import scenario
from stack_checks import assert_callers, user_functions
from stuck_targets import record_held_mmap_lock

MIB = 1 << 20

hung_mount = scenario(
    """
    mkdir remote
    cp $WORKLOADS/cpu_shares latecomer
    $WORKLOADS/fickle_mount remote $WORKLOADS/cpu_until_file 0 shared $PWD/silent
    remote/stranded end &
    stranded=$!
    wait_for grep -q libc /proc/$stranded/maps
    touch silent

    jfrprof record -o killed.jfr -p $stranded 2>killed.txt &
    killed=$!
    jfrprof record -o out.jfr -p $stranded,$$ 2>out.txt &
    recorder=$!
    until grep -q 'does not answer' killed.txt && grep -q 'does not answer' out.txt; do sleep 1; done
    kill -KILL $killed
    wait $killed || true
    ./latecomer 50000 >/dev/null
    asked=$SECONDS
    kill $recorder
    wait $recorder
    echo seconds_to_end $((SECONDS - asked))
    module_stats

    rm silent
    touch end
    wait $stranded
    wait_for umount remote 2>/dev/null
    """
)

held_lock = scenario(record_held_mmap_lock("--settings profile"))

private_mount = scenario(
    """
    mkdir mine
    chmod 755 . ..
    $WORKLOADS/fickle_mount mine $WORKLOADS/frames 65534 private $PWD/silent
    echo root_can_read $(status_of cat mine/app)
    jfrprof record -o out.jfr --cpu 2ms --user nobody -- mine/app 300 alloca >/dev/null
    wait_for umount mine 2>/dev/null
    """
)

brief_mounts = scenario(
    """
    mkdir volume
    cp $WORKLOADS/cpu_shares /bin/true .
    jfrprof record -o out.jfr -a &
    wait_for test -s out.jfr
    ./cpu_shares 20000 >/dev/null
    wait_for grep -qs cpu_shares out.jfr
    $WORKLOADS/brief_mounts volume 20 ./true >short
    $WORKLOADS/brief_mounts volume 5 ./cpu_shares 20000 | grep -x '[0-9]*' >long
    kill $!
    wait $!
    """,
    on="counting",
)


def write_maps(directory):
    own = "10000000 100 own_code\n"
    filler = "".join(f"{0x20000000 + 16 * i:x} 10 {'f' * 1000}{i}\n" for i in range(10_000))
    (directory / "large").write_text(filler + own)
    (directory / "small").write_text(own)


# Five such maps are more than the least ceiling has room for.
perf_maps = scenario(
    """
    export -f wait_for
    unshare --mount bash -s <<'END'
    cp $WORKLOADS/borrowed_perf_map $(which jfrprof) $INPUT/* .
    mkdir tmp
    mount --bind tmp /tmp
    cp large small /tmp
    cp small /tmp/old
    ./jfrprof record -o out.jfr --max-memory 64M -- bash -c '
        for i in 1 2 3 4 5; do ./borrowed_perf_map /tmp/large 150 fresh & done
        cp borrowed_perf_map modest
        cp borrowed_perf_map successor
        ./modest /tmp/small 300 fresh &
        ./successor /tmp/old 300 stale &
        wait' &
    wait_for grep -qs own_code out.jfr
    sleep 3
    grep VmHWM /proc/$!/status | tr -dc '0-9\\n' | sed 's/^/peak_kib /'
    touch end
    wait $!
    rm -r tmp large jfrprof
    END
    """,
    prepare=write_maps,
)


def samples_of(recording, thread_name):
    samples = [s for s in recording.samples if s.thread_name == thread_name and user_functions(s)]
    assert len(samples) >= 5
    return samples


def test_a_hung_mount_costs_only_the_names_of_its_own_file(hung_mount):
    recording = hung_mount.recording()
    working = [s for s in samples_of(recording, "latecomer") if "work" in s.functions]
    assert len(working) >= 5 and all(sample.complete for sample in working)
    assert not any("unknown" in user_functions(sample) for sample in working)


def test_frames_of_a_hung_file_keep_their_module_and_offset_and_the_reason(hung_mount):
    recording = hung_mount.recording()
    for sample in samples_of(recording, "stranded"):
        assert not sample.complete
        assert re.fullmatch(r"stranded\+0x[0-9a-f]+", user_functions(sample)[-1])
    reasons = {event.reason for event in recording.events("jfrprof.StackQuality")}
    assert "file system does not answer" in reasons and "file not available" not in reasons


def test_a_hung_mount_is_named_once(hung_mount):
    warnings = hung_mount.recording().events("jfrprof.Warning")
    (warning,) = [warning for warning in warnings if "cannot read" in warning.message]
    assert re.search(r"/remote/stranded.*does not answer", warning.message)
    assert warning.message in hung_mount.text("out.txt")


def test_neither_an_ended_nor_a_killed_recorder_stays_behind_a_hung_mount(hung_mount):
    assert hung_mount.values()["sessions"] == 0
    # Waiting for the file would take 20.
    assert hung_mount.values()["seconds_to_end"] < 10


def test_a_target_that_keeps_its_mmap_lock_blocks_no_drain_dump_or_stop(held_lock):
    assert held_lock.values()["still_held"] == 0
    recording = held_lock.recording()
    assert sum(sample.thread_name == "held_mmap_lock" for sample in recording.samples) >= 10
    working = [sample for sample in recording.samples if "work" in sample.functions]
    assert len(working) >= 5 and all(sample.complete for sample in working)


def test_a_program_on_another_users_private_mount_is_named(private_mount):
    assert private_mount.values()["root_can_read"] != 0
    spinning = [s for s in private_mount.recording().samples if s.functions[:1] == ("spin",)]
    assert len(spinning) > 20
    for sample in spinning:
        assert_callers(sample, "spin", ["spin_with", "via_alloca", "main", ..., "_start"])


def test_a_mount_is_free_as_soon_as_its_program_has_ended(brief_mounts):
    assert brief_mounts.text("long").split() == ["0"] * 5
    modules = brief_mounts.recording().events("jfrprof.Module")
    assert any(module.path.endswith("/volume/visitor") and module.buildId for module in modules)


def test_a_program_that_ends_at_once_pins_its_mount_only_while_its_names_are_read(brief_mounts):
    busy_ms = [int(word) for word in brief_mounts.text("short").split()]
    samples = brief_mounts.recording().samples
    frames = ((s.tid, frame) for s in samples if s.stackTrace for frame in s.stackTrace.frames)
    named = {tid for tid, frame in frames if "visitor" in frame.method.type.name}
    assert len(busy_ms) == 20 and max(busy_ms) < 100
    # Five of those are the long ones.
    assert sum(map(bool, busy_ms)) <= len(named) - 5


def leaves_by_thread(recording):
    return Counter((s.thread_name, user_functions(s)[:1]) for s in recording.samples)


def test_large_perf_maps_take_turns_under_the_ceiling(perf_maps):
    leaves = leaves_by_thread(perf_maps.recording())
    assert perf_maps.values()["peak_kib"] * 1024 < 48 * MIB
    assert leaves["modest", ("own_code",)] >= 10
    named = {s.tid for s in perf_maps.recording().samples if "own_code" in s.functions}
    assert len(named) == 6


def test_a_perf_map_older_than_its_process_is_not_used(perf_maps):
    samples = samples_of(perf_maps.recording(), "successor")
    assert sum(user_functions(s)[0] == "[generated]" for s in samples) >= 10
    assert not any("own_code" in sample.functions for sample in samples)
