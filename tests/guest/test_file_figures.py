"""What `record` says of its file is what the file holds, however the recording ends."""

import re

from framework import jfrprof, scenario
from stack_checks import share_complete

endings = scenario(
    r"""
    $WORKLOADS/cpu_until_file end &
    target=$!
    module_stats >before
    prlimit --fsize=65536 jfrprof record -o small.jfr --cpu 1ms -p $target 2>small.log &
    wait_for grep -qs 'File too large' small.log
    kill $!
    wait $! || true
    module_stats >after

    jfrprof record -o killed.jfr -p $target &
    wait_for grep -qs descend killed.jfr
    jfrprof report killed.jfr >growing.txt
    kill -9 $!
    wait $! || true

    year=$((365 * 86400))
    says() { jfrprof report clock.jfr | grep -q "$1"; }
    jfrprof record -o clock.jfr -p $target &
    wait_for grep -qs descend clock.jfr
    date -s "@$(($(date +%s) + year))" >/dev/null
    wait_for says 'in all, up to'
    date -s "@$(($(date +%s) - year))" >/dev/null
    wait_for says 'was set back'
    sleep 0.5
    kill $!
    wait $!
    echo now "$(date +%s)"
    touch end

    jfrprof record -o cut.jfr --cpu 2ms --stalls 1ms -- $WORKLOADS/frames 120 alloca no_rule 2>cut.log
    """
)


def closing_line(result, name):
    line = r"(\d+) samples, ([\d.]+)% of stacks complete, (\d+) lost.* \(([\d.]+) s\)$"
    return [float(figure) for figure in re.search(line, result.text(name)).groups()]


def test_samples_that_did_not_fit_in_the_file_are_lost_in_both(endings):
    samples, _share, lost, seconds = closing_line(endings, "small.log")
    recording = endings.recording("small.jfr")
    unwritten = sum(
        event["count"]
        for event in recording.events("jfrprof.EventsLost")
        if event.event == "jdk.ExecutionSample"
    )
    assert "File too large" in endings.text("small.log") and unwritten
    assert (samples, lost) == (len(recording.samples), recording.lost_samples + unwritten)
    assert (
        samples + lost == endings.values("after")["periods"] - endings.values("before")["periods"]
    )
    reported = re.search(r"for ([\d.]+) s", jfrprof("report", recording.path).stdout)[1]
    assert abs(float(reported) - seconds) < 0.06


def test_a_killed_recorders_file_opens_and_says_so(endings):
    assert "still being recorded" in endings.text("growing.txt")
    assert "died" not in endings.text("growing.txt")
    assert endings.recording("killed.jfr").events("jfrprof.RecordingInfo")
    assert "the recorder died" in jfrprof("report", endings.path("killed.jfr")).stdout


def test_times_are_right_again_once_the_clock_is(endings):
    ages = [
        endings.values()["now"] - s.startTime / 1e9 for s in endings.recording("clock.jfr").samples
    ]
    assert -1 < ages[-1] < 30 and min(ages) < -364 * 86400


def test_record_report_and_the_tests_give_one_share_of_complete_stacks(endings):
    share = closing_line(endings, "cut.log")[1]
    reported = re.findall(r"([\d.]+)% complete", jfrprof("report", endings.path("cut.jfr")).stdout)
    assert 0 < share == float(reported[-1]) < 100
    assert 0 <= 100 * share_complete(endings.recording("cut.jfr").walked) - share + 1e-9 < 0.1
