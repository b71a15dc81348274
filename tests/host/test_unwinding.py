"""The tables and the step function on live processes of this machine, through ptrace."""

import os
import subprocess
from collections import Counter

import pytest

from framework import TOP, built
from framework.conda import from_conda_forge

SOURCES = TOP / "tests/workloads/stacks"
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
    assert counts["truncated"] <= 12, "only those of longjmp()"


@pytest.mark.parametrize("command", [["frames_cpp"], ["word_count", 3, 1]], ids=["cpp", "rust"])
def test_at_each_instruction_of_other_languages_the_stack_is_right(command):
    program = built(f"tests/workloads/{command[0]}")
    counts = verdicts("unwind_steps", "--from-entry", 50000, program, *command[1:])
    assert counts["truncated"] < 0.01 * counts["steps"]


def sampled_verdicts(*arguments, at_least=600):
    """A busy machine takes few samples in a run, too few to judge a share by: so add runs up."""
    counts = Counter()
    for _ in range(50):
        counts.update(verdicts("unwind_samples", *arguments))
        if counts.total() >= at_least:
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


@pytest.mark.parametrize("linking", ["internal", "external", "external -extldflags=-fuse-ld=lld"])
@pytest.mark.parametrize("release", ["oldest", "newest"])
def test_go_with_c_has_complete_stacks_however_it_is_linked(tmp_path, release, linking):
    """lld leaves the address of Go's code to a relocation."""
    go = "/usr/bin/go" if release == "oldest" else from_conda_forge("go", "go", "bin/go")
    settings = {"CGO_ENABLED": "1", "CC": "gcc", "GOCACHE": TOP / "build/go-cache"}
    build = [go, "build", "-buildmode=pie", f"-ldflags=-s -w -linkmode={linking}"]
    subprocess.run(
        [*build, SOURCES / "go_and_c.go"], cwd=tmp_path, check=True, env={**os.environ, **settings}
    )
    counts = sampled_verdicts(200, tmp_path / "go_and_c", 3000)
    assert counts["complete"] >= 99 * counts["truncated"]


@pytest.mark.parametrize("library", ["ucontext", "boost"])
def test_a_stack_that_reaches_the_base_of_a_fiber_is_complete(library):
    counts = sampled_verdicts(200, built("tests/workloads/fibers"), library, 300)
    assert counts["complete"] >= 99 * counts["truncated"]


def test_shellcheck_which_is_haskell_without_cfi_has_complete_stacks():
    scripts = [TOP / "tests/vm/run"] * 10
    counts = sampled_verdicts(500, "shellcheck", "--norc", *scripts)
    assert counts["complete"] >= 49 * counts["truncated"]


def test_mold_which_has_neither_cfi_nor_frame_pointers_has_complete_stacks(tmp_path):
    """Some of its busiest functions realign their frames through r13."""
    link = 'for i in $(seq 10); do mold --no-fork -r -o "$0" --whole-archive "$1"; done'
    archive = "/usr/lib/x86_64-linux-gnu/libc.a"
    counts = sampled_verdicts(500, "sh", "-c", link, tmp_path / "all.o", archive, at_least=1000)
    assert counts["complete"] >= 99 * counts["truncated"]


if os.environ.get("JFRPROF_ALL_PROGRAMS"):

    def test_chromium_has_complete_stacks(tmp_path, monkeypatch):
        for bus in ("SYSTEM", "SESSION"):
            monkeypatch.setenv(f"DBUS_{bus}_BUS_ADDRESS", "disabled:")
        browser = [
            *"/usr/lib/chromium/chromium --headless --no-sandbox --disable-gpu --disable-quic".split(),
            *"--no-first-run --disable-background-networking --disable-component-update".split(),
            *"--disable-sync --no-proxy-server --dump-dom".split(),
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={tmp_path}",
        ]
        counts = verdicts("unwind_samples", 2000, *browser, f"file://{SOURCES}/busy_page.html#200")
        total = counts["complete"] + counts["truncated"]
        print(f"\nchromium: {counts['complete'] / total:.1%} of {total} samples")
        assert total >= 1000 and counts["complete"] >= 0.99 * total
