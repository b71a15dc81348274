"""A leak is shown only if its block is live, and "No leaks" only if that was measured."""

import gzip
import re

import pytest
from framework import TOP, jfrprof, scenario
from framework.page import unpacked
from memory_checks import MIB, STEPS, collapsed, last_report, reported
from mock_device import output_of

WORKLOADS = TOP / "tests/workloads/heap"


def build_programs(directory):
    def build(name, source, *flags):
        output_of("gcc", "-O1", "-D_GNU_SOURCE", WORKLOADS / source, *flags, "-o", directory / name)

    build("plugin.so", "heap_detours.c", "-DPLUGIN", "-shared", "-fPIC")
    build("pool.so", "heap_detours.c", "-DPOOL", "-shared", "-fPIC")
    build("jemalloc", "resident_steps.c", "-l:libjemalloc_pic.a", "-lm")


def leaks_view(run, name, *options):
    result = jfrprof("report", run.path(f"{name}.jfr"), "--view", "leaks", *options)
    return unpacked(result.stdout) + result.stderr


programs = scenario(
    STEPS
    + """
    leaks() { jfrprof record -o $1.jfr --cpu off --leaks "${@:2}" >/dev/null 2>$1.txt; }
    leaks deep --alloc 4k -- $WORKLOADS/heap_detours deep $INPUT/plugin.so
    LD_PRELOAD=$INPUT/pool.so leaks pool --alloc 4k -- \\
        $WORKLOADS/heap_detours handle $INPUT/pool.so pool_release

    leaks linked -- $INPUT/jemalloc mixed 50
    leaks ahead -- env LD_PRELOAD=libjemalloc.so.2:$preload $WORKLOADS/resident_steps mixed 50
    start_steps $WORKLOADS/resident_steps
    leaks absent -p $pid --duration 200ms

    leaks mixed -- $WORKLOADS/resident_steps mixed 300 rest 300
    leaks mapped -- $WORKLOADS/resident_steps keep_mapping 32 rest 300
    leaks tidy -- $WORKLOADS/resident_steps keep_until_exit 32 rest 300
    """,
    prepare=build_programs,
    on="counting",
)


def test_deeply_bound_plugin_has_its_leak_and_causes_no_other(programs):
    functions = collapsed(programs.path("deep.jfr"), "leaks")
    assert functions["plugin_keep"] == functions["keep_block"] == MIB
    assert not functions["make_block"]


def test_stack_with_an_unseen_free_is_unknown_and_the_others_stand(programs):
    recording = programs.recording("pool.jfr")
    (unknown,) = reported(recording, "jfrprof.UnseenFree")
    assert unknown.functions[0] == "make_block"
    for event in ["jfrprof.LiveAllocation", "jdk.OldObjectSample"]:
        sites = {block.functions[0] for block in reported(recording, event)}
        assert "keep_block" in sites and "make_block" not in sites
    assert re.search(r"unknown +\d+ +make_block", leaks_view(programs, "pool"))
    assert "unknown for make_block" in leaks_view(programs, "pool", "--format", "collapsed")


@pytest.mark.parametrize(
    "name, reason",
    [("linked", "allocator linked in"), ("ahead", "loaded ahead"), ("absent", "did not load")],
)
def test_every_format_says_not_measured_and_why(programs, tmp_path, name, reason):
    leaks_view(programs, name, "-o", tmp_path / "out.pprof")
    outputs = [
        *(leaks_view(programs, name, "--format", each) for each in ["text", "collapsed", "html"]),
        *(leaks_view(programs, name, "--view", each) for each in ["summary", "memory"]),
        gzip.decompress((tmp_path / "out.pprof").read_bytes()).decode(errors="replace"),
    ]
    for output in outputs:
        assert "Not measured" in output and reason in output and "No leaks" not in output
    assert reason in programs.text(f"{name}.txt")


def test_estimate_has_its_error_and_its_share_of_the_growth(programs):
    report = leaks_view(programs, "mixed")
    print(report)
    found = re.search(
        r"\+([\d.]+) MiB of resident anonymous memory; live blocks explain ([\d.]+) MiB "
        r"± ([\d.]+) MiB .* and ([\d.]+) MiB is unexplained",
        report,
    )
    grown, explained, error, unexplained = map(float, found.groups())
    assert grown == pytest.approx(300 * 240_000 / MIB, rel=0.05)
    # An estimate from n samples of 512 KiB is off by the square root of n, 19 times in 20 by twice that.
    assert error == pytest.approx(2 * (2 * explained) ** 0.5 / 2, rel=0.1)
    assert unexplained == pytest.approx(grown - explained, abs=0.2)


def test_growth_outside_malloc_is_not_called_no_leaks(programs):
    report = leaks_view(programs, "mapped")
    assert "is unexplained" in report and "--resident" in report and "No leaks" not in report


def test_program_that_frees_everything_as_it_exits_has_no_leaks(programs):
    report = leaks_view(programs, "tidy")
    assert "32.0 MiB was freed just before the end" in report and "No leaks" in report


BURSTS = (
    STEPS
    + """
    start_steps env LD_PRELOAD=$preload $WORKLOADS/heap_bursts
    begin() {
        jfrprof start --name $1 --repository "$TMPDIR/$1" -p $pid --cpu off --alloc 4k --leaks
        recorder=$(pgrep -nx jfrprof)
    }
    fill() { for _ in {1..40}; do step; sleep 0.02; done; }
"""
)

burst = scenario(
    BURSTS
    + """
    echo 32 >/sys/module/jfrprof/parameters/ring_pages
    begin burst
    fill
    jfrprof dump burst -o before.jfr
    kill -STOP $recorder
    step
    kill -CONT $recorder
    jfrprof stop burst -o after.jfr
    module_stats
    """,
    on=["counting", "debug"],
)


def test_burst_that_overflows_the_rings_loses_no_earlier_block_and_no_free(burst):
    before, after = (collapsed(burst.path(f"{name}.jfr"), "leaks") for name in ["before", "after"])
    assert before["leak"] >= 20 * MIB and before["remember"] >= 200 * MIB
    assert burst.values()["frees_late"] > 0 and last_report(burst.recording("after.jfr")).incomplete
    assert after["leak"] == before["leak"] and not after["remember"] and not after["use_buffer"]


restarts = scenario(
    BURSTS
    + """
    begin again
    fill
    sleep 45
    kill -KILL $recorder
    wait_for test ! -e /proc/$recorder/fd/0
    jfrprof dump "$TMPDIR/again" -o killed.jfr
    begin again
    step
    # In the second of that burst, blocks of its size are thinned.
    sleep 2
    step
    jfrprof stop again -o restarted.jfr
    """,
    on="counting",
    timeout=200,
)


def test_killed_recorder_leaves_a_recent_report(restarts):
    recording = restarts.recording("killed.jfr")
    last_total = recording.events("jfrprof.LiveHeap")[-1]
    assert 0 <= last_total.startTime - last_report(recording).startTime <= 31e9
    assert collapsed(restarts.path("killed.jfr"), "leaks")["leak"] == 40 * MIB


def test_restarted_recorder_reports_only_what_is_known_to_be_live(restarts):
    functions = collapsed(restarts.path("restarted.jfr"), "leaks")
    assert functions["leak"] == MIB and not functions["remember"]
    assert "only since the recorder was restarted" in leaks_view(restarts, "restarted")
