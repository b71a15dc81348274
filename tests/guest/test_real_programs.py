"""The share of complete stacks in programs as Debian ships them.

`make test` records the first seven briefly, at 2 ms so as to have enough samples. `make stacks`
records them all for longer, at default settings, and prints the figures.
"""

import collections
import os

import pytest

from framework import scenario
from stack_checks import share_complete

FULL = bool(os.environ.get("JFRPROF_ALL_PROGRAMS"))

ALGORITHMS = "md5 sha1 sha256 sha512 aes-128-cbc ghash rsa2048 ecdsap256 ecdhx25519"
CPP = "#include <map>\\nint f(std::map<int, long> m) { m[1] = 2; return m.erase(3); }"
SHORT_CPP = "template <int n> int f(int x) { return x * n; } int g(int x) { return f<3>(x); }"

# $N scales the work.
NAMED = {
    "xz": "$RECORD xz -2 -T2 --block-size=100k -k text",
    "python": "$RECORD /usr/bin/python3 -S $TOP/tests/workloads/recurse_through_c.py $N",
    "openssl": f"$RECORD openssl speed -seconds 1 -bytes 4096 {ALGORITHMS if FULL else 'sha512'}",
    "redis": """
        $RECORD redis-server --port 0 --unixsocket $PWD/socket --save '' &
        wait_for test -S socket
        redis-benchmark -s socket -q -P 16 -n $((N * 1500)) -t set,get,lpush,zadd,lrange_100
        redis-cli -s socket shutdown
        wait $!
        """,
    "g++": f"printf '{CPP if FULL else SHORT_CPP}' >a.cpp; $RECORD g++ -O2 -c a.cpp",
    "rust": "$RECORD $WORKLOADS/word_count $((N * 60000)) 2",
    "go": "$RECORD $WORKLOADS/go_work $((N * 200))",
}
UNTUNED = {
    "perl": """$RECORD perl -ne '$n{$_}++ for /\\w+/g; END { print scalar sort keys %n }' text""",
    "git": "git init -q .; split -l 500 text part; $RECORD git add part*",
    "sort": "$RECORD sort --parallel=2 -k2 -V text",
    "clang": "$RECORD clang -O2 -c -D_GNU_SOURCE $TOP/tests/workloads/stacks/from_memfd.c",
    "java": "$RECORD java -XX:+PreserveFramePointer -XX:+UseSerialGC --list-modules",
}


def record_each(programs):
    lines = [f"N={5 if FULL else 1}", "seq -f 'line %g of text' $((N * 20000)) >text"]
    for name, command in programs.items():
        lines.append(f"RECORD='jfrprof record {'' if FULL else '--cpu 2ms'} -o {name}.jfr --'")
        lines.append(f"{{ {command}\n}} >/dev/null")
    return scenario("\n".join([*lines, "rm -rf text* part* .git"]), timeout=600 if FULL else 180)


named = record_each(NAMED)
untuned = record_each(UNTUNED)
build = scenario(
    """
    echo 'int f(int x) { return x * 3; }' >a.c
    printf 'all: $(shell seq 200)\\n%%:: ; @gcc -O2 -c a.c -o $@.o\\nMakefile: ;\\n' >Makefile
    jfrprof record -o make.jfr -- make -j4
    rm ./*.o
    """,
    timeout=900,
)


def measure(run, name):
    recording = run.recording(f"{name}.jfr")
    reasons = collections.Counter()
    for event in recording.events("jfrprof.StackQuality"):
        reasons[event.reason] += event["count"]
    share = share_complete(recording.samples)
    print(f"\n{name}: {share:.1%} of {len(recording.samples)} samples, {dict(reasons)}")
    assert len(recording.samples) >= 30
    return share


@pytest.mark.parametrize("name", NAMED)
def test_named_program_has_complete_stacks(named, name):
    # In a short run the moments before the tables are ready weigh more.
    assert measure(named, name) >= (0.99 if FULL else 0.9)


if FULL:

    @pytest.mark.parametrize("name", UNTUNED)
    def test_untuned_program_has_complete_stacks(untuned, name):
        assert measure(untuned, name) >= 0.9

    def test_two_hundred_compiler_runs_have_complete_stacks(build):
        assert measure(build, "make") >= 0.99
        samples = build.recording("make.jfr").samples
        assert len({sample.tid for sample in samples if sample.thread_name == "cc1"}) >= 190
