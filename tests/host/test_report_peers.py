"""`jfrprof report` against what we did not write: the JDK's files and views, and Go's pprof."""

import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from framework import jfr, newer_jdk, read_recording
from scripted import EPOCH, MS, SECOND, Script, collapsed, report, rows, shop

UTF8 = {**os.environ, "LC_ALL": "C.UTF-8"}


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return shop().write(tmp_path_factory.mktemp("shop") / "shop.jfr")


@pytest.fixture(scope="module")
def record_java(tmp_path_factory):
    directory = tmp_path_factory.mktemp("java")
    source = Path(__file__).with_name("JavaWorkload.java")
    subprocess.run(["javac", "--release", "17", "-d", directory, source], env=UTF8, check=True)

    def record(java, name, settings=""):
        option = f"-XX:StartFlightRecording=filename={name},settings=profile{settings}"
        command = [java, option, "JavaWorkload", "500"]
        subprocess.run(command, cwd=directory, env=UTF8, check=True, capture_output=True)
        return directory / name

    return record


@pytest.fixture(scope="module")
def from_jdk(record_java):
    return record_java("java", "installed.jfr")


def java_stack(event):
    frames = reversed(event.stackTrace.frames if event.stackTrace else [])
    names = [f"{frame.method.type.name}.{frame.method.name}".replace("/", ".") for frame in frames]
    return ";".join(names) or "[no stack]"


def without_overloads(stacks):
    merged = Counter()
    for stack, value in stacks.items():
        merged[re.sub(r"\(.*?\)", "", stack)] += value
    return merged


def by_stack(events, value):
    totals = Counter()
    for event in events:
        totals[java_stack(event)] += value(event)
    return +totals


def pprof(tmp_path, recording, report_options, *pprof_options):
    report(recording, "-o", tmp_path / "out.pprof", *report_options)
    command = ["go", "tool", "pprof", *pprof_options, tmp_path / "out.pprof"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def pprof_flat(*arguments):
    table = pprof(*arguments, "-top", "-nodefraction=0").partition("cum%\n")[2]
    cells = [line.split(maxsplit=5) for line in table.splitlines()]
    return {row[5]: int(row[0].rstrip("Bns")) for row in cells if row[0] != "0"}


def test_jdk_file_gives_the_jdks_own_stacks_and_counts(from_jdk):
    events = read_recording(from_jdk).events
    cpu = without_overloads(collapsed(from_jdk))
    assert cpu == by_stack(events("jdk.ExecutionSample"), lambda event: 1)
    assert any(stack.startswith("JavaWorkload.main;") for stack in cpu)
    allocations = by_stack(events("jdk.ObjectAllocationSample"), lambda event: event.weight)
    assert without_overloads(collapsed(from_jdk, "--view", "alloc")) == allocations != {}


def test_jdk_file_has_period_threads_classes_and_waits(from_jdk):
    text = report(from_jdk, "--thread", "main*", "--top", "all")
    assert re.search(r"CPU time: \d+ samples? of 10.0 ms", text)
    assert "byte[]: " in text and "jdk.ThreadSleep: " in text
    pid = read_recording(from_jdk).events("jdk.JVMInformation")[0].pid
    assert collapsed(from_jdk, "--pid", pid) == collapsed(from_jdk)


def test_jdk_25_file_is_weighed_by_its_cpu_time_samples(record_java):
    path = record_java(newer_jdk() / "java", "25.jfr", ",jdk.CPUTimeSample#enabled=true")
    samples = read_recording(path).events("jdk.CPUTimeSample")
    expected = by_stack(samples, lambda event: round(event.samplingPeriod / (10 * MS)))
    assert without_overloads(collapsed(path)) == expected != {}


def test_our_file_and_a_jdks_are_reported_as_one(ours, from_jdk, tmp_path):
    (tmp_path / "both.jfr").write_bytes(from_jdk.read_bytes() + ours.read_bytes())
    assert collapsed(tmp_path / "both.jfr") == collapsed(ours) + collapsed(from_jdk)


@pytest.mark.parametrize("source", ["ours", "from_jdk"])
def test_pprof_shows_the_leaders_that_the_jdk_reads(source, request, tmp_path):
    path = request.getfixturevalue(source)
    samples = read_recording(path).samples
    leaves = [
        java_stack(each).split(";")[-1] if source == "from_jdk" else each.functions[0]
        for each in samples
    ]
    flat = pprof_flat(tmp_path, path, [], "-sample_index=samples")
    assert without_overloads(flat) == Counter(leaves)


@pytest.mark.parametrize(
    "view, unit, expected",
    [
        ("alloc", "B", {"load": 30 << 20, "serve": 10 << 20}),
        ("leaks", "B", {"load": 8 << 20, "cache": 4 << 20}),
        ("latency", "ns", {"serve": 505 * MS}),
        ("stalls", "ns", {"schedule": 2 * SECOND}),
    ],
)
def test_pprof_has_each_views_weights(ours, tmp_path, view, unit, expected):
    assert pprof_flat(tmp_path, ours, ["--view", view], f"-unit={unit}") == expected


def test_pprof_has_mappings_build_ids_labels_and_quality(ours, tmp_path):
    raw = pprof(tmp_path, ours, [], "-raw")
    assert re.search(r"Mappings\n1: \S+ /opt/shop/bin/app c0ffee01 ", raw)
    assert "/usr/lib/libc.so.6 c0ffee02" in raw and "Comment: Stacks: 99.0% complete" in raw
    for label in "thread=worker-1", "tid=101":
        flat = pprof_flat(tmp_path, ours, [], "-sample_index=samples", f"-tagfocus={label}")
        assert flat == {"sort": 100, "parse": 50, "memcpy": 5}


def test_pprof_follows_gos_conventions(ours, tmp_path):
    mappings = pprof(tmp_path, ours, [], "-raw").partition("Mappings\n")[2]
    assert re.findall(r"^(\d+): ", mappings, re.M) == ["1", "2", "3"]
    for view in "alloc", "leaks":
        raw = pprof(tmp_path, ours, ["--view", view], "-raw")
        assert "PeriodType: space bytes\nPeriod: 524288\n" in raw
    assert "latency/nanoseconds" in pprof(tmp_path, ours, ["--view", "latency"], "-raw")
    assert "only the sampled ones count" in pprof(tmp_path, ours, ["--view", "alloc"], "-comments")


def test_pprof_estimates_the_objects_from_their_sizes(tmp_path):
    script = Script()
    for time, (leaf, size) in enumerate([("small", 64), ("small", 128), ("large", 4 << 20)], 1):
        script.event("jfrprof.AllocationSize", time, size=size)
        weight = max(size, 512 << 10)
        script.on_thread("jdk.ObjectAllocationSample", time, f"main;{leaf}", weight=weight)
    path = script.write(tmp_path / "sized.jfr")
    flat = pprof_flat(tmp_path, path, ["--view", "alloc"], "-alloc_objects")
    assert flat == {"small": 8192 + 4096, "large": 1}


def test_pprof_of_a_diff_holds_the_change(ours, tmp_path):
    after = shop(epoch=EPOCH + 60)
    after.samples(40, 9 * SECOND, "main;extra")
    after = after.write(tmp_path / "after.jfr")
    assert pprof_flat(tmp_path, after, ["--diff", ours], "-sample_index=samples") == {"extra": 40}


def test_pprof_keeps_odd_names(tmp_path):
    name = "std::map<int, long>::operator[] </script>"
    script = Script()
    script.samples(3, 0, ("main", name))
    path = script.write(tmp_path / "odd.jfr")
    assert pprof_flat(tmp_path, path, [], "-sample_index=samples") == {name: 3}


def viewed_methods(view, path):
    table = jfr("view", "--width", "100", view, path, newer=True)
    return {name: int(count) for name, count in re.findall(r"\.(\w+)\(\) +(\d+) ", table)}


def leaves_of(path):
    leaves = Counter()
    for stack, count in collapsed(path).items():
        leaves[stack.split(";")[-1].removesuffix("_[k]")] += count
    return leaves


def test_jfr_view_has_the_same_hot_methods(ours):
    assert viewed_methods("hot-methods", ours) == leaves_of(ours)


def test_jfr_view_has_the_same_cpu_time_hot_methods(tmp_path):
    script = Script("jdk.CPUTimeSample#enabled=true")
    for i, leaf in enumerate(["hot", "hot", "hot", "warm"]):
        script.on_thread("jdk.CPUTimeSample", i * SECOND, f"main;{leaf}", samplingPeriod=10 * MS)
    path = script.write(tmp_path / "cpu-time.jfr")
    assert viewed_methods("cpu-time-hot-methods", path) == leaves_of(path) == {"hot": 3, "warm": 1}


@pytest.fixture(scope="module")
def like_async_profiler(tmp_path_factory):
    path = tmp_path_factory.mktemp("async") / "out.jfr"
    subprocess.run(["java", Path(__file__).with_name("AsyncWorkload.java"), path], check=True)
    return path


def test_wall_samples_are_shown_and_are_no_cpu_time(like_async_profiler):
    text = rows(report(like_async_profiler))
    assert {"350 ms 87.5% sleeping", "50.0 ms 12.5% running"} <= set(text)
    assert any("this recording sampled wall time" in line for line in text)


def test_allocation_buffers_and_mallocs_are_allocations(like_async_profiler):
    events = read_recording(like_async_profiler).events
    expected = 4096 + sum(event.tlabSize for event in events("jdk.ObjectAllocationInNewTLAB"))
    expected += sum(event.allocationSize for event in events("jdk.ObjectAllocationOutsideTLAB"))
    stacks = collapsed(like_async_profiler, "--view=alloc")
    assert stacks.total() == expected
    leaves = {stack.rpartition(";")[2] for stack in stacks}
    assert {"AsyncWorkload.allocate(int)", "AsyncWorkload.allocate(long)"} <= leaves


def test_types_that_are_not_read_are_named(like_async_profiler):
    text = rows(report(like_async_profiler))
    assert "Not read shop.Order (1 event), shop.Stock (1 event)" in text
