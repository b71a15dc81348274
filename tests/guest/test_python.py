# SPDX-License-Identifier: GPL-2.0-or-later
"""Python frames: Debian's 3.11, and under `make test-python` each later version too."""

import json
import os
import re
import struct
import sys
from collections import Counter
from pathlib import Path

import pytest
from framework import jfrprof, scenario
from framework.conda import from_conda_forge

ALL = bool(os.environ.get("JFRPROF_ALL_PYTHONS"))
LATER = {
    "3.12": "python=3.12",
    "3.13": "python=3.13",
    "3.14": "python=3.14",
    "3.14t": "python-freethreading=3.14",
    "3.15": "python=3.15",
}
VERSIONS = ["3.11", *(LATER if ALL else [])]
POINTS = "generator coroutine sorted qsort recursion constructor latin wide thread fork".split()


def link_pythons(directory):
    (directory / "3.11").symlink_to("/usr/bin/python3.11")
    for version in VERSIONS[1:]:
        python = from_conda_forge(f"python-{version}", LATER[version], "bin/python3")
        (directory / version).symlink_to(python)


each = scenario(
    f"""
    scripts=$TOP/tests/workloads/python
    for v in {" ".join(VERSIONS)}; do
        python="$(realpath $INPUT/$v) -S"
        jfrprof record -o points-$v.jfr --stalls 20ms -- $python $scripts/known_points.py $v.json
        jfrprof record -o made-$v.jfr --cpu 1ms -- $python $scripts/throwaway.py
        jfrprof record -o slow-$v.jfr --cpu 2ms -- $python $scripts/slow_service.py 5
        jfrprof record -o gil-$v.jfr --stalls 20ms -- $python $scripts/gil.py
    done
    """,
    prepare=link_pythons,
    timeout=150 + 90 * len(VERSIONS),
)

debian = scenario(
    """
    spin='import time
    def brief(end):
        while time.process_time() < end: pass
    brief(time.process_time() + 0.2)'
    jfrprof record -o brief.jfr -- /usr/bin/python3 -Sc "$spin"
    jfrprof record -o off.jfr --no-python -- /usr/bin/python3 -Sc "$spin"
    jfrprof record -o contained.jfr -- unshare --pid --mount --fork /usr/bin/python3 -Sc "$spin"

    echo 8000000 | jfrprof record -o deep.jfr --cpu 1ms -- \\
        /usr/bin/python3 -S $TOP/tests/workloads/python/chain.py 480

    /usr/bin/python3 -Sc 'import time
    def stuck(): open("ready", "w"); time.sleep(60)
    def busy():
        while True: sum(range(1000))
    import _thread; _thread.start_new_thread(busy, ()); stuck()' &
    wait_for test -e ready
    jfrprof record -o attached.jfr --stalls 20ms --duration 2s -p $!
    kill $!
    """
)


def write_future_python(directory):
    """Debian's, with another number wherever it holds its own, as in Py_Version."""
    now, future = (struct.pack("<Q", number) for number in (sys.hexversion, 0x036300F0))
    path = directory / "future"
    path.write_bytes(Path("/usr/bin/python3.11").read_bytes().replace(now, future))
    path.chmod(0o755)


elsewhere = scenario(
    """
    warm='import time
    def warm(end):
        while time.process_time() < end: pass
    warm(time.process_time() + 0.5)'
    jfrprof record -o embedded.jfr -- $WORKLOADS/embedder -Sc "$warm"
    PYTHONHOME=/usr jfrprof record -o future.jfr -- $INPUT/future -Sc "$warm" 2>future.txt
    ! jfrprof record -o crash.jfr --alloc 64k -- /usr/bin/python3 -Sc "$warm
    def hoard(): return [bytes(100000) for _ in range(200)]
    def crash(): import faulthandler; faulthandler._read_null()
    hoard(); crash()"
    """,
    prepare=write_future_python,
)


def report(*arguments):
    result = jfrprof("report", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def stacks(path, *options):
    rows = (
        line.rsplit(" ", 1) for line in report("--format=collapsed", *options, path).splitlines()
    )
    return [(stack.split(";"), int(weight)) for stack, weight in rows]


def share(path, *names):
    """Of the samples, those whose stacks have these frames one after the other."""
    rows = stacks(path)
    wanted = ";" + ";".join(names) + ";"
    return sum(n for s, n in rows if wanted in f";{';'.join(s)};") / sum(n for _, n in rows)


@pytest.mark.parametrize("version", VERSIONS)
def test_frames_equal_the_traceback(each, version):
    recorded = []
    for stack, _ in stacks(
        each.path(f"points-{version}.jfr"), "--view=stalls", "--by=line", "--idle"
    ):
        found = (
            re.fullmatch(r"(?:.*\.)?([^.]+) \((.+\.py)(?::(\d+))?\)", frame) for frame in stack
        )
        recorded.append([[match[1], match[2], int(match[3] or 0)] for match in found if match])
    expected = json.loads(each.text(f"{version}.json"))
    assert sorted(expected) == sorted(POINTS)
    for point, frames in expected.items():
        # Without the GIL, each further thread runs a copy of the code, which has no lines.
        known = not (version.endswith("t") and point == "thread")
        wanted = [[name, os.path.basename(path), line * known] for name, path, line in frames]
        assert wanted in recorded, point


@pytest.mark.parametrize("version", VERSIONS)
def test_c_stands_between_the_python_that_calls_it_and_that_it_calls(each, version):
    rows = stacks(each.path(f"points-{version}.jfr"), "--view=stalls", "--idle")
    order = r"__libc_start.*;main \(known_points.py\);.*qsort.*;compare \(known_points.py\);.*sleep"
    assert any(re.search(order, ";".join(stack)) for stack, _ in rows)
    assert any(
        re.search(r"main \(known_points.py\);[^;]*sorted.*<lambda>", ";".join(s)) for s, _ in rows
    )
    assert any("Thing.größe (known_points.py)" in stack for stack, _ in rows)


@pytest.mark.parametrize("version", VERSIONS)
def test_functions_that_are_thrown_away_keep_their_own_names(each, version):
    named = set()
    for stack, _ in stacks(each.path(f"made-{version}.jfr")):
        if found := re.search(r"by_(\d) \(<string>\);made_(\d+)[ .]", ";".join(stack)):
            assert found[2].endswith(found[1])
            named.add(found[2])
    assert len(named) > 800


@pytest.mark.parametrize("version", VERSIONS)
def test_slow_service_shows_its_hot_path(each, version):
    path = each.path(f"slow-{version}.jfr")
    callees = Counter()
    for stack, weight in stacks(path):
        if "handle (slow_service.py)" in stack[:-1]:
            callees[stack[stack.index("handle (slow_service.py)") + 1]] += weight
    assert callees.most_common(1)[0][0] == "dedupe (slow_service.py)"
    assert share(path, "unknown Python frame") < 0.01


@pytest.mark.parametrize("version", [v for v in VERSIONS if not v.endswith("t")])
def test_explain_names_the_holder_of_the_gil(each, version):
    result = jfrprof("explain", "--thread=victim", each.path(f"gil-{version}.jfr"))
    assert re.search(r"victim.* waited \d\d\d.* ms for Python's GIL.*hog", result.stdout), result


@pytest.mark.parametrize("name", ["brief", "contained"])
def test_a_short_script_gets_its_names(debian, name):
    rows = stacks(debian.path(f"{name}.jfr"))
    assert sum(n for stack, n in rows if "brief (<string>)" in stack) >= 10  # of 20


def test_hundreds_of_new_functions_in_one_stack_soon_have_their_names(debian):
    levels = [f"level_{n} (<string>)" for n in range(478, 0, -1)]
    assert share(debian.path("deep.jfr"), *levels, "level_0 (chain.py)") > 0.4


def test_no_python_leaves_the_native_stacks(debian):
    assert share(debian.path("off.jfr"), "brief (<string>)") == 0
    assert share(debian.path("off.jfr"), "_PyEval_EvalFrameDefault") > 0


def test_a_thread_that_never_runs_shows_its_line(debian):
    rows = stacks(debian.path("attached.jfr"), "--view=stalls", "--by=line", "--idle")
    assert any("stuck (<string>:2)" in stack for stack, _ in rows)
    assert share(debian.path("attached.jfr"), "busy (<string>)") > 0.5


def test_libpython_in_another_program_has_its_frames(elsewhere):
    rows = stacks(elsewhere.path("embedded.jfr"))
    assert sum(n for s, n in rows if "main" in s and "warm (<string>)" in s) >= 25  # of 50


def test_an_unknown_version_is_named_and_keeps_its_native_stacks(elsewhere):
    assert "3.99" in elsewhere.text("future.txt")
    assert share(elsewhere.path("future.jfr"), "warm (<string>)") == 0
    assert share(elsewhere.path("future.jfr"), "_PyEval_EvalFrameDefault") > 0.3


def test_allocations_and_crashes_have_python_frames(elsewhere):
    rows = stacks(elsewhere.path("crash.jfr"), "--view=alloc")
    assert sum(n for stack, n in rows if "hoard (<string>)" in stack) > 15e6
    assert "crash (<string>:6)" in report("--view=incidents", elsewhere.path("crash.jfr"))


if ALL:
    beside_py_spy = scenario(
        """
        jfrprof record --cpu 2ms -o out.jfr -- \\
            $INPUT/py-spy record --nonblocking --rate 400 --format raw --function -o spied -- \\
            /usr/bin/python3 -S $TOP/tests/workloads/python/shares.py 60 || test -s spied
        """,
        timeout=300,
        prepare=lambda directory: (directory / "py-spy").symlink_to(
            from_conda_forge("py-spy", "py-spy", "bin/py-spy")
        ),
    )

    def test_shares_agree_with_py_spy(beside_py_spy):
        def shares(rows):
            names = "parse", "search", "count"
            sums = [sum(n for stack, n in rows if f";{name} (" in stack) for name in names]
            return [100 * part / sum(sums) for part in sums]

        ours = shares([(";".join(s), n) for s, n in stacks(beside_py_spy.path("out.jfr"))])
        lines = (line.rsplit(" ", 1) for line in beside_py_spy.text("spied").splitlines())
        theirs = shares([(stack, int(n)) for stack, n in lines])
        print(ours, theirs)
        assert ours == pytest.approx(theirs, abs=3)
