"""Real programs' allocations, against heaptrack, which counts every call."""

import re
import shlex

import pytest
from framework import scenario
from mock_device import output_of

PROGRAMS = {
    "python": [
        "/usr/bin/python3",
        "-IS",
        "-c",
        "for n in range(130): print(len(repr([str(i) * n * 3 for i in range(n)]).split('1')))",
    ],
    "sqlite3": [
        "sqlite3",
        ":memory:",
        "create table t as select value, printf('%.*c', value % 900, 'x') as text"
        " from generate_series(1, 6000); create index i on t(text);"
        " select length(group_concat(text)) from t group by value % 7;",
    ],
}


def counted_bytes(name, directory):
    output_of("heaptrack", "-o", directory / "trace", *PROGRAMS[name])
    output_of("heaptrack_print", *directory.glob("trace.*"), "-H", directory / "sizes")
    rows = re.findall(r"(\d+)\s+(\d+)", (directory / "sizes").read_text())
    return sum(int(size) * int(calls) for size, calls in rows)


programs = scenario(
    "echo 2048 >/sys/module/jfrprof/parameters/ring_pages\n"
    + "".join(
        f"jfrprof record -o {name}.jfr --alloc 8k --leaks -- {shlex.join(command)} >{name}.txt\n"
        for name, command in PROGRAMS.items()
    ),
    on="counting",
)


@pytest.mark.parametrize("name", PROGRAMS)
def test_total_agrees_with_heaptrack_and_the_output_is_unchanged(programs, tmp_path, name):
    assert programs.text(f"{name}.txt") == output_of(*PROGRAMS[name])
    samples = programs.recording(f"{name}.jfr").events("jdk.ObjectAllocationSample")
    estimate, counted = sum(sample.weight for sample in samples), counted_bytes(name, tmp_path)
    print(f"{name}: {estimate} bytes from {len(samples)} samples, {counted} counted")
    assert len(samples) > 1000
    assert estimate == pytest.approx(counted, rel=0.1)
