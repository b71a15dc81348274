"""The share of complete stacks in programs as Debian ships them, at default settings.

`make test` records each of the first seven briefly, at 2 ms so as to have enough samples.
`make stacks` records all twelve for longer, and prints the figures.
"""

import collections
import os

import pytest

from framework import scenario
from stack_checks import share_complete

ALL = bool(os.environ.get("JFRPROF_ALL_PROGRAMS"))

# $N scales the work.
PROGRAMS = {
    "xz": "$RECORD xz -T2 --block-size=100k -k text",
    "python": "$RECORD /usr/bin/python3 -S $TOP/tests/workloads/recurse_through_c.py $N",
    "openssl": """
        [ $N = 1 ] && set -- rsa2048 || set -- md5 sha1 sha256 sha512 aes-128-cbc ghash rsa2048 \\
            ecdsap256 ecdhx25519
        $RECORD openssl speed -seconds 1 -bytes 4096 "$@"
        """,
    "redis": """
        $RECORD redis-server --port 0 --unixsocket $PWD/socket --save '' &
        wait_for test -S socket
        redis-benchmark -s socket -q -P 16 -n $((N * 8000)) -t set,get,lpush,zadd,lrange_100
        redis-cli -s socket shutdown
        wait $!
        rm -f socket
        """,
    "g++": """
        [ $N = 1 ] && header=utility || header=map
        printf '#include <%s>\\n#include <cstdio>\\nint main() { puts("x"); }\\n' $header >a.cpp
        [ $N = 1 ] || echo 'int f(std::map<int, long> m) { m[1] = 2; return m.erase(3); }' >>a.cpp
        $RECORD g++ -O2 -c a.cpp
        """,
    "rust": "$RECORD $WORKLOADS/word_count $((N * 100000)) 2",
    "go": "$RECORD $WORKLOADS/go_work $((N * 30))",
}
UNTUNED = {
    "perl": """$RECORD perl -ne '$n{$_}++ for /\\w+/g; END { print scalar sort keys %n }' text""",
    "git": "git init -q .; split -l 4000 text part; $RECORD git add part*",
    "sort": "$RECORD sort --parallel=2 -k2 -V text",
    "clang": "$RECORD clang -O2 -c -D_GNU_SOURCE $TOP/tests/workloads/frames.c",
    "java": "$RECORD java -XX:+PreserveFramePointer -XX:+UseSerialGC --list-modules",
}
if ALL:
    PROGRAMS.update(UNTUNED)

programs = scenario(
    f"""
    N={6 if ALL else 1}
    seq -f 'line %g of text' $((N * 30000)) >text
    exec >/dev/null
    """
    + "".join(
        f"RECORD='jfrprof record {'' if ALL else '--cpu 2ms'} -o {name}.jfr --'\n{command}\n"
        for name, command in PROGRAMS.items()
    )
    + "rm -rf text* part* .git",
    timeout=900 if ALL else 180,
)


@pytest.mark.parametrize("name", PROGRAMS)
def test_nearly_every_stack_is_complete(programs, name):
    recording = programs.recording(f"{name}.jfr")
    reasons = collections.Counter()
    for event in recording.events("jfrprof.StackQuality"):
        reasons[event.reason] += event["count"]
    share = share_complete(recording.samples)
    print(f"\n{name}: {share:.1%} of {len(recording.samples)} samples, {dict(reasons)}")
    assert len(recording.samples) >= 50
    # A short run has too few samples to tell 99% from 97%.
    assert share >= (0.99 if ALL and name not in UNTUNED else 0.95)
