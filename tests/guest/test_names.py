"""Names come from the file that is really mapped, whatever has become of its path."""

import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from framework import built, jfr, scenario
from stack_checks import assert_callers

ODD_NAME = b"<a&\"b'>\x01\x1b\xff\xc3\\]]>"


def make_copies(directory):
    program = built("tests/workloads/frames")
    subprocess.run(["strip", "-o", directory / "stripped", program], check=True)
    # The section headers come last, and the loader does without them.
    (directory / "cut").write_bytes(program.read_bytes()[:-1000])
    shutil.copy(program, directory / os.fsdecode(ODD_NAME))
    (directory / "cut").chmod(0o755)

    other = built("tests/workloads/frames-no-pie")
    subprocess.run(["strip", "-o", directory / "contained", other], check=True)
    notes = subprocess.check_output(["readelf", "-n", other], text=True)
    first, rest = re.search(r"Build ID: (..)(\w+)", notes).groups()
    debug_file = directory / f"debug/.build-id/{first}/{rest}.debug"
    debug_file.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", other, debug_file], check=True)


names = scenario(
    """
    cp -r $INPUT/. .
    cp $WORKLOADS/frames deleted
    cat >all <<'END'
    ./stripped 60 alloca
    ./cut 60 alloca
    ./?a*b* 60 alloca
    $WORKLOADS/from_memfd $WORKLOADS/frames-lld 60 alloca
    exec 3<deleted
    rm deleted
    /proc/self/fd/3 60 alloca
    unshare --mount sh -c 'mount --bind debug /usr/lib/debug; exec ./contained 1000 alloca'
    END
    jfrprof record --cpu 1ms -o out.jfr -- sh all
    """,
    prepare=make_copies,
)


def in_module(recording, module):
    """The samples taken under the module's own code, but not while it started or ended."""
    samples = [
        sample
        for sample in recording.samples
        if sample.functions
        and module in sample.stackTrace.frames[0].method.type.name
        and "__libc_start_main" in sample.functions
    ]
    assert len(samples) >= 5, f"{module} has hardly any samples"
    return samples


@pytest.mark.parametrize("module", ["deleted", "nameless", "contained", "a&"])
def test_a_file_without_a_usable_path_is_named(names, module):
    spinning = [s for s in in_module(names.recording(), module) if s.functions[0] == "spin"]
    assert spinning
    for sample in spinning:
        assert_callers(sample, "spin", ["spin_with", "via_alloca", "main", ..., "_start"])


@pytest.mark.parametrize("module", ["stripped", "cut"])
def test_a_function_without_a_name_is_shown_by_its_start(names, module):
    listing = subprocess.check_output(["nm", built("tests/workloads/frames")], text=True)
    start = {name: int(at, 16) for at, name in re.findall(r"^(\w+) [tT] (\w+)$", listing, re.M)}
    expected = [
        f"{module}+{start[name]:#x}" for name in ("spin", "spin_with", "via_alloca", "main")
    ]
    spinning = [s for s in in_module(names.recording(), module) if s.functions[0] == expected[0]]
    assert spinning
    for sample in spinning:
        assert_callers(sample, expected[0], [*expected[1:], ..., "__libc_start_main", ...])


def test_any_bytes_in_a_name_or_path_render_validly(names):
    arguments = ("--events", "jfrprof.Module,jdk.ExecutionSample", names.path("out.jfr"))
    events = json.loads(jfr("print", "--json", *arguments))["recording"]["events"]
    assert any('<a&"b' in event["values"].get("path", "") for event in events)
    texts = ElementTree.fromstring(jfr("print", "--xml", *arguments)).itertext()
    assert any(text.startswith('<a&"b') for text in texts)
    assert any(sample.thread_name.startswith('<a&"b') for sample in names.recording().samples)
