"""Who first touched the memory that is still resident, against the kernel's own account of it."""

import os
import re
from collections import Counter

import pytest
from framework import TOP, jfrprof, scenario
from memory_checks import MIB, STEPS, collapsed, last_report, reported
from mock_device import output_of

PAGES = "jfrprof.ResidentPages"
WORKLOADS = TOP / "tests/workloads/heap"


def bytes_by_function(recording, kind="anonymous"):
    totals = Counter()
    for pages in reported(recording, PAGES):
        if pages.kind == kind:
            totals.update(dict.fromkeys([*pages.functions, "all"], pages.weight))
    return totals


# `measure NAME INTERVAL STEP...` attaches to a new process, and prints how much it grew.
MEASURE = (
    STEPS
    + """
    huge_pages=/sys/kernel/mm/transparent_hugepage
    trap '[ ! -d $huge_pages ] || echo always >$huge_pages/enabled' EXIT
    measure() {
        local name=$1 interval=$2 before each
        shift 2
        start_steps ${program:-$WORKLOADS/resident_steps}
        before=$answer
        jfrprof start --name $name --repository "$TMPDIR/$name" -p $pid --cpu off --resident $interval
        for each; do step $each; done
        jfrprof stop $name -o $name.jfr
        echo "$name $((answer - before))"
        [ ! -d $huge_pages ] ||
            echo "${name}_huge $(awk '/^AnonHuge/ { print $2 * 1024 }' /proc/$pid/smaps_rollup)"
        kill $pid
    }
"""
)

accuracy = scenario(
    MEASURE
    + """
    for huge in never always; do
        echo $huge >$huge_pages/enabled
        measure mixed_$huge 1M "mixed 300"
        measure read_$huge 1M "fill_by_read 64"
        measure gone_$huge 1M "keep_mapping 32" "touch_and_give_back 48" "touch_and_unmap 48" \\
            "only_read_zeros 48"
    done
    echo never >$huge_pages/enabled
    measure sparse 1M "keep_mapping 32" "touch_sparsely 256"
    measure unexplained 1M "keep_mapping 16" "populate 48"
    trap 'echo always >$huge_pages/enabled; echo never >$huge_pages/hugepages-64kB/enabled' EXIT
    echo always >$huge_pages/hugepages-64kB/enabled
    measure folios 1M "keep_mapping 32"
    echo folios_made $(<$huge_pages/hugepages-64kB/stats/anon_fault_alloc)
    """,
    on="counting",
)


@pytest.mark.parametrize("huge", ["never", "always"])
@pytest.mark.parametrize("name", ["mixed", "read", "gone"])
def test_estimate_is_within_a_tenth_of_the_kernels_figure(accuracy, name, huge):
    name = f"{name}_{huge}"
    estimate, truth = bytes_by_function(accuracy.recording(f"{name}.jfr")), accuracy.values()[name]
    print(f"{name}: {estimate['all'] / MIB:.1f} MiB of {truth / MIB:.1f}")
    assert truth >= 32 * MIB and estimate["all"] == pytest.approx(truth, rel=0.1)
    if not name.startswith("mixed"):
        assert (accuracy.values()[f"{name}_huge"] > truth / 2) == (huge == "always")


@pytest.mark.parametrize("huge", ["never", "always"])
def test_each_growth_has_its_stack_and_what_is_gone_has_none(accuracy, huge):
    mixed, read, gone = (
        bytes_by_function(accuracy.recording(f"{name}_{huge}.jfr"))
        for name in ["mixed", "read", "gone"]
    )
    assert mixed["keep_small_mapping"] == pytest.approx(300 * 200_000, rel=0.1)
    assert read["fill_by_read"] == pytest.approx(64 * MIB, abs=2 * MIB)
    assert read["ksys_pread64"] + read["__x64_sys_pread64"] > 60 * MIB
    assert gone["keep_mapping"] == pytest.approx(32 * MIB, abs=2 * MIB)
    assert gone["touch_and_give_back"] == gone["touch_and_unmap"] == gone["only_read_zeros"] == 0


def test_fault_that_could_have_brought_a_huge_page_counts_only_if_it_did(accuracy):
    estimate = bytes_by_function(accuracy.recording("sparse.jfr"))
    assert estimate["touch_sparsely"] <= 4 * MIB < 30 * MIB <= estimate["keep_mapping"]


def test_pages_of_middle_sizes_count_in_full(accuracy):
    assert accuracy.values()["folios_made"] > 400
    estimate = bytes_by_function(accuracy.recording("folios.jfr"))
    assert estimate["keep_mapping"] == pytest.approx(32 * MIB, abs=2 * MIB)


def test_growth_that_took_no_fault_is_called_unexplained_and_nothing_a_leak(accuracy):
    report = jfrprof("report", accuracy.path("unexplained.jfr"), "--view", "resident").stdout
    unexplained = re.search(r"anonymous memory; .* and ([\d.]+) MiB is unexplained", report)
    assert float(unexplained[1]) == pytest.approx(48, abs=2)
    assert "keep_mapping" in report and "leak" not in report.lower()


kinds = scenario(
    MEASURE
    + """
    export MAPPED_FILE=/usr/bin/python3
    measure kinds 64k "touch_and_give_back 8" "touch_again 4" "keep_shared 6" "read_file 6" \\
        "touch_again 2" "keep_beside_churn 8"
    """,
    on=["6.1", "6.12", "debug"],
)


def test_kinds_are_apart_and_a_page_belongs_to_its_latest_first_touch(kinds):
    anonymous, file, shared = (
        bytes_by_function(kinds.recording("kinds.jfr"), kind)
        for kind in ["anonymous", "file", "shared"]
    )
    # A huge page can bring more than was touched.
    assert 5.8 * MIB <= anonymous["touch_again"] <= 8.2 * MIB
    assert anonymous["touch_and_give_back"] == anonymous["touch_and_unmap"] == 0
    assert anonymous["keep_beside_churn"] == pytest.approx(8 * MIB, rel=0.1)
    assert file["read_file"] == pytest.approx(4 * MIB, rel=0.1)
    assert shared["keep_shared"] == pytest.approx(6 * MIB, rel=0.1)
    assert not last_report(kinds.recording("kinds.jfr"), "jfrprof.ResidentMemory").incomplete
    lines = collapsed(kinds.path("kinds.jfr"), "resident")
    assert (lines["[file]"], lines["[shared]"]) == (file["all"], shared["all"])


def build_programs(directory):
    source = WORKLOADS / "resident_steps.c"
    output_of("gcc", "-O2", source, "-l:libjemalloc_pic.a", "-lm", "-o", directory / "jemalloc")
    environment = {**os.environ, "CGO_ENABLED": "0"}
    output_of("go", "build", "-o", directory / "go", WORKLOADS / "growing.go", env=environment)


unprepared = scenario(
    MEASURE
    + """
    program=$INPUT/jemalloc measure jemalloc 1M "keep_blocks 48"
    program=$INPUT/go measure go 1M grow
    jfrprof record -o command.jfr --settings profile -- \\
        $WORKLOADS/resident_steps touch_and_unmap 32 rest 1000 keep_mapping 48 >/dev/null
    """,
    prepare=build_programs,
)


@pytest.mark.parametrize("name, site", [("jemalloc", "keep_blocks"), ("go", "main.remember")])
def test_growing_stack_of_a_program_with_its_own_allocator(unprepared, name, site):
    functions = collapsed(unprepared.path(f"{name}.jfr"), "resident")
    assert functions[site] >= 40 * MIB
    assert functions["main.main" if name == "go" else "main"] >= functions[site]


def test_command_is_shown_as_it_was_before_it_exited(unprepared):
    estimate = bytes_by_function(unprepared.recording("command.jfr"))
    assert estimate["keep_mapping"] >= 42 * MIB and not estimate["touch_and_unmap"]
    report = jfrprof("report", unprepared.path("command.jfr"), "--view", "resident").stdout
    assert "anonymous, before exit" in report


killed = scenario(
    STEPS
    + """
    group=/sys/fs/cgroup/resident$$
    echo +memory >/sys/fs/cgroup/cgroup.subtree_control
    mkdir $group
    echo 64M >$group/memory.max
    start_steps bash -c "echo 0 >$group/cgroup.procs; exec $WORKLOADS/resident_steps"
    jfrprof start --name oom --repository "$TMPDIR/oom" --cgroup $group --dump-on oom --dump-dir dumps
    step touch_and_unmap 24
    step rest 1000
    echo keep_blocks 1000 >&5
    wait $pid || echo "status $?"
    wait_for compgen -G "dumps/*.jfr" >/dev/null
    jfrprof stop oom
    mv dumps/*.jfr oom.jfr
    rmdir $group
    """,
    on=["6.1", "6.12"],
)


def test_dump_of_an_oom_kill_has_the_growing_stack(killed):
    assert killed.values()["status"] == 137
    functions = collapsed(killed.path("oom.jfr"), "resident")
    assert 52 * MIB <= functions["keep_blocks"] <= 66 * MIB
    assert not functions["touch_and_unmap"]
    report = jfrprof("report", killed.path("oom.jfr"), "--view", "resident").stdout
    assert "anonymous, before the OOM kill" in report
