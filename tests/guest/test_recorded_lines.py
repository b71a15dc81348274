"""The offsets that the recorder keeps, as lines and inlined functions in reports."""

import os
import re
import subprocess
from collections import Counter

from framework import BUILD, TOP, built, jfrprof, scenario
from framework.conda import from_conda_forge

SOURCES = TOP / "tests/workloads/lines"


def strip_ledger(directory):
    whole = built("tests/workloads/ledger")
    subprocess.run(["objcopy", "--only-keep-debug", whole, directory / "kept.debug"], check=True)
    subprocess.run(["strip", "-o", directory / "ledger", whole], check=True)


def build_with_newest_go(output, *flags):
    command = [from_conda_forge("go", "go", "bin/go"), "build", "-o", output, *flags]
    settings = {"CGO_ENABLED": "0", "GOCACHE": BUILD / "go-cache"}
    source, environment = SOURCES / "hot_call.go", {**os.environ, **settings}
    return subprocess.run([*command, source], check=True, env=environment, capture_output=True)


programs = scenario(
    """
    cp $INPUT/ledger /run/ledger
    status_of jfrprof record --cpu 1ms -o ledger.jfr -- /run/ledger 20 crash >status
    jfrprof record --cpu 1ms -o grades.jfr -- $WORKLOADS/grades 15
    """,
    prepare=strip_ledger,
)

go = scenario(
    "jfrprof record --cpu 1ms -o out.jfr -- $INPUT/hot_call 200",
    prepare=lambda directory: build_with_newest_go(directory / "hot_call"),
)


def report(*arguments):
    result = jfrprof("report", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def shares(*arguments):
    """Of the samples in main, the share that has each frame."""
    totals = Counter()
    for line in report(*arguments, "--format", "collapsed").splitlines():
        stack, _, count = line.rpartition(" ")
        if "main" in stack.partition("__libc_start_call_main")[2]:
            totals.update(dict.fromkeys({"", *stack.split(";")}, int(count)))
    return Counter({frame: count / totals[""] for frame, count in totals.items()})


def marked(word):
    line = (SOURCES / "ledger.cpp").read_text().partition(f"/* {word} */")[0].count("\n") + 1
    return f"ledger.cpp:{line}"


def test_a_stripped_program_shows_the_slow_one_of_two_inlined_calls(programs):
    recording, debug = programs.path("ledger.jfr"), programs.input / "kept.debug"
    assert re.search(r"No names +ledger, build id \w{40}: no file", report(recording))
    by_line = shares(recording, "--symbols", debug, "--by", "line")
    (slow,) = [frame for frame in by_line if frame.endswith(f"({marked('slow')})")]
    assert slow.startswith("settle") and by_line[slow] > 0.4
    assert shares(recording, "--symbols", debug)["listed_[i]"] > 0.4


def test_its_crash_has_lines(programs):
    text = report(programs.path("ledger.jfr"), "--symbols", programs.input / "kept.debug")
    frames = rf"post \({marked('fault')}\) \(ledger\), inlined\n +settle\S* \({marked('posting')}\)"
    assert programs.text("status") == "139\n" and re.search(frames, text), text


def test_rust_shows_what_was_inlined_into_main(programs):
    recording = programs.path("grades.jfr")
    assert shares(recording)["grades::grade_[i]"] > 0.4
    assert not shares(recording, "--no-inline")["grades::grade_[i]"]


def test_go_inlines_by_our_profile(go, tmp_path):
    report(go.path("out.jfr"), "-o", tmp_path / "cpu.pprof")
    inlined = b"inlining call to scramble"
    assert inlined not in build_with_newest_go(tmp_path / "plain", "-gcflags=-m").stderr
    guided = build_with_newest_go(tmp_path / "guided", "-gcflags=-m", f"-pgo={tmp_path}/cpu.pprof")
    assert inlined in guided.stderr
