"""A program behaves the same with the libraries as without, and is measured where it can be."""

import re

import pytest
from framework import TOP, built, jfrprof, scenario
from memory_checks import MIB, reported
from mock_device import output_of

SOURCE = TOP / "tests/workloads/heap/heap_confined.c"
EARLY_FILTER = """
#include <sys/syscall.h>
#include "tests/workloads/heap/seccomp_filter.h"
__attribute__((constructor)) static void confine(void)
{
    ALLOW_ONLY(SYS_brk, SYS_mmap, SYS_munmap, SYS_getrandom, SYS_exit_group);
}
"""
EXIT_7_IN_32_BITS = ".globl _start; _start: mov $1, %eax; mov $7, %ebx; int $0x80"


def build_variants(directory):
    def build(name, *command, **options):
        includes = [f"-I{TOP}", f"-I{TOP}/userspace/lib/include"]
        output_of(*command, "-O1", "-fno-builtin", *includes, "-o", directory / name, **options)

    shared = built("lib/libjfrprof.so")
    with_scopes = [SOURCE, shared, f"-Wl,-rpath,{shared.parent}"]
    build("no_scopes", "gcc", SOURCE, "-DWITHOUT_SCOPES")
    build("static", "gcc", SOURCE, "-static", built("lib/libjfrprof.a"))
    build("musl", "musl-gcc", *with_scopes, "-Wl,--allow-shlib-undefined")
    build("early.so", "gcc", "-shared", "-fPIC", "-xc", "-", input=EARLY_FILTER)
    early = ["-Wl,--no-as-needed", directory / "early.so"]
    build("early", "gcc", SOURCE, "-DWITHOUT_SCOPES", *early)
    build("early_scopes", "gcc", *with_scopes, *early)
    flags = ["-m32", "-nostdlib", "-pie", "-xassembler", "-"]
    build("bits32", "gcc", *flags, input=EXIT_7_IN_32_BITS + "\n")


# `both NAME COMMAND...` runs it alone and recorded, and keeps what it printed and its status.
BOTH = """
    cp $INPUT/* $WORKLOADS/heap_confined $BUILD/lib/libjfrprof.so.1 "$TMPDIR"
    chmod 755 "$TMPDIR"
    export PATH=$TMPDIR:$PATH LD_LIBRARY_PATH=$TMPDIR
    both() {
        local name=$1 script='"$@" >$0 2>&1; echo "status $?" >>$0'
        shift
        sh -c "$script" $name.alone "$@"
        jfrprof record -o $name.jfr --cpu off --alloc 16k --leaks -- \\
            sh -c "$script" $name.recorded "$@" 2>$name.txt
    }
"""
MEASURED = {
    "strict": "heap_confined strict",
    "filtered": "heap_confined filtered",
    "inherited": "no_scopes exec_with_loader_calls $TMPDIR/heap_confined plain",
    "loaded_late": "no_scopes load_under_filter $TMPDIR/libjfrprof.so.1",
    "descriptors": "heap_confined list_descriptors",
    "musl": "musl plain",
    "musl_inherited": "no_scopes exec_with_musl_loader_calls $TMPDIR/musl plain",
}

measured = scenario(
    BOTH + "".join(f"    both {name} {command}\n" for name, command in MEASURED.items()),
    on=["6.1", "6.12"],  # the debug kernel has no seccomp
    prepare=build_variants,
    timeout=300,
)


def assert_same(run, name, status=0):
    assert run.text(f"{name}.recorded") == run.text(f"{name}.alone")
    assert run.text(f"{name}.alone").endswith(f"status {status}\n")


def large_leaks(recording):
    leaks = reported(recording, "jfrprof.LiveAllocation")
    return [(leak.functions[0], leak.weight) for leak in leaks if leak.weight >= MIB]


@pytest.mark.parametrize("name", MEASURED)
def test_program_is_unchanged_and_measured(measured, name):
    assert_same(measured, name)
    recording = measured.recording(f"{name}.jfr")
    assert large_leaks(recording) == [("leak", MIB)]
    (scope,) = recording.events("jfrprof.Latency")
    assert scope.name == "confined" and "main" in scope.functions
    assert not recording.events("jfrprof.UnmeasuredHeap")


UNMEASURED = {
    "static": ("no_scopes exec_without_files $TMPDIR/static plain", 0, "static"),
    "bits32": ("bits32", 7, "32-bit"),
    "setuid": ("/mnt/setuid plain", 0, "setuid"),
    "cleared": ("env -u LD_PRELOAD no_scopes plain", 0, "did not load"),
    "scanner": ("no_scopes read_own_mappings", 0, "has read all its own mappings"),
    "valgrind": ("valgrind -q --tool=none no_scopes plain", 0, "emulator"),
}

others = scenario(
    BOTH
    + """
    mount -t tmpfs -o suid none /mnt
    trap "umount /mnt" EXIT
    install -o nobody -m 4755 $INPUT/no_scopes /mnt/setuid
"""
    + "".join(f"    both {name} {command}\n" for name, (command, *_) in UNMEASURED.items())
    + """
    for number in 3 10 255 1000 1023; do
        both lock$number bash -c "exec $number>lock; flock -n $number && ! flock -n lock true"
    done
    both early early plain
    early_scopes plain
    preload=$BUILD/lib/libjfrprof-malloc.so
    LD_PRELOAD=$preload no_scopes lock_memory

    jfrprof record -o command.jfr -- static plain
    JFRPROF_STATIC=1 jfrprof record -o vouched.jfr -- sh -c 'static plain'
    jfrprof record -o again.jfr -- $TMPDIR/static exec_without_files $TMPDIR/static plain

    touch "$TMPDIR/empty"
    unshare -m sh -c "mount --bind $TMPDIR/empty /dev/jfrprof; LD_PRELOAD=$preload heap_confined plain"

    coproc env LD_PRELOAD=$preload heap_confined count_faults
    faults() { echo >&"${COPROC[1]}"; read -ru "${COPROC[0]}" count; echo "$1 $count"; }
    faults warming_up
    sleep 100 &
    sleeper=$!
    jfrprof start --name other --repository "$TMPDIR/other" -p $sleeper --alloc 4k --leaks
    faults bystander
    jfrprof stop other
    faults afterwards
    strace -e trace=%file -o paths.txt \\
        jfrprof record -o idle.jfr -p $COPROC_PID --cpu off --leaks --duration 100ms
    jfrprof start --name own --repository "$TMPDIR/own" -p $COPROC_PID --alloc 4k --leaks
    faults target
    jfrprof stop own

    jfrprof start --name bare --repository "$TMPDIR/bare" -p $sleeper --cpu off --leaks
    jfrprof dump bare -o first.jfr
    sleep 1.5
    jfrprof dump bare -o later.jfr --last 1s
    jfrprof stop bare
    """,
    prepare=build_variants,
    timeout=300,
)


@pytest.mark.parametrize("name", UNMEASURED)
def test_program_is_unchanged_and_the_report_says_why_it_is_not_measured(others, name):
    _, status, reason = UNMEASURED[name]
    assert_same(others, name, status)
    recording = others.recording(f"{name}.jfr")
    unmeasured = recording.events("jfrprof.UnmeasuredHeap")[-1]
    assert reason in unmeasured.reason and reason in others.text(f"{name}.txt")
    assert not large_leaks(recording)
    for view in ["alloc", "leaks"]:
        path = others.path(f"{name}.jfr")
        report = jfrprof("report", path, "--view", view, "--pid", unmeasured.pid).stdout
        assert reason in report and "No leaks" not in report


@pytest.mark.parametrize("number", [3, 10, 255, 1000, 1023])
def test_shell_holds_its_lock_on_any_descriptor(others, number):
    assert_same(others, f"lock{number}")


def test_filter_from_another_librarys_constructor_comes_too_late_to_matter(others):
    assert_same(others, "early")
    assert large_leaks(others.recording("early.jfr")) == [("leak", MIB)]


@pytest.mark.parametrize("name, scopes", [("command", 1), ("vouched", 1), ("again", 0)])
def test_static_program_gives_scopes_only_where_that_is_safe(others, name, scopes):
    assert len(others.recording(f"{name}.jfr").events("jfrprof.Latency")) == scopes


def test_process_that_is_no_target_does_nothing(others):
    faults = others.values()
    assert faults["bystander"] == faults["afterwards"] == 0
    assert faults["target"] >= 30


def test_idle_process_is_known_to_have_the_library_with_no_read_that_it_could_block(others):
    assert not others.recording("idle.jfr").events("jfrprof.UnmeasuredHeap")
    assert "/dev/jfrprof" in others.text("paths.txt")
    assert not re.findall(r"/proc/\d+/(?:maps|root)", others.text("paths.txt"))


@pytest.mark.parametrize("name", ["first.jfr", "later.jfr"])
def test_every_dump_says_that_an_idle_process_lacks_the_library(others, name):
    assert {e.name for e in others.recording(name).events("jfrprof.UnmeasuredHeap")} == {"sleep"}
    report = jfrprof("report", others.path(name), "--view", "leaks").stdout
    assert "Not measured" in report and "No leaks" not in report
