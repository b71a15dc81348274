"""What the views of leaks and of resident pages make of a recording's reports."""

import pytest
from framework import jfrprof
from framework.page import unpacked
from scripted import EPOCH, HELPER, MAIN, MIB, SECOND, Script, collapsed, report, rows

ON = "jfrprof.LiveAllocation#enabled=true", "jfrprof.ResidentPages#enabled=true"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "test.jfr"


def process(script, time, now, at_start=0, thread=MAIN, ending=""):
    sizes = {"anonymous": now, "anonymousAtStart": at_start, "seenTime": time}
    script.event(
        "jfrprof.ProcessMemory", time, pid=thread[2], name=thread[3], ending=ending, **sizes
    )


def pages(script, time, stack, mib, touched, kind="anonymous", error=0, ending="", thread=MAIN):
    figures = {"weight": mib * MIB, "samples": mib, "standardError": error, "touchTime": touched}
    script.on_thread(
        "jfrprof.ResidentPages", time, stack, thread, kind=kind, ending=ending, **figures
    )


def end_report(script, time, periodic=False):
    script.event("jfrprof.ResidentMemory", time, report=True, periodic=periodic)


def two_processes():
    script, time = Script(*ON), 9 * SECOND
    process(script, time, 140 * MIB, 100 * MIB)
    process(script, time, 7 * MIB, thread=HELPER)
    pages(script, time, "main;fill", 10, SECOND, error=3 * MIB)
    pages(script, time, "main;fill", 20, 8 * SECOND, error=4 * MIB)
    pages(script, time, "main;fill", 5, SECOND, kind="file")
    pages(script, time, "main;help", 7, SECOND, thread=HELPER)
    end_report(script, time)
    return script


def test_view_has_error_age_growth_and_what_is_unexplained(path):
    text = report(two_processes().write(path), "--view=resident", "--pid=100")
    assert "30.0 MiB 85.7% 10.0 MiB 30 8.00 s +20.0 MiB anonymous: fill (app)" in rows(text)
    assert "5.00 MiB 14.3% 0 B 5 8.00 s 0 B file: fill (app)" in rows(text)
    assert "+40.0 MiB of resident anonymous memory" in text
    assert "explain 30.0 MiB ± 10.0 MiB (75.0%), and 10.0 MiB is unexplained" in text


def test_collapsed_keeps_file_pages_apart(path):
    assert collapsed(two_processes().write(path), "--view=resident") == {
        "main;fill": 30 * MIB,
        "main;fill;[file]": 5 * MIB,
        "main;help": 7 * MIB,
    }


def test_part_of_the_time_is_not_held_against_all_of_the_growth(path):
    text = report(two_processes().write(path), "--view=resident", "--from=5s")
    assert "20.0 MiB" in text and "unexplained" not in text


def test_cache_that_only_turns_over_shows_no_growth(path):
    script = Script(*ON)
    for second, size in [(1, 2), (5, 16), (8, 30)]:
        pages(script, second * SECOND, "cache", size, second * SECOND)
        end_report(script, second * SECOND, periodic=True)
    pages(script, 9 * SECOND, "cache", 16, 8 * SECOND)
    end_report(script, 9 * SECOND)
    assert "growth 0 B over the last 4.00 s\n" in report(script.write(path), "--view=resident")


def test_victim_is_apart_from_its_successor_and_keeps_its_growth(path):
    script, successor = Script(*ON), (300, "main", 300, "app")
    pages(script, 5 * SECOND, "fill", 40, SECOND)
    end_report(script, 5 * SECOND, periodic=True)
    process(script, 9 * SECOND, 64 * MIB, ending="out of memory")
    pages(script, 9 * SECOND, "fill", 64, SECOND, ending="out of memory")
    pages(script, 9 * SECOND, "fill", 2, 8 * SECOND, thread=successor)
    end_report(script, 9 * SECOND)
    lines = rows(report(script.write(path), "--view=resident"))
    assert "64.0 MiB 97.0% 64 8.00 s +24.0 MiB anonymous, before the OOM kill: fill (app)" in lines
    assert "2.00 MiB 3.0% 2 1.00 s +2.00 MiB anonymous: fill (app)" in lines


def test_later_recording_of_the_same_process_outdates_an_earlier_one(tmp_path):
    def recording(name, epoch, *threads):
        script = Script(*ON, epoch=epoch)
        script.event("jfrprof.RecordingInfo", 0, host="till")
        script.event("jdk.ActiveRecording", 0, id=1, recordingStart=0)
        for thread in threads:
            process(script, SECOND, MIB, thread=thread)
            pages(script, SECOND, f"{name};{thread[3]}", 1, 0, thread=thread)
        end_report(script, SECOND)
        return script.write(tmp_path / name)

    files = [recording("early", EPOCH, MAIN, HELPER), recording("late", EPOCH + 60, MAIN)]
    for order in files, files[::-1]:
        assert set(collapsed(*order, "--view=resident")) == {"early;helper", "late;app"}


@pytest.mark.parametrize("grown, verdict", [(MIB, "No leaks"), (30 * MIB, "Unexplained")])
def test_no_leaks_is_said_only_of_a_process_that_did_not_grow(path, grown, verdict):
    script = Script(*ON)
    process(script, 9 * SECOND, grown)
    script.leak_report(9 * SECOND)
    assert report(script.write(path), "--view=leaks").splitlines()[-1].startswith(verdict)


@pytest.mark.parametrize("form", ["text", "collapsed", "html"])
def test_unseen_frees_alone_are_not_no_leaks(path, form):
    script = Script(*ON)
    script.on_thread("jfrprof.UnseenFree", 9 * SECOND, "main;make", count=7)
    script.leak_report(9 * SECOND)
    result = jfrprof("report", script.write(path), "--view=leaks", f"--format={form}")
    output = unpacked(result.stdout) + result.stderr
    assert "unknown for make" in output and "No leaks" not in output


def test_allocation_samples_give_the_error_of_their_number(path):
    script = Script("jdk.ObjectAllocationSample#throttle=off")
    for _ in range(100):
        script.on_thread("jdk.ObjectAllocationSample", SECOND, "small", weight=512 << 10)
    script.on_thread("jdk.ObjectAllocationSample", SECOND, "large", weight=50 * MIB)
    lines = rows(report(script.write(path), "--view=alloc"))
    assert any(line.startswith("50.0 MiB 50.0% 10.0 MiB 100 ") for line in lines)
    assert any(line.startswith("50.0 MiB 50.0% 0 B 1 ") for line in lines)


def test_sample_that_may_stand_for_merged_ones_is_not_taken_as_exact(path):
    script = Script("jdk.ObjectAllocationSample#throttle=5/s")
    script.on_thread("jdk.ObjectAllocationSample", SECOND, "large", weight=50 * MIB)
    assert "50.0 MiB ± 100 MiB" in report(script.write(path), "--view=alloc")


@pytest.mark.parametrize("value", ["1k", "0", "2T", "often"])
def test_interval_that_is_no_size_of_pages_is_refused(value):
    result = jfrprof("record", "--resident", value, "-o", "/dev/null", "--", "true")
    assert result.returncode == 2 and "--resident" in result.stderr and value in result.stderr
