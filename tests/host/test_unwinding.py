"""The tables and the step function on live processes of this machine, through ptrace."""

import subprocess
from collections import Counter

import pytest

from framework import built

KINDS = (
    "signal signal_stack plt vdso noreturn alloca realigned large expression no_cfi jit vfork thread"
).split()


def verdicts(tool, *arguments):
    result = subprocess.run(
        [built(f"tests/tools/{tool}"), *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    counts = {name: int(count) for name, count in map(str.split, result.stdout.splitlines())}
    assert counts["wrong"] == 0, result.stderr
    return counts


@pytest.mark.parametrize("start", [[], ["--from-entry"]], ids=["loader", "program"])
def test_at_each_instruction_of_sqlite3_the_stack_is_libdws(start):
    counts = verdicts("unwind_steps", *start, 40000, "sqlite3", ":memory:", "select 1")
    assert counts["steps"] == 40000
    assert counts["like_libdw"] > 0.99 * counts["steps"]


@pytest.mark.parametrize(
    "toolchain",
    "gcc-O0 gcc-cet clang lld mold static musl musl-static debug-frame no-tables".split(),
)
def test_at_each_instruction_of_each_kind_of_frame_the_stack_is_right(toolchain):
    program = built(f"tests/workloads/frames-{toolchain}")
    counts = verdicts("unwind_steps", "--from-entry", 200000, program, 0, *KINDS)
    assert 5000 < counts["steps"] < 200000, "it must run to its end"
    # Those of longjmp(), and without tables also those under the realigned frame.
    assert counts["truncated"] <= (120 if toolchain == "no-tables" else 12)


@pytest.mark.parametrize("command", [["frames_cpp"], ["word_count", 3, 1]], ids=["cpp", "rust"])
def test_at_each_instruction_of_other_languages_the_stack_is_right(command):
    program = built(f"tests/workloads/{command[0]}")
    counts = verdicts("unwind_steps", "--from-entry", 50000, program, *command[1:])
    assert counts["truncated"] < 0.01 * counts["steps"]


def sampled_verdicts(*arguments):
    """A busy machine takes few samples in a run, too few to judge a share by: so add runs up."""
    counts = Counter()
    for _ in range(50):
        counts.update(verdicts("unwind_samples", *arguments))
        if counts.total() >= 600:
            return counts
    pytest.fail(f"too few samples: {counts}")


def test_openssl_with_this_processors_extensions_has_no_wrong_stack():
    algorithms = ["sha256", "ghash", "ecdhp256"]
    counts = sampled_verdicts(500, "openssl", "speed", "-seconds", 1, "-bytes", 4096, *algorithms)
    assert counts["complete"] >= 99 * counts["truncated"]


@pytest.mark.parametrize("program", ["go_work", "go_and_c"])
def test_a_stripped_go_program_has_no_wrong_stack(program):
    counts = sampled_verdicts(200, built(f"tests/workloads/{program}"), 1000)
    assert counts["complete"] >= 30 * counts["truncated"]
