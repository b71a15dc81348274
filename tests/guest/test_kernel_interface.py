"""The documented minimal reader works against the module, and so does each released size."""

import errno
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


sizes = scenario("$TOOLS/argument_sizes")


def test_each_call_takes_its_released_size_and_no_less(sizes):
    header_text = "".join(path.read_text() for path in (TOP / "uapi").glob("*.h"))
    calls = re.findall(r"^#define JFRPROF_IOC_(\w+) _IO", header_text, re.M)
    # These two are asked about a file and an address that do not exist.
    errors = {"CLAIM_FILE": errno.ENOENT, "KERNEL_SYMBOL": errno.ENOENT}
    expected = {f"{call}_released": errors.get(call, 0) for call in calls}
    expected |= {f"{call}_short": errno.EINVAL for call in calls}
    assert calls and sizes.values() == expected
