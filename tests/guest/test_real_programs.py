"""The share of complete stacks in programs as Debian ships them, at default settings.

`make test` records each of the first seven briefly, at 2 ms so as to have enough samples.
`make stacks` records all twelve for longer, and prints the figures.
"""

import collections
import os

from framework import scenario
from stack_checks import share_complete

ALL = bool(os.environ.get("JFRPROF_ALL_PROGRAMS"))

# $N scales the work.
PROGRAMS = {
    "xz": "write_text; $RECORD xz -T2 --block-size=100k -k text",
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
    "gxx": """
        [ $N = 1 ] && header=utility || header=map
        printf '#include <%s>\\n#include <cstdio>\\nint main() { puts("x"); }\\n' $header >a.cpp
        [ $N = 1 ] || echo 'int f(std::map<int, long> m) { m[1] = 2; return m.erase(3); }' >>a.cpp
        $RECORD g++ -O2 -c a.cpp
        """,
    "rust": "$RECORD $WORKLOADS/word_count $((N * 100000)) 2",
    "go": "$RECORD $WORKLOADS/go_work $((N * 30))",
}
UNTUNED = {
    "perl": """write_text; $RECORD perl -ne '$n{$_}++ for /\\w+/g; END { print scalar sort keys %n }' text""",
    "git": "write_text; git init -q r; cd r; split -l 4000 ../text; $RECORD git add .; mv out.jfr ..; rm -r ../r",
    "sort": "write_text; $RECORD sort --parallel=2 -k2 -V text",
    "clang": "$RECORD clang -O2 -c -D_GNU_SOURCE $TOP/tests/workloads/frames.c",
    "java": "$RECORD java -XX:+PreserveFramePointer -XX:+UseSerialGC --list-modules",
}


def recorded(command):
    options = "" if ALL else "--cpu 2ms"
    return scenario(
        f"""
        N={6 if ALL else 1}
        RECORD="jfrprof record {options} -o out.jfr --"
        write_text() {{ seq -f 'line %g of text' $((N * 30000)) >text; }}
        {{
            {command}
        }} >/dev/null
        rm -f text*
        """,
        timeout=300,
    )


def check(name, run, least):
    recording = run.recording()
    reasons = collections.Counter()
    for event in recording.events("jfrprof.StackQuality"):
        reasons[event.reason] += event["count"]
    share = share_complete(recording.samples)
    print(f"\n{name}: {share:.1%} of {len(recording.samples)} samples, {dict(reasons)}")
    assert len(recording.samples) >= 100
    assert share >= least


def define_test(name, command, least):
    """A scenario must be named as an argument, so that it is scheduled before the tests start."""

    class Test:
        run = staticmethod(recorded(command))

        def test_nearly_every_stack_is_complete(self, run):
            check(name, run, least)

    globals()[f"Test_{name}"] = Test


for program in PROGRAMS.items():
    define_test(*program, 0.99)
for program in UNTUNED.items() if ALL else ():
    define_test(*program, 0.9)
