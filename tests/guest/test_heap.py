"""Allocation sampling and leaks, from the target's malloc() to the events in the file."""

from collections import Counter

import pytest
from framework import jfr, scenario
from memory_checks import MIB, STEPS, last_report, reported

SAMPLE, LIVE, OLD = "jdk.ObjectAllocationSample", "jfrprof.LiveAllocation", "jdk.OldObjectSample"
LEAKS = [
    "leak_after_exec",
    "leak_at_reused_address",
    "leak_despite_failed_realloc",
    "leak_freed_only_in_child",
    "leak_from_realloc",
    "leak_in_child",
    "leak_in_killed_child",
]


def bytes_by_site(recording, event):
    """By leaf function, which a frame of the profiler's own would displace."""
    totals = Counter()
    for sample in reported(recording, event) if event == LIVE else recording.events(event):
        totals[sample.functions[0] if sample.functions else None] += sample.weight
    return totals


sites = scenario(
    """
    echo 2048 >/sys/module/jfrprof/parameters/ring_pages
    jfrprof record -o out.jfr --alloc 8k --leaks -- $WORKLOADS/heap_sites 8192
    """,
    on="counting",
)


def test_allocated_bytes_are_right_for_each_site(sites):
    estimates = bytes_by_site(sites.recording(), SAMPLE)
    samples = Counter(s.functions[0] for s in sites.recording().events(SAMPLE) if s.functions)
    assert len(sites.values()) == 7
    for site, truth in sites.values().items():
        print(f"{site}: {samples[site]} samples, {estimates[site] / truth:.3f} of the truth")
        assert samples[site] >= 1000
        assert estimates[site] == pytest.approx(truth, rel=0.1), site


def test_leaked_bytes_are_right_and_a_late_free_is_no_leak(sites):
    estimates = bytes_by_site(sites.recording(), LIVE)
    for site, truth in sites.values().items():
        print(f"{site}: {estimates[site] / truth:.3f} of its bytes leaked")
        assert estimates[site] == pytest.approx(truth * site.startswith("leak_"), rel=0.1), site
    report = last_report(sites.recording())
    assert not report.incomplete
    assert report.bytes == report.exitedBytes == sum(estimates.values())


def test_allocation_stacks_are_complete(sites):
    samples = sites.recording().events(SAMPLE)
    assert sum(sample.complete for sample in samples) >= 0.99 * len(samples)


def test_old_objects_are_leaked_blocks(sites):
    objects = [old for old in sites.recording().events(OLD) if old.functions[0] in sites.values()]
    assert 100 < len(objects) <= 256
    sizes = {"leak_tiny": 32, "leak_medium": 2048, "leak_huge": 131072}
    for old in objects:
        assert old.objectSize == sizes[old.functions[0]]
        assert old.objectAge == old.startTime - old.allocationTime > 0
        assert old.object.type.name == "malloc" and old.object.address
        assert old.thread_name == "heap_sites"


@pytest.mark.parametrize("view", ["allocation-by-site", "memory-leaks-by-site"])
def test_the_jdks_views_name_the_sites(sites, view):
    assert "leak_huge" in jfr("view", "--width", 200, view, sites.path("out.jfr"), newer=True)


# At an interval of 4 KiB a block of 1 MiB is sure to be sampled, and weighs what it is.
lifetimes = scenario(
    "jfrprof record -o out.jfr --alloc 4k --leaks -- $WORKLOADS/heap_lifetimes",
    on=["6.1", "6.12", "debug"],
)


def test_only_blocks_that_were_never_freed_are_leaks(lifetimes):
    def ours(totals):
        return {site: n for site, n in totals.items() if str(site).startswith(("leak_", "free_"))}

    recording = lifetimes.recording()
    assert len(ours(bytes_by_site(recording, SAMPLE))) == 16
    assert ours(bytes_by_site(recording, LIVE)) == dict.fromkeys(LEAKS, MIB)
    assert ours(Counter(old.functions[0] for old in recording.events(OLD))) == Counter(LEAKS)
    assert not last_report(recording).incomplete
    assert not recording.events("jfrprof.Warning")


attached = scenario(
    STEPS
    + """
    echo 2048 >/sys/module/jfrprof/parameters/ring_pages
    start_steps env LD_PRELOAD=$preload $WORKLOADS/heap_steps
    step keep_malloc 10 1048576
    jfrprof start --name fine --repository "$TMPDIR/fine" -p $pid --cpu off --alloc 16k --leaks
    jfrprof start --name rough --repository "$TMPDIR/rough" -p $pid --cpu off --alloc 64k \\
        --leaks --set jdk.OldObjectSample#queueSize=5
    jfrprof start --name rate --repository "$TMPDIR/rate" -p $pid --cpu off --alloc 20/s
    step keep_malloc 8 2097152
    step churn 32768 4096
    jfrprof dump rough -o dump.jfr
    step churn 2000 8388608
    step free_all
    for name in fine rough rate; do jfrprof stop $name -o $name.jfr; done
    """
)


def test_attached_sessions_each_get_their_own_stream(attached):
    total = 8 * 2 * MIB + 128 * MIB + 2000 * 8 * MIB
    for name, interval in [("fine", 16 << 10), ("rough", 64 << 10)]:
        samples = attached.recording(f"{name}.jfr").events(SAMPLE)
        small = [s.weight for s in samples if s.weight < MIB and s.functions[0] == "churn"]
        assert sum(small) == pytest.approx(128 * MIB, rel=0.1)
        assert min(small) == max(small) == pytest.approx(interval + 2048, rel=0.01)
        assert sum(s.weight for s in samples) == pytest.approx(total, rel=0.01)


def test_dump_reports_what_is_live_at_that_moment(attached):
    assert bytes_by_site(attached.recording("dump.jfr"), LIVE) == {"keep_malloc": 16 * MIB}
    assert last_report(attached.recording("dump.jfr")).exitedBytes == 0
    old_objects = attached.recording("dump.jfr").events(OLD)
    assert 0 < len(old_objects) <= 5
    assert last_report(attached.recording("rough.jfr")).bytes == 0


def test_rate_is_held_and_the_total_kept(attached):
    samples = attached.recording("rate.jfr").events(SAMPLE)
    times = [sample.startTime for sample in samples]
    assert len(samples) <= 20 * (max(times) - min(times)) / 1e9 + 16
    assert sum(sample.weight for sample in samples) == pytest.approx(16144 * MIB, rel=0.01)


growth = scenario(
    STEPS
    + """
    start_steps env LD_PRELOAD=$preload $WORKLOADS/heap_steps
    jfrprof start --name growth --repository "$TMPDIR/r" -p $pid --cpu off --alloc 4k --leaks
    for _ in 1 2 3; do
        step keep_malloc 1 1048576
        sleep 2.5
    done
    jfrprof dump growth -o early.jfr
    sleep 2.5
    jfrprof dump growth -o late.jfr --last 1s
    jfrprof stop growth
    """,
    on="counting",
)


def test_periodic_total_shows_growth(growth):
    totals = [t.bytes for t in growth.recording("early.jfr").events("jfrprof.LiveHeap")]
    assert totals == sorted(totals) and set(totals) - {0} == {MIB, 2 * MIB, 3 * MIB}


def test_old_objects_keep_their_stacks_in_a_later_chunk(growth):
    recording = growth.recording("late.jfr")
    assert not recording.events(SAMPLE)
    assert [old.functions[0] for old in recording.events(OLD)] == ["keep_malloc"] * 3
    assert all(old.complete and old.objectAge > 4e9 for old in recording.events(OLD))


lost_frees = scenario(
    STEPS
    + """
    echo 16 >/sys/module/jfrprof/parameters/ring_pages
    start_steps env LD_PRELOAD=$preload $WORKLOADS/heap_steps
    jfrprof start --name full --repository "$TMPDIR/full" -p $pid --alloc 4k --leaks
    recorder=$(pgrep -nx jfrprof)
    step keep_malloc 5 1048576
    kill -STOP $recorder
    step churn 20000 65536
    step free_all
    kill -CONT $recorder
    jfrprof stop full -o full.jfr

    jfrprof start --name killed --repository "$TMPDIR/killed" -p $pid --alloc 4k --leaks
    step keep_malloc 5 1048576
    kill -KILL "$(pgrep -nx jfrprof)"
    step churn 1000 65536
    step free_all
    echo survived 1
    """
)


def test_lost_free_is_no_leak_and_the_recording_says_so(lost_frees):
    recording = lost_frees.recording("full.jfr")
    assert bytes_by_site(recording, SAMPLE)["keep_malloc"] == 5 * MIB
    assert not reported(recording, LIVE) and not recording.events(OLD)
    assert last_report(recording).incomplete
    assert recording.events("jfrprof.EventsLost")


def test_target_outlives_a_killed_recorder(lost_frees):
    assert lost_frees.values()["survived"]


preloading = scenario(
    STEPS
    + """
    LD_PRELOAD=libjemalloc.so.2 jfrprof record -o kept.jfr --alloc 4k --leaks -- \\
        sh -c 'echo "$LD_PRELOAD" >variable; exec $WORKLOADS/heap_family >/dev/null'
    jfrprof record -o static.jfr --alloc 4k -- /run/vm/busybox sleep 0.2 2>static.txt
    jfrprof record -o arena.jfr --alloc 8k --leaks --set jfrprof.Latency#enabled=false -- \\
        $BUILD/examples/arena >arena.txt

    mkdir -p "$TMPDIR/a b/bin" "$TMPDIR/a b/lib"
    cp $BUILD/bin/jfrprof "$TMPDIR/a b/bin"
    moved() { "$TMPDIR/a b/bin/jfrprof" record -o moved.jfr --alloc 1k -- $WORKLOADS/malloc_pairs 999; }
    echo missing "$(status_of moved 2>missing.txt)"
    cp $preload "$TMPDIR/a b/lib"
    moved

    start_steps $WORKLOADS/heap_steps
    echo churn 1000000000 64 >&5
    jfrprof record -o bare.jfr -p $pid --alloc 512k --leaks --duration 500ms 2>bare.txt
    """,
    needs=["build/examples/arena"],
)


def test_existing_preload_is_kept_behind_the_library(preloading):
    first, second = preloading.text("variable").strip().split(":")
    assert first.endswith("/libjfrprof-malloc.so") and second == "libjemalloc.so.2"
    samples = preloading.recording("kept.jfr").events(SAMPLE)
    assert sum(100_000 < sample.weight < 102_000 for sample in samples) == 21


def test_library_is_found_beside_a_moved_tool_or_asked_for(preloading):
    assert preloading.values()["missing"] == 1
    assert "libjfrprof-malloc.so is not in" in preloading.text("missing.txt")
    assert preloading.recording("moved.jfr").events(SAMPLE)


def test_static_command_gets_a_warning(preloading):
    assert "did not load libjfrprof-malloc" in preloading.text("static.txt")


def test_process_without_the_library_gets_advice_and_a_cpu_profile(preloading):
    assert "start it with LD_PRELOAD=/" in preloading.text("bare.txt")
    assert any("churn" in sample.functions for sample in preloading.recording("bare.jfr").samples)


def test_arena_example_shows_its_sites_and_its_leak(preloading):
    def arena_bytes(event, site):
        # Blocks of malloc() have add_buffer() on top, and the compiler may add to a name.
        recording = preloading.recording("arena.jfr")
        events = reported(recording, event) if event == LIVE else recording.events(event)
        stacks = ((";".join(e.functions), e.weight) for e in events)
        return sum(n for stack, n in stacks if site in stack and "add_buffer" not in stack)

    truth = preloading.values("arena.txt")
    for site in truth:
        assert arena_bytes(SAMPLE, site) == pytest.approx(truth[site], rel=0.1)
    assert arena_bytes(LIVE, "parse_request") == 0
    assert arena_bytes(LIVE, "cache_result") == pytest.approx(truth["cache_result"], rel=0.1)
