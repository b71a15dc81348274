"""The documented minimal reader works against the module."""

import re
import subprocess

from framework import TOP, scenario


def compile_reader(directory):
    flags = ["-O2", "-Wall", "-Wextra", "-Werror", "-I", TOP]
    subprocess.run(
        ["cc", *flags, TOP / "examples/reader.c", "-o", directory / "reader"], check=True
    )


reader = scenario(
    """
    rmmod jfrprof; insmod $JFRPROF_KO  # the counters start from 0
    cp $INPUT/reader .
    (until [ -e stop ]; do :; done) &
    target=$!
    ./reader $target >out &
    wait_for stat_reaches periods 200
    touch stop
    wait
    rm reader
    echo "target $target"
    module_stats
    """,
    prepare=compile_reader,
)


def test_the_example_reader_sums_what_the_module_counted(reader):
    stats = reader.values()
    lines = dict(re.findall(r"^(\w+) (\d+) ms$", reader.text("out"), re.M))
    assert set(lines) == {str(stats["target"]), "lost"}
    assert int(lines[str(stats["target"])]) + int(lines["lost"]) == stats["periods"] >= 200
